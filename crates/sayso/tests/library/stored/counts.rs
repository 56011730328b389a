//! Counts by the hour, cards, and pages whose cost does not grow with the history.

use sayso::policy::Outcome;
use sayso::{AuditFilter, Check, Code, Counted, Counts, HOUR, ListOptions, Reached, Status, limits};
use tokio::task::JoinSet;

use super::world::{RULES, World, delete, large, small};
use crate::support::{DAY, MINUTE, START, code};

#[tokio::test]
async fn decisions_and_verdicts_are_counted_once_and_outlast_a_restart() {
    let world = World::new().await;
    for request in [small().idempotency_key("k"), small().idempotency_key("k"), delete()] {
        world.requested(request).await;
    }
    assert!(!world.allows("agent:bot delete customer:c1").await);
    let world = world.reopen().await;
    world.advance(HOUR);
    world.leased(&world.approved().await).await;
    world.user("maria").reject(&world.requested(large()).await, "No").await.unwrap();
    world.agent("other").request(small()).await.unwrap();

    let (none, what) = (Counts::default(), [Counted::Agent("bot"), Counted::Actions, Counted::Evaluations]);
    let (first, second) =
        (Counts { allowed: 1, denied: 1, ..none }, Counts { asked: 2, approved: 1, rejected: 1, ..none });
    let expected = [
        [(START, first), (START + HOUR, second)].into(),
        [(START, first), (START + HOUR, Counts { allowed: 1, ..second })].into(),
        [(START, Counts { denied: 1, ..none })].into(),
    ];
    assert_eq!(world.admin().counts(&what, START).await.unwrap(), expected);
    let world = world.reopen().await;
    assert_eq!(world.admin().counts(&what, START).await.unwrap(), expected);
    assert_eq!(code(world.user("maria").counts(&what, START).await), Code::Forbidden);
    world.advance(91 * DAY);
    world.purge().await.unwrap();
    assert!(world.admin().counts(&what, START).await.unwrap().iter().all(|hours| hours.is_empty()));
}

#[tokio::test]
async fn a_brief_tells_approvers_what_is_left_and_writes_nothing() {
    let world = World::new().await;
    let rules = RULES.replace(
        "    message: Finance",
        "    summary: \"'Refund ' + string(input.amount)\"\n    message: Finance",
    );
    world.apply(&format!("{rules}limits: [{{name: daily, window: 24h, calls: 5}}]")).await;
    world.running(small()).await;
    let id = world.requested(large()).await;
    let brief = world.user("maria").brief(&id).await.unwrap();
    assert!(brief.awaits_caller && brief.state.decision.metadata.is_none());
    assert_eq!(brief.summaries, ["Refund 12000"]);
    assert_eq!(
        brief.allowances.iter().map(|one| (one.cap, one.left, one.takes)).collect::<Vec<_>>(),
        [(5, 4, 1)]
    );
    assert_eq!(brief.record, Some(Counts { allowed: 1, asked: 1, ..Counts::default() }));
    assert_eq!(code(world.user("sam").brief(&id).await), Code::UnknownAction);

    world.add_policy("{name: stop, effect: deny}").await;
    let log = world.log().await;
    let brief = world.admin().brief(&id).await.unwrap();
    assert_eq!((brief.state.status, brief.awaits_caller, world.log().await), (Status::Denied, false, log));
}

#[tokio::test]
async fn a_search_for_something_rare_stops_and_goes_on_to_find_it() {
    let world = World::new().await;
    let (rare, admin) = (world.requested(delete()).await, world.admin());
    let mut callers = JoinSet::new();
    for bot in std::iter::repeat_n(world.bot(), limits::SCANNED_ACTIONS + 200) {
        callers.spawn(async move { bot.request(small()).await.unwrap() });
    }
    callers.join_all().await;
    let denied = ListOptions { status: Some(Status::Denied), ..ListOptions::default() };
    let first = admin.actions(&denied).await.unwrap();
    assert!(first.data.is_empty() && first.next.is_some());
    let second = admin.actions(&ListOptions { after: first.next, ..denied }).await.unwrap();
    assert_eq!((second.data[0].id(), &second.next), (&*rare, &None));

    for _ in 0..limits::SCANNED_ENTRIES {
        assert!(!world.allows("agent:other delete customer:c1").await);
    }
    let filter = AuditFilter { action: Some(rare), ..AuditFilter::default() };
    let first = admin.search_audit(&filter, None, 10).await.unwrap();
    assert!(first.entries.is_empty() && first.next.is_some());
    let second = admin.search_audit(&filter, first.next, 10).await.unwrap();
    assert_eq!((second.entries.len(), second.next), (2, None));
    let common = AuditFilter { agent_id: Some("other".into()), ..AuditFilter::default() };
    assert!(admin.audit(&common, 0, 10).await.unwrap().total < 2 * limits::COUNTED_ENTRIES);
}

#[tokio::test]
async fn a_search_by_time_gives_what_reading_everything_does() {
    let world = World::new().await;
    for _ in 0..100 {
        world.requested(small()).await;
        world.advance(MINUTE);
    }
    for (since, until) in [(0, 99), (80, 85), (3, 3), (-9, -5), (200, 300)] {
        let (since, until) = (Some(START + since * MINUTE), Some(START + until * MINUTE));
        let filter =
            AuditFilter { since, until, event_type: Some("action.decided".into()), ..AuditFilter::default() };
        let (mut found, mut before) = (Vec::new(), None);
        loop {
            let finds = world.admin().search_audit(&filter, before, 7).await.unwrap();
            found.extend(finds.entries);
            before = finds.next;
            if before.is_none() {
                break;
            }
        }
        assert_eq!(found, world.admin().audit(&filter, 0, 100).await.unwrap().entries);
    }
}

#[tokio::test]
async fn reach_keeps_those_who_would_be_asked() {
    let world = World::new().await;
    let check = Check {
        subject: "agent:any".into(),
        action: "refund".into(),
        resource: "customer:c1".into(),
        ..Check::default()
    };
    let found = world.admin().who_reaches(check, String::new()).await.unwrap().items;
    assert_eq!(found, ["bot", "other"].map(|id| Reached { id: id.into(), outcome: Outcome::Ask }));
    world.write(&["group:a#member@agent:runner", "doc:1#read@group:a#member", "doc:2#parent@group:a"]).await;
    let tuples = world.admin().profile("runner").unwrap().tuples.items;
    assert_eq!((tuples.len(), tuples[2].to_string()), (3, "doc:1#read@group:a#member".into()));
}
