//! What one agent may pile up, while others go on.

use std::sync::atomic::Ordering;
use std::time::Duration;

use sayso::store::{Charge, Commit, Committed, Lines, Store, Write};
use sayso::{ActionRequest, Code, Level, ListOptions, PushPurpose, Report, Status, limits};
use serde_json::json;
use tokio::task::JoinSet;

use super::world::{RULES, World, allows, delete, large, small};
use crate::support::{DAY, START, code};

fn bulky(request: ActionRequest, bytes: usize) -> ActionRequest {
    request.input(json!({"amount": 1, "note": "x".repeat(bytes)}))
}

#[tokio::test]
async fn one_agent_cannot_bury_the_approvers() {
    let world = World::new().await;
    world.apply(&RULES.replace("{id: bot}", "{id: bot, capabilities: [delegate.on_behalf]}")).await;
    let joined = world.requested(large().idempotency_key("first")).await;
    let ask = |_| {
        let bot = world.bot();
        async move { bot.request(large()).await.map(|state| state.id().to_owned()).map_err(|error| error.code()) }
    };
    let outcomes = (0..limits::WAITING + 20).map(ask).collect::<JoinSet<_>>().join_all().await;
    let (waiting, refused): (Vec<_>, Vec<_>) = outcomes.into_iter().partition(Result::is_ok);
    assert_eq!(refused, vec![Err(Code::LimitExceeded); 21]);

    let world = world.reopen().await;
    let (task_id, reason, on_behalf_of) = ("t".into(), "why".into(), "maria".into());
    let push = PushPurpose { task_id, reason, impact: Level::Low, on_behalf_of };
    assert_eq!(code(world.bot().ask_user(push, None).await), Code::LimitExceeded);
    assert_eq!(code(world.bot().call(large(), "gateway").await), Code::LimitExceeded);
    assert_eq!(world.metrics().await.waiting_approvals, Some(limits::WAITING));
    assert_eq!(world.requested(large().idempotency_key("first")).await, joined);
    assert_eq!(world.agent("other").request(large()).await.unwrap().status, Status::Pending);
    world.running(small()).await;

    world.user("maria").approve(&joined).await.unwrap();
    world.user("maria").reject(waiting[0].as_ref().unwrap(), "no").await.unwrap();
    world.requested(large()).await;
    world.requested(large()).await;
    assert_eq!(code(world.bot().request(large()).await), Code::LimitExceeded);
    world.advance(DAY);
    world.requested(large()).await;
}

#[tokio::test]
async fn one_agent_stores_only_so_much_input_in_a_day() {
    let world = World::new().await;
    world.close().await.unwrap();
    // In place of writing that much.
    let (store, amount) = (world.fixture.store().await, limits::DAILY_ACTION_BYTES - 250_000);
    let charge = Charge { key: "stored agent:bot".into(), amount, frees_at: START + DAY, cap: None };
    let write = Some(Write::Charge { entry: "earlier".into(), charge, now: START });
    let earlier = store.commit(Commit { org: 1, assumes: None, write, audit: Lines::default() }).await;
    assert_eq!(earlier.unwrap(), Committed::Done);
    store.close().await;

    let world = world.reopen().await;
    world.requested(bulky(delete(), 100_000)).await;
    world.running(bulky(small(), 100_000)).await;
    for request in [delete(), small()] {
        assert_eq!(code(world.bot().start(bulky(request, 100_000), "worker").await), Code::LimitExceeded);
    }
    assert_eq!(world.stored_actions().await, 2);
    assert_eq!(world.log().await.last().unwrap().event_type, "action.refused");
    world.running(small()).await;
    world.agent("other").request(bulky(small(), 100_000)).await.unwrap();
    world.advance(DAY);
    world.requested(bulky(small(), 100_000)).await;
}

#[tokio::test]
async fn large_actions_are_read_a_few_at_a_time_and_none_is_missed() {
    let (world, mut made) = (World::new().await, Vec::new());
    for _ in 0..7 {
        made.insert(0, world.requested(bulky(small(), limits::PAGE_BYTES / 5)).await);
    }
    let first = world.bot().actions(&ListOptions::default()).await.unwrap();
    let rest = ListOptions { after: first.next, ..ListOptions::default() };
    let second = world.bot().actions(&rest).await.unwrap();
    assert_eq!((first.data.len(), second.next), (5, None));
    assert_eq!(first.data.iter().chain(&second.data).map(|state| state.id()).collect::<Vec<_>>(), made);
    world.advance(100 * DAY);
    assert_eq!(world.purge().await.unwrap().actions, 7);
}

impl World {
    async fn set_nearly_full(&self, nearly_full: bool) {
        self.faults.nearly_full.store(nearly_full, Ordering::SeqCst);
        while self.metrics().await.is_disk_nearly_full != nearly_full {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    }
}

#[tokio::test]
async fn the_last_of_the_disk_is_rationed() {
    let world = World::new().await;
    let (_, lease) = world.running(small()).await;
    world.set_nearly_full(true).await;
    world.requested(bulky(delete(), 2 * limits::RATION_BYTES as usize)).await;
    let refusal = world.bot().request(small()).await.unwrap_err();
    assert!(refusal.code() == Code::Unavailable && refusal.to_string().contains("nearly full"));
    let evaluation = tokio::time::timeout(Duration::from_millis(200), async {
        allows(&world.bot(), "agent:bot delete customer:c1").await
    });
    assert!(evaluation.await.is_err(), "it waits");

    world.bot().complete(&lease, Report::succeeded(&1)).await.unwrap();
    assert!(world.agent("other").start(small(), "worker").await.unwrap().lease.is_some());
    assert!(!world.allows("agent:bot delete customer:c1").await);
    world.set_nearly_full(false).await;
    world.running(small()).await;
}
