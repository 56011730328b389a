//! Stored tokens: keys and client secrets. Only their digests are stored, and a lookup is by digest,
//! so it leaks nothing by timing.

mod index;
mod manage;
mod recognize;

use std::fmt;

use sayso_policy::{ObjectRef, Slug, Subject};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub(crate) use self::index::Tokens;
pub(crate) use self::manage::RevokeOwn;
use crate::{Code, Error, Millis, Result};

/// How a stored token is presented.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum TokenKind {
    /// As a bearer token.
    #[default]
    Bearer,
    /// By an agent, to the OAuth routes alone.
    ClientSecret,
    /// In `X-API-Key`, to check and administer in a user's name.
    OrganizationKey,
}

impl TokenKind {
    fn is_bearer(&self) -> bool {
        *self == Self::Bearer
    }
}

/// What to make a token for.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct TokenRequest {
    /// `agent:ID` or `user:ID`.
    pub subject: ObjectRef,
    /// By default it lasts until it is revoked.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expires_at: Option<Millis>,
    /// Narrows it. With none, it is good for all that its subject may do.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub scopes: Vec<Slug>,
    /// How it is to be presented.
    #[serde(default, skip_serializing_if = "TokenKind::is_bearer")]
    pub kind: TokenKind,
}

impl TokenRequest {
    /// A lasting token with all of its subject's rights.
    pub fn new(subject: Subject<'_>) -> Result<Self> {
        Ok(Self {
            subject: ObjectRef::new(subject.kind(), subject.id())?,
            expires_at: None,
            scopes: Vec::new(),
            kind: TokenKind::Bearer,
        })
    }
}

/// A token, without its secret.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TokenInfo {
    /// Names it in lists and revocations. It opens nothing.
    pub id: String,
    /// Whom it authenticates.
    pub subject: ObjectRef,
    /// How it is presented.
    #[serde(default, skip_serializing_if = "TokenKind::is_bearer")]
    pub kind: TokenKind,
    /// What it is narrowed to.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub scopes: Vec<Slug>,
    /// When it was made.
    pub created_at: Millis,
    /// When it stops working.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expires_at: Option<Millis>,
    /// When it was revoked.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub revoked_at: Option<Millis>,
    /// When it was first the subject of a token exchange. From then on it neither approves nor administers.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub exchanged_at: Option<Millis>,
}

/// A new token. Its secret cannot be had again.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct NewToken {
    /// The bearer token.
    #[serde(rename = "token")]
    pub secret: String,
    /// The rest.
    #[serde(flatten)]
    pub info: TokenInfo,
}

impl fmt::Debug for NewToken {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.info.fmt(f)
    }
}

pub(crate) type TokenDigest = [u8; 32];

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct StoredToken {
    #[serde(with = "hex")]
    pub(crate) digest: TokenDigest,
    #[serde(flatten)]
    pub(crate) info: TokenInfo,
}

impl StoredToken {
    /// As it is once revoked. A second revocation leaves the time of the first.
    pub(crate) fn revoked(&self, now: Millis) -> Self {
        let info = TokenInfo { revoked_at: self.info.revoked_at.or(Some(now)), ..self.info.clone() };
        Self { digest: self.digest, info }
    }
}

impl TokenInfo {
    pub(crate) fn holder(&self) -> Subject<'_> {
        crate::oauth::member(&self.subject)
    }

    pub(crate) fn is_live(&self, now: impl FnOnce() -> Millis) -> bool {
        self.revoked_at.is_none() && self.expires_at.is_none_or(|expiry| expiry > now())
    }
}

pub(crate) fn invalid() -> Error {
    Error::new(
        Code::InvalidToken,
        "the token is unknown, revoked or expired, or its subject is no longer registered",
    )
}
