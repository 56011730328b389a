//! An MCP client's configuration, as far as it says which servers to run or call.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use sayso::policy::json::{Object, Strict};
use sayso_gateway::{Program, Remote, Target};
use serde::Deserialize;
use serde_json::Value;

use super::starter::is_plain;
use crate::commands::read_text;

pub(super) struct Config {
    pub(super) path: PathBuf,
    pub(super) client: Client,
    pub(super) entries: Vec<Entry>,
    /// The other projects that have servers of their own in it.
    pub(super) elsewhere: Vec<String>,
}

/// Whose file it is, which decides how a variable is written in it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Client {
    ClaudeCode,
    /// It has no variables.
    ClaudeDesktop,
    Cursor,
    VsCode,
}

pub(super) struct Entry {
    /// Its name in the file.
    pub(super) key: String,
    /// Its name in the rules.
    pub(super) name: String,
    /// Every member, as it is written.
    pub(super) written: Object,
    pub(super) known: Known,
    /// The names of the variables that the client gives it.
    pub(super) variables: Vec<String>,
    pub(super) target: Result<Target, String>,
    /// Why it cannot go behind a gateway.
    pub(super) left_out: Option<&'static str>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Known {
    #[serde(rename = "type")]
    transport: Option<String>,
    pub(super) command: Option<String>,
    pub(super) args: Option<Vec<Value>>,
    env: Option<Object>,
    env_file: Option<String>,
    cwd: Option<String>,
    pub(super) url: Option<String>,
    pub(super) headers: Option<BTreeMap<String, String>>,
    disabled: bool,
}

/// Clients take a number or a boolean where text is meant.
pub(super) fn text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), Into::into)
}

impl Config {
    pub(super) fn read(given: &Path) -> Result<Self> {
        Self::parse(given).with_context(|| format!("cannot use `{}`", given.display()))
    }

    fn parse(given: &Path) -> Result<Self> {
        let path = std::path::absolute(given)?;
        // Comments and trailing commas are allowed, as in VS Code.
        let Strict(file) = jsonc_parser::parse_to_serde_value(&read_text(&path)?, &Default::default())?;
        let folder = path.parent().unwrap_or(&path);
        let in_folder = |name: &str| folder.file_name().is_some_and(|own| own == name);
        let for_vs_code = file.get("servers").or(file.pointer("/mcp/servers"));
        let client = match path.file_name() {
            _ if for_vs_code.is_some() => Client::VsCode,
            Some(name) if name == "claude_desktop_config.json" => Client::ClaudeDesktop,
            _ if in_folder(".cursor") => Client::Cursor,
            _ => Client::ClaudeCode,
        };
        let here = std::env::current_dir()?;
        let of_project = here.to_str().and_then(|here| file.get("projects")?.get(here)?.get("mcpServers"));
        let workspace = match of_project {
            Some(_) => &here,
            None if in_folder(".cursor") || in_folder(".vscode") => folder.parent().unwrap_or(folder),
            None => folder,
        };
        let mut all = Object::new();
        for section in [file.get("mcpServers"), for_vs_code, of_project].into_iter().flatten() {
            all.extend(section.as_object().cloned().context("its servers must be an object, by name")?);
        }
        ensure!(!all.is_empty(), "it lists no server under `mcpServers` or `servers`");
        let mut entries: Vec<Entry> = Vec::new();
        for (key, written) in all {
            let plain: String =
                key.chars().take(64).map(|c| if is_plain(&format!("a{c}")) { c } else { '-' }).collect();
            let plain = if is_plain(&plain) { plain } else { format!("server{plain}") };
            let mut names =
                (1..).map(|number| if number == 1 { plain.clone() } else { format!("{plain}-{number}") });
            let name = names.find(|name| entries.iter().all(|entry| entry.name != *name)).unwrap_or_default();
            entries.push(
                Entry::new(&key, name, written, workspace)
                    .with_context(|| format!("in the server `{key}`"))?,
            );
        }
        let has_servers = |project: &Value| {
            project.get("mcpServers").and_then(Value::as_object).is_some_and(|all| !all.is_empty())
        };
        let projects = file.get("projects").and_then(Value::as_object).into_iter().flatten();
        let elsewhere =
            projects.filter(|(folder, project)| Path::new(folder) != here && has_servers(project));
        Ok(Self { path, client, entries, elsewhere: elsewhere.map(|(folder, _)| folder.clone()).collect() })
    }
}

