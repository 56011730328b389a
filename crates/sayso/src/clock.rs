//! The time, which tests and hosts may supply.

use std::sync::atomic::{AtomicBool, AtomicI64, Ordering};
use std::sync::{Mutex, PoisonError, Weak};
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use crate::node::Node;
use crate::store::{AuditQuery, Store};
use crate::{Code, Error, Result, limits};

/// How often an idle node reads its clock, and so the most that it can lose when that is set back.
const TICK: Duration = Duration::from_millis(500);

/// Unix milliseconds. Anything with an expiry is dead when `expiry <= now`.
pub type Millis = i64;

/// Tells the time. Any `Fn() -> Millis` is one.
pub trait Clock: Send + Sync + 'static {
    /// The time now.
    fn now(&self) -> Millis;

    /// The time since any fixed moment, by a timer that nobody sets and that runs while the machine
    /// sleeps. With it, a clock that is wrongly set far ahead is told from the passing of time.
    fn uptime(&self) -> Option<Duration> {
        None
    }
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

    #[cfg(any(target_os = "linux", target_os = "macos"))]
    fn uptime(&self) -> Option<Duration> {
        #[cfg(target_os = "linux")]
        use rustix::time::ClockId::Boottime as Timer;
        #[cfg(target_os = "macos")]
        use rustix::time::ClockId::Monotonic as Timer;
        rustix::time::clock_gettime(Timer).try_into().ok()
    }
}

pub(crate) fn after(start: Millis, span: Duration) -> Millis {
    start.saturating_add(span.as_millis().try_into().unwrap_or(Millis::MAX))
}

/// A clock that never goes back, so that nothing expired comes back to life.
///
/// While its source is behind, it counts on by itself, a little slowly, until the source has caught up.
/// That would take years after a leap far ahead, so such a leap is doubted at first: nothing is
/// answered or stored, and if the source comes back, it leaves no trace.
pub(crate) struct Steady {
    pub(crate) source: Box<dyn Clock>,
    latest: AtomicI64,
    counting: Mutex<Option<Counting>>,
    /// The last time that was believed at a tick, with its [`Clock::uptime`].
    believed: Mutex<Option<(Millis, Duration)>>,
    is_doubted: AtomicBool,
}

struct Counting {
    since: Instant,
    from: Millis,
    reached: Millis,
}

impl Steady {
    /// Fails if the source is far behind the latest record, since one of the two is then wrong.
    pub(crate) fn new(source: Box<dyn Clock>, latest_record: Option<Millis>) -> Result<Self> {
        let (now, latest) = (source.now(), latest_record.unwrap_or(Millis::MIN));
        if after(now, limits::CLOCK_BEHIND) < latest {
            let [now, latest] =
                [now, latest].map(|at| jiff::Timestamp::from_millisecond(at).unwrap_or_default());
            let message = format!("the clock reads {now:.0}, and the store has a record from {latest:.0}");
            return Err(Error::new(Code::ClockBehind, message));
        }
        let (counting, believed, is_doubted) = Default::default();
        let steady = Self { source, latest: latest.into(), counting, believed, is_doubted };
        steady.tick();
        Ok(steady)
    }

    /// Fails while a leap is doubted.
    pub(crate) fn check(&self) -> Result<()> {
        let message = "the server's clock has leapt far ahead; set it right, or if it is, restart sayso";
        if self.is_doubted.load(Ordering::Acquire) {
            Err(Error::new(Code::Unavailable, message))
        } else {
            Ok(())
        }
    }

    pub(crate) fn now(&self) -> Millis {
        let latest = self.latest.load(Ordering::Acquire);
        match self.source.now() {
            now if now == latest => now,
            now if now > after(latest, limits::CLOCK_LEAP) && self.doubts(now) => now,
            now if now > latest => self.latest.fetch_max(now, Ordering::AcqRel).max(now),
            behind => self.count_on(behind),
        }
    }

    fn tick(&self) {
        let (now, uptime) = (self.now(), self.source.uptime());
        let mut believed = self.believed.lock().unwrap_or_else(PoisonError::into_inner);
        if now <= self.latest.load(Ordering::Acquire) {
            *believed = uptime.map(|uptime| (now, uptime));
            self.is_doubted.store(false, Ordering::Release);
        }
    }

    #[cold]
    fn doubts(&self, now: Millis) -> bool {
        let believed = self.believed.lock().unwrap_or_else(PoisonError::into_inner);
        let Some(((then, earlier), uptime)) = believed.zip(self.source.uptime()) else { return false };
        let passed = uptime.saturating_sub(earlier);
        let doubts = passed < limits::CLOCK_DOUBT && now > after(then, passed + limits::CLOCK_LEAP);
        if !self.is_doubted.swap(doubts, Ordering::AcqRel) && doubts {
            let days = now.abs_diff(then) / 86_400_000;
            tracing::error!(
                days,
                "the clock has leapt ahead; nothing is answered until it is back, or for an hour"
            );
        }
        doubts
    }

    #[cold]
    fn count_on(&self, behind: Millis) -> Millis {
        let mut counting = self.counting.lock().unwrap_or_else(PoisonError::into_inner);
        let latest = self.latest.load(Ordering::Acquire);
        counting.take_if(|counting| counting.reached != latest);
        let counting = counting.get_or_insert_with(|| {
            let seconds = latest.abs_diff(behind) / 1000;
            if seconds > 0 {
                tracing::error!(seconds, "the clock has gone back; sayso counts on from the later time");
            }
            Counting { since: Instant::now(), from: latest, reached: latest }
        });
        counting.reached = after(counting.from, counting.since.elapsed().saturating_mul(31) / 32);
        self.latest.fetch_max(counting.reached, Ordering::AcqRel).max(counting.reached)
    }
}

pub(crate) async fn tick(node: Weak<Node>) {
    while node.upgrade().map(|node| node.clock.tick()).is_some() {
        tokio::time::sleep(TICK).await;
    }
}

/// The time of the last thing that the store's audit logs have.
pub(crate) async fn latest_record(store: &dyn Store) -> Result<Option<Millis>> {
    let mut latest = None;
    for (organization, _) in store.organizations().await? {
        let last = store.audit(organization.number, AuditQuery::Before(i64::MAX), 1).await?.pop();
        let intact = last.filter(|block| block.link == block.expected_link());
        latest = latest.max(intact.and_then(|block| block.parts().map(|(newest, ..)| newest)));
    }
    Ok(latest)
}
