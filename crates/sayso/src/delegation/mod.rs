//! Delegation: authority passed from a user or an agent to agents, narrowing at each step.
//!
//! Grants are facts, so a revocation is ordered against every lease and consume like any other.

mod chain;
mod expire;
mod grant;
mod index;
mod issue;

use std::collections::HashSet;
use std::sync::Arc;

use sayso_policy::{Money, Subject};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

pub(crate) use self::chain::{Chain, ON_BEHALF};
pub use self::grant::{Bounds, Grant, GrantRequest};
pub(crate) use self::index::Grants;
use crate::caller::{Scope, forbidden};
use crate::change::{Plan, Planner};
use crate::state::State;
use crate::store::{Change, FactRow};
use crate::{Caller, Result};

/// A grant, with what has been spent under it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct GrantState {
    /// The grant.
    #[serde(flatten)]
    pub grant: Grant,
    /// By it and all below it, with what live leases have reserved. Absent if it has no `spendLimit`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub spent: Option<Money>,
}

/// What a revocation changed.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Revoked {
    /// How many grants. None the second time.
    pub revoked: usize,
    /// Which.
    pub delegation_ids: Vec<String>,
    /// Actions under them that were consumed before and have no receipt yet. Nothing can recall those.
    pub running: Vec<String>,
}

impl Caller {
    /// Revokes a grant and all below it. For its user, an issuer at or above it, and admins.
    ///
    /// When it returns, no lease is issued or consumed under any of them.
    pub async fn revoke_delegation(&self, delegation_id: &str) -> Result<Revoked> {
        let (_, ids) = self.change(Revoke::Grant(delegation_id.into())).await?;
        let state = self.org.state();
        // Not only those that this call revoked: it may be a repeat of one whose answer was lost.
        let running =
            self.running_under(state.grants.and_below(state.grants.get(delegation_id)).into_iter()).await?;
        Ok(Revoked { revoked: ids.len(), delegation_ids: ids, running })
    }

    /// The grants that the caller has a part in and those below them, dead ones too, parents first.
    /// An admin sees all. With `agent`, only those that it issued or has, and those below them.
    pub async fn delegations(&self, agent: Option<&str>) -> Result<Vec<GrantState>> {
        let state = self.org.state();
        self.admit(&state, Scope::Delegate)?;
        let (all, own) = (&state.grants, self.subject());
        let has_a_part = |grant: &&Arc<Grant>| matches!(own, Subject::Agent(_)) || grant.user() == Some(own);
        let grants = match (agent, self.is_admin(&state)) {
            (None, true) => all.and_below(all.values()),
            (Some(agent), true) => all.through(agent),
            (_, false) => {
                let mut grants = all.and_below(all.of(own).into_iter().filter(has_a_part));
                if let Some(agent) = agent {
                    let wanted: HashSet<_> =
                        all.through(agent).into_iter().map(|one| &one.delegation_id).collect();
                    grants.retain(|grant| wanted.contains(&grant.delegation_id));
                }
                grants
            }
        };

        let spending = grants.iter().filter(|grant| grant.bounds.spend_limit.is_some());
        let keys = spending.map(|grant| grant.ledger_key()).collect();
        let mut usage = self.node.store.usage(self.org.number, keys, "", self.now()).await?.into_iter();
        let mut spent = |limit: &Money| Some(Money::new(usage.next()?.used.unsigned_abs(), &limit.currency));
        let states = grants.into_iter().map(|grant| GrantState {
            spent: grant.bounds.spend_limit.as_ref().and_then(&mut spent),
            grant: grant.clone(),
        });
        Ok(states.collect())
    }
}

pub(crate) enum Revoke {
    Grant(String),
    /// Every live grant that this agent issued or has.
    Agent {
        id: String,
        reason: String,
    },
}

impl Planner for Revoke {
    type Output = Vec<String>;
    const SCOPE: Scope = Scope::Delegate;
    const REVOKES: bool = true;

    async fn plan(&self, caller: &Caller, state: &State) -> Result<Plan<Vec<String>>> {
        let (own, now) = (caller.subject(), caller.now());
        let (mut grants, target, reason) = match self {
            Self::Grant(id) => {
                let may_revoke = |grant: &Grant| grant.issuer() == own || grant.user() == Some(own);
                if !state.lineage(id)?.0.iter().any(|grant| may_revoke(grant)) && !caller.is_admin(state) {
                    return Err(forbidden(
                        "a grant is revoked by its user, an issuer at or above it, or an admin",
                    ));
                }
                (state.grants.and_below(state.grants.get(id)), ("delegation", id.clone()), None)
            }
            Self::Agent { id, reason } => {
                caller.admit(state, Scope::Admin)?;
                let live = state.grants.of(Subject::Agent(id)).into_iter().filter(|grant| grant.is_live(now));
                (state.grants.and_below(live), ("agent", id.clone()), Some(reason))
            }
        };
        grants.retain(|grant| grant.revoked_at.is_none());
        let revoked = grants.iter().map(|&grant| {
            FactRow::of_grant(&Grant { revoked_at: Some(now), ..grant.clone() }).map(Change::Put)
        });
        let ids: Vec<String> = grants.iter().map(|grant| grant.delegation_id.clone()).collect();
        let context = json!({"delegationIds": ids, "reason": reason});
        Ok(Plan {
            changes: revoked.collect::<Result<_, _>>()?,
            output: ids,
            event: "delegation.revoked",
            target,
            context,
        })
    }
}
