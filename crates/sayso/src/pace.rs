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
    has_debts: AtomicBool,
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
        Self { slack, longest_delay, has_debts: AtomicBool::new(false), debts: Mutex::default() }
    }

    /// Adds to a debt.
    pub fn charge(&self, key: u64, cost: Duration) {
        let (mut debts, now) = self.debts();
        let paid_at = debts.paid_at.entry(key).or_insert(now);
        let debt = paid_at.saturating_duration_since(now).saturating_add(cost);
        *paid_at = now + debt.min(self.slack + self.longest_delay);
        self.has_debts.store(true, Ordering::Relaxed);
    }

    /// How long until a debt is small again, unless it is small now.
    pub fn delay(&self, key: u64) -> Option<Duration> {
        if !self.has_debts.load(Ordering::Relaxed) {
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
            self.has_debts.store(!debts.paid_at.is_empty(), Ordering::Relaxed);
        }
        (debts, now)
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
