//! What is valid YAML, and is read as something other than its author meant.

use sayso_policy::Problem;
use serde_json::Value;
use serde_saphyr::granit_parser::{Event, Parser, ScalarStyle};

use super::{Text, yaml};

/// A collection that is being read.
#[derive(Default)]
struct Open {
    has_merge: bool,
    /// It is the `value` of a comparison, which is the one list whose items may have any type.
    is_value: bool,
    has_bare_text: bool,
    has_number: bool,
}

/// The first of them, in a file that parses.
pub(super) fn find(file: &Text) -> Option<Problem> {
    if !["!", "<<", "value"].iter().any(|sign| file.text.contains(sign)) {
        return None;
    }
    let (mut open, mut follows_value) = (Vec::<Open>::new(), false);
    for (event, at) in Parser::new_from_str(&file.text).map_while(Result::ok) {
        let slip =
            |message: &str, help: &str| Some(Problem::new(message).help(help).at(yaml::span_at(file, &at)));
        if event.tag().is_some_and(|tag| tag.to_string() == "!") {
            return slip(
                "YAML drops the `!` before this value",
                "put quotes around the whole value, with its `!`",
            );
        }
        let bare = event
            .scalar()
            .filter(|(_, style)| matches!(style, ScalarStyle::Plain { .. }))
            .map(|(text, _)| text);
        match (bare, open.last_mut()) {
            (Some("<<"), Some(mapping)) if !mapping.has_merge => mapping.has_merge = true,
            (Some("<<"), Some(_)) => {
                return slip(
                    "the key `<<` is repeated",
                    "only one of them could count for a key that both have",
                );
            }
            (Some(item), Some(list)) if list.is_value => {
                let read = yaml::parse_as_written(&file.with(item.into())).unwrap_or(Value::Null);
                list.has_bare_text |= read.is_string();
                list.has_number |= read.is_number();
                if list.has_bare_text && list.has_number {
                    return slip(
                        "the list mixes words with numbers, and a number equals no text",
                        "put quotes around each item that is text",
                    );
                }
            }
            _ => {}
        }
        match &event {
            Event::MappingStart { .. } => open.push(Open::default()),
            Event::SequenceStart { .. } => open.push(Open { is_value: follows_value, ..Open::default() }),
            Event::MappingEnd { .. } | Event::SequenceEnd { .. } => _ = open.pop(),
            _ => {}
        }
        if event.is_node() || event.is_alias() {
            follows_value = event.scalar().is_some_and(|(key, _)| key == "value");
        }
    }
    None
}
