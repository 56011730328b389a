//! Attribute checks, and the attributes of users and resources.

use super::page::Page;
use sayso::policy::{Subject, json};
use sayso::{AttributeCheck, AttributeDefinition, AttributeQuestion, Caller, limits};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Answer, Body, Data, Member, Message, Options, Paging, Params, Refusal, policies};
use crate::extract::Nothing;
use crate::objects::Objects;
use crate::reply::ok;
use crate::table::Table;

pub(super) fn routes(table: &mut Table) {
    let mut table = table.area("Attributes");
    table.post("/orgs/{slug}/api/v1/abac/check", check, "Check by attributes");
    table.post("/orgs/{slug}/api/v1/abac/check-bulk", check_bulk, "Check by attributes in bulk");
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

#[derive(Deserialize, JsonSchema)]
#[schemars(rename = "AttributeCheck")]
struct Check {
    #[serde(flatten)]
    question: AttributeQuestion,
    environment: Option<json::Object>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "AttributeDecision")]
struct Decided {
    allowed: bool,
    reason: String,
    resource_type: String,
    action: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    resource_id: Option<String>,
}

impl Decided {
    fn new(question: AttributeQuestion, AttributeCheck { asked, resource_id, .. }: AttributeCheck) -> Self {
        let AttributeQuestion { resource_type, action, .. } = question;
        Self { allowed: asked.is_allowed(), reason: asked.reason, resource_type, action, resource_id }
    }
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "AttributeAnswer")]
struct Checked<'a> {
    #[serde(flatten)]
    decided: Decided,
    #[serde(rename = "matchedPolicies")]
    matched_policies: Vec<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    user_id: Option<&'a str>,
}

fn user_id(caller: &Caller) -> Option<&str> {
    if let Subject::User(id) = caller.subject() { Some(id) } else { None }
}

async fn check(
    Member(caller): Member,
    Body(Check { question, environment }): Body<Check>,
) -> Answer<Checked<'static>> {
    let mut checks = caller.check_attributes(std::slice::from_ref(&question), environment.as_ref()).await?;
    let mut check = checks.pop().ok_or_else(|| Refusal::invalid("nothing was checked"))??;
    let whole = caller.views_policies();
    let matched = check.matched.drain(..).map(|policy| match whole {
        true => json!(policies::Record::from(policy)),
        false => json!({"id": policy.entry.number, "name": policy.record.name}),
    });
    ok(&Checked {
        matched_policies: matched.collect(),
        decided: Decided::new(question, check),
        user_id: user_id(&caller),
    })
}

#[derive(Deserialize, JsonSchema)]
#[schemars(rename = "AttributeChecks")]
struct Checks {
    #[schemars(with = "Vec<AttributeQuestion>", length(min = 1, max = limits::CHECKS))]
    checks: Vec<Value>,
    environment: Option<json::Object>,
}

#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
#[schemars(rename = "AttributeResult")]
enum Item {
    Decided {
        index: usize,
        #[serde(flatten)]
        decided: Decided,
    },
    Bad {
        index: usize,
        allowed: bool,
        error: String,
    },
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "AttributeResults")]
struct Results<'a> {
    results: Vec<Item>,
    #[serde(skip_serializing_if = "Option::is_none")]
    user_id: Option<&'a str>,
}

async fn check_bulk(
    Member(caller): Member,
    Body(Checks { checks, environment }): Body<Checks>,
) -> Answer<Results<'static>> {
    if !(1..=limits::CHECKS).contains(&checks.len()) {
        return Err(Refusal::invalid(format!("`checks` has 1 to {} items", limits::CHECKS)));
    }
    let read = |item| {
        serde_path_to_error::deserialize(Objects(item)).map_err(|error| super::extract::placed(&error))
    };
    let items: Vec<Result<AttributeQuestion, String>> = checks.into_iter().map(read).collect();
    let questions: Vec<_> = items.iter().flatten().cloned().collect();
    let mut answers = caller.check_attributes(&questions, environment.as_ref()).await?.into_iter();
    let mut answer = |question| match answers.next() {
        Some(Ok(check)) => Ok(Decided::new(question, check)),
        Some(Err(error)) => Err(error.to_string()),
        None => Err(String::new()),
    };
    let results = items.into_iter().enumerate().map(|(index, item)| match item.and_then(&mut answer) {
        Ok(decided) => Item::Decided { index, decided },
        Err(error) => Item::Bad { index, allowed: false, error },
    });
    ok(&Results { results: results.collect(), user_id: user_id(&caller) })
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
