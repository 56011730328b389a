//! AuthZEN, beyond what certification asks.

use serde_json::{Value, json};

use crate::shop::{EVALUATION, POLICY, TUPLES, entity, question};
use crate::support::{Http, Reply, Server, list, text, with};

const BATCH: &str = "/access/v1/evaluations";

fn allowed() -> Value {
    question("agent:bot", "read", "customer:c1")
}

fn denied() -> Value {
    question("agent:bot", "delete", "customer:c1")
}

fn decisions(answer: &Value) -> Vec<bool> {
    list(&answer["evaluations"]).iter().map(|slot| slot["decision"].as_bool().unwrap()).collect()
}

fn batch(http: &Http, semantic: &str, items: &[&Value]) -> Reply {
    http.post(BATCH, &json!({"options": {"evaluations_semantic": semantic}, "evaluations": items}))
}

/// Other servers have demanded optional members, and refused the batch modes.
#[test]
fn optional_members_are_optional_and_a_batch_stops_where_it_is_told() {
    let server = Server::start(POLICY);
    let (bot, yes, no, bad) = (server.caller("agent:bot"), &allowed(), &denied(), &json!({}));
    assert_eq!(bot.post(EVALUATION, yes).ok(), json!({"decision": true}));
    for (semantic, items, expected) in [
        ("deny_on_first_deny", [yes, no, yes], &[true, false][..]),
        ("deny_on_first_deny", [yes, bad, yes], &[true, false]),
        ("deny_on_first_deny", [yes, yes, yes], &[true, true, true]),
        ("permit_on_first_permit", [no, yes, no], &[false, true]),
        ("permit_on_first_permit", [bad, no, no], &[false, false, false]),
        ("execute_all", [no, yes, bad], &[false, true, false]),
    ] {
        assert_eq!(decisions(&batch(&bot, semantic, &items).ok()), expected, "{semantic}");
    }
    assert!(text(&batch(&bot, "all", &[yes]).with_status(400)).contains("evaluations_semantic"));
}

