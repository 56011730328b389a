//! Verifying the JWTs of another issuer: a cluster, a cloud, a CI service or a sign-in provider.

use std::sync::Arc;

use arc_swap::ArcSwapOption;
use jsonwebtoken::jwk::{AlgorithmParameters, Jwk, KeyAlgorithm, PublicKeyUse};
use jsonwebtoken::{AlgorithmFamily, DecodingKey, Header};
use sayso_policy::{Issuer, json};
use serde::Deserialize;
use serde_json::Value;
use tokio::sync::Mutex;
use url::Url;

use super::jws::signature_only;
use crate::remote::http;
use crate::{BoxError, Code, Error, Millis, Result, limits};

/// Keys are fetched again at this age, so one that the issuer withdraws is not trusted for long.
const FRESH: Millis = 5 * 60_000;
/// While the issuer cannot be reached, its keys are used up to this age.
const USABLE: Millis = 60 * 60_000;
/// The least time between two fetches, whatever tokens are presented.
const PAUSE: Millis = 10_000;
/// How far the issuer's clock may be ahead.
const SKEW: Millis = 60_000;

/// An issuer whose keys are given, or fetched and cached. Keep one for as long as it is trusted.
///
/// It fetches only over `https` or from this machine, follows no redirect, and never takes a URL or a
/// key from a token. The times that it is given drive its cache.
#[derive(Clone)]
pub struct OutsideIssuer {
    issuer: String,
    source: Source,
    known: Arc<ArcSwapOption<Known>>,
    /// When a fetch last began. Held during one.
    tried_at: Arc<Mutex<Option<Millis>>>,
}

#[derive(Clone)]
enum Source {
    Given,
    Discovery(Url),
    KeySet(Url),
}

#[derive(Default)]
struct Known {
    metadata: json::Object,
    keys: Vec<Jwk>,
    fetched_at: Millis,
}

impl OutsideIssuer {
    /// Finds its keys through `/.well-known/openid-configuration`, when they are first needed.
    pub fn discovered(issuer: &str) -> Result<Self> {
        let url = format!("{}/.well-known/openid-configuration", issuer.trim_end_matches('/'));
        Ok(Self::new(issuer, Source::Discovery(Issuer::fetchable(&url)?)))
    }

    /// Fetches its keys from this URL.
    pub(super) fn with_jwks_uri(issuer: &str, jwks_uri: &str) -> Result<Self> {
        Ok(Self::new(issuer, Source::KeySet(Issuer::fetchable(jwks_uri)?)))
    }

    /// Has just these JWKs, and fetches nothing.
    pub(super) fn with_keys(issuer: &str, keys: &[Value]) -> Self {
        let known = Known { keys: signing_keys(keys), ..Known::default() };
        Self { known: ArcSwapOption::from_pointee(known).into(), ..Self::new(issuer, Source::Given) }
    }

    fn new(issuer: &str, source: Source) -> Self {
        super::choose_cryptography();
        Self { issuer: issuer.into(), source, known: Arc::default(), tried_at: Arc::default() }
    }

    /// Its discovery document.
    pub async fn metadata(&self, now: Millis) -> Result<json::Object> {
        Ok(self.known(now, |_| true).await?.metadata.clone())
    }

    /// The claims of a JWT that it signed for this audience, and that is valid now.
    ///
    /// Fails with [`Code::InvalidToken`], or [`Code::Unavailable`] if its keys cannot be had.
    pub async fn verify(&self, token: &str, audience: &str, now: Millis) -> Result<json::Object> {
        let refused = |why: &str| Error::new(Code::InvalidToken, format!("the JWT {why}"));
        let header =
            Some(token).filter(|token| token.len() <= limits::TOKEN_BYTES).map(jsonwebtoken::decode_header);
        let header =
            header.and_then(Result::ok).filter(|header| header.alg.family() != AlgorithmFamily::Hmac);
        let header = header.ok_or_else(|| refused("is malformed, or is not signed with a public key"))?;
        let open = |known: &Known| {
            known.keys.iter().filter(|key| may_have_signed(key, &header)).find_map(|key| {
                let (key, validation) = (DecodingKey::from_jwk(key).ok()?, signature_only(header.alg));
                jsonwebtoken::decode::<json::Object>(token, &key, &validation).ok()
            })
        };
        // A token that no known key signed may be the first after a rotation.
        let mut opened = None;
        let suffices = |known: &Known| {
            opened = open(known);
            opened.is_some()
        };
        let known = self.known(now, suffices).await?;
        let claims = opened
            .or_else(|| open(&known))
            .ok_or_else(|| refused("is signed by none of its issuer's keys"))?
            .claims;

        let time =
            |name| claims.get(name).map(|time| time.as_f64().map(|seconds| (seconds * 1000.0) as Millis));
        let is_for_us = match claims.get("aud") {
            Some(Value::Array(all)) => all.iter().any(|one| one == audience),
            one => one.is_some_and(|one| one == audience),
        };
        if claims.get("iss").is_none_or(|iss| *iss != *self.issuer) {
            Err(refused("names another issuer"))
        } else if !is_for_us {
            Err(refused(&format!("is not for the audience `{audience}`")))
        } else if time("exp").flatten().is_none_or(|expiry| expiry <= now) {
            Err(refused("has expired, or has no `exp`"))
        } else if time("nbf").is_some_and(|start| start.is_none_or(|start| start > now.saturating_add(SKEW)))
        {
            Err(refused("is not valid yet"))
        } else {
            Ok(claims)
        }
    }

