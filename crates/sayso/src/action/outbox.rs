//! The outbox of notices. It is part of each action, so a notice is stored in the very commit that
//! makes a request wait, and is no longer due once the request has its verdict.
//!
//! A sender claims a notice with a step, which one node wins. If that node then falls silent, the
//! notice is due again when the claim runs out.

use sayso_policy::{Money, Organization};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::step::{Step, Transition, Which};
use super::{DecisionKind, Kind, Status};
use crate::caller::Scope;
use crate::clock::after;
use crate::store::ActionQuery;
use crate::{Channel, HOUR, Millis, Result, Sayso, digest, limits};

/// The user that the audit log names for notices.
const ACTOR: &str = "(notices)";
/// Requests whose notices are claimed at a time.
const AT_ONCE: usize = 8;

/// One request's notice to one destination. This is a storage format.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Delivery {
    /// The destination's name.
    pub to: String,
    /// How often it has been tried.
    pub attempts: u32,
    /// When it is next tried, if the request still waits.
    pub due_at: Option<Millis>,
    /// When the destination took it.
    pub sent_at: Option<Millis>,
    /// Why the last attempt failed.
    pub failure: Option<String>,
}

/// A notice that this node has claimed. It holds nothing of the input but what `summaries` tell.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Notice {
    /// The same in every attempt, so that a receiver can drop a repeat.
    pub id: String,
    /// The destination's name.
    pub to: String,
    /// How to reach it.
    pub channel: Channel,
    /// The organization.
    pub organization: Organization,
    /// The request's id.
    pub action_id: String,
    /// What kind of request it is.
    pub kind: Kind,
    /// Who asks.
    pub agent_id: String,
    /// Its registered name.
    pub agent_name: Option<String>,
    /// Whom it acts for.
    pub user_id: Option<String>,
    /// Of an access request, who submitted it, as `agent:ID` or `user:ID`. That may be anyone.
    pub submitted_by: Option<String>,
    /// The action's name, as the agent wrote it.
    pub action: String,
    /// The resource's type, as the agent wrote it. Its id is left out, being as private as an input.
    pub resource_type: String,
    /// The money that it would move.
    pub spend: Option<Money>,
    /// The messages of the policies that ask.
    pub reasons: Vec<String>,
    /// What their `summary` makes of the request.
    pub summaries: Vec<String>,
    /// When it was requested.
    pub requested_at: Millis,
    /// When it stops waiting.
    pub waits_until: Option<Millis>,
}

impl Sayso {
    /// A handle for each organization that sends notices.
    pub fn notifying(&self) -> Vec<Self> {
        let orgs = self.node.orgs.load();
        let sending = orgs.values().filter(|org| org.current.load().snapshot.destinations().next().is_some());
        sending.map(|org| Self { node: self.node.clone(), org: org.clone() }).collect()
    }

    /// Claims some of this organization's due notices, for [`limits::NOTICE_CLAIM`]. Send each, and
    /// tell [`Sayso::notice_sent`].
    pub async fn claim_notices(&self) -> Result<Vec<Notice>> {
        let (caller, mut claimed) = (self.user(ACTOR), Vec::new());
        caller.require_standing()?;
        let due = ActionQuery::NoticeDue(caller.now());
        for row in self.node.store.actions(self.org.number, due, AT_ONCE).await? {
            let id = Step::stored(&caller, self.org.state(), &row)?.action.action_id;
            match caller.step(Which::Action(&id), &Claim).await {
                Ok(notices) => claimed.extend(notices),
                Err(error) => tracing::warn!(action = id, %error, "a notice could not be claimed yet"),
            }
        }
        Ok(claimed)
    }

    /// Records how an attempt went. A failure, which must hold no secret, is tried again later.
    pub async fn notice_sent(&self, notice: &Notice, outcome: Result<(), &str>) -> Result<()> {
        self.user(ACTOR).step(Which::Action(&notice.action_id), &Sent { to: &notice.to, outcome }).await
    }
}

