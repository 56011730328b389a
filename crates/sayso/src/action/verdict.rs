//! Approving and rejecting. An action has one verdict: the first rejection, or the vote that gives
//! every approval policy its quorum.

use sayso_policy::{Subject, json};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::id::new_id;
use super::step::{Step, Transition, Which};
use super::{ActionState, Approval, Kind, Rejection, Status, Vote};
use crate::caller::{Scope, forbidden};
use crate::clock::after;
use crate::ruling::RulingKind;
use crate::{Caller, Code, Error, Millis, Requirement, Result, Ruling, digest, limits};

/// The terms of a person's approval. The default is 15 minutes, with no more said.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Terms {
    /// The action must be consumed before this. A time more than 24 hours away is lowered to that.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub approved_until: Option<Millis>,
    /// The binding that the person was shown. Any other refuses the approval.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub binding_digest: Option<String>,
    /// Kept on the approval, for a policy to read. The built-in rules do not. Like `state`, it is
    /// refused on a vote that leaves a quorum unmet.
    #[serde(deserialize_with = "json::optional", skip_serializing_if = "Option::is_none")]
    pub conditions: Option<Value>,
    /// Kept on the approval, for a policy to read.
    #[serde(deserialize_with = "json::optional", skip_serializing_if = "Option::is_none")]
    pub state: Option<Value>,
}

impl Caller {
    /// Casts the caller's vote for an action. For its approvers.
    ///
    /// The result has an `approval` once enough people have voted. A repeat changes nothing.
    pub async fn approve(&self, action_id: &str) -> Result<ActionState> {
        self.approve_with(action_id, Terms::default()).await
    }

    /// As [`Caller::approve`], on these terms.
    pub async fn approve_with(&self, action_id: &str, terms: Terms) -> Result<ActionState> {
        for opaque in terms.conditions.iter().chain(&terms.state) {
            if digest::canonical(opaque)?.len() > limits::TEXT_BYTES {
                return Err(Error::invalid(format!(
                    "`conditions` and `state` have up to {} bytes",
                    limits::TEXT_BYTES
                )));
            }
        }
        self.step(Which::Action(action_id), &terms).await
    }

    /// Rejects an action for good, and tells the agent why. For its approvers.
    ///
    /// An action that needs no approval can be stopped this way too, until it is consumed.
    pub async fn reject(&self, action_id: &str, reason: &str) -> Result<Rejection> {
        self.step(Which::Action(action_id), &Reject(reason.trim())).await
    }
}

impl Step<'_> {
    /// Whether the policy asks this user about the action. Admins are always asked, and holders of
    /// `actions.approve` when it names nobody. Neither is asked for another user's consent.
    pub(super) fn is_approver(&self, user: &str, ruling: &Ruling) -> bool {
        match &ruling.kind {
            RulingKind::Ask(all) => all.iter().any(|one| self.is_eligible(user, one)),
            _ if self.action.needs_consent() => self.is_eligible(user, &self.consent()),
            RulingKind::Allow | RulingKind::Deny { .. } => self.is_eligible(user, &Requirement::new("", [])),
        }
    }

    pub(super) fn has_voted(&self, user: &str) -> bool {
        self.live_votes().any(|vote| vote.by == user)
    }

    /// The caller as one of the action's approvers, with the ruling that makes them one.
    async fn approver(&self) -> Result<(String, Ruling)> {
        let user = match self.caller.subject() {
            Subject::User(user) if self.is_for_oneself(user) => {
                return Err(Error::new(Code::SelfApproval, "a user cannot decide on their own access"));
            }
            Subject::User(user) => user,
            Subject::Agent(_) if self.is_party() => {
                return Err(Error::new(Code::SelfApproval, "an agent cannot decide on its own action"));
            }
            Subject::Agent(_) => return Err(forbidden("approvers are users, never agents")),
        };
        let ruling = self.ask_policy().await?;
        match &ruling.kind {
            _ if self.is_approver(user, &ruling) => Ok((user.into(), ruling)),
            // A policy that saw the approval and now allows no longer says whom it had asked.
            RulingKind::Allow if self.has_voted(user) => Ok((user.into(), ruling)),
            RulingKind::Ask(_) => {
                Err(forbidden(format!("`user:{user}` is not one of this action's approvers")))
            }
            RulingKind::Allow | RulingKind::Deny { .. } if self.has_verdict() => Err(already_decided()),
            RulingKind::Allow | RulingKind::Deny { .. } => Err(not_requestable(&ruling)),
        }
    }

    /// Fails unless the caller is an approver and the record waits for a verdict.
    pub(super) async fn check_pending(&self) -> Result<()> {
        let over = || Error::new(Code::RequestNotPending, "the request no longer waits for a verdict");
        let (_, ruling) = self.approver().await.map_err(|error| match error.code() {
            Code::AlreadyDecided | Code::NotRequestable => over(),
            _ => error,
        })?;
        let waits = self.status() == Status::Pending && matches!(ruling.kind, RulingKind::Ask(_));
        waits.then_some(()).ok_or_else(over)
    }

    fn has_verdict(&self) -> bool {
        self.progress.approval.is_some() || self.progress.rejection.is_some()
    }
}

fn already_decided() -> Error {
    Error::new(Code::AlreadyDecided, "the action already has its verdict")
}

fn not_requestable(ruling: &Ruling) -> Error {
    Error::new(
        Code::NotRequestable,
        match ruling.kind {
            RulingKind::Deny { .. } => "the action is denied, and no approval lifts that",
            _ => "the action needs no approval",
        },
    )
}

