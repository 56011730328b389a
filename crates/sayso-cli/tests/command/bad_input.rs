//! Bad input gets a 4xx that names the cause, and changes nothing.

use std::io::Cursor;

use reqwest::blocking::Body;
use serde_json::Value;

use crate::shop::{ACTIONS, LARGE, POLICY, SMALL, refund};
use crate::support::{AUDIT, Http, Reply, Server};

/// A server with an action at each stage, on which a request that slipped through would show.
struct Scene {
    server: Server,
    bot: Http,
    pending: String,
    ready: String,
    leased: String,
    consumed: String,
}

impl Scene {
    fn new() -> Self {
        let server = Server::start(POLICY);
        let bot = server.caller("agent:bot");
        let [pending, ready, leased, consumed] = [LARGE, SMALL, SMALL, SMALL].map(|it| bot.ask(&refund(it)));
        let (leased, consumed) = (bot.lease(&leased), bot.lease(&consumed));
        bot.consume(&consumed).ok();
        Self { server, bot, pending, ready, leased, consumed }
    }

    /// Each route that takes a body, with a caller and the members of a body that it would accept.
    fn routes(&self) -> Vec<(Http, String, String)> {
        let Self { server, bot, pending, ready, leased, consumed } = self;
        let (admin, request) = (&server.admin(), format!("{ACTION}, {RESOURCE}, {EFFECTS}"));
        let routes = [
            (bot, "POST /api/v1/actions".into(), &*request),
            (bot, "POST /api/v1/actions/simulate".into(), &request),
            (bot, "POST /api/v1/actions/start".into(), &format!(r#"{request}, "executor": "x""#)),
            (admin, format!("POST /api/v1/actions/{pending}/approve"), r#""state": 1"#),
            (admin, format!("POST /api/v1/actions/{pending}/reject"), r#""reason": "no""#),
            (bot, format!("POST /api/v1/actions/{ready}/lease"), ""),
            (bot, format!("POST /api/v1/leases/{leased}/consume"), r#""executor": "x""#),
            (bot, format!("POST /api/v1/leases/{consumed}/receipt"), r#""status": "succeeded""#),
            (admin, "POST /api/v1/tuples".into(), r#""write": ["doc:a#read@user:omar"]"#),
            (admin, "PUT /api/v1/policy".into(), r#""policy": {}"#),
            (admin, "POST /api/v1/tokens".into(), r#""subject": "agent:bot""#),
            (admin, "POST /api/v1/orgs".into(), r#""slug": "beta""#),
            (
                admin,
                "POST /api/v1/explain".into(),
                r#""subject": "agent:bot", "action": "a", "resource": "b:c""#,
            ),
            (admin, "POST /api/v1/relations/expand".into(), r#""object": "doc:a", "relation": "read""#),
        ];
        routes.map(|(caller, route, members)| (caller.clone(), route, members.into())).into()
    }

    /// Runs the cases, then asserts that each was refused for its cause and that nothing changed.
    fn refuses(&self, cases: impl FnOnce(&mut Cases)) {
        let everything = || -> Vec<Value> {
            let paths = [ACTIONS, "/api/v1/policy", "/api/v1/tokens", "/api/v1/orgs", AUDIT];
            paths.map(|path| self.server.admin().get(path).ok()).into()
        };
        let (before, mut wrong) = (everything(), Cases(Vec::new()));
        cases(&mut wrong);
        assert!(wrong.0.is_empty(), "{}", wrong.0.join("\n"));
        assert_eq!(everything(), before);
    }
}

/// The cases that went wrong.
struct Cases(Vec<String>);

impl Cases {
    fn expect(&mut self, what: &str, reply: Reply, status: u16, cause: &str) {
        let message = reply.body["message"].as_str().or(reply.body.as_str()).unwrap_or_default();
        if reply.status != status || !message.contains(cause) {
            let body = reply.body.to_string();
            self.0.push(format!("{what:.200}: wanted {status} {cause}, got {} {body:.300}", reply.status));
        }
    }

    fn invalid(&mut self, caller: &Http, route: &str, body: &str, cause: &str) {
        self.expect(&format!("{route} {body}"), caller.send(route, body.to_owned()), 400, cause);
    }
}

const ACTION: &str = r#""action": "read""#;
const RESOURCE: &str = r#""resource": {"type": "customer", "id": "c1"}"#;
const EFFECTS: &str = r#""effects": []"#;

fn nested(depth: usize) -> String {
    "[".repeat(depth) + &"]".repeat(depth)
}

#[test]
fn malformed_bodies_on_every_route() {
    let scene = Scene::new();
    scene.refuses(|cases| {
        for (caller, route, members) in scene.routes() {
            let comma = if members.is_empty() { "" } else { "," };
            for (body, cause) in [
                (format!("{{{members}"), "not valid JSON"),
                (format!("{{{members}}} {{}}"), "not valid JSON"),
                (format!("[{{{members}}}]"), "JSON object"),
                ("null".into(), "JSON object"),
                ("[".repeat(100_000), "JSON object"),
                (format!(r#"{{{members}{comma} "surprise": 1}}"#), "`surprise`"),
                (format!(r#"{{{members}{comma} "\ud800": 1}}"#), "surrogate"),
            ] {
                cases.invalid(&caller, &route, &body, cause);
            }
            if !members.is_empty() {
                cases.invalid(&caller, &route, &format!("{{{members}, {members}}}"), "duplicate");
            }
            cases.expect(&route, caller.send(&route, &b"{\"\xff\": 1}"[..]), 400, "UTF-8");
            // Whoever sends this believes that nothing will happen.
            cases.invalid(&caller, &format!("{route}?dryRun=true"), &format!("{{{members}}}"), "`dryRun`");
        }
    });
}

#[test]
fn bad_members_of_an_action() {
    let scene = Scene::new();
    let (long, deep) = (format!(r#""{}""#, "x".repeat(3000)), nested(100_000));
    let table = [
        ("action", "7", "`action`"),
        ("action", r#""""#, "`action.name` is empty"),
        ("action", &long, "longer than"),
        ("resource", r#""customer:c1""#, "`resource`"),
        ("resource", r#"["customer", "c1"]"#, "expected an object"),
        ("resource", r#"{"type": "customer"}"#, "`id`"),
        ("resource", r#"{"type": "customer", "id": 1}"#, "`resource.id`"),
        ("resource", r#"{"type": "customer", "id": "c1", "id": "c2"}"#, "duplicate"),
        ("resource", r#"{"type": "customer", "id": "c1", "owner": "me"}"#, "`owner`"),
        ("effects", r#""read""#, "`effects`"),
        ("effects", r#"["transfer"]"#, "needs a `spend`"),
        ("input", r#"{"amount": 9000, "amount": 1}"#, "duplicate key `amount`"),
        ("input", r#"{"a": [{"b": 1, "\u0062": 2}]}"#, "duplicate key `b`"),
        ("input", r#""\ud800""#, "surrogate"),
        ("input", r#""\udc00x""#, "surrogate"),
        ("input", "9007199254740992", "2^53"),
        ("input", "-123456789012345678901234567890", "2^53"),
        ("input", "1e999", "out of range"),
        ("input", "NaN", "not valid JSON"),
        ("input", &nested(65), "nested"),
        ("input", &deep, "nested"),
        ("context", "[]", "`context`"),
        ("spend", r#"[100, "USD"]"#, "`spend`"),
        ("spend", r#"{"amountMinor": -1, "currency": "USD"}"#, "`spend.amountMinor`"),
        ("spend", r#"{"amountMinor": 1.5, "currency": "USD"}"#, "`spend.amountMinor`"),
        ("spend", r#"{"amountMinor": 9007199254740992, "currency": "USD"}"#, "2^53"),
        ("spend", r#"{"amountMinor": 1, "currency": "usd"}"#, "`spend.currency`"),
        ("expiresAt", r#""tomorrow""#, "`expiresAt`"),
        ("idempotencyKey", "17", "`idempotencyKey`"),
        ("idempotency_key", r#""k""#, "`idempotencyKey`"),
        ("actor", r#"{"agentId": "other"}"#, "`actor`"),
    ];
    scene.refuses(|cases| {
        for (route, more) in [("", ""), ("/simulate", ""), ("/start", r#", "executor": "x""#)] {
            for (name, value, cause) in table {
                let rest = [ACTION, RESOURCE, EFFECTS].into_iter();
                let rest: Vec<_> =
                    rest.filter(|member| !member.starts_with(&format!("\"{name}\""))).collect();
                let body = format!(r#"{{"{name}": {value}, {}{more}}}"#, rest.join(", "));
                cases.invalid(&scene.bot, &format!("POST {ACTIONS}{route}"), &body, cause);
            }
        }
        for executor in
            ["", r#", "executor": 1"#, r#", "executor": " ""#, r#", "executor": "a", "executor": "b""#]
        {
            let body = format!("{{{ACTION}, {RESOURCE}, {EFFECTS}{executor}}}");
            cases.invalid(&scene.bot, "POST /api/v1/actions/start", &body, "`executor`");
        }
    });
}

#[test]
fn bad_members_elsewhere() {
    let scene = Scene::new();
    let routes = scene.routes();
    scene.refuses(|cases| {
        for (end, body, cause) in [
            ("approve", r#"{"approvedUntil": 1}"#, "`approvedUntil`"),
            ("approve", r#"{"approvedUntil": "1h"}"#, "`approvedUntil`"),
            ("approve", r#"{"approvedBy": "maria"}"#, "`approvedBy`"),
            ("reject", "", "`reason`"),
            ("reject", r#"{"reason": "  "}"#, "`reason`"),
            ("consume", "", "`executor`"),
            ("consume", r#"{"executor": "x", "input": {"amount": 1, "amount": 2000}}"#, "duplicate"),
            ("receipt", "{}", "`status`"),
            ("receipt", r#"{"status": "done"}"#, "`status`"),
            ("receipt", r#"{"status": "succeeded", "error": "x"}"#, "`error`"),
            ("receipt", r#"{"status": "succeeded", "resultDigest": "abc"}"#, "`resultDigest`"),
            ("receipt", r#"{"status": "succeeded", "costs": [[1, "USD"]]}"#, "`costs[0]`"),
            ("tuples", r#"{"write": "doc:a#read@user:omar"}"#, "`write`"),
            ("tuples", r#"{"write": ["doc:a#read@user:omar", "nonsense"]}"#, "`write[1]`"),
            ("tuples", r#"{"write": ["doc:a#r@user:omar"], "delete": ["doc:a#r@user:omar"]}"#, "both"),
            ("policy", "", "`policy`"),
            ("policy", r#"{"policy": []}"#, "`policy`"),
            ("policy", r#"{"policy": null}"#, "`policy`"),
            ("policy", r#"{"policy": {"agents": [["bot"]]}}"#, "`policy.agents[0]`"),
            ("policy", r#"{"policy": {"polices": []}}"#, "`polices`"),
            (
                "policy",
                r#"{"policy": {"policies": [{"name": "p", "effect": "deny", "when": "1 +"}]}}"#,
                "when",
            ),
            ("tokens", r#"{"subject": "bot"}"#, "`subject`"),
            ("tokens", r#"{"subject": "group:finance"}"#, "`group`"),
            ("tokens", r#"{"subject": "agent:bot", "expiresAt": 1}"#, "`expiresAt`"),
            ("orgs", r#"{"slug": "../beta"}"#, "organization"),
            ("expand", r#"{"relation": "read"}"#, "`object`"),
            ("expand", r#"{"relation": "read", "object": "doc:a", "limit": 0}"#, "`limit`"),
        ] {
            let (caller, route, _) = routes.iter().find(|(_, route, _)| route.ends_with(end)).unwrap();
            cases.invalid(caller, route, body, cause);
        }
        let subject = r#""subject": {"type": "agent", "id": "bot"}, "action": {"name": "read"}"#;
        for operation in ["evaluation", "evaluations", "search/action"] {
            for (member, cause) in [
                (subject, "duplicate"),
                (r#""context": {"input": {"amount": 9000, "amount": 1}}"#, "duplicate"),
                (r#""context": {"a": "\ud800"}"#, "surrogate"),
                (r#""context": {"a": 123456789012345678901234567890}"#, "2^53"),
                (&format!(r#""context": {{"a": {}}}"#, nested(100_000)), "nested"),
                (r#""context": 1"#, "`context`"),
            ] {
                let body = format!("{{{subject}, {RESOURCE}, {member}}}");
                cases.invalid(&scene.bot, &format!("POST /access/v1/{operation}"), &body, cause);
            }
        }
    });
}

#[test]
fn bad_query_strings_ids_and_routes() {
    let scene = Scene::new();
    let (admin, one) = (scene.server.admin(), format!("{ACTIONS}/{}", scene.pending));
    scene.refuses(|cases| {
        for (path, query, cause) in [
            (&*one, "wait=-1", "wait"),
            (&one, "wait=soon", "wait"),
            (&one, "wait=NaN", "wait"),
            (&one, "wait=1&wait=2", "wait"),
            (&one, "wiat=1", "`wiat`"),
            (ACTIONS, "limit=0", "limit"),
            (ACTIONS, "limit=99999999999999999999999", "limit"),
            (ACTIONS, "status=done", "status"),
            (ACTIONS, "after=x", "after"),
            (ACTIONS, "agent=%00", "agent"),
            ("/api/v1/approvals", "limit=-1", "limit"),
            ("/api/v1/tokens", "subject=agent:bot", "`subject`"),
            ("/api/v1/policy", "org=beta", "`org`"),
            (AUDIT, "page=0", "page"),
            (AUDIT, "startDate=yesterday", "startDate"),
            (AUDIT, "event=x", "`event`"),
        ] {
            cases.invalid(&admin, &format!("GET {path}?{query}"), "", cause);
        }
        let near = [format!("{}%00", scene.ready), format!("{}%20", scene.ready), scene.ready.to_uppercase()];
        let odd = ["%25", "a%2Fb", "..%2Ftokens", "'%20OR%201=1", "%F0%9F%98%80", &"x".repeat(5000)];
        for id in odd.into_iter().chain(near.iter().map(String::as_str)) {
            cases.expect(id, admin.get(&format!("{ACTIONS}/{id}")), 404, "no action");
            cases.expect(id, scene.bot.step(id, "lease"), 404, "no action");
            cases.expect(id, scene.bot.consume(id), 404, "no lease");
            cases.expect(id, admin.send(&format!("DELETE /api/v1/tokens/{id}"), ""), 404, "no token");
        }
        cases.invalid(&admin, "GET /api/v1/actions/%ff", "", "UTF-8");
        cases.expect("no route", admin.get("/api/v1/nothing"), 404, "no such route");
        cases.expect(
            "a lease by GET",
            scene.bot.get(&format!("{ACTIONS}/{}/lease", scene.ready)),
            405,
            "method",
        );
    });
}

#[test]
fn a_client_that_is_still_sending_learns_why_it_is_refused() {
    let scene = Scene::new();
    let body =
        |bytes: usize| format!(r#"{{{ACTION}, {RESOURCE}, {EFFECTS}, "input": "{}"}}"#, "x".repeat(bytes));
    scene.refuses(|cases| {
        for (caller, route, status, cause) in [
            (&scene.bot, "POST /api/v1/actions", 413, "larger than"),
            (&scene.bot, "POST /access/v1/evaluation", 413, "larger than"),
            (&scene.bot, "POST /api/v1/tuples", 403, "admin"),
            (&scene.bot, "POST /api/v1/nothing", 404, "no such route"),
            (&scene.server.anonymous(), "PUT /api/v1/policy", 401, "Bearer"),
            (&scene.server.anonymous(), "POST /access/v1/evaluation", 401, "Bearer"),
        ] {
            cases.expect(route, caller.send(route, body(20 << 20)), status, cause);
        }
        let chunked = Body::new(Cursor::new(body(9 << 20)));
        cases.expect("chunked", scene.bot.send("POST /api/v1/actions", chunked), 413, "larger than");
        cases.invalid(&scene.bot, "POST /api/v1/actions", &body(4 << 20), "the action is larger than");
    });
}
