//! `sayso audit`

use std::io::IsTerminal;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use indicatif::ProgressBar;
use jiff::Timestamp;
use sayso::{AuditFormat, Checkpoint, Verification};
use sayso_client::AuditQuery;
use serde_json::Value;

use crate::output::{self, Output, table};
use crate::place::Place;
use crate::{progress, remote, time};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  sayso audit --agent support --since 24h
  sayso audit export --format csv --since 2027-01-01 > audit.csv
  sayso audit checkpoint >> checkpoints.jsonl
  sayso audit verify --checkpoint checkpoints.jsonl")]
pub(crate) struct Args {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    filter: Filter,
    /// Entries to a page, up to 100 [default: 25]
    #[arg(long)]
    limit: Option<usize>,
    /// Which page, newest first [default: 1]
    #[arg(long)]
    page: Option<u32>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Print every matching entry, oldest first
    Export {
        #[command(flatten)]
        filter: Filter,
        /// Only entries with a higher id, to go on from an earlier export
        #[arg(long, value_name = "ID", default_value_t = 0)]
        after: i64,
        /// JSON Lines or CSV
        #[arg(long, default_value = "jsonl", value_parser = ["jsonl", "csv"])]
        format: String,
    },
    /// Print a signed line that says where the log ends, to keep away from the store
    Checkpoint,
    /// Check that no entry was edited, removed or reordered: exit 0 intact, 1 broken, 2 error
    ///
    /// It asks the server, unless --data or --database-url names a store to read directly.
    Verify {
        /// Checkpoints that the log must pass through. Without one, a cut tail cannot be seen
        #[arg(long = "checkpoint", value_name = "FILE")]
        checkpoints: Vec<PathBuf>,
        #[command(flatten)]
        place: Place,
    },
}

#[derive(clap::Args, Default, PartialEq)]
struct Filter {
    /// Only this type of event, such as action.approved
    #[arg(long, value_name = "TYPE")]
    event: Option<String>,
    /// Only calls made by this agent or user
    #[arg(long, value_name = "ID")]
    actor: Option<String>,
    /// Only entries about this action, resource or token
    #[arg(long, value_name = "ID")]
    target: Option<String>,
    /// Only what was done by or about this agent
    #[arg(long, value_name = "ID")]
    agent: Option<String>,
    /// Only what was done by, for or about this user
    #[arg(long, value_name = "ID")]
    user: Option<String>,
    /// Only this action's history, or the requests and evaluations of this name
    #[arg(long, value_name = "ID|NAME")]
    action: Option<String>,
    /// From this date in UTC, this RFC 3339 time, or this long ago, such as 24h
    #[arg(long, value_name = "TIME")]
    since: Option<String>,
    /// Up to and including this one
    #[arg(long, value_name = "TIME")]
    until: Option<String>,
}

impl Filter {
    async fn query(self, client: &sayso_client::Client) -> Result<AuditQuery> {
        // The table shows `TYPE:ID`, and the log is searched by the id alone.
        let bare = |text: String| {
            text.strip_prefix("agent:").or(text.strip_prefix("user:")).unwrap_or(&text).to_owned()
        };
        let instant = |text: String| {
            let then = time::duration(&text).ok().and_then(|ago| Timestamp::now().checked_sub(ago).ok());
            then.map_or(text, |then| then.to_string())
        };
        let mut query = AuditQuery {
            action: self.event,
            actor_id: self.actor.map(bare),
            target_id: self.target,
            agent_id: self.agent.map(bare),
            user_id: self.user.map(bare),
            agent_action: self.action,
            start_date: self.since.map(instant),
            end_date: self.until.map(instant),
            ..AuditQuery::default()
        };
        // A target's id may hold a colon of its own, so the whole text is tried first.
        if let Some((_, id)) = query.target_id.as_ref().and_then(|text| text.split_once(':'))
            && client.audit(&query).await?.pointer("/meta/total") == Some(&Value::from(0))
        {
            query.target_id = Some(id.into());
        }
        Ok(query)
    }
}

