//! The OAuth routes of each organization, and the admin's routes for credentials and signing keys.

mod credentials;
mod discovery;
mod endpoints;
mod form;
mod resource;

use axum::response::{IntoResponse, Response};
use hyper::StatusCode;
use hyper::header::{HeaderValue, WWW_AUTHENTICATE};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::json;

pub(crate) use self::resource::{mcp_challenge, mcp_resource};
use crate::error::Failure;
use crate::openapi::{Describe, JSON, Operation};
use crate::reply::Sent;
use crate::table::Table;

pub(crate) fn routes(table: &mut Table) {
    credentials::routes(table);
    discovery::routes(table);
    endpoints::routes(table);
    resource::routes(table);
}

/// A refusal as `{error, error_description}`.
struct OAuthError(Failure);

type Answer<T> = Result<Sent<T>, OAuthError>;

/// An error, as in RFC 6749.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "OAuthError")]
struct Wire<'a> {
    error: &'a str,
    error_description: &'a str,
    /// The most actors that a token may have, when that is the cause.
    #[serde(skip_serializing_if = "Option::is_none")]
    max_depth: Option<usize>,
}

impl OAuthError {
    fn bad(error: &'static str, description: impl Into<String>) -> Self {
        Self(Failure::new(StatusCode::BAD_REQUEST, error, description))
    }
}

impl IntoResponse for OAuthError {
    fn into_response(self) -> Response {
        let Self(failure) = self;
        // RFC 6749, 5.2, allows only these characters.
        let is_allowed = |c: char| matches!(c, ' '..='~') && c != '\\';
        let description = failure.message.replace('"', "'").replace(|c| !is_allowed(c), "?");
        let max_depth = (failure.code == "depth_exceeded").then_some(sayso::limits::TOKEN_ACTORS);
        let error = if max_depth.is_some() { "delegation_depth_exceeded" } else { &failure.code };
        let mut response =
            failure.respond(&json!(Wire { error, error_description: &description, max_depth }));
        if failure.code == "invalid_client" {
            response
                .headers_mut()
                .insert(WWW_AUTHENTICATE, HeaderValue::from_static("Basic realm=\"sayso\""));
        }
        response
    }
}

impl Describe for OAuthError {
    fn describe(operation: &mut Operation<'_>) {
        operation.refusal::<Wire<'_>>(JSON);
    }
}

impl<E: Into<Failure>> From<E> for OAuthError {
    fn from(error: E) -> Self {
        Self(error.into())
    }
}
