//! One request, as the person who decides on it sees it.

use maud::{Markup, html};
use sayso::{ActionState, Allowance, Brief, DecisionKind, Kind, Status, in_units};
use serde_json::Value;

use super::layout::address_of;
use super::text::{json, prose, said, text};
use super::units::{self, amount, gauge, number, span};
use super::visit::Visit;

/// The inbox leaves a request with more than this to its own page, and offers no verdict on it.
pub(super) const INBOX_BYTES: usize = 4 << 10;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Place {
    Inbox,
    OwnPage,
}

/// The action and its resource, in the agent's words.
pub(super) fn what(state: &ActionState) -> Markup {
    let request = &state.action.request;
    html! { (said(&request.action)) " " span.on { "on" } " " (said(&format!("{}:{}", request.resource.kind, request.resource.id))) }
}

pub(super) fn card(visit: &Visit, brief: &Brief, place: Place) -> Markup {
    let (state, action) = (&brief.state, &brief.state.action);
    let (request, link) = (&action.request, address_of("actions", state.id()));
    let written: Vec<(&str, Value)> = [
        ("Input", request.input.as_deref().cloned()),
        ("Resource properties", request.resource.properties.clone().map(Into::into)),
        ("Context", request.context.clone().map(Into::into)),
        ("Authorization details", request.authorization_details.clone().map(Into::into)),
    ]
    .into_iter()
    .filter_map(|(label, value)| Some((label, value?)))
    .collect();
    let particulars = action.purpose.as_ref().map(|purpose| purpose.particulars()).unwrap_or_default();
    let sizes = written.iter().map(|(_, value)| value.to_string().len());
    let bytes: usize = sizes.chain(particulars.iter().map(|(_, text)| text.len())).sum();
    let is_whole = place == Place::OwnPage || bytes <= INBOX_BYTES;
    html! {
        article.card id=(state.id()) data-ends=[state.waits_until] {
            header {
                (who(visit, brief))
                div.state {
                    @if action.kind() != Kind::Action { (units::pill("plain", units::kind(action.kind()))) }
                    @match state.waits_until {
                        Some(until) => span.pill.wait data-left=(until - visit.now) { (span(until - visit.now)) " left" },
                        None => (units::status(state.status, action.kind())),
                    }
                }
            }
            div.headline {
                h2 { (what(state)) }
                @if let Some(spend) = &request.spend { p.money { (in_units(spend)) small { "stated spend" } } }
            }
            @for summary in &brief.summaries { p.summary { (said(summary)) } }
            (why(state))
            div.body {
                div.evidence {
                    @if is_whole {
                        (particulars_list(&particulars))
                        @for (label, value) in &written {
                            section.written { h3 { (label) small { "written by the agent" } } (json(value)) }
                        }
                        @if action.input_expired {
                            p.muted { "The input has passed its retention. Its digest is kept." }
                        } @else if written.is_empty() && particulars.is_empty() {
                            p.muted { "It has no input." }
                        }
                    } @else {
                        p.notice { "The agent wrote " (number(bytes as i64)) " bytes, too much to show here. Read all of it before you decide." }
                    }
                }
                (facts(brief))
            }
            @if !is_whole {
                div.verdict { a.button.primary href=(link) { "Read it and decide" } }
            } @else if brief.awaits_caller {
                (verdict(visit, state, place))
            }
            footer {
                span { "Bound to digest " code title=(state.binding_digest) { (state.binding_digest.get(..12).unwrap_or_default()) } }
                @if place == Place::Inbox { a href=(link) { "Timeline" } }
            }
        }
    }
}

fn who(visit: &Visit, brief: &Brief) -> Markup {
    let (actor, chain) = (&brief.state.action.actor, &brief.chain);
    let name = brief.agent_name.as_deref().unwrap_or(&actor.agent_id);
    let between = chain.get(1..chain.len().saturating_sub(1)).unwrap_or_default();
    html! {
        div.who {
            span.avatar aria-hidden="true" { (name.chars().find(|c| c.is_alphanumeric()).unwrap_or('?')) }
            div {
                @if actor.agent_id.is_empty() {
                    strong { (text(actor.user_id.as_deref().unwrap_or_default())) }
                    small { "a person, for themselves" }
                } @else {
                    strong {
                        @if visit.is_admin() { a href=(address_of("agents", &actor.agent_id)) { (text(name)) } } @else { (text(name)) }
                    }
                    small {
                        @if brief.agent_name.is_some() { (text(&actor.agent_id)) " · " }
                        @match actor.user_id.as_ref().or(chain.first().filter(|_| chain.len() > 1)) {
                            Some(whom) => { "acting for " b { (text(whom)) } },
                            None => "on its own authority",
                        }
                        @for one in between { ", through " (text(one)) }
                    }
                }
            }
        }
    }
}

