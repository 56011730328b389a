//! The policy file's rolling limits, over HTTP.

use sayso::{Clock, SystemClock};
use serde_json::{Value, json};

use crate::shop::{POLICY, START, action};
use crate::support::{Server, at_once, text, with};

const LIMITS: &str = "limits:
  - {name: daily, action: pay, window: 24h, spend: {amountMinor: 1000, currency: USD}, message: Slow down.}
  - {name: mail, action: send, window: 1h, calls: 3}
";

fn pay(amount: u64, currency: &str) -> Value {
    with(&action("pay"), json!({"spend": {"amountMinor": amount, "currency": currency}, "executor": "x"}))
}

#[test]
fn a_refusal_says_what_is_left_and_when_more_frees_up() {
    let server = Server::start(&format!("{POLICY}{LIMITS}"));
    let (bot, tomorrow) = (server.caller("agent:bot"), SystemClock.now() + 86_400_000);
    assert_eq!(bot.post(START, &pay(700, "USD")).ok()["status"], "running");
    let refused = bot.post(START, &pay(301, "USD")).refused(429, "limit_exceeded");
    assert!(text(&refused["message"]).starts_with("Slow down."), "{refused}");
    let headroom = &refused["headroom"];
    assert_eq!((&headroom["remaining"], &headroom["currency"]), (&json!(300), &json!("USD")));
    assert!(headroom["freesAt"].as_i64().unwrap() >= tomorrow);
    assert_eq!(bot.post(START, &pay(300, "USD")).ok()["status"], "running");
}

#[test]
fn what_could_never_fit_is_denied() {
    let server = Server::start(&format!("{POLICY}{LIMITS}"));
    let bot = server.caller("agent:bot");
    for request in [pay(1001, "USD"), pay(1, "EUR"), with(&action("pay"), json!({"executor": "x"}))] {
        let state = bot.post(START, &request).ok();
        assert_eq!(
            (text(&state["status"]), text(&state["decision"]["reason"])),
            ("denied", "limit_exceeded")
        );
    }
}

#[test]
fn racing_calls_do_not_pass_a_limit() {
    let server = Server::start(&format!("{POLICY}{LIMITS}"));
    let (bot, send) = (server.caller("agent:bot"), with(&action("send"), json!({"executor": "x"})));
    let mut statuses = at_once(8, |_| bot.post(START, &send).status);
    statuses.sort_unstable();
    assert_eq!(statuses, [200, 200, 200, 429, 429, 429, 429, 429]);
}
