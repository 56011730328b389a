//! Replies, and refusals as `{error, message, status, code?, details?}`.

use axum::response::{IntoResponse, Response};
use hyper::StatusCode;
use sayso::MissingScope;
use sayso::policy::Problem;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use crate::error::Failure;
use crate::openapi::{Describe, JSON, Operation};
use crate::reply::Sent;

pub(crate) type Answer<T, const STATUS: u16 = 200> = Result<Sent<T, STATUS>, Refusal>;

#[derive(Serialize, JsonSchema)]
#[schemars(inline)]
pub(crate) struct Data<T> {
    data: T,
    #[serde(skip_serializing_if = "Option::is_none")]
    message: Option<&'static str>,
}

impl<T> Data<T> {
    pub(crate) fn of(data: T) -> Self {
        Self { data, message: None }
    }

    pub(crate) fn with(data: T, message: &'static str) -> Self {
        Self { data, message: Some(message) }
    }
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct Message {
    pub(crate) message: &'static str,
}

#[derive(Debug)]
pub(crate) struct Refusal {
    failure: Failure,
    /// Whether the error's name is also sent in upper case, as `code`.
    coded: bool,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "AgentApiError")]
struct Wire<'a> {
    error: &'a str,
    message: &'a str,
    status: u16,
    #[serde(skip_serializing_if = "Option::is_none")]
    code: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    details: Option<Value>,
}

impl Refusal {
    pub(crate) fn new(status: StatusCode, error: &'static str, message: impl Into<String>) -> Self {
        Failure::new(status, error, message).into()
    }

    pub(crate) fn invalid(message: impl Into<String>) -> Self {
        Failure::invalid(message).into()
    }

    /// For the errors that the clients know by an upper-case `code`. `error` is given in lower case.
    pub(crate) fn coded(status: StatusCode, error: &'static str, message: impl Into<String>) -> Self {
        Self { coded: true, ..Self::new(status, error, message) }
    }

    pub(crate) fn into_failure(self) -> Failure {
        self.failure
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let Self { failure, coded } = &self;
        let error = match &*failure.code {
            "forbidden" if failure.missing_scope.is_none() => "permission_denied",
            "not_found" => "resource_not_found",
            "already_exists" => "duplicate_resource",
            "limit_exceeded" => "rate_limit_exceeded",
            same => same,
        };
        failure.respond(&serde_json::json!(Wire {
            error,
            message: &failure.message,
            status: failure.status.as_u16(),
            code: coded.then(|| error.to_ascii_uppercase()),
            details: failure.missing_scope.as_deref().map(scopes),
        }))
    }
}

/// The clients spell their own scopes with colons.
fn scopes(MissingScope { required, granted }: &MissingScope) -> Value {
    let granted: Vec<_> = granted.iter().map(|scope| scope.as_str().replace('.', ":")).collect();
    serde_json::json!({"required_scopes": [required.replace('.', ":")], "granted_scopes": granted})
}

impl From<Failure> for Refusal {
    fn from(failure: Failure) -> Self {
        Self { failure, coded: false }
    }
}

impl From<sayso::Error> for Refusal {
    fn from(error: sayso::Error) -> Self {
        Failure::from(error).into()
    }
}

impl From<Problem> for Refusal {
    fn from(problem: Problem) -> Self {
        Failure::from(problem).into()
    }
}

impl Describe for Refusal {
    fn describe(operation: &mut Operation<'_>) {
        operation.refusal::<Wire<'_>>(JSON);
    }
}
