//! The embedded store.

mod fixture;
mod folder;
#[path = "../stored/mod.rs"]
mod stored;
