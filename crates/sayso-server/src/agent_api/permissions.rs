//! Permission checks.

use std::collections::BTreeMap;

use hyper::StatusCode;
use sayso::policy::{Slug, Subject, json};
use sayso::{Caller, Code, HeldPermission, limits};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::page::Pagination;
use super::{Answer, Body, Member, Paging, Refusal};
use crate::reply::ok;
use crate::table::Table;

pub(super) fn routes(table: &mut Table) {
    let mut table = table.area("Permissions");
    table
        .post("/api/v1/authz/check", check, "Check a permission")
        .also(|operation| operation.note("Needs `permission`."));
    table
        .post("/api/v1/authz/check-bulk", check_bulk, "Check each permission")
        .also(|operation| operation.note("Needs `permissions`."));
    table
        .post("/api/v1/authz/check-any", check_together::<false>, "Check any permission")
        .also(|operation| operation.note("Needs `permissions`."));
    table
        .post("/api/v1/authz/check-all", check_together::<true>, "Check all permissions")
        .also(|operation| operation.note("Needs `permissions`."));
    table.get("/api/v1/authz/permissions", list, "List the caller's permissions");
}

#[derive(Deserialize, JsonSchema)]
#[schemars(rename = "PermissionQuestion")]
struct Question {
    permission: Option<String>,
    #[schemars(with = "Option<Vec<String>>", length(min = 1, max = limits::CHECKS))]
    permissions: Option<Value>,
    #[serde(default)]
    context: json::Object,
    subject: Option<Named>,
    /// Read only to be refused: ignored, either would make the check about the caller instead.
    #[serde(alias = "userId")]
    #[schemars(skip)]
    user_id: Option<Value>,
    #[serde(alias = "agentId")]
    #[schemars(skip)]
    agent_id: Option<Value>,
}

#[derive(Deserialize, JsonSchema)]
#[schemars(inline)]
struct Named {
    #[serde(rename = "type")]
    kind: String,
    id: String,
}

#[derive(Default, Serialize, JsonSchema)]
#[schemars(rename = "PermissionAnswer")]
struct Checked {
    #[serde(skip_serializing_if = "Option::is_none")]
    allowed: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    permission: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    permissions: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    results: Option<BTreeMap<String, bool>>,
    subject_type: &'static str,
    subject_id: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    user_id: Option<String>,
    context: json::Object,
}

/// For a refusal to answer about anyone but the caller.
pub(super) fn unprivileged(error: &sayso::Error) -> Refusal {
    Refusal::coded(StatusCode::FORBIDDEN, "insufficient_permissions", error.to_string())
}

impl Question {
    async fn put(self, caller: &Caller, permissions: &[Slug]) -> Result<(Vec<bool>, Checked), Refusal> {
        if self.user_id.is_some() || self.agent_id.is_some() {
            return Err(Refusal::invalid("name whom the check is about in `subject`, as `{type, id}`"));
        }
        let about = self.subject.as_ref().map(|named| Subject::new(&named.kind, &named.id)).transpose()?;
        let checks = caller.check_permissions(about, permissions, Some(&self.context)).await;
        let checks = checks.map_err(|error| match error.code() {
            Code::Forbidden => unprivileged(&error),
            Code::NotFound => Refusal::coded(StatusCode::NOT_FOUND, "subject_not_found", error.to_string()),
            _ => error.into(),
        })?;
        let checked = Checked {
            user_id: (checks.subject_type == Subject::USER).then(|| checks.subject_id.clone()),
            subject_type: checks.subject_type,
            subject_id: checks.subject_id,
            context: self.context,
            ..Checked::default()
        };
        Ok((checks.allowed, checked))
    }

    /// The names as they were sent, and in canonical form.
    fn list(&mut self) -> Result<(Vec<String>, Vec<Slug>), Refusal> {
        let invalid = |message| Refusal::coded(StatusCode::BAD_REQUEST, "invalid_permissions", message);
        let names = self.permissions.take().and_then(|names| Vec::<String>::deserialize(names).ok());
        let names = names
            .filter(|names| (1..=limits::CHECKS).contains(&names.len()))
            .ok_or_else(|| invalid(format!("`permissions` is a list of 1 to {} names", limits::CHECKS)))?;
        let slugs = names.iter().map(|name| Slug::requested(name)).collect::<Result<_, _>>();
        Ok((names, slugs.map_err(|problem| invalid(problem.to_string()))?))
    }
}

async fn check(Member(caller): Member, Body(mut question): Body<Question>) -> Answer<Checked> {
    let missing = || Refusal::coded(StatusCode::BAD_REQUEST, "missing_permission", "`permission` is missing");
    let name = question.permission.take().filter(|name| !name.is_empty()).ok_or_else(missing)?;
    let (allowed, checked) = question.put(&caller, &[Slug::requested(&name)?]).await?;
    ok(&Checked { allowed: Some(allowed == [true]), permission: Some(name), ..checked })
}

async fn check_bulk(Member(caller): Member, Body(mut question): Body<Question>) -> Answer<Checked> {
    let (names, slugs) = question.list()?;
    let (allowed, checked) = question.put(&caller, &slugs).await?;
    ok(&Checked { results: Some(names.into_iter().zip(allowed).collect()), ..checked })
}

async fn check_together<const ALL: bool>(
    Member(caller): Member,
    Body(mut question): Body<Question>,
) -> Answer<Checked> {
    let (names, slugs) = question.list()?;
    let (each, checked) = question.put(&caller, &slugs).await?;
    let allowed = if ALL { !each.contains(&false) } else { each.contains(&true) };
    ok(&Checked { allowed: Some(allowed), permissions: Some(names), ..checked })
}

#[derive(Clone, Serialize, JsonSchema)]
#[schemars(rename = "HeldPermission")]
struct Held {
    slug: Slug,
    source: String,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "HeldPermissions")]
struct Holdings<'a> {
    user_id: &'a str,
    /// All of them, whatever the page.
    permissions: Vec<Held>,
    count: usize,
    data: Vec<Held>,
    pagination: Pagination,
}

async fn list(Member(caller): Member, paging: Paging) -> Answer<Holdings<'static>> {
    let held = caller.permissions()?.into_iter();
    let permissions: Vec<_> = held.map(|HeldPermission { slug, source }| Held { slug, source }).collect();
    let (user_id, count) = (caller.subject().id(), permissions.len());
    let page = paging
        .read(|skip, limit| Ok((permissions.iter().skip(skip).take(limit).collect(), count)), Held::clone)?;
    ok(&Holdings { user_id, permissions, count, data: page.data, pagination: page.pagination })
}
