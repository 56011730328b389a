//! Running an action at most once: lease, consume, receipt.

use std::fmt::Display;

use sayso_policy::json;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::budget::Budget;
use super::id::new_id;
use super::request::input_digest;
use super::step::{Step, Transition, Which};
use super::{Action, Decision, Lease, Money, Receipt, ReceiptStatus, Started};
use crate::caller::{Scope, forbidden};
use crate::clock::after;
use crate::{Caller, Code, Error, Millis, Result, digest, limits};

/// The permission to lease, consume and report on other agents' actions.
const EXECUTE: &str = "actions.execute";

/// A claim on a lease.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Consume {
    /// What will run the effect. It goes on the receipt.
    pub executor: String,
    /// An executor with its own copy of the input presents it. Any other than the stored one is refused.
    #[serde(default, deserialize_with = "json::present", skip_serializing_if = "Option::is_none")]
    pub input: Option<Value>,
    /// Or presents its digest.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub input_digest: Option<String>,
}

impl From<&str> for Consume {
    fn from(executor: &str) -> Self {
        Self { executor: executor.into(), ..Self::default() }
    }
}

/// An executor's account of an effect.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    /// Whether the effect worked.
    pub status: ReceiptStatus,
    /// The result's digest, if it has one.
    pub result_digest: Option<String>,
    /// What went wrong.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// What it really cost.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub costs: Vec<Money>,
}

impl Report {
    /// The effect worked. A result that JSON cannot hold exactly gets no digest, and is still a success.
    pub fn succeeded(result: &impl Serialize) -> Self {
        Self {
            status: ReceiptStatus::Succeeded,
            result_digest: digest::of_any(result),
            error: None,
            costs: Vec::new(),
        }
    }

    /// The effect did not work.
    pub fn failed(error: impl Display) -> Self {
        Self {
            status: ReceiptStatus::Failed,
            result_digest: None,
            error: Some(error.to_string()),
            costs: Vec::new(),
        }
    }

    /// Adds a cost.
    #[must_use]
    pub fn cost(mut self, amount_minor: u64, currency: &str) -> Self {
        self.costs.push(Money::new(amount_minor, currency));
        self
    }
}

/// An effect that has run. Each half can fail without the other.
#[derive(Debug)]
#[must_use]
pub struct Executed<T, E> {
    /// What the effect gave.
    pub result: Result<T, E>,
    /// If storing it failed, the effect has run all the same. Send it again with [`Caller::complete`].
    pub receipt: Result<Receipt>,
}

impl Caller {
    /// Asks the policy again and, if it allows, issues the action's lease.
    ///
    /// For the actor and holders of the permission `actions.execute`, as are the other steps here.
    pub async fn lease(&self, action_id: &str) -> Result<Lease> {
        self.step(Which::Action(action_id), &Issue).await
    }

    /// Asks the policy once more and spends the lease. The effect may run now, with the input of
    /// the action that this gives, and only if this call succeeds.
    pub async fn consume(&self, lease_id: &str, consume: impl Into<Consume>) -> Result<Action> {
        let claim = consume.into();
        check_executor(&claim.executor)?;
        let presented = claim.input.as_ref().map(|input| input_digest(Some(input))).transpose()?;
        let digests = presented.into_iter().chain(claim.input_digest).collect();
        self.step(Which::Lease(lease_id), &Spend { lease_id, executor: &claim.executor, digests }).await
    }

    /// Stores the receipt of a consumed lease. Sending the same report again gives the same receipt.
    pub async fn complete(&self, lease_id: &str, mut report: Report) -> Result<Receipt> {
        if report.status == ReceiptStatus::Succeeded && report.error.is_some() {
            return Err(Error::invalid("a receipt that `succeeded` has no `error`"));
        }
        if report.result_digest.as_ref().is_some_and(|text| !digest::is_digest(text)) {
            return Err(Error::invalid("`resultDigest` must be a SHA-256 digest in lower-case hex"));
        }
        if report.costs.len() > limits::LIST_ITEMS {
            return Err(Error::invalid(format!("a receipt has at most {} `costs`", limits::LIST_ITEMS)));
        }
        report.costs.iter().try_for_each(|cost| cost.check("costs"))?;
        // A receipt with half of its error is better than none.
        if let Some(error) = report.error.as_mut().filter(|error| error.len() > limits::TEXT_BYTES) {
            error.truncate(error.floor_char_boundary(limits::TEXT_BYTES));
            error.push_str(" [cut]");
        }
        self.step(Which::Lease(lease_id), &Complete { lease_id, report }).await
    }

