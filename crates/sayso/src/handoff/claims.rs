//! What a handoff says, and the rules that need nothing but that.

use sayso_policy::json;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::clock::after;
use crate::{Code, Error, Millis, Money, Result, digest, limits};

/// The only version of the claims.
pub const VERSION: &str = "absolute.agent-handoff/1";

/// What a handoff says.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "HandoffClaims")]
pub struct Claims {
    /// [`VERSION`].
    pub version: String,
    /// Names it in the audit log.
    pub handoff_id: String,
    /// An organization accepts each nonce once.
    pub nonce: String,
    /// The service that it is for.
    pub audience: String,
    /// The agent that hands the task on.
    pub issuer_agent_id: String,
    /// The agent that takes it.
    pub subject_agent_id: String,
    /// The user whom both act for.
    pub user_id: String,
    /// The grant that the issuer acts under.
    pub delegation_id: String,
    /// The name of the action to take.
    pub action: String,
    /// The digest of that action's input. The receiver compares it with the input that it is given.
    pub input_digest: String,
    /// What the subject may do.
    pub scopes: Vec<String>,
    /// When it was signed.
    pub issued_at: Millis,
    /// It must be accepted before this.
    pub expires_at: Millis,
    /// The action that led to it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parent_action_id: Option<String>,
    /// The most that the subject may spend. With none, it may not spend.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub spend_limit: Option<Money>,
    /// Claims that sayso does not know. The signature covers them too.
    #[serde(flatten)]
    pub other: json::Object,
}

impl Claims {
    /// Fails with `escalation` unless these claims are a next hop of `parent` that widens nothing.
    pub fn check_narrows(&self, parent: &Self) -> Result<()> {
        let rules = [
            (self.issuer_agent_id == parent.subject_agent_id, "be issued by the parent's subject"),
            (self.user_id == parent.user_id, "be for the parent's user"),
            (self.expires_at <= parent.expires_at, "expire no later than its parent"),
            (self.has_scopes_within(&parent.scopes), "have no scope that its parent lacks"),
            (
                self.action == parent.action || parent.scopes.contains(&self.action),
                "have the parent's action, or one among its scopes",
            ),
            (
                self.spend_limit.is_some() == parent.spend_limit.is_some()
                    && self.spends_within(parent.spend_limit.as_ref()),
                "have a `spendLimit` just if its parent has, in the same currency and no higher",
            ),
        ];
        escalation("a hop", rules)
    }

    pub(super) fn has_scopes_within(&self, scopes: &[String]) -> bool {
        self.scopes.iter().all(|scope| scopes.contains(scope))
    }

    pub(super) fn spends_within(&self, ceiling: Option<&Money>) -> bool {
        self.spend_limit.as_ref().is_none_or(|own| ceiling.is_some_and(|most| own.fits_in(most)))
    }

    /// Checks their form.
    pub(super) fn check(&self) -> Result<()> {
        check_version(Some(&self.version))?;
        let texts = [
            ("handoffId", &self.handoff_id),
            ("nonce", &self.nonce),
            ("audience", &self.audience),
            ("issuerAgentId", &self.issuer_agent_id),
            ("subjectAgentId", &self.subject_agent_id),
            ("userId", &self.user_id),
            ("delegationId", &self.delegation_id),
            ("action", &self.action),
        ];
        let more = self.scopes.iter().map(|scope| ("scopes", scope));
        let more = more.chain(self.parent_action_id.iter().map(|id| ("parentActionId", id)));
        let mut texts = texts.into_iter().chain(more);
        if let Some((name, _)) = texts.find(|(_, text)| !(1..=limits::ID_BYTES).contains(&text.len())) {
            return Err(Error::invalid(format!("`{name}` takes text of 1 to {} bytes", limits::ID_BYTES)));
        }
        if self.scopes.len() > limits::LIST_ITEMS {
            return Err(Error::invalid(format!("`scopes` has up to {} names", limits::LIST_ITEMS)));
        }
        if !digest::is_digest(&self.input_digest) {
            return Err(Error::invalid("`inputDigest` is not a SHA-256 digest in lower-case hex"));
        }
        if self.expires_at > after(self.issued_at, limits::LONGEST_HANDOFF) {
            return Err(Error::invalid("`expiresAt` is more than 24 hours after `issuedAt`"));
        }
        Ok(self.spend_limit.iter().try_for_each(|limit| limit.check("spendLimit"))?)
    }

    pub(super) fn check_live(&self, now: Millis) -> Result<()> {
        if self.expires_at <= now {
            Err(Error::new(Code::HandoffExpired, "the handoff has expired"))
        } else if self.issued_at > after(now, limits::HANDOFF_SKEW) {
            Err(Error::new(Code::HandoffNotYetValid, "the handoff's `issuedAt` is in the future"))
        } else {
            Ok(())
        }
    }
}

pub(super) fn check_version(version: Option<&str>) -> Result<()> {
    let unsupported = || Error::new(Code::UnsupportedVersion, format!("`version` is not `{VERSION}`"));
    (version == Some(VERSION)).then_some(()).ok_or_else(unsupported)
}

/// Refuses with the first rule that does not hold.
pub(super) fn escalation<const N: usize>(what: &str, rules: [(bool, &str); N]) -> Result<()> {
    let broken = rules.into_iter().find(|(holds, _)| !holds);
    broken.map_or(Ok(()), |(_, rule)| Err(Error::new(Code::Escalation, format!("{what} must {rule}"))))
}
