//! Evaluations: decisions that leave no action behind, only an audit entry.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use sayso_policy::{Applied, Decision, Denial, Grant, Obligation, Outcome, Posed, Request};
use schemars::JsonSchema;
use serde::{Serialize, Serializer};
use serde_json::Value;
use uuid::Uuid;

use crate::action::{APPROVAL, AccessOffer, Unredeemed};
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
    last_id: Option<EvaluationId>,
}

/// A decision, with only as much of its reason as the caller may know.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub enum Evaluation<'a> {
    /// Go ahead.
    Allowed,
    /// Go ahead, on these terms. Only a request that takes obligations or presents an approval gets this.
    Provided(Permit<'a>),
    /// Denied, or waiting on an approval that an evaluation cannot give.
    Refused(Refusal<'a>),
}

/// The terms of an allow.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Permit<'a> {
    /// If any of them cannot be done, it is a deny.
    pub obligations: Vec<&'a Obligation>,
    /// The id of the approval that it rests on, and when that ends.
    pub approval: Option<(String, Millis)>,
}

/// What could get past a refusal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum NextAction {
    /// Submitting its offer.
    Request,
    /// Evaluating again later.
    Retry,
    /// Nothing.
    None,
}

/// Why an evaluation is not an allow.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Refusal<'a> {
    /// Finds the audit entry.
    pub id: EvaluationId,
    /// `default_deny`, `policy_denied`, `approval_required`, `obligation_unsupported`, or why an approval does not count.
    pub reason: &'static str,
    /// The policy's own `message`.
    pub message: Option<&'a str>,
    /// One line for an operator. It names policies only to those who may view them.
    pub detail: Cow<'static, str>,
    /// Those of the deny policies that apply.
    pub obligations: Vec<&'a Obligation>,
    /// Set by [`Evaluator::answer`] when an approval is needed or was presented.
    pub next_action: Option<NextAction>,
    /// Set when that is to request.
    pub offer: Option<Box<AccessOffer>>,
}

/// The id of one decision, written as `decision_<uuid>`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct EvaluationId(Uuid);

impl EvaluationId {
    const PREFIX: &str = "decision_";

    pub(crate) fn new() -> Self {
        Self(Uuid::new_v4())
    }

