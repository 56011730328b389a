//! What ends access tokens before their time.

use sayso_policy::{ObjectRef, Subject};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::claims::{Needs, member};
use crate::caller::Scope;
use crate::change::{Plan, Planner};
use crate::clock::after;
use crate::key::StoredKey;
use crate::multimap::MultiMap;
use crate::random::random_bytes;
use crate::state::State;
use crate::store::{Change, FactRow};
use crate::{Caller, Millis, Result, TokenInfo, limits};

/// The part of a state that access tokens are checked against.
#[derive(Clone, Default)]
pub(crate) struct Credentials {
    /// By id.
    pub(crate) keys: imbl::OrdMap<String, StoredKey>,
    /// By name.
    revocations: imbl::HashMap<String, Revocation>,
    /// The names of the revocations of single tokens.
    by_holder: MultiMap<String>,
    /// The ids of the keys and client secrets that are revoked.
    pub(crate) dead_keys: imbl::HashSet<String>,
}

/// Ends every access token that rests on this name, and was issued before it.
///
/// Which came first is told by the stamp, not the time, so no two clocks are compared.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Revocation {
    /// A token's `jti`, `agent:ID` or `user:ID`.
    pub(crate) name: String,
    /// Random, and never 0.
    stamp: u32,
    /// When the last token that it ends has expired.
    until: Millis,
    /// For one token, who held it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    holder: Option<ObjectRef>,
}

impl Revocation {
    fn put(name: String, until: Millis, holder: Option<ObjectRef>) -> Result<Change> {
        let stamp = u32::from_le_bytes(random_bytes()?).max(1);
        Ok(Change::Put(FactRow::of_revocation(&Self { name, stamp, until, holder })?))
    }

    pub(crate) fn of_all(subject: Subject<'_>, now: Millis) -> Result<Change> {
        Self::put(subject.to_string(), after(now, limits::LONGEST_ACCESS_TOKEN), None)
    }
}

impl Credentials {
    pub(crate) fn put(&mut self, one: Revocation) {
        one.holder.iter().for_each(|holder| self.by_holder.insert(holder, one.name.clone()));
        self.revocations.insert(one.name.clone(), one);
    }

    pub(crate) fn remove(&mut self, one: &Revocation) {
        one.holder.iter().for_each(|holder| self.by_holder.remove(holder, one.name.clone()));
        self.revocations.remove(&one.name);
    }

    pub(crate) fn upholds(&self, needs: &Needs) -> bool {
        needs.iter().all(|(name, seen)| {
            self.revocations.get(name).is_none_or(|latest| latest.stamp == *seen)
                && !self.dead_keys.contains(name)
        })
    }

    pub(crate) fn needs(&self, names: impl Iterator<Item = String>) -> Needs {
        let stamp = |name: &str| self.revocations.get(name).map_or(0, |latest| latest.stamp);
        names.map(|name| (name.clone(), stamp(&name))).collect()
    }
}

/// Revokes one access token, and so all that were derived from it.
pub(super) struct RevokeAccess {
    pub(super) id: String,
    pub(super) holder: ObjectRef,
    pub(super) expires_at: Millis,
}

impl Planner for RevokeAccess {
    type Output = ();
    const SCOPE: Scope = Scope::Evaluate;
    const REVOKES: bool = true;

    async fn plan(&self, caller: &Caller, state: &State) -> Result<Plan<()>> {
        let (all, now) = (&state.credentials.revocations, caller.now());
        let earlier: Vec<_> =
            state.credentials.by_holder.get(&self.holder).filter_map(|name| all.get(name)).collect();
        let is_last = earlier.len() >= limits::REVOKED_TOKENS;
        let changes = match all.contains_key(&self.id) {
            true => Vec::new(),
            // One entry for all of its tokens takes the place of theirs, so the facts stay few.
            false if is_last => (earlier.into_iter())
                .map(|one| Ok(Change::Remove(FactRow::of_revocation(one)?)))
                .chain([Revocation::of_all(member(&self.holder), now)])
                .collect::<Result<_>>()?,
            false => vec![Revocation::put(self.id.clone(), self.expires_at, Some(self.holder.clone()))?],
        };
        let (target, context) = (("token", self.id.clone()), json!({"subject": self.holder, "all": is_last}));
        Ok(Plan { changes, output: (), event: "token.revoked", target, context })
    }
}

impl Caller {
    /// Forgets the revocations and retired signing keys that bore on no live token even at `cutoff`,
    /// and the keys and client secrets that were dead by `keys_cutoff`.
    pub(crate) async fn expire_credentials(&self, cutoff: Millis, keys_cutoff: Millis) -> Result<()> {
        let forget = Forget { cutoff, keys_cutoff };
        if !forget.removals(&self.org.state())?.is_empty() {
            self.change(forget).await?;
        }
        Ok(())
    }
}

struct Forget {
    cutoff: Millis,
    keys_cutoff: Millis,
}

impl Forget {
    fn removals(&self, state: &State) -> Result<Vec<Change>> {
        let Credentials { keys, revocations, .. } = &state.credentials;
        let is_spent = |at: Millis| after(at, limits::LONGEST_ACCESS_TOKEN) <= self.cutoff;
        let keys = keys.values().filter(|key| key.info.retired_at.is_some_and(is_spent));
        let revocations = revocations.values().filter(|one| one.until <= self.cutoff);
        // The first one stays, or a restart would give `admin` its first token again.
        let first = state.tokens.values().map(|token| (token.info.created_at, &token.info.id)).min();
        let tokens = state.tokens.values().filter(|token| {
            let TokenInfo { id, created_at, revoked_at, expires_at, .. } = &token.info;
            let is_old = |&end: &Millis| end <= self.keys_cutoff && is_spent(end);
            revoked_at.iter().chain(expires_at).any(is_old) && first != Some((*created_at, id))
        });
        let rows = (keys.map(FactRow::of_signing_key))
            .chain(revocations.map(FactRow::of_revocation))
            .chain(tokens.map(|token| FactRow::of_token(token)));
        Ok(rows.map(|row| row.map(Change::Remove)).collect::<Result<_, _>>()?)
    }
}

impl Planner for Forget {
    type Output = ();
    const SCOPE: Scope = Scope::Evaluate;

    async fn plan(&self, _: &Caller, state: &State) -> Result<Plan<()>> {
        let changes = self.removals(state)?;
        let (target, context) = (("token", "expired".into()), json!({"count": changes.len()}));
        Ok(Plan { changes, output: (), event: "token.purged", target, context })
    }
}
