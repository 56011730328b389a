//! One client's conversation with the server: what is passed on, what is filtered, what needs a lease.

mod bridge;
mod catalog;
mod describe;
mod guard;
mod listen;
mod lists;
mod opening;
mod outcome;
mod refusal;
mod screen;
mod spelling;
mod tasks;
mod watch;

use std::collections::{HashMap, HashSet};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use http::HeaderMap;
use sayso::mcp::GatewaySettings;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use self::catalog::Catalog;
pub(crate) use self::catalog::all_tools;
use self::lists::List;
pub(crate) use self::lists::unanswered;
use self::outcome::Unfinished;
use self::watch::Watch;
use crate::json::{Object, Raw, fold, lookalike};
use crate::message::{
    CALL, CANCELLED, CAPABILITIES, DISCOVER, INITIALIZE, LEGACY, LISTEN, META, MODERN, Message,
    PROGRESS_TOKEN, RpcError, VERSION, code, id_key,
};
use crate::upstream::{Failure, LastContact, Sending, Upstream};
use crate::{Agent, Target, limits, lock};

/// Messages that wait for a client to open its stream. More are dropped.
const UNPROMPTED: usize = 1024;
/// The methods that have rules of their own, and so must not reach the server in another spelling.
const KNOWN: [&str; 18] = [
    INITIALIZE,
    DISCOVER,
    CALL,
    LISTEN,
    "ping",
    "tools/list",
    "prompts/list",
    "prompts/get",
    "resources/list",
    "resources/templates/list",
    "resources/read",
    "resources/subscribe",
    "completion/complete",
    "tasks/get",
    "tasks/list",
    "tasks/result",
    "tasks/update",
    "tasks/cancel",
];
/// The methods that the modern revision no longer has.
const REMOVED: [&str; 7] = [
    INITIALIZE,
    "ping",
    "logging/setLevel",
    "resources/subscribe",
    "resources/unsubscribe",
    "tasks/list",
    "tasks/result",
];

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
}

/// A request that is being handled.
struct Request {
    message: Message,
    origin: Origin,
    id: Option<Raw>,
    is_modern: bool,
    progress_token: Option<Raw>,
    /// How many reports of progress the gateway has sent of its own.
    reported: u32,
    /// The client has withdrawn it.
    cancelled: CancellationToken,
    /// It has, or has gone. Nothing may start after this.
    unwanted: CancellationToken,
    /// `Mcp-Param-*` for the server.
    headers: HeaderMap,
}

/// The response, with no id yet.
type Answer = Result<Message, RpcError>;

pub(crate) struct Session {
    gateway: Gateway,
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
    pub(crate) unprompted: Arc<tokio::sync::Mutex<mpsc::Receiver<Message>>>,
    pub(crate) closing: CancellationToken,
    handlers: TaskTracker,
}

