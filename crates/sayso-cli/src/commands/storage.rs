//! `sayso backup`, `restore` and `migrate`. They work on the store itself, and need no token.

use std::fs::File;
use std::io::{BufReader, BufWriter};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use sayso::backup::{self, Contents};
use serde_json::json;

use crate::output::{self, Output};
use crate::place::Place;
use crate::progress;

#[derive(clap::Args)]
#[command(after_help = "Example, moving a deployment to PostgreSQL:
  sayso backup sayso.backup --data ./data
  sayso restore sayso.backup --database-url postgres://sayso@db/sayso")]
pub(crate) struct BackupArgs {
    /// The backup. It holds action inputs, so keep it private
    file: PathBuf,
    #[command(flatten)]
    place: Place,
}

#[derive(clap::Args)]
#[command(after_help = "Example:\n  sayso migrate --print | psql -v ON_ERROR_STOP=1 \"$OWNER_URL\"")]
pub(crate) struct MigrateArgs {
    /// Print PostgreSQL's SQL, which is safe to run more than once, and connect to nothing
    #[arg(long)]
    print: bool,
    #[command(flatten)]
    place: Place,
}

pub(crate) async fn backup(BackupArgs { file, place }: BackupArgs, output: Output) -> Result<()> {
    let (store, failed) = (place.visit().await?, || format!("cannot write `{}`", file.display()));
    // Private from the start, and under its name only once it is whole.
    let folder = file.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    anyhow::ensure!(!file.exists(), "`{}` exists, and a backup overwrites nothing", file.display());
    let draft = tempfile::NamedTempFile::new_in(folder).with_context(failed)?;
    let written = progress::bytes("Backing up");
    let contents = backup::write(&*store, BufWriter::new(written.wrap_write(draft.reopen()?))).await?;
    store.close().await;
    draft.as_file().sync_all().with_context(failed)?;
    draft.persist_noclobber(&file).with_context(failed)?;
    #[cfg(unix)]
    File::open(folder)?.sync_all().with_context(failed)?;
    written.finish_and_clear();
    output.show(&contents, |contents| format!("Backed up {}.", describe(contents)))
}

pub(crate) async fn restore(BackupArgs { file, place }: BackupArgs, output: Output) -> Result<()> {
    let input = File::open(&file).with_context(|| format!("cannot read `{}`", file.display()))?;
    let store = place.open().await?;
    let read = progress::bytes_out_of("Restoring", input.metadata()?.len());
    let restored = backup::restore(&*store, BufReader::new(read.wrap_read(input))).await;
    store.close().await;
    read.finish_and_clear();
    output.show(&restored?, |contents| format!("Restored {}.", describe(contents)))
}

pub(crate) async fn migrate(MigrateArgs { print, place }: MigrateArgs, output: Output) -> Result<()> {
    match (print, output.json) {
        (true, true) => {
            output.show(&json!({"sql": place.database_schema.migration_sql()}), |_| String::new())
        }
        (true, false) => output::print(place.database_schema.migration_sql().trim_end()),
        (false, _) => {
            place.open().await?.close().await;
            output.show(&json!({"status": "current"}), |_| "The store is up to date.".into())
        }
    }
}

fn describe(Contents { organizations, facts, actions, audit_entries }: &Contents) -> String {
    format!(
        "organizations: {organizations}, facts: {facts}, actions: {actions}, audit entries: {audit_entries}"
    )
}
