//! What was acknowledged is still there after the server ends, however it ends.

use std::sync::Mutex;
use std::thread;

use serde_json::{Value, json};

use crate::shop::{LARGE, POLICY, SMALL, START, TUPLES, question, refund};
use crate::support::{Server, eventually, list, text, with};

#[test]
fn every_kind_of_change_survives_kill_9() {
    let server = Server::start(POLICY);
    let (admin, bot, maria) = (server.admin(), server.caller("agent:bot"), server.caller("user:maria"));
    let [done, running, approved, rejected, pending] = [(); 5].map(|()| bot.ask(&refund(LARGE)));
    [&done, &running, &approved].into_iter().for_each(|id| _ = maria.step(id, "approve").ok());
    maria.reject(&rejected).ok();
    let leases = [&done, &running].map(|id| bot.lease(id));
    leases.iter().for_each(|lease| _ = bot.consume(lease).ok());
    let revoked = admin.post("/api/v1/tokens", &json!({"subject": "agent:bot"})).ok();
    admin.send(&format!("DELETE /api/v1/tokens/{}", text(&revoked["id"])), "").ok();
    admin.post(TUPLES, &json!({"write": ["doc:a#read@user:omar", "doc:b#read@user:omar"]})).ok();
    admin.post(TUPLES, &json!({"delete": ["doc:b#read@user:omar"]})).ok();
    let receipt = bot.report(&leases[0], &json!({"status": "succeeded"})).ok();

    let server = server.restart();
    let bot = server.bearing(bot.token());
    assert_eq!(bot.state(&done)["receipt"], receipt);
    let statuses = [&done, &running, &approved, &rejected, &pending].map(|id| bot.state(id)["status"].take());
    assert_eq!(statuses, ["succeeded", "running", "ready", "rejected", "pending"]);
    leases.iter().for_each(|lease| _ = bot.consume(lease).refused(409, "lease_consumed"));
    bot.step(&running, "lease").refused(409, "already_executed");
    bot.report(&leases[1], &json!({"status": "succeeded"})).ok();
    server.bearing(text(&revoked["token"])).get("/api/v1/whoami").refused(401, "invalid_token");
    assert!(bot.allows("user:omar", "read", "doc:a") && !bot.allows("user:omar", "read", "doc:b"));
}

#[test]
fn no_start_that_was_acknowledged_before_a_crash_runs_again() {
    let server = Server::start(POLICY);
    let (bot, acknowledged) = (server.caller("agent:bot"), Mutex::new(Vec::new()));
    let start_until_the_crash = |caller: usize| {
        for number in 0.. {
            let key = json!({"executor": "billing", "idempotencyKey": format!("{caller}-{number}")});
            let start = with(&refund(SMALL), key);
            let reply = bot.request(&format!("POST {START}")).json(&start).send();
            let Ok(reply) = reply.and_then(|reply| reply.json::<Value>()) else { return };
            assert!(reply["lease"].is_object(), "{reply}");
            acknowledged.lock().unwrap().push(start);
        }
    };
    let server = thread::scope(|scope| {
        (0..8).for_each(|caller| _ = scope.spawn(move || start_until_the_crash(caller)));
        eventually("many have started", || acknowledged.lock().unwrap().len() > 200);
        server.restart()
    });
    let bot = server.bearing(bot.token());
    for start in acknowledged.into_inner().unwrap() {
        bot.post(START, &start).refused(409, "already_executed");
    }
}

#[test]
fn denies_that_wait_in_the_queue_are_stored_at_sigterm() {
    let mut server = Server::start(POLICY);
    let batch = json!({"evaluations": vec![question("agent:bot", "delete", "customer:c1"); 100]});
    let answers = [(); 3].map(|()| server.admin().post("/access/v1/evaluations", &batch).ok());
    server.terminate();

    let stored = server.restart().audit();
    let denies = stored.iter().rev().filter(|entry| entry["eventType"] == "authzen.evaluation_denied");
    let told = answers.iter().flat_map(|answer| list(&answer["evaluations"]));
    let id = |record: &Value| text(&record["context"]["id"]).to_owned();
    assert_eq!(denies.map(id).collect::<Vec<_>>(), told.map(id).collect::<Vec<_>>());
}
