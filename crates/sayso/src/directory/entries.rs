//! What sayso itself keeps about each agent and policy: a number, two times and its owner.
//!
//! These are rows apart, so that applying the same file again changes nothing.

use std::collections::BTreeMap;

use sayso_policy::{Fact, Resource, Subject};
use serde::{Deserialize, Serialize};

use super::register::Register;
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

/// An organization's entries. Their keys are those of their facts.
#[derive(Clone, Default)]
pub(crate) struct Entries {
    pub(super) agents: Register,
    pub(super) policies: Register,
    last: u64,
}

impl Entries {
    pub(crate) fn put(&mut self, key: String, entry: Entry) {
        match key.split_once(' ') {
            Some(("agent", id)) => self.agents.put(id, entry),
            Some(("policy", name)) => self.policies.put(name, entry),
            _ if key == LAST => self.last = entry.number,
            _ => {}
        }
    }

    pub(crate) fn remove(&mut self, key: &str) {
        match key.split_once(' ') {
            Some(("agent", id)) => self.agents.remove(id),
            Some(("policy", name)) => self.policies.remove(name),
            _ => {}
        }
    }

    fn get(&self, key: &str) -> Option<Entry> {
        match key.split_once(' ')? {
            ("agent", id) => self.agents.get(id),
            ("policy", name) => self.policies.get(name),
            _ => None,
        }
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
    let given_out = state.entries.last;
    let (mut last, mut more, mut given) = (given_out, Vec::new(), BTreeMap::from_iter(given));
    for change in changes.iter() {
        let (Change::Put(row) | Change::Remove(row)) = change;
        match (row.key.split_once(' ').map(|(kind, _)| kind), change) {
            (Some("agent" | "policy"), Change::Put(_)) => {
                let known = given.remove(&row.key).or_else(|| state.entries.get(&row.key));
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
    for (key, entry) in
        given.into_iter().filter(|(key, entry)| state.entries.get(key).as_ref() != Some(entry))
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
