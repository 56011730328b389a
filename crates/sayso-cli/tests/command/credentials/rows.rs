//! Who gets in where. Every route has a row here, with a good body and records made for it alone.

use sayso::{Clock, SystemClock};
use serde_json::{Value, json};

use crate::handoffs::{HANDOFFS, handoff, presented};
use crate::shop::{ACTIONS, EVALUATION, LARGE, SMALL, START, TUPLES, question, refund};
use crate::support::{AUDIT, Http, Server, text, with};

pub(super) const ORG: &str = "/orgs/default/api/v1";

/// The status for each of: the agent whose records they are, another agent, an approver, another user,
/// the admin, another organization's admin, the admin's organization key, and a delegated token whose
/// scope has nothing to do with the records.
type Statuses = [u16; 8];

pub(super) enum Who {
    /// Without a live token it is 401.
    Tokens(Statuses),
    /// No token makes a difference.
    Public(u16),
    /// For the sessions of the approver, the other user and the admin. Any token is 401.
    Sessions([u16; 3]),
}

pub(super) struct Row {
    /// Such as `POST /api/v1/actions`.
    pub(super) route: String,
    /// JSON, or a form if it is a string.
    pub(super) body: Value,
    pub(super) who: Who,
}

const ANYONE: Statuses = [200; 8];
const ADMINS: Statuses = [403, 403, 403, 403, 200, 200, 200, 403];
/// Of a record that the other organization lacks.
const OWN_ADMINS: Statuses = [403, 403, 403, 403, 200, 404, 200, 403];
const ITSELF_AND_ADMINS: Statuses = [200, 403, 403, 403, 200, 200, 200, 403];

/// The same callers get in, and are answered with this status.
fn answered(status: u16, statuses: Statuses) -> Statuses {
    statuses.map(|usual| if usual == 200 { status } else { usual })
}

/// The same, on a path that names the organization.
fn named(mut statuses: Statuses) -> Statuses {
    statuses[5] = 401;
    statuses
}

/// The same, but an organization key is no credential here.
fn keyless(mut statuses: Statuses) -> Statuses {
    statuses[6] = 401;
    statuses
}

struct Table<'a> {
    server: &'a Server,
    admin: Http,
    bot: Http,
    /// Sets this table's names apart from those of earlier ones.
    round: usize,
    rows: Vec<Row>,
}

/// `round` is different for each call on one server.
pub(super) fn rows(server: &Server, round: usize) -> Vec<Row> {
    let mut table =
        Table { server, admin: server.admin(), bot: server.caller("agent:bot"), round, rows: Vec::new() };
    table.actions();
    table.delegation();
    table.decisions();
    table.access_requests();
    table.just_in_time();
    table.agent_api();
    table.directory();
    table.administration();
    table.oauth();
    table.mcp();
    table.console();
    table.rows
}

