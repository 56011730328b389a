//! The records of agents and users: their suspensions, and the other names that a user goes by.

use std::sync::Arc;

use compact_str::CompactString;
use sha2::{Digest, Sha256};
use uuid::{Builder, Uuid};

use crate::facts::Record;
use crate::{Denial, ObjectRef, Snapshot, Status, Subject, User, json};

#[derive(Clone, Debug, Default)]
pub(crate) struct Subjects {
    /// Each suspended subject's record as it was declared, which comes back when that is lifted.
    suspended: imbl::OrdMap<String, Option<Arc<Record>>>,
    /// Registered users' UUIDs and emails in lower case, each with the user's id.
    aliases: imbl::OrdSet<(CompactString, CompactString)>,
}

impl Snapshot {
    /// The id of the user with this id, or else of the one registered user with this email or UUID.
    pub fn find_user<'a>(&'a self, name: &'a str) -> Option<&'a str> {
        if self.standing(Subject::User(name)) != Err(Denial::UnknownSubject) {
            return Some(name);
        }
        let mut found = self.users_called(name);
        match (found.next(), found.next()) {
            (None, _) => name.eq_ignore_ascii_case(&self.user_uuid(User::ADMIN)).then_some(User::ADMIN),
            (only, None) => only,
            (Some(_), Some(_)) => None,
        }
    }

    /// The ids of the registered users with this email or UUID.
    pub fn users_called(&self, alias: &str) -> impl Iterator<Item = &str> + use<'_> {
        let alias = CompactString::from(alias.to_lowercase());
        let from = self.subjects.aliases.range((alias.clone(), CompactString::default())..);
        from.take_while(move |(known, _)| *known == alias).map(|(_, id)| id.as_str())
    }

    /// A user's UUID, which never changes. An id that is a UUID already is its own.
    pub fn user_uuid(&self, id: &str) -> String {
        let own = Uuid::try_parse(id).ok().map(|uuid| uuid.to_string()).filter(|text| text == id);
        own.unwrap_or_else(|| Builder::from_custom_bytes(self.fingerprint(id)).into_uuid().to_string())
    }

    /// A user's number, for clients that need an integer. It never changes, and fits in 53 bits.
    pub fn user_number(&self, id: &str) -> u64 {
        Uuid::from_bytes(self.fingerprint(id)).as_u64_pair().0 % json::MAX_INTEGER + 1
    }

    /// Derived, since a user whom only a tuple names has no record to keep one in.
    fn fingerprint(&self, id: &str) -> [u8; 16] {
        let digest = Sha256::digest(format!("user {} {id}", self.organization().number));
        digest.first_chunk().copied().unwrap_or_default()
    }

    /// The registered users, in no fixed order.
    pub fn users(&self) -> impl Iterator<Item = &User> {
        self.graph
            .records()
            .filter_map(|record| if let Record::User(user) = record { Some(user) } else { None })
    }

    /// Sets or removes a subject's record, under any suspension of it.
    pub(crate) fn declare(&mut self, subject: Subject<'_>, mut record: Option<Record>) {
        if !self.subjects.suspended.is_empty()
            && let Some(declared) = self.subjects.suspended.get_mut(&subject.to_string())
        {
            *declared = record.clone().map(Arc::new);
            record = match (record, subject) {
                (Some(Record::Agent(agent)), _) => {
                    Some(Record::Agent(crate::Agent { status: Status::Suspended, ..agent }))
                }
                (Some(Record::User(user)), _) => {
                    Some(Record::User(User { status: Status::Suspended, ..user }))
                }
                // With no record, a tuple would make the user known and active.
                (_, Subject::User(id)) => {
                    Some(Record::User(User { status: Status::Suspended, ..User::new(id) }))
                }
                (_, Subject::Agent(_)) => None,
            };
        }
        if let Subject::User(id) = subject {
            self.aliases(id).iter().for_each(|alias| _ = self.subjects.aliases.remove(alias));
        }
        self.graph.set_record(subject.kind(), subject.id(), record);
        if let Subject::User(id) = subject {
            let aliases = self.aliases(id);
            self.subjects.aliases.extend(aliases);
        }
    }

    fn aliases(&self, id: &str) -> Vec<(CompactString, CompactString)> {
        let names = self
            .user(id)
            .map(|user| [Some(self.user_uuid(id)), user.email.as_deref().map(str::to_lowercase)]);
        names.into_iter().flatten().flatten().map(|name| (name.into(), id.into())).collect()
    }

    pub(crate) fn set_suspension(&mut self, subject: &ObjectRef, on: bool) {
        let Ok(subject) = Subject::new(subject.kind(), subject.id()) else { return };
        let key = subject.to_string();
        let present = || self.graph.node(subject.kind(), subject.id())?.record.clone();
        let declared = self.subjects.suspended.remove(&key).unwrap_or_else(present);
        self.subjects.suspended.extend(on.then_some((key, None)));
        self.declare(subject, declared.map(Arc::unwrap_or_clone));
    }
}
