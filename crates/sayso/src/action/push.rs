//! Push approvals: an agent asks one user a question, and polls for the answer.
//!
//! What is approved is free text, so the answer grants nothing in sayso.

use std::sync::Arc;

use sayso_policy::{Subject, json};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::asker::{check_text, no_such};
use super::step::{Step, Transition, Which, unknown_action};
use super::verdict::Reject;
use super::{Action, ActionRequest, ActionState, Actor, Kind, Purpose, PushPurpose, Status, Terms};
use crate::caller::Scope;
use crate::{Caller, Millis, Result, Ruling, limits};

/// Where a push approval stands. It does not tell whether its user exists.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct PushState {
    /// `push_` and a random UUID. It is no secret, and grants nothing.
    pub id: String,
    /// In one word.
    pub status: PushStatus,
    /// Who asks.
    pub agent_id: String,
    /// What it asks.
    pub asked: PushPurpose,
    /// What else it sent.
    pub meta: Option<Value>,
    /// When its wait or its approval ends.
    pub expires_at: Option<Millis>,
    /// When the user answered.
    pub responded_at: Option<Millis>,
    /// While it is approved, the user's number.
    pub approver_number: Option<u64>,
}

/// Where a push approval stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum PushStatus {
    /// The user has not answered.
    Pending,
    /// They said yes, and that still counts.
    Approved,
    /// They said no, or they or the agent have since been suspended.
    Denied,
    /// Its wait or its approval ran out, or its agent was killed.
    Expired,
}

impl PushState {
    /// `None` for a record of another kind.
    pub fn of(
        ActionState { action, status, waits_until, approval, rejection, .. }: ActionState,
    ) -> Option<Self> {
        let Purpose::Push(asked) = *action.purpose? else { return None };
        Some(Self {
            id: action.action_id,
            status: match status {
                Status::Pending => PushStatus::Pending,
                Status::Ready => PushStatus::Approved,
                Status::Rejected | Status::Denied => PushStatus::Denied,
                _ => PushStatus::Expired,
            },
            agent_id: action.actor.agent_id,
            asked,
            meta: action.request.input.map(Arc::unwrap_or_clone),
            expires_at: waits_until.or(approval.as_ref().map(|yes| yes.approved_until)),
            responded_at: approval.map(|yes| yes.approved_at).or(rejection.map(|no| no.rejected_at)),
            approver_number: None,
        })
    }
}

impl Caller {
    /// Asks one user to agree to something. For agents with the capability `delegate.on_behalf`.
    ///
    /// A request to a user who does not exist reads as any other, and expires.
    pub async fn ask_user(&self, push: PushPurpose, meta: Option<json::Object>) -> Result<PushState> {
        let agent = self.acting_agent()?;
        self.check_acts_for_users(agent)?;
        check_text("task_id", &push.task_id, limits::PUSH_TASK_CHARACTERS)?;
        check_text("reason", &push.reason, limits::PUSH_REASON_CHARACTERS)?;
        check_text("on_behalf_of", &push.on_behalf_of, limits::ID_BYTES)?;
        self.count_call(&self.org.state()).await?;
        let user_id = self.user_named(&push.on_behalf_of);
        let actor = Actor { agent_id: agent.into(), user_id, ..Actor::default() };
        let request = ActionRequest {
            input: meta.map(|meta| Arc::new(meta.into())),
            ..ActionRequest::new("ask", Subject::USER, &push.on_behalf_of)
        };
        let action = Action::for_purpose(Purpose::Push(push), actor, request, self.now())?;
        self.step(Which::Requested(&action), &Open).await
    }

    /// Where one of the calling agent's push approvals stands.
    pub async fn user_answer(&self, id: &str) -> Result<PushState> {
        self.step(Which::Action(id), &Poll).await.map_err(no_such("approval"))
    }

    /// Says yes or no to a pending push approval. For the user whom it names, and nobody else.
    pub async fn answer_agent(&self, id: &str, agrees: bool) -> Result<PushState> {
        self.step(Which::Action(id), &Answer(agrees)).await.map_err(no_such("approval"))
    }
}

impl Step<'_> {
    pub(super) fn push_ruling(&self) -> Ruling {
        match self.state.snapshot.standing(Subject::Agent(&self.action.actor.agent_id)) {
            Ok(()) => Ruling::ask_all([self.consent()]),
            Err(_) => Ruling::suspended(),
        }
    }

    fn push_state(&self) -> Result<PushState> {
        let approver = self.progress.approval.as_ref().map(|approval| &approval.approved_by);
        let state = PushState::of(self.view()?).ok_or_else(unknown_action)?;
        let approver = approver.filter(|_| state.status == PushStatus::Approved);
        Ok(PushState { approver_number: approver.map(|user| self.state.snapshot.user_number(user)), ..state })
    }
}

struct Open;

impl Transition for Open {
    type Output = PushState;
    const SCOPE: Scope = Scope::Request;
    const KINDS: fn(Kind) -> bool = |kind| kind == Kind::Push;

    async fn run(&self, step: &mut Step<'_>) -> Result<PushState> {
        step.caller.admit(&step.state, Scope::Evaluate)?;
        step.record("action.requested", json!({"bindingDigest": step.progress.binding_digest}));
        step.decide().await?;
        step.push_state()
    }
}

struct Poll;

impl Transition for Poll {
    type Output = PushState;
    const SCOPE: Scope = Scope::Read;
    const KINDS: fn(Kind) -> bool = |kind| kind == Kind::Push;

    async fn run(&self, step: &mut Step<'_>) -> Result<PushState> {
        step.check_actor()?;
        step.refresh().await?;
        step.push_state()
    }
}

struct Answer(bool);

impl Transition for Answer {
    type Output = PushState;
    const SCOPE: Scope = Scope::Approve;
    const KINDS: fn(Kind) -> bool = |kind| kind == Kind::Push;

    async fn run(&self, step: &mut Step<'_>) -> Result<PushState> {
        step.check_pending().await?;
        match self.0 {
            true => Terms::default().run(step).await.map(drop)?,
            false => Reject("The user said no.").run(step).await.map(drop)?,
        }
        step.push_state()
    }
}
