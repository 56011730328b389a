//! The question put to [`Snapshot::decide`](crate::Snapshot::decide).

use std::fmt;
use std::net::IpAddr;

use serde_json::Value;

use crate::model::ConditionContext;
use crate::{Problem, json, limits};

/// Who wants to act. A user and an agent are never the same subject, whatever their ids.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Subject<'a> {
    /// A person.
    User(&'a str),
    /// An agent.
    Agent(&'a str),
}

impl<'a> Subject<'a> {
    /// The type of a person.
    pub const USER: &'static str = "user";
    /// The type of an agent.
    pub const AGENT: &'static str = "agent";

    /// COAZ's name for the type of a person.
    pub const IDENTITY: &'static str = "identity";

    /// From a type and an id. The type `identity` is a user.
    pub fn new(kind: &str, id: &'a str) -> Result<Self, Problem> {
        match kind {
            Self::USER | Self::IDENTITY => Ok(Self::User(id)),
            Self::AGENT => Ok(Self::Agent(id)),
            _ if kind.len() > limits::NAME_BYTES => Err(Problem::new("the subject type is too long")),
            _ => Err(Problem::unknown("subject type", kind, [Self::USER, Self::AGENT, Self::IDENTITY])),
        }
    }

    /// `user` or `agent`.
    pub fn kind(self) -> &'static str {
        match self {
            Self::User(_) => Self::USER,
            Self::Agent(_) => Self::AGENT,
        }
    }

    /// The id.
    pub fn id(self) -> &'a str {
        match self {
            Self::User(id) | Self::Agent(id) => id,
        }
    }
}

impl fmt::Display for Subject<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.kind(), self.id())
    }
}

/// May this subject take this action on this resource?
///
/// Every text is taken as it is: a `*` in a request is never a wildcard.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Request<'a> {
    /// Who wants to act.
    pub subject: Subject<'a>,
    /// The action's name.
    pub action: &'a str,
    /// The resource's type.
    pub resource_type: &'a str,
    /// The resource's id. Empty when the question is about the type as a whole.
    pub resource_id: &'a str,
    /// Overlays the subject's stored custom attributes.
    pub subject_properties: Option<&'a json::Object>,
    /// Read by policies as `action.<name>`.
    pub action_properties: Option<&'a json::Object>,
    /// Overlays the resource's stored attributes.
    pub resource_properties: Option<&'a json::Object>,
    /// Read by policies as `input`. Without it, they read `context.input`.
    pub input: Option<&'a Value>,
    /// Read by policies as `context`, and by a model's conditions as their parameters.
    pub context: Option<&'a json::Object>,
    /// Unix milliseconds. When given, it sets `context.hour`, `dayOfWeek` and `isWeekend`.
    pub now: Option<i64>,
    /// When given, it sets `context.ip`, `userAgent`, `requestMethod` and `requestPath`.
    pub connection: Option<Connection<'a>>,
    /// The subject wrote this request itself, so it cannot vouch for itself: subject and resource
    /// properties and `context.input` are ignored, the keys that `now` and `connection` set never come from `context`,
    /// and a model's conditions get only `current_time`, from `now`.
    pub from_subject: bool,
    /// Its sender is handed obligations, and carries out the types in `context.supported_obligations`.
    pub takes_obligations: bool,
    /// Its subject's type was written `identity`, so it may be a COAZ request.
    pub as_identity: bool,
    /// It is made under a user's grant.
    pub(crate) for_a_user: bool,
    /// It is for a permission of one segment, and so has no action.
    pub(crate) type_alone: bool,
    /// Under a grant: whose authority it is, and each agent that it was passed to.
    pub(crate) chain: &'a [Subject<'a>],
    /// Its `action.effects` come from the tool's mapping.
    pub(crate) effects_are_mapped: bool,
    /// It stands for every input and time, and asks whether any would do.
    pub(crate) foreseen: bool,
}

/// What a server saw of the request itself, which a caller cannot claim.
#[derive(Clone, Copy, Debug)]
pub struct Connection<'a> {
    /// The peer's address.
    pub ip: IpAddr,
    /// The `User-Agent` header.
    pub user_agent: Option<&'a str>,
    /// The HTTP method.
    pub method: &'a str,
    /// The URL's path.
    pub path: &'a str,
}

impl<'a> Request<'a> {
    /// A request with no properties, input or context.
    pub fn new(subject: Subject<'a>, action: &'a str, resource_type: &'a str, resource_id: &'a str) -> Self {
        Self {
            subject,
            action,
            resource_type,
            resource_id,
            subject_properties: None,
            action_properties: None,
            resource_properties: None,
            input: None,
            context: None,
            now: None,
            connection: None,
            from_subject: false,
            takes_obligations: false,
            as_identity: false,
            for_a_user: false,
            type_alone: false,
            chain: &[],
            effects_are_mapped: false,
            foreseen: false,
        }
    }

    /// Sets the input.
    #[must_use]
    pub fn input(self, input: &'a Value) -> Self {
        Self { input: Some(input), ..self }
    }

    /// Sets the context.
    #[must_use]
    pub fn context(self, context: &'a json::Object) -> Self {
        Self { context: Some(context), ..self }
    }

    /// Sets the time, in Unix milliseconds.
    #[must_use]
    pub fn at(self, now: i64) -> Self {
        Self { now: Some(now), ..self }
    }

    /// Checks that the subject, action and resource are named, within the limits on length.
    pub fn check(&self) -> Result<(), Problem> {
        let parts = [
            ("subject.id", self.subject.id(), limits::ID_BYTES),
            ("action.name", self.action, limits::NAME_BYTES),
            ("resource.type", self.resource_type, limits::NAME_BYTES),
            ("resource.id", self.resource_id, limits::ID_BYTES),
        ];
        parts.into_iter().try_for_each(|(name, text, limit)| match text.len() {
            0 => Err(Problem::new(format!("`{name}` is empty"))),
            length if length > limit => Err(Problem::new(format!("`{name}` is longer than {limit} bytes"))),
            _ => Ok(()),
        })
    }

    /// A subject's `context.input` is not what would run, so it is no input.
    pub(crate) fn given_input(&self) -> Option<&'a Value> {
        self.input.or_else(|| self.context.filter(|_| !self.from_subject)?.get("input"))
    }

    pub(crate) fn condition_context(&self) -> ConditionContext<'a> {
        if self.from_subject {
            ConditionContext::Clock(self.now)
        } else {
            ConditionContext::Given(self.context)
        }
    }
}
