//! Noticing damage that leaves the database well-formed: one changed byte can turn off a deny, or undo a consume.
//!
//! The sums are a storage format. They stop no forger. An action itself has its binding digest, and the
//! audit log its chain.

use std::hash::Hasher;

use rusqlite::{Connection, Error, Result, ffi};

use crate::store::FactRow;

pub(super) fn of_fact(org: i64, FactRow { key, body, from_file }: &FactRow) -> i64 {
    of(org, &[key.as_bytes(), body.as_bytes(), &[(*from_file).into()]])
}

pub(super) fn of_progress(org: i64, action_id: &str, progress: &str) -> i64 {
    of(org, &[action_id.as_bytes(), progress.as_bytes()])
}

fn of(org: i64, parts: &[&[u8]]) -> i64 {
    let mut hasher = twox_hash::XxHash64::with_seed(org.cast_unsigned());
    for part in parts {
        hasher.write(&(part.len() as u64).to_le_bytes());
        hasher.write(part);
    }
    hasher.finish().cast_signed()
}

pub(super) fn check(is_intact: bool, what: impl FnOnce() -> String) -> Result<()> {
    let damaged = || format!("{} is damaged; restore a backup", what());
    if is_intact {
        Ok(())
    } else {
        Err(Error::SqliteFailure(ffi::Error::new(ffi::SQLITE_CORRUPT), Some(damaged())))
    }
}

/// Fails if a fact may have been lost from its table or its organization, which no row's sum would show.
pub(super) fn check_none_lost(connection: &Connection) -> Result<()> {
    let sql = "SELECT (SELECT integrity_check FROM pragma_integrity_check('facts')) = 'ok'
                  AND (SELECT integrity_check FROM pragma_integrity_check('organizations')) = 'ok'
                  AND NOT EXISTS (SELECT 1 FROM facts WHERE org < (SELECT min(number) FROM organizations))
                  AND NOT EXISTS (SELECT 1 FROM facts WHERE org > (SELECT coalesce(max(number), 0) FROM organizations))";
    check(connection.query_row(sql, [], |row| row.get(0))?, || "the table of rules".into())
}
