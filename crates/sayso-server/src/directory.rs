//! Users, roles and settings.

use hyper::StatusCode;
use sayso::UserChanges;
use sayso::policy::json::{self, Strict};
use sayso::policy::{Role, Slug};
use serde::Deserialize;
use serde_json::json;

use crate::error::{Failure, Reply, ok, reply};
use crate::extract::{Admin, Id, Json, Nothing, Query};
use crate::table::Table;

pub(crate) fn routes(table: &mut Table) {
    table.get("/api/v1/users", users);
    table.get("/api/v1/users/{id}", user);
    table.post("/api/v1/users/{id}", create_user);
    table.patch("/api/v1/users/{id}", update_user);
    table.delete("/api/v1/users/{id}", delete_user);
    table.get("/api/v1/roles", roles);
    table.put("/api/v1/roles/{id}", set_role);
    table.delete("/api/v1/roles/{id}", delete_role);
    table.get("/api/v1/settings", settings);
    table.patch("/api/v1/settings", update_settings);
}

async fn users(Admin(caller): Admin, _: Query<Nothing>) -> Reply {
    ok(&json!({"data": caller.users()?}))
}

async fn user(Admin(caller): Admin, Id(id): Id, _: Query<Nothing>) -> Reply {
    ok(&caller.user(&id)?)
}

async fn create_user(Admin(caller): Admin, Id(id): Id, Json(changes): Json<UserChanges>) -> Reply {
    reply(StatusCode::CREATED, &caller.create_user(&id, changes).await?)
}

async fn update_user(Admin(caller): Admin, Id(id): Id, Json(changes): Json<UserChanges>) -> Reply {
    ok(&caller.update_user(&id, changes).await?)
}

async fn delete_user(Admin(caller): Admin, Id(id): Id, _: Json<Nothing>) -> Reply {
    caller.delete_user(&id).await?;
    ok(&json!({"deleted": true}))
}

async fn roles(Admin(caller): Admin, _: Query<Nothing>) -> Reply {
    ok(&json!({"data": caller.roles()?}))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Permissions {
    permissions: Vec<Slug>,
}

async fn set_role(
    Admin(caller): Admin,
    Id(name): Id,
    Json(Permissions { permissions }): Json<Permissions>,
) -> Reply {
    let role = Role { name, permissions };
    caller.set_role(role.clone()).await?;
    ok(&role)
}

async fn delete_role(Admin(caller): Admin, Id(name): Id, _: Json<Nothing>) -> Reply {
    caller.delete_role(&name).await?;
    ok(&json!({"deleted": true}))
}

async fn settings(Admin(caller): Admin, _: Query<Nothing>) -> Reply {
    ok(&caller.settings()?)
}

async fn update_settings(Admin(caller): Admin, Json(Strict(changes)): Json<Strict>) -> Reply {
    let changes = json::object(changes).map_err(|error| Failure::invalid(error.to_string()))?;
    ok(&caller.update_settings(changes).await?)
}
