//! The kinds of record beside actions. They share an action's storage, verdict rule and inbox, and
//! none of them can be leased.

use std::fmt;
use std::time::Duration;

use sayso_policy::json;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::id::new_id;
use super::request::input_digest;
use super::{Action, ActionRequest, Actor};
use crate::{Millis, Result, limits};

/// What a record is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Kind {
    /// An action, which runs at most once. A gateway call is one.
    #[default]
    Action,
    /// A request for a short-lived token.
    Jit,
    /// A question to one user, whose answer is all that the agent gets.
    Push,
    /// An AuthZEN access request.
    AccessRequest,
    /// The task that JIT requests are made in. It never waits for a person.
    Task,
}

impl Kind {
    /// What the ids of its records start with, before a `_`.
    pub fn prefix(self) -> &'static str {
        match self {
            Self::Action => "act",
            Self::Jit => "jit",
            Self::Push => "push",
            Self::AccessRequest => "areq",
            Self::Task => "task",
        }
    }

    /// Whether people decide on it.
    pub(super) fn has_verdict(self) -> bool {
        self != Self::Task
    }

    /// Whether it is a task, or ends with one.
    pub(super) fn is_of_task(self) -> bool {
        matches!(self, Self::Task | Self::Jit)
    }

    /// How long it waits for a verdict.
    pub(super) fn wait(self) -> Duration {
        if matches!(self, Self::Jit | Self::Push) { limits::SHORT_WAIT } else { limits::WAIT }
    }

    pub(super) fn longest_approval(self) -> Duration {
        if self == Self::Jit { limits::SHORT_WAIT } else { limits::LONGEST_APPROVAL }
    }

    /// The audit log's name for the type of its records.
    pub(super) fn target(self) -> &'static str {
        match self {
            Self::Action => "action",
            Self::Jit => "jit_request",
            Self::Push => "approval",
            Self::AccessRequest => "access_request",
            Self::Task => "task",
        }
    }

    /// Its own name for an event of the cycle that all kinds share, so that none reads as an action's.
    pub(super) fn event(self, event: &str) -> String {
        match (self, event.strip_prefix("action.")) {
            (_, None) => event.into(),
            (Self::Jit, Some("approved")) => "jit.permission_approved".into(),
            (Self::Jit, Some("rejected")) => "jit.permission_denied".into(),
            (Self::Jit | Self::Task, Some(what)) => format!("jit.{what}"),
            (_, Some("rejected")) => format!("{}.denied", self.target()),
            (_, Some(what)) => format!("{}.{what}", self.target()),
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// What a record that is not an action is for. Only sayso sets it, and the binding digest covers it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Purpose {
    /// The record's resource is the details' `type` and `identifier`, and its input is the details.
    Jit(JitPurpose),
    /// The record's user is the one who is asked, and its input is the agent's `meta`.
    Push(PushPurpose),
    /// The record's action, resource and context are the evaluation's, and its input is `context.input`.
    AccessRequest(AccessPurpose),
    /// The record's expiry is the task's end.
    Task(TaskPurpose),
}

/// A JIT request.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct JitPurpose {
    /// Its task's id.
    pub task_id: String,
    /// Its task.
    pub task: TaskPurpose,
    /// The actions asked for, in canonical form.
    pub actions: Vec<String>,
    /// The agent's own words.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub justification: Option<String>,
    /// How many seconds the token would last.
    pub ttl: u32,
    /// What it scored when it was made.
    pub risk: Risk,
    /// The token that it was made with had no scope for it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub beyond_scope: bool,
}

/// A JIT task.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct TaskPurpose {
    /// The agent's name for it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// The agent's word for its type.
    #[serde(rename = "type", skip_serializing_if = "Option::is_none")]
    pub task_type: Option<String>,
    /// The ids of the tasks above it, from the root down.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub ancestors: Vec<String>,
    /// The user, as the agent named them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub on_behalf_of: Option<String>,
    /// That user must agree to each request.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub needs_consent: bool,
}

/// How risky a JIT request is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Risk {
    /// 0 to 100.
    pub score: u8,
    /// The score's band.
    pub level: Level,
    /// Whether the organization had any tuple about an agent, or any policy.
    pub pdp_consulted: bool,
    /// What those said.
    pub pdp_decision: PdpDecision,
}

/// What an organization's tuples and policies say of a JIT request.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum PdpDecision {
    /// They allow each of its actions.
    Allow,
    /// They forbid one.
    Deny,
    /// Neither.
    #[default]
    None,
}

