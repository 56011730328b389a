//! The whole store as rows, out and in.

use rusqlite::{Connection, params};
use tokio::sync::mpsc;

use super::write::{execute, put_block, put_fact, put_lease, put_nonce};
use super::{ACTION, FACT, block, checksum, counts, fact, ledger, organizations};
use crate::store::{ActionRow, Row, StoreError};

type Read = fn(&rusqlite::Row<'_>) -> rusqlite::Result<Row>;

const OTHER_TABLES: [(&str, Read); 5] = [
    ("SELECT l.org, l.id, a.id FROM leases l JOIN actions a USING (sequence)", |row| {
        Ok(Row::Lease { org: row.get(0)?, id: row.get(1)?, action: row.get(2)? })
    }),
    ("SELECT last, count, body, previous, link, org FROM audit", |row| {
        Ok(Row::Audit { block: block(row)?, org: row.get(5)? })
    }),
    ("SELECT org, digest, expires_at FROM nonces", |row| {
        Ok(Row::Nonce { org: row.get(0)?, digest: row.get(1)?, expires_at: row.get(2)? })
    }),
    ("SELECT key, hour, allowed, asked, denied, approved, rejected, org FROM counts", |row| {
        Ok(Row::Count { row: counts::read(row)?, org: row.get(7)? })
    }),
    ("SELECT org, key, action, amount, frees_at FROM charges", |row| {
        let (org, key, action, amount, frees_at) = row.try_into()?;
        Ok(Row::Charge { org, key, action, amount, frees_at })
    }),
];

pub(super) fn dump(connection: &Connection, rows: &mpsc::Sender<Row>) -> Result<(), StoreError> {
    let send = |row| rows.blocking_send(row).map_err(StoreError::failed);
    let moment = connection.unchecked_transaction()?;
    for (organization, head) in organizations(&moment)? {
        send(Row::Organization { number: organization.number, slug: organization.slug.to_string(), head })?;
    }
    let (facts, actions) = (format!("SELECT {FACT} FROM facts"), format!("SELECT {ACTION}"));
    let checked: [(&str, Read); 2] = [
        (&facts, |row| Ok(Row::Fact { fact: fact(row)?, org: row.get(3)? })),
        (&actions, |row| {
            Ok(Row::Action {
                row: super::action(row)?,
                org: row.get(7)?,
                id: row.get(8)?,
                agent: row.get(10)?,
            })
        }),
    ];
    for (sql, read) in checked.into_iter().chain(OTHER_TABLES) {
        moment.prepare(sql)?.query_map([], read)?.try_for_each(|row| send(row?))?;
    }
    Ok(())
}

pub(super) fn fill(connection: &Connection, mut rows: mpsc::Receiver<Option<Row>>) -> Result<(), StoreError> {
    let all = connection.unchecked_transaction()?;
    if !organizations(&all)?.is_empty() {
        return Err(StoreError::NotEmpty);
    }
    while let Some(row) = rows.blocking_recv().ok_or_else(StoreError::cut_short)? {
        insert(&all, row)?;
    }
    Ok(all.commit()?)
}

fn insert(connection: &Connection, row: Row) -> rusqlite::Result<()> {
    match row {
        Row::Organization { number, slug, head } => {
            let sql = "INSERT INTO organizations (number, slug, revision, stamp) VALUES (?, ?, ?, ?)";
            execute(connection, sql, params![number, slug, head.revision, head.stamp]).map(drop)
        }
        Row::Fact { org, fact } => put_fact(connection, org, &fact),
        Row::Action {
            org,
            id,
            agent,
            row: ActionRow { sequence, version, waits_until, notice_due, is_open, action, progress },
        } => {
            let sql = "INSERT INTO actions (sequence, org, id, agent, action) VALUES (?, ?, ?, ?, ?)";
            execute(connection, sql, params![sequence, org, id, agent, action])?;
            let checksum = checksum::of_progress(org, &id, &progress);
            let sql = "INSERT INTO progress (sequence, org, agent, version, waits_until, progress, is_open, notice_due, checksum)
                       VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)";
            execute(
                connection,
                sql,
                params![sequence, org, agent, version, waits_until, progress, is_open, notice_due, checksum],
            )
            .map(drop)
        }
        Row::Lease { org, id, action } => put_lease(connection, org, &id, &action),
        Row::Audit { org, block } => put_block(connection, org, &block),
        Row::Nonce { org, digest, expires_at } => put_nonce(connection, org, &digest, expires_at).map(drop),
        Row::Count { org, row } => counts::add(connection, org, &row),
        Row::Charge { org, key, action, amount, frees_at } => {
            ledger::put(connection, org, &key, &action, amount, frees_at)
        }
    }
}
