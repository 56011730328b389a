//! The checker finds each kind of fault in a small history, and passes its innocent twin.

use std::time::Duration;

use serde_json::{Value, json};

use super::NODES;
use super::check::{Finding, omissions, violations};
use super::history::Op::*;
use super::history::Outcome::{No, Unknown, Wrong, Yes};
use super::history::{Call, Entry, Fault, History, Kind, Op, Outcome};

const YES: Outcome = Yes(Value::Null);

fn call(op: Op, [began, ended]: [u64; 2], outcome: Outcome) -> Call {
    let [began, ended] = [began, ended].map(Duration::from_secs);
    Call { op, node: 0, grant: "g".into(), action: "a".into(), began, ended, outcome }
}

/// One action, whose state on every node is `kept` and whose audit log has these events.
fn history(calls: &[Call], mut kept: Value, events: &[&str]) -> History {
    kept["action"] = json!({"actionId": "act"});
    let entry = |(id, event)| Entry { id, event: format!("action.{event}"), target: "act".into() };
    let (actions, audit) = (vec![[("a".into(), kept)].into(); NODES], (1..).zip(events).map(entry).collect());
    History { calls: calls.into(), faults: Vec::new(), actions, audit }
}

fn of(calls: &[Call]) -> History {
    history(calls, json!({"started": {"executor": null}}), &["started"])
}

fn fault(kind: Kind, at: u64) -> Fault {
    Fault {
        kind,
        node: 0,
        began: Duration::from_secs(at),
        ended: Duration::from_secs(at + 1),
        was_felt: true,
    }
}

fn names(findings: Vec<Finding>) -> Vec<&'static str> {
    let mut names: Vec<_> = findings.into_iter().map(|(name, _)| name).collect();
    names.dedup();
    names
}

#[track_caller]
fn finds(history: &History, expected: &[&str]) {
    assert_eq!(names(violations(history)), expected);
}

#[test]
fn an_allow_after_a_revoke() {
    for revoke in [DeleteTuple, RevokeToken] {
        for op in [Evaluate, Lease, Consume, Start] {
            finds(&of(&[call(revoke, [1, 3], YES), call(op, [4, 5], YES)]), &["allowed after a revoke"]);
            finds(&of(&[call(revoke, [1, 3], YES), call(op, [2, 5], YES)]), &[]);
            finds(&of(&[call(revoke, [1, 3], Unknown), call(op, [4, 5], YES)]), &[]);
        }
    }
}

#[test]
fn a_second_live_lease() {
    let lease = |at: i64| call(Lease, [1, 2], Yes(json!({"issuedAt": at, "expiresAt": at + 60})));
    finds(&of(&[lease(59), lease(0)]), &["two live leases"]);
    finds(&of(&[lease(60), lease(0)]), &[]);
}

#[test]
fn a_second_consume() {
    let first = call(Consume, [1, 2], YES);
    finds(&of(&[first.clone(), call(Start, [1, 2], Yes(json!("other")))]), &["consumed twice", "step lost"]);
    finds(&of(&[first, call(Start, [1, 2], Unknown)]), &[]);
    finds(&history(&[], json!({}), &["started", "started"]), &["consumed twice"]);
}

#[test]
fn a_second_verdict() {
    let (approve, reject) =
        (call(Approve, [1, 2], Yes(json!("apr"))), call(Reject, [1, 2], Yes(json!("rej"))));
    let kept = json!({"approval": "apr", "rejection": "rej"});
    finds(&history(&[approve.clone(), reject], kept.clone(), &["approved"]), &["two verdicts", "step lost"]);
    finds(&history(&[approve.clone(), approve], kept, &["approved"]), &[]);
    finds(&history(&[], json!({}), &["approved", "rejected"]), &["two verdicts"]);
}

#[test]
fn a_lost_grant() {
    let (granted, refused) = (call(WriteTuple, [1, 2], YES), call(Evaluate, [3, 5], No));
    finds(&of(&[granted.clone(), refused.clone(), call(DeleteTuple, [6, 7], YES)]), &["grant lost"]);
    finds(&of(&[granted, refused.clone(), call(DeleteTuple, [4, 7], Unknown)]), &[]);
    finds(&of(&[call(WriteTuple, [1, 2], Unknown), refused]), &[]);
}

#[test]
fn a_step_that_one_node_or_the_log_has_lost() {
    let kept = json!({"approval": 1, "rejection": 1, "started": {"executor": 1}, "receipt": 1});
    for (op, event) in
        [(Approve, "approved"), (Reject, "rejected"), (Consume, "started"), (Receipt, "completed")]
    {
        let calls = [call(op, [1, 2], Yes(json!(1)))];
        finds(&history(&calls, kept.clone(), &[]), &["step lost"]);
        let mut history = history(&calls, kept.clone(), &[event]);
        finds(&history, &[]);
        history.actions[2].insert("a".into(), json!({}));
        finds(&history, &["step lost"]);
    }
}

#[test]
fn a_node_that_does_not_recover() {
    let work = |node| [Evaluate, WriteTuple, Start].map(|op| Call { node, ..call(op, [5, 6], YES) });
    let calls: Vec<_> = (0..NODES).flat_map(work).collect();
    let after = |calls, faults| History { faults, ..of(calls) };
    finds(&after(&calls, vec![fault(Kind::Pause, 1)]), &[]);
    finds(&after(&calls[1..], vec![fault(Kind::Pause, 1)]), &["no recovery"]);
    // A restart must not be what mends it.
    finds(&after(&calls, vec![fault(Kind::Pause, 1), fault(Kind::KillAll, 3)]), &["no recovery"]);
}

#[test]
fn a_gap_in_the_audit_log() {
    for missing in [0, 1] {
        let mut history = history(&[], json!({}), &["requested"; 3]);
        history.audit.remove(missing);
        finds(&history, &["audit gap"]);
    }
}

#[test]
fn an_answer_that_no_fault_excuses() {
    finds(&of(&[call(Lease, [1, 2], Wrong("404".into()))]), &["wrong answer"]);
}

#[test]
fn a_run_that_shows_nothing() {
    let faults = vec![Fault { was_felt: false, ..fault(Kind::Kill, 3) }];
    assert_eq!(
        names(omissions(&History { faults, ..of(&[call(WriteTuple, [1, 2], YES)]) })),
        ["too few successes", "fault left out", "fault without effect", "not read back"]
    );
}
