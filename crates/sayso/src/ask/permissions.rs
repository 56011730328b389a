//! Permission checks, about the caller or, with the check privilege, about anyone.

use sayso_policy::{Grant, Slug, Subject, json};

use super::resource_id;
use crate::caller::Scope;
use crate::{Caller, Code, Credential, Error, Result, limits};

/// The scope with which a user lists their permissions.
const READ: &str = "authz.read";

/// The answers to some permission checks.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PermissionChecks {
    /// `user` or `agent`.
    pub subject_type: &'static str,
    /// The subject's own id, by whichever name it was asked for.
    pub subject_id: String,
    /// One for each permission, in order.
    pub allowed: Vec<bool>,
}

/// A permission that the caller holds by name. It may have wildcards, and a policy may still deny it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HeldPermission {
    /// Its canonical name.
    pub slug: Slug,
    /// `capability`, `role:<name>` or `permission:<id>`.
    pub source: String,
}

impl Caller {
    /// Decides each permission as [`Caller::ask`] does. A user may be named by id, email or UUID.
    pub async fn check_permissions(
        &self,
        about: Option<Subject<'_>>,
        permissions: &[Slug],
        context: Option<&json::Object>,
    ) -> Result<PermissionChecks> {
        if permissions.len() > limits::CHECKS {
            return Err(Error::invalid(format!("one call checks at most {} permissions", limits::CHECKS)));
        }
        let resource_id = resource_id(context)?;
        let snapshot = &self.org.state().snapshot;
        let subject = match about.unwrap_or(self.subject()) {
            Subject::User(name) => snapshot.find_user(name).map(Subject::User),
            agent => snapshot.agent(agent.id()).map(|_| agent),
        };
        let mut asking = self.asking(context).await?;
        if about.is_some() && subject != Some(self.subject()) {
            // The privilege first, so that nobody without it learns who exists.
            self.admit(&asking.state, Scope::Check)?;
            asking.chain =
                vec![subject.ok_or_else(|| Error::new(Code::NotFound, "there is no such subject"))?];
            asking.is_about_caller = false;
        }
        let events = ["authz.check_allowed", "authz.check_denied"];
        let allowed = permissions
            .iter()
            .map(|one| asking.permission(one, &resource_id, events, false).is_allowed())
            .collect();
        let subject = asking.subject();
        Ok(PermissionChecks { subject_type: subject.kind(), subject_id: subject.id().into(), allowed })
    }

    /// What the caller holds by name. A user's token needs the scope `authz.read`.
    pub fn permissions(&self) -> Result<Vec<HeldPermission>> {
        let state = self.org.state();
        self.admit(&state, Scope::Evaluate)?;
        if self.credential() == Credential::OrganizationKey {
            return Err(self.lacks(READ));
        }
        self.require_user_scope(READ)?;
        let by_name = state.snapshot.held_permissions(self.subject(), self.now()).into_iter();
        let by_name = by_name.filter_map(|(slug, grant)| match grant {
            Grant::Role(role) => Some(HeldPermission { slug, source: format!("role:{role}") }),
            Grant::Permission(id) => Some(HeldPermission { slug, source: format!("permission:{id}") }),
            Grant::Relation | Grant::Policy(_) => None,
        });
        let capabilities = self.own_agent(&state).into_iter().flat_map(|agent| &agent.capabilities);
        let capabilities = capabilities
            .map(|held| HeldPermission { slug: held.slug().clone(), source: "capability".into() });
        Ok(capabilities.chain(by_name).collect())
    }
}