impl Session {
    /// It lasts until [`Session::close`].
    pub(crate) fn open(
        gateway: Gateway,
        guard: Option<(Agent, GatewaySettings)>,
        health: LastContact,
    ) -> Arc<Self> {
        let ((sender, mut from_server), (outbox, unprompted)) =
            (mpsc::channel(64), mpsc::channel(UNPROMPTED));
        let (agent, settings) = guard.unzip();
        let session = Arc::new(Self {
            upstream: Upstream::new(gateway.target.clone(), health, sender),
            gateway,
            version: OnceLock::new(),
            settings: Mutex::new(settings),
            catalog: Catalog::default(),
            watch: Watch::new(agent),
            unfinished: Unfinished::default(),
            in_flight: Mutex::default(),
            received: AtomicU64::new(0),
            asked: Mutex::default(),
            outbox,
            unprompted: Arc::new(unprompted.into()),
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

    async fn begin(self: &Arc<Self>, message: Message, origin: Origin) {
        let (serial, cancelled) = (self.received.fetch_add(1, Ordering::Relaxed), CancellationToken::new());
        let key = message.id.as_deref().map(id_key).unwrap_or_default();
        let has_room = {
            let mut in_flight = lock(&self.in_flight);
            in_flight.len() < limits::IN_FLIGHT
                && in_flight.insert(serial, (key, cancelled.clone())).is_none()
        };
        if !has_room {
            let busy = RpcError::new(code::INTERNAL, format!("{} requests are in flight", limits::IN_FLIGHT));
            _ = origin.reply.send(Event::Message(busy.answering(message.id))).await;
            return;
        }
        let mut request = Request {
            id: message.id.clone(),
            is_modern: message.is_modern(),
            progress_token: message.meta(PROGRESS_TOKEN),
            reported: 0,
            unwanted: origin.gone.child_token(),
            headers: origin.headers.as_ref().map(crate::headers::params).unwrap_or_default(),
            cancelled,
            message,
            origin,
        };
        let session = Arc::clone(self);
        self.handlers.spawn(async move {
            let (cancelled, unwanted) = (request.cancelled.clone(), request.unwanted.clone());
            // In the earlier revisions a lost connection withdraws nothing, and a call's receipt is worth the wait.
            let (is_listen, is_modern_http) = (request.message.method == LISTEN, request.origin.headers.is_some());
            let give_up = async {
                tokio::select! {
                    () = cancelled.cancelled() => {}
                    () = unwanted.cancelled() => if is_listen || is_modern_http && !session.closing.is_cancelled() {
                        cancelled.cancel();
                    },
                }
                unwanted.cancel();
                std::future::pending().await
            };
            let answer = tokio::select! {
                biased;
                never = give_up => never,
                answer = session.answer(&mut request) => answer,
            };
            lock(&session.in_flight).remove(&serial);
            if !cancelled.is_cancelled() {
                let response = answer.unwrap_or_else(|error| error.answering(None));
                request.send(Message { id: request.id.clone(), ..response }).await;
            }
        });
    }

    async fn answer(&self, request: &mut Request) -> Answer {
        let Some(agent) = request.origin.agent.clone() else { return self.bridge(request).await };
        let method = request.message.method.clone();
        if lookalike(&method, KNOWN.into_iter()).is_some()
            || !method.bytes().all(|byte| byte.is_ascii_graphic())
            || request.is_modern && REMOVED.contains(&method.as_str())
        {
            return Err(RpcError::new(code::NO_METHOD, "Method not found"));
        }
        if request.is_modern {
            check_modern(&request.message)?;
            if !self.relays_roots() {
                request.message.params.edit(&[META, CAPABILITIES], |all| all.remove("roots"));
            }
        }
        if gives_roots(&request.message) && !self.relays_roots() {
            return Err(RpcError::params("the gateway is not set to tell this server the client's roots"));
        }
        match (method.as_str(), List::of(&method)) {
            (_, Some(list)) => self.list(list, &agent, request).await,
            (INITIALIZE, _) => self.initialize(&agent, request).await,
            (DISCOVER, _) => self.discover(request).await,
            (LISTEN, _) => self.listen(&agent, request).await,
            ("ping" | "resources/unsubscribe", _) => {
                self.forward(request).await.map_err(|failure| self.failed(&failure))
            }
            ("tasks/get" | "tasks/list" | "tasks/result" | "tasks/update" | "tasks/cancel", _) => {
                self.task_request(&agent, request).await
            }
            _ => self.guarded(&agent, request).await,
        }
    }

    /// Sends the request to the server, and passes on what that says until it answers.
    async fn forward(&self, request: &mut Request) -> Result<Message, Failure> {
        let (message, (related, mut said)) = (std::mem::take(&mut request.message), mpsc::channel(16));
        let is_prompt =
            matches!(message.method.as_str(), INITIALIZE | DISCOVER) || List::of(&message.method).is_some();
        let sending = Sending {
            related: Some(related),
            headers: std::mem::take(&mut request.headers),
            unwanted: request.unwanted.clone(),
            cancelled: request.cancelled.clone(),
        };
        let exchange = async {
            match is_prompt {
                true => self.upstream.ask(message, sending).await,
                false => self.upstream.request(message, sending).await,
            }
        };
        let relay = async {
            while let Some(message) = said.recv().await {
                self.pass_on(message, request).await;
            }
        };
        let (outcome, ()) = tokio::join!(exchange, relay);
        // A result goes on in the form that it came in. An error may need a status of its own.
        if self.upstream.answers_in_streams()
            && outcome.as_ref().is_ok_and(|answer| !answer.rest.has("error"))
        {
            request.emit(Event::Stream).await;
        }
        outcome
    }

    fn failed(&self, failure: &Failure) -> RpcError {
        RpcError::new(code::INTERNAL, format!("the MCP server `{}` failed: {failure}", self.gateway.server))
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

impl Request {
    /// Whether a refusal can be a tool's result. A client that asked for a task would not understand one.
    fn takes_tool_error(&self) -> bool {
        self.message.method == CALL && (self.is_modern || !self.message.params.has("task"))
    }

    async fn send(&self, message: Message) {
        self.emit(Event::Message(message)).await;
    }

    async fn emit(&self, event: Event) {
        _ = self.cancelled.run_until_cancelled(self.origin.reply.send(event)).await;
    }
}

/// Whether it answers a `roots/list` of an earlier round, which a client can do unasked.
fn gives_roots(message: &Message) -> bool {
    let responses = message.params.get::<Object>(describe::RESPONSES).unwrap_or_default().0;
    let members = responses.iter().filter_map(|(_, response)| Object::of(response));
    members.flat_map(|response| response.0).any(|(key, _)| fold(&key) == "roots")
}

pub(crate) fn check_modern(message: &Message) -> Result<(), RpcError> {
    let version =
        message.meta(VERSION).and_then(|version| serde_json::from_str::<String>(version.get()).ok());
    match (version, message.meta(CAPABILITIES)) {
        (Some(version), Some(_)) if version == MODERN => Ok(()),
        (Some(version), Some(_)) => Err(RpcError::unsupported(&version, &[MODERN])),
        _ => Err(RpcError::params(format!("`params._meta` needs `{VERSION}` and `{CAPABILITIES}`"))),
    }
}
