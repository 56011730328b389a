//! The policy file as it is written. Its JSON Schema is generated from these types and comments.

use std::collections::BTreeMap;

use sayso_policy::mcp::Server;
use sayso_policy::{
    Agent, Destination, Issuer, Limit, ObjectRef, Policy, Resource, Settings, Slug, SubjectRef, Tuple, User,
    json,
};
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};

use crate::Check;

/// A sayso policy file. Every key is optional, and an OpenFGA store file is one.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(title = "sayso policy file")]
pub(super) struct Written {
    /// For editors.
    #[serde(rename = "$schema")]
    pub(super) _schema: Option<String>,
    /// A title, for the file's readers.
    #[serde(rename = "name")]
    pub(super) _name: Option<String>,
    /// The organization that the file is for. Applying it to another is refused.
    #[serde(deserialize_with = "or_blank")]
    pub(super) org: Option<String>,
    /// A model in OpenFGA's language. With none, any type and relation may be used.
    #[serde(deserialize_with = "or_blank")]
    pub(super) model: Option<String>,
    /// A file with the model: `.fga`, `.json`, or an `fga.mod` that lists modules.
    #[serde(deserialize_with = "or_blank")]
    pub(super) model_file: Option<String>,
    /// Relationships.
    #[serde(deserialize_with = "or_empty")]
    pub(super) tuples: Vec<Tuple>,
    /// A file of more tuples: `.txt`, `.csv`, `.json`, `.jsonl` or `.yaml`.
    #[serde(deserialize_with = "or_blank")]
    pub(super) tuple_file: Option<String>,
    /// Several such files.
    #[serde(deserialize_with = "or_empty")]
    pub(super) tuple_files: Vec<String>,
    /// Agents. One that is not listed is denied everything.
    #[serde(deserialize_with = "or_empty")]
    pub(super) agents: Vec<Agent>,
    /// People.
    #[serde(deserialize_with = "or_empty")]
    pub(super) users: Vec<User>,
    /// Each role's permissions, as `<type>.<action>`.
    #[serde(deserialize_with = "json::distinct")]
    pub(super) roles: BTreeMap<String, Vec<Slug>>,
    /// Resources' attributes.
    #[serde(deserialize_with = "or_empty")]
    pub(super) resources: Vec<Resource>,
    /// Allow, deny and approval policies.
    #[serde(deserialize_with = "or_empty")]
    pub(super) policies: Vec<Policy>,
    /// The organization's settings.
    #[serde(deserialize_with = "or_empty")]
    pub(super) settings: Settings,
    /// Run by `sayso test`.
    #[serde(deserialize_with = "or_empty")]
    pub(super) tests: Vec<Test>,
    /// Rolling limits on what actions may spend, and on how many there may be.
    #[serde(deserialize_with = "or_empty")]
    pub(super) limits: Vec<Limit>,
    /// Where people are told that a request waits for them.
    #[serde(deserialize_with = "or_empty")]
    pub(super) notices: Vec<Destination>,
    /// MCP servers by name, as in a client's `mcpServers`, with what calls of their tools do.
    #[serde(deserialize_with = "json::distinct")]
    pub(super) servers: BTreeMap<String, Server>,
    /// Clusters, clouds and CI services whose JWTs agents sign in with.
    #[serde(deserialize_with = "or_empty")]
    pub(super) issuers: Vec<Issuer>,
}

/// A key with nothing under it, as when all its items are commented out, is an empty one.
fn or_empty<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(
    deserializer: D,
) -> Result<T, D::Error> {
    Option::deserialize(deserializer).map(Option::unwrap_or_default)
}

/// For a key whose absence widens the rules, so that one with nothing after it can be refused.
fn or_blank<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<String>, D::Error> {
    or_empty(deserializer).map(Some)
}

/// Cases that share some extra tuples.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Test {
    /// Shown in reports.
    pub(super) name: String,
    /// For the test's readers.
    #[serde(rename = "description")]
    pub(super) _description: Option<String>,
    /// Tuples that count in this test only.
    #[serde(deserialize_with = "or_empty")]
    pub(super) tuples: Vec<Tuple>,
    /// A file of more of them.
    pub(super) tuple_file: Option<String>,
    /// Several such files.
    #[serde(deserialize_with = "or_empty")]
    pub(super) tuple_files: Vec<String>,
    /// Whole decisions: relations, roles and policies. Each needs `expect`.
    #[serde(deserialize_with = "or_empty")]
    pub(super) decide: Vec<Check>,
    /// Relations alone.
    #[serde(deserialize_with = "or_empty")]
    pub(super) check: Vec<CheckCase>,
    /// The objects that a subject holds a relation on.
    #[serde(deserialize_with = "or_empty")]
    pub(super) list_objects: Vec<ObjectsCase>,
    /// The subjects that hold a relation on an object.
    #[serde(deserialize_with = "or_empty")]
    pub(super) list_users: Vec<UsersCase>,
}

/// Whether subjects hold relations on objects.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(super) struct CheckCase {
    /// The subject.
    pub(super) user: Option<SubjectRef>,
    /// Or several, each checked.
    #[serde(deserialize_with = "or_empty")]
    pub(super) users: Vec<SubjectRef>,
    /// The object.
    pub(super) object: Option<ObjectRef>,
    /// Or several, each checked.
    #[serde(deserialize_with = "or_empty")]
    pub(super) objects: Vec<ObjectRef>,
    /// Parameters for the model's conditions.
    #[serde(deserialize_with = "json::optional_object")]
    pub(super) context: Option<json::Object>,
    /// Whether each relation holds.
    #[serde(deserialize_with = "json::distinct")]
    pub(super) assertions: BTreeMap<String, bool>,
}

/// The objects of one type that a subject holds relations on.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct ObjectsCase {
    /// The subject.
    pub(super) user: SubjectRef,
    /// The objects' type.
    #[serde(rename = "type")]
    pub(super) object_type: String,
    /// Parameters for the model's conditions.
    #[serde(default, deserialize_with = "json::optional_object")]
    pub(super) context: Option<json::Object>,
    /// All the objects for each relation, in any order.
    #[serde(deserialize_with = "json::distinct")]
    pub(super) assertions: BTreeMap<String, Option<Vec<ObjectRef>>>,
}

/// The subjects that hold relations on one object.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct UsersCase {
    /// The object.
    pub(super) object: ObjectRef,
    /// Which kinds of subject to list.
    pub(super) user_filter: Vec<UserFilter>,
    /// Parameters for the model's conditions.
    #[serde(default, deserialize_with = "json::optional_object")]
    pub(super) context: Option<json::Object>,
    /// All the subjects for each relation, in any order.
    #[serde(deserialize_with = "json::distinct")]
    pub(super) assertions: BTreeMap<String, Users>,
}

/// A kind of subject.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct UserFilter {
    /// The subjects' type.
    #[serde(rename = "type")]
    pub(super) subject_type: String,
    /// Lists usersets with this relation instead.
    #[serde(default)]
    pub(super) relation: Option<String>,
}

/// The expected subjects.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Users {
    /// The holders, with `type:*` if everyone is one.
    #[serde(deserialize_with = "or_empty")]
    pub(super) users: Vec<SubjectRef>,
    /// The exceptions to `type:*`. They are compared only if given.
    pub(super) excluded_users: Option<Vec<SubjectRef>>,
}
