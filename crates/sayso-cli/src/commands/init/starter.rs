//! The text of a first policy file.
//!
//! Of the client's file it takes only the servers' names, so no secret can come along. Of a server's
//! answer it takes only the tools' names, and only plain ones, so a server cannot write rules.

use std::collections::BTreeSet;
use std::path::Path;

use serde_json::{Value, json};

const READS: [&str; 13] = [
    "count", "describe", "diff", "find", "get", "inspect", "list", "lookup", "read", "search", "show",
    "stat", "view",
];
/// Words of tools that could put another folder in the place of one.
const MOVES: [&str; 12] =
    ["copy", "cp", "delete", "extract", "link", "move", "mv", "remove", "rename", "rm", "rmdir", "symlink"];
const CHANGES: [&str; 52] = [
    "add", "append", "apply", "approve", "buy", "cancel", "charge", "clear", "close", "create", "deploy",
    "destroy", "drop", "edit", "eval", "exec", "execute", "grant", "insert", "install", "kill", "mark",
    "merge", "modify", "patch", "pay", "post", "publish", "purge", "push", "put", "refund", "replace",
    "reset", "restart", "revoke", "run", "save", "send", "set", "start", "stop", "submit", "toggle",
    "transfer", "trigger", "truncate", "update", "upload", "upsert", "wipe", "write",
];

/// Whether a name means the same in YAML, a tuple, a pattern, a URL and a shell.
pub(super) fn is_plain(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '_')
        && name.len() <= 128
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-.".contains(&byte))
}

pub(super) struct Listed {
    pub(super) name: String,
    pub(super) tools: Result<Vec<Value>, String>,
}

fn name(tool: &Value) -> &str {
    tool.get("name").and_then(Value::as_str).unwrap_or_default()
}

/// Of `getFile`, `get_file` or `get-file`.
fn words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    for (before, c) in [' '].into_iter().chain(name.chars()).zip(name.chars()) {
        spaced.extend((before.is_lowercase() && c.is_uppercase()).then_some(' '));
        spaced.push(if c.is_alphanumeric() { c.to_ascii_lowercase() } else { ' ' });
    }
    spaced.split_whitespace().map(Into::into).collect()
}

fn says(tool: &Value, any: &[&str]) -> bool {
    words(name(tool)).iter().any(|word| any.contains(&word.as_str()))
}

/// A server's hints only suggest, and a name that tells of a change outweighs them.
fn looks_read_only(tool: &Value) -> bool {
    let hint = |name: &str| tool.get("annotations")?.get(name)?.as_bool();
    let is_named_so = words(name(tool)).iter().take(2).any(|word| READS.contains(&word.as_str()));
    hint("readOnlyHint").unwrap_or(is_named_so)
        && hint("destructiveHint") != Some(true)
        && !says(tool, &CHANGES)
        && !says(tool, &MOVES)
}

fn moves_folders(tool: &Value) -> bool {
    let properties = tool.pointer("/inputSchema/properties").and_then(Value::as_object).into_iter().flatten();
    let is_path = |word: String| {
        ["path", "source", "src", "dest", "dst", "target", "dir", "file", "from"]
            .iter()
            .any(|start| word.starts_with(start))
    };
    says(tool, &MOVES) && properties.flat_map(|(key, _)| words(key)).any(is_path)
}

impl Listed {
    fn all(&self) -> impl Iterator<Item = &Value> {
        self.tools.iter().flatten().filter(|tool| is_plain(name(tool)))
    }

    /// The names of those that look read-only, and of the others.
    fn split(&self) -> (BTreeSet<&str>, BTreeSet<&str>) {
        let others: BTreeSet<_> = self.all().filter(|tool| !looks_read_only(tool)).map(name).collect();
        (self.all().map(name).filter(|tool| !others.contains(tool)).collect(), others)
    }

    pub(super) fn report(&self) -> String {
        let allowed = self.split().0.len();
        match &self.tools {
            Ok(all) => format!(
                "{}: {allowed} of {} tools look read-only and are allowed; the rest need approval",
                self.name,
                all.len()
            ),
            Err(cause) => format!(
                "{}: its tools could not be listed ({cause}), so every call of it needs approval",
                self.name
            ),
        }
    }

    pub(super) fn summary(&self) -> Value {
        let (allowed, others) = self.split();
        json!({"name": self.name, "allowed": allowed, "needApproval": others, "failure": self.tools.as_ref().err()})
    }
}

pub(super) struct Starter<'a> {
    pub(super) agent: &'a str,
    pub(super) servers: &'a [Listed],
    /// The policy file, and then the client's.
    pub(super) files: Vec<&'a Path>,
    pub(super) data: &'a Path,
}

/// A string in YAML and in CEL.
fn quote(text: &str) -> String {
    sayso::visible(&json!(text).to_string())
}

/// A plain name, in quotes if YAML would take it for something else.
fn key(name: &str) -> String {
    let is_word =
        ["true", "false", "null", "yes", "no", "on", "off", "y", "n"].contains(&&*name.to_lowercase());
    if is_word || name.starts_with(|c: char| c.is_ascii_digit()) { quote(name) } else { name.into() }
}

/// A path as it is given, and as it is with the links in it followed.
fn spellings(path: &Path) -> BTreeSet<String> {
    let real = path
        .ancestors()
        .find_map(|known| Some(known.canonicalize().ok()?.join(path.strip_prefix(known).ok()?)));
    [path]
        .into_iter()
        .chain(real.as_deref())
        .map(|path| path.to_string_lossy().trim_end_matches('/').to_owned())
        .collect()
}

