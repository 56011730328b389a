//! Policies by resource type and action, so that a decision reads only those that can match.

use std::sync::Arc;

use foldhash::HashMap;

use super::{Effect, Rule};

#[derive(Debug, Default)]
pub(crate) struct PolicyIndex {
    by_type: OrAny<OrAny<Bucket>>,
    pub(crate) has_obligations: bool,
}

/// Entries for canonical names, and one for `*`.
#[derive(Debug, Default)]
struct OrAny<T> {
    named: HashMap<String, T>,
    any: T,
}

/// Rules with their rank, which orders reports.
#[derive(Debug, Default)]
struct Bucket {
    allow: Vec<(usize, Arc<Rule>)>,
    deny: Vec<(usize, Arc<Rule>)>,
    approval: Vec<(usize, Arc<Rule>)>,
}

/// The rules whose type and action match one request. No rule is in two buckets.
pub(crate) struct Applicable<'a>([Option<&'a Bucket>; 4]);

impl PolicyIndex {
    /// `rules` come in the order of their names.
    pub(crate) fn new<'a>(rules: impl Iterator<Item = &'a Arc<Rule>>) -> Self {
        let mut rules: Vec<_> = rules.filter(|rule| rule.policy.active).collect();
        rules.sort_by_key(|rule| std::cmp::Reverse(rule.policy.priority));
        let mut index = Self::default();
        for (rank, rule) in rules.into_iter().enumerate() {
            index.has_obligations |= !rule.policy.obligations.is_empty();
            index.by_type.each_mut(rule.resource_types.as_deref(), |by_action| {
                by_action.each_mut(rule.actions.as_deref(), |bucket| {
                    let list = match rule.policy.effect {
                        Effect::Allow => &mut bucket.allow,
                        Effect::Deny => &mut bucket.deny,
                        Effect::RequireApproval => &mut bucket.approval,
                    };
                    list.push((rank, Arc::clone(rule)));
                });
            });
        }
        index
    }

    /// Both names are in canonical form.
    #[inline]
    pub(crate) fn applicable(&self, resource_type: &str, action: &str) -> Applicable<'_> {
        let (of_type, of_any) = (self.by_type.named.get(resource_type), &self.by_type.any);
        Applicable([
            of_type.and_then(|by_action| by_action.named.get(action)),
            of_type.map(|by_action| &by_action.any),
            of_any.named.get(action),
            Some(&of_any.any),
        ])
    }
}

impl<T: Default> OrAny<T> {
    fn each_mut(&mut self, names: Option<&[String]>, mut edit: impl FnMut(&mut T)) {
        match names {
            Some(names) => names.iter().for_each(|name| edit(self.named.entry(name.clone()).or_default())),
            None => edit(&mut self.any),
        }
    }
}

impl<'a> Applicable<'a> {
    #[inline]
    pub(crate) fn with(&self, effect: Effect) -> impl Iterator<Item = (usize, &'a Rule)> {
        let lists = self.0.iter().flatten().flat_map(move |bucket| match effect {
            Effect::Allow => &bucket.allow,
            Effect::Deny => &bucket.deny,
            Effect::RequireApproval => &bucket.approval,
        });
        lists.map(|(rank, rule)| (*rank, &**rule))
    }
}
