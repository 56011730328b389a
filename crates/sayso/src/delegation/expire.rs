//! Forgetting dead grants: after their retention, or sooner if their issuer has no room for new ones.

use std::collections::HashSet;
use std::sync::Arc;

use sayso_policy::Subject;
use serde_json::json;

use crate::caller::Scope;
use crate::change::{Plan, Planner};
use crate::clock::after;
use crate::state::State;
use crate::store::{Change, FactRow, Purge};
use crate::{Caller, Grant, Millis, Result, limits, retention};

impl Caller {
    /// Forgets those that had expired by this time.
    pub(crate) async fn expire_grants(&self, cutoff: Millis) -> Result<u64> {
        let state = self.org.state();
        self.forget(&state, state.grants.values().filter(|grant| grant.bounds.expires_at <= cutoff)).await
    }

    /// Forgets an issuer's dead grants, to make room for new ones.
    pub(super) async fn forget_grants_of(&self, issuer: Subject<'_>) -> Result<()> {
        let (state, now) = (self.org.state(), self.now());
        // A handoff that names an unknown grant counts as another service's, so a revocation must outlast it.
        let is_outlived = |at| after(at, limits::LONGEST_HANDOFF + limits::HANDOFF_SKEW) <= now;
        let mut dead = state.grants.of(issuer);
        dead.retain(|grant| {
            grant.issuer() == issuer
                && (grant.bounds.expires_at <= now || grant.revoked_at.is_some_and(is_outlived))
        });
        self.home().user(retention::ACTOR).forget(&state, dead).await.map(drop)
    }

    /// Those below a dead grant are dead too, and go with it. Whatever an open action is under stays.
    async fn forget<'a>(
        &self,
        state: &'a State,
        dead: impl IntoIterator<Item = &'a Arc<Grant>>,
    ) -> Result<u64> {
        let mut dead = state.grants.and_below(dead);
        if dead.is_empty() {
            return Ok(0);
        }
        let mut needed = HashSet::new();
        for open in self.open_actions(None).await? {
            let chain = open.action.actor.delegation_id.and_then(|id| state.lineage(&id).ok());
            needed.extend(chain.iter().flat_map(|chain| &chain.0).map(|grant| grant.delegation_id.clone()));
        }
        dead.retain(|grant| !needed.contains(&grant.delegation_id));
        // The charges go first: with the grant gone, nothing would tell that they are there.
        let ledgers = dead.iter().map(|grant| grant.ledger_key()).collect();
        self.node.store.purge(self.org.number, Purge::Charges(ledgers)).await?;
        let ids = dead.iter().map(|grant| grant.delegation_id.clone()).collect();
        Ok(self.change(Forget(ids)).await?.1)
    }
}

struct Forget(Vec<String>);

impl Planner for Forget {
    type Output = u64;
    const SCOPE: Scope = Scope::Evaluate;

    async fn plan(&self, _: &Caller, state: &State) -> Result<Plan<u64>> {
        let grants = self.0.iter().filter_map(|id| state.grants.get(id));
        let removal = |grant: &Arc<Grant>| FactRow::of_grant(grant).map(Change::Remove);
        let changes: Vec<_> = grants.map(removal).collect::<Result<_, _>>()?;
        Ok(Plan {
            output: changes.len() as u64,
            event: "delegation.purged",
            target: ("delegation", "expired".into()),
            context: json!({"count": changes.len()}),
            changes,
        })
    }
}
