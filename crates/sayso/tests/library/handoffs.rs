//! Handoffs against `@absolutejs/agency`: its vectors, and the package itself.

use std::process::Command;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use sayso::handoff::{Claims, Envelope, Issuers, KeyRing, SigningKey, VERSION, VerifyingKey};
use sayso::{Code, Millis, Sayso, digest};
use serde_json::{Value, from_value, json};

use crate::support::{MINUTE, START, agency_vectors, code, folder_in};

pub(crate) const AUDIENCE: &str = "https://mail.example";

/// Claims under a grant of some other service's.
pub(crate) fn claims() -> Claims {
    let claims = json!({
        "version": VERSION, "handoffId": "h1", "nonce": "only once", "audience": AUDIENCE,
        "issuerAgentId": "bot", "subjectAgentId": "other", "userId": "zoë", "delegationId": "elsewhere",
        "action": "send", "inputDigest": digest::of_nothing(), "scopes": ["send", "read"],
        "issuedAt": START, "expiresAt": START + 5 * MINUTE, "spendLimit": {"amountMinor": 70, "currency": "EUR"},
    });
    from_value(claims).unwrap()
}

pub(crate) fn ring(key: &SigningKey) -> KeyRing {
    let mut ring = KeyRing::new();
    ring.trust(key.verifying_key(), Issuers::Any).unwrap();
    ring
}

async fn at(now: Millis) -> sayso::Caller {
    Sayso::builder().clock(move || now).build().await.unwrap().agent("receiver")
}

#[test]
fn a_key_that_is_weak_malformed_or_for_nobody_is_refused() {
    assert_eq!(code(SigningKey::hs256("k", &[7; 31])), Code::WeakKey);
    let good = SigningKey::ed25519("k", &[7; 32]).unwrap().verifying_key().to_jwk().unwrap();
    let with = |name: &str, value: Value| {
        let mut jwk = good.clone();
        jwk[name] = value;
        jwk
    };
    let zero = BASE64_URL_SAFE_NO_PAD.encode([0; 32]);
    for (jwk, expected) in [
        (json!({"kid": "k", "kty": "oct", "k": "c2hvcnQ"}), Code::WeakKey),
        (json!({"kid": "k", "kty": "EC", "crv": "P-256", "x": zero, "y": zero}), Code::InvalidRequest),
        (with("kid", Value::Null), Code::InvalidRequest),
        (with("x", json!("AAAA")), Code::InvalidRequest),
        (with("alg", json!("HS256")), Code::UnsupportedAlgorithm),
        (with("kty", json!("RSA")), Code::UnsupportedAlgorithm),
    ] {
        assert_eq!(code(VerifyingKey::from_jwk(&jwk)), expected, "{jwk}");
    }
    let mut ring = KeyRing::new();
    assert_eq!(code(ring.trust_jwk(&good)), Code::InvalidRequest);
    ring.trust_jwk(&with("issuers", json!(["bot"]))).unwrap();
    assert_eq!(code(ring.trust_jwk(&with("issuers", json!(["*"])))), Code::AlreadyExists);
    assert_eq!(SigningKey::hs256("k", &[7; 32]).unwrap().verifying_key().to_jwk(), None);
}

#[test]
fn a_parent_that_may_not_spend_has_no_hop_that_may() {
    let parent = Claims { spend_limit: None, ..claims() };
    let hop = Claims { issuer_agent_id: "other".into(), ..claims() };
    assert_eq!(code(hop.check_narrows(&parent)), Code::Escalation);
    Claims { spend_limit: None, ..hop }.check_narrows(&parent).unwrap();
}

fn cases(section: &Value) -> &[Value] {
    section.as_array().filter(|cases| !cases.is_empty()).unwrap()
}

#[tokio::test]
#[ignore = "needs SAYSO_VECTORS"]
async fn envelopes_are_agencys_byte_for_byte() {
    let vectors = agency_vectors("handoffs");
    for case in cases(&vectors["envelopes"]) {
        let theirs: Envelope = from_value(case["envelope"].clone()).unwrap();
        let key = match case.get("jwk").cloned() {
            Some(mut jwk) => {
                jwk["kid"] = json!(theirs.key_id);
                SigningKey::from_jwk(&jwk)
            }
            None => SigningKey::hs256(&theirs.key_id, vectors["hs256_key_utf8"].as_str().unwrap().as_bytes()),
        };
        let key = key.unwrap();
        assert_eq!(theirs.signed_text().unwrap(), case["signed_text"]);
        let audience = theirs.claims["audience"].as_str().unwrap();
        let claims = at(START).await.accept_handoff(&theirs, audience, &ring(&key)).await.unwrap();
        assert_eq!(Envelope::dangerously_sign(&claims, &key).await.unwrap(), theirs, "{}", case["name"]);
    }
    assert_eq!(digest::of(&vectors["nonce_hash"]["nonce"]).unwrap(), vectors["nonce_hash"]["stored"]);
}

