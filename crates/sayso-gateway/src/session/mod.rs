//! One client's conversation with the server: what is passed on, what is filtered, what needs a lease.

mod bridge;
mod catalog;
mod definitions;
mod describe;
mod guard;
mod listen;
mod lists;
mod methods;
mod opening;
mod outcome;
mod refusal;
mod request;
mod screen;
mod spelling;
mod tasks;
mod watch;

use std::collections::{HashMap, HashSet};
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use http::HeaderMap;
use sayso::mcp::GatewaySettings;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use self::catalog::Catalog;
pub(crate) use self::catalog::all_tools;
use self::definitions::Definitions;
pub(crate) use self::definitions::read_definition;
pub(crate) use self::lists::unanswered;
pub(crate) use self::methods::check_modern;
use self::outcome::Unfinished;
use self::request::{Answer, Request};
use self::watch::Watch;
use crate::message::{CANCELLED, LEGACY, Message, id_key};
use crate::upstream::{LastContact, Upstream};
use crate::{Agent, Target, limits, lock};

/// Messages that wait for a client to open its stream. More are dropped.
const UNPROMPTED: usize = 1024;

/// The guard of one server.
#[derive(Clone)]
pub struct Gateway {
    /// The server's name, as in `mcp_tool:<server>/<tool>`.
    pub server: Arc<str>,
    /// Where it is.
    pub target: Target,
    /// In place of the policy file's `hold`.
    pub hold: Option<Duration>,
    /// Relays the client's roots, whatever the policy file says.
    pub roots: bool,
}

impl Gateway {
    /// With the policy file's settings.
    pub fn new(server: &str, target: Target) -> Self {
        Self { server: server.into(), target, hold: None, roots: false }
    }
}

/// What the sessions with one server have in common.
#[derive(Default)]
pub(crate) struct Common {
    pub(crate) health: LastContact,
    definitions: Definitions,
}

/// What a front is given to pass to the client.
pub(crate) enum Event {
    Message(Message),
    /// The answer is to come in a stream, which should start now.
    Stream,
}

/// How a request came.
#[derive(Clone)]
pub(crate) struct Origin {
    /// `None` on a bridge to another gateway, which does the guarding.
    pub(crate) agent: Option<Agent>,
    pub(crate) reply: mpsc::Sender<Event>,
    /// Those of a modern HTTP request.
    pub(crate) headers: Option<HeaderMap>,
    /// The client can no longer be answered.
    pub(crate) gone: CancellationToken,
    /// Held for as long as the request is.
    pub(crate) _memory: Option<Arc<sayso::Share>>,
}

pub(crate) struct Session {
    gateway: Gateway,
    common: Arc<Common>,
    pub(crate) upstream: Upstream,
    /// The revision that `initialize` agreed on.
    pub(crate) version: OnceLock<String>,
    settings: Mutex<Option<GatewaySettings>>,
    catalog: Catalog,
    watch: Watch,
    unfinished: Unfinished,
    /// By a serial number: each request's id, and the way to cancel it.
    in_flight: Mutex<HashMap<u64, (String, CancellationToken)>>,
    received: AtomicU64,
    /// The ids of the server's own requests that the client has yet to answer.
    asked: Mutex<HashSet<String>>,
    outbox: mpsc::Sender<Message>,
    /// What belongs to no request.
    pub(crate) unprompted: tokio::sync::Mutex<mpsc::Receiver<Message>>,
    pub(crate) closing: CancellationToken,
    handlers: TaskTracker,
}

impl Session {
    /// It lasts until [`Session::close`].
    pub(crate) fn open(
        gateway: Gateway,
        guard: Option<(Agent, GatewaySettings)>,
        common: Arc<Common>,
    ) -> Arc<Self> {
        let ((sender, mut from_server), (outbox, unprompted)) =
            (mpsc::channel(64), mpsc::channel(UNPROMPTED));
        let (agent, settings) = guard.unzip();
        let session = Arc::new(Self {
            upstream: Upstream::new(gateway.target.clone(), Arc::clone(&common.health), sender),
            gateway,
            common,
            version: OnceLock::new(),
            settings: Mutex::new(settings),
            catalog: Catalog::default(),
            watch: Watch::new(agent),
            unfinished: Unfinished::default(),
            in_flight: Mutex::default(),
            received: AtomicU64::new(0),
            asked: Mutex::default(),
            outbox,
            unprompted: unprompted.into(),
            closing: CancellationToken::new(),
            handlers: TaskTracker::new(),
        });
        let own = Arc::clone(&session);
        tokio::spawn(async move {
            let relay = async {
                while let Some(message) = from_server.recv().await {
                    if let Some(message) = own.screen(message, own.watch.agent().as_ref()).await {
                        _ = own.outbox.try_send(message);
                    }
                }
            };
            own.closing.run_until_cancelled(async { tokio::join!(relay, own.follow_rules()) }).await;
        });
        session
    }

    /// Takes a message from the client. A request is answered later, through its origin.
    pub(crate) async fn receive(self: &Arc<Self>, message: Message, origin: Origin) {
        self.watch.note(origin.agent.as_ref());
        if message.is_request() {
            return self.begin(message, origin).await;
        }
        let is_passed_on = match message.method.as_str() {
            "" => message.id.as_deref().is_some_and(|id| lock(&self.asked).remove(&id_key(id))),
            CANCELLED => {
                let (id, in_flight) = (message.params.raw("requestId").map(id_key), lock(&self.in_flight));
                in_flight
                    .values()
                    .filter(|(own, _)| Some(own) == id.as_ref())
                    .for_each(|(_, token)| token.cancel());
                false
            }
            "notifications/roots/list_changed" => self.relays_roots(),
            // A server might run a call that has no id, and tell nobody.
            method => method.starts_with("notifications/"),
        };
        if is_passed_on {
            self.upstream.send(&message).await;
        }
    }

    /// Takes the parts of a batch. The origin's channel must have room for a response to each.
    pub(crate) async fn receive_all(self: &Arc<Self>, all: Vec<Result<Message, Message>>, origin: &Origin) {
        for part in all {
            match part {
                Ok(message) => self.receive(message, origin.clone()).await,
                Err(refusal) => _ = origin.reply.try_send(Event::Message(refusal)),
            }
        }
    }

    fn relays_roots(&self) -> bool {
        self.gateway.roots || lock(&self.settings).is_none_or(|settings| settings.roots)
    }

    pub(crate) fn takes_batches(&self) -> bool {
        self.version.get().is_some_and(|version| LEGACY.iter().take(2).any(|old| old == version))
    }

    /// Whether a request is in flight, or the server is at work on something that a later one will ask for.
    pub(crate) fn is_busy(&self) -> bool {
        !lock(&self.in_flight).is_empty() || self.unfinished.any()
    }

    /// Ends it, after this long at most for the requests in flight. Their origins must be `gone` by now.
    pub(crate) async fn close(&self, patience: Duration) {
        self.closing.cancel();
        self.handlers.close();
        _ = tokio::time::timeout(patience, self.handlers.wait()).await;
        lock(&self.in_flight).values().for_each(|(_, token)| token.cancel());
        self.upstream.close().await;
        let last = async { tokio::join!(self.handlers.wait(), self.abandon_unfinished()) };
        _ = tokio::time::timeout(limits::STOP_STEP * 2, last).await;
    }
}
