//! The promises, as tests of a history. A call with an unknown outcome is held to none of them.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde_json::Value;

use super::NODES;
use super::history::{Call, History, Kind, Op, Outcome};

/// How often each kind of call must succeed in a run.
pub(super) const MANY: usize = 20;

const GRANTS: &[Op] = &[Op::WriteTuple, Op::IssueToken];
const REVOKES: &[Op] = &[Op::DeleteTuple, Op::RevokeToken];
const CONSUMES: &[Op] = &[Op::Consume, Op::Start];

/// What is wrong, and one case of it.
pub(super) type Finding = (&'static str, String);

/// Broken promises.
pub(super) fn violations(history: &History) -> Vec<Finding> {
    named([
        ("allowed after a revoke", allowed_after_revoke(history)),
        ("two live leases", two_live_leases(history)),
        ("consumed twice", consumed_twice(history)),
        ("two verdicts", two_verdicts(history)),
        ("grant lost", grants_lost(history)),
        ("step lost", steps_lost(history)),
        ("no recovery", not_recovered(history)),
        ("audit gap", audit_gaps(history)),
        ("wrong answer", wrong_answers(history)),
    ])
}

/// Ways in which the run was too empty to show anything.
pub(super) fn omissions(history: &History) -> Vec<Finding> {
    let rare = Op::ALL.into_iter().filter(|op| history.acknowledged(&[*op]).count() < MANY);
    let missing = Kind::ALL.into_iter().filter(|kind| history.faults.iter().all(|fault| fault.kind != *kind));
    let unfelt = history.faults.iter().filter(|fault| !fault.was_felt);
    named([
        ("too few successes", rare.map(|op| format!("{op:?}")).collect()),
        ("fault left out", missing.map(|kind| format!("{kind:?}")).collect()),
        ("fault without effect", unfelt.map(ToString::to_string).collect()),
        ("not read back", not_read_back(history)),
    ])
}

/// How many there are of each kind, and the first few.
pub(super) fn report(findings: &[Finding]) -> String {
    let kind = |same: &[Finding]| {
        let first: String = same.iter().take(3).map(|(_, case)| format!("  {case}\n")).collect();
        format!("{}: {}\n{first}", same[0].0, same.len())
    };
    findings.chunk_by(|a, b| a.0 == b.0).map(kind).collect()
}

fn named<const N: usize>(all: [(&'static str, Vec<String>); N]) -> Vec<Finding> {
    all.into_iter().flat_map(|(name, cases)| cases.into_iter().map(move |case| (name, case))).collect()
}

fn grouped<K: Ord, V>(pairs: impl Iterator<Item = (K, V)>) -> BTreeMap<K, Vec<V>> {
    let mut groups = BTreeMap::<K, Vec<V>>::new();
    pairs.for_each(|(key, value)| groups.entry(key).or_default().push(value));
    groups
}

/// For each grant, the earliest of these times.
fn earliest<'a>(times: impl Iterator<Item = (&'a Call, Duration)>) -> BTreeMap<&'a str, Duration> {
    let times = grouped(times.map(|(call, time)| (call.grant.as_str(), time)));
    times.into_iter().map(|(grant, times)| (grant, times.into_iter().min().unwrap())).collect()
}

fn returned<'a>(history: &'a History, ops: &'a [Op]) -> BTreeMap<&'a str, Duration> {
    earliest(history.acknowledged(ops).map(|(call, _)| (call, call.ended)))
}

fn allowed_after_revoke(history: &History) -> Vec<String> {
    let revoked = returned(history, REVOKES);
    let late = |(call, _): (&Call, _)| {
        let at = revoked.get(&*call.grant).filter(|at| **at < call.began)?;
        Some(format!("{call}; the revoke returned at {at:.4?}"))
    };
    history.acknowledged(&[Op::Evaluate, Op::Lease, Op::Consume, Op::Start]).filter_map(late).collect()
}

fn two_live_leases(history: &History) -> Vec<String> {
    let term = |lease: &Value| (lease["issuedAt"].as_i64(), lease["expiresAt"].as_i64());
    let leases = grouped(history.acknowledged(&[Op::Lease]).map(|(call, lease)| (&call.action, term(lease))));
    let overlap = |(action, mut terms): (&String, Vec<_>)| {
        terms.sort_unstable();
        terms.windows(2).any(|pair: &[(_, _)]| pair[1].0 < pair[0].1).then(|| action.clone())
    };
    leases.into_iter().filter_map(overlap).collect()
}

fn consumed_twice(history: &History) -> Vec<String> {
    [told_twice(history, CONSUMES), audited_twice(history, &["action.started"])].concat()
}

fn two_verdicts(history: &History) -> Vec<String> {
    let audited = audited_twice(history, &["action.approved", "action.rejected"]);
    [told_twice(history, &[Op::Approve, Op::Reject]), audited].concat()
}