    /// Leases and consumes an action, runs `effect` with its stored input, and stores the receipt.
    ///
    /// An error here means that the effect did not run.
    pub async fn execute<T: Serialize, E: Display, F: Future<Output = Result<T, E>>>(
        &self,
        action_id: &str,
        effect: impl FnOnce(Action) -> F,
    ) -> Result<Executed<T, E>> {
        let (lease, action) = self.step(Which::Action(action_id), &IssueAndSpend).await?;
        let result = effect(action).await;
        let report = result.as_ref().map_or_else(Report::failed, Report::succeeded);
        Ok(Executed { receipt: self.complete(&lease.lease_id, report).await, result })
    }
}

pub(super) fn check_executor(executor: &str) -> Result<()> {
    if executor.trim().is_empty() || executor.len() > limits::ID_BYTES {
        return Err(Error::invalid(format!(
            "`executor` names what runs the effect, in 1 to {} bytes",
            limits::ID_BYTES
        )));
    }
    Ok(())
}

impl Step<'_> {
    pub(super) fn check_may_execute(&self) -> Result<()> {
        let subject = self.caller.subject();
        if self.is_actor() || self.state.snapshot.has_permission(subject, EXECUTE, self.now) {
            return Ok(());
        }
        Err(forbidden(format!("`{subject}` is not the action's agent, and lacks the permission `{EXECUTE}`")))
    }

    /// The checks that need no policy, in the order that decides the error.
    fn check_may_run(&self) -> Result<()> {
        if let Some(rejection) = &self.progress.rejection {
            let message = format!("the action was rejected: {}", rejection.reason);
            return Err(self.refuse(Error::new(Code::Rejected, message)));
        }
        self.authority()?;
        self.lapse().map_or_else(|| self.check_binding(), |lapse| Err(self.refuse(lapse)))
    }

    /// Gives the budgets that the action is to be charged to.
    async fn check_allowed(&mut self) -> Result<Vec<Budget>> {
        if self.decide().await? {
            return self.affordable().await;
        }
        // A limit that it could never fit has its own code.
        self.budgets(&self.authority()?)?;
        Err(self.denied())
    }

    fn denied(&self) -> Error {
        let why = self.progress.decision.as_ref().and_then(Decision::message).unwrap_or_default();
        self.refuse(Error::new(Code::Denied, format!("the action is not allowed now: {why}")))
    }

    async fn check_may_lease(&mut self) -> Result<Vec<Budget>> {
        self.check_may_execute()?;
        if self.progress.started.is_some() {
            return Err(self.already_executed());
        }
        self.check_may_run()?;
        self.check_no_live_lease()?;
        self.check_allowed().await
    }

    pub(super) fn check_no_live_lease(&self) -> Result<()> {
        match self.progress.lease.as_ref().filter(|lease| lease.expires_at > self.now) {
            Some(live) => {
                let message = format!(
                    "the action has the live lease `{}`; consume it, or let it expire",
                    live.lease_id
                );
                Err(self.refuse(Error::new(Code::LeaseOutstanding, message)))
            }
            None => Ok(()),
        }
    }

    /// For an action that the latest decision allows.
    pub(super) fn issue_lease(&mut self, budgets: &[Budget]) -> Lease {
        let ends = [
            self.action.request.expires_at,
            self.progress.approval.as_ref().map(|approval| approval.approved_until),
            self.progress.decision.as_ref().and_then(|decision| decision.expires_at),
        ];
        let lease = Lease {
            lease_id: new_id("lease"),
            action_id: self.action.action_id.clone(),
            binding_digest: self.progress.binding_digest.clone(),
            issued_at: self.now,
            expires_at: ends
                .into_iter()
                .flatten()
                .fold(after(self.now, self.caller.node.lease_lifetime), Millis::min),
            maximum_uses: 1,
            consumed_at: None,
        };
        self.reserve(budgets, lease.expires_at);
        self.record("action.lease-issued", json!({"leaseId": lease.lease_id, "expiresAt": lease.expires_at}));
        (self.changed, self.new_lease, self.progress.lease) =
            (true, Some(lease.lease_id.clone()), Some(lease.clone()));
        lease
    }

    /// For an action with a live lease, which the latest decision allows.
    pub(super) fn mark_started(&mut self, executor: &str, budgets: &[Budget]) {
        self.hold(budgets);
        let lease_id = self.progress.lease.as_mut().map(|lease| {
            lease.consumed_at = Some(self.now);
            lease.lease_id.clone()
        });
        self.record("action.started", json!({"leaseId": lease_id, "executor": executor}));
        let deadline = after(self.now, self.caller.node.running_time);
        self.progress.started = Some(Started { executor: executor.into(), started_at: self.now, deadline });
        self.changed = true;
    }

    /// The action's lease, unless a later one has replaced the one with this id.
    pub(super) fn own_lease(&self, lease_id: &str) -> Option<&Lease> {
        self.progress.lease.as_ref().filter(|lease| lease.lease_id == lease_id)
    }
}

