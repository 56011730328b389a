//! All that a person is shown of a request. Unlike an inspection, reading it writes nothing.

use sayso_policy::{Request, Subject};

use super::step::{Step, Which, unknown_action};
use super::{ActionState, Allowance, Delivery, Purpose, Status};
use crate::caller::Scope;
use crate::ruling::RulingKind;
use crate::{Caller, Counted, Counts, HOUR, Millis, Result, Ruling};

/// How far back an agent's recent record goes.
const RECENT: Millis = 7 * 24 * HOUR;

/// A request, and what a person needs to judge it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Brief {
    /// The request, decided by the present rules.
    pub state: ActionState,
    /// Whether it waits for the caller's vote.
    pub awaits_caller: bool,
    /// Whether it has ever waited for a person.
    pub was_asked: bool,
    /// The agent's registered name.
    pub agent_name: Option<String>,
    /// Whose authority it is, as `user:ID` or `agent:ID`, and then each agent that it was passed to.
    pub chain: Vec<String>,
    /// What each asking policy's `summary` makes of it. It may hold what the agent wrote.
    pub summaries: Vec<String>,
    /// While it waits, the limits and ceilings that it would count towards.
    pub allowances: Vec<Allowance>,
    /// While it waits, the agent's actions of the last seven days.
    pub record: Option<Counts>,
    /// Its notices. For admins only.
    pub deliveries: Vec<Delivery>,
}

impl Caller {
    /// A request as its card shows it. For those who may [`Caller::inspect`] it.
    pub async fn brief(&self, action_id: &str) -> Result<Brief> {
        let mut step = self.begin(Which::Action(action_id), Scope::Read).await?;
        if !step.action.kind().has_verdict() || !step.may_read().await? {
            return Err(unknown_action());
        }
        let (mut awaits_caller, mut summaries, mut allowances, mut record) = Default::default();
        if matches!(step.status(), Status::Pending | Status::Ready) {
            let ruling = step.ruling().await?;
            step.progress.decision = Some(step.decision(&ruling));
            awaits_caller = self.admit(&step.state, Scope::Approve).is_ok()
                && matches!(self.subject(), Subject::User(user) if step.awaits(user, &ruling));
            summaries = step.summaries(&ruling);
        }
        let agent = &step.action.actor.agent_id;
        if step.status() == Status::Pending && !agent.is_empty() {
            allowances = step.allowances().await?;
            let hours = self.read_counts(&[Counted::Agent(agent)], step.now - RECENT).await?;
            record = Some(hours.into_iter().flatten().map(|(_, counts)| counts).sum());
        }
        let chain = step.lineage().unwrap_or_default();
        let deliveries = step.progress.deliveries.iter().filter(|_| self.is_admin(&step.state));
        Ok(Brief {
            state: step.view()?,
            awaits_caller,
            was_asked: step.progress.waits_until.is_some() || step.status() == Status::Pending,
            agent_name: step.agent_name(),
            chain: chain.members_for(&step.action).iter().map(ToString::to_string).collect(),
            summaries,
            allowances,
            record,
            deliveries: deliveries.cloned().collect(),
        })
    }
}

impl Step<'_> {
    pub(super) fn agent_name(&self) -> Option<String> {
        self.state.snapshot.agent(&self.action.actor.agent_id)?.name.as_deref().map(Into::into)
    }

    pub(super) fn summaries(&self, ruling: &Ruling) -> Vec<String> {
        let summarize = |request: &Request<'_>, members: &[Subject<'_>]| {
            ruling
                .asking()
                .filter_map(|policy| self.state.snapshot.summary(policy, request, members))
                .collect()
        };
        if let Some(Purpose::AccessRequest(access)) = self.action.purpose.as_deref() {
            return self
                .as_posed(access, |posed| summarize(&posed.request(), &posed.parties()))
                .unwrap_or_default();
        }
        let chain = self.lineage().unwrap_or_default();
        let members = chain.members_for(&self.action);
        self.question(&members).as_request(|request| summarize(request, &members))
    }
}

impl Ruling {
    /// The names of the built-in policies that ask.
    pub(super) fn asking(&self) -> impl Iterator<Item = &str> {
        let all = if let RulingKind::Ask(all) = &self.kind { all.as_slice() } else { &[] };
        all.iter().filter_map(|one| one.policy.as_deref())
    }
}
