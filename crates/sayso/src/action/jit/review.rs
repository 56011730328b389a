//! A reviewer's verdict with what only a JIT request has: a shorter life, notes, and a word for the agent.
//!
//! The verdict itself is the one that every kind of record gets.

use schemars::JsonSchema;
use serde::Deserialize;

use super::request::{check_length, ttl};
use super::{JitState, is_request};
use crate::action::asker::no_such;
use crate::action::step::{Step, Transition, Which};
use crate::action::verdict::Reject;
use crate::caller::Scope;
use crate::{Caller, Kind, Result, Terms};

/// What a reviewer says beside yes or no.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Review {
    /// Seconds that the token lasts at most. It can only shorten what was asked for.
    pub ttl: Option<i64>,
    /// For other reviewers. The agent learns only that there are some.
    #[serde(alias = "reason")]
    pub notes: Option<String>,
    /// For the agent.
    pub agent_message: Option<String>,
}

impl Caller {
    /// As [`Caller::approve`], for a pending JIT request. The scope `jit.approve` is enough.
    pub async fn approve_permission(&self, request_id: &str, review: Review) -> Result<JitState> {
        self.step(Which::Action(request_id), &Verdict { review, approves: true })
            .await
            .map_err(no_such("request"))
    }

    /// As [`Caller::reject`], for a pending JIT request. The scope `jit.approve` is enough.
    pub async fn deny_permission(&self, request_id: &str, review: Review) -> Result<JitState> {
        self.step(Which::Action(request_id), &Verdict { review, approves: false })
            .await
            .map_err(no_such("request"))
    }
}

impl Step<'_> {
    /// What a rejection means for a JIT request, by whichever door it came.
    pub(in crate::action) async fn note_rejection(&mut self, reason: &str) -> Result<()> {
        let Ok(jit) = self.jit() else { return Ok(()) };
        let ledger = self.task_ledger(&jit.task_id, &jit.task).await?;
        self.jit_progress().agent_message = Some(reason.into());
        self.count_denial(ledger)
    }
}

struct Verdict {
    review: Review,
    approves: bool,
}

impl Transition for Verdict {
    type Output = JitState;
    const SCOPE: Scope = Scope::Review;
    const KINDS: fn(Kind) -> bool = is_request;

    async fn run(&self, step: &mut Step<'_>) -> Result<JitState> {
        step.check_pending().await?;
        let written =
            |text: &Option<String>| Some(text.as_ref()?.trim().to_owned()).filter(|text| !text.is_empty());
        let (notes, agent_message) = (written(&self.review.notes), written(&self.review.agent_message));
        check_length(if self.approves { "notes" } else { "reason" }, notes.as_deref())?;
        check_length("agent_message", agent_message.as_deref())?;
        let ttl = self.review.ttl.map(|seconds| ttl("ttl", seconds)).transpose()?;
        if self.approves {
            Terms::default().run(step).await?;
        } else {
            Reject(agent_message.as_deref().unwrap_or("A reviewer denied the request.")).run(step).await?;
            step.jit_progress().agent_message = None;
        }
        // A vote that is cast again changes nothing, and nor does what comes with it.
        if step.changed {
            step.progress.notes.extend(notes);
            let jit = step.jit_progress();
            jit.ttl = jit.ttl.into_iter().chain(ttl).min();
            jit.agent_message = agent_message.or(jit.agent_message.take());
        }
        step.jit_state()
    }
}
