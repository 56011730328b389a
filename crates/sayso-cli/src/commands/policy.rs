//! `sayso apply`, `export` and `schema`

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use sayso::file::{self, PackedDocument, PolicyFile};
use sayso::{Applied, Flip, Replay};

use super::saved::Saved;
use crate::output::{self, Output, note, table, visible};
use crate::{progress, remote};

#[derive(clap::Args)]
#[command(after_help = "Example:\n  sayso apply sayso.yaml --dry-run")]
pub(crate) struct ApplyArgs {
    /// What it no longer declares is revoked; what the API wrote is left alone
    file: PathBuf,
    /// Show what would change and which recent actions would be decided differently, and change nothing
    #[arg(long)]
    dry_run: bool,
}

pub(super) fn load(path: &Path) -> Result<PackedDocument> {
    Ok(load_file(path, Saved::read_now)?.document)
}

fn load_file(path: &Path, read: fn(&mut Saved) -> Result<PolicyFile>) -> Result<PolicyFile> {
    let reading = progress::spinner("Reading the policy file");
    let file = read(&mut Saved::new(path))?;
    drop(reading);
    file.warnings.iter().for_each(|warning| note(format!("warning: {warning}\n")));
    Ok(file)
}

/// Refuses a blank file, given what applying it would change.
pub(super) fn check_blank(path: &Path, preview: &Applied) -> Result<()> {
    ensure!(
        preview.removed.count == 0,
        "`{}` is now empty, as after a failed save; to remove all that it declared, write `{{}}` in it",
        path.display()
    );
    Ok(())
}

pub(crate) async fn apply(args: &ApplyArgs, output: Output) -> Result<()> {
    let (file, client) = (load_file(&args.file, Saved::read_whole)?, remote::client()?);
    if file.is_blank() {
        check_blank(&args.file, &client.preview(&file.document).await?)?;
    }
    let mut document = file.document;
    document.fill_secrets(remote::variable)?;
    let applied = match args.dry_run {
        true => progress::during("Comparing", client.preview(&document)).await?,
        false => progress::during("Applying", client.apply(&document)).await?,
    };
    output.show(&applied, |applied| describe(applied, args.dry_run))
}

fn describe(Applied { revision, added, changed, removed, replay, .. }: &Applied, dry_run: bool) -> String {
    let mut lines = Vec::new();
    for (sign, tally) in [('+', added), ('~', changed), ('-', removed)] {
        lines.extend(tally.first.iter().map(|key| format!("{sign} {}", visible(key))));
        lines.extend(
            (tally.count > tally.first.len())
                .then(|| format!("{sign} and {} more", tally.count - tally.first.len())),
        );
    }
    let counts = format!("{} added, {} changed, {} removed", added.count, changed.count, removed.count);
    lines.push(match (lines.is_empty(), dry_run) {
        (true, _) => format!("No changes. Revision {revision} is in force."),
        (false, true) => format!("Dry run: {counts}. Nothing was applied."),
        (false, false) => format!("Applied: {counts}. Revision {revision} is in force."),
    });
    lines.extend(replay.iter().filter(|replay| replay.actions > 0).map(flips));
    lines.join("\n")
}

fn flips(Replay { actions, flips }: &Replay) -> String {
    let rows = flips.iter().map(|Flip { action_id, agent_id, action, resource, before, after }| {
        [action_id.clone(), agent_id.clone(), format!("{action} {resource}"), format!("{before} → {after}")]
    });
    let count = format!("\nRecent actions that would be decided differently: {} of {actions}.", flips.len());
    match flips.is_empty() {
        true => count,
        false => format!("{count}\n{}", table(["ID", "AGENT", "ACTION", "DECISION"], rows, "")),
    }
}

pub(crate) async fn export(output: Output) -> Result<()> {
    let document = progress::during("Exporting", remote::client()?.export()).await?;
    if output.json {
        output.show(&document, |_| String::new())
    } else {
        output::file(&progress::during("Writing YAML", async { file::to_yaml(&document) }).await?)
    }
}

pub(crate) fn schema() -> Result<()> {
    output::print(&serde_json::to_string_pretty(&PolicyFile::schema())?)
}
