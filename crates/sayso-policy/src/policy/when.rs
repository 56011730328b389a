//! A policy's `when`: CEL over the request's attributes.

use std::collections::HashMap;
use std::slice::from_ref;

use cel::IdedExpr;
use cel::common::ast::{CallExpr, Expr, LiteralValue, operators};
use cel::common::types::{CelMap, CelMapKey, CelString};
use cel::common::value::Val;

use super::Unknown;
use super::sieve::{Clue, Probe};
use crate::attributes::{self, Attributes, Root};
use crate::expression::{self, Bound, Expression, Owned};
use crate::slug::canonical_pattern;
use crate::{Problem, canonical};

#[derive(Debug)]
pub(crate) struct When {
    expression: Expression,
    variables: Vec<Variable>,
}

#[derive(Debug)]
struct Variable {
    name: String,
    root: Root,
    /// The keys below the root, for each place that reads it. An empty one reads it whole.
    paths: Vec<Vec<String>>,
}

impl When {
    /// Adds the roots that it reads to `roots`.
    pub(super) fn compile(source: &str, roots: &mut Vec<Root>) -> Result<Self, Problem> {
        let expression = Expression::compile(source, adjust)?;
        let mut variables: Vec<Variable> = Vec::new();
        for (name, keys) in expression.reads().iter().filter_map(|path| path.split_first()) {
            match variables.last_mut().filter(|variable| variable.name == *name) {
                Some(variable) => variable.paths.push(keys.into()),
                None => variables.push(Variable {
                    name: name.clone(),
                    root: Root::parse(name)?,
                    paths: vec![keys.into()],
                }),
            }
        }
        roots.extend(variables.iter().map(|variable| variable.root));
        Ok(Self { expression, variables })
    }

    /// Its result, if that is text.
    pub(crate) fn text(&self, attributes: &Attributes<'_>) -> Option<String> {
        self.bound(attributes, |bound| self.expression.text(bound))
    }

    fn bound<T>(&self, attributes: &Attributes<'_>, run: impl FnOnce(&[(&str, &dyn Val)]) -> T) -> T {
        let values: Vec<Owned> = self.variables.iter().map(|variable| variable.value(attributes)).collect();
        let bound: Vec<_> =
            self.variables.iter().zip(&values).map(|(named, value)| (&*named.name, &**value)).collect();
        run(&bound)
    }

    pub(super) fn test(&self, attributes: &Attributes<'_>) -> Result<bool, Unknown> {
        self.bound(attributes, |bound| self.expression.test(bound)).map_err(|cause| {
            let read = self.variables.iter().flat_map(|variable| variable.describe(attributes));
            format!("{cause} ({})", read.collect::<Vec<_>>().join(", ")).replace(" ()", "")
        })
    }

    /// The attributes that it reads.
    pub(super) fn paths(&self) -> impl Iterator<Item = (Root, &[String])> {
        self.variables
            .iter()
            .flat_map(|variable| variable.paths.iter().map(|keys| (variable.root, keys.as_slice())))
    }

    /// The comparisons with texts that must all hold for it to be true.
    pub(super) fn clues(&self) -> impl Iterator<Item = Clue> {
        self.expression.conjuncts().into_iter().filter_map(|conjunct| self.clue(conjunct))
    }

    fn clue(&self, conjunct: &Expr) -> Option<Clue> {
        let Expr::Call(CallExpr { func_name, target: None, args }) = conjunct else { return None };
        let [left, right] = args.as_slice() else { return None };
        let clue = |probe: fn(Root, Vec<String>) -> Probe, attribute: &IdedExpr, texts: &[IdedExpr]| {
            let (root, keys) = self.attribute(&attribute.expr)?;
            let pairs = texts.iter().map(|text| match &text.expr {
                Expr::Literal(LiteralValue::String(text)) => {
                    Some((probe(root, keys.clone()), text.inner().into()))
                }
                _ => None,
            });
            pairs.collect::<Option<Clue>>().filter(|clue| !clue.is_empty())
        };
        match (func_name.as_str(), &right.expr) {
            (expression::EQUALS, _) => {
                clue(Probe::Text, left, from_ref(right)).or_else(|| clue(Probe::Text, right, from_ref(left)))
            }
            (expression::IN_WRITTEN, Expr::List(list)) if list.optional_indices.is_empty() => {
                clue(Probe::Text, left, &list.elements)
            }
            (expression::IN, _) => clue(Probe::Items, right, from_ref(left)),
            _ => None,
        }
    }

    /// The attribute that an expression is, if it has the same value there as in a `conditions` tree.
    ///
    /// A tree finds `'0'` in a list, and a root that is read whole lacks what is only derived.
    fn attribute(&self, expr: &Expr) -> Option<(Root, Vec<String>)> {
        let (Expr::Select(select), [name, keys @ ..]) = (expr, &*expression::path(expr, &[])?) else {
            return None;
        };
        let variable = self.variables.iter().find(|variable| variable.name == *name)?;
        let selects = std::iter::successors(Some(select), |select| match &select.operand.expr {
            Expr::Select(inner) => Some(inner),
            _ => None,
        });
        let is_plain = selects.take_while(|select| !select.test).count() == keys.len()
            && keys.iter().all(|key| key.parse::<usize>().is_err())
            && !variable.paths.iter().any(Vec::is_empty);
        is_plain.then(|| (variable.root, keys.iter().map(ToString::to_string).collect()))
    }

