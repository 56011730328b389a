//! Actions that this node has just created and allowed, kept for their next step.
//!
//! That saves the step a read. It proves nothing: the step's write is still conditional on the
//! version, and a step that writes nothing reads the store after all.

use std::sync::{Mutex, MutexGuard, PoisonError};

use foldhash::HashMap;

use super::Action;
use super::progress::Progress;
use super::step::Which;

/// When this many are kept, or this many bytes of them, those kept before them are forgotten.
const GENERATION: usize = 2048;
const GENERATION_BYTES: usize = 2 << 20;
/// A larger action is not kept.
const LARGEST_BYTES: usize = 1 << 20;

pub(super) struct Remembered {
    pub(super) action: Action,
    pub(super) progress: Progress,
    pub(super) version: i64,
    /// The action's [`footprint`](sayso_policy::json::footprint).
    pub(super) bytes: usize,
}

#[derive(Default)]
struct Generation {
    /// By organization, and by the id that the next step will give: the lease's once there is one.
    kept: HashMap<(i64, String), Box<Remembered>>,
    bytes: usize,
}

#[derive(Default)]
pub(crate) struct Recent(Mutex<[Generation; 2]>);

impl Recent {
    pub(super) fn keep(&self, org: i64, remembered: Remembered) {
        if remembered.bytes > LARGEST_BYTES {
            return;
        }
        let lease = remembered.progress.lease.as_ref();
        let key = (org, lease.map_or(&remembered.action.action_id, |lease| &lease.lease_id).clone());
        // Declared first, so that it is freed after the lock is.
        let _forgotten;
        let [young, old] = &mut *self.generations();
        if young.kept.len() >= GENERATION || young.bytes >= GENERATION_BYTES {
            _forgotten = std::mem::replace(old, std::mem::take(young));
        }
        young.bytes += remembered.bytes;
        young.kept.insert(key, Box::new(remembered));
    }

    pub(super) fn take(&self, org: i64, on: Which<'_>) -> Option<Remembered> {
        let (Which::Action(id) | Which::Lease(id)) = on else { return None };
        let key = (org, id.to_owned());
        let found = self.generations().iter_mut().find_map(|generation| {
            generation.kept.remove(&key).inspect(|found| generation.bytes -= found.bytes)
        })?;
        (found.progress.lease.is_some() == matches!(on, Which::Lease(_))).then_some(*found)
    }

    fn generations(&self) -> MutexGuard<'_, [Generation; 2]> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
