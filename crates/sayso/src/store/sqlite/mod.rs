//! The embedded store.
//!
//! One thread owns the connection. Whatever arrives while it syncs the disk is taken up together:
//! first the reads, then all the commits in one transaction.

mod checksum;
mod copy;
mod counts;
mod ledger;
mod open;
mod write;

use std::collections::VecDeque;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::thread;

use async_trait::async_trait;
use rusqlite::{Connection, OpenFlags, Params, Row, params};
use sayso_policy::Organization;
use tokio::sync::oneshot;

use super::{
    ActionKey, ActionQuery, ActionRow, AuditQuery, Block, Commit, Committed, CountRow, FactRow, Head,
    LogEntry, Purge, Revision, Store, StoreError, Usage, next_share,
};
use crate::Millis;

/// The most jobs taken up at once.
const AT_ONCE: usize = 512;

/// A store in one SQLite database, which needs no set-up.
#[derive(Debug)]
pub struct Sqlite {
    jobs: mpsc::Sender<Job>,
    /// `None` in memory.
    file: Option<PathBuf>,
}

#[expect(
    clippy::large_enum_variant,
    reason = "nearly every job is a commit, so a box would only add an allocation"
)]
enum Job {
    Run(Box<dyn FnOnce(&Connection) + Send>),
    Commit(Commit, oneshot::Sender<Result<Committed, StoreError>>),
    Close(oneshot::Sender<()>),
}

impl Sqlite {
    /// A store that is gone when it is dropped, for tests and development.
    pub fn in_memory() -> Result<Self, StoreError> {
        Self::start(Connection::open_in_memory()?, None)
    }

    /// Opens or creates the store in `folder`. One process at a time may have it.
    pub fn open(folder: impl AsRef<Path>) -> Result<Self, StoreError> {
        let lock = open::claim(folder.as_ref())?;
        Self::existing(folder.as_ref(), Some(lock))
    }

    /// Opens the store whether or not a server has it. That server would not notice a revocation
    /// made here, so this is only for reading, and for adding a token, which it looks for when it
    /// meets an unknown one.
    pub fn dangerously_beside_its_server(folder: &Path) -> Result<Self, StoreError> {
        if !folder.join(open::DATABASE).exists() {
            return Err(StoreError::Failed(format!("`{}` is not a sayso data folder", folder.display())));
        }
        Self::existing(folder, None)
    }

    fn existing(folder: &Path, lock: Option<File>) -> Result<Self, StoreError> {
        let (file, flags) = (
            folder.join(open::DATABASE),
            OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX,
        );
        let connection = Connection::open_with_flags(&file, flags).map_err(StoreError::from);
        connection.and_then(|connection| Self::start(connection, lock)).map_err(|error| match error {
            StoreError::Failed(cause) => {
                StoreError::Failed(format!("cannot open `{}`: {cause}", file.display()))
            }
            other => other,
        })
    }

    fn start(connection: Connection, lock: Option<File>) -> Result<Self, StoreError> {
        let connection = open::prepare(connection)?;
        let file = connection.path().filter(|path| !path.is_empty()).map(PathBuf::from);
        let (jobs, queue) = mpsc::channel();
        let worker = move || {
            let closers = serve(connection, &queue);
            drop(lock);
            closers.into_iter().for_each(|closed| _ = closed.send(()));
        };
        thread::Builder::new().name("sayso-sqlite".into()).spawn(worker).map_err(StoreError::failed)?;
        Ok(Self { jobs, file })
    }

    async fn send<T>(&self, job: impl FnOnce(oneshot::Sender<T>) -> Job) -> Result<T, StoreError> {
        let (reply, replied) = oneshot::channel();
        _ = self.jobs.send(job(reply));
        replied.await.map_err(|_| StoreError::failed("the store is closed"))
    }

