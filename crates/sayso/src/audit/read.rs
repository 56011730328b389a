//! Reading the audit log.

use super::AuditEntry;
use crate::caller::Scope;
use crate::store::AuditQuery;
use crate::{Caller, Millis, Result, limits};

/// Blocks read from the store at a time.
pub(super) const BLOCKS: usize = 32;

/// Which audit entries to read. Every field that is set must match.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct AuditFilter {
    /// The entry's `event_type`.
    pub event_type: Option<String>,
    /// The entry's `actor_id`.
    pub actor_id: Option<String>,
    /// The entry's `target_id`.
    pub target_id: Option<String>,
    /// The earliest time.
    pub since: Option<Millis>,
    /// The latest time.
    pub until: Option<Millis>,
}

/// Some entries of the audit log, newest first.
#[derive(Clone, Debug, Default)]
pub struct AuditPage {
    /// The entries.
    pub entries: Vec<AuditEntry>,
    /// How many match in all.
    pub total: u64,
}

impl AuditFilter {
    fn matches(&self, entry: &AuditEntry) -> bool {
        let texts = [
            (&self.event_type, &entry.event_type),
            (&self.actor_id, &entry.actor_id),
            (&self.target_id, &entry.target_id),
        ];
        texts.iter().all(|(wanted, found)| wanted.as_ref().is_none_or(|wanted| wanted == *found))
            && self.since.is_none_or(|since| entry.created_at >= since)
            && self.until.is_none_or(|until| entry.created_at <= until)
    }
}

impl Caller {
    /// Reads the audit log, skipping the newest `skip` matches. For admins.
    ///
    /// It includes every evaluation that this node has answered. With a filter, it reads the whole log.
    pub async fn audit(&self, filter: &AuditFilter, skip: u64, limit: usize) -> Result<AuditPage> {
        self.admit(&self.org.state(), Scope::Admin)?;
        self.node.audit.flush().await?;
        let (limit, unfiltered) = (limit.min(limits::RECORDS_PER_PAGE), *filter == AuditFilter::default());
        let (mut page, mut before, mut newest) = (AuditPage::default(), i64::MAX, 0);
        loop {
            let blocks = self.node.store.audit(self.org.number, AuditQuery::Before(before), BLOCKS).await?;
            if blocks.is_empty() {
                return Ok(page);
            }
            for block in blocks {
                (before, newest) = (block.last, newest.max(block.last));
                if unfiltered && page.entries.len() == limit {
                    return Ok(AuditPage { total: newest.unsigned_abs(), ..page });
                }
                if unfiltered && page.total + block.count.unsigned_abs() <= skip {
                    page.total += block.count.unsigned_abs();
                    continue;
                }
                for entry in block.entries()?.into_iter().rev().filter(|entry| filter.matches(entry)) {
                    page.total += 1;
                    page.entries.extend((page.total > skip && page.entries.len() < limit).then_some(entry));
                }
                tokio::task::yield_now().await;
            }
        }
    }
}
