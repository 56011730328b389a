//! What is deleted when its time has come, and what is kept all the same.

use std::time::Duration;

use sayso::{Bounds, BreakKind, Code, GrantRequest, Money, Purged, Report, Retention, Status};

use super::world::{RULES, World, delete, small};
use crate::support::{DAY, START, code};

impl World {
    async fn finished(&self, request: sayso::ActionRequest) -> String {
        let (action, lease) = self.running(request).await;
        self.bot().complete(&lease, Report::succeeded(&1)).await.unwrap();
        action
    }

    async fn purge_after(&self, days: i64) -> Purged {
        self.advance(days * DAY);
        self.purge().await.unwrap()
    }

    /// Counts a table's rows, by writing each to itself.
    pub(super) async fn rows_in(&self, table: &str, column: &str) -> u64 {
        self.fixture.sql(&format!("UPDATE {table} SET {column} = {column}")).await
    }
}

#[tokio::test]
async fn an_input_goes_before_its_digest_and_its_action() {
    let world = World::new().await;
    let done = world.finished(small().idempotency_key("order-1")).await;
    let before = world.admin().inspect(&done).await.unwrap();
    assert_eq!(world.purge_after(29).await, Purged::default());
    assert_eq!(world.purge_after(1).await, Purged { inputs: 1, ..Purged::default() });

    let after = world.admin().inspect(&done).await.unwrap();
    assert_eq!((&after.action.request.input, after.action.input_expired), (&None, true));
    assert_eq!((after.action.input_digest, after.receipt), (before.action.input_digest, before.receipt));
    assert_eq!(world.fixture.sql("UPDATE actions SET agent = agent WHERE action LIKE '%amount%'").await, 0);
    let again = world.bot().start(small().idempotency_key("order-1"), "worker").await;
    assert_eq!(code(again), Code::AlreadyExecuted);

    assert_eq!(world.purge_after(60).await, Purged { actions: 1, ..Purged::default() });
    assert_eq!(code(world.admin().inspect(&done).await), Code::UnknownAction);
    assert_eq!(
        (world.rows_in("actions", "agent").await, world.fixture.sql("DELETE FROM leases").await),
        (0, 0)
    );
    assert_eq!(world.events(&done).await.last().unwrap(), "action.refused");
}

#[tokio::test]
async fn an_open_action_keeps_everything_and_its_time_runs_from_its_last_step() {
    let brief = Duration::from_secs(24 * 3600);
    let retention = Retention { inputs: brief, actions: brief, ..Retention::default() };
    let world = World::built(|builder| builder.retention(retention)).await;
    let (ready, (unknown, lease)) = (world.requested(small()).await, world.running(small()).await);
    for _ in 0..150 {
        world.requested(delete()).await;
    }
    let purged = world.purge_after(29).await;
    assert_eq!((purged.inputs, purged.actions, world.stored_actions().await), (150, 150, 2));

    let consumed = world.bot().consume(&world.leased(&ready).await, "worker").await.unwrap();
    assert_eq!(
        (consumed.input()["amount"].as_u64(), world.status(&unknown).await),
        (Some(100), Status::Unknown)
    );
    world.bot().complete(&lease, Report::succeeded(&1)).await.unwrap();
    assert_eq!(world.purge_after(0).await, Purged::default());
}

#[tokio::test]
async fn an_action_that_is_never_run_or_never_reported_is_not_kept_for_ever() {
    let world = World::new().await;
    let (ready, (unknown, _)) = (world.requested(small()).await, world.running(small()).await);
    assert_eq!(world.purge_after(31).await, Purged { inputs: 2, ..Purged::default() });
    assert_eq!(code(world.bot().lease(&ready).await), Code::ActionExpired);
    assert_eq!(
        [world.status(&ready).await, world.status(&unknown).await],
        [Status::Expired, Status::Unknown]
    );
    assert_eq!((world.purge_after(60).await.actions, world.stored_actions().await), (2, 0));
}

#[tokio::test]
async fn a_limit_keeps_what_it_counts_for_its_whole_window() {
    let world = World::new().await;
    world.apply(&format!("{RULES}limits: [{{name: rare, action: refund, window: 200d, calls: 1}}]")).await;
    world.finished(small().idempotency_key("once")).await;
    assert_eq!(world.purge_after(199).await.actions, 0);
    assert_eq!(code(world.bot().start(small(), "worker").await), Code::LimitExceeded);
    assert_eq!((world.purge_after(2).await.actions, world.rows_in("charges", "amount").await), (1, 0));
    world.finished(small()).await;
}

