//! Another party's AuthZEN server as the policy, and builders of requests for it.
//!
//! The builders need no cargo feature. The policy itself, `AuthZen`, needs `remote`.

mod answer;
#[cfg(any(feature = "otlp", feature = "remote"))]
pub(crate) mod http;
#[cfg(feature = "remote")]
mod policy;
mod requests;

pub use self::answer::Answer;
#[cfg(feature = "remote")]
pub use self::policy::{AuthZen, Authorization};
pub use self::requests::{access_request, evaluation, tool_call};
