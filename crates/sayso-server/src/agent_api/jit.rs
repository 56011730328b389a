//! Just-in-time permissions: tasks, requests, tokens and their review.

use hyper::StatusCode;
use jiff::Timestamp;
use sayso::{
    Code, JitRequest, JitState, JitStatus, Kind, Level, Purpose, Review, Task, TaskRequest, TaskStatus,
    Waiting,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Answer, Body, Member, Page, Paging, Params, time};
use crate::error::Failure;
use crate::openapi::Rfc3339;
use crate::reply::{ok, private};
use crate::table::Table;

pub(super) fn routes(table: &mut Table) {
    let mut table = table.area("Just-in-time permissions");
    table.post("/orgs/{slug}/api/v1/jit/task", open, "Open a task");
    table.post("/orgs/{slug}/api/v1/jit/task/{id}/complete", complete, "Complete a task");
    table.post("/orgs/{slug}/api/v1/jit/task/{id}/evaluate", evaluate, "Evaluate a task");
    table.post("/orgs/{slug}/api/v1/jit/request", request, "Request a permission");
    table.get("/orgs/{slug}/api/v1/jit/request/{id}/status", status, "Get a permission request");
    table.post("/orgs/{slug}/api/v1/jit/request/{id}/token", token, "Get a permission's token");
    table.get("/orgs/{slug}/api/v1/jit/pending", pending, "List pending permission requests");
    table.post("/orgs/{slug}/api/v1/jit/approve/{id}", approve, "Approve a permission request");
    table.post("/orgs/{slug}/api/v1/jit/deny/{id}", deny, "Deny a permission request");
}

/// The organization's slug, and a task's or a request's id.
type Named = Params<(String, String)>;

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "OpenedTask")]
struct Opened {
    /// A task is its own session.
    caep_session_id: String,
    task_id: String,
    #[schemars(with = "Rfc3339")]
    expires_at: Timestamp,
    agent: Value,
    agent_id: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    on_behalf_of: Option<String>,
}

async fn open(Member(caller): Member, Body(asked): Body<TaskRequest>) -> Answer<Opened, 201> {
    let Task { task_id, agent_id, on_behalf_of, expires_at, .. } = caller.open_task(asked).await?;
    let (caep_session_id, agent) = (task_id.clone(), json!({"id": agent_id}));
    ok(&Opened { caep_session_id, task_id, expires_at: time(expires_at), agent, agent_id, on_behalf_of })
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "CompletedTask")]
struct Completed {
    task_id: String,
    status: TaskStatus,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<Rfc3339>")]
    completed_at: Option<Timestamp>,
}

async fn complete(Member(caller): Member, Params((_, id)): Named) -> Answer<Completed> {
    let Task { task_id, status, ended_at, .. } = caller.end_task(&id, TaskStatus::Completed).await?;
    ok(&Completed { task_id, status, completed_at: ended_at.map(time) })
}

#[derive(Deserialize, JsonSchema)]
#[schemars(rename = "TaskOutcome")]
pub(crate) struct Outcome {
    result: Option<TaskStatus>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "EvaluatedTask")]
struct Evaluated {
    task_id: String,
    active: bool,
    status: TaskStatus,
    events: Vec<Value>,
    action: &'static str,
}

/// One client means "close" by this, and sends a `result`. The other means "assess".
async fn evaluate(
    Member(caller): Member,
    Params((_, id)): Named,
    Body(outcome): Body<Outcome>,
) -> Answer<Evaluated> {
    let Task { task_id, status, denials, .. } = match outcome.result {
        Some(result) => caller.end_task(&id, result).await?,
        None => caller.task(&id).await?,
    };
    let action = match status {
        TaskStatus::Active => "continue",
        TaskStatus::Suspended => "suspend",
        _ => "terminate",
    };
    let events =
        (denials > 0).then(|| json!({"type": "permission_denied", "count": denials})).into_iter().collect();
    ok(&Evaluated { task_id, active: status == TaskStatus::Active, status, events, action })
}

/// The URLs are paths, since the SDK sends its token to whatever URL it is given.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "JitStanding", description = "Where a request stands. Its URLs are paths.")]
struct Shown {
    request_id: String,
    task_id: String,
    status: JitStatus,
    risk_level: Level,
    risk_score: u8,
    #[serde(skip_serializing_if = "Option::is_none")]
    token_url: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    granted_ttl: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    status_url: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<Rfc3339>")]
    expires_at: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    delegation_consent_required: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    message: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    deny_reason: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    has_notes: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    agent_message: Option<String>,
}

