//! An unbroken piece of the change log.

use crate::Result;
use crate::store::{Change, Head, LogEntry, Revision, Store, StoreError};

pub(super) struct Log<'a> {
    store: &'a dyn Store,
    org: i64,
    pub(super) entries: Vec<LogEntry>,
    /// Where they lead.
    pub(super) head: Head,
}

impl<'a> Log<'a> {
    pub(super) fn from(store: &'a dyn Store, org: i64, head: Head) -> Self {
        Self { store, org, entries: Vec::new(), head }
    }

    pub(super) async fn from_now(store: &'a dyn Store, org: i64) -> Result<Self> {
        Ok(Self::from(store, org, store.changes(org, Revision::MAX).await?.0))
    }

    /// Reads up to the present. False if the store does not have the whole way there, as after a large
    /// change, a pruning or a restore of the database.
    pub(super) async fn read_on(&mut self) -> Result<bool> {
        let (head, more) = self.store.changes(self.org, self.head.revision).await?;
        let leads = more.first().map_or(head, |first| first.follows) == self.head
            && more.iter().map(|entry| entry.follows.revision).eq(self.head.revision..head.revision);
        self.head = head;
        self.entries.extend(more);
        Ok(leads)
    }

    /// Whether it changes anything that the policy file owns.
    pub(super) fn has_apply(&self) -> Result<bool, StoreError> {
        for entry in &self.entries {
            if entry.changes()?.iter().any(|(Change::Put(row) | Change::Remove(row))| row.from_file) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

impl LogEntry {
    pub(super) fn changes(&self) -> Result<Vec<Change>, StoreError> {
        serde_json::from_str(&self.body).map_err(StoreError::failed)
    }
}
