//! Nodes that share a PostgreSQL database, as docs/operations.md describes them.

mod audit;
mod backup;
mod database;
mod deploy;
mod watching;

use std::fs::File;
use std::thread;
use std::time::{Duration, Instant};

use reqwest::Url;
use sayso::limits::FRESHNESS;
use serde_json::json;

use self::database::Database;
use crate::shop::{ACTIONS, LARGE, SMALL, TUPLES, refund};
use crate::support::{Run, at_once, eventually, list};

#[test]
fn nodes_start_together_on_an_empty_schema_and_one_shows_the_token() {
    let database = Database::new();
    let nodes = at_once(4, |_| database.first());
    let shown: Vec<_> = nodes.iter().filter_map(|node| node.admin_token.as_ref()).collect();
    assert_eq!(shown.len(), 1);
    for node in &nodes {
        let admin = node.bearing(shown[0]);
        assert!(admin.allows("agent:bot", "read", "customer:c1"));
        assert_eq!(list(&admin.get("/api/v1/tokens").ok()["data"]).len(), 1);
    }
}

#[test]
fn a_wait_ends_promptly_on_a_verdict_at_another_node() {
    let database = Database::new();
    let one = database.first();
    let two = database.beside(&one, "");
    let (bot, maria) = (one.caller("agent:bot"), two.caller("user:maria"));
    for status in ["ready", "rejected"] {
        // A waiter also looks again by itself, but never this soon. A busy machine gets more tries.
        eventually("a waiter is woken at once", || {
            let (id, began) = (bot.ask(&refund(LARGE)), Instant::now());
            thread::scope(|scope| {
                let waiter = scope.spawn(|| bot.get(&format!("{ACTIONS}/{id}?wait=25")).ok());
                thread::sleep(Duration::from_millis(200));
                if status == "ready" { maria.step(&id, "approve") } else { maria.reject(&id) }.ok();
                assert_eq!(waiter.join().unwrap()["status"], status);
            });
            began.elapsed() < Duration::from_millis(700)
        });
    }
}

#[test]
fn sigterm_spares_writers_the_wait_for_a_silent_node() {
    let database = Database::new();
    let writer = database.first();
    let write = || {
        let (began, tuple) = (Instant::now(), format!("doc:{}#read@user:omar", rand::random::<u64>()));
        writer.admin().post(TUPLES, &json!({"write": [tuple]})).ok();
        began.elapsed()
    };
    eventually("a write is quick after a node has stopped", || {
        database.beside(&writer, "").terminate();
        assert_eq!(database.sql("SELECT count(*) FROM {schema}.nodes"), "1");
        write() < FRESHNESS / 3
    });
    eventually("a write waits after a node was killed", || {
        drop(database.beside(&writer, ""));
        write() > FRESHNESS / 2
    });
    eventually("the killed node is no longer waited for", || write() < FRESHNESS / 3);
}

#[test]
fn the_printed_migration_runs_twice_and_a_role_with_the_documented_rights_serves() {
    let database = Database::new();
    let (home, mut url) = (&database.home, Url::parse(&database.url).unwrap());
    database.sql("CREATE ROLE {schema} LOGIN PASSWORD 'of-the-role'");
    url.set_username(&database.schema).and(url.set_password(Some("of-the-role"))).unwrap();
    let as_role = format!("--policy sayso.yaml {}", database.flags_through(url.as_str()));
    home.serve(&as_role).exits(2).complains("permission denied");

    home.write(
        "schema.sql",
        &home.sayso(&format!("migrate --print --database-schema {}", database.schema)).exits(0).out,
    );
    for _ in 0..2 {
        database.psql().stdin(File::open(home.path("schema.sql")).unwrap()).exits(0);
    }
    database.sql(
        "GRANT USAGE ON SCHEMA {schema} TO {schema};
         GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA {schema} TO {schema}",
    );
    let mut node = database.serve(&as_role);
    let bot = node.caller("agent:bot");
    let lease = bot.lease(&bot.ask(&refund(SMALL)));
    bot.consume(&lease).ok();
    bot.report(&lease, &json!({"status": "succeeded"})).ok();
    for change in ["write", "delete"] {
        node.admin().post(TUPLES, &json!({change: ["doc:a#read@user:omar"]})).ok();
    }
    node.admin().post("/api/v1/orgs", &json!({"slug": "second"})).ok();
    node.terminate();
    assert!(!node.log().contains("permission denied"), "{}", node.log());
    home.sayso(&format!("migrate {}", database.flags())).exits(0).says("up to date");
}

#[test]
fn a_token_made_in_the_database_works_at_once_on_every_node() {
    let database = Database::new();
    let create = |subject| database.home.sayso(&format!("token create {subject} {}", database.flags()));
    create("user:admin").exits(2).complains("holds no sayso data");
    assert_eq!(database.sql("SELECT to_regnamespace('{schema}')"), "");

    let nodes = [database.first(), database.first()];
    let token = create("user:admin").exits(0).out;
    for node in &nodes {
        assert_eq!(node.bearing(token.trim()).get("/api/v1/whoami").ok()["subject"], "user:admin");
    }
    create("agent:nobody").exits(2).complains("is not known");
    assert_eq!(
        database.sql("SELECT count(*) FROM {schema}.nodes"),
        "2",
        "writers would wait for the command"
    );
}
