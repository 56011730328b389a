//! Relationship tuples: `document:plan#viewer@group:ops#member`.

mod reference;

use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use compact_str::CompactString;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::value::MapAccessDeserializer;
use serde::de::{Error, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

pub use self::reference::{ObjectRef, SubjectRef};
pub(crate) use self::reference::{check_id, check_name};
use crate::{Problem, json};

/// The fact that `subject` holds `relation` on `object`.
///
/// A tuple is identified by those three. Its text form leaves the condition out.
#[derive(Clone, Debug, PartialEq)]
pub struct Tuple {
    pub(crate) object: ObjectRef,
    pub(crate) relation: CompactString,
    pub(crate) subject: SubjectRef,
    pub(crate) condition: Option<Arc<TupleCondition>>,
}

/// A condition of the model that must hold for a tuple to count.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TupleCondition {
    /// The condition's name in the model.
    pub name: String,
    /// Values for its parameters. They win over those of a request.
    #[serde(default, deserialize_with = "json::object", skip_serializing_if = "json::Object::is_empty")]
    pub context: json::Object,
}

impl Tuple {
    /// A tuple with no condition.
    pub fn new(object: ObjectRef, relation: &str, subject: impl Into<SubjectRef>) -> Result<Self, Problem> {
        check_name("relation", relation)?;
        Ok(Self { object, relation: relation.into(), subject: subject.into(), condition: None })
    }

    /// The same tuple under another condition, or none.
    #[must_use]
    pub fn with_condition(self, condition: Option<TupleCondition>) -> Self {
        Self { condition: condition.map(Arc::new), ..self }
    }

    /// What the relation is held on.
    pub fn object(&self) -> &ObjectRef {
        &self.object
    }

    /// The relation's name.
    pub fn relation(&self) -> &str {
        &self.relation
    }

    /// Who holds it.
    pub fn subject(&self) -> &SubjectRef {
        &self.subject
    }

    /// What must be true for it to count.
    pub fn condition(&self) -> Option<&TupleCondition> {
        self.condition.as_deref()
    }
}

impl FromStr for Tuple {
    type Err = Problem;

    fn from_str(text: &str) -> Result<Self, Problem> {
        let parts = text.split_once('#').and_then(|(object, rest)| Some((object, rest.split_once('@')?)));
        let Some((object, (relation, subject))) = parts else {
            return Err(Problem::new(format!("`{text}` is not a tuple"))
                .help("write it as `type:id#relation@type:id`"));
        };
        Self::new(object.parse()?, relation, subject.parse::<SubjectRef>()?)
    }
}

impl fmt::Display for Tuple {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}#{}@{}", self.object, self.relation, self.subject)
    }
}

/// A tuple as OpenFGA writes it.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct TupleFields {
    /// The subject: `user:maria`, `user:*` or `group:finance#member`.
    user: SubjectRef,
    /// The relation that the subject holds.
    relation: String,
    /// What it is held on: `document:plan`.
    object: ObjectRef,
    /// A condition of the model that must hold.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    condition: Option<TupleCondition>,
}

impl Serialize for Tuple {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Some(condition) = self.condition().cloned() else {
            return serializer.collect_str(self);
        };
        let (user, relation, object) = (self.subject.clone(), self.relation().into(), self.object.clone());
        TupleFields { user, relation, object, condition: Some(condition) }.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Tuple {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(EitherForm)
    }
}

struct EitherForm;

impl<'de> Visitor<'de> for EitherForm {
    type Value = Tuple;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a tuple, as `type:id#relation@type:id` or as {user, relation, object}")
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<Tuple, E> {
        text.parse().map_err(E::custom)
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Tuple, A::Error> {
        let fields = TupleFields::deserialize(MapAccessDeserializer::new(map))?;
        let tuple = Tuple::new(fields.object, &fields.relation, fields.user).map_err(Error::custom)?;
        Ok(tuple.with_condition(fields.condition))
    }
}

impl JsonSchema for Tuple {
    fn schema_name() -> Cow<'static, str> {
        "Tuple".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let fields = generator.subschema_for::<TupleFields>();
        json_schema!({"anyOf": [{"type": "string", "pattern": "^[^:#]+:[^#]+#[^@]+@.+:.+$"}, fields]})
    }
}
