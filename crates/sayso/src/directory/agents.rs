//! Registering agents, and changing what they hold.

use sayso_policy::{Agent, Budget, Capability, Fact, IdentityType, KillSwitch, Slug, Status, Subject, json};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Edit, Listed, own_status, set_text, taken};
use crate::caller::Scope;
use crate::random::random;
use crate::state::State;
use crate::{Caller, Code, Error, Result, limits};

/// With it, a user who is no admin registers agents, and gives them only what they hold themselves.
const WRITE_AGENTS: &str = "admin.agents.write";

/// A registered agent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AgentState {
    /// Its record.
    pub agent: Agent,
    /// Its own switch, or else the organization's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kill_switch: Option<KillSwitch>,
}

/// What to change of an agent. What is left out stays, and an empty text clears.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[expect(missing_docs, reason = "the fields are those of an agent")]
pub struct AgentChanges {
    pub name: Option<String>,
    pub description: Option<String>,
    pub status: Option<Status>,
    pub capabilities: Option<Vec<Capability>>,
    pub attributes: Option<json::Object>,
    pub identity_type: Option<IdentityType>,
    pub workload_identity_provider: Option<String>,
    pub user_access_mode: Option<String>,
    #[serde(alias = "budget_policy")]
    pub budget_policy: Option<Budget>,
    #[serde(alias = "jwks_uri")]
    pub jwks_uri: Option<String>,
}

/// What an agent says of itself, or a user of an agent that may be new.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Registration {
    /// The agent's id.
    pub client_id: String,
    /// For people to read.
    pub name: String,
    /// What it is for.
    pub description: Option<String>,
    /// From a user, these replace its capabilities. From the agent, they change nothing.
    pub capabilities: Option<Vec<Capability>>,
    /// Stored, and never fetched.
    pub jwks_uri: Option<String>,
}

impl AgentChanges {
    fn edit(&self, event: &'static str, mut agent: Agent) -> Result<Edit> {
        for (field, name, new) in [
            (&mut agent.name, "name", &self.name),
            (&mut agent.description, "description", &self.description),
            (
                &mut agent.workload_identity_provider,
                "workloadIdentityProvider",
                &self.workload_identity_provider,
            ),
            (&mut agent.user_access_mode, "userAccessMode", &self.user_access_mode),
            (&mut agent.jwks_uri, "jwksUri", &self.jwks_uri),
        ] {
            set_text(field, name, new.as_deref())?;
        }
        if let Some(capabilities) = &self.capabilities {
            check_count(capabilities)?;
            agent.capabilities.clear();
            for capability in capabilities {
                if !agent.capabilities.contains(capability) {
                    agent.capabilities.push(capability.clone());
                }
            }
        }
        if let Some(budget) = &self.budget_policy {
            agent.budget_policy = (*budget != Budget::default()).then(|| budget.clone().into());
        }
        agent.attributes = self.attributes.clone().unwrap_or(agent.attributes);
        agent.identity_type = self.identity_type.unwrap_or(agent.identity_type);
        agent.status = own_status(agent.status, self.status);

        let capabilities: Vec<_> = agent.capabilities.iter().map(Capability::slug).collect();
        let context = json!({
            "name": agent.name, "capabilities": capabilities, "budgetPolicy": agent.budget_policy,
            "attributes": agent.attributes.keys().collect::<Vec<_>>(), "status": self.status,
        });
        let id = agent.id.clone();
        let edit = Edit::new(event, Subject::AGENT, &id).noting(context).put(Fact::Agent(agent));
        edit.with_status(Subject::Agent(&id), self.status)
    }
}

fn check_count(capabilities: &[Capability]) -> Result<()> {
    match capabilities.len() > limits::CAPABILITIES {
        true => Err(Error::invalid(format!("an agent has at most {} capabilities", limits::CAPABILITIES))),
        false => Ok(()),
    }
}

fn declared(state: &State, id: &str) -> Option<Agent> {
    if let Fact::Agent(agent) = state.snapshot.declared(Subject::AGENT, id)? { Some(agent) } else { None }
}

fn listed(state: &State, agent: &Agent) -> Listed<Agent> {
    Listed { record: agent.clone(), entry: state.entries.agents.get(&agent.id).unwrap_or_default() }
}

impl Caller {
    /// The registered agents, by id. For admins.
    pub fn agents(&self) -> Result<Vec<AgentState>> {
        self.agents_after("", usize::MAX, |_| true).map(|(all, _)| all)
    }

    /// The first agents past the id `after` that are `wanted`, and how many are registered. For admins.
    pub fn agents_after(
        &self,
        after: &str,
        limit: usize,
        wanted: impl Fn(&Agent) -> bool,
    ) -> Result<(Vec<AgentState>, usize)> {
        self.survey(|State { entries, snapshot, .. }| {
            let agents = entries.agents.names_after(after).filter_map(|id| snapshot.agent(id));
            let agents = agents.filter(|agent| wanted(agent)).take(limit).map(|agent| AgentState {
                kill_switch: snapshot.kill_switch(&agent.id).cloned(),
                agent: agent.clone(),
            });
            Ok((agents.collect(), entries.agents.count()))
        })
    }

