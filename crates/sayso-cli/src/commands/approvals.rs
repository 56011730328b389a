//! `sayso approvals`

use anyhow::Result;
use jiff::SignedDuration;
use sayso::{Kind, ListOptions, Listing, Terms, Waiting};
use sayso_client::{Client, Voted};

use super::actions::card;
use crate::output::{Output, visible};
use crate::{remote, time};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  sayso approvals list
  sayso approvals watch
  sayso approvals approve act_…
  sayso approvals reject act_… --reason \"Wrong customer\"")]
pub(crate) struct Args {
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Show all that waits for your vote. This is the default
    List,
    /// Print a notice with a link for each request that comes to wait, until stopped
    Watch,
    /// Approve an action, a JIT request, a push approval or an access request
    Approve {
        /// Its id
        id: String,
        /// How long the agent then has to run it, up to 24h [default: 15m]
        #[arg(long = "for", value_name = "DURATION", value_parser = time::duration)]
        lasting: Option<SignedDuration>,
    },
    /// Reject one, for good
    Reject {
        /// Its id
        id: String,
        /// Told to the agent
        #[arg(long)]
        reason: String,
    },
}

pub(crate) async fn run(args: Args, output: Output) -> Result<()> {
    let client = remote::client()?;
    match args.command.unwrap_or(Command::List) {
        Command::List => output.show(&all_waiting(&client).await?, |all| match all.data.as_slice() {
            [] => "Nothing waits for you.".into(),
            waiting => {
                let cards: String = waiting.iter().map(|one| card(&one.state) + "\n\n").collect();
                cards
                    + "Answer with `sayso approvals approve ID` or `sayso approvals reject ID --reason TEXT`."
            }
        }),
        Command::Watch => super::waiting::watch(&client, output).await,
        Command::Approve { id, lasting } => {
            let terms = Terms { approved_until: lasting.map(time::from_now), ..Terms::default() };
            output.show(&client.approve(&id, &terms).await?, |voted| match voted {
                Voted::Approved(approval) if !id.starts_with(Kind::Action.prefix()) => {
                    format!("Approved, until {}.", time::show(approval.approved_until))
                }
                Voted::Approved(approval) => {
                    format!("Approved. It may run once, before {}.", time::show(approval.approved_until))
                }
                Voted::Pending(_) => "Your vote is counted. The action still needs someone else's.".into(),
            })
        }
        Command::Reject { id, reason } => output.show(&client.reject(&id, &reason).await?, |rejection| {
            format!("Rejected: {}", visible(&rejection.reason))
        }),
    }
}

pub(super) async fn all_waiting(client: &Client) -> sayso_client::Result<Listing<Waiting>> {
    let mut all = client.approvals(&ListOptions::default()).await?;
    while let Some(after) = all.next.take() {
        let page = client.approvals(&ListOptions { after: Some(after), ..ListOptions::default() }).await?;
        all.data.extend(page.data);
        all.next = page.next;
    }
    Ok(all)
}
