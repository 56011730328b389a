//! The audit log: who did what, and every deny. It holds no token and no action input.
//!
//! An entry about a change of state is in that change's commit. An entry about an evaluation goes
//! through the [`queue`].

mod block;
mod checkpoint;
mod export;
mod filter;
mod line;
mod prune;
mod queue;
mod read;
mod search;
mod sink;
mod summary;
mod verify;
mod walk;

use sayso_policy::{Subject, json};
use serde::{Deserialize, Serialize};

pub use self::block::{Block, Link};
pub use self::checkpoint::Checkpoint;
pub use self::export::{AuditExport, AuditFormat};
pub use self::filter::AuditFilter;
pub(crate) use self::queue::Queue;
pub use self::read::AuditPage;
pub use self::search::AuditFinds;
pub use self::sink::EventSink;
pub(crate) use self::sink::follow;
pub(crate) use self::summary::Summaries;
pub use self::verify::{Break, BreakKind, Verification, verify_store};
use crate::Millis;

/// One entry of the audit log.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct AuditEntry {
    /// Counts the organization's entries from 1, with no gaps.
    pub id: i64,
    /// When it happened.
    pub created_at: Millis,
    /// Such as `action.approved` or `authzen.evaluation_denied`.
    pub event_type: String,
    /// `user` or `agent`.
    pub actor_type: String,
    /// Who made the call.
    pub actor_id: String,
    /// The type of what it was about.
    pub target_type: String,
    /// The id of what it was about.
    pub target_id: String,
    /// The details, which depend on the event.
    pub context: json::Object,
}

/// Entries on their way to the log: one JSON array to a line, in the order of [`AuditEntry`]'s
/// fields and without the id.
#[derive(Clone, Debug, Default)]
pub struct Lines {
    text: Vec<u8>,
    count: i64,
    newest: Millis,
}

impl Lines {
    pub(crate) fn push(
        &mut self,
        at: Millis,
        event: &str,
        actor: Subject<'_>,
        target: (&str, &str),
        context: impl Serialize,
    ) {
        const USUAL_BYTES: usize = 512;
        let start = self.text.len();
        self.text.reserve(USUAL_BYTES);
        match serde_json::to_writer(
            &mut self.text,
            &(at, event, actor.kind(), actor.id(), target.0, target.1, context),
        ) {
            Ok(()) => {
                self.newest = self.newest.max(at);
                self.text.push(b'\n');
                self.count += 1;
            }
            Err(error) => {
                self.text.truncate(start);
                tracing::error!(event, %error, "an audit entry could not be written");
            }
        }
    }

    pub(crate) fn bytes(&self) -> usize {
        self.text.len()
    }

    /// Adds `more` at the end.
    pub fn append(&mut self, more: &Self) {
        self.text.extend_from_slice(&more.text);
        self.newest = self.newest.max(more.newest);
        self.count += more.count;
    }

    /// How many entries there are.
    pub fn count(&self) -> i64 {
        self.count
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.count == 0
    }
}
