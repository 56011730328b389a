//! Reading a request: its caller first, and only then its body.

use std::marker::PhantomData;
use std::net::IpAddr;

use axum::extract::{FromRequest, FromRequestParts, Request};
use hyper::header::{AUTHORIZATION, HeaderMap, HeaderName, USER_AGENT};
use hyper::http::request::Parts;
use hyper::{StatusCode, Uri};
use sayso::policy::{Connection, json};
use sayso::{Caller, Objects, Sayso};
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::error::Failure;
use crate::openapi::{Describe, Operation};
use crate::routes::{App, PeerAddress};
pub(crate) use crate::upload::read_body;
use crate::{crowd, limits};

const API_KEY: HeaderName = HeaderName::from_static("x-api-key");

/// The caller of a route.
pub(crate) struct Auth(pub(crate) Caller);

/// The caller, as seen over this connection.
pub(crate) struct Seen(pub(crate) Caller);

/// A caller who is an admin.
pub(crate) struct Admin(pub(crate) Caller);

/// A JSON body on a request with no query string. No body reads as `{}`.
pub(crate) struct Json<T>(pub(crate) T);

/// As [`Json`], for an admin's body, which may take long to parse.
pub(crate) struct Large<T>(pub(crate) T);

/// A request with a JSON body that its handler reads by rules of its own, as a `T`.
pub(crate) struct Unread<T>(pub(crate) Request, pub(crate) PhantomData<T>);

/// A query string.
pub(crate) struct Query<T>(pub(crate) T);

/// A body or query that must be empty, so that a setting put in the wrong place is not ignored.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Nothing {}

/// The one parameter in a route's path.
pub(crate) struct Id(pub(crate) String);

/// By the bearer token or, on a request with no `Authorization`, by `X-API-Key`.
pub(crate) async fn authenticate(sayso: &Sayso, parts: &Parts) -> Result<Caller, Failure> {
    if let Some(token) = authorization(&parts.headers, "bearer") {
        return Ok(sayso.authenticate(token).await.inspect(crowd::recognize)?);
    }
    match only(&parts.headers, API_KEY).filter(|_| !parts.headers.contains_key(AUTHORIZATION)) {
        Some(key) => Ok(sayso.authenticate_key(key.trim()).await.inspect(crowd::recognize)?),
        None => Err(no_bearer()),
    }
}

pub(crate) fn no_bearer() -> Failure {
    let message = "send one `Authorization: Bearer` header with a token";
    Failure::new(StatusCode::UNAUTHORIZED, "invalid_token", message)
}

/// What follows the scheme in the one `Authorization` header.
pub(crate) fn authorization<'a>(headers: &'a HeaderMap, scheme: &str) -> Option<&'a str> {
    let (named, rest) = only(headers, AUTHORIZATION)?.split_once(' ')?;
    named.eq_ignore_ascii_case(scheme).then(|| rest.trim())
}

fn only(headers: &HeaderMap, name: HeaderName) -> Option<&str> {
    let mut values = headers.get_all(name).iter();
    values.next().filter(|_| values.next().is_none())?.to_str().ok()
}

pub(crate) fn connection(parts: &Parts, ip: IpAddr) -> Connection<'_> {
    let user_agent = parts.headers.get(USER_AGENT).and_then(|value| value.to_str().ok());
    Connection { ip, user_agent, method: parts.method.as_str(), path: parts.uri.path() }
}

/// Reads a JSON object strictly. The error names the member at fault.
pub(crate) fn parse<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> Result<T, Failure> {
    let value = parse_object(bytes)?;
    check_literals(bytes).map(|()| value)
}

pub(crate) fn check_literals(bytes: &[u8]) -> Result<(), Failure> {
    json::check_literals(bytes).map_err(|error| Failure::invalid(error.to_string()))
}

/// As [`parse`], but for a body with a member that may hold any number.
pub(crate) fn parse_object<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> Result<T, Failure> {
    let text = str::from_utf8(bytes).map_err(|_| Failure::invalid("the body is not UTF-8"))?;
    let text = sayso::policy::without_byte_order_mark(text);
    if !text.trim_start().starts_with('{') {
        return Err(Failure::invalid("the body must be a JSON object"));
    }
    let reader = || serde_json::Deserializer::from_str(text);
    let mut first = reader();
    let value = T::deserialize(Objects(&mut first)).and_then(|value| first.end().map(|()| value));
    // Tracking the path costs time, so it is done only once there is an error to place.
    value.map_err(|error| {
        let placed = serde_path_to_error::deserialize::<_, T>(Objects(&mut reader())).err();
        // These are the parser's words for half of a UTF-16 pair, as a string cut short in JavaScript has.
        let cause = error.to_string().replacen("unexpected end of hex escape", "a lone surrogate", 1);
        Failure::invalid(match placed.filter(|placed| placed.path().iter().len() > 0) {
            _ if !error.is_data() => format!("the body is not valid JSON: {cause}"),
            Some(placed) => format!("`{}`: {cause}", placed.path()),
            None => cause,
        })
    })
}

