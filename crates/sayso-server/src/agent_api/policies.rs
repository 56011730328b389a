//! Policies, as admins manage them.

use jiff::Timestamp;
use sayso::policy::{Conditions, Effect, Policy, json};
use sayso::{Code, Error, Listed, Objects};
use schemars::{JsonSchema, Schema};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Administrator, Answer, Body, Data, Message, Page, Paging, Params, Refusal, time};
use crate::extract::Nothing;
use crate::openapi::Rfc3339;
use crate::reply::ok;
use crate::table::Table;

pub(super) fn routes(table: &mut Table) {
    let mut table = table.area("Policies");
    table.get("/orgs/{slug}/api/v1/abac/policies", list, "List policies");
    table.post("/orgs/{slug}/api/v1/abac/policies", create, "Create a policy");
    table.get("/orgs/{slug}/api/v1/abac/policies/{id}", one, "Get a policy");
    table.put("/orgs/{slug}/api/v1/abac/policies/{id}", update, "Update a policy by PUT");
    table.patch("/orgs/{slug}/api/v1/abac/policies/{id}", update, "Update a policy");
    table.delete("/orgs/{slug}/api/v1/abac/policies/{id}", delete, "Delete a policy");
    table.post("/orgs/{slug}/api/v1/abac/policies/{id}/toggle", toggle, "Toggle a policy");
}

type Id = Params<(String, u64)>;

/// Members of a record that are not the policy's own, so that a record that was read can be sent back.
const READ_ONLY: [&str; 4] = ["id", "isSystem", "createdAt", "updatedAt"];

/// A policy, as the clients read it.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "PolicyRecord")]
pub(super) struct Record {
    id: u64,
    slug: String,
    /// A list is joined by commas, which no name holds.
    resource_type: String,
    action: String,
    /// The generated client can read no list that has a third effect, so an approval is a flagged deny.
    effect: Effect,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    requires_approval: bool,
    priority: u16,
    conditions: Conditions,
    is_active: bool,
    /// Whether the policy file owns it.
    is_system: bool,
    #[schemars(with = "Rfc3339")]
    created_at: Timestamp,
    #[schemars(with = "Rfc3339")]
    updated_at: Timestamp,
    /// Its other keys, as a policy file has them.
    #[serde(flatten)]
    rest: json::Object,
}

impl From<Listed<Policy>> for Record {
    fn from(listed: Listed<Policy>) -> Self {
        let (slug, Listed { record: mut policy, entry }) = (listed.slug(), listed);
        let [resource_type, action] = [policy.resource_type.take(), policy.action.take()]
            .map(|names| names.map_or_else(|| "*".into(), |names| names.join(",")));
        let conditions = policy.conditions.take().unwrap_or_default();
        let mut rest = members(&policy);
        rest.retain(|name, _| !matches!(&**name, "effect" | "priority" | "active"));
        Self {
            id: entry.number,
            slug,
            resource_type,
            action,
            effect: if policy.effect == Effect::Allow { Effect::Allow } else { Effect::Deny },
            requires_approval: policy.effect == Effect::RequireApproval,
            priority: policy.priority,
            conditions,
            is_active: policy.active,
            is_system: entry.from_file,
            created_at: time(entry.created_at),
            updated_at: time(entry.updated_at),
            rest,
        }
    }
}

fn members(policy: &Policy) -> json::Object {
    if let Value::Object(members) = json!(policy) { members } else { json::Object::new() }
}

