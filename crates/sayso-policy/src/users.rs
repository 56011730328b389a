//! The other names that a user goes by: an email, a UUID and a number.

use compact_str::CompactString;
use sha2::{Digest, Sha256};
use uuid::{Builder, Uuid};

use crate::facts::Record;
use crate::{Denial, Snapshot, Subject, User, json};

/// Registered users' UUIDs and emails in lower case, each with the user's id.
pub(crate) type Aliases = imbl::OrdSet<(CompactString, CompactString)>;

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
        let from = self.aliases.range((alias.clone(), CompactString::default())..);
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

    /// The registered users, by id.
    pub fn users(&self) -> impl Iterator<Item = &User> {
        self.records(Subject::USER)
            .filter_map(|record| if let Record::User(user) = record { Some(user) } else { None })
    }

    pub(crate) fn aliases_of(&self, id: &str) -> Vec<(CompactString, CompactString)> {
        let names = self
            .user(id)
            .map(|user| [Some(self.user_uuid(id)), user.email.as_deref().map(str::to_lowercase)]);
        names.into_iter().flatten().flatten().map(|name| (name.into(), id.into())).collect()
    }
}
