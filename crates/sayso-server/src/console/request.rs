//! One request's own page, and the verdicts on it.

use axum::response::Response;
use hyper::StatusCode;
use maud::html;
use sayso::{Brief, Terms};
use serde::Deserialize;

use super::card::{Place, card};
use super::layout::{ACTIVITY, INBOX, address, address_of};
use super::timeline::timeline;
use super::trouble::{Shown, Trouble};
use super::units;
use super::visit::{Named, Posted, Visit};
use crate::reply::undescribed;

#[derive(Deserialize)]
pub(super) struct Verdict {
    /// Of what the card showed.
    digest: String,
    #[serde(default)]
    reason: String,
    /// Where the card was.
    #[serde(default)]
    inbox: bool,
}

/// Differs after each step that the page shows.
fn mark(Brief { state, .. }: &Brief) -> String {
    format!("{} {} {}", state.status, state.votes.len(), state.lease.is_some())
}

pub(super) async fn progress(visit: Visit, Named(id): Named) -> Shown {
    Ok(undescribed(&mark(&visit.caller.brief(&id).await?))?)
}

pub(super) async fn page(visit: Visit, Named(id): Named) -> Shown {
    let brief = visit.caller.brief(&id).await?;
    let (state, link) = (&brief.state, address_of("actions", &id));
    let is_live =
        matches!(state.status, sayso::Status::Pending | sayso::Status::Ready | sayso::Status::Running);
    // With dates, the search goes straight to the right stretch of the log.
    let day = |at| jiff::Timestamp::from_millisecond(at).unwrap_or_default().strftime("%F").to_string();
    let last = state.receipt.as_ref().map_or(state.decision.evaluated_at, |receipt| receipt.completed_at);
    let logged = address(
        "activity/log",
        &[("target", &id), ("since", &day(state.action.created_at)), ("until", &day(last))],
    );
    let title = units::kind(state.action.kind());
    let body = html! {
        header.heading data-watch=[is_live.then(|| link + "/progress")] data-mark=(mark(&brief)) {
            h1 { (title) }
        }
        (card(&visit, &brief, Place::OwnPage))
        section.panel { h2 { "Timeline" @if visit.is_admin() { a href=(logged) { "In the audit log" } } } (timeline(&brief)) }
    };
    Ok(visit.page(if brief.awaits_caller || !visit.is_admin() { INBOX } else { ACTIVITY }, title, &body))
}

pub(super) async fn approve(Named(id): Named, Posted(visit, verdict): Posted<Verdict>) -> Shown {
    let terms = Terms { binding_digest: Some(verdict.digest), ..Terms::default() };
    visit.caller.approve_with(&id, terms).await?;
    Ok(afterwards(&visit, &id, verdict.inbox))
}

pub(super) async fn reject(Named(id): Named, Posted(visit, verdict): Posted<Verdict>) -> Shown {
    if visit.caller.brief(&id).await?.state.binding_digest != verdict.digest {
        return Err(Trouble::new(StatusCode::CONFLICT, "the request is not the one that you were shown"));
    }
    visit.caller.reject(&id, &verdict.reason).await?;
    Ok(afterwards(&visit, &id, verdict.inbox))
}

fn afterwards(visit: &Visit, id: &str, to_inbox: bool) -> Response {
    visit.site.redirect(&if to_inbox { address("", &[("decided", id)]) } else { address_of("/actions", id) })
}
