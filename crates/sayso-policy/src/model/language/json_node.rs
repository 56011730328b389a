//! JSON values that know their place in the file and keep their keys in the order written.

use std::collections::HashSet;
use std::fmt;
use std::sync::Arc;

use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::Source;
use super::names::Role;
use super::report::quote;
use crate::model::syntax::Name;
use crate::{Problem, Span};

/// A file, indexed so that finding a column does not mean counting along a line of any length.
pub(super) struct Document<'a> {
    file: Arc<str>,
    text: &'a str,
    line_starts: Vec<usize>,
    /// The offsets of the bytes that do not start a character.
    continuations: Vec<usize>,
}

/// A value that has not been looked into yet. Its text is a slice of the document's.
#[derive(Clone, Copy)]
pub(super) struct Node<'a> {
    document: &'a Document<'a>,
    text: &'a str,
}

/// One member of an object.
pub(super) struct Entry<'a> {
    pub(super) name: String,
    pub(super) key: Node<'a>,
    pub(super) value: Node<'a>,
}

impl<'a> Document<'a> {
    pub(super) fn new(source: Source<'a>) -> Self {
        let text = source.without_byte_order_mark();
        let line_starts =
            [0].into_iter().chain(text.match_indices('\n').map(|(offset, _)| offset + 1)).collect();
        let continuations = (0..text.len()).filter(|&offset| !text.is_char_boundary(offset)).collect();
        Self { file: source.file.into(), text, line_starts, continuations }
    }

    pub(super) fn root(&self) -> Result<Node<'_>, Problem> {
        let raw = serde_json::from_str::<&RawValue>(self.text).map_err(|error| {
            let line_start =
                self.line_starts.get(error.line().saturating_sub(1)).copied().unwrap_or_default();
            let offset = line_start + error.column().saturating_sub(1);
            let reason = error.to_string().replace("EOF", "end of file");
            let reason = reason.split(" at line ").next().unwrap_or_default();
            Problem::new(format!("malformed json: {reason}")).at(self.span(offset, offset + 1))
        })?;
        Ok(Node { document: self, text: raw.get() })
    }

    fn span(&self, start: usize, end: usize) -> Span {
        let characters = |offset: usize| offset - self.continuations.partition_point(|&byte| byte < offset);
        let line = self.line_starts.partition_point(|&offset| offset <= start);
        let line_start = self.line_starts.get(line.saturating_sub(1)).copied().unwrap_or_default();
        let column = characters(start) - characters(line_start) + 1;
        Span { file: Arc::clone(&self.file), line, column, length: characters(end) - characters(start) }
    }
}

impl<'a> Node<'a> {
    /// The inside of a string, the opening bracket of a container, or the whole of anything else.
    pub(super) fn span(self) -> Span {
        let start = self.text.as_ptr().addr() - self.document.text.as_ptr().addr();
        match self.text.chars().next() {
            Some('"') => self.document.span(start + 1, start + self.text.len() - 1),
            Some('{' | '[') => self.document.span(start, start + 1),
            _ => self.document.span(start, start + self.text.len()),
        }
    }

    pub(super) fn problem(self, message: impl Into<String>) -> Problem {
        Problem::new(message).at(self.span())
    }

    /// The value of a key that this object must have.
    pub(super) fn require(self, key: &str, value: Option<Self>) -> Result<Self, Problem> {
        value.ok_or_else(|| self.problem(format!("missing key `{key}`")))
    }

    /// Protocol Buffers write an unset string as `""`.
    pub(super) fn is_set(&self) -> bool {
        self.text != "\"\""
    }

    pub(super) fn string(self) -> Result<String, Problem> {
        self.decode("a string")
    }

    pub(super) fn name(self, role: Role) -> Result<Name, Problem> {
        role.name(&self.string()?, self.span())
    }

    pub(super) fn items(self) -> Result<Vec<Self>, Problem> {
        Ok(self.decode::<Vec<&RawValue>>("an array")?.into_iter().map(|raw| self.child(raw)).collect())
    }

    pub(super) fn entries(self) -> Result<Vec<Entry<'a>>, Problem> {
        let mut seen = HashSet::new();
        let entry = |(key, value)| {
            let (key, value) = (self.child(key), self.child(value));
            let name = key.string()?;
            if !seen.insert(name.clone()) {
                return Err(key.problem(format!("duplicate key {}", quote(&name))));
            }
            Ok(Entry { name, key, value })
        };
        self.decode::<Members>("an object")?.0.into_iter().map(entry).collect()
    }

    /// The values of `keys`, which are the only keys allowed. As in Protocol Buffers' JSON, each may be
    /// spelt in snake case or camel case, and `null` is the same as leaving it out.
    pub(super) fn fields<const N: usize>(self, keys: [&str; N]) -> Result<[Option<Self>; N], Problem> {
        let mut values = [None; N];
        for Entry { name, key, value } in self.entries()? {
            let Some((_, slot)) = keys.iter().zip(&mut values).find(|(known, _)| spells(&name, known)) else {
                let mut problem = Problem::unknown("key", &name, keys);
                problem.message = format!("unknown key {}", quote(&name));
                return Err(problem.at(key.span()));
            };
            if slot.replace(value).is_some() {
                return Err(key.problem(format!("duplicate key {}", quote(&name))));
            }
        }
        Ok(values.map(|value| value.filter(|value: &Self| value.text != "null")))
    }

    fn decode<T: Deserialize<'a>>(self, what: &str) -> Result<T, Problem> {
        serde_json::from_str(self.text)
            .map_err(|_| self.problem(format!("expected {what}, found {}", quote(self.text))))
    }

    fn child(self, raw: &'a RawValue) -> Self {
        Self { document: self.document, text: raw.get() }
    }
}

fn spells(key: &str, snake_case: &str) -> bool {
    let camel_case = snake_case.split('_').enumerate().flat_map(|(word, text)| {
        text.char_indices()
            .map(move |(place, c)| if word > 0 && place == 0 { c.to_ascii_uppercase() } else { c })
    });
    key == snake_case || key.chars().eq(camel_case)
}

struct Members<'a>(Vec<(&'a RawValue, &'a RawValue)>);

impl<'a> Deserialize<'a> for Members<'a> {
    fn deserialize<D: Deserializer<'a>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self(Vec::new()))
    }
}

impl<'a> Visitor<'a> for Members<'a> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'a>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(member) = map.next_entry()? {
            self.0.push(member);
        }
        Ok(self)
    }
}
