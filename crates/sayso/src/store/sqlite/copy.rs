//! The whole store as rows, out and in.

use rusqlite::{Connection, params};
use tokio::sync::mpsc;

use super::write::{execute, put_fact, put_lease};
use super::{block, fact, organizations};
use crate::store::{ActionRow, Row, StoreError};

type Read = fn(&rusqlite::Row<'_>) -> rusqlite::Result<Row>;

const TABLES: [(&str, Read); 4] = [
    ("SELECT key, body, from_file, org FROM facts", |row| {
        Ok(Row::Fact { fact: fact(row)?, org: row.get(3)? })
    }),
    (
        "SELECT sequence, version, waits_until, action, progress, a.org, id, agent FROM actions a JOIN progress USING (sequence)",
        |row| {
            Ok(Row::Action {
                row: super::action(row)?,
                org: row.get(5)?,
                id: row.get(6)?,
                agent: row.get(7)?,
            })
        },
    ),
    ("SELECT l.org, l.id, a.id FROM leases l JOIN actions a USING (sequence)", |row| {
        Ok(Row::Lease { org: row.get(0)?, id: row.get(1)?, action: row.get(2)? })
    }),
    ("SELECT last, count, body, org FROM audit", |row| {
        Ok(Row::Audit { block: block(row)?, org: row.get(3)? })
    }),
];

pub(super) fn dump(connection: &Connection, rows: &mpsc::Sender<Row>) -> Result<(), StoreError> {
    let send = |row| rows.blocking_send(row).map_err(StoreError::failed);
    let moment = connection.unchecked_transaction()?;
    for (organization, head) in organizations(&moment)? {
        send(Row::Organization { number: organization.number, slug: organization.slug.to_string(), head })?;
    }
    for (sql, read) in TABLES {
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
            row: ActionRow { sequence, version, waits_until, action, progress },
        } => {
            let sql = "INSERT INTO actions (sequence, org, id, agent, action) VALUES (?, ?, ?, ?, ?)";
            execute(connection, sql, params![sequence, org, id, agent, action])?;
            let sql =
                "INSERT INTO progress (sequence, org, version, waits_until, progress) VALUES (?, ?, ?, ?, ?)";
            execute(connection, sql, params![sequence, org, version, waits_until, progress]).map(drop)
        }
        Row::Lease { org, id, action } => put_lease(connection, org, &id, &action),
        Row::Audit { org, block } => {
            let sql = "INSERT INTO audit (org, last, count, body) VALUES (?, ?, ?, ?)";
            execute(connection, sql, params![org, block.last, block.count, block.body]).map(drop)
        }
    }
}
