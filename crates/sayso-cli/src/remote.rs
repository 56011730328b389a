//! The server that commands talk to. The token is never an argument, which other users could see.

use anyhow::{Context, Result};
use sayso_client::Client;

pub(crate) const HELP: &str = "Environment:
  SAYSO_URL      The server [default: http://127.0.0.1:7296]
  SAYSO_TOKEN    Your token
  SAYSO_CA_FILE  PEM certificates to trust for https, in place of the system's";

pub(crate) fn client() -> Result<Client> {
    let url = variable("SAYSO_URL").unwrap_or_else(|| format!("http://{}", sayso_server::DEFAULT_ADDRESS));
    let token = variable("SAYSO_TOKEN").context(
        "this command asks the server, and SAYSO_TOKEN is not set; `sayso serve` shows the first token when it first starts",
    )?;
    Ok(match variable("SAYSO_CA_FILE") {
        Some(path) => Client::trusting(
            &url,
            &token,
            &std::fs::read(&path).with_context(|| format!("cannot read `{path}`"))?,
        )?,
        None => Client::new(&url, &token)?,
    })
}

/// An empty variable counts as unset.
pub(crate) fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}
