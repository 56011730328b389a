//! `sayso check`, which answers alike with and without a server, and `sayso test`.

use serde_json::json;

use crate::shop::POLICY;
use crate::support::{Home, Run, Server};

#[test]
fn check_gives_the_same_answer_offline_and_from_the_server() {
    let costly = "  - {name: costly, effect: deny, action: buy, when: \"action.spend.amountMinor > 9 || 'send' in action.effects || context.late\"}";
    let server = Server::start(&format!("{POLICY}{costly}"));
    let on_time = r#"agent:bot buy customer:c1 --context {"late":false}"#;
    for (question, code, outcome, why) in [
        (
            r#"agent:bot refund customer:c1 --input {"amount":5000}"#,
            0,
            "allow",
            "permission:customer.*#grantee",
        ),
        (
            r#"agent:bot refund customer:c1 --input {"amount":5001}"#,
            3,
            "ask",
            "`large-refunds` (sayso.yaml:8)",
        ),
        ("agent:bot refund customer:c1", 3, "ask", "input.amount"),
        ("agent:bot DELETE customer:c1", 1, "deny", "Nothing is deleted."),
        ("agent:other read customer:c1", 1, "deny", "customer:c1#read@agent:other"),
        ("agent:ghost read customer:c1", 1, "deny", "not registered"),
        (&format!("{on_time} --spend 9:USD --effect read"), 0, "allow", "grants it"),
        (&format!("{on_time} --spend 10:USD --effect read"), 1, "deny", "`costly`"),
        (&format!("{on_time} --spend 9:USD --effect send"), 1, "deny", "`costly`"),
    ] {
        let offline =
            |more| server.home.sayso(&format!("check --policy sayso.yaml {question} {more}")).exits(code);
        let online = |more| server.sayso(&format!("check {question} {more}")).exits(code);
        assert!(offline("").out.starts_with(outcome) && online("").out.starts_with(outcome));
        assert_eq!(offline("--explain").says(why).out, online("--explain").out);
        for printed in [offline("--json"), online("--json"), online("--json --explain")] {
            assert_eq!(printed.json()["decision"], outcome);
        }
    }
    let bot = server.caller("agent:bot");
    server.sayso_as(&bot, "check agent:bot close customer:c1").exits(3);
    server.sayso_as(&bot, "check agent:bot read customer:c1 --explain").exits(2).complains("admin");
}

#[test]
fn check_exits_2_and_gives_no_answer_when_it_cannot_decide() {
    let home = Home::with_policy(POLICY);
    home.write("typo.yaml", "agents: []\npolices: []\n");
    for (line, cause) in [
        ("--policy missing.yaml agent:bot read customer:c1", "missing.yaml"),
        ("--policy typo.yaml agent:bot read customer:c1", "typo.yaml:2"),
        ("--policy sayso.yaml bot read customer:c1", "`bot` has no type"),
        ("--policy sayso.yaml group:finance read customer:c1", "subject type"),
        ("--policy sayso.yaml agent:bot read", "<RESOURCE>"),
        (r#"--policy sayso.yaml agent:bot read customer:c1 --input {"a":1,"a":2}"#, "duplicate key"),
        ("--policy sayso.yaml agent:bot read customer:c1 --context []", "expected an object"),
        ("--policy sayso.yaml agent:bot read customer:c1 --spend 5:usd", "capitals"),
        ("agent:bot read customer:c1", "SAYSO_TOKEN is not set"),
    ] {
        assert_eq!(home.sayso(&format!("check {line}")).exits(2).complains(cause).out, "");
    }
    let unanswered = home.sayso("check --json agent:bot read customer:c1").env("SAYSO_TOKEN", "x").exits(2);
    assert_eq!(
        unanswered.complains("no answer from sayso at http://127.0.0.1").json()["error"],
        "unavailable"
    );
}

fn with_tests(expected: &str) -> String {
    format!(
        r#"{POLICY}tests:
  - name: a <b> & c
    decide:
      - {{subject: "agent:bot", action: read, resource: "customer:c1", expect: allow}}
      - {{subject: "agent:bot", action: delete, resource: "customer:c1", expect: {expected}}}
"#
    )
}

#[test]
fn test_passes_fails_or_cannot_load() {
    let home = Home::new();
    home.write("good.yaml", &with_tests("deny"));
    home.write("wrong.yaml", &with_tests("allow"));
    home.write("broken.yaml", &with_tests("maybe"));

    home.sayso("test good.yaml").exits(0).says("2 passed, 0 failed").complains("large-refunds");
    let failed =
        home.sayso("test good.yaml wrong.yaml --junit report.xml").exits(1).says("3 passed, 1 failed");
    failed
        .says("FAIL wrong.yaml:20")
        .says("expected: allow")
        .says("actual:   deny")
        .says("`no-deletes` (wrong.yaml:15)");
    let report = home.read("report.xml");
    for part in [r#"tests="4""#, r#"failures="1""#, "expected allow, got deny", "a &lt;b&gt; &amp; c"] {
        assert!(report.contains(part), "no {part} in {report}");
    }
    let summary = home.sayso("test --json wrong.yaml").exits(1).json();
    assert_eq!([&summary["passed"], &summary["failed"]], [&json!(1); 2]);

    home.sayso("test wrong.yaml broken.yaml --junit report.xml").exits(2).complains("broken.yaml:20");
    assert!(home.read("report.xml").contains(r#"errors="1""#));
    assert_eq!(home.sayso("test --json missing.yaml").exits(2).json()["error"], "invalid_request");
    home.sayso("test good.yaml --junit missing/report.xml").exits(2).complains("missing/report.xml");
    assert!(home.sayso("schema").exits(0).json()["properties"]["policies"].is_object());
}
