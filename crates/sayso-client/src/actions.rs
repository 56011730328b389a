//! The action cycle.

use std::time::Duration;

use sayso::{
    Action, ActionRequest, ActionState, Approval, Consume, Lease, ListOptions, Listing, Receipt, Rejection,
    Report, Simulation, Terms, Waiting,
};
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{Client, Result};

/// What came of a vote.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Voted {
    /// The action is approved.
    Approved(Box<Approval>),
    /// It needs more people.
    Pending(Box<ActionState>),
}

#[derive(Serialize)]
struct Start<'a> {
    executor: &'a str,
    #[serde(flatten)]
    request: &'a ActionRequest,
}

impl Client {
    /// See [`sayso::Caller::request`].
    pub async fn request(&self, request: &ActionRequest) -> Result<ActionState> {
        self.post(&["actions"], request).await
    }

    /// See [`sayso::Caller::start`].
    pub async fn start(&self, request: &ActionRequest, executor: &str) -> Result<ActionState> {
        self.post(&["actions", "start"], &Start { executor, request }).await
    }

    /// See [`sayso::Caller::call`].
    pub async fn call(&self, request: &ActionRequest, executor: &str) -> Result<ActionState> {
        self.post(&["actions", "call"], &Start { executor, request }).await
    }

    /// See [`sayso::Caller::resume`].
    pub async fn resume(&self, lease_id: &str) -> Result<()> {
        self.post(&["leases", lease_id, "resume"], &json!({})).await.map(|IgnoredAny| ())
    }

    /// See [`sayso::Caller::abandon`].
    pub async fn abandon(&self, lease_id: &str) -> Result<()> {
        self.post(&["leases", lease_id, "abandon"], &json!({})).await.map(|IgnoredAny| ())
    }

    /// See [`sayso::Caller::simulate`].
    pub async fn simulate(&self, request: &ActionRequest) -> Result<Simulation> {
        self.post(&["actions", "simulate"], request).await
    }

    /// See [`sayso::Caller::inspect`].
    pub async fn inspect(&self, action_id: &str) -> Result<ActionState> {
        self.wait(action_id, Duration::ZERO).await
    }

    /// See [`sayso::Caller::wait`]. The server waits five minutes at most.
    pub async fn wait(&self, action_id: &str, patience: Duration) -> Result<ActionState> {
        self.get(&["actions", action_id], &[("wait", patience.as_secs_f64())]).await
    }

    /// See [`sayso::Caller::actions`].
    pub async fn actions(&self, options: &ListOptions) -> Result<Listing<ActionState>> {
        self.get(&["actions"], options).await
    }

    /// See [`sayso::Caller::approvals`].
    pub async fn approvals(&self, options: &ListOptions) -> Result<Listing<Waiting>> {
        self.get(&["approvals"], options).await
    }

    /// See [`sayso::Caller::approve_with`].
    pub async fn approve(&self, action_id: &str, terms: &Terms) -> Result<Voted> {
        self.post(&["actions", action_id, "approve"], terms).await
    }

    /// See [`sayso::Caller::reject`].
    pub async fn reject(&self, action_id: &str, reason: &str) -> Result<Rejection> {
        self.post(&["actions", action_id, "reject"], &json!({"reason": reason})).await
    }

    /// See [`sayso::Caller::lease`].
    pub async fn lease(&self, action_id: &str) -> Result<Lease> {
        self.post(&["actions", action_id, "lease"], &json!({})).await
    }

    /// See [`sayso::Caller::consume`]. Run the effect only if this succeeds.
    pub async fn consume(&self, lease_id: &str, consume: impl Into<Consume>) -> Result<Action> {
        #[derive(Deserialize)]
        struct Consumed {
            action: Action,
        }
        self.post(&["leases", lease_id, "consume"], &consume.into()).await.map(|Consumed { action }| action)
    }

    /// See [`sayso::Caller::complete`].
    pub async fn complete(&self, lease_id: &str, report: &Report) -> Result<Receipt> {
        self.post(&["leases", lease_id, "receipt"], report).await
    }
}
