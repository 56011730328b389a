//! The keys that are trusted, and whom each may speak for.

use std::collections::BTreeMap;

use async_trait::async_trait;
use serde::Deserialize;
use serde_json::Value;

use super::{Signed, Verifier, VerifyingKey};
use crate::{BoxError, Code, Error, Result};

/// A [`Verifier`] over keys in memory. A key's id pins its algorithm and its issuers.
///
/// To rotate, trust the new key beside the old, and drop the old when its last handoff has expired.
#[derive(Clone, Debug, Default)]
pub struct KeyRing {
    keys: BTreeMap<String, (VerifyingKey, Issuers)>,
}

/// The agents that a key may sign for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Issuers {
    /// Every agent, as for the key of a whole service.
    Any,
    /// The agents with these ids.
    Only(Vec<String>),
}

impl Issuers {
    /// The agents with these ids.
    pub fn only<'a>(agents: impl IntoIterator<Item = &'a str>) -> Self {
        Self::Only(agents.into_iter().map(Into::into).collect())
    }
}

impl KeyRing {
    /// Trusts no key.
    pub const fn new() -> Self {
        Self { keys: BTreeMap::new() }
    }

    /// Adds a key, unless the ring has one with its id.
    pub fn trust(&mut self, key: VerifyingKey, issuers: Issuers) -> Result<()> {
        if self.keys.contains_key(key.id()) {
            return Err(Error::new(Code::AlreadyExists, format!("two keys have the id `{}`", key.id())));
        }
        self.keys.insert(key.id().into(), (key, issuers));
        Ok(())
    }

    /// Adds a JWK that has one more member, `issuers`: agents' ids, or `["*"]` for every agent.
    pub fn trust_jwk(&mut self, jwk: &Value) -> Result<()> {
        let key = VerifyingKey::from_jwk(jwk)?;
        let agents = jwk.get("issuers").and_then(|agents| Vec::<String>::deserialize(agents).ok());
        match agents.filter(|agents| !agents.is_empty()) {
            Some(agents) if agents == ["*"] => self.trust(key, Issuers::Any),
            Some(agents) => self.trust(key, Issuers::Only(agents)),
            None => Err(Error::invalid(format!(
                "the key `{}` needs `issuers`: the agents that it may sign for, or `[\"*\"]`",
                key.id()
            ))),
        }
    }

    /// Stops trusting a key. Gives whether the ring had it.
    pub fn remove(&mut self, key_id: &str) -> bool {
        self.keys.remove(key_id).is_some()
    }
}

#[async_trait]
impl Verifier for KeyRing {
    async fn verify(&self, signed: &Signed<'_>) -> Result<bool, BoxError> {
        Ok(self.keys.get(signed.key_id).is_some_and(|(key, issuers)| {
            let speaks_for = match issuers {
                Issuers::Any => true,
                Issuers::Only(agents) => agents.iter().any(|agent| agent == signed.issuer),
            };
            speaks_for
                && key.algorithm() == signed.algorithm
                && key.has_signed(signed.payload, signed.signature)
        }))
    }
}
