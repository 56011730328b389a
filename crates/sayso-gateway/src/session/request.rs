//! One request, from its arrival to its response, and the ways in which a client withdraws it.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use http::HeaderMap;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use super::lists::List;
use super::{Event, Origin, Session};
use crate::json::Raw;
use crate::message::{CALL, DISCOVER, INITIALIZE, LISTEN, Message, PROGRESS_TOKEN, RpcError, code, id_key};
use crate::upstream::{Failure, Sending};
use crate::{limits, lock};

/// A request that is being handled.
pub(super) struct Request {
    pub(super) message: Message,
    pub(super) origin: Origin,
    pub(super) id: Option<Raw>,
    pub(super) is_modern: bool,
    pub(super) progress_token: Option<Raw>,
    /// How many reports of progress the gateway has sent of its own.
    pub(super) reported: u32,
    /// The client has withdrawn it.
    pub(super) cancelled: CancellationToken,
    /// It has, or has gone. Nothing may start after this.
    pub(super) unwanted: CancellationToken,
    /// `Mcp-Param-*` for the server.
    pub(super) headers: HeaderMap,
}

/// The response, with no id yet.
pub(super) type Answer = Result<Message, RpcError>;

impl Session {
    pub(super) async fn begin(self: &Arc<Self>, message: Message, origin: Origin) {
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
                // By then its action reads as unknown, and a server that never answers would hold the session for ever.
                tokio::time::sleep(sayso::limits::RUNNING).await;
                cancelled.cancel();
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

    /// Sends the request to the server, and passes on what that says until it answers.
    pub(super) async fn forward(&self, request: &mut Request) -> Result<Message, Failure> {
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

    pub(super) fn failed(&self, failure: &Failure) -> RpcError {
        RpcError::new(code::INTERNAL, format!("the MCP server `{}` failed: {failure}", self.gateway.server))
    }
}

impl Request {
    /// Whether a refusal can be a tool's result. A client that asked for a task would not understand one.
    pub(super) fn takes_tool_error(&self) -> bool {
        self.message.method == CALL && (self.is_modern || !self.message.params.has("task"))
    }

    pub(super) async fn send(&self, message: Message) {
        self.emit(Event::Message(message)).await;
    }

    pub(super) async fn emit(&self, event: Event) {
        _ = self.cancelled.run_until_cancelled(self.origin.reply.send(event)).await;
    }
}
