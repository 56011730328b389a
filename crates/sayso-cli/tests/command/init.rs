//! `sayso init`, on the files that clients really have.

use serde_json::{Value, json};

use crate::support::{Home, Run, SAYSO};

const SECRET: &str = "canary-5d41402a";

/// A server that answers `initialize` and lists the tools in `tools.json`, if it is given its key.
const SERVER: &str = r#"[ -n "$API_KEY" ] || exit 3
read -r _; echo '{"jsonrpc":"2.0","id":1,"result":{"protocolVersion":"2025-11-25","capabilities":{"tools":{}}}}'
read -r _; read -r _; printf '{"jsonrpc":"2.0","id":2,"result":{"tools":%s}}\n' "$(cat tools.json)"
read -r _"#;

fn home() -> Home {
    let home = Home::new();
    let hinted = |name: &str, hint: bool| json!({"name": name, "annotations": {"readOnlyHint": hint}});
    let tools = json!([
        {"name": "readFile"},
        {"name": "write_file"},
        {"name": "move_file", "inputSchema": {"properties": {"source": {}}}},
        {"name": "get_or_create"},
        {"name": "no"},
        hinted("tree", true),
        hinted("delete_all", true),
        hinted("list_orders", false),
        hinted("x: {effects: [read]} #", true),
    ]);
    home.write("tools.json", &tools.to_string());
    home.write("server.sh", SERVER);
    home
}

fn entry() -> Value {
    json!({"command": "sh", "args": ["server.sh", "--token", SECRET, format!("postgres://u:{SECRET}@db/x")], "env": {"API_KEY": SECRET}})
}

fn decides(home: &Home, tool: &str, input: &Value, code: i32) {
    let resource = format!("mcp_tool:files/{tool}");
    home.sayso("check --policy sayso.yaml agent:assistant invoke")
        .args([&resource, "--input", &input.to_string()])
        .exits(code);
}

#[test]
fn what_looks_read_only_is_allowed_and_all_else_asks() {
    let home = home();
    home.write(".mcp.json", &json!({"mcpServers": {"files": entry()}}).to_string());
    home.sayso("init --from .mcp.json").exits(0).complains("files: 2 of 9 tools");
    assert_eq!(home.sayso("test sayso.yaml").exits(0).says("0 failed").err, "");
    for tool in ["readFile", "tree"] {
        decides(&home, tool, &json!({"path": "notes.txt"}), 0);
    }
    for tool in ["write_file", "move_file", "get_or_create", "no", "delete_all", "list_orders", "x", "later"]
    {
        decides(&home, tool, &json!({"path": "notes.txt"}), 3);
    }
}

#[test]
fn no_tool_reaches_the_policy_the_data_or_the_clients_file() {
    let home = home();
    home.write(".mcp.json", &json!({"mcpServers": {"files": entry()}}).to_string());
    home.sayso("init --from .mcp.json").exits(0);
    let whole = |name: &str| home.path(name).display().to_string();
    for path in [
        whole("sayso.yaml"),
        whole("a/../Sayso.yaml"),
        "./sayso.yaml".into(),
        whole("state/sayso/db"),
        "~/state/sayso".into(),
        ".mcp.json".into(),
    ] {
        decides(&home, "readFile", &json!({"paths": [path]}), 1);
        decides(&home, "write_file", &json!({"path": path}), 1);
    }
    decides(&home, "move_file", &json!({"source": whole("state")}), 1);
    decides(&home, "readFile", &json!({"path": whole("")}), 0);
}

