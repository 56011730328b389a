//! The action cycle over HTTP, and the other routes of our own.

use std::thread;
use std::time::{Duration, Instant};

use sayso::{Clock, SystemClock, digest};
use serde_json::{Value, json};

use crate::shop::{ACTIONS, LARGE, POLICY, SMALL, START, TUPLES, action, refund};
use crate::support::{AUDIT, Server, eventually, list, text, with};

#[track_caller]
fn assert_members(record: &Value, names: &str) {
    let found: Vec<_> = record.as_object().unwrap().keys().map(String::as_str).collect();
    let mut names: Vec<_> = names.split(' ').collect();
    names.sort_unstable();
    assert_eq!(found, names);
}

#[test]
fn a_large_refund_waits_is_approved_and_runs_once() {
    let server = Server::start(POLICY);
    let (bot, maria) = (server.caller("agent:bot"), server.caller("user:maria"));
    let asked = bot.post(ACTIONS, &refund(LARGE)).ok();
    assert_members(&asked["action"], "action actionId actor createdAt effects input inputDigest resource");
    assert_members(
        &asked["decision"],
        "kind decisionId evaluatedAt reason message requestable prerequisites",
    );
    assert_eq!(asked["action"]["actor"], json!({"agentId": "bot", "scopes": []}));
    assert!(asked["status"] == "pending" && asked["decision"]["requestable"] == true);
    let id = text(&asked["action"]["actionId"]);
    bot.step(id, "lease").refused(403, "denied");
    bot.step(id, "approve").refused(403, "self_approval");
    assert_eq!(server.admin().state(id)["decision"]["metadata"]["rules"], json!(["`large-refunds`"]));

    let waiting = &maria.get("/api/v1/approvals").ok()["data"][0];
    assert_eq!([&waiting["id"], &waiting["actionId"], &waiting["kind"]], [id, id, "action"]);
    assert_eq!(server.caller("user:omar").get("/api/v1/approvals").ok(), json!({"data": []}));
    let approval = maria.step(id, "approve").ok();
    assert_members(&approval, "approvalId actionId bindingDigest approvedBy approvedAt approvedUntil");
    assert_eq!(maria.post(&format!("{ACTIONS}/{id}/approve"), &json!({})).ok(), approval);
    maria.reject(id).refused(409, "already_decided");
    assert_eq!(bot.state(id)["status"], "ready");

    let issued = bot.step(id, "lease").ok();
    assert_members(&issued, "leaseId actionId bindingDigest issuedAt expiresAt maximumUses");
    let (lease, done) = (text(&issued["leaseId"]), json!({"status": "succeeded", "result": {"id": "re_1"}}));
    bot.step(id, "lease").refused(409, "lease_outstanding");
    bot.report(lease, &done).refused(409, "lease_not_consumed");
    for input in [json!({"amount": LARGE + 1}), Value::Null] {
        let claim = json!({"executor": "billing", "input": input});
        bot.post(&format!("/api/v1/leases/{lease}/consume"), &claim).refused(409, "binding_mismatch");
    }
    assert_eq!(bot.consume(lease).ok(), json!({"action": asked["action"]}));
    assert_eq!(bot.consume(lease).refused(409, "lease_consumed")["status"], "running");

    let receipt = bot.report(lease, &done).ok();
    assert_members(&receipt, "receiptId actionId leaseId executor status startedAt completedAt resultDigest");
    assert_eq!(receipt["resultDigest"], digest::of(&done["result"]).unwrap());
    assert_eq!(bot.report(lease, &done).ok(), receipt);
    bot.report(lease, &json!({"status": "failed", "error": "no"})).refused(409, "already_completed");
    bot.step(id, "lease").refused(409, "already_executed");
    let state = bot.state(id);
    assert!(state["status"] == "succeeded" && state["receipt"] == receipt && state["approval"] == approval);
}

