//! CEL, for a policy's `when` and a model's conditions.
//!
//! The interpreter has no type checker. Names are therefore checked at load, and anything but a
//! boolean result is an error.

mod cost;
mod functions;
mod mentions;
mod paths;
mod patterns;
mod strict;
mod values;

use cel::common::ast::{CallExpr, EntryExpr, Expr, LiteralValue, operators};
use cel::common::value::{CowVal, Val};
use cel::context::VariableResolver;
use cel::{Context, ExecutionError, IdedExpr};

pub(crate) use self::functions::CANONICAL;
use self::functions::{COMPARABLE, DURATION_TEXT, ENV, IN_UTC, Pattern};
use self::patterns::MATCHES;
pub(crate) use self::patterns::compile_regex;
pub(crate) use self::strict::{EQUALS, IN, IN_WRITTEN, NOT_EQUALS};
pub(crate) use self::values::{convert, from_json, integer, timestamp};
use crate::{Problem, limits};

/// A CEL value that borrows nothing.
pub(crate) type Owned = Box<dyn Val>;

/// A name that a loop gives to each item of a list.
pub(crate) struct Bound {
    pub(crate) name: String,
    /// The list's [`path`]; empty if it has none.
    pub(crate) over: Vec<String>,
}

#[derive(Debug)]
pub(crate) struct Expression {
    tree: IdedExpr,
    /// Literal regular expressions, compiled once and read as variables.
    patterns: Vec<(String, Pattern)>,
}

impl Expression {
    /// Parses `source`. `adjust` may rewrite each call; it is told which names loops have bound.
    pub(crate) fn compile(source: &str, adjust: impl Fn(&mut CallExpr, &[Bound])) -> Result<Self, Problem> {
        Self::build(source, adjust, Some(Vec::new()))
    }

    /// For one that the rules' author did not write. It keeps no regular expression, and pays for each.
    pub(crate) fn foreign(source: &str) -> Result<Self, Problem> {
        Self::build(source, |_, _| {}, None)
    }

    fn build(
        source: &str,
        adjust: impl Fn(&mut CallExpr, &[Bound]),
        mut patterns: Option<Vec<(String, Pattern)>>,
    ) -> Result<Self, Problem> {
        if source.len() > limits::CEL_BYTES {
            return Err(Problem::new(format!("an expression is longer than {} bytes", limits::CEL_BYTES)));
        }
        let mut tree =
            ENV.parser().max_recursion_depth(limits::CEL_DEPTH).parse(source).map_err(|errors| {
                let first = errors.errors.first();
                let (line, column) = first.map_or((1, 1), |error| error.pos);
                let place = if line > 1 {
                    format!("line {line}, column {column}")
                } else {
                    format!("column {column}")
                };
                let cause =
                    first.and_then(|error| error.msg.split(" expecting ").next()).unwrap_or("syntax error");
                Problem::new(format!("the expression is not valid CEL at its {place}: {cause}"))
            })?;
        let mut fault = None;
        walk(&mut tree, &mut Vec::new(), &mut |expr, bound| {
            match expr {
                Expr::Call(call) => {
                    adjust(call, bound);
                    guard_operands(call, bound);
                    let checked = check_function(call).and(patterns::rewrite(call, patterns.as_mut()));
                    fault = fault.take().or(checked.err());
                }
                Expr::Struct(_) => fault = Some(Problem::new("an expression cannot build a message")),
                _ => {}
            }
            true
        });
        cost::meter_whole(&mut tree, patterns.is_none());
        fault.map_or(Ok(Self { tree, patterns: patterns.unwrap_or_default() }), Err)
    }

    /// The variables read, each with the fields that are selected from it.
    pub(crate) fn reads(&self) -> Vec<Vec<String>> {
        let mut paths = Vec::new();
        walk(&mut self.tree.clone(), &mut Vec::new(), &mut |expr, bound| {
            let path = path(expr, bound).filter(|path| path.first().is_some_and(|root| is_variable(root)));
            paths.extend(path.as_ref().map(|path| path.iter().map(ToString::to_string).collect()));
            path.is_none()
        });
        paths.sort();
        paths.dedup();
        paths
    }

