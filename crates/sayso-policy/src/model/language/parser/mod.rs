//! The text form. A declaration takes one line unless it has a list or a condition open, so after an
//! error the parser starts afresh on the next line. Indentation means nothing.

mod relation;
mod tokens;

use std::sync::Arc;

use super::lexer::{Kind, Lexer, Token};
use super::names::Role;
use super::print::SCALARS;
use super::report::{Report, quote};
use super::{Source, check_nesting, check_schema, expression};
use crate::model::syntax::{ConditionDef, Name, ParameterType, RelationDef, TypeDef};
use crate::{Problem, Span};

/// How a file must open.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Header {
    Model,
    Module,
}

/// What one file declares. Incomplete if a problem was reported.
#[derive(Default)]
pub(super) struct File {
    pub(super) types: Vec<TypeDef>,
    pub(super) extensions: Vec<TypeDef>,
    pub(super) conditions: Vec<ConditionDef>,
}

pub(super) fn read(source: Source, header: Header, report: &mut Report) -> File {
    let name = Arc::from(source.file);
    let lexer = Lexer::new(&name, source.without_byte_order_mark());
    let mut parser = Parser { lexer, header, report, file: File::default(), open: None };
    parser.header();
    while parser.next_line().kind != Kind::FileEnd {
        parser.declaration();
    }
    parser.file
}

struct Parser<'a> {
    lexer: Lexer<'a>,
    header: Header,
    report: &'a mut Report,
    file: File,
    /// The bracket that lets the current declaration run over several lines.
    open: Option<Token<'a>>,
}

impl Parser<'_> {
    fn header(&mut self) {
        let first = self.next_line();
        let (wanted, help) = match (self.header, first.text) {
            (Header::Model, "module") => {
                ("`model`", "a module is loaded through the `fga.mod` that lists it")
            }
            (Header::Model, _) => ("`model`", "open the file with the lines `model` and `schema 1.1`"),
            (Header::Module, _) => {
                ("`module`", "open each file that `fga.mod` lists with `module` and a name")
            }
        };
        match (self.header, first.text) {
            (Header::Model, "model") => {
                if self.line(|parser| parser.expect("model")).is_some() && self.next_line().text != "schema" {
                    self.report.add(self.expected("`schema`").help(help));
                    self.skip_unless_declaration();
                }
            }
            (Header::Module, "module") => {
                self.line(|parser| parser.expect("module").and_then(|_| parser.name(Role::Module)));
                return;
            }
            _ => {
                self.report.add(self.expected(wanted).help(help));
                if first.text != "schema" {
                    self.skip_unless_declaration();
                }
            }
        }
        if self.next_line().text == "schema" {
            self.line(Self::schema);
        }
    }

    fn schema(&mut self) -> Result<(), Problem> {
        self.expect("schema")?;
        let version = self.word("a schema version")?;
        check_schema(version.text, version.span())
    }

    fn declaration(&mut self) {
        let first = self.peek();
        match first.text {
            "type" | "extend" => {
                let name = self.line(Self::type_line);
                let relations = self.relations();
                let list =
                    if first.text == "type" { &mut self.file.types } else { &mut self.file.extensions };
                list.extend(name.map(|name| TypeDef { name, relations }));
            }
            "condition" => {
                let condition = self.line(Self::condition);
                self.file.conditions.extend(condition);
            }
            _ => {
                self.report.add(self.expected("`type` or `condition`"));
                // The line may be a misspelt `type`, whose relations are not at fault.
                if !matches!(first.text, "relations" | "define") {
                    self.recover();
                }
                if self.next_line().text == "relations" {
                    self.recover();
                }
                self.definitions();
            }
        }
    }

    fn type_line(&mut self) -> Result<Name, Problem> {
        if let Some(extend) = self.eat("extend")
            && self.header == Header::Model
        {
            let problem = Problem::new("`extend` is only allowed in a module");
            return Err(problem.help("add the relations to the type itself").at(extend.span()));
        }
        self.expect("type")?;
        self.name(Role::Type)
    }

    fn relations(&mut self) -> Vec<RelationDef> {
        if self.at_end_of_type() {
            return Vec::new();
        }
        let first = self.peek();
        if first.text != "relations" {
            self.report.add(self.expected("`relations`, `type` or `condition`"));
            self.skip_unless_declaration();
            if self.next_line().text == "relations" {
                self.recover();
            }
        } else if self.line(|parser| parser.expect("relations")).is_some() && self.at_end_of_type() {
            let problem = Problem::new("`relations` has no `define` under it");
            self.report.add(problem.help("define a relation, or remove the line").at(first.span()));
        }
        self.definitions()
    }

    fn definitions(&mut self) -> Vec<RelationDef> {
        let mut relations = Vec::new();
        while !self.at_end_of_type() {
            let lost = self.peek().text != "define";
            relations.extend(self.line(Self::relation));
            if lost && self.next_line().text == "relations" {
                self.recover();
            }
        }
        relations
    }

    fn at_end_of_type(&mut self) -> bool {
        let next = self.next_line();
        next.kind == Kind::FileEnd || matches!(next.text, "type" | "extend" | "condition")
    }

    fn condition(&mut self) -> Result<ConditionDef, Problem> {
        self.expect("condition")?;
        let name = self.name(Role::Condition)?;
        self.open = Some(self.expect("(")?);
        self.continue_open()?;
        let parameters = match self.eat(")") {
            Some(_) => Vec::new(),
            None => self.separated(")", Self::parameter)?,
        };
        if self.next_line().text != "{" {
            return Err(self.expected("`{`"));
        }
        let brace = self.lexer.token();
        self.open = None;
        Ok(ConditionDef { name, parameters, expression: expression::braced(&mut self.lexer, brace.span())? })
    }

    fn parameter(&mut self) -> Result<(Name, ParameterType), Problem> {
        let name = self.name(Role::Parameter)?;
        self.expect(":")?;
        Ok((name, self.parameter_type(0)?))
    }

    fn parameter_type(&mut self, depth: usize) -> Result<ParameterType, Problem> {
        let word = self.word("a parameter type")?;
        check_nesting(depth, word.span())?;
        let container = match word.text {
            "list" => ParameterType::List,
            "map" => ParameterType::Map,
            text => {
                let scalar = SCALARS.into_iter().find(|(name, _)| *name == text);
                return scalar
                    .map(|(_, scalar)| scalar)
                    .ok_or_else(|| unknown_parameter_type(text, word.span()));
            }
        };
        self.expect("<")?;
        let element = self.parameter_type(depth + 1)?;
        self.expect(">")?;
        Ok(container(Box::new(element)))
    }
}

fn unknown_parameter_type(text: &str, span: Span) -> Problem {
    let known = SCALARS.map(|(name, _)| name).into_iter().chain(["list", "map"]);
    let mut problem = Problem::unknown("parameter type", text, known);
    problem.message = format!("unknown parameter type {}", quote(text));
    problem.at(span)
}
