//! Whether a tree makes sense. The rules are those of OpenFGA's server, and of its editor tooling where
//! that refuses repeats.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::Predefined;
use super::dependencies::Dependencies;
use super::index::{Index, Relation};
use super::report::Report;
use crate::Problem;
use crate::model::syntax::{Form, Name, Rewrite, Syntax};

/// Every reason to refuse the model, by file and place. Conditions' expressions are not looked into.
#[must_use]
pub fn validate(syntax: &Syntax, predefined: &[Predefined]) -> Vec<Problem> {
    let mut report = Report::default();
    check_duplicates(syntax, &mut report);

    let index = Index::new(syntax, predefined);
    let conditions = syntax.conditions.iter().map(|condition| condition.name.text.as_str()).collect();
    let mut checker = Checker { index: &index, conditions, hops: HashMap::new(), report: &mut report };
    syntax.types.iter().for_each(|ty| checker.reserved(&ty.name));
    index.relations.iter().for_each(|relation| checker.relation(relation));

    if let Some(dependencies) = report.keep(Dependencies::new(&index)) {
        dependencies.check(&mut report);
    }
    report.finish()
}

/// What is allowed but probably not meant: a relation that depends on itself through the subtracted
/// side of `but not`, and a condition that no list names.
#[must_use]
pub fn warnings(syntax: &Syntax) -> Vec<Problem> {
    let mut report = Report::default();
    let index = Index::new(syntax, &[]);
    if let Ok(dependencies) = Dependencies::new(&index) {
        dependencies.warn(&mut report);
    }

    let entries = index.relations.iter().flat_map(|relation| &relation.definition.admits);
    let used: HashSet<&str> =
        entries.filter_map(|entry| Some(entry.condition.as_ref()?.text.as_str())).collect();
    for Name { text, span } in syntax.conditions.iter().map(|condition| &condition.name) {
        if !used.contains(text.as_str()) {
            let help = format!("name it in a list, as in `[user with {text}]`, or remove it");
            report.add(Problem::new(format!("condition `{text}` is never used")).help(help).at(span.clone()));
        }
    }
    report.finish()
}

pub(super) fn check_duplicates(syntax: &Syntax, report: &mut Report) {
    check_unique("type", syntax.types.iter().map(|ty| &ty.name), report);
    for ty in &syntax.types {
        check_unique("relation", ty.relations.iter().map(|relation| &relation.name), report);
    }
    check_unique("condition", syntax.conditions.iter().map(|condition| &condition.name), report);
    for condition in &syntax.conditions {
        check_unique("parameter", condition.parameters.iter().map(|(name, _)| name), report);
    }
}

fn check_unique<'a>(what: &str, names: impl Iterator<Item = &'a Name>, report: &mut Report) {
    let mut seen = HashMap::new();
    for Name { text, span } in names {
        if let Some(first) = seen.get(text) {
            let problem = Problem::new(format!("duplicate {what} `{text}`"));
            report.add(problem.help(format!("the first is at {first}")).at(span.clone()));
        } else {
            seen.insert(text, span);
        }
    }
}

struct Checker<'a> {
    index: &'a Index<'a>,
    conditions: BTreeSet<&'a str>,
    /// Whether each `from` leads anywhere, by type, relation and parent.
    hops: HashMap<[&'a str; 3], bool>,
    report: &'a mut Report,
}

impl<'a> Checker<'a> {
    fn reserved(&mut self, name: &Name) {
        if matches!(name.text.as_str(), "self" | "this") {
            let problem = Problem::new(format!("`{}` is a reserved name", name.text));
            self.report.add(problem.help("choose another").at(name.span.clone()));
        }
    }

    fn relation(&mut self, relation: &'a Relation<'a>) {
        self.reserved(&relation.definition.name);
        self.list(relation);
        for leaf in relation.leaves() {
            match leaf {
                Rewrite::Computed(name) => self.relation_name(relation.type_name, name),
                Rewrite::From { relation: asked, parent } => self.hop(relation.type_name, asked, parent),
                _ => {}
            }
        }
    }

    fn list(&mut self, relation: &Relation) {
        let mut seen = HashSet::new();
        for entry in &relation.definition.admits {
            let subject_type = &entry.subject_type;
            if !seen.insert(entry.to_string()) {
                let problem = Problem::new(format!("duplicate list entry `{entry}`"));
                self.report.add(problem.help("remove it").at(subject_type.span.clone()));
                continue;
            }
            if !self.index.types.contains_key(subject_type.text.as_str()) {
                let problem =
                    self.report.unknown("type", &subject_type.text, self.index.types.keys().copied());
                self.report.add(problem.at(subject_type.span.clone()));
            } else if let Form::Userset(name) = &entry.form {
                self.relation_name(&subject_type.text, name);
            }
            if let Some(name) =
                entry.condition.as_ref().filter(|name| !self.conditions.contains(name.text.as_str()))
            {
                let problem = self.report.unknown("condition", &name.text, self.conditions.iter().copied());
                self.report.add(problem.at(name.span.clone()));
            }
        }
    }

    fn relation_name(&mut self, type_name: &str, name: &Name) {
        if self.index.find(type_name, &name.text).is_none() {
            let mut problem =
                self.report.unknown("relation", &name.text, self.index.relation_names(type_name));
            problem.help.get_or_insert_with(|| format!("type `{type_name}` does not define it"));
            self.report.add(problem.at(name.span.clone()));
        }
    }

    fn hop(&mut self, type_name: &'a str, asked: &'a Name, parent_name: &'a Name) {
        let index = self.index;
        let Some(parent) = index.declared(type_name, &parent_name.text) else {
            return self.relation_name(type_name, parent_name);
        };
        let fault = match (&parent.definition.rewrite, parent.first_set) {
            (Rewrite::Direct, None) => None,
            (Rewrite::Direct, Some(entry)) => Some(format!("it admits `{entry}`")),
            _ => Some("it is not just a list".to_owned()),
        };
        if let Some(fault) = fault {
            let problem =
                Problem::new(format!("`{}` cannot follow `from`, because {fault}", parent_name.text));
            let help = "a relation after `from` must be a list of plain types, such as `[folder]`";
            return self.report.add(problem.help(help).at(parent_name.span.clone()));
        }

        let leads_somewhere =
            *self.hops.entry([type_name, &asked.text, &parent_name.text]).or_insert_with(|| {
                parent.admits_unknown_type || index.through(&asked.text, parent).next().is_some()
            });
        if !leads_somewhere {
            // The list may be long and its types bare, so the search for a near name stops early.
            const SEARCHED: usize = 64;
            let known = parent.subject_types.iter().take(SEARCHED).flat_map(|ty| index.relation_names(ty));
            let mut problem = self.report.unknown("relation", &asked.text, known);
            problem.message =
                format!("no type that `{}` admits has a relation `{}`", parent_name.text, asked.text);
            self.report.add(problem.at(asked.span.clone()));
        }
    }
}
