//! Every route, against every kind of credential.

use sayso::{Clock, SystemClock};
use serde_json::{Value, json};

use crate::handoffs::{HANDOFFS, handoff, presented};
use crate::shop::{ACTIONS, LARGE, POLICY, SMALL, START, TUPLES, question, refund};
use crate::support::{AUDIT, Http, Reply, Server, eventually, text, with};

/// Each route with a good body, on records made for it alone, and the status for: the action's
/// agent, another agent, an approver, another user, the admin, and another organization's admin.
fn table(server: &Server, bot: &Http) -> Vec<(String, Value, [u16; 6])> {
    const ANYONE: [u16; 6] = [200; 6];
    const AGENTS: [u16; 6] = [200, 200, 403, 403, 403, 403];
    const ADMINS: [u16; 6] = [403, 403, 403, 403, 200, 200];
    const ACTOR: [u16; 6] = [200, 403, 403, 403, 403, 404];
    const APPROVERS: [u16; 6] = [403, 403, 200, 403, 200, 404];
    const ITSELF_AND_ADMINS: [u16; 6] = [200, 403, 403, 403, 200, 200];

    let [read, approve, reject, ready, leased, consumed] =
        [LARGE, LARGE, LARGE, SMALL, SMALL, SMALL].map(|amount| bot.ask(&refund(amount)));
    let (leased, consumed) = (bot.lease(&leased), bot.lease(&consumed));
    bot.consume(&consumed).ok();
    let token = server.admin().post("/api/v1/tokens", &json!({"subject": "user:omar"})).ok();
    let (none, asked) = (|| json!({}), question("agent:bot", "read", "customer:c1"));
    let policy = server.admin().get("/api/v1/policy").ok();
    let related = json!({"subject": "agent:bot", "subjectType": "user", "relation": "r", "object": "doc:a", "objectType": "doc"});
    let executor = json!({"executor": "x"});

    let mut table = vec![
        (format!("POST {ACTIONS}"), refund(SMALL), AGENTS),
        (format!("POST {ACTIONS}/simulate"), refund(SMALL), AGENTS),
        (format!("POST {START}"), with(&refund(SMALL), executor.clone()), AGENTS),
        (format!("GET {ACTIONS}"), none(), [200, 200, 403, 403, 200, 200]),
        (format!("GET {ACTIONS}?agent=bot"), none(), ITSELF_AND_ADMINS),
        (format!("GET {ACTIONS}/{read}"), none(), [200, 404, 200, 404, 200, 404]),
        (format!("POST {ACTIONS}/{approve}/approve"), none(), APPROVERS),
        (format!("POST {ACTIONS}/{reject}/reject"), json!({"reason": "no"}), APPROVERS),
        (format!("POST {ACTIONS}/{ready}/lease"), none(), ACTOR),
        (format!("POST /api/v1/leases/{leased}/consume"), executor, ACTOR),
        (format!("POST /api/v1/leases/{consumed}/receipt"), json!({"status": "succeeded"}), ACTOR),
        ("GET /api/v1/approvals".into(), none(), ANYONE),
        ("GET /api/v1/whoami".into(), none(), ANYONE),
        ("GET /api/v1/delegations".into(), none(), ANYONE),
        ("DELETE /api/v1/delegations/dlg_none".into(), none(), [404; 6]),
        ("GET /api/v1/agents".into(), none(), ADMINS),
        ("GET /api/v1/agents/bot/inventory".into(), none(), [403, 403, 403, 403, 200, 404]),
        ("POST /api/v1/agents/nobody/kill".into(), none(), [403, 403, 403, 403, 404, 404]),
        ("POST /api/v1/agents/bot/restore".into(), none(), [403, 403, 403, 403, 200, 404]),
        ("POST /api/v1/agents/kill".into(), none(), ADMINS),
        ("POST /api/v1/agents/restore".into(), none(), ADMINS),
        (format!("POST {HANDOFFS}"), handoff(server), [200, 403, 403, 403, 403, 403]),
        (format!("POST {HANDOFFS}/verify"), presented(server), [200, 200, 200, 200, 200, 403]),
        (format!("GET {HANDOFFS}/keys"), none(), ANYONE),
        (
            "POST /api/v1/explain".into(),
            json!({"subject": "agent:bot", "action": "a", "resource": "b:c"}),
            ADMINS,
        ),
        ("POST /api/v1/relations/check".into(), related.clone(), ITSELF_AND_ADMINS),
        ("POST /api/v1/relations/objects".into(), related.clone(), ITSELF_AND_ADMINS),
        ("POST /api/v1/relations/subjects".into(), related.clone(), ADMINS),
        ("POST /api/v1/relations/expand".into(), related, ADMINS),
        (format!("POST {TUPLES}"), json!({"write": ["doc:a#read@user:omar"]}), ADMINS),
        ("GET /api/v1/policy".into(), none(), ADMINS),
        ("PUT /api/v1/policy".into(), json!({"policy": policy}), [403, 403, 403, 403, 200, 403]),
        ("GET /api/v1/tokens".into(), none(), ADMINS),
        ("POST /api/v1/tokens".into(), json!({"subject": "user:admin"}), ADMINS),
        (format!("DELETE /api/v1/tokens/{}", text(&token["id"])), none(), [403, 403, 403, 403, 200, 404]),
        ("GET /api/v1/orgs".into(), none(), ADMINS),
        ("POST /api/v1/orgs".into(), json!({"slug": "gamma"}), [403, 403, 403, 403, 200, 403]),
        (format!("GET {AUDIT}"), none(), [403, 403, 403, 403, 200, 401]),
    ];
    for base in ["/access/v1", "/api/v1/authz/v1"] {
        let operations = [
            ("evaluation", ANYONE),
            ("evaluations", ANYONE),
            ("search/subject", ADMINS),
            ("search/resource", ITSELF_AND_ADMINS),
            ("search/action", ITSELF_AND_ADMINS),
        ];
        table.extend(
            operations.map(|(name, statuses)| (format!("POST {base}/{name}"), asked.clone(), statuses)),
        );
    }
    table
}

