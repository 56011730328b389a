//! The routes that LumoAuth's clients call, and what they have in common.
//!
//! A handler takes [`Member`] first, then any of [`Params`], [`Options`], [`Paging`] and [`Body`],
//! and returns an [`Answer`].

mod abac;
mod admin_agents;
mod agents;
mod attributes;
mod extract;
mod jit;
mod page;
mod permissions;
mod policies;
mod push;
mod refusal;
mod zanzibar;

pub(crate) use self::extract::{Administrator, Body, Member, Options, Params};
pub(crate) use self::page::{Page, Paging, time};
pub(crate) use self::refusal::{Answer, Data, Message, Refusal};
use crate::table::Table;

pub(crate) fn routes(table: &mut Table) {
    jit::routes(table);
    push::routes(table);
    abac::routes(table);
    attributes::routes(table);
    admin_agents::routes(table);
    agents::routes(table);
    permissions::routes(table);
    policies::routes(table);
    zanzibar::routes(table);
}

/// Whether errors on this path have the shape of a [`Refusal`].
pub(crate) fn serves(path: &str) -> bool {
    path.starts_with("/orgs/") || path.starts_with("/api/v1/authz/")
}

/// Two spellings of a capability have one canonical form.
fn drop_repeats(names: &mut Vec<String>) {
    let mut seen = std::collections::HashSet::new();
    names.retain(|name| seen.insert(name.clone()));
}
