//! Push approvals: an agent asks one user a question, and polls for the answer.
//!
//! What is approved is free text, so the answer grants nothing in sayso.

use sayso_policy::{Subject, json};
use serde_json::json;

use super::step::{Step, Transition, Which};
use super::{Action, ActionRequest, ActionState, Actor, Kind, Purpose, PushPurpose};
use crate::caller::{Scope, forbidden};
use crate::{Caller, Error, Result, Ruling, limits};

const ON_BEHALF: &str = "delegate.on_behalf";

impl Caller {
    /// Asks one user to agree to something. For agents with the capability `delegate.on_behalf`.
    ///
    /// A request to a user who does not exist reads as any other, and expires.
    pub async fn ask_user(&self, push: PushPurpose, meta: Option<json::Object>) -> Result<ActionState> {
        let agent = self.acting_agent()?;
        self.check_acts_for_users(agent)?;
        check_text("task_id", &push.task_id, limits::PUSH_TASK_CHARACTERS)?;
        check_text("reason", &push.reason, limits::PUSH_REASON_CHARACTERS)?;
        check_text("on_behalf_of", &push.on_behalf_of, limits::ID_BYTES)?;
        let user_id = self.user_named(&push.on_behalf_of);
        let actor = Actor { agent_id: agent.into(), user_id, ..Actor::default() };
        let request = ActionRequest {
            input: meta.map(Into::into),
            ..ActionRequest::new("ask", Subject::USER, &push.on_behalf_of)
        };
        let action = Action::for_purpose(Purpose::Push(push), actor, request, self.now())?;
        self.step(Which::Requested(&action), &Open).await
    }

    /// Where one of the calling agent's push approvals stands.
    pub async fn user_answer(&self, id: &str) -> Result<ActionState> {
        self.step(Which::Action(id), &Poll).await
    }

    /// The caller's id, if it is an agent that may ask for things.
    pub(super) fn acting_agent(&self) -> Result<&str> {
        let state = self.org.current.load();
        // A suspended agent is let through to have its actions denied, which it is not here.
        self.admit(&state, Scope::Evaluate)?;
        self.admit(&state, Scope::Request)?;
        match self.subject() {
            Subject::Agent(agent) if state.snapshot.agent(agent).is_some() => Ok(agent),
            other => Err(forbidden(format!("this is for registered agents, and `{other}` is not one"))),
        }
    }

    pub(super) fn check_acts_for_users(&self, agent: &str) -> Result<()> {
        let state = self.org.current.load();
        match state
            .snapshot
            .agent(agent)
            .is_some_and(|it| it.capabilities.iter().any(|held| held.covers(ON_BEHALF)))
        {
            true => Ok(()),
            false => Err(forbidden(format!("`agent:{agent}` lacks the capability `{ON_BEHALF}`"))),
        }
    }

    pub(super) fn user_named(&self, name: &str) -> Option<String> {
        self.org.current.load().snapshot.standing(Subject::User(name)).is_ok().then(|| name.into())
    }
}

pub(super) fn check_text(name: &str, text: &str, most: usize) -> Result<()> {
    if text.trim().is_empty() || text.chars().nth(most).is_some() {
        return Err(Error::invalid(format!("`{name}` has 1 to {most} characters")));
    }
    Ok(())
}

impl Step<'_> {
    pub(super) fn push_ruling(&self) -> Ruling {
        match self.state.snapshot.standing(Subject::Agent(&self.action.actor.agent_id)) {
            Ok(()) => Ruling::ask_all([self.consent()]),
            Err(_) => Ruling::suspended(),
        }
    }

    /// The agent is not told whether the user exists.
    fn view_for_agent(&self) -> Result<ActionState> {
        let mut state = self.view()?;
        state.action.actor.user_id = None;
        Ok(state)
    }
}

struct Open;

impl Transition for Open {
    type Output = ActionState;
    const SCOPE: Scope = Scope::Request;
    const KINDS: fn(Kind) -> bool = |kind| kind == Kind::Push;

    async fn run(&self, step: &mut Step<'_>) -> Result<ActionState> {
        step.record("action.requested", json!({"bindingDigest": step.progress.binding_digest}));
        step.decide().await?;
        step.view_for_agent()
    }
}

struct Poll;

impl Transition for Poll {
    type Output = ActionState;
    const SCOPE: Scope = Scope::Read;
    const KINDS: fn(Kind) -> bool = |kind| kind == Kind::Push;

    async fn run(&self, step: &mut Step<'_>) -> Result<ActionState> {
        step.check_actor()?;
        step.refresh().await?;
        step.view_for_agent()
    }
}
