//! Company login: OpenID Connect's authorization code flow, with PKCE.
//!
//! A login's state, nonce and verifier all derive from one secret in a cookie, so any node can
//! finish what another began, and a stranger who begins one makes the server store nothing.

use std::time::Duration;

use axum::extract::State;
use axum::response::IntoResponse;
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use hyper::header::{ACCEPT, LOCATION};
use hyper::{HeaderMap, StatusCode};
use maud::html;
use reqwest::RequestBuilder;
use sayso::oauth::OutsideIssuer;
use sayso::policy::json::Object;
use sayso::{BoxError, Clock, Code, Login, SystemClock};
use serde::Deserialize;
use serde_json::Value;
use sha2::{Digest, Sha256};
use url::{Url, form_urlencoded};

use super::trouble::{Shown, Trouble};
use super::visit::{Anonymous, Params};
use super::{Site, layout, sign_in};
use crate::limits;
use crate::routes::App;

const ATTEMPT: &str = "login";
const EMAIL: &str = "email";

/// How to sign people in through an OpenID provider.
#[derive(Clone)]
pub struct CompanyLoginSettings {
    /// The provider's issuer URL.
    pub issuer: String,
    /// This server's id there. Its redirect URI is the public URL and `/console/sign-in/callback`.
    pub client_id: String,
    /// `None` for a public client.
    pub client_secret: Option<String>,
    /// Separated by spaces, `openid` among them.
    pub scopes: String,
    /// The claim that names the user. `email` must be verified, and is matched to users' `email`.
    pub user_claim: String,
    /// The claim that lists the user's groups.
    pub groups_claim: String,
}

/// An OpenID provider that people of the first organization sign in through.
pub struct CompanyLogin {
    settings: CompanyLoginSettings,
    issuer: OutsideIssuer,
    http: reqwest::Client,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Answer {
    code: String,
    state: String,
    error: String,
}

/// The secret of one login.
struct Attempt(String);

impl Attempt {
    fn derived(&self, purpose: &str) -> String {
        digest(&format!("{purpose} {}", self.0))
    }
}

fn digest(text: &str) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(text))
}

fn callback(site: &Site) -> String {
    format!("{}/sign-in/callback", site.url)
}

impl CompanyLogin {
    /// Checks the settings. The provider is first asked when someone signs in.
    pub fn new(settings: CompanyLoginSettings) -> Result<Self, BoxError> {
        let issuer = OutsideIssuer::discovered(&settings.issuer)?;
        if !settings.scopes.split(' ').any(|scope| scope == "openid") {
            return Err("the scopes must include `openid`".into());
        }
        let http =
            reqwest::Client::builder().redirect(reqwest::redirect::Policy::none()).timeout(limits::OUTBOUND);
        // Only a provider on this machine has no https.
        let http = if settings.issuer.starts_with("http://") { http.no_proxy() } else { http };
        Ok(Self { settings, issuer, http: http.build()? })
    }

    async fn endpoint(&self, name: &str) -> Result<Url, BoxError> {
        let metadata = self.issuer.metadata(SystemClock.now()).await?;
        let url = metadata.get(name).and_then(Value::as_str).and_then(|url| Url::parse(url).ok());
        let is_safe = |url: &Url| {
            url.scheme() == "https"
                || Url::parse(&self.settings.issuer).is_ok_and(|issuer| issuer.origin() == url.origin())
        };
        Ok(url.filter(is_safe).ok_or_else(|| format!("the provider names no https `{name}`"))?)
    }

