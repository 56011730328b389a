//! A grant with all those above it. Every use of a grant checks the whole chain.

use std::sync::Arc;

use sayso_policy::{Denial, ObjectRef, Snapshot, Subject};

use super::{Bounds, Grant};
use crate::caller::forbidden;
use crate::oauth::{DelegatedToken, member};
use crate::state::State;
use crate::{Action, Actor, Code, Error, Millis, Result};

/// The capability of an agent that a user may give a root grant.
pub(crate) const ON_BEHALF: &str = "delegate.on_behalf";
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
        self.check_live(&chain, now).map(|()| chain)
    }

    /// The chain that an actor acts under, whether or not it is live.
    pub(crate) fn lineage_of(&self, actor: &Actor) -> Result<Chain> {
        match (&actor.delegated_token, &actor.delegation_id) {
            (Some(token), _) => Ok(Chain::of_token(token)),
            (None, Some(id)) => self.lineage(id),
            (None, None) => Ok(Chain::default()),
        }
    }

    pub(crate) fn check_live(&self, chain: &Chain, now: Millis) -> Result<()> {
        chain.members().into_iter().try_for_each(|member| check_not_killed(&self.snapshot, member))?;
        if let Some(dead) = chain.0.iter().find(|grant| !grant.is_live(now)) {
            let how = if dead.revoked_at.is_some() { "been revoked" } else { "expired" };
            return Err(Error::new(
                Code::DelegationInactive,
                format!("the grant `{}` has {how}", dead.delegation_id),
            ));
        }
        let lost = |refusal: Error| Error::new(Code::DelegationInactive, refusal.to_string());
        chain.0.iter().take(1).try_for_each(|root| check_capability(&self.snapshot, root)).map_err(lost)
    }

    /// The chain that an action is taken under, if that allows the action now.
    pub(crate) fn authority_for(&self, action: &Action, now: Millis) -> Result<Chain> {
        let agent = &action.actor.agent_id;
        check_not_killed(&self.snapshot, Subject::Agent(agent))?;
        if let Some(token) = &action.actor.delegated_token {
            return self.authority_by_token(token, action, now);
        }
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

    /// A delegated token's chain, if the token is live and no agent in it is killed.
    pub(crate) fn live_chain(&self, token: &DelegatedToken, now: Millis) -> Result<Chain> {
        let chain = Chain::of_token(token);
        self.check_live(&chain, now)?;
        if !self.credentials.upholds(&token.needs) || !self.credentials.keys.contains_key(&token.key_id) {
            return Err(Error::new(
                Code::DelegationInactive,
                format!("the token `{}` has been revoked", token.id),
            ));
        }
        Ok(chain)
    }

    /// That the token's scope covers the action was checked when it was requested.
    fn authority_by_token(&self, token: &DelegatedToken, action: &Action, now: Millis) -> Result<Chain> {
        let (chain, name) = (self.live_chain(token, now)?, action.request.scope_name());
        if !self.actors_hold(&token.chain, &name) {
            let message =
                format!("an agent that the token was passed to no longer has the capability `{name}`");
            return Err(Error::new(Code::OutsideDelegation, message));
        }
        chain.0.iter().try_for_each(|grant| grant.bounds.check_spend(&action.request))?;
        Ok(chain)
    }

    /// Whether every agent that a token was passed to has the capability.
    pub(crate) fn actors_hold(&self, chain: &[ObjectRef], name: &str) -> bool {
        chain.iter().skip(1).all(|actor| {
            let agent = self.snapshot.agent(actor.id());
            agent.is_some_and(|agent| agent.capabilities.iter().any(|held| held.covers(name)))
        })
    }
}

impl Chain {
    /// A delegated token as grants, one for each time that it was passed on. They have no `spendLimit`.
    pub(crate) fn of_token(token: &DelegatedToken) -> Self {
        let user = token.chain.first().filter(|first| first.kind() == Subject::USER);
        let hops = token.chain.iter().zip(token.chain.iter().skip(1));
        let grants = (0..).zip(hops).map(|(depth, (giver, taker))| Grant {
            delegation_id: token.id.clone(),
            audience: String::new(),
            issuer_agent_id: giver.id().into(),
            issued_by_user: matches!(member(giver), Subject::User(_)),
            subject_agent_id: taker.id().into(),
            user_id: user.map(|user| user.id().into()),
            bounds: Bounds { expires_at: token.expires_at, ..Bounds::default() },
            issued_at: 0,
            depth,
            parent_delegation_id: None,
            revoked_at: None,
        });
        Self(grants.map(Arc::new).collect())
    }

    pub(crate) fn last(&self) -> Option<&Grant> {
        self.0.last().map(|grant| &**grant)
    }

    /// Whose authority it is, and then every agent that it passes through, each once.
    pub(crate) fn members(&self) -> Vec<Subject<'_>> {
        let user = self.0.first().and_then(|root| root.user());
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
