//! The one way that facts change: plan on a revision, commit against it, publish it here, wait
//! until it is in force on every other node, and only then return.

use std::sync::Arc;

use sayso_policy::Subject;
use serde_json::Value;

use crate::caller::Scope;
use crate::consequences::{AtStake, consequences};
use crate::state::pack::{Effect, each_effect};
use crate::state::{State, blocking, rows};
use crate::store::{Change, Commit, Committed, FactRow, Lines, Revision, Write};
use crate::{Caller, Error, Result, limits};

/// A larger change is left out of the change log; other nodes load everything again instead.
const LOGGED_CHANGES: usize = 100_000;
/// A smaller change is applied in place, which is quicker than handing it to another thread.
const QUICK_CHANGES: usize = 64;

/// Works out the changes that a request makes to one state. It may be asked more than once.
pub(crate) trait Planner: Send + Sync + 'static {
    type Output: Send + 'static;
    const SCOPE: Scope = Scope::Admin;
    /// It only takes authority away, so an agent may make it with its ration used up.
    const REVOKES: bool = false;

    fn plan(&self, caller: &Caller, state: &State)
    -> impl Future<Output = Result<Plan<Self::Output>>> + Send;
}

pub(crate) struct Plan<T> {
    pub(crate) changes: Vec<Change>,
    pub(crate) output: T,
    /// For the audit entry.
    pub(crate) event: &'static str,
    pub(crate) target: (&'static str, String),
    pub(crate) context: Value,
}

impl Caller {
    /// Gives the revision that has the change, which is the present one if there was nothing to change.
    pub(crate) async fn change<P: Planner>(&self, planner: P) -> Result<(Revision, P::Output)> {
        self.admit(&self.org.current.load(), P::SCOPE)?;
        // In a task of its own: a caller who hung up between the commit and the publication would
        // leave a revocation stored and not in force.
        let caller = self.clone();
        let (revision, output) =
            tokio::spawn(async move { caller.commit_and_publish(&planner).await }).await??;
        // With nothing to change too: the change may be an earlier call's, which is not yet everywhere.
        self.node.settle(self.org.number, revision).await;
        Ok((revision, output))
    }

    async fn commit_and_publish<P: Planner>(&self, planner: &P) -> Result<(Revision, P::Output)> {
        let (node, org) = (&self.node, &self.org);
        let gate = org.gate.write().await;
        loop {
            let state = org.state();
            self.admit(&state, P::SCOPE)?;
            let Plan { changes, output, event, target, context } = planner.plan(self, &state).await?;
            let mut commit =
                Commit { org: org.number, assumes: Some(state.head), write: None, audit: Lines::default() };
            let mut next = None;
            if !changes.is_empty() {
                if matches!(self.subject(), Subject::Agent(_)) && !P::REVOKES {
                    self.check_ration()?;
                }
                let (write, state, ended) = prepare(self.clone(), Arc::clone(&state), changes).await?;
                commit.audit.push(self.now(), event, self.subject(), (target.0, &target.1), context);
                commit.audit.append(&ended);
                (commit.write, next) = (Some(write), Some(state));
            }
            // Even with nothing to change, the store must confirm that the plan read its latest revision.
            let by_admin = P::SCOPE == Scope::Admin;
            match if by_admin { node.commit(commit).await } else { self.commit(commit).await } {
                Ok(Committed::Done) => {
                    next.into_iter().for_each(|next| node.publish(org, next, &gate));
                    return Ok((org.current.load().head.revision, output));
                }
                Ok(Committed::Stale | Committed::Conflict) => node.catch_up(org, &gate).await?,
                Err(error) => {
                    // The commit may have been applied all the same.
                    _ = node.catch_up(org, &gate).await;
                    return Err(error);
                }
            }
        }
    }
}

/// Gives too the audit entries of whatever the changes bring to an end.
async fn prepare(
    caller: Caller,
    state: Arc<State>,
    mut changes: Vec<Change>,
) -> Result<(Write, State, Lines)> {
    let has_packs =
        changes.iter().any(|(Change::Put(row) | Change::Remove(row))| row.last_packed().is_some());
    let is_quick = changes.len() <= QUICK_CHANGES && !has_packs;
    let work = move || -> Result<_> {
        let (mut log, mut at_stake) = (Vec::new(), AtStake::default());
        each_effect(&changes, |effect, fact| {
            log.extend((log.len() <= LOGGED_CHANGES).then(|| effect.on(fact)));
            at_stake.note(effect, fact)?;
            if effect == Effect::Removed { Ok(()) } else { check_storable(fact) }
        })?;
        let mut next = state.after(&changes)?;
        let (more, ended) = consequences(&caller, (&state, &next), at_stake)?;
        if !more.is_empty() {
            next = State { head: next.head, ..next.after(&more)? };
            log.extend_from_slice(&more);
            changes.extend(more);
        }
        let log = (log.len() <= LOGGED_CHANGES).then(|| rows::encode(&log)).transpose()?;
        Ok((Write::Facts { stamp: next.head.stamp, changes, log }, next, ended))
    };
    if is_quick { work() } else { blocking(work).await }
}

fn check_storable(fact: &FactRow) -> Result<()> {
    let key = &fact.key;
    if key.len() > limits::FACT_KEY_BYTES {
        let start: String = key.chars().take(60).collect();
        return Err(Error::invalid(format!("`{start}…` is longer than {} bytes", limits::FACT_KEY_BYTES)));
    }
    check_no_nul(fact)
}

/// PostgreSQL's text cannot hold it, and the stores must not differ.
pub(crate) fn check_no_nul(FactRow { key, body, .. }: &FactRow) -> Result<()> {
    match key.contains('\0') || body.contains('\0') {
        true => Err(Error::invalid("rules cannot hold a NUL character (U+0000)")),
        false => Ok(()),
    }
}
