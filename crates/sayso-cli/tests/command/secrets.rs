//! What the log, the audit log and the data folder hold, and what they never do.

use serde_json::json;

use crate::shop::{ACTIONS, EVALUATION, POLICY, action, question};
use crate::support::{Server, with};

const CANARY: &str = "canary-4471";

#[test]
fn no_input_or_token_is_logged_or_audited() {
    let mut server = Server::start(POLICY);
    let (admin, bot, maria) = (server.admin(), server.caller("agent:bot"), server.caller("user:maria"));
    // The amount is of the wrong type, so that the policy fails on the very value.
    let input = json!({"amount": CANARY, CANARY: [CANARY]});
    let request = with(
        &action("refund"),
        json!({"input": input, "context": {"note": CANARY}, "idempotencyKey": CANARY}),
    );
    let id = bot.ask(&request);
    maria.post(&format!("{ACTIONS}/{id}/approve"), &json!({"state": CANARY})).ok();
    let lease = bot.lease(&id);
    bot.post(&format!("/api/v1/leases/{lease}/consume"), &json!({"executor": "x", "input": CANARY}))
        .with_status(409);
    bot.consume(&lease).ok();
    bot.report(&lease, &json!({"status": "failed", "error": CANARY, "result": CANARY})).ok();
    let rejected = bot.ask(&with(&action("refund"), json!({"input": input})));
    maria.post(&format!("{ACTIONS}/{rejected}/reject"), &json!({"reason": CANARY})).ok();
    bot.step(&rejected, "lease").with_status(409);
    bot.post(ACTIONS, &with(&request, json!({"effects": CANARY}))).with_status(400);
    for name in ["read", "refund", "delete"] {
        bot.post(
            EVALUATION,
            &with(&question("agent:bot", name, "customer:c1"), json!({"context": {"input": input}})),
        )
        .ok();
    }
    server.bearing(CANARY).get("/api/v1/whoami").with_status(401);
    admin.send(&format!("DELETE /api/v1/tokens/{}", bot.token()), "").with_status(404);

    let audit = json!(server.audit()).to_string();
    server.terminate();
    assert!(audit.contains("action.completed") && audit.contains("authzen.evaluation_denied"));
    let tokens = [admin.token(), bot.token(), maria.token()];
    for secret in tokens.into_iter().chain([CANARY]) {
        assert!(!audit.contains(secret), "{secret} is in {audit}");
        assert!(!server.log().contains(secret), "{secret} is in {}", server.log());
    }
    for file in std::fs::read_dir(server.home.path("data")).unwrap() {
        let bytes = std::fs::read(file.unwrap().path()).unwrap();
        assert!(!tokens.iter().any(|token| String::from_utf8_lossy(&bytes).contains(token)));
    }
}

#[test]
fn allows_are_logged_at_debug_and_audited_on_request() {
    let audited =
        |server: &Server| server.audit().iter().any(|it| it["eventType"] == "authzen.evaluation_allowed");
    let server = Server::start(POLICY);
    assert!(server.admin().allows("agent:bot", "read", "customer:c1\nERROR \u{1b}[2J"));
    let log = server.log();
    assert!(log.lines().any(|line| line.contains("DEBUG") && line.contains("evaluation allowed")), "{log}");
    assert!(!log.contains("\nERROR") && !log.contains('\u{1b}') && !audited(&server), "{log}");

    let home = server.home;
    home.write("audited.yaml", &format!("{POLICY}settings: {{authz: {{audit_allow_decisions: true}}}}"));
    let server = Server::spawn(&home, &mut home.serve("--policy audited.yaml --data audited"));
    assert!(server.admin().allows("agent:bot", "read", "customer:c1"));
    assert!(!server.log().contains("evaluation allowed") && audited(&server));
}