fn mint(server: &Server, request: Value) -> (Http, String) {
    let token = server.admin().post("/api/v1/tokens", &request).ok();
    (server.bearing(text(&token["token"])), text(&token["id"]).into())
}

fn second_organization(server: &Server) -> Http {
    server.bearing(text(&server.admin().post("/api/v1/orgs", &json!({"slug": "beta"})).ok()["token"]))
}

#[test]
fn each_caller_may_do_its_own_part_alone() {
    let server = Server::start(POLICY);
    let subjects = ["agent:bot", "agent:other", "user:maria", "user:omar", "user:admin"];
    let mut callers: Vec<_> = subjects.map(|subject| server.caller(subject)).into();
    callers.push(second_organization(&server));
    for (column, caller) in callers.iter().enumerate() {
        for (route, body, statuses) in table(&server, &callers[0]) {
            let reply = caller.send(&route, body.to_string());
            assert_eq!(reply.status, statuses[column], "column {column}, {route}: {}", reply.body);
        }
    }
}

#[test]
fn a_token_that_is_missing_or_dead_opens_no_route() {
    let server = Server::start(&POLICY.replace("{id: omar}", "{id: omar}, {id: gone, admin: true}"));
    let (revoked, id) = mint(&server, json!({"subject": "user:admin"}));
    let (expired, _) = mint(&server, json!({"subject": "user:admin", "expiresAt": SystemClock.now() + 2000}));
    let gone = server.caller("user:gone");
    revoked.get("/api/v1/tokens").ok();
    server.admin().send(&format!("DELETE /api/v1/tokens/{id}"), "").ok();
    revoked.get("/api/v1/whoami").refused(401, "invalid_token");
    server.home.write("sayso.yaml", POLICY);
    for caller in [&expired, &gone] {
        eventually("the token is dead", || caller.get("/api/v1/whoami").status == 401);
    }

    let table = table(&server, &server.caller("agent:bot"));
    let before = server.audit();
    for caller in
        [server.anonymous(), server.bearing("usk_unknown"), server.bearing(&id), revoked, expired, gone]
    {
        for (route, body, _) in &table {
            let reply = caller.send(route, body.to_string());
            assert_eq!(reply.status, 401, "{route}: {}", reply.body);
            assert_eq!(reply.headers["www-authenticate"], "Bearer");
        }
    }
    assert_eq!(server.audit(), before);
    for open in ["/healthz", "/readyz", "/.well-known/authzen-configuration"] {
        server.anonymous().get(open).ok();
    }
}

#[test]
fn a_token_counts_only_as_the_one_bearer_header() {
    let server = Server::start(POLICY);
    let (token, whoami) = (server.admin().token().to_owned(), "GET /api/v1/whoami");
    let with_header =
        |value: String| Reply::to(server.anonymous().request(whoami).header("authorization", value));
    assert_eq!(
        with_header(format!("bEARER {token}")).ok(),
        json!({"subject": "user:admin", "org": "default"})
    );
    for value in [token.clone(), format!("Basic {token}"), "Bearer".into(), format!("Bearer {token}0")] {
        with_header(value).refused(401, "invalid_token");
    }
    Reply::to(server.admin().request(whoami).bearer_auth(&token)).refused(401, "invalid_token");
    server.anonymous().get(&format!("/api/v1/whoami?access_token={token}")).refused(401, "invalid_token");
}

#[test]
fn scopes_narrow_and_never_widen() {
    let server = Server::start(POLICY);
    let scoped = |subject, scope| mint(&server, json!({"subject": subject, "scopes": [scope]})).0;
    let (asking, reading) = (scoped("agent:bot", "actions.request"), scoped("user:admin", "actions.read"));
    asking.step(&asking.ask(&refund(SMALL)), "lease").refused(403, "forbidden");
    asking.post(START, &with(&refund(SMALL), json!({"executor": "x"}))).refused(403, "forbidden");
    reading.step(&asking.ask(&refund(LARGE)), "approve").refused(403, "forbidden");
    for caller in [reading, scoped("agent:bot", "admin")] {
        caller.post("/api/v1/tokens", &json!({"subject": "user:admin"})).refused(403, "forbidden");
    }
}

#[test]
fn a_namesake_in_another_organization_shares_nothing() {
    let server = Server::start(POLICY);
    let (bot, beta) = (server.caller("agent:bot"), second_organization(&server));
    beta.send("PUT /api/v1/policy", r#"{"policy": {"agents": [{"id": "bot"}]}}"#).ok();
    let namesake =
        server.bearing(text(&beta.post("/api/v1/tokens", &json!({"subject": "agent:bot"})).ok()["token"]));
    let id = bot.ask(&refund(SMALL));
    namesake.consume(&bot.lease(&id)).refused(404, "unknown_lease");
    namesake.get(&format!("{ACTIONS}/{id}")).refused(404, "unknown_action");
    assert!(
        bot.allows("agent:bot", "read", "customer:c1")
            && !namesake.allows("agent:bot", "read", "customer:c1")
    );
    assert_eq!(beta.get(ACTIONS).ok(), json!({"data": []}));
    assert!(!beta.get("/api/v1/orgs").ok().to_string().contains("default"));
}
