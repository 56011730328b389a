//! Agents, what they hold, and the kill switches.

use serde::Deserialize;
use serde_json::json;

use crate::error::{Reply, ok};
use crate::extract::{Admin, Id, Json, Nothing, Query};
use crate::table::Table;

pub(crate) fn routes(table: &mut Table) {
    table.get("/api/v1/agents", list);
    table.post("/api/v1/agents/kill", kill_all);
    table.post("/api/v1/agents/restore", restore_all);
    table.post("/api/v1/agents/{id}/kill", kill);
    table.post("/api/v1/agents/{id}/restore", restore);
    table.get("/api/v1/agents/{id}/inventory", inventory);
}

/// The reason is optional, so that a kill in a hurry is not refused.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Why {
    reason: Option<String>,
}

impl Why {
    fn text(&self) -> &str {
        self.reason.as_deref().unwrap_or_default()
    }
}

async fn list(Admin(caller): Admin, _: Query<Nothing>) -> Reply {
    ok(&json!({"data": caller.agents()?}))
}

async fn inventory(Admin(caller): Admin, Id(id): Id, _: Query<Nothing>) -> Reply {
    ok(&caller.inventory(&id).await?)
}

async fn kill(Admin(caller): Admin, Id(id): Id, Json(why): Json<Why>) -> Reply {
    ok(&caller.kill(&id, why.text()).await?)
}

async fn restore(Admin(caller): Admin, Id(id): Id, Json(why): Json<Why>) -> Reply {
    ok(&json!({"restored": caller.restore(&id, why.text()).await?}))
}

async fn kill_all(Admin(caller): Admin, Json(why): Json<Why>) -> Reply {
    ok(&caller.kill_all(why.text()).await?)
}

async fn restore_all(Admin(caller): Admin, Json(why): Json<Why>) -> Reply {
    ok(&json!({"restored": caller.restore_all(why.text()).await?}))
}
