//! Just-in-time permissions: an agent opens a task, asks within it for one narrow thing, and gets one
//! short-lived token for each approval.
//!
//! A task and its requests are records, not facts, so none of this waits for other nodes. What they
//! share (the task's end, its denials, its count of requests) is in the store's ledger, which a step
//! charges in its own commit.

mod details;
mod ledger;
mod request;
mod review;
mod risk;
mod rules;
mod source;
mod task;
mod token;

use serde::{Deserialize, Serialize};

pub use self::request::{JitRequest, JitState, JitStatus};
pub use self::review::Review;
pub(crate) use self::source::Tasks;
pub use self::task::{Task, TaskRequest, TaskStatus};
use super::step::{Step, unknown_action};
use super::{JitPurpose, Kind, Level, PdpDecision, Purpose};
use crate::oauth::Needs;
use crate::{Millis, Result};

/// What changes of a JIT request or a task, beside what changes of any record. This is a storage format.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct JitProgress {
    /// The least that any reviewer gave, in seconds.
    #[serde(skip_serializing_if = "Option::is_none")]
    ttl: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    agent_message: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    token: Option<Issued>,
    /// How and when a task was ended.
    #[serde(skip_serializing_if = "Option::is_none")]
    ended: Option<(TaskStatus, Millis)>,
}

/// The one token of a request.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Issued {
    expires_at: Millis,
    needs: Needs,
}

/// What every audit entry about a request holds, under LumoAuth's names.
#[derive(Serialize)]
pub(super) struct Audited<'a> {
    request_id: &'a str,
    task_id: &'a str,
    risk_score: u8,
    risk_level: Level,
    pdp_consulted: bool,
    pdp_decision: PdpDecision,
}

impl<'a> Audited<'a> {
    pub(super) fn of(record: &'a super::Action) -> Option<Self> {
        let Purpose::Jit(JitPurpose { task_id, risk, .. }) = record.purpose.as_deref()? else { return None };
        Some(Self {
            request_id: &record.action_id,
            task_id,
            risk_score: risk.score,
            risk_level: risk.level,
            pdp_consulted: risk.pdp_consulted,
            pdp_decision: risk.pdp_decision,
        })
    }
}

fn is_request(kind: Kind) -> bool {
    kind == Kind::Jit
}

impl Step<'_> {
    fn jit(&self) -> Result<&JitPurpose> {
        match self.action.purpose.as_deref() {
            Some(Purpose::Jit(jit)) => Ok(jit),
            _ => Err(unknown_action()),
        }
    }

    fn jit_progress(&mut self) -> &mut JitProgress {
        self.changed = true;
        self.progress.jit.get_or_insert_default()
    }

    fn token(&self) -> Option<&Issued> {
        self.progress.jit.as_ref()?.token.as_ref()
    }
}
