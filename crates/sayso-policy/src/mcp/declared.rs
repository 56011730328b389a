//! The checks that a tool declares for itself, in the `x-authzen-mapping` of COAZ.
//!
//! The upstream server writes them, so they only add to the tool's own check, and their subject is
//! never taken from them.

use cel::common::value::Val;
use serde_json::{Value, json};

use super::mapping::Need;
use crate::expression::{self, Expression};
use crate::{Request, Subject, json, limits};

#[derive(Debug)]
pub(super) struct Declared {
    template: Template,
    is_batch: bool,
}

#[derive(Debug)]
enum Template {
    Literal(Value),
    Computed(Expression),
    List(Vec<Template>),
    Object(Vec<(String, Template)>),
}

impl Declared {
    /// `None` if the tool's definition declares nothing.
    pub(super) fn of(definition: &Value) -> Option<Result<Self, String>> {
        let mapping = definition.pointer("/inputSchema/x-authzen-mapping")?;
        let only = mapping.as_object().filter(|members| members.len() == 1).and_then(|one| one.iter().next());
        Some(match only {
            Some((key, Value::Object(request))) if key == "evaluation" || key == "evaluations" => {
                let mut request = request.clone();
                request.remove("subject");
                let template = Template::new(&request.into(), &mut 0);
                template.map(|template| Self { template, is_batch: key == "evaluations" })
            }
            _ => Err("it must hold just `evaluation` or `evaluations`".into()),
        })
    }

    pub(super) fn needs(
        &self,
        tool: &str,
        input: Option<&Value>,
        call: &Request<'_>,
    ) -> Result<Vec<Need>, String> {
        let (first, last) =
            (call.chain.first().unwrap_or(&call.subject), call.chain.last().unwrap_or(&call.subject));
        let mut token = json::Object::from_iter([("sub".into(), first.id().into())]);
        token.extend(matches!(last, Subject::Agent(_)).then(|| ("client_id".into(), last.id().into())));
        let params = expression::from_json(&json!({"name": tool, "arguments": input.unwrap_or(&json!({}))}));
        let token = expression::from_json(&token.into());
        let shared =
            self.template.fill(&[("params", &*params), ("token", &*token)], &mut 0)?.unwrap_or_default();
        let items = match shared.get("evaluations").filter(|_| self.is_batch) {
            Some(Value::Array(items)) if (1..=limits::FURTHER_CHECKS).contains(&items.len()) => {
                items.as_slice()
            }
            None if !self.is_batch => std::slice::from_ref(&shared),
            _ => return Err(format!("`evaluations` must list 1 to {} items", limits::FURTHER_CHECKS)),
        };
        items.iter().map(|item| need(item, &shared)).collect()
    }
}

fn need(item: &Value, shared: &Value) -> Result<Need, String> {
    if item.get("subject").is_some() {
        return Err("an item of `evaluations` has a `subject`".into());
    }
    let part = |key: &str| item.get(key).or(shared.get(key));
    let text = |key: &str, member: &str| part(key)?.get(member)?.as_str();
    let named = || Need::new(text("action", "name")?, text("resource", "type")?, text("resource", "id")?);
    Ok(Need {
        action_properties: part("action").and_then(|action| action.get("properties")?.as_object()).cloned(),
        context: part("context").and_then(Value::as_object).cloned(),
        ..named().ok_or("it gives no `action.name`, `resource.type` or `resource.id`")?
    })
}

impl Template {
    fn new(written: &Value, expressions: &mut usize) -> Result<Self, String> {
        Ok(match written {
            Value::String(text) => match text.strip_prefix('$') {
                None => Self::Literal(written.clone()),
                Some(escaped) if escaped.starts_with('$') => Self::Literal(escaped.into()),
                Some(_) if *expressions == limits::DECLARED_EXPRESSIONS => {
                    return Err(format!("it has over {} expressions", limits::DECLARED_EXPRESSIONS));
                }
                Some(source) => {
                    *expressions += 1;
                    Self::Computed(Expression::foreign(source).map_err(|problem| problem.message)?)
                }
            },
            Value::Array(items) => {
                Self::List(items.iter().map(|item| Self::new(item, expressions)).collect::<Result<_, _>>()?)
            }
            Value::Object(members) => {
                let member = |(key, value): (&String, _)| Ok((key.clone(), Self::new(value, expressions)?));
                Self::Object(members.iter().map(member).collect::<Result<_, String>>()?)
            }
            _ => Self::Literal(written.clone()),
        })
    }

    /// `None` for an optional value that is absent, whose field is then left out.
    /// All of its expressions share one budget.
    fn fill(&self, variables: &[(&str, &dyn Val)], spent: &mut usize) -> Result<Option<Value>, String> {
        match self {
            Self::Literal(value) => Ok(Some(value.clone())),
            Self::Computed(expression) => expression.value(variables, spent),
            Self::List(items) => items
                .iter()
                .filter_map(|item| item.fill(variables, spent).transpose())
                .collect::<Result<_, _>>()
                .map(Some),
            Self::Object(members) => {
                let member = |(key, template): &(String, Self)| {
                    Some(template.fill(variables, spent).transpose()?.map(|value| (key.clone(), value)))
                };
                members.iter().filter_map(member).collect::<Result<_, _>>().map(Some)
            }
        }
    }
}
