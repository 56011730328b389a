//! How long ago a state was last proved to be current.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::{Duration, Instant};

use crate::clock::after;
use crate::{Clock, Millis, SystemClock, limits};

/// A node gives up a tenth early, so that clocks that run at slightly different rates cannot have it
/// answering after a writer has stopped waiting for it.
const SERVES_FOR: Duration = Duration::from_millis(limits::FRESHNESS.as_millis() as u64 * 9 / 10);

/// A time on two clocks. The monotonic one cannot be set back, and only the wall clock runs while
/// the machine is suspended, so a proof is as old as the worse of them says.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Moment {
    monotonic: Millis,
    wall: Millis,
}

impl Moment {
    pub(crate) fn now() -> Self {
        static START: LazyLock<Instant> = LazyLock::new(Instant::now);
        Self { monotonic: after(0, START.elapsed()), wall: SystemClock.now() }
    }

    pub(crate) fn elapsed(self) -> Duration {
        let now = Self::now();
        Duration::from_millis(
            (now.monotonic - self.monotonic).max(now.wall.saturating_sub(self.wall)).unsigned_abs(),
        )
    }
}

/// It is part of the state that it vouches for, so that no reader pairs a new proof with an old state.
pub(crate) struct Freshness {
    monotonic: AtomicI64,
    wall: AtomicI64,
}

const NEVER: Millis = -1;

impl Default for Freshness {
    fn default() -> Self {
        Self { monotonic: NEVER.into(), wall: NEVER.into() }
    }
}

impl Clone for Freshness {
    /// A copy of a state is made to be changed, and nothing is proved of it.
    fn clone(&self) -> Self {
        Self::default()
    }
}

impl Freshness {
    /// Records that the state has every change that was committed before `moment`.
    pub(crate) fn prove(&self, moment: Moment) {
        if self.monotonic.fetch_max(moment.monotonic, Ordering::SeqCst) <= moment.monotonic {
            self.wall.store(moment.wall, Ordering::SeqCst);
        }
    }

    /// A later state has all that an earlier one was proved to have.
    pub(crate) fn inherit(&self, earlier: &Self) {
        earlier.proved().into_iter().for_each(|moment| self.prove(moment));
    }

    pub(crate) fn age(&self) -> Option<Duration> {
        self.proved().map(Moment::elapsed)
    }

    pub(crate) fn holds(&self) -> bool {
        self.age().is_some_and(|age| age < SERVES_FOR)
    }

    fn proved(&self) -> Option<Moment> {
        let monotonic = self.monotonic.load(Ordering::SeqCst);
        (monotonic != NEVER).then(|| Moment { monotonic, wall: self.wall.load(Ordering::SeqCst) })
    }
}
