//! Grants, over HTTP and from the command line.

use sayso::{Clock, SystemClock};
use serde_json::{Value, json};

use crate::shop::{ACTIONS, START, action};
use crate::support::{Http, Reply, Run, Server, list, text, with};

/// Only maria is granted anything, so an agent acts on her authority or not at all.
pub(crate) const TEAM: &str = "agents:
  - {id: planner, name: The Planner, capabilities: [delegate.on_behalf]}
  - {id: worker}
  - {id: helper}
users: [{id: maria}, {id: omar}]
tuples: ['permission:customer.*#grantee@user:maria']
";

const DELEGATIONS: &str = "/api/v1/delegations";
const HOUR: i64 = 3_600_000;

fn usd(amount: u64) -> Value {
    json!({"amountMinor": amount, "currency": "USD"})
}

/// The body of a start: a refund under this grant.
pub(crate) fn spend(grant: &str, amount: u64) -> Value {
    with(&action("refund"), json!({"delegationId": grant, "spend": usd(amount), "executor": "billing"}))
}

impl Http {
    /// Asks for a grant of refunds up to 1000 for an hour, or for half of that under a parent.
    pub(crate) fn delegate(&self, agent: &str, changes: Value) -> Reply {
        let lifetime = if changes.get("parentDelegationId").is_some() { HOUR / 2 } else { HOUR };
        let usual = json!({
            "subjectAgentId": agent, "scopes": ["refund"], "effects": ["write"], "resourceTypes": ["customer"],
            "spendLimit": usd(1000), "expiresAt": SystemClock.now() + lifetime,
        });
        self.post(DELEGATIONS, &with(&usual, changes))
    }

    /// Issues the usual grant, and gives its id.
    pub(crate) fn grant(&self, agent: &str, parent: Option<&str>) -> String {
        let changes = parent.map_or(json!({}), |parent| json!({"parentDelegationId": parent}));
        text(&self.delegate(agent, changes).ok()["delegationId"]).into()
    }
}

pub(crate) fn team(server: &Server) -> [Http; 3] {
    ["user:maria", "agent:planner", "agent:worker"].map(|subject| server.caller(subject))
}

#[test]
fn a_ceiling_is_a_total_and_a_revocation_cascades() {
    let server = Server::start(TEAM);
    let [maria, planner, worker] = team(&server);
    let root = maria.grant("planner", None);
    let child = planner.grant("worker", Some(&root));
    assert_eq!(worker.post(ACTIONS, &action("refund")).ok()["status"], "denied");

    let started = worker.post(START, &spend(&child, 700)).ok();
    assert_eq!(started["action"]["actor"]["userId"], "maria");
    let refused = planner.post(START, &spend(&root, 400)).refused(403, "spend_exceeded");
    assert_eq!(refused["headroom"], json!({"remaining": 300, "currency": "USD"}));
    let grants = maria.get(DELEGATIONS).ok();
    assert_eq!(list(&grants["data"]).iter().map(|one| &one["spent"]).collect::<Vec<_>>(), [&usd(700); 2]);
    assert_eq!(list(&maria.get(&format!("{DELEGATIONS}?agent=worker")).ok()["data"]).len(), 1);
    assert_eq!(server.caller("user:omar").get(DELEGATIONS).ok(), json!({"data": []}));

    let revoke = format!("DELETE {DELEGATIONS}/{root}");
    worker.send(&revoke, "").refused(403, "forbidden");
    let running = [&started["action"]["actionId"]];
    assert_eq!(
        maria.send(&revoke, "").ok(),
        json!({"revoked": 2, "delegationIds": [root, child], "running": running})
    );
    worker.post(START, &spend(&child, 1)).refused(403, "delegation_inactive");
    assert_eq!(maria.send(&revoke, "").ok()["revoked"], 0);
}

#[test]
fn each_refusal_has_its_status() {
    let server = Server::start(TEAM);
    let [maria, planner, worker] = team(&server);
    let root = maria.grant("planner", None);
    let wider = json!({"parentDelegationId": root, "scopes": ["refund", "delete"]});
    planner.delegate("worker", wider).refused(403, "escalation");
    planner.delegate("worker", json!({"parentDelegationId": "dlg_none"})).refused(404, "unknown_delegation");
    maria.delegate("planner", json!({"audience": "elsewhere"})).refused(403, "audience_mismatch");
    maria.delegate("planner", json!({"userId": "omar"})).refused(403, "forbidden");
    maria.delegate("nobody", json!({})).refused(404, "not_found");
    worker.post(START, &spend(&root, 1)).refused(403, "delegation_mismatch");
    planner.post(START, &with(&spend(&root, 1), action("delete"))).refused(403, "outside_delegation");

    let soon = SystemClock.now() + HOUR / 4;
    let pass_on =
        |parent: &str| planner.delegate("planner", json!({"parentDelegationId": parent, "expiresAt": soon}));
    let deepest = (0..8).fold(root, |parent, _| text(&pass_on(&parent).ok()["delegationId"]).into());
    pass_on(&deepest).refused(403, "depth_exceeded");
}

