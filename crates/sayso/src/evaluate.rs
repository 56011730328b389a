//! Evaluations: decisions that leave no action behind, only an audit entry.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use sayso_policy::{Applied, Decision, Denial, Grant, Request};
use serde::{Serialize, Serializer};
use uuid::Uuid;

use crate::caller::Scope;
use crate::state::State;
use crate::store::Lines;
use crate::{Caller, Millis, Result};

/// Evaluates requests on one snapshot, at one time. Their audit entries are queued when it is dropped.
pub struct Evaluator<'a> {
    caller: &'a Caller,
    state: Arc<State>,
    now: Millis,
    for_admin: bool,
    audit: Lines,
}

/// A decision, with only as much of its reason as the caller may know.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub enum Evaluation<'a> {
    /// Go ahead.
    Allowed,
    /// Denied, or waiting on an approval that an evaluation cannot give.
    Refused(Refusal<'a>),
}

/// Why an evaluation is not an allow.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Refusal<'a> {
    /// Finds the audit entry.
    pub id: EvaluationId,
    /// `default_deny`, `policy_denied` or `approval_required`.
    pub reason: &'static str,
    /// The policy's own `message`.
    pub message: Option<&'a str>,
    /// One line for an operator. It names policies only to those who may view them.
    pub detail: Cow<'static, str>,
}

/// The id of one decision, written as `decision_<uuid>`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct EvaluationId(Uuid);

impl EvaluationId {
    const PREFIX: &str = "decision_";

    pub(crate) fn new() -> Self {
        Self(Uuid::new_v4())
    }

    fn with_text<T>(self, use_text: impl FnOnce(&str) -> T) -> T {
        let mut text = [0; Self::PREFIX.len() + uuid::fmt::Hyphenated::LENGTH];
        let (prefix, rest) = text.split_at_mut(Self::PREFIX.len());
        prefix.copy_from_slice(Self::PREFIX.as_bytes());
        self.0.hyphenated().encode_lower(rest);
        use_text(str::from_utf8(&text).unwrap_or_default())
    }
}

impl fmt::Display for EvaluationId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.with_text(|text| f.write_str(text))
    }
}

impl Serialize for EvaluationId {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.with_text(|text| serializer.serialize_str(text))
    }
}

pub(crate) const DEFAULT_DENY: &str = "default_deny";
pub(crate) const POLICY_DENIED: &str = "policy_denied";
/// The `reason` of a refusal that people can lift.
pub const APPROVAL_REQUIRED: &str = "approval_required";
pub(crate) const NOT_GRANTED: &str = "nothing grants this action";

impl Caller {
    /// Starts a batch of evaluations. Any caller may. It waits while the audit queue is full.
    pub async fn evaluator(&self) -> Result<Evaluator<'_>> {
        self.node.audit.room().await?;
        let state = self.org.state();
        self.admit(&state, Scope::Evaluate)?;
        Ok(Evaluator {
            caller: self,
            now: self.now(),
            for_admin: self.is_admin(&state),
            state,
            audit: Lines::default(),
        })
    }

    /// Whether the rules allow a request outright. One that needs approval is not allowed.
    pub async fn is_allowed(&self, request: &Request<'_>) -> Result<bool> {
        Ok(self.evaluator().await?.evaluate(request)? == Evaluation::Allowed)
    }
}

#[derive(Serialize)]
struct Evaluated<'a> {
    id: EvaluationId,
    subject: Named<'a>,
    action: &'a str,
    resource: Named<'a>,
    engine: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    policy: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    unknown: Option<&'a str>,
}

#[derive(Serialize)]
struct Named<'a> {
    #[serde(rename = "type")]
    kind: &'a str,
    id: &'a str,
}

