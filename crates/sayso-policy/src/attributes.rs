//! The attributes that policies read. `conditions` trees and CEL both come here for them.

use std::borrow::Cow;
use std::cell::OnceCell;

use serde_json::Value;

use crate::facts::Record;
use crate::{Agent, Problem, Request, Snapshot, Status, Subject, User, canonical, json, mcp};

/// The first word of an attribute's path.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Root {
    Agent,
    User,
    Subject,
    Resource,
    Action,
    Input,
    Context,
    /// What the caller claimed for the protected keys of the context.
    Pep,
}

const ROOTS: [(&str, Root); 9] = [
    ("agent", Root::Agent),
    ("user", Root::User),
    ("subject", Root::Subject),
    ("resource", Root::Resource),
    ("action", Root::Action),
    ("input", Root::Input),
    ("context", Root::Context),
    ("environment", Root::Context),
    ("pep", Root::Pep),
];

const CLOCK_KEYS: [&str; 3] = ["hour", "dayOfWeek", "isWeekend"];
const CONNECTION_KEYS: [&str; 4] = ["ip", "userAgent", "requestMethod", "requestPath"];

impl Root {
    pub(crate) fn parse(name: &str) -> Result<Self, Problem> {
        let found = ROOTS.iter().find(|(known, _)| *known == name).map(|&(_, root)| root);
        found.ok_or_else(|| Problem::unknown("attribute prefix", name, ROOTS.map(|(name, _)| name)))
    }
}

/// The names under a root that neither stored attributes nor a request's properties can set.
pub(crate) fn built_in(root: Root) -> &'static [&'static str] {
    match root {
        Root::Agent => &[
            "id",
            "type",
            "name",
            "status",
            "capabilities",
            "identityType",
            "workloadIdentityProvider",
            "canActOnBehalfOfUsers",
            "userAccessMode",
            "orgId",
            "tenantId",
        ],
        Root::User => {
            &["id", "type", "roles", "permissions", "isAdmin", "isActive", "blocked", "orgId", "tenantId"]
        }
        Root::Resource => &["id", "type"],
        Root::Action => &["name"],
        Root::Subject | Root::Input | Root::Context | Root::Pep => &[],
    }
}

/// Whether the attribute's values are in canonical form, so that what it is compared with must be too.
pub(crate) fn is_canonical(root: Root, keys: &[impl AsRef<str>]) -> bool {
    let [key] = keys else { return false };
    matches!(
        (root, key.as_ref()),
        (Root::Action, "name")
            | (Root::Resource, "type")
            | (Root::Agent | Root::Subject, "capabilities")
            | (Root::User | Root::Subject, "permissions")
    )
}

/// The member of the sender's own context that the attribute comes from, if it does.
pub(crate) fn member_of_context(root: Root, keys: &[String]) -> Option<&str> {
    match (root, keys.split_first()) {
        (Root::Context, Some((key, rest))) if key == "pep" => member_of_context(Root::Pep, rest),
        (Root::Context, Some((key, _)))
            if CLOCK_KEYS.contains(&&**key) || CONNECTION_KEYS.contains(&&**key) =>
        {
            None
        }
        (Root::Context | Root::Pep, first) => Some(first.map_or(crate::WHOLE_CONTEXT, |(key, _)| key)),
        _ => None,
    }
}

/// Whether the attribute may differ between two calls of one tool.
pub(crate) fn varies(root: Root, keys: &[String]) -> bool {
    match root {
        Root::Input | Root::Context | Root::Pep => true,
        Root::Action => keys.first().is_none_or(|key| key == "spend"),
        Root::Agent | Root::User | Root::Subject | Root::Resource => false,
    }
}

