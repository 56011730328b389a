//! Accepting a handoff, once.

use super::sign::OWN_KEY;
use super::usage::{Use, UseKind};
use super::{Claims, Envelope, Issuers, KeyRing, Verifier};
use crate::caller::Scope;
use crate::{Caller, Result};

impl Caller {
    /// Verifies a handoff for `audience`, and uses up its nonce on every node. One that is refused
    /// uses up nothing.
    ///
    /// The organization's own key is always trusted, and `others` is asked about any other. A killed
    /// issuer or subject refuses it, as does a grant of this organization's that is dead or narrower.
    pub async fn accept_handoff(
        &self,
        envelope: &Envelope,
        audience: &str,
        others: &dyn Verifier,
    ) -> Result<Claims> {
        self.admit(&self.org.state(), Scope::Execute)?;
        let own = self.own_ring(&envelope.key_id).await?;
        let (verifier, kind): (&dyn Verifier, _) = match &own {
            Some(own) => (own, UseKind::AcceptOwn),
            None => (others, UseKind::Accept),
        };
        let claims = envelope.open(audience, self.now(), verifier).await?;
        Use { claims: &claims, key_id: &envelope.key_id, kind }.commit(self).await?;
        Ok(claims)
    }

    /// A ring of the organization's own key, if that is the one with this id.
    async fn own_ring(&self, key_id: &str) -> Result<Option<KeyRing>> {
        if !key_id.starts_with(OWN_KEY) {
            return Ok(None);
        }
        let mut ring = KeyRing::new();
        let own = self.keys_of_handoffs().await?.into_iter().find(|key| key.id() == key_id);
        own.map(|own| ring.trust(own, Issuers::Any).map(|()| ring)).transpose()
    }
}
