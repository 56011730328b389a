//! The store for several nodes.

mod catching_up;
mod fixture;
mod handoffs;
mod hosts;
mod jit;
mod nodes;
mod oauth;
mod restored;
mod spenders;
mod standby;
#[path = "../stored/mod.rs"]
#[expect(clippy::duplicate_mod, reason = "one suite runs on both stores")]
mod stored;
mod text;
mod tls;
mod together;
