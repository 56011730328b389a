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
const PATIENCE: Duration = Duration::from_secs(10);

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
    connection.busy_timeout(PATIENCE)?;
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
    super::checksum::check_none_lost(&connection)?;
    Ok(connection)
}

/// Until the log is written back and emptied, both files still hold what has been deleted. While a
/// backup is reading that cannot be done, and is left to the next call.
pub(super) fn write_back(connection: &Connection) -> rusqlite::Result<()> {
    connection.busy_timeout(Duration::ZERO)?;
    let done = connection.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |_| Ok(()));
    connection.busy_timeout(PATIENCE).and(done)
}

/// What retention has freed inside the file counts as free.
#[cfg(unix)]
pub(super) fn room(connection: &Connection) -> Option<crate::store::Room> {
    let disk = rustix::fs::statvfs(connection.path()?).ok()?;
    let [free, size] = [disk.f_bavail, disk.f_blocks].map(|blocks| blocks.saturating_mul(disk.f_frsize));
    let sql = "SELECT freelist_count * page_size FROM pragma_freelist_count, pragma_page_size";
    let unused: i64 = connection.query_row(sql, [], |row| row.get(0)).unwrap_or(0);
    // Some network and user-space file systems report no size at all.
    (size > 0).then(|| crate::store::Room { free: free.saturating_add(unused.unsigned_abs()), size })
}

impl From<rusqlite::Error> for StoreError {
    fn from(error: rusqlite::Error) -> Self {
        Self::Failed(format!("SQLite: {error}"))
    }
}
