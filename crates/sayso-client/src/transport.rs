//! Requests, replies and errors.

use std::time::Duration;

use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderValue};
use reqwest::{Certificate, Method, RequestBuilder, Response, StatusCode, Url};
use sayso::{Code, Headroom, Receipt};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

const UNENCRYPTED: &str = "SAYSO_DANGEROUSLY_UNENCRYPTED";
const CONNECT: Duration = Duration::from_secs(10);
/// Longer than the server lets any request wait.
const SILENCE: Duration = Duration::from_secs(600);

/// The result of a call.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call has no answer.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The URL, token or certificate cannot be used.
    #[error("{0}")]
    Settings(String),
    /// The server refused, and changed nothing.
    #[error("{message}")]
    Refused {
        /// The HTTP status.
        status: u16,
        /// `None` for a code that this client does not know.
        code: Option<Code>,
        /// For people to read.
        message: String,
        /// The action's receipt, when the refusal is that it has already run.
        receipt: Option<Box<Receipt>>,
        /// What is left, when a limit or a ceiling refused it.
        headroom: Option<Box<Headroom>>,
    },
    /// No sayso answered. The call may or may not have taken effect.
    #[error("no answer from sayso at {url}: {cause}")]
    Unanswered {
        /// The server's URL.
        url: String,
        /// What happened instead.
        cause: String,
    },
}

/// One credential's way to one server. Clones share connections.
#[derive(Clone, Debug)]
pub struct Client {
    http: reqwest::Client,
    url: Url,
}

impl Client {
    /// A client that trusts the system's certificate authorities.
    pub fn new(url: &str, token: &str) -> Result<Self> {
        Self::build(url, token, None)
    }

    /// A client that trusts only the authorities in this PEM text.
    pub fn trusting(url: &str, token: &str, authorities: &[u8]) -> Result<Self> {
        let certificates = Certificate::from_pem_bundle(authorities).ok().filter(|all| !all.is_empty());
        Self::build(
            url,
            token,
            Some(certificates.ok_or_else(|| Error::Settings("no PEM certificate was found".into()))?),
        )
    }

    fn build(url: &str, token: &str, authorities: Option<Vec<Certificate>>) -> Result<Self> {
        // A user in the URL would be sent in place of the token.
        let bare = |url: &Url| url.username().is_empty() && url.password().is_none() && url.query().is_none();
        let parsed = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https") && bare(url));
        let url = parsed
            .ok_or_else(|| Error::Settings("the server's URL must be like `http://127.0.0.1:7296`".into()))?;
        let is_local = sayso::policy::Issuer::is_local(&url);
        if url.scheme() == "http" && !is_local && !std::env::var(UNENCRYPTED).is_ok_and(|set| set == "1") {
            return Err(Error::Settings(format!(
                "plain HTTP to another host would send the token in the clear; use https, or set {UNENCRYPTED}=1 if the network encrypts it"
            )));
        }
        let bearer = HeaderValue::from_str(&format!("Bearer {}", token.trim()));
        let mut bearer =
            bearer.map_err(|_| Error::Settings("the token holds characters that no token has".into()))?;
        bearer.set_sensitive(true);

        let mut http = reqwest::Client::builder()
            .default_headers(HeaderMap::from_iter([(AUTHORIZATION, bearer)]))
            .user_agent(concat!("sayso/", env!("CARGO_PKG_VERSION")))
            .redirect(reqwest::redirect::Policy::none())
            .retry(reqwest::retry::never())
            .connect_timeout(CONNECT)
            // The server closes an idle connection, and a request that met that would not be sent again.
            .pool_idle_timeout(Duration::from_secs(20))
            .read_timeout(SILENCE);
        // Plain HTTP needs no authorities, and reading the system's is most of a command's time.
        if let Some(authorities) = authorities.or_else(|| (url.scheme() == "http").then(Vec::new)) {
            http = http.tls_certs_only(authorities);
        }
        if is_local {
            http = http.no_proxy();
        }
        Ok(Self { http: http.build().map_err(|error| Error::Settings(root_cause(&error)))?, url })
    }

    /// `path` is under `/api/v1`. Each segment is escaped, so an id stays one segment.
    pub(crate) fn own(&self, method: Method, path: &[&str]) -> RequestBuilder {
        self.at(method, &[&["api", "v1"], path].concat())
    }

    /// The server's URL.
    pub fn url(&self) -> &str {
        self.url.as_str().trim_end_matches('/')
    }

    /// An HTTP client that sends the token, and the endpoint of an MCP server that sayso hosts.
    pub fn mcp_endpoint(&self, server: &str) -> (reqwest::Client, Url) {
        (self.http.clone(), self.url_of(&["mcp", server]))
    }

    pub(crate) fn at(&self, method: Method, path: &[&str]) -> RequestBuilder {
        self.http.request(method, self.url_of(path))
    }

    fn url_of(&self, path: &[&str]) -> Url {
        let mut url = self.url.clone();
        // A URL cannot hold these as segments, and would lead to another route. No record's id is a control character.
        let is_lost = |id: &str| matches!(id, "" | "." | "..") || id.contains(['\t', '\r', '\n']);
        let path = path.iter().map(|&segment| if is_lost(segment) { "\u{1}" } else { segment });
        _ = url.path_segments_mut().map(|mut segments| _ = segments.pop_if_empty().extend(path));
        url
    }

    pub(crate) async fn get<T: DeserializeOwned>(&self, path: &[&str], query: &impl Serialize) -> Result<T> {
        self.send(self.own(Method::GET, path).query(query)).await
    }

    pub(crate) async fn post<T: DeserializeOwned>(&self, path: &[&str], body: &impl Serialize) -> Result<T> {
        self.send(self.own(Method::POST, path).json(body)).await
    }

    pub(crate) async fn send<T: DeserializeOwned>(&self, request: RequestBuilder) -> Result<T> {
        let response = self.begin(request).await?;
        let status = response.status();
        let body = response.bytes().await.map_err(|error| self.interrupted(&error))?;
        serde_json::from_slice(&body).map_err(|_| self.strange(status))
    }

    pub(crate) fn interrupted(&self, error: &reqwest::Error) -> Error {
        self.unanswered(root_cause(error))
    }

    fn strange(&self, status: StatusCode) -> Error {
        self.unanswered(format!("something else answered, with status {status}"))
    }

    fn unanswered(&self, cause: String) -> Error {
        Error::Unanswered { url: self.url().into(), cause }
    }

    /// A successful reply, with its body still to be read.
    pub(crate) async fn begin(&self, request: RequestBuilder) -> Result<Response> {
        #[derive(Deserialize)]
        struct Refusal {
            error: serde_json::Value,
            message: String,
            receipt: Option<Box<Receipt>>,
            headroom: Option<Box<Headroom>>,
        }
        let response = request.send().await.map_err(|error| self.interrupted(&error))?;
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        let body = response.bytes().await.map_err(|error| self.interrupted(&error))?;
        let Refusal { error, message, receipt, headroom } =
            serde_json::from_slice(&body).map_err(|_| self.strange(status))?;
        Err(match status.is_server_error() {
            true => self.unanswered(message),
            false => Error::Refused {
                status: status.as_u16(),
                code: serde_json::from_value(error).ok(),
                message,
                receipt,
                headroom,
            },
        })
    }
}

/// The innermost cause of a failed request, which is the one that tells a person what happened.
pub fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error).to_string()
}
