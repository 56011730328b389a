//! `/mcp/NAME`: the gateway, for the servers that this node hosts.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::{Request, State};
use axum::response::Response;
use hyper::StatusCode;
use sayso::policy::Subject;
use sayso_gateway::{Agent, DELEGATION_HEADER, Hosts};

use crate::error::Failure;
use crate::extract::{Id, authorization, connection, no_bearer, read_body};
use crate::oauth::{mcp_challenge, mcp_resource};
use crate::routes::{App, PeerAddress};
use crate::table::Table;

pub(crate) fn routes(table: &mut Table) {
    let mut table = table.outside_the_api();
    table.get("/mcp/{name}", endpoint);
    table.post("/mcp/{name}", endpoint);
    table.delete("/mcp/{name}", endpoint);
}

async fn endpoint(State(app): State<App>, Id(name): Id, request: Request) -> Response {
    answer(&app, &name, request).await.unwrap_or_else(|failure| mcp_challenge(&app, &name, failure))
}

async fn answer(app: &App, name: &str, request: Request) -> Result<Response, Failure> {
    let (parts, body) = request.into_parts();
    if let Err(refused) = Hosts::new(&app.public_url).check(&parts.headers) {
        return Ok(refused.map(Body::new));
    }
    let token = authorization(&parts.headers, "bearer").ok_or_else(no_bearer)?;
    let caller = app.sayso.authenticate_for(token, &mcp_resource(app, name)).await?;
    crate::crowd::recognize(&caller);
    if let Subject::User(_) = caller.subject() {
        let message = "this endpoint takes an agent's token; make one with `sayso token create agent:ID`";
        return Err(Failure::new(StatusCode::FORBIDDEN, "forbidden", message));
    }
    let endpoint = app.hosted.endpoint(&app.sayso, &caller, name).ok_or_else(|| {
        Failure::new(
            StatusCode::NOT_FOUND,
            "not_found",
            "no entry of `servers` with a `command` or a `url` has that name",
        )
    })?;
    let endpoint = endpoint.map_err(|cause| {
        Failure::new(
            StatusCode::BAD_GATEWAY,
            "bad_gateway",
            format!("the MCP server cannot be used: {cause}"),
        )
    })?;
    let grants: Vec<_> =
        parts.headers.get_all(DELEGATION_HEADER).iter().map(|grant| grant.to_str().ok()).collect();
    let delegation = match grants.as_slice() {
        [] => None,
        [Some(grant)] => Some((*grant).to_owned()),
        _ => return Err(Failure::invalid("send one `Sayso-Delegation` header, with a grant's id")),
    };
    // An agent that acts for one user must not find the sessions that it has for another.
    let chain = caller.chain().iter().map(ToString::to_string).collect();
    let caller = match parts.extensions.get() {
        Some(&PeerAddress(ip)) => caller.over(connection(&parts, ip)),
        None => caller,
    };
    let agent = Agent { authority: Arc::new(caller), delegation, url: Arc::clone(&app.public_url) };
    let body = Body::from(read_body(body, sayso_gateway::limits::CLIENT_MESSAGE_BYTES).await?);
    Ok(endpoint.answer(agent, chain, Request::from_parts(parts, body)).await.map(Body::new))
}
