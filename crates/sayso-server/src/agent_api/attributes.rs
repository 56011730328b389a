//! The attributes of users and resources.

use sayso::AttributeDefinition;
use sayso::policy::json;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Answer, Body, Data, Member, Message, Options, Page, Paging, Params, Refusal};
use crate::extract::Nothing;
use crate::reply::ok;
use crate::table::Table;

pub(super) fn routes(table: &mut Table) {
    let mut table = table.area("Attributes");
    table.get("/orgs/{slug}/api/v1/abac/my-attributes", own, "Get the caller's attributes");
    table.get("/orgs/{slug}/api/v1/abac/attribute-definitions", definitions, "List attribute definitions");
    table.get(
        "/orgs/{slug}/api/v1/abac/resources/{type}/{id}/attributes",
        of_resource,
        "Get a resource's attributes",
    );
    table.put(
        "/orgs/{slug}/api/v1/abac/resources/{type}/{id}/attributes/{name}",
        set_on_resource,
        "Set a resource's attribute",
    );
    table.delete(
        "/orgs/{slug}/api/v1/abac/resources/{type}/{id}/attributes/{name}",
        remove_from_resource,
        "Remove a resource's attribute",
    );
    table.put("/orgs/{slug}/api/v1/abac/users/{id}/attributes/{name}", set_on_user, "Set a user's attribute");
    table.delete(
        "/orgs/{slug}/api/v1/abac/users/{id}/attributes/{name}",
        remove_from_user,
        "Remove a user's attribute",
    );
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "OwnAttributes")]
struct Own<'a> {
    user_id: &'a str,
    attributes: Value,
}

async fn own(Member(caller): Member) -> Answer<Own<'static>> {
    ok(&Own { user_id: caller.subject().id(), attributes: caller.own_attributes()? })
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "ResourceAttributes")]
struct OfResource {
    resource_type: String,
    resource_id: String,
    attributes: json::Object,
}

async fn of_resource(
    Member(caller): Member,
    Params((_, kind, id)): Params<(String, String, String)>,
) -> Answer<OfResource> {
    let mut attributes = caller.resource_attributes(&kind, &id)?;
    attributes.extend([("id".into(), json!(id)), ("type".into(), json!(kind))]);
    ok(&OfResource { resource_type: kind, resource_id: id, attributes })
}

#[derive(Deserialize, JsonSchema)]
#[schemars(rename = "AttributeValue")]
struct NewValue {
    value: Value,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "ResourceAttribute")]
struct SetOnResource {
    resource_type: String,
    resource_id: String,
    attribute_slug: String,
    value: Value,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "UserAttribute")]
struct SetOnUser {
    user_id: String,
    attribute_slug: String,
    value: Value,
}

type OnResource = Params<(String, String, String, String)>;
type OnUser = Params<(String, String, String)>;

const SET: &str = "The attribute is set.";
const REMOVED: Message = Message { message: "The attribute is removed." };

async fn set_on_resource(
    Member(caller): Member,
    Params((_, kind, id, name)): OnResource,
    Body(new): Body<NewValue>,
) -> Answer<Data<SetOnResource>> {
    caller.set_resource_attribute(&kind, &id, &name, Some(new.value.clone())).await?;
    ok(&Data::with(
        SetOnResource { resource_type: kind, resource_id: id, attribute_slug: name, value: new.value },
        SET,
    ))
}

async fn remove_from_resource(
    Member(caller): Member,
    Params((_, kind, id, name)): OnResource,
    _: Body<Nothing>,
) -> Answer<Message> {
    caller.set_resource_attribute(&kind, &id, &name, None).await?;
    ok(&REMOVED)
}

async fn set_on_user(
    Member(caller): Member,
    Params((_, id, name)): OnUser,
    Body(new): Body<NewValue>,
) -> Answer<Data<SetOnUser>> {
    caller.set_user_attribute(&id, &name, Some(new.value.clone())).await?;
    ok(&Data::with(SetOnUser { user_id: id, attribute_slug: name, value: new.value }, SET))
}

async fn remove_from_user(
    Member(caller): Member,
    Params((_, id, name)): OnUser,
    _: Body<Nothing>,
) -> Answer<Message> {
    caller.set_user_attribute(&id, &name, None).await?;
    ok(&REMOVED)
}

#[derive(Deserialize, JsonSchema)]
struct Wanted {
    #[serde(rename = "type")]
    #[schemars(extend("enum" = ["user", "resource", "environment"]))]
    of: Option<String>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "AttributeDefinition")]
struct Definition {
    /// Its place in the whole list.
    id: usize,
    name: String,
    slug: String,
    attribute_type: &'static str,
    data_type: &'static str,
}

/// The SDK reads one page as the whole list, so this has them all.
async fn definitions(
    Member(caller): Member,
    Options(Wanted { of }): Options<Wanted>,
) -> Answer<Page<Definition>> {
    let all = (1..).zip(caller.attribute_definitions().await?);
    if of.as_deref().is_some_and(|of| !matches!(of, "user" | "resource" | "environment")) {
        return Err(Refusal::invalid("`type` is `user`, `resource` or `environment`"));
    }
    let wanted = all.filter(|(_, one)| of.as_deref().is_none_or(|of| of == one.of));
    let define = |(id, AttributeDefinition { of, name, data_type })| Definition {
        id,
        slug: name.clone(),
        name,
        attribute_type: of,
        data_type,
    };
    ok(&Paging::whole(wanted.map(define).collect()))
}
