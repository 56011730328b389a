//! What anyone may read: an organization's public keys, and where its endpoints are.

use axum::extract::State;
use hyper::header::{CACHE_CONTROL, HeaderValue};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use super::Answer;
use super::endpoints::{CLIENT_CREDENTIALS, EXCHANGE, JWT_BEARER};
use crate::error::Failure;
use crate::extract::Id;
use crate::reply::ok;
use crate::routes::App;
use crate::table::Table;

pub(super) fn routes(table: &mut Table) {
    let mut table = table.area("OAuth");
    table.get("/orgs/{slug}/api/v1/.well-known/jwks.json", keys, "Get token keys");
    table.get(
        "/orgs/{slug}/api/v1/.well-known/oauth-authorization-server",
        metadata,
        "Get the issuer's metadata",
    );
    // Where RFC 8414 puts it for an issuer with a path.
    table.get("/.well-known/oauth-authorization-server/orgs/{slug}/api/v1", metadata, "Discover the issuer");
}

#[derive(Serialize, JsonSchema)]
#[serde(transparent)]
#[schemars(inline)]
struct Keys(#[schemars(with = "crate::handoffs::KeySet")] Value);

async fn keys(State(app): State<App>, slug: Result<Id, Failure>) -> Answer<Keys> {
    let keys = Keys(app.sayso.within(&slug?.0)?.jwks().await?);
    // A new key signs at once, so a verifier that asks again must not be given a stored copy.
    ok(&keys).map(|sent| sent.with([(CACHE_CONTROL, HeaderValue::from_static("no-cache"))]))
}

/// As in RFC 8414.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "AuthorizationServerMetadata")]
struct Metadata {
    issuer: String,
    authorization_endpoint: String,
    token_endpoint: String,
    introspection_endpoint: String,
    revocation_endpoint: String,
    userinfo_endpoint: String,
    jwks_uri: String,
    response_types_supported: Vec<&'static str>,
    grant_types_supported: Vec<&'static str>,
    token_endpoint_auth_methods_supported: Vec<&'static str>,
    introspection_endpoint_auth_methods_supported: Vec<&'static str>,
    revocation_endpoint_auth_methods_supported: Vec<&'static str>,
}

async fn metadata(State(app): State<App>, slug: Result<Id, Failure>) -> Answer<Metadata> {
    let issuer = app.sayso.within(&slug?.0)?.issuer();
    let proofs = ["client_secret_basic", "client_secret_post"];
    ok(&Metadata {
        authorization_endpoint: format!("{issuer}/oauth/authorize"),
        token_endpoint: format!("{issuer}/oauth/token"),
        introspection_endpoint: format!("{issuer}/oauth/introspect"),
        revocation_endpoint: format!("{issuer}/oauth/revoke"),
        userinfo_endpoint: format!("{issuer}/oauth/userinfo"),
        jwks_uri: format!("{issuer}/.well-known/jwks.json"),
        response_types_supported: Vec::new(),
        grant_types_supported: vec![CLIENT_CREDENTIALS, EXCHANGE, JWT_BEARER],
        token_endpoint_auth_methods_supported: proofs.into(),
        introspection_endpoint_auth_methods_supported: proofs.into(),
        revocation_endpoint_auth_methods_supported: proofs.into(),
        issuer,
    })
}