    async fn known(&self, now: Millis, suffices: impl FnOnce(&Known) -> bool) -> Result<Arc<Known>> {
        let within = |age: Millis, then: Millis| now.abs_diff(then) < age.unsigned_abs();
        let cached = |age| self.known.load_full().filter(|known| within(age, known.fetched_at));
        let (Source::Discovery(url) | Source::KeySet(url)) = &self.source else {
            return Ok(self.known.load_full().unwrap_or_default());
        };
        if let Some(known) = cached(FRESH).filter(|known| suffices(known)) {
            return Ok(known);
        }
        let mut tried_at = Arc::clone(&self.tried_at).lock_owned().await;
        if tried_at.is_none_or(|then| !within(PAUSE, then)) {
            // In a task of its own, or callers who hang up could use up every turn to fetch.
            let (this, url) = (self.clone(), url.clone());
            tokio::spawn(async move {
                *tried_at = Some(now);
                match this.fetch(&url, now).await {
                    Ok(known) => this.known.store(Some(Arc::new(known))),
                    Err(error) => {
                        tracing::warn!(
                            issuer = this.issuer,
                            error = &*error,
                            "an issuer's keys could not be fetched"
                        );
                    }
                }
            })
            .await?;
        }
        let missing =
            || format!("the keys of `{}` could not be fetched; the server's log says why", self.issuer);
        cached(USABLE).ok_or_else(|| Error::new(Code::Unavailable, missing()))
    }

    async fn fetch(&self, url: &Url, fetched_at: Millis) -> Result<Known, BoxError> {
        let (mut metadata, mut set) = (json::Object::new(), get(url).await?);
        if matches!(self.source, Source::Discovery(_)) {
            metadata = set;
            if metadata.get("issuer").is_none_or(|named| *named != *self.issuer) {
                return Err("its discovery document names another issuer".into());
            }
            let named = metadata.get("jwks_uri").and_then(Value::as_str);
            let named = Issuer::fetchable(named.ok_or("its discovery document has no `jwks_uri`")?);
            let named = named.map_err(|problem| problem.to_string())?;
            if Issuer::is_local(&named) && !Issuer::is_local(url) {
                return Err("its `jwks_uri` would turn the server on its own machine".into());
            }
            set = get(&named).await?;
        }
        let keys = set.get("keys").and_then(Value::as_array).ok_or("its key set has no `keys`")?;
        Ok(Known { metadata, keys: signing_keys(keys), fetched_at })
    }
}

/// Keys of other kinds or for other uses are passed over, as RFC 7517 asks.
fn signing_keys(keys: &[Value]) -> Vec<Jwk> {
    let is_usable = |key: &Jwk| {
        !matches!(key.algorithm, AlgorithmParameters::OctetKey(_) | AlgorithmParameters::Other(_))
            && key.common.public_key_use.as_ref().is_none_or(|used| *used == PublicKeyUse::Signature)
    };
    keys.iter().filter_map(|key| Jwk::deserialize(key).ok()).filter(is_usable).collect()
}

fn may_have_signed(key: &Jwk, header: &Header) -> bool {
    key.common.key_id.as_ref().zip(header.kid.as_ref()).is_none_or(|(own, named)| own == named)
        && key.common.key_algorithm.is_none_or(|own| own == KeyAlgorithm::from(header.alg))
}

async fn get(url: &Url) -> Result<json::Object, BoxError> {
    let request = http::client(url).build()?.get(url.clone()).timeout(limits::ISSUER_PATIENCE);
    let body = http::send(request, &format!("`{url}`"), limits::ISSUER_REPLY_BYTES).await?;
    Ok(serde_json::from_slice(body.strip_prefix(b"\xef\xbb\xbf").unwrap_or(&body))?)
}
