//! The authorization model: which types and relations exist, and what each relation means.

mod condition;
pub mod language;
mod shape;
pub mod syntax;

use std::collections::BTreeMap;
use std::str::FromStr;
use std::sync::{Arc, LazyLock};

use foldhash::HashSet;

pub(crate) use self::condition::{Arguments, Condition, ConditionContext};
use self::language::{Predefined, Source};
pub(crate) use self::shape::{Shape, SubjectForm};
use self::syntax::{Name, RelationDef, Rewrite, Syntax};
use crate::permissions::{GRANTEE, PERMISSION};
use crate::{Problem, Slug, Span, Subject, SubjectRef, Tuple, mcp};

/// Present unless a model declares a type of the same name.
const BUILT_IN: [Predefined<'static>; 5] = [
    Predefined { name: Subject::USER, relations: &[] },
    Predefined { name: Subject::AGENT, relations: &[] },
    Predefined { name: PERMISSION, relations: &[GRANTEE] },
    Predefined { name: mcp::SERVER, relations: &[mcp::INVOKE] },
    Predefined { name: mcp::TOOL, relations: &[mcp::INVOKE, mcp::PARENT] },
];

static TOOL_INVOKE: LazyLock<Rewrite> = LazyLock::new(|| {
    let name = |text: &str| Name { text: text.into(), span: Span::default() };
    Rewrite::Union(vec![
        Rewrite::Direct,
        Rewrite::From { relation: name(mcp::INVOKE), parent: name(mcp::PARENT) },
    ])
});

/// A checked model in OpenFGA's language.
///
/// The default is no model: any type and relation may be used, and means its own tuples.
#[derive(Clone, Debug, Default)]
pub struct Model(Option<Arc<Declared>>);

#[derive(Debug)]
struct Declared {
    text: String,
    types: BTreeMap<String, BTreeMap<String, RelationDef>>,
    shapes: HashSet<Shape>,
    conditions: BTreeMap<String, Arc<Condition>>,
}

impl Model {
    /// Checks a parsed model, and reports everything that is wrong with it.
    pub fn new(syntax: &Syntax) -> Result<Self, Vec<Problem>> {
        let mut problems = language::validate(syntax, &BUILT_IN);
        let mut conditions = BTreeMap::new();
        for (number, written) in syntax.conditions.iter().enumerate() {
            match Condition::compile(number, written) {
                Ok(condition) => _ = conditions.insert(written.name.text.clone(), Arc::new(condition)),
                Err(problem) => problems.push(problem),
            }
        }
        if !problems.is_empty() {
            return Err(problems);
        }
        let (mut types, mut shapes) = (BTreeMap::new(), HashSet::default());
        for declared in &syntax.types {
            let name = &declared.name.text;
            for relation in &declared.relations {
                shapes.extend(
                    relation.admits.iter().map(|entry| Shape::admitted_by(name, &relation.name.text, entry)),
                );
            }
            let relations =
                declared.relations.iter().map(|relation| (relation.name.text.clone(), relation.clone()));
            types.insert(name.clone(), relations.collect());
        }
        Ok(Self(Some(Arc::new(Declared { text: syntax.to_string(), types, shapes, conditions }))))
    }

    /// The model as one file, without its comments. `None` when there is no model.
    pub fn text(&self) -> Option<&str> {
        self.0.as_ref().map(|declared| declared.text.as_str())
    }

    /// Checks that a tuple may be written under this model.
    pub fn check_tuple(&self, tuple: &Tuple) -> Result<(), Problem> {
        self.admits(&Shape::of(tuple))?;
        if let SubjectRef::Userset(object, relation) = tuple.subject()
            && (object, relation.as_str()) == (tuple.object(), tuple.relation())
        {
            return Err(Problem::new(format!("`{tuple}` makes a relation hold itself")));
        }
        let objects = tuple.subject().object().into_iter().chain([tuple.object()]);
        for object in objects.filter(|object| self.is_built_in(object.kind())) {
            mcp::check_object(object)?;
            if object.kind() == PERMISSION {
                Slug::from_str(object.id())?;
            }
        }
        let written = tuple.condition().and_then(|written| Some((self.condition(&written.name)?, written)));
        written.map_or(Ok(()), |(condition, written)| condition.check(&written.context))
    }

