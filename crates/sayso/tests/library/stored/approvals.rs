//! Votes, verdicts, and waiting for them.

use std::pin::pin;
use std::time::Duration;

use sayso::{Code, ListOptions, Millis, Status, Terms};
use serde_json::json;
use tokio::time::timeout;

use super::world::{GRANT, MARIA, OMAR, RULES, World, delete, large, small};
use crate::support::{DAY, MINUTE, START, code};

const TWO_OF_FINANCE: &str =
    "{name: two, effect: require_approval, action: refund, approvers: 'group:finance#member', quorum: 2}";
const LEGAL: &str =
    "{name: legal, effect: require_approval, action: refund, approvers: 'group:legal#member'}";

fn until(time: Millis) -> Terms {
    Terms { approved_until: Some(time), ..Terms::default() }
}

#[tokio::test]
async fn only_an_entitled_user_decides_and_never_an_agent() {
    let world = World::new().await;
    world.write(&["group:finance#member@agent:bot", "group:finance#member@agent:other"]).await;
    let id = world.requested(large()).await;
    for (caller, expected) in [
        (world.bot(), Code::SelfApproval),
        (world.agent("other"), Code::Forbidden),
        (world.agent("maria"), Code::Forbidden),
        (world.agent("admin"), Code::Forbidden),
        (world.user("bot"), Code::Forbidden),
        (world.user("sam"), Code::Forbidden),
        (world.user("rita"), Code::Forbidden),
        (world.user("Maria"), Code::Forbidden),
        (world.user(""), Code::InvalidRequest),
    ] {
        assert_eq!(code(caller.approve(&id).await), expected, "{caller:?}");
        assert_eq!(code(caller.reject(&id, "no").await), expected, "{caller:?}");
    }
    assert_eq!(world.user("maria").approve(&id).await.unwrap().approval.unwrap().approved_by, "maria");
}

#[tokio::test]
async fn with_no_approvers_named_the_permission_decides_and_an_allow_policy_does_not_give_it() {
    let world = World::new().await;
    world.add_policy("{name: all, effect: require_approval}\n  - {name: open, effect: allow}").await;
    let id = world.requested(small()).await;
    assert_eq!(code(world.user("maria").approve(&id).await), Code::Forbidden);
    assert_eq!(world.user("rita").approve(&id).await.unwrap().status, Status::Ready);
}

#[tokio::test]
async fn an_action_has_one_verdict() {
    let world = World::new().await;
    let (maria, omar) = (world.user("maria"), world.user("omar"));
    let approved = world.requested(large()).await;
    let first = maria.approve(&approved).await.unwrap().approval;
    world.advance(MINUTE);
    assert_eq!(maria.approve_with(&approved, until(START + DAY)).await.unwrap().approval, first);
    let other_terms = Terms { conditions: Some(json!({"max": 1})), ..Terms::default() };
    assert_eq!(code(maria.approve_with(&approved, other_terms).await), Code::AlreadyDecided);
    assert_eq!(code(omar.approve(&approved).await), Code::AlreadyDecided);
    assert_eq!(code(omar.reject(&approved, "no").await), Code::AlreadyDecided);

    let rejected = world.requested(large()).await;
    assert_eq!(code(omar.reject(&rejected, " \n").await), Code::InvalidRequest);
    assert_eq!(omar.reject(&rejected, " too much\n").await.unwrap().reason, "too much");
    assert_eq!(code(omar.reject(&rejected, "too much").await), Code::AlreadyDecided);
    assert_eq!(code(maria.approve(&rejected).await), Code::AlreadyDecided);
}

#[tokio::test]
async fn a_rejection_outlasts_the_policy_that_asked() {
    let world = World::new().await;
    let id = world.requested(large().idempotency_key("k")).await;
    world.user("maria").reject(&id, "no").await.unwrap();
    world.apply("agents: [{id: bot}]").await;
    let repeat = world.bot().start(large().idempotency_key("k"), "worker").await.unwrap();
    assert_eq!((repeat.status, repeat.lease), (Status::Rejected, None));
}

