//! Agents, what they hold, and the kill switches.

use sayso::{AgentState, Inventory, Killed};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::extract::{Admin, Id, Json, Nothing, Query};
use crate::reply::{All, Reply, all, ok};
use crate::table::Table;

pub(crate) fn routes(table: &mut Table) {
    let mut table = table.area("Kill switches");
    table.get("/api/v1/agents", list, "List agents");
    table.post("/api/v1/agents/kill", kill_all, "Kill all agents");
    table.post("/api/v1/agents/restore", restore_all, "Restore all agents");
    table.post("/api/v1/agents/{id}/kill", kill, "Kill an agent");
    table.post("/api/v1/agents/{id}/restore", restore, "Restore an agent");
    table.get("/api/v1/agents/{id}/inventory", inventory, "Get an agent's inventory");
}

/// The reason is optional, so that a kill in a hurry is not refused.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "SwitchReason", description = "")]
pub(crate) struct Why {
    reason: Option<String>,
}

impl Why {
    fn text(&self) -> &str {
        self.reason.as_deref().unwrap_or_default()
    }
}

#[derive(Serialize, JsonSchema)]
struct Restored {
    /// Whether the switch was set.
    restored: bool,
}

async fn list(Admin(caller): Admin, _: Query<Nothing>) -> Reply<All<AgentState>> {
    all(caller.agents()?)
}

async fn inventory(Admin(caller): Admin, Id(id): Id, _: Query<Nothing>) -> Reply<Inventory> {
    ok(&caller.inventory(&id).await?)
}

async fn kill(Admin(caller): Admin, Id(id): Id, Json(why): Json<Why>) -> Reply<Killed> {
    ok(&caller.kill(&id, why.text()).await?)
}

async fn restore(Admin(caller): Admin, Id(id): Id, Json(why): Json<Why>) -> Reply<Restored> {
    ok(&Restored { restored: caller.restore(&id, why.text()).await? })
}

async fn kill_all(Admin(caller): Admin, Json(why): Json<Why>) -> Reply<Killed> {
    ok(&caller.kill_all(why.text()).await?)
}

async fn restore_all(Admin(caller): Admin, Json(why): Json<Why>) -> Reply<Restored> {
    ok(&Restored { restored: caller.restore_all(why.text()).await? })
}
