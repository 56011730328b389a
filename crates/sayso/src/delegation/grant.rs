//! A grant, and what it means for one thing to lie within it.

use sayso_policy::{Money, ObjectRef, Subject, json};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{ActionRequest, Code, Error, Millis, Result, limits};

/// What a grant lets its agent do. Names are compared exactly, with no wildcards.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Bounds {
    /// The names of the actions.
    pub scopes: Vec<String>,
    /// The effects that they may have.
    pub effects: Vec<String>,
    /// The types that they may be taken on.
    pub resource_types: Vec<String>,
    /// The ids that they may be taken on. `None` is any, and an empty list is none.
    #[serde(default, deserialize_with = "json::stated", skip_serializing_if = "Option::is_none")]
    pub resource_ids: Option<Vec<String>>,
    /// The total that this grant and all below it may spend. With none, they may not spend.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub spend_limit: Option<Money>,
    /// When it ends.
    pub expires_at: Millis,
}

/// A grant to issue. In JSON, a `null` that would widen it if read as absent is refused.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct GrantRequest {
    /// The agent that gets it.
    pub subject_agent_id: String,
    /// The caller's own grant that it narrows. With none, it is a root.
    #[serde(default, deserialize_with = "json::stated", skip_serializing_if = "Option::is_none")]
    pub parent_delegation_id: Option<String>,
    /// The user whose authority it carries. By default the parent's, or the user who is calling.
    #[serde(default, deserialize_with = "json::stated", skip_serializing_if = "Option::is_none")]
    pub user_id: Option<String>,
    /// By default the caller.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub issuer_agent_id: Option<String>,
    /// By default the parent's, or this server.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub audience: Option<String>,
    /// What it allows.
    #[serde(flatten)]
    pub bounds: Bounds,
}

/// Authority passed to an agent. It never changes, but for being revoked.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Grant {
    /// `dlg_` and a random UUID.
    pub delegation_id: String,
    /// The server that it is for.
    pub audience: String,
    /// Who issued it.
    pub issuer_agent_id: String,
    /// The issuer is a user, and so is no agent in the chain.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub issued_by_user: bool,
    /// The agent that has it.
    pub subject_agent_id: String,
    /// The user whose authority it carries. With none, it is that of the root's issuer.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub user_id: Option<String>,
    /// What it allows.
    #[serde(flatten)]
    pub bounds: Bounds,
    /// When it was issued.
    pub issued_at: Millis,
    /// 0 for a root.
    pub depth: u32,
    /// The grant that it narrows.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parent_delegation_id: Option<String>,
    /// When it, or a grant above it, was revoked.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub revoked_at: Option<Millis>,
}

impl Grant {
    /// Whether it is neither revoked nor expired.
    pub fn is_live(&self, now: Millis) -> bool {
        self.revoked_at.is_none() && self.bounds.expires_at > now
    }

    /// Who issued it.
    pub fn issuer(&self) -> Subject<'_> {
        if self.issued_by_user {
            Subject::User(&self.issuer_agent_id)
        } else {
            Subject::Agent(&self.issuer_agent_id)
        }
    }

    /// Its issuer, its agent and any user.
    pub(crate) fn parties(&self) -> impl Iterator<Item = Subject<'_>> {
        [self.issuer(), Subject::Agent(&self.subject_agent_id)].into_iter().chain(self.user())
    }

    pub(crate) fn user(&self) -> Option<Subject<'_>> {
        self.user_id.as_deref().map(Subject::User)
    }

    /// Roughly the memory that it takes, with its places in the indexes.
    pub(super) fn bytes(&self) -> usize {
        let Bounds { scopes, effects, resource_types, resource_ids, .. } = &self.bounds;
        let listed = [scopes, effects, resource_types].into_iter().chain(resource_ids).flatten();
        let named = [&self.issuer_agent_id, &self.subject_agent_id].into_iter().chain(&self.user_id);
        1024 + listed.chain(named).map(|text| size_of::<String>() + text.len()).sum::<usize>()
    }

    /// What its spend is counted under.
    pub(crate) fn ledger_key(&self) -> String {
        format!("grant {}", self.delegation_id)
    }
}

