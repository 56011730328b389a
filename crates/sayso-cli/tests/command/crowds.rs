//! Callers who take more than their share of connections, memory or threads.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use sayso_server::limits;
use serde_json::json;

use crate::shop::{ACTIONS, EVALUATION, LARGE, POLICY, SMALL, question, refund};
use crate::support::{Home, Http, PATIENCE, SAYSO, Server, at_once, eventually, with};

/// A server that may open this many files, and could raise that to `hard`.
fn with_files(soft: usize, hard: usize) -> Server {
    let home = Home::with_policy(POLICY);
    let mut serve = home.program("prlimit");
    serve.arg(format!("--nofile={soft}:{hard}")).arg(SAYSO);
    serve.args("serve --json --listen 127.0.0.1:0 --policy sayso.yaml --data data".split(' '));
    Server::spawn(&home, &mut serve)
}

fn send(server: &Server, text: &str) -> TcpStream {
    let mut stream = TcpStream::connect(server.url.strip_prefix("http://").unwrap()).unwrap();
    stream.set_read_timeout(Some(2 * PATIENCE)).unwrap();
    _ = stream.write_all(text.as_bytes());
    stream
}

fn head(caller: &Http, route: &str, more: &str) -> String {
    format!("{route} HTTP/1.1\r\nhost: sayso\r\nauthorization: Bearer {}\r\n{more}\r\n", caller.token())
}

/// `None` if it was closed instead.
fn status(stream: &TcpStream) -> Option<u16> {
    let mut line = String::new();
    BufReader::new(stream).read_line(&mut line).ok()?;
    line.split(' ').nth(1)?.parse().ok()
}

fn wait_for(server: &Server, caller: &Http, action: &str) -> TcpStream {
    send(server, &head(caller, &format!("GET {ACTIONS}/{action}?wait=50"), ""))
}

#[test]
fn when_connections_run_out_whoever_has_most_gives_way() {
    let server = with_files(256, 256);
    let (bot, maria) = (server.caller("agent:bot"), server.caller("user:maria"));
    let action = bot.ask(&refund(LARGE));
    let patient = wait_for(&server, &maria, &action);
    maria.state(&action);

    let strangers: Vec<_> = (0..300).map(|_| send(&server, "POST /api")).collect();
    let greedy: Vec<_> = (0..300).map(|_| wait_for(&server, &bot, &action)).collect();
    assert_eq!(status(&strangers[0]), None);
    assert_eq!(
        status(&send(&server, &head(&maria, &format!("POST {ACTIONS}/{action}/approve"), ""))),
        Some(200)
    );
    assert_eq!(status(&patient), Some(200));
    assert!((1..=192).contains(&greedy.iter().filter_map(status).count()));
    assert!(server.log().contains("connections have run out") && !server.log().contains("not be accepted"));
}

#[test]
fn a_low_soft_limit_on_files_is_raised() {
    let server = with_files(128, 1024);
    let (bot, maria) = (server.caller("agent:bot"), server.caller("user:maria"));
    let action = bot.ask(&refund(LARGE));
    let waiting: Vec<_> = (0..300).map(|_| wait_for(&server, &bot, &action)).collect();
    maria.step(&action, "approve").ok();
    assert!(waiting.iter().all(|stream| status(stream) == Some(200)));
}

#[test]
fn a_head_is_limited_and_a_body_must_keep_coming() {
    let server = Server::start(POLICY);
    let (bot, route) = (server.caller("agent:bot"), format!("POST {ACTIONS}"));
    let long = format!("x-long: {}\r\n", "x".repeat(2 * limits::HEAD_BYTES));
    assert!(matches!(status(&send(&server, &head(&bot, &route, &long))), Some(431) | None));

    let mut trickle = send(&server, &head(&bot, &route, "content-length: 1000\r\n"));
    trickle.set_read_timeout(Some(Duration::from_secs(1))).unwrap();
    let mut answer = [0; 12];
    let seconds =
        (0..100).take_while(|_| trickle.write_all(b" ").is_ok() && trickle.read(&mut answer).is_err());
    assert!(seconds.count() < 100);
    assert_eq!(&answer, b"HTTP/1.1 408");
}

fn peak_bytes(server: &Server) -> usize {
    let status = std::fs::read_to_string(format!("/proc/{}/status", server.pid())).unwrap();
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
    peak.trim_end_matches("kB").trim().parse::<usize>().unwrap() << 10
}

