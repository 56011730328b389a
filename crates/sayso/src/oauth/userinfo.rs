//! Who a credential stands for, in the words of OpenID Connect.

use sayso_policy::{IdentityType, Subject};
use schemars::JsonSchema;
use serde::Serialize;

use super::claims::sub;
use crate::scope::intersection;
use crate::{BudgetStatus, Caller, Result};

/// A caller's account of itself. A delegated token's is that of its present actor.
#[derive(Clone, Debug, Default, PartialEq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct UserInfo {
    /// A user's UUID, or `agent_` and an agent's id.
    pub sub: String,
    /// The organization's slug.
    pub tenant: String,
    /// An agent always has one: its id, failing any other.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// A user's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub email: Option<String>,
    /// `agent`, for an agent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub identity_type: Option<&'static str>,
    /// An agent's id.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agent_id: Option<String>,
    /// Those of an agent's capabilities that its credential covers, in canonical form and as they were granted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub capabilities: Option<Vec<String>>,
    /// An agent's budget.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub budget_policy: Option<BudgetStatus>,
    /// The platform that vouches for an agent whose `identityType` is `workload`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub workload_identity: Option<String>,
}

impl Caller {
    /// Who the caller is.
    pub async fn userinfo(&self) -> Result<UserInfo> {
        self.refuse_organization_key()?;
        let budget_policy = self.budget().await?;
        let (state, subject) = (self.org.state(), self.subject());
        let tenant = state.snapshot.organization().slug.to_string();
        let info = UserInfo { sub: sub(&state.snapshot, subject), tenant, ..UserInfo::default() };
        let Subject::Agent(id) = subject else {
            let user = state.snapshot.user(subject.id());
            let [name, email] =
                [user.and_then(|user| user.name.as_deref()), user.and_then(|user| user.email.as_deref())];
            return Ok(UserInfo { name: name.map(Into::into), email: email.map(Into::into), ..info });
        };
        let agent = state.snapshot.agent(id).ok_or_else(crate::token::invalid)?;
        let mut capabilities: Vec<String> =
            agent.capability_spellings().into_iter().map(Into::into).collect();
        if let Some(scopes) = self.scopes() {
            let within = intersection(&super::draft::capabilities(&state, subject), scopes);
            let spellings = agent
                .capabilities
                .iter()
                .filter(|held| within.contains(held) && held.spelling() != held.as_str());
            let all = within.iter().map(|slug| slug.as_str()).chain(spellings.map(|held| held.spelling()));
            capabilities = all.map(Into::into).collect();
        }
        let provider = agent.workload_identity_provider.as_deref().unwrap_or("custom");
        Ok(UserInfo {
            name: Some(agent.name.as_deref().unwrap_or(id).into()),
            identity_type: Some("agent"),
            agent_id: Some(id.into()),
            capabilities: Some(capabilities),
            budget_policy,
            workload_identity: (agent.identity_type == IdentityType::Workload).then(|| provider.into()),
            ..info
        })
    }
}
