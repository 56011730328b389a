//! What a credential's scopes let it do.
//!
//! A scope is a class of operations, such as `actions.request`, or the name of one thing that an
//! agent may do, such as `customer.refund`. Scopes never grant: they cut what the subject may do.

use std::sync::Arc;

use sayso_policy::{Slug, Subject, canonical};

use crate::caller::{Scope, forbidden};
use crate::state::State;
use crate::{Action, Caller, Result};

/// The classes of operations that a token can be narrowed to.
pub const SCOPES: [&str; 8] = [
    "actions.request",
    "actions.execute",
    "actions.approve",
    "actions.read",
    "jit.approve",
    "delegations",
    "authz.check",
    "admin",
];

const ADMIN: &str = "admin";
/// The scopes and permissions with which a person decides or administers. So is all below `admin`.
const POWERS: [&str; 4] = ["actions.approve", "jit.approve", "abac.write", ADMIN];

pub(crate) fn is_class(scope: &str) -> bool {
    SCOPES.contains(&scope)
}

pub(crate) fn is_power(scope: &str) -> bool {
    POWERS.contains(&scope) || scope.starts_with("admin.")
}

impl Scope {
    /// The scopes of which a token needs one.
    pub(crate) fn names(self) -> &'static [&'static str] {
        match self {
            Self::Evaluate => &[],
            Self::Check => &["authz.check"],
            Self::Request => &["actions.request"],
            Self::Execute => &["actions.execute"],
            Self::Approve => &["actions.approve"],
            Self::Review => &["jit.approve", "actions.approve"],
            Self::Delegate => &["delegations"],
            Self::Read => &["actions.read", "actions.request", "actions.execute", "actions.approve"],
            Self::Admin => &[ADMIN],
        }
    }
}

impl Caller {
    /// What its credential is narrowed to. `None` if that is good for all that its subject may do.
    pub fn scopes(&self) -> Option<&[Slug]> {
        match self.access() {
            Some(access) => (!access.claims.sayso.whole).then_some(&access.scopes),
            None => (self.key().map(|key| &*key.info.scopes))
                .or_else(|| self.session().map(|session| &*session.scopes))
                .filter(|scopes| !scopes.is_empty()),
        }
    }

    /// Whether its credential leaves room for this scope, capability or `<type>.<action>`. Whether
    /// its subject holds that is another question.
    pub(crate) fn has_scope(&self, name: &str) -> bool {
        let name = &*canonical(name);
        if matches!(self.subject(), Subject::User(_)) && is_power(name) && self.is_lent() {
            return false;
        }
        let Some(held) = self.scopes() else { return true };
        match self.access() {
            // Its scopes are made of capabilities, and one such as `*.execute` must not open a class.
            Some(_) if is_class(name) => held.iter().any(|held| held.as_str() == name),
            Some(access) => {
                held.iter().any(|held| held.covers(name))
                    && self.org.current.load().actors_hold(&access.claims.sayso.chain, name)
            }
            None => held.iter().any(|held| held.covers(name) || held.covers(ADMIN)),
        }
    }

    /// Whether its credential is one that an agent may be holding.
    pub(crate) fn is_lent(&self) -> bool {
        let is_exchanged = |key: &Arc<crate::token::StoredToken>| {
            self.org.current.load().tokens.get(&key.digest).is_none_or(|key| key.info.exchanged_at.is_some())
        };
        self.access().is_some() || self.key().is_some_and(is_exchanged)
    }

    /// Whether a user's credential would let them decide or administer, if they had the right.
    pub(crate) fn has_room_for_powers(&self) -> bool {
        let powers: Vec<Slug> =
            POWERS.iter().chain(&["admin.**"]).filter_map(|name| name.parse().ok()).collect();
        !self.is_lent() && self.scopes().is_none_or(|held| !intersection(held, &powers).is_empty())
    }

    pub(crate) fn has_class(&self, scope: Scope) -> bool {
        scope == Scope::Evaluate || scope.names().iter().any(|name| self.has_scope(name))
    }

    /// Whether it may enter a class without its scope, for just the things that its scopes name.
    pub(crate) fn enters_by_name(&self, scope: Scope) -> bool {
        matches!(scope, Scope::Request | Scope::Execute | Scope::Read)
            && matches!(self.subject(), Subject::Agent(_))
            && self.scopes().is_some_and(|held| held.iter().any(|held| !is_class(held.as_str())))
    }

    /// As [`Caller::admit`], for an operation that is about no one named thing.
    pub(crate) fn admit_to_all(&self, state: &State, scope: Scope) -> Result<()> {
        self.admit(state, scope)?;
        match scope.names().first() {
            Some(name) if !self.has_class(scope) => Err(self.lacks(name)),
            _ => Ok(()),
        }
    }

    /// Checks that the credential of an admitted caller reaches this action. A record of another kind
    /// has no such name, and whatever makes one checks the scope.
    pub(crate) fn check_reaches(&self, scope: Scope, action: &Action) -> Result<()> {
        if self.has_class(scope) || action.purpose.is_some() {
            return Ok(());
        }
        let theirs = action.actor.delegated_token.as_ref().map(|token| &token.chain);
        if self.delegated_token().is_some_and(|own| theirs != Some(&own.chain)) {
            return Err(forbidden("the action is not under the delegation that the token is for"));
        }
        let name = action.request.scope_name();
        self.has_scope(&name).then_some(()).ok_or_else(|| self.lacks(&name))
    }

    pub(crate) fn lacks(&self, name: &str) -> crate::Error {
        forbidden(match matches!(self.subject(), Subject::User(_)) && is_power(name) && self.is_lent() {
            true => "a token that has been through a token exchange neither approves nor administers".into(),
            false => format!("this needs the scope `{name}`, which the token lacks"),
        })
        .with_missing_scope(crate::MissingScope {
            required: name.into(),
            granted: self.scopes().unwrap_or_default().into(),
        })
    }
}

/// The pattern of just the names that both cover, if there are any.
fn common(a: &Slug, b: &Slug) -> Option<Slug> {
    let (mut left, mut right, mut both) = (a.as_str().split('.'), b.as_str().split('.'), Vec::new());
    loop {
        match (left.next(), right.next()) {
            (None, None) => return both.join(".").parse().ok(),
            (Some("**"), Some(first)) => both.extend([first].into_iter().chain(right.by_ref())),
            (Some(first), Some("**")) => both.extend([first].into_iter().chain(left.by_ref())),
            (Some("*"), Some(word)) | (Some(word), Some("*")) => both.push(word),
            (Some(word), Some(same)) if word == same => both.push(word),
            _ => return None,
        }
    }
}

/// Patterns that cover just the names that both lists cover, in the order of the first.
pub(crate) fn intersection(first: &[Slug], second: &[Slug]) -> Vec<Slug> {
    let mut seen = std::collections::HashSet::new();
    let both = |a: &Slug, b: &Slug| match a.as_str().contains('*') || b.as_str().contains('*') {
        true => common(a, b),
        false => (a == b).then(|| a.clone()),
    };
    let all = first.iter().flat_map(|a| second.iter().filter_map(move |b| both(a, b)));
    all.filter(|slug| seen.insert(slug.clone())).take(crate::limits::TOKEN_SCOPES + 1).collect()
}
