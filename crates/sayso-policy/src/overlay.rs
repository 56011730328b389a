//! What is laid over a record by someone who may not own it: a suspension, and further attributes.
//!
//! The graph holds the combined record, so a decision pays nothing for this.

use std::sync::Arc;

use compact_str::CompactString;

use crate::facts::Record;
use crate::{Agent, Fact, Resource, Snapshot, Status, Subject, User, canonical, json};

/// By canonical type, and id.
pub(crate) type Overlays = imbl::OrdMap<(CompactString, CompactString), Overlay>;

#[derive(Clone, Debug, Default)]
pub(crate) struct Overlay {
    declared: Option<Arc<Record>>,
    pub(crate) suspended: bool,
    pub(crate) attributes: Arc<json::Object>,
}

impl Overlay {
    fn combined(&self, kind: &str, id: &str) -> Option<Record> {
        let mut record = match (self.declared.as_deref(), kind) {
            (Some(record), _) => record.clone(),
            // With no record, a tuple would make the user known and active.
            (None, Subject::USER) if self.suspended => Record::User(User::new(id)),
            (None, Subject::USER | Subject::AGENT) => return None,
            (None, _) => Record::Resource(Resource::new(kind, id)),
        };
        if let Record::Agent(Agent { status, .. }) | Record::User(User { status, .. }) = &mut record
            && self.suspended
        {
            *status = Status::Suspended;
        }
        let (Record::Agent(Agent { attributes, .. })
        | Record::User(User { attributes, .. })
        | Record::Resource(Resource { attributes, .. })) = &mut record;
        for (name, value) in self.attributes.iter() {
            attributes.entry(name).or_insert_with(|| value.clone());
        }
        Some(record)
    }
}

impl Snapshot {
    /// An agent's, a user's or a resource's record as it was written, with nothing laid over it.
    pub fn declared(&self, kind: &str, id: &str) -> Option<Fact> {
        Some(match Arc::unwrap_or_clone(self.overlay(&canonical(kind), id).declared?) {
            Record::Agent(agent) => Fact::Agent(agent),
            Record::User(user) => Fact::User(user),
            Record::Resource(resource) => Fact::Resource(resource),
        })
    }

    /// The attributes that a [`Fact::Attributes`] gives a user or a resource.
    pub fn added_attributes(&self, kind: &str, id: &str) -> Arc<json::Object> {
        self.overlay(&canonical(kind), id).attributes
    }

    fn overlay(&self, kind: &str, id: &str) -> Overlay {
        let bare = || Overlay {
            declared: self.graph.node(kind, id).and_then(|node| node.record.clone()),
            ..Overlay::default()
        };
        self.overlays.get(&(kind.into(), id.into())).cloned().unwrap_or_else(bare)
    }

    /// Sets or removes a record, under whatever is laid over it. `kind` is canonical.
    pub(crate) fn declare(&mut self, kind: &str, id: &str, record: Option<Record>) {
        match !self.overlays.is_empty() && self.overlays.contains_key(&(kind.into(), id.into())) {
            true => self.lay_over(kind, id, |overlay| overlay.declared = record.map(Arc::new)),
            false => self.set_record(kind, id, record),
        }
    }

    pub(crate) fn lay_over(&mut self, kind: &str, id: &str, edit: impl FnOnce(&mut Overlay)) {
        let (mut overlay, key) = (self.overlay(kind, id), (kind.into(), id.into()));
        edit(&mut overlay);
        if overlay.suspended || !overlay.attributes.is_empty() {
            self.set_record(kind, id, overlay.combined(kind, id));
            self.overlays.insert(key, overlay);
        } else {
            self.set_record(kind, id, overlay.declared.map(Arc::unwrap_or_clone));
            self.overlays.remove(&key);
        }
    }

    fn set_record(&mut self, kind: &str, id: &str, record: Option<Record>) {
        let aliases =
            |snapshot: &Self| if kind == Subject::USER { snapshot.aliases_of(id) } else { Vec::new() };
        aliases(self).iter().for_each(|alias| _ = self.aliases.remove(alias));
        self.graph.set_record(kind, id, record);
        let new = aliases(self);
        self.aliases.extend(new);
    }
}
