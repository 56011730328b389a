//! The whole store as rows, out and in.

use std::mem::discriminant;
use std::pin::pin;

use tokio::sync::mpsc;
use tokio_postgres::binary_copy::BinaryCopyInWriter;
use tokio_postgres::types::Type;

use super::commit::CHUNK_PATIENCE;
use super::database::{Database, PATIENCE, Params};
use super::rows::{action, block, charge_id, count, fact, key, only, organization, split_key};
use crate::store::{CountRow, Row, StoreError};

type Read = fn(&tokio_postgres::Row) -> Result<Row, tokio_postgres::Error>;

/// Each query, with how many of its rows to hold at once.
const TABLES: [(&str, usize, Read); 8] = [
    ("SELECT number, slug, revision, stamp FROM {schema}.organizations ORDER BY number", 1000, |row| {
        let (organization, head) = organization(row)?;
        Ok(Row::Organization { number: organization.number, slug: organization.slug.to_string(), head })
    }),
    ("SELECT key, body, from_file, org FROM {schema}.facts", 1000, |row| {
        Ok(Row::Fact { fact: fact(row)?, org: row.try_get(3)? })
    }),
    (
        "SELECT sequence, version, waits_until, action, progress, is_open, notice_due, key, agent FROM {schema}.actions",
        100,
        |row| {
            let (org, id) = split_key(row.try_get(7)?).unwrap_or_default();
            Ok(Row::Action { org, id: id.into(), agent: row.try_get(8)?, row: action(row)? })
        },
    ),
    ("SELECT key, action FROM {schema}.leases", 10_000, |row| {
        let ((org, id), (_, action)) =
            split_key(row.try_get(0)?).zip(split_key(row.try_get(1)?)).unwrap_or_default();
        Ok(Row::Lease { org, id: id.into(), action: action.into() })
    }),
    ("SELECT last, count, body, previous, link, org FROM {schema}.audit", 100, |row| {
        Ok(Row::Audit { block: block(row)?, org: row.try_get(5)? })
    }),
    ("SELECT org, digest, expires_at FROM {schema}.nonces", 10_000, |row| {
        Ok(Row::Nonce { org: row.try_get(0)?, digest: row.try_get(1)?, expires_at: row.try_get(2)? })
    }),
    (
        "SELECT key, hour, allowed, asked, denied, approved, rejected, org FROM {schema}.counts",
        10_000,
        |row| Ok(Row::Count { row: count(row)?, org: row.try_get(7)? }),
    ),
    ("SELECT id, amount, frees_at FROM {schema}.charges", 10_000, |row| {
        let (org, id) = split_key(row.try_get(0)?).unwrap_or_default();
        let (action, key) = id.split_once(' ').unwrap_or_default();
        Ok(Row::Charge {
            org,
            key: key.into(),
            action: action.into(),
            amount: row.try_get(1)?,
            frees_at: row.try_get(2)?,
        })
    }),
];

pub(super) async fn dump(database: &Database, rows: mpsc::Sender<Row>) -> Result<(), StoreError> {
    let session = database.session().await?;
    session.run("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY", PATIENCE).await?;
    for (sql, at_once, read) in TABLES {
        session.run(&format!("DECLARE all_rows CURSOR FOR {sql}"), PATIENCE).await?;
        let fetch = format!("FETCH {at_once} FROM all_rows");
        loop {
            // Not a cached statement: what it gives differs from one cursor to the next.
            let page = database.within(CHUNK_PATIENCE, session.client()?.query(&fetch, &[])).await?;
            for row in &page {
                rows.send(read(row)?).await.map_err(StoreError::failed)?;
            }
            if page.len() < at_once {
                break;
            }
        }
        session.run("CLOSE all_rows", PATIENCE).await?;
    }
    session.run("COMMIT", PATIENCE).await?;
    session.finish();
    Ok(())
}

