//! An organization's stored tokens, indexed so that a change to one reads none of the others.

use std::ops::Deref;
use std::sync::Arc;

use imbl::ordmap::DiffItem;
use sayso_policy::Subject;

use super::{StoredToken, TokenDigest};
use crate::multimap::MultiMap;

type ByDigest = imbl::GenericHashMap<
    TokenDigest,
    Arc<StoredToken>,
    foldhash::fast::RandomState,
    imbl::shared_ptr::DefaultSharedPtr,
>;

/// Reads as a map from digests.
#[derive(Clone, Default)]
pub(crate) struct Tokens {
    by_digest: ByDigest,
    by_id: imbl::OrdMap<String, TokenDigest>,
    by_holder: MultiMap<TokenDigest>,
}

impl Deref for Tokens {
    type Target = ByDigest;

    fn deref(&self) -> &ByDigest {
        &self.by_digest
    }
}

impl Tokens {
    pub(crate) fn put(&mut self, token: StoredToken) {
        self.by_id.insert(token.info.id.clone(), token.digest);
        self.by_holder.insert(token.info.holder(), token.digest);
        self.by_digest.insert(token.digest, Arc::new(token));
    }

    pub(crate) fn remove(&mut self, token: &StoredToken) {
        self.by_id.remove(&token.info.id);
        self.by_holder.remove(token.info.holder(), token.digest);
        self.by_digest.remove(&token.digest);
    }

    pub(crate) fn with_id(&self, id: &str) -> Option<&StoredToken> {
        self.by_digest.get(self.by_id.get(id)?).map(Arc::as_ref)
    }

    /// Dead ones too, oldest first.
    pub(crate) fn of(&self, holder: Subject<'_>) -> Vec<&StoredToken> {
        let held = self.by_holder.get(holder).filter_map(|digest| self.by_digest.get(digest));
        let mut held: Vec<_> = held.map(Arc::as_ref).collect();
        held.sort_unstable_by_key(|&token| (token.info.created_at, &token.info.id));
        held
    }

    /// The digests that `other` lacks. It reads nothing that the two still share.
    pub(crate) fn beyond(&self, other: &Self) -> Vec<TokenDigest> {
        let added = other.by_id.diff(&self.by_id).filter_map(|item| match item {
            DiffItem::Add(_, digest) | DiffItem::Update { new: (_, digest), .. } => Some(*digest),
            DiffItem::Remove(..) => None,
        });
        added.collect()
    }
}
