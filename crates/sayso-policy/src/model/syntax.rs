//! The syntax tree of a model, whichever form it was written in.

use crate::Span;

/// A flat model: modules are merged and `extend type` is resolved.
#[derive(Clone, Debug, Default)]
pub struct Syntax {
    /// In the order written.
    pub types: Vec<TypeDef>,
    /// In the order written.
    pub conditions: Vec<ConditionDef>,
}

/// A name, and where it was written.
#[derive(Clone, Debug)]
pub struct Name {
    /// Exactly as written.
    pub text: String,
    /// Where it stands.
    pub span: Span,
}

/// `type document`, with its relations.
#[derive(Clone, Debug)]
pub struct TypeDef {
    /// The type's name.
    pub name: Name,
    /// In the order written.
    pub relations: Vec<RelationDef>,
}

/// `define viewer: [user] or editor`.
#[derive(Clone, Debug)]
pub struct RelationDef {
    /// The relation's name.
    pub name: Name,
    /// The `[...]` list: the subjects that a tuple may name. Empty when there is no list.
    pub admits: Vec<Restriction>,
    /// What the relation means.
    pub rewrite: Rewrite,
}

/// One entry of a `[...]` list.
#[derive(Clone, Debug)]
pub struct Restriction {
    /// The subject's type.
    pub subject_type: Name,
    /// `user`, `user:*` or `group#member`.
    pub form: Form,
    /// `with condition`.
    pub condition: Option<Name>,
}

/// The three forms of a subject.
#[derive(Clone, Debug)]
pub enum Form {
    /// One object of the type.
    Concrete,
    /// Every object of the type.
    Wildcard,
    /// Whoever holds this relation on an object of the type.
    Userset(Name),
}

/// The meaning of a relation.
#[derive(Clone, Debug)]
pub enum Rewrite {
    /// The relation's own tuples, as [`RelationDef::admits`] allows them.
    Direct,
    /// Another relation of the same object.
    Computed(Name),
    /// `relation from parent`.
    From {
        /// The relation asked of each parent.
        relation: Name,
        /// The relation that lists the parents.
        parent: Name,
    },
    /// `a or b`.
    Union(Vec<Rewrite>),
    /// `a and b`.
    Intersection(Vec<Rewrite>),
    /// `a but not b`.
    Exclusion(Box<Rewrite>, Box<Rewrite>),
}

/// `condition name(x: int) { x < 100 }`.
#[derive(Clone, Debug)]
pub struct ConditionDef {
    /// The condition's name.
    pub name: Name,
    /// In the order written.
    pub parameters: Vec<(Name, ParameterType)>,
    /// The CEL between the braces, trimmed; its span is where it starts.
    pub expression: Name,
}

/// The declared type of a condition's parameter.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ParameterType {
    /// `bool`
    Bool,
    /// `string`
    String,
    /// `int`
    Int,
    /// `uint`
    Uint,
    /// `double`
    Double,
    /// `duration`
    Duration,
    /// `timestamp`
    Timestamp,
    /// `ipaddress`
    IpAddress,
    /// `any`
    Any,
    /// `list<T>`
    List(Box<ParameterType>),
    /// `map<T>`, whose keys are strings.
    Map(Box<ParameterType>),
}
