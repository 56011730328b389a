//! Finds where a condition's CEL ends. It knows CEL's strings, comments and braces, and no more.
//!
//! Comments and trailing blanks are dropped. Line breaks and indentation stay, so that a position in
//! the expression still leads to a position in the file.

use super::lexer::Lexer;
use crate::model::syntax::Name;
use crate::{Problem, Span};

/// Reads from just after the brace at `open` to just after its partner.
pub(super) fn braced(lexer: &mut Lexer, open: Span) -> Result<Name, Problem> {
    Scanner { lexer, text: String::new(), problem: None, hash_comments: true }.run(open)
}

/// Reads bare CEL, to the same text that it would give between braces.
pub(super) fn bare(text: &str, span: Span) -> Result<Name, Problem> {
    let closed = format!("{text}\n}}");
    let mut lexer = Lexer::new(&span.file, &closed);
    let scanner = Scanner { lexer: &mut lexer, text: String::new(), problem: None, hash_comments: false };
    match scanner.run(span.clone()) {
        Ok(name) if lexer.rest().is_empty() => Ok(Name { text: name.text, span }),
        Ok(_) => Err(Problem::new("unexpected `}` in the expression").at(span)),
        Err(problem) => Err(problem.at(span)),
    }
}

struct Scanner<'l, 'a> {
    lexer: &'l mut Lexer<'a>,
    text: String,
    /// The first fault. Scanning goes on past it, to leave the lexer after the condition.
    problem: Option<Problem>,
    hash_comments: bool,
}

impl Scanner<'_, '_> {
    fn run(mut self, open: Span) -> Result<Name, Problem> {
        let mut start = None;
        let mut depth = 0_usize;
        let (mut line_is_blank, mut after_blank) = (true, false);
        let mut line = *self.lexer;
        loop {
            let here = *self.lexer;
            let Some(c) = self.lexer.character() else { return Err(self.unclosed(open)) };
            match c {
                '\n' => {
                    self.text.truncate(self.text.trim_end_matches(is_blank).len());
                    self.text.push(c);
                    (line, line_is_blank) = (*self.lexer, true);
                }
                _ if is_blank(c) => self.text.push(c),
                '#' if after_blank && self.hash_comments => self.lexer.skip_comment(),
                '/' if self.lexer.rest().starts_with('/') => self.lexer.skip_comment(),
                '}' if depth == 0 => break,
                _ if line_is_blank && here.at_declaration() => {
                    *self.lexer = line;
                    return Err(self.unclosed(open));
                }
                _ => {
                    line_is_blank = false;
                    start.get_or_insert(here);
                    match c {
                        '"' | '\'' => self.string(c, here),
                        '#' => self.fail("unexpected `#` in the expression", here),
                        _ => self.text.push(c),
                    }
                    depth = depth + usize::from(c == '{') - usize::from(c == '}');
                }
            }
            after_blank = c.is_whitespace();
        }

        let text = self.text.trim();
        match (self.problem, start) {
            (Some(problem), _) => Err(problem),
            (None, None) => Err(Problem::new("the condition has no expression").at(open)),
            (None, Some(start)) => {
                let first_line = text.chars().take_while(|&c| c != '\n').count();
                Ok(Name { text: text.to_owned(), span: start.span(first_line) })
            }
        }
    }

    /// Copies a string whose first quote has been read.
    fn string(&mut self, quote: char, start: Lexer) {
        let raw = self.text.strip_suffix(['b', 'B']).unwrap_or(&self.text).ends_with(['r', 'R']);
        let triple = self.lexer.rest().chars().take(2).eq([quote, quote]);
        self.text.push(quote);
        if triple {
            self.text.extend([self.lexer.character(), self.lexer.character()].into_iter().flatten());
        }

        let (mut quotes, mut escaped) = (0, false);
        while quotes < if triple { 3 } else { 1 } {
            if self.lexer.rest().is_empty() || (!triple && self.lexer.rest().starts_with(['\r', '\n'])) {
                return self.fail("the string is never closed", start);
            }
            let c = self.lexer.character();
            self.text.extend(c);
            quotes = if c == Some(quote) && !escaped { quotes + 1 } else { 0 };
            escaped = c == Some('\\') && !escaped && !raw;
        }
    }

    fn fail(&mut self, message: &str, place: Lexer) {
        self.problem.get_or_insert_with(|| Problem::new(message).at(place.span(1)));
    }

    fn unclosed(self, open: Span) -> Problem {
        self.problem.unwrap_or_else(|| Problem::new("`{` is never closed").at(open))
    }
}

fn is_blank(c: char) -> bool {
    c.is_whitespace() && c != '\n'
}
