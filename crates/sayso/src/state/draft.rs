//! The next state in the making.

use std::sync::Arc;

use sayso_policy::Editor;

use super::log::Log;
use super::pack::{Effect, Unpacker, each_effect};
use super::rows::Stored;
use super::{State, blocking};
use crate::Result;
use crate::store::{Change, FactRow, Head, StoreError};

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
            // No apply could ever remove it.
            None if row.from_file => Err(row.damaged("the policy file owns it, and it is in no pack")),
            None => self.put(row),
        }
    }

    pub(super) fn apply(&mut self, changes: &[Change]) -> Result<(), StoreError> {
        each_effect(changes, |effect, row| {
            match effect {
                Effect::Added | Effect::Changed => self.put(row)?,
                Effect::Removed => match row.read()? {
                    Stored::Fact(fact) => self.editor.remove(&fact),
                    Stored::Token(token) => {
                        self.next.credentials.dead_keys.remove(&token.info.id);
                        self.next.tokens.remove(&token);
                    }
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

    pub(super) async fn replay(mut self, Log { entries, head, .. }: Log<'_>) -> Result<State> {
        blocking(move || {
            entries.iter().try_for_each(|entry| self.apply(&entry.changes()?)).map(|()| self.finish(head))
        })
        .await
    }

    pub(super) fn finish(self, head: Head) -> State {
        State { head, snapshot: self.editor.finish(), ..self.next }
    }
}
