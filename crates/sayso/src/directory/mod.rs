//! Agents, users, roles, attributes, policies and settings as the API writes them, beside those that
//! the policy file owns.

mod agents;
mod attributes;
mod entries;
mod policies;
mod register;
mod settings;
mod users;

use sayso_policy::{Fact, ObjectRef, Status, Subject};
use serde_json::{Value, json};

pub use self::agents::{AgentChanges, AgentState, Registration};
pub use self::attributes::AttributeDefinition;
pub(crate) use self::entries::{Entries, follow};
pub use self::entries::{Entry, Listed};
pub use self::users::{UserChanges, UserState};
use crate::caller::Scope;
use crate::change::{Plan, Planner};
use crate::state::State;
use crate::store::{Change, FactRow};
use crate::{Caller, Code, Error, Result, limits};

/// What one call makes of some facts.
struct Edit {
    /// Each fact, and whether it is to be there.
    facts: Vec<(Fact, bool)>,
    /// Entries that the call sets itself, by the key of their fact.
    entries: Vec<(String, Entry)>,
    event: &'static str,
    target: (&'static str, String),
    context: Value,
}

impl Edit {
    fn new(event: &'static str, kind: &'static str, id: &str) -> Self {
        Self { facts: Vec::new(), entries: Vec::new(), event, target: (kind, id.into()), context: json!({}) }
    }

    fn put(mut self, fact: Fact) -> Self {
        self.facts.push((fact, true));
        self
    }

    fn remove(mut self, fact: Fact) -> Self {
        self.facts.push((fact, false));
        self
    }

    fn noting(self, context: Value) -> Self {
        Self { context, ..self }
    }

    /// A suspension is a fact apart, which no file owns, so it outlasts an apply.
    fn with_status(mut self, subject: Subject<'_>, status: Option<Status>) -> Result<Self> {
        let suspension = Fact::Suspension(ObjectRef::new(subject.kind(), subject.id())?);
        self.facts.extend(status.map(|status| (suspension, status == Status::Suspended)));
        Ok(self)
    }
}

struct Editing<F>(F);

impl Caller {
    /// Makes the edit that `plan` gives for the latest state. `plan` checks the caller's rights.
    async fn edit(
        &self,
        plan: impl Fn(&Caller, &State) -> Result<Edit> + Send + Sync + 'static,
    ) -> Result<()> {
        self.change(Editing(plan)).await.map(drop)
    }

    /// As [`Caller::edit`], for admins.
    async fn administer(&self, plan: impl Fn(&State) -> Result<Edit> + Send + Sync + 'static) -> Result<()> {
        self.require_admin()?;
        self.edit(move |caller, state| caller.admit(state, Scope::Admin).and_then(|()| plan(state))).await
    }
}

impl<F: Fn(&Caller, &State) -> Result<Edit> + Send + Sync + 'static> Planner for Editing<F> {
    type Output = ();
    const SCOPE: Scope = Scope::Evaluate;

    async fn plan(&self, caller: &Caller, state: &State) -> Result<Plan<()>> {
        let Edit { facts, entries, event, target, context } = self.0(caller, state)?;
        let (mut trial, mut wanted) = (state.snapshot.edit(), Vec::new());
        for (fact, is_put) in facts {
            if is_put {
                trial.put(fact.clone())?;
            }
            wanted.push((FactRow::of_fact(&fact, false)?, is_put));
        }
        drop(trial);
        let keys = wanted.iter().map(|(row, _)| row.key.clone()).collect();
        let stored = caller.facts(keys).await?;
        let mut changes = Vec::new();
        for (row, is_put) in wanted {
            match stored.iter().find(|old| old.key == row.key) {
                Some(old) if is_put && old.body == row.body => {}
                Some(old) if old.from_file => return Err(state.owned_by_file(format!("`{}`", row.key))),
                _ if is_put && row.body.len() > limits::RECORD_BYTES => {
                    let message =
                        format!("`{}` would be larger than {} bytes", row.key, limits::RECORD_BYTES);
                    return Err(Error::invalid(message));
                }
                _ if is_put => changes.push(Change::Put(row)),
                old => changes.extend(old.cloned().map(Change::Remove)),
            }
        }
        follow(state, &mut changes, entries, caller.now())?;
        Ok(Plan { changes, output: (), event, target, context })
    }
}

impl State {
    pub(crate) fn owned_by_file(&self, what: impl std::fmt::Display) -> Error {
        let file = self.snapshot.origin().map_or("the policy file", |origin| &origin.file);
        Error::new(Code::OwnedByFile, format!("{what} is declared in {file}; change it there"))
    }
}

fn taken(what: impl std::fmt::Display) -> Error {
    Error::new(Code::AlreadyExists, format!("{what} exists already"))
}

/// Sets an optional text if a new one is given. The empty text clears it.
fn set_text(field: &mut Option<Box<str>>, name: &str, new: Option<&str>) -> Result<()> {
    let Some(new) = new.map(str::trim) else { return Ok(()) };
    if new.len() > limits::TEXT_BYTES {
        return Err(Error::invalid(format!("`{name}` is longer than {} bytes", limits::TEXT_BYTES)));
    }
    *field = (!new.is_empty()).then(|| new.into());
    Ok(())
}

/// The record's own status after a change. A record that a file declares suspended cannot be activated.
fn own_status(declared: Status, asked: Option<Status>) -> Status {
    if asked == Some(Status::Active) { Status::Active } else { declared }
}
