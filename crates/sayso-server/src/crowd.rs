//! Sharing the server's connections, memory and threads among those who want them.
//!
//! Many callers may be behind one address, so an address counts only until a connection has shown
//! a token. Nobody has a fixed quota of connections: when they run out, whoever has most gives way.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::future::poll_fn;
use std::hash::{BuildHasher, RandomState};
use std::net::IpAddr;
use std::pin::Pin;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use axum::response::Response;
use hyper::StatusCode;
use sayso::policy::Subject;
use sayso::{Caller, Pacer, Share, Shares};
use tokio::task::JoinHandle;
use tokio::time::timeout;

use crate::error::Failure;
use crate::limits;

/// The caller of a connection that has shown no token.
const STRANGER: u64 = 0;
/// A heavy request's agent owes this many times as long as it took.
const HEAVY_PRICE: u32 = 4;
/// Enough for every connection, with a gateway's program behind each.
const FILES_WANTED: u64 = 65_536;

tokio::task_local! {
    static SEAT: Arc<Seat>;
}

pub(crate) struct Crowd {
    capacity: usize,
    began: Instant,
    addresses: RandomState,
    seats: Mutex<Seats>,
    body_texts: Shares<u64>,
    parsed_bodies: Shares<u64>,
    /// The sum of the seats' own.
    unsent: AtomicUsize,
    failures: Pacer,
    effort: Pacer,
}

#[derive(Default)]
struct Seats {
    made: u64,
    taken: HashMap<u64, (Arc<Seat>, JoinHandle<()>)>,
    warned: Option<Instant>,
}

/// What is known of one connection.
struct Seat {
    crowd: Arc<Crowd>,
    address: u64,
    /// The [`Caller::pace_key`] of the last token that it showed.
    caller: AtomicU64,
    is_agent: AtomicBool,
    /// When it was last at work, in microseconds of the server's life.
    used: AtomicU64,
    /// For the body of its present request.
    memory: Mutex<Vec<Share>>,
    /// The bytes of the large reply that it is sending.
    unsent: AtomicUsize,
}

/// Counts a large reply against the memory for those, for as long as it is kept.
pub(crate) struct Unsent(Arc<Seat>, usize);

impl Unsent {
    pub(crate) fn new(bytes: usize) -> Option<Self> {
        let seat = SEAT.try_with(Arc::clone).ok()?;
        seat.unsent.fetch_add(bytes, Ordering::Relaxed);
        if seat.crowd.unsent.fetch_add(bytes, Ordering::Relaxed) + bytes > limits::ALL_REPLIES_BYTES {
            seat.crowd.drop_unread_replies();
        }
        Some(Self(seat, bytes))
    }

    /// Notes that its client has taken some more.
    pub(crate) fn moved(&self) {
        self.0.used.store(self.0.crowd.age(Instant::now()), Ordering::Relaxed);
    }
}

impl Drop for Unsent {
    fn drop(&mut self) {
        self.0.unsent.fetch_sub(self.1, Ordering::Relaxed);
        self.0.crowd.unsent.fetch_sub(self.1, Ordering::Relaxed);
    }
}

/// Gives up its seat however its task ends.
struct Sitting(Arc<Crowd>, u64);

