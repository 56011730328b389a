//! One agent: what it can do, what it holds, what it has passed on, and its switch.

use hyper::StatusCode;
use maud::{Markup, html};
use sayso::{Cleanup, Counted, GrantState, Inventory, ItemStatus, ListOptions, Millis, Profile, in_units};

use super::activity;
use super::agents::{Why, kill_form, killed, standing};
use super::chart::chart;
use super::explorer::edge;
use super::layout::{AGENTS, address, address_of, table};
use super::text::{code, said, sentence, text};
use super::trouble::{Shown, Trouble};
use super::units::{gauge, pill, time};
use super::visit::{Named, Params, Posted, Visit};
use crate::limits::ROWS;

const LATEST: usize = 8;

#[derive(serde::Deserialize)]
pub(super) struct Period {
    range: Option<String>,
}

pub(super) async fn kill(Named(id): Named, Posted(visit, why): Posted<Why>) -> Shown {
    let killed = visit.caller.kill(&id, &why.reason).await?;
    match killed
        .results
        .iter()
        .find_map(|result| if let Cleanup::Rejected(failed) = result { Some(failed) } else { None })
    {
        None => Ok(visit.site.redirect(&address_of("/agents", &id))),
        Some(failed) => Err(Trouble::new(
            StatusCode::SERVICE_UNAVAILABLE,
            format!(
                "the agent is stopped, but its `{}` were not cleaned up ({}); reload this page to try again",
                failed.source, failed.error
            ),
        )),
    }
}

pub(super) async fn restore(Named(id): Named, Posted(visit, why): Posted<Why>) -> Shown {
    visit.caller.restore(&id, &why.reason).await?;
    Ok(visit.site.redirect(&address_of("/agents", &id)))
}

pub(super) async fn page(visit: Visit, Named(id): Named, Params(period): Params<Period>) -> Shown {
    let (caller, profile) = (&visit.caller, visit.caller.profile(&id)?);
    let (agent, switch) = (&profile.state.agent, profile.state.kill_switch.as_ref());
    let latest = ListOptions { agent: Some(id.clone()), limit: Some(LATEST), ..ListOptions::default() };
    let ((inventory, is_whole), grants, latest) = tokio::try_join!(
        caller.inventory_at_a_glance(&id),
        caller.delegations(Some(&id)),
        caller.actions(&latest)
    )?;
    let chart =
        chart(&visit, "Requests", Counted::Agent(&id), period.range.as_deref().unwrap_or("7d")).await?;
    let consequence = "It is denied everything at once, on every node. Its tokens and grants are revoked and its waiting requests cancelled, and a restore does not bring those back.";
    let body = html! {
        header.heading {
            div {
                h1 { (text(agent.name.as_deref().unwrap_or(&id))) " " (standing(&profile.state)) }
                p { (code(&format!("agent:{id}"))) @if let Some(about) = &agent.description { " " (text(about)) } }
            }
            @if switch.is_none_or(|switch| switch.agent_id.is_none()) {
                (kill_form(&visit, "Kill", &(address_of("agents", &id) + "/kill"), consequence))
            }
        }
        @if let Some(switch) = switch { (killed(&visit, switch)) }
        (chart)
        div.pair { (access(&profile)) (delegation(&grants, visit.now)) }
        h2.section { "What it holds" }
        (holdings(&inventory))
        @if !is_whole {
            p.muted { "It also has over " (sayso::limits::GLANCED_REQUESTS) " open requests. Find them in " a href=(address("activity", &[("agent", &id), ("status", "ready")])) { "Activity" } "." }
        }
        h2.section { "Latest actions" a href=(address("activity", &[("agent", &id)])) { "All of them" } }
        @if latest.data.is_empty() { p.panel.muted { "It has not asked for anything yet." } } @else { (activity::rows(&latest.data)) }
    };
    Ok(visit.page(AGENTS, "Agent", &body))
}

