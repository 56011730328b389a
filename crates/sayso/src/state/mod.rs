//! What a node holds in memory of each organization, and how that follows the store.

pub(crate) mod rows;

use std::sync::Arc;

use arc_swap::ArcSwap;
use sayso_policy::{Editor, Organization, Snapshot};
use tokio::sync::RwLock;

use self::rows::Stored;
use crate::Result;
use crate::store::{Change, FactRow, Revision, Store, StoreError};
use crate::token::{StoredToken, TokenDigest};

/// Facts read from the store at a time.
const SCAN: usize = 8192;

pub(crate) struct Org {
    pub(crate) number: i64,
    pub(crate) current: ArcSwap<State>,
    /// Held exclusively from reading a state until its successor is in `current`. Decisions never
    /// take it. A step that keeps losing to changes takes it shared, to get its turn.
    pub(crate) gate: RwLock<()>,
}

impl Org {
    pub(crate) fn state(&self) -> Arc<State> {
        self.current.load_full()
    }
}

/// All that decides or authenticates in one organization, at one revision.
pub(crate) struct State {
    pub(crate) revision: Revision,
    pub(crate) snapshot: Snapshot,
    pub(crate) tokens: Tokens,
}

pub(crate) type Tokens = imbl::GenericHashMap<
    TokenDigest,
    Arc<StoredToken>,
    foldhash::fast::RandomState,
    imbl::shared_ptr::DefaultSharedPtr,
>;

impl State {
    /// Reads an organization's whole state.
    pub(crate) async fn load(store: &dyn Store, organization: &Organization) -> Result<Self> {
        let org = organization.number;
        loop {
            let (start, _) = store.changes(org, Revision::MAX).await?;
            let mut draft =
                Draft { editor: Snapshot::new(organization.clone()).edit(), tokens: Tokens::default() };
            let mut scan = Scan::new(store, org);
            while let Some(rows) = scan.next().await? {
                draft =
                    blocking(move || rows.iter().try_for_each(|row| draft.put(row)).map(|()| draft)).await?;
            }
            // The pages may be of different revisions. Replaying the log over them makes them of one.
            let (revision, log) = store.changes(org, start).await?;
            if is_whole(&log, start, revision) {
                return blocking(move || draft.replay(&log).map(|()| draft.finish(revision))).await;
            }
        }
    }

    /// The store's present state, or `None` if that is this one.
    pub(crate) async fn latest(&self, store: &dyn Store) -> Result<Option<Self>> {
        let organization = self.snapshot.organization();
        let (revision, log) = store.changes(organization.number, self.revision).await?;
        if revision == self.revision {
            return Ok(None);
        }
        if !is_whole(&log, self.revision, revision) {
            return Self::load(store, organization).await.map(Some);
        }
        let mut draft = self.draft();
        blocking(move || draft.replay(&log).map(|()| Some(draft.finish(revision)))).await
    }

    /// The next revision.
    pub(crate) fn after(&self, changes: &[Change]) -> Result<Self, StoreError> {
        let mut draft = self.draft();
        draft.apply(changes)?;
        Ok(draft.finish(self.revision + 1))
    }

    fn draft(&self) -> Draft {
        Draft { editor: self.snapshot.edit(), tokens: self.tokens.clone() }
    }
}

fn is_whole(log: &[(Revision, String)], after: Revision, to: Revision) -> bool {
    after <= to && log.iter().map(|(revision, _)| *revision).eq(after + 1..=to)
}

/// Runs work that may be long on a thread where it holds up no request.
pub(crate) async fn blocking<T: Send + 'static, E: Into<crate::Error> + Send + 'static>(
    work: impl FnOnce() -> Result<T, E> + Send + 'static,
) -> Result<T> {
    tokio::task::spawn_blocking(work).await?.map_err(Into::into)
}

struct Draft {
    editor: Editor,
    tokens: Tokens,
}

impl Draft {
    fn put(&mut self, row: &FactRow) -> Result<(), StoreError> {
        match row.read()? {
            Stored::Fact(fact) => self.editor.put(fact).map_err(|problem| row.damaged(problem))?,
            Stored::Token(token) => _ = self.tokens.insert(token.digest, Arc::new(token)),
        }
        Ok(())
    }

    fn apply(&mut self, changes: &[Change]) -> Result<(), StoreError> {
        for change in changes {
            match change {
                Change::Put(row) => self.put(row)?,
                Change::Remove(row) => match row.read()? {
                    Stored::Fact(fact) => self.editor.remove(&fact),
                    Stored::Token(token) => _ = self.tokens.remove(&token.digest),
                },
            }
        }
        Ok(())
    }

    fn replay(&mut self, log: &[(Revision, String)]) -> Result<(), StoreError> {
        log.iter().try_for_each(|(_, entry)| {
            self.apply(&serde_json::from_str::<Vec<_>>(entry).map_err(StoreError::failed)?)
        })
    }

    fn finish(self, revision: Revision) -> State {
        State { revision, snapshot: self.editor.finish(), tokens: self.tokens }
    }
}

/// All of an organization's facts, a page at a time, in the order of their keys.
pub(crate) struct Scan<'a> {
    store: &'a dyn Store,
    org: i64,
    after: Option<String>,
}

impl<'a> Scan<'a> {
    pub(crate) fn new(store: &'a dyn Store, org: i64) -> Self {
        Self { store, org, after: Some(String::new()) }
    }

    pub(crate) async fn next(&mut self) -> Result<Option<Vec<FactRow>>> {
        let Some(after) = self.after.take() else { return Ok(None) };
        let rows = self.store.scan_facts(self.org, &after, SCAN).await?;
        self.after = rows.last().filter(|_| rows.len() == SCAN).map(|row| row.key.clone());
        Ok(Some(rows))
    }
}
