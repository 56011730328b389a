//! JIT tasks and tokens across nodes.

use sayso::{Code, JitRequest, TaskRequest, TaskStatus};
use serde_json::json;

use super::fixture::Fixture;
use super::together::{race, winner};

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn one_node_gives_the_token_and_the_tasks_end_is_everywhere_on_return() {
    let fixture = Fixture::new().await;
    let nodes = fixture.nodes::<2>().await;
    nodes[0].jwks().await.unwrap();
    let revision = async || -> i64 {
        fixture.connection().await.query_one("SELECT revision FROM organizations", &[]).await.unwrap().get(0)
    };
    let before = revision().await;

    let task_id = nodes[0].agent("bot").open_task(TaskRequest::default()).await.unwrap().task_id;
    let authorization_details = json!({"type": "customer", "actions": ["read"], "identifier": "c1"});
    let asked = JitRequest { task_id, authorization_details, justification: None, requested_ttl: None };
    let asked = nodes[1].agent("bot").request_permission(asked).await.unwrap();
    let outcomes =
        race(&nodes, &asked.request_id, async |node, id, _| node.agent("bot").permission_token(&id).await);
    let token = winner(outcomes.await, Code::TokenAlreadyIssued);
    assert!(nodes[0].admin().introspect(&token.secret).await.unwrap().is_some());
    nodes[1].agent("bot").end_task(&asked.task_id, TaskStatus::Completed).await.unwrap();
    assert!(nodes[0].admin().introspect(&token.secret).await.unwrap().is_none());
    assert_eq!(revision().await, before, "a task must not be a change that every node has to follow");
}