    /// Checks that a type exists, and a relation of it if one is given. With no model, all do.
    pub fn check_names(&self, object_type: &str, relation: Option<&str>) -> Result<(), Problem> {
        if self.0.is_none() {
            return Ok(());
        }
        let declared = self.declared(object_type);
        if declared.is_none() && !self.is_built_in(object_type) {
            return Err(Problem::unknown("type", object_type, self.type_names()));
        }
        match relation {
            Some(relation) if declared.is_some_and(|relations| relations.contains_key(relation)) => Ok(()),
            Some(relation) if !self.relations_of(object_type).any(|known| known == relation) => {
                let what = format!("`{object_type}` relation");
                Err(Problem::unknown(&what, relation, self.relations_of(object_type)))
            }
            _ => Ok(()),
        }
    }

    /// The one rule for which tuples count: writes are refused by it, and reads ignore by it.
    pub(crate) fn admits(&self, shape: &Shape) -> Result<(), Problem> {
        if self.0.as_ref().is_some_and(|declared| declared.shapes.contains(shape)) {
            return Ok(());
        }
        let Shape { object_type, relation, .. } = shape;
        self.check_names(object_type, Some(relation))?;
        let refused = |help: String| {
            Err(Problem::new(format!("`{object_type}#{relation}` does not take `{shape}`")).help(help))
        };
        if let Some(defined) =
            self.declared(object_type).and_then(|relations| relations.get(relation.as_str()))
        {
            let list: Vec<String> = defined.admits.iter().map(ToString::to_string).collect();
            return refused(match list.is_empty() {
                true => "it is computed from other relations and has no tuples of its own".into(),
                false => format!("it takes `[{}]`", list.join(", ")),
            });
        }
        if shape.condition.is_some() {
            return refused("only a relation that a model defines can take a condition".into());
        }
        let is_server = shape.subject_type == mcp::SERVER && shape.form == SubjectForm::Concrete;
        if object_type == mcp::TOOL && relation == mcp::PARENT && !is_server {
            return refused(format!("it takes `[{}]`", mcp::SERVER));
        }
        match &shape.form {
            SubjectForm::Userset(relation) => self.check_names(&shape.subject_type, Some(relation)),
            SubjectForm::Concrete | SubjectForm::Wildcard => self.check_names(&shape.subject_type, None),
        }
    }

    fn declared(&self, object_type: &str) -> Option<&BTreeMap<String, RelationDef>> {
        self.0.as_ref()?.types.get(object_type)
    }

    fn built_in(&self, name: &str) -> Option<&'static Predefined<'static>> {
        BUILT_IN.iter().find(|known| known.name == name).filter(|_| self.declared(name).is_none())
    }

    pub(crate) fn is_built_in(&self, name: &str) -> bool {
        self.built_in(name).is_some()
    }

    pub(crate) fn type_names(&self) -> impl Iterator<Item = &str> {
        let declared = self.0.iter().flat_map(|declared| declared.types.keys()).map(String::as_str);
        declared.chain(BUILT_IN.iter().map(|known| known.name).filter(|name| self.is_built_in(name)))
    }

    fn relations_of(&self, object_type: &str) -> impl Iterator<Item = &str> + use<'_> {
        let declared = self.declared(object_type).into_iter().flat_map(BTreeMap::keys).map(String::as_str);
        declared.chain(self.built_in(object_type).into_iter().flat_map(|known| known.relations).copied())
    }

    /// Every type and relation that is declared or built in.
    pub(crate) fn relations(&self) -> impl Iterator<Item = (&str, &str)> {
        self.type_names().flat_map(|name| self.relations_of(name).map(move |relation| (name, relation)))
    }

    /// Every shape that a `[...]` list names, in the order of the model's names.
    pub(crate) fn shapes(&self) -> impl Iterator<Item = Shape> {
        let types = self.0.iter().flat_map(|declared| &declared.types);
        let relations =
            types.flat_map(|(name, relations)| relations.values().map(move |relation| (name, relation)));
        relations.flat_map(|(name, relation)| {
            relation.admits.iter().map(move |entry| Shape::admitted_by(name, &relation.name.text, entry))
        })
    }

    /// `None` for a relation that means its own tuples because nothing defines it.
    pub(crate) fn rewrite(&self, object_type: &str, relation: &str) -> Option<&Rewrite> {
        match self.declared(object_type) {
            Some(relations) => relations.get(relation).map(|defined| &defined.rewrite),
            None => (object_type == mcp::TOOL && relation == mcp::INVOKE).then(|| &*TOOL_INVOKE),
        }
    }

    pub(crate) fn condition(&self, name: &str) -> Option<&Arc<Condition>> {
        self.0.as_ref()?.conditions.get(name)
    }
}

impl FromStr for Model {
    type Err = Vec<Problem>;

    fn from_str(text: &str) -> Result<Self, Vec<Problem>> {
        Self::new(&language::parse(Source { file: "model", text })?)
    }
}
