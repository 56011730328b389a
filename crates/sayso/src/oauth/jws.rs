//! Signing and verifying with the organization's ES256 keys.

use jsonwebtoken::crypto::{CryptoProvider, aws_lc};
use jsonwebtoken::jwk::{Jwk, PublicKeyUse};
use jsonwebtoken::{Algorithm, DecodingKey, EncodingKey, Header, Validation};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::key::{KeyUse, StoredKey};
use crate::state::State;
use crate::{Caller, Error, Result, Sayso};

/// The user that the audit log names when a request with no credential makes the first key.
const ACTOR: &str = "(discovery)";

impl Caller {
    /// A compact JWS. Each kind of statement has a `typ` of its own, so that none passes for another.
    pub(crate) async fn sign_jws(&self, typ: &str, claims: &impl Serialize) -> Result<String> {
        let key = self.signing_key(KeyUse::Tokens).await?;
        let header =
            Header { typ: Some(typ.into()), kid: Some(key.info.id), ..Header::new(Algorithm::ES256) };
        jsonwebtoken::encode(&header, claims, &EncodingKey::from_ec_der(&key.secret)).map_err(unusable)
    }
}

impl State {
    /// The key's id and the claims, if one of the organization's keys signed this with that `typ`.
    /// No claim is checked, not even `exp`.
    pub(crate) fn verify_jws<T: DeserializeOwned>(&self, typ: &str, jws: &str) -> Option<(String, T)> {
        let header =
            jsonwebtoken::decode_header(jws).ok().filter(|header| header.typ.as_deref() == Some(typ))?;
        let key = self.credentials.keys.get(&header.kid?).filter(|key| key.info.purpose == KeyUse::Tokens)?;
        let public = DecodingKey::from_jwk(&public_half(key).ok()?).ok()?;
        let verified = jsonwebtoken::decode(jws, &public, &signature_only(Algorithm::ES256)).ok()?;
        Some((key.info.id.clone(), verified.claims))
    }
}

impl Sayso {
    /// The JWK set that verifies this organization's access tokens.
    pub async fn jwks(&self) -> Result<Value> {
        let caller = self.user(ACTOR);
        caller.require_standing()?;
        let keys = caller.keys_for(KeyUse::Tokens).await?;
        Ok(json!({"keys": keys.iter().map(public_half).collect::<Result<Vec<_>>>()?}))
    }
}

/// The library panics if a program's dependencies turn on both of its providers, and nobody has chosen.
pub(crate) fn choose_cryptography() {
    if CryptoProvider::try_get_default().is_none() {
        _ = aws_lc::DEFAULT_PROVIDER.install_default();
    }
}

/// The library would check times against the system's clock, and not the one that sayso was given.
pub(super) fn signature_only(algorithm: Algorithm) -> Validation {
    let mut validation = Validation::new(algorithm);
    (validation.validate_exp, validation.validate_aud) = (false, false);
    validation.required_spec_claims.clear();
    validation
}

fn public_half(key: &StoredKey) -> Result<Jwk> {
    let mut jwk =
        Jwk::from_encoding_key(&EncodingKey::from_ec_der(&key.secret), Algorithm::ES256).map_err(unusable)?;
    (jwk.common.key_id, jwk.common.public_key_use) =
        (Some(key.info.id.clone()), Some(PublicKeyUse::Signature));
    Ok(jwk)
}

fn unusable(cause: jsonwebtoken::errors::Error) -> Error {
    Error::unavailable("the signing key cannot be used", cause)
}
