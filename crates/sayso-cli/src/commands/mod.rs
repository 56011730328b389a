//! One module to a command.

pub(crate) mod actions;
mod agent_records;
pub(crate) mod agents;
pub(crate) mod approvals;
pub(crate) mod audit;
pub(crate) mod check;
pub(crate) mod console;
pub(crate) mod delegations;
pub(crate) mod gateway;
pub(crate) mod init;
pub(crate) mod keys;
pub(crate) mod orgs;
pub(crate) mod policies;
pub(crate) mod policy;
mod saved;
pub(crate) mod serve;
pub(crate) mod storage;
pub(crate) mod test;
pub(crate) mod token;
pub(crate) mod tools;
pub(crate) mod users;
pub(crate) mod values;
mod waiting;
mod watch;
mod writers;

/// A file's text, less the byte order mark that some editors add.
fn read_text(file: &std::path::Path) -> std::io::Result<String> {
    Ok(sayso::policy::without_byte_order_mark(&std::fs::read_to_string(file)?).to_owned())
}
