//! `sayso tools` and `sayso servers`

use std::io::IsTerminal;
use std::process::ExitCode;

use anyhow::{Result, bail, ensure};
use sayso::mcp::{Pin, ServerStatus, ToolChoice};
use sayso_client::Client;

use crate::output::{Output, note, table, visible};
use crate::{remote, time};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  sayso tools list                    # with the difference of each changed one
  sayso tools accept github/create_issue
  sayso tools accept github           # all of a server's
  sayso tools dismiss github/delete_repo
  sayso tools forget github")]
pub(crate) struct Args {
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// List the tools that gateways have seen, and how the withheld ones differ. This is the default
    List {
        /// Only this server's
        server: Option<String>,
    },
    /// Trust a new or changed definition, so that the tool is listed and can be called
    Accept(Which),
    /// Drop a new or changed definition. The tool stays withheld while its server offers that one
    Dismiss(Which),
    /// Forget a server's definitions, and trust the next ones that are seen
    Forget {
        /// The server's name
        server: String,
    },
}

#[derive(clap::Args)]
struct Which {
    /// SERVER/TOOL, or SERVER for all of its withheld tools. With none, every withheld tool
    #[arg(value_name = "NAME")]
    names: Vec<String>,
    /// Refuse unless the offered definition's digest starts with this, as `sayso tools` shows it
    #[arg(long, value_name = "HEX")]
    digest: Option<String>,
    /// Do not ask first, even in a terminal
    #[arg(long, short)]
    yes: bool,
}

pub(crate) async fn run(args: Args, output: Output) -> Result<()> {
    let client = remote::client()?;
    let names = |pins: &Vec<Pin>| pins.iter().map(|pin| visible(&pin.id())).collect::<Vec<_>>().join(", ");
    match args.command.unwrap_or(Command::List { server: None }) {
        Command::List { server } => {
            output.show(&client.tools(server.as_deref()).await?, |pins| listing(pins))
        }
        Command::Accept(which) => {
            let accepted = client.accept_tools(&which.choose(&client, "Accept").await?).await?;
            output.show(&accepted, |pins| format!("Accepted: {}", names(pins)))
        }
        Command::Dismiss(which) => {
            let dismissed = client.dismiss_tools(&which.choose(&client, "Dismiss").await?).await?;
            output.show(&dismissed, |pins| format!("Dismissed: {}", names(pins)))
        }
        Command::Forget { server } => {
            output.show(&client.forget_tools(&server).await?, |pins| format!("Forgot: {}", names(pins)))
        }
    }
}

impl Which {
    /// Shows the differences, and names exactly the definitions that it showed.
    async fn choose(&self, client: &Client, verb: &str) -> Result<Vec<ToolChoice>> {
        let mut pins = client.tools(None).await?;
        let names = |pin: &Pin, name: &String| pin.server == *name || pin.id() == *name;
        pins.retain(|pin| {
            pin.offered.is_some() && (self.names.is_empty() || self.names.iter().any(|name| names(pin, name)))
        });
        if let Some(name) = self.names.iter().find(|name| !pins.iter().any(|pin| names(pin, name))) {
            bail!("no tool of `{name}` is withheld; `sayso tools` lists those that are, as SERVER/TOOL");
        }
        ensure!(!pins.is_empty(), "no tool is withheld");
        let chosen = pins
            .iter()
            .filter_map(|pin| Some(ToolChoice { id: pin.id(), digest: pin.offered.clone()?.digest }));
        let chosen: Vec<_> = chosen.collect();
        let is_expected =
            |tool: &ToolChoice| self.digest.as_ref().is_none_or(|start| tool.digest.starts_with(start));
        ensure!(
            chosen.iter().all(is_expected),
            "the offered definition has another digest; look at it again with `sayso tools`"
        );
        pins.iter().for_each(|pin| note(difference(pin)));
        if !self.yes && std::io::stdin().is_terminal() {
            note(format!("{verb} {}? [y/N]", if chosen.len() == 1 { "it" } else { "all of these" }));
            let answer = std::io::stdin().lines().next().transpose()?.unwrap_or_default();
            ensure!(matches!(answer.trim(), "y" | "Y" | "yes"), "nothing was changed");
        }
        Ok(chosen)
    }
}

fn listing(pins: &[Pin]) -> String {
    let rows = pins.iter().map(|pin| {
        let latest = pin.offered.as_ref().or(pin.pinned.as_ref());
        let status = match (&pin.pinned, &pin.offered) {
            (_, None) => "pinned",
            (None, Some(_)) => "withheld: new",
            (Some(_), Some(_)) => "withheld: changed",
        };
        let digest = latest.map(|latest| latest.digest.chars().take(16).collect()).unwrap_or_default();
        [pin.id(), status.into(), digest, latest.map(|latest| time::show(latest.seen_at)).unwrap_or_default()]
    });
    let all =
        table(["TOOL", "STATUS", "DIGEST", "SEEN"], rows, "No gateway has listed a server's tools yet.");
    let changed: Vec<_> = pins.iter().filter(|pin| pin.offered.is_some()).map(difference).collect();
    match changed.is_empty() {
        true => all,
        false => format!("{all}\n\n{}\nTrust one with `sayso tools accept SERVER/TOOL`.", changed.join("\n")),
    }
}

fn difference(pin: &Pin) -> String {
    let text = |known: &Option<sayso::mcp::Definition>| {
        known.as_ref().map(|known| format!("{:#}\n", known.value())).unwrap_or_default()
    };
    let (before, after, id) = (text(&pin.pinned), text(&pin.offered), visible(&pin.id()));
    let seen_by = pin.offered.as_ref().map(|offered| visible(&offered.seen_by)).unwrap_or_default();
    let lines = similar::TextDiff::from_lines(&before, &after);
    lines
        .unified_diff()
        .header(&format!("{id}, as pinned"), &format!("{id}, as {seen_by} saw it"))
        .to_string()
}

#[derive(clap::Args)]
#[command(after_help = "Example:
  sayso servers")]
pub(crate) struct ServersArgs {
    /// Show how the last contact with each went, and ask none of them now
    #[arg(long)]
    no_check: bool,
}

pub(crate) async fn servers(args: &ServersArgs, output: Output) -> Result<ExitCode> {
    let client = remote::client()?;
    let all = if args.no_check { client.servers().await } else { client.check_servers().await }?;
    let failure = |server: &ServerStatus| server.health.clone().and_then(|health| health.failure);
    output.show(&all, |all| {
        let rows = all.iter().map(|server| {
            let status = match (failure(server), &server.health) {
                (Some(cause), _) => format!("failing: {cause}"),
                (None, Some(_)) => "healthy".into(),
                (None, None) if server.is_hosted => "not contacted yet".into(),
                (None, None) => "runs beside its clients".into(),
            };
            let counts = [server.tools, server.withheld, server.sessions].map(|count| count.to_string());
            let [tools, withheld, sessions] = counts;
            [server.name.clone(), tools, withheld, sessions, status]
        });
        table(
            ["SERVER", "TOOLS", "WITHHELD", "SESSIONS", "STATUS"],
            rows,
            "There are no MCP servers; `sayso init --from CONFIG` starts you off.",
        )
    })?;
    Ok(ExitCode::from(u8::from(all.iter().any(|server| failure(server).is_some()))))
}