    /// A page of the registered agents, oldest first, and how many there are. For admins.
    pub fn listed_agents(&self, skip: usize, limit: usize) -> Result<(Vec<Listed<Agent>>, usize)> {
        self.survey(|state| {
            let ids = state.entries.agents.oldest_first().skip(skip).take(limit);
            let page = ids.filter_map(|id| Some(listed(state, state.snapshot.agent(id)?)));
            Ok((page.collect(), state.entries.agents.count()))
        })
    }

    /// One agent. For admins.
    pub fn listed_agent(&self, id: &str) -> Result<Listed<Agent>> {
        self.survey(|state| {
            Ok(listed(state, state.snapshot.agent(id).ok_or_else(|| Error::not_found("agent"))?))
        })
    }

    /// The switch that stops an agent, whatever its status. For admins.
    pub fn kill_switch(&self, id: &str) -> Result<Option<KillSwitch>> {
        self.survey(|state| Ok(state.snapshot.kill_switch(id).cloned()))
    }

    /// Registers an agent under this id, or else under a random one. For admins.
    pub async fn create_agent(&self, id: Option<&str>, changes: AgentChanges) -> Result<Listed<Agent>> {
        let id = id.map_or_else(|| random::<8>("agt"), |id| Ok(id.into()))?;
        let new = Agent::new(&id);
        self.administer(move |state| match state.snapshot.agent(&new.id) {
            Some(_) => Err(taken(Subject::Agent(&new.id))),
            None => changes.edit("agent.created", new.clone()),
        })
        .await?;
        self.listed_agent(&id)
    }

    /// Changes an agent. For admins. Of one that the policy file owns, only a suspension can change.
    pub async fn update_agent(&self, id: &str, changes: AgentChanges) -> Result<Listed<Agent>> {
        let agent = id.to_owned();
        self.administer(move |state| {
            let event = match changes.status {
                Some(Status::Suspended) => "agent.suspended",
                Some(Status::Active) => "agent.activated",
                None => "agent.updated",
            };
            changes.edit(event, declared(state, &agent).ok_or_else(|| Error::not_found("agent"))?)
        })
        .await?;
        self.listed_agent(id)
    }

    /// Removes an agent, and revokes its credentials and grants. For admins. Tuples that name it stay.
    pub async fn delete_agent(&self, id: &str) -> Result<()> {
        let id = id.to_owned();
        self.administer(move |state| {
            let agent = declared(state, &id).ok_or_else(|| Error::not_found("agent"))?;
            let edit = Edit::new("agent.deleted", Subject::AGENT, &id).remove(Fact::Agent(agent));
            edit.with_status(Subject::Agent(&id), Some(Status::Active))
        })
        .await
    }

    /// An agent describes itself, or a user with the permission `admin.agents.write` creates or
    /// changes one. Nobody but an admin grants a capability that they do not hold.
    pub async fn register_agent(&self, registration: Registration) -> Result<Agent> {
        self.refuse_organization_key()?;
        let id = registration.client_id.clone();
        self.edit(move |caller, state| {
            let Registration { client_id, name, description, capabilities, jwks_uri } = registration.clone();
            let (known, asked) = (declared(state, &client_id), capabilities.as_deref().unwrap_or_default());
            caller.check_registrar(state, &client_id, known.as_ref(), asked)?;
            if name.trim().is_empty() {
                return Err(Error::invalid("`name` is empty"));
            }
            let is_renamed = known.as_ref().is_some_and(|agent| agent.name.as_deref() != Some(&name));
            if is_renamed && caller.subject().kind() != Subject::USER && state.snapshot.reads_agents_names() {
                let message = "the rules read agents' names, so an agent may not change its own";
                return Err(Error::new(Code::Forbidden, message));
            }
            let capabilities = capabilities.filter(|_| caller.subject().kind() == Subject::USER);
            let changes = AgentChanges {
                name: Some(name),
                description,
                capabilities,
                jwks_uri,
                ..AgentChanges::default()
            };
            let event = if known.is_some() { "agent.updated" } else { "agent.created" };
            changes.edit(event, known.unwrap_or_else(|| Agent::new(&client_id)))
        })
        .await?;
        self.org.state().snapshot.agent(&id).cloned().ok_or_else(|| Error::not_found("agent"))
    }

    fn check_registrar(
        &self,
        state: &State,
        id: &str,
        known: Option<&Agent>,
        asked: &[Capability],
    ) -> Result<()> {
        let denied = |message: String| Err(Error::new(Code::CapabilityDenied, message));
        let mut held: Vec<Slug> =
            known.iter().flat_map(|agent| &agent.capabilities).map(|held| held.slug().clone()).collect();
        match self.subject() {
            Subject::Agent(own) if own == id && known.is_some() => self.admit(state, Scope::Evaluate)?,
            Subject::Agent(_) => return denied("an agent registers only itself".into()),
            Subject::User(_) if self.is_admin(state) => return Ok(()),
            user => {
                self.require_scope(WRITE_AGENTS)?;
                self.require_permission(state, WRITE_AGENTS)?;
                held.extend(
                    state.snapshot.held_permissions(user, self.now()).into_iter().map(|(slug, _)| slug),
                );
            }
        }
        check_count(asked)?;
        match asked.iter().find(|capability| !held.iter().any(|held| held.includes(capability))) {
            Some(capability) => {
                denied(format!("`{}` does not hold `{capability}`, so cannot grant it", self.subject()))
            }
            None => Ok(()),
        }
    }
}
