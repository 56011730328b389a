//! What each stretch of the log mentions, so that a search need not read those that cannot match.
//!
//! Summaries are kept in memory, and made in the background once someone searches a long log. So they
//! cost a write nothing, and there is nothing in the store with which to hide an entry.

use std::collections::{BTreeSet, VecDeque};
use std::hash::BuildHasher;
use std::ops::RangeInclusive;
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};

use foldhash::HashSet;
use foldhash::fast::RandomState;

use super::Block;
use super::line::{Field, Line, Unpacked};
use super::prune::Anchor;
use super::walk::{self, NEWEST, OLDEST, stretch_of};
use crate::state::blocking;
use crate::store::{AuditQuery, StoreError};
use crate::{Caller, Millis, Result};

/// Fewer stretches than this are not worth summarizing.
const FEW: i64 = 4;
/// Past this, an organization's oldest summaries are dropped.
const MOST_BYTES: usize = 64 << 20;

/// One organization's.
#[derive(Default)]
pub(crate) struct Summaries {
    made: Mutex<Made>,
    making: Arc<tokio::sync::Mutex<()>>,
}

#[derive(Default)]
struct Made {
    oldest_first: VecDeque<Arc<Summary>>,
    bytes: usize,
    /// The last block that they cover.
    end: Anchor,
    /// The block after it. While the store has that, the chain says that they miss none.
    proof: Anchor,
}

pub(super) struct Summary {
    pub(super) stretches: RangeInclusive<i64>,
    pub(super) times: RangeInclusive<Millis>,
    pub(super) event_types: BTreeSet<String>,
    /// Hashes, sorted.
    terms: Box<[u32]>,
}

impl Summary {
    pub(super) fn may_have(&self, field: Field, text: &str) -> bool {
        self.terms.binary_search(&hash(field, text)).is_ok()
    }

    fn of(stretches: RangeInclusive<i64>, blocks: &[Block]) -> Result<Self, StoreError> {
        let (mut terms, mut event_types) = (HashSet::default(), BTreeSet::new());
        let (mut earliest, mut latest) = (Millis::MAX, Millis::MIN);
        for block in blocks {
            for (id, line) in Unpacked::of(block)?.lines() {
                let line = Line::parse(id, line)?;
                line.each_term(|field, text| _ = terms.insert(hash(field, text)));
                (earliest, latest) = (earliest.min(line.created_at), latest.max(line.created_at));
                if !event_types.contains(&*line.event_type) {
                    event_types.insert(line.event_type.into_owned());
                }
            }
        }
        let mut terms: Box<[_]> = terms.into_iter().collect();
        terms.sort_unstable();
        Ok(Self { stretches, times: earliest..=latest, event_types, terms })
    }

    fn bytes(&self) -> usize {
        size_of_val(&*self.terms) + 512
    }
}

fn hash(field: Field, text: &str) -> u32 {
    static HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::default);
    HASHER.hash_one((field, text)) as u32
}

impl Summaries {
    fn made(&self) -> MutexGuard<'_, Made> {
        self.made.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Made {
    fn drop_oldest_while(&mut self, test: impl Fn(&Summary, usize) -> bool) {
        while let Some(dropped) = self.oldest_first.pop_front_if(|oldest| test(oldest, self.bytes)) {
            self.bytes -= dropped.bytes();
        }
    }
}

impl Caller {
    /// The summaries that are true of the log as it is now, oldest first. It sets about making more if many lack.
    pub(super) async fn summaries(&self) -> Result<Vec<Arc<Summary>>> {
        let (all, block) =
            (&self.org.summaries, |query| walk::one(&*self.node.store, self.org.number, query));
        let Some((oldest, newest)) = block(OLDEST).await?.zip(block(NEWEST).await?) else {
            return Ok(Vec::new());
        };
        let (mut known, end, proof) = {
            let mut made = all.made();
            // Retention may have taken a part of the oldest stretch.
            made.drop_oldest_while(|summary, _| *summary.stretches.start() <= stretch_of(oldest.last));
            (Vec::from(made.oldest_first.clone()), made.end.through, made.proof.clone())
        };
        let stored = block(AuditQuery::After(proof.through - 1)).await?;
        let is_kept =
            stored.is_some_and(|stored| (stored.last, &stored.link) == (proof.through, &proof.link));
        let through = if is_kept { end } else { oldest.last };
        if stretch_of(newest.last) - stretch_of(through) > FEW
            && let Ok(alone) = Arc::clone(&all.making).try_lock_owned()
        {
            let mut made = all.made();
            if !is_kept {
                let end = Anchor { through, link: oldest.link };
                *made = Made { proof: end.clone(), end, ..Made::default() };
            }
            let (caller, from) = (self.clone(), made.end.clone());
            tokio::spawn(async move {
                if let Err(error) = caller.summarize(from).await {
                    tracing::debug!(
                        error = &error as &dyn std::error::Error,
                        "the audit log was not summarized"
                    );
                }
                drop(alone);
            });
        }
        known.retain(|_| is_kept);
        Ok(known)
    }

    /// Summarizes the stretches after that of the anchor, but for the newest, which may yet grow.
    async fn summarize(&self, mut reached: Anchor) -> Result<()> {
        let (mut first, mut gathered) = (stretch_of(reached.through) + 1, Vec::<Block>::new());
        let mut blocks = self.walk(AuditQuery::After(reached.through));
        while let Some(block) = blocks.next().await?.filter(|block| reached.leads_to(block)) {
            let end =
                std::mem::replace(&mut reached, Anchor { through: block.last, link: block.link.clone() });
            if !gathered.is_empty() && stretch_of(end.through) < stretch_of(block.last) {
                let whole = std::mem::take(&mut gathered);
                let stretches = first..=stretch_of(end.through);
                first = stretches.end() + 1;
                let summary = blocking(move || Summary::of(stretches, &whole)).await?;
                let mut made = self.org.summaries.made();
                (made.end, made.proof, made.bytes) = (end, reached.clone(), made.bytes + summary.bytes());
                made.oldest_first.push_back(Arc::new(summary));
                made.drop_oldest_while(|_, bytes| bytes > MOST_BYTES);
            }
            gathered.extend((stretch_of(block.last) >= first).then_some(block));
        }
        Ok(())
    }
}
