//! Whole action cycles on a durable store, decided by the built-in rules, with an effect that does nothing.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use sayso::file::PolicyFile;
use sayso::store::{Postgres, Sqlite};
use sayso::{ActionRequest, Caller, ReceiptStatus, Report, Sayso};
use serde_json::json;
use tokio::task::JoinSet;

const POLICY: &str = "
agents: [{id: worker}]
tuples: ['permission:invoice.send#grantee@agent:worker']
";
const WARM_UP: Duration = Duration::from_secs(2);

pub(crate) async fn run(callers: &[usize], database_url: Option<&str>, round: Duration) -> Result<()> {
    for &callers in callers {
        let folder = tempfile::tempdir()?;
        let schema = format!("bench_{}_{callers}", std::process::id()).parse()?;
        let sayso = match database_url {
            Some(url) => Sayso::builder().store(Postgres::connect(url, schema).await?),
            None => Sayso::builder().store(Sqlite::open(folder.path())?),
        };
        let sayso = sayso.build().await?;
        sayso.admin().apply(PolicyFile::parse("bench.yaml", POLICY)?.document).await?;
        drive(&sayso, callers, WARM_UP).await?;
        let started = Instant::now();
        let mut latencies = drive(&sayso, callers, round).await?;
        let per_second = latencies.len() as f64 / started.elapsed().as_secs_f64();
        latencies.sort();
        let ms = |percent| crate::percentile(&latencies, percent);
        println!(
            "{}",
            json!({"callers": callers, "cycles_per_s": per_second.round(), "p50_ms": ms(50), "p99_ms": ms(99)})
        );
        sayso.close().await?;
    }
    Ok(())
}

async fn drive(sayso: &Sayso, callers: usize, time: Duration) -> Result<Vec<Duration>> {
    let (deadline, mut tasks) = (Instant::now() + time, JoinSet::new());
    for agent in std::iter::repeat_n(sayso.agent("worker"), callers) {
        tasks.spawn(async move {
            let mut latencies = Vec::new();
            while let Some(started) = Some(Instant::now()).filter(|now| *now < deadline) {
                cycle(&agent, latencies.len()).await?;
                latencies.push(started.elapsed());
            }
            anyhow::Ok(latencies)
        });
    }
    Ok(tasks.join_all().await.into_iter().collect::<Result<Vec<_>>>()?.concat())
}

async fn cycle(agent: &Caller, number: usize) -> Result<()> {
    let request = ActionRequest::new("send", "invoice", &format!("inv-{number}")).effect("send");
    let requested =
        agent.request(request.input(json!({"to": "billing@example.com", "number": number}))).await?;
    let lease = agent.lease(requested.id()).await?;
    agent.consume(&lease.lease_id, "bench").await?;
    let receipt = agent.complete(&lease.lease_id, Report::succeeded(&json!({"ok": true}))).await?;
    ensure!(receipt.status == ReceiptStatus::Succeeded, "a cycle did not succeed");
    Ok(())
}
