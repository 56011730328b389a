//! Leases, consumes and receipts.

use std::collections::BTreeMap;
use std::time::Duration;

use sayso::{Action, Code, Consume, ReceiptStatus, Report, Status, Terms, digest, limits};
use serde_json::json;

use super::world::{GRANT, World, delete, large, small};
use crate::support::{MINUTE, START, code};

async fn pay(action: Action) -> Result<u64, String> {
    Ok(action.input()["amount"].as_u64().unwrap())
}

#[tokio::test]
async fn an_approved_action_runs_and_its_receipt_outlasts_a_restart() {
    let world = World::new().await;
    let id = world.requested(large()).await;
    assert_eq!(world.status(&id).await, Status::Pending);
    assert_eq!(code(world.bot().lease(&id).await), Code::Denied);

    let world = world.reopen().await;
    assert_eq!(world.user("maria").approve(&id).await.unwrap().status, Status::Ready);
    let lease = world.leased(&id).await;
    assert_eq!(world.status(&id).await, Status::Ready);

    let world = world.reopen().await;
    assert_eq!(world.bot().consume(&lease, "worker").await.unwrap().input(), &json!({"amount": 12_000}));
    assert_eq!(world.status(&id).await, Status::Running);
    world.advance(5);
    let receipt = world.bot().complete(&lease, Report::succeeded(&"paid")).await.unwrap();
    assert_eq!((&*receipt.executor, receipt.started_at, receipt.completed_at), ("worker", START, START + 5));
    assert_eq!(receipt.result_digest, digest::of(&json!("paid")).ok());

    let state = world.reopen().await.bot().inspect(&id).await.unwrap();
    assert_eq!((state.status, state.receipt), (Status::Succeeded, Some(receipt)));
}

#[tokio::test]
async fn an_action_has_one_live_lease_and_runs_once() {
    let world = World::new().await;
    let (bot, id) = (world.bot(), world.approved().await);
    let first = world.leased(&id).await;
    world.advance(MINUTE - 1);
    assert_eq!(code(bot.lease(&id).await), Code::LeaseOutstanding);
    assert_eq!(code(bot.execute(&id, pay).await), Code::LeaseOutstanding);

    world.advance(1);
    assert_eq!(code(bot.consume(&first, "worker").await), Code::LeaseExpired);
    let second = world.leased(&id).await;
    // A clock that is set back revives no replaced lease.
    world.advance(-MINUTE);
    assert_eq!(code(bot.consume(&first, "worker").await), Code::LeaseExpired);

    bot.consume(&second, "worker").await.unwrap();
    assert_eq!(code(bot.consume(&second, "worker").await), Code::LeaseConsumed);
    assert_eq!(code(bot.complete(&first, Report::succeeded(&1)).await), Code::LeaseNotConsumed);
    world.advance(60 * MINUTE);
    assert_eq!(code(bot.lease(&id).await), Code::AlreadyExecuted);
    assert_eq!(code(bot.execute(&id, pay).await), Code::AlreadyExecuted);
}

#[tokio::test]
async fn a_lease_ends_with_the_first_of_its_lifetime_the_action_and_the_approval() {
    let world = World::built(|builder| builder.lease_lifetime(Duration::from_secs(5))).await;
    let ends = async |id: &str| world.bot().lease(id).await.unwrap().expires_at - START;
    assert_eq!(ends(&world.requested(small()).await).await, 5000);
    assert_eq!(ends(&world.requested(small().expires_at(START + 7)).await).await, 7);

    let id = world.requested(large()).await;
    let terms = Terms { approved_until: Some(START + 9), ..Terms::default() };
    world.user("maria").approve_with(&id, terms).await.unwrap();
    assert_eq!(ends(&id).await, 9);
}

#[tokio::test]
async fn a_lease_is_refused_with_the_cause() {
    let world = World::new().await;
    let (denied, brief) =
        (world.requested(delete()).await, world.requested(small().expires_at(START + 1)).await);
    let (approved, rejected) = (world.approved().await, world.requested(large()).await);
    world.user("maria").reject(&rejected, "no").await.unwrap();
    world.advance(15 * MINUTE);
    for (id, expected, status) in [
        (&denied, Code::Denied, Status::Denied),
        (&brief, Code::ActionExpired, Status::Expired),
        (&approved, Code::ApprovalExpired, Status::Expired),
        (&rejected, Code::Rejected, Status::Rejected),
    ] {
        let error = world.bot().lease(id).await.unwrap_err();
        assert_eq!((error.code(), error.state().unwrap().status), (expected, status));
        assert_eq!(world.status(id).await, status);
    }
}

