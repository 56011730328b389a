//! The description of one route, as its handler's types fill it in.

use hyper::StatusCode;
use sayso::policy::json::Object;
use schemars::{JsonSchema, Schema};
use serde::Serialize;
use serde_json::{Value, json};

use super::schemas::{Schemas, tidy};
use crate::table::About;

pub(crate) const JSON: &str = "application/json";

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Operation<'a> {
    #[serde(skip)]
    schemas: &'a mut Schemas,
    operation_id: String,
    summary: &'a str,
    tags: [&'a str; 1],
    #[serde(skip_serializing_if = "Option::is_none")]
    description: Option<&'static str>,
    security: Vec<Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    parameters: Vec<Object>,
    #[serde(skip_serializing_if = "Option::is_none")]
    request_body: Option<Value>,
    responses: Object,
}

impl Operation<'_> {
    pub(super) fn of(path: &str, about: &About, schemas: &mut Schemas) -> Value {
        let mut operation = Operation {
            schemas,
            operation_id: identifier(&about.summary),
            summary: &about.summary,
            tags: [about.area],
            description: None,
            security: Vec::new(),
            parameters: Vec::new(),
            request_body: None,
            responses: Object::new(),
        };
        for name in path.split('/').filter_map(|segment| segment.strip_prefix('{')?.strip_suffix('}')) {
            operation.parameter("path", name, true, json!({"type": "string"}));
        }
        about.describers.iter().for_each(|describe| describe(&mut operation));
        json!(operation)
    }

    pub(crate) fn note(&mut self, description: &'static str) {
        self.description = Some(description);
    }

    /// Any one of these opens it. The empty name is for a route that needs no header.
    pub(crate) fn credentials(&mut self, schemes: &[&str]) {
        let requirement = |&scheme: &&str| if scheme.is_empty() { json!({}) } else { json!({scheme: []}) };
        self.security = schemes.iter().map(requirement).collect();
    }

    /// The types of the path's parameters, if `T` is a tuple of them.
    pub(crate) fn path<T: JsonSchema>(&mut self) {
        let tuple = T::json_schema(&mut self.schemas.requests);
        let items = tuple.get("prefixItems").and_then(Value::as_array).into_iter().flatten();
        for (parameter, schema) in self.parameters.iter_mut().zip(items) {
            parameter.insert("schema".into(), schema.clone());
        }
    }

    pub(crate) fn query<T: JsonSchema>(&mut self) {
        let mut whole = T::json_schema(&mut self.schemas.requests);
        tidy(&mut whole);
        let required = whole.get("required").and_then(Value::as_array);
        for (name, schema) in whole.get("properties").and_then(Value::as_object).into_iter().flatten() {
            self.parameter(
                "query",
                name,
                required.is_some_and(|all| all.contains(&json!(name))),
                schema.clone(),
            );
        }
    }

    /// Drops parameters of a query that is shared with a route which takes them.
    pub(crate) fn without(&mut self, names: &[&str]) {
        self.parameters
            .retain(|parameter| !names.iter().any(|name| parameter.get("name") == Some(&json!(name))));
    }

    pub(crate) fn parameter(&mut self, place: &str, name: &str, required: bool, mut schema: Value) {
        let description = schema.as_object_mut().and_then(|schema| schema.remove_entry("description"));
        let members =
            [("in", json!(place)), ("name", json!(name)), ("required", json!(required)), ("schema", schema)];
        self.parameters
            .push(members.into_iter().map(|(key, value)| (key.into(), value)).chain(description).collect());
    }

    /// A JSON body. It may be left out if it needs no member, and is not mentioned if it can have none.
    pub(crate) fn body<T: JsonSchema>(&mut self) {
        let whole = T::json_schema(&mut self.schemas.requests);
        if whole.get("properties").is_some() || whole.get("additionalProperties") != Some(&json!(false)) {
            let schema = self.schemas.of_request::<T>();
            self.content(JSON, whole.get("required").is_some(), schema);
        }
    }

    /// A body of text fields. Each is a name and what it means; the first `required` of them must be sent.
    pub(crate) fn form(&mut self, required: usize, fields: &[(&str, &str)]) {
        let field = |&(name, meaning): &(&str, &str)| {
            (name.into(), json!({"type": "string", "description": meaning}))
        };
        let required: Vec<_> = fields.iter().take(required).map(|(name, _)| name).collect();
        let properties: Object = fields.iter().map(field).collect();
        let schema =
            schemars::json_schema!({"type": "object", "properties": properties, "required": required});
        self.content("application/x-www-form-urlencoded", true, schema);
    }

    fn content(&mut self, media_type: &str, required: bool, schema: Schema) {
        self.request_body = Some(json!({"required": required, "content": {media_type: {"schema": schema}}}));
    }

    /// A status may be given again, with another media type.
    pub(crate) fn reply<T: JsonSchema>(&mut self, status: u16, media_type: &str) {
        let description = StatusCode::from_u16(status).ok().and_then(|status| status.canonical_reason());
        let reply = self.responses.entry(status.to_string());
        let reply = reply.or_insert_with(|| json!({"description": description, "content": {}}));
        if let Some(content) = reply.get_mut("content").and_then(Value::as_object_mut) {
            content.insert(media_type.into(), json!({"schema": self.schemas.of_reply::<T>()}));
        }
    }

    /// The body of any error.
    pub(crate) fn refusal<T: JsonSchema>(&mut self, media_type: &str) {
        let content = json!({media_type: {"schema": self.schemas.of_reply::<T>()}});
        self.responses.insert("default".into(), json!({"description": "An error", "content": content}));
    }
}

/// `listAgentTokens`, for "List an agent's tokens".
fn identifier(summary: &str) -> String {
    let text = summary.replace("'s", "").to_ascii_lowercase();
    let words = text.split(|letter: char| !letter.is_ascii_alphanumeric());
    let words = words.filter(|word| !matches!(*word, "" | "a" | "an" | "the")).enumerate();
    let letters = words.flat_map(|(place, word)| {
        word.char_indices()
            .map(move |(at, letter)| if place > 0 && at == 0 { letter.to_ascii_uppercase() } else { letter })
    });
    letters.collect()
}
