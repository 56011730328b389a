//! Dropping the oldest entries, in a way that the chain itself records.

use serde::{Deserialize, Serialize};

use super::filter::Sieve;
use super::read::ANY;
use super::walk::{NEWEST, OLDEST, Walk};
use super::{AuditFilter, Block, Lines, Link};
use crate::store::{Commit, Committed, Purge, Store};
use crate::{Caller, Millis, Result};

const PRUNED: &str = "audit.pruned";
/// The most bytes of blocks to delete in one transaction, which other writes may be waiting for.
const AT_ONCE: usize = 2 << 20;

/// The context of an `audit.pruned` entry: where the chain that is left begins.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Anchor {
    /// The id of the last entry dropped.
    pub(super) through: i64,
    /// The link after it.
    #[serde(with = "hex")]
    pub(super) link: Link,
}

impl Caller {
    /// Drops the oldest blocks, up to the first that has an entry after `cutoff`. Gives how many entries.
    ///
    /// It stops at a break in the chain, which is evidence.
    pub(crate) async fn prune_audit(&self, cutoff: Millis) -> Result<u64> {
        let (store, org, mut pruned) = (&*self.node.store, self.org.number, 0);
        loop {
            let mut blocks = self.walk(OLDEST);
            let is_old = |block: &Block| block.parts().is_some_and(|(newest, ..)| newest <= cutoff);
            let Some(oldest) = blocks.next().await?.filter(is_old) else { return Ok(pruned) };
            let start = anchor_of(store, org, &oldest).await?;
            let (mut end, mut next) = (start.clone(), Some(oldest));
            let mut taken = 0;
            while let Some(block) = next.filter(|block| taken < AT_ONCE && is_old(block)) {
                if !end.leads_to(&block) || block.link != block.expected_link() {
                    tracing::error!(?block, "the audit log is broken, and is kept; run `sayso audit verify`");
                    break;
                }
                taken += block.body.len();
                (end, next) = (Anchor { through: block.last, link: block.link }, blocks.next().await?);
            }
            // The entry comes first, so that a crash between the two leaves nothing unexplained.
            let mut audit = Lines::default();
            audit.push(self.now(), PRUNED, self.subject(), ("audit", "log"), &end);
            let commit = Commit { org, assumes: None, write: None, audit };
            if taken == 0 || self.node.commit(commit).await? != Committed::Done {
                return Ok(pruned);
            }
            store.purge(org, Purge::Audit(end.through)).await?;
            pruned += end.through.abs_diff(start.through);
            if taken < AT_ONCE {
                return Ok(pruned);
            }
        }
    }
}

impl Anchor {
    pub(super) fn leads_to(&self, block: &Block) -> bool {
        self.through.checked_add(1) == Some(block.first()) && self.link == block.previous
    }
}

/// Where the log says that it begins: the latest anchor before its oldest block, or else its very start.
pub(super) async fn anchor_of(store: &dyn Store, org: i64, oldest: &Block) -> Result<Anchor> {
    let sieve = Sieve::new(&AuditFilter { event_type: Some(PRUNED.into()), ..AuditFilter::default() });
    let (mut found, mut blocks) = (Anchor::default(), Walk::new(store, org, NEWEST));
    while found.through < oldest.first().saturating_sub(1)
        && let Some(block) = blocks.next().await?
    {
        // A block that cannot be read is reported by whoever follows the chain to it.
        for line in sieve.matches(&sieve.unpack(&block).unwrap_or_default(), ANY).flatten() {
            let anchor: Anchor = serde_json::from_str(line.context.get()).unwrap_or_default();
            if (found.through..oldest.first()).contains(&anchor.through) {
                found = anchor;
            }
        }
    }
    Ok(found)
}
