//! The audit log. Its routes under an organization have the shape that LumoAuth's clients read.

use std::pin::Pin;
use std::task::{Context, Poll};

use axum::response::{IntoResponse, Response};
use hyper::body::{Body, Bytes, Frame};
use hyper::header::{CONTENT_DISPOSITION, CONTENT_TYPE};
use jiff::Timestamp;
use jiff::civil::{Date, Time};
use jiff::tz::Offset;
use sayso::{AuditEntry, AuditExport, AuditFilter, AuditFormat, Checkpoint, Millis};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::mpsc;

use crate::agent_api::{self, Answer, Member, Options, Paging, Params, Refusal};
use crate::error::{Failure, Reply, ok};
use crate::extract::{Admin, Json, Nothing};
use crate::table::Table;

pub(crate) fn routes(table: &mut Table) {
    table.post("/api/v1/audit/checkpoint", checkpoint);
    table.post("/api/v1/audit/verify", verify);
    table.get("/orgs/{slug}/api/v1/admin/audit-logs", list);
    table.get("/orgs/{slug}/api/v1/admin/audit-logs/actions", event_types);
    table.get("/orgs/{slug}/api/v1/admin/audit-logs/export", export);
    table.get("/orgs/{slug}/api/v1/admin/audit-logs/{id}", one);
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct Selection {
    action: Option<String>,
    actor_id: Option<String>,
    target_id: Option<String>,
    agent_id: Option<String>,
    user_id: Option<String>,
    agent_action: Option<String>,
    start_date: Option<String>,
    end_date: Option<String>,
    page: Option<u32>,
    limit: Option<usize>,
    format: Option<AuditFormat>,
    after: Option<i64>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Verify {
    #[serde(default)]
    checkpoints: Vec<Checkpoint>,
}

async fn checkpoint(Admin(caller): Admin, _: Json<Nothing>) -> Reply {
    ok(&caller.audit_checkpoint().await?)
}

async fn verify(Admin(caller): Admin, Json(Verify { checkpoints }): Json<Verify>) -> Reply {
    ok(&caller.verify_audit(&checkpoints).await?)
}

async fn list(Member(caller): Member, Options(options): Options<Selection>) -> Answer {
    if options.format.is_some() || options.after.is_some() {
        return Err(Refusal::invalid("`format` and `after` are for an export"));
    }
    let paging = Paging::new(options.page, options.limit)?;
    let found = caller.audit(&options.filter()?, paging.offset(), paging.limit).await?;
    agent_api::ok(&paging.page(found.entries.into_iter().map(entry).collect(), found.total))
}

async fn one(Member(caller): Member, Params((_, id)): Params<(String, i64)>, _: Options<Nothing>) -> Answer {
    agent_api::ok(&json!({"data": entry(caller.audit_entry(id).await?)}))
}

async fn event_types(Member(caller): Member, _: Options<Nothing>) -> Answer {
    agent_api::ok(&json!({"data": caller.audit_event_types().await?}))
}

async fn export(Member(caller): Member, Options(options): Options<Selection>) -> Answer {
    if options.page.is_some() || options.limit.is_some() {
        return Err(Refusal::invalid("an export has no `page` or `limit`; resume one with `after`"));
    }
    let (after, format) = (options.after.unwrap_or(0), options.format.unwrap_or(AuditFormat::Csv));
    Ok(attachment(caller.export_audit(options.filter()?, after, format).await?, format))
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

fn entry(entry: AuditEntry) -> Value {
    let AuditEntry { id, created_at, event_type, actor_type, actor_id, target_type, target_id, context } =
        entry;
    json!({
        "id": id, "createdAt": agent_api::time(created_at),
        "eventType": event_type, "action": event_type, "actorType": actor_type, "actorId": actor_id,
        "targetType": target_type, "targetId": target_id, "context": context,
    })
}
