//! Nodes that share a schema act as one.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use sayso::policy::Subject;
use sayso::{Code, Report, Result, Sayso, Status, TokenRequest, limits};
use tokio::sync::Barrier;
use tokio::task::JoinSet;
use tokio::time::timeout;

use super::fixture::Fixture;
use super::nodes::{GRANT, bot_reads, eventually, grant_to, read, reads, revoke, write};
use crate::support::{changes, code};

const CALLERS: usize = 64;

/// Lets the callers go at once, spread over the nodes. Each is given its number.
pub(super) async fn race<T: Send + 'static, F: Future<Output = T> + Send + 'static>(
    nodes: &[Sayso],
    id: &str,
    call: impl Fn(Sayso, String, usize) -> F,
) -> Vec<T> {
    let line = Arc::new(Barrier::new(CALLERS));
    let callers = (0..CALLERS).map(|number| {
        let (line, call) = (Arc::clone(&line), call(nodes[number % nodes.len()].clone(), id.into(), number));
        async move {
            line.wait().await;
            call.await
        }
    });
    callers.collect::<JoinSet<_>>().join_all().await
}

#[track_caller]
pub(super) fn winner<T>(outcomes: Vec<Result<T>>, losers: Code) -> T {
    let check = |error: sayso::Error| assert_eq!(error.code(), losers, "{error:?}");
    let mut won: Vec<_> = outcomes.into_iter().filter_map(|one| one.map_err(check).ok()).collect();
    assert_eq!(won.len(), 1);
    won.remove(0)
}

#[tokio::test]
async fn a_grant_and_a_revoke_are_everywhere_on_return() {
    let nodes = Fixture::new().await.nodes::<3>().await;
    for (round, writer) in nodes.iter().cycle().take(20).enumerate() {
        let granted = round % 2 == 1;
        _ = if granted { write(writer, GRANT).await } else { revoke(writer, GRANT).await };
        for node in &nodes {
            assert_eq!(bot_reads(node).await, Some(granted));
        }
    }
}

