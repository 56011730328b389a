//! Company login: whom an identity provider's claims stand for, and the tuples that its groups become.

use std::collections::{BTreeMap, BTreeSet};

use sayso_policy::{ObjectRef, Snapshot, Subject, Tuple, User};
use serde_json::json;

use super::{Admission, Session};
use crate::caller::{Scope, forbidden};
use crate::change::{Plan, Planner};
use crate::state::State;
use crate::state::rows::encode;
use crate::store::{Change, FactRow};
use crate::{Caller, Error, Result, Sayso, limits};

/// What an identity provider has vouched for.
#[derive(Clone, Debug, Default)]
pub struct Login {
    /// The user's id, or their verified email address.
    pub name: String,
    /// If so, it stands for the user who has that `email`, and failing that is the id, in lower case.
    pub is_email: bool,
    /// Each becomes `group:NAME#member@user:ID`, until a later login lacks it.
    pub groups: Vec<String>,
}

impl Sayso {
    /// Opens a session for someone whom the host has authenticated, after bringing their groups up to date.
    ///
    /// They must then be a known user: one that is registered, or named by a tuple.
    pub async fn log_in(&self, login: Login) -> Result<Admission> {
        if login.groups.len() > limits::CLAIMED_GROUPS {
            return Err(Error::invalid(format!("a login claims at most {} groups", limits::CLAIMED_GROUPS)));
        }
        let user = self.user(&login.user(&self.org.state().snapshot)?);
        // Apart, so that lost groups are taken away even if that leaves nobody to sign in.
        user.change(Groups(login.groups)).await?;
        Ok(user.change(Open).await?.1)
    }
}

impl Login {
    fn user(&self, snapshot: &Snapshot) -> Result<String> {
        let has_it =
            |user: &&User| user.email.as_ref().is_some_and(|email| email.eq_ignore_ascii_case(&self.name));
        let called = snapshot.users_called(&self.name).filter_map(|id| snapshot.user(id));
        let owners: Vec<_> = called.filter(|_| self.is_email).filter(has_it).collect();
        let id = match owners.as_slice() {
            [owner] => return Ok(owner.id.to_string()),
            [] if self.is_email => self.name.to_ascii_lowercase(),
            [] => self.name.clone(),
            _ => return Err(forbidden("several users have this email address")),
        };
        if id == User::ADMIN || self.is_email && !id.contains('@') {
            return Err(forbidden("company login does not sign in a user of that name"));
        }
        Ok(ObjectRef::new(Subject::USER, &id).map(|_| id)?)
    }
}

/// Before a user's id, the key of the list of tuples that their logins wrote.
const CLAIMED: &str = "claimed ";

impl Caller {
    /// The text of each tuple that a login wrote, and that the file has not come to own.
    pub(crate) async fn claimed_tuples(&self) -> Result<BTreeSet<String>> {
        let (mut scan, mut keys, mut tuples) = (self.scan(), Vec::new(), BTreeSet::new());
        while let Some(record) = scan.next_with(CLAIMED).await? {
            keys.extend(record.decode::<Vec<String>>()?);
        }
        for some in keys.chunks(1000) {
            let loose = self.node.store.facts(self.org.number, some.to_vec()).await?;
            tuples.extend(loose.iter().filter_map(FactRow::plain_tuple).map(str::to_owned));
        }
        Ok(tuples)
    }
}

struct Groups(Vec<String>);

impl Planner for Groups {
    type Output = ();
    const SCOPE: Scope = Scope::Evaluate;

    async fn plan(&self, caller: &Caller, state: &State) -> Result<Plan<()>> {
        let (user, store, org) = (caller.subject().id(), &caller.node.store, caller.org.number);
        // A name that no id can have, or a tuple that the model does not admit, could grant nothing.
        let row = |group: &String| {
            let (group, member) =
                ObjectRef::new("group", group).ok().zip(ObjectRef::new(Subject::USER, user).ok())?;
            let tuple = Tuple::new(group, "member", member).ok()?;
            let row =
                state.snapshot.model().check_tuple(&tuple).ok().and(FactRow::of_tuple(&tuple, false).ok())?;
            (row.key.len() <= limits::FACT_KEY_BYTES && !row.key.contains('\0'))
                .then(|| (row.key.clone(), row))
        };
        let claimed: BTreeMap<_, _> = self.0.iter().filter_map(row).collect();

        // The keys of the tuples that logins wrote. Those of the file and of the API are left alone.
        let key = format!("{CLAIMED}{user}");
        let record = store.facts(org, vec![key.clone()]).await?.pop();
        let before: BTreeSet<String> = record.map(|row| row.decode()).transpose()?.unwrap_or_default();
        let keys: BTreeSet<_> = before.iter().chain(claimed.keys()).cloned().collect();
        let stored = caller.facts(keys.into_iter().collect()).await?;

        let is_own = |row: &&FactRow| before.contains(&row.key) && !row.from_file;
        let (kept, lost): (Vec<_>, Vec<_>) =
            stored.iter().filter(is_own).partition(|row| claimed.contains_key(&row.key));
        let known: BTreeSet<_> = stored.iter().map(|row| &row.key).collect();
        let new: Vec<_> = claimed.values().filter(|row| !known.contains(&row.key)).collect();
        let after: BTreeSet<_> = kept.iter().chain(&new).map(|row| row.key.clone()).collect();

        let tuples = |rows: &[&FactRow]| {
            json!(rows.iter().map(|row| row.key.strip_prefix("tuple ")).collect::<Vec<_>>())
        };
        let context = json!({"written": tuples(&new), "deleted": tuples(&lost)});
        let mut changes: Vec<_> = lost
            .into_iter()
            .cloned()
            .map(Change::Remove)
            .chain(new.into_iter().cloned().map(Change::Put))
            .collect();
        if after != before {
            let record = FactRow { key, body: encode(&after)?.into(), from_file: false };
            changes.push(if after.is_empty() { Change::Remove(record) } else { Change::Put(record) });
        }
        Ok(Plan {
            changes,
            output: (),
            event: "console.groups_changed",
            target: ("user", user.into()),
            context,
        })
    }
}

struct Open;

impl Planner for Open {
    type Output = Admission;
    const SCOPE: Scope = Scope::Evaluate;

    async fn plan(&self, caller: &Caller, state: &State) -> Result<Plan<Admission>> {
        Session::of_user(caller.subject().id()).open(caller, state, limits::SESSION)
    }
}
