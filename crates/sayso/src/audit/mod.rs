//! The audit log: who did what, and every deny. It holds no token and no action input.
//!
//! An entry about a change of state is in that change's commit. An entry about an evaluation goes
//! through the [`queue`].

mod queue;
mod read;
mod sink;

use std::fmt;

use base64::prelude::{BASE64_STANDARD, Engine};
use sayso_policy::{Subject, json};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

pub(crate) use self::queue::Queue;
pub use self::read::{AuditFilter, AuditPage};
pub use self::sink::EventSink;
pub(crate) use self::sink::follow;
use crate::Millis;
use crate::store::StoreError;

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
        let start = self.text.len();
        match serde_json::to_writer(
            &mut self.text,
            &(at, event, actor.kind(), actor.id(), target.0, target.1, context),
        ) {
            Ok(()) => {
                self.text.push(b'\n');
                self.count += 1;
            }
            Err(error) => {
                self.text.truncate(start);
                tracing::error!(event, %error, "an audit entry could not be written");
            }
        }
    }

    /// Adds `more` at the end.
    pub fn append(&mut self, more: Self) {
        if self.is_empty() {
            *self = more;
        } else {
            self.text.extend_from_slice(&more.text);
            self.count += more.count;
        }
    }

    /// How many entries there are.
    pub fn count(&self) -> i64 {
        self.count
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    /// The body of a [`Block`] with these entries.
    pub fn pack(&self) -> Vec<u8> {
        lz4_flex::block::compress_prepend_size(&self.text)
    }
}

/// Entries that were committed together, as a store keeps them.
#[derive(Clone, Serialize, Deserialize)]
pub struct Block {
    /// The id of its last entry.
    pub last: i64,
    /// How many entries it has.
    pub count: i64,
    /// What [`Lines::pack`] gave.
    #[serde(serialize_with = "to_base64", deserialize_with = "from_base64")]
    pub body: Vec<u8>,
}

fn to_base64<S: Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&BASE64_STANDARD.encode(bytes))
}

fn from_base64<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<u8>, D::Error> {
    BASE64_STANDARD.decode(String::deserialize(deserializer)?).map_err(serde::de::Error::custom)
}

impl fmt::Debug for Block {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "audit entries {} to {}", self.first(), self.last)
    }
}

impl Block {
    fn first(&self) -> i64 {
        self.last - self.count + 1
    }

    /// Oldest first.
    fn entries(&self) -> Result<Vec<AuditEntry>, StoreError> {
        let damaged = |error: &dyn fmt::Display| StoreError::Failed(format!("{self:?} are damaged: {error}"));
        let text = lz4_flex::block::decompress_size_prepended(&self.body).map_err(|error| damaged(&error))?;
        let lines = (self.first()..).zip(serde_json::Deserializer::from_slice(&text).into_iter());
        let entries = lines.map(|(id, line)| {
            let (created_at, event_type, actor_type, actor_id, target_type, target_id, context) =
                line.map_err(|error| damaged(&error))?;
            Ok(AuditEntry {
                id,
                created_at,
                event_type,
                actor_type,
                actor_id,
                target_type,
                target_id,
                context,
            })
        });
        entries.collect()
    }
}
