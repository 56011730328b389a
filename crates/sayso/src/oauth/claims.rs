//! What an access token says.

use std::collections::BTreeMap;
use std::ops::Not;

use sayso_policy::{ObjectRef, Slug, Snapshot, Subject, json};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Millis;

/// The `typ` of an access token, from RFC 9068.
pub(super) const TYPE: &str = "at+jwt";

/// An access token's claims. Its times are in Unix seconds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Claims {
    /// The organization's base URL.
    pub iss: String,
    /// Whose authority it carries: a user's UUID, or `agent_` and an agent's id.
    pub sub: String,
    /// The resource that it is bound to. Otherwise the issuer or, with an actor, that agent's id.
    #[serde(default, skip_serializing_if = "Audience::is_none")]
    pub aud: Audience,
    /// When it ends.
    pub exp: i64,
    /// When it was issued.
    pub iat: i64,
    /// Its id.
    pub jti: String,
    /// The id of the agent or user who holds it.
    pub client_id: String,
    /// Its scopes, with spaces between them.
    pub scope: String,
    /// The organization's slug.
    pub tenant: String,
    /// The agent that acts for the subject.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub act: Option<Box<Act>>,
    /// For sayso's own use.
    pub sayso: Provenance,
    /// Any others.
    #[serde(flatten)]
    pub more: json::Object,
}

/// Whom a token is for.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum Audience {
    /// That of an access token.
    One(String),
    /// A JIT token's `locations`, of which there may be none.
    Many(Vec<String>),
}

impl Audience {
    /// The audience of an access token.
    pub fn one(&self) -> Option<&str> {
        if let Self::One(one) = self { Some(one) } else { None }
    }

    fn is_none(&self) -> bool {
        matches!(self, Self::Many(all) if all.is_empty())
    }
}

impl Default for Audience {
    fn default() -> Self {
        Self::Many(Vec::new())
    }
}

impl<T: AsRef<str>> PartialEq<T> for Audience {
    fn eq(&self, other: &T) -> bool {
        self.one() == Some(other.as_ref())
    }
}

/// An actor, as in RFC 8693: the outermost is the present one.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Act {
    /// `agent_` and its id.
    pub sub: String,
    /// The actor that passed the token on to it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub act: Option<Box<Act>>,
}

/// Where a token came from, and what it opens.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Provenance {
    /// The subject, and then each actor in the order that it was passed on.
    pub(crate) chain: Vec<ObjectRef>,
    pub(crate) needs: Needs,
    /// It was never narrowed, so it is good for all that its subject may do.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub(crate) whole: bool,
    /// It opens only the resource in `aud`.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub(crate) bound: bool,
    /// It is for other services: it opens nothing here, and cannot be exchanged.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub(crate) external: bool,
}

/// What a token rests on, by name, each with the stamp of its latest revocation at the time, or 0.
pub(crate) type Needs = BTreeMap<String, u32>;

/// The delegated access token that an action was requested with. It stands in for a chain of grants.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct DelegatedToken {
    /// Its `jti`.
    pub id: String,
    /// Whose authority it carries, and then each agent that it was passed to.
    pub chain: Vec<ObjectRef>,
    /// When it ends.
    pub expires_at: Millis,
    pub(crate) needs: Needs,
    /// The id of the key that signed it.
    pub(crate) key_id: String,
}

impl Claims {
    pub(crate) fn expires_at(&self) -> Millis {
        self.exp.saturating_mul(1000)
    }

    pub(super) fn scopes(&self) -> Vec<Slug> {
        self.scope.split_whitespace().filter_map(|name| name.parse().ok()).collect()
    }
}

/// The member of a chain. Only agents and users are ever put in one.
pub(crate) fn member(named: &ObjectRef) -> Subject<'_> {
    match named.kind() {
        Subject::USER => Subject::User(named.id()),
        _ => Subject::Agent(named.id()),
    }
}

/// As it is written in `sub`.
pub(super) fn sub(snapshot: &Snapshot, subject: Subject<'_>) -> String {
    match subject {
        Subject::Agent(id) => format!("agent_{id}"),
        Subject::User(id) => snapshot.user_uuid(id),
    }
}
