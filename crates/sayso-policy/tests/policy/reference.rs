//! A naive evaluator to compare the engine with. It shares only the syntax tree.
//!
//! Everything is a string, and each question recomputes the *certain* and the *possible* set over
//! every object and relation until neither moves.

use std::collections::BTreeSet;

use sayso_policy::model::syntax::{Form, RelationDef, Rewrite, Syntax};
use sayso_policy::{Tuple, TupleCondition, json};
use serde::Deserialize;

use crate::support::Truth;

/// A tuple, as OpenFGA's files write it.
#[derive(Clone, Debug, PartialEq, Deserialize)]
pub(crate) struct Row {
    pub(crate) object: String,
    pub(crate) relation: String,
    pub(crate) user: String,
    pub(crate) condition: Option<RowCondition>,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
pub(crate) struct RowCondition {
    pub(crate) name: String,
    #[serde(default)]
    pub(crate) context: json::Object,
}

impl Row {
    /// What identifies the tuple.
    pub(crate) fn key(&self) -> String {
        format!("{}#{}@{}", self.object, self.relation, self.user)
    }

    pub(crate) fn tuple(&self) -> Tuple {
        let condition =
            self.condition.clone().map(|RowCondition { name, context }| TupleCondition { name, context });
        self.key().parse::<Tuple>().unwrap().with_condition(condition)
    }
}

pub(crate) fn type_of(name: &str) -> &str {
    name.split(':').next().unwrap()
}

/// `group:ops` of `group:ops#member`.
pub(crate) fn object_of(subject: &str) -> &str {
    subject.split('#').next().unwrap()
}

fn relations<'a>(syntax: &'a Syntax, kind: &str) -> &'a [RelationDef] {
    syntax.types.iter().find(|known| known.name.text == kind).map_or(&[], |known| &known.relations)
}

/// Whether the model has `doc`, or `doc#viewer`.
pub(crate) fn has_name(syntax: &Syntax, name: &str) -> bool {
    match name.split_once('#') {
        Some((kind, relation)) => relations(syntax, kind).iter().any(|known| known.name.text == relation),
        None => syntax.types.iter().any(|known| known.name.text == name),
    }
}

/// `user` of `user:ann`, and `group#member` of `group:ops#member`.
pub(crate) fn filter_of(subject: &str) -> String {
    match subject.split_once('#') {
        Some((_, relation)) => format!("{}#{relation}", type_of(subject)),
        None => type_of(subject).into(),
    }
}

pub(crate) fn admits(syntax: &Syntax, row: &Row) -> bool {
    let defined = relations(syntax, type_of(&row.object)).iter().filter(|one| one.name.text == row.relation);
    defined.flat_map(|defined| &defined.admits).any(|entry| {
        let form_fits = match (&entry.form, row.user.split_once('#')) {
            (Form::Userset(name), Some((_, relation))) => name.text == relation,
            (Form::Wildcard, None) => row.user.ends_with(":*"),
            (Form::Concrete, None) => !row.user.ends_with(":*"),
            _ => false,
        };
        form_fits
            && entry.subject_type.text == type_of(&row.user)
            && entry.condition.as_ref().map(|name| &name.text) == row.condition.as_ref().map(|it| &it.name)
    })
}

/// An object, a relation, and which of its subtracted sides is meant, if not the whole.
///
/// A subtracted side is a question of its own, so that giving it a name would change nothing.
type Set<'a> = BTreeSet<(&'a str, &'a str, Option<*const Rewrite>)>;

fn subtracted_sides(rewrite: &Rewrite) -> Vec<&Rewrite> {
    match rewrite {
        Rewrite::Direct | Rewrite::Computed(_) | Rewrite::From { .. } => Vec::new(),
        Rewrite::Union(parts) | Rewrite::Intersection(parts) => {
            parts.iter().flat_map(subtracted_sides).collect()
        }
        Rewrite::Exclusion(base, side) => {
            [subtracted_sides(base), subtracted_sides(side), vec![side]].concat()
        }
    }
}

pub(crate) struct Reference<'a> {
    syntax: &'a Syntax,
    /// The admitted tuples, each with the value of its condition.
    rows: Vec<(&'a Row, Truth)>,
    /// Every object that a tuple names, and those that will be asked about.
    pub(crate) objects: BTreeSet<&'a str>,
}

/// All that one subject holds.
pub(crate) struct Held<'a> {
    certain: Set<'a>,
    possible: Set<'a>,
}

impl Held<'_> {
    pub(crate) fn truth(&self, object: &str, relation: &str) -> Truth {
        let whole = (object, relation, None);
        match (self.certain.contains(&whole), self.possible.contains(&whole)) {
            (true, _) => Truth::True,
            (_, true) => Truth::Unknown,
            _ => Truth::False,
        }
    }
}

/// One side of the alternation: the set being built, and the one that subtracted sides read.
#[derive(Clone, Copy)]
struct Side<'s, 'a> {
    subject: &'s str,
    bar: Truth,
    own: &'s Set<'a>,
    other: &'s Set<'a>,
}

