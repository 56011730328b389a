//! `sayso orgs`

use anyhow::Result;
use serde_json::json;

use crate::output::{Output, note, table};
use crate::remote;

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  sayso orgs list\n  BETA_ADMIN=$(sayso orgs create beta)")]
pub(crate) struct Args {
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// List organizations. This is the default
    List,
    /// Create an organization, and print the token of its own admin
    Create {
        /// Lower-case letters, digits, - and _
        name: String,
    },
}

pub(crate) async fn run(args: Args, output: Output) -> Result<()> {
    let client = remote::client()?;
    match args.command.unwrap_or(Command::List) {
        Command::List => {
            let all = client.organizations().await?;
            let rows = all.iter().map(|org| [org.slug.clone(), org.revision.to_string()]);
            output.show(&json!({"data": all}), |_| table(["NAME", "REVISION"], rows, ""))
        }
        Command::Create { name } => {
            let token = client.create_organization(&name).await?;
            note(format!("Created `{name}`. Its admin's token is shown only this once."));
            output.show(&token, |token| token.secret.clone())
        }
    }
}
