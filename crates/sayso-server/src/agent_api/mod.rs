//! The routes that LumoAuth's clients call, and what they have in common.
//!
//! A handler takes [`Member`] first, then any of [`Params`], [`Options`], [`Paging`] and [`Body`],
//! and returns an [`Answer`].

mod extract;
mod jit;
mod page;
mod push;
mod refusal;

pub(crate) use self::extract::{Body, Member, Options, Params};
pub(crate) use self::page::{Paging, time};
pub(crate) use self::refusal::{Answer, Refusal, created, ok};
use crate::table::Table;

pub(crate) fn routes(table: &mut Table) {
    jit::routes(table);
    push::routes(table);
}

/// Whether errors on this path have the shape of a [`Refusal`].
pub(crate) fn serves(path: &str) -> bool {
    path.starts_with("/orgs/") || path.starts_with("/api/v1/authz/")
}