/// Actions for which such calls got different answers.
fn told_twice(history: &History, ops: &[Op]) -> Vec<String> {
    let calls = grouped(history.acknowledged(ops).map(|(call, _)| (&call.action, call)));
    let differ = |calls: Vec<&Call>| {
        let second = calls.iter().find(|call| call.outcome != calls[0].outcome)?;
        Some(format!("{}; and {second}", calls[0]))
    };
    calls.into_values().filter_map(differ).collect()
}

/// The log also shows the steps whose callers got no answer.
fn audited_twice(history: &History, events: &[&str]) -> Vec<String> {
    let entries = history.audit.iter().filter(|entry| events.contains(&&*entry.event));
    let ids = grouped(entries.map(|entry| (&entry.target, entry.id)));
    let twice = ids.into_iter().filter(|(_, ids)| ids.len() > 1);
    twice.map(|(action, ids)| format!("{action} has the audit entries {ids:?}")).collect()
}

/// Refusals of a grant that had returned, and that nobody had begun to revoke.
fn grants_lost(history: &History) -> Vec<String> {
    let revokes = history.calls.iter().filter(|call| REVOKES.contains(&call.op));
    let (granted, doomed) = (returned(history, GRANTS), earliest(revokes.map(|call| (call, call.began))));
    let lost = |call: &&Call| {
        (call.op, &call.outcome) == (Op::Evaluate, &Outcome::No)
            && granted.get(&*call.grant).is_some_and(|at| *at < call.began)
            && doomed.get(&*call.grant).is_none_or(|at| call.ended < *at)
    };
    history.calls.iter().filter(lost).map(|call| format!("{call} was refused")).collect()
}

fn steps_lost(history: &History) -> Vec<String> {
    let kept_as = [
        (Op::Request, "/action", "action.requested"),
        (Op::Approve, "/approval", "action.approved"),
        (Op::Reject, "/rejection", "action.rejected"),
        (Op::Consume, "/started/executor", "action.started"),
        (Op::Start, "/started/executor", "action.started"),
        (Op::Receipt, "/receipt", "action.completed"),
    ];
    let audited: BTreeSet<_> = history.audit.iter().map(|entry| (&*entry.target, &*entry.event)).collect();
    let mut lost = Vec::new();
    for (op, place, event) in kept_as {
        for (call, answer) in history.acknowledged(&[op]) {
            let lacks = |actions: &BTreeMap<String, Value>| {
                actions.get(&call.action).and_then(|state| state.pointer(place)) != Some(answer)
            };
            let id = || history.actions.first()?.get(&call.action)?["action"]["actionId"].as_str();
            if let Some(node) = history.actions.iter().position(lacks) {
                lost.push(format!("{call} is not what node {node} has"));
            } else if !id().is_some_and(|id| audited.contains(&(id, event))) {
                lost.push(format!("{call} is not in the audit log"));
            }
        }
    }
    lost
}

/// Between one fault and the next, every node must decide, change rules and run an action.
fn not_recovered(history: &History) -> Vec<String> {
    let nexts = history.faults.iter().skip(1).map(|fault| fault.began).chain([Duration::MAX]);
    let mut stuck = Vec::new();
    for (fault, next) in history.faults.iter().zip(nexts) {
        for node in 0..NODES {
            let is_between = |call: &Call| call.node == node && fault.ended < call.began && call.ended < next;
            let fails = |op: &Op| !history.acknowledged(&[*op]).any(|(call, _)| is_between(call));
            let failing = [Op::Evaluate, Op::WriteTuple, Op::Start].into_iter().find(fails);
            stuck.extend(failing.map(|op| format!("no {op:?} succeeded at node {node} after {fault}")));
        }
    }
    stuck
}

fn audit_gaps(history: &History) -> Vec<String> {
    let ids = || history.audit.iter().map(|entry| entry.id);
    let gaps = [0].into_iter().chain(ids()).zip(ids()).filter(|(before, id)| before + 1 != *id);
    gaps.map(|(before, id)| format!("{id} follows {before}")).collect()
}

fn wrong_answers(history: &History) -> Vec<String> {
    let wrong = |call: &Call| match &call.outcome {
        Outcome::Wrong(answer) => Some(format!("{call}: {answer}")),
        _ => None,
    };
    history.calls.iter().filter_map(wrong).collect()
}

/// Grants that some node gave no answer about after the last fault.
fn not_read_back(history: &History) -> Vec<String> {
    let calm = history.faults.last().map(|fault| fault.ended).unwrap_or_default();
    let is_read =
        |call: &&Call| call.op == Op::Evaluate && call.began > calm && call.outcome != Outcome::Unknown;
    let read: BTreeSet<_> =
        history.calls.iter().filter(is_read).map(|call| (&*call.grant, call.node)).collect();
    let unread = |grant: &&str| (0..NODES).any(|node| !read.contains(&(grant, node)));
    let actions = (history.actions.len() != NODES).then_some("the actions");
    returned(history, GRANTS).into_keys().filter(unread).chain(actions).map(Into::into).collect()
}
