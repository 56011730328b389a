//! Reading stored facts: in order, or by key wherever they are kept.

use std::collections::VecDeque;

use super::pack::{PACK, Unpacker};
use crate::store::{FactRow, Store};
use crate::{Caller, Result};

/// The most rows read from the store at a time. Each may be a pack.
pub(super) const PAGE: usize = 1024;

/// One pass over an organization's rows in the order of their keys. It can leap ahead, and reads more
/// at a time the longer it has not.
pub(crate) struct Scan<'a> {
    store: &'a dyn Store,
    org: i64,
    read: VecDeque<FactRow>,
    /// The lowest key that is yet to be read. `None` at the end.
    unread: Option<String>,
    page: usize,
}

impl<'a> Scan<'a> {
    pub(crate) fn new(store: &'a dyn Store, org: i64) -> Self {
        Self { store, org, read: VecDeque::new(), unread: Some(String::new()), page: PAGE }
    }

    /// Rows that are not packs. Empty at the end.
    pub(super) async fn next_loose_page(&mut self) -> Result<Vec<FactRow>> {
        loop {
            let mut rows = self.next_page().await?;
            rows.retain(|row| row.last_packed().is_none());
            if let Some(unread) = self.unread.as_mut().filter(|unread| unread.starts_with(PACK)) {
                *unread = PACK.replace(' ', "!");
            }
            if !rows.is_empty() || self.unread.is_none() {
                return Ok(rows);
            }
        }
    }

    async fn next_page(&mut self) -> Result<Vec<FactRow>> {
        let Some(from) = self.unread.take() else { return Ok(Vec::new()) };
        let rows = self.store.scan_facts(self.org, &from, self.page).await?;
        // No key holds a lower character.
        self.unread = rows.last().filter(|_| rows.len() == self.page).map(|row| format!("{}\u{1}", row.key));
        self.page = (self.page * 4).min(PAGE);
        Ok(rows)
    }

    /// Takes the next row from the key `from` on, if it is wanted.
    pub(crate) async fn next_if(
        &mut self,
        from: &str,
        is_wanted: impl FnOnce(&str) -> bool,
    ) -> Result<Option<FactRow>> {
        while self.read.pop_front_if(|row| *row.key < *from).is_some() {}
        if self.read.is_empty() {
            if let Some(unread) = self.unread.as_mut().filter(|unread| unread.as_str() < from) {
                (*unread, self.page) = (from.into(), 1);
            }
            self.read = self.next_page().await?.into();
        }
        Ok(self.read.pop_front_if(|row| is_wanted(&row.key)))
    }

    pub(crate) async fn next_with(&mut self, prefix: &str) -> Result<Option<FactRow>> {
        self.next_if(prefix, |key| key.starts_with(prefix)).await
    }
}

impl Caller {
    pub(crate) fn scan(&self) -> Scan<'_> {
        Scan::new(&*self.node.store, self.org.number)
    }

    /// Those of these facts that exist, whether the API wrote them or the file owns them.
    pub(crate) async fn facts(&self, mut keys: Vec<String>) -> Result<Vec<FactRow>> {
        let mut found = Vec::new();
        for some in keys.chunks(PAGE) {
            found.extend(self.node.store.facts(self.org.number, some.to_vec()).await?);
        }
        found.sort_unstable_by(|a, b| a.key.cmp(&b.key));
        keys.retain(|key| found.binary_search_by(|row| row.key.cmp(key)).is_err());
        keys.sort_unstable();
        let (mut keys, mut packs) = (keys.iter().peekable(), self.scan());
        while let Some(&lowest) = keys.peek()
            && let Some(pack) = packs.next_if(&format!("{PACK}{lowest}"), |key| key.starts_with(PACK)).await?
        {
            let mut facts = Unpacker::new([&pack])?;
            while let Some(key) = keys.next_if(|key| Some(key.as_str()) <= pack.last_packed()) {
                found.extend(facts.find(key)?.cloned());
            }
        }
        Ok(found)
    }
}
