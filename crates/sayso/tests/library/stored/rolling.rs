//! The policy file's `limits` on spend and calls.

use sayso::file::PolicyFile;
use sayso::{ActionRequest, Code, Headroom, Status, dangerously_allow_all};

use super::shop::{SHOP, bounds, buy, cost, issue, root, view};
use super::world::World;
use crate::support::{MINUTE, START, code};

const HOURLY: &str = "
limits:
  - {name: hourly, action: buy, window: 1h, spend: {amountMinor: 1000, currency: USD}, message: Slow down.}
";

fn two_calls(more: &str) -> String {
    format!("limits: [{{name: twice, window: 1h, calls: 2, {more}}}]")
}

async fn headroom(world: &World, request: ActionRequest) -> Headroom {
    let error = world.bot().start(request, "worker").await.unwrap_err();
    assert_eq!(error.code(), Code::LimitExceeded);
    error.headroom().unwrap().clone()
}

#[tokio::test]
async fn spend_frees_up_as_the_window_rolls_and_a_refusal_says_when() {
    let world = World::shop(HOURLY).await;
    world.starts("bot", buy(600)).await.unwrap();
    world.advance(30 * MINUTE);
    world.starts("bot", buy(300)).await.unwrap();
    assert_eq!(
        world.bot().start(buy(200), "worker").await.unwrap_err().to_string(),
        "Slow down. a limit per 1h has 100 minor units of USD left, and this takes 200 minor units of USD; \
         more frees up at 2027-01-15T09:00:00Z"
    );

    let world = world.reopen().await;
    world.advance(30 * MINUTE - 1);
    let left = Headroom { remaining: 100, currency: Some("USD".into()), frees_at: Some(START + 60 * MINUTE) };
    assert_eq!(headroom(&world, buy(101)).await, left);
    world.advance(1);
    let left = Headroom { remaining: 700, frees_at: Some(START + 90 * MINUTE), ..left };
    assert_eq!(headroom(&world, buy(701)).await, left);
    world.starts("bot", buy(700)).await.unwrap();
    world.starts("bot", view()).await.unwrap();
}

#[tokio::test]
async fn a_call_is_reserved_with_the_lease_and_counted_from_the_consume() {
    let world = World::shop(&two_calls("")).await;
    world.reserves("bot", view()).await;
    let (_, lease) = world.reserves("bot", view()).await;
    let left = Headroom { remaining: 0, currency: None, frees_at: Some(START + MINUTE) };
    assert_eq!(headroom(&world, view()).await, left);

    world.advance(MINUTE / 2);
    world.bot().consume(&lease, "worker").await.unwrap();
    world.advance(MINUTE / 2);
    world.starts("bot", view()).await.unwrap();
    assert_eq!(headroom(&world, view()).await.frees_at, Some(START + MINUTE / 2 + 60 * MINUTE));
}

#[tokio::test]
async fn a_receipt_settles_what_was_reserved() {
    let world = World::shop(HOURLY).await;
    for (reporter, reported, left) in
        [("runner", 0, 1000), ("runner", 100, 900), ("bot", 1, 600), ("bot", 450, 150)]
    {
        let lease = world.starts("bot", buy(300)).await.unwrap();
        world.agent(reporter).complete(&lease, cost(reported)).await.unwrap();
        world.advance(MINUTE);
        if left < 1000 {
            let room = headroom(&world, buy(1000)).await;
            assert_eq!((room.remaining, room.frees_at), (left, Some(START + 61 * MINUTE)));
        }
    }
}

#[tokio::test]
async fn what_could_never_fit_is_denied_whatever_the_policy() {
    let world = World::shop_built(HOURLY, |builder| builder.policy(dangerously_allow_all)).await;
    world.starts("bot", buy(600)).await.unwrap();
    let unstated = ActionRequest::new("Buy", "order", "o1");
    for request in [buy(1).spend(1, "EUR"), unstated, buy(1001)] {
        let state = world.bot().start(request, "worker").await.unwrap();
        assert_eq!((state.status, state.decision.reason()), (Status::Denied, Some("limit_exceeded")));
        let error = world.bot().lease(state.id()).await.unwrap_err();
        assert_eq!((error.code(), error.headroom()), (Code::LimitExceeded, None));
    }
}

