//! Where a server is: a program to run, or a URL to call.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use http::{HeaderMap, HeaderName, HeaderValue};
use reqwest::Url;
use sayso::mcp::Server;
use tokio::process::Command;

/// All that a program gets of the gateway's own environment.
#[cfg(not(windows))]
const INHERITED: &[&str] = &["HOME", "LANG", "LOGNAME", "PATH", "SHELL", "TERM", "TMPDIR", "USER"];
#[cfg(windows)]
const INHERITED: &[&str] = &[
    "APPDATA",
    "HOMEDRIVE",
    "HOMEPATH",
    "LOCALAPPDATA",
    "PATH",
    "PATHEXT",
    "PROGRAMFILES",
    "SYSTEMDRIVE",
    "SYSTEMROOT",
    "TEMP",
    "USERNAME",
    "USERPROFILE",
];

/// An MCP server. It may hold credentials, so it has no `Debug`.
#[derive(Clone)]
pub enum Target {
    /// Spoken to over stdio.
    Program(Program),
    /// Spoken to over Streamable HTTP.
    Remote(Remote),
}

/// A server that the gateway runs.
#[derive(Clone, Default)]
pub struct Program {
    /// The program.
    pub command: OsString,
    /// Its arguments.
    pub args: Vec<OsString>,
    /// Its environment, beside the few variables that any program needs.
    pub env: Vec<(OsString, OsString)>,
    /// Its working folder. By default it is the gateway's.
    pub cwd: Option<PathBuf>,
    /// Whether it writes to the gateway's standard error. Programs log arguments and secrets there.
    pub shares_stderr: bool,
}

/// A server that the gateway calls.
#[derive(Clone)]
pub struct Remote {
    /// It must neither retry nor follow redirects.
    pub http: reqwest::Client,
    /// The endpoint.
    pub url: Url,
    /// Sent with every request.
    pub headers: HeaderMap,
    /// It is an endpoint of sayso's, whose refusals quote no credential and so may be passed on.
    pub is_sayso: bool,
}

impl Target {
    /// What an entry of `servers` names, with its variables taken from this process's environment.
    /// `folder` is the policy file's. `None` if it has neither `command` nor `url`.
    pub fn of(server: &Server, folder: &Path) -> Option<Result<Self, String>> {
        let text = |text: &String| expand(text, |name| std::env::var(name).ok());
        let pairs = |all: &std::collections::BTreeMap<String, String>| {
            all.iter()
                .map(|(name, value)| Ok((name.clone(), text(value)?)))
                .collect::<Result<Vec<_>, String>>()
        };
        let program = |command| {
            let command = text(command)?;
            Ok(Self::Program(Program {
                command: if command.contains('/') { folder.join(command).into() } else { command.into() },
                args: server.args.iter().map(|arg| text(arg).map(Into::into)).collect::<Result<_, _>>()?,
                env: pairs(&server.env)?
                    .into_iter()
                    .map(|(name, value)| (name.into(), value.into()))
                    .collect(),
                cwd: Some(folder.join(server.cwd.as_ref().map(text).transpose()?.unwrap_or_default())),
                shares_stderr: false,
            }))
        };
        let remote = |url| Remote::new(&text(url)?, pairs(&server.headers)?).map(Self::Remote);
        server.command.as_ref().map(program).or_else(|| server.url.as_ref().map(remote))
    }
}

impl Program {
    pub(super) fn command(&self) -> Command {
        let mut command = self.located().unwrap_or_else(|| Command::new(&self.command));
        let inherited = INHERITED.iter().filter_map(|name| Some((name, std::env::var_os(name)?)));
        command.args(&self.args).env_clear().envs(inherited).envs(self.env.iter().cloned());
        self.cwd.iter().for_each(|cwd| _ = command.current_dir(cwd));
        command
    }

    /// By its whole path. To search a child's own `PATH` the standard library forks, and that takes
    /// time for all the memory that the server has.
    #[cfg(unix)]
    fn located(&self) -> Option<Command> {
        use rustix::fs::{Access, access};
        if self.command.as_encoded_bytes().contains(&b'/') {
            return None;
        }
        let given = self.env.iter().rfind(|(name, _)| name == "PATH").map(|(_, path)| path.clone());
        let path = given.or_else(|| std::env::var_os("PATH"))?;
        // A relative folder is relative to the child's own.
        let folders = std::env::split_paths(&path).take_while(|folder| folder.is_absolute());
        let mut files = folders.map(|folder| folder.join(&self.command));
        let file = files.find(|file| access(file, Access::EXEC_OK).is_ok() && file.is_file())?;
        // Only a search gives a script with no `#!` line to the shell.
        let mut start = [0; 4];
        std::io::Read::read_exact(&mut std::fs::File::open(&file).ok()?, &mut start).ok()?;
        let mut command = matches!(&start, [b'#', b'!', ..] | b"\x7fELF").then(|| Command::new(file))?;
        command.arg0(&self.command);
        Some(command)
    }

    #[cfg(not(unix))]
    fn located(&self) -> Option<Command> {
        None
    }
}

impl Remote {
    /// An endpoint that gets these headers with every request. No error quotes a URL or a value.
    pub fn new(url: &str, headers: impl IntoIterator<Item = (String, String)>) -> Result<Self, String> {
        let url = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or("its URL must start with `https://` or `http://`")?;
        let header = |(name, value): (String, String)| {
            let both = name.parse::<HeaderName>().ok().zip(value.trim().parse::<HeaderValue>().ok());
            let (name, mut value) =
                both.ok_or_else(|| format!("`{name}` or its value cannot be a header"))?;
            value.set_sensitive(true);
            Ok((name, value))
        };
        let headers = headers.into_iter().map(header).collect::<Result<_, String>>()?;
        let mut http = reqwest::Client::builder()
            .redirect(reqwest::redirect::Policy::none())
            .retry(reqwest::retry::never())
            .connect_timeout(Duration::from_secs(10))
            // Servers commonly close an idle connection after 5 s, and a call that meets that is never resent.
            .pool_idle_timeout(Duration::from_secs(2));
        if url.scheme() == "http" {
            http = http.tls_certs_only([]);
        }
        if sayso::policy::Issuer::is_local(&url) {
            http = http.no_proxy();
        }
        Ok(Self {
            http: http.build().map_err(|error| error.without_url().to_string())?,
            url,
            headers,
            is_sayso: false,
        })
    }
}

/// Replaces each `${NAME}` and `${NAME:-default}`. An empty variable counts as unset.
pub fn expand(text: &str, variable: impl Fn(&str) -> Option<String>) -> Result<String, String> {
    let (mut expanded, mut rest) = (String::new(), text);
    while let Some((before, after)) = rest.split_once("${") {
        let (inside, after) = after.split_once('}').ok_or("a `${` has no `}`")?;
        let (name, default) =
            inside.split_once(":-").map_or((inside, None), |(name, default)| (name, Some(default)));
        let value = variable(name).filter(|value| !value.is_empty()).or(default.map(Into::into));
        expanded += before;
        expanded += &value.ok_or_else(|| format!("the variable `{name}` is not set"))?;
        rest = after;
    }
    Ok(expanded + rest)
}
