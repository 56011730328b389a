//! Inventories and kill switches.

use std::sync::Arc;
use std::time::Duration;

use sayso::{
    BoxError, Caller, Cleanup, Code, ControlItem, ControlSource, ItemStatus, Status, async_trait,
    dangerously_allow_all,
};
use tokio::sync::Notify;

use super::faulty::Fault;
use super::shop::{ASK_MARIA, SHOP, bounds, buy, child, cost, root, view};
use super::world::World;
use crate::support::code;

enum Source {
    /// Takes one item away, but only from an agent that is already stopped.
    Works,
    Fails,
    Panics,
    /// Says when a cleanup has reached it.
    Hangs(Arc<Notify>),
}

#[async_trait]
impl ControlSource for Source {
    fn name(&self) -> &str {
        match self {
            Self::Works => "works",
            Self::Fails => "fails",
            Self::Panics => "panics",
            Self::Hangs(_) => "hangs",
        }
    }

    async fn inventory(&self, _: &Caller, _: &str) -> Result<Vec<ControlItem>, BoxError> {
        match self {
            Self::Works => Ok(vec![ControlItem::new("card-1", "card", ItemStatus::Active)]),
            _ => Err("it is down".into()),
        }
    }

    async fn revoke(&self, admin: &Caller, agent: &str, _: &str) -> Result<usize, BoxError> {
        match self {
            Self::Works => Ok(admin
                .agents()?
                .iter()
                .filter(|one| one.agent.id == agent && one.kill_switch.is_some())
                .count()),
            Self::Fails => Err("it is down".into()),
            Self::Panics => panic!("a source's own bug"),
            Self::Hangs(reached) => {
                reached.notify_one();
                std::future::pending().await
            }
        }
    }
}

fn summary(results: &[Cleanup]) -> Vec<String> {
    let describe = |result: &Cleanup| match result {
        Cleanup::Fulfilled { source, revoked } => format!("{source}: {revoked}"),
        Cleanup::Rejected(failed) => format!("{}: {}", failed.source, failed.error),
    };
    results.iter().map(describe).collect()
}

#[tokio::test]
async fn a_kill_cleans_up_after_the_switch_is_set_and_a_failing_source_lifts_nothing() {
    let sources = [Source::Fails, Source::Panics, Source::Works];
    let world =
        World::shop_built(ASK_MARIA, |builder| sources.into_iter().fold(builder, |all, one| all.source(one)))
            .await;
    let [top, middle, bottom] = world.chain(1000).await;
    world.reserves("helper", buy(700).under(&middle)).await;
    world.asks("helper", view().under(&middle), Status::Pending).await;
    let running = world.agent("intern").start(buy(100).under(&bottom), "worker").await.unwrap();
    let token = world.token("agent:helper", &[]).await;

    let before = world.admin().inventory("helper").await.unwrap();
    let kinds: Vec<_> = before.items.iter().map(|item| item.kind.as_str()).collect();
    assert_eq!(kinds, ["delegation", "delegation", "lease", "approval", "token", "card"]);
    assert_eq!((before.source_errors.len(), before.kill_switch), (2, None));

    let killed = world.admin().kill("helper", " leaked ").await.unwrap();
    assert_eq!(
        summary(&killed.results).join(", "),
        "delegations: 2, leases: 1, approvals: 1, tasks: 0, tokens: 1, fails: it is down, panics: it panicked, works: 1"
    );
    assert_eq!(
        (killed.kill_switch.reason.as_str(), &killed.running[..]),
        ("leaked", &[running.id().into()][..])
    );
    assert_eq!(world.spent(&top).await, 100, "the cancelled lease gave its share back");
    assert_eq!(code(world.authenticate(&token.secret).await), Code::InvalidToken);
    let after = world.admin().inventory("helper").await.unwrap();
    assert!(after.items.iter().all(|item| item.source == "works" || item.status == ItemStatus::Revoked));
    assert_eq!(after.kill_switch, Some(killed.kill_switch));
    world.starts("lead", buy(1).under(&top)).await.unwrap();
}

