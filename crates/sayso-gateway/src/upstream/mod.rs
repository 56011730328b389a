//! One client's connection to the server. It is made when first needed, and again if it is lost.

mod child;
mod events;
mod http;
mod router;
mod target;

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use ::http::HeaderMap;
use sayso::mcp::Health;
use serde_json::json;
use tokio::sync::mpsc;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use self::child::Child;
use self::http::Http;
use self::router::{Registered, Router};
pub use self::target::{Program, Remote, Target, expand};
use crate::headers::Mirror;
use crate::json::raw;
use crate::message::{CANCELLED, INITIALIZE, INITIALIZED, LISTEN, LOG_LEVEL, META, Message, PROGRESS_TOKEN};
use crate::{limits, lock};

/// Why a request has no response.
#[derive(Clone, Debug, thiserror::Error)]
pub(crate) enum Failure {
    /// The server did not act on it.
    #[error("{0}")]
    NotSent(String),
    /// Nor did it here, and a new session would do.
    #[error("it has forgotten the session")]
    SessionOver,
    /// The server may have acted on it, so it is never sent again.
    #[error("{0}")]
    Lost(String),
}

pub(crate) type LastContact = Arc<Mutex<Option<Health>>>;

pub(crate) struct Upstream {
    target: Target,
    router: Arc<Router>,
    link: tokio::sync::Mutex<Option<Arc<Link>>>,
    /// The client's `initialize`, once it has been answered, to open any later link with.
    greeting: Mutex<Option<Message>>,
    sent: AtomicU64,
    links: AtomicU64,
    health: LastContact,
    closed: CancellationToken,
}

enum Link {
    Child(Child),
    Http(Arc<Http>),
}

/// What goes with a request.
#[derive(Default)]
pub(crate) struct Sending {
    /// Gets what the server says about it before it answers.
    pub(crate) related: Option<mpsc::Sender<Message>>,
    /// `Mcp-Param-*`.
    pub(crate) headers: HeaderMap,
    /// After this it is not sent.
    pub(crate) unwanted: CancellationToken,
    /// After this the server is told to stop.
    pub(crate) cancelled: CancellationToken,
}

impl Upstream {
    pub(crate) fn new(target: Target, health: LastContact, unprompted: mpsc::Sender<Message>) -> Self {
        let (link, greeting, sent, links, closed) = Default::default();
        Self {
            target,
            router: Arc::new(Router::new(unprompted)),
            link,
            greeting,
            sent,
            links,
            health,
            closed,
        }
    }

    /// Sends a request under a number of the gateway's own, and gives the response.
    pub(crate) async fn request(&self, mut message: Message, sending: Sending) -> Result<Message, Failure> {
        let mut outcome = self.attempt(&mut message, &sending).await;
        if matches!(outcome, Err(Failure::SessionOver)) {
            outcome = self.attempt(&mut message, &sending).await;
        }
        if !sending.unwanted.is_cancelled() && !self.closed.is_cancelled() {
            *lock(&self.health) = Some(Health::now(outcome.as_ref().err().map(ToString::to_string)));
        }
        outcome
    }

    /// As [`Upstream::request`], for one that a sound server answers soon.
    pub(crate) async fn ask(&self, message: Message, sending: Sending) -> Result<Message, Failure> {
        timeout(limits::OPENING, self.request(message, sending)).await.unwrap_or_else(|_| {
            let cause = format!("it did not answer in {} seconds", limits::OPENING.as_secs());
            *lock(&self.health) = Some(Health::now(Some(cause.clone())));
            Err(Failure::Lost(cause))
        })
    }

    async fn attempt(&self, message: &mut Message, sending: &Sending) -> Result<Message, Failure> {
        let link = tokio::select! {
            link = self.link() => Some(link?),
            () = sending.unwanted.cancelled() => None,
        };
        let link = link.filter(|_| !sending.unwanted.is_cancelled());
        let link = link.ok_or_else(|| Failure::NotSent("the client gave up before it was sent".into()))?;
        let registered = self.register(message, sending.related.clone());
        let (id, message) = (registered.id, &*message);
        let mut exchange = std::pin::pin!(link.exchange(message, registered, sending.headers.clone()));
        let response = tokio::select! {
            biased;
            response = &mut exchange => response?,
            () = sending.cancelled.cancelled() => {
                let stopped = || Failure::Lost("the client cancelled it".into());
                // There, closing the stream is the way to say it.
                if message.is_modern() && matches!(*link, Link::Http(_)) {
                    return Err(stopped());
                }
                let notice = Message::new(CANCELLED, &json!({"requestId": id}));
                // Another gateway keeps the receipt itself. The notice may overtake a call, which the hang-up stops.
                if matches!(&self.target, Target::Remote(remote) if remote.is_sayso) {
                    _ = timeout(limits::STOP_STEP, link.send(&notice)).await;
                    return Err(stopped());
                }
                let patience = if message.method == LISTEN { limits::STOP_STEP } else { limits::AFTER_CANCEL };
                let both = async { tokio::join!(link.send(&notice), exchange).1 };
                timeout(patience, both).await.map_err(|_| stopped())??
            }
        };
        if message.method == INITIALIZE && !message.is_modern() && link.opened(&response) {
            *lock(&self.greeting) = Some(message.clone());
        }
        Ok(response)
    }