pub(super) async fn fill(
    database: &Database,
    mut rows: mpsc::Receiver<Option<Row>>,
) -> Result<(), StoreError> {
    let session = database.session().await?;
    session
        .run(
            "BEGIN ISOLATION LEVEL READ COMMITTED;
             SELECT {schema}.be_durable(); LOCK {schema}.organizations IN EXCLUSIVE MODE",
            PATIENCE,
        )
        .await?;
    if only(&session.query("SELECT EXISTS (SELECT FROM {schema}.organizations)", &[], PATIENCE).await?)?
        .try_get(0)?
    {
        return Err(StoreError::NotEmpty);
    }
    let mut next = rows.recv().await.ok_or_else(StoreError::cut_short)?;
    while let Some(first) = &next {
        let (kind, (table, types)) = (discriminant(first), table(first));
        let copy = database.schema.qualify(&format!("COPY {{schema}}.{table} FROM STDIN BINARY"));
        let mut writer = pin!(BinaryCopyInWriter::new(session.client()?.copy_in(&copy).await?, types));
        while let Some(row) = next.take_if(|row| discriminant(row) == kind) {
            let values: Params<'_> = match &row {
                Row::Organization { number, slug, head } => &[number, slug, &head.revision, &head.stamp],
                Row::Fact { org, fact } => &[org, &fact.key, &&*fact.body, &fact.from_file],
                Row::Action { org, id, agent, row } => &[
                    &key(*org, id),
                    org,
                    agent,
                    &row.sequence,
                    &row.version,
                    &row.waits_until,
                    &row.action,
                    &row.progress,
                    &row.is_open,
                    &row.notice_due,
                ],
                Row::Lease { org, id, action } => &[&key(*org, id), &key(*org, action)],
                Row::Audit { org, block } => {
                    &[org, &block.last, &block.count, &block.body, &block.previous, &block.link]
                }
                Row::Nonce { org, digest, expires_at } => &[org, digest, expires_at],
                Row::Count { org, row: CountRow { key, hour, counts } } => &[
                    org,
                    key,
                    hour,
                    &counts.allowed,
                    &counts.asked,
                    &counts.denied,
                    &counts.approved,
                    &counts.rejected,
                ],
                Row::Charge { org, key: total, action, amount, frees_at } => {
                    &[&charge_id(*org, action, total), &key(*org, total), amount, frees_at]
                }
            };
            writer.as_mut().write(values).await?;
            next = rows.recv().await.ok_or_else(StoreError::cut_short)?;
        }
        writer.finish().await?;
    }
    session.run(COUNT_ON, CHUNK_PATIENCE).await?;
    session.finish();
    Ok(())
}

/// Makes the counters go on from the rows that were copied in.
const COUNT_ON: &str = "
    UPDATE {schema}.organizations
    SET (audited, link) = (SELECT last, a.link FROM {schema}.audit a WHERE org = number ORDER BY last DESC LIMIT 1)
    WHERE EXISTS (SELECT FROM {schema}.audit WHERE org = number);
    INSERT INTO {schema}.totals (key, org, total)
    SELECT key, split_part(key, ' ', 1)::bigint, sum(amount) FROM {schema}.charges GROUP BY key;
    SELECT setval(pg_get_serial_sequence('{schema}.organizations', 'number'), max(number)) FROM {schema}.organizations;
    SELECT setval(pg_get_serial_sequence('{schema}.actions', 'sequence'), max(sequence)) FROM {schema}.actions;
    COMMIT";

fn table(row: &Row) -> (&'static str, &'static [Type]) {
    const NUMBER: Type = Type::INT8;
    const TEXT: Type = Type::TEXT;
    match row {
        Row::Organization { .. } => {
            ("organizations (number, slug, revision, stamp)", &[NUMBER, TEXT, NUMBER, NUMBER])
        }
        Row::Fact { .. } => ("facts (org, key, body, from_file)", &[NUMBER, TEXT, TEXT, Type::BOOL]),
        Row::Action { .. } => (
            "actions (key, org, agent, sequence, version, waits_until, action, progress, is_open, notice_due)",
            &[TEXT, NUMBER, TEXT, NUMBER, NUMBER, NUMBER, TEXT, TEXT, Type::BOOL, NUMBER],
        ),
        Row::Lease { .. } => ("leases (key, action)", &[TEXT, TEXT]),
        Row::Audit { .. } => (
            "audit (org, last, count, body, previous, link)",
            &[NUMBER, NUMBER, NUMBER, Type::BYTEA, Type::BYTEA, Type::BYTEA],
        ),
        Row::Nonce { .. } => ("nonces (org, digest, expires_at)", &[NUMBER, TEXT, NUMBER]),
        Row::Count { .. } => ("counts", &[NUMBER, TEXT, NUMBER, NUMBER, NUMBER, NUMBER, NUMBER, NUMBER]),
        Row::Charge { .. } => ("charges (id, key, amount, frees_at)", &[TEXT, TEXT, NUMBER, NUMBER]),
    }
}
