//! Text that others wrote. Markup in it stays text, nothing in it is hidden, and none of it is cut.

use maud::{Markup, html};
use sayso::{is_invisible, visible};
use serde_json::Value;

/// A larger value is shown without indents or colours, which would make it many times larger.
const PRETTY_BYTES: usize = 32 << 10;

/// Isolated, so that right-to-left letters do not move the words around them.
pub(super) fn text(text: &str) -> Markup {
    html! { bdi { (marked(text)) } }
}

/// What an agent wrote, set apart as such.
pub(super) fn said(words: &str) -> Markup {
    html! { bdi.said { (marked(words)) } }
}

pub(super) fn code(text: &str) -> Markup {
    html! { code { bdi { (marked(text)) } } }
}

/// Each run of invisible characters as its escapes, highlighted. A line also ends where it says `\n`.
pub(super) fn marked(text: &str) -> Markup {
    let mut rest = text;
    let class = |c| (is_invisible(c), matches!(c, '\n' | '\r' | '\t'));
    let runs = std::iter::from_fn(|| {
        let first = class(rest.chars().next()?);
        let run;
        (run, rest) = rest.split_at(rest.find(|c| class(c) != first).unwrap_or(rest.len()));
        Some((run, first))
    });
    html! {
        @for (run, (hidden, is_layout)) in runs {
            @if !hidden {
                (run)
            } @else if is_layout {
                span.escape { (run.escape_default().to_string()) }
                @if run.contains('\n') { "\n" }
            } @else {
                mark { (visible(run)) }
            }
        }
    }
}

/// One of sayso's own messages, in which backticks surround names.
pub(super) fn prose(message: &str) -> Markup {
    html! { @for (at, part) in message.split('`').enumerate() { @if at % 2 == 1 { (code(part)) } @else { (marked(part)) } } }
}

/// As [`prose`], with a capital and a full stop.
pub(super) fn sentence(message: &str) -> Markup {
    let (mut rest, stop) = (message.chars(), if message.ends_with(['.', '?', '!']) { "" } else { "." });
    prose(&format!(
        "{}{}{stop}",
        rest.next().map(|first| first.to_uppercase().to_string()).unwrap_or_default(),
        rest.as_str()
    ))
}

/// The whole of a value.
pub(super) fn json(value: &Value) -> Markup {
    let compact = value.to_string();
    html! { div.json { @if compact.len() > PRETTY_BYTES { bdo dir="ltr" { (marked(&compact)) } } @else { (pretty(value)) } } }
}

/// Each member is a block of its own, so that no line break in a string can pass for another member.
fn pretty(value: &Value) -> Markup {
    let quoted =
        |text: &str| html! { "\"" bdi { (marked(&text.replace('\\', "\\\\").replace('"', "\\\""))) } "\"" };
    let comma = |at: usize, of: usize| if at + 1 < of { "," } else { "" };
    html! {
        @match value {
            Value::String(text) => span.string { (quoted(text)) },
            Value::Array(items) if !items.is_empty() => {
                "[" @for (at, item) in items.iter().enumerate() { div { (pretty(item)) (comma(at, items.len())) } } "]"
            },
            Value::Object(members) if !members.is_empty() => {
                "{"
                @for (at, (key, item)) in members.iter().enumerate() {
                    div { span.key { (quoted(key)) } ": " (pretty(item)) (comma(at, members.len())) }
                }
                "}"
            },
            other => span.literal { (other.to_string()) },
        }
    }
}