fn query<T: DeserializeOwned>(uri: &Uri) -> Result<T, Failure> {
    axum::extract::Query::try_from_uri(uri).map(|query| query.0).map_err(|error| {
        let cause = std::error::Error::source(&error).map_or_else(|| error.body_text(), ToString::to_string);
        Failure::invalid(format!("in the query string: {cause}"))
    })
}

impl FromRequestParts<App> for Auth {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Result<Self, Failure> {
        authenticate(&app.sayso, parts).await.map(Self)
    }
}

impl FromRequestParts<App> for Seen {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Result<Self, Failure> {
        let caller = authenticate(&app.sayso, parts).await?;
        let &PeerAddress(ip) =
            parts.extensions.get().ok_or_else(|| Failure::invalid("the request has no peer"))?;
        Ok(Self(caller.over(connection(parts, ip))))
    }
}

impl FromRequestParts<App> for Admin {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Result<Self, Failure> {
        let caller = authenticate(&app.sayso, parts).await?;
        caller.require_admin()?;
        Ok(Self(caller))
    }
}

impl<T: DeserializeOwned + Send + 'static> FromRequest<App> for Large<T> {
    type Rejection = Failure;

    async fn from_request(request: Request, _: &App) -> Result<Self, Failure> {
        let bytes = json_body(request, limits::ADMIN_BODY_BYTES).await?;
        let is_small = bytes.len() <= limits::SMALL_BODY_BYTES;
        let parse = move || parse(&bytes).map(Self);
        if is_small { parse() } else { aside(parse).await }
    }
}

async fn json_body(request: Request, most: usize) -> Result<Vec<u8>, Failure> {
    // Ignoring `?dryRun=true` or `?idempotencyKey=k` would run what the caller meant to hold back.
    let Nothing {} = query(request.uri())?;
    let bytes = read_body(request.into_body(), most).await?;
    Ok(if bytes.trim_ascii().is_empty() { b"{}".into() } else { bytes })
}

/// Works on a thread where it holds up no other request.
pub(crate) async fn aside<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Failure> + Send + 'static,
) -> Result<T, Failure> {
    tokio::task::spawn_blocking(work).await.map_err(sayso::Error::from)?
}

impl<T: DeserializeOwned> FromRequest<App> for Json<T> {
    type Rejection = Failure;

    async fn from_request(request: Request, _: &App) -> Result<Self, Failure> {
        parse(&json_body(request, limits::BODY_BYTES).await?).map(Self)
    }
}

impl<T> FromRequest<App> for Unread<T> {
    type Rejection = Failure;

    async fn from_request(request: Request, _: &App) -> Result<Self, Failure> {
        Ok(Self(request, PhantomData))
    }
}

impl<T: DeserializeOwned> FromRequestParts<App> for Query<T> {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, _: &App) -> Result<Self, Failure> {
        query(&parts.uri).map(Self)
    }
}

impl FromRequestParts<App> for Id {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Result<Self, Failure> {
        let id = axum::extract::Path::from_request_parts(parts, app).await;
        id.map(|id| Self(id.0)).map_err(|_| Failure::invalid("the id in the path is not UTF-8"))
    }
}

impl Describe for Auth {
    fn describe(operation: &mut Operation<'_>) {
        operation.credentials(&["token", "apiKey"]);
    }
}

impl Describe for Seen {
    fn describe(operation: &mut Operation<'_>) {
        Auth::describe(operation);
    }
}

impl Describe for Admin {
    fn describe(operation: &mut Operation<'_>) {
        Auth::describe(operation);
        operation.note("For admins.");
    }
}

impl<T: JsonSchema> Describe for Large<T> {
    fn describe(operation: &mut Operation<'_>) {
        Json::<T>::describe(operation);
    }
}

impl<T: JsonSchema> Describe for Json<T> {
    fn describe(operation: &mut Operation<'_>) {
        operation.body::<T>();
    }
}

impl<T: JsonSchema> Describe for Unread<T> {
    fn describe(operation: &mut Operation<'_>) {
        operation.body::<T>();
    }
}

impl<T: JsonSchema> Describe for Query<T> {
    fn describe(operation: &mut Operation<'_>) {
        operation.query::<T>();
    }
}

impl Describe for Id {
    fn describe(_: &mut Operation<'_>) {}
}
