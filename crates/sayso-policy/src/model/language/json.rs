//! The JSON form, as OpenFGA's API reads and writes it.

use std::collections::HashMap;

use super::json_node::{Document, Entry, Node};
use super::names::Role;
use super::print::SCALARS;
use super::report::{Report, quote};
use super::{Source, check_nesting, check_schema, expression};
use crate::Problem;
use crate::model::syntax::{
    ConditionDef, Form, Name, ParameterType, RelationDef, Restriction, Rewrite, Syntax, TypeDef,
};

pub(super) fn read(source: Source, report: &mut Report) -> Syntax {
    let document = Document::new(source);
    let syntax = document.root().and_then(|root| model(root, report));
    report.keep(syntax).unwrap_or_default()
}

fn model(root: Node, report: &mut Report) -> Result<Syntax, Problem> {
    let wrapped = root.fields(["authorization_model"]).ok().and_then(|[model]| model);
    let node = wrapped.unwrap_or(root);
    let [version, types, conditions, _] =
        node.fields(["schema_version", "type_definitions", "conditions", "id"])?;
    let version = node.require("schema_version", version)?;
    check_schema(&version.string()?, version.span())?;

    let mut syntax = Syntax::default();
    for node in items(types)? {
        let ty = type_definition(node, report);
        syntax.types.extend(report.keep(ty));
    }
    syntax.conditions.extend(entries(conditions)?.iter().filter_map(|entry| report.keep(condition(entry))));
    Ok(syntax)
}

fn type_definition(node: Node, report: &mut Report) -> Result<TypeDef, Problem> {
    let [name, relations, metadata] = node.fields(["type", "relations", "metadata"])?;
    let name = node.require("type", name)?.name(Role::Type)?;
    let mut lists = HashMap::new();
    if let Some(metadata) = metadata {
        let [relations, ..] = metadata.fields(["relations", "module", "source_info"])?;
        for entry in entries(relations)? {
            let [list, ..] = entry.value.fields(["directly_related_user_types", "module", "source_info"])?;
            lists.insert(entry.name, list);
        }
    }
    let relation = |entry: &Entry| report.keep(relation(entry, lists.get(&entry.name).copied().flatten()));
    Ok(TypeDef { name, relations: entries(relations)?.iter().filter_map(relation).collect() })
}

fn relation(entry: &Entry, list: Option<Node>) -> Result<RelationDef, Problem> {
    let name = entry.key.name(Role::Relation)?;
    let admits = items(list)?.into_iter().map(restriction).collect::<Result<Vec<_>, _>>()?;
    let rewrite = rewrite(entry.value, 0)?;
    let fault = match (starts_with_list(&rewrite), admits.is_empty()) {
        (true, true) => "has `this` but no `directly_related_user_types`",
        (false, false) => "has `directly_related_user_types` but no `this`",
        _ => return Ok(RelationDef { name, admits, rewrite }),
    };
    Err(entry.key.problem(format!("relation `{}` {fault}", name.text)))
}

fn restriction(node: Node) -> Result<Restriction, Problem> {
    let [subject_type, relation, wildcard, condition] =
        node.fields(["type", "relation", "wildcard", "condition"])?;
    let form = match (relation.filter(Node::is_set), wildcard) {
        (None, None) => Form::Concrete,
        (None, Some(wildcard)) => wildcard.fields([]).map(|[]| Form::Wildcard)?,
        (Some(relation), None) => Form::Userset(relation.name(Role::Relation)?),
        (Some(_), Some(_)) => return Err(node.problem("expected `relation` or `wildcard`, found both")),
    };
    Ok(Restriction {
        subject_type: node.require("type", subject_type)?.name(Role::Type)?,
        form,
        condition: condition.filter(Node::is_set).map(|name| name.name(Role::Condition)).transpose()?,
    })
}

/// In the result, `this` is the leftmost operand or is absent. `depth` counts the operators above
/// `node`, which is how many parentheses deep it is printed if it is an operator too.
fn rewrite(node: Node, depth: usize) -> Result<Rewrite, Problem> {
    const KINDS: [&str; 6] =
        ["this", "computed_userset", "tuple_to_userset", "union", "intersection", "difference"];
    match node.fields(KINDS)? {
        [Some(this), None, None, None, None, None] => this.fields([]).map(|[]| Rewrite::Direct),
        [None, Some(computed), None, None, None, None] => relation_name(computed).map(Rewrite::Computed),
        [None, None, Some(from), None, None, None] => {
            let [parent, relation] = from.fields(["tupleset", "computed_userset"])?;
            Ok(Rewrite::From {
                relation: relation_name(from.require("computedUserset", relation)?)?,
                parent: relation_name(from.require("tupleset", parent)?)?,
            })
        }
        [None, None, None, Some(union), None, None] => operands(union, depth).map(Rewrite::Union),
        [None, None, None, None, Some(intersection), None] => {
            operands(intersection, depth).map(Rewrite::Intersection)
        }
        [None, None, None, None, None, Some(difference)] => exclusion(difference, depth),
        _ => Err(node.problem(format!("expected exactly one of `{}`", KINDS.join("`, `")))),
    }
}

