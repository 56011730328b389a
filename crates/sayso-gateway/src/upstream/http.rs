//! A server that is called over Streamable HTTP.

use std::sync::atomic::Ordering;
use std::sync::{Arc, Once, OnceLock};
use std::time::Duration;

use http::header::{ACCEPT, CONTENT_TYPE};
use http::{HeaderMap, HeaderValue, Method, StatusCode};
use reqwest::{RequestBuilder, Response};
use tokio_util::sync::CancellationToken;

use super::events::Events;
use super::router::{Router, number};
use super::{Failure, Remote};
use crate::headers::{PROTOCOL_VERSION, SESSION, media_type};
use crate::limits;
use crate::message::{INITIALIZE, Message};

const EVENT_STREAM: &str = "text/event-stream";
const RETRY: Duration = Duration::from_secs(1);
const RETRY_RANGE: (Duration, Duration) = (Duration::from_millis(50), Duration::from_secs(30));

/// One session with the server, or the modern requests that need none.
pub(super) struct Http {
    remote: Remote,
    router: Arc<Router>,
    session: OnceLock<HeaderValue>,
    pub(super) version: OnceLock<HeaderValue>,
    listening: Once,
    /// The server has forgotten the session, or the gateway has ended it.
    pub(super) over: CancellationToken,
}

/// How sayso refuses a request before its gateway sees it.
#[derive(serde::Deserialize)]
struct Refusal {
    message: String,
}

impl Http {
    pub(super) fn new(remote: Remote, router: Arc<Router>) -> Self {
        let (session, version, over) = Default::default();
        Self { remote, router, session, version, listening: Once::new(), over }
    }

    fn request(&self, method: Method, is_modern: bool) -> RequestBuilder {
        let request =
            self.remote.http.request(method, self.remote.url.clone()).headers(self.remote.headers.clone());
        let legacy =
            [(SESSION, &self.session), (PROTOCOL_VERSION, &self.version)].into_iter().filter(|_| !is_modern);
        request.headers(legacy.filter_map(|(name, value)| Some((name, value.get()?.clone()))).collect())
    }

    /// Sends a message, and routes all that comes back. `id` is a request's number.
    pub(super) async fn post(
        &self,
        message: &Message,
        id: Option<u64>,
        mut headers: HeaderMap,
    ) -> Result<(), Failure> {
        self.remote.headers.keys().for_each(|own| _ = headers.remove(own));
        let is_modern = message.is_modern();
        let request = (self.request(Method::POST, is_modern).headers(headers))
            .header(ACCEPT, "application/json, text/event-stream")
            .header(CONTENT_TYPE, "application/json");
        let response = request.body(message.framed("", "")).send().await.map_err(broken)?;
        let status = response.status();
        if let Some(session) = response.headers().get(SESSION).filter(|_| message.method == INITIALIZE) {
            _ = self.session.set(session.clone());
        }
        if !status.is_success() {
            return self.refused(status, &whole(response).await?, id, is_modern).await;
        }
        let is_stream = media_type(response.headers()) == EVENT_STREAM;
        if id.is_some() {
            self.router.answers_in_streams.store(is_stream, Ordering::Relaxed);
        }
        if is_stream {
            return self.follow(response, id, is_modern).await;
        }
        for message in Message::from_server(&whole(response).await?) {
            self.router.route(message, id).await;
        }
        Ok(())
    }

    /// Takes in a response whose status is not a success.
    async fn refused(
        &self,
        status: StatusCode,
        body: &[u8],
        id: Option<u64>,
        is_modern: bool,
    ) -> Result<(), Failure> {
        let said = serde_json::from_slice::<Refusal>(body).ok().filter(|_| self.remote.is_sayso);
        let is_saysos_refusal = said.is_some() && status.is_client_error();
        let cause =
            |otherwise: &str| said.map_or_else(|| format!("{otherwise} {status}"), |said| said.message);
        if matches!(status, StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) {
            return Err(Failure::NotSent(cause("it refused the gateway's credential, with status")));
        }
        let message = Message::from_server(body).into_iter().find(Message::is_response);
        if !is_modern && self.session.get().is_some() {
            let lowercase = body.to_ascii_lowercase();
            let says = |words: &str| memchr::memmem::find(&lowercase, words.as_bytes()).is_some();
            let is_own = id.is_some() && message.as_ref().and_then(|said| number(said.id.as_deref()?)) == id;
            let is_forgotten = is_forgotten(status, says, message.as_ref(), is_own);
            // That is too little to resend this request on, and enough to give the next a new session.
            let is_doubtful = status == StatusCode::BAD_REQUEST && id.is_some() && !is_own && says("session");
            if is_forgotten || status == StatusCode::NOT_FOUND || is_doubtful {
                self.over.cancel();
            }
            if is_forgotten {
                return Err(Failure::SessionOver);
            }
        }
        // Not every 4xx: a server's own timeout answers 408, and a tool's exception may become a 400 or a 409.
        let is_unread =
            matches!(status.as_u16(), 301 | 307 | 308 | 404..=407 | 411 | 413..=415 | 421 | 429 | 431);
        let is_unrun = (is_unread || is_saysos_refusal) && message.is_none();
        match message.filter(|message| message.error_code().is_some()) {
            // An error that the server made before it read the request has an id of its own choosing.
            Some(error) => self.router.route(Message { id: None, ..error }, id).await,
            None if is_unrun => return Err(Failure::NotSent(cause("it answered with status"))),
            None => return Err(Failure::Lost(cause("it answered with status"))),
        }
        Ok(())
    }