/// An attribute's value. Text that is stored as text is not copied into JSON to be compared.
pub(crate) enum Attribute<'a> {
    Text(&'a str),
    Json(Cow<'a, Value>),
    /// It exists, but every test of its value is unknown. As missing, an `exists` would spare it a deny.
    InDoubt,
}

impl<'a> Attribute<'a> {
    fn owned(value: impl Into<Value>) -> Option<Self> {
        Some(Self::Json(Cow::Owned(value.into())))
    }

    fn stored(object: Option<&'a json::Object>, key: &str) -> Option<Self> {
        object?.get(key).map(|value| Self::Json(Cow::Borrowed(value)))
    }

    pub(crate) fn as_str(&self) -> Option<&str> {
        match self {
            Self::Text(text) => Some(text),
            Self::Json(value) => value.as_str(),
            Self::InDoubt => None,
        }
    }

    /// `None` for text, and for a value in doubt.
    pub(crate) fn as_json(&self) -> Option<&Value> {
        if let Self::Json(value) = self { Some(value) } else { None }
    }

    pub(crate) fn into_json(self) -> Cow<'a, Value> {
        match self {
            Self::Text(text) => Cow::Owned(text.into()),
            Self::Json(value) => value,
            // Only lists are ever in doubt, and whatever CEL does with a list fails on a boolean.
            Self::InDoubt => Cow::Owned(false.into()),
        }
    }

    pub(crate) fn describe(&self) -> &'static str {
        match self {
            Self::Text(_) => "a string",
            Self::Json(value) => json::describe(value),
            Self::InDoubt => "in doubt",
        }
    }

    /// A member of an object, or an item of a list.
    fn child(self, key: &str) -> Option<Self> {
        fn child<'v>(value: &'v Value, key: &str) -> Option<&'v Value> {
            value.get(key).or_else(|| value.as_array()?.get(key.parse::<usize>().ok()?))
        }
        match self {
            Self::Text(_) => None,
            Self::InDoubt => Some(self),
            Self::Json(Cow::Borrowed(value)) => {
                child(value, key).map(|value| Self::Json(Cow::Borrowed(value)))
            }
            Self::Json(Cow::Owned(value)) => Self::owned(child(&value, key)?.clone()),
        }
    }
}

/// One request, as policies see it.
pub(crate) struct Attributes<'a> {
    snapshot: &'a Snapshot,
    pub(crate) request: &'a Request<'a>,
    subject: Option<&'a Record>,
    /// In canonical form.
    pub(crate) resource_type: Cow<'a, str>,
    /// In canonical form.
    pub(crate) action: Cow<'a, str>,
    /// They take a walk, and many policies may read them. `None` if any is in doubt.
    groups: OnceCell<Option<Value>>,
}

impl Snapshot {
    /// All that policies read of a request's subject.
    pub fn subject_attributes(&self, request: &Request<'_>) -> Value {
        self.attributes(request)
            .whole(Root::Subject)
            .map(|all| all.into_json().into_owned())
            .unwrap_or_default()
    }

    pub(crate) fn attributes<'a>(&'a self, request: &'a Request<'a>) -> Attributes<'a> {
        Attributes::new(self, request, self.known(request.subject).ok().and_then(|known| known.record))
    }
}

impl<'a> Attributes<'a> {
    #[inline]
    pub(crate) fn new(snapshot: &'a Snapshot, request: &'a Request<'a>, subject: Option<&'a Record>) -> Self {
        let (resource_type, action) = (canonical(request.resource_type), canonical(request.action));
        Self { snapshot, request, subject, resource_type, action, groups: OnceCell::new() }
    }

