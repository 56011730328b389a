//! The support agent example, run as its readers run it.

use crate::support::{Home, Run, SAYSO, Server};

const EXAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/support-agent");

fn walkthrough(home: &Home) -> std::process::Command {
    let mut script = home.program(format!("{EXAMPLE}/walkthrough.sh"));
    script.env("SAYSO", SAYSO).env("TMPDIR", home.path(""));
    script
}

#[test]
fn its_own_tests_pass() {
    let printed = Home::new().sayso("test").arg(format!("{EXAMPLE}/sayso.yaml")).exits(0).says("0 failed");
    assert_eq!(printed.err, "");
}

#[test]
fn with_a_server_of_its_own() {
    walkthrough(&Home::new()).exits(0).says("kill -9").says("the receipt: rcpt_");
}

#[test]
fn twice_against_a_running_server() {
    let server = Server::start(&std::fs::read_to_string(format!("{EXAMPLE}/sayso.yaml")).unwrap());
    for _ in 0..2 {
        let mut script = walkthrough(&server.home);
        script.env("SAYSO_URL", &server.url).env("SAYSO_TOKEN", server.admin().token());
        assert!(!script.exits(0).says("the receipt: rcpt_").out.contains("kill -9"));
    }
}