    /// Operands of its outermost `&&`, any of which makes it false by being false. Those after one
    /// that could run out of work are left out, since that ends the evaluation.
    pub(crate) fn conjuncts(&self) -> Vec<&Expr> {
        let (mut found, mut pending) = (Vec::new(), vec![&self.tree]);
        while let Some(node) = pending.pop() {
            match &node.expr {
                Expr::Call(call) if call.func_name == operators::LOGICAL_AND => {
                    pending.extend(call.args.iter().rev())
                }
                _ if is_metered(node) => break,
                conjunct => found.push(conjunct),
            }
        }
        found
    }

    /// Its result, if it has one and that is text.
    pub(crate) fn text(&self, variables: &[(&str, &dyn Val)]) -> Option<String> {
        if let Ok(cel::Value::String(text)) = self.evaluate(variables, 0) {
            Some(text.to_string())
        } else {
            None
        }
    }

    /// The error names what went wrong, and no value.
    pub(crate) fn test(&self, variables: &[(&str, &dyn Val)]) -> Result<bool, String> {
        match self.evaluate(variables, 0)? {
            cel::Value::Bool(holds) => Ok(holds),
            _ => Err("the result is not a boolean".into()),
        }
    }

    /// The result as JSON. `None` is an optional value that is absent.
    ///
    /// `spent` is the work of the expressions that share its budget, and gets its own added.
    pub(crate) fn value(
        &self,
        variables: &[(&str, &dyn Val)],
        spent: &mut usize,
    ) -> Result<Option<serde_json::Value>, String> {
        let value = self.evaluate(variables, *spent)?;
        *spent = cost::spent();
        values::to_json(&value)
    }

    fn evaluate(&self, variables: &[(&str, &dyn Val)], spent: usize) -> Result<cel::Value, String> {
        let scope = Scope { variables, patterns: &self.patterns };
        let mut context = Context::with_env(ENV.clone());
        context.set_variable_resolver(&scope);
        context.set_interrupt(&cost::is_spent);
        cost::start(spent);
        context.resolve(&self.tree).map_err(|error| describe(&error))
    }
}

/// The interpreter's own messages quote values, which may be an action's input.
fn describe(error: &ExecutionError) -> String {
    match error {
        ExecutionError::NoSuchKey(_) | ExecutionError::IndexOutOfBounds(_) => {
            "a key or index is missing".into()
        }
        ExecutionError::NoSuchOverload(call) => {
            let name = call.function().trim_matches(['_', '@']);
            format!("`{name}` does not apply to {}", call.argument_types().join(" and "))
        }
        ExecutionError::FunctionError { function, .. } if function == COMPARABLE => {
            "a value is not a number".into()
        }
        ExecutionError::FunctionError { function, .. } => format!("`{function}` refused its argument"),
        ExecutionError::DivisionByZero(_) | ExecutionError::RemainderByZero(_) => "division by zero".into(),
        ExecutionError::Overflow(..) => "a number overflowed".into(),
        ExecutionError::IterationBudgetExceeded { limit } => format!("its loops passed {limit} turns"),
        ExecutionError::Interrupted => format!("it read more than {} values", limits::CEL_WORK),
        _ => "a value has the wrong type".into(),
    }
}

struct Scope<'a> {
    variables: &'a [(&'a str, &'a dyn Val)],
    patterns: &'a [(String, Pattern)],
}

impl VariableResolver for Scope<'_> {
    fn resolve<'b>(&'b self, wanted: &str) -> Option<CowVal<'b, 'b>> {
        let patterns = self.patterns.iter().map(|(name, pattern)| (name.as_str(), pattern as &dyn Val));
        let found = self.variables.iter().copied().chain(patterns).find(|&(name, _)| name == wanted);
        found.map(|(_, value)| CowVal::Borrowed(value))
    }
}

/// Whether it holds a loop, or anything else that is paid for as it runs.
fn is_metered(node: &IdedExpr) -> bool {
    let mut metered = false;
    walk(&mut node.clone(), &mut Vec::new(), &mut |expr, _| {
        metered |= matches!(expr, Expr::Comprehension(_))
            || matches!(expr, Expr::Call(call) if call.func_name == MATCHES || cost::charges(call));
        !metered
    });
    metered
}

fn is_variable(name: &str) -> bool {
    !name.starts_with('@') && ENV.types().find_type(name).is_none()
}

fn check_function(call: &CallExpr) -> Result<(), Problem> {
    const COMMON: [&str; 15] = [
        "size",
        "contains",
        "startsWith",
        "endsWith",
        "matches",
        "lowerAscii",
        "has",
        "exists",
        "all",
        "timestamp",
        "duration",
        "ipaddress",
        "normalize_path",
        "path_within",
        "mentions_path",
    ];
    let name = call.func_name.as_str();
    if !name.starts_with(char::is_alphabetic) || ENV.function(name).is_some() {
        return Ok(());
    }
    let hint = Problem::unknown("function", name, COMMON.into_iter().filter(|&known| known != name));
    Err(hint)
}

