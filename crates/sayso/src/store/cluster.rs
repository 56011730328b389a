//! What a store keeps so that several nodes can share it. No wall clock is involved.

use std::collections::BTreeMap;

use async_trait::async_trait;

use super::{Head, Revision, StoreError};

/// The list of nodes that may be answering from memory.
#[async_trait]
pub trait Cluster: Send + Sync {
    /// Lists this node durably, or marks another beat of it, with the revision that it has of each organization.
    ///
    /// A revision that the store does not know by its stamp is listed as -1. It may be from before a
    /// restore, and its number would pass for changes that the node has never seen.
    async fn beat(&self, node: i64, applied: &BTreeMap<i64, Head>) -> Result<(), StoreError>;

    /// Every listed node.
    async fn peers(&self) -> Result<Vec<Peer>, StoreError>;

    /// Takes a node off the list, unless `beat` is given and it has beaten since.
    async fn forget(&self, node: i64, beat: Option<i64>) -> Result<(), StoreError>;

    /// Waits for the next reason to look at the store. Notices only save time, and may be lost.
    async fn notice(&self) -> Notice;
}

/// A listed node.
#[derive(Clone, Debug)]
pub struct Peer {
    /// Random, and new with each start.
    pub node: i64,
    /// Differs after each of its beats.
    pub beat: i64,
    /// The revision that it has of each organization.
    pub applied: BTreeMap<i64, Revision>,
}

/// A reason to look at the store.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Notice {
    /// Some organization may have a new revision.
    Revision,
    /// An action that was waiting for a person has moved on.
    Action {
        /// The organization's number.
        org: i64,
        /// The action's id.
        id: String,
    },
}
