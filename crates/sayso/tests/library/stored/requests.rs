//! Requesting, starting and simulating.

use sayso::{ActionRequest, Code, Report, Status, limits};
use serde_json::{Value, json};

use super::world::{GRANT, World, delete, large, refund, small};
use crate::support::{START, code};

fn with_context(context: Value) -> ActionRequest {
    ActionRequest { context: context.as_object().cloned(), ..small() }
}

#[tokio::test]
async fn a_deny_is_a_result_and_is_stored_with_its_decision() {
    let world = World::new().await;
    let denied = world.bot().request(delete()).await.unwrap();
    assert_eq!((denied.status, denied.decision.reason()), (Status::Denied, Some("policy_denied")));
    assert_eq!(denied.decision.message(), Some("Nothing is deleted."));
    assert!(!denied.decision.is_requestable());
    assert_eq!(world.reopen().await.bot().inspect(denied.id()).await.unwrap(), denied);
}

#[tokio::test]
async fn a_repeated_key_gives_the_present_state_and_never_a_second_run() {
    let world = World::new().await;
    let (bot, keyed) = (world.bot(), || large().idempotency_key("k"));
    let first = bot.start(keyed(), "worker").await.unwrap();
    assert_eq!((first.status, &first.lease), (Status::Pending, &None));
    world.advance(10);
    assert_eq!(bot.request(keyed()).await.unwrap().action, first.action);

    world.user("maria").approve(first.id()).await.unwrap();
    let lease = bot.start(keyed(), "worker").await.unwrap().lease.unwrap();
    let repeat = bot.request(keyed()).await.unwrap();
    assert_eq!((repeat.status, repeat.lease), (Status::Running, None));

    let receipt = bot.complete(&lease.lease_id, Report::succeeded(&1)).await.unwrap();
    assert_eq!(bot.request(keyed()).await.unwrap().receipt.as_ref(), Some(&receipt));
    let error = bot.start(keyed(), "worker").await.unwrap_err();
    assert_eq!(
        (error.code(), error.state().unwrap().receipt.as_ref()),
        (Code::AlreadyExecuted, Some(&receipt))
    );
    assert_eq!(world.stored_actions().await, 1);
}

#[tokio::test]
async fn a_key_belongs_to_one_agent_and_an_empty_one_is_none() {
    let world = World::new().await;
    let own = world.requested(small().idempotency_key("k")).await;
    assert_ne!(world.agent("other").request(small().idempotency_key("k")).await.unwrap().id(), own);
    let unkeyed = || world.requested(small().idempotency_key(""));
    assert_ne!(unkeyed().await, unkeyed().await);
}

#[tokio::test]
async fn every_part_of_a_request_is_bound_context_and_details_too() {
    let world = World::new().await;
    let first = world.bot().request(small().idempotency_key("k")).await.unwrap();
    let mut described = small();
    described.resource.properties = json!({"tier": 1}).as_object().cloned();
    for other in [
        refund(101),
        small().effect("send"),
        small().spend(1, "USD"),
        small().expires_at(START + 1),
        described,
        with_context(json!({"channel": "chat"})),
        ActionRequest { authorization_details: Some(vec![json!({"type": "payment"})]), ..small() },
        ActionRequest { action: "Refund".into(), ..small() },
    ] {
        let other = other.idempotency_key("k");
        assert_eq!(code(world.bot().request(other.clone()).await), Code::IdempotencyConflict);
        assert_eq!(code(world.bot().simulate(other.clone()).await), Code::IdempotencyConflict);
        assert_eq!(code(world.bot().start(other, "worker").await), Code::IdempotencyConflict);
    }
    assert_eq!(world.bot().inspect(first.id()).await.unwrap(), first);
}

#[tokio::test]
async fn an_input_is_digested_with_its_members_in_code_unit_order() {
    let world = World::new().await;
    let input = json!({"b": 1, "B": 2.0, "10": 3, "9": 4, "\u{ff21}": 5, "\u{1f600}": 6, "amount": 1});
    let text = "{\"10\":3,\"9\":4,\"B\":2,\"amount\":1,\"b\":1,\"\u{1f600}\":6,\"\u{ff21}\":5}";
    assert_eq!(sayso::digest::canonical(&input).unwrap(), text);
    let action = world.bot().request(small().input(input)).await.unwrap().action;
    assert_eq!(action.input_digest, hex::encode(<sha2::Sha256 as sha2::Digest>::digest(text)));
}

#[tokio::test]
async fn any_input_that_is_accepted_comes_back_from_the_store_unchanged() {
    let world = World::new().await;
    let deepest = (1..limits::JSON_DEPTH).fold(json!(1), |inner, _| json!([inner]));
    let numbers =
        json!([0.1, 1e20, 1e300, 5e-324, -0.0, 2.0, 9_007_199_254_740_991_u64, 1.000_000_000_000_000_2]);
    let input = json!({"amount": 1, "text": "\0 \u{2028} \u{1f600}", "deep": deepest, "numbers": numbers});
    let request = ActionRequest { context: input.as_object().cloned(), ..small().input(input.clone()) };
    let lease = world.leased(&world.requested(request).await).await;
    assert_eq!(world.bot().consume(&lease, "worker").await.unwrap().input(), &input);
}