#[tokio::test]
async fn approval_heeds_the_state_of_the_action() {
    let world = World::new().await;
    let admin = world.admin();
    assert_eq!(code(admin.approve(&world.requested(delete()).await).await), Code::NotRequestable);
    assert_eq!(code(admin.approve(&world.requested(small()).await).await), Code::NotRequestable);
    let ungranted = world.agent("runner").request(large()).await.unwrap();
    assert_eq!(code(admin.approve(ungranted.id()).await), Code::NotRequestable);

    let (brief, waiting) =
        (world.requested(large().expires_at(START + 1)).await, world.requested(large()).await);
    let lapsed = world.approved().await;
    assert_eq!(code(admin.approve_with(&waiting, until(START)).await), Code::InvalidRequest);
    let shown = Terms { binding_digest: Some("0".repeat(64)), ..Terms::default() };
    assert_eq!(code(admin.approve_with(&waiting, shown).await), Code::BindingMismatch);

    world.advance(DAY - 1);
    assert_eq!(code(admin.approve(&brief).await), Code::ActionExpired);
    assert_eq!(code(world.user("maria").approve(&lapsed).await), Code::ApprovalExpired);
    assert_eq!(world.status(&waiting).await, Status::Pending);
    world.advance(1);
    assert_eq!(code(admin.approve(&waiting).await), Code::ActionExpired);
    assert_eq!(world.status(&waiting).await, Status::Expired);
}

#[tokio::test]
async fn nobody_is_told_to_request_again_what_has_run() {
    let world = World::new().await;
    let id = world.approved().await;
    world.bot().consume(&world.leased(&id).await, "worker").await.unwrap();
    world.advance(DAY);
    assert_eq!(world.user("maria").approve(&id).await.unwrap().status, Status::Unknown);
    assert_eq!(code(world.user("omar").approve(&id).await), Code::AlreadyDecided);
}

#[tokio::test]
async fn an_approval_lasts_a_quarter_of_an_hour_and_a_day_at_most() {
    let world = World::new().await;
    for (terms, lasts) in [(Terms::default(), 15 * MINUTE), (until(START + 5), 5), (until(Millis::MAX), DAY)]
    {
        let state = world.user("maria").approve_with(&world.requested(large()).await, terms).await.unwrap();
        assert_eq!(state.approval.unwrap().approved_until, START + lasts);
    }
}

#[tokio::test]
async fn an_approval_lifts_no_deny_and_grants_nothing() {
    let world = World::new().await;
    let (first, second) = (world.approved().await, world.approved().await);
    world.add_policy("{name: freeze, effect: deny}").await;
    assert_eq!(code(world.bot().lease(&first).await), Code::Denied);
    world.apply(RULES).await;
    world.revoke(GRANT).await;
    assert_eq!(code(world.bot().lease(&second).await), Code::Denied);
}

#[tokio::test]
async fn a_quorum_takes_different_people_and_an_admin_is_one() {
    let world = World::new().await;
    world.add_policy(TWO_OF_FINANCE).await;
    for first in [world.user("maria"), world.admin()] {
        let id = world.requested(small()).await;
        for _ in 0..2 {
            let state = first.approve(&id).await.unwrap();
            assert_eq!((state.status, state.votes.len(), state.approval), (Status::Pending, 1, None));
        }
        assert_eq!(code(world.bot().lease(&id).await), Code::Denied);
        assert_eq!(world.user("omar").approve(&id).await.unwrap().status, Status::Ready);
    }
    let id = world.requested(small()).await;
    world.user("maria").approve(&id).await.unwrap();
    world.user("omar").reject(&id, "no").await.unwrap();
    assert_eq!(code(world.admin().approve(&id).await), Code::AlreadyDecided);
}

#[tokio::test]
async fn every_approval_policy_needs_its_own_quorum() {
    let world = World::new().await;
    world.add_policy(LEGAL).await;
    let id = world.requested(large()).await;
    for (user, status) in [("maria", Status::Pending), ("omar", Status::Pending), ("lena", Status::Ready)] {
        assert_eq!(world.user(user).approve(&id).await.unwrap().status, status);
    }
}

#[tokio::test]
async fn a_vote_counts_only_for_as_long_as_its_voter_said() {
    let world = World::new().await;
    world.add_policy(TWO_OF_FINANCE).await;
    let (soon, late) = (world.requested(small()).await, world.requested(small()).await);
    for id in [&soon, &late] {
        world.user("maria").approve_with(id, until(START + MINUTE)).await.unwrap();
    }
    let approval = world.user("omar").approve(&soon).await.unwrap().approval.unwrap();
    assert_eq!(approval.approved_until, START + MINUTE);
    world.advance(MINUTE);
    assert_eq!(world.user("omar").approve(&late).await.unwrap().status, Status::Pending);
    assert_eq!(world.user("maria").approve(&late).await.unwrap().status, Status::Ready);
}

