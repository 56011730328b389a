//! The storage layer. It keeps rows and makes one conditional write, and holds no rule.
//!
//! Every operation reads, decides in memory, and then sends one [`Commit`] that says what it
//! assumed. The store applies all of the commit if that still holds and none of it otherwise, in
//! which case the operation starts again. No transaction is open while a policy is asked, and a
//! store is free to put many commits in one transaction.

mod cluster;
mod commit;
mod ledger;
#[cfg(feature = "postgres")]
pub mod postgres;
mod query;
mod rows;
mod sqlite;

use async_trait::async_trait;
use sayso_policy::Organization;
use tokio::sync::mpsc;

pub use self::cluster::{Cluster, Notice, Peer};
use self::commit::next_share;
pub use self::commit::{ActionBase, ActionWrite, Commit, Committed, Write};
pub use self::ledger::{Charge, Usage};
#[cfg(feature = "postgres")]
pub use self::postgres::Postgres;
pub(crate) use self::query::ends_listing;
pub use self::query::{ActionKey, ActionQuery, AuditQuery, Purge};
pub use self::rows::{ActionRow, Change, CountRow, FactRow, Head, LOGGED_REVISIONS, LogEntry, Revision, Row};
pub use self::sqlite::Sqlite;
use crate::Millis;
pub use crate::audit::{Block, Lines, Link};

/// Durable state. Every method but those about organizations is confined to the organization `org`.
#[async_trait]
pub trait Store: Send + Sync + 'static {
    /// Every organization with its revision, in the order of their creation.
    async fn organizations(&self) -> Result<Vec<(Organization, Head)>, StoreError>;

    /// Creates an organization, unless its slug is taken.
    async fn create_organization(&self, slug: &str) -> Result<(), StoreError>;

    /// Gives an organization a slug that no other has.
    async fn rename_organization(&self, org: i64, slug: &str) -> Result<(), StoreError>;

    /// Up to `limit` facts whose key is `from` or follows it, in the byte order of their keys.
    async fn scan_facts(&self, org: i64, from: &str, limit: usize) -> Result<Vec<FactRow>, StoreError>;

    /// Those of these facts that exist.
    async fn facts(&self, org: i64, keys: Vec<String>) -> Result<Vec<FactRow>, StoreError>;

    /// The present revision, and what is left of the change log from past `after` up to it, oldest first.
    async fn changes(&self, org: i64, after: Revision) -> Result<(Head, Vec<LogEntry>), StoreError>;

    /// One action.
    async fn action(&self, org: i64, key: ActionKey) -> Result<Option<ActionRow>, StoreError>;

    /// Up to `limit` actions, ending with the one that takes their [`ActionRow::action`]s to
    /// [`PAGE_BYTES`](crate::limits::PAGE_BYTES).
    async fn actions(&self, org: i64, query: ActionQuery, limit: usize)
    -> Result<Vec<ActionRow>, StoreError>;

    /// How many actions of all organizations wait for a person at this time.
    async fn count_waiting(&self, now: Millis) -> Result<i64, StoreError>;

    /// What counts under each key at this time, in the order of the keys.
    async fn usage(
        &self,
        org: i64,
        keys: Vec<String>,
        action: &str,
        now: Millis,
    ) -> Result<Vec<Usage>, StoreError>;

    /// Adds to the counts. There is at most one row for each key and hour.
    async fn add_counts(&self, org: i64, rows: Vec<CountRow>) -> Result<(), StoreError>;

    /// The counts under these keys, from this hour on.
    async fn counts(&self, org: i64, keys: Vec<String>, since: Millis) -> Result<Vec<CountRow>, StoreError>;

    /// Up to `limit` blocks of the audit log, ending with the one that takes their bodies to
    /// [`PAGE_BYTES`](crate::limits::PAGE_BYTES).
    async fn audit(&self, org: i64, query: AuditQuery, limit: usize) -> Result<Vec<Block>, StoreError>;

    /// Applies all of `commit` or none. [`Committed::Done`] means that it is durable.
    async fn commit(&self, commit: Commit) -> Result<Committed, StoreError>;

    /// Appends to the audit log, durably, and gives the id of the last of these entries.
    async fn append_audit(&self, org: i64, audit: Lines) -> Result<i64, StoreError>;

    /// Deletes what has passed its retention.
    async fn purge(&self, org: i64, purge: Purge) -> Result<(), StoreError>;

    /// Sends everything but the change log, as it was at one moment, organizations first.
    async fn dump(&self, rows: mpsc::Sender<Row>) -> Result<(), StoreError>;

    /// Fills an empty store in one transaction. `None` ends the rows; without it, nothing is kept.
    async fn fill(&self, rows: mpsc::Receiver<Option<Row>>) -> Result<(), StoreError>;

    /// The room on its disk, if it can tell.
    async fn room(&self) -> Option<Room> {
        None
    }

    /// For a store that several nodes may share, how they know of one another.
    fn cluster(&self) -> Option<&dyn Cluster> {
        None
    }

    /// Finishes what was sent, and lets go of the store's files and connections.
    async fn close(&self);
}

/// The bytes of a store's disk.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Room {
    /// Those that the store could still use.
    pub free: u64,
    /// All of them.
    pub size: u64,
}

/// A failure of the store, for its operator to mend.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum StoreError {
    /// Another process has the data folder.
    #[error("the data folder `{0}` is in use by another sayso; stop that one, or choose another folder")]
    InUse(String),
    /// A later release has migrated the data.
    #[error("the data is in format {found}, and this sayso reads up to format {known}; upgrade sayso")]
    Newer {
        /// The data's format.
        found: i64,
        /// The latest format that this release knows.
        known: i64,
    },
    /// A restore would mix two deployments.
    #[error("the store already holds data; restore into an empty one")]
    NotEmpty,
    /// Anything else. A commit that fails this way may still have been applied.
    #[error("{0}")]
    Failed(String),
}

impl StoreError {
    pub(crate) fn cut_short() -> Self {
        Self::failed("the rows ended early, so nothing was kept")
    }

    /// A failure with this cause.
    pub fn failed(cause: impl std::fmt::Display) -> Self {
        Self::Failed(cause.to_string())
    }
}
