//! An agent's actions that are not over: for inventories, for kills, and for telling what is still running.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use serde_json::json;

use super::step::{Step, Transition, Which};
use super::{ActionState, Kind};
use crate::caller::Scope;
use crate::store::{ActionQuery, ActionRow};
use crate::{Caller, Grant, Result};

/// Actions read from the store at a time.
const AT_ONCE: usize = 200;

impl Caller {
    /// Without their inputs, and without tasks and their requests. The caller's right to see them is
    /// not checked here.
    pub(crate) async fn open_actions(&self, agent: Option<&str>) -> Result<Vec<ActionState>> {
        let view = |mut step: Step<'_>| {
            step.action.request.input = None;
            (step.is_open() && !step.action.kind().is_of_task()).then(|| step.view()).transpose()
        };
        self.open_records(agent, view).await
    }

    /// What `pick` makes of each record that was open when it was last written.
    pub(super) async fn open_records<'a, T>(
        &'a self,
        agent: Option<&str>,
        pick: impl Fn(Step<'a>) -> Result<Option<T>>,
    ) -> Result<Vec<T>> {
        // An admin's kill waits for no listing.
        let _turn = if self.is_admin(&self.org.state()) { None } else { self.turn_to_list().await };
        let (state, mut open, mut sequence) = (self.org.state(), Vec::new(), i64::MAX);
        loop {
            let query = ActionQuery::Open { sequence, agent: agent.map(Into::into) };
            let rows = self.node.store.actions(self.org.number, query, AT_ONCE).await?;
            for row in &rows {
                open.extend(pick(Step::stored(self, Arc::clone(&state), row)?)?);
                sequence = row.sequence;
            }
            if ActionRow::are_last(&rows, AT_ONCE) {
                return Ok(open);
            }
        }
    }

    /// The ids of the actions under these grants that are consumed and have no receipt.
    pub(crate) async fn running_under(&self, grants: impl Iterator<Item = &Grant>) -> Result<Vec<String>> {
        let (agents, ids): (BTreeSet<_>, HashSet<_>) =
            grants.map(|grant| (&grant.subject_agent_id, &grant.delegation_id)).unzip();
        let mut running = Vec::new();
        for agent in agents {
            let mut open = self.open_actions(Some(agent)).await?;
            open.retain(|one| {
                one.started.is_some()
                    && one.action.actor.delegation_id.as_ref().is_some_and(|id| ids.contains(id))
            });
            running.extend(open.into_iter().map(|one| one.action.action_id));
        }
        Ok(running)
    }

    /// Ends an action that has not been consumed, for good. Gives whether that changed it.
    pub(crate) async fn cancel(&self, action_id: &str) -> Result<bool> {
        self.step(Which::Action(action_id), &Cancel).await
    }
}

struct Cancel;

impl Transition for Cancel {
    type Output = bool;
    const SCOPE: Scope = Scope::Admin;
    const KINDS: fn(Kind) -> bool = Kind::has_verdict;

    async fn run(&self, step: &mut Step<'_>) -> Result<bool> {
        if !step.is_open() || step.progress.started.is_some() {
            return Ok(false);
        }
        step.cancel().await.map(|()| true)
    }
}

impl Step<'_> {
    pub(super) async fn cancel(&mut self) -> Result<()> {
        self.progress.cancelled = true;
        self.progress.decision = Some(self.decision(&self.ruling().await?));
        if let Some(lease) = self.progress.lease.as_mut() {
            lease.expires_at = lease.expires_at.min(self.now);
        }
        self.release();
        self.changed = true;
        self.record("action.cancelled", json!({}));
        Ok(())
    }
}
