//! Many commits in one transaction, and so in one sync of the disk.

use std::collections::btree_map::{BTreeMap, Entry};

use rusqlite::{Connection, Result, TransactionBehavior, params};

use crate::store::{
    ActionBase, ActionWrite, Change, Commit, Committed, LOGGED_REVISIONS, Lines, Revision, Write,
};

/// A commit's conditions are tested before any of it is written, so one that fails needs no undoing.
pub(super) fn commit_all(connection: &mut Connection, commits: Vec<Commit>) -> Result<Vec<Committed>> {
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    let mut organizations: BTreeMap<i64, (Revision, Lines)> = BTreeMap::new();
    let mut outcomes = Vec::with_capacity(commits.len());
    for Commit { org, revision: assumed, write, audit } in commits {
        let (revision, lines) = match organizations.entry(org) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert((revision(&transaction, org)?, Lines::default())),
        };
        let outcome = match write {
            _ if assumed.is_some_and(|assumed| assumed != *revision) => Committed::Stale,
            None => Committed::Done,
            Some(Write::Action(step)) => write_action(&transaction, org, step)?,
            Some(Write::Facts { changes, log }) => {
                *revision += 1;
                write_facts(&transaction, org, *revision, &changes, log)?;
                Committed::Done
            }
        };
        if outcome == Committed::Done {
            lines.append(audit);
        }
        outcomes.push(outcome);
    }
    for (org, (_, lines)) in organizations.into_iter().filter(|(_, (_, lines))| !lines.is_empty()) {
        let sql = "INSERT INTO audit (org, last, count, body)
                   SELECT ?1, coalesce(max(last), 0) + ?2, ?2, ?3 FROM audit WHERE org = ?1";
        transaction.prepare_cached(sql)?.execute(params![org, lines.count(), lines.pack()])?;
    }
    transaction.commit()?;
    Ok(outcomes)
}

pub(super) fn revision(connection: &Connection, org: i64) -> Result<Revision> {
    connection
        .prepare_cached("SELECT revision FROM organizations WHERE number = ?")?
        .query_row([org], |row| row.get(0))
}

fn write_facts(
    connection: &Connection,
    org: i64,
    revision: Revision,
    changes: &[Change],
    log: Option<String>,
) -> Result<()> {
    let mut put =
        connection.prepare_cached("REPLACE INTO facts (org, key, body, from_file) VALUES (?, ?, ?, ?)")?;
    let mut remove = connection.prepare_cached("DELETE FROM facts WHERE org = ? AND key = ?")?;
    for change in changes {
        match change {
            Change::Put(row) => put.execute(params![org, row.key, row.body, row.from_file])?,
            Change::Remove(row) => remove.execute(params![org, row.key])?,
        };
    }
    connection
        .prepare_cached("UPDATE organizations SET revision = ?2 WHERE number = ?1")?
        .execute([org, revision])?;
    if let Some(log) = log {
        let mut append =
            connection.prepare_cached("INSERT INTO changes (org, revision, body) VALUES (?, ?, ?)")?;
        append.execute(params![org, revision, log])?;
    }
    let mut prune = connection.prepare_cached("DELETE FROM changes WHERE org = ? AND revision <= ?")?;
    prune.execute([org, revision - LOGGED_REVISIONS]).map(drop)
}

fn write_action(connection: &Connection, org: i64, step: ActionWrite) -> Result<Committed> {
    let ActionWrite { base, progress, waits_until, new_lease } = step;
    let sequence = match base {
        ActionBase::New { id, agent, action } => {
            let sql =
                "INSERT INTO actions (org, id, agent, action) VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING";
            if connection.prepare_cached(sql)?.execute(params![org, id, agent, action])? == 0 {
                return Ok(Committed::Conflict);
            }
            let sequence = connection.last_insert_rowid();
            let sql =
                "INSERT INTO progress (sequence, org, version, waits_until, progress) VALUES (?, ?, 1, ?, ?)";
            connection.prepare_cached(sql)?.execute(params![sequence, org, waits_until, progress])?;
            sequence
        }
        ActionBase::Stored { sequence, version } => {
            let sql = "UPDATE progress SET version = version + 1, waits_until = ?, progress = ?
                       WHERE sequence = ? AND org = ? AND version = ?";
            if connection.prepare_cached(sql)?.execute(params![
                waits_until,
                progress,
                sequence,
                org,
                version
            ])? == 0
            {
                return Ok(Committed::Conflict);
            }
            sequence
        }
    };
    if let Some(lease) = new_lease {
        let mut insert =
            connection.prepare_cached("INSERT INTO leases (org, id, sequence) VALUES (?, ?, ?)")?;
        insert.execute(params![org, lease, sequence])?;
    }
    Ok(Committed::Done)
}