/// A risk or an impact.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[expect(missing_docs, reason = "the names say it all")]
pub enum Level {
    Low,
    #[default]
    Medium,
    High,
    Critical,
}

impl fmt::Display for Level {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// A push approval. All of it is the agent's own words.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PushPurpose {
    /// Free text, and no JIT task.
    pub task_id: String,
    /// What the agent wants to do.
    pub reason: String,
    /// How much that matters.
    pub impact: Level,
    /// The user's id or email.
    pub on_behalf_of: String,
}

/// An access request.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct AccessPurpose {
    /// Who submitted it, as `agent:ID` or `user:ID`.
    pub submitted_by: String,
    /// The deny that it answers.
    pub evaluation_id: String,
    /// The evaluation's subject, whole.
    #[serde(deserialize_with = "json::object")]
    pub subject: json::Object,
    /// The evaluation's `action.properties`.
    #[serde(default, deserialize_with = "json::optional_object", skip_serializing_if = "Option::is_none")]
    pub action_properties: Option<json::Object>,
    /// For a COAZ request, the MCP server that its submitter guards.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub server: Option<String>,
    /// The members of the context that must be the same for the approval to count.
    pub bound_context: Vec<String>,
    /// The submitter calls it urgent. That changes no rule.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub emergency: bool,
    /// The submitter's account of itself.
    #[serde(default, deserialize_with = "json::optional_object", skip_serializing_if = "Option::is_none")]
    pub client: Option<json::Object>,
    /// The digest of all that was submitted.
    pub fingerprint: String,
}

impl Purpose {
    /// Its kind.
    pub fn kind(&self) -> Kind {
        match self {
            Self::Jit(_) => Kind::Jit,
            Self::Push(_) => Kind::Push,
            Self::AccessRequest(_) => Kind::AccessRequest,
            Self::Task(_) => Kind::Task,
        }
    }

    /// What a person must be shown beside the record's action, resource and input, as labels and text.
    /// The text may be an agent's, so escape it.
    pub fn particulars(&self) -> Vec<(&'static str, String)> {
        let shown = |object: &json::Object| serde_json::Value::from(object.clone()).to_string();
        let lines = match self {
            Self::Jit(jit) => vec![
                ("asks for", Some(format!("one token, good for any number of uses in {} s", jit.ttl))),
                ("risk", Some(format!("{} ({} of 100)", jit.risk.level, jit.risk.score))),
                ("beyond", jit.beyond_scope.then(|| "the scope of the agent's own token".into())),
                ("agent says", jit.justification.clone()),
                ("task", Some(jit.task_id.clone())),
                ("task name", jit.task.name.clone()),
            ],
            Self::Push(push) => vec![
                ("asks for", Some("your consent; sayso does not check what the agent then does".into())),
                ("agent says", Some(push.reason.clone())),
                ("impact", Some(push.impact.to_string())),
                ("task", Some(push.task_id.clone())),
            ],
            Self::AccessRequest(access) => vec![
                ("asks for", Some("this access, any number of times until the approval ends".into())),
                ("subject", Some(shown(&access.subject))),
                ("action with", access.action_properties.as_ref().map(shown)),
                ("MCP server", access.server.clone()),
                (
                    "binds",
                    Some(format!("the context's {}; the rest may change", access.bound_context.join(", "))),
                ),
                ("submitted by", Some(access.submitted_by.clone())),
                ("client", access.client.as_ref().map(shown)),
                ("urgency", access.emergency.then(|| "the submitter calls it an emergency".into())),
            ],
            Self::Task(task) => vec![("task name", task.name.clone())],
        };
        lines.into_iter().filter_map(|(label, text)| Some((label, text?))).collect()
    }
}

impl Action {
    /// The record of something other than an action. Its maker has checked `request`.
    pub(super) fn for_purpose(
        purpose: Purpose,
        actor: Actor,
        request: ActionRequest,
        now: Millis,
    ) -> Result<Self> {
        Ok(Self {
            action_id: new_id(purpose.kind().prefix()),
            actor,
            created_at: now,
            input_digest: input_digest(request.input.as_deref())?,
            input_expired: false,
            purpose: Some(Box::new(purpose)),
            request,
        })
    }

    /// What the record is.
    pub fn kind(&self) -> Kind {
        self.purpose.as_deref().map_or(Kind::Action, Purpose::kind)
    }

    /// Whether the actor's user must agree to it, for whom nobody can stand in.
    pub fn needs_consent(&self) -> bool {
        match self.purpose.as_deref() {
            Some(Purpose::Push(_)) => true,
            Some(Purpose::Jit(jit)) => jit.task.needs_consent,
            _ => false,
        }
    }
}