#[test]
fn a_bad_item_fails_alone_and_never_inherits_an_allow() {
    let server = Server::start(POLICY);
    let defaults = allowed().to_string();
    for item in [
        "null",
        "7",
        "[]",
        r#"{"subject": "bot"}"#,
        r#"{"subject": ["agent", "bot"]}"#,
        r#"{"subject": {"type": "agent"}}"#,
        r#"{"subject": {"type": "robot", "id": "bot"}}"#,
        r#"{"resource": {"type": "customer", "id": ""}}"#,
        r#"{"resource": {"type": "customer", "id": "\ud800"}}"#,
        r#"{"action": {"name": "delete", "name": "read"}}"#,
        r#"{"context": {"a": 1, "a": 2}}"#,
        r#"{"context": {"a": 9007199254740993}}"#,
        r#"{"context": {"a": 123456789012345678901234}}"#,
    ] {
        let body =
            format!(r#"{{"evaluations": [{{}}, {item}, {{}}], {}"#, defaults.strip_prefix('{').unwrap());
        let answer = server.admin().send(&format!("POST {BATCH}"), body).ok();
        assert_eq!(decisions(&answer), [true, false, true], "{item}");
        let error = &answer["evaluations"][1]["context"]["error"];
        assert!(error["status"] == 400 && error["message"].is_string(), "{item}: {error}");
    }
    let long = r#""context": {"a": 123456789012345678901234}"#;
    for body in
        [format!(r#"{{{long}, "evaluations": [{{}}]}}"#), format!(r#"{{"evaluations": [{{}}], {long}}}"#)]
    {
        assert!(text(&server.admin().send(&format!("POST {BATCH}"), body).with_status(400)).contains("2^53"));
    }
}

#[test]
fn a_batch_has_a_hundred_items_at_most_and_merges_nothing() {
    let server = Server::start(POLICY);
    let admin = server.admin();
    assert_eq!(decisions(&batch(&admin, "execute_all", &[&allowed(); 100]).ok()), [true; 100]);
    assert!(text(&batch(&admin, "execute_all", &[&allowed(); 101]).with_status(400)).contains("at most 100"));

    let small = json!({"context": {"input": {"amount": 1}}, "evaluations": [{}, {"context": {"other": 1}}]});
    let answer = admin.post(BATCH, &with(&question("agent:bot", "refund", "customer:c1"), small)).ok();
    assert_eq!(decisions(&answer), [true, false]);
    assert_eq!(answer["evaluations"][1]["context"]["reason"], "approval_required");
}

#[test]
fn refusals_carry_the_request_id_in_each_familys_own_shape() {
    let server = Server::start(POLICY);
    for (caller, route, status) in [
        (server.anonymous(), "POST /access/v1/evaluation", 401),
        (server.admin(), "POST /access/v1/evaluation", 400),
        (server.admin(), "GET /access/v1/evaluation", 405),
        (server.admin(), "POST /access/v1/nothing", 404),
        (server.admin(), "POST /api/v1/actions", 400),
    ] {
        let reply = Reply::to(caller.request(route).header("x-request-id", "r-1"));
        assert_eq!(
            (reply.status, reply.headers["x-request-id"].to_str().unwrap()),
            (status, "r-1"),
            "{route}"
        );
        assert_eq!(reply.headers.contains_key("www-authenticate"), status == 401);
    }
    let robot = question("robot:bot", "read", "customer:c1");
    assert!(text(&server.admin().post(EVALUATION, &robot).with_status(400)).contains("`robot`"));
    let refusal = server.admin().post("/api/v1/authz/v1/evaluation", &robot).refused(400, "invalid_request");
    assert_eq!(refusal["status"], 400);
}

#[test]
fn a_deny_tells_only_admins_the_policy_and_nobody_who_exists() {
    let server = Server::start(POLICY);
    let (admin, other) = (server.admin(), server.caller("agent:other"));
    let why = |caller: &Http, question: &Value| {
        let mut context = caller.post(EVALUATION, question).ok()["context"].take();
        assert_eq!(context["id"].take(), text(&context["evaluation_id"].take()));
        context
    };
    for caller in [&admin, &other] {
        let ordinary = why(caller, &question("agent:other", "read", "customer:c1"));
        for unknown in ["agent:ghost", "user:ghost", "user:bot", "agent:*"] {
            assert_eq!(why(caller, &question(unknown, "read", "customer:c1")), ordinary);
        }
        assert_eq!(why(caller, &denied())["reason_user"]["en"], "Nothing is deleted.");
    }
    assert!(text(&why(&admin, &denied())["reason_admin"]["en"]).contains("no-deletes"));
    let narrowed =
        admin.post("/api/v1/tokens", &json!({"subject": "user:admin", "scopes": ["authz.check"]})).ok();
    for caller in [other, server.bearing(text(&narrowed["token"]))] {
        assert!(!why(&caller, &denied()).to_string().contains("no-deletes"));
    }
}

#[test]
fn the_address_is_the_connections_whatever_is_claimed() {
    let server = Server::start(
        r#"
agents: [{id: bot}]
policies:
  - {name: office, effect: allow, action: write, when: "context.ip == '192.0.2.7'"}
  - {name: local, effect: allow, action: read, when: "context.ip == '127.0.0.1' && context.userAgent == 'real'"}
"#,
    );
    let (bot, claims) =
        (server.caller("agent:bot"), json!({"context": {"ip": "192.0.2.7", "userAgent": "x"}}));
    let post = |path: &str, body: Value| {
        let request = bot.request(&format!("POST {path}")).header("user-agent", "real");
        Reply::to(request.header("x-forwarded-for", "192.0.2.7").json(&with(&body, claims.clone()))).ok()
    };
    for (action, expected) in [("write", false), ("read", true)] {
        assert_eq!(post(EVALUATION, question("agent:bot", action, "customer:c1"))["decision"], expected);
        assert_eq!(post("/api/v1/actions/simulate", crate::shop::action(action))["wouldExecute"], expected);
    }
}

#[test]
fn searching_about_others_takes_the_check_privilege() {
    let server = Server::start(POLICY);
    let other = server.caller("agent:other");
    let status = |sought: &str, body: &Value| other.post(&format!("/access/v1/search/{sought}"), body).status;
    let own = question("agent:other", "read", "customer:c1");
    let claiming =
        with(&own, json!({"subject": {"type": "agent", "id": "other", "properties": {"team": "x"}}}));
    let namesake = question("user:other", "read", "customer:c1");
    let about_others = [
        ("subject", &own),
        ("resource", &allowed()),
        ("action", &allowed()),
        ("action", &claiming),
        ("action", &namesake),
    ];

    assert_eq!([status("resource", &own), status("action", &own)], [200; 2]);
    assert_eq!(about_others.map(|(sought, body)| status(sought, body)), [403; 5]);
    server.admin().post(TUPLES, &json!({"write": ["permission:authz.check#grantee@agent:other"]})).ok();
    assert_eq!(about_others.map(|(sought, body)| status(sought, body)), [200; 5]);
}

#[test]
fn page_tokens_walk_one_search_to_its_end() {
    let server = Server::start(POLICY);
    let documents: Vec<_> = (10..35).map(|number| format!("doc:d{number}")).collect();
    let tuples: Vec<_> = documents.iter().map(|name| format!("{name}#read@user:omar")).collect();
    server.admin().post(TUPLES, &json!({"write": tuples})).ok();
    let search = |action, page: Value| {
        let body = with(&question("user:omar", action, "doc"), json!({"page": page}));
        server.admin().post("/access/v1/search/resource", &body)
    };

    let first = search("read", json!({"limit": 10})).ok();
    let token = text(&first["page"]["next_token"]);
    let second = search("read", json!({"token": token, "limit": 10})).ok();
    let last = search("read", json!({"token": second["page"]["next_token"]})).ok();
    assert_eq!(last["page"], json!({"next_token": "", "count": 5}));
    let found = [&first, &second, &last].map(|page| list(&page["results"])).concat();
    assert_eq!(found, documents.iter().map(|name| entity(name)).collect::<Vec<_>>());

    let none = search("read", json!({"limit": 0})).ok();
    assert!(none["results"] == json!([]) && none["page"]["next_token"] != "", "{none}");
    for (action, page) in [
        ("write", json!({"token": token})),
        ("read", json!({"token": token, "limit": 11})),
        ("read", json!({"token": "made up"})),
        ("read", json!({"limit": -1})),
    ] {
        assert!(text(&search(action, page).with_status(400)).contains("`page."));
    }
}
