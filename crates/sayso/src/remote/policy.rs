//! Asking an AuthZEN server over HTTP.

use std::fmt;
use std::time::Duration;

use async_trait::async_trait;
use reqwest::header::{AUTHORIZATION, HeaderValue};
use reqwest::{Client, Url};
use sayso_policy::{Issuer, SubjectRef};
use serde_json::Value;

use super::{Answer, evaluation, http};
use crate::{BoxError, Error, Policy, Question, Requirement, Result, Ruling, limits};

/// A [`Policy`] that asks an AuthZEN server, with one POST for each decision.
///
/// Only a `decision` of `true` allows. Any other status than 2xx, a redirect, a reply over 64 KiB or
/// none in time refuses the operation as `unavailable`.
///
/// A deny with an `access_request` waits for people in sayso: an admin, or a holder of the permission
/// `actions.approve`, unless [`AuthZen::approvers`] names others. The server is then asked again
/// with `context.approval`, and the action runs only if it now says `true`.
#[must_use]
pub struct AuthZen {
    http: Client,
    url: Url,
    authorization: Option<Box<dyn Authorization>>,
    timeout: Duration,
    approvers: Requirement,
}

/// Gives the value of the `Authorization` header, for each call.
///
/// A `String` is one, and so is any `async || -> Result<String, BoxError>`.
#[async_trait]
pub trait Authorization: Send + Sync + 'static {
    /// Such as `Bearer …`. An error refuses the operation.
    async fn value(&self) -> Result<String, BoxError>;
}

#[async_trait]
impl Authorization for String {
    async fn value(&self) -> Result<String, BoxError> {
        Ok(self.clone())
    }
}

#[async_trait]
impl<F, Fetched> Authorization for F
where
    F: Fn() -> Fetched + Send + Sync + 'static,
    Fetched: Future<Output = Result<String, BoxError>> + Send,
{
    async fn value(&self) -> Result<String, BoxError> {
        self().await
    }
}

impl AuthZen {
    /// `url` is the evaluation endpoint in full. It must be `https`, unless it is on this machine.
    pub fn new(url: &str) -> Result<Self> {
        let this = Self::dangerously_unencrypted(url)?;
        if this.url.scheme() == "http" && !Issuer::is_local(&this.url) {
            return Err(Error::invalid("an AuthZEN server on another machine needs an `https` URL"));
        }
        Ok(this)
    }

    /// As [`AuthZen::new`], with `http` to any host. Whoever is on the path can then allow anything.
    pub fn dangerously_unencrypted(url: &str) -> Result<Self> {
        let url = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url =
            url.ok_or_else(|| Error::invalid("the AuthZEN endpoint is not an `http` or `https` URL"))?;
        let http = http::client(&url)
            .build()
            .map_err(|cause| Error::unavailable("no HTTP client could be made", cause))?;
        let approvers = Requirement::new("Request access", []);
        Ok(Self { http, url, authorization: None, timeout: limits::REMOTE_PATIENCE, approvers })
    }

    /// Sends an `Authorization` header, fixed or fetched for each call.
    pub fn authorization(self, authorization: impl Authorization) -> Self {
        Self { authorization: Some(Box::new(authorization)), ..self }
    }

    /// How long one call may take, with fetching its `Authorization`. Five seconds by default.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// The users and usersets who approve requestable denies, and how many it takes. An admin always counts.
    pub fn approvers(mut self, approvers: impl IntoIterator<Item = SubjectRef>, quorum: u32) -> Self {
        (self.approvers.approvers, self.approvers.quorum) = (approvers.into_iter().collect(), quorum);
        self
    }

    /// Sends one [`evaluation`].
    pub async fn ask(&self, evaluation: &Value) -> Result<Answer, BoxError> {
        let answered = tokio::time::timeout(self.timeout, self.post(evaluation)).await;
        answered.map_err(|_| format!("the AuthZEN server gave no answer in {:?}", self.timeout))?
    }

    async fn post(&self, evaluation: &Value) -> Result<Answer, BoxError> {
        let mut request = self.http.post(self.url.clone()).json(evaluation);
        if let Some(authorization) = &self.authorization {
            let mut value = HeaderValue::try_from(authorization.value().await?)?;
            value.set_sensitive(true);
            request = request.header(AUTHORIZATION, value);
        }
        let body = http::send(request, "the AuthZEN server", limits::REMOTE_REPLY_BYTES).await?;
        Ok(Answer::parse(&body)?)
    }
}

#[async_trait]
impl Policy for AuthZen {
    async fn decide(&self, question: &Question<'_>) -> Result<Ruling, BoxError> {
        let mut body = evaluation(question.action, question.approval)?;
        // One server decides for every organization, and must be able to tell namesakes apart.
        if let Some(Value::Object(properties)) = body.pointer_mut("/subject/properties") {
            let slug = &*question.snapshot.organization().slug;
            properties.entry("organization_id").or_insert(slug.into());
        }
        Ok(self.ask(&body).await?.into_ruling(question.approval.is_some(), &self.approvers))
    }
}

impl fmt::Debug for AuthZen {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "AuthZen({})", self.url.origin().ascii_serialization())
    }
}
