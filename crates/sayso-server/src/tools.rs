//! What a gateway beside its client asks about a server, and what admins do with servers and their tools.

use std::time::Duration;

use axum::extract::State;
use sayso::mcp::{GatewaySettings, Offer, Pin, ServerStatus, Standing, ToolChoice};
use sayso::store::Revision;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use crate::error::Failure;
use crate::extract::{Admin, Auth, Id, Json, Nothing, Query, Unread, parse_object, read_body};
use crate::limits;
use crate::reply::{All, Done, Reply, all, ok};
use crate::routes::App;
use crate::table::Table;

pub(crate) fn routes(table: &mut Table) {
    let mut table = table.area("MCP servers and tools");
    table.get("/api/v1/mcp/servers", servers, "List MCP servers");
    table.post("/api/v1/mcp/check", check, "Check MCP servers");
    table.get("/api/v1/mcp/servers/{name}/settings", settings, "Get a gateway's settings");
    table.post("/api/v1/mcp/servers/{name}/tools", show, "Report a server's tools");
    table.delete("/api/v1/mcp/servers/{name}/tools", forget, "Forget a server's tools");
    table.post("/api/v1/mcp/reach", reach, "Find callable tools");
    table.get("/api/v1/mcp/tools", tools, "List tools");
    table.post("/api/v1/mcp/tools/accept", accept, "Accept tools");
    table.post("/api/v1/mcp/tools/dismiss", dismiss, "Dismiss tools");
}

async fn servers(State(app): State<App>, Admin(admin): Admin, _: Query<Nothing>) -> Reply<All<ServerStatus>> {
    all(app.hosted.statuses(&app.sayso, &admin)?)
}

async fn check(State(app): State<App>, Admin(admin): Admin, _: Json<Nothing>) -> Reply<All<ServerStatus>> {
    app.hosted.check(&app.sayso, &admin).await?;
    all(app.hosted.statuses(&app.sayso, &admin)?)
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Known {
    /// The answer waits while the rules are at this revision.
    revision: Option<Revision>,
    /// For this many seconds at most.
    #[serde(default)]
    wait: f64,
}

async fn settings(
    State(mut app): State<App>,
    Auth(agent): Auth,
    Id(name): Id,
    Query(known): Query<Known>,
) -> Reply<GatewaySettings> {
    let patience = Duration::try_from_secs_f64(known.wait);
    let patience = patience.map_err(|_| Failure::invalid("`wait` is a number of seconds, from 0"))?;
    let stopping = async { _ = app.stopping.wait_for(|stopping| *stopping).await };
    tokio::select! {
        settings = agent.gateway_settings(&name, known.revision, patience.min(limits::WAIT)) => ok(&settings?),
        () = stopping => ok(&agent.gateway_settings(&name, None, Duration::ZERO).await?),
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[schemars(rename = "ToolReport")]
struct Shown {
    tools: Vec<Value>,
    delegation_id: Option<String>,
}

/// Not read as other bodies are, since schemas often name the largest integer of 64 bits.
async fn show(
    Auth(caller): Auth,
    Id(name): Id,
    _: Query<Nothing>,
    Unread(request, _): Unread<Shown>,
) -> Reply<Done> {
    let Shown { tools, delegation_id } =
        parse_object(&read_body(request.into_body(), limits::BODY_BYTES).await?)?;
    caller.show_tools(&name, tools, delegation_id.as_deref()).await?;
    ok(&Done {})
}

async fn forget(Admin(admin): Admin, Id(name): Id, _: Json<Nothing>) -> Reply<All<Pin>> {
    all(admin.forget_tools(&name).await?)
}

/// Things that a gateway might show.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Reach {
    /// The grant that the agent acts under.
    delegation_id: Option<String>,
    /// Each is answered in turn.
    offers: Vec<Offer>,
}

async fn reach(Auth(agent): Auth, Json(reach): Json<Reach>) -> Reply<All<Standing>> {
    all(agent.standings(&Vec::from_iter(&reach.offers), reach.delegation_id.as_deref())?)
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct OfServer {
    server: Option<String>,
}

async fn tools(Admin(admin): Admin, Query(of): Query<OfServer>) -> Reply<All<Pin>> {
    all(admin.tools(of.server.as_deref())?)
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "ToolChoices")]
struct Choices {
    tools: Vec<ToolChoice>,
}

async fn accept(Admin(admin): Admin, Json(chosen): Json<Choices>) -> Reply<All<Pin>> {
    all(admin.accept_tools(chosen.tools).await?)
}

async fn dismiss(Admin(admin): Admin, Json(chosen): Json<Choices>) -> Reply<All<Pin>> {
    all(admin.dismiss_tools(chosen.tools).await?)
}
