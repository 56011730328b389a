//! `sayso policies`

use anyhow::{Context, Result};
use sayso::policy::json;
use sayso_client::Client;
use serde_json::{Value, json};

use crate::output::{Output, members, table};
use crate::remote;

#[derive(clap::Args)]
#[command(after_help = r#"Examples:
  sayso policies list
  sayso policies show freeze
  sayso policies create '{"name":"freeze","effect":"deny","resource_type":"payment","action":"*"}'
  sayso policies update freeze '{"message": "Payments resume on Monday."}'
  sayso policies disable freeze
  sayso policies enable freeze
  sayso policies delete freeze"#)]
pub(crate) struct Args {
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// List the policies. This is the default
    List,
    /// Show one policy
    Show(Named),
    /// Add a policy beside those of the policy file
    Create(Keys),
    /// Change some keys of a policy that the policy file does not declare
    Update {
        #[command(flatten)]
        named: Named,
        #[command(flatten)]
        keys: Keys,
    },
    /// Let a disabled policy apply again
    Enable(Named),
    /// Keep a policy, and stop it from applying
    Disable(Named),
    /// Remove a policy
    Delete(Named),
}

#[derive(clap::Args)]
struct Named {
    /// The policy's name or id
    policy: String,
}

#[derive(clap::Args)]
struct Keys {
    /// An object with a policy's keys
    #[arg(value_name = "JSON", value_parser = object)]
    keys: json::Object,
}

fn object(text: &str) -> Result<json::Object, serde_json::Error> {
    json::parse(text.as_bytes()).and_then(json::object)
}

impl Named {
    async fn find(&self, client: &Client) -> Result<(u64, Value)> {
        let all = client.policies().await?;
        let by = |key| all.iter().find(|policy| text(policy, key) == self.policy);
        let found = by("name")
            .or_else(|| by("id"))
            .and_then(|policy| Some((policy.get("id")?.as_u64()?, policy.clone())));
        found.with_context(|| format!("no policy has the name or id `{}`", self.policy))
    }
}

pub(crate) async fn run(args: Args, output: Output) -> Result<()> {
    let client = remote::client()?;
    let active = |active: bool| json::Object::from_iter([("active".into(), active.into())]);
    let update = async |named: Named, keys| {
        anyhow::Ok(client.update_policy(named.find(&client).await?.0, &keys).await?)
    };
    let policy = match args.command.unwrap_or(Command::List) {
        Command::List => {
            let (all, header) =
                (client.policies().await?, ["ID", "NAME", "EFFECT", "TYPE", "ACTION", "STATE"]);
            return output.show(&json!({"data": all}), |_| {
                table(header, all.iter().map(row), "There are no policies.")
            });
        }
        Command::Show(named) => named.find(&client).await?.1,
        Command::Create(Keys { keys }) => client.create_policy(&keys).await?,
        Command::Update { named, keys: Keys { keys } } => update(named, keys).await?,
        Command::Enable(named) => update(named, active(true)).await?,
        Command::Disable(named) => update(named, active(false)).await?,
        Command::Delete(named) => {
            client.delete_policy(named.find(&client).await?.0).await?;
            return output.deleted(&format!("the policy {}", named.policy));
        }
    };
    output.show(&policy, |policy| members(policy.as_object().into_iter().flatten()))
}

fn text(policy: &Value, key: &str) -> String {
    policy
        .get(key)
        .map(|value| value.as_str().map_or_else(|| value.to_string(), Into::into))
        .unwrap_or_default()
}

fn row(policy: &Value) -> [String; 6] {
    let is = |key| policy.get(key) == Some(&json!(true));
    let effect = if is("requiresApproval") { "require_approval".into() } else { text(policy, "effect") };
    let state = if is("isActive") { "active" } else { "disabled" };
    let state = format!("{state}{}", if is("isSystem") { ", from the policy file" } else { "" });
    [
        text(policy, "id"),
        text(policy, "name"),
        effect,
        text(policy, "resourceType"),
        text(policy, "action"),
        state,
    ]
}