impl Entry {
    fn new(key: &str, name: String, written: Value, workspace: &Path) -> Result<Self> {
        let Value::Object(written) = written else { bail!("an entry must be an object") };
        // The parser's own message would quote the value, which may be a secret.
        let known = Known::deserialize(&written)
            .ok()
            .context("`command`, `args`, `env`, `url` or `headers` has the wrong type")?;
        let first_argument = known.args.iter().flatten().next();
        let is_sayso = |command: &String| Path::new(command).file_stem().is_some_and(|stem| stem == "sayso");
        let left_out = match &known {
            Known { disabled: true, .. } => Some("it is disabled"),
            Known { transport: Some(other), .. } if ["sse", "ws"].contains(&&**other) => {
                Some("the gateway speaks only stdio and Streamable HTTP")
            }
            Known { command: Some(command), .. }
                if is_sayso(command) && first_argument.is_some_and(|first| first == "gateway") =>
            {
                Some("it is behind a gateway already, whose rules are not in this policy")
            }
            Known { command: None, url: None, .. } => bail!("it has neither `command` nor `url`"),
            _ => None,
        };
        let expand = |text: &str| sayso_gateway::expand(text, |name| variable(name, workspace));
        let mut env = BTreeMap::new();
        if let Some(file) = known.env_file.as_deref().filter(|_| left_out.is_none()) {
            let file = workspace.join(expand(file).map_err(anyhow::Error::msg)?);
            let lines = read_text(&file)
                .with_context(|| format!("cannot read its `envFile`, `{}`", file.display()))?;
            env.extend(lines.lines().filter_map(assignment));
        }
        // Most servers list their tools without a working credential.
        let given = known.env.iter().flatten().filter(|(_, value)| !value.is_null());
        env.extend(
            given
                .map(|(name, value)| (name.clone(), expand(&text(value)).unwrap_or_else(|_| "unset".into()))),
        );
        let target = (|| match (&known.command, &known.url) {
            (Some(command), _) => {
                let (cwd, command) =
                    (workspace.join(expand(known.cwd.as_deref().unwrap_or("."))?), expand(command)?);
                Ok(Target::Program(Program {
                    command: if command.contains('/') { cwd.join(command).into() } else { command.into() },
                    args: known
                        .args
                        .iter()
                        .flatten()
                        .map(|arg| expand(&text(arg)).map(Into::into))
                        .collect::<Result<_, _>>()?,
                    env: env.iter().map(|(name, value)| (name.into(), value.into())).collect(),
                    cwd: Some(cwd),
                    shares_stderr: false,
                }))
            }
            (None, url) => {
                let headers =
                    known.headers.iter().flatten().map(|(name, value)| Ok((name.clone(), expand(value)?)));
                Remote::new(
                    &expand(url.as_deref().unwrap_or_default())?,
                    headers.collect::<Result<Vec<_>, String>>()?,
                )
                .map(Target::Remote)
            }
        })();
        Ok(Self {
            key: key.into(),
            name,
            written,
            known,
            variables: env.into_keys().collect(),
            target,
            left_out,
        })
    }
}

/// In any of the clients' spellings. An `input:` is asked of the user by VS Code, and has no value here.
fn variable(name: &str, workspace: &Path) -> Option<String> {
    match name {
        "workspaceFolder" => workspace.to_str().map(Into::into),
        "workspaceFolderBasename" => workspace.file_name()?.to_str().map(Into::into),
        "userHome" => std::env::home_dir()?.to_str().map(Into::into),
        "pathSeparator" | "/" => Some(std::path::MAIN_SEPARATOR.into()),
        _ => std::env::var(name.strip_prefix("env:").unwrap_or(name)).ok(),
    }
}

fn assignment(line: &str) -> Option<(String, String)> {
    let (name, value) = line.trim().trim_start_matches("export ").split_once('=')?;
    is_plain(name.trim()).then(|| (name.trim().into(), value.trim().trim_matches(['"', '\'']).into()))
}
