//! The control plane: what an agent holds, and the switch that stops it.

mod sources;
mod switch;

use std::sync::Arc;

use async_trait::async_trait;
use sayso_policy::{KillSwitch, Subject, json};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, timeout};

pub(crate) use self::sources::{built_in, count_changed};
use self::switch::Switch;
use crate::oauth::member;
use crate::store::ActionQuery;
use crate::{Actor, BoxError, Caller, Millis, Result, limits};

/// Something else that an agent holds: registrations, tasks, credentials, allowances.
///
/// `admin` is who asked, and tells the organization.
#[async_trait]
pub trait ControlSource: Send + Sync + 'static {
    /// Names it in reports.
    fn name(&self) -> &str;

    /// What the agent holds here.
    async fn inventory(&self, admin: &Caller, agent_id: &str) -> Result<Vec<ControlItem>, BoxError>;

    /// Takes it all away, and gives how many items that changed. It may be called again.
    async fn revoke(&self, admin: &Caller, agent_id: &str, reason: &str) -> Result<usize, BoxError>;
}

/// One thing that an agent holds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ControlItem {
    /// Its id in its source.
    pub id: String,
    /// Such as `delegation`, `lease`, `approval` or `token`.
    pub kind: String,
    /// Its source's name, which sayso fills in.
    pub source: String,
    /// Whether it can be used.
    pub status: ItemStatus,
    /// When it ends.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expires_at: Option<Millis>,
    /// Anything more.
    #[serde(default, skip_serializing_if = "json::Object::is_empty")]
    pub metadata: json::Object,
}

impl ControlItem {
    /// An item with no expiry or metadata.
    pub fn new(id: &str, kind: &str, status: ItemStatus) -> Self {
        Self {
            id: id.into(),
            kind: kind.into(),
            source: String::new(),
            status,
            expires_at: None,
            metadata: json::Object::new(),
        }
    }
}

/// Whether an item can be used.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ItemStatus {
    /// It can.
    Active,
    /// Not yet.
    Pending,
    /// No longer.
    Revoked,
    /// It has been.
    Used,
}

impl ItemStatus {
    fn unless_revoked(revoked_at: Option<Millis>) -> Self {
        revoked_at.map_or(Self::Active, |_| Self::Revoked)
    }
}

/// All that an agent holds, as far as the sources said.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Inventory {
    /// The agent.
    pub agent_id: String,
    /// What it holds.
    pub items: Vec<ControlItem>,
    /// Its own switch, or else the organization's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kill_switch: Option<KillSwitch>,
    /// The sources that failed or did not answer, whose items are missing.
    pub source_errors: Vec<SourceError>,
}

/// A source that failed or did not answer.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct SourceError {
    /// Its name.
    pub source: String,
    /// What went wrong.
    pub error: String,
}

/// What a kill did. The switch is set whatever the sources did.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Killed {
    /// The switch.
    pub kill_switch: KillSwitch,
    /// One for each source.
    pub results: Vec<Cleanup>,
    /// Actions that were consumed before and have no receipt yet. Nothing can recall those.
    pub running: Vec<String>,
}

/// What one source did in a kill.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "status", rename_all = "snake_case")]
pub enum Cleanup {
    /// It took away what the agent held.
    Fulfilled {
        /// Its name.
        source: String,
        /// How many items.
        revoked: usize,
    },
    /// It failed or did not answer. Kill again to try again.
    Rejected(SourceError),
}

impl Caller {
    /// Stops an agent, and every action under a chain that it is in. For admins.
    ///
    /// The switch is durable and in force on every node before any source is asked to clean up.
    pub async fn kill(&self, agent_id: &str, reason: &str) -> Result<Killed> {
        let (caller, agent, reason) = (self.clone(), agent_id.to_owned(), reason.to_owned());
        // In a task of its own, so that a caller who hangs up does not stop the cleanup.
        let kill = async move {
            let kill_switch = caller.set_switch(Some(&agent), &reason).await?;
            let revoke = |source: Arc<dyn ControlSource>, admin: Caller| {
                let (agent, reason) = (agent.clone(), kill_switch.reason.clone());
                async move { source.revoke(&admin, &agent, &reason).await }
            };
            let results = caller.ask_sources(revoke).await.into_iter();
            let results = results.map(|result| {
                result.map_or_else(Cleanup::Rejected, |(source, revoked)| Cleanup::Fulfilled {
                    source,
                    revoked,
                })
            });
            let state = caller.org.state();
            let mut running = caller.running_under(state.grants.through(&agent).into_iter()).await?;
            running.extend(caller.running(Some(&agent)).await?);
            running.sort_unstable();
            running.dedup();
            Ok(Killed { results: results.collect(), kill_switch, running })
        };
        tokio::spawn(kill).await?
    }

