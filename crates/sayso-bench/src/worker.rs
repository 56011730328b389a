//! An agent with a grant, on a fresh durable store.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use sayso::file::PolicyFile;
use sayso::store::{Postgres, Sqlite};
use sayso::{
    ActionRequest, Bounds, Builder, Caller, GrantRequest, Millis, Money, ReceiptStatus, Report, Sayso,
};
use serde_json::json;
use tempfile::TempDir;
use tokio::task::JoinSet;

const POLICY: &str = "
agents: [{id: worker, capabilities: [delegate.on_behalf]}]
users: [{id: owner}]
tuples: ['permission:invoice.*#grantee@user:owner']
limits:
  - {name: daily, action: pay, window: 24h, spend: {amountMinor: 1000000000, currency: USD}}
";
const DAY: Millis = 86_400_000;

pub(crate) struct Worker {
    sayso: Sayso,
    grant: String,
    _folder: TempDir,
}

/// On PostgreSQL in a schema of its own, or else on SQLite in the folder.
pub(crate) async fn durable(database_url: Option<&str>, name: &str) -> Result<(Sayso, TempDir)> {
    let (builder, folder) = on_store(database_url, name).await?;
    Ok((builder.build().await?, folder))
}

/// As [`durable`], with more still to set.
pub(crate) async fn on_store(database_url: Option<&str>, name: &str) -> Result<(Builder, TempDir)> {
    let folder = tempfile::tempdir()?;
    let schema = format!("bench_{}_{name}", std::process::id()).parse()?;
    let builder = match database_url {
        Some(url) => Sayso::builder().store(Postgres::connect(url, schema).await?),
        None => Sayso::builder().store(Sqlite::open(folder.path())?),
    };
    Ok((builder, folder))
}

impl Worker {
    pub(crate) async fn start(database_url: Option<&str>, name: &str) -> Result<Self> {
        let (sayso, folder) = durable(database_url, name).await?;
        sayso.admin().apply(PolicyFile::parse("bench.yaml", POLICY)?.document).await?;
        let bounds = Bounds {
            scopes: vec!["send".into(), "pay".into()],
            effects: vec!["send".into()],
            resource_types: vec!["invoice".into()],
            resource_ids: None,
            spend_limit: Some(Money::new(1_000_000_000, "USD")),
            expires_at: sayso::Clock::now(&sayso::SystemClock) + DAY,
        };
        let request = GrantRequest { subject_agent_id: "worker".into(), bounds, ..GrantRequest::default() };
        let grant = sayso.user("owner").delegate(request).await?.delegation_id;
        Ok(Self { sayso, grant, _folder: folder })
    }

    /// Each caller runs cycles while `goes_on` says so of its count. Gives their times, sorted.
    ///
    /// A `limited` cycle spends one cent, under both the grant's ceiling and a rolling limit.
    pub(crate) async fn drive(
        &self,
        callers: usize,
        limited: bool,
        goes_on: impl Fn(usize) -> bool + Copy + Send + 'static,
    ) -> Result<Vec<Duration>> {
        let mut tasks = JoinSet::new();
        for (agent, grant) in std::iter::repeat_n((self.sayso.agent("worker"), self.grant.clone()), callers) {
            tasks.spawn(async move {
                let mut latencies = Vec::new();
                while goes_on(latencies.len()) {
                    let started = Instant::now();
                    cycle(&agent, &grant, limited, latencies.len()).await?;
                    latencies.push(started.elapsed());
                }
                anyhow::Ok(latencies)
            });
        }
        let mut latencies = tasks.join_all().await.into_iter().collect::<Result<Vec<_>>>()?.concat();
        latencies.sort();
        Ok(latencies)
    }

    /// What the grant has spent, in cents.
    pub(crate) async fn spent(&self) -> Result<u64> {
        let grants = self.sayso.admin().delegations(None).await?;
        Ok(grants.iter().filter_map(|grant| grant.spent.as_ref()).map(|spent| spent.amount_minor).sum())
    }

    pub(crate) async fn close(self) -> Result<()> {
        Ok(self.sayso.close().await?)
    }
}

async fn cycle(agent: &Caller, grant: &str, limited: bool, number: usize) -> Result<()> {
    let request = |action| ActionRequest::new(action, "invoice", &format!("inv-{number}"));
    let request = if limited { request("pay").spend(1, "USD") } else { request("send") };
    let input = json!({"to": "billing@example.com", "number": number});
    let requested = agent.request(request.effect("send").under(grant).input(input)).await?;
    let lease = agent.lease(requested.id()).await?;
    agent.consume(&lease.lease_id, "bench").await?;
    let receipt = agent.complete(&lease.lease_id, Report::succeeded(&json!({"ok": true}))).await?;
    ensure!(receipt.status == ReceiptStatus::Succeeded, "a cycle did not succeed");
    Ok(())
}
