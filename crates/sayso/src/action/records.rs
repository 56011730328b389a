//! What happens to an action: decisions, verdicts, the lease and the receipt.

use std::fmt;

use sayso_policy::{Outcome, json};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Action, Money};
use crate::Millis;

/// Where an action stands, and everything that has happened to it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ActionState {
    /// In one word.
    pub status: Status,
    /// The action, with its input.
    pub action: Action,
    /// What approvals and leases are bound to.
    pub binding_digest: String,
    /// The latest decision.
    pub decision: Decision,
    /// While it is pending, when it stops waiting.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub waits_until: Option<Millis>,
    /// The people who have approved so far.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub votes: Vec<Vote>,
    /// What reviewers of a JIT request wrote for one another. Its agent never sees this.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
    /// The verdict, if it is yes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub approval: Option<Approval>,
    /// The verdict, if it is no.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rejection: Option<Rejection>,
    /// The latest lease.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lease: Option<Lease>,
    /// Written with the consume, so that a crash during the effect leaves a trace.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub started: Option<Started>,
    /// How it ended.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub receipt: Option<Receipt>,
}

impl ActionState {
    /// The action's id.
    pub fn id(&self) -> &str {
        &self.action.action_id
    }
}

/// Where an action stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "ActionStatus")]
pub enum Status {
    /// The policy does not allow it, and no approval would change that.
    Denied,
    /// It waits for people.
    Pending,
    /// A person said no.
    Rejected,
    /// It, its wait or its approval ran out before it ran.
    Expired,
    /// It may be leased. A record of another kind is approved, and that still counts.
    Ready,
    /// Its lease is consumed, and its receipt is awaited.
    Running,
    /// It ran, and worked.
    Succeeded,
    /// It ran, and did not work.
    Failed,
    /// Its lease is consumed, and no receipt came in time. The effect may or may not have happened.
    Unknown,
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// What the policy said of an action at one moment. An allow is not yet leave to run: the consume is.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Decision {
    /// Allow or deny.
    #[serde(flatten)]
    pub kind: DecisionKind,
    /// `decision_` and a random UUID.
    pub decision_id: String,
    /// When it was made.
    pub evaluated_at: Millis,
    /// No lease issued on it outlasts this.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expires_at: Option<Millis>,
    /// For admins only.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub metadata: Option<DecisionMetadata>,
}

/// Allow or deny.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum DecisionKind {
    /// The action may be leased.
    Allow,
    /// It may not, at least not yet.
    Deny {
        /// A code, such as `default_deny`, `policy_denied` or `approval_required`.
        reason: String,
        /// For the agent or its user to read.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        message: Option<String>,
        /// Whether meeting the prerequisites would turn it into an allow.
        requestable: bool,
        /// What is still needed.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        prerequisites: Vec<Prerequisite>,
    },
}

impl Decision {
    /// Whether it is an allow.
    pub fn is_allow(&self) -> bool {
        self.kind == DecisionKind::Allow
    }

    /// Whether it is a deny that people can lift.
    pub fn is_requestable(&self) -> bool {
        matches!(self.kind, DecisionKind::Deny { requestable: true, .. })
    }

    /// Allow, ask or deny.
    pub fn outcome(&self) -> Outcome {
        match self.kind {
            DecisionKind::Allow => Outcome::Allow,
            DecisionKind::Deny { requestable: true, .. } => Outcome::Ask,
            DecisionKind::Deny { .. } => Outcome::Deny,
        }
    }

    /// A deny's reason.
    pub fn reason(&self) -> Option<&str> {
        if let DecisionKind::Deny { reason, .. } = &self.kind { Some(reason) } else { None }
    }

    /// A deny's message, or else its reason.
    pub fn message(&self) -> Option<&str> {
        if let DecisionKind::Deny { message: Some(message), .. } = &self.kind {
            Some(message)
        } else {
            self.reason()
        }
    }
}

