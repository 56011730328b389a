//! The envelope, its signed bytes, and the seams for whatever holds the keys.

use std::str::FromStr;

use async_trait::async_trait;
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use sayso_policy::json;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::claims::{Claims, check_version};
use crate::{BoxError, Code, Error, Millis, Result, digest, limits};

/// A handoff as it travels. Nothing in it is to be believed until it has been accepted.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Envelope {
    /// The name of an [`Algorithm`]. The signature does not cover it, so a verifier pins it to the key.
    pub algorithm: String,
    /// As they were received, since the signature covers those that sayso does not know.
    #[serde(deserialize_with = "json::object")]
    pub claims: json::Object,
    /// Which key signed it.
    pub key_id: String,
    /// In base64url with no padding.
    pub signature: String,
}

/// A way to sign, as JOSE names and encodes it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Algorithm {
    /// HMAC with SHA-256. Whoever can verify can also sign.
    Hs256,
    /// Ed25519.
    EdDsa,
    /// ECDSA on P-256 with SHA-256. A signature is the 64 bytes of `r` and `s`, not DER.
    Es256,
}

/// Signs handoffs. The key may stay in a KMS.
#[async_trait]
pub trait Signer: Send + Sync {
    /// How it signs.
    fn algorithm(&self) -> Algorithm;

    /// What verifiers know the key as.
    fn key_id(&self) -> &str;

    /// The raw signature of `payload`.
    async fn sign(&self, payload: &[u8]) -> Result<Vec<u8>, BoxError>;
}

/// Says whether a signature is good. [`KeyRing`](super::KeyRing) is one.
#[async_trait]
pub trait Verifier: Send + Sync {
    /// Yes only if the key is known, is of this algorithm, may sign for this issuer, and signed this.
    async fn verify(&self, signed: &Signed<'_>) -> Result<bool, BoxError>;
}

/// What a [`Verifier`] is asked about. Its sender chose all of it.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Signed<'a> {
    /// The algorithm that the envelope names.
    pub algorithm: Algorithm,
    /// The key that it names.
    pub key_id: &'a str,
    /// The agent that its claims name as their issuer.
    pub issuer: &'a str,
    /// The signed bytes.
    pub payload: &'a [u8],
    /// The raw signature.
    pub signature: &'a [u8],
}

impl Algorithm {
    /// `HS256`, `EdDSA` or `ES256`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Hs256 => "HS256",
            Self::EdDsa => "EdDSA",
            Self::Es256 => "ES256",
        }
    }
}

impl FromStr for Algorithm {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let known = [Self::Hs256, Self::EdDsa, Self::Es256].into_iter().find(|known| known.name() == name);
        known.ok_or_else(|| {
            Error::new(Code::UnsupportedAlgorithm, "the algorithm is not `HS256`, `EdDSA` or `ES256`")
        })
    }
}

impl Envelope {
    /// Signs any well-formed claims: no grant or kill switch is checked, and nothing is audited.
    /// [`Caller::sign_handoff`](crate::Caller::sign_handoff) does all that.
    pub async fn dangerously_sign(claims: &Claims, signer: &dyn Signer) -> Result<Self> {
        claims.check()?;
        let mut envelope = Self {
            algorithm: signer.algorithm().name().into(),
            claims: serde_json::from_value(json!(claims)).map_err(digest::not_json)?,
            key_id: signer.key_id().into(),
            signature: String::new(),
        };
        let signature = signer.sign(envelope.signed_text()?.as_bytes()).await;
        let signature = signature.map_err(|cause| Error::unavailable("the signer failed", cause))?;
        envelope.signature = BASE64_URL_SAFE_NO_PAD.encode(signature);
        Ok(envelope)
    }

    /// The text that the signature is of: the canonical form of `{claims, keyId}`.
    pub fn signed_text(&self) -> Result<String> {
        if !(1..=limits::ID_BYTES).contains(&self.key_id.len()) {
            return Err(Error::invalid(format!("`keyId` takes text of 1 to {} bytes", limits::ID_BYTES)));
        }
        let text = digest::canonical(&json!({"claims": self.claims, "keyId": self.key_id}))?;
        if text.len() > limits::HANDOFF_BYTES {
            return Err(Error::invalid(format!(
                "the claims are larger than {} bytes",
                limits::HANDOFF_BYTES
            )));
        }
        Ok(text)
    }

    /// Every check that needs no state.
    pub(super) async fn open(&self, audience: &str, now: Millis, verifier: &dyn Verifier) -> Result<Claims> {
        let algorithm = self.algorithm.parse()?;
        check_version(self.claims.get("version").and_then(Value::as_str))?;
        let payload = self.signed_text()?;
        let claims = Claims::deserialize(&self.claims);
        let claims = claims.map_err(|error| Error::invalid(format!("the claims are malformed: {error}")))?;
        claims.check()?;
        if claims.audience != audience {
            return Err(Error::new(Code::AudienceMismatch, "the handoff is for another audience"));
        }
        claims.check_live(now)?;

        // One message for every cause, so that a sender learns nothing of which keys are trusted.
        let bad = || Error::new(Code::BadSignature, "no key that is trusted for the issuer signed this");
        let signature = BASE64_URL_SAFE_NO_PAD.decode(&self.signature).map_err(|_| bad())?;
        let (key_id, issuer) = (&self.key_id, &claims.issuer_agent_id);
        let signed = Signed { algorithm, key_id, issuer, payload: payload.as_bytes(), signature: &signature };
        let good = verifier.verify(&signed).await;
        let good = good.map_err(|cause| Error::unavailable("the verifier failed", cause))?;
        good.then_some(claims).ok_or_else(bad)
    }
}