    /// Stops every agent of the organization, present and future. For admins.
    ///
    /// Nothing is revoked, so [`Caller::restore_all`] puts everything back as it was.
    pub async fn kill_all(&self, reason: &str) -> Result<Killed> {
        let kill_switch = self.set_switch(None, reason).await?;
        Ok(Killed { kill_switch, results: Vec::new(), running: self.running(None).await? })
    }

    /// Clears an agent's own switch, and gives whether it had one. What was revoked stays revoked.
    pub async fn restore(&self, agent_id: &str, reason: &str) -> Result<bool> {
        self.clear_switch(Some(agent_id), reason).await
    }

    /// Clears the organization's switch, and gives whether it was set. Agents' own switches stay.
    pub async fn restore_all(&self, reason: &str) -> Result<bool> {
        self.clear_switch(None, reason).await
    }

    /// What an agent holds. For admins.
    pub async fn inventory(&self, agent_id: &str) -> Result<Inventory> {
        self.inventory_without(agent_id, &[]).await
    }

    /// As [`Caller::inventory`], at a bounded cost, and with whether it is whole. It leaves out the
    /// open requests of an agent that has more than [`limits::GLANCED_REQUESTS`].
    pub async fn inventory_at_a_glance(&self, agent_id: &str) -> Result<(Inventory, bool)> {
        self.require_admin()?;
        Switch::check_agent(self, &self.org.state(), agent_id)?;
        let open = ActionQuery::Open { sequence: i64::MAX, agent: Some(agent_id.into()) };
        let open = self.node.store.actions(self.org.number, open, limits::GLANCED_REQUESTS + 1).await?;
        let is_whole = crate::store::ActionRow::are_last(&open, limits::GLANCED_REQUESTS + 1);
        let left_out = if is_whole { &[] } else { sources::OF_REQUESTS };
        Ok((self.inventory_without(agent_id, left_out).await?, is_whole))
    }

    async fn inventory_without(&self, agent_id: &str, left_out: &[&str]) -> Result<Inventory> {
        self.require_admin()?;
        let state = self.org.state();
        Switch::check_agent(self, &state, agent_id)?;
        let list = |source: Arc<dyn ControlSource>, admin: Caller| {
            let (agent, is_left_out) = (agent_id.to_owned(), left_out.contains(&source.name()));
            async move { if is_left_out { Ok(Vec::new()) } else { source.inventory(&admin, &agent).await } }
        };
        let kill_switch = state.snapshot.kill_switch(agent_id).cloned();
        let mut inventory = Inventory { agent_id: agent_id.into(), kill_switch, ..Inventory::default() };
        for listed in self.ask_sources(list).await {
            match listed {
                Ok((source, items)) => inventory
                    .items
                    .extend(items.into_iter().map(|item| ControlItem { source: source.clone(), ..item })),
                Err(error) => inventory.source_errors.push(error),
            }
        }
        Ok(inventory)
    }

    async fn running(&self, agent: Option<&str>) -> Result<Vec<String>> {
        // Delegated tokens are not stored, so only the actions tell whose chains an agent is in.
        let has_tokens = !self.org.current.load().credentials.keys.is_empty();
        let is_its = |Actor { agent_id, delegated_token, .. }: &Actor| {
            let mut chain = delegated_token.iter().flat_map(|token| &token.chain).map(member);
            agent.is_none_or(|agent| agent == agent_id || chain.any(|one| one == Subject::Agent(agent)))
        };
        let open = self.open_actions(agent.filter(|_| !has_tokens)).await?.into_iter();
        Ok(open
            .filter(|one| one.started.is_some() && is_its(&one.action.actor))
            .map(|one| one.action.action_id)
            .collect())
    }

    /// Asks all sources at once. One that is late is reported, and is left to finish.
    async fn ask_sources<T: Send + 'static, F: Future<Output = Result<T, BoxError>> + Send + 'static>(
        &self,
        ask: impl Fn(Arc<dyn ControlSource>, Caller) -> F,
    ) -> Vec<Result<(String, T), SourceError>> {
        let (sources, began) = (&self.node.sources, Instant::now());
        let tasks: Vec<_> =
            sources.iter().map(|source| tokio::spawn(ask(Arc::clone(source), self.clone()))).collect();
        let mut answers = Vec::new();
        for (source, task) in sources.iter().map(|source| source.name().to_owned()).zip(tasks) {
            let answer = match timeout(self.node.source_patience.saturating_sub(began.elapsed()), task).await
            {
                Ok(Ok(Ok(answer))) => Ok(answer),
                Ok(Ok(Err(error))) => Err(error.to_string()),
                Ok(Err(_)) => Err("it panicked".into()),
                Err(_) => Err("it did not answer in time".into()),
            };
            answers.push(
                answer.map(|answer| (source.clone(), answer)).map_err(|error| SourceError { source, error }),
            );
        }
        answers
    }
}
