//! What push approvals and JIT requests share: who may ask, in whose name, and in how many words.

use sayso_policy::Subject;

use crate::caller::{Scope, forbidden};
use crate::delegation::ON_BEHALF;
use crate::{Caller, Code, Error, Result};

impl Caller {
    /// The caller's id, if it is an agent that may ask for things.
    pub(super) fn acting_agent(&self) -> Result<&str> {
        let state = self.org.current.load();
        // A suspended agent is let through to have its actions denied, which it is not here.
        self.admit(&state, Scope::Request)?;
        self.admit(&state, Scope::Evaluate)?;
        match self.subject() {
            Subject::Agent(agent) if state.snapshot.agent(agent).is_some() => Ok(agent),
            other => Err(forbidden(format!("this is for registered agents, and `{other}` is not one"))),
        }
    }

    pub(super) fn check_acts_for_users(&self, agent: &str) -> Result<()> {
        if self
            .org
            .current
            .load()
            .snapshot
            .agent(agent)
            .and_then(|agent| agent.capability(ON_BEHALF))
            .is_none()
        {
            return Err(forbidden(format!("`agent:{agent}` lacks the capability `{ON_BEHALF}`")));
        }
        let in_scope = self.has_class(Scope::Request) || self.has_scope(ON_BEHALF);
        in_scope.then_some(()).ok_or_else(|| self.lacks(ON_BEHALF))
    }

    pub(super) fn user_named(&self, name: &str) -> Option<String> {
        self.org.current.load().snapshot.find_user(name).map(Into::into)
    }
}

pub(super) fn check_text(name: &str, text: &str, most: usize) -> Result<()> {
    if text.trim().is_empty() || text.chars().nth(most).is_some() {
        return Err(Error::invalid(format!("`{name}` has 1 to {most} characters")));
    }
    Ok(())
}

/// Words a refusal for a caller who asked about a `what`, and not about an action.
pub(super) fn no_such(what: &'static str) -> impl Fn(Error) -> Error {
    move |error| match error.code() {
        Code::UnknownAction => Error::new(Code::NotFound, format!("no {what} of this caller's has that id")),
        _ => error,
    }
}
