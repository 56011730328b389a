//! The time, which tests and hosts may supply.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

/// Unix milliseconds. Anything with an expiry is dead when `expiry <= now`.
pub type Millis = i64;

/// Tells the time. Any `Fn() -> Millis` is one.
pub trait Clock: Send + Sync + 'static {
    /// The time now.
    fn now(&self) -> Millis;
}

impl<F: Fn() -> Millis + Send + Sync + 'static> Clock for F {
    fn now(&self) -> Millis {
        self()
    }
}

/// The system's clock, which is the default.
#[derive(Clone, Copy, Debug)]
pub struct SystemClock;

impl Clock for SystemClock {
    fn now(&self) -> Millis {
        SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |elapsed| after(0, elapsed))
    }
}

pub(crate) fn after(start: Millis, span: Duration) -> Millis {
    start.saturating_add(span.as_millis().try_into().unwrap_or(Millis::MAX))
}
