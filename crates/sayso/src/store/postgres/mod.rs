//! The store for several nodes.

mod commit;
mod connect;
mod copy;
mod database;
mod migrate;
mod nodes;

use std::str::FromStr;
use std::sync::Arc;

use async_trait::async_trait;
pub use deadpool_postgres;
use deadpool_postgres::{Manager, Pool};
use sayso_policy::Organization;
use tokio::sync::{mpsc, oneshot};

use self::commit::{CHUNK_PATIENCE, Facts, Groups, Step};
use self::database::{Database, Params};
use self::nodes::Notices;
use super::{
    ActionKey, ActionQuery, ActionRow, AuditQuery, Block, Cluster, Commit, Committed, CountRow, FactRow,
    Head, LogEntry, Purge, Revision, Row, Store, StoreError, Usage, Write,
};
use crate::{Counts, Millis};

/// The size of the pool that [`Postgres::connect`] makes.
const CONNECTIONS: usize = 12;

/// A store in one schema of a PostgreSQL database, which any number of nodes may share.
pub struct Postgres {
    database: Database,
    groups: Groups,
    notices: Notices,
    /// A host's pool is not this store's to close.
    owns_pool: bool,
}

/// The name of the schema that holds all of sayso's tables and functions. The default is `sayso`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Schema(Arc<str>);

impl Schema {
    fn qualify(&self, sql: &str) -> String {
        sql.replace("{schema}", &format!("\"{}\"", self.0))
    }
}

impl Default for Schema {
    fn default() -> Self {
        Self("sayso".into())
    }
}

impl FromStr for Schema {
    type Err = StoreError;

    fn from_str(name: &str) -> Result<Self, StoreError> {
        let plain = name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_'));
        match plain && name.len() <= 60 && name.starts_with(|first: char| !first.is_ascii_digit()) {
            true => Ok(Self(name.into())),
            false => Err(StoreError::failed(
                "a schema's name has up to 60 lower-case letters, digits and `_`, and no digit first",
            )),
        }
    }
}

impl Postgres {
    /// Connects to the primary at a `postgres://` URL, and brings the schema up to date.
    ///
    /// `sslmode`, `sslrootcert`, `sslcert` and `sslkey` mean what they do to libpq.
    pub async fn connect(url: &str, schema: Schema) -> Result<Self, StoreError> {
        Self::at(url, schema, true).await
    }

    /// As [`Postgres::connect`], for a tool that must not create or migrate anything.
    pub async fn connect_existing(url: &str, schema: Schema) -> Result<Self, StoreError> {
        Self::at(url, schema, false).await
    }

    async fn at(url: &str, schema: Schema, may_migrate: bool) -> Result<Self, StoreError> {
        let (config, tls) = connect::settings(url)?;
        let pool = Pool::builder(Manager::new(config.clone(), tls.clone())).max_size(CONNECTIONS).build();
        let mut store = Self::on(pool.map_err(StoreError::failed)?, schema, may_migrate).await?;
        store.owns_pool = true;
        store.notices.listen(store.database.clone(), config, tls);
        Ok(store)
    }

    /// Uses the host's own pool, and brings the schema up to date.
    ///
    /// A pooled connection hears no notices, so such a node polls for changes, 40 times a second.
    pub async fn with_pool(pool: Pool, schema: Schema) -> Result<Self, StoreError> {
        Self::on(pool, schema, true).await
    }

    async fn on(pool: Pool, schema: Schema, may_migrate: bool) -> Result<Self, StoreError> {
        let database = Database { pool, schema };
        let session = database.session().await?;
        database.within(CHUNK_PATIENCE, database.schema.migrate(session.client()?, may_migrate)).await?;
        session.finish();
        Ok(Self { database, groups: Groups::default(), notices: Notices::default(), owns_pool: false })
    }

    async fn rows<T>(
        &self,
        sql: &str,
        params: Params<'_>,
        read: impl Fn(&tokio_postgres::Row) -> Result<T, tokio_postgres::Error>,
    ) -> Result<Vec<T>, StoreError> {
        Ok(self.database.query(sql, params).await?.iter().map(read).collect::<Result<_, _>>()?)
    }

