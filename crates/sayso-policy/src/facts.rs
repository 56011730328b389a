//! The things that a snapshot is made of, as they are written and stored.

use std::collections::BTreeMap;

use compact_str::CompactString;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::attributes::{self, Root};
use crate::tuple::{check_id, check_name};
use crate::{
    Capability, Destination, Issuer, Limit, Model, ObjectRef, Policy, Problem, Slug, Subject, Tuple,
    canonical, json, limits, mcp,
};

/// One thing that bears on decisions. A later fact about the same thing replaces an earlier one.
#[derive(Clone, Debug)]
pub enum Fact {
    /// The authorization model.
    Model(Model),
    /// A relationship.
    Tuple(Tuple),
    /// A registered agent.
    Agent(Agent),
    /// A registered user.
    User(User),
    /// A role and its permissions.
    Role(Role),
    /// A resource's stored attributes.
    Resource(Resource),
    /// An allow, deny or approval policy.
    Policy(Box<Policy>),
    /// A limit on spend or calls.
    Limit(Box<Limit>),
    /// An issuer whose JWTs agents sign in with.
    Issuer(Box<Issuer>),
    /// Somewhere to send notices.
    Destination(Box<Destination>),
    /// An MCP server, with its name.
    Server(Box<(String, mcp::Server)>),
    /// A tool's definition.
    Pin(Box<mcp::Pin>),
    /// A kill switch.
    Kill(KillSwitch),
    /// The suspension of an agent or a user, which holds whatever its record says.
    Suspension(ObjectRef),
    /// Attributes of a resource or a registered user, beside those that its record declares.
    Attributes(Resource),
    /// The organization's settings.
    Settings(Settings),
    /// Where the policies were written.
    Origin(Origin),
}

/// What is stored about one object.
#[derive(Clone, Debug)]
pub(crate) enum Record {
    Agent(Agent),
    User(User),
    Resource(Resource),
}

impl Record {
    pub(crate) fn attributes(&self) -> &json::Object {
        match self {
            Self::Agent(agent) => &agent.attributes,
            Self::User(user) => &user.attributes,
            Self::Resource(resource) => &resource.attributes,
        }
    }

    pub(crate) fn status(&self) -> Status {
        match self {
            Self::Agent(agent) => agent.status,
            Self::User(user) => user.status,
            Self::Resource(_) => Status::Active,
        }
    }
}

/// Whether an agent or a user may act.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    /// It may.
    #[default]
    Active,
    /// Every decision about it is a deny.
    Suspended,
}

/// How an agent proves who it is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum IdentityType {
    /// An identity from the platform that it runs on.
    Workload,
    /// A key.
    #[default]
    ApiKey,
    /// A client certificate.
    Certificate,
    /// Something else.
    Custom,
}

/// An agent. One that is not registered is denied everything.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Agent {
    /// As in `agent:<id>`.
    #[schemars(with = "String")]
    pub id: CompactString,
    /// For people to read.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<Box<str>>,
    /// What it is for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub description: Option<Box<str>>,
    /// `active` unless given.
    #[serde(default, skip_serializing_if = "is_default")]
    pub status: Status,
    /// Grants in Ask, permission checks and just-in-time requests, but not in evaluations or actions.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub capabilities: Vec<Capability>,
    /// Read by policies as `agent.<name>`.
    #[serde(default, deserialize_with = "json::object", skip_serializing_if = "json::Object::is_empty")]
    pub attributes: json::Object,
    /// `api_key` unless given.
    #[serde(default, skip_serializing_if = "is_default")]
    pub identity_type: IdentityType,
    /// `custom` unless given.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub workload_identity_provider: Option<Box<str>>,
    /// `both` unless given.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub user_access_mode: Option<Box<str>>,
    /// How much it may use.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub budget_policy: Option<Box<Budget>>,
    /// Where it says that its keys are. sayso never fetches it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub jwks_uri: Option<Box<str>>,
}

/// An agent's budget. sayso enforces the calls; the rest is told to the agent, whose use it cannot see.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Budget {
    /// Asks, just-in-time requests and push approvals in one UTC hour.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_api_calls_per_hour: Option<u32>,
    /// Told to the agent, not enforced.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_tokens_per_day: Option<u64>,
    /// Told to the agent, not enforced. A `limits` entry caps what actions spend.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_cost_per_month_usd: Option<serde_json::Number>,
    /// Told to the agent, not enforced.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub allowed_models: Vec<String>,
    /// Told to the agent, not enforced. A `require_approval` policy makes actions wait.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub require_approval_above_usd: Option<serde_json::Number>,
}

impl Agent {
    /// An active agent with nothing else said of it.
    pub fn new(id: &str) -> Self {
        Self { id: id.into(), ..Self::default() }
    }

    /// The first of its capabilities that covers a permission.
    pub fn capability(&self, permission: &str) -> Option<&Capability> {
        self.capabilities.iter().find(|held| held.covers(permission))
    }

    /// Each capability in canonical form and as it was granted, for clients that compare raw text.
    pub fn capability_spellings(&self) -> Vec<&str> {
        let mut seen = foldhash::HashSet::default();
        let all = self.capabilities.iter().flat_map(|held| [held.as_str(), held.spelling()]);
        all.filter(|spelling| seen.insert(*spelling)).collect()
    }

    pub(crate) fn check(&self) -> Result<(), Problem> {
        check_subject_id(&self.id)?;
        // URL parsers drop these from a path, so such an agent could not be named in a kill.
        if matches!(&*self.id, "." | "..") {
            return Err(Problem::new("an agent's id cannot be `.` or `..`").within("id"));
        }
        check_attributes(&self.attributes, Root::Agent)
    }
}

