//! The audit log as a file, made a piece at a time.

use std::borrow::Cow;
use std::io::Write;
use std::ops::RangeInclusive;
use std::sync::Arc;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::filter::Sieve;
use super::line::Line;
use super::walk::{self, NEWEST};
use super::{AuditFilter, Block};
use crate::state::blocking;
use crate::store::AuditQuery;
use crate::{BoxError, Caller, Error, Result, visible};

const CSV_HEADER: &str =
    "id,createdAt,eventType,actorType,actorId,targetType,targetId,agentId,userId,context\r\n";
/// What a spreadsheet takes for the start of a formula. Some read the full-width forms too.
const FORMULA: [char; 8] = ['=', '+', '-', '@', '＝', '＋', '－', '＠'];

/// A piece is made of blocks of about this many bytes.
const PIECE_BYTES: usize = 512 << 10;

/// How an export is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum AuditFormat {
    /// One JSON object to a line.
    Jsonl,
    /// With a header. A cell that a spreadsheet would run as a formula has a `'` put before it.
    Csv,
}

/// An export under way. It ends at the entry that was newest when it began.
#[derive(Debug)]
pub struct AuditExport {
    caller: Caller,
    sieve: Arc<Sieve>,
    format: AuditFormat,
    header: Option<&'static str>,
    after: i64,
    end: i64,
}

impl Caller {
    /// Exports the matching entries whose id is above `after`, oldest first. For admins.
    ///
    /// It reads the log once, and holds only a piece of it at a time.
    pub async fn export_audit(
        &self,
        filter: AuditFilter,
        after: i64,
        format: AuditFormat,
    ) -> Result<AuditExport> {
        self.open_audit().await?;
        let end = walk::one(&*self.node.store, self.org.number, NEWEST).await?.map_or(0, |block| block.last);
        let header = (format == AuditFormat::Csv).then_some(CSV_HEADER);
        let sieve = Arc::new(self.sieve(&filter).await?);
        Ok(AuditExport { caller: self.clone(), sieve, format, header, after, end })
    }
}

impl AuditExport {
    /// The next whole lines, which may be none. `None` at the end.
    pub async fn next(&mut self) -> Result<Option<Vec<u8>>> {
        if let Some(header) = self.header.take() {
            return Ok(Some(header.into()));
        }
        if self.after >= self.end {
            return Ok(None);
        }
        self.caller.require_admin()?;
        let (sieve, format, wanted) = (Arc::clone(&self.sieve), self.format, self.after + 1..=self.end);
        let mut walk = self.caller.walk(AuditQuery::After(self.after)).skipping(&self.sieve.skipped);
        let (mut blocks, mut bytes) = (Vec::new(), 0);
        while (bytes < PIECE_BYTES || walk.has_read_ahead())
            && let Some(block) = walk.next().await?
        {
            bytes += block.body.len();
            blocks.push(block);
        }
        let after = blocks.last().map_or(self.end, |block| block.last);
        let piece = blocking(move || write(&blocks, &sieve, wanted, format)).await?;
        self.after = after;
        Ok(Some(piece))
    }
}

fn write(blocks: &[Block], sieve: &Sieve, ids: RangeInclusive<i64>, format: AuditFormat) -> Result<Vec<u8>> {
    let mut piece = Vec::new();
    for block in blocks {
        for line in sieve.matches(&sieve.unpack(block)?, ids.clone()) {
            let written = match format {
                AuditFormat::Jsonl => write_jsonl(&line?, &mut piece),
                AuditFormat::Csv => write_csv(&line?, &mut piece),
            };
            written.map_err(|error| Error::unavailable("the export could not be written", error))?;
        }
    }
    Ok(piece)
}

fn write_jsonl(line: &Line<'_>, out: &mut Vec<u8>) -> Result<(), BoxError> {
    #[derive(Serialize)]
    #[serde(rename_all = "camelCase")]
    struct Exported<'a> {
        id: i64,
        created_at: Timestamp,
        event_type: &'a str,
        actor_type: &'a str,
        actor_id: &'a str,
        target_type: &'a str,
        target_id: &'a str,
        context: &'a RawValue,
    }
    let Line { id, created_at, event_type, actor_type, actor_id, target_type, target_id, context } = line;
    let (id, created_at) = (*id, Timestamp::from_millisecond(*created_at)?);
    let entry =
        Exported { id, created_at, event_type, actor_type, actor_id, target_type, target_id, context };
    serde_json::to_writer(&mut *out, &entry)?;
    out.push(b'\n');
    Ok(())
}

/// Every cell is in quotes, and its own quotes are doubled.
fn write_csv(line: &Line<'_>, out: &mut Vec<u8>) -> Result<(), BoxError> {
    let [agent_id, user_id] = line.details(["agentId", "userId"]).map(Option::unwrap_or_default);
    write!(out, "\"{}\",\"{}\"", line.id, Timestamp::from_millisecond(line.created_at)?)?;
    let Line { event_type, actor_type, actor_id, target_type, target_id, context, .. } = line;
    for cell in [event_type, actor_type, actor_id, target_type, target_id, &agent_id, &user_id, context.get()]
    {
        out.extend_from_slice(b",");
        for part in inert(cell).as_bytes().split(|&byte| byte == b'"') {
            out.push(b'"');
            out.extend_from_slice(part);
            out.push(b'"');
        }
    }
    out.extend_from_slice(b"\r\n");
    Ok(())
}

/// A cell on one line, with no formula. Where the list separator is `;`, a spreadsheet splits a line
/// there and heeds no quotes that stand after a comma, so a cell may also start after each `;`.
fn inert(cell: &str) -> Cow<'_, str> {
    let runs = |part: &str| part.trim_start_matches([' ', '"']).starts_with(FORMULA);
    if !runs(cell)
        && cell.bytes().fold(true, |is_plain, byte| is_plain & (b' '..=b'~').contains(&byte) & (byte != b';'))
    {
        return cell.into();
    }
    visible(cell).split_inclusive(';').flat_map(|part| [if runs(part) { "'" } else { "" }, part]).collect()
}