    #[inline]
    pub(crate) fn at(&self, root: Root, keys: &[String]) -> Option<Attribute<'_>> {
        match keys {
            [] => self.whole(root),
            [key] => self.field(root, key),
            [first, rest @ ..] => {
                rest.iter().try_fold(self.field(root, first)?, |value, key| value.child(key))
            }
        }
    }

    pub(crate) fn field(&self, root: Root, key: &str) -> Option<Attribute<'_>> {
        let request = self.request;
        match (root, key) {
            (Root::Agent | Root::User | Root::Subject, _) => self.subject_field(key),
            (Root::Resource, "id") => {
                (!request.resource_id.is_empty()).then_some(Attribute::Text(request.resource_id))
            }
            (Root::Resource, "type") => Some(Attribute::Text(&self.resource_type)),
            (Root::Resource, _) => Attribute::stored(self.vouched(request.resource_properties), key)
                .or_else(|| Attribute::stored(self.stored_resource(), key)),
            (Root::Action, "name") => Some(Attribute::Text(&self.action)),
            // What a tool does is for its mapping to say, not for the agent that calls it.
            (Root::Action, "effects") if self.resource_type == mcp::TOOL && !request.effects_are_mapped => {
                Attribute::stored(self.vouched(request.action_properties), key).or(Some(Attribute::InDoubt))
            }
            (Root::Action, _) => Attribute::stored(request.action_properties, key),
            (Root::Input, _) => self.whole(root)?.child(key),
            (Root::Context, _) => self.context_field(key),
            (Root::Pep, _) => Attribute::stored(request.context, key),
        }
    }

    /// Everything under a root, for an expression that uses it as one value.
    fn whole(&self, root: Root) -> Option<Attribute<'_>> {
        let request = self.request;
        let (own, objects): (Vec<&str>, _) = match root {
            Root::Input => return request.given_input().map(|input| Attribute::Json(Cow::Borrowed(input))),
            Root::Agent | Root::User | Root::Subject => (
                [built_in(self.subject_root()), &["name", "email", "status", "groups"]].concat(),
                [request.subject_properties, self.subject.map(Record::attributes)],
            ),
            Root::Resource => (built_in(root).into(), [request.resource_properties, self.stored_resource()]),
            Root::Action => (built_in(root).into(), [request.action_properties, None]),
            Root::Context => ([&CLOCK_KEYS[..], &CONNECTION_KEYS].concat(), [request.context, None]),
            Root::Pep => (Vec::new(), [request.context, None]),
        };
        let keys = own
            .into_iter()
            .chain(objects.into_iter().flatten().flat_map(|object| object.keys().map(|key| &**key)));
        let members =
            keys.filter_map(|key| Some((key.to_owned(), self.field(root, key)?.into_json().into_owned())));
        Attribute::owned(members.collect::<json::Object>())
    }

    fn vouched(&self, properties: Option<&'a json::Object>) -> Option<&'a json::Object> {
        properties.filter(|_| !self.request.from_subject)
    }

    fn stored_resource(&self) -> Option<&'a json::Object> {
        let node = self.snapshot.graph.node(&self.resource_type, self.request.resource_id)?;
        node.record.as_deref().map(Record::attributes)
    }

    fn subject_root(&self) -> Root {
        match self.request.subject {
            Subject::User(_) => Root::User,
            Subject::Agent(_) => Root::Agent,
        }
    }

    fn subject_field(&self, key: &str) -> Option<Attribute<'_>> {
        let (subject, organization) = (self.request.subject, self.snapshot.organization());
        let own = match (key, self.subject) {
            ("id", _) => Some(Attribute::Text(subject.id())),
            ("type", _) => Some(Attribute::Text(subject.kind())),
            ("orgId", _) => Some(Attribute::Text(&organization.slug)),
            ("tenantId", _) => Attribute::owned(organization.number),
            ("canActOnBehalfOfUsers", Some(Record::Agent(_))) if self.request.for_a_user => {
                Attribute::owned(true)
            }
            (_, Some(Record::Agent(agent))) => agent_field(agent, key),
            (_, Some(Record::User(user))) => self.user_field(Some(user), key),
            _ => self.user_field(None, key),
        };
        if own.is_some() || built_in(self.subject_root()).contains(&key) {
            return own;
        }
        Attribute::stored(self.vouched(self.request.subject_properties), key)
            .or_else(|| Attribute::stored(self.subject.map(Record::attributes), key))
            .or_else(|| match key {
                "status" => Some(status(self.subject.map_or(Status::Active, Record::status))),
                "groups" => {
                    let groups =
                        self.groups.get_or_init(|| self.snapshot.groups(self.request).map(Into::into));
                    Some(
                        groups.as_ref().map_or(Attribute::InDoubt, |all| Attribute::Json(Cow::Borrowed(all))),
                    )
                }
                _ => None,
            })
    }

    fn user_field(&self, user: Option<&'a User>, key: &str) -> Option<Attribute<'a>> {
        let active = user.is_none_or(|user| user.status == Status::Active);
        let roles = user.into_iter().flat_map(|user| &user.roles);
        match key {
            "name" => user?.name.as_deref().map(Attribute::Text),
            "email" => user?.email.as_deref().map(Attribute::Text),
            "roles" => Attribute::owned(roles.map(String::as_str).collect::<Value>()),
            "permissions" => {
                let held =
                    roles.filter_map(|role| self.snapshot.roles.get(role)).flat_map(|slugs| slugs.iter());
                Attribute::owned(held.map(|slug| slug.as_str()).collect::<Value>())
            }
            "isAdmin" => Attribute::owned(self.snapshot.is_admin(self.request.subject.id())),
            "isActive" => Attribute::owned(active),
            "blocked" => Attribute::owned(!active),
            _ => None,
        }
    }

    fn context_field(&self, key: &str) -> Option<Attribute<'_>> {
        const HOUR: i64 = 3_600_000;
        let Request { now, connection, context, from_subject, .. } = *self.request;
        // 1 January 1970 was a Thursday, and Monday is 1.
        let weekday = |now: i64| (now.div_euclid(24 * HOUR) + 3).rem_euclid(7) + 1;
        match (key, now, connection) {
            ("hour", Some(now), _) => Attribute::owned(now.div_euclid(HOUR).rem_euclid(24)),
            ("dayOfWeek", Some(now), _) => Attribute::owned(weekday(now)),
            ("isWeekend", Some(now), _) => Attribute::owned(weekday(now) > 5),
            ("ip", _, Some(seen)) => Attribute::owned(seen.ip.to_canonical().to_string()),
            ("userAgent", _, Some(seen)) => seen.user_agent.map(Attribute::Text),
            ("requestMethod", _, Some(seen)) => Some(Attribute::Text(seen.method)),
            ("requestPath", _, Some(seen)) => Some(Attribute::Text(seen.path)),
            ("pep", ..) => self.whole(Root::Pep),
            _ if from_subject && (CLOCK_KEYS.contains(&key) || CONNECTION_KEYS.contains(&key)) => None,
            _ => Attribute::stored(context, key),
        }
    }
}

