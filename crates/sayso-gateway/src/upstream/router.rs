//! Sends each message of a server to the request that it belongs to.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};

use serde_json::value::RawValue;
use tokio::sync::{mpsc, oneshot};

use crate::message::{Message, PROGRESS, PROGRESS_TOKEN, SUBSCRIPTION};
use crate::{limits, lock};

/// The gateway numbers the requests that it sends. A request's progress token is its number too.
pub(super) struct Router {
    waiting: Mutex<BTreeMap<u64, Waiter>>,
    unprompted: mpsc::Sender<Message>,
    pub(super) answers_in_streams: AtomicBool,
}

struct Waiter {
    answer: oneshot::Sender<Message>,
    related: Option<mpsc::Sender<Message>>,
    /// Over stdio nothing says which request a log line or a question is about, so the latest of these gets it.
    takes_strays: bool,
}

/// A request's place in the router, until this is dropped.
pub(super) struct Registered<'a> {
    router: &'a Router,
    pub(super) id: u64,
    pub(super) answer: oneshot::Receiver<Message>,
}

pub(super) fn number(id: &RawValue) -> Option<u64> {
    id.get().parse().ok()
}

impl Router {
    pub(super) fn new(unprompted: mpsc::Sender<Message>) -> Self {
        Self { waiting: Mutex::default(), unprompted, answers_in_streams: false.into() }
    }

    pub(super) fn register(
        &self,
        id: u64,
        related: Option<mpsc::Sender<Message>>,
        takes_strays: bool,
    ) -> Registered<'_> {
        let (sender, answer) = oneshot::channel();
        lock(&self.waiting).insert(id, Waiter { answer: sender, related, takes_strays });
        Registered { router: self, id, answer }
    }

    /// Fails a request soon, unless it is answered after all.
    pub(super) fn doubt(self: &Arc<Self>, id: u64) {
        if lock(&self.waiting).contains_key(&id) {
            let router = Arc::clone(self);
            tokio::spawn(async move {
                tokio::time::sleep(limits::AFTER_GARBLE).await;
                lock(&router.waiting).remove(&id);
            });
        }
    }

    /// `stream` is the request in whose HTTP response the message came.
    pub(super) async fn route(&self, message: Message, stream: Option<u64>) {
        if message.is_response() {
            let id = message.id.as_deref().map_or(stream, number);
            let waiter = id.and_then(|id| lock(&self.waiting).remove(&id));
            _ = waiter.map(|waiter| waiter.answer.send(message));
            return;
        }
        let named = match message.method.as_str() {
            PROGRESS => message.params.raw(PROGRESS_TOKEN).map(number),
            _ => message.meta(SUBSCRIPTION).as_deref().map(number),
        };
        let is_stray = message.is_request() || message.method == "notifications/message";
        let related = {
            let waiting = lock(&self.waiting);
            let waiter = match (named, stream) {
                (Some(named), _) => named.and_then(|id| waiting.get(&id)),
                (None, Some(id)) => waiting.get(&id),
                (None, None) => waiting.values().rev().find(|waiter| is_stray && waiter.takes_strays),
            };
            waiter.and_then(|waiter| waiter.related.clone())
        };
        match related {
            Some(related) => _ = related.send(message).await,
            None if named.is_none() => _ = self.unprompted.send(message).await,
            None => {}
        }
    }
}

impl Drop for Registered<'_> {
    fn drop(&mut self) {
        lock(&self.router.waiting).remove(&self.id);
    }
}
