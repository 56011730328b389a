//! `sayso audit`, its routes, and the server's retention.

use serde_json::{Value, json};

use super::database::Database;
use crate::shop::{ACTIONS, LARGE, POLICY, SMALL, action, refund};
use crate::support::{AUDIT, Home, Run, Server, eventually, list};

#[test]
fn verify_names_what_was_done_to_the_database() {
    let database = Database::new();
    let (server, home) = (database.first(), &database.home);
    let bot = server.caller("agent:bot");
    let mut kept = String::new();
    for _ in 0..3 {
        bot.ask(&refund(SMALL));
        kept += &server.sayso("audit checkpoint").exits(0).out;
    }
    home.write("kept", &kept);
    let both = |flags: &str, code: i32, text: &str| {
        server.sayso(&format!("audit verify {flags}")).exits(code).says(text);
        home.sayso(&format!("audit verify {flags} {}", database.flags())).exits(code).says(text);
    };
    both("--checkpoint kept", 0, "Checkpoints passed: 3.");

    let last = server.audit().len();
    database.sql(&format!("DELETE FROM {{schema}}.audit WHERE last = {last}"));
    both("", 0, "With no checkpoint");
    both("--checkpoint kept", 1, &format!("entries {} to {last}: cut from the end", last - 1));
    database.sql("UPDATE {schema}.audit SET body = set_byte(body, 0, 1) WHERE last = 2");
    both("", 1, "default: BROKEN at entry 2: edited");
    let found = server.sayso("audit verify --json").exits(1).json();
    assert_eq!(found[0]["broken"], json!({"kind": "edited", "first": 2, "last": 2}));

    for (text, cause) in [
        (String::new(), "holds no checkpoint"),
        ("{}".into(), "cannot read checkpoints"),
        (kept.replace("default", "another"), "does not match its signature"),
    ] {
        home.write("bad", &text);
        server.sayso("audit verify --checkpoint bad").exits(2).complains(cause);
    }
}

#[test]
fn the_log_is_queried_and_exported() {
    let server = Server::start(POLICY);
    let (admin, bot) = (server.admin(), server.caller("agent:bot"));
    let id = bot.ask(&refund(LARGE));
    server.caller("user:maria").step(&id, "approve").ok();
    server.sayso("audit --user maria --agent agent:bot --since 1h").exits(0).says("action.approved");
    server.sayso("audit --until 2020-01-01").exits(0).says("No entry matches.");
    server.sayso("audit export --since soon").exits(2).complains("must be a date");

    let log = server.audit();
    let lines = server.sayso("audit export").exits(0).out;
    let ids = lines.lines().map(|line| line.parse::<Value>().unwrap()["id"].clone());
    assert!(ids.eq(log.iter().rev().map(|entry| entry["id"].clone())));
    let csv = server
        .sayso(&format!("audit export --format csv --action {id} --event action.approved"))
        .exits(0)
        .out;
    assert!(
        csv.starts_with("id,createdAt,") && csv.lines().count() == 2 && csv.contains("\"maria\""),
        "{csv}"
    );
    let reply = admin.request(&format!("GET {AUDIT}/export")).send().unwrap();
    assert_eq!(reply.headers()["content-type"], "text/csv; charset=utf-8");
    assert_eq!(reply.text().unwrap().lines().count(), log.len() + 1);

    assert_eq!(admin.get(&format!("{AUDIT}/{}", log[1]["id"])).ok()["data"], log[1]);
    assert!(list(&admin.get(&format!("{AUDIT}/actions")).ok()["data"]).contains(&json!("action.approved")));
    for missing in ["0", "999", "-9223372036854775808", "x"] {
        admin.get(&format!("{AUDIT}/{missing}")).refused(404, "resource_not_found");
    }
    admin.get(&format!("{AUDIT}/export?page=2")).refused(400, "invalid_request");
    for route in ["1", "actions", "export"] {
        bot.get(&format!("{AUDIT}/{route}")).refused(403, "permission_denied");
        admin.get(&format!("/orgs/other/api/v1/admin/audit-logs/{route}")).refused(401, "invalid_token");
    }
}

#[test]
fn a_server_deletes_by_itself_what_it_was_told_not_to_keep() {
    let home = Home::with_policy(POLICY);
    home.serve("--keep-audit 0s").exits(2).complains("expected a duration");
    let flags = "--policy sayso.yaml --data data --keep-actions 1s --keep-audit 1s";
    let server = Server::spawn(&home, &mut home.serve(flags));
    server.caller("agent:bot").ask(&action("delete"));
    eventually("the action is gone", || list(&server.admin().get(ACTIONS).ok()["data"]).is_empty());
    eventually("the log is pruned", || server.admin().get(&format!("{AUDIT}/1")).status == 404);
    home.sayso("audit verify --data data").exits(0).says("Retention dropped entries 1 to");
}
