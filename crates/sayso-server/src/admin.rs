//! Tuples, the policy file, tokens and organizations.

use sayso::policy::Document;
use sayso::store::Revision;
use sayso::{Applied, NewToken, OrganizationInfo, TokenInfo, TokenRequest, TupleChanges};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::extract::{Admin, Auth, Id, Json, Large, Nothing, Query, aside};
use crate::reply::{All, Reply, all, ok, private};
use crate::table::Table;

pub(crate) fn routes(table: &mut Table) {
    let mut table = table.area("Administration");
    table.post("/api/v1/tuples", tuples, "Write and delete tuples");
    table.get("/api/v1/policy", export, "Export the policy file");
    table.put("/api/v1/policy", apply, "Apply a policy file");
    table.get("/api/v1/tokens", tokens, "List tokens");
    table.post("/api/v1/tokens", create_token, "Create a token");
    table.delete("/api/v1/tokens/{id}", revoke_token, "Revoke a token");
    table.get("/api/v1/orgs", organizations, "List organizations");
    table.post("/api/v1/orgs", create_organization, "Create an organization");
    table.get("/api/v1/whoami", whoami, "Identify the caller");
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "TuplesChanged")]
struct Changed {
    revision: Revision,
}

async fn tuples(Admin(caller): Admin, Large(changes): Large<TupleChanges>) -> Reply<Changed> {
    ok(&Changed { revision: caller.change_tuples(changes).await? })
}

/// The document is wrapped, so that an empty body is not taken for an empty policy file.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[schemars(rename = "ApplyRequest", description = "")]
pub(crate) struct Apply {
    policy: Document,
    #[serde(default)]
    dry_run: bool,
}

async fn apply(Admin(caller): Admin, Large(body): Large<Apply>) -> Reply<Applied> {
    ok(&if body.dry_run { caller.preview(body.policy).await } else { caller.apply(body.policy).await }?)
}

async fn export(Admin(caller): Admin, _: Query<Nothing>) -> Reply<Document> {
    let document = caller.export().await?;
    aside(move || ok(&document)).await
}

async fn tokens(Admin(caller): Admin, _: Query<Nothing>) -> Reply<All<TokenInfo>> {
    all(caller.tokens()?)
}

async fn create_token(Admin(caller): Admin, Json(request): Json<TokenRequest>) -> Reply<NewToken> {
    private(&caller.create_token(request).await?)
}

async fn revoke_token(Admin(caller): Admin, Id(id): Id, _: Json<Nothing>) -> Reply<TokenInfo> {
    ok(&caller.revoke_token(&id).await?)
}

async fn organizations(Admin(caller): Admin, _: Query<Nothing>) -> Reply<All<OrganizationInfo>> {
    all(caller.organizations()?)
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct NewOrganization {
    slug: String,
}

async fn create_organization(Admin(caller): Admin, Json(body): Json<NewOrganization>) -> Reply<NewToken> {
    private(&caller.create_organization(&body.slug).await?)
}

#[derive(Serialize, JsonSchema)]
struct Identity {
    /// `agent:ID` or `user:ID`.
    subject: String,
    org: String,
}

async fn whoami(Auth(caller): Auth, _: Query<Nothing>) -> Reply<Identity> {
    caller.require_standing()?;
    ok(&Identity { subject: caller.subject().to_string(), org: caller.organization().slug.to_string() })
}
