//! `sayso init`

mod config;
mod snippet;
mod starter;

use std::fs::OpenOptions;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use futures_util::future::join_all;
use sayso::file::PolicyFile;
use serde_json::json;

use self::config::{Config, Entry};
use self::starter::{Listed, Starter};
use crate::output::{Output, note, print, visible};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  sayso init --from .mcp.json
  sayso init --from .cursor/mcp.json --out ~/.config/sayso/sayso.yaml

With --from, it starts each server in that file once, to list its tools.")]
pub(crate) struct Args {
    /// The MCP configuration of Claude Code, Claude Desktop, Cursor or VS Code. It is only read
    #[arg(long, value_name = "CONFIG")]
    from: Option<PathBuf>,
    /// The policy file to write. It must not exist
    #[arg(long, value_name = "FILE", default_value = "sayso.yaml")]
    out: PathBuf,
    /// The folder that you will give `sayso serve --data`, which tools are kept out of [default: sayso in your state folder]
    #[arg(long, value_name = "DIR")]
    data: Option<PathBuf>,
    /// The agent's id
    #[arg(long, value_name = "ID", default_value = "assistant", value_parser = plain)]
    agent: String,
}

fn plain(id: &str) -> Result<String, &'static str> {
    starter::is_plain(id).then(|| id.into()).ok_or("expected letters, digits, `-`, `_` and `.`")
}

pub(crate) async fn run(args: Args, output: Output) -> Result<()> {
    let exists =
        || format!("`{}` exists, and is left as it is; choose another file with --out", args.out.display());
    ensure!(args.out.symlink_metadata().is_err(), exists());
    let config = args.from.as_deref().map(Config::read).transpose()?;
    let entries = config.iter().flat_map(|config| &config.entries);
    let listed = join_all(entries.filter(|entry| entry.left_out.is_none()).map(list)).await;

    let policy = std::path::absolute(&args.out)?;
    let data = args
        .data
        .as_deref()
        .map_or_else(crate::place::default_folder, |data| Ok(std::path::absolute(data)?))?;
    let files = [Some(policy.as_path()), config.as_ref().map(|config| &*config.path)];
    let starter = Starter {
        agent: &args.agent,
        servers: &listed,
        files: files.into_iter().flatten().collect(),
        data: &data,
    };
    let text = starter.text();
    PolicyFile::parse(&args.out, &text)
        .context("the starter policy would not load, so it was not written")?;
    write_new(&policy, &text).with_context(|| format!("cannot write `{}`", args.out.display()))?;

    let program = std::env::current_exe()?;
    let snippet = config.as_ref().map(|config| snippet::Snippet::new(config, &program));
    let data_flag = args.data.as_ref().map(|data| format!(" --data {}", quoted(data))).unwrap_or_default();
    if output.json {
        let servers: Vec<_> = listed.iter().map(Listed::summary).collect();
        let snippet = snippet.map(|snippet| snippet.json);
        return print(&format!(
            "{:#}",
            json!({"policy": policy, "agent": args.agent, "servers": servers, "snippet": snippet})
        ));
    }
    for entry in config.iter().flat_map(|config| &config.entries) {
        entry.left_out.inspect(|why| note(format!("{}: NOT guarded, since {why}", visible(&entry.key))));
    }
    for folder in config.iter().flat_map(|config| &config.elsewhere) {
        note(format!("The servers of the project {} are NOT guarded; run this there too.", visible(folder)));
    }
    listed.iter().for_each(|server| note(server.report()));
    note(format!(
        "\nWrote {out}. Read it, then:\n\n  \
         1. sayso serve --policy {out}{data_flag}\n  \
         2. In another terminal, with the admin's token that it shows: sayso token create agent:{agent}",
        out = quoted(&args.out),
        agent = args.agent
    ));
    snippet.map_or(Ok(()), |snippet| {
        note(format!("  3. {}\n", snippet.instructions));
        print(&format!("{:#}", snippet.json))
    })
}

async fn list(entry: &Entry) -> Listed {
    note(format!("Asking {} for its tools…", visible(&entry.key)));
    let tools = match entry.target.clone() {
        Ok(target) => sayso_gateway::list_tools(target, sayso_gateway::limits::OPENING / 2).await,
        Err(cause) => Err(cause),
    };
    Listed { name: entry.name.clone(), tools }
}

fn write_new(path: &Path, text: &str) -> std::io::Result<()> {
    path.parent().map(std::fs::create_dir_all).transpose()?;
    OpenOptions::new().write(true).create_new(true).open(path)?.write_all(text.as_bytes())
}

/// As a shell takes it.
fn quoted(path: &Path) -> String {
    let text = visible(&path.display().to_string());
    if text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"/._-".contains(&byte)) {
        text
    } else {
        format!("'{}'", text.replace('\'', r"'\''"))
    }
}
