//! The storage layer. It keeps rows and makes one conditional write, and holds no rule.
//!
//! Every operation reads, decides in memory, and then sends one [`Commit`] that says what it
//! assumed. The store applies all of the commit if that still holds and none of it otherwise, in
//! which case the operation starts again. No transaction is open while a policy is asked, and a
//! store is free to put many commits in one transaction.

mod cluster;
mod ledger;
#[cfg(feature = "postgres")]
pub mod postgres;
mod sqlite;

use std::sync::Arc;

use async_trait::async_trait;
use sayso_policy::Organization;
use serde::{Deserialize, Serialize};
use tokio::sync::mpsc;

pub use self::cluster::{Cluster, Notice, Peer};
pub use self::ledger::{Charge, Usage};
#[cfg(feature = "postgres")]
pub use self::postgres::Postgres;
pub use self::sqlite::Sqlite;
pub use crate::audit::{Block, Lines, Link};
use crate::{Counts, Millis};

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

    /// Up to `limit` blocks of the audit log.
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

    /// Whether its disk is nearly full, if it can tell.
    async fn is_nearly_full(&self) -> bool {
        false
    }

    /// For a store that several nodes may share, how they know of one another.
    fn cluster(&self) -> Option<&dyn Cluster> {
        None
    }

    /// Finishes what was sent, and lets go of the store's files and connections.
    async fn close(&self);
}

/// How many of the commits that wait go in the next transaction, after one that had `last`.
///
/// If many callers all went together, the store would idle while they all worked, and they while it did.
/// In two even halves, each works while the other commits.
fn next_share(last: usize, waiting: usize) -> usize {
    (last + waiting).div_ceil(2).clamp(16, 256).min(waiting)
}

/// Counts the changes to an organization's facts, with no gaps.
pub type Revision = i64;

/// An organization's latest revision.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Head {
    /// Its number.
    pub revision: Revision,
    /// Random. A database that is restored to an earlier time uses the numbers again, but not these.
    pub stamp: i64,
}

/// One entry of the change log.
#[derive(Clone, Debug)]
pub struct LogEntry {
    /// The revision that the change was made on.
    pub follows: Head,
    /// The `log` of its [`Write::Facts`].
    pub body: String,
}

/// How many revisions the change log keeps. A reader that is further behind loads everything again.
pub const LOGGED_REVISIONS: Revision = 4096;

/// Something that bears on decisions: a tuple, an agent, a policy, a token.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FactRow {
    /// Its kind and name, such as `agent support`.
    pub key: String,
    /// The rest of it. Empty when the key says all.
    pub body: Arc<str>,
    /// Whether the policy file owns it.
    pub from_file: bool,
}

/// A change to one fact.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Change {
    /// Stores it, in place of any with its key.
    Put(FactRow),
    /// Deletes it.
    Remove(FactRow),
}

/// One action and all that has happened to it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ActionRow {
    /// Grows with each new action.
    pub sequence: i64,
    /// Grows with each write to this action.
    pub version: i64,
    /// While it waits for a person, the time when it stops waiting.
    pub waits_until: Option<Millis>,
    /// While it waits, when its next notice is due.
    pub notice_due: Option<Millis>,
    /// Whether it could still run, or lacked its receipt, when it was last written.
    pub is_open: bool,
    /// JSON that never changes, but for losing its input at the end of its retention.
    pub action: String,
    /// JSON that each step replaces.
    pub progress: String,
}

impl ActionRow {
    /// Whether [`Store::actions`] gave just these because there are no more.
    pub(crate) fn are_last(rows: &[Self], limit: usize) -> bool {
        rows.len() < limit
            && rows.iter().map(|row| row.action.len()).sum::<usize>() < crate::limits::PAGE_BYTES
    }
}

/// What was counted under one key in one hour.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CountRow {
    /// What is counted, such as `agent support`.
    pub key: String,
    /// The hour's start.
    pub hour: Millis,
    /// How many.
    pub counts: Counts,
}

/// How to find one action.
#[derive(Clone, Debug)]
pub enum ActionKey {
    /// By its own id.
    Action(String),
    /// By the id of any lease that it has had.
    Lease(String),
}

/// Which actions to list.
#[derive(Clone, Debug)]
pub enum ActionQuery {
    /// Newest first.
    Before {
        /// Only those with a lower sequence.
        sequence: i64,
        /// Only this agent's.
        agent: Option<String>,
    },
    /// As [`ActionQuery::Before`], of those that were last written as open.
    Open {
        /// Only those with a lower sequence.
        sequence: i64,
        /// Only this agent's.
        agent: Option<String>,
    },
    /// Those with a notice that is due at this time, the longest due first.
    NoticeDue(Millis),
    /// Oldest first, from past this sequence.
    After(i64),
    /// Those that wait for a person, in the order of this pair and past it.
    Waiting {
        /// When the wait ends.
        until: Millis,
        /// Breaks ties.
        sequence: i64,
    },
}