#[test]
fn what_is_denied_rejected_expired_or_revoked_never_runs() {
    let server = Server::start(POLICY);
    let (bot, maria, admin) = (server.caller("agent:bot"), server.caller("user:maria"), server.admin());
    let denied = bot.ask(&action("Delete"));
    assert_eq!(bot.state(&denied)["status"], "denied");
    admin.step(&denied, "approve").refused(409, "not_requestable");
    bot.step(&denied, "lease").refused(403, "denied");

    let rejected = bot.ask(&refund(LARGE));
    let rejection = maria.reject(&rejected).ok();
    assert_members(&rejection, "rejectionId actionId bindingDigest rejectedBy rejectedAt reason");
    assert_eq!(rejection["reason"], "Wrong customer");
    maria.step(&rejected, "approve").refused(409, "already_decided");
    assert_eq!(bot.step(&rejected, "lease").refused(409, "rejected")["status"], "rejected");

    let expired = bot.ask(&with(&refund(SMALL), json!({"expiresAt": SystemClock.now() + 300})));
    eventually("it expires", || bot.state(&expired)["status"] == "expired");
    bot.step(&expired, "lease").refused(409, "action_expired");

    let (other, grant) = (server.caller("agent:other"), ["customer:c1#read@agent:other"]);
    admin.post(TUPLES, &json!({"write": grant})).ok();
    let lease = other.lease(&other.ask(&action("read")));
    admin.post(TUPLES, &json!({"delete": grant})).ok();
    other.consume(&lease).refused(403, "denied");
}

#[test]
fn start_gives_the_lease_to_one_call_only() {
    let server = Server::start(POLICY);
    let bot = server.caller("agent:bot");
    let request = with(&refund(LARGE), json!({"idempotencyKey": "order-17"}));
    let start = with(&request, json!({"executor": "billing"}));
    let waiting = bot.post(START, &start).ok();
    assert!(waiting["status"] == "pending" && waiting.get("lease").is_none());
    server.caller("user:maria").step(text(&waiting["action"]["actionId"]), "approve").ok();

    let started = bot.post(START, &start).ok();
    let lease = text(&started["lease"]["leaseId"]);
    let repeat = bot.post(START, &start).refused(409, "already_executed");
    assert!(repeat["status"] == "running" && repeat.get("receipt").or(repeat.get("lease")).is_none());
    assert!(bot.post(ACTIONS, &request).ok().get("lease").is_none());
    bot.consume(lease).refused(409, "lease_consumed");

    let receipt = bot.report(lease, &json!({"status": "failed", "error": "card declined"})).ok();
    let repeat = bot.post(START, &start).refused(409, "already_executed");
    assert!(repeat["status"] == "failed" && repeat["receipt"] == receipt);
    bot.post(START, &with(&start, refund(SMALL))).refused(409, "idempotency_conflict");
    let denied = bot.post(START, &with(&action("delete"), json!({"executor": "billing"}))).ok();
    assert!(denied["status"] == "denied" && denied.get("lease").is_none());
}

#[test]
fn a_vote_short_of_the_quorum_is_a_202() {
    let server = Server::start(POLICY);
    let (bot, maria) = (server.caller("agent:bot"), server.caller("user:maria"));
    let id = bot.ask(&action("close"));
    for _ in 0..2 {
        let state = maria.step(&id, "approve").with_status(202);
        assert!(state["status"] == "pending" && list(&state["votes"]).len() == 1);
    }
    bot.step(&id, "lease").refused(403, "denied");
    assert_eq!(server.caller("user:noor").step(&id, "approve").ok()["approvedBy"], "noor");
    bot.consume(&bot.lease(&id)).ok();
}

#[test]
fn a_wait_ends_with_the_verdict_its_time_or_the_server() {
    let mut server = Server::start(POLICY);
    let (bot, maria) = (server.caller("agent:bot"), server.caller("user:maria"));
    let (first, second) = (bot.ask(&refund(LARGE)), bot.ask(&refund(LARGE)));
    let wait = |id: &str, seconds| bot.get(&format!("{ACTIONS}/{id}?wait={seconds}")).ok()["status"].take();
    let began = Instant::now();
    assert_eq!(wait(&first, "0.3"), "pending");
    assert!(began.elapsed() >= Duration::from_millis(300));
    // The client gives up long before these waits would end by themselves.
    thread::scope(|scope| {
        let (decided, stopped) = (scope.spawn(|| wait(&first, "200")), scope.spawn(|| wait(&second, "200")));
        thread::sleep(Duration::from_secs(1));
        maria.step(&first, "approve").ok();
        assert_eq!(decided.join().unwrap(), "ready");
        server.terminate();
        assert_eq!(stopped.join().unwrap(), "pending");
    });
}

