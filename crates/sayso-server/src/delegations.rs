//! Issuing, listing and revoking grants.

use sayso::{Bounds, GrantRequest, Millis, Money};
use serde::Deserialize;
use serde_json::json;

use crate::error::{Reply, ok};
use crate::extract::{Auth, Id, Json, Nothing, Query};
use crate::table::Table;

pub(crate) fn routes(table: &mut Table) {
    table.post("/api/v1/delegations", issue);
    table.get("/api/v1/delegations", list);
    table.delete("/api/v1/delegations/{id}", revoke);
}

/// A [`GrantRequest`], spelt out because an error in a flattened member would not name it.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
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

async fn issue(Auth(caller): Auth, Json(body): Json<NewGrant>) -> Reply {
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

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Filter {
    agent: Option<String>,
}

async fn list(Auth(caller): Auth, Query(filter): Query<Filter>) -> Reply {
    ok(&json!({"data": caller.delegations(filter.agent.as_deref()).await?}))
}

async fn revoke(Auth(caller): Auth, Id(id): Id, _: Json<Nothing>) -> Reply {
    ok(&caller.revoke_delegation(&id).await?)
}
