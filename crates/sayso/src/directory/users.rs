//! Users and roles.

use sayso_policy::{Denial, Fact, Problem, Role, Slug, Snapshot, Status, Subject, User};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Edit, own_status, set_text, taken};
use crate::error::first_few;
use crate::{Caller, Code, Error, Result, limits};

/// What to change of a user. What is left out stays, and an empty text clears.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[expect(missing_docs, reason = "the fields are those of a user")]
pub struct UserChanges {
    pub name: Option<String>,
    pub email: Option<String>,
    pub status: Option<Status>,
    pub admin: Option<bool>,
    pub roles: Option<Vec<String>>,
}

/// A user, with the other names that they go by.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct UserState {
    /// Their record, with any suspension and added attributes.
    pub user: User,
    /// The `sub` of their tokens.
    pub uuid: String,
    /// For clients that need an integer.
    pub number: u64,
}

impl UserState {
    fn of(snapshot: &Snapshot, id: &str) -> Self {
        let user = User {
            admin: snapshot.is_admin(id),
            ..snapshot.user(id).cloned().unwrap_or_else(|| User::new(id))
        };
        Self { user, uuid: snapshot.user_uuid(id), number: snapshot.user_number(id) }
    }
}

impl UserChanges {
    /// A user whom only tuples name is registered by any change but one of status.
    fn edit(&self, event: &'static str, snapshot: &Snapshot, id: &str, is_new: bool) -> Result<Edit> {
        let before = declared(snapshot, id).unwrap_or_else(|| User::new(id));
        let mut user = before.clone();
        if id == User::ADMIN && (self.status == Some(Status::Suspended) || self.admin == Some(false)) {
            return Err(Error::invalid("the user `admin` always administers; revoke its tokens instead"));
        }
        set_text(&mut user.name, "name", self.name.as_deref())?;
        set_text(&mut user.email, "email", self.email.as_deref())?;
        if let Some(email) = user.email.as_deref().filter(|_| user.email != before.email)
            && snapshot.users_called(email).any(|other| other != id)
        {
            return Err(taken("a user with that email"));
        }
        user.roles = self.roles.clone().unwrap_or(user.roles);
        let is_unknown = |role: &&String| snapshot.role(role).is_none() && !before.roles.contains(role);
        if let Some(role) = user.roles.iter().find(is_unknown) {
            return Err(Problem::unknown("role", role, snapshot.roles().map(|(name, _)| name)).into());
        }
        user.admin = self.admin.unwrap_or(user.admin);
        user.status = own_status(user.status, self.status);

        let context = json!({"roles": user.roles, "admin": user.admin, "status": self.status});
        let edit = Edit::new(event, Subject::USER, id).noting(context);
        let edit = if is_new || user != before { edit.put(Fact::User(user)) } else { edit };
        edit.with_status(Subject::User(id), self.status)
    }
}

fn declared(snapshot: &Snapshot, id: &str) -> Option<User> {
    if let Fact::User(user) = snapshot.declared(Subject::USER, id)? { Some(user) } else { None }
}

pub(super) fn find<'a>(snapshot: &'a Snapshot, name: &'a str) -> Result<&'a str> {
    snapshot.find_user(name).ok_or_else(|| Error::not_found("user"))
}

impl Caller {
    /// The registered users, by id. For admins.
    pub fn users(&self) -> Result<Vec<UserState>> {
        self.survey(|state| {
            let mut ids: Vec<&str> =
                state.snapshot.users().map(|user| &*user.id).chain([User::ADMIN]).collect();
            ids.sort_unstable();
            ids.dedup();
            Ok(ids.into_iter().map(|id| UserState::of(&state.snapshot, id)).collect())
        })
    }

    /// The user with this id, email or UUID. For admins.
    pub fn user(&self, name: &str) -> Result<UserState> {
        self.survey(|state| Ok(UserState::of(&state.snapshot, find(&state.snapshot, name)?)))
    }

