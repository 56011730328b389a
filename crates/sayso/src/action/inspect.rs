//! Reading actions: one, the list, and the inbox of those that wait for a person.

use std::sync::Arc;
use std::time::Duration;

use sayso_policy::Subject;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, sleep};

use super::step::{Step, Transition, Which, unknown_action};
use super::{ActionState, Kind, Status};
use crate::caller::{Scope, forbidden};
use crate::store::{ActionQuery, ActionRow, Revision};
use crate::{Caller, Error, Result, Ruling, limits};

/// A verdict, a change of rules and the request's expiry each wake a waiter. It also looks again unasked,
/// for a rule that reads the clock, a host's own policy, or word from another node that was lost.
const LOOK_AGAIN: (Duration, Duration) = (Duration::from_secs(1), Duration::from_secs(15));
/// Within those bounds, it waits this long for each action that is waited on.
const LOOK_AGAIN_EACH: Duration = Duration::from_millis(10);
/// The fewest and the most rows that are read at once.
const ROWS_AT_ONCE: (usize, usize) = (32, 512);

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
        let (began, patience) = (Instant::now(), patience.min(limits::WAIT));
        let mut changes = self.node.waiters.subscribe(self.org.number, action_id);
        loop {
            let revision = self.org.current.load().head.revision;
            let state = self.inspect(action_id).await?;
            let left = patience.saturating_sub(began.elapsed());
            if state.status != Status::Pending || left.is_zero() {
                return Ok(state);
            }
            let expiry = state.waits_until.map_or(left, |until| {
                Duration::from_millis(until.saturating_sub(self.now()).max(1).unsigned_abs())
            });
            drop(state);
            let crowd = u32::try_from(self.node.waiters.count()).unwrap_or(u32::MAX);
            let unasked = LOOK_AGAIN_EACH.saturating_mul(crowd).clamp(LOOK_AGAIN.0, LOOK_AGAIN.1);
            let ruled = async {
                self.rules_moved_from(revision).await;
                // On the next whole second of its own wait, so that a crowd does not read all at once.
                sleep(Duration::from_millis((1000 - began.elapsed().subsec_millis()).into())).await;
            };
            tokio::select! {
                () = changes.next() => {}
                () = ruled => {}
                () = sleep(left.min(expiry).min(unasked)) => {}
            }
        }
    }

    /// Returns once the organization's rules are at another revision.
    pub(crate) async fn rules_moved_from(&self, known: Revision) {
        let mut published = self.node.published.subscribe();
        _ = published.wait_for(|()| self.org.current.load().head.revision != known).await;
    }

    /// Actions, newest first: all for an admin, and its own for an agent. Each has its last stored decision.
    ///
    /// A page looks at only so many for a `status`, so one that is short or empty may still have a `next`.
    pub async fn actions(&self, options: &ListOptions) -> Result<Listing<ActionState>> {
        let _turn = self.turn_to_list().await;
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
            page.at_once = page.at_once.min(limits::SCANNED_ACTIONS - scanned);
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
        let _turn = self.turn_to_list().await;
        let state = self.org.state();
        self.admit(&state, if options.kind == Some(Kind::Jit) { Scope::Review } else { Scope::Approve })?;
        let mut page = Pager::new(options, (self.now(), i64::MAX))?;
        let Subject::User(user) = self.subject() else { return Ok(page.listing) };
        while page.is_open() {
            let (until, sequence) = page.position;
            for row in page.read(self, ActionQuery::Waiting { until, sequence }).await? {
                let step = Step::stored(self, Arc::clone(&state), &row)?;
                let is_wanted =
                    options.names(&step) && options.status.is_none_or(|only| only == Status::Pending);
                page.offer(&row, if is_wanted { step.waiting_for(user).await? } else { None });
                if page.listing.next.is_some() {
                    break;
                }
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
        self.names(step) && self.status.is_none_or(|status| status == step.status())
    }

    /// Whether it is of the kind and the agent.
    fn names(&self, step: &Step<'_>) -> bool {
        self.kind.is_none_or(|kind| kind == step.action.kind())
            && self.agent.as_ref().is_none_or(|agent| *agent == step.action.actor.agent_id)
    }
}

/// Fills a page from rows of which only some are wanted.
struct Pager<T> {
    listing: Listing<T>,
    limit: usize,
    /// The end of the wait, and the sequence, of the last row passed.
    position: (i64, i64),
    /// Rows in the next read. It grows while the page stays short.
    at_once: usize,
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
            at_once: (limit + 1).max(ROWS_AT_ONCE.0),
            exhausted: false,
            bytes: 0,
        })
    }

    fn is_open(&self) -> bool {
        !self.exhausted && self.listing.next.is_none()
    }

    async fn read(&mut self, caller: &Caller, query: ActionQuery) -> Result<Vec<ActionRow>> {
        let at_once = self.at_once;
        self.at_once = (2 * at_once).min(ROWS_AT_ONCE.1);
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
            self.bytes += wanted.as_ref().map_or(0, |_| sayso_policy::json::footprint(row.action.as_bytes()));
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
    /// The record, decided by the present rules, if it waits for this user's vote.
    async fn waiting_for(mut self, user: &str) -> Result<Option<Waiting>> {
        let ruling = self.ruling().await?;
        if !self.is_approver(user, &ruling) {
            return Ok(None);
        }
        self.progress.decision = Some(self.decision(&ruling));
        if !self.awaits(user, &ruling) {
            return Ok(None);
        }
        let (id, kind) = (self.action.action_id.clone(), self.action.kind());
        let action_id = (kind == Kind::Action).then(|| id.clone());
        Ok(Some(Waiting { id, kind, action_id, summaries: self.summaries(&ruling), state: self.view()? }))
    }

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