fn operands(node: Node, depth: usize) -> Result<Vec<Rewrite>, Problem> {
    check_nesting(depth, node.span())?;
    let [children] = node.fields(["child"])?;
    let mut operands = Vec::new();
    for child in items(children)? {
        let operand = rewrite(child, depth + 1)?;
        if !starts_with_list(&operand) {
            operands.push(operand);
        } else if operands.first().is_some_and(starts_with_list) {
            return Err(child.problem("`this` appears twice in one relation").help("keep one"));
        } else {
            operands.insert(0, operand);
        }
    }
    if operands.len() < 2 {
        return Err(node.problem("expected at least two operands under `child`"));
    }
    Ok(operands)
}

fn exclusion(node: Node, depth: usize) -> Result<Rewrite, Problem> {
    check_nesting(depth, node.span())?;
    let [base, subtract] = node.fields(["base", "subtract"])?;
    let base = rewrite(node.require("base", base)?, depth + 1)?;
    let subtract = node.require("subtract", subtract)?;
    let subtracted = rewrite(subtract, depth + 1)?;
    if starts_with_list(&subtracted) {
        let help = "give those tuples a relation of their own, and subtract that";
        return Err(subtract.problem("`this` cannot be subtracted").help(help));
    }
    Ok(Rewrite::Exclusion(Box::new(base), Box::new(subtracted)))
}

fn starts_with_list(rewrite: &Rewrite) -> bool {
    match rewrite {
        Rewrite::Direct => true,
        Rewrite::Computed(_) | Rewrite::From { .. } => false,
        Rewrite::Union(operands) | Rewrite::Intersection(operands) => {
            operands.first().is_some_and(starts_with_list)
        }
        Rewrite::Exclusion(base, _) => starts_with_list(base),
    }
}

fn relation_name(node: Node) -> Result<Name, Problem> {
    let [relation, object] = node.fields(["relation", "object"])?;
    if let Some(object) = object.filter(Node::is_set) {
        return Err(object.problem("`object` must be empty"));
    }
    node.require("relation", relation)?.name(Role::Relation)
}

fn condition(entry: &Entry) -> Result<ConditionDef, Problem> {
    let node = entry.value;
    let [name, cel, parameters, _] = node.fields(["name", "expression", "parameters", "metadata"])?;
    let name = node.require("name", name)?.name(Role::Condition)?;
    if name.text != entry.name {
        let message = format!("condition `{}` is under the key {}", name.text, quote(&entry.name));
        return Err(Problem::new(message).help("make the key and the name the same").at(name.span));
    }
    let parameter = |entry: &Entry| Ok((entry.key.name(Role::Parameter)?, parameter_type(entry.value, 0)?));
    let parameters = entries(parameters)?.iter().map(parameter).collect::<Result<_, Problem>>()?;
    let cel = node.require("expression", cel)?;
    Ok(ConditionDef { name, parameters, expression: expression::bare(&cel.string()?, cel.span())? })
}

fn parameter_type(node: Node, depth: usize) -> Result<ParameterType, Problem> {
    check_nesting(depth, node.span())?;
    let [name, arguments] = node.fields(["type_name", "generic_types"])?;
    let name = node.require("type_name", name)?;
    let text = name.string()?;
    let spelt = |word: &str| text.strip_prefix("TYPE_NAME_") == Some(&word.to_ascii_uppercase());
    let scalar = SCALARS.into_iter().find(|(word, _)| spelt(word));
    let element = |node| parameter_type(node, depth + 1).map(Box::new);
    match (scalar, items(arguments)?.as_slice()) {
        (Some((_, scalar)), []) => Ok(scalar),
        (Some(_), _) => Err(name.problem(format!("`{text}` takes no `generic_types`"))),
        (None, &[argument]) if spelt("list") => element(argument).map(ParameterType::List),
        (None, &[argument]) if spelt("map") => element(argument).map(ParameterType::Map),
        _ if spelt("list") || spelt("map") => {
            Err(name.problem(format!("`{text}` takes one entry in `generic_types`")))
        }
        _ => {
            let problem = name.problem(format!("unknown parameter type {}", quote(&text)));
            Err(problem.help("write a type as in `TYPE_NAME_STRING`"))
        }
    }
}

fn items(node: Option<Node>) -> Result<Vec<Node>, Problem> {
    node.map_or(Ok(Vec::new()), Node::items)
}

fn entries(node: Option<Node>) -> Result<Vec<Entry>, Problem> {
    node.map_or(Ok(Vec::new()), Node::entries)
}
