//! Policies, one at a time. Each has a number that outlasts a change of its name.

use sayso_policy::{Fact, Policy};
use serde_json::json;

use super::{Edit, Entry, Listed, taken};
use crate::state::State;
use crate::{Caller, Error, Result, limits};

const POLICY: &str = "policy";

impl Listed<Policy> {
    /// The short name that it was given, or else one made of its name.
    pub fn slug(&self) -> String {
        let name = self.record.name.to_lowercase();
        let words = name.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
        self.entry.slug.clone().unwrap_or_else(|| words.collect::<Vec<_>>().join("-"))
    }
}

impl State {
    pub(crate) fn listed_policy(&self, policy: &Policy) -> Listed<Policy> {
        Listed { record: policy.clone(), entry: self.entries.policies.get(&policy.name).unwrap_or_default() }
    }

    fn numbered_policy(&self, number: u64) -> Result<Listed<Policy>> {
        let policy = self.entries.policies.name_of(number).and_then(|name| self.snapshot.policy(name));
        Ok(self.listed_policy(policy.ok_or_else(|| Error::not_found(POLICY))?))
    }

    fn put_policy(&self, event: &'static str, new: Listed<Policy>) -> Result<Edit> {
        let Listed { record: policy, entry } = new;
        policy.check_approvers_in(self.snapshot.model())?;
        if entry.slug.as_ref().is_some_and(|slug| slug.is_empty() || slug.len() > limits::NAME_BYTES) {
            return Err(Error::invalid(format!("`slug` has 1 to {} bytes", limits::NAME_BYTES)));
        }
        let other = |name: &str| self.entries.policies.get(name).filter(|other| other.number != entry.number);
        let has_its_slug =
            || self.entries.policies.oldest_first().filter_map(other).any(|other| other.slug == entry.slug);
        if other(&policy.name).is_some() || entry.slug.is_some() && has_its_slug() {
            return Err(taken("a policy with that name or slug"));
        }
        let mut edit = Edit::new(event, POLICY, &policy.name).noting(json!({"policy": policy}));
        edit.entries.push((format!("{POLICY} {}", policy.name), entry));
        Ok(edit.put(Fact::Policy(policy.into())))
    }
}

impl Caller {
    /// A page of the policies, oldest first, and how many there are. For admins.
    pub fn policies(&self, skip: usize, limit: usize) -> Result<(Vec<Listed<Policy>>, usize)> {
        self.survey(|state| {
            let names = state.entries.policies.oldest_first().skip(skip).take(limit);
            let page = names.filter_map(|name| Some(state.listed_policy(state.snapshot.policy(name)?)));
            Ok((page.collect(), state.entries.policies.count()))
        })
    }

    /// The policy with this number. For admins.
    pub fn policy(&self, number: u64) -> Result<Listed<Policy>> {
        self.survey(|state| state.numbered_policy(number))
    }

    /// Adds a policy. For admins. When it returns, every decision sees it.
    pub async fn create_policy(&self, policy: Policy, slug: Option<String>) -> Result<Listed<Policy>> {
        let (name, new) =
            (policy.name.clone(), Listed { record: policy, entry: Entry { slug, ..Entry::default() } });
        self.administer(move |state| state.put_policy("policy.created", new.clone())).await?;
        self.survey(|state| {
            Ok(state.listed_policy(state.snapshot.policy(&name).ok_or_else(|| Error::not_found(POLICY))?))
        })
    }

    /// Replaces a policy with what `change` makes of its latest version, and its slug if one is
    /// given. For admins.
    pub async fn update_policy(
        &self,
        number: u64,
        slug: Option<String>,
        change: impl Fn(Policy) -> Result<Policy> + Send + Sync + 'static,
    ) -> Result<Listed<Policy>> {
        self.administer(move |state| {
            let old = state.numbered_policy(number)?;
            let slug = slug.clone().filter(|slug| *slug != old.slug()).or(old.entry.slug.clone());
            let new =
                Listed { record: change(old.record.clone())?, entry: Entry { slug, ..old.entry.clone() } };
            if old.entry.from_file && new != old {
                return Err(state.owned_by_file(format!("the policy `{}`", old.record.name)));
            }
            let is_renamed = new.record.name != old.record.name;
            let edit = state.put_policy("policy.updated", new)?;
            Ok(if is_renamed { edit.remove(Fact::Policy(old.record.into())) } else { edit })
        })
        .await?;
        self.policy(number)
    }

    /// Removes a policy. For admins.
    pub async fn delete_policy(&self, number: u64) -> Result<()> {
        self.administer(move |state| {
            let policy = state.numbered_policy(number)?.record;
            Ok(Edit::new("policy.deleted", POLICY, &policy.name).remove(Fact::Policy(policy.into())))
        })
        .await
    }
}
