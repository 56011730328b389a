//! An agent's budget of calls in one UTC hour. The store counts them, so it holds across nodes and restarts.

use std::time::Duration;

use sayso_policy::Budget;
use schemars::JsonSchema;
use serde::Serialize;
use uuid::Uuid;

use crate::caller::Scope;
use crate::state::State;
use crate::store::{Charge, Commit, Committed, Lines, Write};
use crate::{Caller, Code, Error, HOUR, Result};

/// An agent's budget, and how much of it is used.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct BudgetStatus {
    /// The limits.
    #[serde(flatten)]
    pub budget: Budget,
    /// Counted only while there is a limit on them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub api_calls_this_hour: Option<i64>,
}

impl Caller {
    /// The calling agent's budget, if it has one.
    pub async fn budget(&self) -> Result<Option<BudgetStatus>> {
        let state = self.org.state();
        self.admit(&state, Scope::Evaluate)?;
        let Some(budget) = self.own_budget(&state).cloned() else { return Ok(None) };
        let keys = budget.max_api_calls_per_hour.map(|_| self.calls_key()).into_iter().collect();
        let usage = self.node.store.usage(self.org.number, keys, "", self.now()).await?;
        Ok(Some(BudgetStatus { budget, api_calls_this_hour: usage.first().map(|usage| usage.used) }))
    }

    /// Counts one call of an admitted caller, or refuses it. With no budget of calls, it costs nothing.
    pub(crate) async fn count_call(&self, state: &State) -> Result<()> {
        let Some(cap) = self.own_budget(state).and_then(|budget| budget.max_api_calls_per_hour) else {
            return Ok(());
        };
        let now = self.now();
        let left = HOUR - now.rem_euclid(HOUR);
        let charge = Charge { key: self.calls_key(), amount: 1, frees_at: now + left, cap: Some(cap.into()) };
        let write = Some(Write::Charge { entry: Uuid::new_v4().simple().to_string(), charge, now });
        let commit = Commit { org: self.org.number, assumes: None, write, audit: Lines::default() };
        if self.node.commit(commit).await? == Committed::Done {
            return Ok(());
        }
        let message = format!("`{}` has made its {cap} calls of this hour", self.subject());
        Err(Error::new(Code::BudgetExceeded, message)
            .with_retry_after(Duration::from_millis(left.unsigned_abs())))
    }

    fn own_budget<'a>(&self, state: &'a State) -> Option<&'a Budget> {
        self.own_agent(state)?.budget_policy.as_deref()
    }

    fn calls_key(&self) -> String {
        format!("calls {}", self.subject().id())
    }
}
