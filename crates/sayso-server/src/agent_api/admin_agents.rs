//! Agents, as admins manage them.

use jiff::Timestamp;
use sayso::policy::{Agent, Budget, Capability, IdentityType, Status, json};
use sayso::{AgentChanges, Caller, Listed, TokenKind};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Administrator, Answer, Body, Data, Message, Page, Paging, Params, Refusal, time};
use crate::extract::Nothing;
use crate::openapi::Rfc3339;
use crate::reply::{ok, private};
use crate::table::Table;

pub(super) fn routes(table: &mut Table) {
    let mut table = table.area("Agent records");
    table.get("/orgs/{slug}/api/v1/admin/agents", list, "List agent records");
    table.post("/orgs/{slug}/api/v1/admin/agents", create, "Create an agent");
    table.get("/orgs/{slug}/api/v1/admin/agents/{id}", one, "Get an agent");
    table.put("/orgs/{slug}/api/v1/admin/agents/{id}", update, "Update an agent by PUT");
    table.patch("/orgs/{slug}/api/v1/admin/agents/{id}", update, "Update an agent");
    table.delete("/orgs/{slug}/api/v1/admin/agents/{id}", delete, "Delete an agent");
    table.get("/orgs/{slug}/api/v1/admin/agents/{id}/scopes", scopes, "Get an agent's capabilities");
    table.put("/orgs/{slug}/api/v1/admin/agents/{id}/scopes", set_scopes, "Set an agent's capabilities");
    table.post("/orgs/{slug}/api/v1/admin/agents/{id}/activate", set_status::<true>, "Activate an agent");
    table.post(
        "/orgs/{slug}/api/v1/admin/agents/{id}/deactivate",
        set_status::<false>,
        "Deactivate an agent",
    );
    table.post("/orgs/{slug}/api/v1/admin/agents/{id}/enable", switch::<true>, "Enable an agent");
    table.post("/orgs/{slug}/api/v1/admin/agents/{id}/disable", switch::<false>, "Disable an agent");
}

type Id = Params<(String, String)>;

/// An agent's record, as the clients read it.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "AgentRecord")]
struct Record {
    id: String,
    agent_id: String,
    client_id: String,
    name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    description: Option<Box<str>>,
    status: Status,
    /// A kill stops it whatever its status, and only a restore clears that.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    killed: bool,
    identity_type: IdentityType,
    capabilities: Vec<String>,
    workload_identity_provider: Box<str>,
    can_act_on_behalf_of_users: bool,
    user_access_mode: Box<str>,
    tenant_id: i64,
    org_id: String,
    #[serde(skip_serializing_if = "json::Object::is_empty")]
    attributes: json::Object,
    #[serde(skip_serializing_if = "Option::is_none")]
    budget_policy: Option<Box<Budget>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    jwks_uri: Option<Box<str>>,
    owned_by_file: bool,
    #[schemars(with = "Rfc3339")]
    created_at: Timestamp,
    #[schemars(with = "Rfc3339")]
    updated_at: Timestamp,
    /// Shown only when it is made.
    #[serde(skip_serializing_if = "Option::is_none")]
    client_secret: Option<String>,
}

impl Record {
    fn new(caller: &Caller, Listed { record: agent, entry }: Listed<Agent>) -> Self {
        let (organization, id) = (caller.organization(), agent.id.to_string());
        let mut capabilities = agent.capabilities.iter().map(ToString::to_string).collect();
        super::drop_repeats(&mut capabilities);
        Self {
            killed: caller.kill_switch(&id).is_ok_and(|switch| switch.is_some()),
            can_act_on_behalf_of_users: agent.capability("delegate.on_behalf").is_some(),
            name: agent.name.map_or_else(|| id.clone(), Into::into),
            agent_id: id.clone(),
            client_id: id.clone(),
            id,
            description: agent.description,
            status: agent.status,
            identity_type: agent.identity_type,
            capabilities,
            workload_identity_provider: agent.workload_identity_provider.unwrap_or_else(|| "custom".into()),
            user_access_mode: agent.user_access_mode.unwrap_or_else(|| "both".into()),
            tenant_id: organization.number,
            org_id: organization.slug.to_string(),
            attributes: agent.attributes,
            budget_policy: agent.budget_policy,
            jwks_uri: agent.jwks_uri,
            owned_by_file: entry.from_file,
            created_at: time(entry.created_at),
            updated_at: time(entry.updated_at),
            client_secret: None,
        }
    }
}