#[test]
fn a_simulation_leaves_nothing_behind() {
    let server = Server::start(POLICY);
    let bot = server.caller("agent:bot");
    let before = server.audit();
    for (amount, runs) in [(SMALL, true), (LARGE, false)] {
        let simulation = bot.post("/api/v1/actions/simulate", &refund(amount)).ok();
        assert_members(&simulation, "action decision bindingDigest wouldExecute dryRun");
        assert_eq!(simulation["wouldExecute"], runs);
        bot.step(text(&simulation["action"]["actionId"]), "lease").refused(404, "unknown_action");
    }
    assert_eq!((bot.get(ACTIONS).ok(), server.audit()), (json!({"data": []}), before));
}

#[test]
fn odd_input_comes_back_exactly_and_an_odd_result_keeps_its_receipt() {
    let server = Server::start(POLICY);
    let bot = server.caller("agent:bot");
    let deep = (0..60).fold(json!(1), |inner, _| json!([inner]));
    let input = json!({"": null, "nul": "\0😀", "big": 9007199254740991_u64, "far": 1e300, "tenth": 0.1, "deep": deep});
    for result in [r#""\ud800""#, "123456789012345678901234567890", r#"{"a": 1, "a": 2}"#, "1e999"] {
        let lease = bot.lease(&bot.ask(&with(&action("read"), json!({"input": input}))));
        assert_eq!(bot.consume(&lease).ok()["action"]["input"], input);
        let report = format!(r#"{{"status": "succeeded", "result": {result}}}"#);
        let receipt = bot.send(&format!("POST /api/v1/leases/{lease}/receipt"), report).ok();
        assert!(receipt["status"] == "succeeded" && receipt.get("resultDigest").is_none());
    }
}

#[test]
fn lists_come_in_pages() {
    let server = Server::start(POLICY);
    let bot = server.caller("agent:bot");
    let ids = [SMALL, LARGE, SMALL].map(|amount| bot.ask(&refund(amount)));
    let listed = |page: &Value| -> Vec<String> {
        list(&page["data"]).iter().map(|state| text(&state["action"]["actionId"]).into()).collect()
    };
    let first = bot.get("/api/v1/actions?limit=2").ok();
    assert_eq!(listed(&first), [&*ids[2], &ids[1]]);
    let last = bot.get(&format!("/api/v1/actions?limit=2&after={}", text(&first["next"]))).ok();
    assert!(listed(&last) == [&*ids[0]] && last.get("next").is_none());
    assert_eq!(listed(&bot.get("/api/v1/actions?status=pending").ok()), [&*ids[1]]);
    assert!(listed(&server.caller("agent:other").get(ACTIONS).ok()).is_empty());

    let audit = |query: &str| server.admin().get(&format!("{AUDIT}?action=action.requested&{query}")).ok();
    let second = audit("limit=2&page=2&startDate=2020-01-01");
    assert!(second["data"][0]["targetId"] == ids[0] && second["meta"]["total"] == 3, "{second}");
    assert_eq!(audit("endDate=2020-01-01T00:00:00Z")["data"], json!([]));
}

#[test]
fn tuples_change_together_and_never_the_files() {
    let server = Server::start(POLICY);
    let admin = server.admin();
    let write = json!({"write": ["doc:a#read@group:finance#member", {"user": "user:omar", "relation": "read", "object": "doc:b"}]});
    let revision = admin.post(TUPLES, &write).ok();
    assert!(revision["revision"].is_u64() && admin.post(TUPLES, &write).ok() == revision);
    let owned = json!({"write": ["doc:c#read@user:omar"], "delete": ["group:finance#member@user:maria"]});
    assert!(
        text(&admin.post(TUPLES, &owned).refused(409, "owned_by_file")["message"]).contains("sayso.yaml")
    );
    assert!(admin.allows("user:maria", "read", "doc:a") && !admin.allows("user:omar", "read", "doc:c"));

    let ask = |route: &str, body: Value| {
        admin.post(&format!("/api/v1/relations/{route}"), &with(&json!({"relation": "read"}), body)).ok()
    };
    assert_eq!(ask("check", json!({"subject": "user:noor", "object": "doc:a"})), json!({"allowed": true}));
    assert_eq!(
        ask("objects", json!({"subject": "user:omar", "objectType": "doc"})),
        json!({"objects": ["doc:b"]})
    );
    let readers = ask("subjects", json!({"object": "doc:a", "subjectType": "user"}));
    assert_eq!(readers["subjects"], json!(["user:maria", "user:noor"]));
    assert!(ask("expand", json!({"object": "doc:a"})).to_string().contains("group:finance#member"));
}
