//! The embedded store.

mod damage;
mod fixture;
mod folder;
#[path = "../stored/mod.rs"]
mod stored;