impl<'a> Reference<'a> {
    pub(crate) fn new(
        syntax: &'a Syntax,
        rows: &'a [Row],
        asked: impl IntoIterator<Item = &'a str>,
        condition: impl Fn(&RowCondition) -> Truth,
    ) -> Self {
        let named = rows.iter().flat_map(|row| [&row.object, object_of(&row.user)]);
        let objects = named.chain(asked).filter(|object| !object.ends_with(":*")).collect();
        let rows = rows.iter().filter(|row| admits(syntax, row));
        let rows = rows.map(|row| (row, row.condition.as_ref().map_or(Truth::True, &condition))).collect();
        Self { syntax, rows, objects }
    }

    pub(crate) fn held(&self, subject: &str) -> Held<'a> {
        let mut certain = Set::new();
        loop {
            let possible = self.least_fixed_point(subject, Truth::Unknown, &certain);
            let next = self.least_fixed_point(subject, Truth::True, &possible);
            if next == certain {
                return Held { certain, possible };
            }
            certain = next;
        }
    }

    /// The subjects of a filter that a walk down from `object#relation` meets, subtracted sides
    /// included. `None` if it would have to follow a tuple whose condition is unknown.
    pub(crate) fn subjects_below(
        &self,
        object: &str,
        relation: &str,
        filter: &str,
    ) -> Option<BTreeSet<String>> {
        let (mut met, mut pending) = (BTreeSet::new(), vec![(format!("{object}#{relation}"), Truth::True)]);
        while let Some((next, truth)) = pending.pop() {
            if truth == Truth::Unknown && next.contains('#') {
                return None;
            }
            if truth != Truth::False
                && met.insert(next.clone())
                && let Some((object, relation)) = next.split_once('#')
            {
                let defined =
                    relations(self.syntax, type_of(object)).iter().filter(|one| one.name.text == relation);
                pending.extend(defined.flat_map(|defined| self.named(object, relation, &defined.rewrite)));
            }
        }
        met.retain(|subject| filter_of(subject) == filter);
        Some(met)
    }

    /// The subjects that a definition leads to in one step, each with the value of its tuple's condition.
    fn named(&self, object: &str, relation: &str, rewrite: &Rewrite) -> Vec<(String, Truth)> {
        let users = |relation: &str, suffix: &str| {
            let rows = self.rows.iter().filter(|(row, _)| row.object == object && row.relation == relation);
            // A contextual tuple may repeat a stored one with other arguments; the better one counts.
            let key = |row: &'a Row| (&row.user, row.condition.as_ref().map(|condition| &condition.name));
            let best =
                |row| rows.clone().filter(|(twin, _)| key(twin) == key(row)).map(|&(_, truth)| truth).max();
            rows.clone().map(|&(row, _)| (format!("{}{suffix}", row.user), best(row).unwrap())).collect()
        };
        let part = |part| self.named(object, relation, part);
        match rewrite {
            Rewrite::Direct => users(relation, ""),
            Rewrite::Computed(name) => vec![(format!("{object}#{}", name.text), Truth::True)],
            Rewrite::From { relation, parent } => users(&parent.text, &format!("#{}", relation.text)),
            Rewrite::Union(parts) | Rewrite::Intersection(parts) => parts.iter().flat_map(part).collect(),
            Rewrite::Exclusion(base, subtracted) => [part(base), part(subtracted)].concat(),
        }
    }

    fn least_fixed_point(&self, subject: &str, bar: Truth, other: &Set<'a>) -> Set<'a> {
        let mut own = Set::new();
        loop {
            let before = own.len();
            for &object in &self.objects {
                for defined in relations(self.syntax, type_of(object)) {
                    let relation = &*defined.name.text;
                    let sides = subtracted_sides(&defined.rewrite)
                        .into_iter()
                        .map(|side| (side, Some(&raw const *side)));
                    for (rewrite, part) in sides.chain([(&defined.rewrite, None)]) {
                        let is_subject =
                            part.is_none() && subject.split_once('#') == Some((object, relation));
                        if is_subject
                            || self.holds(Side { subject, bar, own: &own, other }, object, relation, rewrite)
                        {
                            own.insert((object, relation, part));
                        }
                    }
                }
            }
            if own.len() == before {
                return own;
            }
        }
    }

    fn holds(&self, side: Side<'_, 'a>, object: &str, relation: &str, rewrite: &Rewrite) -> bool {
        let any_row = |relation: &str, test: &dyn Fn(&str) -> bool| {
            self.rows.iter().any(|&(row, truth)| {
                row.object == object && row.relation == relation && truth >= side.bar && test(&row.user)
            })
        };
        let part = |part| self.holds(side, object, relation, part);
        match rewrite {
            Rewrite::Direct => any_row(relation, &|user| match user.split_once('#') {
                Some((object, relation)) => side.own.contains(&(object, relation, None)),
                None if side.subject.contains('#') => false,
                None => user == side.subject || user.strip_suffix(":*") == Some(type_of(side.subject)),
            }),
            Rewrite::Computed(name) => side.own.contains(&(object, &name.text, None)),
            Rewrite::From { relation, parent } => {
                any_row(&parent.text, &|parent| side.own.contains(&(parent, &relation.text, None)))
            }
            Rewrite::Union(parts) => parts.iter().any(part),
            Rewrite::Intersection(parts) => parts.iter().all(part),
            Rewrite::Exclusion(base, subtracted) => {
                part(base) && !side.other.contains(&(object, relation, Some(&raw const **subtracted)))
            }
        }
    }
}
