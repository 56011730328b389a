//! Kill switches and inventories, over HTTP and from the command line.

use serde_json::json;

use crate::delegations::{TEAM, spend, team};
use crate::shop::{ACTIONS, LARGE, POLICY, SMALL, START, refund};
use crate::support::{Run, Server, list, text};

#[test]
fn a_kill_takes_all_that_an_agent_holds_and_outlasts_a_restart() {
    let server = Server::start(POLICY);
    let (admin, bot) = (server.admin(), server.caller("agent:bot"));
    let [waiting, leased, running] = [LARGE, SMALL, SMALL].map(|amount| bot.ask(&refund(amount)));
    bot.lease(&leased);
    bot.consume(&bot.lease(&running)).ok();
    let inventory = admin.get("/api/v1/agents/bot/inventory").ok();
    let mut kinds: Vec<_> = list(&inventory["items"]).iter().map(|item| text(&item["kind"])).collect();
    kinds.sort_unstable();
    assert_eq!(kinds, ["approval", "lease", "lease", "token"]);

    let killed = admin.post("/api/v1/agents/bot/kill", &json!({"reason": "Looping"})).ok();
    assert_eq!((&killed["killSwitch"]["reason"], &killed["running"]), (&json!("Looping"), &json!([running])));
    assert!(
        list(&killed["results"]).contains(&json!({"source": "tokens", "status": "fulfilled", "revoked": 1}))
    );
    assert_ne!(admin.state(&waiting)["status"], "pending");
    bot.get("/api/v1/whoami").refused(401, "invalid_token");

    let server = server.restart();
    let admin = server.admin();
    assert!(!admin.allows("agent:bot", "read", "customer:c1"));
    assert_eq!(admin.get("/api/v1/agents").ok()["data"][0]["killSwitch"], killed["killSwitch"]);
    for restored in [true, false] {
        assert_eq!(admin.send("POST /api/v1/agents/bot/restore", "").ok(), json!({"restored": restored}));
    }
    server.bearing(bot.token()).get("/api/v1/whoami").refused(401, "invalid_token");
    assert_eq!(server.caller("agent:bot").post(ACTIONS, &refund(SMALL)).ok()["status"], "ready");
}

#[test]
fn the_command_kills_an_agent_and_so_stops_its_delegates() {
    let server = Server::start(TEAM);
    let [maria, planner, worker] = team(&server);
    let root = maria.grant("planner", None);
    let child = planner.grant("worker", Some(&root));
    server.sayso("agents").exits(0).says("The Planner  delegate.on_behalf  active");
    server.sayso("agents inventory planner").exits(0).says(&format!("{root}  delegation  active"));

    let killed = server.sayso("agents kill agent:planner --reason Looping").exits(0);
    killed.says("Killed agent:planner.").says("delegations: 2 revoked").says("tokens: 1 revoked");
    worker.post(START, &spend(&child, 1)).refused(403, "agent_disabled");
    server.sayso("agents list").exits(0).says("killed by admin at ").says(": Looping");
    server.sayso("agents inventory planner").exits(0).says("delegation  revoked").says("It was killed");

    server.sayso("agents restore planner").exits(0).says("Restored.");
    server.sayso("agents restore planner").exits(0).says("no kill switch");
    worker.post(START, &spend(&child, 1)).refused(403, "delegation_inactive");
}

#[test]
fn one_switch_stops_all_agents_and_revokes_nothing() {
    let server = Server::start(POLICY);
    let bot = server.caller("agent:bot");
    let lease = bot.lease(&bot.ask(&refund(SMALL)));
    server.sayso("agents kill --all").exits(0).says("Every agent is stopped.");
    bot.consume(&lease).refused(403, "agent_disabled");
    assert_eq!(server.sayso("agents").exits(0).out.matches("killed with all agents").count(), 2);
    server.sayso("agents restore bot").exits(0).says("still stopped");

    assert_eq!(server.sayso("agents restore --all --json").exits(0).json(), json!({"restored": true}));
    server.sayso("agents restore --all").exits(0).says("was not set");
    bot.consume(&lease).ok();
}

#[test]
fn a_slip_kills_nobody() {
    let server = Server::start(POLICY);
    server.sayso("agents kill").exits(2).complains("<AGENT>");
    server.sayso("agents kill bot --all").exits(2).complains("cannot be used with");
    for id in ["bto", "", ".", ".."] {
        server.sayso("agents kill").arg(id).exits(2).complains("no agent has that id");
    }
    let admin = server.admin();
    admin.send("POST /api/v1/agents//kill", "").refused(404, "not_found");
    admin.post("/api/v1/agents/kill", &json!({"agentId": "bot"})).refused(400, "invalid_request");
    admin.send("POST /api/v1/agents/kill?agent=bot", "").refused(400, "invalid_request");
    assert!(admin.allows("agent:bot", "read", "customer:c1"));
}
