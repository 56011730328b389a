//! Making packs of facts that come in any order, in little more memory than the packs take.

use std::cmp::Ordering;
use std::collections::binary_heap::{BinaryHeap, PeekMut};

use super::pack::{Packer, Unpacker};
use crate::store::{FactRow, StoreError};

/// Facts are sorted and packed this many bytes at a time, and those runs are merged at the end.
const RUN_BYTES: usize = 4 << 20;

#[derive(Default)]
pub(crate) struct Sorter {
    text: String,
    /// Where in the text each fact's key starts, its body starts, and its body ends.
    facts: Vec<[usize; 3]>,
    runs: Vec<Vec<FactRow>>,
    packer: Packer,
}

pub(crate) struct Sorted {
    pub(crate) packs: Vec<FactRow>,
    /// Keys that were given different bodies. The packs then hold any one of those.
    pub(crate) conflicts: Vec<String>,
}

impl Sorter {
    pub(crate) fn push(&mut self, fact: &FactRow) {
        let start = self.text.len();
        self.text.extend([&*fact.key, &*fact.body]);
        self.facts.push([start, start + fact.key.len(), self.text.len()]);
        if self.text.len() >= RUN_BYTES {
            self.end_run();
        }
    }

    fn end_run(&mut self) {
        let part = |start, end| self.text.get(start..end).unwrap_or_default();
        let mut facts: Vec<_> =
            self.facts.drain(..).map(|[key, body, end]| (part(key, body), part(body, end))).collect();
        facts.sort_unstable_by_key(|&(key, _)| key);
        facts.into_iter().for_each(|(key, body)| self.packer.push(key, body));
        self.runs.push(self.packer.take());
        self.text.clear();
    }

    pub(crate) fn finish(mut self) -> Result<Sorted, StoreError> {
        self.end_run();
        let runs = self.runs.into_iter().map(|run| Unpacker::new(&run).map(Run));
        let mut runs: BinaryHeap<_> = runs.collect::<Result<_, _>>()?;
        while let Some(mut first) = runs.peek_mut() {
            match first.0.fact() {
                Some(fact) => {
                    self.packer.push(&fact.key, &fact.body);
                    first.0.advance()?;
                }
                None => _ = PeekMut::pop(first),
            }
        }
        Ok(Sorted { packs: self.packer.take(), conflicts: self.packer.conflicts })
    }
}

/// The greatest is one that has ended, or else the one at the lowest key.
struct Run(Unpacker);

impl Ord for Run {
    fn cmp(&self, other: &Self) -> Ordering {
        let [own, other] = [self, other].map(|run| run.0.fact().map(|fact| &fact.key));
        other.cmp(&own)
    }
}

impl PartialOrd for Run {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Run {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Run {}
