//! Calls from a client that knows nothing of sayso, and so can only repeat itself.
//!
//! A call that is allowed outright is an action of its own. One that needs approval joins an earlier
//! request that is equal in every part. Equal requests form a line: each one's idempotency key is
//! made from their common digest and the id of the one before, so racing callers create the same
//! action. The store keeps the digest as another name of the latest, which saves walking the line.

use serde_json::json;

use super::run::check_executor;
use super::step::{Step, Transition, Which};
use super::submit::Start;
use super::{Action, ActionRequest, ActionState, Status};
use crate::caller::Scope;
use crate::clock::after;
use crate::ruling::RulingKind;
use crate::store::ActionKey;
use crate::{Caller, Code, Error, Result, Ruling, digest, limits};

impl Caller {
    /// As [`Caller::start`], for a caller that has no idempotency key and will repeat its request.
    ///
    /// The effect may run if, and only if, the result has a `lease`. Repeats of a request that waits
    /// join it, and the first one after its approval runs it. While it runs, and for a while after a
    /// rejection, a repeat is told so; after that, a repeat is a new request.
    ///
    /// To go on with one action and never start another, send the `idempotencyKey` that it was given.
    pub async fn call(&self, request: ActionRequest, executor: &str) -> Result<ActionState> {
        check_executor(executor)?;
        let asked = self.new_action(request)?;
        let start = |action| Start { action, executor };
        let first = match asked.request.idempotency_key {
            Some(_) => {
                self.step(Which::Requested(&asked), &Join { start: start(&asked), line: None }).await?
            }
            None => self.step(Which::Requested(&asked), &Outright(start(&asked))).await?,
        };
        if let Some(state) = first {
            return Ok(state);
        }
        let line = format!("call_{}", digest::of_checked(&(&asked.actor, &asked.request))?);
        let latest = self.read_action(ActionKey::Lease(line.clone())).await?;
        let latest = latest.map(|row| Step::stored(self, self.org.state(), &row)).transpose()?;
        let mut key =
            latest.and_then(|step| step.action.request.idempotency_key).unwrap_or_else(|| line.clone());
        loop {
            let action =
                Action::new(asked.actor.clone(), asked.request.clone().idempotency_key(&key), self.now())?;
            let join = Join { start: Start { action: &action, executor }, line: Some(&line) };
            match self.step(Which::Requested(&action), &join).await? {
                Some(state) => return Ok(state),
                None => key = format!("{line}:{}", action.action_id),
            }
        }
    }

    /// Checks that a running action is still allowed, before its executor goes on to another round of it.
    pub async fn resume(&self, lease_id: &str) -> Result<()> {
        self.step(Which::Lease(lease_id), &Resume(lease_id)).await
    }

    /// Says that the executor has lost track of a running action, which then reads as unknown.
    pub async fn abandon(&self, lease_id: &str) -> Result<()> {
        self.step(Which::Lease(lease_id), &Abandon(lease_id)).await
    }
}

/// Starts or denies a call. Gives `None`, and stores nothing, if it needs approval.
struct Outright<'a>(Start<'a>);

impl Transition for Outright<'_> {
    type Output = Option<ActionState>;
    const SCOPE: Scope = Scope::Execute;
    const GUARDS: bool = true;

    async fn run(&self, step: &mut Step<'_>) -> Result<Self::Output> {
        if matches!(step.ruling().await?.kind, RulingKind::Ask(_)) {
            return Ok(None);
        }
        match self.0.run(step).await {
            // Nobody will come back for it, so it must not be left ready.
            Err(over) if step.changed && over.code().refuses_authority() => {
                step.adopt(step.decision(&Ruling::refusal(over.code(), Some(&over.to_string()))));
                step.view().map(Some)
            }
            started => started.map(Some),
        }
    }
}

/// Goes on with one action. In a line, it gives `None` for one that is over.
struct Join<'a> {
    start: Start<'a>,
    line: Option<&'a str>,
}

impl Transition for Join<'_> {
    type Output = Option<ActionState>;
    const SCOPE: Scope = Scope::Execute;
    const GUARDS: bool = true;

    async fn run(&self, step: &mut Step<'_>) -> Result<Self::Output> {
        let status = step.stored.map(|_| step.status());
        if status.is_some() && self.start.action.binding_digest()? != step.progress.binding_digest {
            return self.start.run(step).await.map(Some);
        }
        let told_long_ago =
            step.progress.told_at.is_some_and(|at| after(at, limits::REJECTION_STANDS) <= step.now);
        let is_over = match status {
            Some(Status::Succeeded | Status::Failed | Status::Unknown | Status::Expired) => true,
            Some(Status::Rejected) => told_long_ago,
            _ => false,
        };
        if is_over && self.line.is_some() {
            return Ok(None);
        }
        if status == Some(Status::Rejected) && step.progress.told_at.is_none() {
            (step.progress.told_at, step.changed) = (Some(step.now), true);
        }
        if step.progress.started.is_some() {
            return Ok(Some(ActionState { lease: None, ..step.view()? }));
        }
        let state = self.start.run(step).await?;
        if step.stored.is_none() && step.new_lease.is_none() {
            step.new_lease = self.line.map(Into::into);
        }
        // Its approvers no longer count, and it cannot be approved twice.
        let is_spent = state.decision.reason() == Some(super::decide::APPROVAL_INSUFFICIENT);
        Ok((!is_spent || self.line.is_none()).then_some(state))
    }
}

impl Step<'_> {
    fn check_running(&self, lease_id: &str) -> Result<()> {
        self.check_may_execute()?;
        match (self.own_lease(lease_id).and(self.progress.started.as_ref()), &self.progress.receipt) {
            (None, _) => Err(Error::new(Code::LeaseNotConsumed, "the lease was never consumed")),
            (_, Some(_)) => Err(Error::new(Code::AlreadyCompleted, "the action already has its receipt")),
            (Some(_), None) => Ok(()),
        }
    }
}

struct Resume<'a>(&'a str);

impl Transition for Resume<'_> {
    type Output = ();
    const SCOPE: Scope = Scope::Execute;
    const GUARDS: bool = true;

    async fn run(&self, step: &mut Step<'_>) -> Result<()> {
        step.check_running(self.0)?;
        let decision = step.decision(&step.ask_policy().await?);
        if let Some(why) = decision.message() {
            return Err(Error::new(Code::Denied, format!("the action is no longer allowed: {why}")));
        }
        step.record("action.resumed", json!({"leaseId": self.0}));
        Ok(())
    }
}

struct Abandon<'a>(&'a str);

impl Transition for Abandon<'_> {
    type Output = ();
    const SCOPE: Scope = Scope::Execute;

    async fn run(&self, step: &mut Step<'_>) -> Result<()> {
        step.check_running(self.0)?;
        if let Some(started) = step.progress.started.as_mut().filter(|started| started.deadline > step.now) {
            (started.deadline, step.changed) = (step.now, true);
            step.record("action.abandoned", json!({"leaseId": self.0}));
        }
        Ok(())
    }
}
