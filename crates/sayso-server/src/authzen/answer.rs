//! A decision as AuthZEN writes it. A permit has a `context` only with an approval or an obligation.

use jiff::Timestamp;
use sayso::policy::{Obligation, ObligationType, json};
use sayso::{Evaluation, EvaluationId, NextAction, Permit, Refusal};
use schemars::JsonSchema;
use serde::Serialize;

use crate::agent_api::time;
use crate::limits;
use crate::openapi::Rfc3339;

pub(super) const ALLOWED: &str = r#"{"decision":true}"#;

#[derive(Serialize)]
struct Decision<T> {
    decision: bool,
    context: T,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "PermitContext")]
pub(super) struct Permitted<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    approval: Option<Approval<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    obligations: Vec<Obliged<'a>>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "AccessApproval")]
pub(super) struct Approval<'a> {
    pub(super) id: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<Rfc3339>")]
    pub(super) approved_at: Option<Timestamp>,
    #[schemars(with = "Rfc3339")]
    pub(super) approved_until: Timestamp,
}

/// `id` and `reason_admin` are LumoAuth's names; `evaluation_id` and `reason` are the standard's.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "DenyContext")]
pub(super) struct Denied<'a> {
    #[schemars(with = "String")]
    id: EvaluationId,
    #[schemars(with = "String")]
    evaluation_id: EvaluationId,
    reason: &'a str,
    reason_admin: English<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason_user: Option<English<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    obligations: Vec<Obliged<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    next_action: Option<NextAction>,
    #[serde(skip_serializing_if = "Option::is_none")]
    retry_after: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<Rfc3339>")]
    evaluated_at: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    access_request: Option<Requestable<'a>>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(inline)]
struct English<'a> {
    en: &'a str,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "AccessOffer")]
struct Requestable<'a> {
    #[schemars(with = "Rfc3339")]
    expires_at: Timestamp,
    binding_token: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    display: Option<Display<'a>>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(inline)]
pub(super) struct Display<'a> {
    pub(super) title: &'a str,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "ObligationDue")]
pub(super) struct Obliged<'a> {
    id: String,
    #[serde(rename = "type")]
    kind: ObligationType,
    properties: &'a json::Object,
}

/// Gives each obligation an id that no other in the same response has.
#[derive(Default)]
pub(super) struct Ids(std::collections::BTreeSet<String>);

impl Ids {
    pub(super) fn name<'a>(&mut self, obligations: &[&'a Obligation]) -> Vec<Obliged<'a>> {
        let named = obligations.iter().map(|obligation| {
            let stem = obligation.id.as_deref().unwrap_or("obligation");
            let numbered = (self.0.len() + 1..).map(|number| format!("{stem}-{number}"));
            let id = obligation.id.clone().into_iter().chain(numbered).find(|id| self.0.insert(id.clone()));
            Obliged { id: id.unwrap_or_default(), kind: obligation.kind, properties: &obligation.properties }
        });
        named.collect()
    }
}

pub(super) fn write(
    answer: &mut Vec<u8>,
    evaluation: &Evaluation<'_>,
    ids: &mut Ids,
) -> serde_json::Result<()> {
    match evaluation {
        Evaluation::Allowed => {
            answer.extend_from_slice(ALLOWED.as_bytes());
            Ok(())
        }
        Evaluation::Provided(Permit { approval, obligations, .. }) => {
            let approval = approval.as_ref().map(|(id, until)| Approval {
                id,
                approved_at: None,
                approved_until: time(*until),
            });
            let context = Permitted { approval, obligations: ids.name(obligations) };
            serde_json::to_writer(answer, &Decision { decision: true, context })
        }
        Evaluation::Refused(Refusal { id, reason, message, detail, obligations, next_action, offer }) => {
            let context = Denied {
                id: *id,
                evaluation_id: *id,
                reason,
                reason_admin: English { en: detail },
                reason_user: message.map(|en| English { en }),
                obligations: ids.name(obligations),
                next_action: *next_action,
                retry_after: (*next_action == Some(NextAction::Retry)).then_some(limits::POLL_SECONDS),
                evaluated_at: offer.as_ref().map(|offer| time(offer.evaluated_at)),
                access_request: offer.as_ref().map(|offer| Requestable {
                    expires_at: time(offer.expires_at),
                    binding_token: &offer.binding_token,
                    display: message.map(|title| Display { title }),
                }),
            };
            serde_json::to_writer(answer, &Decision { decision: false, context })
        }
    }
}
