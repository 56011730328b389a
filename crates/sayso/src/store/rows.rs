//! What a store keeps.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Block;
#[cfg(doc)]
use super::Write;
use crate::{Counts, Millis};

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
