//! Refusals as pages, and the headers that every answer of the console's has.

use axum::Extension;
use axum::response::{IntoResponse, Response};
use hyper::header::{CACHE_CONTROL, HeaderValue};
use hyper::{Method, StatusCode};
use maud::html;
use sayso::Code;

use super::text::sentence;
use super::{Site, layout, sign_in};
use crate::error::Failure;

pub(super) type Shown = Result<Response, Trouble>;

const HEADERS: [(&str, &str); 7] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
         form-action 'self'; base-uri 'self'; frame-ancestors 'none'",
    ),
    ("x-frame-options", "DENY"),
    ("x-content-type-options", "nosniff"),
    ("referrer-policy", "same-origin"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("x-robots-tag", "noindex"),
];

/// A refusal. [`finish`] draws it, since only that knows where the console is.
#[derive(Clone)]
pub(super) struct Trouble {
    pub(super) status: StatusCode,
    pub(super) message: String,
}

impl Trouble {
    pub(super) fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self { status, message: message.into() }
    }

    fn page(&self, site: &Site) -> Response {
        let title = match self.status {
            StatusCode::NOT_FOUND => "Not found",
            StatusCode::FORBIDDEN => "Not allowed",
            StatusCode::SERVICE_UNAVAILABLE => "Try again in a moment",
            _ => "That did not work",
        };
        let body = html! { p { (sentence(&self.message)) } a.button href="./" { "Go to the inbox" } };
        (self.status, layout::bare(site, title, &body)).into_response()
    }
}

impl IntoResponse for Trouble {
    fn into_response(self) -> Response {
        (self.status, Extension(self)).into_response()
    }
}

impl From<Failure> for Trouble {
    fn from(failure: Failure) -> Self {
        Self::new(failure.status, failure.message)
    }
}

impl From<sayso::Error> for Trouble {
    fn from(error: sayso::Error) -> Self {
        match error.code() {
            Code::UnknownAction => Self::new(
                StatusCode::NOT_FOUND,
                "there is no such request, or it is not one that you may see",
            ),
            _ => Failure::from(error).into(),
        }
    }
}

/// Completes the answer to a request for `asked`, which follows `/console`.
pub(crate) fn finish(site: &Site, method: &Method, asked: &str, mut response: Response) -> Response {
    let unrouted = (response.status() == StatusCode::NOT_FOUND)
        .then(|| Trouble::new(StatusCode::NOT_FOUND, "there is no such page"));
    match response.extensions_mut().remove::<Trouble>().or(unrouted) {
        Some(Trouble { status: StatusCode::UNAUTHORIZED, .. }) => {
            response = sign_in::ask(site, Some(asked).filter(|_| method == Method::GET), None);
        }
        Some(trouble) => response = trouble.page(site),
        None => {}
    }
    let headers = response.headers_mut();
    for (name, value) in HEADERS {
        headers.insert(name, HeaderValue::from_static(value));
    }
    headers.entry(CACHE_CONTROL).or_insert(HeaderValue::from_static("no-store"));
    response
}
