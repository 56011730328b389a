//! Recent actions, decided again under rules that are not yet in force.

use std::sync::Arc;

use sayso_policy::{Outcome, Snapshot};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::step::Step;
use crate::state::State;
use crate::store::ActionQuery;
use crate::{Caller, Question, Result, limits};

/// Actions read from the store at a time.
const AT_ONCE: usize = 100;

/// How the most recent actions would be decided differently. Limits are not replayed.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Replay {
    /// How many were decided again. One whose input has expired cannot be.
    pub actions: usize,
    /// Those whose decision differs, newest first.
    pub flips: Vec<Flip>,
}

/// An action that the rules in force and the new rules decide differently, at the time of its request.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Flip {
    /// The action's id.
    pub action_id: String,
    /// Its agent.
    pub agent_id: String,
    /// Its name.
    pub action: String,
    /// Its resource, as `type:id`.
    pub resource: String,
    /// By the rules in force.
    pub before: Outcome,
    /// By the new rules.
    pub after: Outcome,
}

impl Caller {
    pub(crate) async fn replay(&self, state: &Arc<State>, proposed: &Snapshot) -> Result<Replay> {
        let (mut replay, mut sequence) = (Replay::default(), i64::MAX);
        for _ in 0..limits::REPLAYED_ACTIONS / AT_ONCE {
            let rows = self
                .node
                .store
                .actions(self.org.number, ActionQuery::Before { sequence, agent: None }, AT_ONCE)
                .await?;
            for row in &rows {
                sequence = row.sequence;
                let step = Step::stored(self, Arc::clone(state), row)?;
                let is_whole_action = step.action.purpose.is_none() && !step.action.input_expired;
                let Some(chain) = step.lineage().ok().filter(|_| is_whole_action) else {
                    continue;
                };
                let (action, members) = (&step.action, chain.members_for(&step.action));
                let question = Question { now: action.created_at, ..step.question(&members) };
                let decide = |snapshot: &Snapshot| {
                    question.as_request(|request| snapshot.decide_delegated(request, &members).outcome())
                };
                let (before, after, resource) =
                    (decide(&state.snapshot), decide(proposed), &action.request.resource);
                replay.actions += 1;
                replay.flips.extend((before != after).then(|| Flip {
                    action_id: action.action_id.clone(),
                    agent_id: action.actor.agent_id.clone(),
                    action: action.request.action.clone(),
                    resource: format!("{}:{}", resource.kind, resource.id),
                    before,
                    after,
                }));
            }
            if crate::store::ActionRow::are_last(&rows, AT_ONCE) {
                break;
            }
        }
        Ok(replay)
    }
}
