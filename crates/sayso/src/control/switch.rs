//! Setting and clearing kill switches. They are facts that no policy file owns, so they outlast an apply.

use sayso_policy::{Fact, KillSwitch, Subject};
use serde_json::json;

use crate::change::{Plan, Planner};
use crate::state::State;
use crate::store::{Change, FactRow};
use crate::{Caller, Error, Result, limits};

pub(super) struct Switch {
    switch: KillSwitch,
    on: bool,
}

impl Caller {
    pub(super) async fn set_switch(&self, agent: Option<&str>, reason: &str) -> Result<KillSwitch> {
        let switch = self.switch(agent, reason);
        self.change(Switch { switch: switch.clone(), on: true }).await.map(|_| switch)
    }

    pub(super) async fn clear_switch(&self, agent: Option<&str>, reason: &str) -> Result<bool> {
        self.change(Switch { switch: self.switch(agent, reason), on: false })
            .await
            .map(|(_, changed)| changed)
    }

    /// A kill is never refused over its reason.
    fn switch(&self, agent: Option<&str>, reason: &str) -> KillSwitch {
        let reason = reason.trim();
        let reason = reason.get(..reason.floor_char_boundary(limits::TEXT_BYTES)).unwrap_or_default().into();
        KillSwitch {
            agent_id: agent.map(Into::into),
            activated_at: self.now(),
            activated_by: self.subject().id().into(),
            reason,
        }
    }
}

impl Switch {
    /// Over a network a misspelt id would report a kill and stop nobody. A host that decides with its
    /// own policy registers no agents, so it may name any.
    pub(super) fn check_agent(caller: &Caller, state: &State, agent: &str) -> Result<()> {
        let is_known = state.snapshot.agent(agent).is_some()
            || state.snapshot.kill_switch(agent).is_some_and(|switch| switch.agent_id.is_some())
            || !state.tokens.of(Subject::Agent(agent)).is_empty();
        let is_an_id = (1..=limits::ID_BYTES).contains(&agent.len()) && !agent.contains(char::is_control);
        match is_known || is_an_id && !caller.has_token() {
            true => Ok(()),
            false => Err(Error::not_found("agent")),
        }
    }
}

impl Planner for Switch {
    type Output = bool;

    async fn plan(&self, caller: &Caller, state: &State) -> Result<Plan<bool>> {
        let agent = self.switch.agent_id.as_deref();
        agent.map(|agent| Self::check_agent(caller, state, agent)).transpose()?;
        let row = FactRow::of_fact(&Fact::Kill(self.switch.clone()), false)?;
        let is_set = state
            .snapshot
            .kill_switch(agent.unwrap_or_default())
            .is_some_and(|set| set.agent_id.as_deref() == agent);
        let (changes, event) = match self.on {
            true => (vec![Change::Put(row)], "control.killed"),
            false => (is_set.then_some(Change::Remove(row)).into_iter().collect(), "control.restored"),
        };
        let target = agent.map_or(("organization", caller.organization().slug.to_string()), |agent| {
            ("agent", agent.into())
        });
        Ok(Plan {
            output: !changes.is_empty(),
            changes,
            event,
            target,
            context: json!({"agentId": agent, "reason": self.switch.reason}),
        })
    }
}
