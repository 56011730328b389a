//! What ends access tokens before their time, and what else ends with an agent or a user.

use std::collections::BTreeSet;
use std::sync::Arc;

use sayso_policy::{Denial, Fact, ObjectRef, Snapshot, Status, Subject};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::claims::{Needs, member};
use crate::caller::Scope;
use crate::change::{Plan, Planner};
use crate::clock::after;
use crate::key::StoredKey;
use crate::state::State;
use crate::state::rows::Stored;
use crate::store::{Change, FactRow, Lines};
use crate::token::{StoredToken, random_bytes};
use crate::{Caller, Grant, Millis, Result, limits};

/// The part of a state that access tokens are checked against.
#[derive(Clone, Default)]
pub(crate) struct Credentials {
    /// By id.
    pub(crate) keys: imbl::OrdMap<String, StoredKey>,
    /// By name.
    pub(crate) revocations: imbl::HashMap<String, Revocation>,
    /// The ids of the keys and client secrets that are revoked.
    pub(crate) dead_keys: imbl::HashSet<String>,
}

/// Ends every access token that rests on this name, and was issued before it.
///
/// Which came first is told by the stamp, not the time, so no two clocks are compared.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Revocation {
    /// A token's `jti`, `agent:ID` or `user:ID`.
    pub(crate) name: String,
    /// Random, and never 0.
    stamp: u32,
    /// When the last token that it ends has expired.
    until: Millis,
    /// For one token, who held it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    holder: Option<ObjectRef>,
}

impl Revocation {
    fn put(name: String, until: Millis, holder: Option<ObjectRef>) -> Result<Change> {
        let stamp = u32::from_le_bytes(random_bytes()?).max(1);
        Ok(Change::Put(FactRow::of_revocation(&Self { name, stamp, until, holder })?))
    }

    fn of_all(subject: Subject<'_>, now: Millis) -> Result<Change> {
        Self::put(subject.to_string(), after(now, limits::LONGEST_ACCESS_TOKEN), None)
    }
}

impl Credentials {
    pub(crate) fn upholds(&self, needs: &Needs) -> bool {
        needs.iter().all(|(name, seen)| {
            self.revocations.get(name).is_none_or(|latest| latest.stamp == *seen)
                && !self.dead_keys.contains(name)
        })
    }

    pub(super) fn needs(&self, names: impl Iterator<Item = String>) -> Needs {
        let stamp = |name: &str| self.revocations.get(name).map_or(0, |latest| latest.stamp);
        names.map(|name| (name.clone(), stamp(&name))).collect()
    }
}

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

