//! `sayso serve`

use std::fs;
use std::net::{SocketAddr, ToSocketAddrs};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use jiff::SignedDuration;
use sayso::telemetry::Otlp;
use sayso::{Code, Retention, Sayso};
use sayso_server::{Config, ConfigError, DEFAULT_ADDRESS, HandoffKeys, Server, Tls};
use serde_json::json;
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use super::watch::Watched;
use crate::output::Output;
use crate::place::{Found, Place};
use crate::remote::variable;
use crate::time;

/// In the default data folder: the policy file that it was last served with.
const LAST_POLICY: &str = "last-policy";
/// A chosen admin token must be this long on an address that others can reach.
const SHORTEST_EXPOSED_TOKEN: usize = 24;
/// How long a stopping server waits for the collector to take its last events.
const LAST_EXPORT: Duration = Duration::from_secs(3);
/// How often freed memory goes back to the system, and how long an idle thread keeps its share.
pub(crate) const SWEEP: Duration = Duration::from_secs(2);

#[derive(clap::Args)]
#[command(after_help = "Example:
  sayso serve --policy sayso.yaml

With --json, the log is JSON lines too.
With OTEL_EXPORTER_OTLP_ENDPOINT set, events go to that OpenTelemetry collector.
The first start shows the admin's token once, or takes it from SAYSO_ADMIN_TOKEN.")]
pub(crate) struct Args {
    /// Applied at start, and again whenever it changes
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,
    #[command(flatten)]
    place: Place,
    /// Use this policy file on data that was last used with another file, a later version of it or
    /// another organization
    #[arg(long, requires = "policy")]
    replace: bool,
    /// Start although the data has records from more than an hour ahead of the clock
    #[arg(long)]
    trust_clock: bool,
    /// The address to listen on
    #[arg(long, value_name = "ADDR", value_parser = address, default_value_t = DEFAULT_ADDRESS)]
    listen: SocketAddr,
    /// The URL that clients use. An https one declares that a proxy in front ends TLS
    #[arg(long, value_name = "URL", env = "SAYSO_PUBLIC_URL")]
    public_url: Option<String>,
    /// Serve HTTPS with this PEM certificate chain
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// The certificate's PEM private key
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// Accept handoffs that are signed with the keys of this JWK set. Each key lists its `issuers`
    #[arg(long, value_name = "FILE")]
    handoff_keys: Option<PathBuf>,
    /// How long a finished action keeps its input [default: 30d]
    #[arg(long, value_name = "DURATION", env = "SAYSO_KEEP_INPUTS", value_parser = time::duration)]
    keep_inputs: Option<SignedDuration>,
    /// How long finished actions, their idempotency keys, and dead grants and keys are kept [default: 90d]
    #[arg(long, value_name = "DURATION", env = "SAYSO_KEEP_ACTIONS", value_parser = time::duration)]
    keep_actions: Option<SignedDuration>,
    /// How long audit entries are kept [default: 400d]
    #[arg(long, value_name = "DURATION", env = "SAYSO_KEEP_AUDIT", value_parser = time::duration)]
    keep_audit: Option<SignedDuration>,
    /// What one agent may add to the store in a day [default: an eighth of the free disk; 16384 on PostgreSQL]
    #[arg(long, value_name = "MIB", env = "SAYSO_AGENT_STORAGE", value_parser = clap::value_parser!(u32).range(1..))]
    agent_storage: Option<u32>,
    /// error, warn, info or debug. Allows are logged at debug
    #[arg(long, value_name = "LEVEL", env = "SAYSO_LOG", default_value = "info")]
    log: LevelFilter,
    #[command(flatten)]
    console: super::console::Serving,
}

impl Args {
    fn retention(&self) -> Retention {
        let usual = Retention::default();
        Retention {
            inputs: self.keep_inputs.map_or(usual.inputs, |period| period.unsigned_abs()),
            actions: self.keep_actions.map_or(usual.actions, |period| period.unsigned_abs()),
            audit: self.keep_audit.map_or(usual.audit, |period| period.unsigned_abs()),
        }
    }
}

