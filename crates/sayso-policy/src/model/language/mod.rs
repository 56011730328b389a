//! The OpenFGA modelling language: reading it, checking it and printing it.
//!
//! [`parse`], [`parse_modules`] and [`parse_json`] each give a flat [`Syntax`], which prints as text
//! that [`parse`] reads back to the same tree. [`validate`] says whether the tree makes sense.
//!
//! ```
//! use sayso_policy::model::language::{Source, parse, validate};
//!
//! let text = "
//! model
//!   schema 1.1
//! type user
//! type report
//!   relations
//!     define author: [user]
//!     define reader: [user] or autor
//! ";
//! let syntax = parse(Source { file: "model.fga", text }).unwrap();
//! assert_eq!(
//!     validate(&syntax, &[])[0].to_string(),
//!     "model.fga:8:30: unknown relation `autor`; did you mean `author`?"
//! );
//! ```
//!
//! # Limits
//!
//! | What | At most |
//! |---|---|
//! | All sources together, and the printed model | 1 MiB |
//! | Relations | 10,000 |
//! | Nested parentheses, or nested `list<T>` and `map<T>` | 32 |
//! | Links that `from` makes between relations | 1,000,000 |
//! | A type's name | 254 characters |
//! | Any other name | 50 characters |
//! | Problems listed by one call; the rest are counted | 200 |

mod dependencies;
mod expression;
mod index;
mod json;
mod json_node;
mod lexer;
mod modules;
mod names;
mod parser;
mod print;
mod report;
mod validate;

use self::report::Report;
pub use self::validate::{validate, warnings};
use super::syntax::Syntax;
use crate::{Problem, Span, limits};

/// The text of one file.
#[derive(Clone, Copy, Debug)]
pub struct Source<'a> {
    /// The name that problems will carry.
    pub file: &'a str,
    /// What the file holds.
    pub text: &'a str,
}

/// A type that a model may use without declaring it. A declaration of the same name replaces it.
#[derive(Clone, Copy, Debug)]
pub struct Predefined<'a> {
    /// The type's name.
    pub name: &'a str,
    /// Its relations, all taken to be satisfiable.
    pub relations: &'a [&'a str],
}

/// Reads a file that opens with `model` and `schema 1.1` or `schema 1.2`.
///
/// # Errors
///
/// The file's syntax errors, or a limit that it passes.
pub fn parse(source: Source) -> Result<Syntax, Vec<Problem>> {
    within_limits(&[source], |report| {
        let file = parser::read(source, parser::Header::Model, report);
        Syntax { types: file.types, conditions: file.conditions }
    })
}

/// Reads the files that an `fga.mod` lists, each opening with `module name`, as one flat model.
///
/// # Errors
///
/// The syntax errors of all the files. If there are none: names declared twice, and extensions of
/// types that no file declares.
pub fn parse_modules(sources: &[Source]) -> Result<Syntax, Vec<Problem>> {
    within_limits(sources, |report| modules::read(sources, report))
}

/// Reads OpenFGA's JSON form of a model, alone or under an `authorization_model` key.
///
/// `this` moves to the front of its union or intersection, where the text form has its list.
///
/// # Errors
///
/// Malformed JSON, unknown keys, and what the text form cannot say: a name that it cannot spell, or
/// a `this` that is repeated or subtracted.
pub fn parse_json(source: Source) -> Result<Syntax, Vec<Problem>> {
    within_limits(&[source], |report| json::read(source, report))
}

fn within_limits(
    sources: &[Source],
    read: impl FnOnce(&mut Report) -> Syntax,
) -> Result<Syntax, Vec<Problem>> {
    let mut bytes = 0;
    for source in sources {
        bytes += source.text.len();
        if bytes > limits::MODEL_BYTES {
            return Err(vec![Problem::new("the model is larger than 1 MiB").at(source.start())]);
        }
    }

    let mut report = Report::default();
    let syntax = read(&mut report);
    if let Some(extra) = syntax.types.iter().flat_map(|ty| &ty.relations).nth(limits::MODEL_RELATIONS) {
        let message = format!("the model has more than {} relations", limits::MODEL_RELATIONS);
        report.add(Problem::new(message).at(extra.name.span.clone()));
    }
    // Printing adds indentation, and whatever is accepted must be accepted again once printed.
    if let Some(source) = sources.first()
        && report.is_empty()
        && syntax.to_string().len() > limits::MODEL_BYTES
    {
        report.add(Problem::new("the model is larger than 1 MiB once printed").at(source.start()));
    }
    if report.is_empty() { Ok(syntax) } else { Err(report.finish()) }
}

fn check_schema(version: &str, span: Span) -> Result<(), Problem> {
    if matches!(version, "1.1" | "1.2") {
        return Ok(());
    }
    let message = format!("unsupported schema version {}", report::quote(version));
    Err(Problem::new(message).help("use `1.1` or `1.2`").at(span))
}

fn check_nesting(depth: usize, span: Span) -> Result<(), Problem> {
    if depth <= limits::MODEL_DEPTH {
        return Ok(());
    }
    Err(Problem::new(format!("nested more than {} levels deep", limits::MODEL_DEPTH)).at(span))
}

impl<'a> Source<'a> {
    fn start(self) -> Span {
        Span { file: self.file.into(), line: 1, column: 1, length: 0 }
    }

    fn without_byte_order_mark(self) -> &'a str {
        crate::without_byte_order_mark(self.text)
    }
}
