//! A tool's mapping, compiled: from a call's arguments to its effects, spend and further checks.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{Server, SpendMapping, ToolMapping, check_server_name};
use crate::expression::{self, Expression, Owned};
use crate::facts::check_label;
use crate::money::moves_money;
use crate::slug::is_definite;
use crate::{Money, Problem, canonical, json, limits};

const INPUT: &str = "input";

/// What a mapping makes of one call. Its effects are empty if the mapping states none.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Mapped {
    /// What kind of thing the call does.
    pub effects: Vec<String>,
    /// The money that it moves.
    pub spend: Option<Money>,
    pub(crate) needs: Vec<Need>,
}

/// An action on a resource that must be allowed too.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Need {
    pub(crate) action: String,
    pub(crate) resource_type: String,
    pub(crate) resource_id: String,
    /// Those of a declared mapping, in place of the call's own.
    pub(crate) action_properties: Option<json::Object>,
    pub(crate) context: Option<json::Object>,
}

#[derive(Debug)]
pub(crate) struct CompiledServer {
    pub(crate) written: Server,
    pub(super) tools: BTreeMap<String, Mapping>,
}

#[derive(Debug)]
pub(super) struct Mapping {
    effects: Vec<String>,
    spend: Option<(Expression, Expression)>,
    requires: Vec<(String, Expression)>,
}

impl CompiledServer {
    pub(crate) fn new(name: &str, written: Server) -> Result<Self, Problem> {
        check_server_name(name)?;
        written.check_connection()?;
        let compile = |(tool, mapping): (&String, _)| {
            let named = match tool.contains('*') {
                true => Err(Problem::new(format!("`{tool}` is one tool's name, not a pattern"))),
                false => check_label("a tool's name", tool),
            };
            let mapping = named.and_then(|()| Mapping::new(mapping));
            Ok((tool.clone(), mapping.map_err(|problem| problem.within(tool).within("tools"))?))
        };
        Ok(Self { tools: written.tools.iter().map(compile).collect::<Result<_, Problem>>()?, written })
    }
}

impl Mapping {
    fn new(ToolMapping { effects, spend, requires }: &ToolMapping) -> Result<Self, Problem> {
        if effects.len().max(requires.len()) > limits::FURTHER_CHECKS {
            let most = limits::FURTHER_CHECKS;
            return Err(Problem::new(format!("a tool has at most {most} `effects`, and as many `requires`")));
        }
        for effect in effects {
            check_label("an effect", effect).map_err(|problem| problem.within("effects"))?;
            if spend.is_none() && moves_money(effect) {
                return Err(Problem::new(format!("the effect `{effect}` needs a `spend`")).within("effects"));
            }
        }
        let both = |SpendMapping { amount_minor, currency }: &SpendMapping| {
            Ok((over_input(amount_minor, "amountMinor")?, over_input(currency, "currency")?))
        };
        let spend =
            spend.as_ref().map(both).transpose().map_err(|problem: Problem| problem.within("spend"))?;
        let requires = requires.iter().enumerate().map(|(at, required)| {
            let resource = match is_definite(&canonical(&required.action)) {
                true => over_input(&required.resource, "resource"),
                false => Err(Problem::new("`action` is one name, and is not CEL").within("action")),
            };
            Ok((required.action.clone(), resource.map_err(|problem| problem.within(at).within("requires"))?))
        });
        Ok(Self { effects: effects.clone(), spend, requires: requires.collect::<Result<_, Problem>>()? })
    }

    /// The error names the part that failed, and no value.
    pub(super) fn apply(&self, input: Option<&Value>) -> Result<Mapped, String> {
        let mut mapped = Mapped { effects: self.effects.clone(), ..Mapped::default() };
        if self.spend.is_none() && self.requires.is_empty() {
            return Ok(mapped);
        }
        let input = expression::from_json(input.unwrap_or(&json::Object::new().into()));
        if let Some((amount, currency)) = &self.spend {
            let amount = value("spend.amountMinor", amount, Some(&input))?;
            let whole = expression::integer(&amount).and_then(|whole| u64::try_from(whole).ok());
            let whole = whole.ok_or("`spend.amountMinor` is not a whole number from 0")?;
            let currency = value("spend.currency", currency, Some(&input))?;
            let spend = Money::new(whole, currency.as_str().unwrap_or_default());
            spend.check("spend").map_err(|problem| problem.message)?;
            mapped.spend = Some(spend);
        }
        for (action, resource) in &self.requires {
            mapped.needs.extend(needs(action, resource, Some(&input))?);
        }
        Ok(mapped)
    }

    /// As much as holds of every call.
    pub(super) fn foresee(&self) -> Mapped {
        let fixed = self.requires.iter().filter_map(|(action, resource)| needs(action, resource, None).ok());
        Mapped { effects: self.effects.clone(), spend: None, needs: fixed.flatten().collect() }
    }
}

fn over_input(source: &str, key: &str) -> Result<Expression, Problem> {
    let quoting = format!("a fixed text is quoted twice, as in `\"'{source}'\"`");
    let compiled = Expression::compile(source, crate::policy::compare_strictly);
    let expression = compiled.map_err(|problem| match source.contains(INPUT) {
        true => problem.within(key),
        false => problem.help(&quoting).within(key),
    })?;
    match expression.reads().iter().filter_map(|path| path.first()).find(|root| *root != INPUT) {
        Some(root) => Err(Problem::new(format!("`{key}` is CEL over `input`, and reads `{root}`"))
            .help(quoting)
            .within(key)),
        None => Ok(expression),
    }
}

fn value(part: &str, expression: &Expression, input: Option<&Owned>) -> Result<Value, String> {
    let variables = input.map(|input| (INPUT, &**input));
    let value = expression.value(variables.as_slice(), &mut 0).map(Option::unwrap_or_default);
    value.map_err(|cause| {
        let read: Vec<_> = expression.reads().iter().map(|path| format!("`{}`", path.join("."))).collect();
        format!("`{part}` cannot be worked out from {}: {cause}", read.join(" and "))
    })
}

fn needs(action: &str, resource: &Expression, input: Option<&Owned>) -> Result<Vec<Need>, String> {
    let all = match value("requires", resource, input)? {
        Value::Array(all) if all.len() <= limits::FURTHER_CHECKS => all,
        Value::Array(_) => return Err(format!("`requires` names over {} resources", limits::FURTHER_CHECKS)),
        one => vec![one],
    };
    let need = |named: &Value| {
        let (kind, id) = named.as_str()?.split_once(':')?;
        Need::new(action, kind, id)
    };
    let all: Option<_> = all.iter().map(need).collect();
    all.ok_or_else(|| format!("the resource that `{action}` is required on is not `type:id`"))
}

impl Need {
    pub(super) fn new(action: &str, resource_type: &str, resource_id: &str) -> Option<Self> {
        let fits = |text: &str, most: usize| (1..=most).contains(&text.len());
        let named = fits(action, limits::NAME_BYTES) && fits(resource_type, limits::NAME_BYTES);
        (named && fits(resource_id, limits::ID_BYTES)).then(|| Self {
            action: action.into(),
            resource_type: resource_type.into(),
            resource_id: resource_id.into(),
            ..Self::default()
        })
    }
}
