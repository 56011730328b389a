//! From the call that deletes a tuple until it returns, with three nodes that each have their own
//! connections. After each, every node is asked, and must say no.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use sayso::policy::{Request, Subject};
use sayso::store::Postgres;
use sayso::{Sayso, TupleChanges};
use serde_json::json;

use crate::percentile;

const NODES: usize = 3;

pub(crate) async fn run(database_url: &str, round: Duration) -> Result<()> {
    let mut nodes = Vec::new();
    for _ in 0..NODES {
        let store = Postgres::connect(database_url, format!("bench_{}", std::process::id()).parse()?).await?;
        nodes.push(Sayso::builder().store(store).build().await?);
    }
    let (tuples, request) =
        (vec!["doc:1#read@user:maria".parse()?], Request::new(Subject::User("maria"), "read", "doc", "1"));
    let (deadline, mut latencies) = (Instant::now() + round, Vec::new());
    for writer in nodes.iter().cycle().take_while(|_| Instant::now() < deadline) {
        for granted in [true, false] {
            let (write, delete) =
                if granted { (tuples.clone(), Vec::new()) } else { (Vec::new(), tuples.clone()) };
            let started = Instant::now();
            writer.admin().change_tuples(TupleChanges { write, delete }).await?;
            latencies.extend((!granted).then(|| started.elapsed()));
            for node in &nodes {
                ensure!(
                    node.admin().is_allowed(&request).await? == granted,
                    "a node answered from old rules"
                );
            }
        }
    }
    latencies.sort();
    let ms = |percent| percentile(&latencies, percent);
    println!("{}", json!({"nodes": NODES, "revokes": latencies.len(), "p50_ms": ms(50), "p99_ms": ms(99)}));
    for node in nodes {
        node.close().await?;
    }
    Ok(())
}
