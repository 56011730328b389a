//! Requesting an action, starting one in a single step, and simulating one.

use sayso_policy::Subject;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::run::check_executor;
use super::step::{Step, Transition, Which};
use super::{Action, ActionRequest, ActionState, Actor, Decision, Status};
use crate::caller::{Scope, forbidden};
use crate::{Caller, Code, Error, Result, Ruling};

/// What a request would come to.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Simulation {
    /// With an idempotency key, it has the id that the real one has or would have.
    pub action: Action,
    /// What the policy says now.
    pub decision: Decision,
    /// With an idempotency key, that of the real action.
    pub binding_digest: String,
    /// Whether [`Caller::start`] would let it run now.
    pub would_execute: bool,
    /// Always true.
    pub dry_run: bool,
}

impl Caller {
    /// Asks to take an action. For agents. A deny is a result, and the action is stored either way.
    ///
    /// A repeat of an idempotency key gives the first action, as it stands now.
    pub async fn request(&self, request: ActionRequest) -> Result<ActionState> {
        let action = self.new_action(request)?;
        self.step(Which::Requested(&action), &Submit(&action)).await
    }

    /// Requests an action and, if it is allowed, leases and consumes it in the same commit.
    ///
    /// The effect may run if, and only if, the result has a `lease`. Call it again with the same
    /// idempotency key once a pending action is approved.
    pub async fn start(&self, request: ActionRequest, executor: &str) -> Result<ActionState> {
        check_executor(executor)?;
        let action = self.new_action(request)?;
        self.step(Which::Requested(&action), &Start { action: &action, executor }).await
    }

    /// Makes every check of [`Caller::start`], and stores and records nothing.
    pub async fn simulate(&self, request: ActionRequest) -> Result<Simulation> {
        let action = self.new_action(request)?.simulated()?;
        action.stored_form()?;
        let mut step = self.begin(Which::Requested(&action), Scope::Request).await?;
        self.check_reaches(Scope::Request, &step.action)?;
        // No commit will test the budgets, so they are read.
        step.is_retry = true;
        let would_execute = match (Start { action: &action, executor: "simulation" }).run(&mut step).await {
            Ok(started) => started.lease.is_some(),
            Err(error) if matches!(error.code(), Code::AlreadyExecuted | Code::LeaseOutstanding) => false,
            Err(error) if error.code().refuses_authority() => {
                let refusal = Ruling::refusal(error.code(), Some(&error.to_string()));
                step.progress.decision = Some(step.decision(&refusal));
                false
            }
            Err(error) => return Err(error),
        };
        let ActionState { action, decision, binding_digest, .. } = step.view()?;
        Ok(Simulation { action, decision, binding_digest, would_execute, dry_run: true })
    }

    pub(crate) fn new_action(&self, mut request: ActionRequest) -> Result<Action> {
        self.admit(&self.org.current.load(), Scope::Request)?;
        let Subject::Agent(agent) = self.subject() else {
            return Err(forbidden(format!(
                "actions are requested by agents, and `{}` is a user",
                self.subject()
            )));
        };
        let (delegated_token, delegation_id) =
            (self.delegated_token().cloned(), request.delegation_id.clone());
        if delegated_token.is_some() && delegation_id.is_some() {
            let message = "a delegated token acts on its subject's authority, and takes no `delegationId`";
            return Err(Error::new(Code::DelegationMismatch, message));
        }
        let actor = Actor { agent_id: agent.into(), delegation_id, delegated_token, ..Actor::default() };
        let chain = self.org.current.load().lineage_of(&actor)?;
        request.map(&self.org.current.load().snapshot, agent);
        let ends = chain.0.iter().map(|grant| grant.bounds.expires_at).chain(request.expires_at).min();
        let user_id = chain.last().and_then(|grant| grant.user_id.clone());
        let request = ActionRequest { expires_at: ends, ..request };
        let action = Action::new(Actor { user_id, ..actor }, request, self.now())?;
        self.check_reaches(Scope::Request, &action).map(|()| action)
    }
}

impl Step<'_> {
    /// Records a new action or recognizes a repeat, and decides it unless it has already run.
    async fn submit(&mut self, asked: &Action) -> Result<()> {
        if self.stored.is_none() {
            self.authority()?;
            // Asked first, so that a policy that fails leaves no record of an action that was not stored.
            let decision = self.decision(&self.ruling().await?);
            let (request, resource) = (&asked.request, &asked.request.resource);
            let context = json!({
                "action": request.action,
                "resource": {"type": resource.kind, "id": resource.id},
                "effects": request.effects,
                "spend": request.spend,
                "inputDigest": asked.input_digest,
                "bindingDigest": self.progress.binding_digest,
            });
            self.record("action.requested", context);
            self.adopt(decision);
            return Ok(());
        }
        if asked.binding_digest()? != self.progress.binding_digest {
            let message = "the idempotency key was already used for a different request";
            return Err(Error::new(Code::IdempotencyConflict, message));
        }
        if self.progress.started.is_none() {
            self.authority()?;
            if !self.action.input_expired {
                self.check_binding()?;
            }
            self.decide().await?;
        }
        Ok(())
    }
}

struct Submit<'a>(&'a Action);

impl Transition for Submit<'_> {
    type Output = ActionState;
    const SCOPE: Scope = Scope::Request;
    const GUARDS: bool = true;

    async fn run(&self, step: &mut Step<'_>) -> Result<ActionState> {
        step.submit(self.0).await?;
        // Only the call that consumed is given a lease, so that none is mistaken for leave to run.
        Ok(ActionState { lease: None, ..step.view()? })
    }
}

pub(super) struct Start<'a> {
    pub(super) action: &'a Action,
    pub(super) executor: &'a str,
}

impl Transition for Start<'_> {
    type Output = ActionState;
    const SCOPE: Scope = Scope::Execute;
    const GUARDS: bool = true;

    async fn run(&self, step: &mut Step<'_>) -> Result<ActionState> {
        step.caller.admit(&step.state, Scope::Request)?;
        step.submit(self.action).await?;
        if step.progress.started.is_some() {
            return Err(step.already_executed());
        }
        if step.status() != Status::Ready {
            return Ok(ActionState { lease: None, ..step.view()? });
        }
        step.check_no_live_lease()?;
        let budgets = step.affordable().await?;
        step.issue_lease(&budgets);
        step.mark_started(self.executor, &budgets);
        step.view()
    }
}
