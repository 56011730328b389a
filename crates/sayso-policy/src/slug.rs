//! Permission and capability names, and the canonical form that types and actions compare in.

use std::borrow::Cow;
use std::fmt;
use std::ops::Deref;
use std::str::FromStr;

use compact_str::CompactString;
use regex_syntax::ast::{self, Ast, ClassSetItem};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Problem, limits};

/// `name` in lower case, with `:` and `-` read as `.`.
pub fn canonical(name: &str) -> Cow<'_, str> {
    if name.bytes().all(is_plain) {
        Cow::Borrowed(name)
    } else {
        Cow::Owned(name.to_lowercase().replace([':', '-'], "."))
    }
}

/// A regular expression for canonical names that ignores case, and reads `:` and `-` as `.`.
/// One that does not parse is left as it is, for its compiler to report.
pub(crate) fn canonical_pattern(source: &str) -> String {
    let tree = ast::parse::Parser::new().parse(source).ok();
    let Some(separators) = tree.and_then(|tree| ast::visit(&tree, Separators(Vec::new())).ok()) else {
        return source.into();
    };
    let mut pattern = source.to_owned();
    for span in separators.into_iter().rev() {
        pattern.replace_range(span.start.offset..span.end.offset, r"\.");
    }
    format!("(?i){pattern}")
}

/// Collects the places where a regular expression spells a literal `:` or `-`, in order.
struct Separators(Vec<ast::Span>);

impl Separators {
    fn note(&mut self, literal: &ast::Literal) {
        self.0.extend(matches!(literal.c, ':' | '-').then_some(literal.span));
    }
}

impl ast::Visitor for Separators {
    type Output = Vec<ast::Span>;
    type Err = ();

    fn visit_pre(&mut self, node: &Ast) -> Result<(), ()> {
        if let Ast::Literal(literal) = node {
            self.note(literal);
        }
        Ok(())
    }

    fn visit_class_set_item_pre(&mut self, item: &ClassSetItem) -> Result<(), ()> {
        if let ClassSetItem::Literal(literal) = item {
            self.note(literal);
        }
        Ok(())
    }

    fn finish(self) -> Result<Self::Output, ()> {
        Ok(self.0)
    }
}

fn is_plain(byte: u8) -> bool {
    matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_' | b'.' | b'/')
}

/// Whether a canonical name is one definite thing: no wildcard, space or empty segment.
///
/// Only such a name is granted by a pattern or a policy. Otherwise `delete ` would pass a grant
/// of every action and miss a deny of `delete`.
pub(crate) fn is_definite(name: &str) -> bool {
    name.len() <= limits::NAME_BYTES && name.split('.').all(is_word)
}

fn is_word(segment: &str) -> bool {
    // JavaScript trims U+FEFF as a space.
    let is_blank = |c: char| c.is_whitespace() || c.is_control() || c == '\u{feff}';
    !segment.is_empty() && !segment.contains(|c| c == '*' || is_blank(c))
}

/// A permission or capability, such as `invoices.read`, in canonical form.
///
/// A segment `*` stands for one segment, and a last segment `**` for one or more.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
pub struct Slug(#[schemars(with = "String")] CompactString);

impl Slug {
    /// The canonical spelling.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Whether this grants `name`, which is put in canonical form first.
    pub fn covers(&self, name: &str) -> bool {
        let name = canonical(name);
        is_definite(&name) && self.covers_segments(name.split('.'))
    }

    /// Whether this grants all that `other` does, wildcards included.
    pub fn includes(&self, other: &Self) -> bool {
        let mut theirs = other.0.split('.');
        for segment in self.0.split('.') {
            match theirs.next() {
                Some(_) if segment == "**" => return true,
                Some(next) if segment == next || segment == "*" && next != "**" => {}
                _ => return false,
            }
        }
        theirs.next().is_none()
    }

    pub(crate) fn covers_segments<'a>(&self, mut wanted: impl Iterator<Item = &'a str>) -> bool {
        for segment in self.0.split('.') {
            match wanted.next() {
                Some(_) if segment == "**" => return true,
                Some(next) if segment == "*" || segment == next => {}
                _ => return false,
            }
        }
        wanted.next().is_none()
    }
}

impl FromStr for Slug {
    type Err = Problem;

    fn from_str(text: &str) -> Result<Self, Problem> {
        if text.len() > limits::NAME_BYTES {
            return Err(Problem::new(format!("a permission is longer than {} bytes", limits::NAME_BYTES)));
        }
        let name = canonical(text);
        let mut segments = name.split('.').rev();
        let last_fits = segments.next().is_some_and(|last| is_word(last) || last == "*" || last == "**");
        if last_fits && segments.all(|segment| is_word(segment) || segment == "*") {
            return Ok(Self(name.into()));
        }
        Err(Problem::new(format!("`{text}` is not a permission name"))
            .help("join words with dots and no spaces; `*` is one whole word, and `**` comes last"))
    }
}

impl TryFrom<String> for Slug {
    type Error = Problem;

    fn try_from(text: String) -> Result<Self, Problem> {
        text.parse()
    }
}

impl From<Slug> for String {
    fn from(slug: Slug) -> Self {
        slug.0.into()
    }
}

impl fmt::Display for Slug {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// An agent's capability. It is matched in canonical form, and written back as it was granted.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
#[schemars(with = "Slug")]
pub struct Capability {
    slug: Slug,
    spelling: CompactString,
}

impl Capability {
    /// The canonical form.
    pub fn slug(&self) -> &Slug {
        &self.slug
    }

    /// As it was granted, such as `tool:search_web`.
    pub fn spelling(&self) -> &str {
        &self.spelling
    }
}

impl Deref for Capability {
    type Target = Slug;

    fn deref(&self) -> &Slug {
        &self.slug
    }
}

impl FromStr for Capability {
    type Err = Problem;

    fn from_str(text: &str) -> Result<Self, Problem> {
        Ok(Self { slug: text.parse()?, spelling: text.into() })
    }
}

impl TryFrom<String> for Capability {
    type Error = Problem;

    fn try_from(text: String) -> Result<Self, Problem> {
        text.parse()
    }
}

impl From<Capability> for String {
    fn from(capability: Capability) -> Self {
        capability.spelling.into()
    }
}

impl fmt::Display for Capability {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.slug.fmt(f)
    }
}
