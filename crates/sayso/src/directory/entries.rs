//! What sayso itself keeps about each agent and policy: a number, two times and its owner.
//!
//! These are rows apart, so that applying the same file again changes nothing.

use std::collections::BTreeMap;
use std::ops::Bound;

use sayso_policy::{Fact, Resource, Subject};
use serde::{Deserialize, Serialize};

use crate::state::State;
use crate::state::rows::Stored;
use crate::store::{Change, FactRow};
use crate::{Millis, Result};

/// Under this key is the last number that was given out.
const LAST: &str = "last";

/// What sayso keeps about an agent or a policy, beside what was declared.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Entry {
    /// No other in the organization has had it.
    pub number: u64,
    /// When it was first declared.
    pub created_at: Millis,
    /// When it last changed.
    pub updated_at: Millis,
    /// Whether the policy file owns it.
    pub from_file: bool,
    /// A policy's short name, if it was given one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub slug: Option<String>,
}

/// An agent or a policy, with its entry.
#[derive(Clone, Debug, PartialEq)]
pub struct Listed<T> {
    /// What is in force.
    pub record: T,
    /// What sayso keeps about it.
    pub entry: Entry,
}

/// An organization's entries, indexed so that a page of them reads none of the others.
#[derive(Clone, Default)]
pub(crate) struct Entries {
    /// By the key of the fact.
    by_key: imbl::OrdMap<String, Entry>,
    /// For each kind, its numbers and names.
    by_number: imbl::OrdMap<String, imbl::OrdSet<(u64, String)>>,
}

impl Entries {
    pub(crate) fn put(&mut self, key: String, entry: Entry) {
        self.remove(&key);
        if let Some((kind, name)) = key.split_once(' ') {
            self.by_number.entry(kind.into()).or_default().insert((entry.number, name.into()));
        }
        self.by_key.insert(key, entry);
    }

    pub(crate) fn remove(&mut self, key: &str) {
        if let Some((old, (kind, name))) = self.by_key.remove(key).zip(key.split_once(' ')) {
            self.by_number.entry(kind.into()).or_default().remove(&(old.number, name.into()));
        }
    }

    pub(super) fn get(&self, kind: &str, name: &str) -> Option<&Entry> {
        self.by_key.get(&key(kind, name))
    }

    pub(super) fn count(&self, kind: &str) -> usize {
        self.by_number.get(kind).map_or(0, imbl::OrdSet::len)
    }

    pub(super) fn name_of(&self, kind: &str, number: u64) -> Option<&str> {
        let (found, name) = self.by_number.get(kind)?.range((number, String::new())..).next()?;
        (*found == number).then_some(name)
    }

    /// The names of a kind, oldest first.
    pub(super) fn oldest_first(&self, kind: &str) -> impl Iterator<Item = &str> {
        self.by_number.get(kind).into_iter().flatten().map(|(_, name)| name.as_str())
    }

    /// The names of a kind that sort after this one, in order.
    pub(super) fn names_after(&self, kind: &'static str, after: &str) -> impl Iterator<Item = &str> {
        let keys = self.by_key.range((Bound::Excluded(key(kind, after)), Bound::Unbounded));
        keys.map_while(move |(key, _)| key.strip_prefix(kind)?.strip_prefix(' '))
    }
}

pub(super) fn key(kind: &str, name: &str) -> String {
    format!("{kind} {name}")
}

impl State {
    pub(super) fn listed<T>(&self, kind: &str, name: &str, record: T) -> Listed<T> {
        Listed { record, entry: self.entries.get(kind, name).cloned().unwrap_or_default() }
    }
}

/// Adds to `changes` what follows from them in the directory. `given` stands in for stored entries;
/// one with no number is new.
pub(crate) fn follow(
    state: &State,
    changes: &mut Vec<Change>,
    given: Vec<(String, Entry)>,
    now: Millis,
) -> Result<()> {
    let given_out = state.entries.by_key.get(LAST).map_or(0, |last| last.number);
    let (mut last, mut more, mut given) = (given_out, Vec::new(), BTreeMap::from_iter(given));
    for change in changes.iter() {
        let (Change::Put(row) | Change::Remove(row)) = change;
        match (row.key.split_once(' ').map(|(kind, _)| kind), change) {
            (Some("agent" | "policy"), Change::Put(_)) => {
                let known = given.remove(&row.key).or_else(|| state.entries.by_key.get(&row.key).cloned());
                let mut entry =
                    Entry { updated_at: now, from_file: row.from_file, ..known.unwrap_or_default() };
                if entry.number == 0 {
                    last += 1;
                    (entry.number, entry.created_at) = (last, now);
                }
                more.push(Change::Put(FactRow::of_entry(&row.key, &entry)?));
            }
            (Some("agent" | "policy"), Change::Remove(_)) => {
                more.push(Change::Remove(FactRow::of_entry(&row.key, &Entry::default())?));
            }
            (Some("user" | "resource"), _) => more.extend(yield_attributes(state, change, row)?),
            _ => {}
        }
    }
    for (key, entry) in given.into_iter().filter(|(key, entry)| state.entries.by_key.get(key) != Some(entry))
    {
        more.push(Change::Put(FactRow::of_entry(&key, &Entry { updated_at: now, ..entry })?));
    }
    if last != given_out {
        more.push(Change::Put(FactRow::of_entry(LAST, &Entry { number: last, ..Entry::default() })?));
    }
    changes.append(&mut more);
    Ok(())
}

/// An added attribute passes to a file that declares it, so that removing it there removes it. A
/// user's go with the user, and so do not pass to the next holder of the id.
fn yield_attributes(state: &State, change: &Change, row: &FactRow) -> Result<Option<Change>> {
    let declared = match row.read()? {
        Stored::Fact(Fact::User(user)) => {
            Resource { attributes: user.attributes, ..Resource::new(Subject::USER, &user.id) }
        }
        Stored::Fact(Fact::Resource(resource)) => resource,
        _ => return Ok(None),
    };
    let added = state.snapshot.added_attributes(&declared.kind, &declared.id);
    let mut kept = (*added).clone();
    kept.retain(|name, _| match change {
        Change::Put(_) => !declared.attributes.contains_key(name),
        Change::Remove(_) => declared.kind != Subject::USER,
    });
    if kept.len() == added.len() {
        return Ok(None);
    }
    let make = if kept.is_empty() { Change::Remove } else { Change::Put };
    Ok(Some(make(FactRow::of_fact(&Fact::Attributes(Resource { attributes: kept, ..declared }), false)?)))
}