/// Which blocks of the audit log to read, by the id of their last entry.
#[derive(Clone, Copy, Debug)]
pub enum AuditQuery {
    /// Those with a lower one, newest first.
    Before(i64),
    /// Those with a higher one, oldest first.
    After(i64),
}

/// One atomic write, and what it assumed.
#[derive(Debug)]
pub struct Commit {
    /// The organization's number.
    pub org: i64,
    /// The revision that was decided on. The commit must be ordered against any change to it.
    pub assumes: Option<Head>,
    /// The change of state, if there is one.
    pub write: Option<Write>,
    /// Appended to the audit log.
    pub audit: Lines,
}

/// A change of state.
#[derive(Debug)]
pub enum Write {
    /// Makes the next revision.
    Facts {
        /// The new [`Head::stamp`].
        stamp: i64,
        /// In order. A key that is both removed and put is removed first.
        changes: Vec<Change>,
        /// The entry for the change log. `None` when it is too large to be worth replaying.
        log: Option<String>,
    },
    /// Creates an action or moves it on.
    Action(ActionWrite),
    /// Makes a charge that belongs to no action. It is a conflict if that does not fit.
    Charge {
        /// What it is entered under. It has no space.
        entry: String,
        /// The charge.
        charge: Charge,
        /// The time, which says which earlier charges have run out.
        now: Millis,
    },
    /// Uses up a nonce. It is a conflict if this one has been used.
    Nonce {
        /// The nonce's digest.
        digest: String,
        /// When it may be forgotten.
        expires_at: Millis,
    },
}

/// What to delete.
#[derive(Clone, Debug)]
pub enum Purge {
    /// The audit blocks that end at or before this entry. The newest block always stays.
    Audit(i64),
    /// The nonces and the charges whose time is at or before this, and the totals that then have none.
    Expired(Millis),
    /// The counts of the hours that began before this.
    Counts(Millis),
    /// The charges under these keys.
    Charges(Vec<String>),
    /// Inputs: each action's id, with the JSON to keep in place of its own.
    Inputs(Vec<(String, String)>),
    /// The marks that the actions with these ids are open or waiting.
    Lapsed(Vec<String>),
    /// The actions with these ids, and their leases.
    Actions(Vec<String>),
}

/// One step of an action.
#[derive(Debug)]
pub struct ActionWrite {
    /// The action's id.
    pub id: String,
    /// What the step found.
    pub base: ActionBase,
    /// The new [`ActionRow::progress`].
    pub progress: String,
    /// The new [`ActionRow::waits_until`].
    pub waits_until: Option<Millis>,
    /// The new [`ActionRow::notice_due`].
    pub notice_due: Option<Millis>,
    /// An id by which [`ActionKey::Lease`] now finds the action. If another action has it, it moves.
    pub new_lease: Option<String>,
    /// The new [`ActionRow::is_open`].
    pub is_open: bool,
    /// At most one for each key.
    pub charges: Vec<Charge>,
    /// What its charges are entered under, and what [`Store::usage`] is asked about. It has no space.
    pub entry: String,
    /// The time, which says which earlier charges have run out.
    pub now: Millis,
    /// Whether callers on other nodes may be waiting for this step.
    pub awaited: bool,
}

/// What a step found, and so what must still be true for its write to apply.
#[derive(Debug)]
pub enum ActionBase {
    /// No action has this id.
    New {
        /// Its agent's id.
        agent: String,
        /// The [`ActionRow::action`].
        action: String,
    },
    /// The action is at this [`ActionRow::version`]. A new one is at 1.
    Version(i64),
}

/// One row of a whole store, as a backup holds it. This is a storage format.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
#[expect(missing_docs, reason = "the fields are those of the types above")]
pub enum Row {
    Organization { number: i64, slug: String, head: Head },
    Fact { org: i64, fact: FactRow },
    Action { org: i64, id: String, agent: String, row: ActionRow },
    Lease { org: i64, id: String, action: String },
    Audit { org: i64, block: Block },
    Nonce { org: i64, digest: String, expires_at: Millis },
    Count { org: i64, row: CountRow },
    Charge { org: i64, key: String, action: String, amount: i64, frees_at: Millis },
}

/// What became of a commit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub enum Committed {
    /// It is durable.
    Done,
    /// The organization is at another revision. Nothing was written.
    Stale,
    /// Another step reached the action first, a charge may not fit, or the nonce is used. Nothing was written.
    Conflict,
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