fn access(Profile { state, tuples, .. }: &Profile) -> Markup {
    let (agent, subject) = (&state.agent, format!("agent:{}", state.agent.id));
    html! {
        section.panel {
            h2 { "What it can do" a href=(address("explorer/what", &[("subject", &subject)])) { "Explore" } }
            @if tuples.items.is_empty() {
                p.muted { "No tuple names it. Grant it something under " code { "tuples" } " in the policy file, such as " (code(&format!("permission:customer.read#grantee@{subject}"))) "." }
            }
            ul.edges { @for tuple in &tuples.items { li { (edge(tuple)) } } }
            @if tuples.next.is_some() { p.muted { "These are the nearest. " code { "sayso export" } " lists every tuple." } }
            @if !agent.capabilities.is_empty() {
                h3 { "Capabilities" }
                p { @for capability in &agent.capabilities { (code(capability.as_str())) " " } }
            }
            p.muted { a href="policies" { "Policies" } " may add to this, forbid parts of it, or ask a person first." }
        }
    }
}

fn delegation(grants: &[GrantState], now: Millis) -> Markup {
    let live: Vec<_> = grants.iter().filter(|one| one.grant.is_live(now)).collect();
    // Parents come first, so the tree is cut only at its leaves.
    let shown = live.get(..2 * ROWS).unwrap_or(&live);
    let is_shown = |id: &String| shown.iter().any(|one| one.grant.delegation_id == *id);
    let roots = shown.iter().filter(|one| !one.grant.parent_delegation_id.as_ref().is_some_and(is_shown));
    html! {
        section.panel {
            h2 { "Delegation" }
            @if live.is_empty() {
                p.muted { "It acts only on its own authority. A person lends it theirs with " code { "sayso delegations create" } "." }
            }
            ul.tree { @for root in roots { (branch(root, shown)) } }
            @if grants.len() > shown.len() {
                p.muted { (live.len() - shown.len()) " more live grants and " (grants.len() - live.len()) " that have ended are in " code { "sayso delegations" } "." }
            }
        }
    }
}

fn branch(GrantState { grant, spent }: &GrantState, all: &[&GrantState]) -> Markup {
    let children: Vec<_> = all
        .iter()
        .filter(|one| one.grant.parent_delegation_id.as_ref() == Some(&grant.delegation_id))
        .collect();
    let bounds = &grant.bounds;
    html! {
        li {
            div.grant {
                p { strong { (text(&grant.issuer_agent_id)) } " → " a href=(address_of("agents", &grant.subject_agent_id)) { strong { (text(&grant.subject_agent_id)) } } }
                p {
                    (said(&bounds.scopes.join(", "))) span.on { " on " } (said(&bounds.resource_types.join(", ")))
                    @if let Some(ids) = &bounds.resource_ids { span.muted { ", " (ids.len()) " named" } }
                }
                @if let Some((spent, most)) = spent.as_ref().zip(bounds.spend_limit.as_ref()) {
                    p { (in_units(spent)) " spent of " (in_units(most)) (gauge(spent.amount_minor, 0, most.amount_minor)) }
                }
                small { "Until " (time(bounds.expires_at)) }
            }
            @if !children.is_empty() { ul { @for child in children { (branch(child, all)) } } }
        }
    }
}

fn holdings(Inventory { items, source_errors, .. }: &Inventory) -> Markup {
    let held: Vec<_> = items.iter().filter(|item| item.status != ItemStatus::Revoked).collect();
    let rows = html! {
        @for item in held.iter().take(ROWS) {
            tr {
                td {
                    @match item.metadata.get("actionId").and_then(|id| id.as_str()) {
                        Some(action) => a.plain href=(address_of("actions", action)) { (code(&item.id)) },
                        None => (code(&item.id)),
                    }
                }
                td data-label="Kind" { (text(&item.kind)) }
                td data-label="Status" {
                    @match item.status {
                        ItemStatus::Pending => (pill("wait", "Waiting")),
                        ItemStatus::Used => (pill("plain", "In use")),
                        _ => (pill("good", "Active")),
                    }
                }
                td.figure data-label="Ends" { @match item.expires_at { Some(at) => (time(at)), None => span.muted { "No set end" } } }
            }
        }
    };
    html! {
        @for failed in source_errors { p.notice.bad { (sentence(&format!("its `{}` could not be listed: {}", failed.source, failed.error))) } }
        @if held.is_empty() {
            p.panel.muted { "No token, grant or open request. Make it a token with " code { "sayso token create" } "." }
        } @else {
            (table(&["Item", "Kind", "Status", "Ends"], &rows))
        }
        @if held.len() > ROWS { p.muted { "It holds more than these. A kill takes all of it away." } }
    }
}
