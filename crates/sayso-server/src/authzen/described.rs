//! The shapes of evaluations and searches, for OpenAPI. Their handlers read all kinds into one struct
//! and write some answers by hand, so these are put together from the same parts.
#![allow(dead_code, reason = "only the schemas are used")]

use hyper::Method;
use sayso::policy::json;
use schemars::JsonSchema;

use super::answer::{Denied, Permitted};
use super::evaluate::Options;
use super::requests::Asked;
use super::search::{PageRequest, Results};
use super::wire::{Action, Entity, Sought};
use super::{LUMOAUTH, OPERATIONS, Operation as Kind, STANDARD};
use crate::agent_api::Refusal;
use crate::extract::Auth;
use crate::limits;
use crate::openapi::{Describe, JSON, Operation};
use crate::table::Area;

pub(super) fn list(table: &mut Area<'_>) {
    for (name, _, kind) in OPERATIONS {
        let (summary, describe): (_, fn(&mut Operation<'_>)) = match kind {
            Kind::Evaluation => ("Evaluate", exchange::<Evaluation, Decision>),
            Kind::Evaluations => ("Evaluate a batch", exchange::<Batch, Decisions>),
            Kind::Search(Sought::Subject) => ("Search subjects", exchange::<SubjectSearch, Results<'static>>),
            Kind::Search(Sought::Resource) => {
                ("Search resources", exchange::<ResourceSearch, Results<'static>>)
            }
            Kind::Search(Sought::Action) => ("Search actions", exchange::<ActionSearch, Results<'static>>),
        };
        let standard = table.list(Method::POST, &format!("{STANDARD}{name}"), summary, describe);
        standard.also(|operation| operation.refusal::<String>(JSON));
        let summary = format!("{summary} on the agent API");
        table.list(Method::POST, &format!("{LUMOAUTH}{name}"), &summary, describe).also(Refusal::describe);
    }
}

fn exchange<Body: JsonSchema, Answer: JsonSchema>(operation: &mut Operation<'_>) {
    Auth::describe(operation);
    operation.body::<Body>();
    operation.reply::<Answer>(200, JSON);
}

#[derive(JsonSchema)]
#[schemars(inline, extend("required" = ["type", "id"]))]
struct One(Entity<'static>);

#[derive(JsonSchema)]
#[schemars(inline, extend("required" = ["type"]))]
struct OfType(Entity<'static>);

#[derive(JsonSchema)]
#[schemars(inline, extend("required" = ["name"]))]
struct Named(Action<'static>);

/// May this subject take this action on this resource?
#[derive(JsonSchema)]
struct Evaluation {
    subject: One,
    action: Named,
    resource: One,
    /// Policies read it as `context`, and its `input` as `input`.
    context: Option<json::Object>,
}

/// A part that an item lacks is the batch's.
#[derive(JsonSchema)]
#[schemars(rename = "EvaluationParts")]
struct Parts {
    subject: Option<One>,
    action: Option<Named>,
    resource: Option<One>,
    context: Option<json::Object>,
}

#[derive(JsonSchema)]
#[schemars(rename = "Evaluations")]
struct Batch {
    #[schemars(flatten)]
    defaults: Parts,
    /// With none, the batch's own parts are one evaluation, and the answer is its decision.
    #[schemars(length(max = limits::BATCH))]
    evaluations: Option<Vec<Parts>>,
    options: Option<Options>,
}

#[derive(JsonSchema)]
struct SubjectSearch {
    subject: OfType,
    action: Named,
    resource: One,
    context: Option<json::Object>,
    page: Option<PageRequest>,
}

#[derive(JsonSchema)]
struct ResourceSearch {
    subject: One,
    action: Named,
    resource: OfType,
    context: Option<json::Object>,
    page: Option<PageRequest>,
}

#[derive(JsonSchema)]
struct ActionSearch {
    subject: One,
    resource: One,
    context: Option<json::Object>,
    page: Option<PageRequest>,
}

/// The evaluation that was denied, and the deny's `access_request` as `denial`.
#[derive(JsonSchema)]
#[schemars(rename = "AccessSubmission", extend("required" = ["subject", "action", "resource", "denial"]))]
pub(super) struct Submitted {
    #[schemars(flatten)]
    evaluation: Evaluation,
    #[schemars(flatten)]
    asked: Asked,
}

#[derive(JsonSchema)]
#[schemars(untagged, rename = "AuthzenDecision")]
enum Decision {
    Permit {
        #[schemars(extend("const" = true))]
        decision: bool,
        #[schemars(skip_serializing_if = "Option::is_none")]
        context: Option<Permitted<'static>>,
    },
    Deny {
        #[schemars(extend("const" = false))]
        decision: bool,
        context: Denied<'static>,
    },
}

#[derive(JsonSchema)]
#[schemars(untagged, rename = "AuthzenDecisions")]
enum Decisions {
    Many { evaluations: Vec<Item> },
    One(Decision),
}

#[derive(JsonSchema)]
#[schemars(untagged, inline)]
enum Item {
    Decided(Decision),
    /// An item that could not be evaluated.
    Malformed {
        #[schemars(extend("const" = false))]
        decision: bool,
        context: Failed,
    },
}

#[derive(JsonSchema)]
#[schemars(inline)]
struct Failed {
    error: Cause,
}

#[derive(JsonSchema)]
#[schemars(inline)]
struct Cause {
    status: u16,
    message: String,
}