/// The members to change. The others stay as they are.
#[derive(Deserialize, JsonSchema)]
#[schemars(rename = "PolicyChanges")]
struct Changes(#[schemars(schema_with = "keys")] json::Object);

/// A policy to add beside those of the policy file.
#[derive(Deserialize, JsonSchema)]
#[schemars(rename = "NewPolicy", extend("required" = ["name", "effect", "resourceType", "action"]))]
struct New(#[schemars(schema_with = "keys")] json::Object);

/// What [`translate`] takes: a policy's keys, in the clients' spelling.
fn keys(generator: &mut schemars::SchemaGenerator) -> Schema {
    let policy = Policy::json_schema(generator);
    let mut keys = policy.get("properties").and_then(Value::as_object).cloned().unwrap_or_default();
    for (ours, theirs) in [("resource_type", "resourceType"), ("active", "isActive")] {
        let schema = keys.remove(ours);
        keys.extend(schema.map(|schema| (theirs.into(), schema)));
    }
    keys.insert("slug".into(), json!({"type": "string"}));
    keys.insert(
        "requiresApproval".into(),
        json!({"type": "boolean", "description": "Makes a `deny` an approval."}),
    );
    schemars::json_schema!({"type": "object", "properties": keys})
}

/// A body's slug, and its other members under the keys of a policy file. Unknown ones are left for
/// [`read`] to refuse: a misspelt condition would otherwise widen an allow.
fn translate(body: json::Object) -> Result<(Option<String>, json::Object), Refusal> {
    let (mut slug, mut asks, mut keys) = (None, None, json::Object::new());
    for (name, value) in body.into_iter().filter(|(name, _)| !READ_ONLY.contains(&&**name)) {
        let name = match &*name {
            "resourceType" => "resource_type",
            "isActive" | "is_active" => "active",
            same => same,
        };
        let value = match (name, value) {
            ("slug", Value::String(given)) => {
                slug = Some(given);
                continue;
            }
            ("requiresApproval", Value::Bool(given)) => {
                asks = Some(given);
                continue;
            }
            ("resource_type" | "action", Value::String(names)) => names.split(',').collect(),
            (_, value) => value,
        };
        if keys.insert(name.into(), value).is_some() {
            return Err(Refusal::invalid(format!("`{name}` is given under two spellings")));
        }
    }
    match (asks, keys.get("effect").and_then(Value::as_str)) {
        (Some(true), Some("deny")) => _ = keys.insert("effect".into(), json!(Effect::RequireApproval)),
        (None, _) | (Some(false), Some("allow" | "deny")) | (Some(true), Some("require_approval")) => {}
        _ => return Err(Refusal::invalid("`requiresApproval` goes with `effect: \"deny\"`")),
    }
    Ok((slug, keys))
}

fn read(keys: json::Object) -> sayso::Result<Policy> {
    let policy: Policy = serde_path_to_error::deserialize(Objects(Value::Object(keys)))
        .map_err(|error| Error::new(Code::InvalidRequest, super::extract::placed(&error)))?;
    Ok(Policy { conditions: policy.conditions.filter(|tree| *tree != Conditions::default()), ..policy })
}

async fn list(Administrator(caller): Administrator, paging: Paging) -> Answer<Page<Record>> {
    ok(&paging.read(|skip, limit| caller.policies(skip, limit), Record::from)?)
}

async fn one(Administrator(caller): Administrator, Params((_, id)): Id) -> Answer<Data<Record>> {
    ok(&Data::of(Record::from(caller.policy(id)?)))
}

async fn create(
    Administrator(caller): Administrator,
    Body(New(body)): Body<New>,
) -> Answer<Data<Record>, 201> {
    let (slug, keys) = translate(body)?;
    let policy = read(keys)?;
    if policy.resource_type.is_none() || policy.action.is_none() {
        return Err(Refusal::invalid("a policy needs `resourceType` and `action`; either may be `*`"));
    }
    ok(&Data::with(Record::from(caller.create_policy(policy, slug).await?), "The policy is created."))
}

/// With either method, what the body leaves out stays as it is.
async fn update(
    Administrator(caller): Administrator,
    Params((_, id)): Id,
    Body(Changes(body)): Body<Changes>,
) -> Answer<Data<Record>> {
    let (slug, keys) = translate(body)?;
    let change = move |old: Policy| read(members(&old).into_iter().chain(keys.clone()).collect());
    ok(&Data::with(Record::from(caller.update_policy(id, slug, change).await?), "The policy is updated."))
}

async fn toggle(
    Administrator(caller): Administrator,
    Params((_, id)): Id,
    _: Body<Nothing>,
) -> Answer<Data<Record>> {
    let policy = caller.update_policy(id, None, |old| Ok(Policy { active: !old.active, ..old })).await?;
    let message = if policy.record.active { "The policy is active." } else { "The policy is inactive." };
    ok(&Data::with(Record::from(policy), message))
}

async fn delete(
    Administrator(caller): Administrator,
    Params((_, id)): Id,
    _: Body<Nothing>,
) -> Answer<Message> {
    caller.delete_policy(id).await?;
    ok(&Message { message: "The policy is deleted." })
}
