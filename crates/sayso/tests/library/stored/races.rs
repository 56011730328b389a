//! Many callers at once.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Duration;

use sayso::{Code, Report, Result, Status};
use tokio::sync::Barrier;
use tokio::task::JoinSet;

use super::faulty::Fault;
use super::world::{GRANT, MARIA, World, large, small};
use crate::support::code;

const CALLERS: usize = 64;

/// Lets all the callers go at once. Each is given its number.
pub(super) async fn race<T: Send + 'static, F: Future<Output = T> + Send + 'static>(
    world: &Arc<World>,
    id: &str,
    call: impl Fn(Arc<World>, String, usize) -> F,
) -> Vec<T> {
    let line = Arc::new(Barrier::new(CALLERS));
    let callers = (0..CALLERS).map(|number| {
        let (line, call) = (Arc::clone(&line), call(Arc::clone(world), id.into(), number));
        async move {
            line.wait().await;
            call.await
        }
    });
    callers.collect::<JoinSet<_>>().join_all().await
}

#[track_caller]
pub(super) fn winner<T>(outcomes: Vec<Result<T>>, losers: Code) -> T {
    let mut won: Vec<_> = outcomes
        .into_iter()
        .filter_map(|one| one.map_err(|error| assert_eq!(error.code(), losers)).ok())
        .collect();
    assert_eq!(won.len(), 1);
    won.remove(0)
}

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn racing_approvals_and_rejections_give_one_verdict() {
    let world = Arc::new(World::new().await);
    let members: Vec<_> = (0..CALLERS).map(|number| format!("group:finance#member@user:u{number}")).collect();
    world.write(&members.iter().map(String::as_str).collect::<Vec<_>>()).await;
    for round in 0..6 {
        let id = world.requested(large()).await;
        let verdicts = race(&world, &id, |world, id, number| async move {
            let user = world.user(&format!("u{number}"));
            match (number + round) % 2 {
                0 => user.approve(&id).await.map(|_| true),
                _ => user.reject(&id, "no").await.map(|_| false),
            }
        });
        let approved = winner(verdicts.await, Code::AlreadyDecided);
        let state = world.admin().inspect(&id).await.unwrap();
        assert_eq!((state.approval.is_some(), state.rejection.is_some()), (approved, !approved));
        let events = world.events(&id).await;
        assert_eq!(
            events.iter().filter(|event| ["action.approved", "action.rejected"].contains(&&***event)).count(),
            1
        );
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn racing_callers_get_one_lease_one_consume_and_one_receipt() {
    let world = Arc::new(World::new().await);
    let id = world.approved().await;
    let leases = race(&world, &id, async |world, id, _| world.bot().lease(&id).await).await;
    let lease = winner(leases, Code::LeaseOutstanding).lease_id;
    let consumes = race(&world, &lease, async |world, id, _| world.bot().consume(&id, "worker").await).await;
    winner(consumes, Code::LeaseConsumed);
    let receipts =
        race(&world, &lease, async |world, id, n| world.bot().complete(&id, Report::succeeded(&n)).await)
            .await;
    let receipt = winner(receipts, Code::AlreadyCompleted);
    assert_eq!(world.bot().inspect(&id).await.unwrap().receipt, Some(receipt));
}

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn racing_executions_run_the_effect_once() {
    static RUNS: AtomicUsize = AtomicUsize::new(0);
    let world = Arc::new(World::new().await);
    let id = world.approved().await;
    let executions = race(&world, &id, async |world, id, _| {
        world.bot().execute(&id, |_| async { Ok::<_, String>(RUNS.fetch_add(1, Ordering::SeqCst)) }).await
    });
    winner(executions.await, Code::AlreadyExecuted).receipt.unwrap();
    assert_eq!(RUNS.load(Ordering::SeqCst), 1);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn racing_callers_with_one_key_get_one_action_and_one_start() {
    let world = Arc::new(World::new().await);
    let ids =
        race(&world, "a", async |world, key, _| world.requested(large().idempotency_key(&key)).await).await;
    assert_eq!(BTreeSet::from_iter(&ids).len(), 1);
    assert_eq!(world.events(&ids[0]).await.iter().filter(|event| *event == "action.requested").count(), 1);

    let starts = race(&world, "b", async |world, key, _| {
        world.bot().start(small().idempotency_key(&key), "worker").await
    });
    assert!(winner(starts.await, Code::AlreadyExecuted).lease.is_some());
    assert_eq!(world.stored_actions().await, 2);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn no_consume_is_committed_after_a_revoke() {
    let world = Arc::new(World::new().await);
    let mut leases = Vec::new();
    for _ in 0..CALLERS {
        leases.push(world.leased(&world.requested(small()).await).await);
    }
    let outcomes = race(&world, "", |world, _, number| {
        let lease = leases[number].clone();
        async move {
            if number % 16 == 8 {
                world.revoke(GRANT).await;
                assert_eq!(code(world.bot().consume(&lease, "worker").await), Code::Denied);
            }
            world
                .bot()
                .consume(&lease, "worker")
                .await
                .map_err(|error| assert_eq!(error.code(), Code::Denied))
        }
    });
    let consumed = outcomes.await.iter().flatten().count();
    let log = world.log().await;
    let before = &log[..log.iter().rposition(|entry| entry.event_type == "tuples.changed").unwrap()];
    assert_eq!(before.iter().filter(|entry| entry.event_type == "action.started").count(), consumed);
}

#[tokio::test]
async fn a_consume_that_was_already_decided_loses_to_whatever_commits_first() {
    for (overtaker, expected) in [
        ("grant", Code::Denied),
        ("voter", Code::Denied),
        ("token", Code::InvalidToken),
        ("reject", Code::Rejected),
    ] {
        let world = World::new().await;
        let id = if overtaker == "reject" { world.requested(small()).await } else { world.approved().await };
        let (lease, token) = (world.leased(&id).await, world.token("agent:bot", &[]).await);
        let bot = world.authenticate(&token.secret).await.unwrap();
        world.faults.set(Fault::Stall);
        let consume = tokio::spawn(async move { bot.consume(&lease, "worker").await });
        world.faults.struck().await;
        world.faults.set(Fault::Overtake);
        match overtaker {
            "grant" => world.revoke(GRANT).await,
            "voter" => world.revoke(MARIA).await,
            "token" => drop(world.admin().revoke_token(&token.info.id).await.unwrap()),
            _ => drop(world.admin().reject(&id, "stop").await.unwrap()),
        }
        world.faults.set(Fault::None);
        assert_eq!(code(consume.await.unwrap()), expected);
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn steps_finish_under_a_steady_stream_of_changes() {
    let (world, done) = (Arc::new(World::new().await), Arc::new(AtomicBool::new(false)));
    let writers = (0..4).map(|writer| {
        let (world, done) = (Arc::clone(&world), Arc::clone(&done));
        async move {
            for number in (0_u64..).take_while(|_| !done.load(Ordering::SeqCst)) {
                world.write(&[&format!("doc:{writer}-{number}#read@user:sam")]).await;
            }
        }
    });
    let writers: JoinSet<_> = writers.collect();
    let cycles = race(&world, "", async |world, _, _| {
        let id = world.approved().await;
        let lease = world.leased(&id).await;
        world.bot().consume(&lease, "worker").await.unwrap();
        world.bot().complete(&lease, Report::succeeded(&1)).await.unwrap();
        world.status(&id).await
    });
    let statuses = tokio::time::timeout(Duration::from_secs(120), cycles).await.expect("the steps starved");
    done.store(true, Ordering::SeqCst);
    writers.join_all().await;
    assert_eq!(statuses, [Status::Succeeded; CALLERS]);
}
