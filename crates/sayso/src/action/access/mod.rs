//! AuthZEN's access requests: a requestable deny is submitted, people decide it in the inbox, and the
//! evaluation is then sent again with the approval.
//!
//! A deny leaves no state behind. Its binding token says what was refused, under sayso's signature.

mod binding;
mod redeem;
mod submit;

use sayso_policy::{Decision, ObligationType, Posed, Request, SUPPORTED_OBLIGATIONS, Subject, json};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub(crate) use self::binding::APPROVAL;
pub use self::binding::AccessOffer;
pub(crate) use self::redeem::Unredeemed;
pub use self::submit::Submission;
use super::step::{Step, Transition, Which};
use super::{AccessPurpose, Kind, Purpose, Status};
use crate::caller::Scope;
use crate::{Caller, Code, Error, Millis, Requirement, Result, Ruling};

/// Where an access request stands.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct AccessTask {
    /// `areq_` and a random UUID. It is the approval's id too.
    pub id: String,
    /// In one word.
    pub status: AccessStatus,
    /// While it is pending, when it stops waiting.
    pub waits_until: Option<Millis>,
    /// What it waits for, or why it was denied.
    pub message: Option<String>,
    /// When it was approved, and until when that counts.
    pub approved: Option<(Millis, Millis)>,
}

/// Where an access request stands. It leaves `Pending` once, and then never changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum AccessStatus {
    /// It waits for people.
    Pending,
    /// They said yes. Only an evaluation tells whether that still counts.
    Approved,
    /// A person or a policy said no.
    Denied,
    /// It waited too long.
    Expired,
    /// It was withdrawn, or its agent was killed.
    Cancelled,
}

impl Caller {
    /// Where an access request stands. For its submitter, its subject and admins.
    pub async fn access_task(&self, id: &str) -> Result<AccessTask> {
        self.step(Which::Action(id), &Poll { cancels: false }).await.map_err(unknown_task)
    }

    /// Withdraws a pending access request. For the same callers.
    pub async fn cancel_access(&self, id: &str) -> Result<AccessTask> {
        self.step(Which::Action(id), &Poll { cancels: true }).await.map_err(unknown_task)
    }
}

fn unknown_task(error: Error) -> Error {
    match error.code() {
        Code::UnknownAction => {
            Error::new(Code::UnknownTask, "no access request of this caller's has that id")
        }
        _ => error,
    }
}

impl Step<'_> {
    pub(super) fn access(&self) -> Result<&AccessPurpose> {
        match self.action.purpose.as_deref() {
            Some(Purpose::AccessRequest(access)) => Ok(access),
            _ => Err(super::step::unknown_action()),
        }
    }

    /// Whether the caller submitted it, or is whom it is about.
    fn is_requester(&self, access: &AccessPurpose) -> bool {
        let caller = self.caller.subject();
        self.is_actor()
            || self.action.actor.user_id.as_deref().map(Subject::User) == Some(caller)
            || access.submitted_by == caller.to_string()
    }

    /// Whether it is a user's request for their own access, which they cannot approve.
    pub(super) fn is_for_oneself(&self, user: &str) -> bool {
        self.action.actor.agent_id.is_empty() && self.action.actor.user_id.as_deref() == Some(user)
    }

    /// Gives `use_it` the evaluation that was submitted.
    fn as_evaluation<T>(&self, access: &AccessPurpose, use_it: impl FnOnce(&Request<'_>) -> T) -> Result<T> {
        let (asked, text) = (&self.action.request, |key| access.subject.get(key).and_then(Value::as_str));
        let kind = text("type").unwrap_or_default();
        let subject = Subject::new(kind, text("id").unwrap_or_default())?;
        let mut context: json::Object = asked.context.clone().unwrap_or_default();
        context.extend(asked.input.as_deref().cloned().map(|input| ("input".into(), input)));
        // Which obligations can be carried out is for each later evaluation to say.
        context.insert(SUPPORTED_OBLIGATIONS.into(), json!(ObligationType::ALL));

        let mut request =
            Request::new(subject, &asked.action, &asked.resource.kind, &asked.resource.id).at(self.now);
        request.subject_properties = access.subject.get("properties").and_then(Value::as_object);
        request.action_properties = access.action_properties.as_ref();
        request.resource_properties = asked.resource.properties.as_ref();
        request.context = Some(&context);
        request.connection = self.progress.peer.as_ref().map(|peer| peer.connection());
        (request.as_identity, request.takes_obligations) = (kind == Subject::IDENTITY, true);
        Ok(use_it(&request))
    }

    /// Gives `use_it` that evaluation as the rules take it.
    pub(super) fn as_posed<T>(
        &self,
        access: &AccessPurpose,
        use_it: impl FnOnce(&Posed<'_, '_>) -> T,
    ) -> Result<T> {
        self.as_evaluation(access, |request| {
            use_it(&self.state.snapshot.pose(*request, || access.server.as_deref()))
        })
    }

    pub(super) fn access_ruling(&self, access: &AccessPurpose) -> Result<Ruling> {
        // It may be about another agent, and so not among what a kill of its submitter cleans up.
        if self.progress.approval.is_none() && !self.state.credentials.upholds(&self.progress.submitter) {
            return Ok(Ruling::suspended());
        }
        self.as_posed(access, |posed| match posed.decide() {
            // Its submitter waits for a verdict, and an approval is always somebody's.
            Decision::Allow(_) if self.stored.is_some() && self.progress.approval.is_none() => {
                Ruling::ask_all([Requirement::new("No policy asks for this approval any more.", [])])
            }
            decision => Ruling::of(decision),
        })
    }

    fn access_task(&self) -> AccessTask {
        let progress = &self.progress;
        let is_denied = progress.decision.as_ref().is_some_and(|last| !last.is_requestable());
        let status = match self.status() {
            _ if progress.approval.is_some() => AccessStatus::Approved,
            _ if progress.cancelled => AccessStatus::Cancelled,
            _ if is_denied => AccessStatus::Denied,
            Status::Pending => AccessStatus::Pending,
            _ => AccessStatus::Expired,
        };
        let told = progress
            .decision
            .as_ref()
            .filter(|_| matches!(status, AccessStatus::Pending | AccessStatus::Denied));
        AccessTask {
            id: self.action.action_id.clone(),
            status,
            waits_until: self.waits_until(),
            message: told.and_then(|last| last.message()).map(Into::into),
            approved: progress.approval.as_ref().map(|yes| (yes.approved_at, yes.approved_until)),
        }
    }
}

struct Poll {
    cancels: bool,
}

impl Transition for Poll {
    type Output = AccessTask;
    const SCOPE: Scope = Scope::Evaluate;
    const KINDS: fn(Kind) -> bool = |kind| kind == Kind::AccessRequest;

    async fn run(&self, step: &mut Step<'_>) -> Result<AccessTask> {
        if !step.is_requester(step.access()?) && !step.caller.is_admin(&step.state) {
            return Err(super::step::unknown_action());
        }
        if step.action.input_expired {
            return Err(Error::new(Code::TaskExpired, "the access request has passed its retention"));
        }
        if step.status() == Status::Pending {
            step.refresh().await?;
        }
        if self.cancels {
            step.caller.check_may_submit(&step.action.request.scope_name())?;
            if step.status() != Status::Pending {
                return Err(Error::new(Code::InvalidTaskState, "the access request is no longer pending"));
            }
            step.cancel().await?;
        }
        Ok(step.access_task())
    }
}