impl GrantRequest {
    pub(super) fn check(&self, now: Millis) -> Result<()> {
        let Bounds { scopes, effects, resource_types, resource_ids, spend_limit, expires_at } = &self.bounds;
        let ids = [("subjectAgentId", Some(&self.subject_agent_id)), ("userId", self.user_id.as_ref())];
        let others = [("issuerAgentId", self.issuer_agent_id.as_ref()), ("audience", self.audience.as_ref())];
        for (field, text) in ids.into_iter().chain(others).filter_map(|(field, text)| Some((field, text?))) {
            if ObjectRef::new("id", text).is_err() || text.contains(char::is_control) {
                return Err(Error::invalid(format!(
                    "`{field}` must be one line of 1 to {} bytes",
                    limits::ID_BYTES
                )));
            }
        }
        let fit = |names: &[String], bytes: usize| names.iter().all(|name| (1..=bytes).contains(&name.len()));
        for (field, names) in [("scopes", scopes), ("effects", effects), ("resourceTypes", resource_types)] {
            if !(1..=limits::LIST_ITEMS).contains(&names.len()) || !fit(names, limits::NAME_BYTES) {
                return Err(Error::invalid(format!("`{field}` needs 1 to {} names", limits::LIST_ITEMS)));
            }
        }
        if resource_ids
            .as_ref()
            .is_some_and(|ids| ids.len() > limits::RESOURCE_IDS || !fit(ids, limits::ID_BYTES))
        {
            return Err(Error::invalid(format!(
                "`resourceIds` has up to {} ids, none of them empty",
                limits::RESOURCE_IDS
            )));
        }
        if *expires_at <= now || expires_at.unsigned_abs() > sayso_policy::json::MAX_INTEGER {
            return Err(Error::invalid("`expiresAt` must be in the future; it is in Unix milliseconds"));
        }
        Ok(spend_limit.iter().try_for_each(|limit| limit.check("spendLimit"))?)
    }
}

fn is_subset(some: &[String], all: &[String]) -> bool {
    some.iter().all(|one| all.contains(one))
}

impl Bounds {
    /// Checks that a child allows nothing that this does not. Equal bounds are fine.
    pub(super) fn check_narrowed_by(&self, child: &Self) -> Result<()> {
        let ids = self
            .resource_ids
            .as_ref()
            .is_none_or(|all| child.resource_ids.as_ref().is_some_and(|some| is_subset(some, all)));
        let spend = match (&child.spend_limit, &self.spend_limit) {
            (Some(child), Some(parent)) => child.fits_in(parent),
            (child, parent) => child.is_none() && parent.is_none(),
        };
        let narrows = [
            ("expiresAt", child.expires_at <= self.expires_at),
            ("scopes", is_subset(&child.scopes, &self.scopes)),
            ("effects", is_subset(&child.effects, &self.effects)),
            ("resourceTypes", is_subset(&child.resource_types, &self.resource_types)),
            ("resourceIds", ids),
            ("spendLimit", spend),
        ];
        first_failure(narrows, Code::Escalation, "does not lie within the parent grant's")
    }

    /// Checks one action against it. What has been spent so far is not looked at here.
    pub(super) fn check_action(&self, request: &ActionRequest) -> Result<()> {
        let within = [
            ("action", self.scopes.contains(&request.action)),
            ("effects", is_subset(&request.effects, &self.effects)),
            ("resource.type", self.resource_types.contains(&request.resource.kind)),
            ("resource.id", self.resource_ids.as_ref().is_none_or(|ids| ids.contains(&request.resource.id))),
        ];
        first_failure(within, Code::OutsideDelegation, "is outside the grant")?;
        self.check_spend(request)
    }

    pub(super) fn check_spend(&self, request: &ActionRequest) -> Result<()> {
        match (&request.spend, &self.spend_limit) {
            (Some(spend), Some(limit)) if !spend.fits_in(limit) => Err(Error::new(
                Code::SpendExceeded,
                format!("the grant may spend {limit} in all, and this is {spend}"),
            )),
            (Some(_), None) => {
                Err(Error::new(Code::SpendExceeded, "the grant has no `spendLimit`, so it may not spend"))
            }
            _ => Ok(()),
        }
    }
}

fn first_failure(
    checks: impl IntoIterator<Item = (&'static str, bool)>,
    code: Code,
    fault: &str,
) -> Result<()> {
    let failed = checks.into_iter().find(|(_, passes)| !passes);
    failed.map_or(Ok(()), |(field, _)| Err(Error::new(code, format!("`{field}` {fault}"))))
}
