//! The counts by the hour.

use rusqlite::{Connection, Result, Row, params};

use super::write::execute;
use crate::store::CountRow;
use crate::{Counts, Millis};

pub(super) fn add(
    connection: &Connection,
    org: i64,
    CountRow { key, hour, counts }: &CountRow,
) -> Result<()> {
    let sql = "INSERT INTO counts VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8) ON CONFLICT DO UPDATE SET allowed = allowed + ?4,
               asked = asked + ?5, denied = denied + ?6, approved = approved + ?7, rejected = rejected + ?8";
    let Counts { allowed, asked, denied, approved, rejected } = counts;
    execute(connection, sql, params![org, key, hour, allowed, asked, denied, approved, rejected]).map(drop)
}

pub(super) fn since(
    connection: &Connection,
    org: i64,
    keys: &[String],
    since: Millis,
) -> Result<Vec<CountRow>> {
    let sql = "SELECT key, hour, allowed, asked, denied, approved, rejected FROM counts
               WHERE org = ? AND key = ? AND hour >= ?";
    let each = keys.iter().map(|key| super::rows(connection, sql, params![org, key, since], read));
    Ok(each.collect::<Result<Vec<_>>>()?.concat())
}

pub(super) fn read(row: &Row<'_>) -> Result<CountRow> {
    let (key, hour, allowed, asked, denied, approved, rejected) = row.try_into()?;
    Ok(CountRow { key, hour, counts: Counts { allowed, asked, denied, approved, rejected } })
}
