//! What one agent may add to the store in a day, so that it cannot fill the disk for everyone.
//!
//! The ration is a part of what is free, so it shrinks as the disk fills, and always leaves most for
//! the others. Users have one only while the disk is nearly full. Verdicts, receipts, revocations and
//! an admin's changes are never held back.

use std::sync::Weak;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::{Duration, Instant};

use sayso_policy::Subject;

use crate::node::Node;
use crate::store::{Commit, Committed, Lines, Room};
use crate::{Caller, Code, Error, Pacer, Result, limits};

const LOOK_EVERY: Duration = Duration::from_millis(500);
const WARN_EVERY: Duration = Duration::from_secs(600);
const DAY: Duration = Duration::from_secs(24 * 3600);

pub(crate) struct Rations {
    /// The operator's own figure.
    chosen: Option<u64>,
    daily_bytes: AtomicU64,
    is_nearly_full: AtomicBool,
    /// A whole ration is a debt of one day.
    used: Pacer,
}

impl Rations {
    pub(crate) fn new(chosen: Option<u64>) -> Self {
        let (daily_bytes, is_nearly_full) = (limits::DAILY_BYTES.into(), false.into());
        let rations = Self { chosen, daily_bytes, is_nearly_full, used: Pacer::new(DAY, DAY) };
        rations.fit(None);
        rations
    }

    pub(crate) fn is_nearly_full(&self) -> bool {
        self.is_nearly_full.load(Ordering::Relaxed)
    }

    /// How many callers have used theirs up.
    pub(crate) fn spent(&self) -> usize {
        self.used.delayed()
    }

    fn fit(&self, room: Option<Room>) {
        let is_nearly_full =
            room.is_some_and(|Room { free, size }| free < limits::DISK_RESERVE_BYTES.min(size / 10));
        let part = room.map_or(limits::DAILY_BYTES, |room| room.free / limits::DISK_PARTS);
        let bytes = self.chosen.map_or(part, |chosen| if is_nearly_full { chosen.min(part) } else { chosen });
        let bytes = bytes.max(limits::LEAST_DAILY_BYTES);
        // What has been stored is now another part of a ration.
        self.used.scale(self.daily_bytes.swap(bytes, Ordering::Relaxed) as f64 / bytes as f64);
        match (self.is_nearly_full.swap(is_nearly_full, Ordering::Relaxed), is_nearly_full) {
            (false, true) => tracing::error!("the disk is nearly full, so each caller may store little"),
            (true, false) => tracing::info!("the disk has room again"),
            _ => {}
        }
    }
}

pub(crate) async fn run(node: Weak<Node>) {
    let mut warned = None::<Instant>;
    while let Some(node) = node.upgrade() {
        node.rations.fit(node.store.room().await);
        let callers = node.rations.spent();
        if callers > 0 && warned.is_none_or(|warned| warned.elapsed() > WARN_EVERY) {
            warned = Some(Instant::now());
            tracing::warn!(callers, "some callers have stored all that they may in a day, and are held back");
        }
        drop(node);
        tokio::time::sleep(LOOK_EVERY).await;
    }
}

impl Caller {
    /// Commits out of the caller's ration, even one that is used up.
    pub(crate) async fn commit(&self, commit: Commit) -> Result<Committed> {
        self.use_ration(commit.bytes());
        self.node.commit(commit).await
    }

    /// Notes entries that go to the audit queue.
    pub(crate) fn use_ration_for(&self, audit: &Lines) {
        self.use_ration(self.node.audit.when_packed(audit.bytes()));
    }

    fn has_ration(&self) -> bool {
        matches!(self.subject(), Subject::Agent(_)) || self.node.rations.is_nearly_full() || self.is_lent()
    }

    fn use_ration(&self, bytes: usize) {
        if self.has_ration() {
            let Rations { daily_bytes, used, .. } = &self.node.rations;
            let part = bytes as f64 / daily_bytes.load(Ordering::Relaxed) as f64;
            used.charge(self.pace_key(), DAY.mul_f64(part.min(2.0)));
        }
    }

    /// Fails if the caller has used up its ration.
    pub(crate) fn check_ration(&self) -> Result<()> {
        let Rations { daily_bytes, used, .. } = &self.node.rations;
        if used.delays_any() && self.has_ration() && used.delay(self.pace_key()).is_some() {
            let (subject, bytes) = (self.subject(), daily_bytes.load(Ordering::Relaxed));
            let why = if self.node.rations.is_nearly_full() { "the disk is nearly full, and " } else { "" };
            let message = format!("{why}`{subject}` has had its share of the store, {bytes} bytes a day");
            return Err(Error::new(Code::Unavailable, message));
        }
        Ok(())
    }

    /// Waits until the caller may add to the audit queue: that has room, and so has the caller's ration.
    pub(crate) async fn room_to_audit(&self) -> Result<()> {
        if self.check_ration().is_err() {
            let turn =
                tokio::time::timeout(limits::AUDIT_PATIENCE, self.node.rations.used.turn(self.pace_key()));
            Box::pin(turn).await.or_else(|_| self.check_ration())?;
        }
        self.node.audit.room().await
    }
}
