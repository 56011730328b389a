//! Following the chain from its start, to find the first entry that is not as it was written.

use std::fmt;

use sayso_policy::Organization;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::block::{MARK, mark};
use super::prune::{Anchor, anchor_of};
use super::walk::{self, OLDEST, Walk};
use super::{Block, Checkpoint};
use crate::key::Seed;
use crate::state::rows::Stored;
use crate::store::{AuditQuery, FactRow, Store};
use crate::{Caller, Error, Result};

/// What a check of one organization's audit log found.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[must_use]
pub struct Verification {
    /// The organization's slug.
    pub organization: String,
    /// Retention has dropped the entries up to this id. 0 if none.
    pub pruned_through: i64,
    /// The chain was followed up to this id.
    pub verified_through: i64,
    /// How many of the checkpoints it passes through.
    pub checkpoints: usize,
    /// The first thing wrong. `None` if the log is intact.
    pub broken: Option<Break>,
}

/// Where an audit log stops being what was written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Break {
    /// What happened.
    pub kind: BreakKind,
    /// The id of the first entry that it may have happened to.
    pub first: i64,
    /// The id of the last.
    pub last: i64,
}

/// What has happened to an audit log.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum BreakKind {
    /// An entry was changed.
    Edited,
    /// Entries are missing, and retention did not drop them.
    Removed,
    /// Entries are in another place.
    Reordered,
    /// The log ends before a checkpoint.
    Truncated,
    /// The chain is whole, but does not pass through a checkpoint.
    Rewritten,
    /// A checkpoint was signed with a key that is not the organization's.
    OtherKey,
    /// Every checkpoint is from before the oldest entry, so none vouches for the log.
    Outdated,
}

impl fmt::Display for Break {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { kind, first, last } = *self;
        let which =
            if first == last { format!("entry {first}") } else { format!("entries {first} to {last}") };
        let what = match kind {
            BreakKind::Edited if first == last => "edited",
            BreakKind::Edited => "one or more edited",
            BreakKind::Removed => "removed",
            BreakKind::Reordered => "out of order",
            BreakKind::Truncated => "cut from the end",
            BreakKind::Rewritten => "not what the checkpoint signed",
            BreakKind::OtherKey => "the checkpoint's key is not this organization's",
            BreakKind::Outdated => "pruned, so no checkpoint vouches for the rest",
        };
        write!(f, "{which}: {what}")
    }
}

impl Caller {
    /// Checks the whole audit log, and that it passes through these checkpoints. For admins.
    pub async fn verify_audit(&self, checkpoints: &[Checkpoint]) -> Result<Verification> {
        self.open_audit().await?;
        let key = self.org.state().key;
        verify(&*self.node.store, &self.organization(), key, checkpoints.iter().collect()).await
    }
}

/// As [`Caller::verify_audit`], for every organization of a store and with no server to trust.
pub async fn verify_store(store: &dyn Store, checkpoints: &[Checkpoint]) -> Result<Vec<Verification>> {
    let mut logs = Vec::new();
    for (organization, _) in store.organizations().await? {
        let row = store.facts(organization.number, vec![FactRow::of_key(Seed::default()).key]).await?.pop();
        let key = if let Some(Ok(Stored::Key(key))) = row.map(|row| row.read()) { Some(key) } else { None };
        logs.push((organization, key, Vec::new()));
    }
    for checkpoint in checkpoints {
        // By its key first, since an organization can be renamed.
        let slug = &checkpoint.organization;
        let signer = logs.iter().position(|(_, key, _)| checkpoint.is_signed_by(key.as_ref()));
        let place = signer.or_else(|| logs.iter().position(|(named, ..)| *named.slug == **slug));
        let (.., own) = place.and_then(|place| logs.get_mut(place)).ok_or_else(|| {
            Error::invalid(format!("a checkpoint is of the organization `{slug}`, which the store lacks"))
        })?;
        own.push(checkpoint);
    }
    let mut verifications = Vec::new();
    for (organization, key, own) in logs {
        verifications.push(verify(store, &organization, key, own).await?);
    }
    Ok(verifications)
}

async fn verify(
    store: &dyn Store,
    organization: &Organization,
    key: Option<Seed>,
    mut checkpoints: Vec<&Checkpoint>,
) -> Result<Verification> {
    checkpoints.iter().try_for_each(|checkpoint| checkpoint.check_signature())?;
    checkpoints.sort_by_key(|checkpoint| checkpoint.entry);
    let org = organization.number;
    loop {
        let oldest = walk::one(store, org, OLDEST).await?;
        let start = match &oldest {
            Some(oldest) => anchor_of(store, org, oldest).await?,
            None => Anchor::default(),
        };
        let pruned_through = start.through;
        let mut chain = Chain { store, org, key, reached: start, vouched: pruned_through, passed: 0 };
        let broken = chain.follow(&checkpoints).await?;
        // Retention may have dropped blocks from under the walk.
        let last = |block: Option<Block>| block.map(|block| block.last);
        if broken.is_none() || last(walk::one(store, org, OLDEST).await?) == last(oldest) {
            return Ok(Verification {
                organization: organization.slug.to_string(),
                pruned_through,
                verified_through: chain.reached.through,
                checkpoints: chain.passed,
                broken,
            });
        }
    }
}

