//! The data folder, its lock, and the database's settings and migrations.

use std::fs::{DirBuilder, File, TryLockError};
use std::io;
use std::path::Path;
use std::time::Duration;

use rusqlite::{Connection, TransactionBehavior};

use crate::store::StoreError;

/// Applied in order. `PRAGMA user_version` counts those done. A released one never changes.
const MIGRATIONS: [&str; 1] = [include_str!("migrations/0001_start.sql")];

pub(super) const DATABASE: &str = "sayso.db";
const LOCK: &str = "sayso.lock";

/// Creates the folder and the database's file, for their owner alone, and takes the folder's lock.
/// The system releases the lock when the process ends, however it ends.
pub(super) fn claim(folder: &Path) -> Result<File, StoreError> {
    let failed = |error: io::Error| {
        StoreError::Failed(format!("cannot use the data folder `{}`: {error}", folder.display()))
    };
    let (mut folders, mut files) = (DirBuilder::new(), File::options());
    folders.recursive(true);
    files.create(true).append(true);
    #[cfg(unix)]
    {
        std::os::unix::fs::DirBuilderExt::mode(&mut folders, 0o700);
        std::os::unix::fs::OpenOptionsExt::mode(&mut files, 0o600);
    }
    folders.create(folder).map_err(failed)?;
    let lock = files.open(folder.join(LOCK)).map_err(failed)?;
    match lock.try_lock() {
        Ok(()) => {}
        Err(TryLockError::WouldBlock) => return Err(StoreError::InUse(folder.display().to_string())),
        Err(TryLockError::Error(error)) => return Err(failed(error)),
    }
    // SQLite gives its other files the permissions of this one.
    files.open(folder.join(DATABASE)).map_err(failed)?;
    Ok(lock)
}

pub(super) fn prepare(mut connection: Connection) -> Result<Connection, StoreError> {
    connection.busy_timeout(Duration::from_secs(10))?;
    connection.set_prepared_statement_cache_capacity(64);
    // FULL syncs the log at every commit, and on macOS only `fullfsync` reaches the disk.
    // Without `secure_delete`, an input past its retention would stay readable in a free page.
    connection.execute_batch(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA secure_delete = ON;
         PRAGMA wal_autocheckpoint = 8000; PRAGMA journal_size_limit = 67108864; PRAGMA cache_size = -16384;",
    )?;
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    let found: i64 = transaction.pragma_query_value(None, "user_version", |row| row.get(0))?;
    let known = MIGRATIONS.len() as i64;
    if found > known {
        return Err(StoreError::Newer { found, known });
    }
    for (version, migration) in (1..).zip(MIGRATIONS).filter(|&(version, _)| version > found) {
        transaction.execute_batch(migration)?;
        transaction.pragma_update(None, "user_version", version)?;
    }
    transaction.commit()?;
    Ok(connection)
}

/// What retention has freed inside the file counts as free.
#[cfg(unix)]
pub(super) fn is_nearly_full(connection: &Connection) -> rusqlite::Result<bool> {
    let Some(disk) = connection.path().and_then(|file| rustix::fs::statvfs(file).ok()) else {
        return Ok(false);
    };
    let [free, size] = [disk.f_bavail, disk.f_blocks].map(|blocks| blocks.saturating_mul(disk.f_frsize));
    let Some(lacking) = crate::limits::DISK_RESERVE_BYTES.min(size / 10).checked_sub(free) else {
        return Ok(false);
    };
    let sql = "SELECT freelist_count * page_size FROM pragma_freelist_count, pragma_page_size";
    connection.query_row(sql, [], |row| row.get(0)).map(|unused: i64| unused.unsigned_abs() < lacking)
}

impl From<rusqlite::Error> for StoreError {
    fn from(error: rusqlite::Error) -> Self {
        Self::Failed(format!("SQLite: {error}"))
    }
}
