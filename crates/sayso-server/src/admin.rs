//! Tuples, the policy file, tokens and organizations.

use axum::extract::{FromRequest, FromRequestParts, Request};
use sayso::policy::Document;
use sayso::store::Revision;
use sayso::{Applied, NewToken, OrganizationInfo, TokenInfo, TokenRequest, TupleChanges};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::error::Failure;
use crate::extract::{Admin, Auth, Id, Json, Nothing, Query, parse, read_body};
use crate::limits::{ADMIN_BODY_BYTES, SMALL_BODY_BYTES};
use crate::openapi::{Describe, Operation};
use crate::reply::{All, Reply, all, ok, private};
use crate::routes::App;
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

/// As [`Json`], for a body that may take long to parse.
struct Large<T>(T);

impl<T: DeserializeOwned + Send + 'static> FromRequest<App> for Large<T> {
    type Rejection = Failure;

    async fn from_request(request: Request, app: &App) -> Result<Self, Failure> {
        let (mut parts, body) = request.into_parts();
        Query::<Nothing>::from_request_parts(&mut parts, app).await?;
        let bytes = read_body(body, ADMIN_BODY_BYTES).await?;
        let is_small = bytes.len() <= SMALL_BODY_BYTES;
        let parse = move || parse(if bytes.trim_ascii().is_empty() { b"{}" } else { &bytes }).map(Self);
        if is_small { parse() } else { aside(parse).await }
    }
}

impl<T: JsonSchema> Describe for Large<T> {
    fn describe(operation: &mut Operation<'_>) {
        operation.body::<T>();
    }
}

/// Works on a thread where it holds up no other request.
async fn aside<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Failure> + Send + 'static,
) -> Result<T, Failure> {
    tokio::task::spawn_blocking(work).await.map_err(sayso::Error::from)?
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
