//! Allow, deny and approval policies.

mod index;
mod limit;
mod obligation;
mod one_or_many;
mod rule;
mod sieve;
mod tree;
mod when;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};

pub(crate) use self::index::{Applicable, PolicyIndex};
pub use self::limit::{Limit, Per};
pub use self::obligation::{Obligation, ObligationType, SUPPORTED_OBLIGATIONS};
pub(crate) use self::obligation::{obliging, unmet};
pub use self::one_or_many::OneOrMany;
pub(crate) use self::rule::{Rule, Unknown};
pub use self::tree::Conditions;
pub(crate) use self::when::compare_strictly;
use crate::facts::is_default;
use crate::{Model, Problem, SubjectRef};

/// A rule about the requests that it matches.
///
/// An allow counts when it is true. A deny or an approval counts unless it is false, so one that
/// cannot be evaluated applies.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Policy {
    /// Unique in the organization. Only admins are shown it.
    pub name: String,
    /// For the policy's readers.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    /// What it does when it applies.
    pub effect: Effect,
    /// A type, a list of types, or `*`, which is the default.
    #[serde(
        default,
        alias = "resourceType",
        deserialize_with = "given",
        skip_serializing_if = "Option::is_none"
    )]
    pub resource_type: Option<OneOrMany<String>>,
    /// An action, a list of actions, or `*`, which is the default.
    #[serde(default, deserialize_with = "given", skip_serializing_if = "Option::is_none")]
    pub action: Option<OneOrMany<String>>,
    /// Patterns for the resource's id, in which `*` matches any run of characters.
    #[serde(default, deserialize_with = "given", skip_serializing_if = "Option::is_none")]
    pub resource: Option<OneOrMany<String>>,
    /// A CEL expression over the request's attributes.
    #[serde(default, deserialize_with = "given", skip_serializing_if = "Option::is_none")]
    pub when: Option<String>,
    /// A tree of comparisons over the same attributes. With `when`, both must hold.
    #[serde(default, deserialize_with = "given", skip_serializing_if = "Option::is_none")]
    pub conditions: Option<Conditions>,
    /// Who may approve: users and usersets. By default, holders of the permission `actions.approve`.
    #[serde(default, deserialize_with = "given", skip_serializing_if = "Option::is_none")]
    pub approvers: Option<OneOrMany<SubjectRef>>,
    /// How many different people must approve. One by default.
    #[serde(default, deserialize_with = "given", skip_serializing_if = "Option::is_none")]
    pub quorum: Option<u32>,
    /// Told to whoever is denied or asked to wait.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    /// A CEL expression that gives one line of text for approvers. It is all that a notice tells of the input.
    #[serde(default, deserialize_with = "given", skip_serializing_if = "Option::is_none")]
    pub summary: Option<String>,
    /// What an AuthZEN enforcement point must do when the policy applies. An allow that has some is a
    /// deny for any caller that does not say it carries them out.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub obligations: Vec<Obligation>,
    /// 0 to 1000. Of several policies that apply, the highest is reported. It never changes a decision.
    #[serde(default, skip_serializing_if = "is_default")]
    pub priority: u16,
    /// With `false`, it is kept and never applies.
    #[serde(default = "yes", skip_serializing_if = "bool::clone")]
    pub active: bool,
}

/// What a policy does when it applies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Effect {
    /// Grants the action.
    Allow,
    /// Forbids it, whatever grants it and whoever approves.
    Deny,
    /// Makes a granted action wait for people.
    RequireApproval,
}

impl Policy {
    /// Checks that the model has each relation that its approvers name.
    pub fn check_approvers_in(&self, model: &Model) -> Result<(), Problem> {
        self.approvers.iter().flat_map(|all| all.iter()).try_for_each(|approver| match approver {
            SubjectRef::Userset(object, relation) => model
                .check_names(object.kind(), Some(relation))
                .map_err(|problem| problem.within("approvers")),
            SubjectRef::Object(_) | SubjectRef::Wildcard(_) => Ok(()),
        })
    }

    /// A policy that matches every request, until its fields narrow it.
    pub fn new(name: &str, effect: Effect) -> Self {
        Self {
            name: name.into(),
            description: None,
            effect,
            resource_type: None,
            action: None,
            resource: None,
            when: None,
            conditions: None,
            approvers: None,
            quorum: None,
            message: None,
            summary: None,
            obligations: Vec::new(),
            priority: 0,
            active: true,
        }
    }
}

fn yes() -> bool {
    true
}

/// Refuses a key with no value. Read as absent, an unfinished `when:` would allow everything.
pub(crate) fn given<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    deserializer: D,
) -> Result<Option<T>, D::Error> {
    let value = Option::<T>::deserialize(deserializer)?;
    value
        .map(Some)
        .ok_or_else(|| serde::de::Error::custom("this key has no value; give it one, or remove it"))
}
