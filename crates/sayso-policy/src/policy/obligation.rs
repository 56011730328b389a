//! Obligations: what an enforcement point must do along with a decision, as AuthZEN's profile has them.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Applicable, Effect};
use crate::attributes::Attributes;
use crate::facts::check_label;
use crate::{Applied, Problem, Request, json};

/// The member of a request's context that lists the types which its sender carries out.
pub const SUPPORTED_OBLIGATIONS: &str = "supported_obligations";

/// Something that must be done along with a policy's decision.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Obligation {
    /// Sent as its `id`. By default they are numbered.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    /// What kind of thing it is.
    #[serde(rename = "type")]
    pub kind: ObligationType,
    /// Sent as they are written, to anyone who evaluates.
    #[serde(default, deserialize_with = "json::object")]
    pub properties: json::Object,
}

/// The profile allows no other.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ObligationType {
    /// Authenticate again, to the level in `acr_value`.
    #[serde(rename = "step-up")]
    StepUp,
    /// Send `body` to `to`.
    Notification,
    /// End the sessions of `subject`.
    SessionTermination,
    /// Whatever the enforcement point has agreed to.
    Custom,
}

impl ObligationType {
    /// Every type.
    pub const ALL: [Self; 4] = [Self::StepUp, Self::Notification, Self::SessionTermination, Self::Custom];

    /// The profile's name for it.
    pub fn name(self) -> &'static str {
        match self {
            Self::StepUp => "step-up",
            Self::Notification => "notification",
            Self::SessionTermination => "session_termination",
            Self::Custom => "custom",
        }
    }

    fn required(self) -> &'static [&'static str] {
        match self {
            Self::StepUp => &["acr_value"],
            Self::Notification => &["to", "body"],
            Self::SessionTermination => &["subject"],
            Self::Custom => &[],
        }
    }
}

impl Obligation {
    /// An enforcement point turns a permit with a malformed obligation into a deny, so none is loaded.
    pub(super) fn check(&self) -> Result<(), Problem> {
        let id = self.id.as_deref().map_or(Ok(()), |id| check_label("an obligation's id", id));
        id.map_err(|problem| problem.within("id"))?;
        let missing =
            self.kind.required().iter().find(|key| self.properties.get(**key).is_none_or(Value::is_null));
        missing.map_or(Ok(()), |key| {
            Err(Problem::new(format!("a `{}` obligation needs `properties.{key}`", self.kind.name())))
        })
    }
}

impl Request<'_> {
    fn carries_out(&self, obligation: &Obligation) -> bool {
        let declared = self.context.and_then(|context| context.get(SUPPORTED_OBLIGATIONS)?.as_array());
        self.takes_obligations
            && declared.is_some_and(|all| all.iter().any(|one| one == obligation.kind.name()))
    }
}

/// The policies with obligations that take part in an allow, or else in a deny.
pub(crate) fn obliging<'a>(
    rules: &Applicable<'a>,
    attributes: &Attributes<'_>,
    allows: bool,
) -> impl Iterator<Item = Applied<'a>> {
    let effects: &[Effect] = if allows { &[Effect::Allow, Effect::RequireApproval] } else { &[Effect::Deny] };
    effects
        .iter()
        .flat_map(|&effect| rules.applying_among(effect, attributes, |policy| !policy.obligations.is_empty()))
}

/// A policy whose obligation would go undone if the request were allowed.
#[cold]
pub(crate) fn unmet<'a>(rules: &Applicable<'a>, attributes: &Attributes<'_>) -> Option<Applied<'a>> {
    let request = attributes.request;
    let is_unmet =
        |applied: &Applied<'_>| !applied.policy.obligations.iter().all(|one| request.carries_out(one));
    obliging(rules, attributes, true).find(is_unmet).filter(|_| !request.foreseen)
}
