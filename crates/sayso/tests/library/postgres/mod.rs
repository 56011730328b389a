//! The store for several nodes.

mod fixture;
#[path = "../stored/mod.rs"]
#[expect(clippy::duplicate_mod, reason = "one suite runs on both stores")]
mod stored;
