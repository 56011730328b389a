//! Gathers problems, at a cost that stays bounded however broken the input is.

use crate::{Problem, Span};

const MAX_LISTED: usize = 200;
/// Pairs of characters compared in search of near names, which is quadratic if left alone.
const MAX_COMPARED: usize = 20_000_000;

#[derive(Default)]
pub(super) struct Report {
    listed: Vec<Problem>,
    unlisted: usize,
    first_unlisted: Option<Span>,
    compared: usize,
}

impl Report {
    pub(super) fn add(&mut self, problem: Problem) {
        if self.listed.len() < MAX_LISTED {
            self.listed.push(problem);
        } else {
            self.unlisted += 1;
            self.first_unlisted = self.first_unlisted.take().or(problem.span);
        }
    }

    /// The value, if there is one; otherwise the problem is noted.
    pub(super) fn keep<T>(&mut self, result: Result<T, Problem>) -> Option<T> {
        result.map_err(|problem| self.add(problem)).ok()
    }

    /// [`Problem::unknown`], which goes without its help once the search has cost too much.
    pub(super) fn unknown<'a>(
        &mut self,
        what: &str,
        name: &str,
        known: impl Iterator<Item = &'a str>,
    ) -> Problem {
        let mut candidates = Vec::new();
        for candidate in known {
            self.compared = self.compared.saturating_add((name.len() + 8) * (candidate.len() + 8));
            if self.compared > MAX_COMPARED {
                return Problem::unknown(what, name, []);
            }
            candidates.push(candidate);
        }
        candidates.sort_unstable();
        candidates.dedup();
        Problem::unknown(what, name, candidates)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.listed.is_empty()
    }

    /// The problems by file and place.
    pub(super) fn finish(mut self) -> Vec<Problem> {
        self.listed.sort_by(|a, b| a.span.cmp(&b.span));
        if self.unlisted > 0 {
            let mut rest = Problem::new(format!("too many problems: {} more not listed", self.unlisted));
            rest.span = self.first_unlisted;
            self.listed.push(rest);
        }
        self.listed
    }
}

/// Unchecked input in backticks, short and with nothing invisible in it.
pub(super) fn quote(text: &str) -> String {
    const SHOWN: usize = 60;
    let mut quoted = String::from("`");
    for (count, c) in text.chars().enumerate() {
        match c {
            _ if count == SHOWN => return quoted + "...`",
            ' '..='~' => quoted.push(c),
            _ => quoted.extend(c.escape_debug()),
        }
    }
    quoted + "`"
}
