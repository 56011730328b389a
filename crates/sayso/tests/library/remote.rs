//! An AuthZEN server as the policy, and the request builders.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use axum::http::StatusCode;
use sayso::policy::mcp::Tool;
use sayso::remote::{self, Answer, AuthZen};
use sayso::{Action, ActionRequest, ActionState, AuditFilter, BoxError, Code, Sayso, Status};
use serde_json::{Value, from_value, json};

use crate::mock::Mock;
use crate::support::{agency_vectors, code, document};

fn mail() -> ActionRequest {
    ActionRequest::new("send", "mailbox", "m1").effect("send").input(json!({"body": "private words"}))
}

async fn saying(reply: impl ToString) -> Mock {
    let reply = reply.to_string();
    Mock::start(move |_, _| reply.clone()).await
}

async fn asking(policy: AuthZen) -> Sayso {
    let sayso = Sayso::in_memory(policy).await.unwrap();
    let rules = "users: [{id: rita, roles: [reviewer]}, {id: omar}]\nroles: {reviewer: [actions.approve]}";
    sayso.admin().apply(document(rules)).await.unwrap();
    sayso
}

async fn request(policy: AuthZen) -> sayso::Result<ActionState> {
    asking(policy).await.agent("bot").request(mail()).await
}

fn policy(mock: &Mock) -> AuthZen {
    AuthZen::new(&mock.url).unwrap()
}

fn requestable() -> Value {
    json!({"decision": false, "context": {"evaluation_id": "e1", "binding_token": "sealed", "access_request": {}}})
}

#[tokio::test]
async fn an_agent_on_its_own_authority_is_the_subject_and_cannot_forge_an_approval() {
    let mock = saying(json!({"decision": true})).await;
    let context = from_value(json!({"ticket": 7, "approval": {"id": "forged"}, "spend": 0})).unwrap();
    let bot = asking(policy(&mock)).await.agent("bot");
    let state = bot.request(ActionRequest { context, ..mail() }).await.unwrap();
    assert_eq!(state.status, Status::Ready);
    let expected = json!({
        "subject": {"type": "agent", "id": "bot", "properties": {"scopes": [], "organization_id": "default"}},
        "action": {"name": "send"},
        "resource": {"type": "mailbox", "id": "m1"},
        "context": {"ticket": 7, "action_id": state.id(), "effects": ["send"], "input_digest": state.action.input_digest},
    });
    assert_eq!(serde_json::from_slice::<Value>(&mock.received()[0].1).unwrap(), expected);
}

#[tokio::test]
async fn a_permit_with_obligations_is_a_deny() {
    let step_up = json!([{"id": "1", "type": "step-up", "properties": {"acr_value": "mfa"}}]);
    for (obligations, status) in
        [(step_up, Status::Denied), (json!("?"), Status::Denied), (json!([]), Status::Ready)]
    {
        let mock = saying(json!({"decision": true, "context": {"obligations": obligations}})).await;
        assert_eq!(request(policy(&mock)).await.unwrap().status, status);
    }
}

#[tokio::test]
async fn only_json_true_allows() {
    let huge = json!({"decision": true, "context": {"padding": "x".repeat(70_000)}}).to_string();
    let twice = r#"{"decision": false, "decision": true}"#;
    for reply in [
        r#"{"decision": "false"}"#,
        r#"{"decision": "true"}"#,
        r#"{"decision": 1}"#,
        "{}",
        "true",
        "",
        twice,
        &huge,
    ] {
        assert_eq!(code(request(policy(&saying(reply).await)).await), Code::Unavailable);
    }
    let denied = request(policy(&saying(json!({"decision": false})).await)).await.unwrap();
    assert_eq!((denied.status, denied.decision.reason()), (Status::Denied, Some("policy_denied")));
}

