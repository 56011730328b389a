//! The schema, and its numbered migrations.

use std::str::FromStr;
use std::sync::Arc;

use tokio_postgres::Client;

use crate::store::StoreError;

/// The name of the schema that holds all of sayso's tables and functions. The default is `sayso`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Schema(pub(super) Arc<str>);

impl Schema {
    pub(super) fn qualify(&self, sql: &str) -> String {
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

/// Applied in order. A released one never changes.
const MIGRATIONS: [&str; 1] = [include_str!("migrations/0001_start.sql")];

/// Nodes that start together take turns here, and the later ones find the work done. Under a
/// stricter isolation level they would not see it.
const BEGIN: &str = "\
BEGIN ISOLATION LEVEL READ COMMITTED;
DO $begin$ BEGIN
    PERFORM pg_advisory_xact_lock(hashtext('sayso'), hashtext('{schema}'));
    IF current_setting('server_encoding') <> 'UTF8' THEN
        RAISE EXCEPTION 'sayso needs a database whose encoding is UTF8';
    END IF;
    IF NOT EXISTS (SELECT FROM pg_namespace WHERE nspname = '{name}') THEN
        CREATE SCHEMA {schema};
    END IF;
END $begin$;
CREATE TABLE IF NOT EXISTS {schema}.migrations (version integer PRIMARY KEY);
";

impl Schema {
    /// The SQL that brings this schema up to date from any earlier state, in one transaction.
    /// Running it again changes nothing.
    pub fn migration_sql(&self) -> String {
        let steps = (1..).zip(MIGRATIONS).map(|(version, sql)| {
            format!(
                "\nDO $migration$ BEGIN\nIF NOT EXISTS (SELECT FROM {{schema}}.migrations WHERE version = {version}) THEN\n\n\
                 {sql}\nINSERT INTO {{schema}}.migrations VALUES ({version});\nEND IF;\nEND $migration$;\n"
            )
        });
        self.qualify(&format!("{BEGIN}{}\nCOMMIT;\n", steps.collect::<String>())).replace("{name}", &self.0)
    }

    /// Runs no DDL if there is none to run, so a server's role needs no right to it.
    pub(super) async fn migrate(&self, client: &Client, may_migrate: bool) -> Result<(), StoreError> {
        let exists = self.qualify("SELECT to_regclass('{schema}.migrations') IS NOT NULL");
        let version = self.qualify("SELECT coalesce(max(version), 0)::bigint FROM {schema}.migrations");
        let found = match client.query_one(&exists, &[]).await?.try_get(0)? {
            true => client.query_one(&version, &[]).await?.try_get(0)?,
            false => 0,
        };
        match MIGRATIONS.len() as i64 {
            known if found > known => Err(StoreError::Newer { found, known }),
            known if found < known && !may_migrate => Err(StoreError::Failed(format!(
                "the schema `{}` holds no sayso data of this release",
                self.0
            ))),
            known if found < known => Ok(client.batch_execute(&self.migration_sql()).await?),
            _ => Ok(()),
        }
    }
}
