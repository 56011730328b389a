//! A large reply on its way out. It goes a piece at a time, so that what its client has yet to take is known.

use std::pin::Pin;
use std::task::{Context, Poll, ready};

use hyper::body::{Body, Bytes, Frame, SizeHint};

use crate::crowd::Unsent;
use crate::limits::SMALL_REPLY_BYTES;

pub(crate) fn paced(body: axum::body::Body) -> axum::body::Body {
    let unsent = match body.size_hint().exact().map(|bytes| bytes as usize) {
        Some(..=SMALL_REPLY_BYTES) => return body,
        // Now, since a connection that is still sending its last reply does not ask for this one.
        known => known.and_then(Unsent::new),
    };
    axum::body::Body::new(Download { body, rest: Bytes::new(), unsent })
}

struct Download {
    body: axum::body::Body,
    /// Of the last frame that `body` gave.
    rest: Bytes,
    unsent: Option<Unsent>,
}

impl Body for Download {
    type Data = Bytes;
    type Error = axum::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, axum::Error>>> {
        let Self { body, rest, unsent } = &mut *self;
        if rest.is_empty() {
            match ready!(Pin::new(body).poll_frame(context)).map(|frame| frame.map(Frame::into_data)) {
                Some(Ok(Ok(data))) => *rest = data,
                Some(Ok(Err(trailers))) => return Poll::Ready(Some(Ok(trailers))),
                Some(Err(error)) => return Poll::Ready(Some(Err(error))),
                None => return Poll::Ready(None),
            }
        }
        if rest.len() <= SMALL_REPLY_BYTES {
            *unsent = None;
            return Poll::Ready(Some(Ok(Frame::data(std::mem::take(rest)))));
        }
        *unsent = unsent.take().or_else(|| Unsent::new(rest.len()));
        unsent.iter().for_each(Unsent::moved);
        Poll::Ready(Some(Ok(Frame::data(rest.split_to(SMALL_REPLY_BYTES)))))
    }

    fn is_end_stream(&self) -> bool {
        self.rest.is_empty() && self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        let exact = self.body.size_hint().exact().map(|bytes| bytes + self.rest.len() as u64);
        exact.map_or_else(SizeHint::new, SizeHint::with_exact)
    }
}