/// What must go in the same commit as `changes`, which lead from one state to the other.
///
/// Whoever is stopped loses their access tokens. Whoever is removed also loses their keys, secrets and
/// grants, which would otherwise pass to the next holder of the id. This is here, below every way of
/// changing facts, so that none can forget it.
pub(crate) fn consequences(
    caller: &Caller,
    (before, after): (&State, &State),
    changes: &[Change],
) -> Result<(Vec<Change>, Lines)> {
    let (now, mut more, mut audit) = (caller.now(), Vec::new(), Lines::default());
    let (mut stopped, mut gone) = (distrusted(&before.snapshot, &after.snapshot), BTreeSet::new());
    for named in affected(changes)? {
        let subject = member(&named);
        let (was, is) = (Standing::of(&before.snapshot, subject), Standing::of(&after.snapshot, subject));
        if was == Standing::Good && is != Standing::Good {
            stopped.insert(named.clone());
        }
        if was != Standing::Gone && is == Standing::Gone {
            gone.insert(named);
        }
    }
    for named in &stopped {
        more.push(Revocation::of_all(member(named), now)?);
    }
    if gone.is_empty() {
        return Ok((more, audit));
    }
    for token in after.tokens.values().filter(|token| gone.contains(&token.info.subject)) {
        if token.info.is_live(|| now) {
            let mut token = StoredToken::clone(token);
            token.info.revoked_at = Some(now);
            more.push(Change::Put(FactRow::of_token(&token)?));
            audit.push(now, "token.revoked", caller.subject(), ("token", &token.info.id), &token.info);
        }
    }
    let is_gone =
        |party: Subject<'_>| ObjectRef::new(party.kind(), party.id()).is_ok_and(|one| gone.contains(&one));
    let has_a_party_gone = |grant: &Grant| {
        let user = grant.user_id.as_deref().map(Subject::User);
        [grant.issuer(), Subject::Agent(&grant.subject_agent_id)].into_iter().chain(user).any(is_gone)
    };
    for grant in after.grants_below(has_a_party_gone).into_iter().filter(|grant| grant.is_live(now)) {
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
    let lost = before.issuers().filter(|earlier| !is_same(&earlier.issuer)).flat_map(|earlier| {
        let now = after.issuer(&earlier.issuer);
        earlier.workloads.iter().filter(move |one| now.is_none_or(|now| !now.still_trusts(earlier, one)))
    });
    lost.filter_map(|workload| ObjectRef::new(Subject::AGENT, &workload.agent).ok()).collect()
}

/// The agents and users whose standing the changes may lower.
fn affected(changes: &[Change]) -> Result<BTreeSet<ObjectRef>> {
    let mut subjects = BTreeSet::new();
    for change in changes {
        let (Change::Put(row) | Change::Remove(row)) = change;
        match (row.key.split_once(' '), change) {
            (Some(("agent" | "kill", id)), _) => subjects.extend(ObjectRef::new(Subject::AGENT, id)),
            (Some(("suspension", subject)), _) => subjects.extend(subject.parse::<ObjectRef>()),
            (Some(("user", id)), _) => subjects.extend(ObjectRef::new(Subject::USER, id)),
            // A user with no record is known for as long as a tuple names them.
            (Some(("tuple", text)), Change::Remove(_)) if text.contains("user:") => {
                if let Stored::Fact(Fact::Tuple(tuple)) = row.read()? {
                    let named = [tuple.object()].into_iter().chain(tuple.subject().object());
                    subjects.extend(named.filter(|named| named.kind() == Subject::USER).cloned());
                }
            }
            _ => {}
        }
    }
    Ok(subjects)
}

/// Revokes one access token, and so all that were derived from it.
pub(super) struct RevokeAccess {
    pub(super) id: String,
    pub(super) holder: ObjectRef,
    pub(super) expires_at: Millis,
}

impl Planner for RevokeAccess {
    type Output = ();
    const SCOPE: Scope = Scope::Evaluate;

    async fn plan(&self, caller: &Caller, state: &State) -> Result<Plan<()>> {
        let (all, now) = (&state.credentials.revocations, caller.now());
        let earlier: Vec<_> = all.values().filter(|one| one.holder.as_ref() == Some(&self.holder)).collect();
        let is_last = earlier.len() >= limits::REVOKED_TOKENS;
        let changes = match all.contains_key(&self.id) {
            true => Vec::new(),
            // One entry for all of its tokens takes the place of theirs, so the facts stay few.
            false if is_last => (earlier.into_iter())
                .map(|one| Ok(Change::Remove(FactRow::of_revocation(one)?)))
                .chain([Revocation::of_all(member(&self.holder), now)])
                .collect::<Result<_>>()?,
            false => vec![Revocation::put(self.id.clone(), self.expires_at, Some(self.holder.clone()))?],
        };
        let (target, context) = (("token", self.id.clone()), json!({"subject": self.holder, "all": is_last}));
        Ok(Plan { changes, output: (), event: "token.revoked", target, context })
    }
}

impl Caller {
    /// Forgets the revocations and retired keys that bore on no live token even at this time.
    pub(crate) async fn expire_credentials(&self, cutoff: Millis) -> Result<()> {
        if !Forget(cutoff).removals(&self.org.state())?.is_empty() {
            self.change(Forget(cutoff)).await?;
        }
        Ok(())
    }
}

struct Forget(Millis);

impl Forget {
    fn removals(&self, state: &State) -> Result<Vec<Change>> {
        let Credentials { keys, revocations, .. } = &state.credentials;
        let is_spent = |at: Millis| after(at, limits::LONGEST_ACCESS_TOKEN) <= self.0;
        let keys = keys.values().filter(|key| key.info.retired_at.is_some_and(is_spent));
        let revocations = revocations.values().filter(|one| one.until <= self.0);
        let rows = keys.map(FactRow::of_signing_key).chain(revocations.map(FactRow::of_revocation));
        Ok(rows.map(|row| row.map(Change::Remove)).collect::<Result<_, _>>()?)
    }
}

impl Planner for Forget {
    type Output = ();
    const SCOPE: Scope = Scope::Evaluate;

    async fn plan(&self, _: &Caller, state: &State) -> Result<Plan<()>> {
        let changes = self.removals(state)?;
        let (target, context) = (("token", "expired".into()), json!({"count": changes.len()}));
        Ok(Plan { changes, output: (), event: "token.purged", target, context })
    }
}