impl Drop for Sitting {
    fn drop(&mut self) {
        lock(&self.0.seats).taken.remove(&self.1);
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Crowd {
    /// Raises the process's limit on open files, as far as it may.
    pub(crate) fn new() -> Arc<Self> {
        let files = rlimit::increase_nofile_limit(FILES_WANTED).unwrap_or(FILES_WANTED).min(FILES_WANTED);
        let capacity = limits::CONNECTIONS.min(files as usize / 4 * 3);
        if capacity < limits::CONNECTIONS {
            tracing::info!(files, connections = capacity, "the limit on open files limits connections");
        }
        Arc::new(Self {
            capacity,
            began: Instant::now(),
            addresses: RandomState::new(),
            seats: Mutex::default(),
            body_texts: Shares::new(limits::ALL_BODIES_BYTES, limits::OWN_BODIES_BYTES),
            parsed_bodies: Shares::new(limits::ALL_BODIES_BYTES, limits::OWN_BODIES_BYTES),
            unsent: 0.into(),
            failures: Pacer::new(failure_price() * limits::FAILED_SIGN_INS, Duration::from_secs(1)),
            effort: Pacer::new(limits::HEAVY_BURST * HEAVY_PRICE, limits::WAIT),
        })
    }

    /// Runs a new connection's task, after closing others if there is no room for it.
    pub(crate) async fn admit(
        self: &Arc<Self>,
        peer: IpAddr,
        connection: impl Future<Output = ()> + Send + 'static,
    ) {
        if lock(&self.seats).taken.len() >= self.capacity {
            self.make_room().await;
        }
        let seat = Arc::new(Seat {
            crowd: Arc::clone(self),
            address: match peer.to_canonical() {
                IpAddr::V4(address) => self.addresses.hash_one(address),
                // One subscriber has at least a /64.
                IpAddr::V6(address) => self.addresses.hash_one(address.to_bits() >> 64),
            },
            caller: STRANGER.into(),
            is_agent: false.into(),
            used: self.age(Instant::now()).into(),
            memory: Mutex::default(),
            unsent: 0.into(),
        });
        // Held until the seat is entered, so that a task that ends at once does not leave it behind.
        let mut seats = lock(&self.seats);
        seats.made += 1;
        let (crowd, number, connection) = (Arc::clone(self), seats.made, Box::pin(connection));
        let task = tokio::spawn(SEAT.scope(Arc::clone(&seat), async move {
            let _sitting = Sitting(crowd, number);
            connection.await;
        }));
        seats.taken.insert(number, (seat, task));
    }

    /// Closes some connections, and gives their files time to be free.
    pub(crate) async fn make_room(&self) {
        let tasks = self.unseat();
        tasks.iter().for_each(JoinHandle::abort);
        _ = timeout(Duration::from_millis(100), futures_util::future::join_all(tasks)).await;
    }

    /// Takes the longest unused connections of whoever has most. Strangers go first, unless they
    /// are so few that they may all be newcomers.
    fn unseat(&self) -> Vec<JoinHandle<()>> {
        const WARN_EVERY: Duration = Duration::from_secs(60);
        let mut seats = lock(&self.seats);
        let mut all: Vec<_> = (seats.taken.iter())
            .map(|(&number, (seat, _))| (Reverse(seat.used.load(Ordering::Relaxed)), number, seat.owner()))
            .collect();
        all.sort_unstable();
        let (newcomers, mut strangers, mut held) = (self.capacity / 8, 0, HashMap::<_, usize>::new());
        let mut ranked: Vec<_> = (all.into_iter())
            .map(|(used, number, owner @ (is_stranger, _))| {
                let place = held.entry(owner).or_default();
                (*place, strangers) = (*place + 1, strangers + usize::from(is_stranger));
                (is_stranger, *place, used, number)
            })
            .collect();
        let strangers_first = strangers > newcomers;
        ranked.sort_unstable_by_key(|&(is_stranger, place, used, _)| {
            (is_stranger && strangers_first, place, used)
        });
        let closed: Vec<_> = ranked
            .iter()
            .rev()
            .take(ranked.len().div_ceil(64))
            .filter_map(|(.., number)| seats.taken.remove(number))
            .collect();
        if seats.warned.is_none_or(|warned| warned.elapsed() > WARN_EVERY) {
            seats.warned = Some(Instant::now());
            tracing::warn!(
                open = ranked.len(),
                "connections have run out, so those who have most are losing some"
            );
        }
        closed.into_iter().map(|(_, task)| task).collect()
    }

    /// Closes the connections that have longest taken none of their replies, of whoever has most unsent.
    /// Each caller keeps a share, and one reply however large.
    fn drop_unread_replies(&self) {
        const STALLED: Duration = Duration::from_millis(100);
        let (mut seats, mut held) = (lock(&self.seats), HashMap::<_, usize>::new());
        let mut sending: Vec<_> = (seats.taken.iter())
            .map(|(&number, (seat, _))| {
                (seat.unsent.load(Ordering::Relaxed), seat.owner(), seat.used.load(Ordering::Relaxed), number)
            })
            .filter(|&(bytes, ..)| bytes > 0)
            .collect();
        sending.iter().for_each(|&(bytes, owner, ..)| *held.entry(owner).or_default() += bytes);
        sending.sort_unstable_by_key(|&(_, owner, used, _)| (Reverse(held.get(&owner).copied()), used));
        let (mut total, now) = (held.values().sum::<usize>(), self.age(Instant::now()));
        for (bytes, owner, used, number) in sending {
            let (own, is_stalled) =
                (held.entry(owner).or_default(), used + (STALLED.as_micros() as u64) < now);
            if total > limits::ALL_REPLIES_BYTES
                && *own > bytes.max(limits::ALL_REPLIES_BYTES / 8)
                && is_stalled
            {
                (total, *own) = (total - bytes, *own - bytes);
                seats.taken.remove(&number).inspect(|(_, task)| task.abort());
            }
        }
    }

    fn age(&self, now: Instant) -> u64 {
        (now - self.began).as_micros() as u64
    }
}

fn failure_price() -> Duration {
    Duration::from_secs(1) / limits::FAILED_SIGN_INS_A_SECOND
}

impl Seat {
    /// Whether it is a stranger's, and whose.
    fn owner(&self) -> (bool, u64) {
        match self.caller.load(Ordering::Relaxed) {
            STRANGER => (true, self.address),
            caller => (false, caller),
        }
    }

    fn agent(&self) -> Option<u64> {
        self.is_agent.load(Ordering::Relaxed).then(|| self.caller.load(Ordering::Relaxed))
    }

    fn worked(&self, since: Instant) {
        let now = Instant::now();
        self.used.store(self.crowd.age(now), Ordering::Relaxed);
        if let Some(agent) = self.agent().filter(|_| now - since >= limits::HEAVY) {
            self.crowd.effort.charge(agent, (now - since).min(limits::HEAVY_BURST * 2) * HEAVY_PRICE);
        }
    }
}

/// Answers one request of the present connection.
pub(crate) async fn attend(mut answer: Pin<&mut impl Future<Output = Response>>) -> Response {
    let Ok(seat) = SEAT.try_with(Arc::clone) else { return answer.await };
    let timed = poll_fn(|context| {
        let (since, polled) = (Instant::now(), answer.as_mut().poll(context));
        seat.worked(since);
        polled
    });
    let response = timed.await;
    lock(&seat.memory).clear();
    // Only failures wait, and they keep their status, so that none of this locks a good token out.
    if response.status() == StatusCode::UNAUTHORIZED {
        seat.crowd.failures.charge(seat.address, failure_price());
        if let Some(delay) = seat.crowd.failures.delay(seat.address) {
            tokio::time::sleep(delay).await;
        }
    }
    response.map(crate::download::paced)
}

/// Notes whose the present connection is.
pub(crate) fn recognize(caller: &Caller) {
    _ = SEAT.try_with(|seat| {
        seat.caller.store(caller.pace_key(), Ordering::Relaxed);
        seat.is_agent.store(matches!(caller.subject(), Subject::Agent(_)), Ordering::Relaxed);
    });
}

/// What memory for a body is wanted for. Each has its own, taken in this order, so no two bodies wait for each other.
pub(crate) enum Stage {
    Text,
    Parsed,
}

/// Waits for the memory for a large body, and keeps it until the request is answered.
pub(crate) async fn room_for_body(stage: Stage, bytes: usize) -> Result<(), Failure> {
    let Ok(seat) = SEAT.try_with(Arc::clone) else { return Ok(()) };
    let shares = match stage {
        Stage::Text => &seat.crowd.body_texts,
        Stage::Parsed => &seat.crowd.parsed_bodies,
    };
    let share = timeout(limits::SLOW_CLIENT, shares.take(seat.caller.load(Ordering::Relaxed), bytes)).await;
    share.ok().flatten().map(|share| lock(&seat.memory).push(share)).ok_or_else(|| {
        Failure::new(
            StatusCode::SERVICE_UNAVAILABLE,
            "unavailable",
            "too many large bodies are being sent at once",
        )
    })
}

/// Waits while the present connection's agent has had more than its share of the threads.
pub(crate) async fn turn_to_work() {
    let owing = |seat: &Arc<Seat>| {
        let agent = seat.agent().filter(|&agent| seat.crowd.effort.delay(agent).is_some())?;
        Some((Arc::clone(&seat.crowd), agent))
    };
    if let Ok(Some((crowd, agent))) = SEAT.try_with(owing) {
        Box::pin(crowd.effort.turn(agent)).await;
    }
}
