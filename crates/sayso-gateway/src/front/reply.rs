//! The HTTP responses of an endpoint: one JSON body, or a stream of events.

use std::convert::Infallible;
use std::time::Duration;

use bytes::Bytes;
use futures_util::{Stream, StreamExt, stream};
use http::header::{CACHE_CONTROL, CONTENT_TYPE};
use http::{HeaderValue, Response, StatusCode};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full, StreamBody};
use hyper::body::Frame;
use tokio::sync::mpsc;
use tokio::time::{Instant, timeout, timeout_at};

use crate::message::{Message, RpcError, array, code};
use crate::session::Event;

const KEEP_ALIVE: Duration = Duration::from_secs(15);
/// An answer that takes longer than this comes in a stream, so that nothing on the way times out.
const STREAM_AFTER: Duration = Duration::from_secs(2);

/// A response of an [`Endpoint`](super::Endpoint).
pub type Reply = Response<UnsyncBoxBody<Bytes, Infallible>>;

pub(super) fn empty(status: StatusCode) -> Reply {
    let mut reply = Reply::default();
    *reply.status_mut() = status;
    reply
}

fn json(status: StatusCode, body: Vec<u8>) -> Reply {
    let mut reply = empty(status).map(|_| Full::from(body).boxed_unsync());
    reply.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    reply
}

pub(super) fn one(status: StatusCode, message: &Message) -> Reply {
    json(status, message.framed("", ""))
}

/// Refuses the HTTP request itself.
pub(super) fn refuse(status: StatusCode, why: &str) -> Reply {
    one(status, &RpcError::invalid(why).answering(None))
}

pub(super) fn events(messages: impl Stream<Item = Message> + Send + 'static) -> Reply {
    let frames = stream::unfold(messages.boxed(), async |mut messages| {
        let bytes = match timeout(KEEP_ALIVE, messages.next()).await {
            Ok(message) => message?.framed("event: message\ndata: ", "\n\n"),
            Err(_) => b":\n\n".into(),
        };
        Some((Ok(Frame::data(Bytes::from(bytes))), messages))
    });
    let mut reply = Response::new(BodyExt::boxed_unsync(StreamBody::new(frames)));
    let headers = reply.headers_mut();
    headers.insert(CONTENT_TYPE, HeaderValue::from_static("text/event-stream"));
    headers.insert(CACHE_CONTROL, HeaderValue::from_static("no-cache, no-transform"));
    headers.insert("x-accel-buffering", HeaderValue::from_static("no"));
    reply
}

/// The form that the answer to a POST may take.
#[derive(Clone, Copy)]
pub(super) struct Form {
    pub(super) may_stream: bool,
    pub(super) is_batch: bool,
    pub(super) is_modern: bool,
}

impl Form {
    /// The answer to a POST. `kept` lasts for as long as the client still waits for it.
    pub(super) async fn answer(self, mut said: mpsc::Receiver<Event>, kept: impl Send + 'static) -> Reply {
        let (mut messages, until) = (Vec::new(), Instant::now() + STREAM_AFTER);
        loop {
            let event =
                if self.may_stream { timeout_at(until, said.recv()).await } else { Ok(said.recv().await) };
            match event {
                Ok(None) => return self.whole(&messages),
                Ok(Some(Event::Message(response))) if response.is_response() => messages.push(response),
                Ok(Some(_)) if !self.may_stream => {}
                Ok(Some(Event::Message(message))) => break messages.push(message),
                Ok(Some(Event::Stream)) | Err(_) => break,
            }
        }
        let rest = stream::unfold((said, kept), async |(mut said, kept)| {
            loop {
                if let Event::Message(message) = said.recv().await? {
                    return Some((message, (said, kept)));
                }
            }
        });
        events(stream::iter(messages).chain(rest))
    }

    fn whole(self, responses: &[Message]) -> Reply {
        match responses {
            [] => empty(StatusCode::ACCEPTED),
            [response] if !self.is_batch => one(self.status(response), response),
            _ => json(StatusCode::OK, array(responses)),
        }
    }

    fn status(self, response: &Message) -> StatusCode {
        match response.error_code().filter(|_| self.is_modern) {
            Some(code::NO_METHOD) => StatusCode::NOT_FOUND,
            Some(code::PARSE | code::INVALID_REQUEST | code::INVALID_PARAMS)
            | Some(code::HEADER_MISMATCH | code::NO_CAPABILITY | code::NO_VERSION) => StatusCode::BAD_REQUEST,
            _ => StatusCode::OK,
        }
    }
}
