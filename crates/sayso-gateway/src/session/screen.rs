//! What the server says besides its responses, on its way to the client.

use super::describe::resource_offer;
use super::{Request, Session};
use crate::message::{
    CANCELLED, META, Message, PROGRESS, PROGRESS_TOKEN, RpcError, SUBSCRIPTION, code, id_key,
};
use crate::{Agent, limits, lock};

impl Session {
    /// The message, if the client may have it.
    pub(super) async fn screen(&self, message: Message, agent: Option<&Agent>) -> Option<Message> {
        if let Some(id) = &message.id {
            let is_closed = message.method == "roots/list" && !self.relays_roots();
            let is_noted = !is_closed && {
                let mut asked = lock(&self.asked);
                (asked.len() < limits::IN_FLIGHT).then(|| asked.insert(id_key(id))).is_some()
            };
            if !is_noted {
                let code = if is_closed { code::NO_METHOD } else { code::INTERNAL };
                let refusal = RpcError::new(code, "the gateway does not pass this request on to its client");
                self.upstream.send(&refusal.answering(message.id)).await;
                return None;
            }
            return Some(message);
        }
        let is_shown = match (message.method.as_str(), agent) {
            ("notifications/tools/list_changed", _) => {
                self.catalog.outdate();
                true
            }
            (CANCELLED, _) => {
                message.params.raw("requestId").is_some_and(|id| lock(&self.asked).remove(&id_key(id)))
            }
            ("notifications/resources/updated", Some(agent)) => {
                let uri: String = message.params.get("uri")?;
                agent.can_reach(resource_offer("subscribe", &self.gateway.server, &uri)?).await
            }
            (method, Some(agent)) if method.starts_with("notifications/tasks") => {
                self.observe_task(agent, &message.params).await
            }
            _ => true,
        };
        is_shown.then_some(message)
    }

    /// Passes on what the server said about a request.
    pub(super) async fn pass_on(&self, message: Message, request: &Request) {
        if message.method == PROGRESS && request.progress_token.is_none() {
            return;
        }
        match self.screen(message, request.origin.agent.as_ref()).await {
            // The server waits for an answer, and the request's own stream is closed.
            Some(asked) if asked.is_request() && request.unwanted.is_cancelled() => {
                _ = self.outbox.try_send(asked);
            }
            Some(message) => request.send(request.as_its_own(message)).await,
            None => {}
        }
    }
}

impl Request {
    /// As [`Request::as_its_own`], for the response that ends a subscription.
    pub(super) fn end_subscription(&self, response: &mut Message) {
        response.rest.edit(&["result", META], |meta| meta.set(SUBSCRIPTION, &self.id));
    }

    /// Puts the client's own token and id in place of the number that the gateway sent it under.
    pub(super) fn as_its_own(&self, mut message: Message) -> Message {
        if message.method == PROGRESS {
            message.params.set(PROGRESS_TOKEN, &self.progress_token);
            // Progress must rise, so the server's follows on from what was reported while the call was held.
            for key in ["progress", "total"].into_iter().filter(|_| self.reported > 0) {
                if let Some(value) = message.params.get::<f64>(key) {
                    message.params.set(key, &(value + f64::from(self.reported)));
                }
            }
        }
        if message.meta(SUBSCRIPTION).is_some() {
            message.params.edit(&[META], |meta| meta.set(SUBSCRIPTION, &self.id));
        }
        message
    }
}
