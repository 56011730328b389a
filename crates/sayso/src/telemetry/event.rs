//! Which parts of an audit entry leave as attributes, and under what names.

use std::collections::BTreeMap;

use sayso_policy::Organization;
use serde::Serialize;
use serde_json::Value;

use crate::{AuditEntry, Millis};

/// The start of an event's type, a member of its entry's context, and the attribute made of that.
///
/// Only what is listed leaves, so nothing that is added to an entry is exported by accident.
const FROM_CONTEXT: &[(&str, &str, &str)] = &[
    ("", "agentId", "agent.id"),
    ("", "userId", "agent.user.id"),
    ("", "delegationId", "agent.delegation.id"),
    ("action.", "leaseId", "agent.lease.id"),
    ("action.requested", "action", "agent.action.name"),
    ("action.requested", "effects", "agent.action.effects"),
    ("action.decided", "kind", "agent.decision.kind"),
    ("action.decided", "requestable", "agent.decision.requestable"),
    ("action.decided", "reason", "agent.decision.reason"),
    ("action.approved", "approvalId", "agent.approval.id"),
    ("action.rejected", "rejectionId", "agent.rejection.id"),
    ("action.lease-issued", "expiresAt", "agent.lease.expires_at"),
    ("action.started", "executor", "agent.execution.executor"),
    ("action.completed", "receiptId", "agent.receipt.id"),
    ("action.completed", "status", "agent.execution.status"),
    ("action.refused", "error", "agent.refusal.code"),
    ("delegation.", "issuerAgentId", "agent.delegation.issuer"),
    ("delegation.", "subjectAgentId", "agent.delegation.subject"),
    ("delegation.", "parentDelegationId", "agent.delegation.parent_id"),
    ("delegation.", "scopes", "agent.delegation.scopes"),
    ("delegation.", "expiresAt", "agent.delegation.expires_at"),
    ("control.", "reason", "agent.control.reason"),
    ("handoff.", "action", "agent.action.name"),
    ("handoff.", "parentActionId", "agent.action.id"),
    ("handoff.", "issuerAgentId", "agent.handoff.issuer"),
    ("handoff.", "subjectAgentId", "agent.handoff.subject"),
    ("handoff.", "audience", "agent.handoff.audience"),
    ("handoff.", "keyId", "agent.handoff.key_id"),
    ("handoff.", "expiresAt", "agent.handoff.expires_at"),
];

/// Something that happened. It never holds an action's input or result.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Event {
    /// `agent.` and the entry's type, such as `agent.action.approved`.
    pub name: String,
    /// When it happened.
    pub timestamp: Millis,
    /// `agent.organization` and `agent.event.id` together tell it from every other event.
    pub attributes: BTreeMap<&'static str, Attribute>,
}

/// The value of an attribute.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(untagged)]
pub enum Attribute {
    /// Text. A list of names is joined by commas.
    Text(String),
    /// A count, or a time in Unix milliseconds.
    Integer(i64),
    /// Yes or no.
    Boolean(bool),
}

impl Event {
    /// The event of one audit entry.
    pub fn new(organization: &Organization, entry: &AuditEntry) -> Self {
        let kind = entry.event_type.as_str();
        let target = match (kind.split('.').next(), entry.target_type.as_str()) {
            (Some("action"), "action") => Some("agent.action.id"),
            (Some("control"), "agent") => Some("agent.id"),
            (Some("delegation"), "delegation") => Some("agent.delegation.id"),
            (Some("handoff"), "handoff") => Some("agent.handoff.id"),
            _ => None,
        };
        let by = match kind {
            "action.requested" => Some("agent.id"),
            "action.approved" => Some("agent.approval.by"),
            "action.rejected" => Some("agent.rejection.by"),
            _ => None,
        };
        let always = [
            ("agent.event.type", kind),
            ("agent.organization", &organization.slug),
            ("agent.caller.type", &entry.actor_type),
            ("agent.caller.id", &entry.actor_id),
            ("agent.target.type", &entry.target_type),
            ("agent.target.id", &entry.target_id),
        ];
        let texts = always.into_iter().chain(target.zip(Some(&*entry.target_id)));
        let texts = texts.chain(by.zip(Some(&*entry.actor_id)));
        let details = FROM_CONTEXT.iter().filter(|(start, ..)| kind.starts_with(start));
        let attributes = details
            .filter_map(|(_, member, name)| Some((*name, Attribute::of(entry.context.get(*member)?)?)))
            .chain(texts.map(|(name, text)| (name, Attribute::Text(text.into()))))
            .chain([("agent.event.id", Attribute::Integer(entry.id))]);
        Self { name: format!("agent.{kind}"), timestamp: entry.created_at, attributes: attributes.collect() }
    }
}

impl Attribute {
    fn of(value: &Value) -> Option<Self> {
        match value {
            Value::String(text) => Some(Self::Text(text.clone())),
            Value::Number(number) => number.as_i64().map(Self::Integer),
            Value::Bool(yes) => Some(Self::Boolean(*yes)),
            Value::Array(items) => {
                Some(Self::Text(items.iter().filter_map(Value::as_str).collect::<Vec<_>>().join(",")))
            }
            Value::Null | Value::Object(_) => None,
        }
    }
}
