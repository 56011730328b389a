//! Facts as stored rows, and back. This is a storage format: a released key or body never changes.

use std::fmt::Write;
use std::sync::Arc;

use sayso_policy::{Fact, Model, ObjectRef, Resource, Tuple, canonical};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::key::{Seed, StoredKey};
use crate::oauth::Revocation;
use crate::session::Session;
use crate::store::{FactRow, StoreError};
use crate::token::StoredToken;
use crate::{Entry, Grant};

const VERSIONS: &str = "versions";
pub(crate) const TUPLE: &str = "tuple ";
const MODEL: &str = "model";
pub(crate) const ORIGIN: &str = "origin";

/// What a row holds.
pub(crate) enum Stored {
    Fact(Fact),
    Token(StoredToken),
    Versions(Arc<[String]>),
    Grant(Arc<Grant>),
    Key(Seed),
    /// With the key of the fact that it is about.
    Entry(String, Entry),
    Session(Arc<Session>),
    /// Read from the store when it is needed, and not kept in memory.
    Claimed,
    SigningKey(StoredKey),
    Revocation(Revocation),
}

impl FactRow {
    fn new(key: String, body: String) -> Self {
        Self { key, body: body.into(), from_file: false }
    }

    pub(crate) fn of_fact(fact: &Fact, from_file: bool) -> Result<Self, StoreError> {
        let (key, body) = match fact {
            Fact::Tuple(tuple) => return Self::of_tuple(tuple, from_file),
            Fact::Model(model) => (MODEL.into(), model.text().unwrap_or_default().into()),
            Fact::Agent(agent) => (format!("agent {}", agent.id), encode(agent)?),
            Fact::User(user) => (format!("user {}", user.id), encode(user)?),
            Fact::Role(role) => (format!("role {}", role.name), encode(role)?),
            Fact::Policy(policy) => (format!("policy {}", policy.name), encode(policy)?),
            Fact::Resource(resource) => (format!("resource {}", object(resource)?), encode(resource)?),
            Fact::Attributes(added) => (format!("attributes {}", object(added)?), encode(added)?),
            Fact::Limit(limit) => (format!("limit {}", limit.name), encode(limit)?),
            Fact::Issuer(issuer) => (format!("issuer {}", issuer.issuer), encode(issuer)?),
            Fact::Destination(to) => (format!("notice {}", to.name), encode(to)?),
            Fact::Server(named) => (format!("server {}", named.0), encode(&named.1)?),
            Fact::Pin(pin) => (format!("tool {}", pin.id()), encode(pin)?),
            Fact::Kill(switch) => {
                (format!("kill {}", switch.agent_id.as_deref().unwrap_or_default()), encode(switch)?)
            }
            Fact::Suspension(subject) => (format!("suspension {subject}"), String::new()),
            Fact::Settings(settings) => ("settings".into(), encode(settings)?),
            Fact::Origin(origin) => (ORIGIN.into(), encode(origin)?),
        };
        Ok(Self { from_file, ..Self::new(key, body) })
    }

    pub(crate) fn of_tuple(tuple: &Tuple, from_file: bool) -> Result<Self, StoreError> {
        let body = tuple.condition().map(encode).transpose()?.map(Arc::from).unwrap_or_default();
        // With room for most, since growing it costs as much as writing it.
        let mut key = String::with_capacity(96);
        write!(key, "{TUPLE}{tuple}").map_err(StoreError::failed)?;
        Ok(Self { key, body, from_file })
    }

    pub(crate) fn of_token(token: &StoredToken) -> Result<Self, StoreError> {
        Ok(Self::new(format!("token {}", token.info.id), encode(token)?))
    }

    pub(crate) fn of_versions(versions: &[&String]) -> Result<Self, StoreError> {
        Ok(Self::new(VERSIONS.into(), encode(&versions)?))
    }

    pub(crate) fn of_grant(grant: &Grant) -> Result<Self, StoreError> {
        Ok(Self::new(format!("grant {}", grant.delegation_id), encode(grant)?))
    }

    pub(crate) fn of_entry(key: &str, entry: &Entry) -> Result<Self, StoreError> {
        Ok(Self::new(format!("entry {key}"), encode(entry)?))
    }

