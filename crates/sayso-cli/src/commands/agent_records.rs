//! The commands of `sayso agents` that read and change one agent's record.

use anyhow::Result;
use sayso::AgentChanges;
use sayso::policy::{Budget, Capability, Status};
use sayso_client::Client;
use serde::Deserialize;
use serde_json::{Value, json};

use super::agents::agent_id;
use crate::output::{Output, members};

#[derive(clap::Subcommand)]
pub(super) enum Command {
    /// Show an agent's record
    Show(Named),
    /// Register an agent, and show its client secret once
    Create {
        /// Its id [default: a random one]
        #[arg(value_parser = agent_id, required_unless_present = "name")]
        agent: Option<String>,
        #[command(flatten)]
        fields: Fields,
    },
    /// Change an agent that the policy file does not declare
    Update {
        #[command(flatten)]
        named: Named,
        #[command(flatten)]
        fields: Fields,
    },
    /// Stop any agent until it is activated. It keeps its keys and grants
    Suspend(Named),
    /// Lift a suspension
    Activate(Named),
    /// Remove an agent, and revoke its keys and grants
    Delete(Named),
}

#[derive(clap::Args)]
pub(super) struct Named {
    /// The agent's id
    #[arg(value_parser = agent_id)]
    agent: String,
}

#[derive(clap::Args)]
pub(super) struct Fields {
    /// For people to read
    #[arg(long)]
    name: Option<String>,
    /// What it is for
    #[arg(long)]
    description: Option<String>,
    /// All of its capabilities, such as invoices.read. With none, it has none
    #[arg(long, value_name = "LIST", value_delimiter = ',', num_args = 0..=1, action = clap::ArgAction::Append)]
    capabilities: Option<Vec<Capability>>,
    /// Its budget of asks, just-in-time requests and push approvals in one UTC hour
    #[arg(long, value_name = "CALLS")]
    calls_per_hour: Option<u32>,
}

impl Fields {
    fn changes(self, budget: Budget) -> AgentChanges {
        let Self { name, description, capabilities, calls_per_hour } = self;
        let budget_policy =
            calls_per_hour.map(|calls| Budget { max_api_calls_per_hour: Some(calls), ..budget });
        AgentChanges { name, description, capabilities, budget_policy, ..AgentChanges::default() }
    }
}

pub(super) async fn run(command: Command, client: &Client, output: Output) -> Result<()> {
    let status = |status| AgentChanges { status: Some(status), ..AgentChanges::default() };
    let record = match command {
        Command::Show(Named { agent }) => client.agent(&agent).await?,
        Command::Create { agent, mut fields } => {
            fields.name = fields.name.or_else(|| agent.clone());
            client.create_agent(agent.as_deref(), &fields.changes(Budget::default())).await?
        }
        Command::Update { named: Named { agent }, fields } => {
            let budget =
                client.agent(&agent).await?.get("budgetPolicy").map(Budget::deserialize).transpose()?;
            client.update_agent(&agent, &fields.changes(budget.unwrap_or_default())).await?
        }
        Command::Suspend(Named { agent }) => client.update_agent(&agent, &status(Status::Suspended)).await?,
        Command::Activate(Named { agent }) => client.update_agent(&agent, &status(Status::Active)).await?,
        Command::Delete(Named { agent }) => {
            client.delete_agent(&agent).await?;
            return output.deleted(&format!("agent:{agent}"));
        }
    };
    output.show(&record, describe)
}

fn describe(record: &Value) -> String {
    let shown = [
        "id",
        "name",
        "description",
        "status",
        "killed",
        "capabilities",
        "attributes",
        "budgetPolicy",
        "clientSecret",
    ];
    let lines = members(shown.into_iter().filter_map(|name| Some((name, record.get(name)?))));
    match (record.get("clientSecret"), record.get("ownedByFile") == Some(&json!(true))) {
        (Some(_), _) => format!("{lines}\n\nThe client secret is shown only this once."),
        (None, true) => format!("{lines}\n\nThe policy file declares it."),
        (None, false) => lines,
    }
}
