//! Whether a task is still active, and what it has done so far. One read of the ledger tells.

use serde_json::json;

use crate::action::step::Step;
use crate::clock::after;
use crate::store::Charge;
use crate::{Code, Error, Result, TaskPurpose, limits};

/// Denials that suspend a task and all that share its root.
const SUSPENDING: i64 = 3;

#[derive(Clone, Copy)]
pub(super) struct TaskLedger {
    /// It, or a task above it, has been ended.
    pub(super) is_ended: bool,
    /// Of all the tasks that share its root.
    pub(super) denials: i64,
    /// Its own, as far as they change a score.
    pub(super) requests: i64,
}

impl TaskLedger {
    pub(super) fn is_suspended(self) -> bool {
        self.denials >= SUSPENDING
    }

    pub(super) fn check(self) -> Result<()> {
        match self {
            _ if self.is_suspended() => Err(not_active("the task is suspended, after three denials")),
            Self { is_ended: true, .. } => Err(not_active("the task has ended")),
            _ => Ok(()),
        }
    }
}

pub(super) fn not_active(why: &'static str) -> Error {
    Error::new(Code::TaskNotActive, why)
}

pub(super) fn ended_key(task: &str) -> String {
    format!("task ended {task}")
}

pub(super) fn requests_key(task: &str) -> String {
    format!("task requests {task}")
}

fn root<'a>(id: &'a str, task: &'a TaskPurpose) -> &'a str {
    task.ancestors.first().map_or(id, String::as_str)
}

fn denials_key(root: &str) -> String {
    format!("task denials {root}")
}

impl Step<'_> {
    pub(super) async fn task_ledger(&self, id: &str, task: &TaskPurpose) -> Result<TaskLedger> {
        let line = task.ancestors.iter().map(String::as_str).chain([id]);
        let keys = [denials_key(root(id, task)), requests_key(id)].into_iter().chain(line.map(ended_key));
        let usage = self.usage(keys.collect()).await?;
        let mut totals = usage.iter().map(|usage| usage.used + usage.own);
        let (denials, requests) = (totals.next().unwrap_or(SUSPENDING), totals.next().unwrap_or_default());
        Ok(TaskLedger { denials, requests, is_ended: totals.any(|ended| ended > 0) })
    }

    /// For a task or one of its requests, each of which expires with the task.
    pub(super) fn check_task_time(&self) -> Result<()> {
        match self.action.request.expires_at.is_some_and(|end| end <= self.now) {
            true => Err(not_active("the task has expired")),
            false => Ok(()),
        }
    }

    /// Adds one under `key` for longer than any present task can live. Past `cap`, the step is run again.
    pub(super) fn count(&mut self, key: String, cap: Option<i64>) {
        self.charges.push(Charge { key, amount: 1, frees_at: after(self.now, limits::TASK * 2), cap });
    }

    /// Counts this request's denial. The cap makes racing denials take turns, so just one is the third.
    pub(super) fn count_denial(&mut self, TaskLedger { denials, .. }: TaskLedger) -> Result<()> {
        let jit = self.jit()?;
        let root = root(&jit.task_id, &jit.task).to_owned();
        self.count(denials_key(&root), Some(denials + 1));
        if denials + 1 == SUSPENDING {
            self.record("jit.task_suspended", json!({"root_task_id": root, "denials": SUSPENDING}));
        }
        Ok(())
    }
}
