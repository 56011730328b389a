//! One server's URL, in Streamable HTTP of either era.

use std::sync::Arc;

use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, stream};
use http::header::{ACCEPT, ALLOW};
use http::{HeaderMap, HeaderValue, Method, Request, StatusCode};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use hyper::body::Body;
use sayso::limits::http::SMALL_BODY_BYTES;
use sayso::mcp::Health;
use sayso::policy::json;
use sayso::{Share, Shares};
use tokio::sync::mpsc;
use uuid::Uuid;

use super::reply::{Form, Reply, empty, events, one, refuse};
use super::sessions::{InUse, Owner, Sessions};
use crate::headers::{Mirror, PROTOCOL_VERSION, SESSION, media_type};
use crate::message::{INITIALIZE, LEGACY, MODERN, Message, Received, RpcError, code, no_batches};
use crate::session::{Common, Origin, Session, check_modern, unanswered};
use crate::{Agent, Gateway, limits, lock};

/// The header in which a client names the grant that it acts under.
pub const DELEGATION_HEADER: &str = "sayso-delegation";

/// A [`Gateway`] that many clients reach over HTTP. Its host checks [`Hosts`](super::Hosts) and
/// authenticates each request first. It must be closed, or its programs go on running.
pub struct Endpoint {
    gateway: Gateway,
    sessions: Arc<Sessions>,
    common: Arc<Common>,
    /// For large requests, by agent. They may be in flight long after their connections have closed.
    memory: Shares<String>,
}

/// One HTTP request's sender.
struct Client<'a> {
    agent: Agent,
    owner: Owner,
    headers: &'a HeaderMap,
    memory: Option<Arc<Share>>,
}

type Refused = Box<Reply>;

fn bad(error: RpcError, message: &Message) -> Refused {
    one(StatusCode::BAD_REQUEST, &error.answering(message.id.clone())).into()
}

impl Endpoint {
    /// Nothing is started until a client comes. It needs a Tokio runtime.
    pub fn new(gateway: Gateway) -> Self {
        let memory = Shares::new(limits::ALL_REQUESTS_BYTES, limits::OWN_REQUESTS_BYTES);
        Self { gateway, sessions: Sessions::start(), common: Arc::default(), memory }
    }

    /// How the last contact with the server went, if there has been one.
    pub fn health(&self) -> Option<Health> {
        lock(&self.common.health).clone()
    }

    /// How many sessions it has.
    pub fn sessions(&self) -> usize {
        self.sessions.count()
    }

    /// Asks the server for its tools, and takes that as its health.
    pub async fn probe(&self) -> Result<Vec<serde_json::Value>, String> {
        let tools = crate::list_tools(self.gateway.target.clone(), limits::PROBE).await;
        *lock(&self.common.health) = Some(Health::now(tools.as_ref().err().cloned()));
        tools
    }

    /// Ends every session, and returns once their programs have stopped.
    pub async fn close(&self) {
        self.sessions.close().await;
    }

    /// Answers an agent's request. `chain` names whose authority it uses, and last the agent itself.
    /// Requests with the same chain and grant may share a session.
    pub async fn answer<B>(&self, agent: Agent, chain: Vec<String>, request: Request<B>) -> Reply
    where
        B: Body<Data = Bytes, Error: Into<sayso::BoxError>>,
    {
        let (parts, body) = request.into_parts();
        let owner = Owner { principal: chain, delegation: agent.delegation.clone() };
        let client = Client { agent, owner, headers: &parts.headers, memory: None };
        let has_session = client.headers.contains_key(SESSION);
        let answered = match parts.method {
            Method::POST => match read(client.headers, body).await {
                Ok(body) => self.take(client, body).await,
                Err(refused) => Err(refused),
            },
            Method::GET if has_session => self.stream(&client).await,
            Method::DELETE if has_session => self.session(&client).map(|(id, _)| {
                self.sessions.end(&client.owner, id);
                empty(StatusCode::OK)
            }),
            _ => {
                let mut reply = refuse(
                    StatusCode::METHOD_NOT_ALLOWED,
                    "without a session, this endpoint takes only POST",
                );
                reply.headers_mut().insert(ALLOW, HeaderValue::from_static("POST"));
                Ok(reply)
            }
        };
        answered.unwrap_or_else(|refused| *refused)
    }

