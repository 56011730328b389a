//! AuthZEN's profiles over HTTP: access requests, obligations and COAZ.

use serde_json::{Value, json};

use crate::shop::{EVALUATION, question};
use crate::support::{Http, Reply, Run, Server, list, text, with};

const REQUESTS: &str = "/access/v1/requests";
const POLICY: &str = r#"
agents:
  - {id: bot, capabilities: [report.read]}
  - {id: reader}
  - {id: idle}
  - {id: gate, attributes: {mcp_server: shop}}
  - {id: other-gate, attributes: {mcp_server: bank}}
users: [{id: maria, email: maria@example.com}, {id: omar}, {id: gone, status: suspended}]
tuples:
  - permission:customer.*#grantee@agent:bot
  - report:open#read@agent:bot
  - report:payroll#read@agent:bot
  - mcp_server:shop#invoke@agent:bot
  - mcp_server:bank#invoke@agent:bot
  - mcp_prompt:shop/greet#get@agent:reader
  - mcp_method:shop/tasks/get#call@agent:reader
policies:
  - {name: large, effect: require_approval, action: [refund, invoke], when: "has(input.amount) && input.amount > 5000", approvers: "user:maria", message: Ask Maria.}
  - name: payroll
    effect: allow
    resource_type: report
    resource: payroll
    obligations:
      - {type: step-up, properties: {acr_value: mfa}}
      - {id: mask, type: custom, properties: {fields: [salary]}}
  - name: no-deletes
    effect: deny
    action: delete
    obligations: [{type: notification, properties: {to: security, body: A deletion was tried.}}]
  - {name: docs, effect: allow, resource_type: mcp_resource, action: read, resource: "bank/file:///docs/*", when: agent.id == 'reader'}
  - {name: not-omar, effect: deny, resource: shop/refund, when: user.id == 'omar'}
"#;

fn refund(amount: u32) -> Value {
    with(&question("agent:bot", "refund", "customer:c1"), json!({"context": {"input": {"amount": amount}}}))
}

fn with_context(evaluation: &Value, more: Value) -> Value {
    with(evaluation, json!({"context": with(evaluation.get("context").unwrap_or(&json!({})), more)}))
}

/// The body that asks for approval of an evaluation, once that has been refused.
fn submission(caller: &Http, evaluation: &Value) -> Value {
    let context = &caller.post(EVALUATION, evaluation).ok()["context"];
    let denial = with(&context["access_request"], json!({"evaluation_id": context["evaluation_id"]}));
    with(evaluation, json!({"denial": denial}))
}

fn path(url: &Value) -> &str {
    text(url).split_at(text(url).find(REQUESTS).unwrap()).1
}

#[track_caller]
fn problem(reply: Reply, status: u16, name: &str) {
    assert_eq!(reply.headers["content-type"], "application/problem+json");
    let body = reply.with_status(status);
    let kind = if name.is_empty() {
        "about:blank".into()
    } else {
        format!("urn:openid:authzen:access-request:error:{name}")
    };
    assert_eq!((&body["type"], &body["status"]), (&json!(kind), &json!(status)), "{body}");
}