#[tokio::test]
#[ignore = "needs SAYSO_VECTORS"]
async fn what_agency_refuses_is_refused_and_so_is_what_it_should() {
    let vectors = agency_vectors("handoffs");
    let key_id = vectors["envelopes"][0]["envelope"]["keyId"].as_str().unwrap();
    let codes = [
        ("expired", "handoff_expired"),
        ("audience", "audience_mismatch"),
        ("signature", "bad_signature"),
        ("consumed", "handoff_replayed"),
        ("algorithm", "unsupported_algorithm"),
        ("version", "unsupported_version"),
    ];
    for case in cases(&vectors["verify"]) {
        let outcome = async {
            let secret = case.get("key").unwrap_or(&vectors["hs256_key_utf8"]).as_str().unwrap();
            let ring = ring(&SigningKey::hs256(key_id, secret.as_bytes())?);
            let caller = at(case["now"].as_i64().unwrap_or(START)).await;
            let envelope = from_value(case["envelope"].clone()).unwrap();
            for _ in 0..case["uses"].as_u64().unwrap_or(1) {
                caller.accept_handoff(&envelope, case["audience"].as_str().unwrap(), &ring).await?;
            }
            sayso::Result::<()>::Ok(())
        };
        let theirs = case["error"].as_str().map(|error| codes.iter().find(|(word, _)| error.contains(word)));
        let expected = case["contract"].as_str().or(theirs.map(|found| found.unwrap().1));
        let found = outcome.await.err().map(|error| error.code().to_string());
        assert_eq!(found.as_deref(), expected, "{}", case["name"]);
    }
}

#[test]
#[ignore = "needs SAYSO_VECTORS"]
fn a_hop_narrows_as_in_agency_and_in_its_issuer_and_action_too() {
    let vectors = &agency_vectors("handoffs")["attenuate"];
    let patched = |base: &Value, patch: &Value| -> Claims {
        let members = base.as_object().into_iter().chain(patch.as_object()).flatten();
        let members = members.map(|(key, value)| (key.clone(), value.clone()));
        from_value(members.chain([("version".into(), json!(VERSION))]).collect()).unwrap()
    };
    for case in cases(&vectors["cases"]) {
        let found = patched(&vectors["base"], &case["patch"])
            .check_narrows(&patched(&vectors["parent"], &Value::Null));
        let refused = case["ok"] == false || case["contract"].is_string();
        assert_eq!(
            found.err().map(|error| error.code()),
            refused.then_some(Code::Escalation),
            "{}",
            case["name"]
        );
    }
}

/// Runs the driver on the package in the folder `SAYSO_AGENCY`, where `scripts/test` installs it.
pub(crate) fn agency(task: Value) -> Value {
    let mut node = Command::new("node");
    node.current_dir(folder_in("SAYSO_AGENCY")).args(["--input-type=module", "--eval"]);
    let output = node.arg(include_str!("../agency/driver.mjs")).arg(task.to_string()).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice(&output.stdout).unwrap()
}

#[tokio::test]
async fn the_npm_package_verifies_our_envelopes_and_we_verify_its_own() {
    for algorithm in ["HS256", "EdDSA", "ES256"] {
        let jwk = agency(json!({"task": "generate", "algorithm": algorithm}));
        let key = SigningKey::from_jwk(&jwk).unwrap();
        let public = key.verifying_key().to_jwk().unwrap_or(jwk.clone());
        let verify = |envelope: &Envelope| {
            let (task, now) = ("verify", START);
            agency(
                json!({"task": task, "algorithm": algorithm, "jwk": public, "envelope": envelope, "audience": AUDIENCE, "now": now}),
            )
        };
        let widened = |mut envelope: Envelope| {
            envelope.claims["scopes"] = json!(["admin"]);
            envelope
        };

        let ours = Envelope::dangerously_sign(&claims(), &key).await.unwrap();
        assert_eq!(verify(&ours), json!(claims()), "{algorithm}");
        assert_eq!(verify(&widened(ours)), json!({"error": "Invalid agent handoff signature"}));

        let theirs = agency(json!({"task": "sign", "algorithm": algorithm, "jwk": jwk, "claims": claims()}));
        let (theirs, caller, mut ring) =
            (from_value::<Envelope>(theirs).unwrap(), at(START).await, KeyRing::new());
        ring.trust(VerifyingKey::from_jwk(&public).unwrap(), Issuers::only(["bot"])).unwrap();
        assert_eq!(
            code(caller.accept_handoff(&widened(theirs.clone()), AUDIENCE, &ring).await),
            Code::BadSignature
        );
        assert_eq!(caller.accept_handoff(&theirs, AUDIENCE, &ring).await.unwrap(), claims(), "{algorithm}");
    }
}
