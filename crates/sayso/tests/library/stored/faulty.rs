//! A store whose commits stall or fail on demand.

use std::sync::{Arc, Mutex};

use sayso::async_trait;
use sayso::policy::Organization;
use sayso::store::{
    ActionKey, ActionQuery, ActionRow, AuditQuery, Block, Cluster, Commit, Committed, CountRow, FactRow,
    Head, LogEntry, Purge, Revision, Room, Row, Store, StoreError, Usage,
};
use tokio::sync::{mpsc, watch};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Fault {
    #[default]
    None,
    /// Commits wait, unapplied, until the fault is another. Later ones may overtake them.
    Stall,
    /// Commits are applied, and their answers wait until the fault is another.
    StallAnswer,
    /// Commits fail, unapplied.
    Fail,
    /// Commits are applied, and reported to have failed.
    LoseAnswer,
    /// New commits pass, and those that wait go on waiting.
    Overtake,
}

#[derive(Default)]
pub(super) struct Faults {
    fault: watch::Sender<Fault>,
    struck: watch::Sender<bool>,
    pub(super) room: Mutex<Option<Room>>,
}

impl Faults {
    pub(super) fn set(&self, fault: Fault) {
        self.struck.send_replace(false);
        self.fault.send_replace(fault);
    }

    /// Returns once a commit has met the present fault.
    pub(super) async fn struck(&self) {
        self.struck.subscribe().wait_for(|struck| *struck).await.unwrap();
    }

    async fn stall(&self, fault: Fault) {
        self.struck.send_replace(true);
        self.fault.subscribe().wait_for(|now| ![fault, Fault::Overtake].contains(now)).await.unwrap();
    }

    fn fail(&self) -> Result<Committed, StoreError> {
        self.struck.send_replace(true);
        Err(StoreError::failed("the disk is full"))
    }
}

pub(super) struct Faulty<S> {
    pub(super) store: S,
    pub(super) faults: Arc<Faults>,
}

#[async_trait]
impl<S: Store> Store for Faulty<S> {
    async fn commit(&self, commit: Commit) -> Result<Committed, StoreError> {
        let fault = *self.faults.fault.borrow();
        match fault {
            Fault::None | Fault::Overtake => self.store.commit(commit).await,
            Fault::Stall => {
                self.faults.stall(fault).await;
                self.store.commit(commit).await
            }
            Fault::StallAnswer => {
                let committed = self.store.commit(commit).await;
                self.faults.stall(fault).await;
                committed
            }
            Fault::Fail => self.faults.fail(),
            Fault::LoseAnswer => self.store.commit(commit).await.and_then(|_| self.faults.fail()),
        }
    }

    async fn append_audit(&self, org: i64, audit: sayso::store::Lines) -> Result<i64, StoreError> {
        if *self.faults.fault.borrow() == Fault::Fail {
            _ = self.faults.fail()?;
        }
        self.store.append_audit(org, audit).await
    }

    async fn organizations(&self) -> Result<Vec<(Organization, Head)>, StoreError> {
        self.store.organizations().await
    }

    async fn create_organization(&self, slug: &str) -> Result<(), StoreError> {
        self.store.create_organization(slug).await
    }

    async fn rename_organization(&self, org: i64, slug: &str) -> Result<(), StoreError> {
        self.store.rename_organization(org, slug).await
    }

    async fn scan_facts(&self, org: i64, from: &str, limit: usize) -> Result<Vec<FactRow>, StoreError> {
        self.store.scan_facts(org, from, limit).await
    }

    async fn facts(&self, org: i64, keys: Vec<String>) -> Result<Vec<FactRow>, StoreError> {
        self.store.facts(org, keys).await
    }

    async fn changes(&self, org: i64, after: Revision) -> Result<(Head, Vec<LogEntry>), StoreError> {
        self.store.changes(org, after).await
    }

    async fn action(&self, org: i64, key: ActionKey) -> Result<Option<ActionRow>, StoreError> {
        self.store.action(org, key).await
    }

    async fn actions(
        &self,
        org: i64,
        query: ActionQuery,
        limit: usize,
    ) -> Result<Vec<ActionRow>, StoreError> {
        self.store.actions(org, query, limit).await
    }

    async fn audit(&self, org: i64, query: AuditQuery, limit: usize) -> Result<Vec<Block>, StoreError> {
        self.store.audit(org, query, limit).await
    }

    async fn count_waiting(&self, now: i64) -> Result<i64, StoreError> {
        self.store.count_waiting(now).await
    }

    async fn usage(
        &self,
        org: i64,
        keys: Vec<String>,
        action: &str,
        now: i64,
    ) -> Result<Vec<Usage>, StoreError> {
        self.store.usage(org, keys, action, now).await
    }

    async fn add_counts(&self, org: i64, rows: Vec<CountRow>) -> Result<(), StoreError> {
        self.store.add_counts(org, rows).await
    }

    async fn counts(&self, org: i64, keys: Vec<String>, since: i64) -> Result<Vec<CountRow>, StoreError> {
        self.store.counts(org, keys, since).await
    }

    async fn purge(&self, org: i64, purge: Purge) -> Result<(), StoreError> {
        self.store.purge(org, purge).await
    }

    async fn dump(&self, rows: mpsc::Sender<Row>) -> Result<(), StoreError> {
        self.store.dump(rows).await
    }

    async fn fill(&self, rows: mpsc::Receiver<Option<Row>>) -> Result<(), StoreError> {
        self.store.fill(rows).await
    }

    async fn room(&self) -> Option<Room> {
        *self.faults.room.lock().unwrap()
    }

    fn cluster(&self) -> Option<&dyn Cluster> {
        self.store.cluster()
    }

    async fn close(&self) {
        self.store.close().await;
    }
}
