//! A disk that is full or refuses writes, a database that is damaged, and a receiver that hangs.

use std::fs;

use serde_json::{Value, json};

use crate::shop::{LARGE, POLICY, SMALL, START, TUPLES, refund};
use crate::support::{Home, Process, Run, Server, eventually, list, with};

/// Writes past this offset of any file then fail. With 0, all do.
fn limit_files(server: &Server, bytes: &str) {
    server
        .home
        .program("prlimit")
        .arg(format!("--pid={}", server.pid()))
        .arg(format!("--fsize={bytes}:"))
        .exits(0);
}

fn start(number: usize) -> Value {
    with(&refund(SMALL), json!({"executor": "billing", "idempotencyKey": format!("key-{number}")}))
}

#[test]
fn a_full_or_read_only_disk_loses_nothing_and_the_server_recovers() {
    for bytes in ["1500000", "0"] {
        let server = Server::start(POLICY);
        let (admin, bot, maria) = (server.admin(), server.caller("agent:bot"), server.caller("user:maria"));
        let (lease, pending) = (bot.lease(&bot.ask(&refund(SMALL))), bot.ask(&refund(LARGE)));
        limit_files(&server, bytes);
        let acknowledged =
            (0..10_000).take_while(|&number| bot.post(START, &start(number)).status == 200).count();
        assert!(acknowledged < 10_000);

        limit_files(&server, "0");
        bot.post(START, &start(acknowledged)).refused(503, "unavailable");
        bot.consume(&lease).refused(503, "unavailable");
        maria.step(&pending, "approve").refused(503, "unavailable");
        admin.post(TUPLES, &json!({"write": ["doc:a#read@user:omar"]})).refused(503, "unavailable");
        assert!(!bot.allows("user:omar", "read", "doc:a") && bot.allows("agent:bot", "read", "customer:c1"));
        assert_eq!(bot.state(&pending)["status"], "pending");

        limit_files(&server, "unlimited");
        bot.consume(&lease).ok();
        assert!(bot.post(START, &start(acknowledged)).ok()["lease"].is_object());
        let is_the_deny = |entry: &Value| entry["eventType"] == "authzen.evaluation_denied";
        eventually("the deny is stored after all", || server.audit().iter().any(is_the_deny));

        let server = server.restart();
        let bot = server.bearing(bot.token());
        (0..=acknowledged)
            .for_each(|number| _ = bot.post(START, &start(number)).refused(409, "already_executed"));
        server.sayso("audit verify").exits(0);
    }
}

#[test]
fn a_damaged_page_stops_the_start_or_a_request_and_allows_nothing() {
    const PAGE: usize = 4096;
    let mut first = Server::start(POLICY);
    let token = first.caller("agent:bot").token().to_owned();
    first.bearing(&token).post(START, &start(0)).ok();
    first.terminate();
    let (whole, mut stopped) = (fs::read(first.home.path("data/sayso.db")).unwrap(), 0);
    for page in 0..whole.len() / PAGE {
        let (home, mut damaged) = (Home::new(), whole.clone());
        damaged[page * PAGE..][..PAGE].fill(0);
        fs::create_dir(home.path("data")).unwrap();
        fs::write(home.path("data/sayso.db"), damaged).unwrap();
        let mut serve = home.serve("--data data");
        serve.stdout(std::process::Stdio::piped()).stderr(fs::File::create(home.path("log")).unwrap());
        let mut process = Process(serve.spawn().unwrap());
        let line: Value = serde_json::from_str(&process.first_line()).unwrap_or_default();
        let Some(url) = line["url"].as_str() else {
            assert!(process.wait() == Some(2) && home.read("log").contains("SQLite"), "{}", home.read("log"));
            stopped += 1;
            continue;
        };
        let client = reqwest::blocking::Client::builder().no_proxy().build().unwrap();
        for body in [start(0), with(&crate::shop::action("delete"), json!({"executor": "billing"}))] {
            let reply = client.post(format!("{url}{START}")).bearer_auth(&token).json(&body).send();
            assert!(reply.unwrap().json::<Value>().unwrap().get("lease").is_none(), "page {page}");
        }
    }
    assert!(stopped >= 3, "the schema, the organizations and the facts are read at the start");
}

#[test]
fn a_collector_that_never_answers_holds_up_nothing() {
    let (home, silent) = (Home::with_policy(POLICY), std::net::TcpListener::bind("127.0.0.1:0").unwrap());
    let mut serve = home.serve("--policy sayso.yaml --data data");
    serve.env("OTEL_EXPORTER_OTLP_ENDPOINT", format!("http://{}", silent.local_addr().unwrap()));
    let mut server = Server::spawn(&home, &mut serve);
    let bot = server.caller("agent:bot");
    bot.post(START, &start(0)).ok();
    let _never_answered = silent.accept().unwrap();
    (1..100).for_each(|number| assert!(bot.post(START, &start(number)).ok()["lease"].is_object()));
    server.terminate();
    assert!(server.log().contains("were not exported"));
    assert_eq!(list(&server.restart().admin().get("/api/v1/actions").ok()["data"]).len(), 100);
}

#[test]
fn a_webhook_that_never_answers_holds_up_nothing() {
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let home = Home::with_policy(&format!(
        "{POLICY}notices: [{{name: pager, webhook: '${{HOOK}}', secret: '${{KEY}}'}}]"
    ));
    let mut serve = home.serve("--policy sayso.yaml --data data --notice-network 127.0.0.1");
    serve.env("HOOK", format!("http://{}/", silent.local_addr().unwrap()));
    let server = Server::spawn(&home, serve.env("KEY", format!("whsec_{}", "A".repeat(32))));
    let (bot, maria) = (server.caller("agent:bot"), server.caller("user:maria"));
    let (approved, _left_waiting) = (bot.ask(&refund(LARGE)), bot.ask(&refund(LARGE)));
    let _never_answered = silent.accept().unwrap();
    maria.step(&approved, "approve").ok();
    bot.consume(&bot.lease(&approved)).ok();
    eventually("it gives up", || server.audit().iter().any(|entry| entry["eventType"] == "notice.failed"));
}
