//! Checking the approval that comes with an evaluation. It uses nothing up.

use sayso_policy::{Applied, Posed, Request};
use serde_json::Value;

use super::AccessStatus;
use super::binding::hash;
use crate::action::step::Which;
use crate::caller::Scope;
use crate::{Caller, Code, Millis, Result, Ruling, Status};

/// Why an approval does not allow an evaluation.
#[derive(Clone, Copy)]
pub(crate) enum Unredeemed {
    /// There is none of this caller's with that id.
    Unverifiable,
    /// It is of something else.
    OutOfScope,
    Pending,
    Denied,
    /// It has run out, was cancelled, or its voters no longer satisfy the policies.
    Expired,
}

impl Caller {
    /// The id and the end of the approval, if it meets what `asks` require of this evaluation now.
    ///
    /// Only its id is read from what was presented. All else comes from the record.
    pub(crate) async fn redeem(
        &self,
        presented: &Value,
        (sent, posed): (&Request<'_>, &Posed<'_, '_>),
        asks: &[Applied<'_>],
    ) -> Result<Result<(String, Millis), Unredeemed>> {
        let id = presented.get("id").and_then(Value::as_str).unwrap_or_default();
        let step = match self.begin(Which::Action(id), Scope::Evaluate).await {
            Err(error) if error.code() == Code::UnknownAction => return Ok(Err(Unredeemed::Unverifiable)),
            found => found?,
        };
        let Some(access) = step.access().ok().filter(|access| step.is_requester(access)) else {
            return Ok(Err(Unredeemed::Unverifiable));
        };
        if step.action.input_expired {
            return Ok(Err(Unredeemed::Expired));
        }
        if step.check_binding().is_err() {
            return Ok(Err(Unredeemed::Unverifiable));
        }
        // A policy that came after the deny may read more of the context than was bound then.
        let members =
            posed.approved_context().into_iter().chain(access.bound_context.iter().map(String::as_str));
        let members: Vec<_> = members.collect();
        let approved = step.as_evaluation(access, |approved| hash(approved, &members))??;
        if approved != hash(sent, &members)? || posed.server() != access.server.as_deref() {
            return Ok(Err(Unredeemed::OutOfScope));
        }
        let task = step.access_task();
        let counts = step.status() == Status::Ready && step.has_quorum(&Ruling::of_approvals(asks, None));
        Ok(match (task.status, task.approved) {
            (AccessStatus::Pending, _) => Err(Unredeemed::Pending),
            (AccessStatus::Denied, _) => Err(Unredeemed::Denied),
            (_, Some((_, until))) if counts => Ok((task.id, until)),
            _ => Err(Unredeemed::Expired),
        })
    }
}
