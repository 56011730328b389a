//! Organizations. They share a store and nothing else.

use sayso_policy::Organization;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::caller::forbidden;
use crate::store::{Commit, Lines, Revision};
use crate::{Caller, Code, Error, NewToken, Result};

/// An organization, as a list shows it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct OrganizationInfo {
    /// Its name.
    pub slug: String,
    /// The revision of its rules.
    pub revision: Revision,
}

impl Caller {
    /// Creates an organization, and gives the token of its own `admin`. For admins of the first organization.
    pub async fn create_organization(&self, slug: &str) -> Result<NewToken> {
        self.require_admin()?;
        if !self.manages_organizations() {
            return Err(forbidden("only an admin of the first organization creates others"));
        }
        Organization::check_slug(slug)?;
        let taken = || Error::new(Code::AlreadyExists, format!("the organization `{slug}` already exists"));
        if *self.organization().slug == *slug {
            return Err(taken());
        }
        // An attempt that stopped short of the token can be made again.
        self.node.store.create_organization(slug).await?;
        self.node.become_current().await?;
        let created = self.home().within(slug)?;
        let token = created.first_token(None).await?.ok_or_else(taken)?;
        let mut audit = Lines::default();
        audit.push(self.now(), "organization.created", self.subject(), ("organization", slug), json!({}));
        _ = self.node.commit(Commit { org: self.org.number, assumes: None, write: None, audit }).await?;
        Ok(token)
    }

    /// Every organization for an admin of the first, and their own for any other admin.
    pub fn organizations(&self) -> Result<Vec<OrganizationInfo>> {
        self.require_admin()?;
        let (all, orgs) = (self.manages_organizations(), self.node.orgs.load());
        let states = orgs.values().filter(|org| all || org.number == self.org.number).map(|org| org.state());
        let info = |slug: &str, revision| OrganizationInfo { slug: slug.into(), revision };
        Ok(states.map(|state| info(&state.snapshot.organization().slug, state.head.revision)).collect())
    }

    fn manages_organizations(&self) -> bool {
        self.node.orgs.load().keys().next() == Some(&self.org.number)
    }
}
