//! Issuing a grant: a root, or a child that narrows the caller's own.

use sayso_policy::{Denial, Subject};
use serde_json::json;

use super::chain::{check_capability, check_not_killed};
use super::{Grant, GrantRequest};
use crate::action::new_id;
use crate::caller::{Scope, forbidden};
use crate::change::{Plan, Planner};
use crate::state::State;
use crate::store::{Change, FactRow};
use crate::{Caller, Code, Credential, Error, Millis, Result, limits};

impl Caller {
    /// Issues a grant.
    ///
    /// A root is issued by the user that it names, or an admin, to an agent with the capability
    /// `delegate.on_behalf`; or, with no user, by an agent with the capability `delegate.agents`.
    /// A child is issued by the agent that has its parent, and may only narrow that.
    pub async fn delegate(&self, request: GrantRequest) -> Result<Grant> {
        // It may revoke grants, as a kill does, but gives no authority.
        if self.credential() == Credential::OrganizationKey {
            return Err(Error::new(Code::InvalidToken, "an organization key issues no grants"));
        }
        self.check_ration()?;
        let issued = match self.change(request.clone()).await {
            Err(full) if full.code() == Code::LimitExceeded => {
                self.forget_grants_of(request.issuer(self.subject())).await?;
                self.change(request).await
            }
            issued => issued,
        };
        issued.map(|(_, grant)| grant)
    }
}

impl Planner for GrantRequest {
    type Output = Grant;
    const SCOPE: Scope = Scope::Delegate;

    async fn plan(&self, caller: &Caller, state: &State) -> Result<Plan<Grant>> {
        let (now, own) = (caller.now(), caller.subject());
        self.check(now)?;
        if matches!(own, Subject::User(_)) && caller.is_lent() {
            return Err(forbidden("a token that has been through a token exchange issues no grants"));
        }
        let issuer = self.issuer(own);
        // An issuing agent's limits are charged with all that is done under the grant.
        let may_name_any = matches!(own, Subject::User(_)) && (!caller.has_token() || caller.is_admin(state));
        if issuer != own && !may_name_any {
            return Err(Error::new(
                Code::DelegationMismatch,
                "only an admin issues a grant in another's name",
            ));
        }
        let mut grant = Grant {
            delegation_id: new_id("dlg"),
            audience: self.audience.clone().unwrap_or_else(|| caller.node.audience.clone()),
            issuer_agent_id: issuer.id().into(),
            issued_by_user: matches!(issuer, Subject::User(_)),
            subject_agent_id: self.subject_agent_id.clone(),
            user_id: self.user_id.clone(),
            bounds: self.bounds.clone(),
            issued_at: now,
            depth: 0,
            parent_delegation_id: self.parent_delegation_id.clone(),
            revoked_at: None,
        };
        match &self.parent_delegation_id {
            Some(parent) => self.make_child(&mut grant, parent, caller, state, now)?,
            None => make_root(&mut grant, caller, state)?,
        }
        for subject in grant.parties() {
            check_not_killed(&state.snapshot, subject)?;
            if caller.has_token() && state.snapshot.standing(subject) == Err(Denial::UnknownSubject) {
                return Err(Error::new(Code::NotFound, format!("`{subject}` is not known")));
            }
        }
        if !state.grants.has_room(issuer) {
            let message = format!(
                "the grants of `{issuer}` that are live or were lately revoked take over {} bytes",
                limits::GRANT_BYTES
            );
            return Err(Error::new(Code::LimitExceeded, message));
        }
        if state.grants.has_live(issuer, limits::LIVE_GRANTS, now) {
            return Err(Error::invalid(format!(
                "one issuer has at most {} live grants",
                limits::LIVE_GRANTS
            )));
        }
        let (changes, target) =
            (vec![Change::Put(FactRow::of_grant(&grant)?)], ("delegation", grant.delegation_id.clone()));
        Ok(Plan { changes, event: "delegation.issued", target, context: json!(grant), output: grant })
    }
}

fn make_root(grant: &mut Grant, caller: &Caller, state: &State) -> Result<()> {
    if grant.audience != caller.node.audience {
        return Err(Error::new(
            Code::AudienceMismatch,
            format!("this server's audience is `{}`", caller.node.audience),
        ));
    }
    match (caller.subject(), &grant.user_id) {
        (Subject::Agent(_), None) => {}
        (Subject::User(own), None) => grant.user_id = Some(own.into()),
        (Subject::User(own), Some(user)) if own == user || caller.is_admin(state) => {}
        (_, Some(user)) => {
            return Err(forbidden(format!("only `user:{user}` or an admin gives out that user's authority")));
        }
    }
    check_capability(&state.snapshot, grant)
}

impl GrantRequest {
    fn issuer<'a>(&'a self, caller: Subject<'a>) -> Subject<'a> {
        self.issuer_agent_id.as_deref().filter(|named| *named != caller.id()).map_or(caller, Subject::Agent)
    }

    fn make_child(
        &self,
        grant: &mut Grant,
        parent: &str,
        caller: &Caller,
        state: &State,
        now: Millis,
    ) -> Result<()> {
        let chain = state.chain(parent, now)?;
        let mismatch = |message| Error::new(Code::DelegationMismatch, message);
        let own = chain.last().filter(|parent| caller.subject() == Subject::Agent(&parent.subject_agent_id));
        let parent = own.ok_or_else(|| mismatch("only the agent that has a grant passes it on"))?;
        if parent.depth >= caller.node.delegation_depth {
            return Err(Error::new(
                Code::DepthExceeded,
                format!("a grant is passed on at most {} times", caller.node.delegation_depth),
            ));
        }
        if self.user_id.is_some() && self.user_id != parent.user_id
            || self.audience.as_ref().is_some_and(|own| *own != parent.audience)
        {
            return Err(mismatch("a child grant has its parent's user and audience"));
        }
        (grant.user_id, grant.audience, grant.depth) =
            (parent.user_id.clone(), parent.audience.clone(), parent.depth + 1);
        parent.bounds.check_narrowed_by(&grant.bounds)
    }
}
