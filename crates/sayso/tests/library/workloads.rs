//! Signing in with the JWT of an outside issuer, which a mock on loopback plays.

use std::sync::atomic::{AtomicI64, Ordering};
use std::sync::{Arc, Mutex};

use aws_lc_rs::signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair};
use jsonwebtoken::jwk::Jwk;
use jsonwebtoken::{Algorithm, EncodingKey, Header};
use sayso::file::PolicyFile;
use sayso::oauth::{AccessToken, Wanted};
use sayso::{Code, Millis, Sayso};
use serde_json::{Value, json};

use crate::mock::Mock;
use crate::support::{MINUTE, START, code, document};

struct Key(&'static str, EncodingKey);

impl Key {
    fn new(id: &'static str) -> Self {
        let pair = EcdsaKeyPair::generate(&ECDSA_P256_SHA256_FIXED_SIGNING).unwrap();
        Self(id, EncodingKey::from_ec_der(pair.to_pkcs8v1().unwrap().as_ref()))
    }

    fn public(&self) -> Value {
        let mut jwk = Jwk::from_encoding_key(&self.1, Algorithm::ES256).unwrap();
        jwk.common.key_id = Some(self.0.into());
        json!(jwk)
    }

    fn sign(&self, claims: &Value) -> String {
        let header = Header { kid: Some(self.0.into()), ..Header::new(Algorithm::ES256) };
        jsonwebtoken::encode(&header, claims, &self.1).unwrap()
    }
}

struct Cluster {
    sayso: Sayso,
    time: Arc<AtomicI64>,
    mock: Mock,
    /// Its discovery document and its key set in one.
    served: Arc<Mutex<Value>>,
}

impl Cluster {
    async fn start(key: &Key) -> Self {
        let (served, time) = (Arc::<Mutex<Value>>::default(), Arc::new(AtomicI64::new(START)));
        let (answer, clock) = (Arc::clone(&served), Arc::clone(&time));
        let mock = Mock::start(move |_, _| answer.lock().unwrap().to_string()).await;
        let sayso = Sayso::builder().clock(move || clock.load(Ordering::SeqCst)).build().await.unwrap();
        let cluster = Self { sayso, time, mock, served };
        cluster.publish(&[key]);
        cluster.trust(json!({})).await;
        cluster
    }

    fn publish(&self, keys: &[&Key]) {
        let others = [json!({"kty": "oct", "k": "c2VjcmV0"}), json!({"kty": "AKP"}), json!(7)];
        let keys: Vec<_> = others.into_iter().chain(keys.iter().map(|key| key.public())).collect();
        *self.served.lock().unwrap() =
            json!({"issuer": self.mock.url, "jwks_uri": self.mock.url, "keys": keys});
    }

    async fn trust(&self, changes: Value) {
        let workloads = json!([
            {"subject": "sa:shop:bot", "claims": {"cluster": "prod"}, "agent": "bot"},
            {"subject": "sa:shop:old", "agent": "retired"},
        ]);
        let issuer =
            with(json!({"issuer": self.mock.url, "audience": "sayso", "workloads": workloads}), changes);
        let file = json!({"agents": [{"id": "bot"}], "issuers": [issuer]});
        self.sayso.admin().apply(document(&file.to_string())).await.unwrap();
    }

    fn claims(&self, changes: Value) -> Value {
        let exp = self.time.load(Ordering::SeqCst) / 1000 + 600;
        with(
            json!({"iss": self.mock.url, "aud": ["x", "sayso"], "sub": "sa:shop:bot", "cluster": "prod", "exp": exp}),
            changes,
        )
    }

    async fn present(&self, jwt: &str) -> sayso::Result<AccessToken> {
        self.sayso.workload(jwt, None).await?.access_token(&Wanted::default()).await
    }

    async fn sign_in(&self, key: &Key) -> sayso::Result<AccessToken> {
        self.present(&key.sign(&self.claims(json!({})))).await
    }

    fn advance(&self, span: Millis) {
        self.time.fetch_add(span, Ordering::SeqCst);
    }

    /// Each is of the discovery document and then of the keys.
    fn fetches(&self) -> usize {
        self.mock.received().len().div_ceil(2)
    }
}

fn with(mut object: Value, changes: Value) -> Value {
    let members = object.as_object_mut().unwrap();
    members.extend(changes.as_object().unwrap().clone());
    members.retain(|_, value| !value.is_null());
    object
}

#[tokio::test]
async fn issuer_audience_subject_claims_and_times_must_all_match() {
    let key = Key::new("a");
    let cluster = Cluster::start(&key).await;
    let token = cluster.sign_in(&key).await.unwrap();
    assert_eq!((&*token.claims.sub, token.expires_in()), ("agent_bot", 600));
    for changes in [
        json!({"iss": "https://elsewhere.example"}),
        json!({"aud": "other"}),
        json!({"aud": null}),
        json!({"sub": "sa:shop:bot2"}),
        json!({"sub": "sa:shop:old"}),
        json!({"cluster": "test"}),
        json!({"cluster": null}),
        json!({"exp": START / 1000}),
        json!({"exp": null}),
        json!({"nbf": START / 1000 + 120}),
        json!({"nbf": "now"}),
    ] {
        assert_eq!(
            code(cluster.present(&key.sign(&cluster.claims(changes.clone()))).await),
            Code::InvalidClient,
            "{changes}"
        );
    }
    let claims = cluster.claims(json!({}));
    let shared =
        jsonwebtoken::encode(&Header::default(), &claims, &EncodingKey::from_secret(b"secret").unwrap())
            .unwrap();
    let unsigned = format!("eyJhbGciOiJub25lIn0.{}.", shared.split('.').nth(1).unwrap());
    for forged in [&shared, &unsigned, &Key::new("a").sign(&claims), "", ".."] {
        assert_eq!(code(cluster.present(forged).await), Code::InvalidClient);
    }
    assert_eq!(code(cluster.sayso.workload(&key.sign(&claims), Some("other")).await), Code::InvalidClient);
    assert_eq!(code(cluster.sayso.authenticate(&key.sign(&claims)).await), Code::InvalidToken);
    assert_eq!(cluster.fetches(), 1);
}

#[tokio::test]
async fn keys_follow_a_rotation_and_are_fetched_at_a_bounded_rate() {
    let (old, new) = (Key::new("old"), Key::new("new"));
    let cluster = Cluster::start(&old).await;
    cluster.sign_in(&old).await.unwrap();
    cluster.publish(&[&old, &new]);
    for _ in 0..5 {
        assert_eq!(code(cluster.sign_in(&new).await), Code::InvalidClient);
    }
    cluster.advance(10_000);
    cluster.sign_in(&old).await.unwrap();
    assert_eq!(cluster.fetches(), 1);
    cluster.sign_in(&new).await.unwrap();
    assert_eq!(cluster.fetches(), 2);

    cluster.publish(&[&new]);
    cluster.advance(5 * MINUTE);
    assert_eq!(code(cluster.sign_in(&old).await), Code::InvalidClient);

    // An answer for another issuer counts as none.
    cluster.served.lock().unwrap()["issuer"] = "https://elsewhere.example".into();
    cluster.advance(59 * MINUTE);
    cluster.sign_in(&new).await.unwrap();
    cluster.advance(MINUTE);
    assert_eq!(code(cluster.sign_in(&new).await), Code::Unavailable);
}

#[tokio::test]
async fn tokens_end_with_the_trust_that_they_came_from() {
    let (key, next) = (Key::new("a"), Key::new("b"));
    for (changes, survives) in [
        (json!({"keys": [key.public(), next.public()]}), true),
        (json!({"keys": [next.public()]}), false),
        (json!({"keys": [key.public()], "audience": "other"}), false),
        (json!({"keys": [key.public()], "workloads": []}), false),
    ] {
        let cluster = Cluster::start(&next).await;
        cluster.trust(json!({"keys": [key.public()]})).await;
        let token = cluster.sign_in(&key).await.unwrap().secret;
        cluster.trust(changes).await;
        assert_eq!(cluster.sayso.authenticate(&token).await.is_ok(), survives);
        assert_eq!((cluster.sign_in(&key).await.is_ok(), cluster.fetches()), (survives, 0));
    }
}

#[test]
fn an_entry_that_would_trust_too_much_does_not_load() {
    let sound = json!({"issuer": "https://ci.example", "audience": "sayso", "workloads": [{"subject": "s", "agent": "bot"}]});
    let load = |changes| {
        PolicyFile::parse("sayso.yaml", &json!({"issuers": [with(sound.clone(), changes)]}).to_string())
    };
    assert!(load(json!({})).is_ok());
    for (changes, cause) in [
        (json!({"issuer": "http://ci.example"}), "`https` URL"),
        (json!({"jwks_uri": "http://ci.example/keys"}), "`https` URL"),
        (json!({"audience": ""}), "one line"),
        (json!({"audience": null}), "audience"),
        (json!({"keys": []}), "empty"),
        (json!({"keys": [{"kty": "oct", "k": "c2VjcmV0"}]}), "secret key"),
        (json!({"keys": [{"kty": "RSA", "n": "AQAB"}]}), "needs `e`"),
        (json!({"workloads": [{"subject": "repo:acme/*", "agent": "bot"}]}), "no wildcard"),
    ] {
        let error = load(changes).err().unwrap().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[tokio::test]
async fn a_caller_who_hangs_up_does_not_use_up_a_turn_to_fetch() {
    let key = Key::new("a");
    let cluster = Cluster::start(&key).await;
    tokio::select! {
        biased;
        _ = cluster.sign_in(&key) => panic!("it had no keys to fetch"),
        () = std::future::ready(()) => {}
    }
    cluster.sign_in(&key).await.unwrap();
    assert_eq!(cluster.fetches(), 1);
}