#[tokio::test]
async fn a_limit_adds_up_by_agent_user_or_organization() {
    // After the helper has made two calls for Ann, by way of the lead.
    for (per, lead_for_ann, lead_for_sam, bot) in
        [("agent", false, false, true), ("user", false, true, true), ("org", false, false, false)]
    {
        let world = World::shop(&two_calls(&format!("per: {per}"))).await;
        world.write(&["permission:order.*#grantee@user:sam"]).await;
        let [anns, middle, _] = world.chain(1).await;
        let sams = issue(world.user("sam"), root("lead", bounds(1))).await;
        for _ in 0..2 {
            world.starts("helper", view().under(&middle)).await.unwrap();
        }
        for (agent, request, fits) in [
            ("lead", view().under(&anns), lead_for_ann),
            ("lead", view().under(&sams), lead_for_sam),
            ("bot", view(), bot),
        ] {
            assert_eq!(
                world.starts(agent, request).await.err(),
                (!fits).then_some(Code::LimitExceeded),
                "{per}"
            );
        }
    }
}

#[tokio::test]
async fn an_agent_does_not_escape_its_limit_by_delegating() {
    let world = World::shop(&two_calls("when: \"agent.id == 'lead'\"")).await;
    let [_, middle, bottom] = world.chain(1).await;
    world.starts("helper", view().under(&middle)).await.unwrap();
    world.starts("intern", view().under(&bottom)).await.unwrap();
    assert_eq!(world.starts("intern", view().under(&bottom)).await, Err(Code::LimitExceeded));
    for _ in 0..3 {
        world.starts("bot", view()).await.unwrap();
    }
}

#[tokio::test]
async fn a_limit_that_cannot_be_evaluated_applies() {
    let world = World::shop("limits: [{name: none, window: 1h, calls: 0, when: input.size > 5}]").await;
    world.starts("bot", view().input(serde_json::json!({"size": 1}))).await.unwrap();
    assert_eq!(world.starts("bot", view()).await, Err(Code::Denied));
}

#[tokio::test]
async fn a_new_limit_binds_leases_in_hand_and_a_changed_one_keeps_its_count() {
    let world = World::shop("").await;
    let (first, second) = (world.reserves("bot", buy(600)).await.1, world.reserves("bot", buy(600)).await.1);
    world.apply(&format!("{SHOP}{HOURLY}")).await;
    world.bot().consume(&first, "worker").await.unwrap();
    assert_eq!(code(world.bot().consume(&second, "worker").await), Code::LimitExceeded);

    world.apply(&format!("{SHOP}{}", HOURLY.replace("1000", "1200"))).await;
    world.bot().consume(&second, "worker").await.unwrap();
    assert_eq!(headroom(&world, buy(1)).await.remaining, 0);
    assert_eq!(world.admin().export().await.unwrap().limits.len(), 1);
    world.apply(SHOP).await;
    world.starts("bot", buy(5000)).await.unwrap();
}

#[test]
fn a_malformed_limit_does_not_load() {
    for (limit, expected) in [
        ("window: 1h", "needs `spend`, `calls` or both"),
        ("window: 0h, calls: 1", "is not a window"),
        ("window: hourly, calls: 1", "is not a window"),
        ("window: 1h, spend: {amountMinor: 1, currency: usd}", "three capital letters"),
        ("window: 1h, calls: 1, actions: buy", "actions"),
        ("window: 1h, calls: 1}, {name: a, window: 1d, calls: 1", "`a`"),
    ] {
        let error =
            PolicyFile::parse("sayso.yaml", &format!("limits: [{{name: a, {limit}}}]")).err().unwrap();
        assert!(error.to_string().contains(expected), "{error}");
    }
}
