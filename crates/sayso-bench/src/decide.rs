//! One decision in process, with the request built from strings each time, and what the snapshot costs.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use clap::Args;
use sayso::file::PolicyFile;
use sayso::policy::{Fact, Request, Snapshot, Subject};
use serde_json::{Value, json};

use crate::timing::micros_each;
use crate::workload::{Recipe, Workload};

#[derive(Args)]
pub(crate) struct Options {
    /// A policy file, in place of the generated workload
    #[arg(requires = "requests", conflicts_with_all = ["seed", "scale"])]
    policy: Option<PathBuf>,
    /// Lines of {"request": an agent's AuthZEN evaluation, "expected": bool}
    requests: Option<PathBuf>,
    #[command(flatten)]
    recipe: Recipe,
}

/// An agent, an action, and a resource's type and id, with whether that is allowed.
type Case = ([String; 4], bool);

pub(crate) fn run(options: Options, round: Duration) -> Result<()> {
    let Some((policy, requests)) = options.policy.zip(options.requests) else {
        return generated(options.recipe, round);
    };
    let snapshot = PolicyFile::load(&policy)?.document.into_snapshot()?;
    decisions(&snapshot, &read_cases(&requests)?, round)
}

fn generated(recipe: Recipe, round: Duration) -> Result<()> {
    let workload = Workload::new(recipe);
    let (started, before) = (Instant::now(), resident_mib());
    let snapshot = workload.snapshot()?;
    let (seconds, mib) =
        (started.elapsed().as_secs_f64(), resident_mib().zip(before).map(|(now, then)| now - then));
    println!(
        "{}",
        json!({"seed": recipe.seed, "scale": recipe.scale, "build_s": seconds, "snapshot_mib": mib})
    );

    let calls = workload.calls();
    let cases = calls
        .iter()
        .map(|call| ([call.agent, "invoke", "mcp_tool", &call.tool].map(String::from), call.allowed));
    decisions(&snapshot, &cases.collect::<Vec<_>>(), round)?;

    let grants = calls.iter().filter(|call| !call.allowed).take(1000);
    let grants = grants.map(|call| format!("mcp_tool:{}#invoke@agent:{}", call.tool, call.agent).parse());
    let edit = micros_each(
        &grants.map(|tuple| tuple.map(Fact::Tuple)).collect::<Result<Vec<_>, _>>()?,
        round / 5,
        |grant| {
            let mut editor = snapshot.edit();
            editor.put(grant.clone()).map(|()| editor.finish())
        },
    );
    println!("{}", json!({"us_per_edit_of_one_tuple": edit}));
    Ok(())
}

fn decisions(snapshot: &Snapshot, cases: &[Case], round: Duration) -> Result<()> {
    let decide = |([agent, action, kind, id], _): &Case| {
        snapshot.decide(&Request::new(Subject::Agent(agent), action, kind, id)).is_allow()
    };
    for case in cases {
        ensure!(decide(case) == case.1, "wrong answer for {case:?}");
    }
    let (allowed, micros) = (cases.iter().filter(|case| case.1).count(), micros_each(cases, round, decide));
    println!("{}", json!({"checked": cases.len(), "allowed": allowed, "us_per_decision": micros}));
    Ok(())
}

fn read_cases(path: &Path) -> Result<Vec<Case>> {
    let case = |line: &str| {
        let case: Value = serde_json::from_str(line)?;
        let text = |path: &str| {
            case.pointer(&format!("/request/{path}")).and_then(Value::as_str).unwrap_or_default().to_owned()
        };
        let expected = case.get("expected").and_then(Value::as_bool).context("a line has no `expected`")?;
        Ok((["subject/id", "action/name", "resource/type", "resource/id"].map(text), expected))
    };
    std::fs::read_to_string(path)?.lines().map(case).collect()
}

/// `None` but on Linux.
fn resident_mib() -> Option<f64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let kib = status.lines().find_map(|line| line.strip_prefix("VmRSS:")?.strip_suffix("kB"))?;
    Some(kib.trim().parse::<f64>().ok()? / 1024.0)
}
