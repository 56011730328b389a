//! Looks names up in a tree that may not be valid. Where a name is repeated, the first one counts.

use std::collections::{BTreeMap, BTreeSet};

use super::Predefined;
use crate::model::syntax::{Form, RelationDef, Restriction, Rewrite, Syntax};

pub(super) struct Index<'a> {
    /// Every declared relation, in the order written.
    pub(super) relations: Vec<Relation<'a>>,
    /// By type, then by relation.
    pub(super) types: BTreeMap<&'a str, BTreeMap<&'a str, Target>>,
    /// The types that have a relation of each name.
    holders: BTreeMap<&'a str, BTreeSet<&'a str>>,
}

pub(super) struct Relation<'a> {
    pub(super) type_name: &'a str,
    pub(super) definition: &'a RelationDef,
    /// The known types in its list.
    pub(super) subject_types: BTreeSet<&'a str>,
    pub(super) admits_unknown_type: bool,
    /// The first wildcard or userset in its list.
    pub(super) first_set: Option<&'a Restriction>,
}

/// What a relation's name leads to.
#[derive(Clone, Copy)]
pub(super) enum Target {
    /// A place in [`Index::relations`].
    Declared(usize),
    Predefined,
}

impl<'a> Index<'a> {
    pub(super) fn new(syntax: &'a Syntax, predefined: &[Predefined<'a>]) -> Self {
        let mut types: BTreeMap<&str, BTreeMap<&str, Target>> = BTreeMap::new();
        let mut declared = Vec::new();
        for ty in &syntax.types {
            let relations = types.entry(&ty.name.text).or_default();
            for relation in &ty.relations {
                relations.entry(&relation.name.text).or_insert(Target::Declared(declared.len()));
                declared.push((ty.name.text.as_str(), relation));
            }
        }
        for ty in predefined {
            let relations = ty.relations.iter().map(|&name| (name, Target::Predefined));
            types.entry(ty.name).or_insert_with(|| relations.collect());
        }

        let mut holders: BTreeMap<&str, BTreeSet<&str>> = BTreeMap::new();
        for (&type_name, relations) in &types {
            for &name in relations.keys() {
                holders.entry(name).or_default().insert(type_name);
            }
        }

        let describe = |(type_name, definition): (&'a str, &'a RelationDef)| {
            let listed = definition.admits.iter().map(|entry| entry.subject_type.text.as_str());
            let (subject_types, unknown): (BTreeSet<_>, _) =
                listed.partition(|name| types.contains_key(name));
            let first_set = definition.admits.iter().find(|entry| !matches!(entry.form, Form::Concrete));
            Relation {
                type_name,
                definition,
                subject_types,
                admits_unknown_type: !unknown.is_empty(),
                first_set,
            }
        };
        Self { relations: declared.into_iter().map(describe).collect(), types, holders }
    }

    pub(super) fn find(&self, type_name: &str, relation: &str) -> Option<Target> {
        self.types.get(type_name)?.get(relation).copied()
    }

    pub(super) fn declared(&self, type_name: &str, relation: &str) -> Option<&Relation<'a>> {
        match self.find(type_name, relation)? {
            Target::Declared(place) => self.relations.get(place),
            Target::Predefined => None,
        }
    }

    pub(super) fn relation_names(&self, type_name: &str) -> impl Iterator<Item = &'a str> {
        self.types.get(type_name).into_iter().flat_map(|relations| relations.keys().copied())
    }

    /// Where `relation from parent` leads. The cost follows the smaller of the two sets of types.
    pub(super) fn through(
        &'a self,
        relation: &'a str,
        parent: &'a Relation<'a>,
    ) -> impl Iterator<Item = Target> {
        let holders = self.holders.get(relation).into_iter();
        let types = holders.flat_map(|holders| holders.intersection(&parent.subject_types));
        types.filter_map(move |type_name| self.find(type_name, relation))
    }
}

impl Relation<'_> {
    /// `type#relation`.
    pub(super) fn label(&self) -> String {
        format!("{}#{}", self.type_name, self.definition.name.text)
    }

    /// The operands that are not operators themselves, from left to right.
    pub(super) fn leaves(&self) -> impl Iterator<Item = &Rewrite> {
        let mut pending = vec![&self.definition.rewrite];
        std::iter::from_fn(move || {
            loop {
                match pending.pop()? {
                    Rewrite::Union(operands) | Rewrite::Intersection(operands) => {
                        pending.extend(operands.iter().rev())
                    }
                    Rewrite::Exclusion(base, subtracted) => pending.extend([&**subtracted, &**base]),
                    leaf => return Some(leaf),
                }
            }
        })
    }
}
