//! The running totals.

use rusqlite::{Connection, Result, params};

use super::write::execute;
use crate::Millis;
use crate::store::{Charge, Usage};

pub(super) fn usage(
    connection: &Connection,
    org: i64,
    key: &str,
    action: &str,
    now: Millis,
) -> Result<Usage> {
    let sql = "SELECT coalesce((SELECT total FROM totals WHERE org = ?1 AND key = ?2), 0)
                    - (SELECT coalesce(sum(amount), 0) FROM charges INDEXED BY charges_by_time
                       WHERE org = ?1 AND key = ?2 AND frees_at <= ?4),
                      coalesce((SELECT amount FROM charges WHERE org = ?1 AND key = ?2 AND action = ?3 AND frees_at > ?4), 0),
                      (SELECT frees_at FROM charges WHERE org = ?1 AND key = ?2 AND frees_at > ?4 AND action <> ?3
                       ORDER BY frees_at LIMIT 1)";
    connection.prepare_cached(sql)?.query_row(params![org, key, action, now], |row| {
        let (total, own, next_free): (i64, i64, _) = row.try_into()?;
        Ok(Usage { used: total - own, own, next_free })
    })
}

/// Takes out what has run out, which changes no answer, and tells whether every charge then fits.
pub(super) fn fit(
    connection: &Connection,
    org: i64,
    action: &str,
    charges: &[Charge],
    now: Millis,
) -> Result<bool> {
    for Charge { key, amount, cap, .. } in charges {
        execute(
            connection,
            "DELETE FROM charges WHERE org = ? AND key = ? AND frees_at <= ?",
            params![org, key, now],
        )?;
        let Usage { used, own, .. } = usage(connection, org, key, action, now)?;
        if cap.is_some_and(|cap| *amount > own && used.saturating_add(*amount) > cap) {
            return Ok(false);
        }
    }
    Ok(true)
}

pub(super) fn put(
    connection: &Connection,
    org: i64,
    key: &str,
    action: &str,
    amount: i64,
    frees_at: Millis,
) -> Result<()> {
    let sql = "INSERT INTO charges (org, key, action, amount, frees_at) VALUES (?, ?, ?, ?, ?)
               ON CONFLICT DO UPDATE SET amount = excluded.amount, frees_at = excluded.frees_at";
    execute(connection, sql, params![org, key, action, amount, frees_at]).map(drop)
}