pub(super) fn address(text: &str) -> Result<SocketAddr, &'static str> {
    let mut addresses: Vec<_> = text.to_socket_addrs().into_iter().flatten().collect();
    addresses.sort_by_key(SocketAddr::is_ipv6);
    addresses.first().copied().ok_or("expected a host and a port, such as 127.0.0.1:7296")
}

pub(crate) async fn run(args: Args, output: Output) -> Result<()> {
    // Libraries log requests and queries at debug, and those may hold inputs.
    let levels = Targets::new().with_default(args.log.min(LevelFilter::WARN)).with_target("sayso", args.log);
    let lines = tracing_subscriber::fmt::layer().with_writer(std::io::stderr);
    let lines = if output.json { lines.json().flatten_event(true).boxed() } else { lines.boxed() };
    tracing_subscriber::registry().with(lines).with(levels).init();

    give_back_memory()?;

    let tls =
        args.tls_cert.clone().zip(args.tls_key.clone()).map(|(certificate, key)| Tls { certificate, key });
    let config = Config { listen: args.listen, public_url: args.public_url.clone(), tls };
    config.check().map_err(|error| match error {
        ConfigError::Unencrypted(_) => {
            anyhow!("{error}; give --tls-cert and --tls-key, or --public-url https://… behind a TLS proxy")
        }
        error => error.into(),
    })?;
    let admin_token = variable("SAYSO_ADMIN_TOKEN");
    let exposed = !args.listen.ip().is_loopback() || args.public_url.is_some();
    if exposed && admin_token.as_ref().is_some_and(|token| token.len() < SHORTEST_EXPOSED_TOKEN) {
        bail!(
            "SAYSO_ADMIN_TOKEN could be guessed; use {SHORTEST_EXPOSED_TOKEN} or more random characters, or unset it"
        );
    }
    // Not on this thread, which then idles and so would never give back what it had allocated.
    let file = args.policy.clone();
    let policy =
        tokio::task::spawn_blocking(move || file.as_deref().map(Watched::load).transpose()).await??;

    let (place, store) = (args.place.find()?, args.place.open().await?);
    let last_policy = match &place {
        Found::Folder { path, is_default: true } => {
            check_last_policy(path, &args)?.map(|this| (path.join(LAST_POLICY), this))
        }
        _ => None,
    };
    let server = args.console.set_up(Server::bind(config).await?)?;
    let builder = match policy.as_ref().and_then(|(_, document)| document.rules().org.as_deref()) {
        Some(slug) if args.replace => Sayso::builder().rename_organization(slug),
        Some(slug) => Sayso::builder().organization(slug),
        None => Sayso::builder(),
    };
    let otlp = Otlp::from_env()?;
    let builder = otlp.iter().cloned().fold(builder, sayso::Builder::sink);
    let builder = builder.retention(args.retention());
    let builder =
        args.agent_storage.iter().fold(builder, |builder, &mib| builder.agent_storage(u64::from(mib) << 20));
    let builder = if args.trust_clock { builder.dangerously_trust_clock() } else { builder };
    let sayso = builder.boxed_store(store).build().await.map_err(|error| match error.code() {
        Code::AlreadyExists => {
            anyhow!("{error}; choose another store, or rename its organization with --replace")
        }
        Code::ClockBehind => anyhow!("{error}; set the clock, or if it is right, start with --trust-clock"),
        _ => error.into(),
    })?;

    // However it ends, so that other nodes do not wait for this one.
    let served = async {
        let mut server = server.trusting(handoff_keys(args.handoff_keys.as_deref(), &sayso)?);
        let mut watching = None;
        if let Some((mut watched, document)) = policy {
            server = server.hosting(watched.hosted.clone());
            watched.shares_store = matches!(place, Found::Database(_));
            watched.apply(&sayso, document, args.replace).await?;
            last_policy.map(|(file, this)| fs::write(file, this)).transpose()?;
            watching = Some(tokio::spawn(watched.follow(sayso.clone())));
        }
        let (shown, stop) = (first_token(&sayso, admin_token).await?, stop_signal()?);
        // Whatever becomes of the link, the token must be shown: it cannot be had again.
        let link = async { sayso.authenticate(shown.as_ref()?).await.ok()?.console_link(None).await.ok() };
        let link = link.await.map(|link| server.console_link(&link.secret));
        announce(output, server.url(), &place, shown, link)?;
        server.run(sayso.clone(), stop).await;
        watching.inspect(|task| task.abort());
        anyhow::Ok(())
    };
    let ended = served.await.and(sayso.close().await.map_err(Into::into));
    if let Some(otlp) = otlp
        && !otlp.flush(LAST_EXPORT).await
    {
        tracing::warn!("the last events were not exported; they are in the audit log");
    }
    ended
}

