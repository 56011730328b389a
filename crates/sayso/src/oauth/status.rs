//! Asking about a token, as in RFC 7662, and giving one up, as in RFC 7009.

use sayso_policy::{ObjectRef, Slug, Subject};

use super::claims::{Claims, member};
use super::draft::capabilities;
use super::revocation::RevokeAccess;
use crate::caller::{Scope, forbidden};
use crate::scope::is_class;
use crate::token::RevokeOwn;
use crate::{Caller, Code, Result};

impl Caller {
    /// An access token's claims, if it is this organization's and is active now. For agents and admins.
    ///
    /// A capability that has been taken away since is left out of its `scope`.
    pub async fn introspect(&self, token: &str) -> Result<Option<Claims>> {
        let is_agent = matches!(self.subject(), Subject::Agent(_));
        self.admit(&self.org.state(), if is_agent { Scope::Evaluate } else { Scope::Admin })?;
        let bearer = self.home().in_good_standing(token).await?;
        let Some(access) = bearer.as_ref().and_then(Caller::access) else { return Ok(None) };
        if !self.upholds_permission(&access.claims).await? {
            return Ok(None);
        }
        let (mut claims, state) = (access.claims.clone(), self.org.state());
        if !claims.sayso.external {
            let agents = claims.sayso.chain.iter().map(member).filter(|one| matches!(one, Subject::Agent(_)));
            let agents: Vec<_> = agents.map(|agent| capabilities(&state, agent)).collect();
            let is_held = |name: &&str| {
                name.parse().is_ok_and(|scope: Slug| {
                    let holds = |all: &Vec<Slug>| all.iter().any(|held| held.includes(&scope));
                    is_class(scope.as_str()) || agents.iter().all(holds)
                })
            };
            claims.scope = claims.scope.split_whitespace().filter(is_held).collect::<Vec<_>>().join(" ");
        }
        Ok(Some(claims))
    }

    /// Revokes a token, and all that were derived from it. For its subject, its actors and admins.
    ///
    /// One that is unknown or already dead is no error.
    pub async fn revoke_presented(&self, token: &str) -> Result<()> {
        self.require_standing()?;
        let bearer = match self.home().recognize(token).await {
            Ok(bearer) if bearer.org.number == self.org.number => bearer,
            Err(error) if error.code() == Code::Unavailable => return Err(error),
            // It may be dead here by a change that is not yet in force everywhere.
            _ => {
                self.node.settle(self.org.number, self.org.state().head.revision).await;
                return Ok(());
            }
        };
        let is_party = bearer.chain().contains(&self.subject());
        if !is_party && !self.is_admin(&self.org.state()) {
            return Err(forbidden("a token is revoked by its subject, one of its actors, or an admin"));
        }
        match (bearer.access(), bearer.key()) {
            (Some(access), _) => {
                let holder = ObjectRef::new(access.holder().kind(), access.holder().id())?;
                let (id, expires_at) = (access.claims.jti.clone(), access.claims.expires_at());
                self.change(RevokeAccess { id, holder, expires_at }).await.map(drop)
            }
            (_, Some(key)) => self.change(RevokeOwn(key.info.id.clone())).await.map(drop),
            _ => Ok(()),
        }
    }
}
