//! Issuing, listing and revoking grants.

use sayso::{Bounds, Grant, GrantRequest, GrantState, Millis, Money, Revoked};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::extract::{Auth, Id, Json, Nothing, Query};
use crate::reply::{All, Reply, all, ok};
use crate::table::Table;

pub(crate) fn routes(table: &mut Table) {
    let mut table = table.area("Delegation");
    table.post("/api/v1/delegations", issue, "Issue a grant");
    table.get("/api/v1/delegations", list, "List grants");
    table.delete("/api/v1/delegations/{id}", revoke, "Revoke a grant");
}

/// A [`GrantRequest`], spelt out because an error in a flattened member would not name it.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[schemars(description = "A grant to issue. Its issuer and audience default to the caller and this server.")]
pub(crate) struct NewGrant {
    subject_agent_id: String,
    #[serde(default, deserialize_with = "sayso::policy::json::stated")]
    parent_delegation_id: Option<String>,
    #[serde(default, deserialize_with = "sayso::policy::json::stated")]
    user_id: Option<String>,
    issuer_agent_id: Option<String>,
    audience: Option<String>,
    scopes: Vec<String>,
    effects: Vec<String>,
    resource_types: Vec<String>,
    #[serde(default, deserialize_with = "sayso::policy::json::stated")]
    resource_ids: Option<Vec<String>>,
    spend_limit: Option<Money>,
    expires_at: Millis,
}

async fn issue(Auth(caller): Auth, Json(body): Json<NewGrant>) -> Reply<Grant> {
    let request = GrantRequest {
        subject_agent_id: body.subject_agent_id,
        parent_delegation_id: body.parent_delegation_id,
        user_id: body.user_id,
        issuer_agent_id: body.issuer_agent_id,
        audience: body.audience,
        bounds: Bounds {
            scopes: body.scopes,
            effects: body.effects,
            resource_types: body.resource_types,
            resource_ids: body.resource_ids,
            spend_limit: body.spend_limit,
            expires_at: body.expires_at,
        },
    };
    ok(&caller.delegate(request).await?)
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Filter {
    agent: Option<String>,
}

async fn list(Auth(caller): Auth, Query(filter): Query<Filter>) -> Reply<All<GrantState>> {
    all(caller.delegations(filter.agent.as_deref()).await?)
}

async fn revoke(Auth(caller): Auth, Id(id): Id, _: Json<Nothing>) -> Reply<Revoked> {
    ok(&caller.revoke_delegation(&id).await?)
}