#[test]
fn a_bound_that_is_misspelt_or_null_issues_nothing() {
    let server = Server::start(TEAM);
    let maria = server.caller("user:maria");
    for (member, value) in [
        ("resourceIDs", json!(["c1"])),
        ("resource_ids", json!(["c1"])),
        ("resourceIds", json!(null)),
        ("resourceIds", json!("c1")),
        ("parentDelegationId", json!(null)),
        ("userId", json!(null)),
        ("spendLimit", json!([1000, "USD"])),
        ("scopes", json!([])),
        ("expiresAt", json!("tomorrow")),
        ("expiresAt", json!(SystemClock.now() / 1000 + 3600)),
    ] {
        let refused = maria.delegate("planner", json!({member: value})).refused(400, "invalid_request");
        assert!(text(&refused["message"]).contains(member), "{refused}");
    }
    maria.get(&format!("{DELEGATIONS}?agentId=planner")).refused(400, "invalid_request");
    assert_eq!(maria.get(DELEGATIONS).ok(), json!({"data": []}));
}

#[test]
fn a_grant_and_its_spend_outlast_a_restart_on_another_port() {
    let server = Server::start(TEAM);
    let [maria, planner, _] = team(&server);
    let root = maria.delegate("planner", json!({})).ok();
    let id = text(&root["delegationId"]);
    planner.post(START, &spend(id, 600)).ok();

    let server = server.restart();
    let [maria, planner, _] = team(&server);
    assert_eq!(root["audience"], "sayso");
    maria.delegate("planner", json!({"audience": root["audience"]})).ok();
    planner.post(START, &spend(id, 401)).refused(403, "spend_exceeded");
    assert_eq!(planner.post(START, &spend(id, 400)).ok()["status"], "running");
}

#[test]
fn the_command_issues_draws_and_revokes() {
    let server = Server::start(TEAM);
    let [maria, planner, worker] = team(&server);
    server.sayso("delegations").exits(0).says("There are no grants.");
    let line =
        |rest: &str| format!("delegations create {rest} --action refund --effect write --type customer");
    let create = |by, rest: &str| server.sayso_as(by, &line(rest)).exits(0).out.trim().to_owned();
    let root = create(&maria, "agent:planner --spend 1000 --currency USD --expires 8h");
    let under = format!("--parent {root} --currency USD --expires 1h");
    let first = create(&planner, &format!("worker {under} --spend 500 --id c1 --id c2"));
    let second = create(&planner, &format!("helper {under} --spend 0"));
    let wider = line(&format!("worker {under} --spend 1001"));
    server.sayso_as(&planner, &wider).exits(2).complains("`spendLimit`");
    server.sayso_as(&maria, &line("planner --expires 1h --spend 5")).exits(2).complains("--currency");
    let started = worker.post(START, &spend(&first, 300)).ok();
    let started = text(&started["action"]["actionId"]);

    let drawn = server.sayso("delegations").exits(0).out;
    let timeless: Vec<_> = drawn.lines().map(|line| line.split("; until ").next().unwrap()).collect();
    let expected = format!(
        "{root}  user:maria → agent:planner
│  refund on customer (any id); effects: write
│  spent 300 of 1000 minor units of USD
├─ {first}  agent:planner → agent:worker for user:maria
│     refund on customer (c1, c2); effects: write
│     spent 300 of 500 minor units of USD
└─ {second}  agent:planner → agent:helper for user:maria
      refund on customer (any id); effects: write
      spent 0 of 0 minor units of USD"
    );
    assert_eq!(timeless.join("\n"), expected);
    assert!(server.sayso_as(&worker, "delegations").exits(0).out.starts_with(&first));
    assert_eq!(
        server.sayso("delegations --agent helper --json").exits(0).json()["data"][0]["delegationId"],
        second
    );
    let card = server.sayso(&format!("actions show {started}")).exits(0);
    card.says("for user     maria").says(&first).says("300 minor units of USD");

    let revoke = format!("delegations revoke {root}");
    server.sayso_as(&maria, &revoke).exits(0).says("Revoked it and 2 below it.").says(started);
    server.sayso_as(&maria, &revoke).exits(0).says("revoked already");
    assert_eq!(server.sayso("delegations").exits(0).out.matches("; revoked ").count(), 3);

    let for_maria = create(&server.admin(), "planner --user user:maria --expires 1h");
    let drawn = server.sayso("delegations").exits(0).says("may not spend");
    drawn.says(&format!("{for_maria}  user:admin → agent:planner for user:maria"));
}
