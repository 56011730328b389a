//! Policies by resource type and action, so that a decision reads only those that can match.

use std::sync::Arc;

use foldhash::HashMap;

use super::sieve::Sieve;
use super::{Effect, Rule};
use crate::attributes::Attributes;
use crate::{Applied, Policy, canonical};

/// Up to this many rules are each tried, with no sieve.
const FEW: usize = 4;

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

#[derive(Debug, Default)]
struct Bucket {
    allow: List,
    deny: List,
    approval: List,
}

#[derive(Debug, Default)]
struct List {
    /// Each with its rank, which orders reports.
    rules: Vec<(usize, Arc<Rule>)>,
    sieve: Option<Box<Sieve>>,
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
                    list.rules.push((rank, Arc::clone(rule)));
                });
            });
        }
        let buckets = index.by_type.all_mut().flat_map(OrAny::all_mut);
        let lists = buckets.flat_map(|Bucket { allow, deny, approval }| [allow, deny, approval]);
        for list in lists.filter(|list| list.rules.len() > FEW) {
            list.sieve = Some(Box::new(Sieve::new(list.rules.iter().map(|(_, rule)| &*rule.clues))));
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

    /// The actions that policies name for a canonical type, each as one of them spells it.
    pub(crate) fn actions(&self, resource_type: &str) -> impl Iterator<Item = &str> {
        let tables = self.by_type.named.get(resource_type).into_iter().chain([&self.by_type.any]);
        tables.flat_map(|by_action| {
            let named = by_action.named.iter().filter_map(|(action, bucket)| {
                bucket.written_actions().find(|name| canonical(name) == *action)
            });
            named.chain(by_action.any.written_actions())
        })
    }
}

impl Bucket {
    fn written_actions(&self) -> impl Iterator<Item = &str> {
        let rules = [&self.allow, &self.deny, &self.approval].into_iter().flat_map(|list| &list.rules);
        rules.filter_map(|(_, rule)| rule.policy.action.as_deref()).flatten().map(String::as_str)
    }
}

impl<T: Default> OrAny<T> {
    fn each_mut(&mut self, names: Option<&[String]>, mut edit: impl FnMut(&mut T)) {
        match names {
            Some(names) => names.iter().for_each(|name| edit(self.named.entry(name.clone()).or_default())),
            None => edit(&mut self.any),
        }
    }

    fn all_mut(&mut self) -> impl Iterator<Item = &mut T> {
        self.named.values_mut().chain([&mut self.any])
    }
}

impl<'a> Applicable<'a> {
    /// Every rule with this effect, whatever it says of the request.
    pub(crate) fn all(&self, effect: Effect) -> impl Iterator<Item = &'a Rule> {
        self.lists(effect).flat_map(|list| &list.rules).map(|(_, rule)| &**rule)
    }

    /// The policies with this effect that apply, by rank.
    #[inline]
    pub(crate) fn applying(&self, effect: Effect, attributes: &Attributes<'_>) -> Vec<Applied<'a>> {
        self.applying_among(effect, attributes, |_| true)
    }

    /// As [`Applicable::applying`], of those that are `wanted`.
    #[inline]
    pub(super) fn applying_among(
        &self,
        effect: Effect,
        attributes: &Attributes<'_>,
        wanted: impl Fn(&Policy) -> bool,
    ) -> Vec<Applied<'a>> {
        let mut found = Vec::new();
        self.each_candidate(effect, attributes, |rank, rule| {
            if wanted(&rule.policy)
                && let Some(applied) = rule.apply(attributes)
            {
                found.push((rank, applied));
            }
        });
        if found.is_empty() {
            return Vec::new();
        }
        found.sort_by_key(|(rank, _)| *rank);
        found.into_iter().map(|(_, applied)| applied).collect()
    }

    /// The first in rank of the allow policies that are true.
    #[inline]
    pub(crate) fn first_allow(&self, attributes: &Attributes<'_>) -> Option<&'a Policy> {
        let mut first = None;
        self.each_candidate(Effect::Allow, attributes, |rank, rule| {
            if first.is_none_or(|(first, _)| rank < first) && rule.apply(attributes).is_some() {
                first = Some((rank, &rule.policy));
            }
        });
        first.map(|(_, policy)| policy)
    }

    #[inline]
    fn each_candidate(
        &self,
        effect: Effect,
        attributes: &Attributes<'_>,
        mut visit: impl FnMut(usize, &'a Rule),
    ) {
        let mut visit = |(rank, rule): &'a (usize, Arc<Rule>)| visit(*rank, rule);
        for List { rules, sieve } in self.lists(effect) {
            match sieve {
                None => rules.iter().for_each(&mut visit),
                Some(sieve) => {
                    sieve.sift(attributes).into_iter().filter_map(|at| rules.get(at)).for_each(&mut visit)
                }
            }
        }
    }

    #[inline]
    fn lists(&self, effect: Effect) -> impl Iterator<Item = &'a List> {
        self.0.iter().flatten().map(move |bucket| match effect {
            Effect::Allow => &bucket.allow,
            Effect::Deny => &bucket.deny,
            Effect::RequireApproval => &bucket.approval,
        })
    }
}
