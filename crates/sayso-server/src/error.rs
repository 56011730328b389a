//! Refusals, as `{error, message}`.

use std::borrow::Cow;

use axum::body::Body;
use axum::response::{IntoResponse, Response};
use hyper::StatusCode;
use hyper::header::{CONTENT_TYPE, HeaderValue, RETRY_AFTER, WWW_AUTHENTICATE};
use sayso::policy::Problem;
use sayso::{ActionState, Code, Headroom, MissingScope, Receipt, Status};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Value, json};

use crate::openapi::{Describe, JSON, Operation};

/// `body` is JSON already.
pub(crate) fn raw(status: StatusCode, body: impl Into<Body>) -> Response {
    let mut response = Response::new(body.into());
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    response
}

#[derive(Debug)]
pub(crate) struct Failure {
    pub(crate) status: StatusCode,
    pub(crate) code: Cow<'static, str>,
    pub(crate) message: String,
    state: Option<Box<ActionState>>,
    headroom: Option<Box<Headroom>>,
    pub(crate) missing_scope: Option<Box<MissingScope>>,
    /// In seconds.
    retry_after: Option<u32>,
}

impl Failure {
    pub(crate) fn new(status: StatusCode, code: &'static str, message: impl Into<String>) -> Self {
        Self {
            status,
            code: code.into(),
            message: message.into(),
            state: None,
            headroom: None,
            retry_after: None,
            missing_scope: None,
        }
    }

    pub(crate) fn invalid(message: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, "invalid_request", message)
    }

    pub(crate) fn no_route() -> Self {
        Self::new(StatusCode::NOT_FOUND, "not_found", "there is no such route")
    }

    pub(crate) fn method_not_allowed() -> Self {
        Self::new(
            StatusCode::METHOD_NOT_ALLOWED,
            "method_not_allowed",
            "this route does not take that method",
        )
    }

    /// As the AuthZEN standard has it: the body is the message alone.
    pub(crate) fn into_message(self) -> Response {
        self.respond(&json!(self.message))
    }

    /// As the routes that LumoAuth's clients call have it.
    pub(crate) fn into_with_status(self) -> Response {
        crate::agent_api::Refusal::from(self).into_response()
    }

    pub(crate) fn respond(&self, body: &Value) -> Response {
        let mut response = raw(self.status, body.to_string());
        match self.status {
            StatusCode::UNAUTHORIZED => {
                response.headers_mut().insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"))
            }
            StatusCode::SERVICE_UNAVAILABLE => {
                response.headers_mut().insert(RETRY_AFTER, HeaderValue::from_static("1"))
            }
            _ => self.retry_after.and_then(|wait| response.headers_mut().insert(RETRY_AFTER, wait.into())),
        };
        response
    }
}

/// Why a request was refused.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "Error")]
struct Wire<'a> {
    /// A stable code, such as `invalid_request` or `already_executed`.
    error: &'a str,
    /// For people to read.
    message: &'a str,
    /// The action, when its state is the cause.
    #[serde(skip_serializing_if = "Option::is_none")]
    action_id: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    status: Option<Status>,
    #[serde(skip_serializing_if = "Option::is_none")]
    receipt: Option<&'a Receipt>,
    #[serde(skip_serializing_if = "Option::is_none")]
    headroom: Option<&'a Headroom>,
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        let state = self.state.as_deref();
        self.respond(&json!(Wire {
            error: &self.code,
            message: &self.message,
            action_id: state.map(ActionState::id),
            status: state.map(|state| state.status),
            receipt: state.and_then(|state| state.receipt.as_ref()),
            headroom: self.headroom.as_deref(),
        }))
    }
}

impl Describe for Failure {
    fn describe(operation: &mut Operation<'_>) {
        operation.refusal::<Wire<'_>>(JSON);
    }
}

impl From<sayso::Error> for Failure {
    fn from(error: sayso::Error) -> Self {
        let status = status_of(error.code());
        if let Some(cause) = std::error::Error::source(&error) {
            tracing::error!(%cause, "{error}");
        }
        let state = error.state().cloned().map(Box::new);
        let headroom = error.headroom().cloned().map(Box::new);
        let retry_after =
            error.retry_after().and_then(|wait| wait.as_millis().div_ceil(1000).try_into().ok());
        Self {
            status,
            code: error.code().to_string().into(),
            message: error.to_string(),
            state,
            headroom,
            retry_after,
            missing_scope: error.missing_scope().cloned().map(Box::new),
        }
    }
}

fn status_of(code: Code) -> StatusCode {
    match code {
        Code::InvalidRequest
        | Code::InvalidGrant
        | Code::InvalidScope
        | Code::InvalidTarget
        | Code::UnsupportedAlgorithm
        | Code::UnsupportedVersion
        | Code::InvalidAuthorizationDetails
        | Code::TaskNotActive
        | Code::RequestNotPending => StatusCode::BAD_REQUEST,
        Code::InvalidToken | Code::InvalidClient => StatusCode::UNAUTHORIZED,
        Code::Forbidden
        | Code::AgentDisabled
        | Code::SelfApproval
        | Code::Denied
        | Code::CapabilityDenied
        | Code::DelegationInactive
        | Code::DelegationMismatch
        | Code::DelegationNotAllowed
        | Code::OutsideDelegation
        | Code::Escalation
        | Code::DepthExceeded
        | Code::AudienceMismatch
        | Code::SpendExceeded
        | Code::BadSignature
        | Code::HandoffExpired
        | Code::HandoffNotYetValid
        | Code::RequestNotApproved
        | Code::TokenAlreadyIssued
        | Code::DeniedByPolicy => StatusCode::FORBIDDEN,
        Code::NotFound | Code::UnknownAction | Code::UnknownLease | Code::UnknownDelegation => {
            StatusCode::NOT_FOUND
        }
        Code::LimitExceeded | Code::BudgetExceeded => StatusCode::TOO_MANY_REQUESTS,
        Code::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
        _ => StatusCode::CONFLICT,
    }
}

impl From<Problem> for Failure {
    fn from(problem: Problem) -> Self {
        Self::invalid(problem.to_string())
    }
}

/// For writing JSON only. Reading it goes through [`crate::extract::parse`].
impl From<serde_json::Error> for Failure {
    fn from(error: serde_json::Error) -> Self {
        tracing::error!(%error, "a reply could not be written");
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, "internal_error", "the reply could not be written")
    }
}