#[test]
fn no_secret_is_copied_and_nothing_is_overwritten() {
    let home = home();
    let remote = json!({"type": "http", "url": "${NOT_SET}", "headers": {"Authorization": format!("Bearer {SECRET}")}});
    let config =
        json!({"mcpServers": {"files": entry(), "my: api": remote, "old": {"type": "sse", "url": "x"}}})
            .to_string();
    home.write(".mcp.json", &config);
    let printed = home
        .sayso("init --from .mcp.json")
        .exits(0)
        .complains("old: NOT guarded")
        .complains("`NOT_SET` is not set");
    let policy = home.read("sayso.yaml");
    assert!([&policy, &printed.out, &printed.err].iter().all(|text| !text.contains(SECRET)));
    let servers = &printed.json()["mcpServers"];
    let kept = "<as in your file>";
    assert_eq!(servers["files"]["command"], SAYSO);
    assert_eq!(
        servers["files"]["args"],
        json!([
            "gateway",
            "--server",
            "files",
            "--env",
            "API_KEY",
            "--",
            "sh",
            "server.sh",
            "--token",
            kept,
            kept
        ])
    );
    assert_eq!(
        servers["my: api"]["args"],
        json!([
            "gateway",
            "--server",
            "my--api",
            "--url",
            "${NOT_SET}",
            "--header-from",
            "Authorization=HEADER_AUTHORIZATION"
        ])
    );
    assert_eq!(servers["my: api"]["type"], "stdio");

    home.sayso("init --from .mcp.json").exits(2).complains("exists");
    assert_eq!((home.read("sayso.yaml"), home.read(".mcp.json")), (policy, config));
}

#[test]
fn each_clients_file_is_read_as_its_editor_saves_it() {
    let entry = r#"{"type": "stdio", "command": "sh", "args": ["${workspaceFolder}/server.sh",], "env": {"API_KEY": "${input:key}", "PORT": 80}}"#;
    for (file, top, token) in [
        (".vscode/mcp.json", "servers", "${env:SAYSO_AGENT_TOKEN}"),
        (".cursor/mcp.json", "mcpServers", "${env:SAYSO_AGENT_TOKEN}"),
        ("claude_desktop_config.json", "mcpServers", "<the agent's token>"),
    ] {
        let home = home();
        std::fs::create_dir_all(home.path(file).parent().unwrap()).unwrap();
        home.write(
            file,
            &format!("\u{feff}// Ours\r\n{{\"{top}\": {{\r\n\"files\": {entry}, /* café */ }}}}\r\n"),
        );
        let made = home.sayso(&format!("init --json --from {file}")).exits(0).json();
        assert_eq!(made["servers"][0]["allowed"], json!(["readFile", "tree"]));
        let env = &made["snippet"][top]["files"]["env"];
        assert_eq!([&env["SAYSO_TOKEN"], &env["API_KEY"]], [token, "${input:key}"]);
    }
}

#[test]
fn a_file_that_cannot_be_used_is_named_and_nothing_is_written() {
    let home = home();
    for (text, cause) in
        [("{\n\"mcpServers\": {", "line 2"), ("{}", "no server"), (r#"{"mcpServers": {"a": {}}}"#, "neither")]
    {
        home.write(".mcp.json", text);
        home.sayso("init --from .mcp.json").exits(2).complains(".mcp.json").complains(cause);
        assert!(!home.path("sayso.yaml").exists());
    }
}

#[test]
fn with_no_client_it_writes_a_file_that_passes_its_test() {
    let home = Home::new();
    home.sayso("init --out rules/main.yaml").exits(0).complains("sayso serve --policy rules/main.yaml");
    home.sayso("test rules/main.yaml").exits(0).says("0 failed");
}

#[test]
fn every_example_passes_its_own_tests() {
    let examples = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples")).unwrap();
    let files: Vec<_> = examples.map(|folder| folder.unwrap().path().join("sayso.yaml")).collect();
    assert_eq!(Home::new().sayso("test").args(files).exits(0).says("0 failed").err, "");
}

#[test]
fn no_server_of_the_file_is_passed_over_in_silence() {
    let (home, servers) = (home(), json!({"files": entry()}));
    home.write("twice.json", &format!(r#"{{"mcpServers": {servers}, "mcpServers": {servers}}}"#));
    home.sayso("init --from twice.json").exits(2).complains("duplicate key `mcpServers`");
    home.write(
        "all.json",
        &json!({"mcpServers": servers, "projects": {"/other": {"mcpServers": servers}}}).to_string(),
    );
    home.sayso("init --from all.json").exits(0).complains("/other are NOT guarded");
}
