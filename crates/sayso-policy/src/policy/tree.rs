//! `conditions` trees: groups of comparisons between an attribute and a literal.

use regex::Regex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Unknown;
use super::sieve::{Clue, Probe};
use crate::attributes::{self, Attribute, Attributes, Root};
use crate::slug::canonical_pattern;
use crate::{Problem, expression, json, limits};

/// A group, `{operator, conditions}`, or a comparison, `{subject, operator, value}`. Empty, it is true.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Conditions {
    /// The attribute's path, such as `agent.status`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub subject: Option<String>,
    /// `AND` or `OR` for a group; otherwise a comparison such as `equals`, `in`, `gt` or `exists`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub operator: Option<String>,
    /// The literal to compare with.
    #[serde(default, deserialize_with = "json::optional", skip_serializing_if = "Option::is_none")]
    pub value: Option<Value>,
    /// The members of a group.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub conditions: Option<Vec<Conditions>>,
}

const COMPARISONS: [&str; 15] = [
    "equals",
    "not_equals",
    "in",
    "not_in",
    "contains",
    "not_contains",
    "gt",
    "gte",
    "lt",
    "lte",
    "greater_than",
    "less_than",
    "matches",
    "exists",
    "not_exists",
];

#[derive(Debug)]
pub(super) enum Tree {
    /// One member that is `settled_by` settles the group: `false` for AND, `true` for OR.
    Group {
        settled_by: bool,
        members: Vec<Tree>,
    },
    Leaf(Leaf),
}

#[derive(Debug)]
pub(super) struct Leaf {
    path: String,
    root: Root,
    keys: Vec<String>,
    test: Test,
    negated: bool,
}

#[derive(Debug)]
enum Test {
    /// `equals` is this with one value.
    In(Vec<Value>),
    Contains(Value),
    Order(fn(&f64, &f64) -> bool, f64),
    Matches(Regex),
    Exists,
}

impl Tree {
    /// Adds the roots that it reads to `roots`. `None` for the empty tree.
    pub(super) fn compile(written: &Conditions, roots: &mut Vec<Root>) -> Result<Option<Self>, Problem> {
        (*written != Conditions::default()).then(|| Self::nested(written, 1, roots)).transpose()
    }

    fn nested(written: &Conditions, depth: usize, roots: &mut Vec<Root>) -> Result<Self, Problem> {
        if depth > limits::TREE_DEPTH {
            return Err(Problem::new(format!("conditions are nested more than {} deep", limits::TREE_DEPTH)));
        }
        let operator =
            written.operator.as_deref().ok_or_else(|| Problem::new("a condition needs an `operator`"))?;
        match (written.subject.as_deref(), written.conditions.as_deref(), &written.value) {
            (Some(path), None, value) => {
                let leaf = Leaf::compile(path, operator, value.clone().filter(|value| !value.is_null()))?;
                roots.push(leaf.root);
                Ok(Self::Leaf(leaf))
            }
            (None, Some([]), None) => {
                Err(Problem::new("a group of conditions is empty").within("conditions"))
            }
            (None, Some(members), None) => {
                let settled_by = match operator {
                    "AND" => false,
                    "OR" => true,
                    _ => {
                        return Err(
                            Problem::unknown("group operator", operator, ["AND", "OR"]).within("operator")
                        );
                    }
                };
                let members = members.iter().enumerate().map(|(at, member)| {
                    Self::nested(member, depth + 1, roots)
                        .map_err(|problem| problem.within(at).within("conditions"))
                });
                Ok(Self::Group { settled_by, members: members.collect::<Result<_, _>>()? })
            }
            _ => Err(Problem::new("a condition is neither a group nor a comparison")
                .help("write {operator, conditions} or {subject, operator, value}")),
        }
    }

    pub(super) fn test(&self, attributes: &Attributes<'_>) -> Result<bool, Unknown> {
        self.combine(&|leaf| leaf.test(attributes))
    }

