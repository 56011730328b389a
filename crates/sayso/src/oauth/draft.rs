//! An access token in the making. It starts as a copy of what a credential may do, and is then cut.

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use sayso_policy::{ObjectRef, Slug, Subject, json};
use serde_json::Value;
use url::{Host, Url};

use super::Credentials;
use super::claims::{Act, Audience, Claims, Provenance, member, sub};
use crate::caller::Scope;
use crate::clock::after;
use crate::random::random;
use crate::scope::{intersection, is_class, is_power};
use crate::state::State;
use crate::{Caller, Code, Error, Millis, Result, SCOPES, limits};

/// What is asked of a new token. The default narrows nothing.
#[derive(Clone, Debug, Default)]
pub struct Wanted {
    /// It gets those of these that may be had. With none, it gets all.
    pub scopes: Vec<String>,
    /// The URL of the one resource that it is to open, as in RFC 8707.
    pub resource: Option<String>,
}

impl Wanted {
    pub(super) fn slugs(&self) -> Result<Vec<Slug>> {
        if self.scopes.len() > limits::TOKEN_SCOPES {
            return Err(too_many_scopes());
        }
        let slugs = self.scopes.iter().map(|name| name.parse::<Slug>());
        slugs.collect::<Result<_, _>>().map_err(|problem| Error::new(Code::InvalidScope, problem.to_string()))
    }
}

/// A token in the making.
pub(crate) struct Draft {
    pub(super) chain: Vec<ObjectRef>,
    /// The ids of the keys, secrets and tokens that it comes from.
    pub(super) sources: BTreeSet<String>,
    /// `None` until it is narrowed.
    pub(crate) scopes: Option<Vec<Slug>>,
    /// As the client wrote them. A resource server may well compare text.
    pub(super) spellings: Vec<String>,
    pub(crate) resource: Option<String>,
    /// It ends no later than this.
    pub(crate) until: Millis,
    pub(crate) lifetime: Duration,
    /// See [`Provenance::external`].
    pub(crate) external: bool,
    /// Claims beside the usual ones.
    pub(crate) more: json::Object,
    /// How it was had, for the audit entry.
    pub(super) grant: &'static str,
    /// The workload that signed in, for the audit entry.
    pub(super) workload: Option<Value>,
    /// The revocations that its credentials were found live against.
    pub(super) seen: Credentials,
}

impl Draft {
    /// Cuts it to those of `asked` that its holder has. With none asked for, it stays as it is.
    pub(super) fn narrow(&mut self, holder: &Caller, asked: &[Slug]) -> Result<()> {
        if !asked.is_empty() {
            let mut scopes =
                self.scopes.as_ref().map_or_else(|| asked.into(), |own| intersection(asked, own));
            if let [subject] = self.chain.as_slice()
                && let agent @ Subject::Agent(_) = member(subject)
            {
                let mut held = capabilities(&holder.org.state(), agent);
                held.extend(asked.iter().filter(|asked| is_class(asked.as_str())).cloned());
                scopes = intersection(&scopes, &held);
            }
            self.scopes = Some(scopes);
        }
        let may_have = |name: &str| match holder.subject() {
            _ if is_class(name) => !is_power(name) && holder.has_scope(name),
            Subject::User(_) => !is_power(name),
            Subject::Agent(_) => true,
        };
        self.scopes.iter_mut().for_each(|scopes| scopes.retain(|scope| may_have(scope.as_str())));
        self.check_scopes()
    }

    pub(super) fn check_scopes(&self) -> Result<()> {
        match self.scopes.as_ref().map(Vec::len) {
            Some(0) => {
                Err(Error::new(Code::InvalidScope, "none of the scope is held, so nothing is left to grant"))
            }
            Some(count) if count > limits::TOKEN_SCOPES => Err(too_many_scopes()),
            _ => Ok(()),
        }
    }

    pub(super) fn bind(&mut self, holder: &Caller, wanted: &Wanted) -> Result<()> {
        let Some(resource) = &wanted.resource else { return Ok(()) };
        match &self.resource {
            Some(bound) if bound != resource => {
                Err(Error::new(Code::InvalidTarget, format!("the token is bound to `{bound}`, and stays so")))
            }
            None if *resource != holder.issuer() => {
                check_resource(resource)?;
                self.resource = Some(resource.clone());
                Ok(())
            }
            _ => Ok(()),
        }
    }

    fn scope_text(&self, state: &State) -> String {
        let whole =
            self.chain.first().map(|subject| capabilities(state, member(subject))).unwrap_or_default();
        let spellings: HashMap<_, _> =
            self.spellings.iter().map(|text| (sayso_policy::canonical(text), text.as_str())).collect();
        let names = self.scopes.as_deref().unwrap_or(&whole).iter().map(Slug::as_str);
        names.map(|name| spellings.get(name).copied().unwrap_or(name)).collect::<Vec<_>>().join(" ")
    }

