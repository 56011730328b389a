//! A request's body, which is read within limits, and thrown away politely if the request is refused before it is read.
//!
//! Closing on a client that is still sending would show it a reset connection, and not the reason.

use std::pin::{Pin, pin};
use std::task::{Context, Poll};
use std::time::Duration;

use http_body_util::BodyExt;
use hyper::StatusCode;
use hyper::body::{Body, Bytes, Frame, Incoming, SizeHint};
use sayso::limits::{JSON_LIST_BYTES, JSON_OBJECT_BYTES};
use sayso::policy::json;
use tokio::runtime::Handle;
use tokio::time::{Instant, timeout, timeout_at};

use crate::crowd::Stage;
use crate::error::Failure;
use crate::{crowd, limits};

/// Reads a whole body, and then waits until it is its caller's turn to have work done.
pub(crate) async fn read_body(body: impl Body<Data = Bytes>, limit: usize) -> Result<Vec<u8>, Failure> {
    let (mut body, mut bytes, mut began, mut has_room) = (pin!(body), Vec::new(), None, false);
    loop {
        let at_least = (bytes.len() as u64).saturating_add(body.size_hint().lower());
        if at_least > limit as u64 {
            return Err(too_large(format!("the body is larger than {limit} bytes")));
        }
        if at_least > limits::SMALL_BODY_BYTES as u64 && !std::mem::replace(&mut has_room, true) {
            // All at once: bodies that each held a part could wait for one another.
            let at_most = body.size_hint().exact().map_or(limit, |_| at_least as usize);
            Box::pin(crowd::room_for_body(Stage::Text, at_most)).await?;
            began = None;
        }
        if body.is_end_stream() {
            break;
        }
        let (now, earned) =
            (Instant::now(), Duration::from_secs((bytes.len() / limits::BODY_BYTES_A_SECOND) as u64));
        let deadline = now.min(*began.get_or_insert(now) + earned) + limits::SLOW_CLIENT;
        match timeout_at(deadline, body.frame()).await {
            Ok(None) => break,
            Ok(Some(Ok(frame))) => bytes.extend_from_slice(&frame.into_data().unwrap_or_default()),
            Ok(Some(Err(_))) => return Err(Failure::invalid("the body was cut off")),
            Err(_) => {
                let message = "the body stopped arriving, or is arriving too slowly";
                return Err(Failure::new(StatusCode::REQUEST_TIMEOUT, "request_timeout", message));
            }
        }
    }
    // An admin's large bodies are read into records, and not into JSON values.
    if has_room && limit <= limits::BODY_BYTES {
        let footprint = json::footprint(&bytes);
        if footprint > limit {
            return Err(too_large(format!(
                "the body is larger than {limit} bytes, counting {JSON_OBJECT_BYTES} for each object and {JSON_LIST_BYTES} for each list"
            )));
        }
        Box::pin(crowd::room_for_body(Stage::Parsed, footprint)).await?;
    }
    crowd::turn_to_work().await;
    Ok(bytes)
}

fn too_large(message: String) -> Failure {
    Failure::new(StatusCode::PAYLOAD_TOO_LARGE, "too_large", message)
}

/// `None` only once it is dropped.
pub(crate) struct Upload(Option<Incoming>);

impl Upload {
    pub(crate) fn new(body: Incoming) -> Self {
        Self(Some(body))
    }
}

impl Body for Upload {
    type Data = Bytes;
    type Error = hyper::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<hyper::Result<Frame<Bytes>>>> {
        self.0.as_mut().map_or(Poll::Ready(None), |body| Pin::new(body).poll_frame(context))
    }

    fn is_end_stream(&self) -> bool {
        self.0.as_ref().is_none_or(Body::is_end_stream)
    }

    fn size_hint(&self) -> SizeHint {
        self.0.as_ref().map(Body::size_hint).unwrap_or_default()
    }
}

impl Drop for Upload {
    fn drop(&mut self) {
        if let Some(mut rest) = self.0.take_if(|body| !body.is_end_stream())
            && let Ok(runtime) = Handle::try_current()
        {
            let discard = async move { while let Some(Ok(_)) = rest.frame().await {} };
            runtime.spawn(async { timeout(limits::REFUSED_BODY, discard).await });
        }
    }
}