#[tokio::test]
async fn json_that_two_readers_could_take_differently_is_refused() {
    let world = World::new().await;
    let beyond = 1_i64 << 53;
    for request in [
        small().input(json!({"amount": beyond})),
        small().input(json!([-beyond])),
        small().input((0..=limits::JSON_DEPTH).fold(json!(1), |inner, _| json!([inner]))),
        small().expires_at(beyond),
        with_context(json!({"n": beyond})),
        ActionRequest { authorization_details: Some(vec![json!({"type": "t", "n": beyond})]), ..small() },
    ] {
        assert_eq!(code(world.bot().request(request).await), Code::InvalidRequest);
    }
    let read = |input: &str| {
        let text =
            format!(r#"{{"action":"a","resource":{{"type":"t","id":"1"}},"effects":[],"input":{input}}}"#);
        serde_json::from_str::<ActionRequest>(&text)
    };
    assert!(read(r#"{"a":1}"#).is_ok());
    for input in [r#"{"a":1,"a":2}"#, r#""\ud800""#, "9007199254740993", "NaN"] {
        assert!(read(input).is_err(), "{input}");
    }
}

#[tokio::test]
async fn a_malformed_request_is_refused_by_every_door_and_stores_nothing() {
    let world = World::new().await;
    let (bot, logged) = (world.bot(), world.log().await);
    for (request, expected) in [
        (small().spend(1, "usd"), Code::InvalidRequest),
        (small().spend(1, "DOLLAR"), Code::InvalidRequest),
        (small().spend(1 << 53, "USD"), Code::InvalidRequest),
        (small().effect("purchase"), Code::InvalidRequest),
        (small().effect(" Transfer"), Code::InvalidRequest),
        (small().effect(""), Code::InvalidRequest),
        (ActionRequest::new("", "customer", "c1"), Code::InvalidRequest),
        (ActionRequest::new("read", "customer", ""), Code::InvalidRequest),
        (small().input(json!({"amount": 1, "note": "x".repeat(limits::ACTION_BYTES)})), Code::InvalidRequest),
        (ActionRequest { delegation_id: Some("dlg_1".into()), ..small() }, Code::UnknownDelegation),
    ] {
        assert_eq!(code(bot.request(request.clone()).await), expected);
        assert_eq!(bot.simulate(request.clone()).await.err().map(|error| error.code()), Some(expected));
        assert_eq!(code(bot.start(request, "worker").await), expected);
    }
    assert_eq!(code(bot.start(small(), "").await), Code::InvalidRequest);
    assert_eq!((world.stored_actions().await, world.log().await), (0, logged));
}

#[tokio::test]
async fn start_gives_a_lease_only_when_it_has_consumed_it() {
    let world = World::new().await;
    let start = async |request| world.bot().start(request, "worker").await;
    for (request, status) in
        [(delete(), Status::Denied), (large(), Status::Pending), (small().expires_at(START), Status::Expired)]
    {
        let state = start(request).await.unwrap();
        assert_eq!((state.status, state.lease), (status, None));
    }
    let started = start(small()).await.unwrap();
    assert_eq!((started.status, started.lease.unwrap().consumed_at), (Status::Running, Some(START)));

    let keyed = || small().idempotency_key("k");
    world.leased(&world.requested(keyed()).await).await;
    assert_eq!(code(start(keyed()).await), Code::LeaseOutstanding);
    world.revoke(GRANT).await;
    let denied = start(keyed()).await.unwrap();
    assert_eq!((denied.status, denied.lease), (Status::Denied, None));
}

#[tokio::test]
async fn a_simulation_makes_every_check_and_writes_nothing() {
    let world = World::new().await;
    let (bot, logged) = (world.bot(), world.log().await);
    let would = async |request| bot.simulate(request).await.unwrap().would_execute;
    assert!(would(small()).await);
    assert!(!would(large()).await && !would(delete()).await && !would(small().expires_at(START)).await);
    assert!(!world.agent("stranger").simulate(small()).await.unwrap().would_execute);
    assert!(bot.simulate(small()).await.unwrap().action.action_id.starts_with("sim_"));

    let keyed = || large().idempotency_key("k");
    let simulated = bot.simulate(keyed()).await.unwrap();
    assert_eq!((world.stored_actions().await, world.log().await), (0, logged));
    let real = bot.request(keyed()).await.unwrap();
    assert_eq!((&simulated.action, &simulated.binding_digest), (&real.action, &real.binding_digest));

    world.user("maria").approve(real.id()).await.unwrap();
    assert!(would(keyed()).await);
    let lease = world.leased(real.id()).await;
    assert!(!would(keyed()).await);
    bot.consume(&lease, "worker").await.unwrap();
    assert!(!would(keyed()).await);
}
