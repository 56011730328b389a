//! MCP servers, with their health and their tools.

use axum::extract::State;
use hyper::StatusCode;
use maud::{Markup, html};
use sayso::mcp::{Health, Pin, ServerStatus};
use serde::Deserialize;

use super::card::Place;
use super::changes::{self, CHANGES};
use super::layout::{SERVERS, address, address_of, empty, table};
use super::text::{json, said, text};
use super::trouble::{Shown, Trouble};
use super::units::{pill, time};
use super::visit::{Named, Params, Posted, Visit};
use crate::limits::ROWS;
use crate::routes::App;

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Paging {
    after: String,
}

pub(super) async fn check(State(app): State<App>, Posted(visit, _): Posted<Paging>) -> Shown {
    app.hosted.check(&app.sayso, &visit.caller).await?;
    Ok(visit.site.redirect("/servers"))
}

fn health(server: &ServerStatus) -> Markup {
    match &server.health {
        Some(Health { failure: Some(_), .. }) => pill("bad", "Failing"),
        Some(_) => pill("good", "Healthy"),
        None if server.is_hosted => pill("plain", "Not yet contacted"),
        None => pill("plain", "Beside its client"),
    }
}

fn failure(server: &ServerStatus) -> Markup {
    let failure = server.health.as_ref().and_then(|health| health.failure.as_ref());
    html! { @if let Some(failure) = failure { p.notice.bad { strong { (text(&server.name)) } ": " (text(failure)) } } }
}

pub(super) async fn list(
    State(app): State<App>,
    visit: Visit,
    Params(Paging { after }): Params<Paging>,
) -> Shown {
    let mut servers = app.hosted.statuses(&app.sayso, &visit.caller)?;
    servers.retain(|server| server.name > after);
    let shown = servers.get(..ROWS).unwrap_or(&servers);
    let rows = html! {
        @for server in shown {
            tr {
                td { a href=(address_of("servers", &server.name)) { strong { (text(&server.name)) } } }
                td data-label="Health" { (health(server)) }
                td.figure data-label="Last contact" { @if let Some(health) = &server.health { (time(health.at)) } }
                td.figure data-label="Sessions" { @if server.is_hosted { (server.sessions) } }
                td data-label="Tools" { span { (server.tools) " " @if server.withheld > 0 { (pill("wait", &format!("{} withheld", server.withheld))) } } }
            }
        }
    };
    let body = html! {
        header.heading {
            div { h1 { "MCP servers" } p { "Health and sessions are as this node last saw them." } }
            @if servers.iter().any(|server| server.is_hosted) {
                form method="post" action="servers" { (visit.proof()) button { "Check now" } }
            }
        }
        @if servers.is_empty() {
            (empty(SERVERS, "No MCP server is guarded yet", &html! {
                p { "Start from your client's configuration. This writes a policy file, and prints what to put in the client:" }
                pre { "sayso init --from .mcp.json" }
            }))
        } @else {
            (table(&["Server", "Health", "Last contact", "Sessions", "Tools"], &rows))
        }
        @for server in shown { (failure(server)) }
        @if let Some(last) = shown.last().filter(|_| servers.len() > ROWS) {
            p.more { a.button href=(address("servers", &[("after", &last.name)])) { "Next" } }
        }
    };
    Ok(visit.page(SERVERS, "MCP servers", &body))
}

pub(super) async fn page(
    State(app): State<App>,
    visit: Visit,
    Named(name): Named,
    Params(Paging { after }): Params<Paging>,
) -> Shown {
    let server =
        app.hosted.statuses(&app.sayso, &visit.caller)?.into_iter().find(|server| server.name == name);
    let server = server.ok_or_else(|| Trouble::new(StatusCode::NOT_FOUND, "no MCP server has that name"))?;
    let pins = visit.caller.tools(Some(&name))?;
    let pinned: Vec<_> =
        pins.iter().filter(|pin| pin.pinned.is_some() && pin.tool > after).take(ROWS + 1).collect();
    let shown = pinned.get(..ROWS).unwrap_or(&pinned);
    let body = html! {
        header.heading {
            div {
                h1 { (text(&name)) " " (health(&server)) }
                p { @if server.is_hosted { "sayso serves it at " code { "/mcp/" (text(&name)) } "." } @else { "It runs beside its client, behind " code { "sayso gateway" } "." } }
            }
        }
        (failure(&server))
        @for pin in pins.iter().filter(|pin| pin.offered.is_some()).take(CHANGES) { (changes::card(&visit, pin, Place::OwnPage)) }
        @if server.withheld > CHANGES { p.muted { (server.withheld - CHANGES) " more wait, and come up as you deal with these." } }
        h2.section { "Pinned tools" }
        @if shown.is_empty() {
            p.panel.muted { "None yet. They are pinned when the server first lists them." }
        } @else {
            (table(&["Tool", "Pinned since", "Access"], &html! { @for pin in shown { (tool(pin)) } }))
        }
        @if let Some(last) = shown.last().filter(|_| pinned.len() > ROWS) {
            p.more { a.button href=(address(&address_of("servers", &name), &[("after", &last.tool)])) { "Next" } }
        }
    };
    Ok(visit.page(SERVERS, "MCP server", &body))
}

fn tool(pin: &Pin) -> Markup {
    let who = address(
        "explorer/who",
        &[("action", "invoke"), ("resource", &format!("mcp_tool:{}", pin.id().replace('%', "%25")))],
    );
    html! {
        @if let Some(pinned) = &pin.pinned {
            tr {
                td { details { summary { (said(&pin.tool)) } (json(&pinned.value())) } }
                td.figure data-label="Pinned since" { (time(pinned.seen_at)) }
                td.figure data-label="Access" { a href=(who) { "Who can call it" } }
            }
        }
    }
}
