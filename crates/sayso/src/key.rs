//! An organization's own signing key. It is a fact, so every node and every backup has it.

use serde_json::json;

use crate::caller::Scope;
use crate::change::{Plan, Planner};
use crate::state::State;
use crate::store::{Change, FactRow};
use crate::{Caller, Result};

/// An Ed25519 seed.
pub(crate) type Seed = [u8; 32];

impl Caller {
    /// Makes it if there is none yet.
    pub(crate) async fn own_key(&self) -> Result<Seed> {
        match self.org.state().key {
            Some(key) => Ok(key),
            None => self.change(MakeKey).await.map(|(_, key)| key),
        }
    }
}

struct MakeKey;

impl Planner for MakeKey {
    type Output = Seed;
    const SCOPE: Scope = Scope::Evaluate;

    async fn plan(&self, _: &Caller, state: &State) -> Result<Plan<Seed>> {
        let key = state.key.map_or_else(crate::token::random_bytes, Ok)?;
        let changes = state.key.is_none().then(|| Change::Put(FactRow::of_key(key))).into_iter().collect();
        Ok(Plan {
            changes,
            output: key,
            event: "key.created",
            target: ("key", "signing".into()),
            context: json!({}),
        })
    }
}
