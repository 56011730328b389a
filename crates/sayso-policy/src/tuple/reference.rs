//! Objects and subjects, and how they are written: `document:plan`, `user:*`, `group:ops#member`.

use std::fmt::{self, Write};
use std::str::FromStr;

use compact_str::CompactString;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Problem, limits};

/// One object: a type and an id.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
#[schemars(with = "String")]
pub struct ObjectRef {
    pub(crate) kind: CompactString,
    pub(crate) id: CompactString,
}

impl ObjectRef {
    /// The id is taken as it is: any text, with no escapes and no wildcard.
    pub fn new(kind: &str, id: &str) -> Result<Self, Problem> {
        check_name("type", kind)?;
        check_id(id)?;
        Ok(Self { kind: kind.into(), id: id.into() })
    }

    /// Reads `type:id` as a request names it: escapes are resolved, but none is needed, and `*` is an id.
    pub fn requested(text: &str) -> Result<Self, Problem> {
        let (kind, id) = split_type(text)?;
        Self::new(kind, &unescape(id))
    }

    /// The type.
    pub fn kind(&self) -> &str {
        &self.kind
    }

    /// The id, with escapes resolved.
    pub fn id(&self) -> &str {
        &self.id
    }
}

/// Whom a tuple names.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
#[schemars(with = "String")]
pub enum SubjectRef {
    /// `user:maria`
    Object(ObjectRef),
    /// `user:*`: every object of this type.
    Wildcard(CompactString),
    /// `group:finance#member`: whoever holds this relation on this object.
    Userset(ObjectRef, CompactString),
}

impl SubjectRef {
    /// The type.
    pub fn kind(&self) -> &str {
        match self {
            Self::Object(object) | Self::Userset(object, _) => &object.kind,
            Self::Wildcard(kind) => kind,
        }
    }

    /// The object named, which a wildcard lacks.
    pub fn object(&self) -> Option<&ObjectRef> {
        match self {
            Self::Object(object) | Self::Userset(object, _) => Some(object),
            Self::Wildcard(_) => None,
        }
    }
}

impl From<ObjectRef> for SubjectRef {
    fn from(object: ObjectRef) -> Self {
        Self::Object(object)
    }
}

/// Checks a type, relation or condition name.
pub(crate) fn check_name(what: &str, name: &str) -> Result<(), Problem> {
    if name.is_empty() {
        return Err(Problem::new(format!("the {what} is empty")));
    }
    if name.len() > limits::NAME_BYTES {
        return Err(Problem::new(format!("a {what} is longer than {} bytes", limits::NAME_BYTES)));
    }
    match name.chars().find(|&c| c == '@' || c != '%' && is_reserved(c)) {
        Some(c) => Err(Problem::new(format!("the {what} `{name}` holds {c:?}"))),
        None => Ok(()),
    }
}

pub(crate) fn check_id(id: &str) -> Result<(), Problem> {
    match id.len() {
        0 => Err(Problem::new("the id is empty")),
        1..=limits::ID_BYTES => Ok(()),
        _ => Err(Problem::new(format!("an id is longer than {} bytes", limits::ID_BYTES))),
    }
}

fn split_type(text: &str) -> Result<(&str, &str), Problem> {
    text.split_once(':')
        .ok_or_else(|| Problem::new(format!("`{text}` has no type")).help("write it as `type:id`"))
}

/// Characters that an id's text form escapes.
#[inline]
fn is_reserved(c: char) -> bool {
    match c {
        '!'..='~' => matches!(c, ':' | '#' | '*' | '%'),
        // These come along unseen when an id is copied from a page, and a ban on that id would ban nobody.
        '\u{ad}'
        | '\u{200b}'
        | '\u{200e}'
        | '\u{200f}'
        | '\u{202a}'..='\u{202e}'
        | '\u{2060}'
        | '\u{feff}' => true,
        _ => c.is_whitespace() || c.is_control(),
    }
}

/// Resolves the escapes of reserved characters and of `/`. Any other `%` stays as it is, so that
/// `a%40b` and `a@b`, two ids to OpenFGA, are two ids here.
fn unescape(text: &str) -> CompactString {
    let (mut id, mut rest) = (CompactString::default(), text);
    while let Some((before, after)) = rest.split_once('%') {
        id.push_str(before);
        let (c, after) = escaped_char(after).unwrap_or(('%', after));
        id.push(c);
        rest = after;
    }
    id.push_str(rest);
    id
}

/// The reserved character spelled at the start of `text`, which follows a `%`, and what is left.
fn escaped_char(mut text: &str) -> Option<(char, &str)> {
    let mut bytes = Vec::new();
    while bytes.len() < 4 {
        let (hex, rest) = text.split_at_checked(2).filter(|(hex, _)| !hex.starts_with('+'))?;
        bytes.push(u8::from_str_radix(hex, 16).ok()?);
        if let Ok(decoded) = str::from_utf8(&bytes) {
            return decoded.chars().next().filter(|&c| c == '/' || is_reserved(c)).map(|c| (c, rest));
        }
        text = rest.strip_prefix('%')?;
    }
    None
}

impl FromStr for ObjectRef {
    type Err = Problem;

    fn from_str(text: &str) -> Result<Self, Problem> {
        let (kind, id) = split_type(text)?;
        if id == "*" {
            return Err(Problem::new(format!("`{text}` is a wildcard, where one object is needed")));
        }
        if let Some(c) = id.chars().find(|&c| is_reserved(c) && c != '%' && c != '*') {
            let escape = Escaped(c.encode_utf8(&mut [0; 4])).to_string();
            return Err(Problem::new(format!("the id in `{text}` holds {c:?}"))
                .help(format!("if it is part of the id, write it as `{escape}`")));
        }
        Self::new(kind, &unescape(id))
    }
}

impl FromStr for SubjectRef {
    type Err = Problem;

    fn from_str(text: &str) -> Result<Self, Problem> {
        if let Some((object, relation)) = text.split_once('#') {
            check_name("relation", relation)?;
            return Ok(Self::Userset(object.parse()?, relation.into()));
        }
        match text.split_once(':') {
            Some((kind, "*")) => check_name("type", kind).map(|()| Self::Wildcard(kind.into())),
            _ => text.parse().map(Self::Object),
        }
    }
}

struct Escaped<'a>(&'a str);

impl fmt::Display for Escaped<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Inside a longer id `*` means nothing to the parser, and `permission:docs.*` reads better.
        let needs_escape = |c| is_reserved(c) && (c != '*' || self.0 == "*");
        if !self.0.contains(needs_escape) {
            return f.write_str(self.0);
        }
        self.0.chars().try_for_each(|c| match needs_escape(c) {
            true => c.encode_utf8(&mut [0; 4]).bytes().try_for_each(|byte| write!(f, "%{byte:02X}")),
            false => f.write_char(c),
        })
    }
}

impl fmt::Display for ObjectRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.kind, Escaped(&self.id))
    }
}

impl fmt::Display for SubjectRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Object(object) => object.fmt(f),
            Self::Wildcard(kind) => write!(f, "{kind}:*"),
            Self::Userset(object, relation) => write!(f, "{object}#{relation}"),
        }
    }
}

macro_rules! as_text {
    ($($name:ty),*) => {$(
        impl TryFrom<String> for $name {
            type Error = Problem;

            fn try_from(text: String) -> Result<Self, Problem> {
                text.parse()
            }
        }

        impl From<$name> for String {
            fn from(value: $name) -> Self {
                value.to_string()
            }
        }
    )*};
}

as_text!(ObjectRef, SubjectRef);
