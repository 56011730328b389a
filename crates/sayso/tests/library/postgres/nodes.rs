//! Several nodes on one schema, with a few rules.

use std::time::{Duration, Instant};

use sayso::policy::{Request, Subject};
use sayso::{ActionRequest, Sayso};

use super::fixture::Fixture;
use crate::support::{changes, document};

pub(super) const RULES: &str = "
agents: [{id: bot}]
policies:
  - {name: refunds, effect: require_approval, action: refund, approvers: 'group:finance#member'}
";
pub(super) const GRANT: &str = "permission:customer.*#grantee@agent:bot";

impl Fixture {
    pub(super) async fn node(&self) -> Sayso {
        self.builder().await.build().await.unwrap()
    }

    /// With [`RULES`] and [`GRANT`].
    pub(super) async fn nodes<const N: usize>(&self) -> [Sayso; N] {
        let mut nodes = Vec::new();
        for _ in 0..N {
            nodes.push(self.node().await);
        }
        set_up(&nodes[0]).await;
        nodes.try_into().unwrap()
    }

    pub(super) async fn number(&self, query: &str) -> i64 {
        self.connection().await.query_one(query, &[]).await.unwrap().get(0)
    }
}

pub(super) async fn set_up(node: &Sayso) {
    node.admin().apply(document(RULES)).await.unwrap();
    write(node, GRANT).await;
}

pub(super) async fn write(node: &Sayso, tuple: &str) -> i64 {
    node.admin().change_tuples(changes(&[tuple], &[])).await.unwrap()
}

pub(super) async fn revoke(node: &Sayso, tuple: &str) -> i64 {
    node.admin().change_tuples(changes(&[], &[tuple])).await.unwrap()
}

/// What [`GRANT`] allows.
pub(super) fn read() -> ActionRequest {
    ActionRequest::new("read", "customer", "c1")
}

pub(super) fn grant_to(user: &str) -> String {
    format!("permission:customer.*#grantee@user:{user}")
}

/// `None` if the node refuses to say.
pub(super) async fn reads(node: &Sayso, subject: Subject<'_>) -> Option<bool> {
    node.admin().is_allowed(&Request::new(subject, "read", "customer", "c1")).await.ok()
}

pub(super) async fn bot_reads(node: &Sayso) -> Option<bool> {
    reads(node, Subject::Agent("bot")).await
}

pub(super) async fn eventually(what: &str, holds: impl AsyncFn() -> bool) {
    let began = Instant::now();
    while !holds().await {
        assert!(began.elapsed() < Duration::from_secs(60), "never: {what}");
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}
