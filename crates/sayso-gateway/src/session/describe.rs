//! A client's request as the action that sayso is asked about.

use sayso::ActionRequest;
use sayso::mcp::{self, Offer};
use serde_json::json;

use crate::json::{Object, Quoted, for_action, raw};
use crate::message::{CALL, META, Message, RpcError};

pub(super) const STATE: &str = "requestState";
pub(super) const RESPONSES: &str = "inputResponses";
/// The members in which the rounds of one call differ.
pub(super) const ROUNDS: [&str; 2] = [STATE, RESPONSES];

pub(super) fn offer(action: &str, kind: &str, server: &str, name: &str) -> Offer {
    Offer {
        action: action.into(),
        kind: kind.into(),
        id: format!("{server}/{name}"),
        definition_digest: None,
    }
}

/// An action on a resource, named as a request for it would be. `None` if that would be refused.
pub(super) fn resource_offer(action: &str, server: &str, uri: &str) -> Option<Offer> {
    Some(offer(action, mcp::RESOURCE, server, &plain_uri(uri).ok()?))
}

/// Everything in `params` that is not in `left_out` is bound to the action, but for `_meta` and
/// `task`, which say how to run it and differ between repeats.
pub(super) fn describe(
    server: &str,
    message: &Message,
    left_out: &[&str],
) -> Result<ActionRequest, RpcError> {
    let mut rest = message.params.clone();
    rest.0.retain(|(key, _)| ![META, "task"].contains(&key.as_str()) && !left_out.contains(&key.as_str()));
    let text = |object: &Object, key: &str| {
        object.get::<String>(key).ok_or_else(|| RpcError::params(format!("`{key}` must be a string")))
    };
    let uri = |object: &Object| plain_uri(&text(object, "uri")?);
    let (action, kind, name) = match message.method.as_str() {
        CALL => (mcp::INVOKE, mcp::TOOL, text(&rest, "name")?),
        "prompts/get" => ("get", mcp::PROMPT, text(&rest, "name")?),
        "resources/read" => ("read", mcp::RESOURCE, uri(&rest)?),
        "resources/subscribe" => ("subscribe", mcp::RESOURCE, uri(&rest)?),
        "completion/complete" => match rest.get::<Object>("ref").unwrap_or_default() {
            named if text(&named, "type")? == "ref/prompt" => {
                ("complete", mcp::PROMPT, text(&named, "name")?)
            }
            named => ("complete", mcp::RESOURCE, uri(&named)?),
        },
        method => ("call", mcp::METHOD, method.into()),
    };
    let input = match message.method.as_str() {
        CALL | "prompts/get" => {
            rest.remove("name");
            rest.remove("arguments").filter(|given| given.get() != "null").unwrap_or_else(|| raw(&json!({})))
        }
        _ => raw(&std::mem::take(&mut rest)),
    };
    if !input.get().starts_with('{') {
        return Err(RpcError::params("`arguments` must be an object"));
    }
    let (mut quoted, unreadable) =
        (Quoted::default(), |error| RpcError::params(format!("`params` cannot be read: {error}")));
    let mut request = ActionRequest::new(action, kind, &format!("{server}/{name}"));
    request.input = Some(for_action(&input, &mut quoted).map_err(unreadable)?.into());
    let others =
        (!rest.0.is_empty()).then(|| for_action(&raw(&rest), &mut quoted)).transpose().map_err(unreadable)?;
    let numbers = (!quoted.numbers.is_empty()).then(|| ("quotedNumbers".to_owned(), json!(quoted.numbers)));
    let context = others.map(|others| ("params".to_owned(), others)).into_iter().chain(numbers);
    request.context = Some(context.collect()).filter(|context: &serde_json::Map<_, _>| !context.is_empty());
    Ok(request)
}

/// A URI in the one spelling that rules are matched against.
///
/// A server would resolve `..`, and so reach what a pattern for the start of the URI does not grant.
fn plain_uri(uri: &str) -> Result<String, RpcError> {
    let mut parts = uri.split('%');
    let mut plain = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let escape =
            part.split_at_checked(2).filter(|(hex, _)| hex.bytes().all(|digit| digit.is_ascii_hexdigit()));
        match escape.and_then(|(hex, rest)| Some((u8::from_str_radix(hex, 16).ok()?, rest))) {
            Some((byte, rest)) if byte.is_ascii_alphanumeric() || b"-._~/\\".contains(&byte) => {
                plain.extend([char::from(byte)].into_iter().chain(rest.chars()));
            }
            Some((byte, rest)) => plain += &format!("%{byte:02X}{rest}"),
            None => plain += &format!("%{part}"),
        }
    }
    let has_step = plain.split(['/', '\\', '?', '#', ':']).any(|segment| matches!(segment, "." | ".."));
    if has_step || plain.contains(char::is_control) || plain.trim() != plain {
        return Err(RpcError::params(
            "a URI cannot hold a `.` or `..` segment, a control character or outer space",
        ));
    }
    let scheme = plain.find(':').and_then(|end| plain.get_mut(..end));
    scheme.into_iter().for_each(str::make_ascii_lowercase);
    Ok(plain)
}
