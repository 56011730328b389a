//! Reading a request to an OAuth endpoint: its form, and the client that sent it.

use std::collections::HashMap;

use axum::extract::{FromRequest, FromRequestParts, Request};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hyper::StatusCode;
use hyper::header::CONTENT_TYPE;
use hyper::http::request::Parts;
use sayso::oauth::{Client, Wanted};
use sayso::{Caller, Sayso};

use super::OAuthError;
use crate::error::Failure;
use crate::extract::{Id, authorization, read_body};
use crate::limits;
use crate::openapi::{Describe, Operation};
use crate::routes::App;

const JWT_ASSERTION: &str = "urn:ietf:params:oauth:client-assertion-type:jwt-bearer";

pub(super) struct Form {
    /// The organization that the path names.
    pub(super) sayso: Sayso,
    parts: Parts,
    fields: HashMap<String, String>,
}

impl FromRequest<App> for Form {
    type Rejection = OAuthError;

    async fn from_request(request: Request, app: &App) -> Result<Self, OAuthError> {
        let (mut parts, body) = request.into_parts();
        let Id(slug) = Id::from_request_parts(&mut parts, app).await?;
        let sayso = app.sayso.within(&slug)?;
        // A query string is logged by proxies, and a `scope` that was put there must not be ignored.
        let is_form = parts.headers.get(CONTENT_TYPE).is_none_or(|named| {
            named.as_bytes().to_ascii_lowercase().starts_with(b"application/x-www-form-urlencoded")
        });
        if !is_form || parts.uri.query().is_some_and(|query| !query.is_empty()) {
            return Err(invalid("send the parameters in the body, as `application/x-www-form-urlencoded`"));
        }
        let (bytes, mut fields) = (read_body(body, limits::FORM_BYTES).await?, HashMap::new());
        // RFC 6749: a parameter with no value counts as absent, and none may be repeated.
        for (name, value) in url::form_urlencoded::parse(&bytes).filter(|(_, value)| !value.trim().is_empty())
        {
            if fields.insert(name.to_string(), value.trim().to_owned()).is_some() && name != "audience" {
                return Err(match &*name {
                    "resource" => OAuthError::bad("invalid_target", "a token is bound to one `resource`"),
                    _ => invalid("a parameter is repeated"),
                });
            }
        }
        Ok(Self { sayso, parts, fields })
    }
}

impl Describe for Form {
    fn describe(operation: &mut Operation<'_>) {
        operation.credentials(&["client", "token", ""]);
    }
}

impl Form {
    pub(super) fn get(&self, name: &str) -> Option<&str> {
        self.fields.get(name).map(String::as_str)
    }

    pub(super) fn required(&self, name: &str) -> Result<&str, OAuthError> {
        self.get(name).ok_or_else(|| invalid(format!("`{name}` is missing")))
    }

    pub(super) fn wanted(&self) -> Wanted {
        let scopes = self.get("scope").unwrap_or_default().split_whitespace().map(Into::into).collect();
        Wanted { scopes, resource: self.get("resource").map(Into::into) }
    }

    /// By its secret, in the form or as HTTP Basic, or by a workload's JWT.
    pub(super) async fn client(&self) -> Result<Client, OAuthError> {
        let basic = authorization(&self.parts.headers, "basic");
        match (basic, self.get("client_secret"), self.get("client_assertion")) {
            (Some(encoded), None, None) => {
                let (id, secret) =
                    decode_basic(encoded).ok_or_else(|| unknown("the `Basic` credentials are malformed"))?;
                if self.get("client_id").is_some_and(|named| named != id) {
                    return Err(invalid("`client_id` is not the one in the `Authorization` header"));
                }
                Ok(self.sayso.client(&id, &secret).await?)
            }
            (None, Some(secret), None) => Ok(self.sayso.client(self.required("client_id")?, secret).await?),
            (None, None, Some(jwt)) if self.get("client_assertion_type") == Some(JWT_ASSERTION) => {
                Ok(self.sayso.workload(jwt, self.get("client_id")).await?)
            }
            (None, None, Some(_)) => {
                Err(invalid(format!("`client_assertion_type` must be `{JWT_ASSERTION}`")))
            }
            (None, None, None) => {
                Err(unknown("send `client_id` and `client_secret`, in the form or as HTTP Basic"))
            }
            _ => Err(invalid("the client proves itself in more than one way")),
        }
    }

    /// The bearer of a token of this organization's, or else the client.
    pub(super) async fn caller(&self) -> Result<Caller, OAuthError> {
        let Some(token) = authorization(&self.parts.headers, "bearer") else {
            return Ok(self.client().await?.caller().clone());
        };
        let caller = self.sayso.authenticate(token).await?;
        match caller.organization() == self.sayso.organization() {
            true => Ok(caller),
            false => Err(Failure::new(
                StatusCode::UNAUTHORIZED,
                "invalid_token",
                "the token is of another organization",
            )
            .into()),
        }
    }
}

/// Each half is form-encoded, as RFC 6749 has it. A secret has no colon, so an id may.
fn decode_basic(encoded: &str) -> Option<(String, String)> {
    let text = String::from_utf8(STANDARD.decode(encoded).ok()?).ok()?;
    let (id, secret) = text.rsplit_once(':')?;
    let decode = |half: &str| {
        let escaped = half.replace('&', "%26").replace('=', "%3D");
        url::form_urlencoded::parse(escaped.as_bytes()).next().map(|(text, _)| text.into_owned())
    };
    decode(id).zip(decode(secret))
}

pub(super) fn invalid(description: impl Into<String>) -> OAuthError {
    OAuthError::bad("invalid_request", description)
}

fn unknown(description: &str) -> OAuthError {
    Failure::new(StatusCode::UNAUTHORIZED, "invalid_client", description).into()
}
