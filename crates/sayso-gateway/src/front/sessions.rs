//! The sessions of one endpoint, each tied to who opened it, and the bounds on what they keep running.

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant};

use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::session::Session;
use crate::{limits, lock};

const SWEEP: Duration = Duration::from_secs(1);

/// Who a session is for. Its id is no credential.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Owner {
    pub(super) principal: Vec<String>,
    pub(super) delegation: Option<String>,
}

/// By owner and id. An owner's modern requests share the session whose id is empty.
type Key = (Owner, String);

#[derive(Default)]
pub(super) struct Sessions {
    all: Mutex<HashMap<Key, Arc<Kept>>>,
    closing: TaskTracker,
}

pub(super) struct Kept {
    pub(super) session: Arc<Session>,
    /// Ends the stream that a GET last opened.
    pub(super) stream: Mutex<CancellationToken>,
    users: AtomicUsize,
    used_at: Mutex<Instant>,
}

/// A session that a request or a stream is using.
pub(super) struct InUse(pub(super) Arc<Kept>);

impl InUse {
    fn new(kept: &Arc<Kept>) -> Self {
        kept.users.fetch_add(1, Ordering::SeqCst);
        Self(Arc::clone(kept))
    }
}

impl Drop for InUse {
    fn drop(&mut self) {
        *lock(&self.0.used_at) = Instant::now();
        self.0.users.fetch_sub(1, Ordering::SeqCst);
    }
}

impl Kept {
    fn idle_for(&self) -> Option<Duration> {
        (self.users.load(Ordering::SeqCst) == 0 && !self.session.is_busy())
            .then(|| lock(&self.used_at).elapsed())
    }
}

impl Sessions {
    pub(super) fn start() -> Arc<Self> {
        let sessions = Arc::<Self>::default();
        let weak: Weak<Self> = Arc::downgrade(&sessions);
        tokio::spawn(async move {
            while weak.upgrade().map(|sessions| sessions.sweep()).is_some() {
                tokio::time::sleep(SWEEP).await;
            }
        });
        sessions
    }

    pub(super) fn count(&self) -> usize {
        lock(&self.all).len()
    }

    pub(super) fn find(&self, owner: &Owner, id: &str) -> Option<InUse> {
        lock(&self.all).get(&(owner.clone(), id.into())).map(InUse::new)
    }

    /// The session with this id, which is opened if need be. To make room, the agent's longest idle
    /// one is ended. `None` if it has no room, or the endpoint has been closed.
    pub(super) fn open(&self, owner: &Owner, id: &str, open: impl FnOnce() -> Arc<Session>) -> Option<InUse> {
        let (mut all, key) = (lock(&self.all), (owner.clone(), id.to_owned()));
        if self.closing.is_closed() {
            return None;
        }
        let own = || all.iter().filter(|((other, _), _)| other.principal == owner.principal);
        if !all.contains_key(&key) && own().count() >= limits::SESSIONS {
            let (_, idlest) = own()
                .filter_map(|(key, kept)| Some((kept.idle_for()?, key)))
                .max_by_key(|(idle, _)| *idle)?;
            let idlest = idlest.clone();
            self.retire(all.remove(&idlest));
        }
        let new = || Kept {
            session: open(),
            stream: Mutex::default(),
            users: 0.into(),
            used_at: Instant::now().into(),
        };
        Some(InUse::new(all.entry(key).or_insert_with(|| Arc::new(new()))))
    }

    pub(super) fn end(&self, owner: &Owner, id: &str) {
        self.retire(lock(&self.all).remove(&(owner.clone(), id.into())));
    }

    fn retire(&self, gone: impl IntoIterator<Item = Arc<Kept>>) {
        for kept in gone {
            kept.session.closing.cancel();
            self.closing.spawn(async move { kept.session.close(limits::DRAIN).await });
        }
    }

    /// Clients often leave without ending their session. Its program stops, and starts again if they return.
    fn sweep(&self) {
        let mut all = lock(&self.all);
        let expired =
            all.extract_if(|_, kept| kept.idle_for().is_some_and(|idle| idle > limits::IDLE_SESSION));
        self.retire(expired.map(|(_, kept)| kept).collect::<Vec<_>>());
        let running = all.iter().filter(|(_, kept)| kept.session.upstream.has_program());
        let mut idle: Vec<_> = running
            .filter_map(|((owner, _), kept)| Some((&owner.principal, kept.idle_for()?, kept)))
            .collect();
        idle.sort_by_key(|(principal, idle, _)| (*principal, *idle));
        let surplus = idle.chunk_by(|a, b| a.0 == b.0).flat_map(|own| own.iter().skip(limits::IDLE_PROGRAMS));
        for (.., kept) in surplus.filter(|(_, idle, _)| *idle > SWEEP) {
            kept.session.upstream.rest();
        }
    }

    pub(super) async fn close(&self) {
        self.closing.close();
        self.retire(lock(&self.all).drain().map(|(_, kept)| kept));
        self.closing.wait().await;
    }
}
