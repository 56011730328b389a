//! One `define` line: its list and its operators.

use super::Parser;
use crate::model::language::check_nesting;
use crate::model::language::names::Role;
use crate::model::syntax::{Form, RelationDef, Restriction, Rewrite};
use crate::{Problem, Span};

impl Parser<'_> {
    pub(super) fn relation(&mut self) -> Result<RelationDef, Problem> {
        self.expect("define")?;
        let name = self.name(Role::Relation)?;
        self.expect(":")?;
        let mut admits = Vec::new();
        let rewrite = self.rewrite(Some(&mut admits), 0)?;
        if !self.peek().ends_line() {
            return Err(self.expected("`or`, `and`, `but not` or the end of the line"));
        }
        Ok(RelationDef { name, admits, rewrite })
    }

    /// `admits` is handed down only to the leftmost operand, the one place where a list may stand.
    fn rewrite(&mut self, admits: Option<&mut Vec<Restriction>>, depth: usize) -> Result<Rewrite, Problem> {
        let first = self.operand(admits, depth)?;
        let Some((operator, _)) = self.operator()? else { return Ok(first) };
        let second = self.operand(None, depth)?;
        let mut others = Vec::new();
        while let Some((next, span)) = self.operator()? {
            if next != operator || operator == Operator::ButNot {
                let (before, after) = (operator.text(), next.text());
                let problem = Problem::new(format!("`{after}` cannot follow `{before}` without parentheses"));
                let help = format!("write `(a {before} b) {after} c` or `a {before} (b {after} c)`");
                return Err(problem.help(help).at(span));
            }
            others.push(self.operand(None, depth)?);
        }
        Ok(match operator {
            Operator::Or => Rewrite::Union([first, second].into_iter().chain(others).collect()),
            Operator::And => Rewrite::Intersection([first, second].into_iter().chain(others).collect()),
            Operator::ButNot => Rewrite::Exclusion(Box::new(first), Box::new(second)),
        })
    }

    fn operator(&mut self) -> Result<Option<(Operator, Span)>, Problem> {
        let operator = match self.peek().text {
            "or" => Operator::Or,
            "and" => Operator::And,
            "but" => Operator::ButNot,
            _ => return Ok(None),
        };
        let mut span = self.lexer.token().span();
        if operator == Operator::ButNot {
            let not = self.expect("not")?.span();
            span.length = not.column + not.length - span.column;
        }
        Ok(Some((operator, span)))
    }

    fn operand(&mut self, admits: Option<&mut Vec<Restriction>>, depth: usize) -> Result<Rewrite, Problem> {
        if let Some(parenthesis) = self.eat("(") {
            check_nesting(depth + 1, parenthesis.span())?;
            let inner = self.rewrite(admits, depth + 1)?;
            self.expect(")")?;
            return Ok(inner);
        }
        if let Some(bracket) = self.eat("[") {
            self.open = Some(bracket);
            let Some(admits) = admits else {
                let problem = Problem::new("a `[...]` list must come first in a definition");
                return Err(problem.help("write one list, before any operator").at(bracket.span()));
            };
            *admits = self.separated("]", Self::restriction)?;
            self.open = None;
            return Ok(Rewrite::Direct);
        }
        let relation = self.name(Role::Relation)?;
        Ok(match self.eat("from") {
            Some(_) => Rewrite::From { relation, parent: self.name(Role::Relation)? },
            None => Rewrite::Computed(relation),
        })
    }

    fn restriction(&mut self) -> Result<Restriction, Problem> {
        let subject_type = self.name(Role::Type)?;
        let form = match self.eat(":").or_else(|| self.eat("#")) {
            None => Form::Concrete,
            Some(mark) if !mark.joined || !self.peek().joined => {
                let problem = Problem::new(format!("unexpected space beside {mark}"));
                return Err(problem.help("write `type:*` and `type#relation` as one word").at(mark.span()));
            }
            Some(mark) if mark.text == ":" => self.expect("*").map(|_| Form::Wildcard)?,
            Some(_) => Form::Userset(self.name(Role::Relation)?),
        };
        let condition = self.eat("with").map(|_| self.name(Role::Condition)).transpose()?;
        Ok(Restriction { subject_type, form, condition })
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Operator {
    Or,
    And,
    ButNot,
}

impl Operator {
    fn text(self) -> &'static str {
        match self {
            Self::Or => "or",
            Self::And => "and",
            Self::ButNot => "but not",
        }
    }
}
