//! Explanations, and pure relationship questions.

use sayso::Check;
use sayso::policy::{ObjectRef, Page, SubjectRef, Tuple, json};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::error::{Failure, Reply, ok};
use crate::extract::{Auth, Json};
use crate::limits;
use crate::table::Table;

pub(crate) fn routes(table: &mut Table) {
    table.post("/api/v1/explain", explain);
    table.post("/api/v1/relations/check", check);
    table.post("/api/v1/relations/objects", objects);
    table.post("/api/v1/relations/subjects", subjects);
    table.post("/api/v1/relations/expand", expand);
}

async fn explain(Auth(caller): Auth, Json(check): Json<Check>) -> Reply {
    ok(&caller.inquire(Vec::new(), move |inquiry| inquiry.explain(&check)).await?)
}

/// The members of all four questions. Each reads those that it needs.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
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
    limit: Option<usize>,
}

impl Question {
    fn page(&self) -> Page<'_> {
        Page { after: &self.after, limit: self.limit.unwrap_or(limits::PAGE).min(limits::LARGEST_PAGE) }
    }

    async fn ask(
        mut self,
        Auth(caller): Auth,
        ask: fn(&Self, &sayso::Inquiry) -> sayso::Result<Value>,
    ) -> Reply {
        if self.limit == Some(0) {
            return Err(Failure::invalid("`limit` starts at 1"));
        }
        let contextual = std::mem::take(&mut self.contextual_tuples);
        let mut answer = caller.inquire(contextual, move |inquiry| ask(&self, inquiry)).await?;
        answer.as_object_mut().into_iter().for_each(|members| members.retain(|_, value| !value.is_null()));
        ok(&answer)
    }
}

fn needed<'a, T>(name: &str, value: &'a Option<T>) -> sayso::Result<&'a T> {
    value
        .as_ref()
        .ok_or_else(|| sayso::Error::new(sayso::Code::InvalidRequest, format!("missing field `{name}`")))
}

async fn check(caller: Auth, Json(question): Json<Question>) -> Reply {
    let answer = question.ask(caller, |asked, inquiry| {
        let (subject, object) = (needed("subject", &asked.subject)?, needed("object", &asked.object)?);
        let allowed = inquiry.check(subject, &asked.relation, object, asked.context.as_ref())?;
        let explanation = asked
            .explain
            .then(|| inquiry.explain_check(subject, &asked.relation, object, asked.context.as_ref()));
        Ok(json!({"allowed": allowed, "explanation": explanation.transpose()?}))
    });
    answer.await
}

async fn objects(caller: Auth, Json(question): Json<Question>) -> Reply {
    let answer = question.ask(caller, |asked, inquiry| {
        let (subject, kind) = (needed("subject", &asked.subject)?, needed("objectType", &asked.object_type)?);
        let page = inquiry.objects(subject, &asked.relation, kind, asked.context.as_ref(), asked.page())?;
        Ok(json!({"objects": page.items, "next": page.next}))
    });
    answer.await
}

async fn subjects(caller: Auth, Json(question): Json<Question>) -> Reply {
    let answer = question.ask(caller, |asked, inquiry| {
        let (object, kind) = (needed("object", &asked.object)?, needed("subjectType", &asked.subject_type)?);
        let page = inquiry.subjects(object, &asked.relation, kind, asked.context.as_ref(), asked.page())?;
        Ok(json!({"everyone": page.everyone, "subjects": page.subjects, "except": page.except, "next": page.next}))
    });
    answer.await
}

async fn expand(caller: Auth, Json(question): Json<Question>) -> Reply {
    let answer = question.ask(caller, |asked, inquiry| {
        let (tree, next) = inquiry.expand(needed("object", &asked.object)?, &asked.relation, asked.page())?;
        Ok(json!({"tree": tree, "next": next}))
    });
    answer.await
}
