//! The MCP gateway. It stands between an unmodified client and one server, and lets a call through
//! only under a lease from sayso. It translates and relays; the rules are sayso's.
//!
//! A message goes from a front (stdio or HTTP) to a session, which asks an [`Authority`], and on to
//! the upstream (a program or a URL).

mod authority;
mod front;
mod headers;
mod json;
mod lines;
mod message;
mod probe;
mod session;
mod upstream;

pub use sayso::limits::gateway as limits;

pub use crate::authority::{Agent, Authority, Fault};
pub use crate::front::{DELEGATION_HEADER, Endpoint, Hosts, Reply, listen, serve_stdio, standard_streams};
pub use crate::probe::list_tools;
pub use crate::session::Gateway;
pub use crate::upstream::{Program, Remote, Target, expand};

/// A lock that is held only briefly, and whose data no panic leaves half changed.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
