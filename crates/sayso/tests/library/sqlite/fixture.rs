//! The store under test: SQLite, in a folder of its own.

use sayso::store::{Sqlite, Store};
use sayso::{Builder, Sayso};
use tempfile::TempDir;

/// Data that starts empty, and lasts until this is dropped.
pub(super) struct Fixture(TempDir);

impl Fixture {
    pub(super) async fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// Opens the data. Whatever had it open must have been closed.
    pub(super) async fn store(&self) -> impl Store + use<> {
        Sqlite::open(self.0.path()).unwrap()
    }

    pub(super) async fn builder(&self) -> Builder {
        Sayso::builder().store(self.store().await)
    }

    /// Runs one statement behind the store's back, and gives how many rows it changed.
    pub(super) async fn sql(&self, statement: &str) -> u64 {
        let database = rusqlite::Connection::open(self.0.path().join("sayso.db")).unwrap();
        database.execute(statement, []).unwrap() as u64
    }
}
