//! The Access Request and Approval Profile: submitting a deny, polling it and cancelling it.

use axum::extract::State;
use axum::response::{IntoResponse, Response};
use hyper::StatusCode;
use hyper::header::{CONTENT_TYPE, HeaderValue, LOCATION, RETRY_AFTER};
use jiff::Timestamp;
use sayso::policy::json;
use sayso::{AccessStatus, AccessTask, Submission};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::answer::{Approval, Display};
use super::described::Submitted;
use super::wire::{Body, Ignored};
use crate::agent_api::time;
use crate::error::Failure;
use crate::extract::{self, Auth, Id, Seen, Unread, parse};
use crate::limits;
use crate::openapi::Rfc3339;
use crate::openapi::{Describe, Operation};
use crate::reply::{Either, Sent, ok};
use crate::routes::{App, PeerAddress};
use crate::table::Area;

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

pub(super) fn routes(table: &mut Area<'_>) {
    table
        .post(PATH, submit, "Submit an access request")
        .also(|operation| operation.parameter("header", "Idempotency-Key", false, json!({"type": "string"})));
    table.get("/access/v1/requests/{id}", poll, "Get an access request");
    table.post("/access/v1/requests/{id}/cancel", cancel, "Cancel an access request");
}

const PROBLEM: &str = "application/problem+json";

type Answer<const STATUS: u16 = 200> = Sent<Shown<'static>, STATUS>;

struct Problem(Failure);

/// A refusal as RFC 9457 has it.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Problem")]
struct Wire<'a> {
    #[serde(rename = "type")]
    kind: &'a str,
    title: String,
    status: u16,
    detail: &'a str,
}

impl Describe for Problem {
    fn describe(operation: &mut Operation<'_>) {
        operation.refusal::<Wire<'_>>(PROBLEM);
    }
}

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
        let title = named.map(|(name, _)| name.replace('_', " "));
        let mut response = failure.respond(&json!(Wire {
            kind: kind.as_deref().unwrap_or("about:blank"),
            title: title.unwrap_or_else(|| failure.status.canonical_reason().unwrap_or_default().into()),
            status: failure.status.as_u16(),
            detail: &failure.message,
        }));
        response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(PROBLEM));
        response
    }
}

/// What a submission has beside its evaluation.
#[derive(Deserialize, JsonSchema)]
#[schemars(inline)]
pub(super) struct Asked {
    denial: Option<Denial>,
    requested_access: Option<Wanted>,
    #[serde(default, deserialize_with = "json::optional_object")]
    client: Option<json::Object>,
    #[schemars(skip)]
    items: Option<Ignored>,
    #[schemars(skip)]
    callback: Option<Ignored>,
}

/// Its `expires_at` is not read: the one in the token counts.
#[derive(Deserialize, JsonSchema)]
#[schemars(inline)]
struct Denial {
    evaluation_id: Option<String>,
    binding_token: Option<String>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[schemars(inline)]
struct Wanted {
    #[schemars(with = "Option<Rfc3339>")]
    requested_until: Option<Timestamp>,
    emergency: Option<bool>,
}

async fn submit(
    State(app): State<App>,
    caller: Result<Seen, Failure>,
    Unread(request, _): Unread<Submitted>,
) -> Result<Either<Answer<202>, Answer<201>>, Problem> {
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
    match task.status {
        AccessStatus::Pending => show(&app, &task).map(Either::First),
        _ => show(&app, &task).map(Either::Second),
    }
}

async fn poll(
    State(app): State<App>,
    caller: Result<Auth, Failure>,
    id: Result<Id, Failure>,
) -> Result<Answer, Problem> {
    show(&app, &caller?.0.access_task(&id?.0).await?)
}

/// The body's `reason` and `comment` are optional, and are not kept.
async fn cancel(
    State(app): State<App>,
    caller: Result<Auth, Failure>,
    id: Result<Id, Failure>,
) -> Result<Answer, Problem> {
    show(&app, &caller?.0.cancel_access(&id?.0).await?)
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "AccessRequest")]
struct Shown<'a> {
    task: Task<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    result: Option<Approved<'a>>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "AccessTask")]
struct Task<'a> {
    id: &'a str,
    status: AccessStatus,
    status_endpoint: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<Rfc3339>")]
    expires_at: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    display: Option<Display<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    links: Option<Links>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(inline)]
struct Links {
    cancel: String,
}

#[derive(Serialize, JsonSchema)]
#[schemars(inline)]
struct Approved<'a> {
    mode: &'static str,
    approval: Approval<'a>,
}

fn show<const STATUS: u16>(app: &App, access: &AccessTask) -> Result<Answer<STATUS>, Problem> {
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
    let location = HeaderValue::from_str(&url).ok().filter(|_| STATUS != 200);
    let wait = is_pending.then(|| (RETRY_AFTER, HeaderValue::from(limits::POLL_SECONDS)));
    ok(&Shown { task, result })
        .map(|sent| sent.with(location.map(|url| (LOCATION, url)).into_iter().chain(wait)))
}
