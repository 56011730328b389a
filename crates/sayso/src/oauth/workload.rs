//! Signing in with a JWT from an issuer that the policy file trusts, as in RFC 7523.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use sayso_policy::Issuer;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Client, OutsideIssuer};
use crate::multimap::MultiMap;
use crate::state::State;
use crate::{Code, Error, Millis, Result, Sayso, limits};

/// The trusted issuers, by organization and name.
#[derive(Default)]
pub(super) struct Issuers(Mutex<BTreeMap<(i64, String), Arc<Trusted>>>);

/// What is kept for one entry of the policy file.
struct Trusted {
    entry: Arc<Issuer>,
    /// With its cache of keys, which passes to a later entry that has the same ones.
    verifier: Arc<OutsideIssuer>,
    /// The places of the entry's workloads.
    by_subject: MultiMap<usize>,
}

impl Issuers {
    fn trusted(&self, state: &State, entry: &Arc<Issuer>) -> Result<Arc<Trusted>> {
        let (org, name) = (state.snapshot.organization().number, &entry.issuer);
        let mut all = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let verifier = match (all.get(&(org, name.clone())), &entry.keys, &entry.jwks_uri) {
            (Some(same), ..) if Arc::ptr_eq(&same.entry, entry) => return Ok(Arc::clone(same)),
            (Some(old), keys, url) if (&old.entry.keys, &old.entry.jwks_uri) == (keys, url) => {
                Arc::clone(&old.verifier)
            }
            (_, Some(keys), _) => OutsideIssuer::with_keys(name, keys).into(),
            (_, None, Some(url)) => OutsideIssuer::with_jwks_uri(name, url)?.into(),
            (_, None, None) => OutsideIssuer::discovered(name)?.into(),
        };
        let mut by_subject = MultiMap::default();
        entry.workloads.iter().enumerate().for_each(|(at, one)| by_subject.insert(&one.subject, at));
        let trusted = Arc::new(Trusted { entry: Arc::clone(entry), verifier, by_subject });
        all.retain(|(of, name), _| *of != org || state.snapshot.issuer(name).is_some());
        all.insert((org, name.clone()), Arc::clone(&trusted));
        Ok(trusted)
    }
}

impl Sayso {
    /// The agent that this JWT stands for. `client_id` chooses, when it may stand for several.
    ///
    /// The agent's access token then ends no later than the JWT.
    pub async fn workload(&self, jwt: &str, client_id: Option<&str>) -> Result<Client> {
        #[derive(Deserialize)]
        struct Unverified {
            iss: String,
        }
        let refused = |why: String| Error::new(Code::InvalidClient, why);
        let state = self.org.state();
        self.node.check_fresh(&state)?;
        // This only picks the entry, which says where the keys are.
        let named = Some(jwt).filter(|jwt| jwt.len() <= limits::TOKEN_BYTES);
        let named =
            named.and_then(|jwt| jsonwebtoken::dangerous::insecure_decode_claims::<Unverified>(jwt).ok());
        let entry = named.and_then(|named| state.snapshot.issuer(&named.iss));
        let entry = entry.ok_or_else(|| refused("this is no JWT of an issuer in the policy file".into()))?;
        let trusted = self.node.oauth.issuers.trusted(&state, entry)?;
        let unless_down =
            |error: Error| if error.code() == Code::Unavailable { error } else { refused(error.to_string()) };
        let claims = trusted
            .verifier
            .verify(jwt, &entry.audience, self.node.clock.now())
            .await
            .map_err(unless_down)?;

        let subject = claims.get("sub").unwrap_or(&Value::Null);
        let places = trusted.by_subject.get(subject.as_str().unwrap_or_default());
        let mut found = places
            .filter_map(|at| entry.workloads.get(*at))
            .filter(|workload| workload.matches(&claims) && client_id.is_none_or(|id| id == workload.agent));
        let Some(workload) = found.next() else {
            return Err(refused(format!(
                "no workload of the issuer matches the subject {subject} and its claims"
            )));
        };
        if found.any(|other| other.agent != workload.agent) {
            return Err(refused("the JWT stands for several agents; choose one with `client_id`".into()));
        }
        let mut client = Client::new(self.agent(&workload.agent), "workload").map_err(unless_down)?;
        // Read after the client's draft was made: a change from here on ends its token.
        let snapshot = &self.org.state().snapshot;
        let is_trusted = snapshot
            .issuer(&entry.issuer)
            .is_some_and(|now| Arc::ptr_eq(now, entry) || now.still_trusts(entry, workload));
        if !is_trusted || snapshot.agent(&workload.agent).is_none() {
            return Err(refused(format!("`agent:{}` is not registered", workload.agent)));
        }
        let expiry = claims.get("exp").and_then(Value::as_f64).unwrap_or_default();
        client.draft.until = (expiry * 1000.0) as Millis;
        client.draft.workload = Some(json!({"issuer": entry.issuer, "subject": workload.subject}));
        Ok(client)
    }
}
