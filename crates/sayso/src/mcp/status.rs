//! Where each MCP server stands.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::caller::Scope;
use crate::{Caller, Clock, Millis, Result, SystemClock};

/// A server that the policy file names, or whose tools a gateway has seen.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ServerStatus {
    /// Its name.
    pub name: String,
    /// Whether sayso itself runs or calls it, at `/mcp/<name>`.
    pub is_hosted: bool,
    /// How many of its tools are pinned.
    pub tools: usize,
    /// How many have a definition that waits for a person.
    pub withheld: usize,
    /// Of a hosted server, on the node that answered. Absent until there has been some contact.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub health: Option<Health>,
    /// Its clients' sessions on that node.
    pub sessions: usize,
}

/// How the last contact with a server went.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Health {
    /// When it was.
    pub at: Millis,
    /// What went wrong, if anything did.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failure: Option<String>,
}

impl Health {
    /// A contact just now.
    pub fn now(failure: Option<String>) -> Self {
        Self { at: SystemClock.now(), failure }
    }
}

impl Caller {
    /// Every server, by name, with its health left for whoever hosts it to fill in. For admins.
    pub fn servers(&self) -> Result<Vec<ServerStatus>> {
        let state = self.org.state();
        self.admit(&state, Scope::Admin)?;
        let named = |name: &str| ServerStatus { name: name.into(), ..ServerStatus::default() };
        let declared = state.snapshot.servers().map(|(name, server)| {
            (
                name,
                ServerStatus { is_hosted: server.command.is_some() || server.url.is_some(), ..named(name) },
            )
        });
        let mut all: BTreeMap<_, _> = declared.collect();
        for pin in state.snapshot.pins(None) {
            let status = all.entry(&pin.server).or_insert_with(|| named(&pin.server));
            status.tools += usize::from(pin.pinned.is_some());
            status.withheld += usize::from(pin.offered.is_some());
        }
        Ok(all.into_values().collect())
    }

    /// Reads an entry of its organization's `servers`, for the host that is to run it. An entry may
    /// hold credentials, so a door shows it to nobody.
    pub fn with_server<T>(&self, name: &str, read: impl FnOnce(&super::Server) -> T) -> Option<T> {
        self.org.current.load().snapshot.server(name).map(read)
    }
}
