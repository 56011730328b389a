//! A client for a sayso server. Its methods are those of [`sayso::Caller`], over HTTP.
//!
//! It never retries: whether an effect may run must not rest on a guess about a lost reply.
//!
//! ```no_run
//! # async fn run() -> Result<(), sayso_client::Error> {
//! use sayso::{ActionRequest, Report};
//!
//! let client = sayso_client::Client::new("http://127.0.0.1:7296", "agk_…")?;
//! let refund = ActionRequest::new("refund", "customer", "c1").idempotency_key("order-17");
//! if let Some(lease) = client.start(&refund, "billing").await?.lease {
//!     // The effect runs here, and nowhere else.
//!     client.complete(&lease.lease_id, &Report::succeeded(&"paid")).await?;
//! }
//! # Ok(())
//! # }
//! ```

mod actions;
mod admin;
mod agents;
mod audit;
mod console;
mod decisions;
mod delegations;
mod directory;
mod handoffs;
mod mcp;
mod transport;

pub use crate::actions::Voted;
pub use crate::admin::Identity;
pub use crate::audit::{AuditDownload, AuditQuery};
pub use crate::console::ConsoleLink;
pub use crate::decisions::Evaluated;
pub use crate::transport::{Client, Error, Result, root_cause};
