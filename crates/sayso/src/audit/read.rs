//! Reading the audit log.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use super::line::{Line, Unpacked};
use super::walk::{self, NEWEST, OLDEST, Walk};
use super::{AuditEntry, AuditFilter, Block};
use crate::caller::Scope;
use crate::store::AuditQuery;
use crate::{Caller, Code, Error, Result, limits};

/// Every id.
pub(super) const ANY: RangeInclusive<i64> = i64::MIN..=i64::MAX;

/// Some entries of the audit log, newest first.
#[derive(Clone, Debug, Default)]
pub struct AuditPage {
    /// The entries.
    pub entries: Vec<AuditEntry>,
    /// How many match in all. With a filter, counting stops [`limits::COUNTED_ENTRIES`] past the page.
    pub total: u64,
}

impl Caller {
    /// Reads the audit log, skipping the newest `skip` matches. For admins.
    ///
    /// It includes every evaluation that this node has answered. With a filter, it reads back as far as
    /// it must to fill the page and count; [`Caller::search_audit`] does a bounded amount of work.
    pub async fn audit(&self, filter: &AuditFilter, skip: u64, limit: usize) -> Result<AuditPage> {
        self.open_audit().await?;
        let limit = limit.min(limits::RECORDS_PER_PAGE);
        if *filter == AuditFilter::default() {
            return self.page_by_id(skip, limit).await;
        }
        let (sieve, enough) =
            (self.sieve(filter).await?, skip.saturating_add(limit as u64 + limits::COUNTED_ENTRIES));
        let (mut page, mut blocks) = (AuditPage::default(), self.walk(NEWEST).skipping(&sieve.skipped));
        while page.total < enough
            && let Some(block) = blocks.next().await?
        {
            let wanted = usize::try_from(enough - page.total).unwrap_or(usize::MAX);
            for line in sieve.matches(&sieve.unpack(&block)?, ANY).rev().take(wanted) {
                let line = line?;
                page.total += 1;
                if page.total > skip && page.entries.len() < limit {
                    page.entries.push(line.into_entry()?);
                }
            }
        }
        Ok(page)
    }

    /// One entry of the audit log. For admins.
    pub async fn audit_entry(&self, id: i64) -> Result<AuditEntry> {
        self.open_audit().await?;
        let holder = AuditQuery::After(id.saturating_sub(1));
        let block = walk::one(&*self.node.store, self.org.number, holder).await?;
        let entry =
            block.map(|block| newest_of(&block, id..=id, 1)).transpose()?.and_then(|mut one| one.pop());
        entry.ok_or_else(|| Error::new(Code::NotFound, format!("there is no audit entry `{id}`")))
    }

    /// The types of event that the audit log holds. For admins.
    pub async fn audit_event_types(&self) -> Result<BTreeSet<String>> {
        self.open_audit().await?;
        let summaries = self.summaries().await?;
        let mut types: BTreeSet<_> =
            summaries.iter().flat_map(|summary| summary.event_types.clone()).collect();
        let summarized: Vec<_> = summaries.iter().map(|summary| summary.stretches.clone()).collect();
        let mut blocks = self.walk(OLDEST).skipping(&summarized);
        while let Some(block) = blocks.next().await? {
            for (id, line) in Unpacked::of(&block)?.lines() {
                types.insert(Line::parse(id, line)?.event_type.into_owned());
            }
        }
        Ok(types)
    }

    /// Checks that the caller may read the log, and stores the entries that still wait.
    pub(super) async fn open_audit(&self) -> Result<()> {
        self.admit(&self.org.state(), Scope::Admin)?;
        self.node.audit.flush().await
    }

    pub(super) fn walk(&self, from: AuditQuery) -> Walk<'_> {
        Walk::new(&*self.node.store, self.org.number, from)
    }

    /// Ids have no gaps, so a page is found without reading those before it.
    async fn page_by_id(&self, skip: u64, limit: usize) -> Result<AuditPage> {
        let block = |query| walk::one(&*self.node.store, self.org.number, query);
        let Some((oldest, newest)) = block(OLDEST).await?.zip(block(NEWEST).await?) else {
            return Ok(AuditPage::default());
        };
        let total = newest.last.abs_diff(oldest.first()).saturating_add(1);
        let (top, mut entries) = (newest.last.saturating_sub_unsigned(skip), Vec::new());
        if let Some(holder) = block(AuditQuery::After(top.saturating_sub(1))).await? {
            let mut blocks = self.walk(AuditQuery::Before(holder.last.saturating_add(1)));
            while entries.len() < limit
                && let Some(block) = blocks.next().await?
            {
                entries.extend(newest_of(&block, i64::MIN..=top, limit - entries.len())?);
            }
        }
        Ok(AuditPage { entries, total })
    }
}

/// A block's newest entries among those with these ids, newest first.
fn newest_of(block: &Block, ids: RangeInclusive<i64>, limit: usize) -> Result<Vec<AuditEntry>> {
    let unpacked = Unpacked::of(block)?;
    let wanted = unpacked.lines().into_iter().rev().filter(|(id, _)| ids.contains(id));
    wanted.take(limit).map(|(id, line)| Ok(Line::parse(id, line)?.into_entry()?)).collect()
}
