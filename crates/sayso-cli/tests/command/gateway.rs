//! The official Rust MCP client through the gateway. The gateway's other tests are in `tests/mcp`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use rmcp::model::{CallToolRequestParams, ProtocolVersion};
use rmcp::service::{ClientLifecycleMode, ClientServiceExt, RoleClient, RunningService};
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::transport::{StreamableHttpClientTransport, TokioChildProcess};
use serde_json::{Value, json};
use tokio::runtime::Runtime;

use crate::support::{Home, Run, Server, text};

fn checkout(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(path)
}

/// The folder that a manifest of `tests/mcp` is installed in.
fn installed(manifest: &str) -> String {
    let manifest = checkout("tests/mcp").join(manifest);
    let done = Command::new(checkout("scripts/packages")).arg(manifest).output().unwrap();
    assert!(done.status.success(), "{}", String::from_utf8_lossy(&done.stderr));
    String::from_utf8(done.stdout).unwrap().trim().into()
}

fn official(name: &str, argument: &str) -> Vec<String> {
    let packages = installed("package.json");
    let program = format!("{packages}/node_modules/@modelcontextprotocol/server-{name}/dist/index.js");
    vec!["node".into(), program, argument.into()]
}

fn modern() -> Vec<String> {
    let script = checkout("tests/mcp/servers/notes.py").display().to_string();
    vec![format!("{}/bin/python", installed("requirements.txt")), script]
}

#[derive(Clone, Copy)]
enum Place {
    Local,
    Hosted,
    Bridge,
}

struct Guarded {
    client: RunningService<RoleClient, ()>,
    runtime: Runtime,
    server: Server,
}

impl Guarded {
    /// The agent may call the first tool when `allowed` holds, and the second then with an approval.
    fn connect(place: Place, command: &[String], [read, write]: [&str; 2], allowed: &str) -> Self {
        let rules = json!({
            "agents": [{"id": "bot"}],
            "servers": {"it": {"command": command[0], "args": command[1..], "hold": 0}},
            "policies": [
                {"name": "ours", "effect": "allow", "resource": [format!("it/{read}"), format!("it/{write}")], "when": allowed},
                {"name": "writes", "effect": "require_approval", "resource": format!("it/{write}")},
            ],
        });
        let (server, runtime) = (Server::start(&rules.to_string()), Runtime::new().unwrap());
        let agent = server.caller("agent:bot");
        let preferred_versions = vec![ProtocolVersion::V_2026_07_28];
        let mode = ClientLifecycleMode::Auto { preferred_versions, legacy_version: None };
        let mut gateway = server.sayso_as(&agent, "gateway --server it");
        if matches!(place, Place::Local) {
            gateway.arg("--").args(command);
        }
        let client = runtime.block_on(async {
            if matches!(place, Place::Hosted) {
                let config = StreamableHttpClientTransportConfig::with_uri(format!("{}/mcp/it", server.url));
                let http = reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
                let transport =
                    StreamableHttpClientTransport::with_client(http, config.auth_header(agent.token()));
                ().serve_with_lifecycle(transport, mode).await
            } else {
                let transport = TokioChildProcess::new(tokio::process::Command::from(gateway)).unwrap();
                ().serve_with_lifecycle(transport, mode).await
            }
        });
        let guarded = Self { client: client.unwrap(), runtime, server };
        let tools = guarded.runtime.block_on(guarded.client.list_all_tools()).unwrap();
        assert_eq!(tools.iter().map(|tool| &*tool.name).collect::<Vec<_>>(), [read, write]);
        guarded
    }

    fn version(&self) -> String {
        self.client.peer_info().unwrap().protocol_version.to_string()
    }

    fn call(&self, tool: &'static str, arguments: &Value) -> Value {
        let call = CallToolRequestParams::new(tool).with_arguments(arguments.as_object().unwrap().clone());
        json!(self.runtime.block_on(self.client.call_tool(call)).unwrap())
    }

    #[track_caller]
    fn said(&self, tool: &'static str, arguments: &Value) -> String {
        text(&self.call(tool, arguments)["content"][0]["text"]).into()
    }

    /// Asserts that the gateway answers with this status, and gives the action's id.
    #[track_caller]
    fn refused(&self, tool: &'static str, arguments: &Value, status: &str) -> String {
        let result = self.call(tool, arguments);
        let refusal = &result["_meta"]["sayso/refusal"];
        assert!(result["isError"] == true && refusal["status"] == status, "{result}");
        text(&refusal["actionId"]).into()
    }

    fn approve(&self, action: &str) {
        self.server.sayso(&format!("approvals approve {action}")).exits(0);
    }

    fn close(self) {
        self.runtime.block_on(self.client.cancel()).unwrap();
    }
}

fn guards_files(place: Place, version: &str, command: impl FnOnce(&str) -> Vec<String>) {
    let home = Home::new();
    let root = home.path("").canonicalize().unwrap().display().to_string();
    fs::create_dir(home.path("notes")).unwrap();
    home.write("notes/old", "a note");
    home.write("key", "a secret");
    let allowed = format!("path_within(input.path, '{root}/notes')");
    let guarded = Guarded::connect(place, &command(&root), ["read_text_file", "write_file"], &allowed);
    assert_eq!(guarded.version(), version);

    assert_eq!(guarded.said("read_text_file", &json!({"path": format!("{root}/notes/old")})), "a note");
    for path in ["key", "notes/../key"] {
        guarded.refused("read_text_file", &json!({"path": format!("{root}/{path}")}), "denied");
    }
    let write = json!({"path": format!("{root}/notes/new"), "content": "once"});
    guarded.approve(&guarded.refused("write_file", &write, "pending"));
    assert!(!home.path("notes/new").exists());
    assert!(guarded.said("write_file", &write).starts_with("Successfully wrote"));
    assert_eq!(home.read("notes/new"), "once");
    home.write("notes/new", "edited");
    guarded.refused("write_file", &write, "pending");
    assert_eq!(home.read("notes/new"), "edited");
    guarded.close();
}

#[test]
fn rmcp_reads_and_writes_through_the_filesystem_server_beside_it() {
    guards_files(Place::Local, "2025-11-25", |root| official("filesystem", root));
}

#[test]
fn rmcp_reads_and_writes_through_a_hosted_filesystem_server() {
    guards_files(Place::Hosted, "2025-11-25", |root| official("filesystem", root));
}

#[test]
fn rmcp_reads_and_writes_through_a_hosted_modern_server() {
    guards_files(Place::Hosted, "2026-07-28", |_| modern());
}

#[test]
fn rmcp_reaches_the_everything_server_over_the_bridge() {
    const TOGGLE: &str = "toggle-simulated-logging";
    let allowed = "!has(input.message) || path_within(input.message, '/notes')";
    let guarded =
        Guarded::connect(Place::Bridge, &official("everything", "stdio"), ["echo", TOGGLE], allowed);
    assert_eq!(guarded.said("echo", &json!({"message": "/notes/a"})), "Echo: /notes/a");
    guarded.refused("echo", &json!({"message": "/notes/../a"}), "denied");
    // It turns something on and off, so its answers count its runs.
    for answer in ["Started", "Stopped"] {
        guarded.approve(&guarded.refused(TOGGLE, &json!({}), "pending"));
        assert!(guarded.said(TOGGLE, &json!({})).starts_with(answer));
    }
    guarded.close();
}
