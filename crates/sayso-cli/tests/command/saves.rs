//! A policy file that is caught in the middle of being saved, or whose save failed.

use std::fs::{self, File};
use std::io::Write;
use std::time::Duration;

use crate::support::{Home, Process, Run, Server, eventually, within};

const GRANTS: &str = "agents: [{id: bot}]\ntuples: ['permission:doc.*#grantee@agent:bot']\n";
const DENY: &str = "policies:\n  - {name: no-deletes, effect: deny, action: delete}\n";

fn may(server: &Server, action: &str) -> bool {
    server.admin().allows("agent:bot", action, "doc:1")
}

#[cfg(target_os = "linux")]
#[test]
fn a_file_is_not_applied_until_its_writer_closes_it() {
    let server = Server::start("agents: [{id: bot}]\n");
    let path = server.home.path("sayso.yaml");
    // Cut after its effect, this allows everything.
    let (half, rest) = ("agents: [{id: bot}]\npolicies:\n  - name: one\n    effect: allow\n", "    action: ");
    for (is_made_anew, action) in [(false, "read"), (true, "list")] {
        if is_made_anew {
            fs::rename(&path, server.home.path("sayso.yaml~")).unwrap();
        }
        let (mut file, warnings) = (File::create(&path).unwrap(), server.log().matches("still open").count());
        file.write_all(half.as_bytes()).unwrap();
        eventually("it waits", || server.log().matches("still open").count() > warnings);
        assert!(!within(Duration::from_secs(1), || may(&server, "delete")));
        writeln!(file, "{rest}{action}").unwrap();
        drop(file);
        eventually("the whole file is applied", || may(&server, action));
    }
}

#[test]
fn an_edit_that_drops_a_deny_waits_for_the_rest_of_the_file() {
    let server = Server::start(&format!("{GRANTS}{DENY}"));
    server.home.write("sayso.yaml", GRANTS);
    std::thread::sleep(Duration::from_millis(900));
    let mut file = File::options().append(true).open(server.home.path("sayso.yaml")).unwrap();
    writeln!(file, "{DENY}  - {{name: no-reads, effect: deny, action: read}}").unwrap();
    drop(file);
    eventually("the whole file is applied", || !may(&server, "read"));
    assert_eq!(server.audit().iter().filter(|entry| entry["eventType"] == "policy.applied").count(), 2);

    server.home.write("sayso.yaml", GRANTS);
    eventually("a deny that stays away is dropped", || may(&server, "delete"));
}

#[test]
fn a_blank_file_removes_nothing_by_any_door() {
    let mut server = Server::start(GRANTS);
    for blank in ["", "\u{feff}\r\n", "# The rules.\n---\n"] {
        server.home.write("blank.yaml", blank);
        server.sayso("apply blank.yaml").exits(2).complains("empty").complains("`{}`");
        assert!(may(&server, "read"));
    }
    server.terminate();
    server.home.serve("--policy blank.yaml --data data").exits(2).complains("empty");
    drop(Server::spawn(&server.home, &mut server.home.serve("--policy blank.yaml --data new")));

    let server = server.restart();
    for meant in ["tuples: []\n", "{}\n"] {
        server.sayso("apply sayso.yaml").exits(0);
        server.home.write("meant.yaml", meant);
        server.sayso("apply meant.yaml").exits(0);
        assert!(!may(&server, "read"));
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_start_and_an_apply_wait_for_a_save_that_is_under_way() {
    let mut server = Server::start(&format!("{GRANTS}{DENY}"));
    let home = server.home.clone();
    let slow_save = |name: &str| {
        let script = format!("exec >{name}; printf %s \"$0\"; sleep 3; printf %s \"$1\"");
        let saving = Process(home.program("sh").args(["-c", &script, GRANTS, DENY]).spawn().unwrap());
        eventually("it has begun", || fs::read_to_string(home.path(name)).is_ok_and(|text| text == GRANTS));
        saving
    };
    let _saving = slow_save("next.yaml");
    server.sayso("apply next.yaml").exits(0).says("No changes");

    server.terminate();
    let _saving = slow_save("sayso.yaml");
    let server = server.restart();
    assert!(!may(&server, "delete"));

    let mut kept_open = File::create(home.path("temporary.yaml")).unwrap();
    kept_open.write_all(GRANTS.as_bytes()).unwrap();
    server.sayso("apply temporary.yaml").exits(0).says("1 removed");
}

#[test]
fn a_tuple_file_that_was_just_emptied_waits_for_its_tuples() {
    let home = Home::with_policy(&format!("{GRANTS}tuple_file: bans.txt\n"));
    home.write("bans.txt", "group:banned#member@agent:bot\n");
    let server = Server::spawn(&home, &mut home.serve("--policy sayso.yaml --data data"));
    home.write("bans.txt", "");
    std::thread::sleep(Duration::from_millis(900));
    home.write("bans.txt", "group:banned#member@agent:bot\nmail:1#send@agent:bot\n");
    eventually("it is applied", || server.admin().allows("agent:bot", "send", "mail:1"));
    assert_eq!(server.audit().iter().filter(|entry| entry["eventType"] == "policy.applied").count(), 2);
}
