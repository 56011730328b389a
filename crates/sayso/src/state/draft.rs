//! The next state in the making.

use std::sync::Arc;

use sayso_policy::Editor;

use super::pack::{Effect, Unpacker, each_effect};
use super::rows::Stored;
use super::{State, blocking};
use crate::Result;
use crate::store::{Change, FactRow, Head, LogEntry, StoreError};

pub(super) struct Draft {
    editor: Editor,
    /// All but its head and its snapshot.
    next: State,
}

impl Draft {
    pub(super) fn of(state: &State) -> Self {
        Self { editor: state.snapshot.edit(), next: state.clone() }
    }

    fn put(&mut self, row: &FactRow) -> Result<(), StoreError> {
        match row.read()? {
            Stored::Fact(fact) => self.editor.put(fact).map_err(|problem| row.damaged(problem))?,
            Stored::Token(token) => {
                self.next.credentials.dead_keys.extend(token.info.revoked_at.map(|_| token.info.id.clone()));
                self.next.tokens.put(token);
            }
            Stored::SigningKey(key) => _ = self.next.credentials.keys.insert(key.info.id.clone(), key),
            Stored::Revocation(one) => self.next.credentials.put(one),
            Stored::Versions(versions) => self.next.versions = versions,
            Stored::Grant(grant) => self.next.grants.put(grant),
            Stored::Session(session) => self.next.sessions.put(session),
            Stored::Claimed => {}
            Stored::Entry(key, entry) => self.next.entries.put(key, entry),
            Stored::Key(key) => self.next.key = Some(key),
        }
        Ok(())
    }

    /// Takes a row as the store has it.
    pub(super) fn load(&mut self, row: &FactRow) -> Result<(), StoreError> {
        match row.last_packed() {
            Some(_) => Unpacker::new([row])?.each(|fact| self.put(fact)),
            None => self.put(row),
        }
    }

    pub(super) fn apply(&mut self, changes: &[Change]) -> Result<(), StoreError> {
        each_effect(changes, |effect, row| {
            match effect {
                Effect::Added | Effect::Changed => self.put(row)?,
                Effect::Removed => match row.read()? {
                    Stored::Fact(fact) => self.editor.remove(&fact),
                    Stored::Token(token) => self.next.tokens.remove(&token),
                    Stored::Versions(_) => self.next.versions = Arc::default(),
                    Stored::Grant(grant) => self.next.grants.remove(&grant.delegation_id),
                    Stored::Session(session) => self.next.sessions.remove(&session),
                    Stored::Claimed => {}
                    Stored::Entry(key, _) => self.next.entries.remove(&key),
                    Stored::Key(_) => self.next.key = None,
                    Stored::SigningKey(key) => _ = self.next.credentials.keys.remove(&key.info.id),
                    Stored::Revocation(one) => self.next.credentials.remove(&one),
                },
            }
            Ok(())
        })
    }

    /// Gives too whether the log changes anything that the policy file owns.
    pub(super) async fn replay(mut self, log: Vec<LogEntry>, head: Head) -> Result<(State, bool)> {
        blocking(move || {
            let mut has_apply = false;
            for entry in log {
                let changes: Vec<_> = serde_json::from_str(&entry.body).map_err(StoreError::failed)?;
                has_apply |= changes.iter().any(|(Change::Put(row) | Change::Remove(row))| row.from_file);
                self.apply(&changes)?;
            }
            Ok::<_, StoreError>((self.finish(head), has_apply))
        })
        .await
    }

    pub(super) fn finish(self, head: Head) -> State {
        State { head, snapshot: self.editor.finish(), ..self.next }
    }
}
