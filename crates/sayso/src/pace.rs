//! Sharing something scarce among callers, at no cost while nobody uses much of it.

use std::hash::BuildHasher;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use foldhash::HashMap;
use foldhash::quality::RandomState;

use crate::Caller;

/// Keeps a debt of time for each key. A debt is paid off by waiting, and a small one delays nothing.
#[derive(Debug)]
pub struct Pacer {
    slack: Duration,
    longest_delay: Duration,
    /// False only if no debt is over the slack.
    delays_any: AtomicBool,
    debts: Mutex<Debts>,
}

#[derive(Debug, Default)]
struct Debts {
    paid_at: HashMap<u64, Instant>,
    swept: Option<Instant>,
}

impl Pacer {
    /// A debt of up to `slack` delays nothing, and none delays for longer than `longest_delay`.
    pub fn new(slack: Duration, longest_delay: Duration) -> Self {
        Self { slack, longest_delay, delays_any: AtomicBool::new(false), debts: Mutex::default() }
    }

    /// Adds to a debt.
    pub fn charge(&self, key: u64, cost: Duration) {
        let (mut debts, now) = self.debts();
        let paid_at = debts.paid_at.entry(key).or_insert(now);
        let debt = paid_at.saturating_duration_since(now).saturating_add(cost);
        *paid_at = now + debt.min(self.slack + self.longest_delay);
        if debt > self.slack {
            self.delays_any.store(true, Ordering::Relaxed);
        }
    }

    /// Multiplies every debt.
    pub(crate) fn scale(&self, factor: f64) {
        let ((mut debts, now), most) = (self.debts(), self.slack + self.longest_delay);
        for paid_at in debts.paid_at.values_mut() {
            let debt = paid_at.saturating_duration_since(now).as_secs_f64() * factor;
            *paid_at = now + Duration::try_from_secs_f64(debt).map_or(most, |debt| debt.min(most));
        }
        self.review(&debts, now);
    }

    pub(crate) fn delays_any(&self) -> bool {
        self.delays_any.load(Ordering::Relaxed)
    }

    /// How many debts are over the slack.
    pub(crate) fn delayed(&self) -> usize {
        let (debts, now) = self.debts();
        self.review(&debts, now)
    }

    /// How long until a debt is small again, unless it is small now.
    pub fn delay(&self, key: u64) -> Option<Duration> {
        if !self.delays_any() {
            return None;
        }
        let (debts, now) = self.debts();
        debts.paid_at.get(&key)?.checked_duration_since(now + self.slack)
    }

    /// Waits until a debt is small.
    pub async fn turn(&self, key: u64) {
        while let Some(delay) = self.delay(key) {
            tokio::time::sleep(delay).await;
        }
    }

    fn debts(&self) -> (MutexGuard<'_, Debts>, Instant) {
        const SWEEP_EVERY: Duration = Duration::from_secs(1);
        let (mut debts, now) = (self.debts.lock().unwrap_or_else(PoisonError::into_inner), Instant::now());
        if debts.swept.is_none_or(|swept| swept + SWEEP_EVERY <= now) {
            debts.paid_at.retain(|_, paid_at| *paid_at > now);
            debts.swept = Some(now);
            self.review(&debts, now);
        }
        (debts, now)
    }

    fn review(&self, debts: &Debts, now: Instant) -> usize {
        let delayed = debts.paid_at.values().filter(|&&paid_at| paid_at > now + self.slack).count();
        self.delays_any.store(delayed > 0, Ordering::Relaxed);
        delayed
    }
}

impl Caller {
    /// Its key in a [`Pacer`]. Within one process, that is the same with whichever token it came.
    pub fn pace_key(&self) -> u64 {
        static HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::default);
        let subject = self.subject();
        HASHER.hash_one((self.org.number, subject.kind(), subject.id()))
    }
}
