//! What has happened to a request, from its own record.

use maud::{Markup, html};
use sayso::{ActionState, Brief, Delivery, Kind, Millis, ReceiptStatus, Status, in_units};

use super::text::{code, said, sentence, text};
use super::units::time;

/// `at` is `None` for what has no time of its own, or is yet to come.
struct Event {
    at: Option<Millis>,
    tone: &'static str,
    title: Markup,
    detail: Markup,
}

fn event(at: impl Into<Option<Millis>>, tone: &'static str, title: Markup, detail: Markup) -> Event {
    Event { at: at.into(), tone, title, detail }
}

pub(super) fn timeline(Brief { state, deliveries, was_asked, .. }: &Brief) -> Markup {
    let action = &state.action;
    let digests = html! {
        "As " (code(state.id())) br; "Input digest " (code(&action.input_digest)) br; "Binding digest " (code(&state.binding_digest))
        @if let Some(grant) = &action.actor.delegation_id { br; "Under the grant " (code(grant)) }
    };
    let mut events = vec![event(action.created_at, "plain", html! { "Requested" }, digests)];
    if *was_asked {
        events.push(event(action.created_at, "wait", html! { "Put to a person" }, html! {}));
    } else if state.decision.is_allow() {
        events.push(event(action.created_at, "good", html! { "Allowed by the rules" }, html! {}));
    }
    events.extend(deliveries.iter().filter_map(notice));
    events.extend(verdict(state));
    events.extend(run(state));
    events.sort_by_key(|event| event.at.unwrap_or(Millis::MAX));
    events.extend(ending(state));
    html! {
        ol.timeline {
            @for Event { at, tone, title, detail } in events {
                li class=(tone) { div { strong { (title) } @if let Some(at) = at { (time(at)) } } p { (detail) } }
            }
        }
    }
}

fn notice(Delivery { to, attempts, sent_at, failure, .. }: &Delivery) -> Option<Event> {
    if sent_at.is_some() {
        return Some(event(*sent_at, "plain", html! { "Notice sent to " (text(to)) }, html! {}));
    }
    let detail = html! { "Attempt " (attempts) " failed. " (sentence(failure.as_ref()?)) };
    Some(event(None, "bad", html! { "Notice to " (text(to)) " not delivered" }, detail))
}

fn verdict(state: &ActionState) -> impl Iterator<Item = Event> {
    let votes = state.votes.iter().map(|vote| {
        let completed = state.approval.as_ref().filter(|approval| approval.approved_by == vote.by);
        let detail =
            html! { @if let Some(approval) = completed { "Good until " (time(approval.approved_until)) } };
        event(vote.at, "good", html! { "Approved by " (text(&vote.by)) }, detail)
    });
    let rejection = state.rejection.iter().map(|no| {
        event(no.rejected_at, "bad", html! { "Rejected by " (text(&no.rejected_by)) }, text(&no.reason))
    });
    votes.chain(rejection)
}

fn run(state: &ActionState) -> impl Iterator<Item = Event> {
    let lease = state
        .lease
        .iter()
        .map(|lease| event(lease.issued_at, "plain", html! { "Leased, for one use" }, code(&lease.lease_id)));
    let started = state.started.iter().map(|started| {
        event(started.started_at, "plain", html! { "Let run" }, html! { "By " (said(&started.executor)) })
    });
    let receipt = state.receipt.iter().map(|receipt| {
        let detail = html! {
            "Receipt " (code(&receipt.receipt_id))
            @if let Some(digest) = &receipt.result_digest { br; "Result digest " (code(digest)) }
            @if let Some(error) = &receipt.error { br; "It reports " (said(error)) }
            @for cost in &receipt.costs { br; "It cost " (in_units(cost)) }
            @if receipt.overrun { br; b.over { "That passes the stated spend." } }
            @if receipt.late { br; "The receipt came late." }
        };
        match receipt.status {
            ReceiptStatus::Succeeded => event(receipt.completed_at, "good", html! { "Succeeded" }, detail),
            ReceiptStatus::Failed => event(receipt.completed_at, "bad", html! { "Failed" }, detail),
        }
    });
    lease.chain(started).chain(receipt)
}

/// Where it stands, if no step above says so.
fn ending(state: &ActionState) -> Option<Event> {
    let (tone, title, detail) = match state.status {
        Status::Pending => ("open", "Waiting for a verdict", html! { "Until " (time(state.waits_until?)) }),
        Status::Denied => ("bad", "Denied", text(state.decision.message()?)),
        Status::Expired => ("plain", "Expired", html! { "Nothing more can come of it." }),
        _ if state.action.kind() != Kind::Action => return None,
        Status::Ready => ("open", "Waiting for the agent to run it", html! {}),
        Status::Running => ("open", "Waiting for the receipt", html! {}),
        Status::Unknown => {
            ("wait", "No receipt came", html! { "It was due by " (time(state.started.as_ref()?.deadline)) })
        }
        Status::Rejected | Status::Succeeded | Status::Failed => return None,
    };
    Some(event(None, tone, html! { (title) }, detail))
}
