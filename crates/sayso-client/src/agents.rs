//! Agents, what they hold, and the kill switches.

use sayso::{AgentState, Inventory, Killed, Listing};
use serde::Deserialize;
use serde_json::json;

use crate::{Client, Result};

impl Client {
    /// See [`sayso::Caller::agents`].
    pub async fn agents(&self) -> Result<Vec<AgentState>> {
        self.get(&["agents"], &()).await.map(|Listing { data, .. }| data)
    }

    /// See [`sayso::Caller::inventory`].
    pub async fn inventory(&self, agent_id: &str) -> Result<Inventory> {
        self.get(&["agents", agent_id, "inventory"], &()).await
    }

    /// See [`sayso::Caller::kill`].
    pub async fn kill(&self, agent_id: &str, reason: &str) -> Result<Killed> {
        self.post(&["agents", agent_id, "kill"], &json!({"reason": reason})).await
    }

    /// See [`sayso::Caller::kill_all`].
    pub async fn kill_all(&self, reason: &str) -> Result<Killed> {
        self.post(&["agents", "kill"], &json!({"reason": reason})).await
    }

    /// See [`sayso::Caller::restore`].
    pub async fn restore(&self, agent_id: &str, reason: &str) -> Result<bool> {
        self.clear_switch(&["agents", agent_id, "restore"], reason).await
    }

    /// See [`sayso::Caller::restore_all`].
    pub async fn restore_all(&self, reason: &str) -> Result<bool> {
        self.clear_switch(&["agents", "restore"], reason).await
    }

    async fn clear_switch(&self, path: &[&str], reason: &str) -> Result<bool> {
        #[derive(Deserialize)]
        struct Restored {
            restored: bool,
        }
        self.post(path, &json!({"reason": reason})).await.map(|Restored { restored }| restored)
    }
}
