//! Faults in something a person wrote: where, what, and how to mend it.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// A place in a file.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Span {
    /// The file's name, as its author would know it.
    pub file: Arc<str>,
    /// Counted from 1.
    pub line: usize,
    /// In characters, counted from 1.
    pub column: usize,
    /// In characters.
    pub length: usize,
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}:{}", self.file, self.line, self.column)
    }
}

/// One fault in a policy, a model, a tuple or a request.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Problem {
    /// One lower-case line, with the input in backticks.
    pub message: String,
    /// What to do about it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub help: Option<String>,
    /// Where it is, if it came from a file.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub span: Option<Span>,
    /// The keys and list positions that lead to it in a document, outermost first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub path: Vec<String>,
}

impl Problem {
    /// A problem with no place and no help yet.
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), help: None, span: None, path: Vec::new() }
    }

    /// A name that is none of the `known` ones. The help offers the closest, or else lists them.
    pub fn unknown<'a>(what: &str, name: &str, known: impl IntoIterator<Item = &'a str>) -> Self {
        const LISTED: usize = 16;
        let known: Vec<&str> = known.into_iter().collect();
        let problem = Self::new(format!("unknown {what} `{name}`"));
        match closest(name, &known) {
            Some(near) => problem.help(format!("did you mean `{near}`?")),
            None if known.is_empty() || known.len() > LISTED => problem,
            None => problem.help(format!("expected one of `{}`", known.join("`, `"))),
        }
    }

    /// Says how to mend it.
    #[must_use]
    pub fn help(mut self, help: impl Into<String>) -> Self {
        self.help = Some(help.into());
        self
    }

    /// Says where it is.
    #[must_use]
    pub fn at(mut self, span: Span) -> Self {
        self.span = Some(span);
        self
    }

    /// Says under which key or list position it was found. Call it innermost first.
    #[must_use]
    pub fn within(mut self, step: impl ToString) -> Self {
        self.path.insert(0, step.to_string());
        self
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.span {
            Some(span) => write!(f, "{span}: ")?,
            None if !self.path.is_empty() => write!(f, "{}: ", self.path.join("."))?,
            None => {}
        }
        f.write_str(&self.message)?;
        self.help.iter().try_for_each(|help| write!(f, "; {help}"))
    }
}

impl std::error::Error for Problem {}

/// The known name that `name` most likely misspells.
fn closest<'a>(name: &str, known: &[&'a str]) -> Option<&'a str> {
    const LONGEST_COMPARED: usize = 64;
    if name.len() > LONGEST_COMPARED {
        return None;
    }
    let name = name.to_lowercase();
    let distances = known.iter().map(|&known| (strsim::osa_distance(&name, &known.to_lowercase()), known));
    let (distance, near) = distances.min_by_key(|&(distance, _)| distance)?;
    // `aprove` is far from `require_approval` by edits, but most of its letter pairs are in it.
    let shares_a_word =
        |known: &&str| known.split('_').skip(1).any(|word| strsim::sorensen_dice(&name, word) > 0.6);
    (distance <= name.chars().count().div_ceil(3))
        .then_some(near)
        .or_else(|| known.iter().copied().find(shares_a_word))
}
