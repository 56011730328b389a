//! From a token that is presented to the caller that it stands for.

use std::sync::Arc;

use sha2::{Digest, Sha256};

use super::{TokenDigest, TokenKind, invalid};
use crate::{Caller, Code, Error, Result, Sayso};

impl Sayso {
    /// The caller that a bearer token stands for, in the token's own organization. It is a key, or an
    /// access token that is bound to no resource.
    pub async fn authenticate(&self, secret: &str) -> Result<Caller> {
        self.recognize(secret).await?.opening(None)
    }

    /// As [`Sayso::authenticate`], for one of the server's own resources. An access token that is
    /// bound to that URL passes too.
    pub async fn authenticate_for(&self, secret: &str, resource: &str) -> Result<Caller> {
        self.recognize(secret).await?.opening(Some(resource))
    }

    /// The caller that a key stands for when it is presented as an organization key. Any key may be.
    pub async fn authenticate_key(&self, secret: &str) -> Result<Caller> {
        let caller = self.recognize(secret).await?.into_organization_key();
        let is_key =
            |caller: &Caller| caller.key().is_some_and(|key| key.info.kind != TokenKind::ClientSecret);
        caller.filter(is_key).ok_or_else(|| Error::new(Code::InvalidToken, "that token is not a key"))
    }

    /// Whose live token it is, of whatever kind and for whatever audience.
    pub(crate) async fn recognize(&self, secret: &str) -> Result<Caller> {
        // Or a good token would be called expired.
        self.node.clock.check()?;
        let digest = Sha256::digest(secret).into();
        let find = || self.find_token(&digest).or_else(|| self.find_access(secret, &digest));
        if let Some(found) = find() {
            return found;
        }
        // Another process may have made it a moment ago. A node that follows the store would know of a
        // key, but another node signs with a new signing key as soon as it has that itself.
        if self.node.follower.is_none() || secret.contains('.') {
            self.node.look_again().await?;
        }
        self.node.check_all_fresh()?;
        find().unwrap_or_else(|| Err(invalid()))
    }

    fn find_token(&self, digest: &TokenDigest) -> Option<Result<Caller>> {
        let org = Arc::clone(self.node.token_homes.load().get(digest)?);
        let token = Arc::clone(org.current.load().tokens.get(digest)?);
        let live = token.info.is_live(|| self.node.clock.now());
        Some(live.then(|| Caller::of_token(Arc::clone(&self.node), org, token)).ok_or_else(invalid))
    }
}

impl Caller {
    fn opening(self, resource: Option<&str>) -> Result<Self> {
        let refusal = match (self.key().map(|key| key.info.kind), self.access()) {
            (Some(TokenKind::ClientSecret), _) => {
                "a client secret is no bearer token; get one at `oauth/token`"
            }
            (Some(TokenKind::OrganizationKey), _) => "an organization key goes in `X-API-Key`",
            (_, Some(access)) if !access.opens(resource) => "the token is for another audience",
            _ => return Ok(self),
        };
        Err(Error::new(Code::InvalidToken, refusal))
    }
}
