//! A grant with all those above it. Every use of a grant checks the whole chain.

use std::sync::Arc;

use sayso_policy::{Denial, Snapshot, Subject};

use super::Grant;
use crate::caller::forbidden;
use crate::state::State;
use crate::{Action, Code, Error, Millis, Result};

/// The capability of an agent that a user may give a root grant.
const ON_BEHALF: &str = "delegate.on_behalf";
/// The capability of an agent that may give others its own authority.
const TO_AGENTS: &str = "delegate.agents";

/// From the root down. It is empty for an agent on its own authority.
#[derive(Clone, Debug, Default)]
pub(crate) struct Chain(pub(crate) Vec<Arc<Grant>>);

impl State {
    /// A grant's chain, whether or not it is live.
    pub(crate) fn lineage(&self, id: &str) -> Result<Chain> {
        let (mut grants, mut next) = (Vec::<Arc<Grant>>::new(), Some(id));
        while let Some(id) = next {
            // Depths that only fall also rule out a loop in a store that has been edited.
            let is_above = |grant: &&Arc<Grant>| grants.last().is_none_or(|child| grant.depth < child.depth);
            let grant = self.grants.get(id).filter(is_above);
            let grant = grant
                .ok_or_else(|| Error::new(Code::UnknownDelegation, "no delegation grant has that id"))?;
            grants.push(Arc::clone(grant));
            next = grant.parent_delegation_id.as_deref();
        }
        grants.reverse();
        Ok(Chain(grants))
    }

    /// A grant's chain, if every grant in it is live and no agent in it is killed.
    pub(crate) fn chain(&self, id: &str, now: Millis) -> Result<Chain> {
        let chain = self.lineage(id)?;
        chain.members().into_iter().try_for_each(|member| check_not_killed(&self.snapshot, member))?;
        if let Some(dead) = chain.0.iter().find(|grant| !grant.is_live(now)) {
            let how = if dead.revoked_at.is_some() { "been revoked" } else { "expired" };
            return Err(Error::new(
                Code::DelegationInactive,
                format!("the grant `{}` has {how}", dead.delegation_id),
            ));
        }
        let lost = |refusal: Error| Error::new(Code::DelegationInactive, refusal.to_string());
        chain.0.iter().take(1).try_for_each(|root| check_capability(&self.snapshot, root)).map_err(lost)?;
        Ok(chain)
    }

    /// The chain that an action is taken under, if that allows the action now.
    pub(crate) fn authority_for(&self, action: &Action, now: Millis) -> Result<Chain> {
        let agent = &action.actor.agent_id;
        check_not_killed(&self.snapshot, Subject::Agent(agent))?;
        let Some(id) = &action.actor.delegation_id else { return Ok(Chain::default()) };
        let chain = self.chain(id, now)?;
        if !chain
            .last()
            .is_some_and(|grant| grant.subject_agent_id == *agent && grant.user_id == action.actor.user_id)
        {
            return Err(Error::new(
                Code::DelegationMismatch,
                format!("the grant was not given to `agent:{agent}`"),
            ));
        }
        chain.0.iter().rev().try_for_each(|grant| grant.bounds.check_action(&action.request))?;
        Ok(chain)
    }
}

impl Chain {
    pub(crate) fn last(&self) -> Option<&Grant> {
        self.0.last().map(|grant| &**grant)
    }

    /// Whose authority it is, and then every agent that it passes through, each once.
    pub(crate) fn members(&self) -> Vec<Subject<'_>> {
        let user = self.0.first().and_then(|root| root.user_id.as_deref()).map(Subject::User);
        let mut members: Vec<_> = user.into_iter().collect();
        for agent in self.0.iter().flat_map(|grant| [grant.issuer(), Subject::Agent(&grant.subject_agent_id)])
        {
            if matches!(agent, Subject::Agent(_)) && !members.contains(&agent) {
                members.push(agent);
            }
        }
        members
    }

    /// As [`Chain::members`], or the action's own agent when there is no grant.
    pub(crate) fn members_for<'a>(&'a self, action: &'a Action) -> Vec<Subject<'a>> {
        if self.0.is_empty() { vec![Subject::Agent(&action.actor.agent_id)] } else { self.members() }
    }
}

pub(crate) fn check_not_killed(snapshot: &Snapshot, subject: Subject<'_>) -> Result<()> {
    match snapshot.standing(subject) {
        Err(Denial::Killed) => Err(Error::new(Code::AgentDisabled, format!("`{subject}` has been killed"))),
        _ => Ok(()),
    }
}

/// An agent that is not registered has no capabilities to check. Only a host that decides with its
/// own policy can use one, since the built-in rules deny it everything.
pub(super) fn check_capability(snapshot: &Snapshot, root: &Grant) -> Result<()> {
    let (agent, needed) = match root.user_id {
        Some(_) => (&root.subject_agent_id, ON_BEHALF),
        None => (&root.issuer_agent_id, TO_AGENTS),
    };
    match snapshot.agent(agent).is_none_or(|agent| agent.capabilities.iter().any(|held| held.covers(needed)))
    {
        true => Ok(()),
        false => Err(forbidden(format!("`agent:{agent}` lacks the capability `{needed}`"))),
    }
}
