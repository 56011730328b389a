//! Keys held in memory, and their JWK form (RFC 7517, 7518 and 8037).

use std::fmt;

use async_trait::async_trait;
use aws_lc_rs::hmac::{self, HMAC_SHA256};
use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::signature::{
    ECDSA_P256_SHA256_FIXED, ECDSA_P256_SHA256_FIXED_SIGNING, ED25519, EcdsaKeyPair, Ed25519KeyPair, KeyPair,
    ParsedPublicKey, UnparsedPublicKey,
};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde_json::{Value, json};

use super::{Algorithm, Signer};
use crate::{BoxError, Code, Error, Result};

/// RFC 7518 section 3.2: no shorter than the hash.
const SHORTEST_SECRET: usize = 32;
/// Of an Ed25519 public key, and of each coordinate of a P-256 one.
const COORDINATE: usize = 32;
/// SEC 1: the first byte of a point with both its coordinates.
const UNCOMPRESSED: u8 = 4;

/// A [`Signer`] whose key is in memory.
pub struct SigningKey {
    id: String,
    private: Private,
}

enum Private {
    Hs256(Box<hmac::Key>),
    EdDsa(Ed25519KeyPair),
    Es256(EcdsaKeyPair),
}

/// A key to verify with, which has just one algorithm.
#[derive(Clone)]
pub struct VerifyingKey {
    id: String,
    public: Public,
}

#[derive(Clone)]
enum Public {
    Hs256(Box<hmac::Key>),
    EdDsa(Vec<u8>),
    Es256(Vec<u8>),
}

impl SigningKey {
    /// From a shared secret of 32 bytes or more.
    pub fn hs256(id: &str, secret: &[u8]) -> Result<Self> {
        Ok(Self { id: id.into(), private: Private::Hs256(shared(secret)?) })
    }

    /// From an Ed25519 seed, which must be random.
    pub fn ed25519(id: &str, seed: &[u8; 32]) -> Result<Self> {
        let pair = Ed25519KeyPair::from_seed_unchecked(seed).map_err(|_| unusable(id))?;
        Ok(Self { id: id.into(), private: Private::EdDsa(pair) })
    }

    /// From a private JWK with a `kid`: `oct`, `OKP` on Ed25519, or `EC` on P-256.
    pub fn from_jwk(jwk: &Value) -> Result<Self> {
        let VerifyingKey { id, public } = VerifyingKey::from_jwk(jwk)?;
        let private = match public {
            Public::Hs256(key) => Ok(Private::Hs256(key)),
            Public::EdDsa(public) => {
                Ed25519KeyPair::from_seed_and_public_key(&bytes(jwk, "d")?, &public).map(Private::EdDsa)
            }
            Public::Es256(public) => {
                let (algorithm, private) = (&ECDSA_P256_SHA256_FIXED_SIGNING, bytes(jwk, "d")?);
                EcdsaKeyPair::from_private_key_and_public_key(algorithm, &private, &public)
                    .map(Private::Es256)
            }
        };
        Ok(Self { private: private.map_err(|_| unusable(&id))?, id })
    }

    /// The key that verifies what this one signs.
    pub fn verifying_key(&self) -> VerifyingKey {
        let public = match &self.private {
            Private::Hs256(key) => Public::Hs256(key.clone()),
            Private::EdDsa(pair) => Public::EdDsa(pair.public_key().as_ref().into()),
            Private::Es256(pair) => Public::Es256(pair.public_key().as_ref().into()),
        };
        VerifyingKey { id: self.id.clone(), public }
    }
}

#[async_trait]
impl Signer for SigningKey {
    fn algorithm(&self) -> Algorithm {
        match self.private {
            Private::Hs256(_) => Algorithm::Hs256,
            Private::EdDsa(_) => Algorithm::EdDsa,
            Private::Es256(_) => Algorithm::Es256,
        }
    }

    fn key_id(&self) -> &str {
        &self.id
    }

    async fn sign(&self, payload: &[u8]) -> Result<Vec<u8>, BoxError> {
        Ok(match &self.private {
            Private::Hs256(key) => hmac::sign(key, payload).as_ref().into(),
            Private::EdDsa(pair) => pair.try_sign(payload)?.as_ref().into(),
            Private::Es256(pair) => pair.sign(&SystemRandom::new(), payload)?.as_ref().into(),
        })
    }
}

