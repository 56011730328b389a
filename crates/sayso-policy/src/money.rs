//! Amounts of money.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Problem, canonical, json};

/// Whether an action with this effect must say how much it spends.
pub fn moves_money(effect: &str) -> bool {
    matches!(canonical(effect).trim(), "purchase" | "transfer")
}

/// An amount in a currency's smallest unit.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Money {
    /// Such as cents. At most 2^53 - 1.
    pub amount_minor: u64,
    /// Three capital letters, such as `USD`.
    pub currency: String,
}

impl Money {
    /// An amount, which is checked where it is used.
    pub fn new(amount_minor: u64, currency: &str) -> Self {
        Self { amount_minor, currency: currency.into() }
    }

    /// Checks the amount and the currency. `field` names it in the problem.
    pub fn check(&self, field: &str) -> Result<(), Problem> {
        if self.amount_minor > json::MAX_INTEGER {
            return Err(Problem::new(format!("`{field}.amountMinor` is beyond 2^53 - 1")));
        }
        if self.currency.len() != 3 || !self.currency.bytes().all(|byte| byte.is_ascii_uppercase()) {
            return Err(Problem::new(format!(
                "`{field}.currency` must be three capital letters, such as `USD`"
            )));
        }
        Ok(())
    }

    /// Whether this is the same currency, and no more.
    pub fn fits_in(&self, most: &Self) -> bool {
        self.currency == most.currency && self.amount_minor <= most.amount_minor
    }
}

impl std::fmt::Display for Money {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} minor units of {}", self.amount_minor, self.currency)
    }
}
