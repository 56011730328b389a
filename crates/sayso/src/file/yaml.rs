//! YAML and JSON: reading them strictly, and finding where a value was written.

use std::collections::HashMap;

use sayso_policy::{Problem, Span};
use serde::de::DeserializeOwned;
use serde_saphyr::granit_parser::{self, Event, Parser};
use serde_saphyr::{Error, MessageFormatter, UserMessageFormatter};

use super::{Text, json};
use crate::limits;

pub(super) fn parse<T: DeserializeOwned>(file: &Text) -> Result<T, Problem> {
    let parsed = parse_as_written(file)?;
    super::slips::find(file).map_or(Ok(parsed), Err)
}

pub(super) fn parse_as_written<T: DeserializeOwned>(file: &Text) -> Result<T, Problem> {
    // Aliases can multiply a small file, so the budget follows its size: a plain file always fits.
    let nodes = file.text.len() + limits::ALIASED_NODES;
    let options = serde_saphyr::options! {
        budget: serde_saphyr::budget! {
            max_events: 2 * nodes,
            max_nodes: nodes,
            max_total_scalar_bytes: file.text.len() + limits::ALIASED_BYTES,
            enforce_alias_anchor_ratio: false,
        },
        // `no` is Norway, `007` and `2024_01` are ids, and `!has(x)` is not a tag to be dropped.
        allow_numeric_underscores: false,
        strict_booleans: true,
        leading_zero_numbers_as_strings: true,
        reject_unsupported_tags: true,
        with_snippet: false,
    };
    serde_saphyr::from_str_with_options(&file.text, options).map_err(|error| {
        let span = error.location().map(|at| Span {
            file: file.name.clone(),
            line: at.line() as usize,
            column: at.column() as usize,
            length: at.span().len() as usize,
        });
        describe(error.original_error(), file, span.as_ref()).at(span.unwrap_or_else(|| file.line(1)))
    })
}

pub(super) fn span_at(file: &Text, at: &granit_parser::Span) -> Span {
    Span { file: file.name.clone(), line: at.start.line(), column: at.start.col() + 1, length: at.len() }
}

fn describe(error: &Error, file: &Text, span: Option<&Span>) -> Problem {
    let written = span.and_then(|span| file.text.lines().nth(span.line.checked_sub(1)?)).unwrap_or_default();
    match error {
        Error::SerdeUnknownField { field, expected, .. } => {
            Problem::unknown("key", field, expected.iter().copied())
        }
        Error::SerdeUnknownVariant { variant, expected, .. } => {
            Problem::unknown("value", variant, expected.iter().copied())
        }
        Error::SerdeMissingField { field, .. } => Problem::new(format!("the key `{field}` is missing")),
        Error::DuplicateMappingKey { key, .. } => {
            Problem::new(format!("the key `{}` is repeated", key.as_deref().unwrap_or_default()))
                .help("only one of them could count; join them into one")
        }
        _ => {
            let problem = Problem::new(UserMessageFormatter.format_message(error));
            match [": !", ": *", "- !", "- *", ": &", ": @"].iter().any(|start| written.contains(start)) {
                true => problem.help("put quotes around a value that starts with `!`, `*`, `&` or `@`"),
                false => problem,
            }
        }
    }
}

/// Where each path's value stands: the value if it is a scalar on its key's line, and else its key.
/// A path that leads nowhere gets the place of as much of it as exists.
pub(super) fn locate(file: &Text, paths: &[Vec<String>]) -> Vec<Span> {
    let is_in_long_list =
        |path: &Vec<String>| path.first().is_none_or(|key| json::LONG_LISTS.contains(&&**key));
    let outline =
        (!paths.is_empty() && !paths.iter().any(is_in_long_list)).then(|| json::outline(file)).flatten();
    let file = outline.as_ref().unwrap_or(file);
    let prefixes = paths.iter().flat_map(|path| (1..=path.len()).filter_map(|length| path.get(..length)));
    let mut found: HashMap<&[String], Option<Span>> = prefixes.map(|prefix| (prefix, None)).collect();
    // For each open collection: the next index of a list, or `None` for a mapping.
    let (mut open, mut path, mut key_line): (Vec<Option<usize>>, Vec<String>, _) =
        (Vec::new(), Vec::new(), None);
    let events = Parser::new_from_str(&file.text).map_while(Result::ok).take_while(|_| !paths.is_empty());
    for (event, at) in events {
        let opens = matches!(event, Event::MappingStart { .. } | Event::SequenceStart { .. });
        if matches!(event, Event::MappingEnd { .. } | Event::SequenceEnd { .. }) {
            open.pop();
            path.truncate(open.len().saturating_sub(1));
        } else if event.is_node() || event.is_alias() {
            let is_key = path.len() < open.len() && open.last() == Some(&None);
            match open.last_mut() {
                Some(Some(next)) => path.push(std::mem::replace(next, *next + 1).to_string()),
                Some(None) if is_key => {
                    path.push(event.scalar().map(|(key, _)| key.into()).unwrap_or_default())
                }
                _ => {}
            }
            let on_key_line = !opens && key_line == Some(at.start.line()) && at.end.line() == at.start.line();
            if let Some(place) = found.get_mut(path.as_slice()).filter(|place| place.is_none() || on_key_line)
            {
                *place = Some(span_at(file, &at));
            }
            key_line = is_key.then(|| at.start.line());
            if opens {
                open.push(matches!(event, Event::SequenceStart { .. }).then_some(0));
            } else if !is_key {
                path.pop();
            }
        }
    }
    let nearest = |path: &Vec<String>| {
        (1..=path.len()).rev().find_map(|length| found.get(path.get(..length)?)?.clone())
    };
    paths.iter().map(|path| nearest(path).unwrap_or_else(|| file.line(1))).collect()
}

/// Gives a span to each problem that has only a path.
pub(super) fn place(file: &Text, problems: &mut [Problem]) {
    let mut unplaced: Vec<_> = problems.iter_mut().filter(|problem| problem.span.is_none()).collect();
    let spans = locate(file, &unplaced.iter().map(|problem| problem.path.clone()).collect::<Vec<_>>());
    unplaced.iter_mut().zip(spans).for_each(|(problem, span)| problem.span = Some(span));
}
