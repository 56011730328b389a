//! Answers. A deny is an answer, not an error.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Policy;

/// The answer to a [`Request`](crate::Request), with what decided it.
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub enum Decision<'a> {
    /// The subject may go ahead.
    Allow(Grant<'a>),
    /// It may once people approve, as each of these policies requires.
    Ask(Grant<'a>, Vec<Applied<'a>>),
    /// It may not, and no approval changes that.
    Deny(Denial<'a>),
}

impl Decision<'_> {
    /// Both must pass: the first deny wins, and the approvals of both are needed.
    pub(crate) fn and(self, other: Self) -> Self {
        match (self, other) {
            (deny @ Self::Deny(_), _) | (_, deny @ Self::Deny(_)) => deny,
            (so_far, Self::Allow(_)) => so_far,
            (Self::Allow(grant), Self::Ask(_, asks)) => Self::Ask(grant, asks),
            (Self::Ask(grant, mut asks), Self::Ask(_, mut more)) => {
                more.retain(|ask| asks.iter().all(|known| known.policy.name != ask.policy.name));
                asks.append(&mut more);
                Self::Ask(grant, asks)
            }
        }
    }

    /// True only for an allow: a yes-or-no caller must say no to an ask.
    pub fn is_allow(&self) -> bool {
        matches!(self, Self::Allow(_))
    }

    /// Which of the three it is.
    pub fn outcome(&self) -> Outcome {
        match self {
            Self::Allow(_) => Outcome::Allow,
            Self::Ask(..) => Outcome::Ask,
            Self::Deny(_) => Outcome::Deny,
        }
    }
}

/// A decision without its reasons.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    /// Go ahead.
    Allow,
    /// A person must approve first.
    Ask,
    /// No.
    Deny,
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Allow => "allow",
            Self::Ask => "ask",
            Self::Deny => "deny",
        })
    }
}

/// What granted an action.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Grant<'a> {
    /// The relation of the action's name, on the resource.
    Relation,
    /// This role of the user's.
    Role(&'a str),
    /// The relation `grantee` on the `permission` with this id.
    Permission(&'a str),
    /// An allow policy.
    Policy(&'a Policy),
}

/// Why an action is denied.
#[derive(Clone, Debug, PartialEq)]
pub enum Denial<'a> {
    /// The agent is not registered, or the user is neither registered nor named by a tuple.
    UnknownSubject,
    /// The subject is suspended.
    Suspended,
    /// The agent, or every agent of the organization, has been killed.
    Killed,
    /// A deny policy applies.
    Policy(Applied<'a>),
    /// This policy has an obligation that the caller does not carry out.
    Obligation(Applied<'a>),
    /// Nothing grants it. There is a doubt if the relation could be neither proved nor ruled out.
    NotGranted(Option<Doubt>),
    /// The tool's mapping cannot be applied to the input. The cause quotes none of it.
    Unmappable(String),
    /// The tool's mapping requires this action on a resource of this type, and nothing grants that.
    AlsoNeeds(String, String),
}

/// A deny or approval policy that applies.
#[derive(Clone, Debug, PartialEq)]
pub struct Applied<'a> {
    /// The policy.
    pub policy: &'a Policy,
    /// Set if it applies because it could not be evaluated. Names attributes and types, never values.
    pub unknown: Option<String>,
}

/// The answer to a pure relationship question.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub enum Answer {
    /// The relation holds.
    Yes,
    /// It does not.
    No,
    /// It can be neither proved nor ruled out, which never allows.
    Unknown(Doubt),
}

impl From<bool> for Answer {
    fn from(holds: bool) -> Self {
        if holds { Self::Yes } else { Self::No }
    }
}

/// Why a relation can be neither proved nor ruled out.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Doubt {
    /// A condition was not given these parameters.
    Missing {
        /// The condition's name.
        condition: String,
        /// The parameters' names.
        parameters: Vec<String>,
    },
    /// A condition could not be evaluated.
    Failed {
        /// The condition's name.
        condition: String,
        /// What went wrong, without any value.
        cause: String,
    },
    /// The relation holds only if it does not.
    Paradox,
    /// The question passed the limit on work or nesting.
    TooComplex,
}

impl fmt::Display for Doubt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Missing { condition, parameters } => {
                write!(f, "condition `{condition}` is missing `{}`", parameters.join("`, `"))
            }
            Self::Failed { condition, cause } => write!(f, "condition `{condition}` failed: {cause}"),
            Self::Paradox => f.write_str("the relation depends on its own absence, through `but not`"),
            Self::TooComplex => f.write_str("the relation takes more work or nesting than the limit"),
        }
    }
}

impl std::error::Error for Doubt {}