struct Issue;

impl Transition for Issue {
    type Output = Lease;
    const SCOPE: Scope = Scope::Execute;
    const GUARDS: bool = true;

    async fn run(&self, step: &mut Step<'_>) -> Result<Lease> {
        let budgets = step.check_may_lease().await?;
        Ok(step.issue_lease(&budgets))
    }
}

struct IssueAndSpend;

impl Transition for IssueAndSpend {
    type Output = (Lease, Action);
    const SCOPE: Scope = Scope::Execute;
    const GUARDS: bool = true;

    async fn run(&self, step: &mut Step<'_>) -> Result<Self::Output> {
        let (budgets, caller) = (step.check_may_lease().await?, step.caller);
        let lease = step.issue_lease(&budgets);
        step.mark_started(caller.subject().id(), &budgets);
        Ok((lease, step.action.clone()))
    }
}

struct Spend<'a> {
    lease_id: &'a str,
    executor: &'a str,
    /// Of the executor's own copy of the input.
    digests: Vec<String>,
}

impl Transition for Spend<'_> {
    type Output = Action;
    const SCOPE: Scope = Scope::Execute;
    const GUARDS: bool = true;

    async fn run(&self, step: &mut Step<'_>) -> Result<Action> {
        step.check_may_execute()?;
        let lease = step.own_lease(self.lease_id);
        if lease.is_some_and(|lease| lease.consumed_at.is_some()) {
            return Err(step.refuse(Error::new(Code::LeaseConsumed, "the lease has already been consumed")));
        }
        step.authority()?;
        if lease.is_none_or(|lease| lease.expires_at <= step.now) {
            return Err(step.refuse(Error::new(Code::LeaseExpired, "the lease has expired")));
        }
        step.check_may_run()?;
        if self.digests.iter().any(|digest| *digest != step.action.input_digest) {
            return Err(Error::new(
                Code::BindingMismatch,
                "the input presented is not the input that was requested",
            ));
        }
        let budgets = step.check_allowed().await?;
        step.mark_started(self.executor, &budgets);
        Ok(step.action.clone())
    }
}

struct Complete<'a> {
    lease_id: &'a str,
    report: Report,
}

impl Transition for Complete<'_> {
    type Output = Receipt;
    const SCOPE: Scope = Scope::Execute;

    async fn run(&self, step: &mut Step<'_>) -> Result<Receipt> {
        step.check_may_execute()?;
        let Some(started) = step.own_lease(self.lease_id).and(step.progress.started.as_ref()) else {
            return Err(Error::new(
                Code::LeaseNotConsumed,
                "the lease was never consumed, so there is nothing to report",
            ));
        };
        let Report { status, result_digest, error, costs } = self.report.clone();
        if let Some(first) = &step.progress.receipt {
            let same = (first.status, &first.result_digest, &first.error, &first.costs)
                == (status, &result_digest, &error, &costs);
            let differs = || {
                step.refuse(Error::new(Code::AlreadyCompleted, "the action already has a different receipt"))
            };
            return same.then(|| first.clone()).ok_or_else(differs);
        }
        let receipt = Receipt {
            receipt_id: new_id("rcpt"),
            action_id: step.action.action_id.clone(),
            lease_id: self.lease_id.into(),
            executor: started.executor.clone(),
            status,
            started_at: started.started_at,
            completed_at: step.now,
            overrun: is_overrun(&costs, step.action.request.spend.as_ref()),
            late: started.deadline <= step.now,
            result_digest,
            error,
            costs,
        };
        step.settle(&receipt.costs).await?;
        // The error is left out: it may well quote the input.
        step.record("action.completed", Receipt { error: None, ..receipt.clone() });
        (step.changed, step.progress.receipt) = (true, Some(receipt.clone()));
        Ok(receipt)
    }
}

fn is_overrun(costs: &[Money], spend: Option<&Money>) -> bool {
    let mut left = spend.map_or(0, |spend| spend.amount_minor);
    costs.iter().filter(|cost| cost.amount_minor > 0).any(|cost| {
        let covered = spend.is_some_and(|spend| spend.currency == cost.currency) && cost.amount_minor <= left;
        left = left.saturating_sub(cost.amount_minor);
        !covered
    })
}
