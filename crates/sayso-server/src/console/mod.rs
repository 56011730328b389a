//! The web console. Pages are rendered here, and every form works without JavaScript.
//!
//! Links in pages are relative to a `<base>`, so it also works under a path of a proxy's.

mod activity;
mod agent;
mod agents;
mod assets;
mod card;
mod changes;
mod chart;
mod explorer;
mod inbox;
mod layout;
mod log;
mod oidc;
mod policies;
mod request;
mod servers;
mod sign_in;
mod site;
mod text;
mod timeline;
mod trouble;
mod units;
mod visit;

pub use self::oidc::{CompanyLogin, CompanyLoginSettings};
pub(crate) use self::site::Site;
pub(crate) use self::trouble::finish;
use crate::table::Table;

pub(crate) fn routes(table: &mut Table) {
    table.area("Credentials").post("/api/v1/console/links", sign_in::make_link, "Make a console link");
    let mut table = table.outside_the_api();
    table.get("/console/assets/{name}", assets::serve);
    table.get("/console/sign-in", sign_in::show_link);
    table.post("/console/sign-in", sign_in::use_link);
    table.get("/console/sign-in/company", oidc::start);
    table.get("/console/sign-in/callback", oidc::come_back);
    table.post("/console/sign-in/callback", oidc::complete);
    table.post("/console/sign-out", sign_in::sign_out);
    table.get("/console", inbox::page);
    table.get("/console/", inbox::page);
    table.get("/console/waiting", inbox::waiting);
    table.get("/console/actions/{id}", request::page);
    table.get("/console/actions/{id}/progress", request::progress);
    table.post("/console/actions/{id}/approve", request::approve);
    table.post("/console/actions/{id}/reject", request::reject);
    table.get("/console/activity", activity::page);
    table.get("/console/activity/log", log::page);
    table.get("/console/activity/export", log::export);
    table.get("/console/agents", agents::page);
    table.get("/console/agents/{id}", agent::page);
    table.post("/console/agents/{id}/kill", agent::kill);
    table.post("/console/agents/{id}/restore", agent::restore);
    table.post("/console/organization/kill", agents::kill_all);
    table.post("/console/organization/restore", agents::restore_all);
    table.get("/console/explorer", explorer::decide);
    table.get("/console/explorer/who", explorer::who);
    table.get("/console/explorer/what", explorer::what);
    table.get("/console/policies", policies::page);
    table.get("/console/servers", servers::list);
    table.post("/console/servers", servers::check);
    table.get("/console/servers/{name}", servers::page);
    table.post("/console/tools", changes::choose);
}

/// What follows `/console` in a path that is the console's.
pub(crate) fn within(path: &str) -> Option<&str> {
    path.strip_prefix("/console").filter(|rest| rest.is_empty() || rest.starts_with(['/', '?']))
}
