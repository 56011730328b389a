//! Statements on pooled connections, none of which may hang.

use std::sync::Arc;
use std::time::Duration;

use deadpool_postgres::{Object, Pool, PoolError};
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio_postgres::Row;
use tokio_postgres::error::SqlState;
use tokio_postgres::types::ToSql;

use super::Schema;
use crate::store::StoreError;

/// How long one statement may take, from asking the pool to its last row.
pub(super) const PATIENCE: Duration = Duration::from_secs(10);

pub(super) type Params<'a> = &'a [&'a (dyn ToSql + Sync)];

#[derive(Clone)]
pub(super) struct Database {
    pub(super) pool: Pool,
    pub(super) schema: Schema,
    /// One for each connection that it may have at a time.
    turns: Arc<Semaphore>,
}

/// A connection that goes back to the pool only through [`Session::finish`]. One that was dropped
/// in the middle of its work may be dead, or inside a transaction.
pub(super) struct Session<'a> {
    database: &'a Database,
    client: Option<Object>,
    _turn: SemaphorePermit<'a>,
}

impl Database {
    /// Gives two on one pool. The first leaves some connections to the second, so that a node stays
    /// current however many of its requests wait for a lock or for large rows.
    pub(super) fn new(pool: Pool, schema: Schema) -> (Self, Self) {
        const RESERVED: usize = 2;
        let size = pool.status().max_size.min(Semaphore::MAX_PERMITS);
        let with = |turns| Self {
            pool: pool.clone(),
            schema: schema.clone(),
            turns: Arc::new(Semaphore::new(turns)),
        };
        (with(size.saturating_sub(RESERVED).max(1)), with(size))
    }

    pub(super) async fn session(&self) -> Result<Session<'_>, StoreError> {
        let get = async {
            let turn = self.turns.acquire().await.map_err(|_| PoolError::Closed)?;
            Ok::<_, PoolError>(Session { database: self, client: Some(self.pool.get().await?), _turn: turn })
        };
        self.within(PATIENCE, get).await
    }

    /// One statement, which is its own transaction. `{schema}` in it stands for the schema.
    pub(super) async fn query(&self, sql: &str, params: Params<'_>) -> Result<Vec<Row>, StoreError> {
        let session = self.session().await?;
        let rows = session.query(sql, params, PATIENCE).await?;
        session.finish();
        Ok(rows)
    }

    /// As [`Database::query`], with each row read.
    pub(super) async fn rows<T>(
        &self,
        sql: &str,
        params: Params<'_>,
        read: impl Fn(&Row) -> Result<T, tokio_postgres::Error>,
    ) -> Result<Vec<T>, StoreError> {
        Ok(self.query(sql, params).await?.iter().map(read).collect::<Result<_, _>>()?)
    }

    pub(super) async fn within<T, E: Into<StoreError>>(
        &self,
        patience: Duration,
        work: impl Future<Output = Result<T, E>>,
    ) -> Result<T, StoreError> {
        let done = tokio::time::timeout(patience, work).await.map_err(|_| {
            self.distrust_idle();
            StoreError::Failed(format!("PostgreSQL did not answer in {} seconds", patience.as_secs()))
        });
        done?.map_err(Into::into)
    }

    /// When the network has swallowed one connection it has probably swallowed them all, and each
    /// would take its own time to show that.
    pub(super) fn distrust_idle(&self) {
        self.pool.retain(|_, _| false);
    }
}

impl Session<'_> {
    pub(super) fn client(&self) -> Result<&Object, StoreError> {
        self.client.as_ref().ok_or_else(|| StoreError::failed("the connection is gone"))
    }

    pub(super) async fn query(
        &self,
        sql: &str,
        params: Params<'_>,
        patience: Duration,
    ) -> Result<Vec<Row>, StoreError> {
        let (client, sql) = (self.client()?, self.database.schema.qualify(sql));
        let work = async {
            let statement = client.prepare_cached(&sql).await?;
            match client.query(&statement, params).await {
                // Where the host's default isolation is stricter, a write that waited for a lock fails,
                // with nothing done. The session's settings are not ours to change, so this asks for
                // one transaction, and sends it whole so that a node that stalls holds no lock.
                Err(error) if error.code() == Some(&SqlState::T_R_SERIALIZATION_FAILURE) => {
                    let (begun, rows, committed) = tokio::join!(
                        biased;
                        client.batch_execute("BEGIN ISOLATION LEVEL READ COMMITTED"),
                        client.query(&statement, params),
                        client.batch_execute("COMMIT"),
                    );
                    begun.map_err(|_| error).and(committed).and(rows)
                }
                rows => rows,
            }
        };
        self.database.within(patience, work).await
    }

    /// Statements with no parameters and no rows.
    pub(super) async fn run(&self, sql: &str, patience: Duration) -> Result<(), StoreError> {
        self.database.within(patience, self.client()?.batch_execute(&self.database.schema.qualify(sql))).await
    }

    pub(super) fn finish(mut self) {
        self.client = None;
    }
}

impl Drop for Session<'_> {
    fn drop(&mut self) {
        self.client.take().map(Object::take);
    }
}

impl From<tokio_postgres::Error> for StoreError {
    fn from(error: tokio_postgres::Error) -> Self {
        // Not the server's detail, which quotes rows.
        let cause = error.as_db_error().map(|error| error.message().to_owned());
        let cause =
            cause.or_else(|| std::error::Error::source(&error).map(|cause| format!("{error}: {cause}")));
        let cause = cause.unwrap_or_else(|| error.to_string());
        let is_tls = cause.starts_with("error performing TLS handshake");
        let help =
            if is_tls { "; see `sslmode`, which for another host is `verify-full` by default" } else { "" };
        Self::Failed(format!("PostgreSQL: {cause}{help}"))
    }
}

impl From<PoolError> for StoreError {
    fn from(error: PoolError) -> Self {
        match error {
            PoolError::Backend(error) => error.into(),
            other => Self::Failed(format!("PostgreSQL: {other}")),
        }
    }
}