    async fn take(&self, mut client: Client<'_>, body: Bytes) -> Result<Reply, Refused> {
        if body.len() > SMALL_BODY_BYTES {
            let share = self
                .memory
                .take(client.owner.principal.last().cloned().unwrap_or_default(), json::footprint(&body));
            let share = tokio::time::timeout(limits::SLOW_CLIENT, share).await.ok().flatten();
            let busy = || refuse(StatusCode::SERVICE_UNAVAILABLE, "too many large requests are in flight");
            client.memory = Some(share.ok_or_else(busy)?.into());
        }
        let (received, bytes) = (Received::parse(&body), body.len());
        drop(body);
        match received {
            Received::One(Ok(message))
                if message.method == INITIALIZE && bytes > limits::INITIALIZE_BYTES =>
            {
                let most = limits::INITIALIZE_BYTES;
                Err(bad(RpcError::invalid(format!("an `initialize` has at most {most} bytes")), &message))
            }
            received => self.post(&client, received).await,
        }
    }

    async fn post(&self, client: &Client<'_>, received: Received) -> Result<Reply, Refused> {
        let mut form = Form { may_stream: client.takes_streams(), is_batch: false, is_modern: false };
        let says_modern = client.version() == Some(MODERN);
        let (used, all) = match received {
            Received::One(Err(refusal)) => return Err(one(StatusCode::BAD_REQUEST, &refusal).into()),
            Received::One(Ok(message))
                if message.is_modern() || says_modern && message.method != INITIALIZE =>
            {
                // A notification there could only be about a request of some other connection.
                if !message.is_request() {
                    return Ok(empty(StatusCode::ACCEPTED));
                }
                let mirrored =
                    if message.is_modern() { Mirror::of(&message).check(client.headers) } else { Ok(()) };
                mirrored.and_then(|()| check_modern(&message)).map_err(|error| bad(error, &message))?;
                form.is_modern = true;
                (self.open(client, "", &message).await?, vec![Ok(message)])
            }
            Received::One(Ok(message)) if message.method == INITIALIZE && message.is_request() => {
                return self.initialize(client, message).await;
            }
            Received::One(message) => (self.session(client)?.1, vec![message]),
            Received::Batch(all) => {
                let used = (!says_modern).then(|| self.session(client)).transpose()?.map(|(_, used)| used);
                let used = used.filter(|used| used.0.session.takes_batches());
                form.is_batch = true;
                (used.ok_or_else(|| one(StatusCode::BAD_REQUEST, &no_batches()))?, all)
            }
        };
        Ok(submit(client, used, all, form).await)
    }

    async fn initialize(&self, client: &Client<'_>, message: Message) -> Result<Reply, Refused> {
        /// Ends a session whose id the client never gets.
        struct Unclaimed<'a> {
            sessions: &'a Sessions,
            owner: &'a Owner,
            id: Option<&'a str>,
        }

