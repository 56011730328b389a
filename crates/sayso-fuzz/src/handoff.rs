//! Handoffs: one signature is good for one set of claims.

use std::sync::LazyLock;

use async_trait::async_trait;
use sayso::handoff::{Claims, Envelope, Issuers, KeyRing, Signed, SigningKey, Verifier};
use sayso::{BoxError, Caller, Code, Sayso};
use serde_json::Value;

use crate::block_on;

const GENUINE: &str = include_str!("../seeds/handoff/genuine");

/// Notes whether the key signed it, and says no, so that no nonce is used up.
struct Witness {
    ring: KeyRing,
    signed: std::sync::OnceLock<bool>,
}

#[async_trait]
impl Verifier for Witness {
    async fn verify(&self, signed: &Signed<'_>) -> Result<bool, BoxError> {
        self.signed.set(self.ring.verify(signed).await?).unwrap();
        Ok(false)
    }
}

pub(crate) fn envelope(bytes: &[u8]) {
    static RECEIVER: LazyLock<Caller> =
        LazyLock::new(|| block_on(Sayso::builder().clock(|| 1_000).build()).unwrap().agent("receiver"));
    let Ok(envelope) = serde_json::from_slice::<Envelope>(bytes) else { return };
    let mut ring = KeyRing::new();
    ring.trust(SigningKey::hs256("k", &[7; 32]).unwrap().verifying_key(), Issuers::Any).unwrap();
    let witness = Witness { ring, signed: std::sync::OnceLock::new() };

    let refusal = block_on(RECEIVER.accept_handoff(&envelope, "mail", &witness)).unwrap_err();
    assert_ne!(refusal.code(), Code::Unavailable);
    let Some(&signed) = witness.signed.get() else {
        return assert_ne!(bytes, GENUINE.as_bytes(), "{refusal}");
    };
    let claims = |claims: &Value| serde_json::from_value::<Claims>(claims.clone()).unwrap();
    let stated = claims(&envelope.claims.clone().into());
    let covered = claims(&serde_json::from_str::<Value>(&envelope.signed_text().unwrap()).unwrap()["claims"]);
    // Canonical JSON writes `1.0` as `1`, which only a claim that sayso does not know can hold.
    assert!(covered.other.keys().eq(stated.other.keys()));
    assert_eq!(Claims { other: stated.other.clone(), ..covered }, stated);

    let genuine: Envelope = serde_json::from_str(GENUINE).unwrap();
    assert_eq!(signed, envelope == genuine);
}
