//! What the organization's present state says of a handoff, and the commit that depends on it.

use sayso_policy::{Denial, Subject};
use serde_json::json;

use super::Claims;
use super::claims::escalation;
use crate::caller::Scope;
use crate::clock::after;
use crate::state::State;
use crate::store::{Commit, Committed, Lines, Write};
use crate::{Caller, Code, Error, Grant, Millis, Result, digest};

/// One thing that is done with a handoff.
pub(super) struct Use<'a> {
    pub(super) claims: &'a Claims,
    pub(super) key_id: &'a str,
    pub(super) kind: UseKind,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum UseKind {
    Sign,
    /// It was signed with the organization's own key, so its grant must be here.
    AcceptOwn,
    Accept,
}

impl Use<'_> {
    pub(super) fn check(&self, caller: &Caller, state: &State) -> Result<()> {
        let (claims, now) = (self.claims, caller.now());
        caller
            .admit_to_all(state, if self.kind == UseKind::Sign { Scope::Request } else { Scope::Execute })?;
        claims.check_live(now)?;
        let [issuer, subject] =
            [&claims.issuer_agent_id, &claims.subject_agent_id].map(|id| Subject::Agent(id));
        let parties = [caller.subject(), issuer, subject, Subject::User(&claims.user_id)];
        parties.into_iter().try_for_each(|party| check_standing(state, party))?;
        let is_foreign = self.kind == UseKind::Accept && !state.grants.contains_key(&claims.delegation_id);
        if is_foreign { Ok(()) } else { check_grant(claims, state, now) }
    }

    /// Checks, and commits against the revision that was checked, so no kill or revocation comes between.
    pub(super) async fn commit(&self, caller: &Caller) -> Result<()> {
        let (node, org) = (&caller.node, &caller.org);
        caller.check_ration()?;
        let mut _turn = None;
        loop {
            let state = org.state();
            self.check(caller, &state)?;
            let (write, audit) = (self.nonce()?, self.entry(caller));
            match caller.commit(Commit { org: org.number, assumes: Some(state.head), write, audit }).await? {
                Committed::Done => return Ok(()),
                Committed::Conflict => {
                    return Err(Error::new(Code::HandoffReplayed, "the handoff's nonce has been used"));
                }
                Committed::Stale => {
                    // Holding changes off until this is done, or a stream of them could starve it.
                    _turn = None;
                    let gate = org.gate.write().await;
                    node.catch_up(org, &gate).await?;
                    _turn = Some(gate.downgrade());
                }
            }
        }
    }

    fn nonce(&self) -> Result<Option<Write>> {
        let digest = digest::of(&json!(self.claims.nonce))?;
        // Kept past its expiry, or a node whose clock is ahead would purge what another still accepts.
        let expires_at = after(self.claims.expires_at, crate::limits::HANDOFF_SKEW);
        Ok((self.kind != UseKind::Sign).then_some(Write::Nonce { digest, expires_at }))
    }

    /// With no nonce and no signature, so that the log holds nothing that could be presented.
    fn entry(&self, caller: &Caller) -> Lines {
        let claims = self.claims;
        let context = json!({
            "issuerAgentId": claims.issuer_agent_id,
            "subjectAgentId": claims.subject_agent_id,
            "agentId": if self.kind == UseKind::Sign { &claims.issuer_agent_id } else { &claims.subject_agent_id },
            "userId": claims.user_id,
            "delegationId": claims.delegation_id,
            "audience": claims.audience,
            "action": claims.action,
            "inputDigest": claims.input_digest,
            "scopes": claims.scopes,
            "spendLimit": claims.spend_limit,
            "parentActionId": claims.parent_action_id,
            "expiresAt": claims.expires_at,
            "keyId": self.key_id,
        });
        let event = if self.kind == UseKind::Sign { "handoff.signed" } else { "handoff.accepted" };
        let mut lines = Lines::default();
        lines.push(caller.now(), event, caller.subject(), ("handoff", &claims.handoff_id), context);
        lines
    }
}

/// An unknown one passes: the parties to a handoff may belong to another service.
fn check_standing(state: &State, party: Subject<'_>) -> Result<()> {
    let code = if matches!(party, Subject::Agent(_)) { Code::AgentDisabled } else { Code::Forbidden };
    match state.snapshot.standing(party) {
        Err(Denial::Killed) => Err(Error::new(code, format!("`{party}` has been killed"))),
        Err(Denial::Suspended) => Err(Error::new(code, format!("`{party}` is suspended"))),
        _ => Ok(()),
    }
}

/// Each grant is within its parent, so claims within the last of a live chain are within them all.
fn check_grant(claims: &Claims, state: &State, now: Millis) -> Result<()> {
    let chain = state.chain(&claims.delegation_id, now)?;
    chain.members().into_iter().try_for_each(|member| check_standing(state, member))?;
    let is_party = |grant: &&Grant| {
        let gave = grant.issuer() == Subject::Agent(&claims.issuer_agent_id)
            && grant.subject_agent_id == claims.subject_agent_id;
        gave || grant.subject_agent_id == claims.issuer_agent_id
    };
    let Some(grant) = chain.last().filter(is_party) else {
        let message = "the handoff's issuer neither holds the grant, nor gave it to the handoff's subject";
        return Err(Error::new(Code::DelegationMismatch, message));
    };
    if grant.user_id.as_ref() != Some(&claims.user_id) {
        return Err(Error::new(Code::DelegationMismatch, "the grant is not from the handoff's user"));
    }
    let bounds = &grant.bounds;
    let rules = [
        (claims.expires_at <= bounds.expires_at, "expire no later than its grant"),
        (claims.has_scopes_within(&bounds.scopes), "have no scope that its grant lacks"),
        (bounds.scopes.contains(&claims.action), "have an action among its grant's scopes"),
        (claims.spends_within(bounds.spend_limit.as_ref()), "have no `spendLimit` beyond its grant's"),
    ];
    escalation("a handoff", rules)
}
