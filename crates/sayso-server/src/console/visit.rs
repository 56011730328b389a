//! Reading a browser's request: who is signed in, and what they ask or post.

use std::sync::Arc;

use axum::extract::{FromRequest, FromRequestParts, Request};
use hyper::StatusCode;
use hyper::http::request::Parts;
use maud::{Markup, html};
use sayso::{Caller, Clock, Millis, SystemClock};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};

use super::Site;
use super::trouble::Trouble;
use crate::extract::read_body;
use crate::limits;
use crate::routes::App;

pub(super) const SESSION: &str = "session";

/// A request of someone who is signed in. Only the session's cookie counts, and never a token.
pub(super) struct Visit {
    pub(super) caller: Caller,
    pub(super) site: Arc<Site>,
    /// The page, relative to the base.
    pub(super) here: String,
    pub(super) now: Millis,
    /// Proves that a form came from a page of this session's.
    proof: String,
}

/// A query string. What it does not know, such as a chat program adds to links, is ignored.
pub(super) struct Params<T>(pub(super) T);

/// A form that a signed-in person posted from one of our pages.
pub(super) struct Posted<T>(pub(super) Visit, pub(super) T);

/// A form that was posted from one of our pages, before signing in.
pub(super) struct Anonymous<T>(pub(super) T);

/// The one parameter in a path.
pub(super) struct Named(pub(super) String);

impl Visit {
    /// Goes in every form that posts.
    pub(super) fn proof(&self) -> Markup {
        html! { input type="hidden" name="csrf" value=(self.proof); }
    }

    pub(super) fn is_admin(&self) -> bool {
        self.caller.require_admin().is_ok()
    }
}

/// A field that was filled in.
pub(super) fn given(field: &str) -> Option<String> {
    Some(field.trim()).filter(|text| !text.is_empty()).map(Into::into)
}

fn decode<T: DeserializeOwned>(encoded: &[u8]) -> Result<T, Trouble> {
    serde_urlencoded::from_bytes(encoded)
        .map_err(|error| Trouble::new(StatusCode::BAD_REQUEST, error.to_string()))
}

fn forged() -> Trouble {
    let message = "the form did not come from this session's own page, so nothing was done; reload the page and try again";
    Trouble::new(StatusCode::FORBIDDEN, message)
}

async fn form(request: Request, app: &App) -> Result<Vec<u8>, Trouble> {
    if app.console.is_foreign(request.headers()) {
        return Err(forged());
    }
    Ok(read_body(request.into_body(), limits::FORM_BYTES).await?)
}

impl FromRequestParts<App> for Visit {
    type Rejection = Trouble;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Result<Self, Trouble> {
        let secret = app.console.cookie(&parts.headers, SESSION).unwrap_or_default();
        let asked =
            parts.uri.path_and_query().and_then(|asked| super::within(asked.as_str())).unwrap_or_default();
        Ok(Self {
            caller: app.sayso.resume(&secret)?,
            site: Arc::clone(&app.console),
            here: format!("../console{asked}"),
            now: SystemClock.now(),
            proof: hex::encode(Sha256::digest(format!("form {secret}"))),
        })
    }
}

impl<T: DeserializeOwned> FromRequestParts<App> for Params<T> {
    type Rejection = Trouble;

    async fn from_request_parts(parts: &mut Parts, _: &App) -> Result<Self, Trouble> {
        decode(parts.uri.query().unwrap_or_default().as_bytes()).map(Self)
    }
}

impl FromRequestParts<App> for Named {
    type Rejection = Trouble;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Result<Self, Trouble> {
        Ok(Self(crate::extract::Id::from_request_parts(parts, app).await?.0))
    }
}

impl<T: DeserializeOwned> FromRequest<App> for Anonymous<T> {
    type Rejection = Trouble;

    async fn from_request(request: Request, app: &App) -> Result<Self, Trouble> {
        decode(&form(request, app).await?).map(Self)
    }
}

impl<T: DeserializeOwned> FromRequest<App> for Posted<T> {
    type Rejection = Trouble;

    async fn from_request(request: Request, app: &App) -> Result<Self, Trouble> {
        #[derive(Deserialize)]
        struct Proof {
            csrf: String,
        }
        let (mut parts, body) = request.into_parts();
        let visit = Visit::from_request_parts(&mut parts, app).await?;
        let form = form(Request::from_parts(parts, body), app).await?;
        // By their digests, so that the time taken tells nothing.
        match decode::<Proof>(&form)
            .is_ok_and(|sent| Sha256::digest(sent.csrf) == Sha256::digest(&visit.proof))
        {
            true => Ok(Self(visit, decode(&form)?)),
            false => Err(forged()),
        }
    }
}