    /// Whether its result may differ between two calls of one tool.
    pub(super) fn varies(&self) -> bool {
        self.variables.iter().any(Variable::varies)
    }

    /// Its result if that is the same for every call. What varies is left unbound, and so is an error.
    pub(super) fn foresee(&self, attributes: &Attributes<'_>) -> Result<bool, Unknown> {
        let fixed = self.variables.iter().filter(|variable| !variable.varies());
        let values: Vec<_> = fixed.map(|variable| (&*variable.name, variable.value(attributes))).collect();
        self.expression.test(&values.iter().map(|(name, value)| (*name, &**value)).collect::<Vec<_>>())
    }
}

impl Variable {
    fn varies(&self) -> bool {
        self.paths.iter().any(|keys| attributes::varies(self.root, keys))
    }

    /// Only the fields that the expression reads are converted. A root with nothing under it is an
    /// empty map, so that `has(input.x)` is false when there is no input.
    fn value(&self, attributes: &Attributes<'_>) -> Owned {
        let needed_whole = self.paths.iter().any(Vec::is_empty);
        let whole =
            (needed_whole || self.root == Root::Input).then(|| attributes.at(self.root, &[])).flatten();
        if let Some(whole) =
            whole.map(|whole| whole.into_json()).filter(|whole| needed_whole || !whole.is_object())
        {
            return expression::from_json(&whole);
        }
        let mut fields = HashMap::new();
        for key in self.paths.iter().filter_map(|keys| keys.first()) {
            if let Some(field) = attributes.field(self.root, key) {
                fields
                    .entry(CelMapKey::from(key.clone()))
                    .or_insert_with(|| expression::from_json(&field.into_json()));
            }
        }
        Box::new(CelMap::from(fields))
    }

    fn describe(&self, attributes: &Attributes<'_>) -> impl Iterator<Item = String> {
        self.paths.iter().map(|keys| {
            let path = [from_ref(&self.name), keys].concat().join(".");
            format!(
                "`{path}` is {}",
                attributes.at(self.root, keys).map_or("missing", |found| found.describe())
            )
        })
    }
}

/// Makes a call mean what the same comparison means in a `conditions` tree.
fn adjust(call: &mut CallExpr, bound: &[Bound]) {
    let mut operands: Vec<_> = call.target.as_deref_mut().into_iter().chain(&mut call.args).collect();
    match (call.func_name.as_str(), operands.as_mut_slice()) {
        ("matches", [name, pattern]) if is_canonical(&name.expr, bound) => {
            if let Expr::Literal(LiteralValue::String(source)) = &mut pattern.expr {
                *source = CelString::from(canonical_pattern(source.inner()));
            }
        }
        (
            operators::EQUALS
            | operators::NOT_EQUALS
            | operators::IN
            | "startsWith"
            | "endsWith"
            | "contains",
            [left, right],
        ) => match (is_canonical(&left.expr, bound), is_canonical(&right.expr, bound)) {
            (true, false) => make_canonical(right),
            (false, true) => make_canonical(left),
            _ => {}
        },
        _ => {}
    }
    compare_strictly(call, bound);
}

/// In plain CEL `"true" == true` is false, so a deny of `input.force == true` would miss it.
pub(crate) fn compare_strictly(call: &mut CallExpr, _: &[Bound]) {
    if !call.args.iter().any(|operand| operand.expr == Expr::Literal(LiteralValue::Null)) {
        match call.func_name.as_str() {
            operators::EQUALS => call.func_name = expression::EQUALS.into(),
            operators::NOT_EQUALS => call.func_name = expression::NOT_EQUALS.into(),
            operators::IN if matches!(call.args.last(), Some(IdedExpr { expr: Expr::List(_), .. })) => {
                call.func_name = expression::IN_WRITTEN.into();
            }
            operators::IN => call.func_name = expression::IN.into(),
            _ => {}
        }
    }
}

/// Whether it is an attribute that is kept in canonical form, or an item of one.
fn is_canonical(expr: &Expr, bound: &[Bound]) -> bool {
    fn at(path: &[impl AsRef<str>]) -> bool {
        path.split_first().is_some_and(|(root, keys)| {
            Root::parse(root.as_ref()).is_ok_and(|root| attributes::is_canonical(root, keys))
        })
    }
    match (expression::path(expr, bound), expr) {
        (Some(path), _) => at(&path),
        (_, Expr::Ident(name)) => {
            bound.iter().rfind(|bound| bound.name == *name).is_some_and(|item| at(&item.over))
        }
        (_, Expr::Call(call))
            if [operators::INDEX, "lowerAscii", "trim"].contains(&call.func_name.as_str()) =>
        {
            call.target.as_deref().or(call.args.first()).is_some_and(|inner| is_canonical(&inner.expr, bound))
        }
        _ => false,
    }
}

fn make_canonical(operand: &mut IdedExpr) {
    match &mut operand.expr {
        Expr::Literal(LiteralValue::String(text)) => {
            *text = CelString::from(canonical(text.inner()).into_owned())
        }
        Expr::Literal(_) => {}
        Expr::List(list) if list.optional_indices.is_empty() => {
            list.elements.iter_mut().for_each(make_canonical)
        }
        _ => expression::wrap(operand, expression::CANONICAL),
    }
}
