//! What a store is asked to find or to delete.

use super::ActionRow;
use crate::Millis;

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

impl ActionRow {
    /// Whether the store gave just these because there are no more.
    pub(crate) fn are_last(rows: &[Self], limit: usize) -> bool {
        ends_listing(rows.iter().map(|row| row.action.len()), limit)
    }
}

/// Whether a store gave rows of just these sizes because there are no more.
pub(crate) fn ends_listing(sizes: impl ExactSizeIterator<Item = usize>, limit: usize) -> bool {
    sizes.len() < limit && sizes.sum::<usize>() < crate::limits::PAGE_BYTES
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
