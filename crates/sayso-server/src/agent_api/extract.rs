//! Reading a request as LumoAuth's clients send it.

use axum::extract::{FromRequest, FromRequestParts, Path, RawPathParams, Request};
use hyper::StatusCode;
use hyper::http::request::Parts;
use sayso::Caller;
use sayso::Objects;
use sayso::policy::json::Strict;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use super::Refusal;
use crate::error::Failure;
use crate::extract::{Json, Query, Seen};
use crate::openapi::{Describe, Operation};
use crate::routes::App;

/// The caller, as seen over this connection. Where the path has a `{slug}`, it is of that organization.
pub(crate) struct Member(pub(crate) Caller);

/// A [`Member`] who is an admin.
pub(crate) struct Administrator(pub(crate) Caller);

/// The parameters in a route's path, percent-decoded: a tuple that starts with the slug, or a struct.
pub(crate) struct Params<T>(pub(crate) T);

/// A query string.
pub(crate) struct Options<T>(pub(crate) T);

/// A JSON object, whatever the `Content-Type`. No body reads as `{}`, and a `null` member as absent.
pub(crate) struct Body<T>(pub(crate) T);

impl FromRequestParts<App> for Member {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Result<Self, Refusal> {
        let Seen(caller) = Seen::from_request_parts(parts, app).await?;
        let params = RawPathParams::from_request_parts(parts, app).await;
        let params = params.map_err(|_| Refusal::invalid("the path is not UTF-8"))?;
        if params.iter().any(|(name, slug)| name == "slug" && *slug != *caller.organization().slug) {
            let message = "the token is of another organization";
            return Err(Refusal::new(StatusCode::UNAUTHORIZED, "invalid_token", message));
        }
        Ok(Self(caller))
    }
}

impl FromRequestParts<App> for Administrator {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Result<Self, Refusal> {
        let Member(caller) = Member::from_request_parts(parts, app).await?;
        caller.require_admin()?;
        Ok(Self(caller))
    }
}

impl<T: DeserializeOwned + Send> FromRequestParts<App> for Params<T> {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Result<Self, Refusal> {
        let Path(params) = Path::from_request_parts(parts, app).await.map_err(|_| Failure::no_route())?;
        Ok(Self(params))
    }
}

impl<T: DeserializeOwned> FromRequestParts<App> for Options<T> {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Result<Self, Refusal> {
        Ok(Self(Query::from_request_parts(parts, app).await?.0))
    }
}

impl<T: DeserializeOwned> FromRequest<App> for Body<T> {
    type Rejection = Refusal;

    async fn from_request(request: Request, app: &App) -> Result<Self, Refusal> {
        let Json::<Strict>(Strict(mut body)) = Json::from_request(request, app).await?;
        body.as_object_mut().into_iter().for_each(|members| members.retain(|_, value| !value.is_null()));
        serde_path_to_error::deserialize(Objects(body))
            .map(Self)
            .map_err(|error| Refusal::invalid(placed(&error)))
    }
}

/// The error, with the member at fault.
pub(super) fn placed(error: &serde_path_to_error::Error<serde_json::Error>) -> String {
    match error.path().iter().len() {
        0 => error.inner().to_string(),
        _ => format!("`{}`: {}", error.path(), error.inner()),
    }
}

impl Describe for Member {
    fn describe(operation: &mut Operation<'_>) {
        Seen::describe(operation);
    }
}

impl<T: JsonSchema> Describe for Params<T> {
    fn describe(operation: &mut Operation<'_>) {
        operation.path::<T>();
    }
}

impl<T: JsonSchema> Describe for Options<T> {
    fn describe(operation: &mut Operation<'_>) {
        operation.query::<T>();
    }
}

impl<T: JsonSchema> Describe for Body<T> {
    fn describe(operation: &mut Operation<'_>) {
        operation.body::<T>();
    }
}

impl Describe for Administrator {
    fn describe(operation: &mut Operation<'_>) {
        crate::extract::Admin::describe(operation);
    }
}