impl VerifyingKey {
    /// From a JWK with a `kid`: `oct` of 32 bytes or more, `OKP` on Ed25519, or `EC` on P-256.
    pub fn from_jwk(jwk: &Value) -> Result<Self> {
        let text = |name| jwk.get(name).and_then(Value::as_str);
        let id =
            text("kid").filter(|id| !id.is_empty()).ok_or_else(|| Error::invalid("a key has no `kid`"))?;
        let coordinate = |name| Some(bytes(jwk, name).ok()?).filter(|bytes| bytes.len() == COORDINATE);
        let public = match (text("kty"), text("crv")) {
            (Some("oct"), None) => Some(Public::Hs256(shared(&bytes(jwk, "k")?)?)),
            (Some("OKP"), Some("Ed25519")) => coordinate("x").map(Public::EdDsa),
            (Some("EC"), Some("P-256")) => (coordinate("x").zip(coordinate("y")))
                .map(|(x, y)| [vec![UNCOMPRESSED], x, y].concat())
                .filter(|point| ParsedPublicKey::new(&ECDSA_P256_SHA256_FIXED, point).is_ok())
                .map(Public::Es256),
            _ => {
                let message = format!("the key `{id}` is not `oct`, `OKP` on Ed25519 or `EC` on P-256");
                return Err(Error::new(Code::UnsupportedAlgorithm, message));
            }
        };
        let key = Self { id: id.into(), public: public.ok_or_else(|| unusable(id))? };
        match key.algorithm().name() {
            // RFC 9864 gives EdDSA on this curve a name of its own.
            own if text("alg").is_none_or(|alg| alg == own || (alg, own) == ("Ed25519", "EdDSA")) => Ok(key),
            own => Err(Error::new(Code::UnsupportedAlgorithm, format!("the key `{id}` can only be `{own}`"))),
        }
    }

    /// Its JWK. A shared secret is not for publishing, and gives `None`.
    pub fn to_jwk(&self) -> Option<Value> {
        let (id, algorithm) = (&self.id, self.algorithm().name());
        let text = |bytes: &[u8]| BASE64_URL_SAFE_NO_PAD.encode(bytes);
        match &self.public {
            Public::Hs256(_) => None,
            Public::EdDsa(x) => {
                Some(json!({"kid": id, "alg": algorithm, "kty": "OKP", "crv": "Ed25519", "x": text(x)}))
            }
            Public::Es256(point) => {
                let (x, y) = point.get(1..)?.split_at_checked(COORDINATE)?;
                Some(
                    json!({"kid": id, "alg": algorithm, "kty": "EC", "crv": "P-256", "x": text(x), "y": text(y)}),
                )
            }
        }
    }

    /// What envelopes know it as.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// The one algorithm that it verifies.
    pub fn algorithm(&self) -> Algorithm {
        match self.public {
            Public::Hs256(_) => Algorithm::Hs256,
            Public::EdDsa(_) => Algorithm::EdDsa,
            Public::Es256(_) => Algorithm::Es256,
        }
    }

    pub(super) fn has_signed(&self, payload: &[u8], signature: &[u8]) -> bool {
        let verified = match &self.public {
            Public::Hs256(key) => hmac::verify(key, payload, signature),
            Public::EdDsa(key) => UnparsedPublicKey::new(&ED25519, key).verify(payload, signature),
            Public::Es256(key) => {
                UnparsedPublicKey::new(&ECDSA_P256_SHA256_FIXED, key).verify(payload, signature)
            }
        };
        verified.is_ok()
    }
}

impl fmt::Debug for SigningKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "SigningKey({} {})", self.algorithm().name(), self.id)
    }
}

impl fmt::Debug for VerifyingKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "VerifyingKey({} {})", self.algorithm().name(), self.id)
    }
}

fn shared(secret: &[u8]) -> Result<Box<hmac::Key>> {
    if secret.len() < SHORTEST_SECRET {
        return Err(Error::new(Code::WeakKey, format!("an HS256 key needs {SHORTEST_SECRET} bytes or more")));
    }
    Ok(Box::new(hmac::Key::new(HMAC_SHA256, secret)))
}

fn bytes(jwk: &Value, name: &str) -> Result<Vec<u8>> {
    let decoded = jwk.get(name).and_then(|text| BASE64_URL_SAFE_NO_PAD.decode(text.as_str()?).ok());
    decoded.ok_or_else(|| Error::invalid(format!("a key's `{name}` is missing, or is not base64url")))
}

fn unusable(id: &str) -> Error {
    Error::invalid(format!("the key `{id}` is not a valid key of its curve"))
}