struct Chain<'a> {
    store: &'a dyn Store,
    org: i64,
    key: Option<Seed>,
    reached: Anchor,
    /// The entry of the last checkpoint passed.
    vouched: i64,
    passed: usize,
}

impl Chain<'_> {
    async fn follow(&mut self, checkpoints: &[&Checkpoint]) -> Result<Option<Break>> {
        let start = self.reached.through;
        let outdated = checkpoints.partition_point(|checkpoint| checkpoint.entry < start);
        let mut ahead = checkpoints.iter().skip(outdated).peekable();
        let (mut blocks, mut latest_first) = (Walk::new(self.store, self.org, OLDEST), None);
        loop {
            while let Some(checkpoint) = ahead.next_if(|checkpoint| checkpoint.entry <= self.reached.through)
            {
                if let Some(broken) = self.pass(checkpoint) {
                    return Ok(Some(broken));
                }
            }
            let Some(block) = blocks.next().await? else { break };
            if !self.reached.leads_to(&block) || block.link != block.expected_link() {
                return self.diagnose(&block, latest_first).await.map(Some);
            }
            latest_first = Some(block.first());
            self.reached = Anchor { through: block.last, link: block.link };
        }
        Ok(match ahead.last() {
            Some(checkpoint) if checkpoint.is_signed_by(self.key.as_ref()) || self.key.is_none() => {
                Some(Break { kind: BreakKind::Truncated, first: self.next_id(), last: checkpoint.entry })
            }
            Some(checkpoint) => self.pass(checkpoint),
            None if self.passed == 0 && !checkpoints.is_empty() => {
                Some(Break { kind: BreakKind::Outdated, first: 1, last: start })
            }
            None => None,
        })
    }

    fn next_id(&self) -> i64 {
        self.reached.through.saturating_add(1)
    }

    fn pass(&mut self, checkpoint: &Checkpoint) -> Option<Break> {
        let kind = if !checkpoint.is_signed_by(self.key.as_ref()) {
            BreakKind::OtherKey
        } else if (checkpoint.entry, &checkpoint.link) != (self.reached.through, &self.reached.link) {
            BreakKind::Rewritten
        } else {
            (self.vouched, self.passed) = (checkpoint.entry, self.passed + 1);
            return None;
        };
        Some(Break {
            kind,
            first: self.vouched.saturating_add(1).min(checkpoint.entry),
            last: checkpoint.entry,
        })
    }

    /// Says what is wrong with a block that does not follow. `latest_first` starts the one before it.
    async fn diagnose(&self, block: &Block, latest_first: Option<i64>) -> Result<Break> {
        let (first, is_whole) = (self.next_id(), block.link == block.expected_link());
        let all = |kind| Break { kind, first, last: block.last.max(first) };
        Ok(if self.is_further_on(block).await? {
            all(BreakKind::Reordered)
        } else if block.first() > first {
            Break { kind: BreakKind::Removed, first, last: block.first() - 1 }
        } else if let Some(before) = latest_first.filter(|_| is_whole && block.first() == first) {
            // The block before was given a new link to match its new content.
            Break { kind: BreakKind::Edited, first: before, last: self.reached.through }
        } else {
            within(block).filter(|_| block.first() == first).unwrap_or(all(BreakKind::Edited))
        })
    }

    /// Whether a later row holds the block, or just the body, that belongs in this one's place.
    async fn is_further_on(&self, here: &Block) -> Result<bool> {
        let mut later = Walk::new(self.store, self.org, AuditQuery::After(here.last));
        let mut mended = here.clone();
        while let Some(Block { previous, body, .. }) = later.next().await? {
            mended.body = body;
            if previous == self.reached.link
                || mended.body != here.body && mended.expected_link() == here.link
            {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// The first entry of a block that does not match its mark.
fn within(block: &Block) -> Option<Break> {
    let (written, text) = (block.parts()?.1.as_chunks::<MARK>().0, block.text().ok()?);
    let found: Vec<_> = super::line::split(&text).filter(|line| !line.is_empty()).map(mark).collect();
    let (place, missing) =
        written.iter().enumerate().find(|&(place, mark)| found.get(place) != Some(mark))?;
    let kind = match found.get(place) {
        Some(other) if !written.contains(other) => BreakKind::Edited,
        _ if found.iter().skip(place).any(|mark| mark == missing) => BreakKind::Reordered,
        _ => BreakKind::Removed,
    };
    let id = block.first().saturating_add_unsigned(place as u64);
    Some(Break { kind, first: id, last: id })
}
