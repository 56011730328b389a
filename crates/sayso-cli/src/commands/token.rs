//! `sayso token`

use anyhow::{Result, ensure};
use jiff::SignedDuration;
use sayso::policy::{ObjectRef, Problem, Slug};
use sayso::{Clock, SCOPES, Sayso, SystemClock, TokenInfo, TokenKind, TokenRequest};
use serde_json::json;

use crate::output::{Output, note, table};
use crate::place::Place;
use crate::{remote, time};

#[derive(clap::Subcommand)]
#[command(after_help = "Examples:
  sayso token create agent:support --expires 30d
  sayso token create user:admin --data ./data    # when the admin's token is lost
  sayso token list
  sayso token revoke tok_…")]
pub(crate) enum Command {
    /// Print a new token, and nothing else
    Create {
        /// agent:ID or user:ID
        #[arg(value_parser = ObjectRef::requested)]
        subject: ObjectRef,
        /// How long it lasts, such as 24h [default: until revoked]
        #[arg(long, value_name = "DURATION", value_parser = time::duration)]
        expires: Option<SignedDuration>,
        /// Narrow it to actions.request, actions.execute, actions.approve, actions.read, delegations, authz.check or admin, or to names such as customer.refund
        #[arg(long = "scope", value_name = "SCOPE", value_delimiter = ',')]
        scopes: Vec<String>,
        /// How it is to be presented
        #[arg(long, value_enum, default_value_t = Kind::Bearer)]
        kind: Kind,
        #[command(flatten)]
        place: Place,
        /// With --data or --database-url, which need no token of your own: the organization [default: the first]
        #[arg(long, value_name = "NAME")]
        org: Option<String>,
    },
    /// List tokens, without their secrets
    List,
    /// Revoke a token at once
    Revoke {
        /// Its id from the list, which starts with tok_
        id: String,
    },
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub(crate) enum Kind {
    /// In an Authorization header
    Bearer,
    /// An agent's, for OAuth's client credentials grant
    ClientSecret,
    /// A user's, for checks and administration through X-API-Key
    OrganizationKey,
}

pub(crate) async fn run(command: Command, output: Output) -> Result<()> {
    match command {
        Command::Create { subject, expires, scopes, kind, place, org } => {
            let names = scopes.iter().flat_map(|names| names.split_whitespace());
            let request = TokenRequest {
                subject,
                expires_at: expires.map(time::from_now),
                scopes: names.map(str::parse::<Slug>).collect::<Result<_, _>>()?,
                kind: match kind {
                    Kind::Bearer => TokenKind::Bearer,
                    Kind::ClientSecret => TokenKind::ClientSecret,
                    Kind::OrganizationKey => TokenKind::OrganizationKey,
                },
            };
            ensure!(
                scopes.is_empty() || !request.scopes.is_empty(),
                "--scope is empty, which would narrow nothing"
            );
            for idle in request.scopes.iter().filter(|scope| is_misspelt(scope)) {
                note(format!("warning: {}", Problem::unknown("scope", idle.as_str(), SCOPES)));
            }
            ensure!(
                org.is_none() || place.is_named(),
                "--org goes with --data or --database-url; a token of your own has its organization"
            );
            let token = match place.is_named() {
                true => Sayso::recover_token(place.visit().await?, org.as_deref(), request).await?,
                false => remote::client()?.create_token(&request).await?,
            };
            output.show(&token, |token| token.secret.clone())
        }
        Command::List => {
            let tokens = remote::client()?.tokens().await?;
            let header = ["ID", "SUBJECT", "SCOPES", "CREATED", "STATE"];
            output.show(&json!({"data": tokens}), |_| {
                table(header, tokens.iter().map(row), "There are no tokens.")
            })
        }
        Command::Revoke { id } => {
            // A secret given by mistake would otherwise travel in a URL, which proxies log.
            ensure!(id.starts_with("tok_"), "a token's id starts with `tok_`; `sayso token list` shows them");
            output.show(&remote::client()?.revoke_token(&id).await?, |token| {
                format!("Revoked {} of {}.", token.id, token.subject)
            })
        }
    }
}

/// Any other scope may be the name of a capability or an action.
fn is_misspelt(scope: &Slug) -> bool {
    let text = scope.as_str();
    (!text.contains('.') || text.starts_with("action")) && !SCOPES.iter().any(|known| scope.covers(known))
}

fn row(token: &TokenInfo) -> [String; 5] {
    let state = match (token.revoked_at, token.expires_at) {
        (Some(at), _) => format!("revoked {}", time::show(at)),
        (None, Some(at)) if at <= SystemClock.now() => format!("expired {}", time::show(at)),
        (None, Some(at)) => format!("live until {}", time::show(at)),
        (None, None) => "live".into(),
    };
    let scopes = token.scopes.iter().map(Slug::as_str).collect::<Vec<_>>().join(", ");
    let scopes = if scopes.is_empty() { "all".into() } else { scopes };
    let subject = match token.kind {
        TokenKind::Bearer => token.subject.to_string(),
        TokenKind::ClientSecret => format!("{} (client secret)", token.subject),
        TokenKind::OrganizationKey => format!("{} (organization key)", token.subject),
    };
    [token.id.clone(), subject, scopes, time::show(token.created_at), state]
}
