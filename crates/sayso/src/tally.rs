//! Decisions and verdicts, counted by the hour, so that no chart reads the history.
//!
//! A node counts in memory and adds to the store's counts every few seconds. A crash loses those
//! seconds: these are for a glance, and the audit log is the record.

use std::collections::BTreeMap;
use std::ops::AddAssign;
use std::sync::{Mutex, MutexGuard, PoisonError, Weak};
use std::time::Duration;

use foldhash::HashMap;
use sayso_policy::Outcome;
use serde::{Deserialize, Serialize};

use crate::metrics::Counter;
use crate::node::Node;
use crate::state::Org;
use crate::store::CountRow;
use crate::{Caller, Millis, Result};

/// The span of one count.
pub const HOUR: Millis = 3_600_000;
const STORE_EVERY: Duration = Duration::from_secs(5);

/// How many requests went each way.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counts {
    /// At their first decision.
    pub allowed: i64,
    /// At their first decision.
    pub asked: i64,
    /// At their first decision.
    pub denied: i64,
    /// By people.
    pub approved: i64,
    /// By people.
    pub rejected: i64,
}

impl Counts {
    pub(crate) fn of(outcome: Outcome) -> Self {
        let one = |wanted| i64::from(outcome == wanted);
        Self {
            allowed: one(Outcome::Allow),
            asked: one(Outcome::Ask),
            denied: one(Outcome::Deny),
            ..Self::default()
        }
    }

    /// Allowed, asked and denied together.
    pub fn decisions(&self) -> i64 {
        self.allowed + self.asked + self.denied
    }
}

impl AddAssign for Counts {
    fn add_assign(&mut self, more: Self) {
        self.allowed += more.allowed;
        self.asked += more.asked;
        self.denied += more.denied;
        self.approved += more.approved;
        self.rejected += more.rejected;
    }
}

impl std::iter::Sum for Counts {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        let mut sum = Self::default();
        all.for_each(|counts| sum += counts);
        sum
    }
}

/// What is counted.
#[derive(Clone, Copy, Debug)]
pub enum Counted<'a> {
    /// Every agent's actions and other requests.
    Actions,
    /// One agent's.
    Agent(&'a str),
    /// Evaluations, which leave no action behind.
    Evaluations,
}

impl Counted<'_> {
    fn key(self) -> String {
        match self {
            Self::Actions => "actions".into(),
            Self::Agent(id) => format!("agent {}", id.replace('\0', "")),
            Self::Evaluations => "evaluations".into(),
        }
    }
}

/// What one node has counted of one organization, and not yet stored.
#[derive(Default)]
pub(crate) struct Uncounted {
    pub(crate) evaluations: Counter,
    /// By key and hour.
    rest: Mutex<HashMap<(String, Millis), Counts>>,
    /// Held while counts are on their way, so that a reader does not miss them.
    storing: tokio::sync::Mutex<()>,
}

impl Uncounted {
    pub(crate) fn count(&self, agent: &str, at: Millis, counts: Counts) {
        self.add([Counted::Actions, Counted::Agent(agent)].map(|what| ((what.key(), hour_of(at)), counts)));
    }

    fn add(&self, more: impl IntoIterator<Item = ((String, Millis), Counts)>) {
        let mut rest = self.rest();
        more.into_iter().for_each(|(key, counts)| *rest.entry(key).or_default() += counts);
    }

    fn rest(&self) -> MutexGuard<'_, HashMap<(String, Millis), Counts>> {
        self.rest.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn gather_evaluations(&self, now: Millis) {
        let [allowed, asked, denied] = self.evaluations.take().map(u64::cast_signed);
        let counts = Counts { allowed, asked, denied, ..Counts::default() };
        self.add((counts.decisions() > 0).then(|| ((Counted::Evaluations.key(), hour_of(now)), counts)));
    }
}

fn hour_of(time: Millis) -> Millis {
    time - time.rem_euclid(HOUR)
}

pub(crate) async fn run(node: Weak<Node>) {
    loop {
        tokio::time::sleep(STORE_EVERY).await;
        let Some(node) = node.upgrade() else { return };
        node.store_counts().await;
    }
}

impl Node {
    pub(crate) async fn store_counts(&self) {
        for org in self.orgs.load_full().values() {
            if let Err(error) = self.store_counts_of(org).await {
                return tracing::debug!(%error, "counts could not be stored yet");
            }
        }
    }

    async fn store_counts_of(&self, Org { number, uncounted, .. }: &Org) -> Result<()> {
        let _storing = uncounted.storing.lock().await;
        uncounted.gather_evaluations(self.clock.now());
        // In order, so that two nodes never lock each other's rows crosswise.
        let taken: BTreeMap<_, _> = std::mem::take(&mut *uncounted.rest()).into_iter().collect();
        if taken.is_empty() {
            return Ok(());
        }
        let rows =
            taken.iter().map(|((key, hour), &counts)| CountRow { key: key.clone(), hour: *hour, counts });
        Ok(self.store.add_counts(*number, rows.collect()).await.inspect_err(|_| uncounted.add(taken))?)
    }
}

impl Caller {
    /// For each of these, its counts by the start of their hour, from the hour that holds `since`. For admins.
    pub async fn counts(&self, what: &[Counted<'_>], since: Millis) -> Result<Vec<BTreeMap<Millis, Counts>>> {
        self.require_admin()?;
        self.read_counts(what, since).await
    }

    pub(crate) async fn read_counts(
        &self,
        what: &[Counted<'_>],
        since: Millis,
    ) -> Result<Vec<BTreeMap<Millis, Counts>>> {
        let (uncounted, since) = (&self.org.uncounted, hour_of(since));
        let keys: Vec<_> = what.iter().map(|one| one.key()).collect();
        let mut found: HashMap<_, BTreeMap<Millis, Counts>> =
            keys.iter().map(|key| (key.clone(), BTreeMap::new())).collect();
        let _storing = uncounted.storing.lock().await;
        let stored = self.node.store.counts(self.org.number, found.keys().cloned().collect(), since).await?;
        uncounted.gather_evaluations(self.now());
        let rest = uncounted.rest();
        let unstored = rest.iter().map(|((key, hour), counts)| (key, *hour, *counts));
        for (key, hour, counts) in stored.iter().map(|row| (&row.key, row.hour, row.counts)).chain(unstored) {
            if let Some(hours) = found.get_mut(key).filter(|_| hour >= since) {
                *hours.entry(hour).or_default() += counts;
            }
        }
        Ok(keys.iter().map(|key| found.get(key).cloned().unwrap_or_default()).collect())
    }
}
