//! Finds the few of many rules that a request can match, by what each needs of it.
//!
//! It leaves out only rules that are false. One that may be unknown is always kept.

use foldhash::HashMap;
use itertools::Itertools;
use serde_json::Value;

use crate::attributes::{self, Attributes, Root};

/// A text that a request has, or several.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Probe {
    /// This many bytes at the start of the resource's id.
    Prefix(usize),
    /// Likewise at its end.
    Suffix(usize),
    /// An attribute that is a text.
    Text(Root, Vec<String>),
    /// The items of an attribute that is a list of texts.
    Items(Root, Vec<String>),
}

/// Its rule is false if each of these probes can be read, and none gives its text.
pub(super) type Clue = Vec<(Probe, String)>;

/// Rules are known by their places in a list.
#[derive(Debug, Default)]
pub(super) struct Sieve {
    clueless: Vec<usize>,
    probes: HashMap<Probe, HashMap<String, Vec<usize>>>,
}

impl Sieve {
    /// Each rule is filed under the one of its clues that the fewest others share.
    pub(super) fn new<'a>(rules: impl Iterator<Item = &'a [Clue]> + Clone) -> Self {
        let mut shared: HashMap<_, usize> = HashMap::default();
        rules.clone().flatten().flatten().for_each(|pair| *shared.entry(pair).or_default() += 1);
        let mut sieve = Self::default();
        for (place, clues) in rules.enumerate() {
            let rarest = clues
                .iter()
                .min_by_key(|clue| clue.iter().filter_map(|pair| shared.get(pair)).sum::<usize>());
            sieve.clueless.extend(rarest.is_none().then_some(place));
            for (probe, text) in rarest.into_iter().flatten() {
                sieve.probes.entry(probe.clone()).or_default().entry(text.clone()).or_default().push(place);
            }
        }
        sieve
    }

    /// The places of the rules that may be other than false, in order.
    pub(super) fn sift(&self, attributes: &Attributes<'_>) -> Vec<usize> {
        let mut places = self.clueless.clone();
        for (probe, by_text) in &self.probes {
            if probe.read(attributes, |text| places.extend(by_text.get(text).into_iter().flatten())).is_none()
            {
                places.extend(by_text.values().flatten());
            }
        }
        places.sort();
        places.dedup();
        places
    }
}

impl Probe {
    /// Hands over each text. `None` if what it looks at is missing, in doubt or of another type.
    fn read(&self, attributes: &Attributes<'_>, mut take: impl FnMut(&str)) -> Option<()> {
        let id = Some(attributes.request.resource_id).filter(|id| !id.is_empty());
        let at = |root, keys| {
            let is_open = attributes.request.foreseen && attributes::varies(root, &[]);
            attributes.at(root, keys).filter(|_| !is_open)
        };
        match self {
            Self::Prefix(length) => id?.get(..*length).into_iter().for_each(take),
            Self::Suffix(length) => {
                let id = id?;
                id.len().checked_sub(*length).and_then(|start| id.get(start..)).into_iter().for_each(take);
            }
            Self::Text(root, keys) => take(at(*root, keys)?.as_str()?),
            Self::Items(root, keys) => {
                let list = at(*root, keys)?;
                let items = list.as_json()?.as_array().filter(|items| items.iter().all(Value::is_string))?;
                // Each repeat would add its rules again.
                items.iter().filter_map(Value::as_str).unique().for_each(take);
            }
        }
        Some(())
    }
}

/// What a list of patterns for the resource's id needs: one of their starts, and one of their ends.
pub(super) fn clues_of_patterns(patterns: &[String]) -> impl Iterator<Item = Clue> {
    let clue = |probe: fn(usize) -> Probe, piece: fn(&str) -> Option<&str>| {
        let pieces = patterns.iter().map(|pattern| piece(pattern).filter(|piece| !piece.is_empty()));
        pieces
            .map(|piece| piece.map(|piece| (probe(piece.len()), piece.to_owned())))
            .collect::<Option<Clue>>()
    };
    let starts = clue(Probe::Prefix, |pattern| pattern.split('*').next());
    starts.into_iter().chain(clue(Probe::Suffix, |pattern| pattern.rsplit('*').next()))
}
