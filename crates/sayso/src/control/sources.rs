//! What sayso itself holds for an agent, as sources.

use std::sync::Arc;

use async_trait::async_trait;
use sayso_policy::Subject;
use tokio::task::JoinSet;

use super::{ControlItem, ControlSource, ItemStatus};
use crate::action::Tasks;
use crate::delegation::Revoke;
use crate::{ActionState, BoxError, Caller, Status};

/// The names of those that read an agent's open requests.
pub(super) const OF_REQUESTS: &[&str] = &["leases", "approvals", "tasks"];

pub(crate) fn built_in() -> Vec<Arc<dyn ControlSource>> {
    vec![
        Arc::new(Grants),
        Arc::new(Actions::Leases),
        Arc::new(Actions::Approvals),
        Arc::new(Tasks),
        Arc::new(Tokens),
    ]
}

/// Runs steps many at a time, so that they share commits, and counts those that changed something.
pub(crate) async fn count_changed(
    steps: Vec<impl Future<Output = crate::Result<bool>> + Send + 'static>,
) -> crate::Result<usize> {
    const AT_ONCE: usize = 64;
    let (mut steps, mut count) = (steps.into_iter(), 0);
    while steps.len() > 0 {
        let some: JoinSet<_> = steps.by_ref().take(AT_ONCE).collect();
        for changed in some.join_all().await {
            count += usize::from(changed?);
        }
    }
    Ok(count)
}

struct Grants;

#[async_trait]
impl ControlSource for Grants {
    fn name(&self) -> &str {
        "delegations"
    }

    async fn inventory(&self, admin: &Caller, agent: &str) -> Result<Vec<ControlItem>, BoxError> {
        let (state, now) = (admin.org.state(), admin.now());
        let grants = state.grants.through(agent).into_iter().filter(|grant| grant.bounds.expires_at > now);
        let items = grants.map(|grant| ControlItem {
            expires_at: Some(grant.bounds.expires_at),
            ..ControlItem::new(
                &grant.delegation_id,
                "delegation",
                ItemStatus::unless_revoked(grant.revoked_at),
            )
        });
        Ok(items.collect())
    }

    async fn revoke(&self, admin: &Caller, agent: &str, reason: &str) -> Result<usize, BoxError> {
        Ok(admin.change(Revoke::Agent { id: agent.into(), reason: reason.into() }).await?.1.len())
    }
}

#[derive(Clone, Copy)]
enum Actions {
    /// Those that are leased or running.
    Leases,
    /// Those that wait, or are ready and not leased.
    Approvals,
}

impl Actions {
    async fn of(self, admin: &Caller, agent: &str) -> crate::Result<Vec<ActionState>> {
        let mut open = admin.open_actions(Some(agent)).await?;
        open.retain(|one| one.lease.is_some() == matches!(self, Self::Leases));
        Ok(open)
    }
}

#[async_trait]
impl ControlSource for Actions {
    fn name(&self) -> &str {
        match self {
            Self::Leases => "leases",
            Self::Approvals => "approvals",
        }
    }

    async fn inventory(&self, admin: &Caller, agent: &str) -> Result<Vec<ControlItem>, BoxError> {
        let items = self.of(admin, agent).await?.into_iter().map(|one| {
            let status = match one.status {
                Status::Pending | Status::Denied => ItemStatus::Pending,
                Status::Ready => ItemStatus::Active,
                _ => ItemStatus::Used,
            };
            let (id, kind, expires_at) = match (
                one.lease
                    .as_ref()
                    .filter(|lease| status == ItemStatus::Used || lease.expires_at > admin.now()),
                &one.approval,
            ) {
                (Some(lease), _) => (lease.lease_id.as_str(), "lease", Some(lease.expires_at)),
                (None, Some(approval)) => (one.id(), "approval", Some(approval.approved_until)),
                (None, None) if status == ItemStatus::Pending => (one.id(), "approval", one.waits_until),
                (None, None) => (one.id(), "action", one.action.request.expires_at),
            };
            let metadata = [("actionId".into(), one.id().into())].into_iter().collect();
            ControlItem { expires_at, metadata, ..ControlItem::new(id, kind, status) }
        });
        Ok(items.collect())
    }

    async fn revoke(&self, admin: &Caller, agent: &str, _: &str) -> Result<usize, BoxError> {
        let unstarted = self.of(admin, agent).await?.into_iter().filter(|one| one.started.is_none());
        let cancel = |id: String| {
            let admin = admin.clone();
            async move { admin.cancel(&id).await }
        };
        Ok(count_changed(unstarted.map(|one| cancel(one.action.action_id)).collect()).await?)
    }
}

struct Tokens;

#[async_trait]
impl ControlSource for Tokens {
    fn name(&self) -> &str {
        "tokens"
    }

    async fn inventory(&self, admin: &Caller, agent: &str) -> Result<Vec<ControlItem>, BoxError> {
        let state = admin.org.state();
        let own = state.tokens.of(Subject::Agent(agent)).into_iter().map(|token| &token.info);
        let items =
            own.filter(|token| token.expires_at.is_none_or(|expiry| expiry > admin.now())).map(|token| {
                ControlItem {
                    expires_at: token.expires_at,
                    ..ControlItem::new(&token.id, "token", ItemStatus::unless_revoked(token.revoked_at))
                }
            });
        Ok(items.collect())
    }

    async fn revoke(&self, admin: &Caller, agent: &str, _: &str) -> Result<usize, BoxError> {
        let mut live = self.inventory(admin, agent).await?;
        live.retain(|token| token.status == ItemStatus::Active);
        for token in &live {
            admin.revoke_token(&token.id).await?;
        }
        Ok(live.len())
    }
}