pub(crate) async fn run(Args { command, filter, limit, page }: Args, output: Output) -> Result<ExitCode> {
    // clap's own rule for this would refuse `--json` there too.
    ensure!(
        command.is_none() || (filter == Filter::default() && limit.is_none() && page.is_none()),
        "the flags of a subcommand go after its name"
    );
    match command {
        None => list(filter, limit.unwrap_or(25), page.unwrap_or(1), output).await?,
        Some(Command::Export { filter, after, format }) => {
            export(filter, after, serde_json::from_value(format.into())?).await?;
        }
        Some(Command::Checkpoint) => {
            output::print(&serde_json::to_string(&remote::client()?.audit_checkpoint().await?)?)?;
        }
        Some(Command::Verify { checkpoints, place }) => return verify(&checkpoints, &place, output).await,
    }
    Ok(ExitCode::SUCCESS)
}

async fn export(filter: Filter, after: i64, format: AuditFormat) -> Result<()> {
    let client = remote::client()?;
    let mut download = client.export_audit(&filter.query(&client).await?, after, format).await?;
    let mut unprinted = Vec::new();
    // In a terminal the entries show the progress, and a bar would be drawn among them.
    let bar =
        if std::io::stdout().is_terminal() { ProgressBar::hidden() } else { progress::bytes("Exporting") };
    while !output::reader_left()
        && let Some(piece) = download.next().await?
    {
        bar.inc(piece.len() as u64);
        unprinted.extend(piece);
        // Whole lines only, since a piece may end within a character.
        let whole = unprinted.iter().rposition(|&byte| byte == b'\n').map_or(0, |end| end + 1);
        output::file(&String::from_utf8(unprinted.drain(..whole).collect())?)?;
    }
    Ok(())
}

async fn verify(files: &[PathBuf], place: &Place, output: Output) -> Result<ExitCode> {
    let mut checkpoints = Vec::new();
    for file in files {
        let failed = || format!("cannot read checkpoints from `{}`", file.display());
        let text = super::read_text(file).with_context(failed)?;
        ensure!(!text.trim().is_empty(), "`{}` holds no checkpoint", file.display());
        for checkpoint in serde_json::Deserializer::from_str(&text).into_iter::<Checkpoint>() {
            checkpoints.push(checkpoint.with_context(failed)?);
        }
    }
    let found = if place.is_named() {
        let store = place.visit().await?;
        let found = progress::during("Verifying", sayso::verify_store(&*store, &checkpoints)).await;
        store.close().await;
        found?
    } else {
        vec![progress::during("Verifying", remote::client()?.verify_audit(&checkpoints)).await?]
    };
    output.show(&found, |found| found.iter().map(describe).collect::<Vec<_>>().join("\n"))?;
    Ok(ExitCode::from(u8::from(found.iter().any(|one| one.broken.is_some()))))
}

fn describe(found: &Verification) -> String {
    let Verification { organization, pruned_through, verified_through, checkpoints, broken } = found;
    if let Some(broken) = broken {
        return format!("{organization}: BROKEN at {broken}.");
    }
    let pruned = match pruned_through {
        0 => String::new(),
        last => format!(" Retention dropped entries 1 to {last}."),
    };
    let vouched = match checkpoints {
        0 => "With no checkpoint, a cut tail or a rebuilt chain would not show.".into(),
        count => format!("Checkpoints passed: {count}."),
    };
    format!("{organization}: intact through entry {verified_through}.{pruned} {vouched}")
}

async fn list(filter: Filter, limit: usize, page: u32, output: Output) -> Result<()> {
    let client = remote::client()?;
    let query = AuditQuery { page: Some(page), limit: Some(limit), ..filter.query(&client).await? };
    let found = client.audit(&query).await?;
    output.show(&found, |found| {
        let rows = found.get("data").and_then(Value::as_array).into_iter().flatten().map(|entry| {
            let text = |key: &str| {
                entry
                    .get(key)
                    .map_or(String::new(), |value| value.as_str().map_or(value.to_string(), Into::into))
            };
            let (actor, target) =
                (text("actorType") + ":" + &text("actorId"), text("targetType") + ":" + &text("targetId"));
            [text("id"), text("createdAt"), text("eventType"), actor, target]
        });
        let more = found.pointer("/meta/hasNextPage") == Some(&Value::Bool(true));
        let more = if more {
            format!("\nThere are more: add --page {}.", page.saturating_add(1))
        } else {
            String::new()
        };
        table(["ID", "TIME", "EVENT", "BY", "ABOUT"], rows, "No entry matches.") + &more
    })
}
