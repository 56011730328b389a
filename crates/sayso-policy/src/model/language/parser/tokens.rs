//! The parser's small steps: taking tokens, crossing lines, and finding its feet after an error.

use super::Parser;
use crate::Problem;
use crate::model::language::expression;
use crate::model::language::lexer::{Kind, Token};
use crate::model::language::names::Role;
use crate::model::syntax::Name;

impl<'a> Parser<'a> {
    /// Reads something that must reach the end of its line, or else reports and skips it.
    pub(super) fn line<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T, Problem>) -> Option<T> {
        let problem = match read(self) {
            Ok(value) if self.peek().ends_line() => return Some(value),
            Ok(_) => self.expected("the end of the line"),
            Err(problem) => problem,
        };
        self.report.add(problem);
        if !self.lexer.starts_line() || !self.lexer.at_declaration() {
            self.recover();
        }
        self.open = None;
        None
    }

    pub(super) fn skip_unless_declaration(&mut self) {
        if !self.lexer.at_declaration() {
            self.recover();
        }
    }

    /// Skips the rest of the line, and any further lines that its brackets take in.
    pub(super) fn recover(&mut self) {
        let mut open = self.open.take().is_some();
        loop {
            let token = self.lexer.token();
            match (token.kind, token.text) {
                (Kind::FileEnd, _) => return,
                (Kind::LineEnd, _) if !open || self.lexer.at_declaration() => return,
                (_, "[" | "(") => open = true,
                (_, "]") => open = false,
                (_, "{") => {
                    // One problem is enough for one declaration.
                    if expression::braced(&mut self.lexer, token.span()).is_err() && self.lexer.starts_line()
                    {
                        return;
                    }
                    open = false;
                }
                _ => {}
            }
        }
    }

    /// One or more items with commas between them, on any number of lines, and then `close`.
    pub(super) fn separated<T>(
        &mut self,
        close: &str,
        item: fn(&mut Self) -> Result<T, Problem>,
    ) -> Result<Vec<T>, Problem> {
        let mut items = Vec::new();
        loop {
            self.continue_open()?;
            items.push(item(self)?);
            self.continue_open()?;
            if self.eat(close).is_some() {
                return Ok(items);
            }
            self.eat(",").ok_or_else(|| self.expected(&format!("`,` or `{close}`")))?;
        }
    }

    /// Moves past line ends inside the open bracket.
    pub(super) fn continue_open(&mut self) -> Result<(), Problem> {
        if let Some(open) = self.open
            && self.peek().ends_line()
            && (self.next_line().kind == Kind::FileEnd || self.lexer.at_declaration())
        {
            return Err(Problem::new(format!("{open} is never closed")).at(open.span()));
        }
        Ok(())
    }

    /// Moves past line ends, and shows what follows them.
    pub(super) fn next_line(&mut self) -> Token<'a> {
        while self.peek().kind == Kind::LineEnd {
            self.lexer.token();
        }
        self.peek()
    }

    pub(super) fn name(&mut self, role: Role) -> Result<Name, Problem> {
        if self.peek().kind != Kind::Word {
            return Err(self.expected(&format!("a {} name", role.noun())));
        }
        let word = self.lexer.token();
        role.name(word.text, word.span())
    }

    pub(super) fn word(&mut self, what: &str) -> Result<Token<'a>, Problem> {
        if self.peek().kind == Kind::Word { Ok(self.lexer.token()) } else { Err(self.expected(what)) }
    }

    pub(super) fn expect(&mut self, text: &str) -> Result<Token<'a>, Problem> {
        self.eat(text).ok_or_else(|| self.expected(&format!("`{text}`")))
    }

    pub(super) fn eat(&mut self, text: &str) -> Option<Token<'a>> {
        (self.peek().text == text).then(|| self.lexer.token())
    }

    pub(super) fn peek(&self) -> Token<'a> {
        let mut ahead = self.lexer;
        ahead.token()
    }

    pub(super) fn expected(&self, what: &str) -> Problem {
        let found = self.peek();
        Problem::new(format!("expected {what}, found {found}")).at(found.span())
    }
}