    /// Registers a user. For admins.
    pub async fn create_user(&self, id: &str, changes: UserChanges) -> Result<UserState> {
        let new = id.to_owned();
        self.administer(move |state| {
            // An id goes before an email or a UUID, so it would take over the other's name.
            if declared(&state.snapshot, &new).is_some()
                || state.snapshot.find_user(&new).is_some_and(|id| id != new)
            {
                return Err(taken(Subject::User(&new)));
            }
            changes.edit("user.created", &state.snapshot, &new, true)
        })
        .await?;
        Ok(UserState::of(&self.org.state().snapshot, id))
    }

    /// Changes a user. For admins. Of one that the policy file owns, only a suspension can change.
    pub async fn update_user(&self, name: &str, changes: UserChanges) -> Result<UserState> {
        let id = self.user(name)?.user.id;
        let user = id.clone();
        self.administer(move |state| {
            let event = match changes.status {
                Some(Status::Suspended) => "user.suspended",
                Some(Status::Active) => "user.activated",
                None => "user.updated",
            };
            changes.edit(event, &state.snapshot, find(&state.snapshot, &user)?, false)
        })
        .await?;
        // The caller may by now be no admin.
        Ok(UserState::of(&self.org.state().snapshot, &id))
    }

    /// Removes a user whom no tuple names, and revokes their tokens and grants. For admins.
    pub async fn delete_user(&self, name: &str) -> Result<()> {
        let name = name.to_owned();
        self.administer(move |state| {
            let id = find(&state.snapshot, &name)?;
            let edit = Edit::new("user.deleted", Subject::USER, id).remove(Fact::User(User::new(id)));
            let edit = edit.with_status(Subject::User(id), Some(Status::Active))?;
            let mut after = state.snapshot.edit();
            edit.facts.iter().for_each(|(fact, _)| after.remove(fact));
            // They would stay known and active, with their tokens and all that the tuples give.
            match after.finish().standing(Subject::User(id)) {
                Err(Denial::UnknownSubject) => Ok(edit),
                _ if id == User::ADMIN => Err(Error::invalid("the user `admin` cannot be deleted")),
                _ => Err(Error::new(
                    Code::InUse,
                    format!("tuples name `user:{id}`; delete them first, or suspend the user"),
                )),
            }
        })
        .await
    }

    /// The roles, by name. For admins.
    pub fn roles(&self) -> Result<Vec<Role>> {
        let role = |(name, permissions): (&str, &[Slug])| Role {
            name: name.into(),
            permissions: permissions.into(),
        };
        self.survey(|state| Ok(state.snapshot.roles().map(role).collect()))
    }

    /// Creates a role, or replaces its permissions. For admins.
    pub async fn set_role(&self, role: Role) -> Result<()> {
        if role.permissions.len() > limits::CAPABILITIES {
            return Err(Error::invalid(format!("a role has at most {} permissions", limits::CAPABILITIES)));
        }
        self.administer(move |_| {
            let edit =
                Edit::new("role.set", "role", &role.name).noting(json!({"permissions": role.permissions}));
            Ok(edit.put(Fact::Role(role.clone())))
        })
        .await
    }

    /// Removes a role that no user has. For admins.
    pub async fn delete_role(&self, name: &str) -> Result<()> {
        let name = name.to_owned();
        self.administer(move |state| {
            state.snapshot.role(&name).ok_or_else(|| Error::new(Code::NotFound, "no role has that name"))?;
            let holders = state.snapshot.users().filter(|user| user.roles.contains(&name));
            let holders: Vec<_> = holders.map(|user| format!("`{}`", user.id)).collect();
            if !holders.is_empty() {
                return Err(Error::new(
                    Code::InUse,
                    format!("users have the role: {}", first_few(&holders, ", ")),
                ));
            }
            let role = Role { name: name.clone(), permissions: Vec::new() };
            Ok(Edit::new("role.deleted", "role", &name).remove(Fact::Role(role)))
        })
        .await
    }
}
