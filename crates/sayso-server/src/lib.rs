//! sayso over HTTP. This crate translates requests for a [`sayso::Caller`], and holds no rule.
//!
//! ```no_run
//! # async fn run(sayso: sayso::Sayso) -> Result<(), sayso::BoxError> {
//! use sayso_server::{Config, Server};
//!
//! let server = Server::bind(Config::default()).await?;
//! server.run(sayso, std::future::pending()).await;
//! # Ok(())
//! # }
//! ```

mod actions;
mod admin;
mod agent_api;
mod agents;
mod audit;
mod authzen;
mod config;
mod console;
mod crowd;
mod delegations;
mod directory;
mod download;
mod error;
mod extract;
mod handoffs;
mod hosted;
mod mcp;
mod notices;
mod oauth;
mod openapi;
mod operations;
mod relations;
mod reply;
mod routes;
mod server;
mod start;
mod table;
mod tools;
mod upload;

pub use sayso::limits::http as limits;

pub use crate::config::{Config, ConfigError, DEFAULT_ADDRESS, Tls};
pub use crate::console::{CompanyLogin, CompanyLoginSettings};
pub use crate::handoffs::HandoffKeys;
pub use crate::hosted::Hosted;
pub use crate::notices::Network;
pub use crate::openapi::openapi;
pub use crate::routes::routes;
pub use crate::server::Server;
