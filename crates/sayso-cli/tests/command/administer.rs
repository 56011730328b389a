//! The commands that talk to a server.

use serde_json::json;

use crate::shop::{LARGE, POLICY, SMALL, TUPLES, action, refund};
use crate::support::{Run, Server, list, text};

#[test]
fn a_dry_run_lists_the_recent_actions_that_would_flip() {
    let server = Server::start(POLICY);
    let bot = server.caller("agent:bot");
    let [small, large] = [2000, 12000].map(|amount| bot.ask(&crate::shop::refund(amount)));
    server.sayso("apply sayso.yaml --dry-run").exits(0).says("decided differently: 0 of 2.");

    server.home.write("next.yaml", &POLICY.replace("> 5000", "> 1000"));
    let preview = server.sayso("apply next.yaml --dry-run").exits(0).says("decided differently: 1 of 2.");
    let preview = preview.says(&format!("{small}  bot    refund customer:c1  allow → ask"));
    assert!(!preview.out.contains(&large));
    let replay = &server.sayso("apply next.yaml --dry-run --json").exits(0).json()["replay"];
    assert_eq!((text(&replay["flips"][0]["actionId"]), text(&replay["flips"][0]["after"])), (&*small, "ask"));
    assert_eq!(bot.state(&small)["status"], "ready");
    assert!(server.sayso("apply next.yaml --json").exits(0).json().get("replay").is_none());
}

#[test]
fn apply_replaces_the_file_and_a_dry_run_does_not() {
    let server = Server::start(POLICY);
    let may_read = |agent| server.admin().allows(agent, "read", "customer:c1");
    server.home.write("next.yaml", &POLICY.replace("grantee@agent:bot", "grantee@agent:other"));
    let preview =
        server.sayso("apply next.yaml --dry-run").exits(0).says("Dry run: 1 added, 0 changed, 1 removed");
    preview.says("- tuple permission:customer.*#grantee@agent:bot");
    assert_eq!(server.sayso("apply next.yaml --dry-run --json").exits(0).json()["added"]["count"], 1);

    server.home.write("broken.yaml", &POLICY.replace("effect: deny", "effect: forbid"));
    server.sayso("apply broken.yaml").exits(2).complains("broken.yaml:15");
    server.home.write("beta.yaml", "org: beta");
    server.sayso("apply beta.yaml").exits(2).complains("`beta`");
    let refused = server.sayso_as(&server.caller("user:maria"), "apply next.yaml --json").exits(2);
    assert_eq!(refused.json()["error"], "forbidden");
    assert!(may_read("agent:bot") && !may_read("agent:other"));

    server.sayso("apply next.yaml").exits(0).says("Applied: 1 added, 0 changed, 1 removed");
    assert!(!may_read("agent:bot") && may_read("agent:other"));
    server.sayso("apply next.yaml").exits(0).says("No changes");
}

#[test]
fn an_export_applies_unchanged_here_and_on_a_new_server() {
    // Text that YAML would read as something else, or that the terminal's escapes would touch.
    let odd = r#"resources:
  - {type: doc, id: "007", attributes: {a: "no", b: "1e3", c: " x\n\ty ", d: "\e\u202e\U000e0041", "null": null, e: 1.0}}
"#;
    let server = Server::start(&format!("{POLICY}{odd}"));
    for (command, file) in [("export", "export.yaml"), ("export --json", "export.json")] {
        server.home.write(file, &server.sayso(command).exits(0).out);
        server.sayso(&format!("apply {file}")).exits(0).says("No changes");
    }
    server.admin().post(TUPLES, &json!({"write": ["doc:a#read@user:omar"]})).ok();
    let exported = server.sayso("export").exits(0).out;
    let copy = Server::start(&exported);
    assert!(copy.admin().allows("user:omar", "read", "doc:a"));
    assert_eq!(copy.sayso("export").exits(0).out, exported);
}

#[test]
fn tokens_are_created_listed_and_revoked() {
    let server = Server::start(POLICY);
    let printed = server.sayso("token create agent:bot").exits(0);
    let key = printed.out.strip_suffix('\n').unwrap();
    assert!(printed.err.is_empty() && !key.contains(char::is_whitespace));
    assert_eq!(server.bearing(key).get("/api/v1/whoami").ok()["subject"], "agent:bot");

    let made =
        server.sayso("token create agent:bot --expires 2d --scope actions.request --json").exits(0).json();
    let lasts = made["expiresAt"].as_i64().unwrap() - made["createdAt"].as_i64().unwrap();
    assert!((lasts - 2 * 86_400_000).abs() < 30_000, "{made}");
    let (narrow, id) = (server.bearing(text(&made["token"])), text(&made["id"]));
    narrow.step(&narrow.ask(&refund(SMALL)), "lease").refused(403, "forbidden");

    for (line, cause) in [
        ("create agent:ghost", "not known"),
        ("create bot", "no type"),
        ("create agent:bot --expires 0s", "duration"),
        ("create agent:bot --expires 30", "duration"),
        ("create agent:bot --scope=", "--scope is empty"),
        ("revoke tok_0", "no token"),
        (&format!("revoke {key}"), "`tok_`"),
    ] {
        let refused = server.sayso(&format!("token {line}")).exits(2).complains(cause);
        assert!(refused.out.is_empty() && !refused.err.contains(key));
    }
    assert_eq!(list(&server.sayso("token list --json").exits(0).json()["data"]).len(), 3);
    assert!(!server.sayso("token list").exits(0).says(id).says("live until").out.contains(key));
    server.sayso(&format!("token revoke {id}")).exits(0).says("Revoked");
    narrow.get("/api/v1/whoami").refused(401, "invalid_token");
    assert!(server.sayso(&format!("token revoke {id} --json")).exits(0).json()["revokedAt"].is_i64());
    server.sayso_as(&narrow, "token list").exits(2).complains("revoked");
}

