//! What anyone may read: an organization's public keys, and where its endpoints are.

use axum::extract::State;
use hyper::header::{CACHE_CONTROL, HeaderValue};
use serde_json::json;

use super::Answer;
use super::endpoints::{CLIENT_CREDENTIALS, EXCHANGE, JWT_BEARER};
use crate::error::ok;
use crate::extract::Id;
use crate::routes::App;
use crate::table::Table;

pub(super) fn routes(table: &mut Table) {
    table.get("/orgs/{slug}/api/v1/.well-known/jwks.json", keys);
    table.get("/orgs/{slug}/api/v1/.well-known/oauth-authorization-server", metadata);
    // Where RFC 8414 puts it for an issuer with a path.
    table.get("/.well-known/oauth-authorization-server/orgs/{slug}/api/v1", metadata);
}

async fn keys(State(app): State<App>, Id(slug): Id) -> Answer {
    let mut response = ok(&app.sayso.within(&slug)?.jwks().await?)?;
    // A new key signs at once, so a verifier that asks again must not be given a stored copy.
    response.headers_mut().insert(CACHE_CONTROL, HeaderValue::from_static("no-cache"));
    Ok(response)
}

async fn metadata(State(app): State<App>, Id(slug): Id) -> Answer {
    let issuer = app.sayso.within(&slug)?.issuer();
    let proofs = ["client_secret_basic", "client_secret_post"];
    Ok(ok(&json!({
        "issuer": issuer,
        "authorization_endpoint": format!("{issuer}/oauth/authorize"),
        "token_endpoint": format!("{issuer}/oauth/token"),
        "introspection_endpoint": format!("{issuer}/oauth/introspect"),
        "revocation_endpoint": format!("{issuer}/oauth/revoke"),
        "userinfo_endpoint": format!("{issuer}/oauth/userinfo"),
        "jwks_uri": format!("{issuer}/.well-known/jwks.json"),
        "response_types_supported": [],
        "grant_types_supported": [CLIENT_CREDENTIALS, EXCHANGE, JWT_BEARER],
        "token_endpoint_auth_methods_supported": proofs,
        "introspection_endpoint_auth_methods_supported": proofs,
        "revocation_endpoint_auth_methods_supported": proofs,
    }))?)
}
