//! One pass over an organization's blocks, in either direction.

use std::ops::RangeInclusive;
use std::vec;

use super::Block;
use crate::Result;
use crate::store::{AuditQuery, Store, ends_listing};

/// A read from the store is of about this many bytes, so that the commits behind it hardly wait.
const READ_BYTES: usize = 512 << 10;
/// Blocks in a first read. Each later one is of four times as many, up to that size.
const FIRST_READ: usize = 4;
/// Other tasks get a turn after this many bytes of blocks.
const TURN_BYTES: usize = 32 << 10;

/// The log is divided into stretches of ids. A block belongs to that of its last entry.
const STRETCH: i64 = 4096;

pub(super) fn stretch_of(id: i64) -> i64 {
    id.div_euclid(STRETCH)
}

/// Runs of stretches, in order.
pub(super) type Stretches = Vec<RangeInclusive<i64>>;

pub(super) struct Walk<'a> {
    store: &'a dyn Store,
    org: i64,
    /// `None` once the store has given its last block.
    rest: Option<AuditQuery>,
    read: vec::IntoIter<Block>,
    next_read: usize,
    since_turn: usize,
    skipped: &'a [RangeInclusive<i64>],
}

impl<'a> Walk<'a> {
    pub(super) fn new(store: &'a dyn Store, org: i64, from: AuditQuery) -> Self {
        let read = vec::IntoIter::default();
        Self { store, org, rest: Some(from), read, next_read: FIRST_READ, since_turn: 0, skipped: &[] }
    }

    pub(super) fn skipping(self, skipped: &'a [RangeInclusive<i64>]) -> Self {
        Self { skipped, ..self }
    }

    pub(super) async fn next(&mut self) -> Result<Option<Block>> {
        while !self.has_read_ahead()
            && let Some(query) = self.rest
        {
            let query = self.leap(query);
            let mut blocks = self.store.audit(self.org, query, self.next_read).await?;
            let are_last = ends_listing(blocks.iter().map(|block| block.body.len()), self.next_read);
            self.rest = blocks.last().filter(|_| !are_last).map(|block| match query {
                AuditQuery::Before(_) => AuditQuery::Before(block.last),
                AuditQuery::After(_) => AuditQuery::After(block.last),
            });
            let bytes: usize = blocks.iter().map(|block| block.body.len() + 128).sum();
            self.next_read = (blocks.len() * READ_BYTES / bytes.max(READ_BYTES / 4)).max(1);
            blocks.retain(|block| self.skipped_around(block.last).is_none());
            self.read = blocks.into_iter();
        }
        if self.since_turn >= TURN_BYTES {
            self.since_turn = 0;
            tokio::task::yield_now().await;
        }
        Ok(self.read.next().inspect(|block| self.since_turn += block.body.len()))
    }

    pub(super) fn has_read_ahead(&self) -> bool {
        self.read.len() > 0
    }

    /// The query that goes on past whatever is skipped at the start of this one.
    fn leap(&mut self, mut query: AuditQuery) -> AuditQuery {
        loop {
            let further = match query {
                AuditQuery::Before(id) => (self.skipped_around(id.saturating_sub(1)))
                    .map(|skipped| AuditQuery::Before(skipped.start() * STRETCH)),
                AuditQuery::After(id) => (self.skipped_around(id.saturating_add(1)))
                    .map(|skipped| AuditQuery::After((skipped.end() + 1) * STRETCH - 1)),
            };
            let Some(further) = further else { return query };
            (query, self.next_read) = (further, self.next_read.min(FIRST_READ));
        }
    }

    fn skipped_around(&self, id: i64) -> Option<&'a RangeInclusive<i64>> {
        let stretch = stretch_of(id);
        let next = self.skipped.get(self.skipped.partition_point(|skipped| *skipped.end() < stretch));
        next.filter(|skipped| skipped.contains(&stretch))
    }
}

pub(super) const OLDEST: AuditQuery = AuditQuery::After(i64::MIN);
pub(super) const NEWEST: AuditQuery = AuditQuery::Before(i64::MAX);

/// The first block that the query gives.
pub(super) async fn one(store: &dyn Store, org: i64, query: AuditQuery) -> Result<Option<Block>> {
    Ok(store.audit(org, query, 1).await?.pop())
}
