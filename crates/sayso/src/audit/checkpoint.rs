//! Signed statements of how far the chain had come, for keeping outside the store.

use aws_lc_rs::signature::{ED25519, Ed25519KeyPair, KeyPair, UnparsedPublicKey};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Link;
use super::walk::{self, NEWEST};
use crate::key::Seed;
use crate::store::StoreError;
use crate::{Caller, Error, Millis, Result};

/// The end of an organization's audit chain at one time, signed with the organization's key.
///
/// Whoever can write to the store can also make a whole new chain. They cannot make one that
/// passes through a checkpoint which is kept elsewhere.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Checkpoint {
    /// The organization's slug at the time.
    pub organization: String,
    /// The id of the newest entry.
    pub entry: i64,
    /// The chain's link after that entry.
    #[serde(with = "hex")]
    #[schemars(with = "String", pattern("^([0-9a-f]{2})*$"))]
    pub link: Link,
    /// When it was made.
    pub created_at: Millis,
    /// The organization's Ed25519 key.
    #[serde(with = "hex")]
    #[schemars(with = "String", pattern("^([0-9a-f]{2})*$"))]
    pub public_key: Vec<u8>,
    /// Of the four members above the key.
    #[serde(with = "hex")]
    #[schemars(with = "String", pattern("^([0-9a-f]{2})*$"))]
    pub signature: Vec<u8>,
}

impl Caller {
    /// Signs the present end of the audit chain. For admins.
    pub async fn audit_checkpoint(&self) -> Result<Checkpoint> {
        self.open_audit().await?;
        let key = key_pair(&self.own_key().await?)?;
        let newest = walk::one(&*self.node.store, self.org.number, NEWEST).await?;
        let (entry, link) = newest.map(|block| (block.last, block.link)).unwrap_or_default();
        let unsigned = Checkpoint {
            organization: self.organization().slug.to_string(),
            entry,
            link,
            created_at: self.now(),
            public_key: key.public_key().as_ref().to_vec(),
            signature: Vec::new(),
        };
        let signature = key.try_sign(unsigned.message().as_bytes()).map_err(StoreError::failed)?;
        Ok(Checkpoint { signature: signature.as_ref().to_vec(), ..unsigned })
    }
}

impl Checkpoint {
    /// Fails unless its own key signed it. Whose key that is, is for the caller to know.
    pub fn check_signature(&self) -> Result<()> {
        let key = UnparsedPublicKey::new(&ED25519, &self.public_key);
        key.verify(self.message().as_bytes(), &self.signature).map_err(|_| {
            Error::invalid(format!("the checkpoint at entry {} does not match its signature", self.entry))
        })
    }

    pub(super) fn is_signed_by(&self, key: Option<&Seed>) -> bool {
        key.and_then(|key| key_pair(key).ok()).is_some_and(|key| key.public_key().as_ref() == self.public_key)
    }

    /// Its first line keeps it apart from anything else that the key signs.
    fn message(&self) -> String {
        let Self { organization, entry, link, created_at, .. } = self;
        format!("sayso audit checkpoint 1\n{organization}\n{entry}\n{}\n{created_at}\n", hex::encode(link))
    }
}

fn key_pair(seed: &Seed) -> Result<Ed25519KeyPair, StoreError> {
    Ed25519KeyPair::from_seed_unchecked(seed).map_err(StoreError::failed)
}
