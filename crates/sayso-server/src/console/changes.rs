//! Tool definitions that have changed, and wait for an admin's word.

use std::time::{Duration, Instant};

use maud::{Markup, html};
use sayso::mcp::{Definition, Pin, ToolChoice};
use serde::Deserialize;
use sha2::{Digest, Sha256};
use similar::{ChangeTag, DiffTag, TextDiff};

use super::card::{INBOX_BYTES, Place};
use super::layout::address_of;
use super::text::{marked, said, text};
use super::trouble::{Shown, Trouble};
use super::units::{pill, time};
use super::visit::{Posted, Visit};

/// Shown on one page. The next come up as these are dealt with.
pub(super) const CHANGES: usize = 10;
/// Past this, a diff is still right but may mark more than has changed.
const PATIENCE: Duration = Duration::from_millis(100);

#[derive(Deserialize)]
pub(super) struct Choice {
    id: String,
    digest: String,
    accept: bool,
    /// The page to go back to, if it is not the inbox.
    server: Option<String>,
}

pub(super) async fn choose(Posted(visit, Choice { id, digest, accept, server }): Posted<Choice>) -> Shown {
    let chosen = vec![ToolChoice { id, digest }];
    if accept { visit.caller.accept_tools(chosen).await } else { visit.caller.dismiss_tools(chosen).await }?;
    Ok(visit.site.redirect(&server.map(|name| address_of("/servers", &name)).unwrap_or_default()))
}

/// The first that wait. Only admins have any.
pub(super) fn waiting(visit: &Visit) -> Result<Vec<Pin>, Trouble> {
    let (servers, mut found) =
        (if visit.is_admin() { visit.caller.servers()? } else { Vec::new() }, Vec::new());
    for server in servers.iter().filter(|server| server.withheld > 0).take(CHANGES) {
        found.extend(visit.caller.tools(Some(&server.name))?.into_iter().filter(|pin| pin.offered.is_some()));
        found.truncate(CHANGES);
    }
    Ok(found)
}

/// Another definition of the same tool is another card.
pub(super) fn card_id(pin: &Pin) -> String {
    let digest = pin.offered.as_ref().map_or("", |offered| &offered.digest);
    format!("tool_{}", hex::encode(Sha256::digest(format!("{digest} {}", pin.id()))))
}

pub(super) fn card(visit: &Visit, pin: &Pin, place: Place) -> Markup {
    let Some(offered) = &pin.offered else { return html! {} };
    let pretty = |known: &Definition| format!("{:#}\n", known.value());
    let (before, after) = (pin.pinned.as_ref().map(pretty).unwrap_or_default(), pretty(offered));
    let link = address_of("servers", &pin.server);
    html! {
        article.card id=(card_id(pin)) {
            header {
                div.who {
                    span.avatar aria-hidden="true" { (pin.server.chars().find(|c| c.is_alphanumeric()).unwrap_or('?')) }
                    div { strong { a href=(link) { (text(&pin.server)) } } small { "Seen by " (text(&offered.seen_by)) ", " (time(offered.seen_at)) } }
                }
                (pill("wait", if pin.pinned.is_some() { "Changed tool" } else { "New tool" }))
            }
            div.headline { h2 { (said(&pin.tool)) } }
            p.notice.wait { "Agents do not get this definition until you accept it. A model follows what a description says, so read it for instructions." }
            @if place == Place::Inbox && after.len().max(before.len()) > INBOX_BYTES {
                div.verdict { a.button.primary href=(link) { "Read it and decide" } }
            } @else {
                section.written { h3 { "Definition" small { "written by the server" } } (diff(&before, &after)) }
                form.verdict method="post" action="tools" {
                    (visit.proof())
                    input type="hidden" name="id" value=(pin.id());
                    input type="hidden" name="digest" value=(offered.digest);
                    @if place == Place::OwnPage { input type="hidden" name="server" value=(pin.server); }
                    button.primary name="accept" value="true" data-approve { "Accept" }
                    button.danger name="accept" value="false" { "Dismiss" }
                }
            }
            footer { span { "Bound to digest " code title=(offered.digest) { (offered.digest.get(..12).unwrap_or_default()) } } }
        }
    }
}

/// Every line, with those that differ marked, and within them the words.
fn diff(before: &str, after: &str) -> Markup {
    let mut settings = TextDiff::configure();
    settings.deadline(Instant::now() + PATIENCE);
    let (old, new): (Vec<_>, Vec<_>) =
        (before.split_inclusive('\n').collect(), after.split_inclusive('\n').collect());
    // JSON has no line break inside a string, so these are all its own.
    let lines = |text: &str| html! { @for (at, line) in text.split('\n').enumerate() { @if at > 0 { "\n" } (marked(line)) } };
    html! {
        div.json.diff {
            @for op in settings.diff_lines(before, after).ops() {
                @let (old, new) = (old.get(op.old_range()).unwrap_or_default().concat(), new.get(op.new_range()).unwrap_or_default().concat());
                @let words = settings.diff_words(&*old, &*new);
                @let side = |left_out| html! {
                    @for word in words.iter_all_changes().filter(|word| word.tag() != left_out) {
                        @if op.tag() == DiffTag::Replace && word.tag() != ChangeTag::Equal { b { (lines(word.value())) } } @else { (lines(word.value())) }
                    }
                };
                @if op.tag() == DiffTag::Equal {
                    bdo dir="ltr" { (lines(&old)) }
                } @else {
                    @if !old.is_empty() { del.bad { bdo dir="ltr" { (side(ChangeTag::Insert)) } } }
                    @if !new.is_empty() { ins.good { bdo dir="ltr" { (side(ChangeTag::Delete)) } } }
                }
            }
        }
    }
}
