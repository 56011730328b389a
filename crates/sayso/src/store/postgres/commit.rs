//! Commits. One organization's are serial in the database, so while one statement is on its way the
//! next steps gather, and then go together.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::sync::oneshot;

use super::database::{Database, PATIENCE, Params};
use super::rows::{charge_id, key, only};
use crate::store::{
    ActionBase, ActionWrite, Change, Committed, Head, LOGGED_REVISIONS, Lines, StoreError, next_share,
};

/// A change of more bytes than this may take [`CHUNK_PATIENCE`].
const FEW_BYTES: usize = 32 << 10;
/// No more are added to a statement once its actions are this large.
const GROUP_BYTES: usize = 16 << 20;
/// No more facts are added to a statement once they are this large.
const CHUNK_BYTES: usize = 2 << 20;
/// How long a statement of that size may take.
pub(super) const CHUNK_PATIENCE: Duration = Duration::from_secs(120);

/// A commit that changes no fact.
pub(super) struct Step {
    pub(super) assumes: Option<Head>,
    pub(super) write: Option<ActionWrite>,
    pub(super) audit: Lines,
    pub(super) reply: oneshot::Sender<Result<Committed, StoreError>>,
}

/// An organization has an entry for as long as a task is sending its steps.
#[derive(Clone, Default)]
pub(super) struct Groups(Arc<Mutex<HashMap<i64, Vec<Step>>>>);

impl Groups {
    pub(super) fn submit(&self, database: &Database, org: i64, step: Step) {
        let mut all = self.all();
        let waiting = all.entry(org).or_insert_with(|| {
            tokio::spawn(self.clone().send_all(database.clone(), org));
            Vec::new()
        });
        waiting.push(step);
    }

    fn all(&self) -> MutexGuard<'_, HashMap<i64, Vec<Step>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn send_all(self, database: Database, org: i64) {
        let mut last = 0;
        while let Some(group) = self.next_group(org, last) {
            last = group.len();
            let (outcome, steps) = match send(&database, org, &group).await {
                Ok(None) => (Ok(Committed::Stale), group),
                Ok(Some(conflicts)) if conflicts.is_empty() => (Ok(Committed::Done), group),
                // Nothing was written. The others go again, at the front.
                Ok(Some(conflicts)) => {
                    let (mut place, mut others) = (0, group);
                    let lost = others.extract_if(.., |step| {
                        place += i64::from(step.write.is_some());
                        step.write.is_some() && conflicts.contains(&place)
                    });
                    let lost = lost.collect();
                    self.all().entry(org).or_default().splice(..0, others);
                    (Ok(Committed::Conflict), lost)
                }
                // Those behind would each wait as long again, for the same answer.
                Err(error) => (
                    Err(error),
                    group.into_iter().chain(std::mem::take(self.all().entry(org).or_default())).collect(),
                ),
            };
            steps.into_iter().for_each(|step| _ = step.reply.send(outcome.clone()));
        }
    }

    /// Steps that assume one revision and are of different actions.
    fn next_group(&self, org: i64, last: usize) -> Option<Vec<Step>> {
        let mut all = self.all();
        let Some(waiting) = all.get_mut(&org).filter(|waiting| !waiting.is_empty()) else {
            all.remove(&org);
            return None;
        };
        let (assumes, mut ids, mut steps, mut bytes) = (waiting.first()?.assumes, HashSet::new(), 0, 0);
        let share = next_share(last, waiting.len());
        let fits = |step: &mut Step| {
            let room = steps < share && bytes < GROUP_BYTES && step.assumes == assumes;
            let fits = room && step.write.as_ref().is_none_or(|write| ids.insert(write.id.clone()));
            if fits {
                steps += 1;
                bytes += step.write.as_ref().and_then(body).map_or(0, |(_, action)| action.len());
            }
            fits
        };
        Some(waiting.extract_if(.., fits).collect())
    }
}

/// The agent and the action, of a new action.
fn body(write: &ActionWrite) -> Option<(&str, &str)> {
    if let ActionBase::New { agent, action } = &write.base { Some((agent, action)) } else { None }
}

