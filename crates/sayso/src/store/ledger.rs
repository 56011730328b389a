//! Running totals, for limits and spend ceilings.
//!
//! A store keeps one entry for each action under each key, and each key's total beside them. An
//! entry whose time has come is taken out of the total when its key is next charged. So a check
//! costs the same however many actions came before.

use crate::Millis;

/// Sets what one action counts for under one key, in place of what it counted for before.
#[derive(Clone, Debug)]
pub struct Charge {
    /// Whose total it is.
    pub key: String,
    /// Never negative.
    pub amount: i64,
    /// When it stops counting.
    pub frees_at: Millis,
    /// The commit is a conflict if this raises the total, and takes it past the cap.
    pub cap: Option<i64>,
}

/// What counts under one key at one time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    /// By every action but the one asked about.
    pub used: i64,
    /// By that one.
    pub own: i64,
    /// When the first of the others stops counting.
    pub next_free: Option<Millis>,
}
