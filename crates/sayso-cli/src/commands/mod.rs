//! One module to a command.

pub(crate) mod actions;
pub(crate) mod agents;
pub(crate) mod approvals;
pub(crate) mod audit;
pub(crate) mod check;
pub(crate) mod delegations;
pub(crate) mod orgs;
pub(crate) mod policy;
pub(crate) mod serve;
pub(crate) mod storage;
pub(crate) mod test;
pub(crate) mod token;
mod watch;