    async fn run<T: Send + 'static>(
        &self,
        query: impl FnOnce(&Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T, StoreError> {
        Ok(self
            .send(|reply| Job::Run(Box::new(move |connection| _ = reply.send(query(connection)))))
            .await??)
    }
}

/// Runs until it is closed or dropped, and gives back those who wait for the close.
fn serve(mut connection: Connection, queue: &mpsc::Receiver<Job>) -> Vec<oneshot::Sender<()>> {
    let (mut closers, mut waiting, mut last) = (Vec::new(), VecDeque::new(), 0);
    loop {
        let first = match waiting.is_empty() {
            true if !closers.is_empty() => return closers,
            true => queue.recv().ok(),
            false => None,
        };
        if first.is_none() && waiting.is_empty() {
            return closers;
        }
        for job in first.into_iter().chain(queue.try_iter()).take(AT_ONCE) {
            match job {
                Job::Run(query) => query(&connection),
                Job::Close(closed) => closers.push(closed),
                Job::Commit(commit, reply) => waiting.push_back((commit, reply)),
            }
        }
        last = next_share(last, waiting.len());
        let (commits, replies): (Vec<_>, Vec<_>) = waiting.drain(..last).unzip();
        if commits.is_empty() {
            continue;
        }
        match write::commit_all(&mut connection, commits).map_err(StoreError::from) {
            Ok(outcomes) => {
                replies.into_iter().zip(outcomes).for_each(|(reply, outcome)| _ = reply.send(Ok(outcome)))
            }
            Err(error) => replies.into_iter().for_each(|reply| _ = reply.send(Err(error.clone()))),
        }
    }
}

fn rows<T>(
    connection: &Connection,
    sql: &str,
    params: impl Params,
    read: impl FnMut(&Row<'_>) -> rusqlite::Result<T>,
) -> rusqlite::Result<Vec<T>> {
    connection.prepare_cached(sql)?.query_map(params, read)?.collect()
}

fn organizations(connection: &Connection) -> rusqlite::Result<Vec<(Organization, Head)>> {
    rows(connection, "SELECT number, slug, revision, stamp FROM organizations ORDER BY number", [], |row| {
        let (number, slug, revision, stamp) = row.try_into()?;
        Ok((Organization { number, slug }, Head { revision, stamp }))
    })
}

/// The columns that [`fact`] reads.
const FACT: &str = "key, body, from_file, org, checksum";
/// The columns that [`action`] reads, and then the agent.
const ACTION: &str =
    "a.sequence, version, waits_until, notice_due, is_open, action, progress, a.org, a.id, checksum,
                      a.agent FROM actions a JOIN progress p USING (sequence)";

fn fact(row: &Row<'_>) -> rusqlite::Result<FactRow> {
    let fact = FactRow { key: row.get(0)?, body: row.get(1)?, from_file: row.get(2)? };
    let is_intact = checksum::of_fact(row.get(3)?, &fact) == row.get::<_, i64>(4)?;
    checksum::check(is_intact, || format!("the stored {:?}", fact.key)).map(|()| fact)
}

fn actions(
    connection: &Connection,
    condition: &str,
    params: impl Params,
) -> rusqlite::Result<Vec<ActionRow>> {
    page(connection, &format!("SELECT {ACTION} {condition}"), params, action, |row| row.action.len())
}

/// The rows up to the one that takes their sizes to the most that a page may have.
fn page<T>(
    connection: &Connection,
    sql: &str,
    params: impl rusqlite::Params,
    read: fn(&Row<'_>) -> rusqlite::Result<T>,
    size: fn(&T) -> usize,
) -> rusqlite::Result<Vec<T>> {
    let (mut select, mut page, mut bytes) = (connection.prepare_cached(sql)?, Vec::new(), 0);
    for row in select.query_map(params, read)? {
        let row = row?;
        bytes += size(&row);
        page.push(row);
        if bytes >= crate::limits::PAGE_BYTES {
            break;
        }
    }
    Ok(page)
}

fn action(row: &Row<'_>) -> rusqlite::Result<ActionRow> {
    let (sequence, version, waits_until, notice_due, is_open, action, progress, org, id, stored): (
        _,
        _,
        _,
        _,
        _,
        _,
        String,
        _,
        String,
        i64,
    ) = row.try_into()?;
    let is_intact = checksum::of_progress(org, &id, &progress) == stored;
    checksum::check(is_intact, || format!("the stored action number {sequence}"))?;
    Ok(ActionRow { sequence, version, waits_until, notice_due, is_open, action, progress })
}

fn block(row: &Row<'_>) -> rusqlite::Result<Block> {
    let (last, count, body, previous, link) = row.try_into()?;
    Ok(Block { last, count, body, previous, link })
}

#[async_trait]
impl Store for Sqlite {
    async fn organizations(&self) -> Result<Vec<(Organization, Head)>, StoreError> {
        self.run(organizations).await
    }

    async fn create_organization(&self, slug: &str) -> Result<(), StoreError> {
        let (sql, slug) =
            ("INSERT INTO organizations (slug) VALUES (?) ON CONFLICT DO NOTHING", slug.to_owned());
        self.run(move |db| db.execute(sql, [slug]).map(drop)).await
    }

    async fn rename_organization(&self, org: i64, slug: &str) -> Result<(), StoreError> {
        let (sql, slug) = ("UPDATE organizations SET slug = ? WHERE number = ?", slug.to_owned());
        self.run(move |db| db.execute(sql, params![slug, org]).map(drop)).await
    }

    async fn scan_facts(&self, org: i64, from: &str, limit: usize) -> Result<Vec<FactRow>, StoreError> {
        let sql = format!("SELECT {FACT} FROM facts WHERE org = ? AND key >= ? ORDER BY key LIMIT ?");
        let from = from.to_owned();
        self.run(move |db| rows(db, &sql, params![org, from, limit as i64], fact)).await
    }

    async fn facts(&self, org: i64, keys: Vec<String>) -> Result<Vec<FactRow>, StoreError> {
        let sql = format!("SELECT {FACT} FROM facts WHERE org = ? AND key = ?");
        self.run(move |db| {
            let found =
                keys.iter().map(|key| rows(db, &sql, params![org, key], fact).map(|mut found| found.pop()));
            found.filter_map(Result::transpose).collect()
        })
        .await
    }

    async fn changes(&self, org: i64, after: Revision) -> Result<(Head, Vec<LogEntry>), StoreError> {
        let sql = "SELECT revision, stamp, body FROM changes
                   WHERE org = ? AND revision >= ? AND revision < ? ORDER BY revision";
        let entry = |row: &Row<'_>| {
            Ok(LogEntry { follows: Head { revision: row.get(0)?, stamp: row.get(1)? }, body: row.get(2)? })
        };
        self.run(move |db| {
            let head = write::head(db, org)?;
            Ok((head, rows(db, sql, [org, after, head.revision], entry)?))
        })
        .await
    }

    async fn action(&self, org: i64, key: ActionKey) -> Result<Option<ActionRow>, StoreError> {
        let (condition, id) = match key {
            ActionKey::Action(id) => ("WHERE a.org = ? AND a.id = ?", id),
            ActionKey::Lease(id) => ("JOIN leases l USING (sequence) WHERE l.org = ? AND l.id = ?", id),
        };
        Ok(self.run(move |db| actions(db, condition, params![org, id])).await?.pop())
    }

    async fn actions(
        &self,
        org: i64,
        query: ActionQuery,
        limit: usize,
    ) -> Result<Vec<ActionRow>, StoreError> {
        let limit = limit as i64;
        self.run(move |db| match query {
            ActionQuery::Before { sequence, agent: None } => actions(
                db,
                "WHERE a.org = ? AND a.sequence < ? ORDER BY a.sequence DESC LIMIT ?",
                [org, sequence, limit],
            ),
            ActionQuery::Before { sequence, agent: Some(agent) } => actions(
                db,
                "WHERE a.org = ? AND a.agent = ? AND a.sequence < ? ORDER BY a.sequence DESC LIMIT ?",
                params![org, agent, sequence, limit],
            ),
            ActionQuery::Open { sequence, agent: None } => actions(
                db,
                "WHERE p.org = ? AND is_open AND p.sequence < ? ORDER BY p.sequence DESC LIMIT ?",
                [org, sequence, limit],
            ),
            ActionQuery::Open { sequence, agent: Some(agent) } => actions(
                db,
                "WHERE p.org = ? AND p.agent = ? AND is_open AND p.sequence < ? ORDER BY p.sequence DESC LIMIT ?",
                params![org, agent, sequence, limit],
            ),
            ActionQuery::NoticeDue(now) => actions(
                db,
                "WHERE p.org = ? AND notice_due <= ? ORDER BY notice_due LIMIT ?",
                [org, now, limit],
            ),
            ActionQuery::After(sequence) => actions(
                db,
                "WHERE a.org = ? AND a.sequence > ? ORDER BY a.sequence LIMIT ?",
                [org, sequence, limit],
            ),
            ActionQuery::Waiting { until, sequence } => actions(
                db,
                "WHERE p.org = ?1 AND waits_until >= ?2 AND (waits_until > ?2 OR p.sequence > ?3)
                 ORDER BY waits_until, p.sequence LIMIT ?4",
                [org, until, sequence, limit],
            ),
        })
        .await
    }

    async fn count_waiting(&self, now: Millis) -> Result<i64, StoreError> {
        let sql =
            "SELECT count(*) FROM organizations CROSS JOIN progress ON org = number WHERE waits_until > ?";
        self.run(move |db| db.query_row(sql, [now], |row| row.get(0))).await
    }

    async fn usage(
        &self,
        org: i64,
        keys: Vec<String>,
        action: &str,
        now: Millis,
    ) -> Result<Vec<Usage>, StoreError> {
        let action = action.to_owned();
        self.run(move |db| keys.iter().map(|key| ledger::usage(db, org, key, &action, now)).collect()).await
    }

    async fn add_counts(&self, org: i64, rows: Vec<CountRow>) -> Result<(), StoreError> {
        self.run(move |db| {
            let all = db.unchecked_transaction()?;
            rows.iter().try_for_each(|row| counts::add(&all, org, row))?;
            all.commit()
        })
        .await
    }

    async fn counts(&self, org: i64, keys: Vec<String>, since: Millis) -> Result<Vec<CountRow>, StoreError> {
        self.run(move |db| counts::since(db, org, &keys, since)).await
    }

    async fn purge(&self, org: i64, purge: Purge) -> Result<(), StoreError> {
        self.run(move |db| write::purge(db, org, &purge).and_then(|()| open::write_back(db))).await
    }

    async fn audit(&self, org: i64, query: AuditQuery, limit: usize) -> Result<Vec<Block>, StoreError> {
        let (range, id) = match query {
            AuditQuery::Before(id) => ("last < ? ORDER BY last DESC", id),
            AuditQuery::After(id) => ("last > ? ORDER BY last", id),
        };
        let sql =
            format!("SELECT last, count, body, previous, link FROM audit WHERE org = ? AND {range} LIMIT ?");
        self.run(move |db| page(db, &sql, [org, id, limit as i64], block, |block| block.body.len())).await
    }

    async fn commit(&self, commit: Commit) -> Result<Committed, StoreError> {
        self.send(|reply| Job::Commit(commit, reply)).await?
    }

    async fn append_audit(&self, org: i64, audit: super::Lines) -> Result<i64, StoreError> {
        self.run(move |db| write::append_audit(db, org, &audit)).await
    }

    async fn dump(&self, rows: tokio::sync::mpsc::Sender<super::Row>) -> Result<(), StoreError> {
        // On a connection of its own where it can be, so that commits go on meanwhile.
        let Some(file) = self.file.clone() else {
            return self.run(move |db| Ok(copy::dump(db, &rows))).await?;
        };
        let dump =
            move || copy::dump(&Connection::open_with_flags(file, OpenFlags::SQLITE_OPEN_READ_ONLY)?, &rows);
        tokio::task::spawn_blocking(dump).await.map_err(StoreError::failed)?
    }

    async fn fill(&self, rows: tokio::sync::mpsc::Receiver<Option<super::Row>>) -> Result<(), StoreError> {
        self.run(move |db| Ok(copy::fill(db, rows))).await?
    }

    #[cfg(unix)]
    async fn room(&self) -> Option<super::Room> {
        self.file.as_ref()?;
        self.run(|db| Ok(open::room(db))).await.ok()?
    }

    async fn close(&self) {
        _ = self.send(Job::Close).await;
    }
}