#[test]
fn a_deny_is_submitted_approved_at_the_command_line_and_evaluated_again() {
    let server = Server::start(POLICY);
    let (bot, maria) = (server.caller("agent:bot"), server.caller("user:maria"));
    let metadata = server.anonymous().get("/.well-known/authzen-configuration").ok();
    assert_eq!(path(&metadata["access_request_endpoint"]), REQUESTS);
    assert_eq!(metadata["capabilities"], json!(["urn:openid:authzen:capability:access-request"]));

    let submitted = bot.post(REQUESTS, &submission(&bot, &refund(12_000)));
    let location = submitted.headers["location"].clone();
    let task = &submitted.with_status(202)["task"];
    assert_eq!((&task["status"], &task["display"]["title"]), (&json!("pending"), &json!("Ask Maria.")));
    assert_eq!(location, text(&task["status_endpoint"]));
    assert_eq!(bot.get(path(&task["status_endpoint"])).headers["retry-after"], "2");
    let early =
        bot.post(EVALUATION, &with_context(&refund(12_000), json!({"approval": {"id": task["id"]}}))).ok();
    assert_eq!(
        (&early["context"]["next_action"], &early["context"]["retry_after"]),
        (&json!("retry"), &json!(2))
    );

    server.sayso_as(&maria, "approvals").exits(0).says("access_request").says("12000");
    server.sayso_as(&maria, &format!("approvals approve {}", text(&task["id"]))).exits(0);
    let result = &bot.get(path(&task["status_endpoint"])).ok()["result"];
    assert_eq!(result["mode"], "reevaluate");
    let again = |amount| with_context(&refund(amount), json!({"approval": result["approval"]}));
    let batch = json!({"evaluations": [again(12_000), again(99_000), again(1)]});
    let answers = bot.post("/access/v1/evaluations", &batch).ok()["evaluations"].take();
    let approval = json!({"id": task["id"], "approved_until": result["approval"]["approved_until"]});
    assert_eq!(answers[0], json!({"decision": true, "context": {"approval": approval}}));
    assert_eq!(
        (&answers[1]["context"]["reason"], &answers[1]["context"]["next_action"]),
        (&json!("out_of_scope"), &json!("request"))
    );
    assert!(answers[1]["context"]["access_request"]["binding_token"].is_string());
    assert_eq!(answers[2], json!({"decision": true}));
}

#[test]
fn refusals_are_problem_details() {
    let server = Server::start(POLICY);
    let (bot, other) = (server.caller("agent:bot"), server.caller("agent:idle"));
    let body = submission(&bot, &refund(12_000));
    problem(server.anonymous().post(REQUESTS, &body), 401, "");
    problem(bot.post(REQUESTS, &refund(12_000)), 400, "");
    problem(bot.post(REQUESTS, &with(&body, json!({"callback": {"endpoint": server.url}}))), 400, "");
    problem(bot.post(REQUESTS, &with(&body, refund(6000))), 400, "invalid_denial_binding");
    let deletion = question("agent:bot", "delete", "customer:c1");
    let denied = &bot.post(EVALUATION, &deletion).ok()["context"];
    assert_eq!(denied.get("access_request"), None);
    problem(
        bot.post(REQUESTS, &with(&deletion, json!({"denial": {"evaluation_id": denied["id"]}}))),
        400,
        "not_requestable",
    );

    let keyed = |body: &Value| {
        Reply::to(bot.request(&format!("POST {REQUESTS}")).header("Idempotency-Key", "k1").json(body))
    };
    let task = keyed(&body).with_status(202)["task"].take();
    assert_eq!(keyed(&body).with_status(202)["task"], task);
    problem(keyed(&with(&body, json!({"requested_access": {"emergency": true}}))), 409, "duplicate_request");
    problem(other.get(path(&task["status_endpoint"])), 404, "unknown_task");
    let cancel = || bot.post(path(&task["links"]["cancel"]), &json!({"reason": "not needed"}));
    assert_eq!(cancel().ok()["task"]["status"], "cancelled");
    problem(cancel(), 409, "invalid_task_state");
    assert_eq!(keyed(&body).with_status(201)["task"]["status"], "cancelled");
}

