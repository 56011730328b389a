//! Users, roles and settings.

use sayso::policy::json::{self, Strict};
use sayso::policy::{Role, Settings, Slug};
use sayso::{UserChanges, UserState};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::error::Failure;
use crate::extract::{Admin, Id, Json, Nothing, Query};
use crate::reply::{All, Reply, all, ok};
use crate::table::Table;

pub(crate) fn routes(table: &mut Table) {
    let mut table = table.area("Directory");
    table.get("/api/v1/users", users, "List users");
    table.get("/api/v1/users/{id}", user, "Get a user");
    table.post("/api/v1/users/{id}", create_user, "Create a user");
    table.patch("/api/v1/users/{id}", update_user, "Update a user");
    table.delete("/api/v1/users/{id}", delete_user, "Delete a user");
    table.get("/api/v1/roles", roles, "List roles");
    table.put("/api/v1/roles/{id}", set_role, "Set a role");
    table.delete("/api/v1/roles/{id}", delete_role, "Delete a role");
    table.get("/api/v1/settings", settings, "Get settings");
    table.patch("/api/v1/settings", update_settings, "Update settings");
}

async fn users(Admin(caller): Admin, _: Query<Nothing>) -> Reply<All<UserState>> {
    all(caller.users()?)
}

async fn user(Admin(caller): Admin, Id(id): Id, _: Query<Nothing>) -> Reply<UserState> {
    ok(&caller.user(&id)?)
}

async fn create_user(
    Admin(caller): Admin,
    Id(id): Id,
    Json(changes): Json<UserChanges>,
) -> Reply<UserState, 201> {
    ok(&caller.create_user(&id, changes).await?)
}

async fn update_user(Admin(caller): Admin, Id(id): Id, Json(changes): Json<UserChanges>) -> Reply<UserState> {
    ok(&caller.update_user(&id, changes).await?)
}

#[derive(Serialize, JsonSchema)]
struct Deleted {
    deleted: bool,
}

async fn delete_user(Admin(caller): Admin, Id(id): Id, _: Json<Nothing>) -> Reply<Deleted> {
    caller.delete_user(&id).await?;
    ok(&Deleted { deleted: true })
}

async fn roles(Admin(caller): Admin, _: Query<Nothing>) -> Reply<All<Role>> {
    all(caller.roles()?)
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "RolePermissions")]
pub(crate) struct Permissions {
    permissions: Vec<Slug>,
}

async fn set_role(
    Admin(caller): Admin,
    Id(name): Id,
    Json(Permissions { permissions }): Json<Permissions>,
) -> Reply<Role> {
    let role = Role { name, permissions };
    caller.set_role(role.clone()).await?;
    ok(&role)
}

async fn delete_role(Admin(caller): Admin, Id(name): Id, _: Json<Nothing>) -> Reply<Deleted> {
    caller.delete_role(&name).await?;
    ok(&Deleted { deleted: true })
}

async fn settings(Admin(caller): Admin, _: Query<Nothing>) -> Reply<Settings> {
    ok(&caller.settings()?)
}

#[derive(Deserialize, JsonSchema)]
#[serde(transparent)]
#[schemars(inline)]
struct Changes(#[schemars(with = "Settings")] Strict);

async fn update_settings(
    Admin(caller): Admin,
    Json(Changes(Strict(changes))): Json<Changes>,
) -> Reply<Settings> {
    let changes = json::object(changes).map_err(|error| Failure::invalid(error.to_string()))?;
    ok(&caller.update_settings(changes).await?)
}
