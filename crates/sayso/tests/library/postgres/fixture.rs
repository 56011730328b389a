//! The store under test: a schema of its own, in the database that `scripts/test` starts.

use sayso::store::postgres::deadpool_postgres::tokio_postgres::{self, Client, NoTls};
use sayso::store::{Postgres, Store};
use sayso::{Builder, Sayso};

/// Data that starts empty.
pub(super) struct Fixture {
    pub(super) schema: String,
}

pub(super) fn url() -> String {
    std::env::var("SAYSO_TEST_DATABASE_URL").expect("run this through scripts/test, which starts PostgreSQL")
}

impl Fixture {
    pub(super) async fn new() -> Self {
        Self { schema: format!("test_{}", uuid::Uuid::new_v4().simple()) }
    }

    pub(super) async fn store(&self) -> impl Store + use<> {
        Postgres::connect(&url(), self.schema.parse().unwrap()).await.unwrap()
    }

    pub(super) async fn builder(&self) -> Builder {
        Sayso::builder().store(self.store().await)
    }

    /// Runs one statement behind the store's back, and gives how many rows it changed.
    pub(super) async fn sql(&self, statement: &str) -> u64 {
        self.connection().await.execute(statement, &[]).await.unwrap()
    }

    pub(super) async fn connection(&self) -> Client {
        let (client, connection) = tokio_postgres::connect(&url(), NoTls).await.unwrap();
        tokio::spawn(connection);
        client.batch_execute(&format!("SET search_path = {}", self.schema)).await.unwrap();
        client
    }
}
