//! The audit log, in the shape that LumoAuth's clients read.

use axum::response::Response;
use hyper::StatusCode;
use jiff::Timestamp;
use jiff::civil::{Date, Time};
use jiff::tz::Offset;
use sayso::{AuditEntry, AuditFilter, Millis, limits};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::error::{Failure, Reply, ok};
use crate::extract::{Auth, Id, Query};

const DEFAULT_LIMIT: usize = 25;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct Options {
    action: Option<String>,
    actor_id: Option<String>,
    target_id: Option<String>,
    start_date: Option<String>,
    end_date: Option<String>,
    page: Option<u32>,
    limit: Option<usize>,
}

pub(crate) async fn list(
    caller: Result<Auth, Failure>,
    slug: Result<Id, Failure>,
    options: Result<Query<Options>, Failure>,
) -> Response {
    let answer = async { page(caller?, slug?, options?.0).await };
    answer.await.unwrap_or_else(Failure::into_with_status)
}

async fn page(Auth(caller): Auth, Id(slug): Id, options: Options) -> Reply {
    if *caller.organization().slug != *slug {
        return Err(Failure::new(
            StatusCode::UNAUTHORIZED,
            "invalid_token",
            "the token is of another organization",
        ));
    }
    let (page, limit) =
        (options.page.unwrap_or(1), options.limit.unwrap_or(DEFAULT_LIMIT).min(limits::RECORDS_PER_PAGE));
    if page == 0 || limit == 0 {
        return Err(Failure::invalid("`page` and `limit` start at 1"));
    }
    let filter = AuditFilter {
        since: options.start_date.map(|text| time("startDate", &text, Time::MIN)).transpose()?,
        until: options.end_date.map(|text| time("endDate", &text, Time::MAX)).transpose()?,
        event_type: options.action,
        actor_id: options.actor_id,
        target_id: options.target_id,
    };
    let found = caller.audit(&filter, u64::from(page - 1) * limit as u64, limit).await?;
    let pages = found.total.div_ceil(limit as u64);
    let meta = json!({
        "total": found.total, "page": page, "limit": limit, "totalPages": pages,
        "hasNextPage": u64::from(page) < pages, "hasPreviousPage": page > 1,
    });
    ok(
        &json!({"data": found.entries.into_iter().map(entry).collect::<Value>(), "meta": meta, "pagination": meta}),
    )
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
        "id": id, "createdAt": Timestamp::from_millisecond(created_at).unwrap_or_default(),
        "eventType": event_type, "action": event_type, "actorType": actor_type, "actorId": actor_id,
        "targetType": target_type, "targetId": target_id, "context": context,
    })
}