#[tokio::test]
async fn an_unknown_id_is_refused_by_every_step() {
    let world = World::new().await;
    let (bot, admin) = (world.bot(), world.admin());
    for id in ["act_1", "", "a\0b", "' OR 1=1", &"x".repeat(5000)] {
        assert_eq!(code(bot.inspect(id).await), Code::UnknownAction);
        assert_eq!(code(bot.wait(id, Duration::MAX).await), Code::UnknownAction);
        assert_eq!(code(admin.approve(id).await), Code::UnknownAction);
        assert_eq!(code(admin.reject(id, "no").await), Code::UnknownAction);
        assert_eq!(code(bot.lease(id).await), Code::UnknownAction);
        assert_eq!(code(bot.consume(id, "worker").await), Code::UnknownLease);
        assert_eq!(code(bot.complete(id, Report::failed("no")).await), Code::UnknownLease);
    }
}

#[tokio::test]
async fn an_executor_with_another_input_is_refused_and_spends_nothing() {
    let world = World::new().await;
    let (bot, lease) = (world.bot(), world.leased(&world.approved().await).await);
    let (right, wrong) = (json!({"amount": 12_000}), json!({"amount": 99_000}));
    let claim = |input: Option<&serde_json::Value>, digested: Option<&serde_json::Value>| Consume {
        input: input.cloned(),
        input_digest: digested.map(|value| digest::of(value).unwrap()),
        ..Consume::from("worker")
    };
    for other in [
        claim(Some(&wrong), None),
        claim(Some(&json!(null)), None),
        claim(None, Some(&wrong)),
        claim(Some(&right), Some(&wrong)),
        claim(Some(&wrong), Some(&right)),
    ] {
        assert_eq!(code(bot.consume(&lease, other).await), Code::BindingMismatch);
    }
    assert_eq!(code(bot.consume(&lease, " ").await), Code::InvalidRequest);
    assert_eq!(bot.consume(&lease, claim(Some(&right), Some(&right))).await.unwrap().input(), &right);
}

#[tokio::test]
async fn an_action_edited_in_the_store_goes_no_further() {
    for (from, to) in [(":12000", ":99000"), ("\"c1\"", "\"c2\""), ("\"write\"", "\"read\"")] {
        let world = World::new().await;
        let (pending, approved) = (world.requested(large()).await, world.approved().await);
        let lease = world.leased(&world.approved().await).await;
        let keyed = world.requested(large().idempotency_key("k")).await;
        world.user("maria").approve(&keyed).await.unwrap();
        let edit = format!("UPDATE actions SET action = replace(action, '{from}', '{to}')");
        assert_eq!(world.fixture.sql(&edit).await, 4);

        let bot = world.bot();
        assert_eq!(code(world.user("maria").approve(&pending).await), Code::BindingMismatch);
        assert_eq!(code(bot.lease(&approved).await), Code::BindingMismatch);
        assert_eq!(code(bot.consume(&lease, "worker").await), Code::BindingMismatch);
        assert_eq!(code(bot.start(large().idempotency_key("k"), "worker").await), Code::BindingMismatch);
    }
}

#[tokio::test]
async fn a_consume_with_no_receipt_reads_as_unknown_and_can_be_completed_once() {
    let world = World::new().await;
    let (id, lease) = world.running(small()).await;
    let world = world.reopen().await;
    world.advance(15 * MINUTE - 1);
    assert_eq!(world.status(&id).await, Status::Running);
    world.advance(1);
    let (bot, state) = (world.bot(), world.bot().inspect(&id).await.unwrap());
    assert_eq!((state.status, &*state.started.unwrap().executor), (Status::Unknown, "worker"));
    assert_eq!(code(bot.lease(&id).await), Code::AlreadyExecuted);

    let receipt = bot.complete(&lease, Report::succeeded(&1)).await.unwrap();
    assert!(receipt.late);
    assert_eq!(bot.complete(&lease, Report::succeeded(&1)).await.unwrap(), receipt);
    assert_eq!(code(bot.complete(&lease, Report::failed("no")).await), Code::AlreadyCompleted);
    assert_eq!(world.status(&id).await, Status::Succeeded);
}

