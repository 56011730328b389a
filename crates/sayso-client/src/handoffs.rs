//! Handoffs.

use sayso::handoff::{Claims, Envelope, HandoffRequest};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{Client, Result};

impl Client {
    /// See [`sayso::Caller::sign_handoff`].
    pub async fn sign_handoff(&self, request: &HandoffRequest) -> Result<Envelope> {
        self.post(&["handoffs"], request).await
    }

    /// See [`sayso::Caller::accept_handoff`]. It succeeds once for each envelope.
    pub async fn accept_handoff(&self, envelope: &Envelope, audience: &str) -> Result<Claims> {
        self.post(&["handoffs", "verify"], &json!({"envelope": envelope, "audience": audience})).await
    }

    /// The JWKs that verify what the organization signs. See [`sayso::Caller::handoff_keys`].
    pub async fn handoff_keys(&self) -> Result<Vec<Value>> {
        #[derive(Deserialize)]
        struct Set {
            keys: Vec<Value>,
        }
        self.get(&["handoffs", "keys"], &()).await.map(|Set { keys }| keys)
    }
}
