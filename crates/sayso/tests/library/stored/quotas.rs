//! What one agent may pile up, while others go on.

use std::time::Duration;

use sayso::oauth::Wanted;
use sayso::policy::{Request, Subject};
use sayso::store::{Charge, Commit, Committed, Lines, Room, Store, Write};
use sayso::{ActionRequest, Bounds, Code, Level, ListOptions, PushPurpose, Report, Status, limits};
use serde_json::json;
use tokio::task::JoinSet;

use super::shop::{bounds, issue, root, view};
use super::world::{RULES, World, allows, delete, large, small};
use crate::support::{DAY, MINUTE, START, code};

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

const MIB: u64 = 1 << 20;

impl World {
    /// Of a disk of 1 TiB.
    async fn set_free(&self, free: u64) {
        *self.faults.room.lock().unwrap() = Some(Room { free, size: MIB * MIB });
        while self.metrics().await.is_disk_nearly_full != (free < limits::DISK_RESERVE_BYTES) {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    }
}

async fn waits<T>(call: impl Future<Output = T>) -> bool {
    tokio::time::timeout(Duration::from_millis(200), call).await.is_err()
}

#[tokio::test]
async fn an_agent_stores_a_part_of_what_is_free_and_no_more() {
    let world = World::new().await;
    let (_, lease) = world.running(small()).await;
    world.set_free(3 * MIB * limits::DISK_PARTS).await;
    for _ in 0..2 {
        world.requested(bulky(delete(), 2 * MIB as usize)).await;
    }
    let refusal = world.bot().request(small()).await.unwrap_err();
    assert!(refusal.code() == Code::Unavailable && refusal.to_string().contains("nearly full"));
    assert!(waits(allows(&world.bot(), "agent:bot delete customer:c1")).await);

    world.bot().complete(&lease, Report::succeeded(&1)).await.unwrap();
    assert!(world.agent("other").start(small(), "worker").await.unwrap().lease.is_some());
    assert!(!world.allows("agent:bot delete customer:c1").await);
    world.set_free(limits::DISK_RESERVE_BYTES).await;
    world.running(small()).await;
}

#[tokio::test]
async fn small_records_count_on_a_disk_that_has_room_or_cannot_be_seen() {
    let world = World::shop_built("", |builder| builder.agent_storage(MIB)).await;
    let (lead, key) = (world.agent("lead"), world.token("agent:lead", &[]).await.secret);
    let grant = issue(lead.clone(), root("helper", bounds(1))).await;
    let mut stored = 0;
    while lead.request(bulky(view(), 10_000)).await.is_ok() {
        stored += 1;
    }
    assert!((80..=104).contains(&stored), "{stored}");
    // It earns a little back each second.
    while world.metrics().await.held_back_callers == 0 {
        _ = lead.request(bulky(view(), 10_000)).await;
    }
    assert_eq!(code(lead.delegate(root("helper", bounds(1))).await), Code::Unavailable);
    assert!(waits(world.client("lead", &key).await.unwrap().access_token(&Wanted::default())).await);
    assert_eq!(lead.revoke_delegation(&grant).await.unwrap().revoked, 1);
    lead.revoke_presented(&key).await.unwrap();

    let (helper, mut denied) = (world.agent("helper"), 0);
    let id = || (0..50).map(|_| uuid::Uuid::new_v4().to_string()).collect::<String>();
    while !waits(helper.is_allowed(&Request::new(Subject::Agent("helper"), "buy", "order", &id()))).await {
        denied += 1;
        assert!(denied < 2000, "denies have no bound");
    }
    assert!(denied > 200, "{denied}");
    assert!(!world.allows("agent:helper buy order:o1").await);
}

#[tokio::test]
async fn an_issuer_keeps_only_so_many_grants_and_the_dead_make_room() {
    let world = World::shop("").await;
    let ids: Vec<_> =
        (0..limits::RESOURCE_IDS).map(|id| format!("{id:0>width$}", width = limits::ID_BYTES)).collect();
    let large =
        |expires_at| root("helper", Bounds { resource_ids: Some(ids.clone()), expires_at, ..bounds(1) });
    let (lead, mut made) = (world.agent("lead"), Vec::new());
    let brief = issue(lead.clone(), large(START + MINUTE)).await;
    let refusal = loop {
        match lead.delegate(large(START + 9 * DAY)).await {
            Ok(grant) => made.push(grant.delegation_id),
            Err(refusal) => break refusal,
        }
    };
    assert_eq!(refusal.code(), Code::LimitExceeded);
    assert_eq!(made.len(), limits::GRANT_BYTES / (ids.len() * (limits::ID_BYTES + 24)));
    issue(world.user("ann"), root("lead", bounds(1))).await;

    lead.revoke_delegation(&made[0]).await.unwrap();
    world.advance(MINUTE);
    issue(lead.clone(), large(START + 9 * DAY)).await;
    assert_eq!(code(lead.revoke_delegation(&brief).await), Code::UnknownDelegation);
    assert_eq!(code(lead.delegate(large(START + 9 * DAY)).await), Code::LimitExceeded);
    world.advance(DAY + MINUTE);
    issue(lead.clone(), large(START + 9 * DAY)).await;
    assert_eq!(code(world.agent("helper").request(view().under(&made[0])).await), Code::UnknownDelegation);
}

#[tokio::test]
async fn neither_brief_requests_nor_old_actions_get_round_the_count_of_those_that_wait() {
    let world = World::new().await;
    let ready = world.requested(small()).await;
    let ask = |_| {
        let bot = world.bot();
        async move { bot.request(large().expires_at(START + 1000)).await.unwrap() }
    };
    (0..limits::WAITING).map(ask).collect::<JoinSet<_>>().join_all().await;
    world.advance(MINUTE);
    assert_eq!(code(world.bot().request(large()).await), Code::LimitExceeded);
    world.add_policy("{name: all, effect: require_approval}").await;
    assert_eq!(code(world.bot().inspect(&ready).await), Code::LimitExceeded);
    assert_eq!(code(world.bot().lease(&ready).await), Code::LimitExceeded);
    assert_eq!(world.metrics().await.waiting_approvals, Some(0));
    world.advance(60 * MINUTE);
    assert_eq!(world.bot().inspect(&ready).await.unwrap().status, Status::Pending);
}