    /// `octet_length` reads no large value, so those past the page's end cost nothing.
    async fn page_where(&self, condition: &str, params: Params<'_>) -> Result<Vec<ActionRow>, StoreError> {
        let columns = "sequence, version, waits_until, action, progress, is_open, notice_due";
        let sql = format!(
            "SELECT {columns} FROM (
                 SELECT *, sum(octet_length(action)) OVER (ROWS UNBOUNDED PRECEDING) - octet_length(action) AS earlier
                 FROM (SELECT {columns} FROM {{schema}}.actions WHERE {condition}) page
             ) sized WHERE earlier < {}",
            crate::limits::PAGE_BYTES
        );
        self.rows(&sql, params, action).await
    }

    async fn actions_where(&self, condition: &str, params: Params<'_>) -> Result<Vec<ActionRow>, StoreError> {
        let sql = format!(
            "SELECT sequence, version, waits_until, action, progress, is_open, notice_due FROM {{schema}}.actions WHERE {condition}"
        );
        self.rows(&sql, params, action).await
    }
}

fn key(org: i64, id: &str) -> String {
    format!("{org} {id}")
}

fn charge_id(org: i64, action: &str, total: &str) -> String {
    format!("{org} {action} {total}")
}

fn split_key(key: &str) -> Option<(i64, &str)> {
    key.split_once(' ').and_then(|(org, id)| Some((org.parse().ok()?, id)))
}

fn only(rows: &[tokio_postgres::Row]) -> Result<&tokio_postgres::Row, StoreError> {
    rows.first().ok_or_else(|| StoreError::failed("PostgreSQL gave no row where one must be"))
}

/// Reads the answer of a function that gives null if the revision is stale, or else whether it wrote.
fn conditional(rows: &[tokio_postgres::Row]) -> Result<Committed, StoreError> {
    Ok(match only(rows)?.try_get(0)? {
        None => Committed::Stale,
        Some(true) => Committed::Done,
        Some(false) => Committed::Conflict,
    })
}

type Read<T> = Result<T, tokio_postgres::Error>;

fn organization(row: &tokio_postgres::Row) -> Read<(Organization, Head)> {
    let organization = Organization { number: row.try_get(0)?, slug: row.try_get::<_, &str>(1)?.into() };
    Ok((organization, Head { revision: row.try_get(2)?, stamp: row.try_get(3)? }))
}

fn fact(row: &tokio_postgres::Row) -> Read<FactRow> {
    Ok(FactRow { key: row.try_get(0)?, body: row.try_get::<_, &str>(1)?.into(), from_file: row.try_get(2)? })
}

fn action(row: &tokio_postgres::Row) -> Read<ActionRow> {
    let (sequence, version, waits_until) = (row.try_get(0)?, row.try_get(1)?, row.try_get(2)?);
    Ok(ActionRow {
        sequence,
        version,
        waits_until,
        action: row.try_get(3)?,
        progress: row.try_get(4)?,
        is_open: row.try_get(5)?,
        notice_due: row.try_get(6)?,
    })
}

fn count(row: &tokio_postgres::Row) -> Read<CountRow> {
    let (allowed, asked, denied) = (row.try_get(2)?, row.try_get(3)?, row.try_get(4)?);
    let counts = Counts { allowed, asked, denied, approved: row.try_get(5)?, rejected: row.try_get(6)? };
    Ok(CountRow { key: row.try_get(0)?, hour: row.try_get(1)?, counts })
}

fn block(row: &tokio_postgres::Row) -> Read<Block> {
    Ok(Block {
        last: row.try_get(0)?,
        count: row.try_get(1)?,
        body: row.try_get(2)?,
        previous: row.try_get(3)?,
        link: row.try_get(4)?,
    })
}

#[async_trait]
impl Store for Postgres {
    async fn organizations(&self) -> Result<Vec<(Organization, Head)>, StoreError> {
        self.rows(
            "SELECT number, slug, revision, stamp FROM {schema}.organizations ORDER BY number",
            &[],
            organization,
        )
        .await
    }

    async fn create_organization(&self, slug: &str) -> Result<(), StoreError> {
        // One at a time, so that numbers follow the order of commits and "the first" never changes.
        let sql = "INSERT INTO {schema}.organizations (slug)
                   SELECT $1 FROM {schema}.be_durable(), pg_advisory_xact_lock(hashtext('sayso'), hashtext('{schema}'))
                   ON CONFLICT DO NOTHING";
        self.database.query(sql, &[&slug]).await.map(drop)
    }