#[tokio::test]
async fn a_voters_conditions_are_kept_or_the_vote_is_refused() {
    let world = World::new().await;
    world.add_policy(TWO_OF_FINANCE).await;
    let (maria, id) = (world.user("maria"), world.requested(small()).await);
    let terms = Terms { conditions: Some(json!({"max": 50})), ..Terms::default() };
    assert_eq!(code(maria.approve_with(&id, terms.clone()).await), Code::InvalidRequest);
    assert_eq!(world.user("omar").approve(&id).await.unwrap().status, Status::Pending);
    let approval = maria.approve_with(&id, terms.clone()).await.unwrap().approval.unwrap();
    assert_eq!(approval.conditions, terms.conditions);
}

#[tokio::test]
async fn a_voter_must_still_be_eligible_at_the_verdict_the_lease_and_the_consume() {
    let world = World::new().await;
    let (unleased, lease) = (world.approved().await, world.leased(&world.approved().await).await);
    let refused = async || {
        assert_eq!(code(world.bot().lease(&unleased).await), Code::Denied);
        assert_eq!(code(world.bot().consume(&lease, "worker").await), Code::Denied);
    };
    world.apply(&RULES.replace("{id: maria}", "{id: maria, status: suspended}")).await;
    refused().await;
    world.add_policy(LEGAL).await;
    refused().await;
    world.add_policy(TWO_OF_FINANCE).await;
    refused().await;
    world.apply(RULES).await;
    world.revoke(MARIA).await;
    refused().await;

    world.add_policy(TWO_OF_FINANCE).await;
    let id = world.requested(large()).await;
    world.user("omar").approve(&id).await.unwrap();
    world.revoke(OMAR).await;
    assert_eq!(world.admin().approve(&id).await.unwrap().status, Status::Pending);
}

#[tokio::test]
async fn a_lowered_quorum_puts_the_action_before_its_voter_again() {
    let world = World::new().await;
    world.add_policy(TWO_OF_FINANCE).await;
    let (maria, id) = (world.user("maria"), world.requested(large()).await);
    let inbox = async || maria.approvals(&ListOptions::default()).await.unwrap().data.len();
    maria.approve(&id).await.unwrap();
    assert_eq!(inbox().await, 0);
    world.apply(RULES).await;
    assert_eq!(inbox().await, 1);
    assert_eq!(maria.approve(&id).await.unwrap().status, Status::Ready);
}

#[tokio::test]
async fn a_wait_ends_with_the_verdict_or_with_the_callers_patience() {
    let world = World::new().await;
    let (bot, maria) = (world.bot(), world.user("maria"));
    for verdict in [Status::Ready, Status::Rejected] {
        let id = world.requested(large()).await;
        assert_eq!(bot.wait(&id, Duration::from_millis(1)).await.unwrap().status, Status::Pending);
        let mut waiting = pin!(bot.wait(&id, Duration::MAX));
        assert!(timeout(Duration::from_millis(20), &mut waiting).await.is_err());
        match verdict {
            Status::Ready => drop(maria.approve(&id).await.unwrap()),
            _ => drop(maria.reject(&id, "no").await.unwrap()),
        }
        assert_eq!(waiting.await.unwrap().status, verdict);
    }
}

#[tokio::test]
async fn a_wait_ends_when_the_rules_settle_the_matter() {
    let world = World::new().await;
    let (bot, id) = (world.bot(), world.requested(large()).await);
    let (waited, ()) = tokio::join!(bot.wait(&id, Duration::MAX), world.revoke(GRANT));
    assert_eq!(waited.unwrap().status, Status::Denied);
}

#[tokio::test]
async fn a_hosts_policy_that_allows_once_approved_still_needs_its_voters() {
    let policy = |question: &sayso::Question<'_>| match question.approval {
        Some(_) => sayso::Ruling::allow(),
        None => sayso::Ruling::ask("Ask Maria.", ["maria"]),
    };
    let world = World::deciding(policy).await;
    let lease = world.leased(&world.approved().await).await;
    world.apply(&super::world::RULES.replace("{id: maria}", "{id: maria, status: suspended}")).await;
    assert!(world.bot().consume(&lease, "worker").await.is_err());
    world.apply(super::world::RULES).await;
    world.bot().consume(&lease, "worker").await.unwrap();
}
