//! `sayso agents`

use std::convert::Infallible;

use anyhow::Result;
use sayso::policy::KillSwitch;
use sayso::{AgentState, Cleanup, Inventory, Killed, SourceError};
use serde::Serialize;
use serde_json::json;

use super::agent_records;
use crate::output::{Output, table, visible};
use crate::{remote, time};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  sayso agents list
  sayso agents show support-bot
  sayso agents create support-bot --capabilities invoices.read
  sayso agents update support-bot --calls-per-hour 500
  sayso agents suspend support-bot
  sayso agents activate support-bot
  sayso agents delete support-bot
  sayso agents inventory support-bot
  sayso agents kill support-bot --reason \"Refunding in a loop\"
  sayso agents kill --all
  sayso agents restore --all")]
pub(crate) struct Args {
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// List the registered agents. This is the default
    List,
    #[command(flatten)]
    Record(agent_records::Command),
    /// List an agent's grants, leases, waiting actions and tokens
    Inventory {
        /// The agent's id
        #[arg(value_parser = agent_id)]
        agent: String,
    },
    /// Stop an agent and revoke all that it holds; or with --all, stop every agent and revoke nothing
    Kill(Switch),
    /// Clear a kill switch. What was revoked stays revoked
    Restore(Switch),
}

#[derive(clap::Args)]
struct Switch {
    /// The agent's id
    #[arg(value_parser = agent_id, required_unless_present = "all")]
    agent: Option<String>,
    /// The switch of the whole organization
    #[arg(long, conflicts_with = "agent")]
    all: bool,
    /// Kept in the audit log
    #[arg(long, default_value = "", hide_default_value = true)]
    reason: String,
}

/// For clap: an id, with or without `agent:`.
pub(super) fn agent_id(text: &str) -> Result<String, Infallible> {
    Ok(text.strip_prefix("agent:").unwrap_or(text).into())
}

pub(crate) async fn run(args: Args, output: Output) -> Result<()> {
    let client = remote::client()?;
    match args.command.unwrap_or(Command::List) {
        Command::List => {
            let agents = client.agents().await?;
            output.show(&json!({"data": agents}), |_| {
                table(["ID", "NAME", "CAPABILITIES", "STATE"], agents.iter().map(row), "There are no agents.")
            })
        }
        Command::Record(command) => agent_records::run(command, &client, output).await,
        Command::Inventory { agent } => output.show(&client.inventory(&agent).await?, holdings),
        Command::Kill(Switch { agent: Some(agent), reason, .. }) => {
            output.show(&client.kill(&agent, &reason).await?, aftermath)
        }
        Command::Kill(Switch { agent: None, reason, .. }) => {
            output.show(&client.kill_all(&reason).await?, aftermath)
        }
        Command::Restore(Switch { agent: Some(agent), reason, .. }) => {
            let restored = client.restore(&agent, &reason).await?;
            let agents = client.agents().await?;
            let is_stopped = agents.iter().any(|one| one.agent.id == agent && one.kill_switch.is_some());
            output.show(&json!({"restored": restored}), |_| {
                let done = match restored {
                    true => "Restored. Its tokens and grants stay revoked, so give it new ones.",
                    false => "It had no kill switch of its own.",
                };
                let rest = "\nIt is still stopped, with all agents: see `sayso agents restore --all`.";
                format!("{done}{}", if is_stopped { rest } else { "" })
            })
        }
        Command::Restore(Switch { agent: None, reason, .. }) => {
            let restored = client.restore_all(&reason).await?;
            output.show(&json!({"restored": restored}), |_| match restored {
                true => "Restored. Agents that were killed one by one stay killed.".into(),
                false => "The organization's kill switch was not set.".into(),
            })
        }
    }
}

/// A state's name, as JSON has it.
fn word(state: impl Serialize) -> String {
    json!(state).as_str().unwrap_or_default().into()
}

fn row(AgentState { agent, kill_switch }: &AgentState) -> [String; 4] {
    [
        agent.id.to_string(),
        agent.name.as_deref().unwrap_or_default().into(),
        agent.capabilities.iter().map(ToString::to_string).collect::<Vec<_>>().join(", "),
        kill_switch.as_ref().map_or_else(|| word(agent.status), killed),
    ]
}

fn killed(KillSwitch { agent_id, activated_at, activated_by, reason }: &KillSwitch) -> String {
    let company = if agent_id.is_none() { " with all agents" } else { "" };
    let colon = if reason.is_empty() { "" } else { ": " };
    format!("killed{company} by {activated_by} at {}{colon}{reason}", time::show(*activated_at))
}

fn failure(SourceError { source, error }: &SourceError) -> String {
    visible(&format!("{source} failed: {error}"))
}

fn holdings(Inventory { items, kill_switch, source_errors, .. }: &Inventory) -> String {
    let rows = items.iter().map(|item| {
        let expiry = item.expires_at.map_or_else(|| "never".into(), time::show);
        [item.id.clone(), item.kind.clone(), word(item.status), expiry]
    });
    let mut lines = vec![table(["ID", "KIND", "STATUS", "EXPIRES"], rows, "It holds nothing.")];
    lines.extend(source_errors.iter().map(|error| format!("The list is not whole: {}", failure(error))));
    lines.extend(kill_switch.iter().map(|switch| format!("It was {}", visible(&killed(switch)))));
    lines.join("\n")
}

fn aftermath(Killed { kill_switch, results, running }: &Killed) -> String {
    let done = kill_switch.agent_id.as_ref().map_or_else(
        || "Every agent is stopped. Nothing was revoked; `sayso agents restore --all` undoes it.".into(),
        |agent| format!("Killed agent:{}.", visible(agent)),
    );
    let results = results.iter().map(|result| match result {
        Cleanup::Fulfilled { source, revoked } => format!("\n  {}: {revoked} revoked", visible(source)),
        Cleanup::Rejected(error) => format!("\n  {}; kill it again to retry", failure(error)),
    });
    format!("{done}{}{}", results.collect::<String>(), still_running(running))
}

/// Lines to add about actions that a kill or a revocation came too late for.
pub(super) fn still_running(actions: &[String]) -> String {
    let heading = if actions.is_empty() { "" } else { "\nThese had started, and nothing can recall them:" };
    actions.iter().fold(heading.into(), |lines, id| format!("{lines}\n  {}", visible(id)))
}