    /// A batch counts on from one random id, so that its entries compress well.
    fn next(self) -> Self {
        let (high, low) = self.0.as_u64_pair();
        Self(Uuid::from_u64_pair(high, low >> 32 << 32 | u64::from((low as u32).wrapping_add(1))))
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
pub(crate) const OBLIGATION_UNSUPPORTED: &str = "obligation_unsupported";
pub(crate) const UNDONE: &str = "allowing this takes an obligation that would not be carried out";
pub(crate) const NOT_GRANTED: &str = "nothing grants this action";

impl Caller {
    /// Starts a batch of evaluations. Any caller may. It waits while the audit queue is full.
    pub async fn evaluator(&self) -> Result<Evaluator<'_>> {
        self.room_to_audit().await?;
        // The time first, since it is in reading the clock that a leap is noticed.
        let (state, now) = (self.org.state(), self.now());
        self.admit(&state, Scope::Evaluate)?;
        Ok(Evaluator {
            caller: self,
            now,
            for_admin: self.is_admin(&state),
            state,
            audit: Lines::default(),
            last_id: None,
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
    #[serde(skip_serializing_if = "Option::is_none")]
    approval: Option<&'a str>,
    /// Whom the agent of a COAZ request acts for.
    #[serde(rename = "userId", skip_serializing_if = "Option::is_none")]
    user_id: Option<&'a str>,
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
        let (mut judge, posed) = self.pose(request)?;
        Ok(judge.conclude(&posed, &posed.decide()))
    }

    /// As [`Evaluator::evaluate`], with AuthZEN's access requests: a refusal for want of approval has
    /// an `offer` for [`Caller::request_access`], and an approval in `context.approval` can lift it.
    pub async fn answer(&mut self, request: &Request<'_>) -> Result<Evaluation<'_>> {
        let (mut judge, posed) = self.pose(request)?;
        let decision = posed.decide();
        if let Decision::Ask(_, asks) = &decision {
            return Box::pin(judge.ask((request, &posed), &decision, asks)).await;
        }
        let mut evaluation = judge.conclude(&posed, &decision);
        if let Evaluation::Refused(refusal) = &mut evaluation
            && presented(request).is_some()
        {
            refusal.next_action = Some(NextAction::None);
            refusal.reason = if refusal.reason == DEFAULT_DENY { POLICY_DENIED } else { refusal.reason };
        }
        Ok(evaluation)
    }

    #[inline]
    fn pose<'r>(&mut self, request: &Request<'r>) -> Result<(Judge<'_>, Posed<'_, 'r>)> {
        request.check()?;
        let (caller, snapshot) = (self.caller, &self.state.snapshot);
        let posed = snapshot.pose(request.at(self.now), || snapshot.guarded_server(caller.subject()));
        Ok((
            Judge {
                caller,
                state: &self.state,
                now: self.now,
                for_admin: self.for_admin,
                audit: &mut self.audit,
                last_id: &mut self.last_id,
            },
            posed,
        ))
    }
}

fn presented<'r>(request: &Request<'r>) -> Option<&'r Value> {
    request.context?.get(APPROVAL).filter(|approval| !approval.is_null())
}

/// An evaluator's parts, borrowed apart so that an answer can point into the snapshot.
struct Judge<'a> {
    caller: &'a Caller,
    state: &'a State,
    now: Millis,
    for_admin: bool,
    audit: &'a mut Lines,
    last_id: &'a mut Option<EvaluationId>,
}

impl<'a> Judge<'a> {
    async fn ask(
        &mut self,
        question @ (sent, posed): (&Request<'_>, &Posed<'a, '_>),
        decision: &Decision<'a>,
        asks: &[Applied<'_>],
    ) -> Result<Evaluation<'a>> {
        let redeemed = match presented(sent) {
            Some(approval) => Some(self.caller.redeem(approval, question, asks).await?),
            None => None,
        };
        let (reason, next_action) = match redeemed {
            Some(Ok(approval)) => {
                // Whatever the settings: it ends the trail that began with the deny.
                self.count(Outcome::Allow);
                self.record(posed, decision, Some(&approval.0));
                return Ok(self.permit(posed, Some(approval)));
            }
            None => (APPROVAL_REQUIRED, NextAction::Request),
            Some(Err(Unredeemed::Expired)) => ("approval_expired", NextAction::Request),
            Some(Err(Unredeemed::OutOfScope)) => ("out_of_scope", NextAction::Request),
            Some(Err(Unredeemed::Pending)) => ("grant_pending", NextAction::Retry),
            Some(Err(Unredeemed::Denied)) => (POLICY_DENIED, NextAction::None),
            Some(Err(Unredeemed::Unverifiable)) => ("approval_unverifiable", NextAction::None),
        };
        let mut evaluation = self.conclude(posed, decision);
        if let Evaluation::Refused(refusal) = &mut evaluation {
            (refusal.reason, refusal.next_action) = (reason, Some(next_action));
            if next_action == NextAction::Request {
                refusal.offer =
                    Some(Box::new(self.caller.offer_access(refusal.id, question, self.now).await?));
            }
        }
        Ok(evaluation)
    }

    #[inline]
    fn count(&self, outcome: Outcome) {
        self.caller.node.counters.evaluations.count(outcome);
        self.caller.org.uncounted.evaluations.count(outcome);
    }

    #[inline]
    fn permit(&self, posed: &Posed<'a, '_>, approval: Option<(String, Millis)>) -> Evaluation<'a> {
        match (posed.obligations(true), approval) {
            (obligations, None) if obligations.is_empty() => Evaluation::Allowed,
            (obligations, approval) => Evaluation::Provided(Permit { obligations, approval }),
        }
    }