    pub(super) fn into_claims(self, caller: &Caller) -> Result<Claims> {
        let (state, now, iss) = (caller.org.state(), caller.now(), caller.issuer());
        let (Some(subject), Some(holder)) = (self.chain.first(), self.chain.last()) else {
            return Err(crate::token::invalid());
        };
        let (iat, exp) = (now.div_euclid(1000), self.until.min(after(now, self.lifetime)).div_euclid(1000));
        if exp <= iat {
            return Err(Error::new(Code::InvalidGrant, "the credential expires within a second"));
        }
        let (jti, actors) = (random::<12>("jwt")?, self.chain.iter().skip(1));
        let act = actors
            .fold(None, |act, actor| Some(Box::new(Act { sub: sub(&state.snapshot, member(actor)), act })));
        let names = self.chain.iter().map(ToString::to_string).chain(self.sources.iter().cloned());
        Ok(Claims {
            sub: sub(&state.snapshot, member(subject)),
            aud: Audience::One(
                (self.resource.clone())
                    .unwrap_or_else(|| if act.is_some() { holder.id().into() } else { iss.clone() }),
            ),
            iss,
            exp,
            iat,
            client_id: holder.id().into(),
            scope: self.scope_text(&state),
            tenant: state.snapshot.organization().slug.to_string(),
            act,
            sayso: Provenance {
                needs: self.seen.needs(names.chain([jti.clone()])),
                chain: self.chain,
                whole: self.scopes.is_none(),
                bound: self.resource.is_some(),
                external: self.external,
            },
            jti,
            more: self.more,
        })
    }
}

impl Caller {
    /// A token that may do just what this caller's credential may, and that dies with it.
    pub(crate) fn draft(&self, grant: &'static str) -> Result<Draft> {
        // A revocation after this state ends the new token, and one before it fails the caller.
        let state = self.org.state();
        self.admit(&state, Scope::Evaluate)?;
        let mut draft = Draft {
            chain: vec![ObjectRef::new(self.subject().kind(), self.subject().id())?],
            sources: self.key().map(|key| key.info.id.clone()).into_iter().collect(),
            scopes: self.scopes().map(Into::into),
            spellings: Vec::new(),
            resource: None,
            until: self.key().and_then(|key| key.info.expires_at).unwrap_or(Millis::MAX),
            lifetime: limits::ACCESS_TOKEN,
            external: false,
            more: json::Object::new(),
            grant,
            workload: None,
            seen: state.credentials.clone(),
        };
        if let Some(Claims { sayso: from, aud, exp, .. }) = self.access().map(|access| &access.claims) {
            let members: Vec<_> = from.chain.iter().map(ToString::to_string).collect();
            draft.sources.extend(from.needs.keys().filter(|name| !members.contains(name)).cloned());
            (draft.chain, draft.until) = (from.chain.clone(), exp.saturating_mul(1000));
            draft.resource = aud.one().filter(|_| from.bound).map(Into::into);
        } else if let (Some(own), Subject::Agent(_)) = (&draft.scopes, self.subject()) {
            // A key may name anything, and a resource server takes a token's scope for what is held.
            let mut held = capabilities(&state, self.subject());
            held.extend(SCOPES.iter().filter_map(|class| class.parse().ok()));
            let mut scopes = intersection(own, &held);
            scopes.retain(|scope| !SCOPES.contains(&scope.as_str()) || !is_power(scope.as_str()));
            draft.scopes = Some(scopes);
        }
        Ok(draft)
    }
}

/// A user has none.
pub(super) fn capabilities(state: &State, subject: Subject<'_>) -> Vec<Slug> {
    let agent = state.snapshot.agent(subject.id()).filter(|_| matches!(subject, Subject::Agent(_)));
    agent.iter().flat_map(|agent| &agent.capabilities).map(|held| held.slug().clone()).collect()
}

fn too_many_scopes() -> Error {
    Error::new(Code::InvalidScope, format!("a token has at most {} scopes", limits::TOKEN_SCOPES))
}

fn check_resource(resource: &str) -> Result<()> {
    let is_private = |host: Host<&str>| match host {
        Host::Domain(name) => {
            !name.contains('.') || [".localhost", ".local", ".internal"].iter().any(|end| name.ends_with(end))
        }
        Host::Ipv4(address) => address.is_loopback() || address.is_private(),
        Host::Ipv6(address) => address.is_loopback() || address.is_unique_local(),
    };
    let is_plain = resource.len() <= limits::ID_BYTES && resource.bytes().all(|byte| byte.is_ascii_graphic());
    let url = Url::parse(resource).ok().filter(|url| is_plain && url.fragment().is_none());
    match url.as_ref().map(|url| (url.scheme(), url.host())) {
        Some(("https", _)) => Ok(()),
        Some(("http", Some(host))) if is_private(host.clone()) => Ok(()),
        _ => Err(Error::new(
            Code::InvalidTarget,
            "`resource` must be an `https` URL with no fragment; `http` is for local and private hosts",
        )),
    }
}
