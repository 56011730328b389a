//! The audit log. Its routes under an organization have the shape that LumoAuth's clients read.

use std::collections::BTreeSet;
use std::pin::Pin;
use std::task::{Context, Poll};

use axum::response::{IntoResponse, Response};
use hyper::body::{Body, Bytes, Frame};
use hyper::header::{CONTENT_DISPOSITION, CONTENT_TYPE};
use jiff::Timestamp;
use jiff::civil::{Date, Time};
use jiff::tz::Offset;
use sayso::policy::json;
use sayso::{AuditEntry, AuditExport, AuditFilter, AuditFormat, Checkpoint, Millis, Verification};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::sync::mpsc;

use crate::agent_api::{self, Answer, Data, Member, Options, Page, Paging, Params, Refusal};
use crate::error::Failure;
use crate::extract::{Admin, Json, Nothing};
use crate::openapi::Rfc3339;
use crate::openapi::{Describe, Operation};
use crate::reply::{Reply, ok};
use crate::table::Table;

pub(crate) fn routes(table: &mut Table) {
    let mut table = table.area("Audit log");
    table.post("/api/v1/audit/checkpoint", checkpoint, "Make a checkpoint");
    table.post("/api/v1/audit/verify", verify, "Verify the audit log");
    table
        .get("/orgs/{slug}/api/v1/admin/audit-logs", list, "List audit entries")
        .also(|operation| operation.without(&["format", "after"]));
    table.get("/orgs/{slug}/api/v1/admin/audit-logs/actions", event_types, "List audit event types");
    table
        .get("/orgs/{slug}/api/v1/admin/audit-logs/export", export, "Export the audit log")
        .also(|operation| operation.without(&["page", "limit"]));
    table.get("/orgs/{slug}/api/v1/admin/audit-logs/{id}", one, "Get an audit entry");
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct Selection {
    /// The event's type.
    action: Option<String>,
    actor_id: Option<String>,
    target_id: Option<String>,
    agent_id: Option<String>,
    user_id: Option<String>,
    /// An action's id or name.
    agent_action: Option<String>,
    /// A date in UTC, or an RFC 3339 time.
    start_date: Option<String>,
    end_date: Option<String>,
    page: Option<u32>,
    limit: Option<usize>,
    format: Option<AuditFormat>,
    /// Only entries with a higher id.
    after: Option<i64>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Checkpoints")]
pub(crate) struct Verify {
    #[serde(default)]
    checkpoints: Vec<Checkpoint>,
}

async fn checkpoint(Admin(caller): Admin, _: Json<Nothing>) -> Reply<Checkpoint> {
    ok(&caller.audit_checkpoint().await?)
}

async fn verify(Admin(caller): Admin, Json(Verify { checkpoints }): Json<Verify>) -> Reply<Verification> {
    ok(&caller.verify_audit(&checkpoints).await?)
}

async fn list(Member(caller): Member, Options(options): Options<Selection>) -> Answer<Page<Entry>> {
    if options.format.is_some() || options.after.is_some() {
        return Err(Refusal::invalid("`format` and `after` are for an export"));
    }
    let paging = Paging::new(options.page, options.limit)?;
    let found = caller.audit(&options.filter()?, paging.offset(), paging.limit).await?;
    ok(&paging.page(found.entries.into_iter().map(entry).collect(), found.total))
}

async fn one(
    Member(caller): Member,
    Params((_, id)): Params<(String, i64)>,
    _: Options<Nothing>,
) -> Answer<Data<Entry>> {
    ok(&Data::of(entry(caller.audit_entry(id).await?)))
}

async fn event_types(Member(caller): Member, _: Options<Nothing>) -> Answer<Data<BTreeSet<String>>> {
    ok(&Data::of(caller.audit_event_types().await?))
}

struct Download(Response);

impl IntoResponse for Download {
    fn into_response(self) -> Response {
        self.0
    }
}

impl Describe for Download {
    fn describe(operation: &mut Operation<'_>) {
        operation.reply::<String>(200, "text/csv");
        operation.reply::<String>(200, "application/x-ndjson");
    }
}

async fn export(Member(caller): Member, Options(options): Options<Selection>) -> Result<Download, Refusal> {
    if options.page.is_some() || options.limit.is_some() {
        return Err(Refusal::invalid("an export has no `page` or `limit`; resume one with `after`"));
    }
    let (after, format) = (options.after.unwrap_or(0), options.format.unwrap_or(AuditFormat::Csv));
    Ok(Download(attachment(caller.export_audit(options.filter()?, after, format).await?, format)))
}

pub(crate) fn attachment(export: AuditExport, format: AuditFormat) -> Response {
    let (media_type, disposition) = match format {
        AuditFormat::Csv => ("text/csv; charset=utf-8", "attachment; filename=\"audit.csv\""),
        AuditFormat::Jsonl => ("application/x-ndjson", "attachment; filename=\"audit.jsonl\""),
    };
    let headers = [(CONTENT_TYPE, media_type), (CONTENT_DISPOSITION, disposition)];
    (headers, axum::body::Body::new(Pieces::of(export))).into_response()
}

/// An export as a body, read no faster than the client takes it. A failure cuts the connection, so
/// that a part is not taken for the whole.
struct Pieces(mpsc::Receiver<sayso::Result<Vec<u8>>>);

impl Pieces {
    fn of(mut export: AuditExport) -> Self {
        let (pieces, received) = mpsc::channel(1);
        tokio::spawn(async move {
            while let Some(piece) = export.next().await.transpose() {
                let logged = piece.as_ref().inspect_err(|&error| {
                    tracing::warn!(error = error as &dyn std::error::Error, "an export was cut short");
                });
                let failed = logged.is_err();
                if pieces.send(piece).await.is_err() || failed {
                    break;
                }
            }
        });
        Self(received)
    }
}

impl Body for Pieces {
    type Data = Bytes;
    type Error = sayso::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<sayso::Result<Frame<Bytes>>>> {
        self.0.poll_recv(context).map_ok(|piece| Frame::data(piece.into()))
    }
}

impl Selection {
    fn filter(self) -> Result<AuditFilter, Failure> {
        Ok(AuditFilter {
            since: self.start_date.map(|text| time("startDate", &text, Time::MIN)).transpose()?,
            until: self.end_date.map(|text| time("endDate", &text, Time::MAX)).transpose()?,
            event_type: self.action,
            actor_id: self.actor_id,
            target_id: self.target_id,
            agent_id: self.agent_id,
            user_id: self.user_id,
            action: self.agent_action,
        })
    }
}

/// An instant, or a day in UTC at this time of it.
fn time(name: &str, text: &str, of_day: Time) -> Result<Millis, Failure> {
    let day = || Offset::UTC.to_timestamp(Date::strptime("%F", text)?.to_datetime(of_day));
    let time = text.parse::<Timestamp>().or_else(|_| day());
    time.map(Timestamp::as_millisecond)
        .map_err(|_| Failure::invalid(format!("`{name}` must be a date or an RFC 3339 time")))
}

/// One entry of the audit log.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "AuditEntry")]
struct Entry {
    /// Counts the organization's entries from 1, with no gaps.
    id: i64,
    #[schemars(with = "Rfc3339")]
    created_at: Timestamp,
    /// Such as `action.approved`.
    event_type: String,
    /// The same as `eventType`.
    action: String,
    actor_type: String,
    actor_id: String,
    target_type: String,
    target_id: String,
    /// The details, which depend on the event.
    context: json::Object,
}

fn entry(entry: AuditEntry) -> Entry {
    let AuditEntry { id, created_at, event_type, actor_type, actor_id, target_type, target_id, context } =
        entry;
    let (created_at, action) = (agent_api::time(created_at), event_type.clone());
    Entry { id, created_at, event_type, action, actor_type, actor_id, target_type, target_id, context }
}
