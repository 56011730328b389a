//! Recognizing an access token: by its signature the first time, and by its digest from then on.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, PoisonError, RwLock};

use sayso_policy::{ObjectRef, Slug, Subject};
use serde::Deserialize;

use super::claims::{self, Claims, DelegatedToken, member};
use crate::delegation::Chain;
use crate::state::State;
use crate::token::{self, TokenDigest};
use crate::{Caller, Millis, Result, Sayso, limits};

const SHARDS: usize = 32;

/// An access token whose signature is good. Whether it is live is for each state to say.
pub(crate) struct Access {
    pub(crate) claims: Claims,
    pub(crate) scopes: Vec<Slug>,
    /// Set if it has an actor.
    pub(crate) delegated: Option<(Arc<DelegatedToken>, Chain)>,
    holder: ObjectRef,
    key_id: String,
    org: i64,
    /// Roughly the memory that it takes.
    bytes: usize,
}

impl Access {
    fn verify(state: &State, token: &str) -> Option<Self> {
        let (key_id, claims) = state.verify_jws::<Claims>(claims::TYPE, token)?;
        let delegated = (claims.sayso.chain.len() > 1).then(|| {
            let (chain, needs) = (claims.sayso.chain.clone(), claims.sayso.needs.clone());
            let token = DelegatedToken {
                id: claims.jti.clone(),
                chain,
                expires_at: claims.expires_at(),
                needs,
                key_id: key_id.clone(),
            };
            let chain = Chain::of_token(&token);
            (Arc::new(token), chain)
        });
        let (holder, org) = (claims.sayso.chain.last()?.clone(), state.snapshot.organization().number);
        Some(Self { scopes: claims.scopes(), claims, delegated, holder, key_id, org, bytes: 4 * token.len() })
    }

    /// The present actor, or else the subject.
    pub(crate) fn holder(&self) -> Subject<'_> {
        member(&self.holder)
    }

    pub(crate) fn is_live(&self, state: &State, now: Millis) -> bool {
        self.claims.expires_at() > now
            && state.credentials.keys.contains_key(&self.key_id)
            && state.credentials.upholds(&self.claims.sayso.needs)
    }

    /// Whether it may be presented to this resource of ours. `None` is the API itself.
    pub(crate) fn opens(&self, resource: Option<&str>) -> bool {
        !self.claims.sayso.external
            && (!self.claims.sayso.bound || resource.is_some_and(|url| self.claims.aud == url))
    }
}

/// The access tokens that this node has verified, up to a size.
#[derive(Default)]
pub(crate) struct Verified {
    shards: [RwLock<Shard>; SHARDS],
    /// How many times a token was not here, and its signature was checked.
    pub(crate) checks: AtomicU64,
}

#[derive(Default)]
struct Shard {
    tokens: HashMap<TokenDigest, Arc<Access>, foldhash::fast::RandomState>,
    bytes: usize,
}

impl Verified {
    fn shard(&self, [first, ..]: &TokenDigest) -> Option<&RwLock<Shard>> {
        self.shards.get(usize::from(*first) % SHARDS)
    }

    fn get(&self, digest: &TokenDigest) -> Option<Arc<Access>> {
        self.shard(digest)?.read().unwrap_or_else(PoisonError::into_inner).tokens.get(digest).cloned()
    }

    fn keep(&self, digest: TokenDigest, access: Arc<Access>, now: Millis) {
        const ROOM: usize = limits::VERIFIED_TOKEN_BYTES / SHARDS;
        let Some(shard) = self.shard(&digest) else { return };
        let mut shard = shard.write().unwrap_or_else(PoisonError::into_inner);
        if shard.bytes + access.bytes > ROOM {
            // The expired go, and enough others that this is seldom needed.
            let mut kept = 0;
            shard.tokens.retain(|_, token| {
                let stays = token.claims.expires_at() > now && kept + token.bytes <= ROOM / 4 * 3;
                kept += if stays { token.bytes } else { 0 };
                stays
            });
            shard.bytes = kept;
        }
        shard.bytes += access.bytes;
        shard.tokens.insert(digest, access);
    }
}

impl Sayso {
    /// `None` if it is no access token that this node can verify.
    pub(crate) fn find_access(&self, token: &str, digest: &TokenDigest) -> Option<Result<Caller>> {
        #[derive(Deserialize)]
        struct Unverified {
            tenant: String,
        }
        let (verified, now) = (&self.node.oauth.verified, self.node.clock.now());
        let access = match verified.get(digest) {
            Some(access) => access,
            None if token.len() > limits::TOKEN_BYTES => return None,
            None => {
                // This only picks the organization whose keys are tried.
                let Unverified { tenant } = jsonwebtoken::dangerous::insecure_decode_claims(token).ok()?;
                let state = self.within(&tenant).ok()?.org.state();
                verified.checks.fetch_add(1, Ordering::Relaxed);
                let access = Arc::new(Access::verify(&state, token)?);
                // One that opens nothing here lives for minutes, and would only crowd out those that do.
                if !access.claims.sayso.external {
                    verified.keep(*digest, Arc::clone(&access), now);
                }
                access
            }
        };
        let org = Arc::clone(self.node.orgs.load().get(&access.org)?);
        let live = access.is_live(&org.current.load(), now);
        Some(live.then(|| Caller::of_access(Arc::clone(&self.node), org, access)).ok_or_else(token::invalid))
    }
}
