//! `sayso console`, and the flags of `sayso serve` that bear on the console.

use anyhow::{Result, anyhow};
use sayso_server::{CompanyLogin, CompanyLoginSettings, Network, Server};

use crate::output::{Output, note, visible};
use crate::remote::{self, variable};

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  sayso console\n  sayso console --user maria")]
pub(crate) struct Args {
    /// Make the link for this user, and not for yourself. For admins
    #[arg(long, value_name = "ID")]
    user: Option<String>,
}

pub(crate) async fn run(args: Args, output: Output) -> Result<()> {
    let user = args.user.as_deref().map(|user| user.strip_prefix("user:").unwrap_or(user));
    output.show(&remote::client()?.console_link(user).await?, |link| {
        let minutes = sayso::limits::LINK.as_secs() / 60;
        note(format!("This link signs in {}, once, within {minutes} minutes:", visible(&link.user)));
        link.url.clone()
    })
}

#[derive(clap::Args)]
#[command(next_help_heading = "Console and notices")]
pub(super) struct Serving {
    /// Sign people in through this OpenID provider. A client's secret goes in SAYSO_OIDC_CLIENT_SECRET
    #[arg(long, value_name = "URL", env = "SAYSO_OIDC_ISSUER", requires = "oidc_client_id")]
    oidc_issuer: Option<String>,
    /// This server's client id there. Its redirect URI is PUBLIC_URL/console/sign-in/callback
    #[arg(long, value_name = "ID", env = "SAYSO_OIDC_CLIENT_ID", requires = "oidc_issuer")]
    oidc_client_id: Option<String>,
    /// The scopes to ask for. Some providers send groups only for the scope `groups`
    #[arg(long, value_name = "SCOPES", env = "SAYSO_OIDC_SCOPES", default_value = "openid email profile")]
    oidc_scopes: String,
    /// The claim that names the user: a verified `email`, or one whose value is the user's id
    #[arg(long, value_name = "CLAIM", env = "SAYSO_OIDC_USER_CLAIM", default_value = "email")]
    oidc_user_claim: String,
    /// The claim whose values become group:NAME#member tuples
    #[arg(long, value_name = "CLAIM", env = "SAYSO_OIDC_GROUPS_CLAIM", default_value = "groups")]
    oidc_groups_claim: String,
    /// Let notices go to this internal address or range, such as 10.0.0.0/8. May be repeated
    #[arg(long, value_name = "CIDR", env = "SAYSO_NOTICE_NETWORKS", value_delimiter = ',')]
    notice_network: Vec<Network>,
}

impl Serving {
    pub(super) fn set_up(&self, server: Server) -> Result<Server> {
        let login = self.oidc_issuer.clone().zip(self.oidc_client_id.clone()).map(|(issuer, client_id)| {
            CompanyLogin::new(CompanyLoginSettings {
                issuer,
                client_id,
                client_secret: variable("SAYSO_OIDC_CLIENT_SECRET"),
                scopes: self.oidc_scopes.clone(),
                user_claim: self.oidc_user_claim.clone(),
                groups_claim: self.oidc_groups_claim.clone(),
            })
        });
        let login = login.transpose().map_err(|error| anyhow!("cannot set up company login: {error}"))?;
        Ok(server.with_login(login).with_notice_networks(self.notice_network.clone()))
    }
}
