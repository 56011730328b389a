//! What an agent does as itself: who it is, its registration, Ask, and tool checks.

use sayso::policy::mcp::{self, Tool};
use sayso::policy::{Status, json};
use sayso::{Code, DecidedBy, Registration};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Answer, Body, Member};
use crate::reply::ok;
use crate::table::Table;

pub(super) fn routes(table: &mut Table) {
    let mut table = table.area("Agents");
    table.get("/orgs/{slug}/api/v1/agents/me", me, "Describe the calling agent");
    table.post("/orgs/{slug}/api/v1/agents/register", register, "Register the calling agent");
    table.post("/orgs/{slug}/api/v1/agents/ask", ask, "Ask");
    table.post("/orgs/{slug}/api/v1/agents/me/mcp/authorize", authorize_tool, "Ask about a tool");
}

#[derive(Serialize, JsonSchema)]
struct Me<'a> {
    identity: Identity<'a>,
    capabilities: Vec<String>,
    workspace: Workspace<'a>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(inline)]
struct Identity<'a> {
    id: &'a str,
    #[serde(rename = "type")]
    kind: &'a str,
    tenant: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    agent_id: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    status: Option<Status>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(inline)]
struct Workspace<'a> {
    slug: &'a str,
    api_base: String,
}

async fn me(Member(caller): Member) -> Answer<Me<'static>> {
    let (agent, subject, slug) = (caller.agent_record()?, caller.subject(), &*caller.organization().slug);
    let mut capabilities: Vec<_> = match (&agent, caller.permissions()) {
        (Some(agent), _) => agent.capabilities.iter().map(ToString::to_string).collect(),
        (None, Err(error)) if error.code() == Code::Forbidden => Vec::new(),
        (None, held) => held?.iter().map(|held| held.slug.to_string()).collect(),
    };
    super::drop_repeats(&mut capabilities);
    let identity = Identity {
        id: subject.id(),
        kind: subject.kind(),
        tenant: slug,
        agent_id: agent.as_ref().map(|agent| &*agent.id),
        status: agent.as_ref().map(|agent| agent.status),
    };
    ok(&Me {
        identity,
        capabilities,
        workspace: Workspace { slug, api_base: format!("/orgs/{slug}/api/v1") },
    })
}

#[derive(Serialize, JsonSchema)]
struct Registered<'a> {
    success: bool,
    agent_id: &'a str,
    name: Option<&'a str>,
}

async fn register(
    Member(caller): Member,
    Body(registration): Body<Registration>,
) -> Answer<Registered<'static>> {
    let agent = caller.register_agent(registration).await?;
    ok(&Registered { success: true, agent_id: &agent.id, name: agent.name.as_deref() })
}

#[derive(Deserialize, JsonSchema)]
#[schemars(rename = "AskQuestion")]
struct Question {
    action: String,
    #[serde(default)]
    context: json::Object,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "AskAnswer")]
struct Answered {
    allowed: bool,
    action: String,
    context: json::Object,
    reason: String,
    decided_by: DecidedBy,
    audit_id: String,
    /// The no would be a yes once a person approves.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    approval_required: bool,
}

async fn ask(Member(caller): Member, Body(Question { action, context }): Body<Question>) -> Answer<Answered> {
    let (asked, audit_id) = caller.ask(&action, Some(&context)).await?;
    ok(&Answered {
        allowed: asked.is_allowed(),
        approval_required: asked.outcome == sayso::policy::Outcome::Ask,
        decided_by: asked.decided_by,
        reason: asked.reason,
        audit_id: audit_id.to_string(),
        action,
        context,
    })
}

#[derive(Deserialize, JsonSchema)]
struct ToolQuestion {
    server_id: String,
    tool: String,
    arguments: Option<serde_json::Value>,
}

#[derive(Serialize, JsonSchema)]
struct ToolAnswer<'a> {
    allowed: bool,
    agent_id: &'a str,
    resource: Resource<'a>,
    reason: String,
}

#[derive(Serialize, JsonSchema)]
#[schemars(inline)]
struct Resource<'a> {
    #[serde(rename = "type")]
    kind: &'a str,
    id: &'a str,
}

async fn authorize_tool(
    Member(caller): Member,
    Body(question): Body<ToolQuestion>,
) -> Answer<ToolAnswer<'static>> {
    let tool = Tool::new(&question.server_id, &question.tool)?;
    let (asked, resource) = (
        caller.ask_tool(&tool, question.arguments.as_ref()).await?,
        Resource { kind: mcp::TOOL, id: tool.id() },
    );
    ok(&ToolAnswer {
        allowed: asked.is_allowed(),
        agent_id: caller.subject().id(),
        resource,
        reason: asked.reason,
    })
}
