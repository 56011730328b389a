//! A database that goes back in time under running nodes.

use std::time::Instant;

use sayso::policy::{Request, Subject};
use sayso::store::Store;
use sayso::{Code, limits};

use super::fixture::Fixture;
use super::nodes::{GRANT, bot_reads, eventually, grant_to, reads, revoke, write};
use crate::support::code;

impl Fixture {
    async fn on_each_table(&self, sql: impl Fn(&str) -> String) {
        let all = ["organizations", "facts", "changes", "audit", "nodes"].map(sql).concat();
        let script = format!("BEGIN; LOCK organizations, nodes IN EXCLUSIVE MODE; {all} COMMIT");
        self.connection().await.batch_execute(&script).await.unwrap();
    }

    async fn save(&self, name: &str) {
        self.on_each_table(|table| format!("CREATE TABLE {name}_{table} AS TABLE {table};")).await;
    }

    async fn put_back(&self, name: &str) {
        self.on_each_table(|table| format!("DELETE FROM {table}; INSERT INTO {table} TABLE {name}_{table};"))
            .await;
    }
}

#[tokio::test]
async fn the_same_revision_with_other_content_is_noticed() {
    let fixture = Fixture::new().await;
    let [a, b] = fixture.nodes().await;
    fixture.save("start").await;
    let revision = revoke(&a, GRANT).await;
    fixture.save("revoked").await;
    fixture.put_back("start").await;
    assert_eq!(write(&a, &grant_to("maria")).await, revision);
    assert_eq!((bot_reads(&b).await, reads(&b, Subject::User("maria")).await), (Some(true), Some(true)));

    fixture.put_back("revoked").await;
    for node in [a, b] {
        eventually("noticed", async || bot_reads(&node).await == Some(false)).await;
        assert_eq!(reads(&node, Subject::User("maria")).await, Some(false));
    }
}

#[tokio::test]
async fn a_change_waits_for_a_node_whose_higher_revision_was_undone() {
    let fixture = Fixture::new().await;
    let ([node], other) = (fixture.nodes().await, fixture.store().await);
    fixture.save("start").await;
    write(&node, &grant_to("maria")).await;
    let (organization, undone) = other.organizations().await.unwrap().remove(0);
    fixture.put_back("start").await;

    let began = Instant::now();
    other.cluster().unwrap().beat(7, &[(organization.number, undone)].into()).await.unwrap();
    assert_eq!(revoke(&node, GRANT).await, undone.revision);
    assert!(began.elapsed() >= limits::FRESHNESS);
}

#[tokio::test]
async fn an_organization_that_was_undone_is_dropped() {
    let fixture = Fixture::new().await;
    let [a, b] = fixture.nodes().await;
    fixture.save("start").await;
    let token = a.admin().create_organization("globex").await.unwrap();
    fixture.put_back("start").await;
    for node in [&a, &b] {
        eventually("dropped", async || node.within("globex").is_err()).await;
        node.ready().await.unwrap();
        assert_eq!(code(node.authenticate(&token.secret).await), Code::InvalidToken);
    }
    a.admin().create_organization("globex").await.unwrap();
}

#[tokio::test]
async fn an_organization_whose_number_went_to_another_is_dropped() {
    let fixture = Fixture::new().await;
    let [node] = fixture.nodes().await;
    node.admin().create_organization("globex").await.unwrap();
    fixture.sql("UPDATE organizations SET slug = 'initech', stamp = 1 WHERE slug = 'globex'").await;
    eventually("replaced", async || node.within("initech").is_ok()).await;
    assert_eq!(code(node.within("globex")), Code::NotFound);
}

#[tokio::test]
async fn queued_entries_of_an_organization_that_was_undone_hold_up_no_others() {
    let fixture = Fixture::new().await;
    let [node] = fixture.nodes().await;
    fixture.save("start").await;
    node.admin().create_organization("globex").await.unwrap();
    let admin = node.within("globex").unwrap().admin();
    let mut evaluator = admin.evaluator().await.unwrap();
    _ = evaluator.evaluate(&Request::new(Subject::Agent("bot"), "read", "doc", "1")).unwrap();
    fixture.put_back("start").await;
    drop(evaluator);
    eventually("dropped", async || node.within("globex").is_err()).await;
    eventually("verified", async || node.admin().verify_audit(&[]).await.is_ok()).await;
    assert_eq!(node.metrics().await.audit_queue_bytes, 0);
}
