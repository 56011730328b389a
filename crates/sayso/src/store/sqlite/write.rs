//! Many commits in one transaction, and so in one sync of the disk.

use std::collections::btree_map::{BTreeMap, Entry};

use rusqlite::{Connection, OptionalExtension, Params, Result, Transaction, TransactionBehavior, params};

use super::{checksum, ledger};
use crate::Millis;
use crate::store::{
    ActionBase, ActionWrite, Block, Change, Commit, Committed, FactRow, Head, LOGGED_REVISIONS, Lines, Purge,
    Write,
};

/// A commit's conditions are tested before any of it is written, so one that fails needs no undoing.
pub(super) fn commit_all(connection: &mut Connection, commits: Vec<Commit>) -> Result<Vec<Committed>> {
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    let mut organizations: BTreeMap<i64, (Head, Lines)> = BTreeMap::new();
    let mut outcomes = Vec::with_capacity(commits.len());
    for Commit { org, assumes, write, audit } in commits {
        let (head, lines) = match organizations.entry(org) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert((head(&transaction, org)?, Lines::default())),
        };
        let outcome = match write {
            _ if assumes.is_some_and(|assumed| assumed != *head) => Committed::Stale,
            None => Committed::Done,
            Some(Write::Action(step)) => write_action(&transaction, org, step)?,
            Some(Write::Charge { entry, charge, now }) => {
                match ledger::fit(&transaction, org, &entry, std::slice::from_ref(&charge), now)? {
                    true => {
                        ledger::put(&transaction, org, &charge.key, &entry, charge.amount, charge.frees_at)
                            .map(|()| Committed::Done)?
                    }
                    false => Committed::Conflict,
                }
            }
            Some(Write::Nonce { digest, expires_at }) => {
                match put_nonce(&transaction, org, &digest, expires_at)? {
                    true => Committed::Done,
                    false => Committed::Conflict,
                }
            }
            Some(Write::Facts { stamp, changes, log }) => {
                write_facts(&transaction, org, &changes)?;
                *head = advance(&transaction, org, *head, stamp, log)?;
                Committed::Done
            }
        };
        if outcome == Committed::Done {
            lines.append(&audit);
        }
        outcomes.push(outcome);
    }
    for (org, (_, lines)) in organizations.into_iter().filter(|(_, (_, lines))| !lines.is_empty()) {
        append(&transaction, org, &lines)?;
    }
    transaction.commit()?;
    Ok(outcomes)
}

pub(super) fn append_audit(connection: &Connection, org: i64, lines: &Lines) -> Result<i64> {
    let transaction = Transaction::new_unchecked(connection, TransactionBehavior::Immediate)?;
    let last = append(&transaction, org, lines)?;
    transaction.commit().map(|()| last)
}

/// Gives the id of the last entry.
fn append(connection: &Connection, org: i64, lines: &Lines) -> Result<i64> {
    let mut newest =
        connection.prepare_cached("SELECT last, link FROM audit WHERE org = ? ORDER BY last DESC LIMIT 1")?;
    let (after, previous) = newest.query_row([org], |row| row.try_into()).optional()?.unwrap_or_default();
    let block = Block::new(after, previous, lines);
    put_block(connection, org, &block).map(|()| block.last)
}

pub(super) fn head(connection: &Connection, org: i64) -> Result<Head> {
    let mut select =
        connection.prepare_cached("SELECT revision, stamp FROM organizations WHERE number = ?")?;
    select.query_row([org], |row| Ok(Head { revision: row.get(0)?, stamp: row.get(1)? }))
}

fn write_facts(connection: &Connection, org: i64, changes: &[Change]) -> Result<()> {
    let mut remove = connection.prepare_cached("DELETE FROM facts WHERE org = ? AND key = ?")?;
    changes.iter().try_for_each(|change| match change {
        Change::Put(row) => put_fact(connection, org, row),
        Change::Remove(row) => remove.execute(params![org, row.key]).map(drop),
    })
}

pub(super) fn put_fact(connection: &Connection, org: i64, row: &FactRow) -> Result<()> {
    let sql = "REPLACE INTO facts (org, key, body, from_file, checksum) VALUES (?, ?, ?, ?, ?)";
    execute(connection, sql, params![org, row.key, &*row.body, row.from_file, checksum::of_fact(org, row)])
        .map(drop)
}

fn advance(connection: &Connection, org: i64, from: Head, stamp: i64, log: Option<String>) -> Result<Head> {
    let revision = from.revision + 1;
    execute(
        connection,
        "UPDATE organizations SET revision = ?, stamp = ? WHERE number = ?",
        [revision, stamp, org],
    )?;
    if let Some(log) = log {
        let sql = "INSERT INTO changes (org, revision, stamp, body) VALUES (?, ?, ?, ?)";
        execute(connection, sql, params![org, from.revision, from.stamp, log])?;
    }
    execute(
        connection,
        "DELETE FROM changes WHERE org = ? AND revision < ?",
        [org, revision - LOGGED_REVISIONS],
    )?;
    Ok(Head { revision, stamp })
}

