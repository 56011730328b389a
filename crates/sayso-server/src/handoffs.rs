//! Signing and verifying handoffs, and the keys of other issuers.

use std::collections::BTreeMap;

use axum::extract::State;
use sayso::handoff::{Claims, Envelope, HandoffRequest, KeyRing};
use sayso::policy::json;
use sayso::{Caller, Code, Error};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::extract::{Auth, Json, Nothing, Query};
use crate::reply::{Reply, ok};
use crate::routes::App;
use crate::table::Table;

pub(crate) fn routes(table: &mut Table) {
    let mut table = table.area("Handoffs");
    table.post("/api/v1/handoffs", sign, "Sign a handoff");
    table.post("/api/v1/handoffs/verify", verify, "Accept a handoff");
    table.get("/api/v1/handoffs/keys", keys, "List handoff keys");
}

/// The keys of other issuers that each organization trusts, besides its own.
#[derive(Clone, Debug, Default)]
pub struct HandoffKeys {
    /// By the organization's slug.
    rings: BTreeMap<String, KeyRing>,
}

impl HandoffKeys {
    /// Reads a JWK set. Each key has `issuers`, as [`KeyRing::trust_jwk`] takes it, and may have an
    /// `org`. One with no `org` is for the organization `home`.
    pub fn parse(text: &[u8], home: &str) -> sayso::Result<Self> {
        let invalid = |message: String| Error::new(Code::InvalidRequest, message);
        let set = json::parse(text).map_err(|error| invalid(error.to_string()))?;
        let keys = set.get("keys").and_then(Value::as_array);
        let mut rings = BTreeMap::<_, KeyRing>::new();
        for key in keys.ok_or_else(|| invalid("expected `{\"keys\": […]}`".into()))? {
            let org = key.get("org").map_or(Some(home), Value::as_str);
            let org = org.ok_or_else(|| invalid("a key's `org` is not text".into()))?;
            rings.entry(org.to_owned()).or_default().trust_jwk(key)?;
        }
        Ok(Self { rings })
    }

    fn of(&self, caller: &Caller) -> &KeyRing {
        static NONE: KeyRing = KeyRing::new();
        self.rings.get(&*caller.organization().slug).unwrap_or(&NONE)
    }
}

async fn sign(Auth(caller): Auth, Json(request): Json<HandoffRequest>) -> Reply<Envelope> {
    ok(&caller.sign_handoff(request).await?)
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "PresentedHandoff")]
pub(crate) struct Presented {
    envelope: Envelope,
    audience: String,
}

async fn verify(State(app): State<App>, Auth(caller): Auth, Json(body): Json<Presented>) -> Reply<Claims> {
    ok(&caller.accept_handoff(&body.envelope, &body.audience, app.handoff_keys.of(&caller)).await?)
}

/// A JWK set, as in RFC 7517.
#[derive(Serialize, JsonSchema)]
pub(crate) struct KeySet {
    #[schemars(with = "Vec<json::Object>")]
    keys: Vec<Value>,
}

async fn keys(Auth(caller): Auth, _: Query<Nothing>) -> Reply<KeySet> {
    ok(&KeySet { keys: caller.handoff_keys().await?.iter().filter_map(|key| key.to_jwk()).collect() })
}