    fn register(&self, message: &mut Message, related: Option<mpsc::Sender<Message>>) -> Registered<'_> {
        let id = self.sent.fetch_add(1, Ordering::Relaxed) + 1;
        message.id = Some(raw(&id));
        if message.meta(PROGRESS_TOKEN).is_some() {
            message.params.edit(&[META], |meta| meta.set(PROGRESS_TOKEN, &id));
        }
        let takes_logs = !message.is_modern() || message.meta(LOG_LEVEL).is_some();
        let takes_strays = related.is_some() && takes_logs && message.method != LISTEN;
        self.router.register(id, related, takes_strays)
    }

    /// Sends a notification or a response. With no link there is nobody to tell.
    pub(crate) async fn send(&self, message: &Message) {
        let sent = async {
            let link = self.link.lock().await.clone()?;
            link.send(message).await.ok()
        };
        _ = timeout(limits::PROBE, sent).await;
    }

    async fn link(&self) -> Result<Arc<Link>, Failure> {
        let mut present = self.link.lock().await;
        if self.closed.is_cancelled() {
            return Err(Failure::NotSent("the session has ended".into()));
        }
        if let Some(link) = present.as_ref().filter(|link| link.is_up()) {
            return Ok(Arc::clone(link));
        }
        let link = Arc::new(match &self.target {
            Target::Program(program) => Link::Child(Child::spawn(program, Arc::clone(&self.router))?),
            Target::Remote(remote) => {
                Link::Http(Arc::new(Http::new(remote.clone(), Arc::clone(&self.router))))
            }
        });
        let greeting = lock(&self.greeting).clone();
        if let Some(mut greeting) = greeting {
            let reopen = async {
                let registered = self.register(&mut greeting, None);
                if !link.opened(&link.exchange(&greeting, registered, HeaderMap::new()).await?) {
                    return Err(Failure::NotSent("it refused to open a new session".into()));
                }
                link.send(&Message::new(INITIALIZED, &json!({}))).await
            };
            let reopened = self.closed.run_until_cancelled(timeout(limits::OPENING, reopen)).await;
            let reopened =
                reopened.and_then(Result::ok).unwrap_or(Err(Failure::Lost("it did not open".into())));
            reopened.map_err(|failure| Failure::NotSent(failure.to_string()))?;
        }
        self.links.fetch_add(1, Ordering::Relaxed);
        Ok(Arc::clone(present.insert(link)))
    }

    /// Connects now, so that a program that cannot be started is known at once.
    /// Gives how many links it has had: a new one may lead to another version of the server.
    pub(crate) async fn start(&self) -> Result<u64, Failure> {
        let started = self.link().await.map(|_| self.links.load(Ordering::Relaxed));
        started.inspect_err(|failure| *lock(&self.health) = Some(Health::now(Some(failure.to_string()))))
    }

    /// Whether its last answer over HTTP came in a stream.
    pub(crate) fn answers_in_streams(&self) -> bool {
        self.router.answers_in_streams.load(Ordering::Relaxed)
    }

    pub(crate) fn has_program(&self) -> bool {
        self.link
            .try_lock()
            .is_ok_and(|link| matches!(link.as_deref(), Some(Link::Child(child)) if child.is_running()))
    }

    /// Stops its program until the next request.
    pub(crate) fn rest(&self) {
        _ = self.link.try_lock().map(|mut link| link.take());
    }

    pub(crate) async fn close(&self) {
        self.closed.cancel();
        let link = self.link.lock().await.take();
        match link.as_deref() {
            Some(Link::Child(child)) => child.close().await,
            Some(Link::Http(http)) => http.close().await,
            None => {}
        }
    }
}

impl Link {
    fn is_up(&self) -> bool {
        match self {
            Self::Child(child) => child.is_running(),
            Self::Http(http) => !http.over.is_cancelled(),
        }
    }

    /// Takes note of the response to `initialize`, and gives whether it is a yes.
    fn opened(&self, response: &Message) -> bool {
        let Some(result) = response.result() else { return false };
        let version = result.get::<String>("protocolVersion").and_then(|version| version.parse().ok());
        if let (Self::Http(http), Some(version)) = (self, version) {
            _ = http.version.set(version);
        }
        true
    }

    async fn send(&self, message: &Message) -> Result<(), Failure> {
        let http = match self {
            Self::Child(child) => return child.send(message).await,
            Self::Http(http) => http,
        };
        http.post(message, None, HeaderMap::new()).await?;
        if message.method == INITIALIZED {
            http.start_listening();
        }
        Ok(())
    }

    async fn exchange(
        &self,
        message: &Message,
        mut registered: Registered<'_>,
        mut headers: HeaderMap,
    ) -> Result<Message, Failure> {
        let id = registered.id;
        let unanswered = async {
            match self {
                Self::Child(child) => {
                    child.send(message).await?;
                    Err(Failure::Lost(child.ended().await))
                }
                Self::Http(http) => {
                    if message.is_modern() {
                        Mirror::of(message).write(&mut headers);
                    }
                    http.post(message, Some(id), headers).await
                }
            }
        };
        let ended = tokio::select! {
            biased;
            response = &mut registered.answer => {
                return response.map_err(|_| Failure::Lost("its answer could not be read".into()));
            }
            ended = unanswered => ended,
        };
        let failure = ended.err().unwrap_or_else(|| Failure::Lost("it gave no answer".into()));
        registered.answer.try_recv().map_err(|_| failure)
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        if let Self::Http(http) = self {
            http.over.cancel();
        }
    }
}
