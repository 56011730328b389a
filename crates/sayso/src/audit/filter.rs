//! Which entries a reader wants.

use std::ops::RangeInclusive;

use memchr::memmem::Finder;
use serde_json::Value;

use super::Block;
use super::line::{Field, Line, Unpacked};
use super::summary::Summary;
use super::walk::Stretches;
use crate::store::StoreError;
use crate::{Caller, Millis, Result};

/// Which audit entries to read. Every field that is set must match.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct AuditFilter {
    /// The entry's `event_type`.
    pub event_type: Option<String>,
    /// The entry's `actor_id`.
    pub actor_id: Option<String>,
    /// The entry's `target_id`.
    pub target_id: Option<String>,
    /// An agent that made the call, or that the action, evaluation, grant or change was about.
    pub agent_id: Option<String>,
    /// A user who made the call, or that it was for or about.
    pub user_id: Option<String>,
    /// An action's id, for its whole history. Or a name such as `refund`, for its requests and evaluations.
    pub action: Option<String>,
    /// The earliest time.
    pub since: Option<Millis>,
    /// The latest time.
    pub until: Option<Millis>,
}

/// A filter, made ready to test many entries.
#[derive(Debug)]
pub(super) struct Sieve {
    terms: Vec<(Field, String)>,
    /// Far quicker than parsing: a line that matches holds each wanted text, as JSON writes it.
    finders: Vec<Finder<'static>>,
    times: RangeInclusive<Millis>,
    /// Those that are known to have no match.
    pub(super) skipped: Stretches,
}

impl Caller {
    pub(super) async fn sieve(&self, filter: &AuditFilter) -> Result<Sieve> {
        let mut sieve = Sieve::new(filter);
        if *filter != AuditFilter::default() {
            let barren = self.summaries().await?.into_iter().filter(|summary| !sieve.may_match(summary));
            sieve.skipped = barren.map(|summary| summary.stretches.clone()).collect();
        }
        Ok(sieve)
    }
}

impl Sieve {
    pub(super) fn new(filter: &AuditFilter) -> Self {
        let fields = [
            (Field::Target, &filter.target_id),
            (Field::Agent, &filter.agent_id),
            (Field::User, &filter.user_id),
            (Field::Actor, &filter.actor_id),
            (Field::Action, &filter.action),
            (Field::Event, &filter.event_type),
        ];
        let terms: Vec<_> =
            fields.into_iter().filter_map(|(field, text)| Some((field, text.clone()?))).collect();
        // With the closing quote, but not the opening one: an id may stand after its type.
        let finder =
            |text: &str| Finder::new(Value::from(text).to_string().trim_start_matches('"')).into_owned();
        Self {
            finders: terms.iter().map(|(_, text)| finder(text)).collect(),
            terms,
            times: filter.since.unwrap_or(Millis::MIN)..=filter.until.unwrap_or(Millis::MAX),
            skipped: Stretches::new(),
        }
    }

    fn may_match(&self, summary: &Summary) -> bool {
        summary.times.start() <= self.times.end()
            && self.times.start() <= summary.times.end()
            && self.terms.iter().all(|(field, text)| summary.may_have(*field, text))
    }

    /// Gives no lines if it can tell that none of them matches.
    pub(super) fn unpack(&self, block: &Block) -> Result<Unpacked, StoreError> {
        if block.parts().is_some_and(|(newest, ..)| newest < *self.times.start()) {
            return Ok(Unpacked::default());
        }
        Ok(Some(Unpacked::of(block)?).filter(|all| self.is_mentioned(&all.text)).unwrap_or_default())
    }

    /// The matches among the entries with these ids, oldest first. Each is parsed once it is asked for.
    pub(super) fn matches<'a>(
        &self,
        unpacked: &'a Unpacked,
        ids: RangeInclusive<i64>,
    ) -> impl DoubleEndedIterator<Item = Result<Line<'a>, StoreError>> {
        (unpacked.lines().into_iter())
            .filter(move |(id, line)| {
                ids.contains(id) && self.is_mentioned(line) && self.may_be_in_time(line)
            })
            .map(|(id, line)| Line::parse(id, line))
            .filter(|line| line.as_ref().map_or(true, |line| self.is_match(line)))
    }

    fn is_mentioned(&self, text: &[u8]) -> bool {
        self.finders.iter().all(|finder| finder.find(text).is_some())
    }

    /// A line starts with `[` and its time.
    fn may_be_in_time(&self, line: &[u8]) -> bool {
        let digits = memchr::memchr(b',', line).and_then(|end| str::from_utf8(line.get(1..end)?).ok());
        digits.and_then(|digits| digits.parse().ok()).is_none_or(|time| self.times.contains(&time))
    }

    fn is_match(&self, line: &Line<'_>) -> bool {
        // A filter has one term at most for each field.
        let mut lacking = self.terms.iter().fold(0, |bits, (field, _)| bits | 1 << *field as u8);
        if lacking != 0 {
            line.each_term(|field, text| {
                if self.terms.iter().any(|wanted| wanted.0 == field && wanted.1 == text) {
                    lacking &= !(1u8 << field as u8);
                }
            });
        }
        lacking == 0 && self.times.contains(&line.created_at)
    }
}
