//! The action cycle.

use std::time::Duration;

use axum::extract::{Request, State};
use hyper::StatusCode;
use sayso::policy::json;
use sayso::{ActionRequest, Consume, ListOptions, Money, ReceiptStatus, Report, Terms, digest};
use serde::Deserialize;
use serde_json::json;
use serde_json::value::RawValue;

use crate::error::{Failure, Reply, ok, reply};
use crate::extract::{Auth, Id, Json, Nothing, Query, Seen, parse_object, read_body};
use crate::limits;
use crate::routes::App;
use crate::start::Start;
use crate::table::Table;

pub(crate) fn routes(table: &mut Table) {
    table.post("/api/v1/actions", request);
    table.get("/api/v1/actions", list);
    table.post("/api/v1/actions/simulate", simulate);
    table.post("/api/v1/actions/start", start);
    table.post("/api/v1/actions/call", call);
    table.get("/api/v1/actions/{id}", inspect);
    table.post("/api/v1/actions/{id}/approve", approve);
    table.post("/api/v1/actions/{id}/reject", reject);
    table.post("/api/v1/actions/{id}/lease", lease);
    table.post("/api/v1/leases/{id}/consume", consume);
    table.post("/api/v1/leases/{id}/resume", resume);
    table.post("/api/v1/leases/{id}/abandon", abandon);
    table.post("/api/v1/leases/{id}/receipt", receipt);
    table.get("/api/v1/approvals", approvals);
}

async fn request(Seen(caller): Seen, Json(request): Json<ActionRequest>) -> Reply {
    ok(&caller.request(request).await?)
}

async fn simulate(Seen(caller): Seen, Json(request): Json<ActionRequest>) -> Reply {
    ok(&caller.simulate(request).await?)
}

async fn start(Seen(caller): Seen, Json(start): Json<Start>) -> Reply {
    ok(&caller.start(start.request, &start.executor).await?)
}

async fn call(Seen(caller): Seen, Json(call): Json<Start>) -> Reply {
    ok(&caller.call(call.request, &call.executor).await?)
}

async fn resume(Auth(caller): Auth, Id(id): Id, _: Json<Nothing>) -> Reply {
    caller.resume(&id).await?;
    ok(&json::Object::new())
}

async fn abandon(Auth(caller): Auth, Id(id): Id, _: Json<Nothing>) -> Reply {
    caller.abandon(&id).await?;
    ok(&json::Object::new())
}

async fn list(Auth(caller): Auth, Query(options): Query<ListOptions>) -> Reply {
    ok(&caller.actions(&options).await?)
}

async fn approvals(Auth(caller): Auth, Query(options): Query<ListOptions>) -> Reply {
    ok(&caller.approvals(&options).await?)
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Patience {
    #[serde(default)]
    wait: f64,
}

async fn inspect(
    State(mut app): State<App>,
    Auth(caller): Auth,
    Id(id): Id,
    Query(query): Query<Patience>,
) -> Reply {
    let seconds = Duration::try_from_secs_f64(query.wait)
        .map_err(|_| Failure::invalid("`wait` is a number of seconds, from 0"))?;
    let stopping = async { _ = app.stopping.wait_for(|stopping| *stopping).await };
    tokio::select! {
        state = caller.wait(&id, seconds.min(limits::WAIT)) => ok(&state?),
        () = stopping => ok(&caller.inspect(&id).await?),
    }
}

/// 202 with where the action stands, while the quorum needs more votes.
async fn approve(Auth(caller): Auth, Id(id): Id, Json(terms): Json<Terms>) -> Reply {
    let state = caller.approve_with(&id, terms).await?;
    state.approval.as_ref().map_or_else(|| reply(StatusCode::ACCEPTED, &state), ok)
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Reason {
    reason: String,
}

async fn reject(Auth(caller): Auth, Id(id): Id, Json(body): Json<Reason>) -> Reply {
    ok(&caller.reject(&id, &body.reason).await?)
}

async fn lease(Auth(caller): Auth, Id(id): Id, _: Json<Nothing>) -> Reply {
    ok(&caller.lease(&id).await?)
}

async fn consume(Auth(caller): Auth, Id(id): Id, Json(claim): Json<Consume>) -> Reply {
    ok(&json!({"action": caller.consume(&id, claim).await?}))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Account<'a> {
    status: ReceiptStatus,
    /// Left unparsed: the effect has happened, and an odd result must not cost it its receipt.
    #[serde(default, borrow, deserialize_with = "sayso::policy::json::stated")]
    result: Option<&'a RawValue>,
    /// `null` says that there was a result, and that it has no digest.
    #[serde(default, deserialize_with = "sayso::policy::json::stated")]
    result_digest: Option<Option<String>>,
    error: Option<String>,
    costs: Option<Vec<Money>>,
}

async fn receipt(Auth(caller): Auth, Id(id): Id, _: Query<Nothing>, request: Request) -> Reply {
    let bytes = read_body(request.into_body(), limits::BODY_BYTES).await?;
    let Account { status, result, result_digest, error, costs } = parse_object(&bytes)?;
    let digest_of = |result: &RawValue| digest::of(&json::parse(result.get().as_bytes()).ok()?).ok();
    let result_digest = match (result.map(digest_of), result_digest) {
        (Some(Some(own)), Some(Some(given))) if own != given => {
            return Err(Failure::invalid(
                "`resultDigest` is not the digest of `result`; send only one of them",
            ));
        }
        (None, None) => (status == ReceiptStatus::Succeeded).then(digest::of_nothing),
        (own, given) => given.flatten().or(own.flatten()),
    };
    ok(&caller
        .complete(&id, Report { status, result_digest, error, costs: costs.unwrap_or_default() })
        .await?)
}
