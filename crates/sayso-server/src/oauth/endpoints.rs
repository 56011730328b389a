//! The token, introspection, revocation and userinfo endpoints.

use hyper::StatusCode;
use sayso::Code;
use sayso::oauth::{AccessToken, Exchange, UserInfo};
use sayso::policy::json;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use super::form::{Form, invalid};
use super::{Answer, OAuthError};
use crate::agent_api::{Member, Refusal};
use crate::error::Failure;
use crate::openapi::Operation;
use crate::reply::{Done, private};
use crate::table::Table;

pub(super) const CLIENT_CREDENTIALS: &str = "client_credentials";
pub(super) const EXCHANGE: &str = "urn:ietf:params:oauth:grant-type:token-exchange";
pub(super) const JWT_BEARER: &str = "urn:ietf:params:oauth:grant-type:jwt-bearer";
const ACCESS_TOKEN: &str = "urn:ietf:params:oauth:token-type:access_token";
const JWT: &str = "urn:ietf:params:oauth:token-type:jwt";

const TOKEN_FIELDS: &[(&str, &str)] = &[
    ("grant_type", "`client_credentials`, or the URN of `token-exchange` or of `jwt-bearer`."),
    ("scope", "The scopes that are wanted, with spaces between them."),
    ("resource", "The one resource that the token is to open."),
    ("assertion", "For `jwt-bearer`: a workload's JWT."),
    ("subject_token", "For an exchange: the token whose authority is passed on."),
    ("subject_token_type", "The URN of `access_token` or of `jwt`."),
    ("actor_token", "For an exchange: the token of the agent that will act."),
    ("actor_token_type", "The URN of `access_token` or of `jwt`."),
    ("requested_token_type", "The URN of `access_token` or of `jwt`."),
];
const CLIENT_FIELDS: &[(&str, &str)] = &[
    ("client_id", "The agent's id."),
    ("client_secret", "Its secret, unless that is sent as HTTP Basic."),
    ("client_assertion", "A workload's JWT, in place of a secret."),
    ("client_assertion_type", "`urn:ietf:params:oauth:client-assertion-type:jwt-bearer`."),
];

pub(super) fn routes(table: &mut Table) {
    let mut table = table.area("OAuth");
    table
        .post("/orgs/{slug}/api/v1/oauth/token", token, "Get an access token")
        .also(|operation| operation.form(1, &[TOKEN_FIELDS, CLIENT_FIELDS].concat()));
    table
        .post("/orgs/{slug}/api/v1/oauth/introspect", introspect, "Introspect an access token")
        .also(presented);
    table.post("/orgs/{slug}/api/v1/oauth/revoke", revoke, "Revoke an access token").also(presented);
    table.get("/orgs/{slug}/api/v1/oauth/userinfo", userinfo, "Get userinfo");
    table.post("/orgs/{slug}/api/v1/oauth/userinfo", userinfo, "Get userinfo by POST");
    table.get("/orgs/{slug}/api/v1/oauth/authorize", authorize, "Refuse an interactive sign-in");
}

fn presented(operation: &mut Operation<'_>) {
    operation.form(1, &[&[("token", "The token in question.")], CLIENT_FIELDS].concat());
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "IssuedToken")]
pub(crate) struct Issued {
    access_token: String,
    token_type: &'static str,
    expires_in: i64,
    scope: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    issued_token_type: Option<&'static str>,
}

async fn token(form: Form) -> Answer<Issued> {
    let grant = form.required("grant_type")?;
    let token = match grant {
        CLIENT_CREDENTIALS => form.client().await?.access_token(&form.wanted()).await?,
        JWT_BEARER => by_assertion(&form).await?,
        EXCHANGE => exchange(&form).await?,
        _ => {
            let served = format!("the grants are `{CLIENT_CREDENTIALS}`, `{EXCHANGE}` and `{JWT_BEARER}`");
            return Err(OAuthError::bad("unsupported_grant_type", served));
        }
    };
    private(&Issued {
        token_type: "Bearer",
        expires_in: token.expires_in(),
        issued_token_type: (grant == EXCHANGE).then_some(ACCESS_TOKEN),
        access_token: token.secret,
        scope: token.claims.scope,
    })
}

/// RFC 7523 has a JWT refused by another name when it is the grant than when it proves the client.
async fn by_assertion(form: &Form) -> Result<AccessToken, OAuthError> {
    match form.sayso.workload(form.required("assertion")?, form.get("client_id")).await {
        Err(error) if error.code() == Code::InvalidClient => {
            Err(OAuthError::bad("invalid_grant", error.to_string()))
        }
        client => Ok(client?.access_token(&form.wanted()).await?),
    }
}

async fn exchange(form: &Form) -> Result<AccessToken, OAuthError> {
    let (subject_token, actor_token) = (form.required("subject_token")?, form.get("actor_token"));
    // Going on without the actor would give the subject's own authority, with nobody named as using it.
    if actor_token.is_none() && form.get("actor_token_type").is_some() {
        return Err(invalid("`actor_token_type` is given, and `actor_token` is missing"));
    }
    for (name, token) in [
        ("subject_token_type", Some(subject_token)),
        ("actor_token_type", actor_token),
        ("requested_token_type", None),
    ] {
        match form.get(name) {
            Some(JWT) if token.is_some_and(|token| token.split('.').count() != 3) => {
                return Err(OAuthError::bad("invalid_grant", format!("the token is not of its `{name}`")));
            }
            None | Some(ACCESS_TOKEN | JWT) => {}
            Some(_) => {
                return Err(OAuthError::bad(
                    "unsupported_token_type",
                    format!("`{name}` is `{ACCESS_TOKEN}` or `{JWT}`"),
                ));
            }
        }
    }
    Ok(form.sayso.exchange(Exchange { subject_token, actor_token, wanted: form.wanted() }).await?)
}

/// As in RFC 7662. An active token's has its claims too.
#[derive(Serialize, JsonSchema)]
struct Introspected {
    active: bool,
    #[serde(flatten)]
    claims: json::Object,
}

async fn introspect(form: Form) -> Answer<Introspected> {
    let claims = form.caller().await?.introspect(form.required("token")?).await?;
    let Value::Object(mut claims) = serde_json::to_value(claims)? else {
        return private(&Introspected { active: false, claims: json::Object::new() });
    };
    claims.remove("sayso");
    claims.insert("token_type".into(), "Bearer".into());
    private(&Introspected { active: true, claims })
}

async fn revoke(form: Form) -> Answer<Done> {
    match form.caller().await?.revoke_presented(form.required("token")?).await {
        Err(error) if error.code() == Code::Forbidden => {
            Err(OAuthError::bad("unauthorized_client", error.to_string()))
        }
        Err(error) => Err(error.into()),
        Ok(()) => private(&Done {}),
    }
}

async fn userinfo(member: Result<Member, Refusal>) -> Answer<UserInfo> {
    let Member(caller) = member.map_err(Refusal::into_failure)?;
    private(&caller.userinfo().await?)
}

/// The metadata must name this endpoint, so a person may be sent here by their client.
async fn authorize() -> OAuthError {
    let description = "nobody signs in here; an agent gets a token with its client id and secret";
    Failure::new(StatusCode::BAD_REQUEST, "unsupported_response_type", description).into()
}
