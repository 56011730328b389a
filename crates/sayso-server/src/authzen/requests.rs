//! The Access Request and Approval Profile: submitting a deny, polling it and cancelling it.

use axum::extract::{Request, State};
use axum::response::{IntoResponse, Response};
use hyper::StatusCode;
use hyper::header::{CONTENT_TYPE, HeaderValue, LOCATION, RETRY_AFTER};
use jiff::Timestamp;
use sayso::policy::json;
use sayso::{AccessStatus, AccessTask, Submission};
use serde::{Deserialize, Serialize};

use super::answer::{Approval, Display};
use super::wire::{Body, Ignored};
use crate::agent_api::time;
use crate::error::{Failure, reply};
use crate::extract::{self, Auth, Id, Seen, parse};
use crate::limits;
use crate::routes::{App, PeerAddress};
use crate::table::Table;

pub(super) const PATH: &str = "/access/v1/requests";
pub(super) const CAPABILITY: &str = "urn:openid:authzen:capability:access-request";
/// The errors that the profile names.
const ERRORS: [(&str, StatusCode); 7] = [
    ("not_requestable", StatusCode::BAD_REQUEST),
    ("invalid_denial_binding", StatusCode::BAD_REQUEST),
    ("unknown_task", StatusCode::NOT_FOUND),
    ("duplicate_request", StatusCode::CONFLICT),
    ("invalid_task_state", StatusCode::CONFLICT),
    ("expired_denial", StatusCode::GONE),
    ("task_expired", StatusCode::GONE),
];

pub(super) fn routes(table: &mut Table) {
    table.post(PATH, submit);
    table.get("/access/v1/requests/{id}", poll);
    table.post("/access/v1/requests/{id}/cancel", cancel);
}

/// A refusal as RFC 9457 has it.
struct Problem(Failure);

impl<T: Into<Failure>> From<T> for Problem {
    fn from(failure: T) -> Self {
        Self(failure.into())
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let Self(mut failure) = self;
        let named = ERRORS.iter().find(|(name, _)| *name == failure.code);
        failure.status = named.map_or(failure.status, |(_, status)| *status);
        let kind = named.map(|(name, _)| format!("urn:openid:authzen:access-request:error:{name}"));
        let mut response = failure.respond(&serde_json::json!({
            "type": kind.as_deref().unwrap_or("about:blank"),
            "title": named.map(|(name, _)| name.replace('_', " ")).or(failure.status.canonical_reason().map(Into::into)),
            "status": failure.status.as_u16(),
            "detail": failure.message,
        }));
        response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/problem+json"));
        response
    }
}

/// What a submission has beside its evaluation.
#[derive(Deserialize)]
struct Asked {
    denial: Option<Denial>,
    requested_access: Option<Wanted>,
    #[serde(default, deserialize_with = "json::optional_object")]
    client: Option<json::Object>,
    items: Option<Ignored>,
    callback: Option<Ignored>,
}

/// Its `expires_at` is not read: the one in the token counts.
#[derive(Deserialize)]
struct Denial {
    evaluation_id: Option<String>,
    binding_token: Option<String>,
}

#[derive(Default, Deserialize)]
struct Wanted {
    requested_until: Option<Timestamp>,
    emergency: Option<bool>,
}

async fn submit(
    State(app): State<App>,
    caller: Result<Seen, Failure>,
    request: Request,
) -> Result<Response, Problem> {
    let (Seen(caller), (parts, body)) = (caller?, request.into_parts());
    let body = extract::read_body(body, limits::BODY_BYTES).await?;
    super::require_json(&parts)?;
    let Asked { denial, requested_access, client, items, callback } = parse(&body)?;
    // Ignoring either would leave its sender waiting for what never comes.
    if items.is_some() || callback.is_some() {
        return Err(
            Failure::invalid("`items` and `callback` are not supported; submit each deny, and poll").into()
        );
    }
    let (evaluation, &PeerAddress(peer)): (Body<'_>, _) =
        (parse(&body)?, parts.extensions.get().ok_or_else(|| Failure::invalid("the request has no peer"))?);
    let evaluation = evaluation.parts().request(None, extract::connection(&parts, peer))??;
    let Denial { evaluation_id, binding_token } =
        denial.ok_or_else(|| Failure::invalid("`denial` is missing"))?;
    let key = parts.headers.get("idempotency-key").map(|key| key.to_str().map(Into::into)).transpose();
    let Wanted { requested_until, emergency } = requested_access.unwrap_or_default();
    let submission = Submission {
        binding_token,
        evaluation_id,
        requested_until: requested_until.map(|until| until.as_millisecond()),
        emergency: emergency.unwrap_or_default(),
        client,
        idempotency_key: key.map_err(|_| Failure::invalid("`Idempotency-Key` is not ASCII"))?,
    };
    let task = caller.request_access(&evaluation, submission).await?;
    let status =
        if task.status == AccessStatus::Pending { StatusCode::ACCEPTED } else { StatusCode::CREATED };
    show(&app, status, &task)
}

async fn poll(
    State(app): State<App>,
    caller: Result<Auth, Failure>,
    id: Result<Id, Failure>,
) -> Result<Response, Problem> {
    show(&app, StatusCode::OK, &caller?.0.access_task(&id?.0).await?)
}

/// The body's `reason` and `comment` are optional, and are not kept.
async fn cancel(
    State(app): State<App>,
    caller: Result<Auth, Failure>,
    id: Result<Id, Failure>,
) -> Result<Response, Problem> {
    show(&app, StatusCode::OK, &caller?.0.cancel_access(&id?.0).await?)
}

#[derive(Serialize)]
struct Shown<'a> {
    task: Task<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    result: Option<Approved<'a>>,
}

#[derive(Serialize)]
struct Task<'a> {
    id: &'a str,
    status: AccessStatus,
    status_endpoint: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    expires_at: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    display: Option<Display<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    links: Option<Links>,
}

#[derive(Serialize)]
struct Links {
    cancel: String,
}

#[derive(Serialize)]
struct Approved<'a> {
    mode: &'static str,
    approval: Approval<'a>,
}

fn show(app: &App, status: StatusCode, access: &AccessTask) -> Result<Response, Problem> {
    let AccessTask { id, message, waits_until, approved, .. } = access;
    let (url, is_pending) =
        (format!("{}{PATH}/{id}", app.public_url), access.status == AccessStatus::Pending);
    let task = Task {
        id,
        status: access.status,
        status_endpoint: &url,
        expires_at: waits_until.map(time),
        display: message.as_deref().map(|title| Display { title }),
        links: is_pending.then(|| Links { cancel: format!("{url}/cancel") }),
    };
    let result = approved.map(|(at, until)| Approved {
        mode: "reevaluate",
        approval: Approval { id, approved_at: Some(time(at)), approved_until: time(until) },
    });
    let mut response = reply(status, &Shown { task, result })?;
    let location = HeaderValue::from_str(&url).ok().filter(|_| status != StatusCode::OK);
    response.headers_mut().extend(location.map(|url| (LOCATION, url)));
    response.headers_mut().extend(is_pending.then(|| (RETRY_AFTER, HeaderValue::from(limits::POLL_SECONDS))));
    Ok(response)
}
