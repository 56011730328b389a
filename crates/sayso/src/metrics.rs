//! Figures for an operator's dashboard. They name no organization, agent or resource.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use sayso_policy::Outcome;

use crate::Sayso;

/// One node's figures. Counts are since it started.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Metrics {
    /// Evaluations.
    pub evaluations: Outcomes,
    /// New actions, by their first decision.
    pub actions: Outcomes,
    /// Whether it may answer from memory for every organization.
    pub is_fresh: bool,
    /// The age of its proof of being current. Zero on a store of its own.
    pub lag: Duration,
    /// Audit entries that wait to be stored.
    pub audit_queue_bytes: usize,
    /// Whether the disk is nearly full.
    pub is_disk_nearly_full: bool,
    /// Callers who have stored all that they may in a day.
    pub held_back_callers: usize,
    /// Access tokens whose signature was checked, because the node had not seen them before.
    pub signature_checks: u64,
    /// Actions that wait for a person, on all nodes. `None` if the store did not say.
    pub waiting_approvals: Option<i64>,
}

/// Decisions by their result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Outcomes {
    /// Allowed.
    pub allow: u64,
    /// Needing approval.
    pub ask: u64,
    /// Denied.
    pub deny: u64,
}

#[derive(Default)]
pub(crate) struct Counters {
    pub(crate) evaluations: Counter,
    pub(crate) actions: Counter,
}

#[derive(Default)]
pub(crate) struct Counter([AtomicU64; 3]);

impl Counter {
    pub(crate) fn count(&self, outcome: Outcome) {
        let [allow, ask, deny] = &self.0;
        let counter = match outcome {
            Outcome::Allow => allow,
            Outcome::Ask => ask,
            Outcome::Deny => deny,
        };
        counter.fetch_add(1, Ordering::Relaxed);
    }

    /// Allows, asks and denies since it was last taken.
    pub(crate) fn take(&self) -> [u64; 3] {
        self.0.each_ref().map(|counter| counter.swap(0, Ordering::Relaxed))
    }

    fn read(&self) -> Outcomes {
        let [allow, ask, deny] = self.0.each_ref().map(|counter| counter.load(Ordering::Relaxed));
        Outcomes { allow, ask, deny }
    }
}

impl Sayso {
    /// This node's figures. They come even when the store is down, which is when they are wanted most.
    pub async fn metrics(&self) -> Metrics {
        let node = &self.node;
        let waiting =
            tokio::time::timeout(Duration::from_secs(1), node.store.count_waiting(node.clock.now())).await;
        let lags = node.follower.as_ref().map(|_| node.orgs.load_full());
        Metrics {
            evaluations: node.counters.evaluations.read(),
            actions: node.counters.actions.read(),
            is_fresh: node.check_all_fresh().is_ok(),
            lag: lags
                .and_then(|orgs| orgs.values().filter_map(|org| org.current.load().freshness.age()).max())
                .unwrap_or_default(),
            audit_queue_bytes: node.audit.bytes(),
            is_disk_nearly_full: node.rations.is_nearly_full(),
            held_back_callers: node.rations.spent(),
            signature_checks: node.oauth.verified.checks.load(Ordering::Relaxed),
            waiting_approvals: waiting.ok().and_then(Result::ok),
        }
    }
}