    async fn rename_organization(&self, org: i64, slug: &str) -> Result<(), StoreError> {
        self.database
            .query(
                "UPDATE {schema}.organizations SET slug = $2 FROM {schema}.be_durable() WHERE number = $1",
                &[&org, &slug],
            )
            .await
            .map(drop)
    }

    async fn scan_facts(&self, org: i64, from: &str, limit: usize) -> Result<Vec<FactRow>, StoreError> {
        let sql = format!(
            "SELECT key, body, from_file FROM {{schema}}.facts WHERE org = $1 AND key >= $2 ORDER BY key LIMIT {limit}"
        );
        self.rows(&sql, &[&org, &from], fact).await
    }

    async fn facts(&self, org: i64, keys: Vec<String>) -> Result<Vec<FactRow>, StoreError> {
        self.rows(
            "SELECT key, body, from_file FROM {schema}.facts WHERE org = $1 AND key = ANY ($2)",
            &[&org, &keys],
            fact,
        )
        .await
    }

    async fn changes(&self, org: i64, after: Revision) -> Result<(Head, Vec<LogEntry>), StoreError> {
        // Past 64 MiB no log is returned, as it might never arrive in time. The node then loads by pages.
        let sql = "SELECT o.revision, o.stamp, c.revision, c.stamp, c.body FROM {schema}.organizations o
                   LEFT JOIN {schema}.changes c ON c.org = $1 AND c.revision >= $2 AND
                     (SELECT sum(octet_length(body)) FROM {schema}.changes WHERE org = $1 AND revision >= $2) <= 64 << 20
                   WHERE number = $1 ORDER BY c.revision";
        let rows = self.database.query(sql, &[&org, &after]).await?;
        let head = |row: &tokio_postgres::Row, at: usize| {
            Read::Ok(Head { revision: row.try_get(at)?, stamp: row.try_get(at + 1)? })
        };
        let mut log = Vec::new();
        for row in &rows {
            if let Some(body) = row.try_get(4)? {
                log.push(LogEntry { follows: head(row, 2)?, body });
            }
        }
        Ok((head(only(&rows)?, 0)?, log))
    }

    async fn action(&self, org: i64, by: ActionKey) -> Result<Option<ActionRow>, StoreError> {
        let (condition, id) = match by {
            ActionKey::Action(id) => ("key = $1", id),
            ActionKey::Lease(id) => ("key = (SELECT l.action FROM {schema}.leases l WHERE l.key = $1)", id),
        };
        Ok(self.actions_where(condition, &[&key(org, &id)]).await?.pop())
    }

    async fn actions(
        &self,
        org: i64,
        query: ActionQuery,
        limit: usize,
    ) -> Result<Vec<ActionRow>, StoreError> {
        let limit = limit as i64;
        match query {
            ActionQuery::Before { sequence, agent: None } => {
                self.page_where(
                    "org = $1 AND sequence < $2 ORDER BY sequence DESC LIMIT $3",
                    &[&org, &sequence, &limit],
                )
                .await
            }
            ActionQuery::Before { sequence, agent: Some(agent) } => {
                let condition = "org = $1 AND agent = $2 AND sequence < $3 ORDER BY sequence DESC LIMIT $4";
                self.page_where(condition, &[&org, &agent, &sequence, &limit]).await
            }
            ActionQuery::Open { sequence, agent: None } => {
                let condition = "org = $1 AND is_open AND sequence < $2 ORDER BY sequence DESC LIMIT $3";
                self.page_where(condition, &[&org, &sequence, &limit]).await
            }
            ActionQuery::Open { sequence, agent: Some(agent) } => {
                let condition =
                    "org = $1 AND agent = $2 AND is_open AND sequence < $3 ORDER BY sequence DESC LIMIT $4";
                self.page_where(condition, &[&org, &agent, &sequence, &limit]).await
            }
            ActionQuery::NoticeDue(now) => {
                self.page_where(
                    "org = $1 AND notice_due <= $2 ORDER BY notice_due LIMIT $3",
                    &[&org, &now, &limit],
                )
                .await
            }
            ActionQuery::After(sequence) => {
                self.page_where(
                    "org = $1 AND sequence > $2 ORDER BY sequence LIMIT $3",
                    &[&org, &sequence, &limit],
                )
                .await
            }
            ActionQuery::Waiting { until, sequence } => {
                let condition = "org = $1 AND waits_until IS NOT NULL AND (waits_until, sequence) > ($2, $3)
                                 ORDER BY waits_until, sequence LIMIT $4";
                self.page_where(condition, &[&org, &until, &sequence, &limit]).await
            }
        }
    }

