//! The store for several nodes.

mod actions;
mod commit;
mod connect;
mod copy;
mod database;
mod migrate;
mod nodes;
mod pool;
mod purge;
mod rows;

use async_trait::async_trait;
pub use deadpool_postgres;
use deadpool_postgres::Pool;
use sayso_policy::Organization;
use tokio::sync::{mpsc, oneshot};
use tokio_postgres::config::TargetSessionAttrs;

use self::commit::{CHUNK_PATIENCE, Facts, Groups, Step};
use self::database::{Database, Params};
pub use self::migrate::Schema;
use self::nodes::Notices;
use self::rows::{Read, block, charge_id, conditional, count, fact, key, only, organization, page};
use super::{
    ActionKey, ActionQuery, ActionRow, AuditQuery, Block, Cluster, Commit, Committed, CountRow, FactRow,
    Head, LogEntry, Purge, Revision, Row, Store, StoreError, Usage, Write,
};
use crate::Millis;

/// A store in one schema of a PostgreSQL database, which any number of nodes may share.
pub struct Postgres {
    database: Database,
    /// For the statements that keep a node current.
    urgent: Database,
    /// It may be a node's, and not only a tool's.
    needs_primary: bool,
    groups: Groups,
    notices: Notices,
    /// A host's pool is not this store's to close.
    owns_pool: bool,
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
        let (mut config, tls) = connect::settings(url)?;
        if may_migrate {
            config.target_session_attrs(TargetSessionAttrs::ReadWrite);
        }
        let mut store = Self::on(pool::pool(config.clone(), tls.clone())?, schema, may_migrate).await?;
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
        let (database, urgent) = Database::new(pool, schema);
        let session = database.session().await?;
        database.within(CHUNK_PATIENCE, database.schema.migrate(session.client()?, may_migrate)).await?;
        session.finish();
        let (groups, notices) = Default::default();
        Ok(Self { database, urgent, needs_primary: may_migrate, groups, notices, owns_pool: false })
    }

    /// For the rules and their revisions. `{primary}` in it stands for a condition that fails on a standby.
    fn on_primary(&self, sql: &str) -> String {
        sql.replace("{primary}", if self.needs_primary { "{schema}.is_primary()" } else { "true" })
    }
}

#[async_trait]
impl Store for Postgres {
    async fn organizations(&self) -> Result<Vec<(Organization, Head)>, StoreError> {
        let sql = "SELECT number, slug, revision, stamp FROM {schema}.organizations WHERE {primary} ORDER BY number";
        self.urgent.rows(&self.on_primary(sql), &[], organization).await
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
            "SELECT key, body, from_file FROM {{schema}}.facts WHERE {{primary}} AND org = $1 AND key >= $2 ORDER BY key LIMIT {limit}"
        );
        self.database.rows(&self.on_primary(&sql), &[&org, &from], fact).await
    }

    async fn facts(&self, org: i64, keys: Vec<String>) -> Result<Vec<FactRow>, StoreError> {
        self.database.rows(&self.on_primary("SELECT key, body, from_file FROM {schema}.facts WHERE {primary} AND org = $1 AND key = ANY ($2)"),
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
                   WHERE {primary} AND number = $1 ORDER BY c.revision";
        let read = |row: &tokio_postgres::Row| {
            let head = |at: usize| Read::Ok(Head { revision: row.try_get(at)?, stamp: row.try_get(at + 1)? });
            let entry = row.try_get::<_, Option<_>>(4)?.map(|body| Ok(LogEntry { follows: head(2)?, body }));
            Ok((head(0)?, entry.transpose()?))
        };
        let rows = self.urgent.rows(&self.on_primary(sql), &[&org, &after], read).await?;
        let &(head, _) = rows.first().ok_or_else(|| StoreError::failed("the organization is gone"))?;
        Ok((head, rows.into_iter().filter_map(|(_, entry)| entry).collect()))
    }

    async fn action(&self, org: i64, by: ActionKey) -> Result<Option<ActionRow>, StoreError> {
        self.find_action(org, by).await
    }

    async fn actions(
        &self,
        org: i64,
        query: ActionQuery,
        limit: usize,
    ) -> Result<Vec<ActionRow>, StoreError> {
        self.list_actions(org, query, limit).await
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
        self.database
            .rows(sql, &[&totals, &ids, &now], |row| {
                let (total, own): (i64, i64) = (row.try_get(0)?, row.try_get(1)?);
                Ok(Usage { used: total - own, own, next_free: row.try_get(2)? })
            })
            .await
    }

    async fn add_counts(&self, org: i64, rows: Vec<CountRow>) -> Result<(), StoreError> {
        let sql = "INSERT INTO {schema}.counts AS c
                   SELECT $1, s.* FROM {schema}.be_durable(),
                       unnest($2::text[], $3::int8[], $4::int8[], $5::int8[], $6::int8[], $7::int8[], $8::int8[]) s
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
        self.database.rows(sql, &[&org, &keys, &since], count).await
    }

    async fn purge(&self, org: i64, purge: Purge) -> Result<(), StoreError> {
        purge::run(&self.database, org, purge).await
    }

    async fn audit(&self, org: i64, query: AuditQuery, limit: usize) -> Result<Vec<Block>, StoreError> {
        let (range, id) = match query {
            AuditQuery::Before(id) => ("last < $2 ORDER BY last DESC", id),
            AuditQuery::After(id) => ("last > $2 ORDER BY last", id),
        };
        let from = format!("audit WHERE org = $1 AND {range} LIMIT $3");
        let sql = page("last, count, body, previous, link", "body", &from);
        self.database.rows(&sql, &[&org, &id, &(limit as i64)], block).await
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