impl Step<'_> {
    /// For the write: queues the notices of a request that has begun to wait, and gives when the next is due.
    pub(super) fn queue_notices(&mut self, begins: bool) -> Option<Millis> {
        if begins && self.progress.deliveries.is_empty() {
            let queued = self.state.snapshot.destinations().map(|to| Delivery {
                to: to.name.clone(),
                attempts: 0,
                due_at: Some(self.now),
                sent_at: None,
                failure: None,
            });
            self.progress.deliveries = queued.collect();
        }
        self.progress.deliveries.iter().filter_map(|delivery| delivery.due_at).min()
    }
}

struct Claim;

impl Transition for Claim {
    type Output = Vec<Notice>;
    const SCOPE: Scope = Scope::Evaluate;
    const KINDS: fn(Kind) -> bool = Kind::has_verdict;

    async fn run(&self, step: &mut Step<'_>) -> Result<Vec<Notice>> {
        let ruling = step.ruling().await?;
        let reasons: Option<Vec<_>> = match step.decision(&ruling).kind {
            DecisionKind::Deny { requestable: true, prerequisites, .. }
                if step.status() == Status::Pending =>
            {
                Some(prerequisites.into_iter().map(|one| one.title).collect())
            }
            _ => None,
        };
        let (mut deliveries, mut notices) = (std::mem::take(&mut step.progress.deliveries), Vec::new());
        let (now, action, snapshot) = (step.now, &step.action, &step.state.snapshot);
        let (summaries, mut dropped) = (step.summaries(&ruling), Vec::new());
        for delivery in deliveries.iter_mut().filter(|one| one.due_at.is_some_and(|due| due <= now)) {
            let to = snapshot.destinations().find(|to| to.name == delivery.to && to.wants(ruling.asking()));
            let Some((to, reasons)) = to.zip(reasons.as_ref()) else {
                delivery.due_at = None;
                dropped.push(delivery.to.clone());
                continue;
            };
            delivery.attempts += 1;
            delivery.due_at = Some(after(now, limits::NOTICE_CLAIM));
            let unique = json!([step.caller.org.number, action.action_id, action.created_at, to.name]);
            notices.push(Notice {
                id: format!("msg_{}", digest::of(&unique)?),
                to: to.name.clone(),
                channel: Channel::of(to)?,
                organization: snapshot.organization().clone(),
                action_id: action.action_id.clone(),
                kind: action.kind(),
                agent_id: action.actor.agent_id.clone(),
                agent_name: step.agent_name(),
                user_id: action.actor.user_id.clone(),
                submitted_by: step.access().ok().map(|access| access.submitted_by.clone()),
                action: action.request.action.clone(),
                resource_type: action.request.resource.kind.clone(),
                spend: action.request.spend.clone(),
                reasons: reasons.clone(),
                summaries: summaries.clone(),
                requested_at: action.created_at,
                waits_until: step.waits_until(),
            });
        }
        step.progress.deliveries = deliveries;
        if !notices.is_empty() || !dropped.is_empty() {
            let to: Vec<_> = notices.iter().map(|notice| &notice.to).collect();
            step.record("notice.claimed", json!({"to": to, "skipped": dropped}));
            step.changed = true;
        }
        Ok(notices)
    }
}

struct Sent<'a> {
    to: &'a str,
    outcome: Result<(), &'a str>,
}

impl Transition for Sent<'_> {
    type Output = ();
    const SCOPE: Scope = Scope::Evaluate;
    const KINDS: fn(Kind) -> bool = Kind::has_verdict;

    async fn run(&self, step: &mut Step<'_>) -> Result<()> {
        let (now, mut deliveries) = (step.now, step.progress.deliveries.iter_mut());
        let Some(delivery) = deliveries.find(|one| one.to == self.to && one.sent_at.is_none()) else {
            return Ok(());
        };
        // After 2 s, 8 s, 32 s and so on, and then every hour.
        let pause = 4i64.saturating_pow(delivery.attempts).saturating_mul(500).min(HOUR);
        delivery.failure = self.outcome.err().map(Into::into);
        (delivery.sent_at, delivery.due_at) =
            if self.outcome.is_ok() { (Some(now), None) } else { (None, Some(now + pause)) };
        let context = json!({"to": self.to, "attempt": delivery.attempts, "failure": delivery.failure});
        step.record(if self.outcome.is_ok() { "notice.sent" } else { "notice.failed" }, context);
        step.changed = true;
        Ok(())
    }
}
