//! What waits for the reader's verdict.

use maud::{Markup, html};
use sayso::{ActionState, Code, ListOptions, Listing, Millis, Waiting};
use serde::{Deserialize, Serialize};

use super::card::{Place, card, what};
use super::changes;
use super::layout::{INBOX, address, address_of, empty};
use super::trouble::{Shown, Trouble};
use super::visit::{Params, Visit, given};
use crate::limits;
use crate::reply::undescribed;

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Asked {
    after: String,
    /// The request that the reader has just decided on.
    decided: String,
}

async fn listed(visit: &Visit, after: &str) -> Result<Listing<Waiting>, Trouble> {
    let options = ListOptions { after: given(after), limit: Some(limits::CARDS), ..ListOptions::default() };
    Ok(visit.caller.approvals(&options).await?)
}

/// What the script polls.
#[derive(Serialize)]
struct Pulse {
    /// Of the cards on this page.
    ids: Vec<String>,
    /// If there is a next page, a card that ends at this time or later may have moved there.
    beyond: Option<Millis>,
}

pub(super) async fn waiting(visit: Visit, Params(asked): Params<Asked>) -> Shown {
    let Listing { data, next } = listed(&visit, &asked.after).await?;
    let beyond = next.and(data.last()).and_then(|last| last.state.waits_until);
    let tools = changes::waiting(&visit)?;
    let ids = data.into_iter().map(|one| one.id).chain(tools.iter().map(changes::card_id)).collect();
    Ok(undescribed(&Pulse { ids, beyond })?)
}

pub(super) async fn page(visit: Visit, Params(asked): Params<Asked>) -> Shown {
    let (Listing { data, next }, mut cards) = (listed(&visit, &asked.after).await?, Vec::new());
    for id in data.into_iter().map(|one| one.id) {
        match visit.caller.brief(&id).await {
            Ok(brief) => cards.extend(brief.awaits_caller.then(|| card(&visit, &brief, Place::Inbox))),
            // The rules have changed since it was listed.
            Err(error) if error.code() == Code::UnknownAction => {}
            Err(error) => return Err(error.into()),
        }
    }
    cards.extend(changes::waiting(&visit)?.iter().map(|pin| changes::card(&visit, pin, Place::Inbox)));
    let decided = visit.caller.brief(&asked.decided).await.ok();
    let next_step = html! {
        p { "Requests that need your say-so appear here as they arrive." }
        @if visit.is_admin() {
            p { "A " a href="policies" { "policy" } " with " code { "effect: require_approval" } " makes an action wait, and " code { "notices" } " in the policy file sends word to Slack or a webhook." }
        }
    };
    let body = html! {
        header.heading {
            div { h1 { "Inbox" } p { "Read what would happen, then decide. " span.said { "Tinted text" } " comes from an agent." } }
            p.live #live role="status" {}
        }
        @if let Some(brief) = decided { (confirmation(visit.caller.subject().id(), &brief.state)) }
        div.cards #cards data-poll=(address("waiting", &[("after", &asked.after)])) {
            @for card in cards { (card) }
            (empty(INBOX, "Nothing waits for you", &next_step))
        }
        @if let Some(next) = next { p.more { a.button href=(address("./", &[("after", &next)])) { "More that wait" } } }
    };
    Ok(visit.page(INBOX, "Inbox", &body))
}

/// From the record and not from the address, so that no link can claim a verdict that was not given.
fn confirmation(user: &str, state: &ActionState) -> Markup {
    let voted = state.votes.iter().any(|vote| vote.by == user);
    let (tone, words) = match (&state.rejection, &state.approval) {
        (Some(rejection), _) if rejection.rejected_by == user => ("plain", "You rejected"),
        (None, Some(_)) if voted => ("good", "You approved"),
        (None, None) if voted => ("wait", "It takes more people. Your vote is counted for"),
        _ => return html! {},
    };
    html! { p class={ "notice done " (tone) } role="status" { span { (words) " " (what(state)) } a href=(address_of("actions", state.id())) { "Timeline" } } }
}
