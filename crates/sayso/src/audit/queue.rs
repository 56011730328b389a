//! Audit entries of evaluations, stored in batches off the request's path.
//!
//! When the store falls behind, new evaluations wait for room.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::sync::{Notify, oneshot, watch};

use super::Lines;
use crate::store::{Commit, Store, StoreError};
use crate::{Code, Error, Result, limits};

/// A block this large is stored at once, without waiting for more.
const BLOCK_BYTES: usize = 256 << 10;
/// How far entries shrink is measured on one block in this many.
const SAMPLED: usize = 32;
const RETRY: Duration = Duration::from_millis(500);

/// A block in the making.
#[derive(Default)]
struct Batch {
    lines: Lines,
    /// Those who wait for an entry's id, each with that entry's place in the block, from 1.
    waiters: Vec<(i64, oneshot::Sender<i64>)>,
}

pub(crate) struct Queue {
    store: Arc<dyn Store>,
    /// Blocks in the making, by organization. Only the last of each is still open.
    waiting: Mutex<BTreeMap<i64, Vec<Batch>>>,
    /// Counts what waits and what is being stored.
    bytes: AtomicUsize,
    stored_blocks: AtomicUsize,
    /// How many of every 256 bytes packing saved, in the last block that was measured.
    shrinkage: AtomicUsize,
    work: Notify,
    room: Notify,
    flushing: tokio::sync::Mutex<()>,
    closed: AtomicBool,
    /// Whether a caller waits for an entry, so that there is no pause for more.
    awaited: AtomicBool,
    /// Told whenever the log may have grown, by whichever path.
    pub(crate) grown: watch::Sender<()>,
}

impl Queue {
    pub(crate) fn start(store: Arc<dyn Store>) -> Arc<Self> {
        let (waiting, bytes, work, room, flushing, closed, awaited, grown) = Default::default();
        let (stored_blocks, shrinkage) = Default::default();
        let queue = Arc::new(Self {
            store,
            waiting,
            bytes,
            stored_blocks,
            shrinkage,
            work,
            room,
            flushing,
            closed,
            awaited,
            grown,
        });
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

    /// Roughly what this many bytes of entries take in the store.
    pub(crate) fn when_packed(&self, bytes: usize) -> usize {
        bytes - bytes * self.shrinkage.load(Ordering::Relaxed) / 256
    }

    pub(crate) fn push(&self, org: i64, lines: Lines) {
        self.add(org, lines, None);
    }

    /// Stores entries with whatever else waits, and gives the id of the last of them.
    pub(crate) async fn record(&self, org: i64, lines: Lines) -> Result<i64> {
        let (waiter, id) = oneshot::channel();
        self.add(org, lines, Some(waiter));
        self.awaited.store(true, Ordering::Release);
        self.work.notify_one();
        let id = tokio::time::timeout(limits::AUDIT_PATIENCE, id).await.ok().and_then(Result::ok);
        id.ok_or_else(|| {
            Error::new(Code::Unavailable, "the audit log cannot be written, so nothing is answered")
        })
    }

    fn add(&self, org: i64, lines: Lines, waiter: Option<oneshot::Sender<i64>>) {
        let added = lines.text.len();
        let before = self.bytes.fetch_add(added, Ordering::Relaxed);
        let mut waiting = self.waiting();
        let was_idle = waiting.is_empty();
        let blocks = waiting.entry(org).or_default();
        if blocks.last().is_none_or(|last| last.lines.text.len() >= BLOCK_BYTES) {
            blocks.push(Batch::default());
        }
        if let Some(open) = blocks.last_mut() {
            open.lines.append(&lines);
            open.waiters.extend(waiter.map(|waiter| (open.lines.count, waiter)));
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

    fn waiting(&self) -> MutexGuard<'_, BTreeMap<i64, Vec<Batch>>> {
        self.waiting.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn run(self: Arc<Self>) {
        loop {
            self.work.notified().await;
            let is_awaited = self.awaited.swap(false, Ordering::AcqRel);
            if self.bytes.load(Ordering::Relaxed) < BLOCK_BYTES && !self.is_closed() && !is_awaited {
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
            taken.into_iter().flat_map(|(org, blocks)| blocks.into_iter().map(move |batch| (org, batch)));
        while let Some((org, mut batch)) = blocks.next() {
            if let Err(error) = self.store_one(org, &mut batch).await
                && !self.is_lost(org, &batch).await
            {
                let mut waiting = self.waiting();
                for (org, mut batch) in [(org, batch)].into_iter().chain(blocks).rev() {
                    // They are refused now, rather than kept waiting for a store that is down.
                    batch.waiters.clear();
                    waiting.entry(org).or_default().insert(0, batch);
                }
                self.work.notify_one();
                return Err(error.into());
            }
            let bytes = batch.lines.bytes();
            if self.stored_blocks.fetch_add(1, Ordering::Relaxed).is_multiple_of(SAMPLED) {
                let saved = bytes.saturating_sub(batch.lines.pack().len());
                self.shrinkage.store(saved * 256 / bytes.max(1), Ordering::Relaxed);
            }
            self.bytes.fetch_sub(bytes, Ordering::Relaxed);
            self.room.notify_waiters();
            self.grown.send_replace(());
        }
        Ok(())
    }

    /// Whether a restore of the database has taken the organization away. Its entries would hold up all others.
    async fn is_lost(&self, org: i64, batch: &Batch) -> bool {
        let stored = self.store.organizations().await;
        let is_lost = stored.is_ok_and(|all| all.iter().all(|(stored, _)| stored.number != org));
        if is_lost {
            tracing::error!(
                entries = batch.lines.count,
                "audit entries were dropped: their organization is gone"
            );
        }
        is_lost
    }

    async fn store_one(&self, org: i64, Batch { lines, waiters }: &mut Batch) -> Result<(), StoreError> {
        // With no id to learn, it can share a transaction with the steps of actions.
        if waiters.is_empty() {
            return self
                .store
                .commit(Commit { org, assumes: None, write: None, audit: lines.clone() })
                .await
                .map(drop);
        }
        let before = self.store.append_audit(org, lines.clone()).await? - lines.count;
        waiters.drain(..).for_each(|(place, waiter)| _ = waiter.send(before + place));
        Ok(())
    }
}
