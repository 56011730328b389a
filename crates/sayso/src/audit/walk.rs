//! One pass over an organization's blocks, in either direction.

use std::vec;

use super::Block;
use crate::Result;
use crate::store::{AuditQuery, Store};

/// Blocks read from the store at a time.
pub(super) const BLOCKS: usize = 64;

pub(super) struct Walk<'a> {
    store: &'a dyn Store,
    org: i64,
    /// `None` once the store has given its last block.
    rest: Option<AuditQuery>,
    read: vec::IntoIter<Block>,
}

impl<'a> Walk<'a> {
    pub(super) fn new(store: &'a dyn Store, org: i64, from: AuditQuery) -> Self {
        Self { store, org, rest: Some(from), read: vec::IntoIter::default() }
    }

    pub(super) async fn next(&mut self) -> Result<Option<Block>> {
        if let Some(query) = self.rest.filter(|_| self.read.len() == 0) {
            let blocks = self.store.audit(self.org, query, BLOCKS).await?;
            self.rest = blocks.last().filter(|_| blocks.len() == BLOCKS).map(|block| match query {
                AuditQuery::Before(_) => AuditQuery::Before(block.last),
                AuditQuery::After(_) => AuditQuery::After(block.last),
            });
            self.read = blocks.into_iter();
        }
        // Unpacking a block takes long enough for evaluations to notice.
        tokio::task::yield_now().await;
        Ok(self.read.next())
    }
}

pub(super) const OLDEST: AuditQuery = AuditQuery::After(i64::MIN);
pub(super) const NEWEST: AuditQuery = AuditQuery::Before(i64::MAX);

/// The first block that the query gives.
pub(super) async fn one(store: &dyn Store, org: i64, query: AuditQuery) -> Result<Option<Block>> {
    Ok(store.audit(org, query, 1).await?.pop())
}
