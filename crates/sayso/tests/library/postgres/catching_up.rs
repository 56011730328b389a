//! Changes that a node cannot simply replay.

use std::time::Duration;

use sayso::limits;
use sayso::policy::Subject;
use tokio::task::JoinSet;

use super::fixture::Fixture;
use super::hosts::{node_on, pool};
use super::nodes::{GRANT, RULES, bot_reads, eventually, grant_to, read, reads, revoke, write};
use crate::support::document;

async fn reaches_the_other_node(facts: usize, is_logged: bool) {
    let fixture = Fixture::new().await;
    let [a, b] = fixture.nodes().await;
    let mut rules = document(RULES);
    rules.tuples.extend((0..facts).map(|number| grant_to(&format!("u{number:06}")).parse().unwrap()));
    a.admin().apply(rules).await.unwrap();
    let logged = "SELECT count(*) FROM changes c JOIN organizations o ON c.revision = o.revision - 1";
    assert_eq!(fixture.number(logged).await, i64::from(is_logged));
    for user in [0, facts - 1].map(|number| format!("u{number:06}")) {
        eventually("loaded", async || {
            reads(&b, Subject::User(&user)).await.inspect(|allowed| assert!(allowed)).is_some()
        })
        .await;
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_change_of_several_statements_reaches_other_nodes() {
    reaches_the_other_node(20_001, true).await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_change_too_large_for_the_log_reaches_other_nodes() {
    reaches_the_other_node(100_001, false).await;
}

#[tokio::test]
async fn a_node_that_was_held_up_refuses_and_then_gets_past_a_pruned_log() {
    let (fixture, pool) = (Fixture::new().await, pool(1, ""));
    let [a] = fixture.nodes().await;
    let b = node_on(&fixture, &pool).await;
    let only_connection = pool.get().await.unwrap();
    let revision = revoke(&a, GRANT).await;
    assert_eq!(bot_reads(&b).await, None);
    write(&a, &grant_to("maria")).await;
    fixture.sql(&format!("DELETE FROM changes WHERE revision < {revision}")).await;
    drop(only_connection);
    eventually("answers", async || bot_reads(&b).await.inspect(|allowed| assert!(!allowed)).is_some()).await;
    assert_eq!(reads(&b, Subject::User("maria")).await, Some(true));
}

#[tokio::test(flavor = "multi_thread")]
async fn nodes_that_start_during_applies_end_with_the_same_rules() {
    let fixture = Fixture::new().await;
    let first = fixture.node().await;
    let tuple = |n: usize| format!("doc:{n}#read@user:ann");
    let applies = async {
        for round in 0..12 {
            // Each round moves the ends of packs, and takes over what the API wrote in the last.
            let tuples = (0..3000).filter(|n| n % 13 != round).map(|n| tuple(n).parse().unwrap()).collect();
            first.admin().apply(sayso::policy::Document { tuples, ..Default::default() }).await.unwrap();
            write(&first, &tuple(round + 13 * round)).await;
        }
    };
    let starts = async { [fixture.node().await, fixture.node().await, fixture.node().await] };
    let ((), others) = tokio::join!(applies, starts);
    for other in others {
        assert_eq!(other.admin().export().await.unwrap(), first.admin().export().await.unwrap());
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_node_that_is_over_64_mib_behind_loads_everything_again() {
    let (fixture, pool) = (Fixture::new().await, pool(1, ""));
    let [a] = fixture.nodes().await;
    let b = node_on(&fixture, &pool).await;
    let only_connection = pool.get().await.unwrap();
    let revision = revoke(&a, GRANT).await;
    // Were it read, it could not be parsed.
    fixture
        .sql(&format!("UPDATE changes SET body = repeat('x', 65 << 20) WHERE revision = {revision} - 1"))
        .await;
    drop(only_connection);
    eventually("answers", async || bot_reads(&b).await.inspect(|allowed| assert!(!allowed)).is_some()).await;
}

#[tokio::test]
async fn a_node_stays_current_while_its_requests_wait_for_a_lock() {
    let fixture = Fixture::new().await;
    let [node] = fixture.nodes().await;
    let rules = RULES.replace("{id: bot}", "{id: bot, budgetPolicy: {max_api_calls_per_hour: 100}}");
    node.admin().apply(document(&rules)).await.unwrap();
    let holder = fixture.connection().await;
    holder.batch_execute("BEGIN; SELECT FROM organizations FOR NO KEY UPDATE").await.unwrap();
    let ask = |bot: sayso::Caller| async move { bot.ask("customer.read", None).await.map(drop) };
    let asks: JoinSet<_> = (0..40).map(|_| ask(node.agent("bot"))).collect();
    tokio::time::sleep(limits::FRESHNESS + Duration::from_millis(500)).await;
    assert_eq!(bot_reads(&node).await, Some(true));
    holder.batch_execute("COMMIT").await.unwrap();
    asks.join_all().await.into_iter().for_each(Result::unwrap);
}

#[tokio::test]
async fn a_statement_that_its_node_gave_up_on_stops_waiting_too() {
    let fixture = Fixture::new().await;
    let [node] = fixture.nodes().await;
    let holder = fixture.connection().await;
    holder.batch_execute("BEGIN; SELECT FROM organizations FOR NO KEY UPDATE").await.unwrap();
    assert!(node.agent("bot").request(read()).await.is_err());
    let holder: i32 = holder.query_one("SELECT pg_backend_pid()", &[]).await.map(|row| row.get(0)).unwrap();
    let blocked =
        format!("SELECT count(*) FROM pg_stat_activity WHERE {holder} = ANY (pg_blocking_pids(pid))");
    eventually("none waits", async || fixture.number(&blocked).await == 0).await;
}
