//! The last of the disk is rationed, so that whoever filled the rest cannot stop everyone.
//!
//! Verdicts, receipts, revocations and an admin's changes are never held back.

use std::sync::Weak;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use crate::node::Node;
use crate::{Caller, Code, Error, Pacer, Result, limits};

const LOOK_EVERY: Duration = Duration::from_millis(500);
const LONGEST_DELAY: Duration = Duration::from_secs(3600);

pub(crate) struct Rations {
    in_force: AtomicBool,
    used: Pacer,
}

impl Default for Rations {
    fn default() -> Self {
        Self { in_force: AtomicBool::new(false), used: Pacer::new(limits::RATION_RENEWAL, LONGEST_DELAY) }
    }
}

pub(crate) async fn run(node: Weak<Node>) {
    loop {
        tokio::time::sleep(LOOK_EVERY).await;
        let Some(node) = node.upgrade() else { return };
        let is_nearly_full = node.store.is_nearly_full().await;
        match (node.rations.in_force.swap(is_nearly_full, Ordering::Relaxed), is_nearly_full) {
            (false, true) => {
                tracing::error!("the disk is nearly full, so what each caller may store is rationed")
            }
            (true, false) => tracing::info!("the disk has room again"),
            _ => {}
        }
    }
}

impl Rations {
    pub(crate) fn are_in_force(&self) -> bool {
        self.in_force.load(Ordering::Relaxed)
    }
}

impl Caller {
    /// Notes that this many bytes are to be stored for the caller.
    pub(crate) fn use_ration(&self, bytes: usize) {
        if self.node.rations.are_in_force() {
            let cost = (limits::RATION_RENEWAL / limits::RATION_BYTES)
                .saturating_mul(bytes.try_into().unwrap_or(u32::MAX));
            self.node.rations.used.charge(self.pace_key(), cost);
        }
    }

    /// Fails if the disk is nearly full and the caller has had its share.
    pub(crate) fn check_ration(&self) -> Result<()> {
        let rations = &self.node.rations;
        if rations.are_in_force() && rations.used.delay(self.pace_key()).is_some() {
            let message =
                format!("the disk is nearly full, and `{}` has had its share of it", self.subject());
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
