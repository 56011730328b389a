//! An organization's signing keys. They are facts, so every node and every backup has them.

use aws_lc_rs::signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::caller::Scope;
use crate::change::{Plan, Planner};
use crate::random::{random, random_bytes};
use crate::state::State;
use crate::store::{Change, FactRow, StoreError};
use crate::{Caller, Error, Millis, Result, limits};

/// An Ed25519 seed.
pub(crate) type Seed = [u8; 32];

/// What a key signs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum KeyUse {
    /// Access tokens, with ES256.
    #[default]
    Tokens,
    /// Handoffs, with Ed25519.
    Handoffs,
}

/// A signing key, without its secret.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct KeyInfo {
    /// As in a token's `kid` or a handoff's `keyId`.
    pub id: String,
    /// What it signs.
    #[serde(rename = "use")]
    pub purpose: KeyUse,
    /// When it stopped signing. What it had signed by then still verifies.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub retired_at: Option<Millis>,
}

/// Which key to replace, and how.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Rotation {
    /// What the key signs.
    #[serde(rename = "use")]
    pub purpose: KeyUse,
    /// Drops the earlier keys at once, and with them all that they signed. For a key that has leaked.
    pub revoke: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct StoredKey {
    #[serde(flatten)]
    pub(crate) info: KeyInfo,
    /// PKCS #8 for tokens, and a [`Seed`] for handoffs.
    #[serde(with = "hex")]
    pub(crate) secret: Vec<u8>,
}

impl StoredKey {
    fn generate(purpose: KeyUse) -> Result<Self> {
        match purpose {
            KeyUse::Handoffs => Self::of_seed(random_bytes()?),
            KeyUse::Tokens => {
                let pair = EcdsaKeyPair::generate(&ECDSA_P256_SHA256_FIXED_SIGNING);
                let secret = pair.and_then(|pair| pair.to_pkcs8v1()).map_err(StoreError::failed)?;
                let info = KeyInfo { id: random::<12>("key")?, purpose, retired_at: None };
                Ok(Self { info, secret: secret.as_ref().into() })
            }
        }
    }

    fn of_seed(seed: Seed) -> Result<Self> {
        let id = crate::handoff::own_key_id(&seed)?;
        Ok(Self { info: KeyInfo { id, purpose: KeyUse::Handoffs, retired_at: None }, secret: seed.into() })
    }
}

impl State {
    /// The keys that verify, the one that signs first.
    ///
    /// Until its first rotation, handoffs are signed with the key of the audit checkpoints.
    pub(crate) fn keys_for(&self, purpose: KeyUse) -> Result<Vec<StoredKey>> {
        let all = self.credentials.keys.values();
        let mut keys: Vec<_> = all.filter(|key| key.info.purpose == purpose).cloned().collect();
        if keys.is_empty() && purpose == KeyUse::Handoffs {
            keys.extend(self.key.map(StoredKey::of_seed).transpose()?);
        }
        keys.sort_by_key(|key| std::cmp::Reverse(key.info.retired_at.unwrap_or(Millis::MAX)));
        Ok(keys)
    }
}

impl Caller {
    /// The key of the audit checkpoints. It is made if there is none yet, and never replaced.
    pub(crate) async fn own_key(&self) -> Result<Seed> {
        match self.org.state().key {
            Some(key) => Ok(key),
            None => self.change(MakeKey).await.map(|(_, key)| key),
        }
    }

    /// As [`State::keys_for`], making the first key if there is none yet.
    pub(crate) async fn keys_for(&self, purpose: KeyUse) -> Result<Vec<StoredKey>> {
        let keys = self.org.state().keys_for(purpose)?;
        match purpose {
            _ if !keys.is_empty() => return Ok(keys),
            KeyUse::Tokens => self.change(FirstKey).await.map(drop)?,
            KeyUse::Handoffs => self.own_key().await.map(drop)?,
        }
        self.org.state().keys_for(purpose)
    }

    pub(crate) async fn signing_key(&self, purpose: KeyUse) -> Result<StoredKey> {
        let first = self.keys_for(purpose).await?.into_iter().next();
        Ok(first.ok_or_else(|| StoreError::failed("the signing key is gone"))?)
    }

    /// The keys that sign or still verify. For admins.
    pub fn signing_keys(&self) -> Result<Vec<KeyInfo>> {
        let keys =
            self.survey(|state| Ok([state.keys_for(KeyUse::Tokens)?, state.keys_for(KeyUse::Handoffs)?]))?;
        Ok(keys.into_iter().flatten().map(|key| key.info).collect())
    }

    /// Signs with a new key from now on, and gives it. For admins.
    pub async fn rotate_signing_key(&self, rotation: Rotation) -> Result<KeyInfo> {
        self.change(rotation).await.map(|(_, key)| key)
    }
}

impl Planner for Rotation {
    type Output = KeyInfo;

    async fn plan(&self, caller: &Caller, state: &State) -> Result<Plan<KeyInfo>> {
        let (new, earlier) = (StoredKey::generate(self.purpose)?, state.keys_for(self.purpose)?);
        if earlier.len() >= limits::SIGNING_KEYS && !self.revoke {
            return Err(Error::invalid(format!(
                "{} keys are in use; rotate again tomorrow, or revoke the earlier ones",
                limits::SIGNING_KEYS
            )));
        }
        let mut changes = vec![Change::Put(FactRow::of_signing_key(&new)?)];
        for mut key in earlier {
            key.info.retired_at.get_or_insert(caller.now());
            let row = FactRow::of_signing_key(&key)?;
            changes.push(if self.revoke { Change::Remove(row) } else { Change::Put(row) });
        }
        let (target, context) = (("key", new.info.id.clone()), json!(self));
        Ok(Plan { changes, output: new.info, event: "key.rotated", target, context })
    }
}

struct FirstKey;

impl Planner for FirstKey {
    type Output = ();
    const SCOPE: Scope = Scope::Evaluate;

    async fn plan(&self, _: &Caller, state: &State) -> Result<Plan<()>> {
        let (key, is_first) =
            (StoredKey::generate(KeyUse::Tokens)?, state.keys_for(KeyUse::Tokens)?.is_empty());
        let changes = is_first.then_some(Change::Put(FactRow::of_signing_key(&key)?)).into_iter().collect();
        let (target, context) = (("key", key.info.id), json!({"use": KeyUse::Tokens}));
        Ok(Plan { changes, output: (), event: "key.created", target, context })
    }
}

struct MakeKey;

impl Planner for MakeKey {
    type Output = Seed;
    const SCOPE: Scope = Scope::Evaluate;

    async fn plan(&self, _: &Caller, state: &State) -> Result<Plan<Seed>> {
        let key = state.key.map_or_else(random_bytes, Ok)?;
        let changes = state.key.is_none().then(|| Change::Put(FactRow::of_key(key))).into_iter().collect();
        Ok(Plan {
            changes,
            output: key,
            event: "key.created",
            target: ("key", "signing".into()),
            context: json!({}),
        })
    }
}
