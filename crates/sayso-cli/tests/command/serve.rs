//! `sayso serve`: its address, its data folder, its first token and its policy file.

use std::fs::{self, File};

use sayso_server::Config;
use serde_json::json;

use crate::shop::{POLICY, TUPLES};
use crate::support::{Home, Process, Run, Server, eventually, text};

const CHOSEN: &str = "a-token-that-the-operator-chose";

#[test]
fn plain_http_off_loopback_takes_a_declared_https_url() {
    let home = Home::new();
    for line in ["0.0.0.0:0", "[::]:0", "0.0.0.0:0 --public-url http://sayso.invalid"] {
        let refused = home.sayso(&format!("serve --data data --listen {line}")).exits(2);
        refused.complains("in the clear").complains("--tls-cert").complains("--public-url https://");
    }
    assert!(!home.path("data").exists());
    // Only checked, since a test opens no port to the network.
    let public_url = Some("https://sayso.invalid".into());
    Config { listen: "0.0.0.0:0".parse().unwrap(), public_url, tls: None }.check().unwrap();

    let server = Server::spawn(&home, &mut home.serve("--data data --public-url https://sayso.invalid/"));
    let metadata = server.anonymous().get("/.well-known/authzen-configuration").ok();
    assert_eq!(metadata["policy_decision_point"], "https://sayso.invalid");
    assert_eq!(metadata["search_action_endpoint"], "https://sayso.invalid/access/v1/search/action");
}

#[test]
fn a_start_that_cannot_work_says_why_and_spends_no_token() {
    let running = Server::start(POLICY);
    let home = &running.home;
    home.write("broken.yaml", "agents: []\nlimit: []\n");
    for (line, cause) in [
        ("--data data", "`data` is in use by another sayso"),
        ("--data sayso.yaml", "cannot use the data folder"),
        ("--data new --policy broken.yaml", "broken.yaml:2"),
        ("--data new --policy missing.yaml", "missing.yaml"),
        ("--data new --public-url sayso.invalid", "public URL"),
        ("--data new --tls-cert sayso.yaml --tls-key sayso.yaml", "no PEM certificate"),
    ] {
        assert!(text(&home.serve(line).exits(2).complains(cause).json()["message"]).contains(cause));
    }
    let taken = running.url.strip_prefix("http://").unwrap();
    home.sayso(&format!("serve --data new --listen {taken}")).exits(2).complains("cannot listen");
    assert!(Server::spawn(home, &mut home.serve("--data new")).admin_token.is_some());
    assert!(running.admin().allows("agent:bot", "read", "customer:c1"));
}

#[test]
fn the_default_data_folder_is_not_shared_by_accident() {
    let home = Home::with_policy(POLICY);
    home.write("second.yaml", "agents: [{id: bot}]");
    let serve = |line| Server::spawn(&home, home.serve(line).env("SAYSO_ADMIN_TOKEN", CHOSEN));
    let may_read = |server: Server| server.bearing(CHOSEN).allows("agent:bot", "read", "customer:c1");
    assert!(may_read(serve("--policy sayso.yaml")));
    assert!(home.path("state/sayso").is_dir());

    home.serve("--policy second.yaml")
        .exits(2)
        .complains("sayso.yaml")
        .complains("--data")
        .complains("--replace");
    assert!(may_read(serve("")) && may_read(serve("--policy ./sayso.yaml")));
    assert!(!may_read(serve("--policy second.yaml --replace")));
    home.serve("--policy sayso.yaml").exits(2).complains("second.yaml");
}

#[test]
fn the_admins_token_is_shown_once() {
    let home = Home::new();
    let start = || {
        let mut serve = home.sayso("serve --listen 127.0.0.1:0 --data data");
        let _running = Process(serve.stdout(File::create(home.path("out")).unwrap()).spawn().unwrap());
        eventually("it listens", || home.read("out").contains("listening on http://127.0.0.1:"));
        home.read("out")
    };
    let first = start();
    let token = first.split_whitespace().find_map(|word| word.strip_prefix("SAYSO_TOKEN=")).unwrap();
    assert!(!start().contains("TOKEN"));
    let server = Server::spawn(&home, &mut home.serve("--data data"));
    assert_eq!(server.admin_token, None);
    server.bearing(token).get("/api/v1/tokens").ok();
}

#[test]
fn a_chosen_admin_token_counts_at_the_first_start_alone() {
    let home = Home::new();
    let serve = |token| Server::spawn(&home, home.serve("--data data").env("SAYSO_ADMIN_TOKEN", token));
    let mut exposed = home.serve("--data data --public-url https://sayso.invalid");
    exposed.env("SAYSO_ADMIN_TOKEN", "admin").exits(2).complains("could be guessed");

    let server = serve(CHOSEN);
    assert!(server.admin_token.is_none() && !server.log().contains("SAYSO_ADMIN_TOKEN"));
    let own = server.bearing(CHOSEN).get("/api/v1/tokens").ok();
    server.bearing(CHOSEN).send(&format!("DELETE /api/v1/tokens/{}", text(&own["data"][0]["id"])), "").ok();
    drop(server);
    for token in [CHOSEN, "another"] {
        let server = serve(token);
        server.bearing(token).get("/api/v1/whoami").refused(401, "invalid_token");
        assert!(server.log().contains("SAYSO_ADMIN_TOKEN opens nothing") && !server.log().contains(token));
    }
}

#[test]
fn edits_are_applied_and_a_broken_one_leaves_the_old_rules() {
    const FILE: &str = "tuple_file: tuples.txt\n";
    let home = Home::with_policy(FILE);
    home.write("tuples.txt", "doc:a#read@user:omar\n");
    let server = Server::spawn(&home, &mut home.serve("--policy sayso.yaml --data data"));
    let admin = server.admin();
    admin.post(TUPLES, &json!({"write": ["doc:api#read@user:omar"]})).ok();
    let readable = || ["a", "b", "api"].map(|id| admin.allows("user:omar", "read", &format!("doc:{id}")));
    assert_eq!(readable(), [true, false, true]);

    home.write("tuples.txt", "doc:b#read@user:omar\n");
    eventually("the tuple file is applied", || readable() == [false, true, true]);
    // As an editor saves: a new file, moved over the old.
    home.write("saved", &format!("{FILE}policies: [{{name: shut, effect: deny, resource: api}}]\n"));
    fs::rename(home.path("saved"), home.path("sayso.yaml")).unwrap();
    eventually("the policy file is applied", || readable() == [false, true, false]);

    let refused = |cause: &str| {
        eventually(cause, || server.log().contains(cause));
        assert_eq!(readable(), [false, true, false]);
    };
    home.write("tuples.txt", "doc:a#read@user:omar\nnonsense\n");
    refused("tuples.txt:2");
    home.write("sayso.yaml", "polices: []\n");
    refused("`polices`");
    home.write("sayso.yaml", "");
    refused("now empty");
    home.write("sayso.yaml", "tuple_file: later.txt\n");
    refused("later.txt");
    home.write("later.txt", "doc:a#read@user:omar\n");
    eventually("the mended files are applied", || readable() == [true, false, true]);
}
