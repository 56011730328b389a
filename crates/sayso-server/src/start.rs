//! The body of a start: an action's request, with an `executor` among its members.
//!
//! A flattened struct would read it too, but would neither refuse a misspelt `idempotencyKey`, which
//! lets an effect run twice, nor name the member that is at fault.

use std::fmt;

use sayso::ActionRequest;
use schemars::JsonSchema;
use serde::de::value::{MapAccessDeserializer, StringDeserializer};
use serde::de::{DeserializeSeed, Error, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};

const EXECUTOR: &str = "executor";

/// An action's request, and what will run it.
#[derive(JsonSchema)]
#[schemars(rename = "StartRequest", deny_unknown_fields)]
pub(crate) struct Start {
    /// Names the process that runs the effect. The receipt keeps it.
    pub(crate) executor: String,
    #[schemars(flatten)]
    pub(crate) request: ActionRequest,
}

impl<'de> Deserialize<'de> for Start {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Split)
    }
}

struct Split;

impl<'de> Visitor<'de> for Split {
    type Value = Start;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, members: A) -> Result<Start, A::Error> {
        let mut rest = Rest { members, executor: None };
        let request = ActionRequest::deserialize(MapAccessDeserializer::new(&mut rest))?;
        Ok(Start { request, executor: rest.executor.ok_or_else(|| Error::missing_field(EXECUTOR))? })
    }
}

/// An object's members, but for the executor, which is set aside as it goes by.
struct Rest<A> {
    members: A,
    executor: Option<String>,
}

impl<'de, A: MapAccess<'de>> MapAccess<'de> for Rest<A> {
    type Error = A::Error;

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, A::Error> {
        while let Some(key) = self.members.next_key::<String>()? {
            if key != EXECUTOR {
                return seed.deserialize(StringDeserializer::new(key)).map(Some);
            }
            if self.executor.replace(self.members.next_value()?).is_some() {
                return Err(Error::duplicate_field(EXECUTOR));
            }
        }
        Ok(None)
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, A::Error> {
        self.members.next_value_seed(seed)
    }
}
