//! `sayso actions`

use anyhow::{Result, ensure};
use jiff::SignedDuration;
use sayso::{ActionState, Kind, ListOptions, Listing, Money, Status, limits};

use super::agents::agent_id;
use crate::output::{Output, table, visible};
use crate::{remote, time};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  sayso actions --status unknown
  sayso actions list --agent support --limit 100
  sayso actions show act_… --wait 5m")]
pub(crate) struct Args {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    list: List,
}

#[derive(clap::Subcommand)]
enum Command {
    /// List actions, newest first. This is the default
    List(List),
    /// Show one action, from its request to its receipt
    Show {
        /// The action's id
        id: String,
        /// If it is pending, wait up to this long for a verdict
        #[arg(long, value_name = "DURATION", value_parser = time::duration)]
        wait: Option<SignedDuration>,
    },
}

#[derive(clap::Args, Default, PartialEq)]
struct List {
    /// Only this agent's
    #[arg(long, value_name = "ID", value_parser = agent_id)]
    agent: Option<String>,
    /// Only denied, pending, rejected, expired, ready, running, succeeded, failed or unknown ones
    #[arg(long, value_parser = status)]
    status: Option<Status>,
    /// List jit, push, access_request or task records in place of actions
    #[arg(long, value_parser = kind)]
    kind: Option<Kind>,
    /// The most to list [default: 25]
    #[arg(long, value_parser = clap::value_parser!(u32).range(1..))]
    limit: Option<u32>,
}

fn status(text: &str) -> Result<Status, serde_json::Error> {
    serde_json::from_value(text.into())
}

fn kind(text: &str) -> Result<Kind, serde_json::Error> {
    serde_json::from_value(text.into())
}

pub(crate) async fn run(args: Args, output: Output) -> Result<()> {
    // clap's own rule for this would refuse `--json` there too.
    ensure!(
        args.command.is_none() || args.list == List::default(),
        "--agent, --status, --kind and --limit go after `list`"
    );
    let client = remote::client()?;
    let List { agent, status, kind, limit } = match args.command.unwrap_or(Command::List(args.list)) {
        Command::List(list) => list,
        Command::Show { id, wait } => {
            return output.show(&client.wait(&id, wait.unwrap_or_default().unsigned_abs()).await?, card);
        }
    };
    let limit = limit.unwrap_or(25) as usize;
    let mut all = Listing { data: Vec::new(), next: None };
    loop {
        let room = (limit - all.data.len()).min(limits::RECORDS_PER_PAGE);
        let page = client
            .actions(&ListOptions { agent: agent.clone(), status, kind, after: all.next, limit: Some(room) })
            .await?;
        all.data.extend(page.data);
        all.next = page.next;
        if all.next.is_none() || all.data.len() >= limit {
            break;
        }
    }
    output.show(&all, |all| {
        let rows = all.data.iter().map(|state| {
            let action = &state.action;
            [
                state.id().into(),
                time::show(action.created_at),
                action.actor.agent_id.clone(),
                what(state),
                state.status.to_string(),
            ]
        });
        let more = if all.next.is_some() { "\nThere are more: raise --limit." } else { "" };
        table(["ID", "REQUESTED", "AGENT", "ACTION", "STATUS"], rows, "No action matches.") + more
    })
}

fn what(state: &ActionState) -> String {
    let request = &state.action.request;
    format!("{} {}:{}", request.action, request.resource.kind, request.resource.id)
}

/// All of an action. Nothing is cut short, since a person approves from this.
pub(super) fn card(state: &ActionState) -> String {
    let (request, decision) = (&state.action.request, &state.decision);
    let by = |who: &str, at| format!("by {who} at {}", time::show(at));
    let json = |value: Option<serde_json::Value>| value.map(|value| value.to_string());
    let listed = |items: Vec<String>| (!items.is_empty()).then(|| items.join(", "));
    let receipt = state.receipt.as_ref();
    let lines = [
        ("kind", state.action.purpose.as_ref().map(|purpose| purpose.kind().to_string())),
        ("agent", Some(state.action.actor.agent_id.clone()).filter(|agent| !agent.is_empty())),
        ("for user", state.action.actor.user_id.clone()),
        ("under grant", state.action.actor.delegation_id.clone()),
        ("action", Some(what(state))),
        ("effects", listed(request.effects.clone())),
        ("spend", request.spend.as_ref().map(Money::to_string)),
        ("input", json(request.input.as_deref().cloned())),
        ("properties", json(request.resource.properties.clone().map(Into::into))),
        ("context", json(request.context.clone().map(Into::into))),
        ("details", json(request.authorization_details.clone().map(Into::into))),
    ];
    let particulars = state.action.purpose.iter().flat_map(|purpose| purpose.particulars());
    let history = [
        ("requested", Some(time::show(state.action.created_at))),
        ("why", decision.message().filter(|_| state.rejection.is_none()).map(Into::into)),
        ("rules", decision.metadata.clone().and_then(|metadata| listed(metadata.rules))),
        ("waits until", state.waits_until.map(time::show)),
        ("votes", listed(state.votes.iter().map(|vote| vote.by.clone()).collect())),
        ("notes", listed(state.notes.clone())),
        (
            "approved",
            state.approval.as_ref().map(|yes| {
                format!("{}, until {}", by(&yes.approved_by, yes.approved_at), time::show(yes.approved_until))
            }),
        ),
        (
            "rejected",
            state
                .rejection
                .as_ref()
                .map(|no| format!("{}: {}", by(&no.rejected_by, no.rejected_at), no.reason)),
        ),
        ("started", state.started.as_ref().map(|started| by(&started.executor, started.started_at))),
        (
            "receipt",
            receipt.map(|receipt| format!("{} at {}", receipt.receipt_id, time::show(receipt.completed_at))),
        ),
        (
            "result",
            receipt
                .and_then(|receipt| receipt.result_digest.as_ref())
                .map(|digest| format!("sha256 {digest}")),
        ),
        ("error", receipt.and_then(|receipt| receipt.error.clone())),
        ("costs", receipt.and_then(|receipt| listed(receipt.costs.iter().map(Money::to_string).collect()))),
        (
            "overrun",
            receipt.filter(|receipt| receipt.overrun).map(|_| "the costs pass the stated spend".into()),
        ),
    ];
    let lines = lines
        .into_iter()
        .chain(particulars.map(|(label, text)| (label, Some(text))))
        .chain(history)
        .filter_map(|(label, text)| Some(format!("\n  {label:12} {}", visible(&text?))));
    format!("{}  {}{}", state.id(), state.status, lines.collect::<String>())
}
