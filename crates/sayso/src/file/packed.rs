//! A document whose long lists take a tenth of the memory.

use std::fmt;
use std::mem::take;

use sayso_policy::{Document, Fact, Model, Problem, Snapshot};
use serde::ser::{Error as _, SerializeSeq};
use serde::{Serialize, Serializer};

use crate::Result;
use crate::state::pack::{Unpacker, kind_of};
use crate::state::sort::{Sorted, Sorter};
use crate::store::{FactRow, StoreError};

/// A [`Document`] with its tuples, agents, users and resources sorted and packed, as a store keeps them.
/// It serializes as that document does.
#[derive(Clone, Default)]
pub struct PackedDocument {
    rest: Document,
    /// INVARIANT: what is in them has been checked, and `rest` has no fact of their kinds.
    packs: Vec<FactRow>,
}

impl From<Document> for PackedDocument {
    /// It is checked and packed when it is applied.
    fn from(rest: Document) -> Self {
        Self { rest, packs: Vec::new() }
    }
}

impl PackedDocument {
    /// All but the long lists.
    pub fn rules(&self) -> &Document {
        &self.rest
    }

    /// See [`Document::fill_secrets`].
    pub fn fill_secrets(&mut self, lookup: impl Fn(&str) -> Option<String>) -> Result<(), Problem> {
        self.rest.fill_secrets(lookup)
    }

    /// The whole document, with each long list in the order of its text.
    pub fn unpack(self) -> Result<Document> {
        let mut document = self.rest;
        each_fact(self.packs, |fact| {
            match fact {
                Fact::Tuple(tuple) => document.tuples.push(tuple),
                Fact::Agent(agent) => document.agents.push(agent),
                Fact::User(user) => document.users.push(user),
                Fact::Resource(resource) => document.resources.push(resource),
                _ => {}
            }
            Ok(())
        })?;
        Ok(document)
    }

    /// A snapshot that holds nothing else.
    pub fn into_snapshot(self) -> Result<Snapshot> {
        let mut editor = self.rest.into_snapshot()?.edit();
        each_fact(self.packs, |fact| Ok(editor.put(fact)?))?;
        Ok(editor.finish())
    }

    /// Checks it, and gives its model and all of its facts, in the order of their keys.
    pub(crate) fn into_packs(self) -> Result<(Model, Vec<FactRow>)> {
        let (mut model, mut sorter, mut packs) = (Model::default(), Sorter::default(), self.packs);
        for fact in self.rest.into_facts()? {
            sorter.push(&FactRow::of_fact(&fact, true)?);
            if let Fact::Model(declared) = fact {
                model = declared;
            }
        }
        packs.extend(sorter.finish()?.packs);
        packs.sort_by(|a, b| a.key.cmp(&b.key));
        Ok((model, packs))
    }
}

fn each_fact(packs: Vec<FactRow>, mut visit: impl FnMut(Fact) -> Result<()>) -> Result<()> {
    packs.into_iter().try_for_each(|pack| Unpacker::new([&pack])?.each(|row| visit(row.fact()?)))
}

/// A [`PackedDocument`] in the making. All that it is given must have been checked.
pub(super) struct Packing {
    rest: Document,
    sorter: Sorter,
}

impl Packing {
    pub(super) fn new(mut rest: Document) -> Result<Self, StoreError> {
        let mut long = (take(&mut rest.agents).into_iter().map(Fact::Agent))
            .chain(take(&mut rest.users).into_iter().map(Fact::User))
            .chain(take(&mut rest.resources).into_iter().map(Fact::Resource))
            .chain(take(&mut rest.tuples).into_iter().map(Fact::Tuple));
        let mut packing = Self { rest, sorter: Sorter::default() };
        long.try_for_each(|fact| packing.push(&fact)).map(|()| packing)
    }

    /// Takes an item of one of the long lists.
    pub(super) fn push(&mut self, fact: &Fact) -> Result<(), StoreError> {
        FactRow::of_fact(fact, true).map(|row| self.sorter.push(&row))
    }

    /// Gives too the keys of the tuples that came with different conditions.
    pub(super) fn finish(self) -> Result<(PackedDocument, Vec<String>), StoreError> {
        let Sorted { packs, conflicts } = self.sorter.finish()?;
        Ok((PackedDocument { rest: self.rest, packs }, conflicts))
    }
}

impl fmt::Debug for PackedDocument {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PackedDocument").field("rules", &self.rest).finish_non_exhaustive()
    }
}

impl Serialize for PackedDocument {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Whole<'a> {
            #[serde(flatten)]
            rest: &'a Document,
            #[serde(flatten)]
            lists: std::collections::BTreeMap<String, List<'a>>,
        }
        fn kind(pack: &FactRow) -> &str {
            kind_of(pack.last_packed().unwrap_or_default())
        }
        let lists = self.packs.chunk_by(|a, b| kind(a) == kind(b));
        let lists = lists.filter_map(|packs| Some((format!("{}s", kind(packs.first()?)), List(packs))));
        Whole { rest: &self.rest, lists: lists.collect() }.serialize(serializer)
    }
}

/// The packs of one kind.
struct List<'a>(&'a [FactRow]);

impl Serialize for List<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (mut items, mut facts) =
            (serializer.serialize_seq(None)?, Unpacker::new(self.0).map_err(S::Error::custom)?);
        while let Some(row) = facts.fact() {
            match row.plain_tuple() {
                Some(text) => items.serialize_element(text),
                None => match row.fact().map_err(S::Error::custom)? {
                    Fact::Tuple(tuple) => items.serialize_element(&tuple),
                    Fact::Agent(agent) => items.serialize_element(&agent),
                    Fact::User(user) => items.serialize_element(&user),
                    Fact::Resource(resource) => items.serialize_element(&resource),
                    _ => Ok(()),
                },
            }?;
            facts.advance().map_err(S::Error::custom)?;
        }
        items.end()
    }
}
