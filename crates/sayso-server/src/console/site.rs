//! Where the console is, and its cookies.

use std::time::Duration;

use axum::response::{IntoResponse, Response};
use cookie::{Cookie, SameSite};
use hyper::header::{COOKIE, HOST, HeaderValue, LOCATION, ORIGIN, SET_COOKIE};
use hyper::{HeaderMap, StatusCode};
use url::Url;

use super::CompanyLogin;

pub(crate) struct Site {
    /// With no `/` at its end.
    pub(crate) url: String,
    /// The path of that.
    pub(super) root: String,
    origin: String,
    is_https: bool,
    /// Cookies are not kept apart by port, so two servers on one machine tell theirs by name.
    port: Option<u16>,
    pub(super) login: Option<CompanyLogin>,
}

impl Site {
    pub(crate) fn new(public_url: &str, login: Option<CompanyLogin>) -> Self {
        let url = format!("{public_url}/console");
        let parsed = Url::parse(&url).ok();
        Self {
            root: parsed.as_ref().map_or("/console", Url::path).into(),
            origin: parsed.as_ref().map(|url| url.origin().ascii_serialization()).unwrap_or_default(),
            is_https: url.starts_with("https://"),
            port: parsed.and_then(|url| url.port()),
            url,
            login,
        }
    }

    pub(crate) fn link(&self, secret: &str) -> String {
        format!("{}/sign-in?link={secret}", self.url)
    }

    /// `to` follows `/console`. Anything that could lead elsewhere leads to the inbox.
    pub(super) fn redirect(&self, to: &str) -> Response {
        let stays =
            to.starts_with(['/', '?']) && to.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'\\');
        let to = if stays && !to.starts_with("/sign-in") { to } else { "" };
        (StatusCode::SEE_OTHER, [(LOCATION, format!("{}{to}", self.root))]).into_response()
    }

    /// Whether a browser says that another site, or another port of this host, caused the request.
    pub(super) fn is_foreign(&self, headers: &HeaderMap) -> bool {
        let header = |name| headers.get(name).map(|value: &HeaderValue| value.to_str().unwrap_or_default());
        let is_own = |origin: &str| {
            origin == self.origin
                || origin.split_once("://").is_some_and(|(_, host)| Some(host) == header(HOST.as_str()))
        };
        match header("sec-fetch-site") {
            Some(site) => !matches!(site, "same-origin" | "none"),
            None => header(ORIGIN.as_str()).is_some_and(|origin| !is_own(origin)),
        }
    }

    fn cookie_name(&self, name: &str) -> String {
        // Browsers let no other host and no plain connection set a cookie with this prefix.
        let prefix = if self.is_https { "__Host-" } else { "" };
        format!("{prefix}sayso-{name}{}", self.port.map(|port| format!("-{port}")).unwrap_or_default())
    }

    pub(super) fn cookie(&self, headers: &HeaderMap, name: &str) -> Option<String> {
        let (name, lines) = (self.cookie_name(name), headers.get_all(COOKIE).iter());
        // Another site's cookie on this host may hold any bytes.
        let mut all =
            lines.flat_map(|line| Cookie::split_parse(String::from_utf8_lossy(line.as_bytes()))).flatten();
        all.find(|cookie| cookie.name() == name).map(|cookie| cookie.value().into())
    }

    /// `value` must be safe in a cookie. A `lifetime` of zero removes it.
    pub(super) fn set_cookie(&self, response: &mut Response, name: &str, value: &str, lifetime: Duration) {
        // Lax, so that a link in a notice opens signed in.
        let cookie = Cookie::build((self.cookie_name(name), value))
            .path(if self.is_https { "/" } else { &self.root })
            .secure(self.is_https)
            .http_only(true)
            .same_site(SameSite::Lax)
            .max_age(lifetime.try_into().unwrap_or_default());
        response
            .headers_mut()
            .extend(HeaderValue::from_str(&cookie.to_string()).map(|line| (SET_COOKIE, line)).ok());
    }
}