async fn list(Administrator(caller): Administrator, paging: Paging) -> Answer<Page<Record>> {
    ok(&paging.read(|skip, limit| caller.listed_agents(skip, limit), |agent| Record::new(&caller, agent))?)
}

async fn one(Administrator(caller): Administrator, Params((_, id)): Id) -> Answer<Data<Record>> {
    ok(&Data::of(Record::new(&caller, caller.listed_agent(&id)?)))
}

#[derive(Deserialize, JsonSchema)]
#[schemars(extend("required" = ["name"]), description = "An agent to register.")]
struct NewAgent {
    id: Option<String>,
    #[serde(flatten)]
    changes: AgentChanges,
}

async fn create(
    Administrator(caller): Administrator,
    Body(NewAgent { id, changes }): Body<NewAgent>,
) -> Answer<Data<Record>, 201> {
    if changes.name.as_ref().is_none_or(|name| name.trim().is_empty()) {
        return Err(Refusal::invalid("an agent needs a `name`"));
    }
    let mut record = Record::new(&caller, caller.create_agent(id.as_deref(), changes).await?);
    record.client_secret = Some(caller.rotate_token(&record.id, TokenKind::ClientSecret).await?.secret);
    private(&Data::with(record, "The agent is created. Its secret is shown only this once."))
}

async fn update(
    Administrator(caller): Administrator,
    Params((_, id)): Id,
    Body(changes): Body<AgentChanges>,
) -> Answer<Data<Record>> {
    ok(&Data::with(Record::new(&caller, caller.update_agent(&id, changes).await?), "The agent is updated."))
}

async fn delete(
    Administrator(caller): Administrator,
    Params((_, id)): Id,
    _: Body<Nothing>,
) -> Answer<Message> {
    caller.delete_agent(&id).await?;
    ok(&Message { message: "The agent is deleted." })
}

async fn scopes(Administrator(caller): Administrator, Params((_, id)): Id) -> Answer<Data<Vec<String>>> {
    ok(&Data::of(Record::new(&caller, caller.listed_agent(&id)?).capabilities))
}

#[derive(Deserialize, JsonSchema)]
struct Scopes {
    scopes: Vec<Capability>,
}

async fn set_scopes(
    Administrator(caller): Administrator,
    Params((_, id)): Id,
    Body(body): Body<Scopes>,
) -> Answer<Data<Vec<String>>> {
    let changes = AgentChanges { capabilities: Some(body.scopes), ..AgentChanges::default() };
    let record = Record::new(&caller, caller.update_agent(&id, changes).await?);
    ok(&Data::with(record.capabilities, "The agent's capabilities are replaced."))
}

async fn with_status(caller: &Caller, id: &str, active: bool) -> Result<(Record, &'static str), Refusal> {
    let (status, message) = match active {
        true => (Status::Active, "The agent is not suspended."),
        false => (Status::Suspended, "The agent is suspended."),
    };
    let agent =
        caller.update_agent(id, AgentChanges { status: Some(status), ..AgentChanges::default() }).await?;
    Ok((Record::new(caller, agent), message))
}

async fn set_status<const ACTIVE: bool>(
    Administrator(caller): Administrator,
    Params((_, id)): Id,
) -> Answer<Data<Record>> {
    let (record, message) = with_status(&caller, &id, ACTIVE).await?;
    ok(&Data::with(record, message))
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "SwitchedAgent")]
struct Switched {
    agent: Record,
    message: &'static str,
}

async fn switch<const ACTIVE: bool>(
    Administrator(caller): Administrator,
    Params((_, id)): Id,
) -> Answer<Switched> {
    let (agent, message) = with_status(&caller, &id, ACTIVE).await?;
    ok(&Switched { agent, message })
}