    async fn count_waiting(&self, now: Millis) -> Result<i64, StoreError> {
        let rows = self
            .database
            .query("SELECT count(*) FROM {schema}.actions WHERE waits_until > $1", &[&now])
            .await?;
        Ok(only(&rows)?.try_get(0)?)
    }

    async fn usage(
        &self,
        org: i64,
        keys: Vec<String>,
        action: &str,
        now: Millis,
    ) -> Result<Vec<Usage>, StoreError> {
        let sql = "SELECT (coalesce((SELECT total FROM {schema}.totals t WHERE t.key = s.key), 0)
                        - (SELECT coalesce(sum(amount), 0) FROM {schema}.charges c WHERE c.key = s.key AND frees_at <= $3))::bigint,
                       coalesce((SELECT amount FROM {schema}.charges c WHERE c.id = s.id AND frees_at > $3), 0),
                       (SELECT frees_at FROM {schema}.charges c WHERE c.key = s.key AND frees_at > $3 AND c.id <> s.id
                        ORDER BY frees_at LIMIT 1)
                   FROM unnest($1::text[], $2::text[]) WITH ORDINALITY AS s (key, id, place) ORDER BY place";
        let (totals, ids): (Vec<_>, Vec<_>) =
            keys.iter().map(|total| (key(org, total), charge_id(org, action, total))).unzip();
        self.rows(sql, &[&totals, &ids, &now], |row| {
            let (total, own): (i64, i64) = (row.try_get(0)?, row.try_get(1)?);
            Ok(Usage { used: total - own, own, next_free: row.try_get(2)? })
        })
        .await
    }

    async fn add_counts(&self, org: i64, rows: Vec<CountRow>) -> Result<(), StoreError> {
        let sql = "INSERT INTO {schema}.counts AS c
                   SELECT $1, * FROM unnest($2::text[], $3::int8[], $4::int8[], $5::int8[], $6::int8[], $7::int8[], $8::int8[])
                   ON CONFLICT (org, key, hour) DO UPDATE SET allowed = c.allowed + excluded.allowed,
                       asked = c.asked + excluded.asked, denied = c.denied + excluded.denied,
                       approved = c.approved + excluded.approved, rejected = c.rejected + excluded.rejected";
        let column = |read: fn(&CountRow) -> i64| rows.iter().map(read).collect::<Vec<_>>();
        let params: Params<'_> = &[
            &org,
            &rows.iter().map(|row| &row.key).collect::<Vec<_>>(),
            &column(|row| row.hour),
            &column(|row| row.counts.allowed),
            &column(|row| row.counts.asked),
            &column(|row| row.counts.denied),
            &column(|row| row.counts.approved),
            &column(|row| row.counts.rejected),
        ];
        self.database.query(sql, params).await.map(drop)
    }

    async fn counts(&self, org: i64, keys: Vec<String>, since: Millis) -> Result<Vec<CountRow>, StoreError> {
        let sql = "SELECT key, hour, allowed, asked, denied, approved, rejected FROM {schema}.counts
                   WHERE org = $1 AND key = ANY ($2) AND hour >= $3";
        self.rows(sql, &[&org, &keys, &since], count).await
    }

    async fn purge(&self, org: i64, purge: Purge) -> Result<(), StoreError> {
        let keys = |ids: &[String]| ids.iter().map(|id| key(org, id)).collect::<Vec<_>>();
        let purged = match purge {
            Purge::Audit(last) => {
                let sql = "DELETE FROM {schema}.audit WHERE org = $1 AND last <= $2
                           AND last < (SELECT max(last) FROM {schema}.audit WHERE org = $1)";
                self.database.query(sql, &[&org, &last]).await
            }
            Purge::Expired(now) => {
                self.database.query("SELECT {schema}.purge_expired($1, $2)", &[&org, &now]).await
            }
            Purge::Counts(hour) => {
                self.database
                    .query("DELETE FROM {schema}.counts WHERE org = $1 AND hour < $2", &[&org, &hour])
                    .await
            }
            Purge::Charges(totals) => {
                let sql = "WITH gone AS (DELETE FROM {schema}.charges WHERE key = ANY ($1))
                           DELETE FROM {schema}.totals WHERE key = ANY ($1)";
                self.database.query(sql, &[&keys(&totals)]).await
            }
            Purge::Inputs(actions) => {
                let (ids, bodies): (Vec<_>, Vec<_>) = actions.into_iter().unzip();
                let sql = "UPDATE {schema}.actions a SET action = s.body
                           FROM unnest($1::text[], $2::text[]) AS s (key, body) WHERE a.key = s.key";
                self.database.query(sql, &[&keys(&ids), &bodies]).await
            }
            Purge::Lapsed(ids) => {
                let sql =
                    "UPDATE {schema}.actions SET is_open = false, waits_until = NULL WHERE key = ANY ($1)";
                self.database.query(sql, &[&keys(&ids)]).await
            }
            Purge::Actions(ids) => {
                let sql = "WITH gone AS (DELETE FROM {schema}.leases WHERE action = ANY ($1))
                           DELETE FROM {schema}.actions WHERE key = ANY ($1)";
                self.database.query(sql, &[&keys(&ids)]).await
            }
        };
        purged.map(drop)
    }

    async fn audit(&self, org: i64, query: AuditQuery, limit: usize) -> Result<Vec<Block>, StoreError> {
        let (range, id) = match query {
            AuditQuery::Before(id) => ("last < $2 ORDER BY last DESC", id),
            AuditQuery::After(id) => ("last > $2 ORDER BY last", id),
        };
        let sql = format!(
            "SELECT last, count, body, previous, link FROM {{schema}}.audit WHERE org = $1 AND {range} LIMIT $3"
        );
        self.rows(&sql, &[&org, &id, &(limit as i64)], block).await
    }

    async fn commit(&self, Commit { org, assumes, write, audit }: Commit) -> Result<Committed, StoreError> {
        let write = match write {
            Some(Write::Facts { stamp, changes, log }) => {
                return Facts { org, assumes, stamp, changes, log, audit }.commit(&self.database).await;
            }
            Some(Write::Nonce { digest, expires_at }) => {
                let params: Params<'_> = &[
                    &org,
                    &assumes.map(|head| head.stamp),
                    &audit.count(),
                    &audit.pack(),
                    &digest,
                    &expires_at,
                ];
                let rows = self
                    .database
                    .query("SELECT {schema}.commit_nonce($1, $2, $3, $4, $5, $6)", params)
                    .await?;
                return conditional(&rows);
            }
            Some(Write::Charge { entry, charge, now }) => {
                let params: Params<'_> = &[
                    &org,
                    &assumes.map(|head| head.stamp),
                    &audit.count(),
                    &audit.pack(),
                    &now,
                    &charge_id(org, &entry, &charge.key),
                    &key(org, &charge.key),
                    &charge.amount,
                    &charge.frees_at,
                    &charge.cap,
                ];
                let sql = "SELECT {schema}.commit_charge($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)";
                return conditional(&self.database.query(sql, params).await?);
            }
            Some(Write::Action(write)) => Some(write),
            None => None,
        };
        let (reply, replied) = oneshot::channel();
        self.groups.submit(&self.database, org, Step { assumes, write, audit, reply });
        replied.await.map_err(|_| StoreError::failed("the store is closed"))?
    }

    async fn append_audit(&self, org: i64, audit: super::Lines) -> Result<i64, StoreError> {
        let params: Params<'_> = &[&org, &audit.count(), &audit.pack()];
        Ok(only(&self.database.query("SELECT {schema}.commit_audit($1, $2, $3)", params).await?)?
            .try_get(0)?)
    }

    async fn dump(&self, rows: mpsc::Sender<Row>) -> Result<(), StoreError> {
        copy::dump(&self.database, rows).await
    }

    async fn fill(&self, rows: mpsc::Receiver<Option<Row>>) -> Result<(), StoreError> {
        copy::fill(&self.database, rows).await
    }

    fn cluster(&self) -> Option<&dyn Cluster> {
        Some(self)
    }

    async fn close(&self) {
        self.notices.stop();
        if self.owns_pool {
            self.database.pool.close();
        }
    }
}
