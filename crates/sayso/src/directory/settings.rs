//! The organization's settings.

use sayso_policy::{Fact, Settings, json};
use serde::Deserialize;
use serde_json::{Value, json};

use super::Edit;
use crate::{Caller, Error, Result};

impl Caller {
    /// The settings in force. For admins.
    pub fn settings(&self) -> Result<Settings> {
        self.survey(|state| Ok(state.snapshot.settings().clone()))
    }

    /// Changes the settings that `changes` names, in the shape of [`Settings`]. For admins.
    pub async fn update_settings(&self, changes: json::Object) -> Result<Settings> {
        let changes = Value::Object(changes);
        self.administer(move |state| {
            let mut merged = json!(state.snapshot.settings());
            merge(&mut merged, &changes);
            let settings =
                Settings::deserialize(&merged).map_err(|error| Error::invalid(error.to_string()))?;
            let edit = Edit::new("settings.changed", "organization", &state.snapshot.organization().slug);
            let (edit, is_default) =
                (edit.noting(json!({"settings": settings})), settings == Settings::default());
            Ok(if is_default {
                edit.remove(Fact::Settings(settings))
            } else {
                edit.put(Fact::Settings(settings))
            })
        })
        .await?;
        self.settings()
    }
}

fn merge(target: &mut Value, changes: &Value) {
    match (target, changes) {
        (Value::Object(target), Value::Object(changes)) => {
            changes
                .iter()
                .for_each(|(name, change)| merge(target.entry(name).or_insert(Value::Null), change));
        }
        // A struct would read a list too, by position. No setting is a null, so this is refused.
        (target @ Value::Object(_), _) => *target = Value::Null,
        (target, change) => *target = change.clone(),
    }
}