fn write_action(connection: &Connection, org: i64, step: ActionWrite) -> Result<Committed> {
    let ActionWrite {
        id,
        base,
        progress,
        waits_until,
        notice_due,
        new_lease,
        is_open,
        charges,
        entry,
        now,
        ..
    } = step;
    if !ledger::fit(connection, org, &entry, &charges, now)? {
        return Ok(Committed::Conflict);
    }
    let checksum = checksum::of_progress(org, &id, &progress);
    let written = match base {
        ActionBase::New { agent, action } => {
            let sql =
                "INSERT INTO actions (org, id, agent, action) VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING";
            let is_new = execute(connection, sql, params![org, id, agent, action])?;
            let sql =
                "INSERT INTO progress (sequence, org, agent, version, waits_until, progress, is_open, notice_due, checksum)
                       VALUES (last_insert_rowid(), ?, ?, 1, ?, ?, ?, ?, ?)";
            is_new
                && execute(
                    connection,
                    sql,
                    params![org, agent, waits_until, progress, is_open, notice_due, checksum],
                )?
        }
        ActionBase::Version(version) => {
            let sql = "UPDATE progress SET version = version + 1, waits_until = ?, progress = ?, is_open = ?, notice_due = ?, checksum = ?
                       WHERE sequence = (SELECT sequence FROM actions WHERE org = ? AND id = ?) AND version = ?";
            execute(
                connection,
                sql,
                params![waits_until, progress, is_open, notice_due, checksum, org, id, version],
            )?
        }
    };
    if let Some(lease) = new_lease.filter(|_| written) {
        put_lease(connection, org, &lease, &id)?;
    }
    for charge in charges.iter().filter(|_| written) {
        ledger::put(connection, org, &charge.key, &entry, charge.amount, charge.frees_at)?;
    }
    Ok(if written { Committed::Done } else { Committed::Conflict })
}

pub(super) fn put_lease(connection: &Connection, org: i64, lease: &str, action: &str) -> Result<()> {
    let sql = "INSERT OR REPLACE INTO leases (org, id, sequence) SELECT org, ?, sequence FROM actions WHERE org = ? AND id = ?";
    execute(connection, sql, params![lease, org, action]).map(drop)
}

pub(super) fn put_block(connection: &Connection, org: i64, block: &Block) -> Result<()> {
    let sql = "INSERT INTO audit (org, last, count, previous, link, body) VALUES (?, ?, ?, ?, ?, ?)";
    execute(connection, sql, params![org, block.last, block.count, block.previous, block.link, block.body])
        .map(drop)
}

/// Gives whether it is new.
pub(super) fn put_nonce(connection: &Connection, org: i64, digest: &str, expires_at: Millis) -> Result<bool> {
    let sql = "INSERT INTO nonces (org, digest, expires_at) VALUES (?, ?, ?) ON CONFLICT DO NOTHING";
    execute(connection, sql, params![org, digest, expires_at])
}

pub(super) fn purge(connection: &Connection, org: i64, purge: &Purge) -> Result<()> {
    let all = connection.unchecked_transaction()?;
    let each = |sql: &str, names: &[String]| {
        names.iter().try_for_each(|name| execute(&all, sql, params![org, name]).map(drop))
    };
    match purge {
        Purge::Audit(last) => {
            let sql = "DELETE FROM audit WHERE org = ?1 AND last <= ?2 AND last < (SELECT max(last) FROM audit WHERE org = ?1)";
            execute(&all, sql, [org, *last])?;
        }
        Purge::Expired(now) => {
            execute(&all, "DELETE FROM nonces WHERE org = ? AND expires_at <= ?", [org, *now])?;
            let sql = "DELETE FROM charges WHERE org = ?1 AND key IN (SELECT key FROM totals WHERE org = ?1) AND frees_at <= ?2";
            execute(&all, sql, [org, *now])?;
            let sql = "DELETE FROM totals WHERE org = ?1 AND NOT EXISTS (SELECT 1 FROM charges c WHERE c.org = ?1 AND c.key = totals.key)";
            execute(&all, sql, [org])?;
        }
        Purge::Counts(hour) => {
            _ = execute(&all, "DELETE FROM counts WHERE org = ? AND hour < ?", [org, *hour])?
        }
        Purge::Charges(keys) => {
            each("DELETE FROM charges WHERE org = ? AND key = ?", keys)?;
            each("DELETE FROM totals WHERE org = ? AND key = ?", keys)?;
        }
        Purge::Inputs(actions) => actions.iter().try_for_each(|(id, action)| {
            execute(&all, "UPDATE actions SET action = ? WHERE org = ? AND id = ?", params![action, org, id])
                .map(drop)
        })?,
        Purge::Lapsed(ids) => each(
            "UPDATE progress SET is_open = 0, waits_until = NULL
             WHERE sequence = (SELECT sequence FROM actions WHERE org = ? AND id = ?)",
            ids,
        )?,
        Purge::Actions(ids) => {
            each(
                "DELETE FROM leases WHERE sequence = (SELECT sequence FROM actions WHERE org = ? AND id = ?)",
                ids,
            )?;
            each(
                "DELETE FROM progress WHERE sequence = (SELECT sequence FROM actions WHERE org = ? AND id = ?)",
                ids,
            )?;
            each("DELETE FROM actions WHERE org = ? AND id = ?", ids)?;
        }
    }
    all.commit()
}

/// Gives whether it changed a row.
pub(super) fn execute(connection: &Connection, sql: &str, params: impl Params) -> Result<bool> {
    Ok(connection.prepare_cached(sql)?.execute(params)? > 0)
}