impl Transition for Terms {
    type Output = ActionState;
    const SCOPE: Scope = Scope::Approve;
    const KINDS: fn(Kind) -> bool = Kind::has_verdict;

    async fn run(&self, step: &mut Step<'_>) -> Result<ActionState> {
        let (user, ruling) = step.approver().await?;
        if step.progress.rejection.is_some() {
            return Err(already_decided());
        }
        if self.approved_until.is_some_and(|until| until <= step.now) {
            return Err(Error::invalid("`approvedUntil` is not in the future; it is in Unix milliseconds"));
        }
        step.check_binding()?;
        if self.binding_digest.as_ref().is_some_and(|shown| *shown != step.progress.binding_digest) {
            return Err(Error::new(
                Code::BindingMismatch,
                "the action is not the one that `bindingDigest` describes",
            ));
        }
        // A lapse says to request the action again, which must not be said of one that has run.
        if let Some(lapse) = step.lapse().filter(|_| step.progress.started.is_none()) {
            return Err(lapse);
        }
        if let Some(approval) = &step.progress.approval {
            let repeat = step.has_voted(&user)
                && (&approval.conditions, &approval.state) == (&self.conditions, &self.state);
            return if repeat { step.view() } else { Err(already_decided()) };
        }
        if step.progress.started.is_some() {
            return Err(step.already_executed());
        }
        if !matches!(ruling.kind, RulingKind::Ask(_)) {
            return Err(not_requestable(&ruling));
        }

        let is_new = !step.has_voted(&user);
        let until = self.approved_until.map(|until| until.min(after(step.now, limits::LONGEST_APPROVAL)));
        if is_new {
            step.progress.votes.retain(|vote| vote.by != user);
            step.progress.votes.push(Vote { by: user.clone(), at: step.now, until });
        }
        let completes = step.has_quorum(&ruling);
        // A vote has no place for them, and without them it would count for more than was meant.
        if !completes && (self.conditions.is_some() || self.state.is_some()) {
            return Err(Error::invalid(
                "only the vote that completes an approval can set `conditions` or `state`; vote after the others",
            ));
        }
        if is_new {
            step.changed = true;
            step.record(
                "action.voted",
                json!({"bindingDigest": step.progress.binding_digest, "until": until}),
            );
        }
        if completes {
            self.complete(step, user);
            if let RulingKind::Ask(all) = &ruling.kind
                && step.action.purpose.is_none()
                && !step.caller.node.policy.stays_within_rules()
            {
                step.progress.met = all.iter().map(|one| (one.approvers.clone(), one.quorum)).collect();
            }
        }
        let decision = step.decision(&ruling);
        if step.differs(&decision) {
            step.adopt(decision);
        }
        step.view()
    }
}

impl Terms {
    /// The approval's time starts with the last vote, and ends no later than any voter asked.
    fn complete(&self, step: &mut Step<'_>, approved_by: String) {
        let own = self.approved_until.unwrap_or(after(step.now, limits::APPROVAL));
        let ends = step
            .live_votes()
            .filter_map(|vote| vote.until)
            .chain([after(step.now, step.action.kind().longest_approval())])
            .chain(step.action.request.expires_at.filter(|_| step.action.kind() != Kind::Action));
        let approval = Approval {
            approval_id: new_id("apr"),
            action_id: step.action.action_id.clone(),
            binding_digest: step.progress.binding_digest.clone(),
            approved_by,
            approved_at: step.now,
            approved_until: ends.fold(own, Millis::min),
            conditions: self.conditions.clone(),
            state: self.state.clone(),
        };
        let voters: Vec<_> = step.live_votes().map(|vote| &vote.by).collect();
        let context = json!({"approvalId": approval.approval_id, "approvedUntil": approval.approved_until, "voters": voters});
        step.record("action.approved", context);
        step.progress.approval = Some(approval);
        step.changed = true;
    }
}

pub(super) struct Reject<'a>(pub(super) &'a str);

impl Transition for Reject<'_> {
    type Output = Rejection;
    const SCOPE: Scope = Scope::Approve;
    const KINDS: fn(Kind) -> bool = Kind::has_verdict;

    async fn run(&self, step: &mut Step<'_>) -> Result<Rejection> {
        let (rejected_by, ruling) = step.approver().await?;
        if !(1..=limits::TEXT_BYTES).contains(&self.0.len()) {
            return Err(Error::invalid(format!(
                "a rejection needs a `reason` of 1 to {} bytes",
                limits::TEXT_BYTES
            )));
        }
        if step.progress.started.is_some() {
            return Err(step.already_executed());
        }
        if step.has_verdict() {
            return Err(already_decided());
        }
        // Any other kind has told its requester how it ended, which must not change afterwards.
        if step.action.kind() != Kind::Action {
            step.lapse().map_or(Ok(()), Err)?;
            if !matches!(ruling.kind, RulingKind::Ask(_)) {
                return Err(not_requestable(&ruling));
            }
        }
        let rejection = Rejection {
            rejection_id: new_id("rej"),
            action_id: step.action.action_id.clone(),
            binding_digest: step.progress.binding_digest.clone(),
            rejected_by,
            rejected_at: step.now,
            reason: self.0.into(),
        };
        // The reason is left out: a person may well quote the input in it.
        step.record("action.rejected", json!({"rejectionId": rejection.rejection_id}));
        step.release();
        step.note_rejection(self.0).await?;
        step.progress.rejection = Some(rejection.clone());
        step.progress.decision = Some(step.decision(&step.ruling().await?));
        step.changed = true;
        Ok(rejection)
    }
}
