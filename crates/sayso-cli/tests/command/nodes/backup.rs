//! `sayso backup` and `sayso restore`, between SQLite and PostgreSQL.

use serde_json::{Value, json};

use super::database::Database;
use crate::shop::{ACTIONS, LARGE, POLICY, SMALL, TUPLES, refund};
use crate::support::{Run, Server, list, text};

/// All that an admin can read.
fn everything(server: &Server) -> Vec<Value> {
    let paths = ["/api/v1/policy", "/api/v1/tokens", "/api/v1/orgs", ACTIONS];
    paths.iter().map(|path| server.admin().get(path).ok()).chain(server.audit()).collect()
}

#[test]
fn a_running_server_moves_to_postgresql_and_back() {
    let (database, source) = (Database::new(), Server::start(POLICY));
    let (home, admin) = (&source.home, source.admin());
    let (bot, maria) = (source.caller("agent:bot"), source.caller("user:maria"));
    let revoked = admin.post("/api/v1/tokens", &json!({"subject": "agent:bot"})).ok();
    admin.send(&format!("DELETE /api/v1/tokens/{}", text(&revoked["id"])), "").ok();
    admin.post(TUPLES, &json!({"write": ["doc:a#read@user:omar"]})).ok();
    let second = admin.post("/api/v1/orgs", &json!({"slug": "second"})).ok();
    let mut pending = [(); 2].map(|()| bot.ask(&refund(LARGE))).to_vec();
    let leases = [(); 2].map(|()| bot.lease(&bot.ask(&refund(SMALL))));
    leases.iter().for_each(|lease| _ = bot.consume(lease).ok());
    let succeeded = json!({"status": "succeeded", "result": 1});
    let receipt = bot.report(&leases[0], &succeeded).ok();

    let mut move_on = |from: &Server, old: &str, new: &str| {
        let (before, file) = (everything(from), format!("backup-{}", pending.len()));
        let saved = home.sayso(&format!("backup {file} --json {old}")).exits(0).json();
        assert_eq!(home.sayso(&format!("restore {file} --json {new}")).exits(0).json(), saved);
        let mut to = Server::spawn(home, &mut home.serve(new));
        assert_eq!(std::mem::replace(&mut to.admin_token, from.admin_token.clone()), None);
        assert_eq!(everything(&to), before);

        let (bot, maria) = (to.bearing(bot.token()), to.bearing(maria.token()));
        to.bearing(text(&revoked["token"])).get("/api/v1/whoami").refused(401, "invalid_token");
        assert_eq!(to.bearing(text(&second["token"])).get("/api/v1/whoami").ok()["org"], "second");
        assert!(
            bot.allows("user:omar", "read", "doc:a") && !bot.allows("agent:bot", "delete", "customer:c1")
        );
        leases.iter().for_each(|lease| _ = bot.consume(lease).refused(409, "lease_consumed"));
        assert_eq!(bot.report(&leases[0], &succeeded).ok(), receipt);
        assert_eq!(list(&maria.get("/api/v1/approvals").ok()["data"]).len(), pending.len());

        // Every counter goes on from where it was.
        let id = pending.pop().unwrap();
        maria.step(&id, "approve").ok();
        bot.consume(&bot.lease(&id)).ok();
        let newest = bot.ask(&refund(SMALL));
        assert_eq!(bot.get(ACTIONS).ok()["data"][0]["action"]["actionId"], newest);
        to.admin().post("/api/v1/orgs", &json!({"slug": file})).ok();
        assert!(to.audit().iter().rev().zip(1..).all(|(entry, id)| entry["id"] == id));
        to
    };
    let on_postgresql = move_on(&source, "--data data", &database.flags());
    move_on(&on_postgresql, &database.flags(), "--data back");
}

#[test]
fn a_damaged_backup_and_a_store_in_use_are_refused_and_change_nothing() {
    let (database, source) = (Database::new(), Server::start(POLICY));
    let home = &source.home;
    source.caller("agent:bot").ask(&refund(LARGE));
    home.sayso("backup whole --data data").exits(0);
    let whole = home.read("whole");
    home.sayso("backup whole --data data").exits(2).complains("overwrites nothing");
    let lines: Vec<_> = whole.split_inclusive('\n').collect();

    for (number, place) in [database.flags(), "--data target".into()].iter().enumerate() {
        for (damaged, cause) in [
            (String::new(), "cut short"),
            (lines[..lines.len() - 1].concat(), "cut short"),
            (lines[..3].concat() + "{\"", "damaged at line 4"),
            (whole.replace("12000", "12001"), "has been changed"),
            ([&lines[..2], &lines[3..]].concat().concat(), "has been changed"),
            (whole.repeat(2), "has been changed"),
            (POLICY.into(), "not a sayso backup"),
        ] {
            home.write("damaged", &damaged);
            home.sayso(&format!("restore damaged {place}")).exits(2).complains(cause);
        }
        let contents = |name: &str| {
            home.sayso(&format!("backup {name}-{number} {place}")).exits(0);
            home.read(&format!("{name}-{number}"))
        };
        assert_eq!(contents("empty").lines().count(), 2, "a header and a trailer");

        home.sayso(&format!("restore whole {place}")).exits(0);
        let restored = contents("restored");
        home.sayso(&format!("restore whole {place}")).exits(2).complains("empty");
        assert_eq!(contents("refused"), restored);
    }
    let before = everything(&source);
    home.sayso("restore whole --data data").exits(2).complains("in use");
    assert_eq!(everything(&source), before);
}