#[tokio::test]
async fn a_lease_is_worth_nothing_after_a_rejection_or_a_change_of_rules() {
    let world = World::new().await;
    let (bot, id) = (world.bot(), world.requested(small()).await);
    let lease = world.leased(&id).await;
    world.admin().reject(&id, "stop").await.unwrap();
    assert_eq!(code(bot.consume(&lease, "worker").await), Code::Rejected);

    let lease = world.leased(&world.requested(small()).await).await;
    for effect in ["deny", "require_approval"] {
        world.add_policy(&format!("{{name: freeze, effect: {effect}}}")).await;
        assert_eq!(code(bot.consume(&lease, "worker").await), Code::Denied);
    }

    world.add_policy("{name: idle, effect: deny, action: sleep}").await;
    let (ran, _) = world.running(small()).await;
    assert_eq!(code(world.admin().reject(&ran, "too late").await), Code::AlreadyExecuted);

    world.revoke(GRANT).await;
    assert_eq!(code(bot.consume(&lease, "worker").await), Code::Denied);
}

#[tokio::test]
async fn costs_are_checked_and_an_overrun_is_recorded_as_it_is() {
    let world = World::new().await;
    let done = || Report::succeeded(&1);
    for (spend, report, overrun) in [
        (Some(100), done().cost(60, "USD").cost(40, "USD"), false),
        (Some(100), done().cost(60, "USD").cost(41, "USD"), true),
        (Some(100), done().cost(1, "EUR"), true),
        (Some(100), Report::failed("declined").cost(101, "USD"), true),
        (None, done().cost(1, "USD"), true),
        (None, done().cost(0, "USD"), false),
    ] {
        let (_, lease) = world.running(spend.map_or_else(small, |amount| small().spend(amount, "USD"))).await;
        let receipt = world.bot().complete(&lease, report.clone()).await.unwrap();
        assert_eq!((receipt.overrun, receipt.costs), (overrun, report.costs));
    }

    let (id, lease) = world.running(small()).await;
    for malformed in [
        done().cost(1, "usd"),
        done().cost(1 << 53, "USD"),
        Report { error: Some("but".into()), ..done() },
        Report { result_digest: Some("abc".into()), ..done() },
    ] {
        assert_eq!(code(world.bot().complete(&lease, malformed).await), Code::InvalidRequest);
    }
    assert_eq!(world.status(&id).await, Status::Running);
}

#[tokio::test]
async fn a_result_with_no_digest_is_still_a_success() {
    let world = World::new().await;
    let id = world.requested(small()).await;
    let executed = world.bot().execute(&id, async |_| Ok::<_, String>(f64::NAN)).await.unwrap();
    let receipt = executed.receipt.unwrap();
    assert_eq!((receipt.status, receipt.result_digest), (ReceiptStatus::Succeeded, None));

    assert_eq!(Report::succeeded(&[u64::MAX]).result_digest, None);
    assert_eq!(Report::succeeded(&BTreeMap::from([((1, 2), 3)])).result_digest, None);
}

#[tokio::test]
async fn a_failed_effect_leaves_a_receipt_and_is_not_run_again() {
    let world = World::new().await;
    let (id, error) = (world.requested(small()).await, "€".repeat(limits::TEXT_BYTES));
    let executed = world.bot().execute(&id, async |_| Err::<(), _>(error.clone())).await.unwrap();
    assert_eq!(executed.result, Err(error));
    assert!(executed.receipt.unwrap().error.unwrap().ends_with("€ [cut]"));
    assert_eq!(world.status(&id).await, Status::Failed);
    assert_eq!(code(world.bot().execute(&id, pay).await), Code::AlreadyExecuted);
}

#[tokio::test]
async fn a_lease_that_was_never_consumed_takes_no_receipt() {
    let world = World::new().await;
    let lease = world.leased(&world.requested(small()).await).await;
    assert_eq!(code(world.bot().complete(&lease, Report::succeeded(&1)).await), Code::LeaseNotConsumed);
}