    /// The attributes that it reads.
    pub(super) fn paths(&self) -> Vec<(Root, &[String])> {
        match self {
            Self::Leaf(leaf) => vec![(leaf.root, &leaf.keys)],
            Self::Group { members, .. } => members.iter().flat_map(Self::paths).collect(),
        }
    }

    /// The comparisons with texts that must all hold for it to be true.
    pub(super) fn clues(&self) -> Vec<Clue> {
        match self {
            Self::Leaf(leaf) => leaf.clue().into_iter().collect(),
            Self::Group { settled_by: false, members } => members.iter().flat_map(Self::clues).collect(),
            Self::Group { settled_by: true, .. } => Vec::new(),
        }
    }

    /// Whether its result may differ between two calls of one tool.
    pub(super) fn varies(&self) -> bool {
        match self {
            Self::Leaf(leaf) => attributes::varies(leaf.root, &leaf.keys),
            Self::Group { members, .. } => members.iter().any(Self::varies),
        }
    }

    /// Its result if that is the same for every call.
    pub(super) fn foresee(&self, attributes: &Attributes<'_>) -> Result<bool, Unknown> {
        self.combine(&|leaf| match attributes::varies(leaf.root, &leaf.keys) {
            true => Err(Unknown::new()),
            false => leaf.test(attributes),
        })
    }

    fn combine(&self, test: &impl Fn(&Leaf) -> Result<bool, Unknown>) -> Result<bool, Unknown> {
        match self {
            Self::Leaf(leaf) => test(leaf),
            Self::Group { settled_by, members } => {
                let mut so_far = Ok(!settled_by);
                for member in members {
                    match member.combine(test) {
                        Ok(value) if value == *settled_by => return Ok(value),
                        Ok(_) => {}
                        unknown => so_far = so_far.and(unknown),
                    }
                }
                so_far
            }
        }
    }
}

impl Leaf {
    fn compile(path: &str, operator: &str, mut value: Option<Value>) -> Result<Self, Problem> {
        let mut parts = path.split('.');
        let root =
            Root::parse(parts.next().unwrap_or_default()).map_err(|problem| problem.within("subject"))?;
        let keys: Vec<String> = parts.map(Into::into).collect();
        if keys.iter().any(|key| key.is_empty() || key.trim() != key)
            || keys.is_empty() && root != Root::Input
        {
            let problem = Problem::new(format!("`{path}` is not an attribute's path"));
            return Err(problem.help("write it like `agent.status`").within("subject"));
        }
        if !COMPARISONS.contains(&operator) {
            return Err(Problem::unknown("operator", operator, COMPARISONS).within("operator"));
        }
        match value.as_mut().filter(|_| attributes::is_canonical(root, &keys)) {
            Some(Value::String(source)) if operator == "matches" => *source = canonical_pattern(source),
            Some(value) => attributes::make_canonical(value),
            None => {}
        }
        let positive = operator.strip_prefix("not_");
        let test =
            Test::compile(positive.unwrap_or(operator), value).map_err(|problem| problem.within("value"))?;
        Ok(Self { path: path.into(), root, keys, test, negated: positive.is_some() })
    }

    fn clue(&self) -> Option<Clue> {
        let (probe, values) = match (&self.test, self.negated) {
            (Test::In(values), false) => (Probe::Text(self.root, self.keys.clone()), values.as_slice()),
            (Test::Contains(value), false) => {
                (Probe::Items(self.root, self.keys.clone()), std::slice::from_ref(value))
            }
            _ => return None,
        };
        values.iter().map(|value| Some((probe.clone(), value.as_str()?.to_owned()))).collect()
    }

    #[inline]
    fn test(&self, attributes: &Attributes<'_>) -> Result<bool, Unknown> {
        let found = attributes.at(self.root, &self.keys);
        let holds = match (&self.test, &found) {
            (Test::Exists, _) => {
                Some(found.as_ref().is_some_and(|found| found.as_json() != Some(&Value::Null)))
            }
            (_, None) => return Err(format!("`{}` is missing", self.path)),
            (test, Some(found)) => test.apply(found),
        };
        let mistyped = || {
            let found = found.as_ref().map_or("missing", Attribute::describe);
            format!("`{}` is {found}, where {} is needed", self.path, self.test.needs())
        };
        holds.map(|holds| holds != self.negated).ok_or_else(mistyped)
    }
}

