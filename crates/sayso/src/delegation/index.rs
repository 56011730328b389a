//! An organization's grants, indexed so that issuing, listing or revoking some reads none of the others.

use std::collections::HashSet;
use std::ops::Deref;
use std::sync::Arc;

use imbl::{HashMap, OrdSet};
use sayso_policy::Subject;

use crate::multimap::MultiMap;
use crate::{Grant, Millis, limits};

/// Reads as a map from ids.
#[derive(Clone, Default)]
pub(crate) struct Grants {
    by_id: HashMap<String, Arc<Grant>>,
    by_issuer: HashMap<String, Issued>,
    by_parent: MultiMap<String>,
    by_party: MultiMap<String>,
}

#[derive(Clone, Default)]
struct Issued {
    /// The expiry and the id of each.
    unrevoked: OrdSet<(Millis, String)>,
    /// The [`Grant::bytes`] of all, dead ones too.
    bytes: usize,
}

impl Deref for Grants {
    type Target = HashMap<String, Arc<Grant>>;

    fn deref(&self) -> &Self::Target {
        &self.by_id
    }
}

impl Grants {
    pub(crate) fn put(&mut self, grant: Arc<Grant>) {
        let id = &grant.delegation_id;
        self.remove(id);
        let issued = self.by_issuer.entry(grant.issuer().to_string()).or_default();
        issued.unrevoked.extend(grant.revoked_at.is_none().then(|| (grant.bounds.expires_at, id.clone())));
        issued.bytes += grant.bytes();
        grant.parent_delegation_id.iter().for_each(|parent| self.by_parent.insert(parent, id.clone()));
        grant.parties().for_each(|party| self.by_party.insert(party, id.clone()));
        self.by_id.insert(id.clone(), grant);
    }

    pub(crate) fn remove(&mut self, id: &str) {
        let Some(grant) = self.by_id.remove(id) else { return };
        let issuer = grant.issuer().to_string();
        if let Some(issued) = self.by_issuer.get_mut(&issuer) {
            issued.unrevoked.remove(&(grant.bounds.expires_at, id.into()));
            issued.bytes -= grant.bytes();
            if issued.bytes == 0 {
                self.by_issuer.remove(&issuer);
            }
        }
        grant.parent_delegation_id.iter().for_each(|parent| self.by_parent.remove(parent, id.into()));
        grant.parties().for_each(|party| self.by_party.remove(party, id.into()));
    }

    pub(super) fn has_room(&self, issuer: Subject<'_>) -> bool {
        self.by_issuer.get(&issuer.to_string()).is_none_or(|issued| issued.bytes < limits::GRANT_BYTES)
    }

    /// Whether this issuer has that many live grants.
    pub(crate) fn has_live(&self, issuer: Subject<'_>, count: usize, now: Millis) -> bool {
        let issued = self.by_issuer.get(&issuer.to_string()).map(|issued| &issued.unrevoked);
        let issued = issued.filter(|issued| issued.len() >= count);
        issued.is_some_and(|issued| issued.iter().rev().take_while(|(end, _)| *end > now).count() >= count)
    }

    /// Those that a subject issued, has, or lends its authority to.
    pub(crate) fn of(&self, party: Subject<'_>) -> Vec<&Arc<Grant>> {
        self.by_party.get(party).filter_map(|id| self.by_id.get(id)).collect()
    }

    /// These grants and all below them, each once, parents first.
    pub(crate) fn and_below<'a>(&'a self, tops: impl IntoIterator<Item = &'a Arc<Grant>>) -> Vec<&'a Grant> {
        let (mut next, mut seen, mut found) = (Vec::from_iter(tops), HashSet::new(), Vec::new());
        while let Some(grant) = next.pop() {
            if seen.insert(&grant.delegation_id) {
                next.extend(self.by_parent.get(&grant.delegation_id).filter_map(|id| self.by_id.get(id)));
                found.push(&**grant);
            }
        }
        found.sort_unstable_by_key(|&grant| (grant.depth, grant.issued_at, &grant.delegation_id));
        found
    }

    /// Those that an agent issued or has, and all below them.
    pub(crate) fn through(&self, agent: &str) -> Vec<&Grant> {
        self.and_below(self.of(Subject::Agent(agent)))
    }
}
