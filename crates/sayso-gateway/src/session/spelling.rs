//! Arguments that differ only in case from a property of the tool's schema. Rules would not see one
//! under the property's name, and some servers would.

use std::collections::HashSet;

use serde_json::Value;

use crate::json::lookalike;

/// The property that some argument, at any depth, is such a spelling of.
pub(super) fn misspelt<'s>(arguments: &Value, schema: &'s Value) -> Option<&'s str> {
    search(arguments, &with_alternatives(vec![schema], schema), schema)
}

fn search<'s>(value: &Value, schemas: &[&'s Value], root: &'s Value) -> Option<&'s str> {
    let under = |keyword: &'static str| schemas.iter().filter_map(move |&schema| schema.get(keyword));
    match value {
        _ if schemas.is_empty() => None,
        Value::Array(items) => {
            let inner = with_alternatives(under("items").chain(under("prefixItems")).collect(), root);
            items.iter().find_map(|item| search(item, &inner, root))
        }
        Value::Object(members) => members.iter().find_map(|(key, member)| {
            let mut inner: Vec<_> = under("properties").filter_map(|all| all.get(key)).collect();
            if inner.is_empty() {
                let names = under("properties").filter_map(Value::as_object).flat_map(|all| all.keys());
                if let Some(property) = lookalike(key, names.map(String::as_str)) {
                    return Some(property);
                }
                inner.extend(under("additionalProperties"));
            }
            let has_keys = member.is_object() || member.is_array();
            has_keys.then(|| search(member, &with_alternatives(inner, root), root))?
        }),
        _ => None,
    }
}

/// These schemas, and all that they combine or refer to within `root`. Nothing is fetched.
fn with_alternatives<'s>(mut waiting: Vec<&'s Value>, root: &'s Value) -> Vec<&'s Value> {
    let (mut all, mut followed) = (Vec::new(), HashSet::new());
    while let Some(schema) = waiting.pop() {
        waiting.extend(schema.as_array().into_iter().flatten());
        waiting.extend(["allOf", "anyOf", "oneOf", "then", "else"].iter().filter_map(|key| schema.get(key)));
        let pointer = schema.get("$ref").and_then(|target| target.as_str()?.strip_prefix('#'));
        waiting.extend(pointer.filter(|pointer| followed.insert(*pointer)).and_then(|at| root.pointer(at)));
        all.push(schema);
    }
    all.sort_unstable_by_key(|schema| std::ptr::from_ref::<Value>(schema));
    all.dedup_by(|a, b| std::ptr::eq(*a, *b));
    all
}
