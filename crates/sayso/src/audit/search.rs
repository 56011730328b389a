//! Searching the log a stretch at a time, so that no page costs more as the log grows.

use super::walk::{self, NEWEST};
use super::{AuditEntry, AuditFilter, Block};
use crate::store::AuditQuery;
use crate::{Caller, Millis, Result, limits};

/// Entries are in the order of their commits, which differs from that of their times by less than this.
const DISORDER: Millis = 60_000;
/// This many blocks in a row that are too old end a search. One alone may have been stored late.
const OLD_BLOCKS: usize = 64;
/// A block costs as much to fetch as this many entries do to read.
const BLOCK_COST: i64 = 8;

/// What one stretch of the log holds.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct AuditFinds {
    /// Newest first.
    pub entries: Vec<AuditEntry>,
    /// The `before` that goes on from here. `None` once nothing older can match.
    pub next: Option<i64>,
    /// About how far back it has looked.
    pub reached: Option<Millis>,
}

impl Caller {
    /// The newest matches with an id below `before`. For admins.
    ///
    /// It stops after [`limits::SCANNED_ENTRIES`], so a short or empty result may still have a `next`.
    pub async fn search_audit(
        &self,
        filter: &AuditFilter,
        before: Option<i64>,
        limit: usize,
    ) -> Result<AuditFinds> {
        self.open_audit().await?;
        let (store, org, limit) =
            (&*self.node.store, self.org.number, limit.clamp(1, limits::RECORDS_PER_PAGE));
        let before = match (before, filter.until) {
            (Some(before), _) => before,
            (None, Some(until)) => self.first_after(until.saturating_add(DISORDER)).await?,
            (None, None) => i64::MAX,
        };
        let holder = walk::one(store, org, AuditQuery::After(before.saturating_sub(1))).await?;
        let from = holder.map_or(NEWEST, |block| AuditQuery::Before(block.last.saturating_add(1)));
        let sieve = self.sieve(filter).await?;
        let mut blocks = self.walk(from).skipping(&sieve.skipped);
        let (mut finds, mut work, mut too_old) = (AuditFinds::default(), 0, 0);
        while let Some(block) = blocks.next().await? {
            finds.reached = time_of(&block);
            for line in sieve.matches(&sieve.unpack(&block)?, i64::MIN..=before.saturating_sub(1)).rev() {
                let line = line?;
                if finds.entries.len() == limit {
                    return Ok(AuditFinds { next: Some(line.id + 1), ..finds });
                }
                finds.entries.push(line.into_entry()?);
            }
            let is_old = finds
                .reached
                .zip(filter.since)
                .is_some_and(|(at, since)| at < since.saturating_sub(DISORDER));
            too_old = if is_old { too_old + 1 } else { 0 };
            if too_old == OLD_BLOCKS {
                break;
            }
            work += block.count + BLOCK_COST;
            if work >= limits::SCANNED_ENTRIES && block.first() < before {
                return Ok(AuditFinds { next: Some(block.first()), ..finds });
            }
        }
        Ok(finds)
    }

    /// An id from which on entries are later than `time`, found by halving.
    async fn first_after(&self, time: Millis) -> Result<i64> {
        let block = |query| walk::one(&*self.node.store, self.org.number, query);
        let (mut low, mut high) = (0, block(NEWEST).await?.map_or(0, |newest| newest.last));
        while low < high {
            let middle = low.midpoint(high);
            match block(AuditQuery::After(middle)).await? {
                Some(found) if time_of(&found).is_some_and(|at| at <= time) => low = found.last,
                _ => high = middle,
            }
        }
        // The block that holds the turn has entries from both sides of it.
        Ok(block(AuditQuery::After(low)).await?.map_or(i64::MAX, |turn| turn.last.saturating_add(1)))
    }
}

fn time_of(block: &Block) -> Option<Millis> {
    block.parts().map(|(newest, ..)| newest)
}
