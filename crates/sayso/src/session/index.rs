//! An organization's links and sessions, indexed so that a sign-in reads no other user's live ones.

use std::sync::Arc;

use super::Session;
use crate::Millis;
use crate::multimap::MultiMap;
use crate::token::TokenDigest;

#[derive(Clone, Default)]
pub(crate) struct Sessions {
    by_digest: imbl::HashMap<TokenDigest, Arc<Session>>,
    by_user: MultiMap<TokenDigest>,
    by_expiry: imbl::OrdSet<(Millis, TokenDigest)>,
}

impl Sessions {
    pub(crate) fn put(&mut self, session: Arc<Session>) {
        self.by_user.insert(&session.user, session.digest);
        self.by_expiry.insert((session.expires_at, session.digest));
        self.by_digest.insert(session.digest, session);
    }

    pub(crate) fn remove(&mut self, session: &Session) {
        self.by_user.remove(&session.user, session.digest);
        self.by_expiry.remove(&(session.expires_at, session.digest));
        self.by_digest.remove(&session.digest);
    }

    pub(super) fn get(&self, digest: &TokenDigest) -> Option<&Arc<Session>> {
        self.by_digest.get(digest)
    }

    pub(crate) fn of(&self, user: &str) -> impl Iterator<Item = &Arc<Session>> {
        self.by_user.get(user).filter_map(|digest| self.get(digest))
    }

    pub(super) fn expired(&self, now: Millis) -> impl Iterator<Item = &Arc<Session>> {
        let over = self.by_expiry.iter().take_while(move |(end, _)| *end <= now);
        over.filter_map(|(_, digest)| self.get(digest))
    }
}
