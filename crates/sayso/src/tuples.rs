//! Writing and deleting tuples, beside those that the policy file owns.

use std::collections::BTreeMap;

use sayso_policy::Tuple;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::change::{Plan, Planner};
use crate::state::State;
use crate::store::{Change, FactRow, Revision};
use crate::{Caller, Error, Result, limits};

/// Tuples to write and to delete, all or none.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct TupleChanges {
    /// One that is already there is left as it is, or takes the new condition.
    pub write: Vec<Tuple>,
    /// One that is not there is no error. Conditions are ignored.
    pub delete: Vec<Tuple>,
}

impl Caller {
    /// Changes tuples. For admins. When it returns, every decision sees the change.
    pub async fn change_tuples(&self, changes: TupleChanges) -> Result<Revision> {
        if changes.write.len() + changes.delete.len() > limits::TUPLES_PER_WRITE {
            return Err(Error::invalid(format!(
                "one call changes at most {} tuples",
                limits::TUPLES_PER_WRITE
            )));
        }
        self.change(changes).await.map(|(revision, ())| revision)
    }
}

impl Planner for TupleChanges {
    type Output = ();

    async fn plan(&self, caller: &Caller, state: &State) -> Result<Plan<()>> {
        // What each tuple should become: a row, or nothing.
        let mut wanted: BTreeMap<String, (&Tuple, Option<FactRow>)> = BTreeMap::new();
        for tuple in &self.delete {
            wanted.insert(FactRow::of_tuple(tuple, false)?.key, (tuple, None));
        }
        for (at, tuple) in self.write.iter().enumerate() {
            state
                .snapshot
                .model()
                .check_tuple(tuple)
                .map_err(|problem| problem.within(at).within("write"))?;
            let row = FactRow::of_tuple(tuple, false)?;
            if wanted
                .insert(row.key.clone(), (tuple, Some(row.clone())))
                .is_some_and(|(_, other)| other != Some(row))
            {
                return Err(Error::invalid(format!(
                    "`{tuple}` is both written and deleted, or has two conditions"
                )));
            }
        }
        let held = wanted.iter().filter(|(_, (tuple, _))| state.snapshot.has_tuple(tuple));
        let stored = caller.facts(held.map(|(key, _)| key.clone()).collect()).await?;
        let mut stored: BTreeMap<String, FactRow> =
            stored.into_iter().map(|row| (row.key.clone(), row)).collect();

        let (mut changes, mut written, mut deleted) = (Vec::new(), Vec::new(), Vec::new());
        for (key, (tuple, new)) in wanted {
            match (stored.remove(&key), new) {
                (Some(old), Some(new)) if old.body == new.body => {}
                (Some(old), _) if old.from_file => return Err(state.owned_by_file(format!("`{tuple}`"))),
                (_, Some(new)) => {
                    changes.push(Change::Put(new));
                    written.push(tuple);
                }
                (Some(old), None) => {
                    changes.push(Change::Remove(old));
                    deleted.push(tuple);
                }
                // No such tuple could be stored, so this is a misspelt revocation, not a repeated one.
                (None, None) => {
                    state.snapshot.model().check_names(tuple.object().kind(), Some(tuple.relation()))?;
                }
            }
        }
        let target = ("revision", (state.head.revision + 1).to_string());
        Ok(Plan {
            changes,
            output: (),
            event: "tuples.changed",
            target,
            context: json!({"written": written, "deleted": deleted}),
        })
    }
}
