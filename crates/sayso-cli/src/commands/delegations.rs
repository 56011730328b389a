//! `sayso delegations`

use std::collections::{HashMap, HashSet};

use anyhow::{Result, ensure};
use jiff::SignedDuration;
use sayso::{Bounds, Clock, GrantRequest, GrantState, Money, Revoked, SystemClock};
use serde_json::json;

use super::agents::{agent_id, still_running};
use crate::output::{Output, visible};
use crate::{remote, time};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  sayso delegations list --agent planner
  sayso delegations create planner --action refund --effect write --type customer --expires 8h
  sayso delegations revoke dlg_…")]
pub(crate) struct Args {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    list: List,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Draw the grants as a tree, with what each has spent. This is the default
    List(List),
    /// Issue a grant, and print its id
    Create(Box<Create>),
    /// Revoke a grant and all below it
    Revoke {
        /// The grant's id
        id: String,
    },
}

#[derive(clap::Args)]
struct List {
    /// Only the grants that this agent issued or has, and those below them
    #[arg(long, value_name = "ID", value_parser = agent_id)]
    agent: Option<String>,
}

#[derive(clap::Args)]
struct Create {
    /// The agent that gets it
    #[arg(value_parser = agent_id)]
    agent: String,
    /// The actions that it may take
    #[arg(long = "action", value_name = "NAME", value_delimiter = ',', required = true)]
    actions: Vec<String>,
    /// The effects that they may have
    #[arg(long = "effect", value_name = "NAME", value_delimiter = ',', required = true)]
    effects: Vec<String>,
    /// The types that they may be taken on
    #[arg(long = "type", value_name = "TYPE", value_delimiter = ',', required = true)]
    types: Vec<String>,
    /// An id that they may be taken on; repeat it for more [default: any]
    #[arg(long = "id", value_name = "ID")]
    ids: Option<Vec<String>>,
    /// The total that it and all below it may spend, such as 5000 for 50.00 [default: may not spend]
    #[arg(long, value_name = "MINOR_UNITS", requires = "currency")]
    spend: Option<u64>,
    /// The currency of --spend, such as USD
    #[arg(long, value_name = "CODE", requires = "spend")]
    currency: Option<String>,
    /// How long it lasts, such as 8h
    #[arg(long, value_name = "DURATION", value_parser = time::duration)]
    expires: SignedDuration,
    /// Your own grant that it narrows [default: it is a root]
    #[arg(long, value_name = "ID")]
    parent: Option<String>,
    /// For an admin: the user whose authority it carries [default: yours]
    #[arg(long, value_name = "ID")]
    user: Option<String>,
}

impl From<Create> for GrantRequest {
    fn from(create: Create) -> Self {
        Self {
            subject_agent_id: create.agent,
            parent_delegation_id: create.parent,
            user_id: create.user.map(|user| user.strip_prefix("user:").unwrap_or(&user).into()),
            bounds: Bounds {
                scopes: create.actions,
                effects: create.effects,
                resource_types: create.types,
                resource_ids: create.ids,
                spend_limit: create.spend.zip(create.currency).map(|(most, code)| Money::new(most, &code)),
                expires_at: time::from_now(create.expires),
            },
            ..Self::default()
        }
    }
}

pub(crate) async fn run(args: Args, output: Output) -> Result<()> {
    ensure!(args.command.is_none() || args.list.agent.is_none(), "--agent goes after `list`");
    let client = remote::client()?;
    match args.command.unwrap_or(Command::List(args.list)) {
        Command::List(List { agent }) => {
            let grants = client.delegations(agent.as_deref()).await?;
            output.show(&json!({"data": grants}), |_| forest(&grants))
        }
        Command::Create(create) => {
            output.show(&client.delegate(&(*create).into()).await?, |grant| grant.delegation_id.clone())
        }
        Command::Revoke { id } => {
            output.show(&client.revoke_delegation(&id).await?, |Revoked { revoked, running, .. }| {
                let done = match revoked {
                    0 => "It was revoked already.".into(),
                    1 => "Revoked it.".into(),
                    all => format!("Revoked it and {} below it.", all - 1),
                };
                done + &still_running(running)
            })
        }
    }
}

/// The grants under each id. Under `None` are the roots, and those whose parent the caller cannot see.
type Children<'a> = HashMap<Option<&'a str>, Vec<&'a GrantState>>;

fn forest(grants: &[GrantState]) -> String {
    let listed: HashSet<_> = grants.iter().map(|one| one.grant.delegation_id.as_str()).collect();
    let (mut children, mut lines) = (Children::new(), Vec::new());
    for one in grants {
        let parent = one.grant.parent_delegation_id.as_deref().filter(|parent| listed.contains(parent));
        children.entry(parent).or_default().push(one);
    }
    for root in children.remove(&None).unwrap_or_default() {
        draw(root, "", "", &mut children, &mut lines);
    }
    if lines.is_empty() { "There are no grants.".into() } else { lines.join("\n") }
}

/// `branch` goes before the grant's first line, and `indent` before all that follows.
fn draw<'a>(
    one: &'a GrantState,
    branch: &str,
    indent: &str,
    all: &mut Children<'a>,
    lines: &mut Vec<String>,
) {
    let below = all.remove(&Some(one.grant.delegation_id.as_str())).unwrap_or_default();
    let [heading, details @ ..] = describe(one).map(|line| visible(&line));
    let stem = if below.is_empty() { "   " } else { "│  " };
    lines.push(format!("{branch}{heading}"));
    lines.extend(details.map(|line| format!("{indent}{stem}{line}")));
    for (index, child) in below.iter().enumerate() {
        let (branch, stem) = if index + 1 == below.len() { ("└─ ", "   ") } else { ("├─ ", "│  ") };
        draw(child, &format!("{indent}{branch}"), &format!("{indent}{stem}"), all, lines);
    }
}

fn describe(GrantState { grant, spent }: &GrantState) -> [String; 3] {
    let Bounds { scopes, effects, resource_types, resource_ids, spend_limit, expires_at } = &grant.bounds;
    let user = grant.user_id.as_ref().filter(|&user| !grant.issued_by_user || *user != grant.issuer_agent_id);
    let user = user.map(|user| format!(" for user:{user}")).unwrap_or_default();
    let ids = match resource_ids.as_deref() {
        None => "any id".into(),
        Some([]) => "no id".into(),
        Some(ids) => ids.join(", "),
    };
    let spend = spent.as_ref().zip(spend_limit.as_ref()).map_or_else(
        || "may not spend".into(),
        |(spent, most)| format!("spent {} of {most}", spent.amount_minor),
    );
    let state = match grant.revoked_at {
        Some(at) => format!("revoked {}", time::show(at)),
        None if grant.is_live(SystemClock.now()) => format!("until {}", time::show(*expires_at)),
        None => format!("expired {}", time::show(*expires_at)),
    };
    [
        format!("{}  {} → agent:{}{user}", grant.delegation_id, grant.issuer(), grant.subject_agent_id),
        format!(
            "{} on {} ({ids}); effects: {}",
            scopes.join(", "),
            resource_types.join(", "),
            effects.join(", ")
        ),
        format!("{spend}; {state}"),
    ]
}