/// Makes an error of the operands that the interpreter would silently misread.
fn guard_operands(call: &mut CallExpr, bound: &[Bound]) {
    use operators::{GREATER, GREATER_EQUALS, LESS, LESS_EQUALS};
    match call.func_name.as_str() {
        "duration" => call.args.iter_mut().for_each(|text| wrap(text, DURATION_TEXT)),
        "string" => call.args.iter_mut().for_each(|value| wrap(value, IN_UTC)),
        getter if getter.starts_with("get") => call.target.iter_mut().for_each(|time| wrap(time, IN_UTC)),
        LESS
        | LESS_EQUALS
        | GREATER
        | GREATER_EQUALS
        | EQUALS
        | NOT_EQUALS
        | IN
        | IN_WRITTEN
        | operators::EQUALS
        | operators::NOT_EQUALS
        | operators::IN => {
            // Neither a literal nor anything read from JSON can be NaN.
            let is_computed = |operand: &&mut IdedExpr| {
                !matches!(operand.expr, Expr::Literal(_) | Expr::List(_))
                    && path(&operand.expr, bound).is_none()
            };
            call.args.iter_mut().filter(is_computed).for_each(|operand| wrap(operand, COMPARABLE));
        }
        _ => {}
    }
}

/// Replaces `operand` with `function(operand)`.
pub(crate) fn wrap(operand: &mut IdedExpr, function: &str) {
    let args = vec![std::mem::take(operand)];
    operand.expr = Expr::Call(CallExpr { func_name: function.into(), target: None, args });
}

/// `a.b['c']` as its parts, unless `a` is bound by a loop.
pub(crate) fn path<'a>(expr: &'a Expr, bound: &[Bound]) -> Option<Vec<&'a str>> {
    let (operand, field) = match expr {
        Expr::Ident(name) => {
            return bound.iter().all(|bound| bound.name != *name).then(|| vec![name.as_str()]);
        }
        Expr::Select(select) => (&*select.operand, select.field.as_str()),
        Expr::Call(call) if call.func_name == operators::INDEX => match call.args.as_slice() {
            [operand, IdedExpr { expr: Expr::Literal(LiteralValue::String(key)), .. }] => {
                (operand, key.inner())
            }
            _ => return None,
        },
        _ => return None,
    };
    let mut path = path(&operand.expr, bound)?;
    path.push(field);
    Some(path)
}

/// Visits each node before its children, which are skipped if `visit` gives `false`.
fn walk(node: &mut IdedExpr, bound: &mut Vec<Bound>, visit: &mut impl FnMut(&mut Expr, &[Bound]) -> bool) {
    if !visit(&mut node.expr, bound) {
        return;
    }
    let outer = bound.len();
    let children: Vec<&mut IdedExpr> = match &mut node.expr {
        Expr::Call(call) => call.target.as_deref_mut().into_iter().chain(&mut call.args).collect(),
        Expr::List(list) => list.elements.iter_mut().collect(),
        Expr::Select(select) => vec![&mut select.operand],
        Expr::Map(map) => {
            let entries = map.entries.iter_mut().filter_map(|entry| match &mut entry.expr {
                EntryExpr::MapEntry(entry) => Some([&mut entry.key, &mut entry.value]),
                EntryExpr::StructField(_) => None,
            });
            entries.flatten().collect()
        }
        Expr::Comprehension(each) => {
            walk(&mut each.iter_range, bound, visit);
            walk(&mut each.accu_init, bound, visit);
            let over = path(&each.iter_range.expr, bound).into_iter().flatten().map(Into::into).collect();
            bound.push(Bound { name: each.iter_var.clone(), over });
            let others = each.iter_var2.iter().chain([&each.accu_var]);
            bound.extend(others.map(|name| Bound { name: name.clone(), over: Vec::new() }));
            vec![&mut each.loop_cond, &mut each.loop_step, &mut each.result]
        }
        Expr::Ident(_) | Expr::Literal(_) | Expr::Struct(_) | Expr::Unspecified => Vec::new(),
    };
    children.into_iter().for_each(|child| walk(child, bound, visit));
    bound.truncate(outer);
}