    /// Reads a request's stream, and takes it up again for as long as the server breaks it off on purpose.
    async fn follow(&self, mut response: Response, id: Option<u64>, is_modern: bool) -> Result<(), Failure> {
        let mut events = Events::default();
        loop {
            let read = self.read(response, &mut events, id).await?;
            if is_modern || id.is_none() || events.last_id.is_none() {
                return read;
            }
            tokio::time::sleep(pause(&events)).await;
            response = self.get(&events).await.map_err(|_| Failure::Lost("its stream was cut off".into()))?;
        }
    }

    /// The outer error is one that reading again would not mend.
    async fn read(
        &self,
        mut response: Response,
        events: &mut Events,
        id: Option<u64>,
    ) -> Result<Result<(), Failure>, Failure> {
        events.reconnected();
        loop {
            let chunk = match response.chunk().await {
                Ok(Some(chunk)) => chunk,
                end => return Ok(end.map(drop).map_err(broken)),
            };
            for message in
                events.feed(&chunk).ok_or_else(too_large)?.iter().flat_map(|data| Message::from_server(data))
            {
                let is_last = id.is_some() && message.is_response();
                if is_last {
                    // Read to its end, a response gives its connection back for the next request.
                    let rest =
                        async move { while response.chunk().await.is_ok_and(|more| more.is_some()) {} };
                    tokio::spawn(tokio::time::timeout(RETRY, rest));
                    self.router.route(message, id).await;
                    events.last_id = None;
                    return Ok(Ok(()));
                }
                self.router.route(message, id).await;
            }
        }
    }

    /// The error has the status, if the server answered.
    async fn get(&self, events: &Events) -> Result<Response, Option<StatusCode>> {
        let request = self.request(Method::GET, false).header(ACCEPT, EVENT_STREAM);
        let request =
            events.last_id.iter().fold(request, |request, id| request.header("last-event-id", id.as_slice()));
        let response = request.send().await.map_err(|_| None)?;
        match response.status().is_success() && media_type(response.headers()) == EVENT_STREAM {
            true => Ok(response),
            false => Err(Some(response.status())),
        }
    }

    /// Reads what the server says unprompted, for as long as the session lasts and it has such a stream.
    pub(super) fn start_listening(self: &Arc<Self>) {
        let http = Arc::clone(self);
        self.listening.call_once(|| {
            _ = tokio::spawn(async move { http.over.run_until_cancelled(http.listen()).await })
        });
    }

    async fn listen(&self) {
        let (mut events, mut failures, mut has_worked) = (Events::default(), 0, false);
        loop {
            match self.get(&events).await {
                Ok(response) => {
                    (failures, has_worked) = (0, true);
                    if self.read(response, &mut events, None).await.is_err() {
                        events = Events::default();
                    }
                }
                // A server that still holds the stream that broke refuses another, with a 409 or a 400.
                Err(Some(StatusCode::BAD_REQUEST)) if has_worked && failures < 5 => failures += 1,
                Err(Some(status)) if !matches!(status.as_u16(), 408 | 409 | 429 | 500..) => return,
                Err(_) => failures = 5.min(failures + 1),
            }
            tokio::time::sleep(pause(&events).max(RETRY * failures)).await;
        }
    }

    pub(super) async fn close(&self) {
        if !self.over.is_cancelled() && self.session.get().is_some() {
            _ = self.request(Method::DELETE, false).timeout(limits::STOP_STEP * 2).send().await;
        }
        self.over.cancel();
    }
}

/// Whether a refusal says that the server no longer knows the session, and so has run nothing. Many
/// say it with a 400, against the specification. An error under the request's own id might be the
/// tool's, so that must name the session too.
fn is_forgotten(
    status: StatusCode,
    says: impl Fn(&str) -> bool,
    response: Option<&Message>,
    is_own: bool,
) -> bool {
    match (status, response.filter(|_| is_own).map(Message::error_code)) {
        (StatusCode::NOT_FOUND, None | Some(Some(-32001))) => true,
        (StatusCode::NOT_FOUND, Some(Some(_))) => says("session"),
        (StatusCode::BAD_REQUEST, None) => {
            // As the SDKs put it. A tool has sessions of its own to speak of.
            ["no valid session", "invalid session id", "mcp-session-id", "server not initialized"]
                .into_iter()
                .any(says)
                && matches!(response.and_then(Message::error_code), None | Some(-32000))
        }
        (StatusCode::BAD_REQUEST, Some(Some(-32000))) => says("no valid session"),
        _ => false,
    }
}

fn pause(events: &Events) -> Duration {
    events.retry.unwrap_or(RETRY).clamp(RETRY_RANGE.0, RETRY_RANGE.1)
}

async fn whole(mut response: Response) -> Result<Vec<u8>, Failure> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(broken)? {
        body.extend_from_slice(&chunk);
        if body.len() > limits::SERVER_MESSAGE_BYTES {
            return Err(too_large());
        }
    }
    Ok(body)
}

fn too_large() -> Failure {
    Failure::Lost(format!("it sent a message of over {} bytes", limits::SERVER_MESSAGE_BYTES))
}

/// Without the URL, which may hold a credential.
fn broken(error: reqwest::Error) -> Failure {
    let error = error.without_url();
    let cause = sayso_client::root_cause(&error);
    match error.is_connect() || error.is_builder() {
        true => Failure::NotSent(format!("it could not be reached: {cause}")),
        false => Failure::Lost(format!("its connection broke: {cause}")),
    }
}
