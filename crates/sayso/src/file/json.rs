//! The long lists of a file that is JSON, which a JSON parser reads many times as fast as YAML's.
//!
//! Whatever it refuses is left to YAML's parser, which may allow it, and else says best what is wrong.

use sayso_policy::json;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

use super::text::{Text, lines_in};
use super::written::Written;
use crate::Objects;

pub(super) const LONG_LISTS: [&str; 4] = ["tuples", "agents", "users", "resources"];

#[derive(Deserialize)]
struct Lists<'a> {
    #[serde(borrow)]
    tuples: Option<&'a RawValue>,
    agents: Option<&'a RawValue>,
    users: Option<&'a RawValue>,
    resources: Option<&'a RawValue>,
}

pub(super) fn parse<T: DeserializeOwned>(text: &str) -> Option<T> {
    let mut reader = serde_json::Deserializer::from_str(text);
    let value = T::deserialize(Objects(&mut reader)).ok()?;
    reader.end().and(json::check_literals(text.as_bytes())).ok().map(|()| value)
}

fn lists(file: &Text) -> Option<Lists<'_>> {
    serde_json::from_str(&file.text).ok().filter(|_| file.text.trim_start().starts_with('{'))
}

/// The policy file with spaces in place of its long lists' items, and all else where it was.
pub(super) fn outline(file: &Text) -> Option<Text> {
    let Lists { tuples, agents, users, resources } = lists(file)?;
    let mut lists =
        Vec::from_iter([tuples, agents, users, resources].into_iter().flatten().map(RawValue::get));
    lists.sort_unstable_by_key(|list| list.as_ptr());
    let (mut text, mut done) = (String::new(), 0);
    for list in lists {
        let items = list.strip_prefix('[')?.strip_suffix(']')?;
        let start = offset(items, &file.text);
        text.push_str(file.text.get(done..start)?);
        let last_line = items.rsplit('\n').next().unwrap_or_default();
        text.extend(["\n".repeat(lines_in(items)), " ".repeat(last_line.chars().count())]);
        done = start + items.len();
    }
    text.push_str(file.text.get(done..)?);
    Some(file.with(text))
}

/// A policy file, if it is JSON and has no fault.
pub(super) fn policy(file: &Text) -> Option<Written> {
    fn items<T: DeserializeOwned>(list: Option<&RawValue>) -> Option<Vec<T>> {
        list.map_or(Some(Vec::new()), |list| parse(list.get()))
    }
    let rest = super::yaml::parse(&outline(file)?).ok()?;
    let Lists { tuples, agents, users, resources } = lists(file)?;
    let (tuples, agents, users, resources) =
        (items(tuples)?, items(agents)?, items(users)?, items(resources)?);
    Some(Written { tuples, agents, users, resources, ..rest })
}

/// The items of a file that is one list, each with its line.
pub(super) fn items(file: &Text) -> Option<impl Iterator<Item = (usize, &str)>> {
    let (items, mut line, mut done): (Vec<&RawValue>, _, _) = (serde_json::from_str(&file.text).ok()?, 1, 0);
    Some(items.into_iter().map(RawValue::get).map(move |item| {
        let start = offset(item, &file.text);
        line += file.text.get(std::mem::replace(&mut done, start)..start).map_or(0, lines_in);
        (line, item)
    }))
}

fn offset(part: &str, whole: &str) -> usize {
    part.as_ptr().addr() - whole.as_ptr().addr()
}
