//! `sayso serve` and an OpenTelemetry collector.

use std::io::{Read, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};
use std::thread;

use crate::shop::{POLICY, SMALL, refund};
use crate::support::{Home, Server, eventually};

/// Gives its URL, and all that it has been sent. Protobuf keeps text as it is, so that can be searched.
fn collector() -> (String, Arc<Mutex<String>>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (url, received) =
        (format!("http://{}", listener.local_addr().unwrap()), Arc::<Mutex<String>>::default());
    let shared = Arc::clone(&received);
    thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let (mut request, mut chunk) = (Vec::new(), [0; 4096]);
            while !is_whole(&request)
                && let Ok(read @ 1..) = stream.read(&mut chunk)
            {
                request.extend(&chunk[..read]);
            }
            shared.lock().unwrap().push_str(&String::from_utf8_lossy(&request));
            _ = stream.write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 0\r\nconnection: close\r\n\r\n");
        }
    });
    (url, received)
}

fn is_whole(request: &[u8]) -> bool {
    let text = String::from_utf8_lossy(request);
    text.split_once("\r\n\r\n").is_some_and(|(head, _)| {
        let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")).unwrap();
        request.len() >= head.len() + 4 + length.parse::<usize>().unwrap()
    })
}

#[test]
fn the_standard_variables_turn_the_export_on() {
    let (home, (url, received)) = (Home::with_policy(POLICY), collector());
    let mut serve = home.serve("--policy sayso.yaml --data data");
    serve.env("OTEL_EXPORTER_OTLP_ENDPOINT", url).env("OTEL_EXPORTER_OTLP_HEADERS", "x-team=audit");
    let mut server = Server::spawn(&home, &mut serve);
    let id = server.caller("agent:bot").ask(&refund(SMALL));
    let wanted = ["POST /v1/logs ", "x-team: audit", "service.name", "agent.action.requested", &id];
    eventually("the event arrives", || wanted.iter().all(|text| received.lock().unwrap().contains(text)));
    server.terminate();
}
