//! What a node holds in memory of each organization, and how that follows the store.

mod draft;
mod freshness;
mod log;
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
use self::log::Log;
use self::pack::PACK;
use self::scan::{PAGE, Scan};
use crate::Result;
use crate::audit::Summaries;
use crate::delegation::Grants;
use crate::directory::Entries;
use crate::key::Seed;
use crate::oauth::Credentials;
use crate::session::Sessions;
use crate::store::{Change, Head, Store, StoreError};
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
        loop {
            if let Some(state) = Self::try_load(store, organization).await? {
                return Ok(state);
            }
        }
    }

    /// The pages may be of different revisions, and replaying the log over them makes them of one.
    /// `None` if the log cannot do that.
    async fn try_load(store: &dyn Store, organization: &Organization) -> Result<Option<Self>> {
        let mut log = Log::from_now(store, organization.number).await?;
        // An apply may move a fact to a pack that has been passed, which no log tells. So the packs
        // are fetched first, which is quick, and only that part must overlap no apply.
        let (mut scan, mut packs) = (Scan::new(store, organization.number), Vec::new());
        while let Some(pack) = scan.next_with(PACK).await? {
            packs.push(pack);
        }
        if !log.read_on().await? || log.has_apply()? {
            return Ok(None);
        }
        let mut draft = Draft::of(&Self { snapshot: Snapshot::new(organization.clone()), ..Self::default() });
        let (mut scan, mut packs) = (Scan::new(store, organization.number), packs.into_iter());
        loop {
            let mut rows = Vec::from_iter(packs.by_ref().take(PAGE));
            if rows.is_empty() {
                rows = scan.next_loose_page().await?;
            }
            // After every page, or a long load could never keep up with the log's pruning.
            if !log.read_on().await? {
                return Ok(None);
            }
            if rows.is_empty() {
                return draft.replay(log).await.map(Some);
            }
            draft = blocking(move || rows.into_iter().try_for_each(|row| draft.load(&row)).map(|()| draft))
                .await?;
        }
    }

    /// The store's present state, or `None` if that is this one.
    pub(crate) async fn latest(&self, store: &dyn Store) -> Result<Option<Self>> {
        let organization = self.snapshot.organization();
        let mut log = Log::from(store, organization.number, self.head);
        match log.read_on().await? {
            true if log.head == self.head => Ok(None),
            true => Draft::of(self).replay(log).await.map(Some),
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