/// The allocator returns what is freed only in the course of other work, so an idle server would go
/// on holding all that a large apply took.
fn give_back_memory() -> std::io::Result<()> {
    let sweep = || {
        loop {
            std::thread::sleep(SWEEP);
            mimalloc::collect(true);
        }
    };
    std::thread::Builder::new().name("sayso-memory".into()).spawn(sweep).map(drop)
}

fn handoff_keys(file: Option<&Path>, sayso: &Sayso) -> Result<HandoffKeys> {
    let Some(file) = file else { return Ok(HandoffKeys::default()) };
    let read =
        || anyhow::Ok(HandoffKeys::parse(super::read_text(file)?.as_bytes(), &sayso.organization().slug)?);
    read().with_context(|| format!("cannot use the keys in `{}`", file.display()))
}

/// Gives the admin's token if this start made one up.
async fn first_token(sayso: &Sayso, admin_token: Option<String>) -> Result<Option<String>> {
    let first = sayso.first_token(admin_token.as_deref()).await.context("cannot make the admin's token")?;
    if let Some(given) = &admin_token
        && sayso.authenticate(given).await.is_err()
    {
        tracing::warn!(
            "SAYSO_ADMIN_TOKEN opens nothing: only the first start on this data reads it; see `sayso token create --help`"
        );
    }
    Ok(first.filter(|_| admin_token.is_none()).map(|token| token.secret))
}

fn announce(
    output: Output,
    url: &str,
    place: &Found,
    admin_token: Option<String>,
    link: Option<String>,
) -> Result<()> {
    let data = match place {
        Found::Folder { path, .. } => path.display().to_string(),
        Found::Database(_) => "PostgreSQL".into(),
    };
    if output.json {
        return crate::output::print(
            &json!({"url": url, "data": data, "adminToken": admin_token, "consoleLink": link}).to_string(),
        );
    }
    let token = admin_token
        .map(|token| format!("The admin's token, shown only this once:\n\n  export SAYSO_TOKEN={token}\n\n"));
    let link = link.map(|link| {
        format!("A one-time link to the console (`sayso console` makes another):\n\n  {link}\n\n")
    });
    crate::output::print(&format!(
        "{}{}sayso is listening on {url}, with its data in {data}",
        token.unwrap_or_default(),
        link.unwrap_or_default()
    ))
}

/// Keeps two projects from sharing the default folder, and each other's tokens, by accident.
/// Gives the path to remember.
fn check_last_policy(data: &Path, args: &Args) -> Result<Option<String>> {
    let Some(policy) = &args.policy else { return Ok(None) };
    // Not resolved through links: a mounted file's real path changes with each version of it.
    let this = std::path::absolute(policy)?;
    match fs::read_to_string(data.join(LAST_POLICY)) {
        Ok(last)
            if !args.replace
                && Path::new(&last) != this
                && fs::canonicalize(&last).ok() != fs::canonicalize(&this).ok() =>
        {
            bail!(
                "`{}` was last used with `{last}`; give --data DIR for this policy's own data, or --replace to use it here",
                data.display()
            )
        }
        _ => Ok(Some(this.display().to_string())),
    }
}

#[cfg(unix)]
pub(super) fn stop_signal() -> Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    // With a handler for SIGXFSZ, a write past `ulimit -f` fails as on a full disk, and ends nothing.
    drop(signal(SignalKind::from_raw(25))?);
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}

#[cfg(not(unix))]
pub(super) fn stop_signal() -> Result<impl Future<Output = ()>> {
    Ok(async { _ = tokio::signal::ctrl_c().await })
}
