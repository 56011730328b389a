//! The list of agents, and the switch that stops them all.

use maud::{Markup, html};
use sayso::policy::{KillSwitch, Status};
use sayso::{AgentState, Counted, Counts, HOUR};
use serde::Deserialize;

use super::layout::{AGENTS, address, address_of, empty, field, table};
use super::text::text;
use super::trouble::Shown;
use super::units::{number, pill, time};
use super::visit::{Params, Posted, Visit};
use crate::limits;

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Filter {
    find: String,
    after: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Why {
    pub(super) reason: String,
}

pub(super) async fn kill_all(Posted(visit, why): Posted<Why>) -> Shown {
    visit.caller.kill_all(&why.reason).await?;
    Ok(visit.site.redirect("/agents"))
}

pub(super) async fn restore_all(Posted(visit, why): Posted<Why>) -> Shown {
    visit.caller.restore_all(&why.reason).await?;
    Ok(visit.site.redirect("/agents"))
}

pub(super) fn standing(AgentState { agent, kill_switch }: &AgentState) -> Markup {
    match (kill_switch, agent.status) {
        (Some(_), _) => pill("bad", "Killed"),
        (None, Status::Suspended) => pill("wait", "Suspended"),
        (None, Status::Active) => pill("good", "Active"),
    }
}

/// A kill takes two presses: one to open this, and one to confirm.
pub(super) fn kill_form(visit: &Visit, label: &str, action: &str, consequence: &str) -> Markup {
    html! {
        details.confirm {
            summary.button.danger { (label) }
            form.panel method="post" action=(action) {
                (visit.proof())
                p { (consequence) }
                (field("Reason, for the audit log", "reason", "", "Optional"))
                button.danger.solid { "Kill now" }
            }
        }
    }
}

/// Says who set a switch and why, and offers to clear it.
pub(super) fn killed(visit: &Visit, switch: &KillSwitch) -> Markup {
    let (whom, action, label) = match &switch.agent_id {
        Some(id) => ("Killed", address_of("agents", id) + "/restore", "Restore"),
        None => ("Every agent was killed", "organization/restore".into(), "Restore all"),
    };
    html! {
        form.notice.bad.done method="post" action=(action) {
            span {
                strong { (whom) " by " (text(&switch.activated_by)) } ", " (time(switch.activated_at))
                @if !switch.reason.is_empty() { ": " (text(&switch.reason)) }
            }
            (visit.proof())
            button { (label) }
        }
    }
}

pub(super) async fn page(visit: Visit, Params(filter): Params<Filter>) -> Shown {
    let (wanted, switch) = (filter.find.trim().to_lowercase(), visit.caller.organization_switch()?);
    let (mut agents, registered) = visit.caller.agents_after(&filter.after, limits::ROWS + 1, |agent| {
        let mut names = agent.name.as_deref().into_iter().chain([&*agent.id]);
        names.any(|name| name.to_lowercase().contains(&wanted))
    })?;
    let has_more = agents.len() > limits::ROWS;
    agents.truncate(limits::ROWS);
    let counted: Vec<_> = agents.iter().map(|one| Counted::Agent(&one.agent.id)).collect();
    let hours = visit.caller.counts(&counted, visit.now - 23 * HOUR).await?;
    let rows = html! {
        @for (state, hours) in agents.iter().zip(hours) {
            @let (agent, counts) = (&state.agent, hours.into_values().sum::<Counts>());
            tr {
                td {
                    a href=(address_of("agents", &agent.id)) { strong { (text(agent.name.as_deref().unwrap_or(&agent.id))) } }
                    @if agent.name.is_some() { small { (text(&agent.id)) } }
                }
                td data-label="Standing" { (standing(state)) }
                td.figure data-label="Allowed, 24 h" { (number(counts.allowed)) }
                td.figure data-label="Asked" { (number(counts.asked)) }
                td.figure data-label="Denied" { (number(counts.denied)) }
            }
        }
    };
    let consequence = "Every agent of this organization is denied everything, on every node, until you restore them. Nothing is revoked.";
    let body = html! {
        header.heading {
            div { h1 { "Agents" } p { "What each can do and holds, and the switch that stops it." } }
            @if switch.is_none() && registered > 0 { (kill_form(&visit, "Kill all agents", "organization/kill", consequence)) }
        }
        @if let Some(switch) = &switch { (killed(&visit, switch)) }
        @if registered > limits::ROWS / 5 {
            form.filters action="agents" { (field("Name or id", "find", &filter.find, "")) div.buttons { button { "Find" } } }
        }
        @if registered == 0 {
            (empty(AGENTS, "No agent is registered", &html! {
                p { "List it in the policy file, and make it a token with " code { "sayso token create agent:support-bot" } "." }
                pre { "agents:\n  - {id: support-bot, name: Support Bot}" }
            }))
        } @else if agents.is_empty() {
            (empty(AGENTS, "No agent matches", &html! { p { a href="agents" { "Show them all" } } }))
        } @else {
            (table(&["Agent", "Standing", "Allowed, 24 h", "Asked", "Denied"], &rows))
        }
        @if let Some(last) = agents.last().filter(|_| has_more) {
            p.more { a.button href=(address("agents", &[("find", &filter.find), ("after", &last.agent.id)])) { "Next" } }
        }
    };
    Ok(visit.page(AGENTS, "Agents", &body))
}