fn agent_field<'a>(agent: &'a Agent, key: &str) -> Option<Attribute<'a>> {
    match key {
        "status" => Some(status(agent.status)),
        "name" => agent.name.as_deref().map(Attribute::Text),
        "capabilities" => {
            Attribute::owned(agent.capabilities.iter().map(|slug| slug.as_str()).collect::<Value>())
        }
        "identityType" => Attribute::owned(serde_json::to_value(agent.identity_type).ok()?),
        "workloadIdentityProvider" => {
            Some(Attribute::Text(agent.workload_identity_provider.as_deref().unwrap_or("custom")))
        }
        "userAccessMode" => Some(Attribute::Text(agent.user_access_mode.as_deref().unwrap_or("both"))),
        "canActOnBehalfOfUsers" => {
            Attribute::owned(agent.capabilities.iter().any(|slug| slug.covers("delegate.on_behalf")))
        }
        _ => None,
    }
}

fn status(status: Status) -> Attribute<'static> {
    Attribute::Text(match status {
        Status::Active => "active",
        Status::Suspended => "suspended",
    })
}

/// Puts a literal, or each text in a list of them, in canonical form.
pub(crate) fn make_canonical(value: &mut Value) {
    match value {
        Value::String(text) => *text = canonical(text).into_owned(),
        Value::Array(items) => items.iter_mut().for_each(make_canonical),
        _ => {}
    }
}