async fn send(database: &Database, org: i64, group: &[Step]) -> Result<Option<Vec<i64>>, StoreError> {
    let mut audit = Lines::default();
    group.iter().for_each(|step| audit.append(&step.audit));
    let writes = || group.iter().filter_map(|step| step.write.as_ref());
    let version =
        |write: &ActionWrite| if let ActionBase::Version(version) = write.base { version } else { 0 };
    let charges = || {
        (1i64..)
            .zip(writes())
            .flat_map(|(place, write)| write.charges.iter().map(move |charge| (place, write, charge)))
    };
    let params: Params<'_> = &[
        &org,
        &group.first().and_then(|step| step.assumes).map(|head| head.stamp),
        &audit.count(),
        &audit.pack(),
        &writes().map(|write| key(org, &write.id)).collect::<Vec<_>>(),
        &writes().map(version).collect::<Vec<_>>(),
        &writes().map(|write| body(write).map(|(agent, _)| agent)).collect::<Vec<_>>(),
        &writes().map(|write| body(write).map(|(_, action)| action)).collect::<Vec<_>>(),
        &writes().map(|write| &write.progress).collect::<Vec<_>>(),
        &writes().map(|write| write.waits_until).collect::<Vec<_>>(),
        &writes()
            .map(|write| write.new_lease.as_ref().map_or(String::new(), |id| key(org, id)))
            .collect::<Vec<_>>(),
        &writes().filter(|write| write.awaited).map(|write| key(org, &write.id)).collect::<Vec<_>>(),
        &writes().map(|write| write.is_open).collect::<Vec<_>>(),
        // The latest, so that no step finds counted what it has read as run out.
        &writes().map(|write| write.now).max(),
        &charges().map(|(place, ..)| place).collect::<Vec<_>>(),
        &charges().map(|(_, write, charge)| charge_id(org, &write.entry, &charge.key)).collect::<Vec<_>>(),
        &charges().map(|(.., charge)| key(org, &charge.key)).collect::<Vec<_>>(),
        &charges().map(|(.., charge)| charge.amount).collect::<Vec<_>>(),
        &charges().map(|(.., charge)| charge.frees_at).collect::<Vec<_>>(),
        &charges().map(|(.., charge)| charge.cap).collect::<Vec<_>>(),
        &writes().map(|write| write.notice_due).collect::<Vec<_>>(),
    ];
    let rows = database
        .query("SELECT {schema}.commit_steps($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18, $19, $20, $21)", params)
        .await?;
    Ok(only(&rows)?.try_get(0)?)
}

/// The next revision of an organization.
pub(super) struct Facts {
    pub(super) org: i64,
    pub(super) assumes: Option<Head>,
    pub(super) stamp: i64,
    pub(super) changes: Vec<Change>,
    pub(super) log: Option<String>,
    pub(super) audit: Lines,
}

impl Facts {
    pub(super) async fn commit(self, database: &Database) -> Result<Committed, StoreError> {
        let session = database.session().await?;
        let mut bytes = 0;
        let goes_on = |last: &Change, _: &Change| {
            bytes = if bytes >= CHUNK_BYTES { 0 } else { bytes } + size(last);
            bytes < CHUNK_BYTES
        };
        let mut chunks = Vec::from_iter(self.changes.chunk_by(goes_on)).into_iter();
        let is_small = self.changes.iter().map(size).sum::<usize>() <= FEW_BYTES;
        let (is_large, patience) = (chunks.len() > 1, if is_small { PATIENCE } else { CHUNK_PATIENCE });
        if is_large {
            // This node holds the organization's lock between statements, so it must not stall there.
            let begin =
                "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = '5s'";
            session.run(begin, PATIENCE).await?;
        }
        let (keys, bodies, from_files) = columns(chunks.next().unwrap_or_default());
        let (assumed, entries, block) =
            (self.assumes.map(|head| head.stamp), self.audit.count(), self.audit.pack());
        let sql = "SELECT {schema}.commit_facts($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)";
        let params: Params<'_> = &[
            &self.org,
            &assumed,
            &entries,
            &block,
            &keys,
            &bodies,
            &from_files,
            &self.stamp,
            &self.log,
            &LOGGED_REVISIONS,
        ];
        let done: bool = only(&session.query(sql, params, patience).await?)?.try_get(0)?;
        for (keys, bodies, from_files) in chunks.filter(|_| done).map(columns) {
            session
                .query(
                    "SELECT {schema}.write_facts($1, $2, $3, $4)",
                    &[&self.org, &keys, &bodies, &from_files],
                    patience,
                )
                .await?;
        }
        if is_large {
            session.run("COMMIT", patience).await?;
        }
        session.finish();
        Ok(if done { Committed::Done } else { Committed::Stale })
    }
}

/// With what any row costs, however short.
fn size((Change::Put(row) | Change::Remove(row)): &Change) -> usize {
    64 + row.key.len() + row.body.len()
}

fn columns(changes: &[Change]) -> (Vec<&str>, Vec<Option<&str>>, Vec<bool>) {
    let rows = changes.iter().map(|change| match change {
        Change::Put(row) => (row.key.as_str(), Some(&*row.body), row.from_file),
        Change::Remove(row) => (row.key.as_str(), None, row.from_file),
    });
    rows.collect()
}