#[test]
fn obligations_go_to_those_who_carry_them_out_and_others_are_denied() {
    let server = Server::start(POLICY);
    let (bot, payroll) = (server.caller("agent:bot"), question("agent:bot", "read", "report:payroll"));
    let declaring = |body: &Value, types: Value| with_context(body, json!({"supported_obligations": types}));
    let all =
        server.anonymous().get("/.well-known/authzen-configuration").ok()["supported_obligations"].take();
    let obligations = json!([
        {"id": "obligation-1", "type": "step-up", "properties": {"acr_value": "mfa"}},
        {"id": "mask", "type": "custom", "properties": {"fields": ["salary"]}},
    ]);
    let permit = bot.post(EVALUATION, &declaring(&payroll, all.clone())).ok();
    assert_eq!(permit, json!({"decision": true, "context": {"obligations": obligations}}));
    for partly in [
        payroll.clone(),
        declaring(&payroll, json!(["custom"])),
        declaring(&payroll, json!("step-up custom")),
    ] {
        assert_eq!(bot.post(EVALUATION, &partly).ok()["context"]["reason"], "obligation_unsupported");
    }
    let denied = bot.post(EVALUATION, &question("agent:bot", "delete", "customer:c1")).ok();
    assert_eq!(
        (&denied["decision"], &denied["context"]["obligations"][0]["type"]),
        (&json!(false), &json!("notification"))
    );

    for policy in ["", "--policy sayso.yaml"] {
        let line = format!(
            "check {policy} agent:bot read report:payroll --context {{\"supported_obligations\":{all}}}"
        );
        server.sayso(&line).exits(0).says(r#"obligation: step-up {"acr_value":"mfa"}"#);
    }
    let malformed =
        "policies: [{name: p, effect: allow, obligations: [{type: notification, properties: {to: a}}]}]";
    server.home.write("malformed.yaml", malformed);
    server.sayso("apply malformed.yaml").exits(2).complains("`properties.body`");

    let twice = json!({"evaluations": [{}, {}], "options": {"evaluations_semantic": "deny_on_first_deny"}});
    let batch = bot.post("/access/v1/evaluations", &with(&declaring(&payroll, all.clone()), twice)).ok();
    let ids = list(&batch["evaluations"]).iter().flat_map(|one| list(&one["context"]["obligations"]));
    assert_eq!(ids.map(|one| text(&one["id"])).collect::<std::collections::BTreeSet<_>>().len(), 4);

    let found = |body: &Value| bot.post("/access/v1/search/resource", body).ok()["results"].take();
    let open = json!({"type": "report", "id": "open"});
    assert_eq!(found(&payroll), json!([open]));
    assert_eq!(
        found(&declaring(&payroll, all)),
        json!([open, {"type": "report", "id": "payroll", "obligations": obligations}])
    );
}

#[test]
fn no_other_door_allows_what_depends_on_an_obligation_whatever_its_caller_declares() {
    let server = Server::start(POLICY);
    let (bot, org) = (server.caller("agent:bot"), "/orgs/default/api/v1");
    let environment = json!({"supported_obligations": ["step-up", "custom"]});
    let check = json!({"resourceType": "report", "action": "read", "resourceId": "payroll", "environment": environment});
    assert_eq!(bot.post(&format!("{org}/abac/check"), &check).ok()["allowed"], false);
    let task = bot.post(&format!("{org}/jit/task"), &json!({})).with_status(201)["task_id"].take();
    for (id, allowed) in [("open", true), ("payroll", false)] {
        let context = json!({"supported_obligations": ["step-up", "custom"], "resource_id": id});
        let action = json!({"action": "read", "resource": {"type": "report", "id": id}, "effects": [], "context": context});
        assert_eq!(
            bot.post("/api/v1/actions", &action).ok()["status"],
            if allowed { "ready" } else { "denied" }
        );
        let ask = json!({"action": "report.read", "context": context});
        assert_eq!(bot.post(&format!("{org}/agents/ask"), &ask).ok()["allowed"], allowed);
        let check = json!({"permission": "report.read", "context": context});
        assert_eq!(bot.post("/api/v1/authz/check", &check).ok()["allowed"], allowed);
        let details = json!({"type": "report", "actions": ["read"], "identifier": id});
        let asked = bot
            .post(&format!("{org}/jit/request"), &json!({"task_id": task, "authorization_details": details}));
        assert_eq!(asked.with_status(201)["status"], if allowed { "approved" } else { "denied" });
    }
}

fn coaz(user: &str, agent: &str, method: &str, resource: &str) -> Value {
    let (kind, id) = resource.split_once(':').unwrap();
    json!({
        "subject": {"type": "identity", "id": user},
        "action": {"name": method},
        "resource": {"type": kind, "id": id},
        "context": {"agent": agent},
    })
}

#[test]
fn coaz_requests_are_decided_for_the_agent_on_the_senders_server() {
    let server = Server::start(POLICY);
    let (shop, bank) = (server.caller("agent:gate"), server.caller("agent:other-gate"));
    let own = "mcp_server:https://mcp.example";
    for (gate, user, agent, method, resource, allowed) in [
        (&shop, "maria", "bot", "tools/call", "tool:refund", true),
        (&shop, "maria@example.com", "bot", "tools/call", "tool:refund", true),
        (&shop, "agent_bot", "bot", "tools/call", "tool:refund", true),
        (&shop, "agent_reader", "bot", "tools/call", "tool:refund", false),
        (&shop, "omar", "bot", "tools/call", "tool:refund", false),
        (&bank, "omar", "bot", "tools/call", "tool:refund", true),
        (&shop, "gone", "bot", "tools/call", "tool:refund", false),
        (&shop, "stranger", "bot", "tools/call", "tool:refund", false),
        (&shop, "maria", "stranger", "tools/call", "tool:refund", false),
        (&shop, "maria", "reader", "tools/call", "tool:refund", false),
        // A grant of the server is of its tools alone.
        (&shop, "maria", "bot", "prompts/get", "prompt:greet", false),
        (&shop, "maria", "bot", "logging/setLevel", own, false),
        (&shop, "maria", "reader", "prompts/get", "prompt:greet", true),
        (&shop, "maria", "reader", "completion/complete", "prompt:greet", false),
        (&shop, "maria", "reader", "tasks/get", "task:t1", true),
        (&shop, "maria", "reader", "tasks/cancel", "task:t1", false),
        (&bank, "maria", "reader", "resources/read", "resource:file:///docs/a", true),
        (&bank, "maria", "reader", "resources/subscribe", "resource:file:///docs/a", false),
        (&shop, "maria", "reader", "resources/read", "resource:file:///docs/a", false),
        // Any grant on the server will do for these.
        (&shop, "maria", "bot", "initialize", own, true),
        (&shop, "maria", "reader", "tools/list", own, true),
        (&bank, "maria", "reader", "resources/list", own, true),
        (&shop, "maria", "idle", "initialize", own, false),
        (&bank, "maria", "idle", "tools/list", own, false),
        (&shop, "gone", "bot", "tools/list", own, false),
    ] {
        let answer = gate.post(EVALUATION, &coaz(user, agent, method, resource)).ok();
        assert_eq!(answer["decision"], allowed, "{user} {agent} {method} {resource}");
    }
    let call = coaz("maria", "bot", "tools/call", "tool:refund");
    for (sender, body, cause) in [
        (&server.admin(), &call, "`mcp_server`"),
        (&shop, &with(&call, json!({"context": {}})), "`context.agent`"),
    ] {
        assert!(text(&sender.post(EVALUATION, body).ok()["context"]["reason_admin"]["en"]).contains(cause));
    }
}

#[test]
fn an_approval_of_a_coaz_call_is_for_that_agent_and_that_server() {
    let server = Server::start(POLICY);
    let (shop, maria) = (server.caller("agent:gate"), server.caller("user:maria"));
    let call =
        with_context(&coaz("maria", "bot", "tools/call", "tool:refund"), json!({"input": {"amount": 9000}}));
    let id = shop.post(REQUESTS, &submission(&shop, &call)).with_status(202)["task"]["id"].take();
    server.sayso_as(&maria, "approvals").exits(0).says("bot").says("MCP server   shop");
    maria.post(&format!("/api/v1/actions/{}/approve", text(&id)), &json!({})).ok();
    let again = with_context(&call, json!({"approval": {"id": id}}));
    assert_eq!(shop.post(EVALUATION, &again).ok()["decision"], true);
    let moved = POLICY.replace("{mcp_server: shop}", "{mcp_server: bank}");
    server.home.write("moved.yaml", &moved);
    server.sayso("apply moved.yaml").exits(0);
    assert_eq!(shop.post(EVALUATION, &again).ok()["context"]["reason"], "out_of_scope");
}
