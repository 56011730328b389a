//! The audit log: searching it, and exporting it.

use hyper::StatusCode;
use jiff::civil::{Date, Time};
use jiff::tz::Offset;
use maud::{Markup, html};
use sayso::{AuditEntry, AuditFilter, AuditFinds, AuditFormat, Counted, Millis};
use serde::Deserialize;

use super::activity::top;
use super::chart::chart;
use super::layout::{ACTIVITY, address, address_of, empty, field, table};
use super::text::{code, json, text};
use super::trouble::{Shown, Trouble};
use super::units::time;
use super::visit::{Params, Visit, given};
use crate::limits;

/// An entry's details are left to the export past this size, as when many tuples change at once.
const DETAIL_BYTES: usize = 8 << 10;

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Filter {
    event: String,
    agent: String,
    user: String,
    target: String,
    since: String,
    until: String,
    range: String,
    before: Option<i64>,
    format: Option<AuditFormat>,
}

impl Filter {
    fn parsed(&self) -> Result<AuditFilter, Trouble> {
        let day = |text: &str, time: Time| -> Result<Option<Millis>, Trouble> {
            let read = |text: String| Offset::UTC.to_timestamp(Date::strptime("%F", text)?.to_datetime(time));
            let read = given(text).map(read).transpose();
            let read = read
                .map_err(|_| Trouble::new(StatusCode::BAD_REQUEST, "a date is written like `2027-03-01`"))?;
            Ok(read.map(|at| at.as_millisecond()))
        };
        Ok(AuditFilter {
            event_type: given(&self.event),
            agent_id: given(&self.agent),
            user_id: given(&self.user),
            target_id: given(&self.target),
            since: day(&self.since, Time::MIN)?,
            until: day(&self.until, Time::MAX)?,
            ..AuditFilter::default()
        })
    }

    fn address(&self, path: &str, more: (&str, &str)) -> String {
        let Self { event, agent, user, target, since, until, range, .. } = self;
        address(
            path,
            &[
                ("event", event),
                ("agent", agent),
                ("user", user),
                ("target", target),
                ("since", since),
                ("until", until),
                ("range", range),
                more,
            ],
        )
    }
}

pub(super) async fn export(visit: Visit, Params(filter): Params<Filter>) -> Shown {
    let format = filter.format.unwrap_or(AuditFormat::Csv);
    Ok(crate::audit::attachment(visit.caller.export_audit(filter.parsed()?, 0, format).await?, format))
}

pub(super) async fn page(visit: Visit, Params(filter): Params<Filter>) -> Shown {
    let AuditFinds { entries, next, reached, .. } =
        visit.caller.search_audit(&filter.parsed()?, filter.before, limits::ROWS).await?;
    let chart = chart(&visit, "Evaluations", Counted::Evaluations, &filter.range).await?;
    let date = |label: &str, name: &str, value: &str| html! { label { span { (label) } input type="date" name=(name) value=(value); } };
    let body = html! {
        (top("Audit log"))
        (chart)
        form.filters action="activity/log" {
            (field("Event", "event", &filter.event, "action.approved"))
            (field("Agent", "agent", &filter.agent, "Any"))
            (field("User", "user", &filter.user, "Any"))
            (field("About", "target", &filter.target, "An id"))
            (date("From (UTC)", "since", &filter.since))
            (date("To (UTC)", "until", &filter.until))
            input type="hidden" name="range" value=(filter.range);
            div.buttons {
                button { "Filter" }
                a.button href=(filter.address("activity/export", ("format", "csv"))) { "Export CSV" }
                a.button href=(filter.address("activity/export", ("format", "jsonl"))) { "Export JSON Lines" }
            }
        }
        @if !entries.is_empty() {
            (table(&["Event", "By", "About", "Time"], &html! { @for entry in entries { (row(entry)) } }))
        } @else if next.is_some() {
            (empty(ACTIVITY, "None in this stretch", &html! { p { "Look further back, give a date, or export: that reads the whole log." } }))
        } @else {
            (empty(ACTIVITY, "No entry matches", &html! { p { a href="activity/log" { "Clear the filters" } " to see them all." } }))
        }
        @if let Some(next) = next {
            p.more {
                a.button href=(filter.address("activity/log", ("before", &next.to_string()))) { "Older" }
                @if let Some(reached) = reached { span.muted { "Searched back to " (time(reached)) } }
            }
        }
    };
    Ok(visit.page(ACTIVITY, "Audit log", &body))
}

fn row(
    AuditEntry { id, created_at, event_type, actor_type, actor_id, target_type, target_id, context }: AuditEntry,
) -> Markup {
    let (context, target) = (serde_json::Value::from(context), code(&target_id));
    let is_request = matches!(&*target_type, "action" | "jit_request" | "approval" | "access_request")
        && !event_type.starts_with("authzen.");
    html! {
        tr {
            td.event {
                details {
                    summary { (text(&event_type)) }
                    p.muted { "Entry " (id) }
                    @if context.to_string().len() <= DETAIL_BYTES { (json(&context)) } @else { p.muted { "Its details are too long to show here. An export has them." } }
                }
            }
            td.by data-label="By" { span { span.muted { (actor_type) " " } (text(&actor_id)) } }
            td data-label="About" {
                span { span.muted { (text(&target_type)) " " } @if is_request { a.plain href=(address_of("actions", &target_id)) { (target) } } @else { (target) } }
            }
            td.figure data-label="Time" { (time(created_at)) }
        }
    }
}
