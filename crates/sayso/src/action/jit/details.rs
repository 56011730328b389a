//! One object of RFC 9396's `authorization_details`.

use sayso_policy::{Slug, json};
use serde_json::Value;

use crate::{Code, Error, Result, digest, limits};

const MEMBERS: [&str; 4] = ["type", "actions", "identifier", "locations"];

pub(super) struct Details {
    pub(super) resource_type: String,
    /// In canonical form, each once.
    pub(super) actions: Vec<String>,
    /// Empty if there is none.
    pub(super) identifier: String,
    /// As it was sent, with any other members.
    pub(super) whole: json::Object,
}

fn invalid(message: String) -> Error {
    Error::new(Code::InvalidAuthorizationDetails, message)
}

impl Details {
    /// Takes the object, or a list of just that.
    pub(super) fn parse(mut sent: Value) -> Result<Self> {
        if let Some([only]) = sent.as_array_mut().map(Vec::as_mut_slice) {
            sent = only.take();
        }
        if digest::canonical(&sent)?.len() > limits::DETAILS_BYTES {
            return Err(invalid(format!(
                "`authorization_details` has up to {} bytes",
                limits::DETAILS_BYTES
            )));
        }
        let Value::Object(mut whole) = sent else {
            return Err(invalid("`authorization_details` is one object, or a list of one".into()));
        };
        whole.retain(|_, value| !value.is_null());
        // A parser that ignores case would read `Actions` in the token for the `actions` that were decided.
        let is_lookalike =
            |key: &&String| MEMBERS.iter().any(|own| key != own && key.to_uppercase() == own.to_uppercase());
        if let Some(key) = whole.keys().find(is_lookalike) {
            return Err(invalid(format!("`{key}` differs only in case from a member of RFC 9396")));
        }
        let slug = |name: &str, text: &str| {
            Slug::requested(text).map_err(|problem| invalid(format!("`{name}`: {}", problem.message)))
        };
        let resource_type = whole.get("type").and_then(Value::as_str);
        let resource_type = resource_type.ok_or_else(|| invalid("the details need a `type`".into()))?;
        slug("type", resource_type)?;

        // With no action, there would be nothing for a deny policy to match.
        let mut actions = Vec::new();
        for action in texts(&whole, "actions", 1)? {
            actions.push(slug("actions", action)?.into());
            slug("actions", &format!("{resource_type}.{action}"))?;
        }
        actions.sort_unstable();
        actions.dedup();
        texts(&whole, "locations", 0)?;
        let identifier = match whole.get("identifier") {
            None => "",
            Some(Value::String(id)) if (1..=limits::ID_BYTES).contains(&id.len()) => id,
            Some(_) => {
                return Err(invalid(format!("`identifier` is a text of 1 to {} bytes", limits::ID_BYTES)));
            }
        };
        Ok(Self { resource_type: resource_type.into(), actions, identifier: identifier.into(), whole })
    }
}

fn texts<'a>(details: &'a json::Object, name: &str, least: usize) -> Result<Vec<&'a str>> {
    let texts = match details.get(name) {
        None => Some(Vec::new()),
        Some(list) => list.as_array().and_then(|list| list.iter().map(Value::as_str).collect()),
    };
    let most = limits::DETAILS_ITEMS;
    let texts = texts.filter(|texts| (least..=most).contains(&texts.len()));
    texts.ok_or_else(|| invalid(format!("`{name}` is a list of {least} to {most} texts")))
}