#[tokio::test]
async fn nothing_runs_after_a_kill_with_a_hung_cleanup_a_restart_and_an_apply() {
    let world = World::shop_built(ASK_MARIA, |builder| {
        builder.source(Source::Hangs(Arc::default())).source_patience(Duration::from_millis(300))
    })
    .await;
    let [top, middle, _] = world.chain(1000).await;
    let (_, lease) = world.reserves("lead", buy(1).under(&top)).await;
    let (_, delegates) = world.reserves("helper", buy(1).under(&middle)).await;
    let pending = world.asks("lead", view().under(&top), Status::Pending).await;
    let killed = world.admin().kill("lead", "test").await.unwrap();
    assert_eq!(summary(&killed.results).last().unwrap(), "hangs: it did not answer in time");

    let world = world.reopen().await;
    world.apply(&format!("{SHOP}{ASK_MARIA}\n# changed")).await;
    let (lead, helper) = (world.agent("lead"), world.agent("helper"));
    assert_eq!(code(lead.consume(&lease, "worker").await), Code::AgentDisabled);
    assert_eq!(code(world.agent("runner").consume(&lease, "worker").await), Code::AgentDisabled);
    assert_eq!(code(helper.consume(&delegates, "worker").await), Code::AgentDisabled);
    assert_eq!(code(world.user("maria").approve(&pending).await), Code::NotRequestable);
    assert_eq!(code(lead.lease(&pending).await), Code::AgentDisabled);
    assert_eq!(world.starts("helper", buy(1).under(&middle)).await, Err(Code::AgentDisabled));
    assert!(world.log().await.iter().all(|entry| entry.event_type != "action.started"));
}

#[tokio::test]
async fn the_switch_is_in_force_while_the_cleanup_is_still_going() {
    let reached = Arc::new(Notify::new());
    let hangs = Source::Hangs(Arc::clone(&reached));
    let world =
        World::shop_built("", |builder| builder.source(hangs).source_patience(Duration::from_secs(600)))
            .await;
    let admin = world.admin();
    let kill = tokio::spawn(async move { admin.kill("bot", "test").await });
    reached.notified().await;
    assert_eq!(world.starts("bot", view()).await, Err(Code::AgentDisabled));
    assert!(!world.allows("agent:bot view order:o1").await);
    assert!(!kill.is_finished());
}

#[tokio::test]
async fn a_killed_agent_gives_and_gets_no_grant_whatever_the_policy_and_still_reports() {
    let world = World::shop_built("", |builder| builder.policy(dangerously_allow_all)).await;
    let ([top, middle, _], lead) = (world.chain(1000).await, world.agent("lead"));
    let lease = world.starts("lead", buy(1).under(&top)).await.unwrap();
    world.admin().kill("lead", "test").await.unwrap();
    for (issuer, request) in [
        (&lead, root("bot", bounds(1))),
        (&lead, child(&top, "bot", bounds(1))),
        (&world.agent("helper"), child(&middle, "bot", bounds(1))),
        (&world.user("ann"), root("lead", bounds(1))),
    ] {
        assert_eq!(code(issuer.delegate(request).await), Code::AgentDisabled);
    }
    assert_eq!(world.starts("lead", view()).await, Err(Code::AgentDisabled));
    assert_eq!(lead.simulate(view()).await.unwrap().decision.reason(), Some("agent_disabled"));
    assert_eq!(lead.complete(&lease, cost(1)).await.unwrap().lease_id, lease);
}

