//! One step of an action: read it, apply a transition, commit against what was read.
//!
//! If another step or a change of rules got there first, the commit fails and the step starts
//! again. So of racing callers one wins, and the others see what it did.

use std::sync::Arc;

use sayso_policy::Subject;
use serde::Serialize;
use serde_json::json;

use super::jit::Audited;
use super::progress::Progress;
use super::recent::Remembered;
use super::request::input_digest;
use super::{Action, Kind, Status};
use crate::caller::Scope;
use crate::state::State;
use crate::state::rows::encode;
use crate::store::{
    ActionBase, ActionKey, ActionRow, ActionWrite, Charge, Commit, Committed, Lines, StoreError, Write,
};
use crate::{Caller, Code, Counts, Error, Millis, Result};

/// What an operation does to an action. It may be run more than once, and only the last run counts.
pub(super) trait Transition: Sync {
    type Output: Send;
    const SCOPE: Scope;
    /// Whether a refusal is audited.
    const GUARDS: bool = false;
    /// The kinds of record that it is for. To it, any other does not exist.
    const KINDS: fn(Kind) -> bool = |kind| kind == Kind::Action;

    /// What it changed or recorded is committed even if it then refuses.
    fn run(&self, step: &mut Step<'_>) -> impl Future<Output = Result<Self::Output>> + Send;
}

/// Which action a step is about.
#[derive(Clone, Copy)]
pub(super) enum Which<'a> {
    Action(&'a str),
    Lease(&'a str),
    /// This one, which is created unless its idempotency key has been used.
    Requested(&'a Action),
}

pub(super) struct Step<'a> {
    pub(super) caller: &'a Caller,
    pub(super) state: Arc<State>,
    pub(super) now: Millis,
    pub(super) action: Action,
    pub(super) progress: Progress,
    /// The version read. `None` for a new action.
    pub(super) stored: Option<i64>,
    /// The action was digested by this process, and has not been read back since.
    verified: bool,
    /// It was waiting for a person when it was read.
    pub(super) awaited: bool,
    /// The footprint of an action that this process wrote.
    bytes: usize,
    /// Whether `progress` must be written.
    pub(super) changed: bool,
    pub(super) new_lease: Option<String>,
    pub(super) charges: Vec<Charge>,
    /// An earlier attempt met a conflict, which may have been a budget.
    pub(super) is_retry: bool,
    audit: Lines,
}

impl Caller {
    pub(super) async fn step<T: Transition>(&self, on: Which<'_>, transition: &T) -> Result<T::Output> {
        if T::GUARDS || matches!(on, Which::Requested(_)) {
            self.check_ration()?;
        }
        let (node, org) = (&self.node, &self.org);
        let (mut _turn, mut remembered) = (None, node.recent.take(org.number, on));
        let mut is_retry = false;
        loop {
            let from_memory = remembered.is_some();
            let mut step = match remembered.take() {
                Some(Remembered { action, progress, version, bytes }) => {
                    let state = org.state();
                    self.admit(&state, T::SCOPE)?;
                    Step { verified: true, bytes, ..Step::new(self, state, action, progress, Some(version)) }
                }
                None => self.begin(on, T::SCOPE).await?,
            };
            if !T::KINDS(step.action.kind()) {
                return Err(unknown_action());
            }
            self.check_reaches(T::SCOPE, &step.action)?;
            step.is_retry = is_retry;
            let mut outcome = transition.run(&mut step).await;
            if is_retry
                && step.changed
                && let Err(full) = Box::pin(step.check_quotas()).await
            {
                step.discard();
                outcome = Err(full);
            }
            if from_memory && !step.changed {
                // No write will test what was remembered, so the answer must come from the store.
                continue;
            }
            if let Some(refusal) =
                outcome.as_ref().err().filter(|error| T::GUARDS && error.code() != Code::Unavailable)
            {
                step.record("action.refused", json!({"error": refusal.code()}));
            }
            if step.audit.is_empty() {
                return outcome;
            }
            let head = step.state.head;
            match self.commit(step.commit()?).await? {
                Committed::Done => {
                    step.committed();
                    return outcome;
                }
                Committed::Conflict => is_retry = true,
                Committed::Stale => {
                    // Holding changes off until this step is done, or a stream of them could starve it.
                    _turn = None;
                    let gate = org.gate.write().await;
                    if org.current.load().head == head {
                        node.catch_up(org, &gate).await?;
                    }
                    _turn = Some(gate.downgrade());
                }
            }
        }
    }

    pub(super) async fn begin(&self, on: Which<'_>, scope: Scope) -> Result<Step<'_>> {
        self.admit(&self.org.current.load(), scope)?;
        let is_id = |id: &&str| {
            id.len() <= 80 && id.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
        };
        let key = match on {
            Which::Action(id) => Some(id).filter(is_id).map(|id| ActionKey::Action(id.into())),
            Which::Lease(id) => Some(id).filter(is_id).map(|id| ActionKey::Lease(id.into())),
            Which::Requested(new) => {
                new.request.idempotency_key.as_ref().map(|_| ActionKey::Action(new.action_id.clone()))
            }
        };
        let row = match key {
            Some(key) => self.read_action(key).await?,
            None => None,
        };
        // Read after the row, so that it is as fresh as it can be. The caller must pass in this very state.
        let state = self.org.state();
        self.admit(&state, scope)?;
        match (row, on) {
            (Some(row), _) => Step::stored(self, state, &row),
            (None, Which::Requested(new)) => {
                let peer = self.peer.as_deref().cloned();
                let progress =
                    Progress { binding_digest: new.binding_digest()?, peer, ..Progress::default() };
                Ok(Step::new(self, state, new.clone(), progress, None))
            }
            (None, Which::Action(_)) => Err(unknown_action()),
            (None, Which::Lease(_)) => Err(Error::new(Code::UnknownLease, "no lease has that id")),
        }
    }
}

pub(super) fn unknown_action() -> Error {
    Error::new(Code::UnknownAction, "no action that this caller may read has that id")
}

impl<'a> Step<'a> {
    fn new(
        caller: &'a Caller,
        state: Arc<State>,
        action: Action,
        progress: Progress,
        stored: Option<i64>,
    ) -> Self {
        let (now, audit) = (caller.now(), Lines::default());
        let (verified, awaited, changed) = (stored.is_none(), false, false);
        Self {
            caller,
            state,
            now,
            action,
            progress,
            stored,
            verified,
            awaited,
            bytes: 0,
            changed,
            new_lease: None,
            charges: Vec::new(),
            is_retry: false,
            audit,
        }
    }

    pub(super) fn stored(caller: &'a Caller, state: Arc<State>, row: &ActionRow) -> Result<Self> {
        // The parser's own message might quote the input.
        let damaged =
            |_| StoreError::Failed(format!("the stored action number {} cannot be read", row.sequence));
        let action = serde_json::from_str(&row.action).map_err(damaged)?;
        let progress = serde_json::from_str(&row.progress).map_err(damaged)?;
        Ok(Self {
            awaited: row.waits_until.is_some(),
            ..Self::new(caller, state, action, progress, Some(row.version))
        })
    }

    /// Adds an audit entry to the step's commit. A step with none commits nothing.
    pub(super) fn record(&mut self, event: &str, context: impl Serialize) {
        #[derive(Serialize)]
        #[serde(rename_all = "camelCase")]
        struct WithActor<'a, T> {
            #[serde(skip_serializing_if = "str::is_empty")]
            agent_id: &'a str,
            #[serde(skip_serializing_if = "Option::is_none")]
            user_id: Option<&'a str>,
            #[serde(skip_serializing_if = "Option::is_none")]
            delegation_id: Option<&'a str>,
            #[serde(flatten)]
            jit: Option<Audited<'a>>,
            #[serde(flatten)]
            context: T,
        }
        let Action { action_id, actor, .. } = &self.action;
        let token_id = actor.delegated_token.as_ref().map(|token| token.id.as_str());
        let (user_id, delegation_id) =
            (actor.user_id.as_deref(), actor.delegation_id.as_deref().or(token_id));
        let jit = Audited::of(&self.action);
        let context = WithActor { agent_id: &actor.agent_id, user_id, delegation_id, jit, context };
        let (kind, by) = (self.action.kind(), self.caller.subject());
        match kind {
            Kind::Action => self.audit.push(self.now, event, by, (kind.target(), action_id), context),
            _ => self.audit.push(self.now, &kind.event(event), by, (kind.target(), action_id), context),
        }
    }

    /// Leaves the step unstored, with all that it said.
    pub(super) fn discard(&mut self) {
        (self.changed, self.progress, self.audit) = Default::default();
    }

    fn commit(&mut self) -> Result<Commit> {
        let write = self.changed.then(|| self.write()).transpose()?.map(Write::Action);
        let audit = std::mem::take(&mut self.audit);
        Ok(Commit { org: self.caller.org.number, assumes: Some(self.state.head), write, audit })
    }

    fn write(&mut self) -> Result<ActionWrite> {
        let base = match self.stored {
            Some(version) => ActionBase::Version(version),
            None => {
                let action = self.action.stored_form()?;
                self.bytes = sayso_policy::json::footprint(action.as_bytes());
                self.charges.extend(self.size_charge(action.len()));
                ActionBase::New { agent: self.action.actor.agent_id.clone(), action }
            }
        };
        self.charges.extend(self.waiting_charge());
        let waits_until = self.waits_until();
        let notice_due = waits_until.and_then(|_| self.queue_notices(!self.awaited));
        Ok(ActionWrite {
            id: self.action.action_id.clone(),
            awaited: self.awaited,
            base,
            progress: encode(&self.progress)?,
            waits_until,
            notice_due,
            new_lease: self.new_lease.take(),
            is_open: self.is_open(),
            charges: std::mem::take(&mut self.charges),
            entry: self.ledger_entry(),
            now: self.now,
        })
    }

    /// Tells those who wait, and keeps the action at hand for the step that is likely to follow.
    fn committed(self) {
        let (node, org) = (&self.caller.node, self.caller.org.number);
        let is_action = self.action.purpose.is_none();
        let count = |counts| self.caller.org.uncounted.count(&self.action.actor.agent_id, self.now, counts);
        let is_new = self.stored.is_none() && self.action.kind().has_verdict();
        if let Some(decision) = self.progress.decision.as_ref().filter(|_| is_new) {
            if is_action {
                node.counters.actions.count(decision.outcome());
            }
            count(Counts::of(decision.outcome()));
        }
        if self.changed && self.awaited {
            let (approved, rejected) =
                (self.progress.approval.is_some().into(), self.progress.rejection.is_some().into());
            count(Counts { approved, rejected, ..Counts::default() });
            node.waiters.wake(org, &self.action.action_id);
        }
        if is_action
            && self.changed
            && self.verified
            && matches!(self.status(), Status::Ready | Status::Running)
        {
            let version = self.stored.unwrap_or(0) + 1;
            let Self { action, progress, bytes, .. } = self;
            node.recent.keep(org, Remembered { action, progress, version, bytes });
        }
    }

    pub(super) fn is_actor(&self) -> bool {
        self.caller.subject() == Subject::Agent(&self.action.actor.agent_id)
    }

    /// Another agent's record does not exist.
    pub(super) fn check_actor(&self) -> Result<()> {
        self.is_actor().then_some(()).ok_or_else(unknown_action)
    }

    /// Digests the stored action again, and checks that everything is bound to just that.
    pub(super) fn check_binding(&self) -> Result<()> {
        if self.verified {
            return Ok(());
        }
        let Progress { binding_digest, approval, lease, .. } = &self.progress;
        let bound = [
            approval.as_ref().map(|approval| &approval.binding_digest),
            lease.as_ref().map(|lease| &lease.binding_digest),
        ];
        let intact = input_digest(self.action.request.input.as_deref())
            .is_ok_and(|digest| digest == self.action.input_digest)
            && self.action.binding_digest()? == *binding_digest
            && bound.into_iter().flatten().all(|digest| digest == binding_digest);
        intact.then_some(()).ok_or_else(|| {
            Error::new(Code::BindingMismatch, "the stored action is not the one that was requested")
        })
    }
}
