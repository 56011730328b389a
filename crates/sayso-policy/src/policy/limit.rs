//! Rolling limits on spend and calls. This crate says which apply; counting is the store's.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Conditions, Effect, OneOrMany, Policy, Rule, given};
use crate::{Money, Problem, json};

/// A cap on what the actions that it matches may add up to, in any stretch of time of one length.
///
/// It matches as a deny policy does, so one that cannot be evaluated applies.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Limit {
    /// Unique among limits. What is counted belongs to the name, so a renamed limit starts at zero.
    pub name: String,
    /// A type, a list of types, or `*`, which is the default.
    #[serde(default, deserialize_with = "given", skip_serializing_if = "Option::is_none")]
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
    /// A tree of comparisons over the same attributes.
    #[serde(default, deserialize_with = "given", skip_serializing_if = "Option::is_none")]
    pub conditions: Option<Conditions>,
    /// Whose actions are added up together.
    #[serde(default)]
    pub per: Per,
    /// A whole number and a unit, of `s`, `m`, `h`, `d` and `w`: such as `24h`.
    pub window: String,
    /// The most to spend. An action that states no spend, or another currency, is refused.
    #[serde(default, deserialize_with = "given", skip_serializing_if = "Option::is_none")]
    pub spend: Option<Money>,
    /// The most actions.
    #[serde(default, deserialize_with = "given", skip_serializing_if = "Option::is_none")]
    pub calls: Option<u64>,
    /// Told to whoever is refused.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
}

/// Whose actions a limit adds up together.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Per {
    /// Each agent's. Under a grant, every agent in the chain is charged.
    #[default]
    Agent,
    /// Those taken for one user. An agent on its own authority stands in for the user.
    User,
    /// The whole organization's.
    Org,
}

impl Limit {
    /// The window in milliseconds. `None` if it is malformed, which a snapshot's never is.
    pub fn window_millis(&self) -> Option<i64> {
        const UNITS: [(char, i64); 5] = [('s', 1), ('m', 60), ('h', 3600), ('d', 86_400), ('w', 604_800)];
        let (count, seconds) =
            UNITS.iter().find_map(|&(unit, seconds)| Some((self.window.strip_suffix(unit)?, seconds)))?;
        Some(i64::from(count.trim().parse::<std::num::NonZeroU32>().ok()?.get()) * seconds * 1000)
    }

    /// Checks it, and gives the rule that matches its actions.
    pub(crate) fn compile(&self) -> Result<Arc<Rule>, Problem> {
        if self.window_millis().is_none() {
            let problem = Problem::new(format!("`{}` is not a window", self.window));
            return Err(problem.help("write it like `90s`, `15m`, `24h`, `30d` or `1w`").within("window"));
        }
        match (&self.spend, self.calls) {
            (None, None) => {
                return Err(Problem::new(format!(
                    "the limit `{}` needs `spend`, `calls` or both",
                    self.name
                )));
            }
            (_, Some(calls)) if calls > json::MAX_INTEGER => {
                return Err(Problem::new("`calls` is beyond 2^53 - 1").within("calls"));
            }
            (spend, _) => spend
                .iter()
                .try_for_each(|spend| spend.check("spend"))
                .map_err(|problem| problem.within("spend"))?,
        }
        let Self { resource_type, action, resource, when, conditions, .. } = self.clone();
        Rule::compile(Policy {
            resource_type,
            action,
            resource,
            when,
            conditions,
            ..Policy::new(&self.name, Effect::Deny)
        })
    }
}
