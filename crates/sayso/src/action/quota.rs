//! What one agent may pile up: requests that wait for people, and large inputs.
//!
//! Both are charges in the step's own commit, so they hold across nodes. A small action that waits
//! for nobody makes neither.

use std::time::Duration;

use sayso_policy::Subject;

use super::Purpose;
use super::step::Step;
use crate::clock::after;
use crate::store::Charge;
use crate::{Code, Error, Result, limits};

const DAY: Duration = Duration::from_secs(24 * 3600);

impl Step<'_> {
    /// Its place among those that wait, when it takes one or gives it up.
    ///
    /// Only a verdict frees it at once. Otherwise brief or withdrawn requests could send notices without end.
    pub(super) fn waiting_charge(&self) -> Option<Charge> {
        let is_decided = self.progress.approval.is_some() || self.progress.rejection.is_some();
        let at_least = after(self.now, limits::WAITING_AT_LEAST);
        let (amount, frees_at) = match (self.awaited, self.waits_until()) {
            (false, Some(until)) => (1, until.max(at_least)),
            (true, None) if is_decided => (0, self.now),
            (true, None) if self.progress.cancelled || self.lapse().is_none() => (1, at_least),
            _ => return None,
        };
        // An old action that begins to wait because a person looked at it is not the agent's doing.
        let is_its_doing = self.stored.is_none() || matches!(self.caller.subject(), Subject::Agent(_));
        let cap = (is_its_doing && !self.awaited).then_some(limits::WAITING);
        Some(Charge { key: format!("waiting {}", self.asker()), amount, frees_at, cap })
    }

    /// For a new record of this size.
    pub(super) fn size_charge(&self, bytes: usize) -> Option<Charge> {
        (bytes > limits::SMALL_ACTION_BYTES).then(|| Charge {
            key: format!("stored {}", self.asker()),
            amount: bytes as i64,
            frees_at: after(self.now, DAY),
            cap: Some(limits::DAILY_ACTION_BYTES),
        })
    }

    /// Fails if the record does not fit. The commit is what tests that, so this is for after one failed.
    pub(super) async fn check_quotas(&self) -> Result<()> {
        let asker = self.asker();
        let bytes = if self.stored.is_none() { self.action.stored_form()?.len() } else { 0 };
        let waits = format!(
            "`{asker}` already has {} requests that wait for a person, or lately did",
            limits::WAITING
        );
        let large = format!(
            "`{asker}` may store {} bytes of actions larger than {} bytes in 24 hours",
            limits::DAILY_ACTION_BYTES,
            limits::SMALL_ACTION_BYTES
        );
        for (charge, message) in [(self.waiting_charge(), waits), (self.size_charge(bytes), large)] {
            let Some(Charge { key, amount, cap: Some(cap), .. }) = charge else { continue };
            let usage = self.usage(vec![key]).await?.pop().unwrap_or_default();
            if usage.used.saturating_add(amount) > cap {
                return Err(Error::new(Code::LimitExceeded, message));
            }
        }
        Ok(())
    }

    fn asker(&self) -> String {
        match self.action.purpose.as_deref() {
            Some(Purpose::AccessRequest(access)) => access.submitted_by.clone(),
            _ => format!("agent:{}", self.action.actor.agent_id),
        }
    }
}
