//! What ends with an agent or a user.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use sayso_policy::{Denial, Fact, Issuer, ObjectRef, Snapshot, Status, Subject, Workload};
use serde_json::json;

use crate::oauth::{Revocation, member};
use crate::state::State;
use crate::state::pack::Effect;
use crate::state::rows::Stored;
use crate::store::{Change, FactRow, Lines};
use crate::{Caller, Grant, Result};

/// How far an agent or a user is from being let act.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Standing {
    Good,
    Stopped,
    Gone,
}

impl Standing {
    /// The organization's own switch does not count: clearing it puts everything back.
    fn of(snapshot: &Snapshot, subject: Subject<'_>) -> Self {
        let is_killed = |id| snapshot.kill_switch(id).is_some_and(|switch| switch.agent_id.is_some());
        match subject {
            Subject::Agent(id) => match snapshot.agent(id) {
                Some(agent) if agent.status == Status::Active && !is_killed(id) => Self::Good,
                Some(_) => Self::Stopped,
                None => Self::Gone,
            },
            Subject::User(_) => match snapshot.standing(subject) {
                Ok(()) => Self::Good,
                Err(Denial::UnknownSubject) => Self::Gone,
                Err(_) => Self::Stopped,
            },
        }
    }
}

/// What must go in the same commit as the changes that lead from one state to the other.
///
/// Whoever is stopped loses their access tokens and sessions. Whoever is removed also loses their keys, secrets and
/// grants, which would otherwise pass to the next holder of the id. This is here, below every way of
/// changing facts, so that none can forget it.
pub(crate) fn consequences(
    caller: &Caller,
    (before, after): (&State, &State),
    at_stake: AtStake,
) -> Result<(Vec<Change>, Lines)> {
    let (now, mut more, mut audit) = (caller.now(), Vec::new(), Lines::default());
    let (mut stopped, mut gone) = (distrusted(&before.snapshot, &after.snapshot), BTreeSet::new());
    for named in at_stake.0 {
        let subject = member(&named);
        let (was, is) = (Standing::of(&before.snapshot, subject), Standing::of(&after.snapshot, subject));
        // A user's access token comes from a key and ends with it, so one with no key has none to revoke.
        let may_hold_tokens = || {
            matches!(subject, Subject::Agent(_))
                || before.tokens.of(subject).iter().any(|key| key.info.revoked_at.is_none())
        };
        if was == Standing::Good && is != Standing::Good && may_hold_tokens() {
            stopped.insert(named.clone());
        }
        // A user whom tuples still name stays known without their record, but must sign in again.
        if let Subject::User(id) = subject
            && (is != Standing::Good
                || before.snapshot.user(id).is_some() && after.snapshot.user(id).is_none())
        {
            for session in after.sessions.of(id) {
                more.push(Change::Remove(session.row()?));
            }
        }
        if was != Standing::Gone && is == Standing::Gone {
            gone.insert(named);
        }
    }
    for named in &stopped {
        more.push(Revocation::of_all(member(named), now)?);
    }
    for token in gone.iter().flat_map(|named| after.tokens.of(member(named))) {
        if token.info.is_live(|| now) {
            let token = token.revoked(now);
            more.push(Change::Put(FactRow::of_token(&token)?));
            audit.push(now, "token.revoked", caller.subject(), ("token", &token.info.id), &token.info);
        }
    }
    let grants = after.grants.and_below(gone.iter().flat_map(|named| after.grants.of(member(named))));
    for grant in grants.into_iter().filter(|grant| grant.is_live(now)) {
        more.push(Change::Put(FactRow::of_grant(&Grant { revoked_at: Some(now), ..grant.clone() })?));
        let context = json!({"delegationIds": [grant.delegation_id], "reason": "a party to it was removed"});
        audit.push(
            now,
            "delegation.revoked",
            caller.subject(),
            ("delegation", &grant.delegation_id),
            context,
        );
    }
    Ok((more, audit))
}

/// The agents that a workload could sign in as, and no longer can.
fn distrusted(before: &Snapshot, after: &Snapshot) -> BTreeSet<ObjectRef> {
    let is_same =
        |name: &str| before.issuer(name).zip(after.issuer(name)).is_some_and(|(a, b)| Arc::ptr_eq(a, b));
    let changed = before.issuers().filter(|earlier| !is_same(&earlier.issuer));
    let lost =
        changed.flat_map(|earlier| lost_workloads(earlier, after.issuer(&earlier.issuer).map(Arc::as_ref)));
    lost.filter_map(|workload| ObjectRef::new(Subject::AGENT, &workload.agent).ok()).collect()
}

fn lost_workloads<'a>(earlier: &'a Issuer, later: Option<&Issuer>) -> Vec<&'a Workload> {
    let mut listed = HashMap::<_, Vec<_>>::new();
    for one in later.iter().flat_map(|later| &later.workloads) {
        listed.entry((&one.subject, &one.agent)).or_default().push(one);
    }
    let is_listed =
        |one: &&Workload| listed.get(&(&one.subject, &one.agent)).is_some_and(|all| all.contains(one));
    // All that are still listed are trusted alike, since only the keys and the audience can differ.
    let trusts = earlier
        .workloads
        .iter()
        .find(is_listed)
        .zip(later)
        .is_some_and(|(one, later)| later.still_trusts(earlier, one));
    earlier.workloads.iter().filter(|one| !trusts || !is_listed(one)).collect()
}

/// The agents and users whose standing some changes may lower.
#[derive(Default)]
pub(crate) struct AtStake(BTreeSet<ObjectRef>);

impl AtStake {
    pub(crate) fn note(&mut self, effect: Effect, row: &FactRow) -> Result<()> {
        match (row.key.split_once(' '), effect) {
            (Some(("agent", _)), Effect::Added) => {}
            (Some(("agent" | "kill", id)), _) => self.0.extend(ObjectRef::new(Subject::AGENT, id)),
            (Some(("suspension", subject)), _) => self.0.extend(subject.parse::<ObjectRef>()),
            (Some(("user", id)), _) => self.0.extend(ObjectRef::new(Subject::USER, id)),
            // A user with no record is known for as long as a tuple names them.
            (Some(("tuple", text)), Effect::Removed) if text.contains("user:") => {
                if let Stored::Fact(Fact::Tuple(tuple)) = row.read()? {
                    let named = [tuple.object()].into_iter().chain(tuple.subject().object());
                    self.0.extend(named.filter(|named| named.kind() == Subject::USER).cloned());
                }
            }
            _ => {}
        }
        Ok(())
    }
}
