//! Cuts text into words, marks and line ends. Keywords are left to the parser, since most are names too.

use std::fmt;
use std::sync::Arc;

use super::names::starts_name;
use super::report::quote;
use crate::Span;

const BLANKS: [char; 3] = [' ', '\t', '\u{c}'];
const MARKS: [char; 12] = [':', ',', '#', '*', '[', ']', '(', ')', '{', '}', '<', '>'];

/// A position in a text. Copy it to look ahead.
#[derive(Clone, Copy)]
pub(super) struct Lexer<'a> {
    file: &'a Arc<str>,
    rest: &'a str,
    line: usize,
    column: usize,
}

#[derive(Clone, Copy)]
pub(super) struct Token<'a> {
    pub(super) kind: Kind,
    pub(super) text: &'a str,
    /// Whether it touches the token before it.
    pub(super) joined: bool,
    start: Lexer<'a>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    /// Any run of other characters, so that a bad name is reported whole.
    Word,
    Mark,
    LineEnd,
    FileEnd,
}

impl<'a> Lexer<'a> {
    pub(super) fn new(file: &'a Arc<str>, text: &'a str) -> Self {
        Self { file, rest: text, line: 1, column: 1 }
    }

    pub(super) fn token(&mut self) -> Token<'a> {
        let before = *self;
        while self.rest.starts_with(BLANKS) {
            self.character();
        }
        let joined = self.column > 1 && self.column == before.column;
        if self.rest.starts_with("//") || (self.rest.starts_with('#') && !joined) {
            self.skip_comment();
        }

        let start = *self;
        let kind = match self.character() {
            // What is missing from a line belongs after its last token, not after its comment.
            None => return Token { kind: Kind::FileEnd, text: "", joined, start: before },
            Some('\n') => return Token { kind: Kind::LineEnd, text: "", joined, start: before },
            Some(c) if MARKS.contains(&c) => Kind::Mark,
            Some(_) => {
                while self.rest.starts_with(is_in_word) && !self.rest.starts_with("//") {
                    self.character();
                }
                Kind::Word
            }
        };
        let text = start.rest.get(..start.rest.len() - self.rest.len()).unwrap_or_default();
        Token { kind, text, joined, start }
    }

    /// The next character, with every style of line end given as `\n`.
    pub(super) fn character(&mut self) -> Option<char> {
        let mut characters = self.rest.chars();
        let c = characters.next()?;
        self.rest = self.rest.strip_prefix("\r\n").unwrap_or(characters.as_str());
        if matches!(c, '\r' | '\n') {
            self.line += 1;
            self.column = 1;
            return Some('\n');
        }
        self.column += 1;
        Some(c)
    }

    /// Only a line feed ends a comment, in OpenFGA and in CEL.
    pub(super) fn skip_comment(&mut self) {
        self.rest = self.rest.trim_start_matches(|c| c != '\n');
    }

    /// Whether a declaration starts here. No list, parameter list or CEL expression has a line that
    /// looks like one, so this is where an unclosed bracket is taken to end.
    pub(super) fn at_declaration(mut self) -> bool {
        if !matches!(self.token().text, "condition" | "define" | "extend" | "type") {
            return false;
        }
        let next = self.token().text;
        starts_name(next)
            && next != "with"
            && next.split(|c: char| !c.is_alphanumeric() && c != '_').next() != Some("in")
    }

    pub(super) fn starts_line(&self) -> bool {
        self.column == 1
    }

    pub(super) fn rest(&self) -> &'a str {
        self.rest
    }

    pub(super) fn span(&self, length: usize) -> Span {
        Span { file: Arc::clone(self.file), line: self.line, column: self.column, length }
    }
}

fn is_in_word(c: char) -> bool {
    !(BLANKS.contains(&c) || MARKS.contains(&c) || matches!(c, '\r' | '\n'))
}

impl Token<'_> {
    pub(super) fn span(&self) -> Span {
        self.start.span(self.text.chars().count())
    }

    pub(super) fn ends_line(&self) -> bool {
        matches!(self.kind, Kind::LineEnd | Kind::FileEnd)
    }
}

impl fmt::Display for Token<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.kind {
            Kind::Word | Kind::Mark => f.write_str(&quote(self.text)),
            Kind::LineEnd => f.write_str("the end of the line"),
            Kind::FileEnd => f.write_str("the end of the file"),
        }
    }
}
