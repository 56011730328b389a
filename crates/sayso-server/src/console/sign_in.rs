//! Signing in by a one-time link, and out.

use std::time::Duration;

use axum::extract::State;
use axum::response::{IntoResponse, Response};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use hyper::{HeaderMap, StatusCode};
use maud::html;
use sayso::{Admission, Code, Millis};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::text::{sentence, text};
use super::trouble::Shown;
use super::visit::{Anonymous, Params, Posted, SESSION};
use super::{Site, layout};
use crate::extract::{Auth, Json};
use crate::reply::{Reply, private};
use crate::routes::App;

/// The cookie that keeps the page which was asked for, while its reader signs in.
const WANTED: &str = "wanted";
const WANTED_BYTES: usize = 2000;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct LinkRequest {
    /// By default the caller.
    user: Option<String>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct NewLink {
    url: String,
    user: String,
    expires_at: Millis,
}

#[derive(Deserialize)]
pub(super) struct Link {
    link: Option<String>,
}

#[derive(Deserialize)]
pub(super) struct Blank {}

pub(super) async fn make_link(
    Auth(caller): Auth,
    State(app): State<App>,
    Json(body): Json<LinkRequest>,
) -> Reply<NewLink> {
    let Admission { secret, user, expires_at } = caller.console_link(body.user.as_deref()).await?;
    private(&NewLink { url: app.console.link(&secret), user, expires_at })
}

/// Says how to sign in, and why the last try failed. Afterwards the reader is taken to `wanted`.
pub(super) fn ask(site: &Site, wanted: Option<&str>, failure: Option<&str>) -> Response {
    let body = html! {
        @if let Some(failure) = failure { p.notice.bad role="alert" { (sentence(failure)) } }
        @if site.login.is_some() {
            a.button.primary href="sign-in/company" { "Continue with company login" }
            p { "Or get a one-time link in a terminal:" }
        } @else {
            p { "Get a one-time link in a terminal, and open it in this browser:" }
        }
        pre { "sayso console" }
        p.muted { "An admin can make one for you with " code { "sayso console --user ID" } "." }
    };
    let mut response = (StatusCode::UNAUTHORIZED, layout::bare(site, "Sign in", &body)).into_response();
    // What the script polls is no page to come back to.
    let is_page = |wanted: &&str| !wanted.starts_with("/waiting") && !wanted.ends_with("/progress");
    if let Some(wanted) = wanted.filter(is_page).filter(|wanted| wanted.len() <= WANTED_BYTES) {
        site.set_cookie(&mut response, WANTED, &BASE64_URL_SAFE_NO_PAD.encode(wanted), sayso::limits::LINK);
    }
    response
}

/// Gives the browser its session, and takes it to the page that it asked for.
pub(super) fn admit(site: &Site, headers: &HeaderMap, session: &Admission) -> Response {
    let wanted = site.cookie(headers, WANTED).and_then(|wanted| BASE64_URL_SAFE_NO_PAD.decode(wanted).ok());
    let mut response = site.redirect(&String::from_utf8_lossy(&wanted.unwrap_or_default()));
    site.set_cookie(&mut response, SESSION, &session.secret, sayso::limits::SESSION);
    site.set_cookie(&mut response, WANTED, "", Duration::ZERO);
    response
}

fn spent(site: &Site, error: sayso::Error) -> Shown {
    match error.code() {
        Code::InvalidToken => Ok(ask(site, None, Some("this link has been used, or has expired"))),
        _ => Err(error.into()),
    }
}

/// Only asks, so that a program which previews links does not use one up.
pub(super) async fn show_link(State(app): State<App>, Params(Link { link }): Params<Link>) -> Shown {
    let Some(link) = link else { return Ok(ask(&app.console, None, None)) };
    let user = match app.sayso.link_user(&link) {
        Ok(user) => user,
        Err(error) => return spent(&app.console, error),
    };
    let body = html! {
        p { "This link signs you in as " strong { (text(&user)) } ", and works once." }
        form method="post" action="sign-in" {
            input type="hidden" name="link" value=(link);
            button.primary autofocus { "Continue" }
        }
    };
    Ok(layout::bare(&app.console, "Sign in", &body))
}

pub(super) async fn use_link(
    State(app): State<App>,
    headers: HeaderMap,
    Anonymous(form): Anonymous<Link>,
) -> Shown {
    match app.sayso.use_link(&form.link.unwrap_or_default()).await {
        Ok(session) => Ok(admit(&app.console, &headers, &session)),
        Err(error) => spent(&app.console, error),
    }
}

pub(super) async fn sign_out(Posted(visit, Blank {}): Posted<Blank>) -> Shown {
    visit.caller.sign_out().await?;
    let mut response = visit.site.redirect("");
    visit.site.set_cookie(&mut response, SESSION, "", Duration::ZERO);
    Ok(response)
}
