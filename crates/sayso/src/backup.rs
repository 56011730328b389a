//! Backups of a whole store, which restore into any kind of store.
//!
//! A backup is JSON Lines: a header, one [`Row`] to a line, and a trailer with the SHA-256 of all
//! before it. It holds action inputs and token digests, so keep it as private as the store.

use std::io::{BufRead, Write};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use tokio::sync::mpsc;

use crate::store::{Row, Store, StoreError};
use crate::{Error, Result};

const FORMAT: u32 = 1;
/// Rows on their way between the store and the file.
const IN_FLIGHT: usize = 64;

#[derive(Serialize, Deserialize)]
struct Header {
    sayso_backup: u32,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Trailer {
    sha256: String,
}

/// What a backup holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Contents {
    /// Organizations.
    pub organizations: u64,
    /// Tuples, agents, users, policies, tokens and the like.
    pub facts: u64,
    /// Actions, each with its verdict, lease and receipt.
    pub actions: u64,
    /// Audit entries.
    pub audit_entries: u64,
}

impl Contents {
    fn count(&mut self, row: &Row) {
        match row {
            Row::Organization { .. } => self.organizations += 1,
            Row::Fact { .. } => self.facts += 1,
            Row::Action { .. } => self.actions += 1,
            Row::Lease { .. } | Row::Nonce { .. } | Row::Count { .. } | Row::Charge { .. } => {}
            Row::Audit { block, .. } => {
                self.audit_entries = self.audit_entries.saturating_add(block.count.unsigned_abs())
            }
        }
    }
}

/// Writes the store as it is at one moment. Servers that use it go on working.
pub async fn write(store: &dyn Store, mut out: impl Write + Send + 'static) -> Result<Contents> {
    let (rows, mut received) = mpsc::channel(IN_FLIGHT);
    let writer = tokio::task::spawn_blocking(move || {
        let (mut contents, mut digest) = (Contents::default(), Sha256::new());
        write_line(&mut out, &mut digest, &Header { sayso_backup: FORMAT })?;
        while let Some(row) = received.blocking_recv() {
            contents.count(&row);
            write_line(&mut out, &mut digest, &row)?;
        }
        Ok::<_, Error>((contents, digest, out))
    });
    let dumped = store.dump(rows).await;
    let (contents, digest, mut out) = writer.await??;
    dumped?;
    write_line(&mut out, &mut Sha256::new(), &Trailer { sha256: hex::encode(digest.finalize()) })?;
    out.flush().map_err(unwritable)?;
    Ok(contents)
}

/// Fills an empty store from a backup. One that is damaged or cut short leaves the store empty.
pub async fn restore(store: &dyn Store, input: impl BufRead + Send + 'static) -> Result<Contents> {
    let (rows, received) = mpsc::channel(IN_FLIGHT);
    let reader = tokio::task::spawn_blocking(move || read(input, &rows));
    let filled = store.fill(received).await;
    let contents = reader.await??;
    filled?;
    Ok(contents)
}

/// Stops early, and without an error, if the store has stopped taking rows: it says why itself.
fn read(input: impl BufRead, rows: &mpsc::Sender<Option<Row>>) -> Result<Contents> {
    let (mut contents, mut digest, mut lines) =
        (Contents::default(), Sha256::new(), (1u64..).zip(input.lines()));
    while let Some((number, line)) = lines.next() {
        let damaged = || Error::invalid(format!("the backup is damaged at line {number}"));
        let line = line
            .map_err(|error| Error::invalid(format!("cannot read line {number} of the backup: {error}")))?;
        if number == 1 {
            let Header { sayso_backup } =
                serde_json::from_str(&line).map_err(|_| Error::invalid("the file is not a sayso backup"))?;
            if sayso_backup != FORMAT {
                return Err(StoreError::Newer { found: sayso_backup.into(), known: FORMAT.into() }.into());
            }
        } else if let Ok(row) = serde_json::from_str(&line) {
            contents.count(&row);
            if rows.blocking_send(Some(row)).is_err() {
                return Ok(contents);
            }
        } else {
            let Trailer { sha256 } = serde_json::from_str(&line).map_err(|_| damaged())?;
            if sha256 != hex::encode(digest.finalize())
                || lines.any(|(_, rest)| !rest.is_ok_and(|rest| rest.trim().is_empty()))
            {
                return Err(Error::invalid("the backup has been changed: it does not match its own digest"));
            }
            _ = rows.blocking_send(None);
            return Ok(contents);
        }
        digest.update(line);
        digest.update("\n");
    }
    Err(Error::invalid("the backup is cut short: its last line is missing"))
}

fn write_line(out: &mut impl Write, digest: &mut Sha256, value: &impl Serialize) -> Result<()> {
    let mut line = serde_json::to_vec(value).map_err(StoreError::failed)?;
    line.push(b'\n');
    digest.update(&line);
    out.write_all(&line).map_err(unwritable)
}

fn unwritable(error: std::io::Error) -> Error {
    Error::unavailable("the backup could not be written", error)
}
