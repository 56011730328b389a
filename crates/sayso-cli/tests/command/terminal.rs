//! What an agent wrote never steers the terminal of the person who reads it.

use std::fs::File;
use std::process::Stdio;

use serde_json::{Value, json};

use crate::shop::{POLICY, question};
use crate::support::{Process, Run, SAYSO, Server};

/// Clears the screen, forges a line, and then reverses, hides and breaks text in other ways.
const HOSTILE: &str = "x\u{1b}[2J\r\nFORGED\u{8}\u{9b}\u{202e}\u{200b}\u{2028}\u{85}\u{e0041}";

#[track_caller]
fn assert_harmless(printed: &str) {
    assert!(printed.contains("FORGED"), "it is not shown at all:\n{printed}");
    let raw = |c: char| c != '\n' && !c.is_ascii_graphic() && HOSTILE.contains(c);
    assert!(!printed.contains(raw) && !printed.contains("\nFORGED"), "{printed:?}");
}

#[test]
fn escapes_and_newlines_are_shown_and_not_obeyed() {
    let server = Server::start(POLICY);
    let bot = server.caller("agent:bot");
    let object = json!({HOSTILE: HOSTILE});
    let request = json!({
        "action": "refund", "resource": {"type": "customer", "id": HOSTILE, "properties": object},
        "effects": [HOSTILE], "input": object, "context": object, "authorizationDetails": [{"type": HOSTILE}],
    });
    let (_waiting, ran) = (bot.ask(&request), bot.ask(&request));
    server.admin().step(&ran, "approve").ok();
    let lease = bot.lease(&ran);
    bot.post(&format!("/api/v1/leases/{lease}/consume"), &json!({"executor": HOSTILE})).ok();
    bot.report(&lease, &json!({"status": "failed", "error": HOSTILE})).ok();
    bot.ask(&json!({"action": HOSTILE, "resource": {"type": HOSTILE, "id": "1"}, "effects": []}));
    bot.post("/access/v1/evaluation", &question("agent:bot", HOSTILE, &format!("{HOSTILE}:{HOSTILE}"))).ok();

    for line in ["approvals", "actions", &format!("actions show {ran}"), "audit"] {
        assert_harmless(&server.sayso(line).exits(0).out);
        assert_harmless(&server.sayso(line).arg("--json").exits(0).out);
    }
    let shown: Value = server.sayso(&format!("actions show {ran} --json")).exits(0).json();
    assert_eq!(shown["action"]["input"], object, "escaped JSON must still be the same JSON");
    // Someone pastes what the agent asked for, to learn why it was denied.
    assert_harmless(&server.sayso("check --explain agent:bot").args([HOSTILE, "customer:c1"]).exits(1).out);
}

#[test]
fn so_are_those_in_grants_kills_and_replays() {
    let policy = POLICY.replace("delegate.on_behalf", "delegate.agents");
    let server = Server::start(&policy);
    let (bot, names) = (server.caller("agent:bot"), json!([HOSTILE]));
    let bounds = json!({"scopes": names, "effects": names, "resourceTypes": names, "resourceIds": names});
    bot.delegate("other", bounds).ok();
    bot.ask(&json!({"action": "read", "resource": {"type": "customer", "id": HOSTILE}, "effects": []}));
    server.home.write("next.yaml", &policy.replace("action: delete", "action: read"));
    server.sayso("agents kill other --reason").arg(HOSTILE).exits(0);

    for line in ["delegations", "agents", "agents inventory other", "apply next.yaml --dry-run"] {
        assert_harmless(&server.sayso(line).exits(0).out);
        assert_harmless(&server.sayso(line).arg("--json").exits(0).out);
    }
}

#[test]
fn a_closed_pipe_is_no_error_and_changes_no_answer() {
    let server = Server::start(POLICY);
    for (line, code) in [
        ("export", 0),
        ("audit --json", 0),
        ("audit export", 0),
        ("schema", 0),
        ("completions bash", 0),
        ("--help", 0),
        ("check agent:bot delete customer:c1", 1),
        ("check agent:bot close customer:c1 --explain", 3),
    ] {
        let (_, closed) = std::io::pipe().unwrap();
        let errors = File::create(server.home.path("errors")).unwrap();
        let found = Process(server.sayso(line).stdout(closed).stderr(errors).spawn().unwrap()).wait();
        assert_eq!((found, server.home.read("errors")), (Some(code), String::new()), "{line}");
    }
}

/// All that a terminal gets from a shell's line, in which `$SAYSO` is the command.
fn in_a_terminal(server: &Server, line: &str) -> String {
    let mut script = server.home.program("script");
    let flags = if cfg!(target_os = "linux") {
        vec!["-qec", line, "/dev/null"]
    } else {
        vec!["-q", "/dev/null", "sh", "-c", line]
    };
    script.args(flags).env("SAYSO", SAYSO).env("TERM", "xterm");
    script.env("SAYSO_URL", &server.url).env("SAYSO_TOKEN", server.admin().token()).exits(0).out
}

#[test]
fn progress_is_drawn_only_in_a_terminal() {
    let server = Server::start(POLICY);
    for (line, doing) in [
        ("apply sayso.yaml", "Applying"),
        ("export", "Exporting"),
        ("audit export", "Exporting"),
        ("audit verify", "Verifying"),
        ("audit verify --data data", "Verifying"),
        ("backup NAME.backup --data data", "Backing up"),
        ("restore NAME.backup --data NAME", "Restoring"),
    ] {
        let drawn = in_a_terminal(&server, &format!(r#""$SAYSO" {} > out"#, line.replace("NAME", "first")));
        assert!(drawn.contains(doing) && drawn.ends_with("\u{1b}[2K"), "{line}: {drawn:?}");
        assert!(!server.home.read("out").contains(doing), "{line}");
        assert_eq!(
            server.sayso(&line.replace("NAME", "second")).env("TERM", "xterm").exits(0).err,
            "",
            "{line}"
        );
    }
    assert!(!in_a_terminal(&server, r#""$SAYSO" audit export"#).contains("Exporting"));
}

#[test]
fn no_color_turns_colour_off() {
    let server = Server::start(POLICY);
    for line in [r#""$SAYSO" --help"#, r#""$SAYSO" aply || true"#] {
        assert!(in_a_terminal(&server, line).contains('\u{1b}'), "{line}");
        assert!(!in_a_terminal(&server, &format!("NO_COLOR=1 {line}")).contains('\u{1b}'), "{line}");
    }
}

#[test]
fn a_server_outlives_the_reader_of_its_log() {
    let server = Server::start(POLICY);
    let (_, closed) = std::io::pipe().unwrap();
    let mut serve = server.home.serve("--policy sayso.yaml --data second --log debug");
    let mut second = Process(serve.stdout(Stdio::piped()).stderr(closed).spawn().unwrap());
    let line: Value = serde_json::from_str(&second.first_line()).unwrap();
    let variables = [("SAYSO_URL", "url"), ("SAYSO_TOKEN", "adminToken")];
    let variables = variables.map(|(name, key)| (name, line[key].as_str().unwrap()));
    server.home.sayso("check agent:bot read customer:c1").envs(variables).exits(0);
}