impl Test {
    fn compile(operator: &str, value: Option<Value>) -> Result<Self, Problem> {
        let needs = |what: &str| Problem::new(format!("this operator needs {what} as its `value`"));
        let order = |compare| value.as_ref().and_then(Value::as_f64).map(|bound| Self::Order(compare, bound));
        let order = |compare| order(compare).ok_or_else(|| needs("a number"));
        match (operator, value.clone()) {
            ("gt" | "greater_than", _) => order(f64::gt),
            ("gte", _) => order(f64::ge),
            ("lt" | "less_than", _) => order(f64::lt),
            ("lte", _) => order(f64::le),
            ("equals", value) => {
                value.map(|value| Self::In(vec![value])).ok_or_else(|| needs("anything but null"))
            }
            ("in", Some(Value::Array(all))) if !all.is_empty() && all.iter().all(is_scalar) => {
                Ok(Self::In(all))
            }
            ("in", _) => Err(needs("a list of one or more strings, numbers or booleans")),
            ("contains", Some(value)) if is_scalar(&value) => Ok(Self::Contains(value)),
            ("contains", _) => Err(needs("a string, number or boolean")),
            ("matches", Some(Value::String(source))) => expression::compile_regex(&source).map(Self::Matches),
            ("matches", _) => Err(needs("a regular expression")),
            (_, None | Some(Value::Bool(true))) => Ok(Self::Exists),
            _ => Err(needs("nothing, or `true`,")),
        }
    }

    /// `None` when the attribute's type does not fit.
    #[inline]
    fn apply(&self, found: &Attribute<'_>) -> Option<bool> {
        match self {
            Self::In(values) => values.iter().filter_map(|value| equals(found, value)).max(),
            Self::Contains(value) => match found.as_json() {
                Some(Value::Array(items)) => Some(items.iter().any(|item| same(item, value))),
                _ => Some(found.as_str()?.contains(value.as_str()?)),
            },
            Self::Order(compare, bound) => Some(compare(&found.as_json()?.as_f64()?, bound)),
            Self::Matches(regex) => Some(regex.is_match(found.as_str()?)),
            Self::Exists => Some(true),
        }
    }

    fn needs(&self) -> &'static str {
        match self {
            Self::In(values) => values.first().map_or("a value", json::describe),
            Self::Contains(Value::String(_)) => "a list or a string",
            Self::Contains(_) => "a list",
            Self::Order(..) => "a number",
            Self::Matches(_) | Self::Exists => "a string",
        }
    }
}

fn is_scalar(value: &Value) -> bool {
    matches!(value, Value::Bool(_) | Value::Number(_) | Value::String(_))
}

/// `None` when the JSON types differ.
#[inline]
fn equals(found: &Attribute<'_>, value: &Value) -> Option<bool> {
    match found {
        Attribute::InDoubt => None,
        Attribute::Text(text) => Some(*text == value.as_str()?),
        Attribute::Json(found) => {
            (std::mem::discriminant(&**found) == std::mem::discriminant(value)).then(|| same(found, value))
        }
    }
}

/// JSON equality, in which `1` is `1.0`.
fn same(left: &Value, right: &Value) -> bool {
    match (left, right) {
        (Value::Number(left), Value::Number(right)) => left.as_f64() == right.as_f64(),
        (Value::Array(left), Value::Array(right)) => {
            left.len() == right.len() && left.iter().zip(right).all(|(left, right)| same(left, right))
        }
        (Value::Object(left), Value::Object(right)) => {
            let agrees = |(key, left)| right.get::<String>(key).is_some_and(|right| same(left, right));
            left.len() == right.len() && left.iter().all(agrees)
        }
        _ => left == right,
    }
}
