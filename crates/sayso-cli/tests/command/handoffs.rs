//! Handoffs within one server, and from one server to another.

use sayso::{Clock, Code, SystemClock, digest};
use sayso_client::{Client, Error};
use serde_json::{Value, from_value, json};

use crate::shop::POLICY;
use crate::support::{Home, Run, Server, text, with};

pub(crate) const HANDOFFS: &str = "/api/v1/handoffs";
const VERIFY: &str = "/api/v1/handoffs/verify";
const AUDIENCE: &str = "https://billing.example";

/// What the bot may ask to sign, under a new grant from Maria.
pub(crate) fn handoff(server: &Server) -> Value {
    let bounds = json!({"scopes": ["refund"], "expiresAt": SystemClock.now() + 600_000});
    let grant = json!({"userId": "maria", "subjectAgentId": "bot", "effects": ["write"], "resourceTypes": ["customer"]});
    let grant = server.admin().post("/api/v1/delegations", &with(&bounds, grant)).ok();
    let claims = json!({
        "delegationId": grant["delegationId"], "audience": AUDIENCE,
        "issuerAgentId": "bot", "subjectAgentId": "other",
        "action": "refund", "inputDigest": digest::of_nothing(),
    });
    with(&bounds, claims)
}

/// The body that verifies a new handoff.
pub(crate) fn presented(server: &Server) -> Value {
    json!({"envelope": server.caller("agent:bot").post(HANDOFFS, &handoff(server)).ok(), "audience": AUDIENCE})
}

#[test]
fn a_handoff_verifies_once_even_across_a_crash() {
    let server = Server::start(POLICY);
    let (good, other) = (presented(&server), server.caller("agent:other"));
    assert_eq!(other.post(VERIFY, &with(&good, json!({"audience": "x"}))).body["error"], "audience_mismatch");
    let mut edited = good.clone();
    edited["envelope"]["claims"]["extra"] = json!(1);
    other.post(VERIFY, &edited).refused(403, "bad_signature");
    let twice = good.to_string().replace(r#""action":"#, r#""action":"delete","action":"#);
    other.send(&format!("POST {VERIFY}"), twice).refused(400, "invalid_request");
    assert_eq!(other.post(VERIFY, &good).ok(), good["envelope"]["claims"]);
    let server = server.restart();
    server.admin().post(VERIFY, &good).refused(409, "handoff_replayed");
}

#[test]
fn another_server_trusts_the_published_key_for_the_issuers_and_organization_named() {
    let issuer = Server::start(POLICY);
    let key = issuer.caller("agent:other").get("/api/v1/handoffs/keys").ok()["keys"][0].take();
    assert!(key.get("d").is_none());
    for (more, trusted) in [
        (json!({"issuers": ["bot"]}), true),
        (json!({"issuers": ["other"]}), false),
        (json!({"issuers": ["*"], "org": "beta"}), false),
    ] {
        let home = Home::new();
        home.write("keys.json", &format!("\u{feff}{}\r\n", json!({"keys": [with(&key, more)]})));
        let receiver = Server::spawn(&home, &mut home.serve("--data data --handoff-keys keys.json"));
        let reply = receiver.admin().post(VERIFY, &presented(&issuer));
        assert_eq!(reply.body["error"].as_str(), (!trusted).then_some("bad_signature"));
    }
}

#[test]
fn a_bad_key_file_stops_the_start() {
    let home = Home::new();
    home.write("keys.json", r#"{"keys": [{"kid": "k", "kty": "oct", "k": "c2hvcnQ", "issuers": ["*"]}]}"#);
    home.serve("--data data --handoff-keys keys.json").exits(2).complains("keys.json").complains("32 bytes");
}

#[test]
fn the_client_signs_and_accepts() {
    let server = Server::start(POLICY);
    let request = from_value(handoff(&server)).unwrap();
    let client = Client::new(&server.url, server.caller("agent:bot").token()).unwrap();
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let envelope = client.sign_handoff(&request).await.unwrap();
        assert_eq!(text(&client.handoff_keys().await.unwrap()[0]["kid"]), envelope.key_id);
        assert_eq!(client.accept_handoff(&envelope, AUDIENCE).await.unwrap().user_id, "maria");
        let again = client.accept_handoff(&envelope, AUDIENCE).await;
        assert!(matches!(again, Err(Error::Refused { code: Some(Code::HandoffReplayed), .. })));
    });
}
