//! Signing a handoff under a delegation grant.

use sayso_policy::Subject;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use uuid::Uuid;

use super::usage::{Use, UseKind};
use super::{Claims, Envelope, Signer, SigningKey, VERSION, VerifyingKey};
use crate::caller::{Scope, forbidden};
use crate::key::{KeyUse, Seed, StoredKey};
use crate::store::StoreError;
use crate::{Caller, Code, Error, Millis, Money, Result, digest};

/// How the id of an organization's own key starts.
pub(super) const OWN_KEY: &str = "sayso-";

/// The [`Claims`] that an agent asks to sign. What is optional here is filled in.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct HandoffRequest {
    /// The grant to sign under. It must be live, and from a user.
    pub delegation_id: String,
    /// The service that it is for.
    pub audience: String,
    /// The agent that takes the task.
    pub subject_agent_id: String,
    /// One of the grant's scopes.
    pub action: String,
    /// What [`digest::of`] gives for the action's input.
    pub input_digest: String,
    /// Some of the grant's scopes.
    pub scopes: Vec<String>,
    /// No later than the grant's, and within 24 hours.
    pub expires_at: Millis,
    /// No more than the grant's. With none, the subject may not spend.
    pub spend_limit: Option<Money>,
    /// The action that led to it.
    pub parent_action_id: Option<String>,
    /// For a next hop, the claims of the handoff that the issuer accepted. They can only narrow what
    /// the grant allows, so they need no proof.
    pub parent: Option<Claims>,
    /// `hand_` and a random UUID by default.
    pub handoff_id: Option<String>,
    /// Random by default.
    pub nonce: Option<String>,
    /// Now by default.
    pub issued_at: Option<Millis>,
    /// It can only be the caller.
    pub issuer_agent_id: Option<String>,
    /// It can only be the grant's user.
    pub user_id: Option<String>,
    /// It can only be [`VERSION`].
    pub version: Option<String>,
}

impl Caller {
    /// Signs a handoff with the organization's own key. For the issuing agent.
    ///
    /// The caller holds the grant, or gave it to the handoff's subject. The claims stay inside it.
    pub async fn sign_handoff(&self, request: HandoffRequest) -> Result<Envelope> {
        let claims = self.claims(request)?;
        self.sign(&claims, &signer(&self.signing_key(KeyUse::Handoffs).await?)?).await
    }

    /// As [`Caller::sign_handoff`], with a key of the host's.
    pub async fn sign_handoff_with(&self, request: HandoffRequest, signer: &dyn Signer) -> Result<Envelope> {
        self.sign(&self.claims(request)?, signer).await
    }

    async fn sign(&self, claims: &Claims, signer: &dyn Signer) -> Result<Envelope> {
        let signing = Use { claims, key_id: signer.key_id(), kind: UseKind::Sign };
        // Before the signer sees the claims, and again in the commit. Only then does the envelope leave.
        signing.check(self, &self.org.state())?;
        let envelope = Envelope::dangerously_sign(claims, signer).await?;
        signing.commit(self).await?;
        Ok(envelope)
    }

    fn claims(&self, request: HandoffRequest) -> Result<Claims> {
        let (state, now) = (self.org.state(), self.now());
        self.admit(&state, Scope::Request)?;
        let issuer = match self.subject() {
            Subject::Agent(id) if request.issuer_agent_id.as_ref().is_none_or(|named| named == id) => id,
            _ => return Err(forbidden("only the issuing agent signs a handoff, with its own credential")),
        };
        let Some(user) =
            state.chain(&request.delegation_id, now)?.last().and_then(|grant| grant.user_id.clone())
        else {
            return Err(Error::new(Code::DelegationMismatch, "a handoff needs a grant that is from a user"));
        };
        let claims = Claims {
            version: request.version.unwrap_or_else(|| VERSION.into()),
            handoff_id: request.handoff_id.unwrap_or_else(|| format!("hand_{}", Uuid::new_v4())),
            nonce: request.nonce.unwrap_or_else(|| Uuid::new_v4().to_string()),
            audience: request.audience,
            issuer_agent_id: issuer.into(),
            subject_agent_id: request.subject_agent_id,
            user_id: request.user_id.unwrap_or(user),
            delegation_id: request.delegation_id,
            action: request.action,
            input_digest: request.input_digest,
            scopes: request.scopes,
            issued_at: request.issued_at.unwrap_or(now),
            expires_at: request.expires_at,
            parent_action_id: request.parent_action_id,
            spend_limit: request.spend_limit,
            other: Default::default(),
        };
        claims.check()?;
        request.parent.iter().try_for_each(|parent| claims.check_narrows(parent))?;
        Ok(claims)
    }

    /// The public halves of the organization's own keys: the one that signs, then those that it replaced.
    pub async fn handoff_keys(&self) -> Result<Vec<VerifyingKey>> {
        self.require_standing()?;
        self.keys_of_handoffs().await
    }

    pub(super) async fn keys_of_handoffs(&self) -> Result<Vec<VerifyingKey>> {
        self.keys_for(KeyUse::Handoffs).await?.iter().map(|key| Ok(signer(key)?.verifying_key())).collect()
    }
}

fn signer(key: &StoredKey) -> Result<SigningKey> {
    let seed = Seed::try_from(&*key.secret).map_err(StoreError::failed)?;
    SigningKey::ed25519(&key.info.id, &seed)
}

/// It is made of the key's public half, so no two organizations' keys share one.
pub(crate) fn own_key_id(seed: &Seed) -> Result<String> {
    let public = SigningKey::ed25519(OWN_KEY, seed)?.verifying_key().to_jwk().unwrap_or(Value::Null);
    let fingerprint: String = digest::of(&json!(public.get("x")))?.chars().take(32).collect();
    Ok(format!("{OWN_KEY}{fingerprint}"))
}
