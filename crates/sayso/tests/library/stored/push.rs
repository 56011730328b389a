//! Push approvals, and what every kind of record but an action has in common.

use sayso::{ActionRequest, Code, Kind, Level, ListOptions, PushPurpose, PushStatus};
use serde_json::json;

use super::world::{World, large};
use crate::support::{MINUTE, code};

const RULES: &str = "
agents: [{id: bot, capabilities: [delegate.on_behalf]}, {id: other}, {id: runner}]
users: [{id: maria, email: maria@example.com}, {id: rita, roles: [reviewer]}]
roles: {reviewer: [actions.approve]}
tuples: ['permission:actions.execute#grantee@agent:runner']
policies: [{name: refunds, effect: require_approval, action: refund, approvers: 'user:maria'}]
";

fn wire(user: &str) -> PushPurpose {
    let (task_id, reason) = ("payroll".into(), "Wire 500 USD".into());
    PushPurpose { task_id, reason, impact: Level::High, on_behalf_of: user.into() }
}

async fn asked(user: &str) -> (World, String) {
    let world = World::new().await;
    world.apply(RULES).await;
    let state = world.bot().ask_user(wire(user), None).await.unwrap();
    assert_eq!(state.status, PushStatus::Pending);
    (world, state.id)
}

async fn inbox(world: &World, user: &str) -> Vec<(Kind, Option<String>)> {
    let waiting = world.user(user).approvals(&ListOptions::default()).await.unwrap().data;
    waiting.into_iter().map(|one| (one.kind, one.action_id)).collect()
}

#[tokio::test]
async fn the_named_user_alone_decides_in_the_inbox_that_actions_are_in() {
    let (world, id) = asked("Maria@example.com").await;
    let action = world.requested(large()).await;
    assert_eq!(inbox(&world, "maria").await, [(Kind::Push, None), (Kind::Action, Some(action.clone()))]);
    assert_eq!(inbox(&world, "admin").await, [(Kind::Action, Some(action))]);
    for (caller, expected) in [
        (world.admin(), Code::Forbidden),
        (world.user("rita"), Code::Forbidden),
        (world.agent("maria"), Code::Forbidden),
        (world.bot(), Code::SelfApproval),
    ] {
        assert_eq!(code(caller.approve(&id).await), expected, "{caller:?}");
        assert_eq!(code(caller.reject(&id, "no").await), expected, "{caller:?}");
    }
    world.user("maria").approve(&id).await.unwrap();
    assert_eq!(world.bot().user_answer(&id).await.unwrap().status, PushStatus::Approved);
    assert_eq!(code(world.user("maria").reject(&id, "no").await), Code::AlreadyDecided);
    assert_eq!(code(world.agent("other").user_answer(&id).await), Code::NotFound);
    let events = world.events(&id).await;
    assert!(events.iter().all(|event| event.starts_with("approval.")), "{events:?}");
    assert!(events.contains(&"approval.approved".into()));
}

#[tokio::test]
async fn an_approved_push_is_no_action_and_an_action_is_no_push() {
    let (world, id) = asked("maria").await;
    world.user("maria").approve(&id).await.unwrap();
    for caller in [world.bot(), world.agent("runner")] {
        assert_eq!(code(caller.lease(&id).await), Code::UnknownAction);
        assert_eq!(code(caller.execute(&id, async |_| Ok::<_, String>(())).await), Code::UnknownAction);
        assert_eq!(code(caller.inspect(&id).await), Code::UnknownAction);
    }
    assert_eq!(world.stored_actions().await, 0);
    let pushes = ListOptions { kind: Some(Kind::Push), ..ListOptions::default() };
    assert_eq!(world.admin().actions(&pushes).await.unwrap().data.len(), 1);
    assert_eq!(code(world.bot().actions(&pushes).await), Code::Forbidden);

    let action = world.requested(large()).await;
    assert_eq!(code(world.bot().user_answer(&action).await), Code::NotFound);
    let mut posing = json!(large());
    posing["purpose"] = json!(world.admin().inspect(&id).await.unwrap().action.purpose);
    assert!(serde_json::from_value::<ActionRequest>(posing).is_err());
}

#[tokio::test]
async fn a_request_to_nobody_waits_like_any_other_and_expires_after_five_minutes() {
    let (world, id) = asked("nobody").await;
    assert_eq!(code(world.user("nobody").approve(&id).await), Code::Forbidden);
    world.advance(5 * MINUTE - 1);
    assert_eq!(world.bot().user_answer(&id).await.unwrap().status, PushStatus::Pending);
    world.advance(1);
    assert_eq!(world.bot().user_answer(&id).await.unwrap().status, PushStatus::Expired);
}

#[tokio::test]
async fn a_push_that_has_ended_keeps_its_ending() {
    let (world, late) = asked("maria").await;
    world.advance(5 * MINUTE);
    assert_eq!(code(world.user("maria").reject(&late, "no").await), Code::ActionExpired);
    assert_eq!(code(world.user("maria").approve(&late).await), Code::ActionExpired);

    let killed = world.bot().ask_user(wire("maria"), None).await.unwrap();
    world.admin().kill("bot", "test").await.unwrap();
    world.admin().restore("bot", "test").await.unwrap();
    assert_eq!(code(world.user("maria").approve(&killed.id).await), Code::ActionExpired);
}

#[tokio::test]
async fn asking_takes_the_delegation_right_and_text_within_its_limits() {
    let (world, _) = asked("maria").await;
    assert_eq!(code(world.agent("other").ask_user(wire("maria"), None).await), Code::Forbidden);
    assert_eq!(code(world.user("maria").ask_user(wire("maria"), None).await), Code::Forbidden);
    let reason = |length| PushPurpose { reason: "é".repeat(length), ..wire("maria") };
    assert!(world.bot().ask_user(reason(480), None).await.is_ok());
    for bad in [reason(481), reason(0), PushPurpose { task_id: "t".repeat(129), ..wire("maria") }] {
        assert_eq!(code(world.bot().ask_user(bad, None).await), Code::InvalidRequest);
    }
}
