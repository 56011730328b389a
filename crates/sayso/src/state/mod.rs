//! What a node holds in memory of each organization, and how that follows the store.

mod freshness;
pub(crate) mod rows;

use std::sync::Arc;

use arc_swap::ArcSwap;
use sayso_policy::{Editor, Organization, Snapshot};
use tokio::sync::RwLock;

pub(crate) use self::freshness::{Freshness, Moment};
use self::rows::Stored;
use crate::Result;
use crate::delegation::Grants;
use crate::directory::Entries;
use crate::key::Seed;
use crate::oauth::Credentials;
use crate::session::Sessions;
use crate::store::{Change, FactRow, Head, LogEntry, Revision, Store, StoreError};
use crate::tally::Uncounted;
use crate::token::Tokens;

/// Facts read from the store at a time.
const SCAN: usize = 8192;

pub(crate) struct Org {
    pub(crate) number: i64,
    pub(crate) current: ArcSwap<State>,
    /// Held exclusively from reading a state until its successor is in `current`. Decisions never
    /// take it. A step that keeps losing to changes takes it shared, to get its turn.
    pub(crate) gate: RwLock<()>,
    pub(crate) uncounted: Uncounted,
}

impl Org {
    pub(crate) fn state(&self) -> Arc<State> {
        self.current.load_full()
    }
}

/// All that decides or authenticates in one organization, at one revision.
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
            let (editor, (tokens, versions, grants, key, credentials, entries)) =
                (Snapshot::new(organization.clone()).edit(), Default::default());
            let (mut draft, mut scan) = (
                Draft {
                    editor,
                    tokens,
                    versions,
                    grants,
                    sessions: Sessions::default(),
                    key,
                    credentials,
                    entries,
                },
                Scan::new(store, org),
            );
            while let Some(rows) = scan.next().await? {
                draft =
                    blocking(move || rows.iter().try_for_each(|row| draft.put(row)).map(|()| draft)).await?;
            }
            // The pages may be of different revisions. Replaying the log over them makes them of one.
            let (head, log) = store.changes(org, start.revision).await?;
            if leads(&log, start, head) {
                return draft.replay(log, head).await;
            }
        }
    }

    /// The store's present state, or `None` if that is this one.
    pub(crate) async fn latest(&self, store: &dyn Store) -> Result<Option<Self>> {
        let organization = self.snapshot.organization();
        let (head, log) = store.changes(organization.number, self.head.revision).await?;
        match head == self.head {
            true => Ok(None),
            false if leads(&log, self.head, head) => self.draft().replay(log, head).await.map(Some),
            false => Self::load(store, organization).await.map(Some),
        }
    }

    /// The next revision.
    pub(crate) fn after(&self, changes: &[Change]) -> Result<Self, StoreError> {
        let mut draft = self.draft();
        draft.apply(changes)?;
        Ok(draft.finish(Head { revision: self.head.revision + 1, stamp: random_number() }))
    }

    fn draft(&self) -> Draft {
        Draft {
            editor: self.snapshot.edit(),
            tokens: self.tokens.clone(),
            versions: Arc::clone(&self.versions),
            grants: self.grants.clone(),
            sessions: self.sessions.clone(),
            key: self.key,
            credentials: self.credentials.clone(),
            entries: self.entries.clone(),
        }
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

struct Draft {
    editor: Editor,
    tokens: Tokens,
    versions: Arc<[String]>,
    grants: Grants,
    sessions: Sessions,
    key: Option<Seed>,
    credentials: Credentials,
    entries: Entries,
}

impl Draft {
    fn put(&mut self, row: &FactRow) -> Result<(), StoreError> {
        match row.read()? {
            Stored::Fact(fact) => self.editor.put(fact).map_err(|problem| row.damaged(problem))?,
            Stored::Token(token) => {
                self.credentials.dead_keys.extend(token.info.revoked_at.map(|_| token.info.id.clone()));
                self.tokens.put(token);
            }
            Stored::SigningKey(key) => _ = self.credentials.keys.insert(key.info.id.clone(), key),
            Stored::Revocation(one) => self.credentials.put(one),
            Stored::Versions(versions) => self.versions = versions,
            Stored::Grant(grant) => self.grants.put(grant),
            Stored::Session(session) => self.sessions.put(session),
            Stored::Claimed => {}
            Stored::Entry(key, entry) => self.entries.put(key, entry),
            Stored::Key(key) => self.key = Some(key),
        }
        Ok(())
    }

    fn apply(&mut self, changes: &[Change]) -> Result<(), StoreError> {
        for change in changes {
            match change {
                Change::Put(row) => self.put(row)?,
                Change::Remove(row) => match row.read()? {
                    Stored::Fact(fact) => self.editor.remove(&fact),
                    Stored::Token(token) => self.tokens.remove(&token),
                    Stored::Versions(_) => self.versions = Arc::default(),
                    Stored::Grant(grant) => self.grants.remove(&grant.delegation_id),
                    Stored::Session(session) => self.sessions.remove(&session),
                    Stored::Claimed => {}
                    Stored::Entry(key, _) => self.entries.remove(&key),
                    Stored::Key(_) => self.key = None,
                    Stored::SigningKey(key) => _ = self.credentials.keys.remove(&key.info.id),
                    Stored::Revocation(one) => self.credentials.remove(&one),
                },
            }
        }
        Ok(())
    }

    async fn replay(mut self, log: Vec<LogEntry>, head: Head) -> Result<State> {
        blocking(move || {
            for entry in log {
                self.apply(&serde_json::from_str::<Vec<_>>(&entry.body).map_err(StoreError::failed)?)?;
            }
            Ok::<_, StoreError>(self.finish(head))
        })
        .await
    }

    fn finish(self, head: Head) -> State {
        let Self { editor, tokens, versions, grants, sessions, key, credentials, entries } = self;
        State {
            head,
            snapshot: editor.finish(),
            tokens,
            versions,
            grants,
            sessions,
            key,
            credentials,
            entries,
            freshness: Freshness::default(),
        }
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
