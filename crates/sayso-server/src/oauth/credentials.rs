//! An admin's routes for agents' credentials, and for the organization's signing keys.

use std::time::Duration;

use sayso::{KeyInfo, Rotation, TokenKind, limits};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::agent_api::{Administrator, Answer, Body, Data, Message, Params};
use crate::extract::{Admin, Json, Nothing, Query};
use crate::reply::{All, Reply, all, ok, private};
use crate::table::Table;

pub(super) fn routes(table: &mut Table) {
    let mut table = table.area("Credentials");
    table.post(
        "/orgs/{slug}/api/v1/admin/agents/{id}/rotate-credentials",
        rotate_secret,
        "Rotate an agent's client secret",
    );
    table.post("/orgs/{slug}/api/v1/admin/agents/{id}/rotate-key", rotate_key, "Rotate an agent's key");
    table.post("/orgs/{slug}/api/v1/admin/agents/{id}/revoke-key", revoke_key, "Revoke an agent's keys");
    table.post("/orgs/{slug}/api/v1/admin/agents/{id}/token", token, "Mint an agent's access token");
    table.get("/api/v1/keys", signing_keys, "List signing keys");
    table.post("/api/v1/keys/rotate", rotate_signing_key, "Rotate a signing key");
}

/// The organization's slug, and the agent's id.
type Agent = Params<(String, String)>;

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct NewSecret {
    id: String,
    agent_id: String,
    client_id: String,
    client_secret: String,
}

async fn rotate_secret(
    Administrator(caller): Administrator,
    Params((_, id)): Agent,
) -> Answer<Data<NewSecret>> {
    let secret = caller.rotate_token(&id, TokenKind::ClientSecret).await?.secret;
    let new = NewSecret { agent_id: id.clone(), client_id: id.clone(), id, client_secret: secret };
    private(&Data::with(
        new,
        "The secret is shown only this once. Earlier secrets and their tokens no longer work.",
    ))
}

#[derive(Serialize, JsonSchema)]
struct NewKey {
    api_key: String,
    message: &'static str,
}

async fn rotate_key(Administrator(caller): Administrator, Params((_, id)): Agent) -> Answer<NewKey> {
    let key = caller.rotate_token(&id, TokenKind::Bearer).await?.secret;
    private(&NewKey {
        api_key: key,
        message: "The key is shown only this once. Earlier keys no longer work.",
    })
}

async fn revoke_key(Administrator(caller): Administrator, Params((_, id)): Agent) -> Answer<Message> {
    caller.revoke_tokens(&id, TokenKind::Bearer).await?;
    ok(&Message { message: "The agent's keys no longer work." })
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "MintRequest")]
pub(crate) struct Mint {
    #[serde(alias = "expires_in")]
    expires_in: Option<u64>,
    #[serde(default)]
    scopes: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "MintedToken")]
struct Minted {
    access_token: String,
    token_type: &'static str,
    /// In seconds.
    expires_in: i64,
    scopes: Vec<String>,
}

async fn token(
    Administrator(caller): Administrator,
    Params((_, id)): Agent,
    Body(mint): Body<Mint>,
) -> Answer<Data<Minted>> {
    let lifetime = mint.expires_in.map_or(limits::ACCESS_TOKEN, Duration::from_secs);
    let token = caller.agent_token(&id, &mint.scopes, lifetime).await?;
    let (expires_in, scopes) =
        (token.expires_in(), token.claims.scope.split_whitespace().map(Into::into).collect());
    private(&Data::of(Minted { access_token: token.secret, token_type: "Bearer", expires_in, scopes }))
}

async fn signing_keys(Admin(caller): Admin, _: Query<Nothing>) -> Reply<All<KeyInfo>> {
    all(caller.signing_keys()?)
}

async fn rotate_signing_key(Admin(caller): Admin, Json(rotation): Json<Rotation>) -> Reply<KeyInfo> {
    ok(&caller.rotate_signing_key(rotation).await?)
}