/// A person. One that a tuple names is known without this record.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct User {
    /// As in `user:<id>`.
    #[schemars(with = "String")]
    pub id: CompactString,
    /// For people to read.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<Box<str>>,
    /// Read by policies as `user.email`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub email: Option<Box<str>>,
    /// `active` unless given.
    #[serde(default, skip_serializing_if = "is_default")]
    pub status: Status,
    /// Administers the organization in sayso. That grants nothing in a decision.
    #[serde(default, skip_serializing_if = "is_default")]
    pub admin: bool,
    /// Names from `roles`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub roles: Vec<String>,
    /// Read by policies as `user.<name>`.
    #[serde(default, deserialize_with = "json::object", skip_serializing_if = "json::Object::is_empty")]
    pub attributes: json::Object,
}

impl User {
    /// The id of the first user, who always exists and administers the organization.
    pub const ADMIN: &str = "admin";

    /// An active user with nothing else said of them.
    pub fn new(id: &str) -> Self {
        Self { id: id.into(), ..Self::default() }
    }

    pub(crate) fn check(&self) -> Result<(), Problem> {
        check_subject_id(&self.id)?;
        if self.id == Self::ADMIN && self.status != Status::Active {
            let problem =
                Problem::new("the user `admin` cannot be suspended").help("revoke its tokens instead");
            return Err(problem.within("status"));
        }
        check_attributes(&self.attributes, Root::User)
    }
}

/// A named set of permissions.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Role {
    /// As users list it.
    pub name: String,
    /// Each grants an action on a type, as `<type>.<action>`.
    pub permissions: Vec<Slug>,
}

/// Attributes of one resource, for policies to read.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Resource {
    /// The resource's type.
    #[serde(rename = "type")]
    pub kind: String,
    /// The resource's id.
    pub id: String,
    /// Read by policies as `resource.<name>`.
    #[serde(default, deserialize_with = "json::object", skip_serializing_if = "json::Object::is_empty")]
    pub attributes: json::Object,
}

impl Resource {
    /// A resource with no attributes.
    pub fn new(kind: &str, id: &str) -> Self {
        Self { kind: kind.into(), id: id.into(), attributes: json::Object::new() }
    }

    /// As the content of a [`Fact::Attributes`], it may be a user's.
    pub(crate) fn check_added(&self) -> Result<(), Problem> {
        if self.kind == Subject::USER { check_attributes(&self.attributes, Root::User) } else { self.check() }
    }

    pub(crate) fn check(&self) -> Result<(), Problem> {
        check_name("type", &self.kind).map_err(|problem| problem.within("type"))?;
        check_id(&self.id).map_err(|problem| problem.within("id"))?;
        if let kind @ (Subject::USER | Subject::AGENT) = &*canonical(&self.kind) {
            let problem = Problem::new(format!("`{kind}` is a subject type"));
            return Err(problem.help(format!("give its attributes under `{kind}s`")).within("type"));
        }
        check_attributes(&self.attributes, Root::Resource)
    }
}

/// An organization's settings.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// Settings of evaluations.
    pub authz: AuthzSettings,
    /// Settings of just-in-time permissions.
    pub jit: JitSettings,
}

/// Settings of just-in-time permissions.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct JitSettings {
    /// Which requests of low or medium risk need no person.
    pub auto_approve: AutoApprove,
    /// Types whose requests are of high risk at least.
    pub sensitive_types: Vec<Slug>,
}

/// Which just-in-time requests of low or medium risk need no person.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum AutoApprove {
    /// Those that a capability, a tuple or a policy grants.
    #[default]
    Granted,
    /// All of them, even from an agent that was granted nothing.
    Heuristic,
}

/// Settings of evaluations.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct AuthzSettings {
    /// Audit allows too. Denies always are.
    pub audit_allow_decisions: bool,
}

/// Stops an agent until it is restored.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct KillSwitch {
    /// The agent. With none, it stops every agent of the organization.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub agent_id: Option<String>,
    /// When it was set, in Unix milliseconds.
    pub activated_at: i64,
    /// The user who set it.
    pub activated_by: String,
    /// Why.
    pub reason: String,
}

/// The policy file in force, so that a decision can point at a line of it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Origin {
    /// The file's name.
    pub file: String,
    /// The line of each policy, by name.
    #[serde(default)]
    pub lines: BTreeMap<String, usize>,
}

pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// Checks a name that people choose freely.
pub(crate) fn check_label(what: &str, label: &str) -> Result<(), Problem> {
    if label.trim().is_empty() || label.len() > limits::NAME_BYTES || label.contains(char::is_control) {
        return Err(Problem::new(format!("{what} must be one line of 1 to {} bytes", limits::NAME_BYTES)));
    }
    Ok(())
}

/// A record for `agent:x` or ` x` would describe someone else than meant, and suspend nobody.
fn check_subject_id(id: &str) -> Result<(), Problem> {
    let bare = id.strip_prefix("agent:").or(id.strip_prefix("user:")).unwrap_or(id).trim();
    let checked = match bare == id {
        true if id.contains(char::is_control) => Err(Problem::new("an id holds a control character")),
        true => check_id(id),
        false => {
            Err(Problem::new(format!("`{id}` is not a bare id")).help(format!("did you mean `{bare}`?")))
        }
    };
    checked.map_err(|problem| problem.within("id"))
}

fn check_attributes(attributes: &json::Object, root: Root) -> Result<(), Problem> {
    match attributes.keys().find(|name| attributes::built_in(root).contains(&name.as_str())) {
        Some(name) => Err(Problem::new(format!("`{name}` is a built-in field, not a custom attribute"))
            .help("set it beside `attributes`, or give the attribute another name")
            .within(name)
            .within("attributes")),
        None => Ok(()),
    }
}
