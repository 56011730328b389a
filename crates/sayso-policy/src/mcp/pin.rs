//! Tool definitions as they were first seen, and as they have changed since.

use std::sync::{Arc, OnceLock};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use super::declared::Declared;

/// What is known of one tool's definition. Only the pinned one is listed and called.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Pin {
    /// The server's name.
    pub server: String,
    /// The tool's name.
    pub tool: String,
    /// The one first seen, or last accepted. A tool that appeared later has none until it is accepted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pinned: Option<Definition>,
    /// The latest that differs, which waits for a person.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub offered: Option<Definition>,
}

/// A tool as its server listed it.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "ToolDefinition")]
pub struct Definition {
    /// SHA-256 of its canonical JSON.
    pub digest: String,
    /// The whole entry of `tools/list`. The server wrote it, so it is not to be trusted.
    // As text, since parsed it can take eighty times the memory.
    #[schemars(with = "Value")]
    pub definition: Arc<RawValue>,
    /// When it was first seen, in Unix milliseconds.
    pub seen_at: i64,
    /// Whose gateway saw it, as `agent:ID` or `user:ID`.
    pub seen_by: String,
}

impl Definition {
    /// The entry, parsed.
    pub fn value(&self) -> Value {
        serde_json::from_str(self.definition.get()).unwrap_or_default()
    }
}

impl PartialEq for Definition {
    fn eq(&self, other: &Self) -> bool {
        (&self.digest, self.seen_at, &self.seen_by) == (&other.digest, other.seen_at, &other.seen_by)
    }
}

impl Pin {
    /// `<server>/<tool>`.
    pub fn id(&self) -> String {
        format!("{}/{}", self.server, self.tool)
    }
}

#[derive(Debug)]
pub(crate) struct KeptPin {
    pub(crate) pin: Pin,
    /// Compiled at its first use, which most never have.
    declared: OnceLock<Option<Result<Declared, String>>>,
}

impl KeptPin {
    pub(crate) fn new(pin: Pin) -> Self {
        Self { pin, declared: OnceLock::new() }
    }

    pub(super) fn declared(&self) -> Option<&Result<Declared, String>> {
        self.declared.get_or_init(|| Declared::of(&self.pin.pinned.as_ref()?.value())).as_ref()
    }
}
