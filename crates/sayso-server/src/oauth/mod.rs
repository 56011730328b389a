//! The OAuth routes of each organization, and the admin's routes for credentials and signing keys.

mod credentials;
mod discovery;
mod endpoints;
mod form;
mod resource;

use axum::response::{IntoResponse, Response};
use hyper::StatusCode;
use hyper::header::{CACHE_CONTROL, HeaderValue, WWW_AUTHENTICATE};
use serde::Serialize;
use serde_json::json;

pub(crate) use self::resource::{mcp_challenge, mcp_resource};
use crate::error::{Failure, Reply, ok};
use crate::table::Table;

pub(crate) fn routes(table: &mut Table) {
    credentials::routes(table);
    discovery::routes(table);
    endpoints::routes(table);
    resource::routes(table);
}

/// A reply with a credential or a person's details in it, which no cache may keep.
fn private(body: &impl Serialize) -> Reply {
    let mut response = ok(body)?;
    response.headers_mut().insert(CACHE_CONTROL, HeaderValue::from_static("no-store"));
    Ok(response)
}

/// A refusal as `{error, error_description}`.
struct Denial(Failure);

type Answer = Result<Response, Denial>;

impl Denial {
    fn bad(error: &'static str, description: impl Into<String>) -> Self {
        Self(Failure::new(StatusCode::BAD_REQUEST, error, description))
    }
}

impl IntoResponse for Denial {
    fn into_response(self) -> Response {
        let Self(failure) = self;
        let mut body = json!({"error": failure.code, "error_description": failure.message});
        if let Some(members) = body.as_object_mut().filter(|_| failure.code == "depth_exceeded") {
            members.insert("error".into(), "delegation_depth_exceeded".into());
            members.insert("max_depth".into(), sayso::limits::TOKEN_ACTORS.into());
        }
        let mut response = failure.respond(&body);
        if failure.code == "invalid_client" {
            response
                .headers_mut()
                .insert(WWW_AUTHENTICATE, HeaderValue::from_static("Basic realm=\"sayso\""));
        }
        response
    }
}

impl<E: Into<Failure>> From<E> for Denial {
    fn from(error: E) -> Self {
        Self(error.into())
    }
}
