//! `sayso keys`

use anyhow::Result;
use sayso::{KeyInfo, KeyUse, Rotation};
use serde_json::json;

use crate::output::{Output, table};
use crate::{remote, time};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  sayso keys list
  sayso keys rotate              # tokens that are out go on working
  sayso keys rotate --revoke     # the key has leaked")]
pub(crate) struct Args {
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// List the keys that sign or still verify. This is the default
    List,
    /// Sign access tokens with a new key from now on
    Rotate {
        /// Replace the key that signs handoffs instead
        #[arg(long)]
        handoffs: bool,
        /// Drop the earlier keys at once, and with them all that they signed
        #[arg(long)]
        revoke: bool,
    },
}

pub(crate) async fn run(args: Args, output: Output) -> Result<()> {
    let client = remote::client()?;
    match args.command.unwrap_or(Command::List) {
        Command::List => {
            let keys = client.signing_keys().await?;
            output.show(&json!({"data": keys}), |_| {
                table(["ID", "SIGNS", "STATE"], keys.iter().map(row), "Nothing has been signed yet.")
            })
        }
        Command::Rotate { handoffs, revoke } => {
            let purpose = if handoffs { KeyUse::Handoffs } else { KeyUse::Tokens };
            let earlier = if revoke { "no longer verify" } else { "verify for another day" };
            output.show(&client.rotate_signing_key(Rotation { purpose, revoke }).await?, |key| {
                format!("{} now signs {}. Earlier keys {earlier}.", key.id, signs(key))
            })
        }
    }
}

fn signs(key: &KeyInfo) -> &'static str {
    match key.purpose {
        KeyUse::Tokens => "access tokens",
        KeyUse::Handoffs => "handoffs",
    }
}

fn row(key: &KeyInfo) -> [String; 3] {
    let state = key.retired_at.map_or("in use".into(), |at| format!("retired {}", time::show(at)));
    [key.id.clone(), signs(key).into(), state]
}
