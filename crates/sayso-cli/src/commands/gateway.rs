//! `sayso gateway`

use std::ffi::OsString;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use sayso::mcp::Hold;
use sayso_gateway::{Agent, Authority, Gateway, Program, Remote, Target, serve_stdio, standard_streams};
use tokio::net::TcpListener;

use super::serve::{address, stop_signal};
use crate::output::{Output, note};
use crate::remote;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("upstream"), after_help = "Examples:
  sayso gateway --server files -- npx -y @modelcontextprotocol/server-filesystem ~/notes
  sayso gateway --server github --url https://mcp.example.com/mcp --header 'Authorization: Bearer ${GITHUB_TOKEN}'
  sayso gateway --server payments        # the server's own /mcp/payments

Put one of these in your MCP client's configuration, with an agent's token as SAYSO_TOKEN.")]
pub(crate) struct Args {
    /// The MCP server's name in the rules, as in mcp_tool:NAME/TOOL
    #[arg(long, value_name = "NAME")]
    server: String,
    /// The MCP server to run and guard
    #[arg(last = true, value_name = "COMMAND", group = "upstream")]
    command: Vec<OsString>,
    /// Pass this variable on to the command, which otherwise gets only PATH, HOME and a few more
    #[arg(long, value_name = "NAME[=VALUE]", requires = "command")]
    env: Vec<String>,
    /// Guard this Streamable HTTP endpoint in place of a command
    #[arg(long, value_name = "URL", group = "upstream")]
    url: Option<String>,
    /// Send this header to the endpoint. Write a secret as ${VARIABLE}, which others cannot see
    #[arg(long, value_name = "NAME: VALUE", requires = "url", conflicts_with = "command")]
    header: Vec<String>,
    /// Send this header with a variable's value, for a client that would itself replace ${VARIABLE}
    #[arg(long, value_name = "NAME=VARIABLE", requires = "url", conflicts_with = "command")]
    header_from: Vec<String>,
    /// Act under this delegation grant
    #[arg(long, value_name = "ID", env = "SAYSO_DELEGATION")]
    delegation: Option<String>,
    /// How long a call waits for its approval before it is answered as pending [default: the policy file's, or 3s]
    #[arg(long, value_name = "DURATION", value_parser = hold, requires = "upstream")]
    hold: Option<Duration>,
    /// Tell the server the client's roots, which it may take for leave to reach further
    #[arg(long, requires = "upstream")]
    roots: bool,
    /// Serve Streamable HTTP on this loopback address in place of stdio. Any program or user on this
    /// machine can then act as the agent
    #[arg(long, value_name = "ADDR", value_parser = address, requires = "upstream")]
    listen: Option<SocketAddr>,
}

fn hold(text: &str) -> Result<Duration, sayso::policy::Problem> {
    Hold::Text(text.into()).duration()
}

impl Args {
    fn target(&self) -> Result<Option<Target>> {
        let expand =
            |text: &str| sayso_gateway::expand(text, remote::variable).map_err(|cause| anyhow!(cause));
        if let Some(url) = &self.url {
            let header = |header: &String| {
                let (name, value) = header.split_once(':').context("write --header as `NAME: VALUE`")?;
                Ok((name.trim().to_owned(), expand(value)?))
            };
            let named = |named: &String| {
                let (name, variable) =
                    named.split_once('=').context("write --header-from as `NAME=VARIABLE`")?;
                // Unquoted, since it may be the secret itself, given in place of its variable's name.
                let value = remote::variable(variable).with_context(|| {
                    format!("the variable that --header-from names for `{name}` is not set")
                })?;
                Ok((name.trim().to_owned(), value))
            };
            let headers = self.header.iter().map(header).chain(self.header_from.iter().map(named));
            let remote = Remote::new(&expand(url)?, headers.collect::<Result<Vec<_>>>()?);
            return Ok(Some(Target::Remote(
                remote.map_err(|cause| anyhow!("the MCP server cannot be used: {cause}"))?,
            )));
        }
        let Some((command, args)) = self.command.split_first() else { return Ok(None) };
        let variable = |given: &String| match given.split_once('=') {
            Some((name, value)) => Ok((name.into(), expand(value)?.into())),
            None => Ok((
                given.into(),
                std::env::var_os(given)
                    .with_context(|| format!("--env names `{given}`, which is not set"))?,
            )),
        };
        let env = self.env.iter().map(variable).collect::<Result<_>>()?;
        Ok(Some(Target::Program(Program {
            command: command.clone(),
            args: args.into(),
            env,
            cwd: None,
            shares_stderr: true,
        })))
    }
}

pub(crate) async fn run(args: Args, output: Output) -> Result<()> {
    sayso::mcp::check_server_name(&args.server)?;
    ensure!(
        remote::variable("SAYSO_TOKEN").is_some(),
        "the gateway needs an agent's token as SAYSO_TOKEN; make one with `sayso token create agent:ID`"
    );
    tracing_subscriber::fmt().with_max_level(tracing::Level::WARN).with_writer(std::io::stderr).init();
    let (client, stop) = (remote::client()?, stop_signal()?);
    let delegation = args.delegation.clone().filter(|grant| !grant.is_empty());
    Authority::gateway_settings(&client, &args.server, None).await?;
    let Some(target) = args.target()? else {
        let (http, url) = client.mcp_endpoint(&args.server);
        let headers = delegation
            .iter()
            .map(|grant| anyhow::Ok((sayso_gateway::DELEGATION_HEADER.parse()?, grant.parse()?)));
        let hosted =
            Target::Remote(Remote { http, url, headers: headers.collect::<Result<_>>()?, is_sayso: true });
        return Ok(serve_stdio(Gateway::new(&args.server, hosted), None, standard_streams(), stop).await?);
    };
    let agent = Agent { url: client.url().into(), authority: Arc::new(client), delegation };
    let gateway = Gateway { hold: args.hold, roots: args.roots, ..Gateway::new(&args.server, target) };
    let Some(address) = args.listen else {
        return Ok(serve_stdio(gateway, Some(agent), standard_streams(), stop).await?);
    };
    ensure!(address.ip().is_loopback(), "--listen asks for no token, so it takes only a loopback address");
    let listener = TcpListener::bind(address).await.with_context(|| format!("cannot listen on {address}"))?;
    let url = format!("http://{}/mcp", listener.local_addr()?);
    match output.json {
        true => crate::output::print(&serde_json::json!({"url": url}).to_string())?,
        false => note(format!("The gateway is listening on {url}")),
    }
    sayso_gateway::listen(gateway, agent, listener, stop).await;
    Ok(())
}
