//! Pure relationship questions, in the clients' shape.

use hyper::StatusCode;
use sayso::policy::{Expansion, ObjectRef, Operator, Page, Problem, SubjectRef};
use sayso::{Code, Error};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::permissions::unprivileged;
use super::{Answer, Body, Member, Refusal};
use crate::limits;
use crate::reply::ok;
use crate::table::Table;

pub(super) fn routes(table: &mut Table) {
    let mut table = table.area("Relationships");
    table.post("/api/v1/authz/zanzibar/check", check::<false>, "Check a Zanzibar relation");
    table.post("/api/v1/authz/zanzibar/expand", expand, "Expand a Zanzibar relation");
    table.post(
        "/orgs/{slug}/api/v1/zanzibar/check",
        check::<true>,
        "Check a Zanzibar relation by organization",
    );
    table.post("/orgs/{slug}/api/v1/zanzibar/expand", expand, "Expand a Zanzibar relation by organization");
}

#[derive(Default, Deserialize, Serialize, JsonSchema)]
#[serde(default)]
#[schemars(rename = "ZanzibarQuestion")]
#[schemars(extend("required" = ["object", "relation"]))]
struct Question {
    object: String,
    relation: String,
    #[serde(alias = "user", skip_serializing_if = "String::is_empty")]
    subject: String,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "ZanzibarAnswer")]
struct Checked {
    allowed: bool,
    #[serde(flatten)]
    question: Question,
    /// The route under an organization has the subject here.
    #[serde(skip_serializing_if = "Option::is_none")]
    user: Option<String>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "ZanzibarTree")]
struct Expanded {
    tree: Expansion,
}

fn require(fields: &[(&str, &str)]) -> Result<(), Refusal> {
    let missing = fields.iter().find(|(_, value)| value.is_empty());
    missing.map_or(Ok(()), |(name, _)| {
        Err(Refusal::coded(StatusCode::BAD_REQUEST, "missing_fields", format!("`{name}` is missing")))
    })
}

fn refuse(error: Error) -> Refusal {
    match error.code() {
        Code::Forbidden => unprivileged(&error),
        Code::InvalidRequest => {
            Refusal::coded(StatusCode::BAD_REQUEST, "zanzibar_check_failed", error.to_string())
        }
        _ => error.into(),
    }
}

async fn check<const SCOPED: bool>(
    Member(caller): Member,
    Body(question): Body<Question>,
) -> Answer<Checked> {
    require(&[
        ("object", &question.object),
        ("relation", &question.relation),
        ("subject", &question.subject),
    ])?;
    let checked = caller.inquire(Vec::new(), move |inquiry| {
        let mut question = question;
        let subject: SubjectRef =
            question.subject.parse().map_err(|problem: Problem| problem.within("subject"))?;
        let object = ObjectRef::requested(&question.object).map_err(|problem| problem.within("object"))?;
        let allowed = inquiry.check(&subject, &question.relation, &object, None)?;
        let user = SCOPED.then(|| std::mem::take(&mut question.subject));
        Ok(Checked { allowed, question, user })
    });
    ok(&checked.await.map_err(refuse)?)
}

async fn expand(Member(caller): Member, Body(question): Body<Question>) -> Answer<Expanded> {
    require(&[("object", &question.object), ("relation", &question.relation)])?;
    let tree = caller.inquire(Vec::new(), move |inquiry| {
        let object = ObjectRef::requested(&question.object).map_err(|problem| problem.within("object"))?;
        match inquiry.expand(&object, &question.relation, Page { after: "", limit: limits::LARGEST_PAGE })? {
            (tree, None) => Ok(tree),
            _ => Err(Error::new(
                Code::InvalidRequest,
                "the tree is too large; page it at `/api/v1/relations/expand`",
            )),
        }
    });
    let mut tree = tree.await.map_err(refuse)?;
    // The generated client can read an exclusion anywhere but at the root.
    if tree.operator == Operator::Exclusion {
        let (object, relation) = (tree.object.clone(), tree.relation.clone());
        tree = Expansion {
            operator: Operator::Union,
            object,
            relation,
            children: vec![tree],
            subjects: Vec::new(),
        };
    }
    ok(&Expanded { tree })
}
