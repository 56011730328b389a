//! Tool definitions, each read and digested once however many sessions are sent it.

use std::sync::{Arc, Mutex, OnceLock};

use sayso::mcp::{self, Offer};
use serde_json::Value;
use serde_json::value::RawValue;

use super::describe::offer;
use crate::json::{Keys, check_unambiguous};
use crate::lock;

/// Those of one server, by their text. They say nothing of who may use a tool.
#[derive(Default)]
pub(crate) struct Definitions(Mutex<Known>);

#[derive(Default)]
struct Known {
    all: foldhash::HashMap<Arc<str>, Arc<Definition>>,
    /// Of their texts.
    bytes: usize,
    /// What that was when those that no session has were last dropped.
    bytes_in_use: usize,
}

pub(super) struct Definition {
    text: Arc<str>,
    pub(super) name: Arc<str>,
    pub(super) offer: Arc<Offer>,
    /// Parsed when the tool is first called.
    schema: OnceLock<Value>,
}

/// A definition and its digest. `None` for one that could not be pinned, or that a client might read differently.
pub(crate) fn read_definition(listed: &RawValue) -> Option<(Value, String)> {
    check_unambiguous(listed.get(), Keys::Exact).ok()?;
    let definition = serde_json::from_str(listed.get()).ok()?;
    mcp::definition_digest(&definition).map(|digest| (definition, digest))
}

impl Definitions {
    pub(super) fn read(&self, server: &str, listed: &RawValue) -> Option<Arc<Definition>> {
        if let Some(known) = lock(&self.0).all.get(listed.get()) {
            return Some(Arc::clone(known));
        }
        let (value, digest) = read_definition(listed)?;
        let name = value.get("name")?.as_str()?;
        let offer = Offer { definition_digest: Some(digest), ..offer(mcp::INVOKE, mcp::TOOL, server, name) };
        let new = Arc::new(Definition {
            text: listed.get().into(),
            name: name.into(),
            offer: offer.into(),
            schema: OnceLock::new(),
        });
        lock(&self.0).keep(&new);
        Some(new)
    }
}

impl Known {
    fn keep(&mut self, new: &Arc<Definition>) {
        if self.bytes > 2 * self.bytes_in_use {
            self.all.retain(|_, known| Arc::strong_count(known) > 1);
            self.bytes = self.all.keys().map(|text| text.len()).sum();
            self.bytes_in_use = self.bytes;
        }
        self.bytes += new.text.len();
        self.all.insert(Arc::clone(&new.text), Arc::clone(new));
    }
}

impl Definition {
    pub(super) fn value(&self) -> Value {
        serde_json::from_str(&self.text).unwrap_or_default()
    }

    pub(super) fn digest(&self) -> &str {
        self.offer.definition_digest.as_deref().unwrap_or_default()
    }

    pub(super) fn schema(&self) -> &Value {
        self.schema.get_or_init(|| self.value().get_mut("inputSchema").map(Value::take).unwrap_or_default())
    }
}
