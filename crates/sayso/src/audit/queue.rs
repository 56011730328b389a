//! Audit entries of evaluations, stored in batches off the request's path.
//!
//! Nothing is dropped. When the store falls behind, new evaluations wait for room.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::sync::{Notify, watch};

use super::Lines;
use crate::store::{Commit, Store};
use crate::{Code, Error, Result, limits};

/// A block this large is stored at once, without waiting for more.
const BLOCK_BYTES: usize = 256 << 10;
const RETRY: Duration = Duration::from_millis(500);

pub(crate) struct Queue {
    store: Arc<dyn Store>,
    /// Blocks in the making, by organization. Only the last of each is still open.
    waiting: Mutex<BTreeMap<i64, Vec<Lines>>>,
    /// Counts what waits and what is being stored.
    bytes: AtomicUsize,
    work: Notify,
    room: Notify,
    flushing: tokio::sync::Mutex<()>,
    closed: AtomicBool,
    /// Told whenever the log may have grown, by whichever path.
    pub(crate) grown: watch::Sender<()>,
}

impl Queue {
    pub(crate) fn start(store: Arc<dyn Store>) -> Arc<Self> {
        let (waiting, bytes, work, room, flushing, closed, grown) = Default::default();
        let queue = Arc::new(Self { store, waiting, bytes, work, room, flushing, closed, grown });
        tokio::spawn(Arc::clone(&queue).run());
        queue
    }

    /// Waits until the queue is below its limit.
    pub(crate) async fn room(&self) -> Result<()> {
        let is_full = || self.bytes.load(Ordering::Relaxed) >= limits::AUDIT_QUEUE_BYTES;
        if !is_full() {
            return Ok(());
        }
        let drained = async {
            while let Some(room) = Some(self.room.notified()).filter(|_| is_full()) {
                room.await;
            }
        };
        let waited = tokio::time::timeout(limits::AUDIT_PATIENCE, drained).await;
        waited.map_err(|_| {
            Error::new(Code::Unavailable, "the audit log cannot be written, so nothing is evaluated")
        })
    }

    pub(crate) fn bytes(&self) -> usize {
        self.bytes.load(Ordering::Relaxed)
    }

    pub(crate) fn push(&self, org: i64, lines: Lines) {
        let added = lines.text.len();
        let before = self.bytes.fetch_add(added, Ordering::Relaxed);
        let mut waiting = self.waiting();
        let was_idle = waiting.is_empty();
        let blocks = waiting.entry(org).or_default();
        match blocks.last_mut().filter(|open| open.text.len() < BLOCK_BYTES) {
            Some(open) => open.append(lines),
            None => blocks.push(lines),
        }
        drop(waiting);
        if was_idle || before / BLOCK_BYTES != (before + added) / BLOCK_BYTES {
            self.work.notify_one();
        }
    }

    /// Stores all that was pushed before the call. It carries on if the caller stops waiting.
    pub(crate) async fn flush(self: &Arc<Self>) -> Result<()> {
        let queue = Arc::clone(self);
        tokio::spawn(async move { queue.store_waiting().await }).await?
    }

    /// Lets the background task end once it has stored what waits.
    pub(crate) fn close(&self) {
        self.closed.store(true, Ordering::Release);
        self.work.notify_one();
    }

    pub(crate) fn is_closed(&self) -> bool {
        self.closed.load(Ordering::Acquire)
    }

    fn waiting(&self) -> MutexGuard<'_, BTreeMap<i64, Vec<Lines>>> {
        self.waiting.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn run(self: Arc<Self>) {
        loop {
            self.work.notified().await;
            if self.bytes.load(Ordering::Relaxed) < BLOCK_BYTES && !self.is_closed() {
                _ = tokio::time::timeout(limits::AUDIT_DELAY, self.work.notified()).await;
            }
            let (closed, stored) = (self.is_closed(), self.store_waiting().await);
            if let Err(error) = stored {
                tracing::error!(
                    error = &error as &dyn std::error::Error,
                    "audit entries could not be stored yet"
                );
                tokio::time::sleep(RETRY).await;
                self.work.notify_one();
            }
            if closed {
                break;
            }
        }
    }

    async fn store_waiting(&self) -> Result<()> {
        let _one_at_a_time = self.flushing.lock().await;
        let taken = std::mem::take(&mut *self.waiting());
        let mut blocks =
            taken.into_iter().flat_map(|(org, blocks)| blocks.into_iter().map(move |lines| (org, lines)));
        while let Some((org, lines)) = blocks.next() {
            if let Err(error) =
                self.store.commit(Commit { org, assumes: None, write: None, audit: lines.clone() }).await
            {
                let mut waiting = self.waiting();
                for (org, lines) in [(org, lines)].into_iter().chain(blocks).rev() {
                    waiting.entry(org).or_default().insert(0, lines);
                }
                self.work.notify_one();
                return Err(error.into());
            }
            self.bytes.fetch_sub(lines.text.len(), Ordering::Relaxed);
            self.room.notify_waiters();
            self.grown.send_replace(());
        }
        Ok(())
    }
}
