//! Reading actions: one, the list, and the inbox of those that wait for a person.

use std::sync::Arc;
use std::time::Duration;

use sayso_policy::Subject;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::time::Instant;

use super::step::{Step, Transition, Which, unknown_action};
use super::{ActionState, Kind, Status};
use crate::caller::{Scope, forbidden};
use crate::store::{ActionQuery, ActionRow};
use crate::{Caller, Error, Result, Ruling, limits};

/// A waiter looks again this often, since a change of rules or the clock also ends a wait.
const LOOK_AGAIN: Duration = Duration::from_secs(1);

/// Which part of a list of actions to give.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ListOptions {
    /// Only this agent's actions.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agent: Option<String>,
    /// Only actions with this status.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<Status>,
    /// Only records of this kind. By default the inbox has every kind, and the list of actions has actions.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kind: Option<Kind>,
    /// The `next` of the page before.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub after: Option<String>,
    /// The most to give: 1 to 100, which is the default.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub limit: Option<usize>,
}

/// One page of a list.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(inline)]
pub struct Listing<T> {
    /// The items.
    pub data: Vec<T>,
    /// Where the next page starts. Absent on the last page.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub next: Option<String>,
}

/// Something that waits for a person's verdict.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Waiting {
    /// What to approve or reject.
    pub id: String,
    /// What it is. For any but an action, `action.purpose` says more.
    pub kind: Kind,
    /// The same id, if it is an action.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub action_id: Option<String>,
    /// What each asking policy's `summary` makes of it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub summaries: Vec<String>,
    /// The record, and the votes so far.
    #[serde(flatten)]
    pub state: ActionState,
}

impl Caller {
    /// Where an action stands. For its actor, its approvers and admins.
    ///
    /// The policy is asked again about one that is pending or ready, so the status is the present one.
    pub async fn inspect(&self, action_id: &str) -> Result<ActionState> {
        self.step(Which::Action(action_id), &Inspect).await
    }

    /// As [`Caller::inspect`], once the action is no longer pending or `patience` has run out.
    pub async fn wait(&self, action_id: &str, patience: Duration) -> Result<ActionState> {
        let deadline = Instant::now() + patience.min(limits::WAIT);
        let mut changes = self.node.waiters.subscribe(self.org.number, action_id);
        loop {
            let state = self.inspect(action_id).await?;
            if state.status != Status::Pending || Instant::now() >= deadline {
                return Ok(state);
            }
            _ = tokio::time::timeout_at(deadline.min(Instant::now() + LOOK_AGAIN), changes.next()).await;
        }
    }

    /// Actions, newest first: all for an admin, and its own for an agent. Each has its last stored decision.
    ///
    /// A page looks at only so many for a `status`, so one that is short or empty may still have a `next`.
    pub async fn actions(&self, options: &ListOptions) -> Result<Listing<ActionState>> {
        let state = self.org.state();
        self.admit_to_all(&state, Scope::Read)?;
        let options = &ListOptions { kind: Some(options.kind.unwrap_or_default()), ..options.clone() };
        let agent = match (self.subject(), options.agent.as_deref()) {
            (_, agent) if self.is_admin(&state) => agent,
            _ if options.kind != Some(Kind::Action) => {
                return Err(forbidden("only an admin lists records that are not actions"));
            }
            (Subject::Agent(own), agent) if agent.is_none_or(|agent| agent == own) => Some(own),
            _ => return Err(forbidden("only an admin lists the actions of others")),
        };
        if agent.is_some_and(|agent| agent.contains(char::is_control)) {
            return Err(Error::invalid("`agent` holds a control character"));
        }
        let mut page = Pager::new(options, (0, i64::MAX))?;
        let is_open = matches!(
            options.status,
            Some(Status::Pending | Status::Ready | Status::Running | Status::Unknown)
        );
        let mut scanned = 0;
        while page.is_open() {
            if scanned >= limits::SCANNED_ACTIONS {
                page.stop();
                break;
            }
            let (sequence, agent) = (page.position.1, agent.map(Into::into));
            let query = if is_open {
                ActionQuery::Open { sequence, agent }
            } else {
                ActionQuery::Before { sequence, agent }
            };
            for row in page.read(self, query).await? {
                scanned += 1;
                let step = Step::stored(self, Arc::clone(&state), &row)?;
                page.offer(&row, options.matches(&step).then(|| step.view()).transpose()?);
            }
        }
        Ok(page.listing)
    }

    /// What waits for the caller's vote, the first to expire first.
    pub async fn approvals(&self, options: &ListOptions) -> Result<Listing<Waiting>> {
        let state = self.org.state();
        self.admit(&state, if options.kind == Some(Kind::Jit) { Scope::Review } else { Scope::Approve })?;
        let mut page = Pager::new(options, (self.now(), i64::MAX))?;
        let Subject::User(user) = self.subject() else { return Ok(page.listing) };
        while page.is_open() {
            let (until, sequence) = page.position;
            for row in page.read(self, ActionQuery::Waiting { until, sequence }).await? {
                let mut step = Step::stored(self, Arc::clone(&state), &row)?;
                if options.kind.is_some_and(|kind| kind != step.action.kind()) {
                    page.offer(&row, None);
                    continue;
                }
                let ruling = step.ruling().await?;
                step.progress.decision = Some(step.decision(&ruling));
                let asked = step.awaits(user, &ruling);
                let waiting =
                    (asked && options.matches(&step)).then(|| step.view()).transpose()?.map(|state| {
                        let (id, kind) = (state.id().to_owned(), state.action.kind());
                        Waiting {
                            action_id: (kind == Kind::Action).then(|| id.clone()),
                            id,
                            kind,
                            summaries: step.summaries(&ruling),
                            state,
                        }
                    });
                page.offer(&row, waiting);
            }
        }
        Ok(page.listing)
    }

