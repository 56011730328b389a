//! Explanations, and pure relationship questions.

use sayso::Check;
use sayso::policy::{Expansion, Explanation, Holders, ObjectRef, Page, SubjectRef, Tuple, json};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::error::Failure;
use crate::extract::{Auth, Json};
use crate::limits;
use crate::reply::{Reply, ok};
use crate::table::Table;

pub(crate) fn routes(table: &mut Table) {
    let mut table = table.area("Relationships");
    table.post("/api/v1/explain", explain, "Explain a decision");
    table
        .post("/api/v1/relations/check", check, "Check a relation")
        .also(|operation| operation.note("Needs `subject` and `object`."));
    table
        .post("/api/v1/relations/objects", objects, "List a subject's objects")
        .also(|operation| operation.note("Needs `subject` and `objectType`."));
    table
        .post("/api/v1/relations/subjects", subjects, "List an object's subjects")
        .also(|operation| operation.note("Needs `object` and `subjectType`."));
    table
        .post("/api/v1/relations/expand", expand, "Expand a relation")
        .also(|operation| operation.note("Needs `object`."));
}

async fn explain(Auth(caller): Auth, Json(check): Json<Check>) -> Reply<Explanation> {
    ok(&caller.inquire(Vec::new(), move |inquiry| inquiry.explain(&check)).await?)
}

/// The members of all four questions. Each reads those that it needs.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[schemars(rename = "RelationQuestion")]
pub(crate) struct Question {
    subject: Option<SubjectRef>,
    subject_type: Option<String>,
    relation: String,
    object: Option<ObjectRef>,
    object_type: Option<String>,
    #[serde(default, deserialize_with = "json::optional_object")]
    context: Option<json::Object>,
    #[serde(default)]
    contextual_tuples: Vec<Tuple>,
    #[serde(default)]
    explain: bool,
    #[serde(default)]
    after: String,
    #[schemars(range(min = 1))]
    limit: Option<usize>,
}

impl Question {
    fn page(&self) -> Page<'_> {
        Page { after: &self.after, limit: self.limit.unwrap_or(limits::PAGE).min(limits::LARGEST_PAGE) }
    }

    async fn ask<T: Serialize + Send + 'static>(
        mut self,
        Auth(caller): Auth,
        ask: fn(&Self, &sayso::Inquiry) -> sayso::Result<T>,
    ) -> Reply<T> {
        if self.limit == Some(0) {
            return Err(Failure::invalid("`limit` starts at 1"));
        }
        let contextual = std::mem::take(&mut self.contextual_tuples);
        ok(&caller.inquire(contextual, move |inquiry| ask(&self, inquiry)).await?)
    }
}

fn needed<'a, T>(name: &str, value: &'a Option<T>) -> sayso::Result<&'a T> {
    value
        .as_ref()
        .ok_or_else(|| sayso::Error::new(sayso::Code::InvalidRequest, format!("missing field `{name}`")))
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "RelationCheck")]
struct Checked {
    allowed: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    explanation: Option<Explanation>,
}

async fn check(caller: Auth, Json(question): Json<Question>) -> Reply<Checked> {
    let answer = question.ask(caller, |asked, inquiry| {
        let (subject, object) = (needed("subject", &asked.subject)?, needed("object", &asked.object)?);
        let allowed = inquiry.check(subject, &asked.relation, object, asked.context.as_ref())?;
        let explanation = asked
            .explain
            .then(|| inquiry.explain_check(subject, &asked.relation, object, asked.context.as_ref()));
        Ok(Checked { allowed, explanation: explanation.transpose()? })
    });
    answer.await
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "RelatedObjects")]
struct Objects {
    objects: Vec<ObjectRef>,
    /// The `after` of the next page. Absent on the last.
    #[serde(skip_serializing_if = "Option::is_none")]
    next: Option<String>,
}

async fn objects(caller: Auth, Json(question): Json<Question>) -> Reply<Objects> {
    let answer = question.ask(caller, |asked, inquiry| {
        let (subject, kind) = (needed("subject", &asked.subject)?, needed("objectType", &asked.object_type)?);
        let page = inquiry.objects(subject, &asked.relation, kind, asked.context.as_ref(), asked.page())?;
        Ok(Objects { objects: page.items, next: page.next })
    });
    answer.await
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "RelatedSubjects")]
struct Subjects {
    /// Every subject of the type holds it, but for those in `except`.
    everyone: bool,
    subjects: Vec<SubjectRef>,
    except: Vec<SubjectRef>,
    /// The `after` of the next page. Absent on the last.
    #[serde(skip_serializing_if = "Option::is_none")]
    next: Option<String>,
}

async fn subjects(caller: Auth, Json(question): Json<Question>) -> Reply<Subjects> {
    let answer = question.ask(caller, |asked, inquiry| {
        let (object, kind) = (needed("object", &asked.object)?, needed("subjectType", &asked.subject_type)?);
        let Holders { everyone, subjects, except, next } =
            inquiry.subjects(object, &asked.relation, kind, asked.context.as_ref(), asked.page())?;
        Ok(Subjects { everyone, subjects, except, next })
    });
    answer.await
}

#[derive(Serialize, JsonSchema)]
struct Expanded {
    tree: Expansion,
    /// The `after` of the next page. Absent on the last.
    #[serde(skip_serializing_if = "Option::is_none")]
    next: Option<String>,
}

async fn expand(caller: Auth, Json(question): Json<Question>) -> Reply<Expanded> {
    let answer = question.ask(caller, |asked, inquiry| {
        let (tree, next) = inquiry.expand(needed("object", &asked.object)?, &asked.relation, asked.page())?;
        Ok(Expanded { tree, next })
    });
    answer.await
}
