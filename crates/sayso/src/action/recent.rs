//! Actions that this node has just created and allowed, kept for their next step.
//!
//! That saves the step a read. It proves nothing: the step's write is still conditional on the
//! version, and a step that writes nothing reads the store after all.

use std::sync::{Mutex, MutexGuard, PoisonError};

use foldhash::HashMap;

use super::Action;
use super::step::{Progress, Which};

/// When this many are kept, those kept before them are forgotten.
const GENERATION: usize = 2048;
/// A larger action is not kept.
const LARGEST_BYTES: usize = 4096;

pub(super) struct Remembered {
    pub(super) action: Action,
    pub(super) progress: Progress,
    pub(super) version: i64,
}

/// By organization, and by the id that the next step will give: the lease's once there is one.
type Generation = HashMap<(i64, String), Box<Remembered>>;

#[derive(Default)]
pub(crate) struct Recent(Mutex<[Generation; 2]>);

impl Recent {
    pub(super) fn keep(&self, org: i64, remembered: Remembered, bytes: usize) {
        if bytes > LARGEST_BYTES {
            return;
        }
        let lease = remembered.progress.lease.as_ref();
        let key = (org, lease.map_or(&remembered.action.action_id, |lease| &lease.lease_id).clone());
        let [young, old] = &mut *self.generations();
        if young.len() >= GENERATION {
            *old = std::mem::take(young);
        }
        young.insert(key, Box::new(remembered));
    }

    pub(super) fn take(&self, org: i64, on: Which<'_>) -> Option<Remembered> {
        let (Which::Action(id) | Which::Lease(id)) = on else { return None };
        let key = (org, id.to_owned());
        let found = self.generations().iter_mut().find_map(|generation| generation.remove(&key))?;
        (found.progress.lease.is_some() == matches!(on, Which::Lease(_))).then_some(*found)
    }

    fn generations(&self) -> MutexGuard<'_, [Generation; 2]> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
