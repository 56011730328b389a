//! The named schemas. A type is read by one rule and written by another, as when a member has a
//! default, so each has two. They are listed once where they come to the same.

use std::borrow::Cow;
use std::collections::BTreeSet;

use sayso::policy::json::Object;
use schemars::generate::SchemaSettings;
use schemars::transform::transform_subschemas;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde_json::{Value, json};

const LISTED: &str = "#/components/schemas/";
/// Where a request's references point until its schemas have their final names.
const UNNAMED: &str = "#/requests/";

/// For `#[schemars(with)]` on a timestamp, of which schemars knows only an older version.
pub(crate) enum Rfc3339 {}

impl JsonSchema for Rfc3339 {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        "Rfc3339".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        schemars::json_schema!({"type": "string", "format": "date-time"})
    }
}

pub(super) struct Schemas {
    pub(super) requests: SchemaGenerator,
    replies: SchemaGenerator,
}

impl Default for Schemas {
    fn default() -> Self {
        let settings = |path: &'static str| {
            SchemaSettings::draft2020_12().with(|settings| settings.definitions_path = path.into())
        };
        Self {
            requests: settings(UNNAMED).for_deserialize().into_generator(),
            replies: settings(LISTED).for_serialize().into_generator(),
        }
    }
}

impl Schemas {
    pub(super) fn of_request<T: JsonSchema>(&mut self) -> Schema {
        let mut schema = self.requests.subschema_for::<T>();
        tidy(&mut schema);
        schema
    }

    pub(super) fn of_reply<T: JsonSchema>(&mut self) -> Schema {
        let mut schema = self.replies.subschema_for::<T>();
        tidy(&mut schema);
        schema
    }

    /// All of them by name. It points the references in `paths` at them.
    pub(super) fn finish(mut self, paths: &mut Value) -> Object {
        let [requests, mut listed] = [&mut self.requests, &mut self.replies].map(|generator| {
            let mut all = generator.take_definitions(false);
            all.values_mut().filter_map(|schema| schema.try_into().ok()).for_each(tidy);
            all
        });
        // Two schemas also differ when what they refer to does.
        let mut differing = BTreeSet::new();
        let named = |schema: &Value, differing: &_| {
            let mut schema = schema.clone();
            point(&mut schema, differing);
            schema
        };
        while let Some((name, _)) = requests.iter().find(|&(name, schema)| {
            !differing.contains(name)
                && listed.get(name).is_some_and(|reply| *reply != named(schema, &differing))
        }) {
            differing.insert(name.clone());
        }
        listed.extend(
            requests.iter().map(|(name, schema)| (final_name(name, &differing), named(schema, &differing))),
        );
        point(paths, &differing);
        listed
    }
}

fn final_name(name: &str, differing: &BTreeSet<String>) -> String {
    if differing.contains(name) { format!("{name}Input") } else { name.into() }
}

fn point(value: &mut Value, differing: &BTreeSet<String>) {
    match value {
        Value::String(text) => {
            if let Some(name) = text.strip_prefix(UNNAMED) {
                *text = format!("{LISTED}{}", final_name(name, differing));
            }
        }
        Value::Array(items) => items.iter_mut().for_each(|item| point(item, differing)),
        Value::Object(members) => members.values_mut().for_each(|member| point(member, differing)),
        _ => {}
    }
}

/// Takes out what is Rust's and not the API's: links between items, and `null` for a member that is absent.
pub(super) fn tidy(schema: &mut Schema) {
    if let Some(Value::String(text)) = schema.get_mut("description") {
        *text = text.replace("[`", "`").replace("`]", "`");
    }
    schema
        .as_object_mut()
        .into_iter()
        .for_each(|all| all.retain(|keyword, value| keyword != "description" || value != ""));
    let required = schema.get("required").and_then(Value::as_array).cloned().unwrap_or_default();
    for (name, member) in schema.get_mut("properties").and_then(Value::as_object_mut).into_iter().flatten() {
        if let Some(member) = member.as_object_mut().filter(|_| !required.contains(&json!(name))) {
            drop_null(member);
        }
    }
    transform_subschemas(&mut tidy, schema);
}

fn drop_null(schema: &mut Object) {
    schema.retain(|keyword, value| keyword != "default" || !value.is_null());
    if let Some([kind, null]) = schema.get("type").and_then(Value::as_array).map(Vec::as_slice)
        && null == "null"
    {
        schema.insert("type".into(), kind.clone());
    }
    if let Some([Value::Object(rest), null]) =
        schema.get("anyOf").and_then(Value::as_array).cloned().as_deref()
        && *null == json!({"type": "null"})
    {
        schema.remove("anyOf");
        schema.extend(rest.clone());
    }
}