    fn record(
        &mut self,
        posed: &Posed<'a, '_>,
        decision: &Decision<'a>,
        approval: Option<&str>,
    ) -> (EvaluationId, Option<Applied<'a>>) {
        let Request { subject, action, resource_type, resource_id, .. } = posed.request();
        let id = *self.last_id.insert(self.last_id.map_or_else(EvaluationId::new, EvaluationId::next));
        let (engine, applied) = decided_by(decision);
        let context = Evaluated {
            id,
            subject: Named { kind: subject.kind(), id: subject.id() },
            action,
            resource: Named { kind: resource_type, id: resource_id },
            engine,
            policy: applied.as_ref().map(|applied| applied.policy.name.as_str()),
            unknown: applied.as_ref().and_then(|applied| applied.unknown.as_deref()),
            approval,
            user_id: posed.server().and_then(|_| Some(posed.parties().get(1)?.id())),
        };
        let allowed = decision.is_allow() || approval.is_some();
        let event = if allowed { "authzen.evaluation_allowed" } else { "authzen.evaluation_denied" };
        self.audit.push(self.now, event, self.caller.subject(), (resource_type, resource_id), context);
        (id, applied)
    }

    /// Counts a decision, audits it, and says as much of it as the caller may know.
    #[inline]
    fn conclude(&mut self, posed: &Posed<'a, '_>, decision: &Decision<'a>) -> Evaluation<'a> {
        self.count(decision.outcome());
        if decision.is_allow() {
            let Request { subject, action, resource_type, resource_id, .. } = posed.request();
            tracing::debug!(subject = ?subject, ?action, ?resource_type, ?resource_id, "evaluation allowed");
            if !self.state.snapshot.settings().authz.audit_allow_decisions {
                return self.permit(posed, None);
            }
        }
        let (id, applied) = self.record(posed, decision, None);

        // An unknown subject reads as any other that lacks a grant, so that none can be enumerated.
        let (reason, detail) = match decision {
            Decision::Allow(_) => return self.permit(posed, None),
            Decision::Ask(..) => (APPROVAL_REQUIRED, "a person must approve this action"),
            Decision::Deny(Denial::Policy(_)) => (POLICY_DENIED, "a policy denies this action"),
            Decision::Deny(Denial::Obligation(_)) => (OBLIGATION_UNSUPPORTED, UNDONE),
            Decision::Deny(Denial::Suspended) if self.for_admin => (DEFAULT_DENY, "the subject is suspended"),
            Decision::Deny(Denial::Killed) if self.for_admin => (DEFAULT_DENY, "the agent has been killed"),
            Decision::Deny(_) => (DEFAULT_DENY, posed.fault().unwrap_or(NOT_GRANTED)),
        };
        let detail = match (applied.as_ref().filter(|_| self.caller.views_policies_in(self.state)), decision)
        {
            (Some(applied), _) => format!("{detail}: {}", describe(applied)).into(),
            (None, Decision::Deny(Denial::NotGranted(Some(doubt)))) if self.for_admin => {
                format!("{detail}: {doubt}").into()
            }
            (None, _) => detail.into(),
        };
        let message = applied.and_then(|applied| applied.policy.message.as_deref());
        let obligations = if reason == POLICY_DENIED { posed.obligations(false) } else { Vec::new() };
        Evaluation::Refused(Refusal {
            id,
            reason,
            message,
            detail,
            obligations,
            next_action: None,
            offer: None,
        })
    }
}

impl Drop for Evaluator<'_> {
    fn drop(&mut self) {
        if !self.audit.is_empty() {
            self.caller.use_ration_for(&self.audit);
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
        Decision::Deny(Denial::Obligation(unmet)) => ("obligation", Some(unmet.clone())),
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
