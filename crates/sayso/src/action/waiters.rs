//! Wakes those who wait on an action when this node moves it on.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::{Mutex, MutexGuard, PoisonError};

use tokio::sync::watch;

type Key = (i64, String);

#[derive(Default)]
pub(crate) struct Waiters(Mutex<HashMap<Key, watch::Sender<()>>>);

pub(super) struct Subscription<'a> {
    waiters: &'a Waiters,
    key: Key,
    changes: Option<watch::Receiver<()>>,
}

impl Waiters {
    pub(super) fn subscribe(&self, org: i64, action_id: &str) -> Subscription<'_> {
        let key = (org, action_id.to_owned());
        let changes = self.all().entry(key.clone()).or_default().subscribe();
        Subscription { waiters: self, key, changes: Some(changes) }
    }

    pub(crate) fn wake(&self, org: i64, action_id: &str) {
        let all = self.all();
        if let Some(changed) = (!all.is_empty()).then(|| all.get(&(org, action_id.to_owned()))).flatten() {
            changed.send_replace(());
        }
    }

    /// How many actions are waited on.
    pub(super) fn count(&self) -> usize {
        self.all().len()
    }

    fn all(&self) -> MutexGuard<'_, HashMap<Key, watch::Sender<()>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Subscription<'_> {
    /// Returns once the action has changed since the subscription, or since this last returned.
    pub(super) async fn next(&mut self) {
        if let Some(changes) = &mut self.changes {
            _ = changes.changed().await;
        }
    }
}

impl Drop for Subscription<'_> {
    fn drop(&mut self) {
        let mut all = self.waiters.all();
        self.changes = None;
        if let Entry::Occupied(entry) = all.entry(std::mem::take(&mut self.key))
            && entry.get().receiver_count() == 0
        {
            entry.remove();
        }
    }
}
