//! What an AuthZEN server answered, and what that means for an action.

use sayso_policy::json::{self, Object};
use serde_json::Value;

use crate::evaluate::{OBLIGATION_UNSUPPORTED, POLICY_DENIED, UNDONE};
use crate::{Decision, DecisionKind, DecisionMetadata, Error, Requirement, Result, Ruling, digest};

/// An AuthZEN server's answer to one evaluation.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct Answer {
    /// Whether its `decision` is the JSON value `true`.
    pub allowed: bool,
    /// Its `context`, which may be empty.
    pub context: Object,
}

impl Answer {
    /// Reads a reply's body. One whose `decision` is not a JSON boolean is no answer.
    pub fn parse(body: &[u8]) -> Result<Self> {
        let reply = json::parse(body).map_err(digest::not_json)?;
        let allowed = reply.get("decision").and_then(Value::as_bool);
        let allowed = allowed.ok_or_else(|| Error::invalid("`decision` is neither `true` nor `false`"))?;
        let context = reply.get("context").and_then(Value::as_object).cloned().unwrap_or_default();
        Ok(Self { allowed, context })
    }

    /// The answer behind a decision, as an admin reads it. Nobody else is shown the server's context.
    pub fn behind(decision: &Decision) -> Option<Self> {
        let context = decision.metadata.as_ref()?.context.clone()?;
        Some(Self { allowed: decision.is_allow(), context })
    }

    /// The server's id for the evaluation.
    pub fn evaluation_id(&self) -> Option<&str> {
        self.text("evaluation_id")
    }

    /// A deny's reason, which is `policy_denied` if the server gave none.
    pub fn reason(&self) -> &str {
        self.text("reason").unwrap_or(POLICY_DENIED)
    }

    /// The `access_request` of a deny that people can lift.
    pub fn requestable(&self) -> Option<&Object> {
        self.context.get("access_request")?.as_object().filter(|_| !self.allowed)
    }

    /// The ruling on an action that is `approved` or not, with `approvers` to ask if need be.
    ///
    /// The server has the last word: a deny that was shown the approval is not lifted by it. A permit with
    /// obligations is a deny, since sayso carries out none.
    pub fn into_ruling(self, approved: bool, approvers: &Requirement) -> Ruling {
        let obliges = |all: &Value| !all.is_null() && all.as_array().is_none_or(|all| !all.is_empty());
        let ruling = match self.requestable().filter(|_| !approved) {
            _ if self.allowed && self.context.get("obligations").is_some_and(obliges) => {
                Ruling::refusal(OBLIGATION_UNSUPPORTED, Some(UNDONE))
            }
            _ if self.allowed => Ruling::allow(),
            Some(access) => {
                let title = text(access, "title").unwrap_or(&approvers.title).into();
                Ruling::ask_all([Requirement { title, ..approvers.clone() }])
            }
            None => Ruling::deny(self.reason()),
        };
        Ruling { answer: Some(Box::new(self)), ..ruling }
    }

    /// Puts the server's own words into the decision that was made of its answer.
    pub(crate) fn annotate(&self, decision: &mut Decision) {
        if let Some(id) = self.evaluation_id() {
            decision.decision_id = id.into();
        }
        decision.metadata = Some(DecisionMetadata { rules: Vec::new(), context: Some(self.context.clone()) });
        if let DecisionKind::Deny { reason, prerequisites, .. } = &mut decision.kind
            && let Some((access, prerequisite)) = self.requestable().zip(prerequisites.first_mut())
        {
            *reason = self.reason().into();
            prerequisite.prerequisite_id =
                text(access, "template").unwrap_or("authzen-access-request").into();
            prerequisite.description = text(access, "description").map(Into::into);
            prerequisite.metadata = Some(access.clone());
        }
    }

    pub(super) fn text(&self, key: &str) -> Option<&str> {
        text(&self.context, key)
    }
}

fn text<'a>(object: &'a Object, key: &str) -> Option<&'a str> {
    object.get(key)?.as_str().filter(|text| !text.is_empty())
}
