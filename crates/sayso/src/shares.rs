//! Something scarce, such as bytes of memory, that callers take turns at.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, Mutex, PoisonError, Weak};

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// So much in all, and so much of that for each key.
#[derive(Debug)]
pub struct Shares<K> {
    all: Arc<Semaphore>,
    each: usize,
    own: Mutex<HashMap<K, Weak<Semaphore>>>,
}

/// A part of [`Shares`], which is given back when this is dropped.
#[derive(Debug)]
pub struct Share(#[expect(dead_code, reason = "they are only held")] [OwnedSemaphorePermit; 2]);

impl<K: Eq + Hash> Shares<K> {
    /// Neither figure counts past 2^29, and `each` not past `all`.
    pub fn new(all: usize, each: usize) -> Self {
        let all = all.min((1 << 29) - 1);
        Self { all: Arc::new(Semaphore::new(all)), each: each.min(all), own: Mutex::default() }
    }

    /// Waits for this much, or for the key's whole share if that is less.
    pub async fn take(&self, key: K, amount: usize) -> Option<Share> {
        let own = {
            let mut keys = self.own.lock().unwrap_or_else(PoisonError::into_inner);
            // Only when the map is full, and then with room to spare, so that a turn seldom looks at other keys.
            if keys.len() == keys.capacity() {
                keys.retain(|_, own| own.strong_count() > 0);
                let live = keys.len();
                keys.reserve(live);
            }
            let entry = keys.entry(key).or_default();
            let own = entry.upgrade().unwrap_or_else(|| Arc::new(Semaphore::new(self.each)));
            *entry = Arc::downgrade(&own);
            own
        };
        let amount = amount.min(self.each) as u32;
        let own = own.acquire_many_owned(amount).await.ok()?;
        Some(Share([own, Arc::clone(&self.all).acquire_many_owned(amount).await.ok()?]))
    }
}
