//! An organization's grants, indexed so that issuing or revoking one reads none of the others.

use std::ops::Deref;
use std::sync::Arc;

use imbl::{HashMap, HashSet, OrdSet};
use sayso_policy::Subject;

use crate::{Grant, Millis};

/// Reads as a map from ids.
#[derive(Clone, Default)]
pub(crate) struct Grants {
    by_id: HashMap<String, Arc<Grant>>,
    /// For each issuer, the expiry and the id of those that are not revoked.
    unrevoked: HashMap<String, OrdSet<(Millis, String)>>,
    children: HashMap<String, HashSet<String>>,
}

impl Deref for Grants {
    type Target = HashMap<String, Arc<Grant>>;

    fn deref(&self) -> &Self::Target {
        &self.by_id
    }
}

impl Grants {
    pub(super) fn put(&mut self, grant: Arc<Grant>) {
        let id = &grant.delegation_id;
        let (issued, entry) = (self.issued(&grant), (grant.bounds.expires_at, id.clone()));
        if grant.revoked_at.is_some() {
            issued.remove(&entry);
        } else {
            issued.insert(entry);
        }
        if let Some(parent) = &grant.parent_delegation_id {
            self.children.entry(parent.clone()).or_default().insert(id.clone());
        }
        self.by_id.insert(id.clone(), grant);
    }

    pub(super) fn remove(&mut self, id: &str) {
        let Some(grant) = self.by_id.remove(id) else { return };
        self.issued(&grant).remove(&(grant.bounds.expires_at, id.into()));
        self.children.remove(id);
        if let Some(siblings) = grant.parent_delegation_id.as_ref().and_then(|id| self.children.get_mut(id)) {
            siblings.remove(id);
        }
    }

    fn issued(&mut self, grant: &Grant) -> &mut OrdSet<(Millis, String)> {
        self.unrevoked.entry(grant.issuer().to_string()).or_default()
    }

    /// Whether this issuer has that many live grants.
    pub(crate) fn has_live(&self, issuer: Subject<'_>, count: usize, now: Millis) -> bool {
        let issued = self.unrevoked.get(&issuer.to_string()).filter(|issued| issued.len() >= count);
        issued.is_some_and(|issued| issued.iter().rev().take_while(|(end, _)| *end > now).count() >= count)
    }

    /// A grant and all below it, parents first.
    pub(crate) fn family(&self, id: &str) -> Vec<&Grant> {
        let (mut family, mut generation) = (Vec::new(), Vec::from_iter(self.by_id.get(id)));
        while !generation.is_empty() {
            generation.sort_unstable_by_key(|&grant| (grant.issued_at, &grant.delegation_id));
            family.extend(generation.iter().map(|&grant| &**grant));
            let below = |parent: &Arc<Grant>| {
                let ids = self.children.get(&parent.delegation_id).into_iter().flatten();
                let depth = parent.depth;
                ids.filter_map(|id| self.by_id.get(id)).filter(move |child| child.depth > depth)
            };
            generation = generation.into_iter().flat_map(below).collect();
        }
        family
    }
}
