//! Attribute checks.

use sayso::policy::{Subject, json};
use sayso::{AttributeCheck, AttributeQuestion, Caller, Objects, limits};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Answer, Body, Member, Refusal, policies};
use crate::reply::ok;
use crate::table::Table;

pub(super) fn routes(table: &mut Table) {
    let mut table = table.area("Attributes");
    table.post("/orgs/{slug}/api/v1/abac/check", check, "Check by attributes");
    table.post("/orgs/{slug}/api/v1/abac/check-bulk", check_bulk, "Check by attributes in bulk");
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
    let matched = check.matched.drain(..).map(|policy| match policy.whole {
        Some(whole) => json!(policies::Record::from(whole)),
        None => json!({"id": policy.number, "name": policy.name}),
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
