//! All that changes of an action, and where that leaves it.

use sayso_policy::SubjectRef;
use serde::{Deserialize, Serialize};

use super::budget::Held;
use super::jit::JitProgress;
use super::step::Step;
use super::{
    ActionState, Approval, Decision, Delivery, Kind, Lease, Receipt, ReceiptStatus, Rejection, Started,
    Status, Vote,
};
use crate::caller::Peer;
use crate::clock::after;
use crate::oauth::Needs;
use crate::store::StoreError;
use crate::{Code, Error, Millis, Result, limits};

/// This is a storage format: a released field never changes its meaning.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Progress {
    pub(super) binding_digest: String,
    /// `None` only until a new action's first decision.
    pub(super) decision: Option<Decision>,
    /// Set when it first needs approval, and never moved.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) waits_until: Option<Millis>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) votes: Vec<Vote>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) notes: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) jit: Option<Box<JitProgress>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) approval: Option<Approval>,
    /// The approvers and the quorum of each requirement that the approval met, if a host's policy asked.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) met: Vec<(Vec<SubjectRef>, u32)>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) rejection: Option<Rejection>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) lease: Option<Lease>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) started: Option<Started>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) receipt: Option<Receipt>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) peer: Option<Peer>,
    /// The keys that its latest lease reserved under.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) reserved: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) held: Vec<Held>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) deliveries: Vec<Delivery>,
    /// An access request rests on its submitter as an access token does on its holder.
    #[serde(skip_serializing_if = "Needs::is_empty")]
    pub(super) submitter: Needs,
    /// When a repeated call was first told of its rejection.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) told_at: Option<Millis>,
    /// Its agent was killed before it ran, or it was withdrawn.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(super) cancelled: bool,
}

impl Step<'_> {
    /// What ran out before the action could run, if anything did.
    pub(super) fn lapse(&self) -> Option<Error> {
        let passed = |time: Option<Millis>| time.is_some_and(|time| time <= self.now);
        let progress = &self.progress;
        let waiting =
            progress.approval.is_none() && progress.decision.as_ref().is_some_and(|last| !last.is_allow());
        if progress.cancelled {
            Some(Error::new(
                Code::ActionExpired,
                match self.action.kind() {
                    Kind::AccessRequest => "the request was withdrawn, or its agent was killed",
                    _ => "the action was cancelled when its agent was killed",
                },
            ))
        } else if passed(self.action.request.expires_at) || self.action.input_expired {
            Some(Error::new(Code::ActionExpired, "the action has expired"))
        } else if passed(Some(after(self.action.created_at, limits::UNUSED))) {
            Some(Error::new(Code::ActionExpired, "the action went unused for too long; request it again"))
        } else if waiting && passed(progress.waits_until) {
            Some(Error::new(
                Code::ActionExpired,
                "the action waited too long for a verdict; request it again",
            ))
        } else if passed(
            self.jit_deadline().or(progress.approval.as_ref().map(|approval| approval.approved_until)),
        ) {
            Some(Error::new(Code::ApprovalExpired, "the approval has expired; request the action again"))
        } else {
            None
        }
    }

    pub(super) fn status(&self) -> Status {
        let Progress { receipt, started, rejection, decision, .. } = &self.progress;
        match (receipt.as_ref().map(|receipt| receipt.status), started, decision) {
            (Some(ReceiptStatus::Succeeded), ..) => Status::Succeeded,
            (Some(ReceiptStatus::Failed), ..) => Status::Failed,
            (None, Some(started), _) if started.deadline <= self.now => Status::Unknown,
            (None, Some(_), _) => Status::Running,
            _ if rejection.is_some() => Status::Rejected,
            _ if self.lapse().is_some() => Status::Expired,
            (.., Some(decision)) if decision.is_allow() => Status::Ready,
            (.., Some(decision)) if decision.is_requestable() => Status::Pending,
            _ => Status::Denied,
        }
    }

    /// Whether it may still run, or has no receipt yet.
    pub(super) fn is_open(&self) -> bool {
        match self.status() {
            Status::Pending | Status::Ready | Status::Running | Status::Unknown => true,
            // An action's deny can lift, as after a suspension, and its votes then count again.
            Status::Denied => self.action.purpose.is_none() && !self.progress.votes.is_empty(),
            _ => false,
        }
    }

    pub(super) fn waits_until(&self) -> Option<Millis> {
        let until = self.progress.waits_until.filter(|_| self.status() == Status::Pending)?;
        Some(self.action.request.expires_at.map_or(until, |expiry| expiry.min(until)))
    }

    /// The action as the caller may see it.
    pub(super) fn view(&self) -> Result<ActionState> {
        let progress = &self.progress;
        let mut decision =
            progress.decision.clone().ok_or_else(|| StoreError::failed("a stored action has no decision"))?;
        decision.metadata.take_if(|_| !self.caller.is_admin(&self.state));
        Ok(ActionState {
            status: self.status(),
            action: self.action.clone(),
            binding_digest: progress.binding_digest.clone(),
            decision,
            waits_until: self.waits_until(),
            votes: progress.votes.clone(),
            notes: progress.notes.clone(),
            approval: progress.approval.clone(),
            rejection: progress.rejection.clone(),
            lease: progress.lease.clone(),
            started: progress.started.clone(),
            receipt: progress.receipt.clone(),
        })
    }

    /// A refusal that tells where the action stands. An executor sees no action that was not let run.
    pub(super) fn refuse(&self, error: Error) -> Error {
        match self.view() {
            Ok(state) if self.is_actor() || state.started.is_some() => error.with_state(state),
            _ => error,
        }
    }

    pub(super) fn already_executed(&self) -> Error {
        self.refuse(Error::new(
            Code::AlreadyExecuted,
            "the action has already been let run, and runs only once",
        ))
    }
}
