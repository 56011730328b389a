//! Tuples, the policy file, tokens and organizations.

use hyper::header::{CACHE_CONTROL, HeaderValue};
use sayso::policy::Document;
use sayso::{NewToken, TokenRequest, TupleChanges};
use serde::Deserialize;
use serde_json::json;

use crate::error::{Reply, ok};
use crate::extract::{Admin, Auth, Id, Json, Nothing, Query};
use crate::limits::ADMIN_BODY_BYTES;
use crate::table::Table;

pub(crate) fn routes(table: &mut Table) {
    table.post("/api/v1/tuples", tuples);
    table.get("/api/v1/policy", export);
    table.put("/api/v1/policy", apply);
    table.get("/api/v1/tokens", tokens);
    table.post("/api/v1/tokens", create_token);
    table.delete("/api/v1/tokens/{id}", revoke_token);
    table.get("/api/v1/orgs", organizations);
    table.post("/api/v1/orgs", create_organization);
    table.get("/api/v1/whoami", whoami);
}

async fn tuples(Admin(caller): Admin, Json(changes): Json<TupleChanges, ADMIN_BODY_BYTES>) -> Reply {
    ok(&json!({"revision": caller.change_tuples(changes).await?}))
}

/// The document is wrapped, so that an empty body is not taken for an empty policy file.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct Apply {
    policy: Document,
    #[serde(default)]
    dry_run: bool,
}

async fn apply(Admin(caller): Admin, Json(body): Json<Apply, ADMIN_BODY_BYTES>) -> Reply {
    ok(&if body.dry_run { caller.preview(body.policy).await } else { caller.apply(body.policy).await }?)
}

async fn export(Admin(caller): Admin, _: Query<Nothing>) -> Reply {
    ok(&caller.export().await?)
}

async fn tokens(Admin(caller): Admin, _: Query<Nothing>) -> Reply {
    ok(&json!({"data": caller.tokens()?}))
}

async fn create_token(Admin(caller): Admin, Json(request): Json<TokenRequest>) -> Reply {
    secret(&caller.create_token(request).await?)
}

async fn revoke_token(Admin(caller): Admin, Id(id): Id, _: Json<Nothing>) -> Reply {
    ok(&caller.revoke_token(&id).await?)
}

async fn organizations(Admin(caller): Admin, _: Query<Nothing>) -> Reply {
    ok(&json!({"data": caller.organizations()?}))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct NewOrganization {
    slug: String,
}

async fn create_organization(Admin(caller): Admin, Json(body): Json<NewOrganization>) -> Reply {
    secret(&caller.create_organization(&body.slug).await?)
}

async fn whoami(Auth(caller): Auth, _: Query<Nothing>) -> Reply {
    caller.require_standing()?;
    ok(&json!({"subject": caller.subject().to_string(), "org": caller.organization().slug}))
}

fn secret(token: &NewToken) -> Reply {
    let mut response = ok(token)?;
    response.headers_mut().insert(CACHE_CONTROL, HeaderValue::from_static("no-store"));
    Ok(response)
}
