//! Keys as the tables have them, and rows as the store gives them.

use sayso_policy::Organization;

use crate::Counts;
use crate::store::{ActionRow, Block, Committed, CountRow, FactRow, Head, StoreError};

pub(super) const ACTION: &str = "sequence, version, waits_until, action, progress, is_open, notice_due";

/// A query for the rows up to the one that takes the column `sized` to the most that a page may have.
/// `octet_length` reads no large value, so those past the page's end cost nothing.
pub(super) fn page(columns: &str, sized: &str, from: &str) -> String {
    format!(
        "SELECT {columns} FROM (
             SELECT *, sum(octet_length({sized})) OVER (ROWS UNBOUNDED PRECEDING) - octet_length({sized}) AS earlier
             FROM (SELECT {columns} FROM {{schema}}.{from}) page
         ) sized WHERE earlier < {}",
        crate::limits::PAGE_BYTES
    )
}

pub(super) fn key(org: i64, id: &str) -> String {
    format!("{org} {id}")
}

pub(super) fn charge_id(org: i64, action: &str, total: &str) -> String {
    format!("{org} {action} {total}")
}

pub(super) fn split_key(key: &str) -> Option<(i64, &str)> {
    key.split_once(' ').and_then(|(org, id)| Some((org.parse().ok()?, id)))
}

pub(super) fn only(rows: &[tokio_postgres::Row]) -> Result<&tokio_postgres::Row, StoreError> {
    rows.first().ok_or_else(|| StoreError::failed("PostgreSQL gave no row where one must be"))
}

/// Reads the answer of a function that gives null if the revision is stale, or else whether it wrote.
pub(super) fn conditional(rows: &[tokio_postgres::Row]) -> Result<Committed, StoreError> {
    Ok(match only(rows)?.try_get(0)? {
        None => Committed::Stale,
        Some(true) => Committed::Done,
        Some(false) => Committed::Conflict,
    })
}

pub(super) type Read<T> = Result<T, tokio_postgres::Error>;

pub(super) fn organization(row: &tokio_postgres::Row) -> Read<(Organization, Head)> {
    let organization = Organization { number: row.try_get(0)?, slug: row.try_get::<_, &str>(1)?.into() };
    Ok((organization, Head { revision: row.try_get(2)?, stamp: row.try_get(3)? }))
}

pub(super) fn fact(row: &tokio_postgres::Row) -> Read<FactRow> {
    Ok(FactRow { key: row.try_get(0)?, body: row.try_get::<_, &str>(1)?.into(), from_file: row.try_get(2)? })
}

pub(super) fn action(row: &tokio_postgres::Row) -> Read<ActionRow> {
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

pub(super) fn count(row: &tokio_postgres::Row) -> Read<CountRow> {
    let (allowed, asked, denied) = (row.try_get(2)?, row.try_get(3)?, row.try_get(4)?);
    let counts = Counts { allowed, asked, denied, approved: row.try_get(5)?, rejected: row.try_get(6)? };
    Ok(CountRow { key: row.try_get(0)?, hour: row.try_get(1)?, counts })
}

pub(super) fn block(row: &tokio_postgres::Row) -> Read<Block> {
    Ok(Block {
        last: row.try_get(0)?,
        count: row.try_get(1)?,
        body: row.try_get(2)?,
        previous: row.try_get(3)?,
        link: row.try_get(4)?,
    })
}
