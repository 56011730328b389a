//! Forgetting actions that are over: first their inputs, and later all the rest.

use std::collections::HashSet;
use std::sync::Arc;

use super::Status;
use super::step::Step;
use crate::state::rows::encode;
use crate::store::{ActionQuery, ActionRow, Purge};
use crate::{Caller, Millis, Result, clock, limits};

/// Actions read from the store at a time. Each may be megabytes.
const AT_ONCE: usize = 64;
const CLOSED_AT_ONCE: usize = 1000;

impl Caller {
    /// Drops the inputs of the actions past the sequence `after` that were over by `cutoff`, and moves
    /// `after` on. Gives how many.
    pub(crate) async fn expire_inputs(&self, after: &mut i64, cutoff: Millis) -> Result<u64> {
        let stripped = |mut step: Step<'_>| {
            if std::mem::replace(&mut step.action.input_expired, true) {
                return Ok(None);
            }
            step.action.request.input = None;
            let text = encode(&step.action)?;
            Ok(Some((step.action.action_id, text)))
        };
        self.purge_over(after, cutoff, stripped, Purge::Inputs).await
    }

    /// Marks as over the records that had run out by `cutoff`, so that kills and inventories stop reading them.
    pub(crate) async fn close_lapsed(&self, cutoff: Millis) -> Result<()> {
        let lapsed = |mut step: Step<'_>| {
            step.now = cutoff;
            Ok((step.status() == Status::Expired).then_some(step.action.action_id))
        };
        for ids in self.open_records(None, lapsed).await?.chunks(CLOSED_AT_ONCE) {
            self.node.store.purge(self.org.number, Purge::Lapsed(ids.into())).await?;
        }
        Ok(())
    }

    /// Deletes the actions that were over by `cutoff`. Gives how many.
    pub(crate) async fn expire_actions(&self, after: &mut i64, cutoff: Millis) -> Result<u64> {
        let ledgers: HashSet<_> = self.org.state().grants.values().map(|grant| grant.ledger_key()).collect();
        // While it has its input, a denied action can be requested again, and come to run meanwhile.
        let id = |step: Step<'_>| {
            Ok((step.action.input_expired && !step.still_counts(&ledgers)).then_some(step.action.action_id))
        };
        self.purge_over(after, cutoff, id, Purge::Actions).await
    }

    async fn purge_over<T>(
        &self,
        after: &mut i64,
        cutoff: Millis,
        pick: impl Fn(Step<'_>) -> Result<Option<T>>,
        purge: fn(Vec<T>) -> Purge,
    ) -> Result<u64> {
        let (store, org, mut count) = (&self.node.store, self.org.number, 0);
        loop {
            let rows = store.actions(org, ActionQuery::After(*after), AT_ONCE).await?;
            let (state, mut picked, mut is_last) =
                (self.org.state(), Vec::new(), ActionRow::are_last(&rows, AT_ONCE));
            for row in &rows {
                match Step::stored(self, Arc::clone(&state), row) {
                    Ok(step) if step.action.created_at > cutoff => {
                        is_last = true;
                        break;
                    }
                    Ok(step) if step.is_open() && !step.is_given_up() || step.last_moved() > cutoff => {}
                    Ok(step) => picked.extend(pick(step)?),
                    Err(_) => tracing::error!(row.sequence, "a stored action cannot be read, and is kept"),
                }
                *after = row.sequence;
            }
            if !picked.is_empty() {
                count += picked.len() as u64;
                store.purge(org, purge(picked)).await?;
            }
            if is_last {
                return Ok(count);
            }
        }
    }
}

impl Step<'_> {
    /// Whether it ran so long ago that no receipt is expected any more.
    fn is_given_up(&self) -> bool {
        self.progress
            .started
            .as_ref()
            .is_some_and(|started| clock::after(started.deadline, limits::UNUSED) <= self.now)
    }

    fn last_moved(&self) -> Millis {
        let progress = &self.progress;
        let times = [
            progress.decision.as_ref().map(|decision| decision.evaluated_at),
            progress.rejection.as_ref().map(|rejection| rejection.rejected_at),
            progress.receipt.as_ref().map(|receipt| receipt.completed_at),
        ];
        times.into_iter().flatten().fold(self.action.created_at, Millis::max)
    }
}
