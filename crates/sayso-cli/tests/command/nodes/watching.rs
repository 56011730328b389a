//! What an operator sees of a node: its probes, its metrics and its log.

use std::collections::BTreeMap;

use reqwest::Url;
use serde_json::Value;

use super::database::Database;
use crate::proxy::{Link, Proxy};
use crate::shop::{ACTIONS, EVALUATION, LARGE, SMALL, action, question, refund};
use crate::support::{Run, Server, eventually};

fn metrics(node: &Server) -> BTreeMap<String, f64> {
    let text =
        node.anonymous().request("GET /metrics").send().unwrap().error_for_status().unwrap().text().unwrap();
    let samples =
        text.lines().filter(|line| !line.starts_with('#')).map(|line| line.rsplit_once(' ').unwrap());
    samples.map(|(name, value)| (name.into(), value.parse().unwrap())).collect()
}

fn behind_proxy(database: &Database) -> (Proxy, Server) {
    let proxy = Proxy::to(&database.url);
    let node =
        database.serve(&format!("--policy sayso.yaml --log debug {}", database.flags_through(&proxy.url)));
    (proxy, node)
}

#[test]
fn a_node_that_is_cut_off_is_alive_and_not_ready() {
    let database = Database::new();
    let (proxy, node) = behind_proxy(&database);
    let status = |path| node.anonymous().get(path).status;
    let evaluate = || node.admin().post(EVALUATION, &question("agent:bot", "read", "customer:c1")).status;
    for link in [Link::Reset, Link::BlackHole] {
        proxy.set(link);
        node.anonymous().get("/readyz").refused(503, "unavailable");
        eventually("it stops deciding", || evaluate() == 503);
        assert_eq!((status("/readyz"), status("/healthz")), (503, 200));
        let now = metrics(&node);
        assert!(now["sayso_fresh"] == 0.0 && now["sayso_lag_seconds"] >= 2.7, "{now:?}");
        assert!(!now.contains_key("sayso_waiting_approvals"), "it cannot know");

        proxy.set(Link::Up);
        eventually("it is ready again", || status("/readyz") == 200);
        assert_eq!(evaluate(), 200);
    }
}

#[test]
fn metrics_count_what_happened() {
    let database = Database::new();
    let (proxy, node) = behind_proxy(&database);
    let other = database.beside(&node, "");
    let (bot, maria) = (node.bearing(other.caller("agent:bot").token()), other.caller("user:maria"));
    for (name, times) in [("read", 3), ("close", 2), ("delete", 1)] {
        (0..times).for_each(|_| _ = bot.allows("agent:bot", name, "customer:c1"));
    }
    let waiting = [(); 4].map(|()| bot.ask(&refund(LARGE)));
    [refund(SMALL), action("delete"), action("delete")].iter().for_each(|request| _ = bot.ask(request));
    bot.get(ACTIONS).ok();
    maria.reject(&waiting[0]).ok();

    let decisions = |now: &BTreeMap<String, f64>, kind: &str| {
        ["allow", "ask", "deny"]
            .map(|result| now[&format!(r#"sayso_decisions_total{{kind="{kind}",result="{result}"}}"#)])
    };
    let (here, there) = (metrics(&node), metrics(&other));
    assert_eq!(
        (decisions(&here, "evaluation"), decisions(&here, "action")),
        ([3.0, 2.0, 1.0], [1.0, 4.0, 2.0])
    );
    assert_eq!((decisions(&there, "evaluation"), decisions(&there, "action")), ([0.0; 3], [0.0; 3]));
    for (name, count) in [("sayso_authzen_request_seconds", 6.0), ("sayso_write_request_seconds", 7.0)] {
        assert_eq!(here[&format!("{name}_count")], count);
        assert!(here[&format!("{name}_sum")] > 0.0);
    }
    assert_eq!([&here, &there].map(|now| now["sayso_waiting_approvals"]), [3.0; 2]);
    eventually("it is current, with nothing queued", || {
        let now = metrics(&node);
        now["sayso_fresh"] == 1.0 && now["sayso_lag_seconds"] < 0.5 && now["sayso_audit_queue_bytes"] == 0.0
    });

    proxy.set(Link::Reset);
    assert!(!bot.allows("agent:bot", "delete", "customer:c1"));
    assert!(metrics(&node)["sayso_audit_queue_bytes"] > 0.0);
    proxy.set(Link::Up);
    eventually("the queue is stored", || metrics(&node)["sayso_audit_queue_bytes"] == 0.0);
}

#[test]
fn the_log_is_json_lines_and_never_holds_the_password() {
    let database = Database::new();
    let password = Url::parse(&database.url).unwrap().password().expect("the URL has no password").to_owned();
    let (proxy, mut node) = behind_proxy(&database);
    assert!(node.admin().allows("agent:bot", "read", "customer:c1"));
    proxy.set(Link::Reset);
    eventually("it logs the loss", || node.log().contains("lost touch with the store"));
    node.admin().get(ACTIONS).refused(503, "unavailable");

    for url in [
        proxy.url.clone(),
        database.url.replace(&password, &format!("{password}-wrong")),
        format!("{}?misspelt=1", database.url),
        format!("{}?sslmode=misspelt", database.url),
        database.url.replacen("postgres", "mysql", 1),
    ] {
        let printed = database.home.serve(&format!("--log debug {}", database.flags_through(&url))).exits(2);
        assert!(!printed.out.contains(&password) && !printed.err.contains(&password), "{}", printed.err);
    }
    let help = database.home.sayso("serve --help").env("SAYSO_DATABASE_URL", &database.url).exits(0);
    assert!(!help.out.contains(&password));

    proxy.set(Link::Up);
    eventually("it logs the recovery", || node.log().contains("in touch with the store again"));
    node.terminate();
    for line in node.log().lines() {
        let entry: Value = serde_json::from_str(line).expect(line);
        assert!(["timestamp", "level", "message"].iter().all(|key| entry[key].is_string()), "{line}");
        assert!(!line.contains(&password) && !line.contains(node.admin().token()), "{line}");
    }
}
