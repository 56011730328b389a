//! An entry as it stands in its block, parsed only as far as a reader needs.

use std::borrow::Cow;
use std::fmt;

use serde::de::{IgnoredAny, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use super::{AuditEntry, Block};
use crate::Millis;
use crate::store::StoreError;

/// The lines of one block.
#[derive(Default)]
pub(super) struct Unpacked {
    first: i64,
    pub(super) text: Vec<u8>,
}

impl Unpacked {
    pub(super) fn of(block: &Block) -> Result<Self, StoreError> {
        Ok(Self { first: block.first(), text: block.text()? })
    }

    /// Each with its id, oldest first.
    pub(super) fn lines(&self) -> Vec<(i64, &[u8])> {
        (0..).zip(split(&self.text)).map(|(place, line)| (self.first.saturating_add(place), line)).collect()
    }
}

/// Without their line ends.
pub(super) fn split(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let (mut start, text) = (0, text.strip_suffix(b"\n").unwrap_or(text));
    let ends = memchr::memchr_iter(b'\n', text).chain((!text.is_empty()).then_some(text.len()));
    ends.filter_map(move |end| text.get(std::mem::replace(&mut start, end + 1)..end))
}

/// What a filter can ask for by name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Field {
    Event,
    Actor,
    Target,
    Agent,
    User,
    Action,
}

pub(super) struct Line<'a> {
    pub(super) id: i64,
    pub(super) created_at: Millis,
    pub(super) event_type: Cow<'a, str>,
    pub(super) actor_type: Cow<'a, str>,
    pub(super) actor_id: Cow<'a, str>,
    pub(super) target_type: Cow<'a, str>,
    pub(super) target_id: Cow<'a, str>,
    pub(super) context: &'a RawValue,
}

/// serde borrows a `Cow` only as a field.
#[derive(Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

impl<'a> Line<'a> {
    pub(super) fn parse(id: i64, line: &'a [u8]) -> Result<Self, StoreError> {
        let line = str::from_utf8(line).map_err(|error| damaged(id, error))?;
        let (
            created_at,
            Text(event_type),
            Text(actor_type),
            Text(actor_id),
            Text(target_type),
            Text(target_id),
            context,
        ) = serde_json::from_str(line).map_err(|error| damaged(id, error))?;
        Ok(Self { id, created_at, event_type, actor_type, actor_id, target_type, target_id, context })
    }

    pub(super) fn into_entry(self) -> Result<AuditEntry, StoreError> {
        Ok(AuditEntry {
            id: self.id,
            created_at: self.created_at,
            context: serde_json::from_str(self.context.get()).map_err(|error| damaged(self.id, error))?,
            event_type: self.event_type.into(),
            actor_type: self.actor_type.into(),
            actor_id: self.actor_id.into(),
            target_type: self.target_type.into(),
            target_id: self.target_id.into(),
        })
    }

    /// The members of the context with these names, where they are text.
    pub(super) fn details<const N: usize>(&self, names: [&str; N]) -> [Option<Cow<'a, str>>; N] {
        members(self.context, names).map(text)
    }

    /// Visits all that a filter can find it by.
    pub(super) fn each_term(&self, mut visit: impl FnMut(Field, &str)) {
        visit(Field::Event, &self.event_type);
        visit(Field::Actor, &self.actor_id);
        visit(Field::Target, &self.target_id);
        if self.target_type == "action" {
            visit(Field::Action, &self.target_id);
        }
        let [subject, details @ ..] =
            members(self.context, ["subject", "agentId", "subjectAgentId", "userId", "action"]);
        for (field, detail) in
            [Field::Agent, Field::Agent, Field::User, Field::Action].into_iter().zip(details)
        {
            text(detail).inspect(|detail| visit(field, detail));
        }
        let mut party = |kind: &str, id: &str| match kind {
            "agent" => visit(Field::Agent, id),
            "user" => visit(Field::User, id),
            _ => {}
        };
        party(&self.actor_type, &self.actor_id);
        party(&self.target_type, &self.target_id);
        if let Some((kind, id)) = text(subject).as_ref().and_then(|both| both.split_once(':')) {
            party(kind, id);
        } else if let Some([Some(kind), Some(id)]) =
            subject.map(|both| members(both, ["type", "id"]).map(text))
        {
            party(&kind, &id);
        }
    }
}

fn damaged(id: i64, cause: impl fmt::Display) -> StoreError {
    StoreError::Failed(format!("audit entry {id} is damaged: {cause}"))
}

fn text(value: Option<&RawValue>) -> Option<Cow<'_, str>> {
    let quoted = value.map(RawValue::get).filter(|value| value.starts_with('"'))?;
    serde_json::from_str(quoted).ok().map(|Text(text)| text)
}

/// Some members of an object. Any other value has none.
fn members<'a, const N: usize>(object: &'a RawValue, names: [&str; N]) -> [Option<&'a RawValue>; N] {
    struct Named<'n, const N: usize>([&'n str; N]);

    impl<'de, const N: usize> Visitor<'de> for Named<'_, N> {
        type Value = [Option<&'de RawValue>; N];

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("an object")
        }

        fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<Self::Value, A::Error> {
            let mut found = [None; N];
            while let Some(Text(name)) = members.next_key()? {
                match self.0.iter().zip(&mut found).find(|(wanted, _)| **wanted == name) {
                    Some((_, place)) => *place = Some(members.next_value()?),
                    None => _ = members.next_value::<IgnoredAny>()?,
                }
            }
            Ok(found)
        }
    }

    serde_json::Deserializer::from_str(object.get()).deserialize_map(Named(names)).unwrap_or([None; N])
}
