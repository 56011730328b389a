//! The action cycle.

use std::time::Duration;

use axum::extract::State;
use sayso::policy::json;
use sayso::{
    Action, ActionRequest, ActionState, Approval, Consume, Lease, ListOptions, Listing, Money, Receipt,
    ReceiptStatus, Rejection, Report, Simulation, Terms, Waiting, digest,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::error::Failure;
use crate::extract::{Auth, Id, Json, Nothing, Query, Seen, Unread, parse_object, read_body};
use crate::limits;
use crate::reply::{Done, Either, Reply, Sent, ok};
use crate::routes::App;
use crate::start::Start;
use crate::table::Table;

pub(crate) fn routes(table: &mut Table) {
    let mut table = table.area("Actions");
    table.post("/api/v1/actions", request, "Request an action");
    table.get("/api/v1/actions", list, "List actions");
    table.post("/api/v1/actions/simulate", simulate, "Simulate an action");
    table.post("/api/v1/actions/start", start, "Start an action").also(|operation| operation.note("Requests it and, if it is allowed, leases and consumes it. The effect may run only if the reply has a `lease`."));
    table.post("/api/v1/actions/call", call, "Start a tool call").also(|operation| {
        operation.note("As a start, for a gateway: a repeat of a call that waits joins it.")
    });
    table.get("/api/v1/actions/{id}", inspect, "Get an action");
    table.post("/api/v1/actions/{id}/approve", approve, "Approve an action").also(|operation| {
        operation.note("The reply is 202, with where the action stands, while the quorum needs more votes.")
    });
    table.post("/api/v1/actions/{id}/reject", reject, "Reject an action");
    table.post("/api/v1/actions/{id}/lease", lease, "Lease an action");
    table.post("/api/v1/leases/{id}/consume", consume, "Consume a lease").also(|operation| {
        operation.note("Only after this may the effect run, and with the input in the reply.")
    });
    table.post("/api/v1/leases/{id}/resume", resume, "Resume a tool call");
    table.post("/api/v1/leases/{id}/abandon", abandon, "Abandon a tool call");
    table.post("/api/v1/leases/{id}/receipt", receipt, "Send a receipt");
    table
        .get("/api/v1/approvals", approvals, "List approvals")
        .also(|operation| operation.note("What waits for the caller's vote."));
}

async fn request(Seen(caller): Seen, Json(request): Json<ActionRequest>) -> Reply<ActionState> {
    ok(&caller.request(request).await?)
}

async fn simulate(Seen(caller): Seen, Json(request): Json<ActionRequest>) -> Reply<Simulation> {
    ok(&caller.simulate(request).await?)
}

async fn start(Seen(caller): Seen, Json(start): Json<Start>) -> Reply<ActionState> {
    ok(&caller.start(start.request, &start.executor).await?)
}

async fn call(Seen(caller): Seen, Json(call): Json<Start>) -> Reply<ActionState> {
    ok(&caller.call(call.request, &call.executor).await?)
}

async fn resume(Auth(caller): Auth, Id(id): Id, _: Json<Nothing>) -> Reply<Done> {
    caller.resume(&id).await?;
    ok(&Done {})
}

async fn abandon(Auth(caller): Auth, Id(id): Id, _: Json<Nothing>) -> Reply<Done> {
    caller.abandon(&id).await?;
    ok(&Done {})
}

async fn list(Auth(caller): Auth, Query(options): Query<ListOptions>) -> Reply<Listing<ActionState>> {
    ok(&caller.actions(&options).await?)
}

async fn approvals(Auth(caller): Auth, Query(options): Query<ListOptions>) -> Reply<Listing<Waiting>> {
    ok(&caller.approvals(&options).await?)
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Patience {
    /// If it is pending, the most seconds to wait for a verdict.
    #[serde(default)]
    #[schemars(range(min = 0))]
    wait: f64,
}

async fn inspect(
    State(mut app): State<App>,
    Auth(caller): Auth,
    Id(id): Id,
    Query(query): Query<Patience>,
) -> Reply<ActionState> {
    let seconds = Duration::try_from_secs_f64(query.wait)
        .map_err(|_| Failure::invalid("`wait` is a number of seconds, from 0"))?;
    let stopping = async { _ = app.stopping.wait_for(|stopping| *stopping).await };
    tokio::select! {
        state = caller.wait(&id, seconds.min(limits::WAIT)) => ok(&state?),
        () = stopping => ok(&caller.inspect(&id).await?),
    }
}

async fn approve(
    Auth(caller): Auth,
    Id(id): Id,
    Json(terms): Json<Terms>,
) -> Result<Either<Sent<Approval>, Sent<ActionState, 202>>, Failure> {
    let state = caller.approve_with(&id, terms).await?;
    match &state.approval {
        Some(approval) => ok(approval).map(Either::First),
        None => ok(&state).map(Either::Second),
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "RejectionReason")]
pub(crate) struct Reason {
    reason: String,
}

async fn reject(Auth(caller): Auth, Id(id): Id, Json(body): Json<Reason>) -> Reply<Rejection> {
    ok(&caller.reject(&id, &body.reason).await?)
}

async fn lease(Auth(caller): Auth, Id(id): Id, _: Json<Nothing>) -> Reply<Lease> {
    ok(&caller.lease(&id).await?)
}

#[derive(Serialize, JsonSchema)]
struct Consumed {
    action: Action,
}

async fn consume(Auth(caller): Auth, Id(id): Id, Json(claim): Json<Consume>) -> Reply<Consumed> {
    ok(&Consumed { action: caller.consume(&id, claim).await? })
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[schemars(rename = "ReceiptReport")]
struct Account<'a> {
    status: ReceiptStatus,
    /// Left unparsed: the effect has happened, and an odd result must not cost it its receipt.
    #[schemars(with = "serde_json::Value", description = "Only its digest is kept.")]
    #[serde(default, borrow, deserialize_with = "sayso::policy::json::stated")]
    result: Option<&'a RawValue>,
    /// `null` says that there was a result, and that it has no digest.
    #[serde(default, deserialize_with = "sayso::policy::json::stated")]
    #[schemars(with = "serde_json::Value", extend("type" = ["null", "string"]))]
    result_digest: Option<Option<String>>,
    error: Option<String>,
    costs: Option<Vec<Money>>,
}

async fn receipt(
    Auth(caller): Auth,
    Id(id): Id,
    _: Query<Nothing>,
    Unread(request, _): Unread<Account<'static>>,
) -> Reply<Receipt> {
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