impl Shown {
    fn new(slug: &str, state: JitState) -> Self {
        let url = |leaf: &str| format!("/orgs/{slug}/api/v1/jit/request/{}/{leaf}", state.request_id);
        let is_pending = state.status == JitStatus::Pending;
        let is_decided = matches!(state.status, JitStatus::Approved | JitStatus::Denied);
        Self {
            token_url: (state.status == JitStatus::Approved).then(|| url("token")),
            status_url: is_pending.then(|| url("status")),
            request_id: state.request_id,
            task_id: state.task_id,
            status: state.status,
            risk_level: state.risk.level,
            risk_score: state.risk.score,
            granted_ttl: state.granted_ttl,
            expires_at: state.waits_until.map(time),
            delegation_consent_required: is_pending.then_some(state.needs_consent),
            message: state.message,
            deny_reason: state.deny_reason,
            has_notes: is_decided.then_some(state.has_notes),
            agent_message: state.agent_message.filter(|_| is_decided),
        }
    }
}

async fn request(
    Member(caller): Member,
    Params(slug): Params<String>,
    Body(asked): Body<JitRequest>,
) -> Answer<Shown, 201> {
    ok(&Shown::new(&slug, caller.request_permission(asked).await?))
}

async fn status(Member(caller): Member, Params((slug, id)): Named) -> Answer<Shown> {
    ok(&Shown::new(&slug, caller.permission_status(&id).await?))
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "JitToken")]
struct Issued<'a> {
    access_token: &'a str,
    token_type: &'static str,
    expires_in: i64,
    issued_token_type: &'static str,
    authorization_details: Option<&'a Value>,
    task_id: Option<&'a Value>,
    jit_request_id: &'a str,
}

async fn token(Member(caller): Member, Params((_, id)): Named) -> Answer<Issued<'static>> {
    let token = caller.permission_token(&id).await.map_err(|error| {
        let is_inactive = error.code() == Code::TaskNotActive;
        let mut failure = Failure::from(error);
        failure.status = if is_inactive { StatusCode::FORBIDDEN } else { failure.status };
        failure
    })?;
    private(&Issued {
        access_token: &token.secret,
        token_type: "Bearer",
        expires_in: token.expires_in(),
        issued_token_type: "urn:ietf:params:oauth:token-type:access_token",
        authorization_details: token.claims.more.get("authorization_details"),
        task_id: token.claims.more.get("task_id"),
        jit_request_id: &id,
    })
}

#[derive(Clone, Serialize, JsonSchema)]
#[schemars(rename = "PendingJitRequest")]
struct Pending {
    request_id: String,
    status: JitStatus,
    task_id: String,
    agent_id: String,
    authorization_details: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    justification: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    on_behalf_of: Option<String>,
    requested_ttl: u32,
    risk_level: Level,
    risk_score: u8,
    #[schemars(with = "Option<Rfc3339>")]
    expires_at: Option<Timestamp>,
}

impl Pending {
    fn new(Waiting { id, state, .. }: Waiting) -> Option<Self> {
        let Purpose::Jit(jit) = *state.action.purpose? else { return None };
        Some(Self {
            request_id: id,
            status: JitStatus::Pending,
            task_id: jit.task_id,
            agent_id: state.action.actor.agent_id,
            authorization_details: state.action.request.input.as_deref().cloned(),
            justification: jit.justification,
            on_behalf_of: state.action.actor.user_id,
            requested_ttl: jit.ttl,
            risk_level: jit.risk.level,
            risk_score: jit.risk.score,
            expires_at: state.waits_until.map(time),
        })
    }
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "PendingJitRequests")]
struct AllPending {
    #[serde(flatten)]
    page: Page<Pending>,
    pending_requests: Vec<Pending>,
    count: usize,
}

async fn pending(Member(caller): Member, paging: Paging) -> Answer<AllPending> {
    let (waiting, total) = caller.waiting(Kind::Jit, paging.offset(), paging.limit).await?;
    let page = paging.page(waiting.into_iter().filter_map(Pending::new).collect(), total);
    ok(&AllPending { pending_requests: page.data.clone(), count: page.data.len(), page })
}

async fn approve(
    Member(caller): Member,
    Params((slug, id)): Named,
    Body(review): Body<Review>,
) -> Answer<Shown> {
    ok(&Shown::new(&slug, caller.approve_permission(&id, review).await?))
}

async fn deny(
    Member(caller): Member,
    Params((slug, id)): Named,
    Body(review): Body<Review>,
) -> Answer<Shown> {
    ok(&Shown::new(&slug, caller.deny_permission(&id, review).await?))
}