/// How a decision was reached.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct DecisionMetadata {
    /// The policies that decided, each with the cause if it could not be evaluated.
    pub rules: Vec<String>,
    /// The context of a remote server's answer. It may hold a token, and stays out of the audit log.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub context: Option<json::Object>,
}

/// An approval that an action needs.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Prerequisite {
    /// `approval`, or `consent` when only one user can give it.
    pub kind: String,
    /// Tells it from the decision's other prerequisites.
    pub prerequisite_id: String,
    /// The policy's `message`.
    pub title: String,
    /// How many different people it takes.
    pub quorum: u32,
    /// What a remote server says of it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    /// A remote server's `access_request`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub metadata: Option<json::Object>,
}

/// One person's yes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Vote {
    /// The user's id.
    pub by: String,
    /// When they gave it.
    pub at: Millis,
    /// The end that they set, if they set one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub until: Option<Millis>,
}

/// The verdict yes. The policy is still asked again at the lease and at the consume.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Approval {
    /// `apr_` and a random UUID.
    pub approval_id: String,
    /// The action approved.
    pub action_id: String,
    /// Exactly what was approved.
    pub binding_digest: String,
    /// The user whose vote completed it.
    pub approved_by: String,
    /// When that was.
    pub approved_at: Millis,
    /// The action must be consumed before this.
    pub approved_until: Millis,
    /// For a policy to read.
    #[serde(default, deserialize_with = "json::optional", skip_serializing_if = "Option::is_none")]
    pub conditions: Option<Value>,
    /// For a policy to read.
    #[serde(default, deserialize_with = "json::optional", skip_serializing_if = "Option::is_none")]
    pub state: Option<Value>,
}

/// The verdict no, which is final.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Rejection {
    /// `rej_` and a random UUID.
    pub rejection_id: String,
    /// The action rejected.
    pub action_id: String,
    /// Exactly what was rejected.
    pub binding_digest: String,
    /// The user's id.
    pub rejected_by: String,
    /// When that was.
    pub rejected_at: Millis,
    /// Told to the agent.
    pub reason: String,
}

/// The right to consume an action, once. Its id is no secret: consuming also takes a credential.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Lease {
    /// `lease_` and a random UUID.
    pub lease_id: String,
    /// The action leased.
    pub action_id: String,
    /// Exactly what may run.
    pub binding_digest: String,
    /// When it was issued.
    pub issued_at: Millis,
    /// It must be consumed before this.
    pub expires_at: Millis,
    /// Always 1.
    pub maximum_uses: u8,
    /// When it was consumed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub consumed_at: Option<Millis>,
}

/// The record that an effect was let run.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Started {
    /// What runs the effect, as the consumer named it.
    pub executor: String,
    /// When the lease was consumed.
    pub started_at: Millis,
    /// With no receipt by then, the action reads as unknown.
    pub deadline: Millis,
}

/// How an effect ended, as its executor reported. The result itself is not kept.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Receipt {
    /// `rcpt_` and a random UUID.
    pub receipt_id: String,
    /// The action that ran.
    pub action_id: String,
    /// The lease that was consumed.
    pub lease_id: String,
    /// What ran it.
    pub executor: String,
    /// Whether the effect worked.
    pub status: ReceiptStatus,
    /// When the lease was consumed.
    pub started_at: Millis,
    /// When the receipt arrived.
    pub completed_at: Millis,
    /// Absent after a failure, and for a result that JSON cannot hold exactly.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub result_digest: Option<String>,
    /// What went wrong.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// What it really cost.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub costs: Vec<Money>,
    /// The costs pass the action's `spend`, or are in another currency.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub overrun: bool,
    /// It came after the action had begun to read as unknown.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub late: bool,
}

/// Whether an effect worked.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ReceiptStatus {
    /// It did.
    Succeeded,
    /// It did not. The lease stays spent.
    Failed,
}
