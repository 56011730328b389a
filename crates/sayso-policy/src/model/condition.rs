//! A model's conditions, and the arguments that a request gives them.

use foldhash::HashMap;

use super::syntax::{ConditionDef, ParameterType};
use crate::expression::{self, Expression, Owned};
use crate::{Doubt, Problem, json};

/// The one parameter that an action gives a condition.
const CLOCK_PARAMETER: &str = "current_time";

/// Where the parameters that a tuple leaves open come from.
#[derive(Clone, Copy, Debug)]
pub(crate) enum ConditionContext<'a> {
    /// The context of a caller who is trusted to describe the request.
    Given(Option<&'a json::Object>),
    /// The subject itself is asking, and could claim any time or address. Only the clock is known.
    Clock(Option<i64>),
}

#[derive(Debug)]
pub(crate) struct Condition {
    number: usize,
    name: String,
    parameters: Vec<(String, ParameterType)>,
    expression: Expression,
}

/// A request's context, converted at most once for each parameter.
pub(crate) struct Arguments<'a> {
    context: ConditionContext<'a>,
    converted: HashMap<(usize, usize), Result<Owned, Lack>>,
}

#[derive(Clone, Copy, PartialEq)]
enum Lack {
    Missing,
    Mistyped,
}

impl<'a> Arguments<'a> {
    pub(crate) fn new(context: ConditionContext<'a>) -> Self {
        Self { context, converted: HashMap::default() }
    }
}

impl ConditionContext<'_> {
    fn argument(self, name: &str, declared: &ParameterType) -> Result<Owned, Lack> {
        match self {
            Self::Given(context) => {
                let value = context.and_then(|context| context.get(name)).ok_or(Lack::Missing)?;
                expression::convert(value, declared).ok_or(Lack::Mistyped)
            }
            Self::Clock(now) => {
                let now = now.filter(|_| name == CLOCK_PARAMETER && *declared == ParameterType::Timestamp);
                now.and_then(expression::timestamp).ok_or(Lack::Missing)
            }
        }
    }
}

impl Condition {
    pub(super) fn compile(number: usize, written: &ConditionDef) -> Result<Self, Problem> {
        let at = |problem: Problem| problem.at(written.expression.span.clone());
        let parameters =
            written.parameters.iter().map(|(name, declared)| (name.text.clone(), declared.clone()));
        let expression = Expression::compile(&written.expression.text, |_, _| {}).map_err(at)?;
        let condition =
            Self { number, name: written.name.text.clone(), parameters: parameters.collect(), expression };
        for variable in condition.expression.reads().iter().filter_map(|path| path.first()) {
            condition.parameter(variable).map_err(at)?;
        }
        Ok(condition)
    }

    fn parameter(&self, name: &str) -> Result<&ParameterType, Problem> {
        let found = self.parameters.iter().find(|(declared, _)| declared == name);
        let known = self.parameters.iter().map(|(name, _)| name.as_str());
        found.map(|(_, declared)| declared).ok_or_else(|| Problem::unknown("parameter", name, known))
    }

    /// Checks the context that a tuple would store.
    pub(super) fn check(&self, context: &json::Object) -> Result<(), Problem> {
        context.iter().try_for_each(|(name, value)| {
            let declared = self.parameter(name)?;
            let mistyped = || {
                Problem::new(format!("`{name}` of condition `{}` must be of type `{declared}`", self.name))
            };
            expression::convert(value, declared).map(drop).ok_or_else(mistyped)
        })
    }

    /// Every declared parameter must be given, whether or not the expression would read it.
    pub(crate) fn evaluate(
        &self,
        written: &json::Object,
        arguments: &mut Arguments<'_>,
    ) -> Result<bool, Doubt> {
        let mut own = Vec::with_capacity(self.parameters.len());
        for (at, (name, declared)) in self.parameters.iter().enumerate() {
            own.push(
                written.get(name).map(|value| expression::convert(value, declared).ok_or(Lack::Mistyped)),
            );
            if !written.contains_key(name) {
                let context = arguments.context;
                arguments
                    .converted
                    .entry((self.number, at))
                    .or_insert_with(|| context.argument(name, declared));
            }
        }
        let (mut variables, mut missing) = (Vec::with_capacity(own.len()), Vec::new());
        for (at, ((name, declared), own)) in self.parameters.iter().zip(&own).enumerate() {
            match own.as_ref().or_else(|| arguments.converted.get(&(self.number, at))) {
                Some(Ok(value)) => variables.push((name.as_str(), &**value)),
                Some(Err(Lack::Mistyped)) => {
                    return Err(self.failed(format!("`{name}` is not of type `{declared}`")));
                }
                Some(Err(Lack::Missing)) | None => missing.push(name.clone()),
            }
        }
        if !missing.is_empty() {
            return Err(Doubt::Missing { condition: self.name.clone(), parameters: missing });
        }
        self.expression.test(&variables).map_err(|cause| self.failed(cause))
    }

    fn failed(&self, cause: String) -> Doubt {
        Doubt::Failed { condition: self.name.clone(), cause }
    }
}