impl Evaluator<'_> {
    /// Decides one request, at the evaluator's own time. Fails only if the request is malformed.
    pub fn evaluate(&mut self, request: &Request<'_>) -> Result<Evaluation<'_>> {
        request.check()?;
        let snapshot = &self.state.snapshot;
        let decision = snapshot.decide(&request.at(self.now));
        self.caller.node.counters.evaluations.count(decision.outcome());
        self.caller.org.uncounted.evaluations.count(decision.outcome());
        let Request { subject, action, resource_type, resource_id, .. } = *request;
        if decision.is_allow() {
            tracing::debug!(subject = ?subject, ?action, ?resource_type, ?resource_id, "evaluation allowed");
            if !snapshot.settings().authz.audit_allow_decisions {
                return Ok(Evaluation::Allowed);
            }
        }
        let (id, (engine, applied)) = (EvaluationId::new(), decided_by(&decision));
        let context = Evaluated {
            id,
            subject: Named { kind: subject.kind(), id: subject.id() },
            action,
            resource: Named { kind: resource_type, id: resource_id },
            engine,
            policy: applied.as_ref().map(|applied| applied.policy.name.as_str()),
            unknown: applied.as_ref().and_then(|applied| applied.unknown.as_deref()),
        };
        let event =
            if decision.is_allow() { "authzen.evaluation_allowed" } else { "authzen.evaluation_denied" };
        self.audit.push(self.now, event, self.caller.subject(), (resource_type, resource_id), context);

        // An unknown subject reads as any other that lacks a grant, so that none can be enumerated.
        let (reason, detail) = match decision {
            Decision::Allow(_) => return Ok(Evaluation::Allowed),
            Decision::Ask(..) => (APPROVAL_REQUIRED, "a person must approve this action"),
            Decision::Deny(Denial::Policy(_)) => (POLICY_DENIED, "a policy denies this action"),
            Decision::Deny(Denial::Suspended) if self.for_admin => (DEFAULT_DENY, "the subject is suspended"),
            Decision::Deny(Denial::Killed) if self.for_admin => (DEFAULT_DENY, "the agent has been killed"),
            Decision::Deny(_) => (DEFAULT_DENY, NOT_GRANTED),
        };
        let detail =
            match (applied.as_ref().filter(|_| self.caller.views_policies_in(&self.state)), &decision) {
                (Some(applied), _) => format!("{detail}: {}", describe(applied)).into(),
                (None, Decision::Deny(Denial::NotGranted(Some(doubt)))) if self.for_admin => {
                    format!("{detail}: {doubt}").into()
                }
                (None, _) => detail.into(),
            };
        let message = applied.and_then(|applied| applied.policy.message.as_deref());
        Ok(Evaluation::Refused(Refusal { id, reason, message, detail }))
    }
}

impl Drop for Evaluator<'_> {
    fn drop(&mut self) {
        if !self.audit.is_empty() {
            self.caller.node.audit.push(self.caller.org.number, std::mem::take(&mut self.audit));
        }
    }
}

/// Which part of the engine decided, and the policy if it was one.
fn decided_by<'a>(decision: &Decision<'a>) -> (&'static str, Option<Applied<'a>>) {
    match decision {
        Decision::Allow(Grant::Relation) => ("relation", None),
        Decision::Allow(Grant::Role(_)) => ("role", None),
        Decision::Allow(Grant::Permission(_)) => ("permission", None),
        Decision::Allow(Grant::Policy(policy)) => ("allow_policy", Some(Applied { policy, unknown: None })),
        Decision::Ask(_, asks) => ("approval_policy", asks.first().cloned()),
        Decision::Deny(Denial::Policy(deny)) => ("deny_policy", Some(deny.clone())),
        Decision::Deny(Denial::UnknownSubject) => ("unknown_subject", None),
        Decision::Deny(Denial::Suspended) => ("suspended_subject", None),
        Decision::Deny(Denial::Killed) => ("killed_subject", None),
        Decision::Deny(Denial::NotGranted(_) | Denial::AlsoNeeds(..)) => ("no_grant", None),
        Decision::Deny(Denial::Unmappable(_)) => ("tool_mapping", None),
    }
}

/// A policy's name and, if it could not be evaluated, why not. For admins and the audit log.
pub(crate) fn describe(Applied { policy, unknown }: &Applied<'_>) -> String {
    match unknown {
        Some(cause) => format!("`{}` cannot be evaluated: {cause}", policy.name),
        None => format!("`{}`", policy.name),
    }
}
