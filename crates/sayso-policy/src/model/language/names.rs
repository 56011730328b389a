//! What may be a name. Both forms of a model share these rules, so either can be printed as text.

use super::report::quote;
use crate::model::syntax::Name;
use crate::{Problem, Span};

/// The words that OpenFGA's grammar keeps from types and relations. Its other keywords (`model`,
/// `schema`, `module`, `extend`, `type`, `relation`) are names wherever a name is expected.
const KEYWORDS: [&str; 11] =
    ["and", "condition", "define", "false", "from", "in", "null", "or", "relations", "true", "with"];

/// What a name is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    Type,
    Relation,
    Condition,
    Parameter,
    Module,
}

impl Role {
    pub(super) fn noun(self) -> &'static str {
        match self {
            Self::Type => "type",
            Self::Relation => "relation",
            Self::Condition => "condition",
            Self::Parameter => "parameter",
            Self::Module => "module",
        }
    }

    /// `text` as a name in this role.
    pub(super) fn name(self, text: &str, span: Span) -> Result<Name, Problem> {
        let in_tuples = matches!(self, Self::Type | Self::Relation);
        let longest = if self == Self::Type { 254 } else { 50 };
        let help = if !(is_plain(text) || in_tuples && is_path(text)) {
            let rule = "start with a letter or `_`, then use letters, digits, `_` and `-`";
            if in_tuples {
                format!("{rule}; a single `.` or `/` may join two parts")
            } else {
                rule.to_owned()
            }
        } else if in_tuples && KEYWORDS.contains(&text) {
            "it is a keyword".to_owned()
        } else if text.len() > longest {
            format!("use at most {longest} characters")
        } else {
            return Ok(Name { text: text.to_owned(), span });
        };
        Err(Problem::new(format!("invalid {} name {}", self.noun(), quote(text))).help(help).at(span))
    }
}

pub(super) fn starts_name(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
}

fn is_word(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

fn is_plain(text: &str) -> bool {
    starts_name(text) && text.chars().all(|c| is_word(c) || c == '-')
}

fn is_path(text: &str) -> bool {
    starts_name(text) && text.split(['.', '/', '-']).all(|part| !part.is_empty() && part.chars().all(is_word))
}
