//! Rights that belong to single operations, beside the classes that [`Caller::admit`] knows.

use sayso_policy::{Agent, Subject};

use crate::caller::{Scope, forbidden};
use crate::state::State;
use crate::{Caller, Code, Credential, Error, Result};

impl Caller {
    /// The calling agent's own record. `None` for a user.
    pub fn agent_record(&self) -> Result<Option<Agent>> {
        self.refuse_organization_key()?;
        let state = self.org.state();
        self.admit(&state, Scope::Evaluate)?;
        Ok(self.own_agent(&state).cloned())
    }

    /// Fails for an organization key, which is not for what an agent or a user does as themselves.
    pub(crate) fn refuse_organization_key(&self) -> Result<()> {
        match self.credential() {
            Credential::OrganizationKey => {
                Err(Error::new(Code::InvalidToken, "this takes a bearer token, not an organization key"))
            }
            _ => Ok(()),
        }
    }

    /// Reads the present state, for admins.
    pub(crate) fn survey<T>(&self, read: impl FnOnce(&State) -> Result<T>) -> Result<T> {
        let state = self.org.state();
        self.admit(&state, Scope::Admin)?;
        read(&state)
    }

    /// Whether it may see what policies say: as an admin, or with the permission `policies.view`.
    pub(crate) fn views_policies_in(&self, state: &State) -> bool {
        const VIEW: &str = "policies.view";
        self.has_scope(VIEW) && self.holds(state, VIEW)
    }

    pub(crate) fn own_agent<'a>(&self, state: &'a State) -> Option<&'a Agent> {
        if let Subject::Agent(id) = self.subject() { state.snapshot.agent(id) } else { None }
    }

    /// Whether its subject is an admin, or has one of sayso's own permissions. A capability must name
    /// that exactly: one such as `*.manage` was granted with other things in mind.
    pub(crate) fn holds(&self, state: &State, permission: &str) -> bool {
        let is_named = |agent: &Agent| agent.capabilities.iter().any(|held| held.as_str() == permission);
        self.is_admin_user(state)
            || state.snapshot.has_permission(self.subject(), permission, self.now())
            || self.own_agent(state).is_some_and(is_named)
    }

    pub(crate) fn require_permission(&self, state: &State, permission: &str) -> Result<()> {
        let lacks = || {
            forbidden(format!("this needs the permission `{permission}`, which `{}` lacks", self.subject()))
        };
        self.holds(state, permission).then_some(()).ok_or_else(lacks)
    }

    pub(crate) fn require_scope(&self, scope: &str) -> Result<()> {
        self.has_scope(scope).then_some(()).ok_or_else(|| self.lacks(scope))
    }

    /// For an operation that any agent may do.
    pub(crate) fn require_user_scope(&self, scope: &str) -> Result<()> {
        if self.subject().kind() == Subject::USER { self.require_scope(scope) } else { Ok(()) }
    }
}
