//! The headers in which a modern request repeats parts of its body.
//!
//! Only the body is decided on. So a client's headers must agree with it, and a server's are made anew.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use http::{HeaderMap, HeaderName, HeaderValue};
use serde_json::Value;

use crate::json::Object;
use crate::message::{CALL, Message, RpcError, VERSION, code};

pub(crate) const SESSION: HeaderName = HeaderName::from_static("mcp-session-id");
pub(crate) const PROTOCOL_VERSION: HeaderName = HeaderName::from_static("mcp-protocol-version");
const METHOD: HeaderName = HeaderName::from_static("mcp-method");
const NAME: HeaderName = HeaderName::from_static("mcp-name");
const PARAM: &str = "mcp-param-";
const WRAPPER: (&str, &str) = ("=?base64?", "?=");

/// Each header that a message is mirrored in, with its value or with none if it must be absent.
pub(crate) struct Mirror(Vec<(HeaderName, Option<String>)>);

impl Mirror {
    /// The version, the method and the name.
    pub(crate) fn of(message: &Message) -> Self {
        let version = message.meta(VERSION).and_then(|version| serde_json::from_str(version.get()).ok());
        let named = match message.method.as_str() {
            CALL | "prompts/get" => Some("name"),
            "resources/read" => Some("uri"),
            "tasks/get" | "tasks/update" | "tasks/cancel" => Some("taskId"),
            _ => None,
        };
        let name = named.and_then(|key| message.params.get(key)).map(|name| (NAME, Some(name)));
        Self(
            [(PROTOCOL_VERSION, version), (METHOD, Some(message.method.clone()))]
                .into_iter()
                .chain(name)
                .collect(),
        )
    }

    /// The arguments that a tool's schema marks with `x-mcp-header`.
    pub(crate) fn of_arguments(call: &Message, schema: &Value) -> Self {
        fn walk(schema: &Value, arguments: &dyn Fn() -> Option<Object>, found: &mut Mirror) {
            for (key, property) in schema.get("properties").and_then(Value::as_object).into_iter().flatten() {
                let header = property.get("x-mcp-header").and_then(Value::as_str);
                if let Some(name) = header.and_then(|name| format!("{PARAM}{name}").parse().ok()) {
                    let value = arguments().and_then(|mut all| all.remove(key));
                    found.0.push((name, value.and_then(|value| scalar(value.get()))));
                }
                walk(property, &|| arguments()?.get(key), found);
            }
        }
        let mut found = Self(Vec::new());
        walk(schema, &|| call.params.get("arguments"), &mut found);
        found
    }

    pub(crate) fn check(&self, headers: &HeaderMap) -> Result<(), RpcError> {
        let differs = |(name, wanted): &&(HeaderName, Option<String>)| {
            let given: Vec<_> = headers.get_all(name).iter().map(decode).collect();
            match (given.as_slice(), wanted) {
                ([], None) => false,
                ([Some(given)], Some(wanted)) if wanted.parse::<i128>().is_ok() => {
                    given.strip_suffix(".0").unwrap_or(given) != wanted
                }
                ([Some(given)], Some(wanted)) => given != wanted,
                _ => true,
            }
        };
        self.0.iter().find(differs).map_or(Ok(()), |(name, _)| {
            Err(RpcError::new(
                code::HEADER_MISMATCH,
                format!("the header `{name}` is missing or differs from the body"),
            ))
        })
    }

    pub(crate) fn write(self, headers: &mut HeaderMap) {
        for (name, value) in self.0 {
            match value.and_then(|value| encode(&value)) {
                Some(value) => headers.insert(name, value),
                None => headers.remove(name),
            };
        }
    }
}

/// A client's `Mcp-Param-*` headers, which are passed on unless they are made anew.
pub(crate) fn params(headers: &HeaderMap) -> HeaderMap {
    let all = headers.iter().filter(|(name, _)| name.as_str().starts_with(PARAM));
    all.map(|(name, value)| (name.clone(), value.clone())).collect()
}

fn scalar(json: &str) -> Option<String> {
    match json.as_bytes().first()? {
        b'"' => serde_json::from_str(json).ok(),
        b'n' | b'[' | b'{' => None,
        _ => Some(json.strip_suffix(".0").unwrap_or(json).into()),
    }
}

fn wrapped(text: &str) -> Option<&str> {
    text.strip_prefix(WRAPPER.0)?.strip_suffix(WRAPPER.1)
}

fn encode(text: &str) -> Option<HeaderValue> {
    let plain = text.bytes().all(|byte| (b' '..=b'~').contains(&byte)) && text.trim() == text;
    match plain && wrapped(text).is_none() {
        true => text.parse().ok(),
        false => format!("{}{}{}", WRAPPER.0, STANDARD.encode(text), WRAPPER.1).parse().ok(),
    }
}

fn decode(value: &HeaderValue) -> Option<String> {
    let text = value.to_str().ok()?;
    wrapped(text).map_or(Some(text.into()), |inner| String::from_utf8(STANDARD.decode(inner).ok()?).ok())
}

/// The media type, without its parameters and in lower case.
pub(crate) fn media_type(headers: &HeaderMap) -> String {
    let value = headers.get(http::header::CONTENT_TYPE).and_then(|value| value.to_str().ok());
    value.and_then(|value| value.split(';').next()).unwrap_or_default().trim().to_ascii_lowercase()
}