        impl Drop for Unclaimed<'_> {
            fn drop(&mut self) {
                self.id.inspect(|id| self.sessions.end(self.owner, id));
            }
        }

        let id = Uuid::new_v4().simple().to_string();
        let mut unclaimed = Unclaimed { sessions: &self.sessions, owner: &client.owner, id: Some(&id) };
        let used = self.open(client, &id, &message).await?;
        let session = Arc::clone(&used.0.session);
        // Not a stream, since its head must say whether there is a session.
        let form = Form { may_stream: false, is_batch: false, is_modern: false };
        let mut reply = submit(client, used, vec![Ok(message)], form).await;
        if let Some(id) = session.version.get().and(id.parse().ok()) {
            reply.headers_mut().insert(SESSION, id);
            unclaimed.id.take();
        }
        Ok(reply)
    }

    async fn open(&self, client: &Client<'_>, id: &str, message: &Message) -> Result<InUse, Refused> {
        if let Some(used) = self.sessions.find(&client.owner, id) {
            return Ok(used);
        }
        let refuse = |status, error: RpcError| one(status, &error.answering(message.id.clone()));
        let settings = client.agent.authority.gateway_settings(&self.gateway.server, None).await;
        let guard = Some((
            client.agent.clone(),
            settings.map_err(|fault| refuse(StatusCode::OK, unanswered(&fault)))?,
        ));
        let open = || Session::open(self.gateway.clone(), guard, Arc::clone(&self.common));
        self.sessions.open(&client.owner, id, open).ok_or_else(|| {
            let full =
                format!("the agent has {} sessions in use, or the gateway is stopping", limits::SESSIONS);
            refuse(StatusCode::SERVICE_UNAVAILABLE, RpcError::new(code::INTERNAL, full)).into()
        })
    }

    /// The session that a request names. Another agent's reads as one that has ended.
    fn session<'c>(&self, client: &Client<'c>) -> Result<(&'c str, InUse), Refused> {
        if let Some(version) = client.version().filter(|version| !LEGACY.contains(version)) {
            return Err(bad(RpcError::unsupported(version, &LEGACY), &Message::default()));
        }
        let id = client.headers.get(SESSION).and_then(|id| id.to_str().ok()).filter(|id| !id.is_empty());
        let id = id.ok_or_else(|| {
            refuse(StatusCode::BAD_REQUEST, "send `initialize` first, and then its `Mcp-Session-Id`")
        })?;
        let used = self.sessions.find(&client.owner, id);
        Ok((
            id,
            used.ok_or_else(|| {
                refuse(StatusCode::NOT_FOUND, "the session has ended; send `initialize` again")
            })?,
        ))
    }

    /// A session has one such stream, so a new one ends the last.
    async fn stream(&self, client: &Client<'_>) -> Result<Reply, Refused> {
        let (_, used) = self.session(client)?;
        if !client.takes_streams() {
            return Err(refuse(StatusCode::NOT_ACCEPTABLE, "a GET must accept `text/event-stream`").into());
        }
        let ended = used.0.session.closing.child_token();
        std::mem::replace(&mut *lock(&used.0.stream), ended.clone()).cancel();
        let messages = stream::unfold(used, async |used| {
            let message = used.0.session.unprompted.lock().await.recv().await?;
            Some((message, used))
        });
        let (agent, server) = (client.agent.clone(), Arc::clone(&self.gateway.server));
        Ok(events(messages.take_until(async move { ended.run_until_cancelled(agent.lapsed(&server)).await })))
    }
}

impl<'a> Client<'a> {
    fn version(&self) -> Option<&'a str> {
        self.headers.get(PROTOCOL_VERSION).map(|version| version.to_str().unwrap_or_default())
    }

    fn takes_streams(&self) -> bool {
        let accepted = self.headers.get_all(ACCEPT).iter().filter_map(|value| value.to_str().ok());
        accepted.into_iter().any(|value| value.to_ascii_lowercase().contains("text/event-stream"))
    }
}

async fn submit(client: &Client<'_>, used: InUse, all: Vec<Result<Message, Message>>, form: Form) -> Reply {
    let ((reply, said), session) = (mpsc::channel(limits::BATCH), &used.0.session);
    let gone = session.closing.child_token();
    let connected = gone.clone().drop_guard();
    let headers = form.is_modern.then(|| client.headers.clone());
    let (agent, _memory) = (Some(client.agent.clone()), client.memory.clone());
    session.receive_all(all, &Origin { agent, reply, headers, gone, _memory }).await;
    form.answer(said, (connected, used)).await
}

async fn read(
    headers: &HeaderMap,
    body: impl Body<Data = Bytes, Error: Into<sayso::BoxError>>,
) -> Result<Bytes, Refused> {
    if media_type(headers) != "application/json" || headers.contains_key(http::header::CONTENT_ENCODING) {
        return Err(
            refuse(StatusCode::UNSUPPORTED_MEDIA_TYPE, "the body must be plain `application/json`").into()
        );
    }
    let too_large = || {
        refuse(
            StatusCode::PAYLOAD_TOO_LARGE,
            &format!("the body is larger than {} bytes", limits::CLIENT_MESSAGE_BYTES),
        )
    };
    if body.size_hint().lower() > limits::CLIENT_MESSAGE_BYTES as u64 {
        return Err(too_large().into());
    }
    // Copied as it comes: a frame that is kept holds on to the whole buffer that it was read into.
    let frames = Limited::new(body, limits::CLIENT_MESSAGE_BYTES).into_data_stream();
    let whole = frames.try_fold(Vec::new(), async |mut whole, frame| {
        whole.extend_from_slice(&frame);
        Ok(whole)
    });
    match tokio::time::timeout(limits::SLOW_CLIENT, whole).await {
        Ok(Ok(body)) => Ok(body.into()),
        Ok(Err(error)) if error.is::<LengthLimitError>() => Err(too_large().into()),
        Ok(Err(_)) => Err(refuse(StatusCode::BAD_REQUEST, "the body was cut off").into()),
        Err(_) => Err(refuse(StatusCode::REQUEST_TIMEOUT, "the body stopped arriving").into()),
    }
}