#[tokio::test]
async fn a_restore_brings_back_the_agent_and_nothing_that_it_held() {
    let world = World::shop("").await;
    let [top, ..] = world.chain(1000).await;
    let (id, lease) = world.reserves("bot", view()).await;
    for agent in ["bot", "lead"] {
        world.admin().kill(agent, "leaked").await.unwrap();
        assert!(world.admin().restore(agent, "rotated").await.unwrap());
        assert!(!world.admin().restore(agent, "again").await.unwrap());
    }
    let world = world.reopen().await;
    assert_eq!(code(world.bot().consume(&lease, "worker").await), Code::LeaseExpired);
    assert_eq!(code(world.bot().lease(&id).await), Code::ActionExpired);
    assert_eq!(world.starts("lead", view().under(&top)).await, Err(Code::DelegationInactive));
    world.starts("bot", view()).await.unwrap();

    let about_bot = world.log().await.into_iter().filter(|entry| entry.target_id == "bot");
    let recorded =
        about_bot.map(|entry| format!("{} {} {}", entry.event_type, entry.actor_id, entry.context["reason"]));
    assert_eq!(
        recorded.collect::<Vec<_>>(),
        [r#"control.killed admin "leaked""#, r#"control.restored admin "rotated""#]
    );
    assert_eq!(world.events(&id).await.last().unwrap(), "action.refused");
}

#[tokio::test]
async fn one_switch_stops_every_agent_present_and_future_and_revokes_nothing() {
    let world = World::shop("").await;
    let [top, ..] = world.chain(1000).await;
    let (_, lease) = world.reserves("lead", buy(1).under(&top)).await;
    let running = world.bot().start(view(), "worker").await.unwrap();
    world.admin().kill("runner", "its own").await.unwrap();
    assert_eq!(world.admin().kill_all("incident").await.unwrap().running, [running.id()]);

    let world = world.reopen().await;
    world.apply(&SHOP.replace("{id: bot}", "{id: bot}\n  - {id: new}")).await;
    assert!(!world.admin().restore("bot", "not its own").await.unwrap());
    for agent in ["bot", "new"] {
        assert_eq!(world.starts(agent, view()).await, Err(Code::AgentDisabled));
    }
    assert_eq!(code(world.agent("lead").consume(&lease, "worker").await), Code::AgentDisabled);
    assert!(world.allows("user:ann view order:o1").await);

    assert!(world.admin().restore_all("over").await.unwrap());
    world.agent("lead").consume(&lease, "worker").await.unwrap();
    assert_eq!(world.starts("runner", view()).await, Err(Code::AgentDisabled));
}

#[tokio::test]
async fn a_kill_that_stopped_nobody_is_an_error() {
    let world = World::shop("").await;
    for other in [world.user("ann"), world.agent("lead")] {
        assert_eq!(code(other.kill("bot", "test").await), Code::Forbidden);
        assert_eq!(code(other.kill_all("test").await), Code::Forbidden);
        assert_eq!(code(other.restore("bot", "test").await), Code::Forbidden);
        assert_eq!(code(other.inventory("bot").await), Code::Forbidden);
    }
    assert_eq!(code(world.bearer("user:admin", &[]).await.kill("bto", "test").await), Code::NotFound);
    assert_eq!(code(world.admin().kill("", "test").await), Code::NotFound);
    world.faults.set(Fault::Fail);
    assert_eq!(code(world.admin().kill("bot", "test").await), Code::Unavailable);
    world.faults.set(Fault::None);
    assert!(world.log().await.iter().all(|entry| entry.event_type != "control.killed"));
    world.starts("bot", view()).await.unwrap();
}

#[tokio::test]
async fn a_kill_ends_an_approval_that_a_suspension_had_hidden() {
    let world = World::new().await;
    let id = world.approved().await;
    world.apply(&super::world::RULES.replace("{id: bot}", "{id: bot, status: suspended}")).await;
    assert_eq!(world.bot().inspect(&id).await.unwrap().status, Status::Denied);
    world.admin().kill("bot", "It looped").await.unwrap();
    world.admin().restore("bot", "It is mended").await.unwrap();
    world.apply(super::world::RULES).await;
    assert_eq!(code(world.bot().lease(&id).await), Code::ActionExpired);
}
