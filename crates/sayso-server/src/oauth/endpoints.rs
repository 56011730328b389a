//! The token, introspection, revocation and userinfo endpoints.

use hyper::StatusCode;
use sayso::oauth::{AccessToken, Exchange};
use sayso::{Code, Credential};
use serde::Serialize;
use serde_json::{Value, json};

use super::form::{Form, invalid};
use super::{Answer, Denial, private};
use crate::agent_api::{Member, Refusal};
use crate::error::Failure;
use crate::extract::no_bearer;
use crate::table::Table;

pub(super) const CLIENT_CREDENTIALS: &str = "client_credentials";
pub(super) const EXCHANGE: &str = "urn:ietf:params:oauth:grant-type:token-exchange";
pub(super) const JWT_BEARER: &str = "urn:ietf:params:oauth:grant-type:jwt-bearer";
const ACCESS_TOKEN: &str = "urn:ietf:params:oauth:token-type:access_token";
const JWT: &str = "urn:ietf:params:oauth:token-type:jwt";

pub(super) fn routes(table: &mut Table) {
    table.post("/orgs/{slug}/api/v1/oauth/token", token);
    table.post("/orgs/{slug}/api/v1/oauth/introspect", introspect);
    table.post("/orgs/{slug}/api/v1/oauth/revoke", revoke);
    table.get("/orgs/{slug}/api/v1/oauth/userinfo", userinfo);
    table.post("/orgs/{slug}/api/v1/oauth/userinfo", userinfo);
    table.get("/orgs/{slug}/api/v1/oauth/authorize", authorize);
}

#[derive(Serialize)]
pub(crate) struct Issued {
    access_token: String,
    token_type: &'static str,
    expires_in: i64,
    scope: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    issued_token_type: Option<&'static str>,
}

async fn token(form: Form) -> Answer {
    let grant = form.required("grant_type")?;
    let token = match grant {
        CLIENT_CREDENTIALS => form.client().await?.access_token(&form.wanted()).await?,
        JWT_BEARER => by_assertion(&form).await?,
        EXCHANGE => exchange(&form).await?,
        _ => {
            let served = format!("the grants are `{CLIENT_CREDENTIALS}`, `{EXCHANGE}` and `{JWT_BEARER}`");
            return Err(Denial::bad("unsupported_grant_type", served));
        }
    };
    Ok(private(&Issued {
        token_type: "Bearer",
        expires_in: token.expires_in(),
        issued_token_type: (grant == EXCHANGE).then_some(ACCESS_TOKEN),
        access_token: token.secret,
        scope: token.claims.scope,
    })?)
}

/// RFC 7523 has a JWT refused by another name when it is the grant than when it proves the client.
async fn by_assertion(form: &Form) -> Result<AccessToken, Denial> {
    match form.sayso.workload(form.required("assertion")?, form.get("client_id")).await {
        Err(error) if error.code() == Code::InvalidClient => {
            Err(Denial::bad("invalid_grant", error.to_string()))
        }
        client => Ok(client?.access_token(&form.wanted()).await?),
    }
}

async fn exchange(form: &Form) -> Result<AccessToken, Denial> {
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
                return Err(Denial::bad("invalid_grant", format!("the token is not of its `{name}`")));
            }
            None | Some(ACCESS_TOKEN | JWT) => {}
            Some(_) => {
                return Err(Denial::bad(
                    "unsupported_token_type",
                    format!("`{name}` is `{ACCESS_TOKEN}` or `{JWT}`"),
                ));
            }
        }
    }
    Ok(form.sayso.exchange(Exchange { subject_token, actor_token, wanted: form.wanted() }).await?)
}

async fn introspect(form: Form) -> Answer {
    let claims = form.caller().await?.introspect(form.required("token")?).await?;
    let mut body = json!({"active": claims.is_some()});
    if let (Some(body), Value::Object(mut claims)) = (body.as_object_mut(), serde_json::to_value(claims)?) {
        claims.remove("sayso");
        body.extend(claims.into_iter().chain([("token_type".into(), "Bearer".into())]));
    }
    Ok(private(&body)?)
}

async fn revoke(form: Form) -> Answer {
    match form.caller().await?.revoke_presented(form.required("token")?).await {
        Err(error) if error.code() == Code::Forbidden => {
            Err(Denial::bad("unauthorized_client", error.to_string()))
        }
        revoked => Ok(revoked.map_err(Failure::from).and_then(|()| private(&json!({})))?),
    }
}

async fn userinfo(member: Result<Member, Refusal>) -> Answer {
    let Member(caller) = member.map_err(Refusal::into_failure)?;
    if caller.credential() == Credential::OrganizationKey {
        return Err(no_bearer().into());
    }
    Ok(private(&caller.userinfo().await?)?)
}

/// The metadata must name this endpoint, so a person may be sent here by their client.
async fn authorize() -> Denial {
    let description = "nobody signs in here; an agent gets a token with its client id and secret";
    Failure::new(StatusCode::BAD_REQUEST, "unsupported_response_type", description).into()
}