#[tokio::test]
async fn a_grant_and_its_charges_stay_while_it_or_an_action_under_it_is_live() {
    let world = World::new().await;
    world.apply(&RULES.replace("{id: bot}", "{id: bot, capabilities: [delegate.on_behalf]}")).await;
    world.write(&["permission:customer.*#grantee@user:sam"]).await;
    let bounds = Bounds {
        scopes: vec!["refund".into()],
        effects: vec!["write".into()],
        resource_types: vec!["customer".into()],
        resource_ids: None,
        spend_limit: Some(Money::new(100, "USD")),
        expires_at: START + 200 * DAY,
    };
    let request = GrantRequest { subject_agent_id: "bot".into(), bounds, ..GrantRequest::default() };
    let grant = world.user("sam").delegate(request).await.unwrap().delegation_id;
    let spending = |amount| small().spend(amount, "USD").under(&grant);
    world.finished(spending(60)).await;
    world.finished(spending(20).idempotency_key("kept")).await;

    assert_eq!(world.purge_after(199).await, Purged { inputs: 2, actions: 1, ..Purged::default() });
    let (_, lease) = world.running(spending(10)).await;
    assert_eq!(code(world.bot().start(spending(11), "worker").await), Code::SpendExceeded);
    let brief = Retention { actions: Duration::from_secs(24 * 3600), ..Retention::default() };
    let world = world.rebuilt(|builder| builder.retention(brief)).await;
    assert_eq!(world.purge_after(20).await.grants, 0);
    world.bot().complete(&lease, Report::succeeded(&1)).await.unwrap();
    assert_eq!(world.purge_after(0).await.grants, 1);
    assert_eq!((world.rows_in("charges", "amount").await, world.rows_in("totals", "total").await), (0, 0));
    assert_eq!(world.reopen().await.admin().delegations(None).await.unwrap(), []);
}

#[tokio::test]
async fn a_nonce_goes_only_once_it_has_expired() {
    let world = World::new().await;
    let insert = format!("INSERT INTO nonces VALUES (1, 'old', {START}), (1, 'live', {})", START + 2 * DAY);
    world.fixture.sql(&insert).await;
    world.purge_after(1).await;
    assert_eq!(world.rows_in("nonces", "digest").await, 1);
    assert_eq!(world.fixture.sql("DELETE FROM nonces WHERE digest = 'live'").await, 1);
}

#[tokio::test]
async fn a_pruned_log_is_still_verified_and_paged() {
    let world = World::new().await;
    let admin = world.admin();
    let old = admin.audit_checkpoint().await.unwrap();
    for _ in 0..70 {
        world.requested(delete()).await;
    }
    world.advance(399 * DAY);
    world.requested(delete()).await;
    let new = admin.audit_checkpoint().await.unwrap();
    assert_eq!(world.purge_after(0).await.audit_entries, 0);
    assert_eq!(world.purge_after(1).await.audit_entries, 143);

    let ids: Vec<_> = world.log().await.iter().map(|entry| entry.id).collect();
    assert_eq!((ids, world.events("log").await), (vec![144, 145, 146], vec!["audit.pruned".into()]));
    assert_eq!(code(admin.audit_entry(143).await), Code::NotFound);
    let found = admin.verify_audit(&[old.clone(), new]).await.unwrap();
    assert_eq!(
        (found.pruned_through, found.verified_through, found.checkpoints, found.broken),
        (143, 146, 1, None)
    );
    assert_eq!(admin.verify_audit(&[old]).await.unwrap().broken.unwrap().kind, BreakKind::Outdated);

    // The entry that anchored the log is dropped in its turn.
    assert_eq!(world.purge_after(400).await.audit_entries, 3);
    world.requested(delete()).await;
    assert_eq!(admin.verify_audit(&[]).await.unwrap().broken, None);
    world.fixture.sql("DELETE FROM audit WHERE last = 147").await;
    assert_eq!(admin.verify_audit(&[]).await.unwrap().broken.unwrap().kind, BreakKind::Removed);
}

#[tokio::test]
async fn a_period_of_zero_leaves_only_the_anchor() {
    let retention = Retention { audit: Duration::ZERO, ..Retention::default() };
    let world = World::built(|builder| builder.retention(retention)).await;
    world.purge().await.unwrap();
    assert_eq!(world.events("log").await, ["audit.pruned"]);
    assert_eq!((world.log().await.len(), world.admin().verify_audit(&[]).await.unwrap().broken), (1, None));
}

#[tokio::test]
async fn a_log_that_takes_several_transactions_to_prune_still_verifies() {
    let world = World::new().await;
    let id = || (0..50).map(|_| uuid::Uuid::new_v4().to_string()).collect::<String>();
    for _ in 0..4000 {
        assert!(!world.allows(&format!("agent:bot delete customer:{}", id())).await);
    }
    let world = world.reopen().await;
    assert_eq!(world.purge_after(401).await.audit_entries, 4002);
    let log = world.log().await;
    assert!(log.len() > 1 && log.iter().all(|entry| entry.event_type == "audit.pruned"));
    assert!(world.admin().verify_audit(&[]).await.unwrap().broken.is_none());
}