    /// As [`Caller::approvals`], for a client that pages by number: up to `limit` records of one kind
    /// from `offset` on, and how many there are in all. For users.
    pub async fn waiting(&self, kind: Kind, offset: u64, limit: usize) -> Result<(Vec<Waiting>, u64)> {
        if let agent @ Subject::Agent(_) = self.subject() {
            self.require_standing()?;
            return Err(forbidden(format!("approvers are users, and `{agent}` is not one")));
        }
        let mut options = ListOptions { kind: Some(kind), ..ListOptions::default() };
        let (mut wanted, mut total) = (Vec::new(), 0);
        loop {
            let Listing { data, next } = self.approvals(&options).await?;
            for one in data {
                total += 1;
                wanted.extend((total > offset && wanted.len() < limit).then_some(one));
            }
            let Some(next) = next else { return Ok((wanted, total)) };
            options.after = Some(next);
        }
    }
}

impl ListOptions {
    fn matches(&self, step: &Step<'_>) -> bool {
        self.status.is_none_or(|status| status == step.status())
            && self.kind.is_none_or(|kind| kind == step.action.kind())
            && self.agent.as_ref().is_none_or(|agent| *agent == step.action.actor.agent_id)
    }
}

/// Fills a page from rows of which only some are wanted.
struct Pager<T> {
    listing: Listing<T>,
    limit: usize,
    /// The end of the wait, and the sequence, of the last row passed.
    position: (i64, i64),
    exhausted: bool,
    /// Of the actions that are on the page.
    bytes: usize,
}

impl<T> Pager<T> {
    fn new(options: &ListOptions, start: (i64, i64)) -> Result<Self> {
        let limit = options.limit.unwrap_or(limits::RECORDS_PER_PAGE);
        if !(1..=limits::RECORDS_PER_PAGE).contains(&limit) {
            return Err(Error::invalid(format!("`limit` is 1 to {}", limits::RECORDS_PER_PAGE)));
        }
        let parse = |text: &str| {
            text.split_once('.').and_then(|(until, sequence)| until.parse().ok().zip(sequence.parse().ok()))
        };
        let position = options.after.as_deref().map_or(Some(start), parse);
        let position =
            position.ok_or_else(|| Error::invalid("`after` is not the `next` of an earlier page"))?;
        Ok(Self {
            listing: Listing { data: Vec::new(), next: None },
            limit,
            position,
            exhausted: false,
            bytes: 0,
        })
    }

    fn is_open(&self) -> bool {
        !self.exhausted && self.listing.next.is_none()
    }

    async fn read(&mut self, caller: &Caller, query: ActionQuery) -> Result<Vec<ActionRow>> {
        let at_once = (self.limit + 1).max(32);
        let rows = caller.node.store.actions(caller.org.number, query, at_once).await?;
        self.exhausted = ActionRow::are_last(&rows, at_once);
        Ok(rows)
    }

    fn stop(&mut self) {
        self.listing.next.get_or_insert_with(|| format!("{}.{}", self.position.0, self.position.1));
    }

    fn offer(&mut self, row: &ActionRow, wanted: Option<T>) {
        if wanted.is_some() && (self.listing.data.len() == self.limit || self.bytes >= limits::PAGE_BYTES) {
            self.stop();
        } else {
            self.bytes += wanted.as_ref().map_or(0, |_| row.action.len());
            self.listing.data.extend(wanted);
            self.position = (row.waits_until.unwrap_or_default(), row.sequence);
        }
    }
}

struct Inspect;

impl Transition for Inspect {
    type Output = ActionState;
    const SCOPE: Scope = Scope::Read;
    const KINDS: fn(Kind) -> bool = Kind::has_verdict;

    async fn run(&self, step: &mut Step<'_>) -> Result<ActionState> {
        if !step.may_read().await? {
            return Err(unknown_action());
        }
        step.refresh().await?;
        step.view()
    }
}

impl Step<'_> {
    /// When a change of rules makes the votes so far enough, one must be cast again for the verdict.
    pub(super) fn awaits(&self, user: &str, ruling: &Ruling) -> bool {
        self.status() == Status::Pending
            && self.is_approver(user, ruling)
            && (!self.has_voted(user) || self.has_quorum(ruling))
    }

    pub(super) async fn may_read(&self) -> Result<bool> {
        // Each other kind has its own door, which keeps from the agent what is not for it.
        let Subject::User(user) = self.caller.subject() else {
            return Ok(self.is_actor() && self.action.kind() == Kind::Action);
        };
        let took_part = self.progress.votes.iter().any(|vote| vote.by == user)
            || self.progress.rejection.as_ref().is_some_and(|rejection| rejection.rejected_by == user);
        if took_part
            || self.action.actor.user_id.as_deref() == Some(user)
            || self.caller.is_admin(&self.state)
        {
            return Ok(true);
        }
        // An action that never asked for approval has no approvers.
        Ok(self.progress.waits_until.is_some() && self.is_approver(user, &self.ask_policy().await?))
    }
}