#[test]
fn large_bodies_wait_their_turn_and_hold_up_no_other_caller() {
    let server = Server::start(POLICY);
    let (bot, other, before) =
        (server.caller("agent:bot"), server.caller("agent:other"), peak_bytes(&server));
    let body = format!("{}{}", question("agent:bot", "read", "customer:c1"), " ".repeat(7 << 20));
    let length = format!("content-type: application/json\r\ncontent-length: {}\r\n", body.len() + 1);
    let (head, finish) = (head(&bot, &format!("POST {EVALUATION}"), &length), AtomicBool::new(false));
    let sent = AtomicUsize::new(0);
    let upload = |_| {
        let mut stream = send(&server, &head);
        stream.write_all(body.as_bytes()).unwrap();
        sent.fetch_add(1, Ordering::SeqCst);
        eventually("it may finish", || finish.load(Ordering::SeqCst));
        stream.write_all(b" ").unwrap();
        status(&stream)
    };
    thread::scope(|scope| {
        let uploads = scope.spawn(|| at_once(40, upload));
        eventually("some are in", || sent.load(Ordering::SeqCst) >= 2);
        other.send(&format!("POST {EVALUATION}"), body.clone()).ok();
        bot.ask(&refund(SMALL));
        finish.store(true, Ordering::SeqCst);
        assert_eq!(uploads.join().unwrap(), [Some(200); 40]);
    });
    assert!(peak_bytes(&server) - before < 150 << 20, "{} bytes", peak_bytes(&server) - before);
}

#[test]
fn failed_sign_ins_slow_down_and_lock_nobody_out() {
    let server = Server::start(POLICY);
    let (bot, guesser) = (server.caller("agent:bot"), server.bearing("a-guess"));
    let (began, extra) = (Instant::now(), 2 * limits::FAILED_SIGN_INS_A_SECOND);
    for _ in 0..limits::FAILED_SIGN_INS + 3 * extra {
        guesser.get("/api/v1/whoami").refused(401, "invalid_token");
    }
    assert!(began.elapsed() > Duration::from_secs(5));
    assert_eq!(status(&send(&server, &head(&bot, "GET /api/v1/whoami", ""))), Some(200));
}

#[test]
fn an_agent_whose_requests_are_heavy_gets_only_its_share_of_the_threads() {
    let rule =
        "  - {name: clash, effect: deny, action: merge, when: 'input.all.exists(x, x + 1 in input.all)'}\n";
    let server = Server::start(&format!("{POLICY}{rule}"));
    let (bot, other) = (server.caller("agent:bot"), server.caller("agent:other"));
    let asked = question("agent:bot", "merge", "customer:c1");
    let heavy = with(&asked, json!({"context": {"input": {"all": vec![0; 5000]}}})).to_string();
    let length = format!("content-type: application/json\r\ncontent-length: {}\r\n", heavy.len());
    let request = head(&bot, &format!("POST {EVALUATION}"), &length) + &heavy;
    let flood: Vec<_> = (0..300).map(|_| send(&server, &request)).collect();

    (0..20).for_each(|_| assert!(other.allows("agent:bot", "read", "customer:c1")));
    flood.iter().for_each(|stream| stream.set_nonblocking(true).unwrap());
    let answered: Vec<_> = flood.iter().filter_map(status).collect();
    assert!(answered.len() < 150 && answered.iter().all(|&status| status == 200), "{answered:?}");
}

#[test]
fn replies_that_are_never_read_take_bounded_memory_and_cost_others_nothing() {
    let server = Server::start(POLICY);
    let (bot, other) = (server.caller("agent:bot"), server.caller("agent:other"));
    let large = with(&refund(SMALL), json!({"input": {"amount": SMALL, "note": "x".repeat(3_900_000)}}));
    let [theirs, _] = [(); 2].map(|()| (other.ask(&large), bot.ask(&large)));
    let (page, before) =
        (|caller| head(caller, &format!("GET {ACTIONS}"), "connection: close\r\n"), peak_bytes(&server));
    let patient = send(&server, &page(&other));
    let deaf: Vec<_> = (0..400).map(|_| send(&server, &page(&bot))).collect();
    deaf.iter().for_each(|stream| _ = stream.peek(&mut [0]));

    let mut whole = String::new();
    (&patient).read_to_string(&mut whole).unwrap();
    assert!(whole.contains(&theirs.0) && whole.len() > 2 * 3_900_000 && whole.ends_with('}'));
    let grown = peak_bytes(&server) - before;
    // They come to 3 GiB. Above the limit are those too new to count as stalled, and a fast machine makes more.
    assert!(grown < 8 * limits::ALL_REPLIES_BYTES, "{} MiB", grown >> 20);
}

#[test]
fn json_counts_for_the_memory_that_it_takes_once_parsed() {
    let server = Server::start(POLICY);
    let (bot, before) = (server.caller("agent:bot"), peak_bytes(&server));
    let holding = |note| with(&refund(SMALL), json!({"input": {"amount": SMALL, "note": note}}));
    let dense = |objects| holding(json!(vec![json!({"a": 0}); objects]));
    let refusal = bot.post(ACTIONS, &dense(400_000)).refused(413, "too_large");
    assert!(refusal["message"].as_str().unwrap().contains("for each object"));
    bot.post(ACTIONS, &holding(json!(r#"{"a":[0]}\"#.repeat(200_000)))).ok();

    let body = dense(50_000);
    at_once(20, |_| bot.post(ACTIONS, &body).ok());
    assert!(bot.get(ACTIONS).ok()["data"].as_array().unwrap().len() <= 4);
    let grown = peak_bytes(&server) - before;
    assert!(grown < 512 << 20, "{} MiB", grown >> 20);
}
