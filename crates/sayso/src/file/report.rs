//! Problems in files, shown with the lines that they are about.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use sayso_policy::Problem;

use super::Text;

/// How many problems are printed in full.
const SHOWN: usize = 50;
/// A longer line, as in a JSON file that is all one line, is not quoted.
const QUOTED_CHARS: usize = 240;

/// A problem with the line that it is about.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic {
    /// What is wrong, where, and how to mend it.
    pub problem: Problem,
    line: Option<String>,
}

impl Diagnostic {
    pub(super) fn all(problems: Vec<Problem>, files: &[Arc<Text>]) -> Vec<Self> {
        let quote = |problem: &Problem| {
            let span = problem.span.as_ref()?;
            let file = files.iter().rfind(|file| file.name == span.file && file.lines_before < span.line)?;
            let line = file.text.lines().nth(span.line - file.lines_before - 1)?;
            (line.len() <= QUOTED_CHARS).then(|| line.trim_end().replace('\t', " "))
        };
        let lines: Vec<_> = problems.iter().take(SHOWN).map(quote).collect();
        let lines = lines.into_iter().chain(std::iter::repeat(None));
        problems.into_iter().zip(lines).map(|(problem, line)| Self { problem, line }).collect()
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Problem { message, help, span, .. } = &self.problem;
        span.iter().try_for_each(|span| write!(f, "{span}: "))?;
        f.write_str(message)?;
        if let Some((span, line)) = span.as_ref().zip(self.line.as_ref()) {
            let (before, gutter) =
                (span.column.saturating_sub(1).min(QUOTED_CHARS), span.line.to_string().len());
            let length = span.length.min(line.chars().count().saturating_sub(before)).max(1);
            write!(f, "\n  {} | {line}\n  {:gutter$} | {:before$}{}", span.line, "", "", "^".repeat(length))?;
        }
        help.iter().try_for_each(|help| write!(f, "\n  help: {help}"))
    }
}

/// A policy file that cannot be used, with everything found wrong in it.
#[derive(Clone, Debug)]
pub struct LoadError {
    /// In the order found.
    pub diagnostics: Vec<Diagnostic>,
    /// Every file that was read or looked for.
    pub paths: Vec<PathBuf>,
}

impl fmt::Display for LoadError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shown: Vec<String> = self.diagnostics.iter().take(SHOWN).map(ToString::to_string).collect();
        f.write_str(&shown.join("\n\n"))?;
        match self.diagnostics.len().saturating_sub(SHOWN) {
            0 => Ok(()),
            more => write!(f, "\n\nand {more} more problems"),
        }
    }
}

impl std::error::Error for LoadError {}
