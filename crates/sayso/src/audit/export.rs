//! The audit log as a file, made a piece at a time.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::walk::{self, BLOCKS, NEWEST};
use super::{AuditEntry, AuditFilter};
use crate::store::AuditQuery;
use crate::{BoxError, Caller, Error, Result, visible};

const CSV_HEADER: &str =
    "id,createdAt,eventType,actorType,actorId,targetType,targetId,agentId,userId,context\r\n";
/// What a spreadsheet takes for the start of a formula. Some read the full-width forms too.
const FORMULA: [char; 8] = ['=', '+', '-', '@', '＝', '＋', '－', '＠'];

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
    filter: AuditFilter,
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
        Ok(AuditExport { caller: self.clone(), filter, format, header, after, end })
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
        let (store, org, wanted) =
            (&self.caller.node.store, self.caller.org.number, self.after + 1..=self.end);
        let (blocks, mut piece) =
            (store.audit(org, AuditQuery::After(self.after), BLOCKS).await?, Vec::new());
        for block in &blocks {
            let mut entries = self.filter.select(block)?;
            entries.retain(|entry| wanted.contains(&entry.id));
            let written = match self.format {
                AuditFormat::Jsonl => write_jsonl(&entries, &mut piece),
                AuditFormat::Csv => write_csv(&entries, &mut piece),
            };
            written.map_err(|error| Error::unavailable("the export could not be written", error))?;
            tokio::task::yield_now().await;
        }
        self.after = blocks.last().map_or(self.end, |block| block.last);
        Ok(Some(piece))
    }
}

fn write_jsonl(entries: &[AuditEntry], out: &mut Vec<u8>) -> Result<(), BoxError> {
    for entry in entries {
        let line = json!({
            "id": entry.id, "createdAt": Timestamp::from_millisecond(entry.created_at)?,
            "eventType": entry.event_type, "actorType": entry.actor_type, "actorId": entry.actor_id,
            "targetType": entry.target_type, "targetId": entry.target_id, "context": entry.context,
        });
        serde_json::to_writer(&mut *out, &line)?;
        out.push(b'\n');
    }
    Ok(())
}

fn write_csv(entries: &[AuditEntry], out: &mut Vec<u8>) -> Result<(), BoxError> {
    let mut rows = csv::WriterBuilder::new()
        .quote_style(csv::QuoteStyle::Always)
        .terminator(csv::Terminator::CRLF)
        .from_writer(out);
    for entry in entries {
        let cells: [&str; 10] = [
            &entry.id.to_string(),
            &Timestamp::from_millisecond(entry.created_at)?.to_string(),
            &entry.event_type,
            &entry.actor_type,
            &entry.actor_id,
            &entry.target_type,
            &entry.target_id,
            entry.detail("agentId").unwrap_or_default(),
            entry.detail("userId").unwrap_or_default(),
            &serde_json::to_string(&entry.context)?,
        ];
        rows.write_record(cells.map(inert).iter().map(|cell| cell.as_bytes()))?;
    }
    Ok(rows.flush()?)
}

/// A cell on one line, with no formula. Where the list separator is `;`, a spreadsheet splits a line
/// there and heeds no quotes that stand after a comma, so a cell may also start after each `;`.
fn inert(cell: &str) -> String {
    let runs = |part: &str| part.trim_start_matches([' ', '"']).starts_with(FORMULA);
    visible(cell).split_inclusive(';').flat_map(|part| [if runs(part) { "'" } else { "" }, part]).collect()
}
