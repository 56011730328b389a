//! Callers who all try the same step at once, each on a connection of their own.

use serde_json::{Value, json};

use crate::shop::{LARGE, POLICY, SMALL, START, refund};
use crate::support::{Reply, Server, at_once, text, with};

const CALLERS: usize = 64;

/// Asserts that one caller wins and that the rest get this code. Gives what the winner got.
#[track_caller]
fn race(losers_get: &str, call: impl Fn(usize) -> Reply + Sync) -> Value {
    let replies = at_once(CALLERS, call);
    let (mut won, lost): (Vec<_>, Vec<_>) = replies.into_iter().partition(|reply| reply.status == 200);
    assert_eq!(won.len(), 1, "{won:?}");
    lost.into_iter().for_each(|reply| _ = reply.refused(409, losers_get));
    won.remove(0).body
}

fn count(server: &Server, event: &str) -> usize {
    server.audit().iter().filter(|entry| entry["eventType"] == event).count()
}

#[test]
fn one_verdict() {
    let members: String = (0..CALLERS).map(|at| format!("  - group:finance#member@user:u{at}\n")).collect();
    let server = Server::start(&POLICY.replace("tuples:\n", &format!("tuples:\n{members}")));
    let people: Vec<_> = (0..CALLERS).map(|at| server.caller(&format!("user:u{at}"))).collect();
    let bot = server.caller("agent:bot");
    let id = bot.ask(&refund(LARGE));
    let verdict = race("already_decided", |at| match at % 2 {
        0 => people[at].step(&id, "approve"),
        _ => people[at].reject(&id),
    });
    let state = bot.state(&id);
    assert_eq!(state.get("approval").xor(state.get("rejection")), Some(&verdict));
    assert_eq!(count(&server, "action.approved") + count(&server, "action.rejected"), 1);
}

#[test]
fn one_lease_one_consume_and_one_receipt() {
    let server = Server::start(POLICY);
    let bot = server.caller("agent:bot");
    let id = bot.ask(&refund(SMALL));
    let lease = race("lease_outstanding", |_| bot.step(&id, "lease"));
    let lease = text(&lease["leaseId"]);
    race("lease_consumed", |_| bot.consume(lease));
    let receipt =
        race("already_completed", |at| bot.report(lease, &json!({"status": "succeeded", "result": at})));
    assert_eq!((&bot.state(&id)["receipt"], count(&server, "action.started")), (&receipt, 1));
}

#[test]
fn one_start_of_a_key() {
    let server = Server::start(POLICY);
    let bot = server.caller("agent:bot");
    let start = with(&refund(SMALL), json!({"executor": "billing", "idempotencyKey": "order-17"}));
    assert!(race("already_executed", |_| bot.post(START, &start))["lease"].is_object());
    assert_eq!((count(&server, "action.requested"), count(&server, "action.started")), (1, 1));
}
