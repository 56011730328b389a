//! Issuing, listing and revoking grants.

use reqwest::Method;
use sayso::{Grant, GrantRequest, GrantState, Listing, Revoked};

use crate::{Client, Result};

impl Client {
    /// See [`sayso::Caller::delegate`].
    pub async fn delegate(&self, request: &GrantRequest) -> Result<Grant> {
        self.post(&["delegations"], request).await
    }

    /// See [`sayso::Caller::delegations`].
    pub async fn delegations(&self, agent: Option<&str>) -> Result<Vec<GrantState>> {
        self.get(&["delegations"], &[("agent", agent)]).await.map(|Listing { data, .. }| data)
    }

    /// See [`sayso::Caller::revoke_delegation`].
    pub async fn revoke_delegation(&self, delegation_id: &str) -> Result<Revoked> {
        self.send(self.own(Method::DELETE, &["delegations", delegation_id])).await
    }
}
