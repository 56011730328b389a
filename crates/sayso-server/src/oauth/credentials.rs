//! An admin's routes for agents' credentials, and for the organization's signing keys.

use std::time::Duration;

use sayso::{Rotation, TokenKind, limits};
use serde::Deserialize;
use serde_json::json;

use super::private;
use crate::agent_api::{Answer, Body, Member, Params};
use crate::error::{Reply, ok};
use crate::extract::{Admin, Json, Nothing, Query};
use crate::table::Table;

pub(super) fn routes(table: &mut Table) {
    table.post("/orgs/{slug}/api/v1/admin/agents/{id}/rotate-credentials", rotate_secret);
    table.post("/orgs/{slug}/api/v1/admin/agents/{id}/rotate-key", rotate_key);
    table.post("/orgs/{slug}/api/v1/admin/agents/{id}/revoke-key", revoke_key);
    table.post("/orgs/{slug}/api/v1/admin/agents/{id}/token", token);
    table.get("/api/v1/keys", signing_keys);
    table.post("/api/v1/keys/rotate", rotate_signing_key);
}

/// The organization's slug, and the agent's id.
type Agent = Params<(String, String)>;

async fn rotate_secret(Member(caller): Member, Params((_, id)): Agent) -> Answer {
    let secret = caller.rotate_token(&id, TokenKind::ClientSecret).await?.secret;
    Ok(private(&json!({
        "data": {"id": id, "agentId": id, "clientId": id, "clientSecret": secret},
        "message": "The secret is shown only this once. Earlier secrets and their tokens no longer work.",
    }))?)
}

async fn rotate_key(Member(caller): Member, Params((_, id)): Agent) -> Answer {
    let key = caller.rotate_token(&id, TokenKind::Bearer).await?.secret;
    Ok(private(
        &json!({"api_key": key, "message": "The key is shown only this once. Earlier keys no longer work."}),
    )?)
}

async fn revoke_key(Member(caller): Member, Params((_, id)): Agent) -> Answer {
    caller.revoke_tokens(&id, TokenKind::Bearer).await?;
    Ok(ok(&json!({"message": "The agent's keys no longer work."}))?)
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Mint {
    #[serde(alias = "expires_in")]
    expires_in: Option<u64>,
    #[serde(default)]
    scopes: Vec<String>,
}

async fn token(Member(caller): Member, Params((_, id)): Agent, Body(mint): Body<Mint>) -> Answer {
    let lifetime = mint.expires_in.map_or(limits::ACCESS_TOKEN, Duration::from_secs);
    let token = caller.agent_token(&id, &mint.scopes, lifetime).await?;
    let scopes: Vec<_> = token.claims.scope.split_whitespace().collect();
    let data = json!({"accessToken": token.secret, "tokenType": "Bearer", "expiresIn": token.expires_in(), "scopes": scopes});
    Ok(private(&json!({"data": data}))?)
}

async fn signing_keys(Admin(caller): Admin, _: Query<Nothing>) -> Reply {
    ok(&json!({"data": caller.signing_keys()?}))
}

async fn rotate_signing_key(Admin(caller): Admin, Json(rotation): Json<Rotation>) -> Reply {
    ok(&caller.rotate_signing_key(rotation).await?)
}
