//! What a node holds in memory of each organization, and how that follows the store.

mod draft;
mod freshness;
pub(crate) mod pack;
pub(crate) mod rows;
mod scan;
pub(crate) mod sort;

use std::sync::Arc;

use arc_swap::ArcSwap;
use sayso_policy::{Organization, Snapshot};
use tokio::sync::RwLock;

use self::draft::Draft;
pub(crate) use self::freshness::{Freshness, Moment};
use self::scan::Scan;
use crate::Result;
use crate::audit::Summaries;
use crate::delegation::Grants;
use crate::directory::Entries;
use crate::key::Seed;
use crate::oauth::Credentials;
use crate::session::Sessions;
use crate::store::{Change, Head, LogEntry, Revision, Store, StoreError};
use crate::tally::Uncounted;
use crate::token::Tokens;

pub(crate) struct Org {
    pub(crate) number: i64,
    pub(crate) current: ArcSwap<State>,
    /// Held exclusively from reading a state until its successor is in `current`. Decisions never
    /// take it. A step that keeps losing to changes takes it shared, to get its turn.
    pub(crate) gate: RwLock<()>,
    pub(crate) uncounted: Uncounted,
    pub(crate) summaries: Summaries,
}

impl Org {
    pub(crate) fn state(&self) -> Arc<State> {
        self.current.load_full()
    }
}

/// All that decides or authenticates in one organization, at one revision.
#[derive(Clone, Default)]
pub(crate) struct State {
    pub(crate) head: Head,
    pub(crate) snapshot: Snapshot,
    pub(crate) tokens: Tokens,
    /// The digests of the policy files that have been in force, ending with the present one.
    pub(crate) versions: Arc<[String]>,
    pub(crate) grants: Grants,
    pub(crate) sessions: Sessions,
    pub(crate) key: Option<Seed>,
    pub(crate) credentials: Credentials,
    pub(crate) entries: Entries,
    /// Until when it may be answered from, on a store that other nodes write to.
    pub(crate) freshness: Freshness,
}

impl State {
    /// Reads an organization's whole state.
    pub(crate) async fn load(store: &dyn Store, organization: &Organization) -> Result<Self> {
        let org = organization.number;
        loop {
            let (start, _) = store.changes(org, Revision::MAX).await?;
            let mut draft =
                Draft::of(&Self { snapshot: Snapshot::new(organization.clone()), ..Self::default() });
            let mut scan = Scan::new(store, org);
            let mut rows = scan.next_page().await?;
            while !rows.is_empty() {
                let put = blocking(move || rows.iter().try_for_each(|row| draft.load(row)).map(|()| draft));
                (draft, rows) = tokio::try_join!(put, scan.next_page())?;
            }
            // The pages may be of different revisions. Replaying the log over them makes them of one,
            // unless it has an apply: a fact may then have moved to a pack that had been passed.
            let (head, log) = store.changes(org, start.revision).await?;
            if leads(&log, start, head)
                && let (state, false) = draft.replay(log, head).await?
            {
                return Ok(state);
            }
        }
    }

    /// The store's present state, or `None` if that is this one.
    pub(crate) async fn latest(&self, store: &dyn Store) -> Result<Option<Self>> {
        let organization = self.snapshot.organization();
        let (head, log) = store.changes(organization.number, self.head.revision).await?;
        match head == self.head {
            true => Ok(None),
            false if leads(&log, self.head, head) => Ok(Some(Draft::of(self).replay(log, head).await?.0)),
            false => Self::load(store, organization).await.map(Some),
        }
    }

    /// The next revision.
    pub(crate) fn after(&self, changes: &[Change]) -> Result<Self, StoreError> {
        let mut draft = Draft::of(self);
        draft.apply(changes)?;
        Ok(draft.finish(Head { revision: self.head.revision + 1, stamp: random_number() }))
    }
}

/// Whether the log is the whole way from one revision to another. It is not after a large change,
/// a pruning or a restore of the database.
fn leads(log: &[LogEntry], from: Head, to: Head) -> bool {
    log.first().map_or(to, |first| first.follows) == from
        && log.iter().map(|entry| entry.follows.revision).eq(from.revision..to.revision)
}

/// 62 random bits.
pub(crate) fn random_number() -> i64 {
    (uuid::Uuid::new_v4().as_u64_pair().1 << 2 >> 2).cast_signed()
}

/// Runs work that may be long on a thread where it holds up no request.
pub(crate) async fn blocking<T: Send + 'static, E: Into<crate::Error> + Send + 'static>(
    work: impl FnOnce() -> Result<T, E> + Send + 'static,
) -> Result<T> {
    tokio::task::spawn_blocking(work).await?.map_err(Into::into)
}
