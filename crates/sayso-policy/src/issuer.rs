//! Outside issuers whose JWTs agents sign in with.

use std::net::IpAddr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use url::Url;

use crate::{ObjectRef, Problem, Subject, json};

/// A cluster, a cloud or a CI service that vouches for agents, so that they need no stored secret.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Issuer {
    /// The `iss` of its JWTs, exactly. Its keys are discovered there, unless `jwks_uri` or `keys` is given.
    pub issuer: String,
    /// What their `aud` must hold. Choose one that no other service accepts, such as this server's URL.
    pub audience: String,
    /// Where to fetch its keys.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub jwks_uri: Option<String>,
    /// Its public keys, as JWKs. Nothing is then fetched.
    #[serde(default, deserialize_with = "json::stated", skip_serializing_if = "Option::is_none")]
    pub keys: Option<Vec<Value>>,
    /// Which of its subjects is which agent.
    pub workloads: Vec<Workload>,
}

/// One subject of an issuer, and the agent that it signs in as.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Workload {
    /// The JWT's `sub`, exactly.
    pub subject: String,
    /// Other claims that the JWT must have, with just these values.
    #[serde(default, deserialize_with = "json::object", skip_serializing_if = "json::Object::is_empty")]
    pub claims: json::Object,
    /// The agent's id.
    pub agent: String,
}

impl Workload {
    /// Whether a JWT with these claims is this workload's.
    pub fn matches(&self, claims: &json::Object) -> bool {
        claims.get("sub").is_some_and(|sub| *sub == *self.subject)
            && self.claims.iter().all(|(name, value)| claims.get(name) == Some(value))
    }

    fn check(&self) -> Result<(), Problem> {
        if self.subject.trim().is_empty() || self.subject.contains('*') {
            let problem = Problem::new("a workload's subject is compared exactly, and has no wildcard");
            return Err(problem.help("list each subject").within("subject"));
        }
        match self.agent.strip_prefix("agent:") {
            Some(bare) => Err(Problem::new("this is a bare id").help(format!("did you mean `{bare}`?"))),
            None => ObjectRef::new(Subject::AGENT, &self.agent).map(drop),
        }
        .map_err(|problem| problem.within("agent"))
    }
}

impl Issuer {
    /// Whether keys may be fetched from here: over `https`, or from this machine.
    pub fn fetchable(text: &str) -> Result<Url, Problem> {
        let is_safe = |url: &Url| url.scheme() == "https" || url.scheme() == "http" && Self::is_local(url);
        let url = Url::parse(text).ok().filter(is_safe);
        url.ok_or_else(|| {
            Problem::new(format!("`{text}` must be an `https` URL, unless it is on this machine"))
        })
    }

    /// Whether a URL names this machine.
    pub fn is_local(url: &Url) -> bool {
        url.host_str().is_some_and(is_loopback)
    }

    /// Whether every JWT that `earlier` took for this workload's is still taken for it.
    pub fn still_trusts(&self, earlier: &Self, workload: &Workload) -> bool {
        let has_its_keys = match (&self.keys, &earlier.keys) {
            (Some(keys), Some(before)) => before.iter().all(|key| keys.contains(key)),
            (keys, before) => keys == before && self.jwks_uri == earlier.jwks_uri,
        };
        has_its_keys && self.audience == earlier.audience && self.workloads.contains(workload)
    }

    pub(crate) fn check(&self) -> Result<(), Problem> {
        for (field, text) in [("issuer", &self.issuer), ("audience", &self.audience)] {
            if text.is_empty() || text.trim() != text || text.contains(char::is_control) {
                return Err(Problem::new(format!("`{field}` must be one line of text")).within(field));
            }
        }
        match (&self.keys, &self.jwks_uri) {
            (Some(_), Some(_)) => Err(Problem::new("give `keys` or `jwks_uri`, not both").within("keys")),
            (Some(keys), None) if keys.is_empty() => Err(Problem::new("`keys` is empty").within("keys")),
            (Some(keys), None) => (keys.iter().enumerate()).try_for_each(|(at, key)| {
                check_key(key).map_err(|problem| problem.within(at).within("keys"))
            }),
            (None, Some(url)) => Self::fetchable(url).map(drop).map_err(|problem| problem.within("jwks_uri")),
            (None, None) => Self::fetchable(&self.issuer)
                .map(drop)
                .map_err(|problem| problem.help("or give `jwks_uri` or `keys`").within("issuer")),
        }?;
        let mut workloads = self.workloads.iter().enumerate();
        workloads
            .try_for_each(|(at, one)| one.check().map_err(|problem| problem.within(at).within("workloads")))
    }
}

fn check_key(key: &Value) -> Result<(), Problem> {
    let text = |name: &str| key.get(name).and_then(Value::as_str);
    let members: &[&str] = match (text("kty"), text("crv")) {
        _ if key.get("d").or(key.get("k")).is_some() => {
            return Err(Problem::new("this is a secret key").help("give only the issuer's public keys"));
        }
        (Some("RSA"), _) => &["n", "e"],
        (Some("EC"), Some("P-256" | "P-384")) => &["x", "y"],
        (Some("OKP"), Some("Ed25519")) => &["x"],
        _ => return Err(Problem::new("a key is a JWK: `RSA`, `EC` on P-256 or P-384, or `OKP` on Ed25519")),
    };
    let missing = members.iter().chain(key.get("kid").map(|_| &"kid")).find(|name| text(name).is_none());
    missing.map_or(Ok(()), |name| Err(Problem::new(format!("the key needs `{name}`, as text"))))
}

/// Whether a host, with no port, is this machine.
pub fn is_loopback(host: &str) -> bool {
    let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
    host.eq_ignore_ascii_case("localhost") || address.is_ok_and(|ip| ip.to_canonical().is_loopback())
}
