//! One decision in process, with the request built from strings each time.

use std::hint::black_box;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use sayso::file::PolicyFile;
use sayso::policy::{Request, Subject};
use serde_json::{Value, json};

const ROUNDS: usize = 3;

pub(crate) fn run(policy: &Path, requests: &Path, round: Duration) -> Result<()> {
    let snapshot = PolicyFile::load(policy)?.document.into_snapshot().map_err(sayso::Error::from)?;
    let decide = |[agent, action, kind, id]: &[String; 4]| {
        snapshot.decide(&Request::new(Subject::Agent(agent), action, kind, id)).is_allow()
    };

    let mut cases = Vec::new();
    for line in std::fs::read_to_string(requests)?.lines() {
        let case: Value = serde_json::from_str(line)?;
        let text = |path: &str| {
            case.pointer(&format!("/request/{path}")).and_then(Value::as_str).unwrap_or_default().to_owned()
        };
        let texts = ["subject/id", "action/name", "resource/type", "resource/id"].map(text);
        ensure!(
            case.get("expected").and_then(Value::as_bool) == Some(decide(&texts)),
            "wrong answer for {line}"
        );
        cases.push(texts);
    }

    let mut rounds = [(); ROUNDS].map(|()| {
        let (started, mut decisions) = (Instant::now(), 0);
        while started.elapsed() < round {
            cases.iter().for_each(|case| _ = black_box(decide(black_box(case))));
            decisions += cases.len();
        }
        started.elapsed().as_secs_f64() * 1e6 / decisions as f64
    });
    rounds.sort_by(f64::total_cmp);
    let median = rounds.get(ROUNDS / 2).context("no rounds")?;
    println!("{}", json!({"checked": cases.len(), "us_per_decision": median, "rounds": rounds}));
    Ok(())
}