#[test]
fn a_lost_admin_token_is_recovered_from_the_data_folder() {
    let mut server = Server::start(POLICY);
    let home = server.home.clone();
    let recover = || home.sayso("token create user:admin --data data").exits(0).out.trim().to_owned();
    let while_running = recover();
    server.bearing(&while_running).post(TUPLES, &json!({"write": ["doc:a#read@user:omar"]})).ok();
    server.terminate();
    let while_stopped = recover();
    let server = server.restart();
    for token in [while_running, while_stopped] {
        assert_eq!(list(&server.bearing(&token).get("/api/v1/tokens").ok()["data"]).len(), 3);
    }
    home.sayso("token create user:admin --data typo").exits(2).complains("`typo` is not a sayso data folder");
    assert!(!home.path("typo").exists());
    home.sayso("token create user:admin --data data --org beta").exits(2).complains("`beta`");
}

#[test]
fn organizations_over_https() {
    let server = Server::start_https(POLICY);
    let sayso = |line: &str, code| server.sayso(line).env("SAYSO_CA_FILE", "cert.pem").exits(code);
    let beta = server.bearing(sayso("orgs create beta", 0).out.trim());
    assert_eq!(beta.get("/api/v1/whoami").ok()["org"], "beta");
    assert_eq!(sayso("orgs create beta --json", 2).json()["error"], "already_exists");
    assert!(sayso("orgs --json create gamma", 0).json()["token"].is_string());
    sayso("orgs", 0).says("default").says("beta");
    assert_eq!(list(&sayso("orgs list --json", 0).json()["data"]).len(), 3);
    server.sayso("orgs").exits(2).complains("no answer from sayso");
}

#[test]
fn approvals_are_listed_and_answered() {
    let server = Server::start(POLICY);
    let (bot, maria) = (server.caller("agent:bot"), server.caller("user:maria"));
    let approvals = |line: &str, code| server.sayso_as(&maria, &format!("approvals {line}")).exits(code);
    approvals("", 0).says("Nothing waits");
    let [yes, no, two] = [refund(LARGE), refund(LARGE), action("close")].map(|request| bot.ask(&request));
    approvals("", 0).says(&yes).says(r#"{"amount":12000}"#).says("Finance looks at large refunds.");
    assert_eq!(list(&approvals("--json list", 0).json()["data"]).len(), 3);

    approvals(&format!("approve {yes} --for 1h"), 0).says("Approved");
    let approval = approvals(&format!("approve {yes} --json"), 0).json();
    assert!(
        approval["approvedUntil"].as_i64().unwrap() - approval["approvedAt"].as_i64().unwrap() > 3_500_000
    );
    approvals(&format!("reject {no}"), 2).complains("--reason");
    assert_eq!(approvals(&format!("reject {no} --reason twice --json"), 0).json()["reason"], "twice");
    assert_eq!(approvals(&format!("approve {no} --json"), 2).json()["error"], "already_decided");
    approvals(&format!("approve {two}"), 0).says("still needs");
    approvals("approve act_0", 2).complains("no action");
    approvals("", 0).says("Nothing waits");
    assert_eq!([yes, no, two].map(|id| bot.state(&id)["status"].take()), ["ready", "rejected", "pending"]);
}

#[test]
fn long_lists_are_not_cut_short() {
    let server = Server::start(POLICY);
    let bot = server.caller("agent:bot");
    (0..105).for_each(|_| _ = bot.ask(&refund(LARGE)));
    for (line, count) in
        [("approvals", 105), ("actions", 25), ("actions --limit 103", 103), ("actions --limit 999", 105)]
    {
        assert_eq!(list(&server.sayso(&format!("{line} --json")).exits(0).json()["data"]).len(), count);
    }
    server.sayso("actions").exits(0).says("raise --limit");
    server.sayso("audit").exits(0).says("--page 2");
}

#[test]
fn actions_and_the_audit_log_are_read() {
    let server = Server::start(POLICY);
    let bot = server.caller("agent:bot");
    let (done, denied) = (bot.ask(&refund(SMALL)), bot.ask(&action("delete")));
    let lease = bot.lease(&done);
    bot.consume(&lease).ok();
    let receipt = bot.report(&lease, &json!({"status": "succeeded"})).ok();
    let sayso = |line: &str| server.sayso(line).exits(0);

    sayso("actions --agent agent:bot").says(&done).says("refund customer:c1").says("succeeded");
    assert!(!sayso("actions list --status denied").says(&denied).out.contains(&done));
    sayso("actions --agent other").says("No action matches");
    sayso(&format!("actions show {done} --wait 5s")).says(text(&receipt["receiptId"])).says("by billing");
    for line in ["--json actions show ID", "actions --json show ID", "actions show ID --json"] {
        assert_eq!(sayso(&line.replace("ID", &done)).json()["receipt"], receipt);
    }
    server.sayso("actions --status denied list").exits(2).complains("after `list`");
    server.sayso("actions --status done").exits(2).complains("`pending`");

    // A name is found both as the table shows it and by its id alone.
    for (filter, count) in [
        ("--actor bot".to_owned(), 2),
        ("--actor agent:bot".to_owned(), 2),
        ("--actor maria".to_owned(), 0),
        (format!("--target {done}"), 1),
        (format!("--target action:{done}"), 1),
    ] {
        assert_eq!(
            sayso(&format!("audit --event action.requested {filter} --json")).json()["meta"]["total"],
            count
        );
    }
    sayso("audit").says("action.completed").says("agent:bot").says(&format!("action:{done}"));
    server.sayso_as(&bot, "audit").exits(2).complains("admin");
}
