//! The MCP endpoints as protected resources, as in RFC 9728.

use axum::extract::State;
use axum::response::{IntoResponse, Response};
use hyper::StatusCode;
use hyper::header::{HeaderValue, WWW_AUTHENTICATE};
use schemars::JsonSchema;
use serde::Serialize;
use url::Url;

use crate::error::Failure;
use crate::extract::Id;
use crate::reply::{Reply, ok};
use crate::routes::App;
use crate::table::Table;

pub(super) fn routes(table: &mut Table) {
    let mut table = table.area("OAuth");
    table.get("/.well-known/oauth-protected-resource/mcp/{name}", metadata, "Get an MCP endpoint's metadata");
}

/// The `aud` of a token that opens this endpoint alone.
pub(crate) fn mcp_resource(app: &App, name: &str) -> String {
    url_of(app, &["mcp", name])
}

/// A refusal of a request to this endpoint. A 401 says where to learn how to get a token.
pub(crate) fn mcp_challenge(app: &App, name: &str, failure: Failure) -> Response {
    let metadata = url_of(app, &[".well-known", "oauth-protected-resource", "mcp", name]);
    let challenge = HeaderValue::try_from(format!("Bearer resource_metadata=\"{metadata}\"")).ok();
    let challenge = challenge.filter(|_| failure.status == StatusCode::UNAUTHORIZED);
    let mut response = failure.into_response();
    challenge.map(|challenge| response.headers_mut().insert(WWW_AUTHENTICATE, challenge));
    response
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "ProtectedResourceMetadata")]
struct Metadata {
    resource: String,
    authorization_servers: [String; 1],
    bearer_methods_supported: [&'static str; 1],
}

/// It answers for any name, so that it tells a stranger nothing of which servers there are. The path
/// names no organization, so the authorization server is the first one's.
async fn metadata(State(app): State<App>, Id(name): Id) -> Reply<Metadata> {
    ok(&Metadata {
        resource: mcp_resource(&app, &name),
        authorization_servers: [app.sayso.issuer()],
        bearer_methods_supported: ["header"],
    })
}

/// The public URL stays as it was given, and the segments are percent-encoded.
fn url_of(app: &App, segments: &[&str]) -> String {
    let path = Url::parse("http://localhost").ok().and_then(|mut url| {
        url.path_segments_mut().ok()?.extend(segments);
        Some(url.path().to_owned())
    });
    format!("{}{}", app.public_url, path.unwrap_or_default())
}