/// A `when` that holds if the function does for any of the paths.
fn any_of(function: &str, paths: impl IntoIterator<Item = String>) -> String {
    let calls: Vec<_> =
        paths.into_iter().map(|path| format!("{function}(input, {})", quote(&path))).collect();
    format!("when: >-\n      {}", calls.join("\n      || "))
}

impl Starter<'_> {
    pub(super) fn text(&self) -> String {
        let (agent, tuples, servers, policies, tests) =
            (key(self.agent), self.tuples(), self.servers(), self.policies(), self.tests());
        format!(
            "# sayso's rules. The server applies this file whenever you save it, and `sayso test` runs the tests at its end.

agents:
  - id: {agent}

# The servers whose tools the agent may call. Nothing is allowed unless it is granted, so their
# resources and prompts are closed.
tuples:
{tuples}
# What each tool does. Those marked `read` run without approval. That is a guess from the tool's name
# and its server's own hints, so check it: a read can still hand your data to the model.
servers:
{servers}
policies:
  # Every other tool waits for a person, as does one that is not listed above.
  - name: changes-need-approval
    effect: require_approval
    resource_type: mcp_tool
    when: action.effects != [\"read\"]
    message: This tool may change something.

{policies}
tests:
{tests}"
        )
    }

    fn tuples(&self) -> String {
        let grant = |server: &str| format!("- mcp_server:{server}#invoke@agent:{}\n", self.agent);
        let all: String = self.servers.iter().map(|server| format!("  {}", grant(&server.name))).collect();
        if all.is_empty() { format!("  # {}", grant("files")) } else { all }
    }

    fn servers(&self) -> String {
        let entry = |server: &Listed| {
            let (reads, others) = server.split();
            let tools = reads
                .iter()
                .map(|tool| (tool, "read"))
                .chain(others.iter().map(|tool| (tool, sayso::mcp::UNKNOWN_EFFECT)));
            let tools: String = tools
                .map(|(tool, effect)| format!("      {}: {{effects: [{effect}]}}\n", key(tool)))
                .collect();
            format!(
                "  {}:\n    hold: 3s  # how long a call waits for you; about 30s suits a chat client\n    tools:\n{tools}",
                key(&server.name)
            )
        };
        let all: String = self.servers.iter().map(entry).collect();
        if all.is_empty() {
            "  # files:\n  #   tools:\n  #     read_text_file: {effects: [read]}\n".into()
        } else {
            all
        }
    }

    fn policies(&self) -> String {
        let whole: BTreeSet<_> = self.files.iter().flat_map(|file| spellings(file)).collect();
        // By name, so that no link to their folder leads to them.
        let names: BTreeSet<_> =
            whole.iter().filter_map(|file| Some(Path::new(file).file_name()?.to_str()?.to_owned())).collect();
        let when = any_of("mentions_path", names.into_iter().chain(spellings(self.data)));
        let mut text = format!(
            "  # An agent must not rewrite its own rules, sayso's data or its client's settings. No approval lifts this.
  # It reads arguments as paths; a tool that runs commands or code can get round it.
  - name: protect-sayso
    effect: deny
    resource_type: mcp_tool
    {when}
    message: sayso's own files are out of reach.\n"
        );
        let movers = self.servers.iter().flat_map(|server| {
            server
                .all()
                .filter(|tool| moves_folders(tool))
                .map(|tool| format!("{}/{}", server.name, name(tool)))
        });
        let movers: Vec<_> = movers.collect();
        if !movers.is_empty() {
            let (movers, when) = (
                movers.join(", "),
                any_of("mentions_folder_of", whole.into_iter().chain(spellings(self.data))),
            );
            text += &format!(
                "\n  # Nor swap a folder that holds them.
  - name: protect-saysos-folders
    effect: deny
    resource_type: mcp_tool
    resource: [{movers}]
    {when}
    message: That folder holds sayso's own files.\n"
            );
        }
        text
    }

    fn tests(&self) -> String {
        let case = |tool: &str, input: Option<&Path>, expect: &str| {
            let input = input
                .map(|path| format!(" input: {{path: {}}},", quote(&path.to_string_lossy())))
                .unwrap_or_default();
            format!(
                "      - {{subject: \"agent:{}\", action: invoke, resource: \"mcp_tool:{tool}\",{input} expect: {expect}}}\n",
                self.agent
            )
        };
        let test = |name: &str, cases: String| format!("  - name: {name}\n    decide:\n{cases}");
        let of_server = |server: &Listed| {
            let ((reads, others), id) = (server.split(), |tool: &str| format!("{}/{tool}", server.name));
            let writer = id(others
                .iter()
                .find(|tool| tool.contains("write"))
                .or(others.first())
                .unwrap_or(&"a_later_tool"));
            let data = self.data.join("any");
            let guarded = self
                .files
                .iter()
                .take(1)
                .copied()
                .chain([&*data])
                .map(|path| case(&writer, Some(path), "deny"));
            let read = reads.first().map(|tool| case(&id(tool), None, "allow"));
            let moved = server.all().find(|tool| moves_folders(tool));
            let moved = moved.map(|tool| case(&id(name(tool)), self.data.parent(), "deny"));
            test(
                &key(&server.name),
                read.into_iter().chain([case(&writer, None, "ask")]).chain(guarded).chain(moved).collect(),
            )
        };
        let closed = test("other servers are closed", case("not-granted/any_tool", None, "deny"));
        self.servers.iter().map(of_server).chain([closed]).collect()
    }
}
