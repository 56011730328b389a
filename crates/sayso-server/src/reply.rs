//! Replies whose type says what they hold, so that a route's description is that of what it sends.

use std::marker::PhantomData;

use axum::response::{IntoResponse, Response};
use hyper::StatusCode;
use hyper::header::{CACHE_CONTROL, HeaderName, HeaderValue};
use schemars::JsonSchema;
use serde::Serialize;

use crate::error::{Failure, raw};
use crate::openapi::{Describe, JSON, Operation};

pub(crate) type Reply<T, const STATUS: u16 = 200> = Result<Sent<T, STATUS>, Failure>;

/// A `T` that is already written as JSON. So one that borrowed may be returned as a `T<'static>`.
pub(crate) struct Sent<T, const STATUS: u16 = 200>(Response, PhantomData<fn(T)>);

/// With the status that the handler's signature names.
pub(crate) fn ok<T: Serialize, E: From<Failure>, const STATUS: u16>(body: &T) -> Result<Sent<T, STATUS>, E> {
    let status = StatusCode::from_u16(STATUS).unwrap_or_default();
    Ok(Sent(raw(status, serde_json::to_vec(body).map_err(Failure::from)?), PhantomData))
}

/// A reply with a credential or a person's details in it, which no cache may keep.
pub(crate) fn private<T: Serialize, E: From<Failure>, const STATUS: u16>(
    body: &T,
) -> Result<Sent<T, STATUS>, E> {
    ok(body).map(|sent| sent.with([(CACHE_CONTROL, HeaderValue::from_static("no-store"))]))
}

/// For a route outside the API.
pub(crate) fn undescribed(body: &impl Serialize) -> Result<Response, Failure> {
    Ok(raw(StatusCode::OK, serde_json::to_vec(body)?))
}

impl<T, const STATUS: u16> Sent<T, STATUS> {
    pub(crate) fn with(mut self, headers: impl IntoIterator<Item = (HeaderName, HeaderValue)>) -> Self {
        self.0.headers_mut().extend(headers);
        self
    }
}

impl<T, const STATUS: u16> IntoResponse for Sent<T, STATUS> {
    fn into_response(self) -> Response {
        self.0
    }
}

impl<T: JsonSchema, const STATUS: u16> Describe for Sent<T, STATUS> {
    fn describe(operation: &mut Operation<'_>) {
        operation.reply::<T>(STATUS, JSON);
    }
}

/// For a route that has two answers, each with a status of its own.
pub(crate) enum Either<A, B> {
    First(A),
    Second(B),
}

impl<A: IntoResponse, B: IntoResponse> IntoResponse for Either<A, B> {
    fn into_response(self) -> Response {
        match self {
            Self::First(first) => first.into_response(),
            Self::Second(second) => second.into_response(),
        }
    }
}

impl<A: Describe, B: Describe> Describe for Either<A, B> {
    fn describe(operation: &mut Operation<'_>) {
        A::describe(operation);
        B::describe(operation);
    }
}

#[derive(Serialize, JsonSchema)]
#[schemars(inline)]
pub(crate) struct All<T> {
    pub(crate) data: Vec<T>,
}

/// A whole list.
pub(crate) fn all<T: Serialize>(data: Vec<T>) -> Reply<All<T>> {
    ok(&All { data })
}

/// There is nothing to say but that it is done.
#[derive(Serialize, JsonSchema)]
pub(crate) struct Done {}