    async fn exchange(&self, site: &Site, attempt: &Attempt, code: &str) -> Result<Object, BoxError> {
        let (CompanyLoginSettings { client_id, client_secret, .. }, verifier, callback) =
            (&self.settings, attempt.derived("verifier"), callback(site));
        let mut form = vec![
            ("grant_type", "authorization_code"),
            ("code", code),
            ("redirect_uri", &callback),
            ("code_verifier", &verifier),
        ];
        let mut request = self.http.post(self.endpoint("token_endpoint").await?);
        let metadata = self.issuer.metadata(SystemClock.now()).await?;
        let methods = metadata.get("token_endpoint_auth_methods_supported").and_then(Value::as_array);
        match client_secret {
            Some(secret) if methods.is_none_or(|all| all.iter().any(|one| one == "client_secret_basic")) => {
                // RFC 6749, 2.3.1.
                let encoded =
                    |text: &str| form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>();
                request = request.basic_auth(encoded(client_id), Some(encoded(secret)));
            }
            Some(secret) => form.extend([("client_id", &**client_id), ("client_secret", secret)]),
            None => form.push(("client_id", client_id)),
        }
        fetch(request.form(&form)).await
    }

    /// What the provider says of the person whose login this is.
    async fn claims(&self, site: &Site, attempt: &Attempt, code: &str) -> Result<Object, BoxError> {
        let (tokens, settings) = (self.exchange(site, attempt, code).await?, &self.settings);
        let token = |name: &str| {
            tokens.get(name).and_then(Value::as_str).ok_or_else(|| format!("the provider gave no `{name}`"))
        };
        let mut claims =
            self.issuer.verify(token("id_token")?, &settings.client_id, SystemClock.now()).await?;
        if claims.get("nonce").is_none_or(|nonce| *nonce != *attempt.derived("nonce"))
            || claims.get("azp").is_some_and(|party| *party != *settings.client_id)
            || !claims.get("sub").is_some_and(Value::is_string)
        {
            return Err("the ID token is not for this login".into());
        }
        // In this flow a provider may keep everything but `sub` for its userinfo endpoint.
        let lacks_any =
            [&settings.user_claim, &settings.groups_claim].iter().any(|name| !claims.contains_key(*name));
        if let Some(userinfo) = self.endpoint("userinfo_endpoint").await.ok().filter(|_| lacks_any) {
            let mut more = fetch(self.http.get(userinfo).bearer_auth(token("access_token")?)).await?;
            if more.get("sub") != claims.get("sub") {
                return Err("the provider's userinfo is about someone else".into());
            }
            // An address and the word that it is verified must come from the same place.
            if claims.get(EMAIL).is_some_and(|email| more.get(EMAIL) != Some(email)) {
                more.remove("email_verified");
            } else if !claims.contains_key(EMAIL) {
                claims.remove("email_verified");
            }
            more.append(&mut claims);
            claims = more;
        }
        Ok(claims)
    }

    fn login(&self, claims: &Object) -> Result<Login, String> {
        let CompanyLoginSettings { user_claim, groups_claim, .. } = &self.settings;
        let name = claims.get(user_claim).and_then(Value::as_str);
        let name = name.ok_or_else(|| format!("the provider sent no `{user_claim}` for you"))?.into();
        let is_email = user_claim == EMAIL;
        if is_email
            && !claims.get("email_verified").is_some_and(|verified| *verified == true || verified == "true")
        {
            return Err("the provider does not say that your email address is verified".into());
        }
        let groups = match claims.get(groups_claim) {
            // Read as no groups, this would take the user out of one that a deny rests on.
            None if claims
                .get("_claim_names")
                .is_some_and(|elsewhere| elsewhere.get(groups_claim).is_some()) =>
            {
                return Err(format!(
                    "the provider left out your `{groups_claim}`, as some do when there are many"
                ));
            }
            Some(Value::Array(all)) => all.iter().filter_map(Value::as_str).map(Into::into).collect(),
            one => one.and_then(Value::as_str).map(Into::into).into_iter().collect(),
        };
        Ok(Login { name, is_email, groups })
    }
}

