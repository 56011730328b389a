//! What the gateway asks of sayso, in the same process or over HTTP.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use sayso::mcp::{GatewaySettings, Offer, Standing};
use sayso::store::Revision;
use sayso::{ActionRequest, ActionState, Caller, Code, Report};
use sayso_client::Client;
use serde_json::Value;

/// How long one wait for a change of rules lasts.
const LONG_WAIT: Duration = Duration::from_secs(60);

/// Why sayso gave no answer. Either way, nothing may run.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Fault {
    /// It refused, with this code and message.
    #[error("{1}")]
    Refused(Option<Code>, String),
    /// It could not be reached, or could not decide.
    #[error("{0}")]
    Unavailable(String),
}

/// sayso, as one agent. The methods are those of [`Caller`].
#[async_trait]
#[expect(missing_docs, reason = "each is documented on `Caller`")]
pub trait Authority: Send + Sync + 'static {
    async fn gateway_settings(&self, server: &str, known: Option<Revision>)
    -> Result<GatewaySettings, Fault>;
    async fn standings(&self, offers: &[&Offer], grant: Option<&str>) -> Result<Vec<Standing>, Fault>;
    async fn show_tools(&self, server: &str, tools: Vec<Value>, grant: Option<&str>) -> Result<(), Fault>;
    async fn call(&self, request: ActionRequest, executor: &str) -> Result<ActionState, Fault>;
    async fn wait(&self, action_id: &str, patience: Duration) -> Result<ActionState, Fault>;
    async fn resume(&self, lease_id: &str) -> Result<(), Fault>;
    async fn abandon(&self, lease_id: &str) -> Result<(), Fault>;
    async fn complete(&self, lease_id: &str, report: Report) -> Result<(), Fault>;
}

/// The agent that a client's messages are from.
#[derive(Clone)]
pub struct Agent {
    /// sayso, with the agent's credential.
    pub authority: Arc<dyn Authority>,
    /// The grant that it acts under.
    pub delegation: Option<String>,
    /// sayso's URL, for links to a request.
    pub url: Arc<str>,
}

impl Agent {
    pub(crate) async fn reach(&self, offers: &[&Offer]) -> Result<Vec<Standing>, Fault> {
        let mut all = Vec::with_capacity(offers.len());
        for some in offers.chunks(1000) {
            all.extend(self.authority.standings(some, self.delegation.as_deref()).await?);
        }
        Ok(all)
    }

    pub(crate) async fn can_reach(&self, offer: Offer) -> bool {
        self.reach(&[&offer]).await.is_ok_and(|standing| standing == [Standing::Open])
    }

    /// Ends once its credential no longer works, so that no stream outlives a revocation.
    pub(crate) async fn lapsed(&self, server: &str) {
        let mut known = None;
        while let Ok(settings) = self.authority.gateway_settings(server, known).await {
            known = Some(settings.revision);
        }
    }
}

impl From<sayso::Error> for Fault {
    fn from(error: sayso::Error) -> Self {
        if let Some(cause) = std::error::Error::source(&error) {
            tracing::error!(%cause, "{error}");
        }
        match error.code() {
            Code::Unavailable => Self::Unavailable(error.to_string()),
            code => Self::Refused(Some(code), error.to_string()),
        }
    }
}

impl From<sayso_client::Error> for Fault {
    fn from(error: sayso_client::Error) -> Self {
        match error {
            sayso_client::Error::Refused { code, message, .. } => Self::Refused(code, message),
            other => Self::Unavailable(other.to_string()),
        }
    }
}

#[async_trait]
impl Authority for Caller {
    async fn gateway_settings(
        &self,
        server: &str,
        known: Option<Revision>,
    ) -> Result<GatewaySettings, Fault> {
        Ok(self.gateway_settings(server, known, LONG_WAIT).await?)
    }

    async fn standings(&self, offers: &[&Offer], grant: Option<&str>) -> Result<Vec<Standing>, Fault> {
        Ok(self.standings(offers, grant)?)
    }

    async fn show_tools(&self, server: &str, tools: Vec<Value>, grant: Option<&str>) -> Result<(), Fault> {
        Ok(self.show_tools(server, tools, grant).await?)
    }

    async fn call(&self, request: ActionRequest, executor: &str) -> Result<ActionState, Fault> {
        Ok(self.call(request, executor).await?)
    }

    async fn wait(&self, action_id: &str, patience: Duration) -> Result<ActionState, Fault> {
        Ok(self.wait(action_id, patience).await?)
    }

    async fn resume(&self, lease_id: &str) -> Result<(), Fault> {
        Ok(self.resume(lease_id).await?)
    }

    async fn abandon(&self, lease_id: &str) -> Result<(), Fault> {
        Ok(self.abandon(lease_id).await?)
    }

    async fn complete(&self, lease_id: &str, report: Report) -> Result<(), Fault> {
        Ok(self.complete(lease_id, report).await.map(drop)?)
    }
}

/// A sayso that hangs must look like one that is down, and before the client gives up.
async fn promptly<T>(
    waits: Duration,
    asked: impl Future<Output = sayso_client::Result<T>>,
) -> Result<T, Fault> {
    const PATIENCE: Duration = Duration::from_secs(15);
    let late = |_| Fault::Unavailable(format!("sayso did not answer in {} seconds", PATIENCE.as_secs()));
    Ok(tokio::time::timeout(waits + PATIENCE, asked).await.map_err(late)??)
}

#[async_trait]
impl Authority for Client {
    async fn gateway_settings(
        &self,
        server: &str,
        known: Option<Revision>,
    ) -> Result<GatewaySettings, Fault> {
        promptly(known.map_or(Duration::ZERO, |_| LONG_WAIT), self.gateway_settings(server, known, LONG_WAIT))
            .await
    }

    async fn standings(&self, offers: &[&Offer], grant: Option<&str>) -> Result<Vec<Standing>, Fault> {
        promptly(Duration::ZERO, self.standings(offers, grant)).await
    }

    async fn show_tools(&self, server: &str, tools: Vec<Value>, grant: Option<&str>) -> Result<(), Fault> {
        promptly(Duration::ZERO, self.show_tools(server, &tools, grant)).await
    }

    async fn call(&self, request: ActionRequest, executor: &str) -> Result<ActionState, Fault> {
        promptly(Duration::ZERO, self.call(&request, executor)).await
    }

    async fn wait(&self, action_id: &str, patience: Duration) -> Result<ActionState, Fault> {
        promptly(patience, self.wait(action_id, patience)).await
    }

    async fn resume(&self, lease_id: &str) -> Result<(), Fault> {
        promptly(Duration::ZERO, self.resume(lease_id)).await
    }

    async fn abandon(&self, lease_id: &str) -> Result<(), Fault> {
        promptly(Duration::ZERO, self.abandon(lease_id)).await
    }

    async fn complete(&self, lease_id: &str, report: Report) -> Result<(), Fault> {
        promptly(Duration::ZERO, self.complete(lease_id, &report)).await.map(drop)
    }
}
