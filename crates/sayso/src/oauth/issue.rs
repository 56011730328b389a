//! Issuing access tokens: to an agent that proves itself, or for an agent at an admin's word.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use sayso_policy::{ObjectRef, Slug, Subject};
use serde_json::json;

use super::claims::{self, Audience, Claims, Provenance};
use super::draft::{Draft, Wanted, capabilities};
use crate::caller::Scope;
use crate::scope::is_class;
use crate::store::{Commit, Lines};
use crate::token::TokenKind;
use crate::{Caller, Code, Error, Result, Sayso, limits};

/// A new access token.
#[derive(Clone)]
pub struct AccessToken {
    /// The bearer token, a JWT.
    pub secret: String,
    /// What it says.
    pub claims: Claims,
}

impl AccessToken {
    /// Its lifetime in seconds.
    pub fn expires_in(&self) -> i64 {
        self.claims.exp - self.claims.iat
    }
}

impl fmt::Debug for AccessToken {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.claims.fmt(f)
    }
}

/// An agent that has proved itself to the token endpoint.
pub struct Client {
    caller: Caller,
    pub(super) draft: Draft,
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.caller.fmt(f)
    }
}

impl Sayso {
    /// The agent of this organization that has this client secret, or this key.
    pub async fn client(&self, client_id: &str, client_secret: &str) -> Result<Client> {
        let is_its_own = |caller: &Caller| {
            caller.subject() == Subject::Agent(client_id)
                && caller.key().is_some_and(|key| key.info.kind != TokenKind::OrganizationKey)
        };
        let caller = self.in_good_standing(client_secret).await?.filter(is_its_own);
        let caller = caller.ok_or_else(|| {
            Error::new(Code::InvalidClient, "the client id or secret is wrong, or the agent is suspended")
        })?;
        Client::new(caller, "client_credentials")
    }

    /// Whose token this is, if it is a live one of this organization's, of whatever kind and audience.
    pub(super) async fn in_good_standing(&self, secret: &str) -> Result<Option<Caller>> {
        match self.recognize(secret).await.and_then(|caller| caller.require_standing().map(|()| caller)) {
            Ok(caller) => Ok(Some(caller).filter(|caller| Arc::ptr_eq(&caller.org, &self.org))),
            Err(error) if error.code() == Code::Unavailable => Err(error),
            Err(_) => Ok(None),
        }
    }
}

impl Client {
    pub(super) fn new(caller: Caller, grant: &'static str) -> Result<Self> {
        Ok(Self { draft: caller.draft(grant)?, caller })
    }

    /// The agent, for introspection and revocation.
    pub fn caller(&self) -> &Caller {
        &self.caller
    }

    /// The client credentials grant.
    ///
    /// A client renews by asking for the scope that it was last given. So asking for just the agent's
    /// capabilities, all of them, narrows nothing.
    pub async fn access_token(self, wanted: &Wanted) -> Result<AccessToken> {
        let (Self { caller, mut draft }, asked) = (self, wanted.slugs()?);
        let is_renewal = {
            let state = caller.org.state();
            let held = capabilities(&state, caller.subject());
            draft.scopes.is_none()
                && !held.is_empty()
                && held.iter().all(|held| asked.contains(held))
                && asked.iter().all(|asked| held.contains(asked) || !is_class(asked.as_str()))
        };
        draft.spellings.clone_from(&wanted.scopes);
        if !is_renewal {
            draft.narrow(&caller, &asked)?;
        }
        draft.bind(&caller, wanted)?;
        caller.issue(draft).await
    }
}

impl Caller {
    /// Signs a token that is for other services alone. Its audit entry is in another commit.
    pub(crate) async fn sign_for_others(
        &self,
        draft: Draft,
        sub: String,
        audiences: Vec<&str>,
    ) -> Result<AccessToken> {
        let aud = Audience::Many(audiences.into_iter().map(Into::into).collect());
        self.sign_claims(Claims {
            sub,
            aud,
            act: None,
            ..Draft { external: true, ..draft }.into_claims(self)?
        })
        .await
    }

    async fn sign_claims(&self, claims: Claims) -> Result<AccessToken> {
        let secret = self.sign_jws(claims::TYPE, &claims).await?;
        if secret.len() > limits::TOKEN_BYTES {
            let message =
                format!("the token would be over {} bytes; ask for less scope", limits::TOKEN_BYTES);
            return Err(Error::new(Code::InvalidScope, message));
        }
        Ok(AccessToken { secret, claims })
    }

    /// Signs a draft, and gives the token once its audit entry is durable.
    pub(super) async fn issue(&self, draft: Draft) -> Result<AccessToken> {
        self.room_to_audit().await?;
        let (grant, sources, workload) = (draft.grant, draft.sources.clone(), draft.workload.clone());
        let token = self.sign_claims(draft.into_claims(self)?).await?;
        let Claims { jti, aud, scope, sayso: Provenance { chain, .. }, .. } = &token.claims;
        let id_of = |kind: &str| chain.iter().rfind(|one| one.kind() == kind).map(ObjectRef::id);
        let context = json!({
            "grant": grant,
            "subject": chain.first(),
            "actors": chain.get(1..),
            "agentId": id_of(Subject::AGENT),
            "userId": id_of(Subject::USER),
            "audience": aud,
            "scope": scope,
            "expiresAt": token.claims.expires_at(),
            "from": sources,
            "workload": workload,
        });
        let event = if grant == super::exchange::GRANT { "token.exchanged" } else { "token.issued" };
        let mut audit = Lines::default();
        audit.push(self.now(), event, self.subject(), ("token", jti), context);
        _ = self.commit(Commit { org: self.org.number, assumes: None, write: None, audit }).await?;
        Ok(token)
    }

    /// Issues an access token for an agent, with some of its capabilities or, given none, all that it
    /// may do. For admins.
    pub async fn agent_token(
        &self,
        agent_id: &str,
        scopes: &[String],
        lifetime: Duration,
    ) -> Result<AccessToken> {
        let state = self.org.state();
        self.admit(&state, Scope::Admin)?;
        let agent = state.snapshot.agent(agent_id).ok_or_else(|| Error::not_found("agent"))?;
        if !(Duration::from_secs(1)..=limits::LONGEST_ACCESS_TOKEN).contains(&lifetime) {
            let most = limits::LONGEST_ACCESS_TOKEN.as_secs();
            return Err(Error::invalid(format!("an access token lasts 1 to {most} seconds")));
        }
        let asked = Wanted { scopes: scopes.into(), resource: None }.slugs()?;
        let is_held = |scope: &&Slug| {
            is_class(scope.as_str()) || agent.capabilities.iter().any(|held| held.includes(scope))
        };
        if let Some(scope) = asked.iter().find(|scope| !is_held(scope)) {
            return Err(Error::new(
                Code::InvalidScope,
                format!("`agent:{agent_id}` does not hold `{scope}`"),
            ));
        }
        let holder = self.home().agent(agent_id);
        let mut draft = Draft { lifetime, spellings: scopes.into(), ..holder.draft("admin")? };
        // The agent was found in this state, so a removal since must end the token.
        draft.seen = state.credentials.clone();
        draft.narrow(&holder, &asked)?;
        self.issue(draft).await
    }
}