#[tokio::test]
async fn a_token_and_its_revocation_are_everywhere_on_return() {
    let [a, b, c] = Fixture::new().await.nodes().await;
    let token = a.admin().create_token(TokenRequest::new(Subject::Agent("bot")).unwrap()).await.unwrap();
    let bearer = b.authenticate(&token.secret).await.unwrap();
    c.admin().revoke_token(&token.info.id).await.unwrap();
    assert_eq!(code(bearer.require_standing()), Code::InvalidToken);
    assert_eq!(code(a.authenticate(&token.secret).await), Code::InvalidToken);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_new_organization_is_everywhere_on_return() {
    let nodes = Fixture::new().await.nodes::<3>().await;
    for (round, creator) in nodes.iter().cycle().take(9).enumerate() {
        let slug = format!("org{round}");
        let token = creator.admin().create_organization(&slug).await.unwrap();
        for node in &nodes {
            let admin = node.authenticate(&token.secret).await.unwrap();
            admin.require_admin().unwrap();
            assert_eq!(*admin.organization().slug, slug);
        }
    }
}

#[tokio::test]
async fn a_dropped_node_delays_a_change_by_one_lease_and_is_then_forgotten() {
    let fixture = Fixture::new().await;
    let [a, b, dropped] = fixture.nodes().await;
    drop(dropped);
    timeout(2 * limits::FRESHNESS, revoke(&a, GRANT)).await.unwrap();
    assert_eq!(bot_reads(&b).await, Some(false));
    eventually("forgotten", async || fixture.number("SELECT count(*) FROM nodes").await == 2).await;
    b.close().await.unwrap();
    let began = Instant::now();
    write(&a, GRANT).await;
    assert!(began.elapsed() < limits::FRESHNESS);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn callers_racing_across_nodes_get_one_verdict_lease_consume_and_receipt() {
    let nodes = Fixture::new().await.nodes::<3>().await;
    let members: Vec<_> = (0..CALLERS).map(|number| format!("group:finance#member@user:u{number}")).collect();
    let members: Vec<_> = members.iter().map(String::as_str).collect();
    nodes[0].admin().change_tuples(changes(&members, &[])).await.unwrap();
    let bot = nodes[1].agent("bot");
    let pending = bot.request(sayso::ActionRequest::new("refund", "customer", "c1")).await.unwrap();
    let verdicts = race(&nodes, pending.id(), async |node, id, number| {
        let user = node.user(&format!("u{number}"));
        match number % 2 {
            0 => user.approve(&id).await.map(|_| Status::Ready),
            _ => user.reject(&id, "no").await.map(|_| Status::Rejected),
        }
    });
    let (verdicts, waited) = tokio::join!(verdicts, bot.wait(pending.id(), Duration::from_secs(60)));
    assert_eq!(winner(verdicts, Code::AlreadyDecided), waited.unwrap().status);

    // The node that made it remembers it, and must lose to the others all the same.
    let ready = bot.request(read()).await.unwrap();
    let leases = race(&nodes, ready.id(), async |node, id, _| node.agent("bot").lease(&id).await).await;
    let lease = winner(leases, Code::LeaseOutstanding).lease_id;
    let consumes = race(&nodes, &lease, async |node, id, _| node.agent("bot").consume(&id, "worker").await);
    winner(consumes.await, Code::LeaseConsumed);
    let receipts = race(&nodes, &lease, async |node, id, number| {
        node.agent("bot").complete(&id, Report::succeeded(&number)).await
    });
    winner(receipts.await, Code::AlreadyCompleted);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn concurrent_changes_on_different_nodes_all_land() {
    let nodes = Fixture::new().await.nodes::<3>().await;
    let revisions =
        race(&nodes, "u", async |node, u, n| write(&node, &grant_to(&format!("{u}{n}"))).await).await;
    assert_eq!(BTreeSet::from_iter(revisions).len(), CALLERS);
    for node in &nodes {
        for number in 0..CALLERS {
            assert_eq!(reads(node, Subject::User(&format!("u{number}"))).await, Some(true));
        }
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn steps_finish_under_a_stream_of_writes_from_another_node() {
    let [a, b] = Fixture::new().await.nodes().await;
    let writers = (0..4).map(|writer| {
        let a = a.clone();
        async move {
            for number in 0..u64::MAX {
                write(&a, &grant_to(&format!("u{writer}-{number}"))).await;
            }
        }
    });
    let mut writers: JoinSet<_> = writers.collect();
    let cycles = async {
        for _ in 0..10 {
            let lease = b.agent("bot").start(read(), "worker").await.unwrap().lease.unwrap();
            b.agent("bot").complete(&lease.lease_id, Report::succeeded(&1)).await.unwrap();
        }
    };
    timeout(Duration::from_secs(60), cycles).await.unwrap();
    assert!(writers.try_join_next().is_none());
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn two_nodes_that_purge_at_once_leave_a_log_that_verifies() {
    let fixture = Fixture::new().await;
    let [first] = fixture.nodes().await;
    for _ in 0..300 {
        let lease = first.agent("bot").start(read(), "worker").await.unwrap().lease.unwrap();
        first.agent("bot").complete(&lease.lease_id, sayso::Report::succeeded(&1)).await.unwrap();
    }
    first.close().await.unwrap();
    let later = || sayso::Clock::now(&sayso::SystemClock) + 500 * crate::support::DAY;
    let node = async || fixture.builder().await.clock(later).build().await.unwrap();
    let (a, b) = (node().await, node().await);
    let (one, other) = tokio::join!(a.purge(), b.purge());
    assert!(one.unwrap().actions + other.unwrap().actions >= 300);
    assert_eq!(fixture.number("SELECT count(*) FROM actions").await, 0);
    assert!(fixture.number("SELECT count(*) FROM audit").await <= 2);
    assert!(b.admin().verify_audit(&[]).await.unwrap().broken.is_none());
}
