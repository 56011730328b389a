//! The MCP servers that this node runs or calls.
//!
//! An entry of `servers` is a command line and reads this process's environment. So one is hosted
//! only as the node's own policy file has it: an admin's token alone must not be a shell on the host.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, PoisonError, RwLock};

use futures_util::future::join_all;
use sayso::mcp::{Health, Server, ServerStatus};
use sayso::{Caller, Sayso};
use sayso_gateway::{Endpoint, Gateway, Target};

/// The servers of a node's own policy file. A clone is another handle to the same.
#[derive(Clone, Default)]
pub struct Hosted(Arc<RwLock<BTreeMap<String, Arc<Entry>>>>);

struct Entry {
    written: Server,
    /// Or why there can be none.
    endpoint: Result<Arc<Endpoint>, String>,
}

impl Hosted {
    /// Hosts these servers in place of any before. `folder` is the policy file's. The sessions of a
    /// server that is reached in the same way go on. It needs a Tokio runtime.
    pub fn declare(&self, servers: &BTreeMap<String, Server>, folder: &Path) {
        let mut all = self.0.write().unwrap_or_else(PoisonError::into_inner);
        let mut before = std::mem::take(&mut *all);
        for (name, written) in servers {
            let is_same = before.get(name).is_some_and(|entry| entry.written.is_reached_as(written));
            let entry = is_same.then(|| before.remove(name)).flatten().or_else(|| {
                let endpoint = Target::of(written, folder)?
                    .map(|target| Endpoint::new(Gateway::new(name, target)).into());
                _ = endpoint.as_ref().inspect_err(
                    |cause| tracing::error!(server = ?name, "an MCP server cannot be used: {cause}"),
                );
                Some(Arc::new(Entry { written: written.clone(), endpoint }))
            });
            all.extend(entry.map(|entry| (name.clone(), entry)));
        }
        tokio::spawn(close(before));
    }

    /// `None` unless the rules in force have a server to host under this name.
    pub(crate) fn endpoint(
        &self,
        sayso: &Sayso,
        caller: &Caller,
        name: &str,
    ) -> Option<Result<Arc<Endpoint>, String>> {
        let entry = self.0.read().unwrap_or_else(PoisonError::into_inner).get(name).cloned();
        let entry = entry.filter(|_| caller.organization().number == sayso.organization().number);
        let endpoint = caller.with_server(name, |in_force| match entry {
            _ if in_force.command.is_none() && in_force.url.is_none() => None,
            Some(entry) if entry.written.is_reached_as(in_force) => Some(entry.endpoint.clone()),
            _ => Some(Err(
                "its `command` or `url` is not the one in the file that `sayso serve --policy` reads".into(),
            )),
        });
        endpoint.flatten()
    }

    /// Every server of an admin's organization, with what this node knows of those that it hosts.
    pub(crate) fn statuses(&self, sayso: &Sayso, admin: &Caller) -> sayso::Result<Vec<ServerStatus>> {
        let mut all = admin.servers()?;
        for status in &mut all {
            match self.endpoint(sayso, admin, &status.name) {
                Some(Ok(endpoint)) => {
                    (status.health, status.sessions) = (endpoint.health(), endpoint.sessions())
                }
                Some(Err(cause)) => status.health = Some(Health::now(Some(cause))),
                None => {}
            }
        }
        Ok(all)
    }

    /// Asks every hosted server for its tools, all at once, and shows sayso what they list.
    pub(crate) async fn check(&self, sayso: &Sayso, admin: &Caller) -> sayso::Result<()> {
        let check = async |name: String| match self.endpoint(sayso, admin, &name) {
            Some(Ok(endpoint)) => match endpoint.probe().await {
                Ok(tools) => admin.show_tools(&name, tools, None).await,
                Err(_) => Ok(()),
            },
            _ => Ok(()),
        };
        join_all(admin.servers()?.into_iter().map(|status| check(status.name))).await.into_iter().collect()
    }

    /// Returns once every program has stopped.
    pub(crate) async fn close(&self) {
        let all = std::mem::take(&mut *self.0.write().unwrap_or_else(PoisonError::into_inner));
        close(all).await;
    }
}

async fn close(entries: BTreeMap<String, Arc<Entry>>) {
    join_all(entries.values().flat_map(|entry| &entry.endpoint).map(|endpoint| endpoint.close())).await;
}
