//! The client's entries, each put behind a gateway. The servers' credentials stay in the client's file.

use std::path::Path;

use sayso::policy::json::Object;
use serde_json::{Value, json};

use super::config::{Client, Config, Entry, text};

const TOKEN: &str = "SAYSO_AGENT_TOKEN";
/// In place of a secret, which a terminal's history should not get.
const AS_BEFORE: &str = "<as in your file>";

pub(super) struct Snippet {
    pub(super) json: Value,
    pub(super) instructions: String,
}

impl Snippet {
    pub(super) fn new(config: &Config, program: &Path) -> Self {
        let token = match config.client {
            Client::ClaudeCode => format!("${{{TOKEN}}}"),
            Client::Cursor | Client::VsCode => format!("${{env:{TOKEN}}}"),
            Client::ClaudeDesktop => "<the agent's token>".into(),
        };
        let guarded = config.entries.iter().filter(|entry| entry.left_out.is_none());
        let entries: Object =
            guarded.map(|entry| (entry.key.clone(), behind_gateway(entry, program, &token))).collect();
        let json = json!({if config.client == Client::VsCode { "servers" } else { "mcpServers" }: entries});
        let mut instructions =
            format!("Put these in place of the same entries in {}", super::quoted(&config.path));
        instructions += &match config.client {
            Client::ClaudeDesktop => ", with the agent's token, and restart the client.".into(),
            _ => format!(", and start the client with the agent's token as {TOKEN}."),
        };
        if json.to_string().contains(AS_BEFORE) {
            instructions += &format!("\n     Where it says {AS_BEFORE}, keep the value that you have.");
        }
        Self { json, instructions }
    }
}

fn behind_gateway(entry: &Entry, program: &Path, token: &str) -> Value {
    let (mut written, known) = (entry.written.clone(), &entry.known);
    let given = written
        .get("env")
        .and_then(Value::as_object)
        .into_iter()
        .flatten()
        .filter(|(_, value)| !value.is_null());
    let mut env: Object =
        given.map(|(name, value)| (name.clone(), masked(name, &text(value)).into())).collect();
    let mut args: Vec<String> = ["gateway", "--server", &entry.name].map(Into::into).into();
    if let Some(command) = &known.command {
        let passed = entry.variables.iter().filter(|name| !name.starts_with("SAYSO_"));
        args.extend(passed.flat_map(|name| ["--env".into(), name.clone()]));
        args.extend(["--".into(), command.clone()]);
        let mut before = String::new();
        for arg in known.args.iter().flatten().map(text) {
            args.push(match arg.split_once('=').filter(|(name, _)| !name.contains('/')) {
                Some((name, value)) => format!("{name}={}", masked(name, value)),
                None => {
                    masked(if before.starts_with('-') && !before.contains('=') { &before } else { "" }, &arg)
                }
            });
            before = arg;
        }
    } else {
        args.extend(["--url".into(), masked("", known.url.as_deref().unwrap_or_default())]);
        for (name, value) in known.headers.iter().flatten() {
            let variable =
                format!("HEADER_{}", name.to_uppercase().replace(|c: char| !c.is_ascii_alphanumeric(), "_"));
            args.extend(["--header-from".into(), format!("{name}={variable}")]);
            env.insert(variable, masked(name, value).into());
        }
    }
    env.insert("SAYSO_TOKEN".into(), token.into());
    env.extend(crate::remote::variable("SAYSO_URL").map(|url| ("SAYSO_URL".into(), url.into())));
    written.retain(|key, _| !["url", "headers", "auth", "oauth"].contains(&key.as_str()));
    written.get_mut("type").into_iter().for_each(|transport| *transport = "stdio".into());
    written.extend([
        ("command".into(), program.to_string_lossy().into()),
        ("args".into(), args.into()),
        ("env".into(), env.into()),
    ]);
    written.into()
}

/// A value as it may be printed. One that names a variable holds no secret itself.
fn masked(name: &str, value: &str) -> String {
    let tells_of_secret = |text: &str| {
        let words = ["auth", "bearer", "cookie", "credential", "key", "pass", "secret", "token"];
        words.iter().any(|word| text.to_lowercase().contains(word)) || text.to_lowercase().ends_with("pat")
    };
    let in_url = value.split_once("://").is_some_and(|(_, rest)| rest.contains(['@', '?']));
    let is_header = value.split_once(": ").is_some_and(|(name, _)| tells_of_secret(name));
    let is_secret =
        (tells_of_secret(name) || in_url || is_header) && !value.contains("${") && !value.is_empty();
    if is_secret { AS_BEFORE } else { value }.into()
}