async fn fetch(request: RequestBuilder) -> Result<Object, BoxError> {
    let (mut response, mut body) = (request.header(ACCEPT, "application/json").send().await?, Vec::new());
    while let Some(chunk) = response.chunk().await? {
        body.extend_from_slice(&chunk);
        if body.len() > limits::PROVIDER_BYTES {
            return Err(format!("the provider sent over {} bytes", limits::PROVIDER_BYTES).into());
        }
    }
    match serde_json::from_slice::<Object>(&body) {
        Ok(answer) if response.status().is_success() => Ok(answer),
        answer => {
            let code = answer.ok().and_then(|mut answer| answer.remove("error")).unwrap_or_default();
            Err(format!("the provider answered {}, with the error {code}", response.status()).into())
        }
    }
}

fn provider(site: &Site) -> Result<&CompanyLogin, Trouble> {
    site.login.as_ref().ok_or_else(|| Trouble::new(StatusCode::NOT_FOUND, "company login is not set up"))
}

fn failed(site: &Site, error: &BoxError) -> Shown {
    tracing::warn!(error = &**error as &dyn std::error::Error, "a company login failed");
    Ok(sign_in::ask(site, None, Some("company login did not work; the server's log says why")))
}

pub(super) async fn start(State(App { console: site, .. }): State<App>) -> Shown {
    let (login, mut secret) = (provider(&site)?, [0; 32]);
    let endpoint = getrandom::fill(&mut secret).map_err(|error| error.to_string().into());
    let mut url = match endpoint.and(login.endpoint("authorization_endpoint").await) {
        Ok(url) => url,
        Err(error) => return failed(&site, &error),
    };
    let attempt = Attempt(hex::encode(secret));
    url.query_pairs_mut().extend_pairs([
        ("response_type", "code"),
        ("client_id", &login.settings.client_id),
        ("redirect_uri", &callback(&site)),
        ("scope", &login.settings.scopes),
        ("state", &attempt.derived("state")),
        ("nonce", &attempt.derived("nonce")),
        ("code_challenge", &digest(&attempt.derived("verifier"))),
        ("code_challenge_method", "S256"),
    ]);
    let mut response = (StatusCode::SEE_OTHER, [(LOCATION, url.as_str())]).into_response();
    site.set_cookie(&mut response, ATTEMPT, &attempt.0, sayso::limits::LINK);
    Ok(response)
}

/// The provider comes back with a GET, which changes nothing. The script posts this form at once.
pub(super) async fn come_back(
    State(App { console: site, .. }): State<App>,
    Params(answer): Params<Answer>,
) -> Shown {
    provider(&site)?;
    let body = html! {
        form method="post" action="sign-in/callback" data-submit {
            input type="hidden" name="code" value=(answer.code);
            input type="hidden" name="state" value=(answer.state);
            input type="hidden" name="error" value=(answer.error);
            button.primary autofocus { "Continue" }
        }
    };
    Ok(layout::bare(&site, "Signing in", &body))
}

pub(super) async fn complete(
    State(app): State<App>,
    headers: HeaderMap,
    Anonymous(answer): Anonymous<Answer>,
) -> Shown {
    let (site, login) = (&app.console, provider(&app.console)?);
    let refuse = |why: &str| Ok(sign_in::ask(site, None, Some(why)));
    let attempt = site.cookie(&headers, ATTEMPT).filter(|secret| !secret.is_empty()).map(Attempt);
    let Some(attempt) = attempt.filter(|attempt| digest(&attempt.derived("state")) == digest(&answer.state))
    else {
        return refuse("this login took too long, or was not begun in this browser");
    };
    if !answer.error.is_empty() {
        return refuse(&format!("the provider answered `{}`", answer.error));
    }
    let vouched = match login.claims(site, &attempt, &answer.code).await.map(|claims| login.login(&claims)) {
        Ok(Ok(vouched)) => vouched,
        Ok(Err(why)) => return refuse(&why),
        Err(error) => return failed(site, &error),
    };
    match app.sayso.log_in(vouched).await {
        Ok(session) => {
            let mut response = sign_in::admit(site, &headers, &session);
            site.set_cookie(&mut response, ATTEMPT, "", Duration::ZERO);
            Ok(response)
        }
        Err(error) if error.code() == Code::Unavailable => Err(error.into()),
        Err(error) => refuse(&error.to_string()),
    }
}