/// What the rules say of it. Only admins are told the policies' names.
fn why(state: &ActionState) -> Markup {
    let rules = state.decision.metadata.iter().flat_map(|metadata| &metadata.rules);
    let rules = html! { @for rule in rules { small { "Policy " (prose(rule)) } } };
    html! {
        @match (&state.decision.kind, state.status) {
            (DecisionKind::Deny { prerequisites, .. }, Status::Pending) => div.notice.wait {
                @for one in prerequisites {
                    p { (text(&one.title)) @if one.quorum > 1 { " It takes " (one.quorum) " people." } }
                }
                (rules)
                @for note in &state.notes { small { "A reviewer notes: " (text(note)) } }
                @if !state.votes.is_empty() {
                    small { "Approved so far by " (text(&state.votes.iter().map(|vote| &*vote.by).collect::<Vec<_>>().join(", "))) }
                }
            },
            (_, Status::Denied) => div.notice.bad { p { (text(state.decision.message().unwrap_or_default())) } (rules) },
            (_, Status::Unknown) => p.notice.wait { "It was let run, and no receipt came. Find out whether it happened before it is tried again." },
            _ => {},
        }
    }
}

/// Any line but these few is, or holds, the requester's own words.
fn particulars_list(particulars: &[(&str, String)]) -> Markup {
    html! {
        @if !particulars.is_empty() {
            dl.particulars {
                @for (label, line) in particulars {
                    dt { (label) }
                    dd { @if matches!(*label, "asks for" | "risk" | "submitted by" | "urgency" | "MCP server") { (text(line)) } @else { (said(line)) } }
                }
            }
        }
    }
}

fn facts(brief: &Brief) -> Markup {
    let effects = &brief.state.action.request.effects;
    html! {
        dl.facts {
            @if !effects.is_empty() {
                div { dt { "Stated effects" } dd { @for effect in effects { (said(effect)) " " } } }
            }
            @for one in &brief.allowances { (allowance(one)) }
            @if let Some(record) = brief.record {
                div {
                    dt { "Its last 7 days" }
                    dd { (number(record.allowed)) " allowed · " (number(record.asked)) " asked · " (number(record.denied)) " denied" }
                    dd.muted { (number(record.approved)) " approved, " (number(record.rejected)) " rejected by people" }
                }
            }
            div { dt { "Requested" } dd { (units::time(brief.state.action.created_at)) } }
        }
    }
}

fn allowance(&Allowance { ref currency, window, cap, left, takes, .. }: &Allowance) -> Markup {
    let shown = |count| amount(count, currency.as_deref());
    html! {
        div {
            dt { @match window { Some(window) => { "Limit per " (span(window)) }, None => "The grant's ceiling" } }
            dd { (shown(left)) " left of " (shown(cap)) (gauge(cap.saturating_sub(left), takes, cap)) }
            @match left.checked_sub(takes) {
                Some(rest) => dd.muted { (shown(rest)) " after this" },
                None => dd.over { "This does not fit, and will not run until enough frees up." },
            }
        }
    }
}

fn verdict(visit: &Visit, state: &ActionState, place: Place) -> Markup {
    let link = address_of("actions", state.id());
    let bound = html! {
        (visit.proof())
        input type="hidden" name="digest" value=(state.binding_digest);
        @if place == Place::Inbox { input type="hidden" name="inbox" value="true"; }
    };
    html! {
        div.verdict {
            form method="post" action={ (link) "/approve" } { (bound) button.primary data-approve { "Approve" } }
            form.reject method="post" action={ (link) "/reject" } {
                (bound)
                input name="reason" required maxlength="1000" autocomplete="off" aria-label="Reason for rejecting" placeholder="Reason, told to the agent";
                button.danger { "Reject" }
            }
        }
    }
}