    pub(crate) fn of_key(key: Seed) -> Self {
        Self::new("key".into(), hex::encode(key))
    }

    pub(crate) fn of_signing_key(key: &StoredKey) -> Result<Self, StoreError> {
        Ok(Self::new(format!("signing {}", key.info.id), encode(key)?))
    }

    pub(crate) fn of_revocation(revocation: &Revocation) -> Result<Self, StoreError> {
        Ok(Self::new(format!("revoked {}", revocation.name), encode(revocation)?))
    }

    pub(crate) fn read(&self) -> Result<Stored, StoreError> {
        let (kind, name) = self.key.split_once(' ').unwrap_or((&self.key, ""));
        Ok(Stored::Fact(match kind {
            "tuple" => {
                let condition = (!self.body.is_empty()).then(|| self.decode()).transpose()?;
                Fact::Tuple(
                    name.parse::<Tuple>().map_err(|problem| self.damaged(problem))?.with_condition(condition),
                )
            }
            MODEL => Fact::Model(
                self.body.parse::<Model>().map_err(|problems| self.damaged(crate::Error::from(problems)))?,
            ),
            "agent" => Fact::Agent(self.decode()?),
            "user" => Fact::User(self.decode()?),
            "role" => Fact::Role(self.decode()?),
            "policy" => Fact::Policy(self.decode()?),
            "resource" => Fact::Resource(self.decode()?),
            "attributes" => Fact::Attributes(self.decode()?),
            "entry" => return self.decode().map(|entry| Stored::Entry(name.into(), entry)),
            "limit" => Fact::Limit(self.decode()?),
            "issuer" => Fact::Issuer(self.decode()?),
            "notice" => Fact::Destination(self.decode()?),
            "session" => return self.decode().map(Stored::Session),
            "claimed" => return Ok(Stored::Claimed),
            "server" => Fact::Server(Box::new((name.into(), self.decode()?))),
            "tool" => Fact::Pin(self.decode()?),
            "kill" => Fact::Kill(self.decode()?),
            "suspension" => Fact::Suspension(name.parse().map_err(|problem| self.damaged(problem))?),
            "grant" => return self.decode().map(Stored::Grant),
            "key" => {
                return hex::FromHex::from_hex(&*self.body)
                    .map(Stored::Key)
                    .map_err(|_| self.damaged("it is not a key"));
            }
            "settings" => Fact::Settings(self.decode()?),
            ORIGIN => Fact::Origin(self.decode()?),
            "signing" => return self.decode().map(Stored::SigningKey),
            "revoked" => return self.decode().map(Stored::Revocation),
            "token" => return self.decode().map(Stored::Token),
            VERSIONS => return self.decode().map(Stored::Versions),
            // Skipping it might skip a deny.
            _ => return Err(self.damaged("its kind is unknown")),
        }))
    }

    /// For a row that the policy file may own.
    pub(crate) fn fact(&self) -> Result<Fact, StoreError> {
        if let Stored::Fact(fact) = self.read()? {
            Ok(fact)
        } else {
            Err(self.damaged("no file declares such a thing"))
        }
    }

    /// The text of a tuple that has no condition.
    pub(crate) fn plain_tuple(&self) -> Option<&str> {
        self.key.strip_prefix(TUPLE).filter(|_| self.body.is_empty())
    }

    pub(crate) fn decode<T: DeserializeOwned>(&self) -> Result<T, StoreError> {
        serde_json::from_str(&self.body).map_err(|error| self.damaged(error))
    }

    pub(crate) fn damaged(&self, cause: impl std::fmt::Display) -> StoreError {
        StoreError::Failed(format!("the stored `{}` cannot be read: {cause}", self.key))
    }
}

fn object(resource: &Resource) -> Result<ObjectRef, StoreError> {
    ObjectRef::new(&canonical(&resource.kind), &resource.id).map_err(StoreError::failed)
}

pub(crate) fn encode(value: &impl Serialize) -> Result<String, StoreError> {
    serde_json::to_string(value).map_err(StoreError::failed)
}
