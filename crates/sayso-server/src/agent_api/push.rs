//! Push approvals. The token is the record's id: a handle for polling, and never a credential.

use jiff::Timestamp;
use sayso::policy::json;
use sayso::{Kind, Level, PushPurpose, PushState, PushStatus};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Answer, Body, Member, Page, Paging, Params, time};
use crate::openapi::Rfc3339;
use crate::reply::ok;
use crate::table::Table;

pub(super) fn routes(table: &mut Table) {
    let mut table = table.area("Push approvals");
    table.post("/orgs/{slug}/api/v1/agents/me/approvals", ask, "Ask a user to approve");
    table.get("/orgs/{slug}/api/v1/agents/me/approvals/{token}/status", status, "Get a push approval");
    table.get("/orgs/{slug}/api/v1/approvals", waiting, "List push approvals");
    table.post("/orgs/{slug}/api/v1/approvals/{token}/approve", approve, "Approve a push approval");
    table.post("/orgs/{slug}/api/v1/approvals/{token}/deny", deny, "Deny a push approval");
}

/// The organization's slug, and an approval's token.
type Named = Params<(String, String)>;

#[derive(Deserialize, JsonSchema)]
#[schemars(rename = "PushQuestion")]
pub(crate) struct Question {
    task_id: String,
    reason: String,
    #[serde(default)]
    impact: Level,
    on_behalf_of: String,
    meta: Option<json::Object>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "PushApproval")]
struct Shown {
    approval_token: String,
    status: PushStatus,
    agent_id: String,
    task_id: String,
    impact: Level,
    reason: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    meta: Option<serde_json::Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<Rfc3339>")]
    expires_at: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<Rfc3339>")]
    responded_at: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    approved_by: Option<Approver>,
}

#[derive(Serialize, JsonSchema)]
struct Approver {
    user_id: u64,
}

impl From<PushState> for Shown {
    fn from(state: PushState) -> Self {
        Self {
            approval_token: state.id,
            status: state.status,
            agent_id: state.agent_id,
            task_id: state.asked.task_id,
            impact: state.asked.impact,
            reason: state.asked.reason,
            meta: state.meta,
            expires_at: state.expires_at.map(time),
            responded_at: state.responded_at.map(time),
            approved_by: state.approver_number.map(|user_id| Approver { user_id }),
        }
    }
}

async fn ask(Member(caller): Member, Body(question): Body<Question>) -> Answer<Shown, 201> {
    let Question { task_id, reason, impact, on_behalf_of, meta } = question;
    ok(&Shown::from(caller.ask_user(PushPurpose { task_id, reason, impact, on_behalf_of }, meta).await?))
}

async fn status(Member(caller): Member, Params((_, token)): Named) -> Answer<Shown> {
    ok(&Shown::from(caller.user_answer(&token).await?))
}

async fn waiting(Member(caller): Member, paging: Paging) -> Answer<Page<Shown>> {
    let (waiting, total) = caller.waiting(Kind::Push, paging.offset(), paging.limit).await?;
    let states = waiting.into_iter().filter_map(|one| PushState::of(one.state));
    ok(&paging.page(states.map(Shown::from).collect(), total))
}

async fn approve(Member(caller): Member, Params((_, token)): Named) -> Answer<Shown> {
    ok(&Shown::from(caller.answer_agent(&token, true).await?))
}

async fn deny(Member(caller): Member, Params((_, token)): Named) -> Answer<Shown> {
    ok(&Shown::from(caller.answer_agent(&token, false).await?))
}
