//! The requests that agents have made, newest first.

use maud::{Markup, html};
use sayso::{ActionState, Counted, ListOptions, Listing, in_units};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::card::what;
use super::chart::chart;
use super::layout::{ACTIVITY, address, address_of, choice, empty, field, heading, table, tabs};
use super::text::text;
use super::trouble::Shown;
use super::units::{status, time};
use super::visit::{Params, Visit, given};
use crate::limits;

const STATUSES: [(&str, &str); 10] = [
    ("", "Any"),
    ("pending", "Waiting"),
    ("ready", "Ready"),
    ("running", "Running"),
    ("succeeded", "Succeeded"),
    ("failed", "Failed"),
    ("unknown", "Outcome unknown"),
    ("denied", "Denied"),
    ("rejected", "Rejected"),
    ("expired", "Expired"),
];
const KINDS: [(&str, &str); 4] = [
    ("", "Actions"),
    ("jit", "Just-in-time tokens"),
    ("push", "Consents"),
    ("access_request", "Access requests"),
];

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Filter {
    agent: String,
    status: String,
    kind: String,
    range: String,
    after: String,
}

pub(super) fn top(here: &str) -> Markup {
    html! {
        (heading("Activity", "What agents asked for, and what came of it."))
        (tabs("Activity", &[("Requests", "activity"), ("Audit log", "activity/log")], here))
    }
}

fn named<T: DeserializeOwned>(name: &str) -> Option<T> {
    serde_json::from_value(name.into()).ok()
}

pub(super) async fn page(visit: Visit, Params(filter): Params<Filter>) -> Shown {
    visit.caller.require_admin()?;
    let options = ListOptions {
        agent: given(&filter.agent),
        status: named(&filter.status),
        kind: named(&filter.kind),
        after: given(&filter.after),
        limit: Some(limits::ROWS),
    };
    let Listing { data, next } = visit.caller.actions(&options).await?;
    let counted = options.agent.as_deref().map_or(Counted::Actions, Counted::Agent);
    let chart = chart(&visit, "Requests", counted, &filter.range).await?;
    let kept = [
        ("agent", &*filter.agent),
        ("status", &filter.status),
        ("kind", &filter.kind),
        ("range", &filter.range),
    ];
    let is_filtered = options.agent.is_some() || options.status.is_some() || options.kind.is_some();
    let body = html! {
        (top("Requests"))
        (chart)
        form.filters action="activity" {
            (field("Agent", "agent", &filter.agent, "Any"))
            (choice("Status", "status", &filter.status, &STATUSES))
            (choice("Kind", "kind", &filter.kind, &KINDS))
            input type="hidden" name="range" value=(filter.range);
            div.buttons {
                button { "Filter" }
                a.button href=(address("activity/log", &[("agent", &filter.agent)])) { "Export from the log" }
            }
        }
        @if !data.is_empty() {
            (rows(&data))
        } @else if next.is_some() {
            (empty(ACTIVITY, "None in this stretch", &html! { p { "A page looks through " (sayso::limits::SCANNED_ACTIONS) " requests. Older ones may match." } }))
        } @else if is_filtered {
            (empty(ACTIVITY, "No request matches", &html! { p { a href="activity" { "Clear the filters" } " to see them all." } }))
        } @else {
            (empty(ACTIVITY, "No agent has asked for anything yet", &html! {
                p { "Give an agent a token, and have it send " code { "POST /api/v1/actions" } " or call its tools through " code { "sayso gateway" } "." }
                pre { "sayso token create agent:ID" }
            }))
        }
        @if let Some(next) = next { p.more { a.button href=(address("activity", &[&kept[..], &[("after", &next)]].concat())) { "Older" } } }
    };
    Ok(visit.page(ACTIVITY, "Activity", &body))
}

pub(super) fn rows(states: &[ActionState]) -> Markup {
    let rows = html! {
        @for state in states {
            @let action = &state.action;
            tr {
                td { a.plain href=(address_of("actions", state.id())) { (what(state)) } }
                td.by data-label="Agent" { span { (text(&action.actor.agent_id)) @if let Some(user) = &action.actor.user_id { small { @if !action.actor.agent_id.is_empty() { "for " } (text(user)) } } } }
                td.figure data-label="Spend" { @if let Some(spend) = &action.request.spend { (in_units(spend)) } }
                td data-label="Status" { (status(state.status, action.kind())) }
                td.figure data-label="Requested" { (time(action.created_at)) }
            }
        }
    };
    table(&["Request", "Agent", "Spend", "Status", "Requested"], &rows)
}