impl Table<'_> {
    fn add(&mut self, route: impl Into<String>, body: Value, statuses: Statuses) {
        self.rows.push(Row { route: route.into(), body, who: Who::Tokens(statuses) });
    }

    /// Routes that need no body.
    fn bare(&mut self, routes: &[&str], statuses: Statuses) {
        routes.iter().for_each(|route| self.add(*route, json!({}), statuses));
    }

    fn public(&mut self, route: impl Into<String>, body: &str, status: u16) {
        self.rows.push(Row { route: route.into(), body: body.into(), who: Who::Public(status) });
    }

    fn page(&mut self, route: impl Into<String>, form: &str, statuses: [u16; 3]) {
        self.rows.push(Row { route: route.into(), body: form.into(), who: Who::Sessions(statuses) });
    }

    fn name(&self, start: &str) -> String {
        format!("{start}{}", self.round)
    }

    fn actions(&mut self) {
        const AGENTS: Statuses = [200, 200, 403, 403, 403, 403, 401, 403];
        const ACTOR: Statuses = [200, 403, 403, 403, 403, 404, 401, 403];
        const APPROVERS: Statuses = [403, 403, 200, 403, 200, 404, 401, 403];
        let [read, approve, reject, ready, leased, consumed] =
            [LARGE, LARGE, LARGE, SMALL, SMALL, SMALL].map(|amount| self.bot.ask(&refund(amount)));
        let (leased, consumed) = (self.bot.lease(&leased), self.bot.lease(&consumed));
        self.bot.consume(&consumed).ok();
        let executor = json!({"executor": "x"});

        self.add(format!("POST {ACTIONS}"), refund(SMALL), AGENTS);
        self.add(format!("POST {ACTIONS}/simulate"), refund(SMALL), AGENTS);
        self.add(format!("POST {START}"), with(&refund(SMALL), executor.clone()), AGENTS);
        self.add(format!("POST {ACTIONS}/call"), with(&refund(SMALL), executor.clone()), AGENTS);
        self.bare(&[&format!("GET {ACTIONS}")], [200, 200, 403, 403, 200, 200, 401, 403]);
        self.bare(&[&format!("GET {ACTIONS}?agent=bot")], keyless(ITSELF_AND_ADMINS));
        self.bare(&[&format!("GET {ACTIONS}/{read}")], [200, 404, 200, 404, 200, 404, 401, 403]);
        self.bare(&[&format!("POST {ACTIONS}/{approve}/approve")], APPROVERS);
        self.add(format!("POST {ACTIONS}/{reject}/reject"), json!({"reason": "no"}), APPROVERS);
        self.bare(&[&format!("POST {ACTIONS}/{ready}/lease")], ACTOR);
        self.add(format!("POST /api/v1/leases/{leased}/consume"), executor, ACTOR);
        self.bare(&[&format!("POST /api/v1/leases/{consumed}/resume")], ACTOR);
        self.bare(&[&format!("POST /api/v1/leases/{consumed}/abandon")], ACTOR);
        self.add(format!("POST /api/v1/leases/{consumed}/receipt"), json!({"status": "succeeded"}), ACTOR);
        self.bare(&["GET /api/v1/approvals"], [200, 200, 200, 200, 200, 200, 401, 403]);
    }

    fn delegation(&mut self) {
        let grant = json!({
            "subjectAgentId": "bot", "scopes": ["refund"], "effects": ["write"], "resourceTypes": ["customer"],
            "expiresAt": SystemClock.now() + 600_000,
        });
        let from_maria = with(&grant, json!({"userId": "maria"}));
        let id = self.admin.post("/api/v1/delegations", &from_maria).ok()["delegationId"].take();
        self.add("POST /api/v1/delegations", from_maria, [403, 403, 200, 403, 200, 404, 401, 403]);
        self.bare(&["GET /api/v1/delegations"], [200, 200, 200, 200, 200, 200, 200, 403]);
        self.bare(
            &[&format!("DELETE /api/v1/delegations/{}", text(&id))],
            [403, 403, 200, 403, 200, 404, 200, 403],
        );
        self.add(format!("POST {HANDOFFS}"), handoff(self.server), [200, 403, 403, 403, 403, 403, 401, 403]);
        self.add(
            format!("POST {HANDOFFS}/verify"),
            presented(self.server),
            [200, 200, 200, 200, 200, 403, 401, 403],
        );
        self.bare(&[&format!("GET {HANDOFFS}/keys")], ANYONE);
    }

    fn decisions(&mut self) {
        let asked = question("agent:bot", "read", "customer:c1");
        for base in ["/access/v1", "/api/v1/authz/v1"] {
            for (name, statuses) in [
                ("evaluation", ANYONE),
                ("evaluations", ANYONE),
                ("search/subject", ADMINS),
                ("search/resource", ITSELF_AND_ADMINS),
                ("search/action", ITSELF_AND_ADMINS),
            ] {
                self.add(format!("POST {base}/{name}"), asked.clone(), statuses);
            }
        }
        let related = json!({"subject": "agent:bot", "subjectType": "user", "relation": "r", "object": "doc:a", "objectType": "doc"});
        for (name, statuses) in [
            ("check", ITSELF_AND_ADMINS),
            ("objects", ITSELF_AND_ADMINS),
            ("subjects", ADMINS),
            ("expand", ADMINS),
        ] {
            self.add(format!("POST /api/v1/relations/{name}"), related.clone(), statuses);
        }
        for (name, statuses) in [("check", ITSELF_AND_ADMINS), ("expand", ADMINS)] {
            self.add(format!("POST /api/v1/authz/zanzibar/{name}"), related.clone(), statuses);
            self.add(format!("POST {ORG}/zanzibar/{name}"), related.clone(), named(statuses));
        }
        self.add(
            "POST /api/v1/explain",
            json!({"subject": "agent:bot", "action": "a", "resource": "b:c"}),
            ADMINS,
        );

        let own = json!({"permission": "a.b", "permissions": ["a.b"]});
        let about_bot = with(&own, json!({"subject": {"type": "agent", "id": "bot"}}));
        for name in ["check", "check-bulk", "check-any", "check-all"] {
            self.add(format!("POST /api/v1/authz/{name}"), own.clone(), ANYONE);
            self.add(
                format!("POST /api/v1/authz/{name}"),
                about_bot.clone(),
                [200, 403, 403, 403, 200, 404, 200, 403],
            );
        }
        self.bare(&["GET /api/v1/authz/permissions"], [200, 200, 200, 200, 200, 200, 403, 200]);
    }

    fn access_requests(&mut self) {
        const REQUESTS: &str = "/access/v1/requests";
        let submission = |amount: u64| {
            let context = json!({"context": {"input": {"amount": amount + self.round as u64}}});
            let evaluation = with(&question("agent:bot", "refund", "customer:c1"), context);
            let context = &self.bot.post(EVALUATION, &evaluation).ok()["context"];
            let denial = with(&context["access_request"], json!({"evaluation_id": context["evaluation_id"]}));
            with(&evaluation, json!({"denial": denial}))
        };
        let (new, task) =
            (submission(LARGE), self.bot.post(REQUESTS, &submission(2 * LARGE)).with_status(202));
        let id = text(&task["task"]["id"]);
        // Whoever enforces a deny submits it, and any credential may evaluate.
        self.add(format!("POST {REQUESTS}"), new, [202, 202, 202, 202, 202, 400, 202, 403]);
        self.bare(&[&format!("GET {REQUESTS}/{id}")], [200, 404, 404, 404, 200, 404, 200, 404]);
        self.bare(&[&format!("POST {REQUESTS}/{id}/cancel")], [200, 404, 404, 404, 200, 404, 200, 404]);
    }

    fn just_in_time(&mut self) {
        const OWNER: Statuses = [200, 404, 403, 403, 403, 401, 401, 404];
        const READER: Statuses = [200, 404, 404, 404, 404, 401, 401, 404];
        const USERS: Statuses = [403, 403, 200, 200, 200, 401, 401, 403];
        const REVIEWERS: Statuses = [403, 403, 200, 403, 200, 401, 401, 403];
        let create = |path: &str, body: &Value, id: &str| {
            text(&self.bot.post(&format!("{ORG}/{path}"), body).with_status(201)[id]).to_owned()
        };
        let task = create("jit/task", &json!({}), "task_id");
        let asking =
            |kind| json!({"task_id": task, "authorization_details": {"type": kind, "actions": ["read"]}});
        let [granted, approve, deny] =
            ["customer", "vault", "safe"].map(|kind| create("jit/request", &asking(kind), "request_id"));
        let push = json!({"task_id": "t", "reason": "May I?", "on_behalf_of": "omar"});
        let [agreed, refused] = [(); 2].map(|()| create("agents/me/approvals", &push, "approval_token"));

        self.bare(&[&format!("POST {ORG}/jit/task")], [201, 201, 403, 403, 403, 401, 401, 201]);
        self.add(format!("POST {ORG}/jit/request"), asking("customer"), answered(201, OWNER));
        self.bare(&[&format!("GET {ORG}/jit/request/{granted}/status")], READER);
        self.bare(&[&format!("POST {ORG}/jit/request/{granted}/token")], OWNER);
        self.bare(&[&format!("GET {ORG}/jit/pending")], USERS);
        self.bare(
            &[&format!("POST {ORG}/jit/approve/{approve}"), &format!("POST {ORG}/jit/deny/{deny}")],
            REVIEWERS,
        );
        self.bare(
            &[
                &format!("POST {ORG}/jit/task/{task}/evaluate"),
                &format!("POST {ORG}/jit/task/{task}/complete"),
            ],
            OWNER,
        );

        const THE_USER_ASKED: Statuses = [403, 403, 403, 200, 403, 401, 401, 403];
        self.add(format!("POST {ORG}/agents/me/approvals"), push, [201, 403, 403, 403, 403, 401, 401, 201]);
        self.bare(&[&format!("GET {ORG}/agents/me/approvals/{agreed}/status")], READER);
        self.bare(&[&format!("GET {ORG}/approvals")], USERS);
        self.bare(&[&format!("POST {ORG}/approvals/{agreed}/approve")], THE_USER_ASKED);
        self.bare(&[&format!("POST {ORG}/approvals/{refused}/deny")], THE_USER_ASKED);
    }

    fn agent_api(&mut self) {
        let members = keyless(named(ANYONE));
        self.bare(&[&format!("GET {ORG}/agents/me")], members);
        self.add(format!("POST {ORG}/agents/ask"), json!({"action": "a.b"}), members);
        let tool = json!({"server_id": "files", "tool": "read"});
        self.add(
            format!("POST {ORG}/agents/me/mcp/authorize"),
            tool,
            [200, 200, 403, 403, 403, 401, 401, 200],
        );
        let registration = json!({"client_id": self.name("registered"), "name": "New"});
        self.add(format!("POST {ORG}/agents/register"), registration, keyless(named(ADMINS)));

        let (check, value) = (json!({"resourceType": "doc", "action": "read"}), json!({"value": 1}));
        self.add(format!("POST {ORG}/abac/check-bulk"), json!({"checks": [check]}), members);
        self.add(format!("POST {ORG}/abac/check"), check, members);
        for path in ["my-attributes", "resources/doc/a/attributes", "attribute-definitions"] {
            self.bare(&[&format!("GET {ORG}/abac/{path}")], members);
        }
        let user = self.name("described");
        self.admin.post(&format!("/api/v1/users/{user}"), &json!({})).with_status(201);
        for owner in ["resources/doc/a".to_owned(), format!("users/{user}")] {
            self.add(format!("PUT {ORG}/abac/{owner}/attributes/level"), value.clone(), named(ADMINS));
            self.bare(&[&format!("DELETE {ORG}/abac/{owner}/attributes/level")], named(ADMINS));
        }
    }

    fn directory(&mut self) {
        let (admins, agents, policies) =
            (named(ADMINS), format!("{ORG}/admin/agents"), format!("{ORG}/abac/policies"));
        let agent = self.admin.post(&agents, &json!({"name": "Spare"})).with_status(201);
        let agent = format!("{agents}/{}", text(&agent["data"]["id"]));
        self.add(format!("POST {agents}"), json!({"name": "New"}), answered(201, admins));
        self.add(format!("PUT {agent}/scopes"), json!({"scopes": ["a.b"]}), admins);
        self.bare(&[&format!("GET {agents}"), &format!("GET {agent}/scopes")], admins);
        for step in [
            "deactivate",
            "activate",
            "disable",
            "enable",
            "rotate-credentials",
            "rotate-key",
            "revoke-key",
            "token",
        ] {
            self.bare(&[&format!("POST {agent}/{step}")], admins);
        }

        let policy =
            |name: String| json!({"name": name, "effect": "deny", "resourceType": "doc", "action": "burn"});
        let made = self.admin.post(&policies, &policy(self.name("spare"))).with_status(201);
        let made = format!("{policies}/{}", made["data"]["id"]);
        self.add(format!("POST {policies}"), policy(self.name("new")), answered(201, admins));
        self.bare(&[&format!("GET {policies}"), &format!("POST {made}/toggle")], admins);
        for method in ["GET", "PUT", "PATCH", "DELETE"] {
            self.bare(&[&format!("{method} {agent}"), &format!("{method} {made}")], admins);
        }

        let (user, role) =
            (format!("/api/v1/users/{}", self.name("new")), format!("/api/v1/roles/{}", self.name("new")));
        self.add(format!("PUT {role}"), json!({"permissions": ["a.b"]}), ADMINS);
        self.bare(&[&format!("POST {user}")], answered(201, ADMINS));
        for method in ["GET", "PATCH", "DELETE"] {
            self.bare(&[&format!("{method} {user}")], ADMINS);
        }
        self.bare(&["GET /api/v1/users", "GET /api/v1/roles", &format!("DELETE {role}")], ADMINS);
        self.bare(&["GET /api/v1/settings", "PATCH /api/v1/settings"], ADMINS);
    }

    fn administration(&mut self) {
        const FIRST_ADMINS: Statuses = [403, 403, 403, 403, 200, 403, 200, 403];
        let token = self.admin.post("/api/v1/tokens", &json!({"subject": "user:omar"})).ok();
        self.bare(&["GET /api/v1/whoami"], ANYONE);
        self.bare(&["GET /api/v1/agents", "POST /api/v1/agents/kill", "POST /api/v1/agents/restore"], ADMINS);
        self.bare(&["GET /api/v1/agents/idle/inventory"], OWN_ADMINS);
        self.bare(&["POST /api/v1/agents/idle/kill", "POST /api/v1/agents/idle/restore"], OWN_ADMINS);
        self.add(format!("POST {TUPLES}"), json!({"write": ["doc:a#read@user:omar"]}), ADMINS);
        self.add("PUT /api/v1/policy", json!({"policy": {"org": "default"}, "dryRun": true}), FIRST_ADMINS);
        self.add("POST /api/v1/tokens", json!({"subject": "user:admin"}), ADMINS);
        self.bare(&[&format!("DELETE /api/v1/tokens/{}", text(&token["id"]))], OWN_ADMINS);
        self.add("POST /api/v1/orgs", json!({"slug": self.name("new")}), FIRST_ADMINS);
        self.bare(&["GET /api/v1/policy", "GET /api/v1/tokens", "GET /api/v1/orgs"], ADMINS);
        self.bare(&["GET /api/v1/keys", "POST /api/v1/keys/rotate"], ADMINS);
        self.bare(&["POST /api/v1/audit/checkpoint", "POST /api/v1/audit/verify"], ADMINS);
        for path in ["", "/1", "/actions", "/export"] {
            self.bare(&[&format!("GET {AUDIT}{path}")], named(ADMINS));
        }
        for path in ["/healthz", "/readyz", "/metrics", "/openapi.json", "/.well-known/authzen-configuration"]
        {
            self.public(format!("GET {path}"), "", 200);
        }
        self.public("GET /.well-known/authzen-configuration/elsewhere", "", 404);
    }

    fn oauth(&mut self) {
        let minted = self.admin.post(&format!("{ORG}/admin/agents/bot/token"), &json!({})).ok();
        let form = json!(format!("token={}", text(&minted["data"]["accessToken"])));
        self.add(
            format!("POST {ORG}/oauth/introspect"),
            form.clone(),
            [200, 200, 403, 403, 200, 401, 401, 200],
        );
        self.add(format!("POST {ORG}/oauth/revoke"), form, [200, 400, 400, 400, 200, 401, 401, 400]);
        self.bare(
            &[&format!("GET {ORG}/oauth/userinfo"), &format!("POST {ORG}/oauth/userinfo")],
            keyless(named(ANYONE)),
        );
        // Its proof is in the form, and no bearer token stands in for that.
        self.public(format!("POST {ORG}/oauth/token"), "grant_type=client_credentials&client_id=bot", 401);
        self.public(format!("GET {ORG}/oauth/authorize"), "", 400);
        self.public(format!("GET {ORG}/.well-known/jwks.json"), "", 200);
        self.public(format!("GET {ORG}/.well-known/oauth-authorization-server"), "", 200);
        self.public(format!("GET /.well-known/oauth-authorization-server{ORG}"), "", 200);
        self.public("GET /.well-known/oauth-protected-resource/mcp/files", "", 200);
    }

    fn mcp(&mut self) {
        const AGENTS: Statuses = [200, 200, 403, 403, 403, 403, 401, 200];
        // No server is hosted, so whoever gets in finds none.
        self.bare(&["GET /mcp/files", "POST /mcp/files", "DELETE /mcp/files"], answered(404, AGENTS));
        self.bare(&["GET /api/v1/mcp/servers/files/settings"], AGENTS);
        self.add("POST /api/v1/mcp/reach", json!({"offers": []}), AGENTS);
        let shown = json!({"tools": [{"name": "read", "inputSchema": {"type": "object"}}]});
        self.bot.post("/api/v1/mcp/servers/files/tools", &shown).ok();
        self.add("POST /api/v1/mcp/servers/files/tools", shown, keyless(ITSELF_AND_ADMINS));
        for choice in ["accept", "dismiss"] {
            self.add(format!("POST /api/v1/mcp/tools/{choice}"), json!({"tools": []}), ADMINS);
        }
        self.bare(&["GET /api/v1/mcp/servers", "POST /api/v1/mcp/check", "GET /api/v1/mcp/tools"], ADMINS);
        self.bare(&["DELETE /api/v1/mcp/servers/files/tools"], ADMINS);
    }

    fn console(&mut self) {
        const ADMIN: [u16; 3] = [403, 403, 200];
        const ADMIN_POSTS: [u16; 3] = [403, 403, 303];
        self.bare(&["POST /api/v1/console/links"], [403, 403, 200, 200, 200, 200, 403, 403]);
        self.public("GET /console/assets/console.css", "", 200);
        self.public("GET /console/sign-in", "", 401);
        self.public("POST /console/sign-in", "link=unknown", 401);
        for route in [
            "GET /console/sign-in/company",
            "GET /console/sign-in/callback",
            "POST /console/sign-in/callback",
        ] {
            self.public(route, "", 404);
        }

        for path in ["", "/", "/waiting"] {
            self.page(format!("GET /console{path}"), "", [200; 3]);
        }
        for (verdict, refused) in [("approve", 403), ("reject", 404)] {
            let id = self.bot.ask(&refund(LARGE));
            let form = format!("reason=no&digest={}", text(&self.bot.state(&id)["bindingDigest"]));
            self.page(format!("GET /console/actions/{id}"), "", [200, 404, 200]);
            self.page(format!("GET /console/actions/{id}/progress"), "", [200, 404, 200]);
            self.page(format!("POST /console/actions/{id}/{verdict}"), &form, [303, refused, 303]);
        }
        for path in
            ["activity", "activity/log", "activity/export", "agents", "agents/bot", "policies", "servers"]
        {
            self.page(format!("GET /console/{path}"), "", ADMIN);
        }
        for path in ["explorer", "explorer/who", "explorer/what"] {
            self.page(format!("GET /console/{path}"), "", ADMIN);
        }
        self.page("GET /console/servers/unknown", "", [403, 403, 404]);
        self.page("POST /console/tools", "id=files/unknown&digest=0&accept=true", [403, 403, 404]);
        for path in [
            "agents/idle/kill",
            "agents/idle/restore",
            "organization/kill",
            "organization/restore",
            "servers",
        ] {
            self.page(format!("POST /console/{path}"), "", ADMIN_POSTS);
        }
        self.page("POST /console/sign-out", "", [303; 3]);
    }
}