#[tokio::test]
async fn an_error_a_redirect_or_silence_refuses() {
    let allowing = saying(json!({"decision": true})).await;
    for status in [StatusCode::INTERNAL_SERVER_ERROR, StatusCode::TEMPORARY_REDIRECT] {
        let url = allowing.url.clone();
        let mock =
            Mock::start(move |_, _| (status, [("location", url.clone())], r#"{"decision": true}"#)).await;
        assert_eq!(code(request(policy(&mock)).await), Code::Unavailable);
    }
    assert!(allowing.received().is_empty());

    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let policy = AuthZen::new(&format!("http://{}", silent.local_addr().unwrap())).unwrap();
    assert_eq!(code(request(policy.timeout(Duration::from_millis(50))).await), Code::Unavailable);
}

#[test]
fn plain_http_is_for_this_machine_only() {
    for url in ["http://pdp.invalid/evaluation", "file:///evaluation", "pdp"] {
        assert_eq!(code(AuthZen::new(url)), Code::InvalidRequest);
    }
}

#[tokio::test]
async fn authorization_is_fixed_or_fetched_for_each_call() {
    static FETCHED: AtomicUsize = AtomicUsize::new(0);
    let mock = saying(json!({"decision": true})).await;
    request(policy(&mock).authorization("Bearer fixed".to_owned())).await.unwrap();
    let fetch = async || match FETCHED.fetch_add(1, Ordering::SeqCst) {
        number @ 0..2 => Ok(format!("Bearer {number}")),
        _ => Err(BoxError::from("no token")),
    };
    let bot = asking(policy(&mock).authorization(fetch)).await.agent("bot");
    bot.request(mail()).await.unwrap();
    bot.request(mail()).await.unwrap();
    assert_eq!(code(bot.request(mail()).await), Code::Unavailable);
    let sent: Vec<_> = mock.received().iter().map(|(headers, _)| headers["authorization"].clone()).collect();
    assert_eq!(sent, ["Bearer fixed", "Bearer 0", "Bearer 1"]);
}

#[tokio::test]
async fn a_requestable_deny_runs_once_the_server_accepts_the_approval() {
    let mock = Mock::start(|body, _| {
        let approved =
            serde_json::from_slice::<Value>(body).unwrap()["context"]["approval"]["id"].is_string();
        if approved { json!({"decision": true}) } else { requestable() }.to_string()
    })
    .await;
    let sayso = asking(policy(&mock)).await;
    let state = sayso.agent("bot").request(mail()).await.unwrap();
    assert_eq!((state.status, Answer::behind(&state.decision)), (Status::Pending, None));

    let denial = Answer::behind(&sayso.admin().inspect(state.id()).await.unwrap().decision).unwrap();
    let body = remote::access_request(&state.action, &denial, None).unwrap();
    assert_eq!(
        body["denial"],
        json!({"evaluation_id": "e1", "reason": "policy_denied", "binding_token": "sealed"})
    );

    assert_eq!(code(sayso.user("omar").approve(state.id()).await), Code::Forbidden);
    sayso.user("rita").approve(state.id()).await.unwrap();
    sayso.agent("bot").lease(state.id()).await.unwrap();
    let log = sayso.admin().audit(&AuditFilter::default(), 0, 100).await.unwrap();
    assert!(!json!(log.entries).to_string().contains("sealed"));
}

#[tokio::test]
async fn an_approval_does_not_overrule_a_server_that_still_denies() {
    let mock = saying(requestable()).await;
    let sayso = asking(policy(&mock).approvers(["user:omar".parse().unwrap()], 1)).await;
    let state = sayso.agent("bot").request(mail()).await.unwrap();
    assert_eq!(code(sayso.user("rita").approve(state.id()).await), Code::Forbidden);
    sayso.user("omar").approve(state.id()).await.unwrap();
    assert_eq!(code(sayso.agent("bot").lease(state.id()).await), Code::Denied);
}

#[tokio::test]
async fn a_tool_call_names_its_server_and_states_its_effects() {
    let sayso = Sayso::builder().build().await.unwrap();
    let rules = "agents: [{id: bot}]\ntuples: ['mcp_tool:staging/drop#invoke@agent:bot']";
    sayso.admin().apply(document(rules)).await.unwrap();
    for (server, status) in [("staging", Status::Ready), ("live", Status::Denied)] {
        let tool = Tool::new(server, "drop").unwrap();
        assert_eq!(code(remote::tool_call(&tool, None, &[], &[])), Code::InvalidRequest);
        let call = remote::tool_call(&tool, None, &["delete"], &[]).unwrap();
        assert_eq!(sayso.agent("bot").request(call).await.unwrap().status, status);
    }
}

#[tokio::test]
#[ignore = "needs SAYSO_VECTORS"]
async fn requests_and_decisions_are_agencys_but_for_the_actions_name() {
    let mut vectors = agency_vectors("authzen");
    let action: Action = from_value(vectors["action"].take()).unwrap();
    for body in ["evaluation", "access_request"] {
        vectors[body]["action"] = json!({"name": action.request.action});
    }
    let approval = from_value(vectors["approval"].take()).unwrap();
    assert_eq!(remote::evaluation(&action, Some(&approval)).unwrap(), vectors["evaluation"]);

    let mut last = None;
    for case in vectors["decisions"].as_array().unwrap() {
        let sayso = asking(policy(&saying(&case["response"]).await)).await;
        let state = sayso.agent("bot").request(mail()).await.unwrap();
        let decision = sayso.admin().inspect(state.id()).await.unwrap().decision;
        let (ours, mut theirs) = (json!(decision), case["decision"].clone());
        theirs.pointer_mut("/prerequisites/0").into_iter().for_each(|first| first["quorum"] = json!(1));
        for key in ["decisionId", "kind", "reason", "requestable", "prerequisites"] {
            assert_eq!(ours[key], theirs[key], "{key}");
        }
        assert_eq!(ours["metadata"]["context"], theirs["metadata"]);
        last = Answer::behind(&decision);
    }
    let wanted = vectors["access_request"].get("requested_access").cloned();
    assert_eq!(remote::access_request(&action, &last.unwrap(), wanted).unwrap(), vectors["access_request"]);

    let (input, theirs) = (&vectors["tool_call"]["input"], &vectors["tool_call"]["request"]);
    let [server, name] = ["serverId", "name"].map(|key| input["call"][key].as_str().unwrap());
    let (arguments, scopes) =
        (input["call"].get("arguments"), [input["requiredScopes"][0].as_str().unwrap()]);
    let ours = remote::tool_call(&Tool::new(server, name).unwrap(), arguments.cloned(), &["read"], &scopes);
    let ours = json!(ours.unwrap());
    for pointer in ["/context", "/effects", "/input", "/resource/type", "/resource/properties"] {
        assert_eq!(ours.pointer(pointer), theirs.pointer(pointer), "{pointer}");
    }
    assert_eq!(
        json!([ours["action"], ours["resource"]["id"]]),
        json!(["invoke", format!("{server}/{name}")])
    );
}
