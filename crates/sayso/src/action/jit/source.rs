//! Tasks, their requests and their tokens, for the control plane.

use async_trait::async_trait;

use super::TaskStatus;
use super::task::End;
use crate::action::step::{Step, Which};
use crate::control::count_changed;
use crate::{BoxError, Caller, ControlItem, ControlSource, ItemStatus, JitStatus, Kind, Result};

pub(crate) struct Tasks;

#[async_trait]
impl ControlSource for Tasks {
    fn name(&self) -> &str {
        "tasks"
    }

    async fn inventory(&self, admin: &Caller, agent: &str) -> Result<Vec<ControlItem>, BoxError> {
        let mut items = Vec::new();
        for mut step in held(admin, agent).await? {
            items.extend(step.item().await?);
        }
        Ok(items)
    }

    async fn revoke(&self, admin: &Caller, agent: &str, _: &str) -> Result<usize, BoxError> {
        let mut held: Vec<_> = held(admin, agent)
            .await?
            .into_iter()
            .map(|step| (step.action.kind(), step.action.action_id))
            .collect();
        // Tasks first: a token is dead as soon as its task is.
        held.sort_by_key(|(kind, _)| *kind != Kind::Task);
        Ok(count_changed(held.into_iter().map(|(kind, id)| end(admin.clone(), kind, id)).collect()).await?)
    }
}

async fn held<'a>(admin: &'a Caller, agent: &str) -> Result<Vec<Step<'a>>> {
    admin
        .open_records(Some(agent), |step| {
            Ok((step.is_open() && step.action.kind().is_of_task()).then_some(step))
        })
        .await
}

async fn end(admin: Caller, kind: Kind, id: String) -> Result<bool> {
    match kind {
        Kind::Task => {
            Ok(admin.step(Which::Action(&id), &End(TaskStatus::Revoked)).await?.status == TaskStatus::Revoked)
        }
        _ => admin.cancel(&id).await,
    }
}

impl Step<'_> {
    async fn item(&mut self) -> Result<Option<ControlItem>> {
        let id = self.action.action_id.clone();
        if self.action.kind() == Kind::Task {
            let task = self.describe_task().await?;
            let status =
                if task.status == TaskStatus::Active { ItemStatus::Active } else { ItemStatus::Revoked };
            return Ok(Some(ControlItem {
                expires_at: Some(task.expires_at),
                ..ControlItem::new(&id, "task", status)
            }));
        }
        self.refresh().await?;
        let state = self.jit_state()?;
        let (kind, status) = match (state.status, self.token()) {
            (JitStatus::Pending, _) => ("approval", ItemStatus::Pending),
            (JitStatus::Approved, None) => ("approval", ItemStatus::Active),
            (JitStatus::Approved, Some(_)) => ("jit_token", ItemStatus::Active),
            (_, Some(_)) => ("jit_token", ItemStatus::Revoked),
            (_, None) => return Ok(None),
        };
        Ok(Some(ControlItem {
            expires_at: state
                .waits_until
                .or(self.token().map(|token| token.expires_at))
                .or(self.jit_deadline()),
            metadata: [("taskId".into(), state.task_id.into())].into_iter().collect(),
            ..ControlItem::new(&id, kind, status)
        }))
    }
}
