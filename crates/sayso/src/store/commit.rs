//! The one conditional write.

#[cfg(doc)]
use super::{ActionKey, ActionRow, Store};
use super::{Change, Charge, Head, Lines};
use crate::Millis;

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

impl Commit {
    /// Roughly what it adds to the store.
    pub(crate) fn bytes(&self) -> usize {
        let added = match &self.write {
            Some(Write::Facts { changes, .. }) => changes
                .iter()
                .map(|(Change::Put(row) | Change::Remove(row))| row.key.len() + row.body.len())
                .sum(),
            Some(Write::Action(ActionWrite { base: ActionBase::New { action, .. }, progress, .. })) => {
                action.len() + progress.len()
            }
            _ => 0,
        };
        added + self.audit.bytes()
    }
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

/// How many of the commits that wait go in the next transaction, after one that had `last`.
///
/// If many callers all went together, the store would idle while they all worked, and they while it did.
/// In two even halves, each works while the other commits.
pub(super) fn next_share(last: usize, waiting: usize) -> usize {
    (last + waiting).div_ceil(2).clamp(16, 256).min(waiting)
}
