//! A relation's definition on one object, with the subjects that each of its parts names.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::edges::Edge;
use super::{Graph, ShapeId};
use crate::model::Shape;
use crate::model::syntax::Rewrite;
use crate::{ObjectRef, SubjectRef, mcp};

/// One level of a relation on one object. Usersets in it are not expanded; ask again for those.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Expansion {
    /// How the children combine.
    #[serde(rename = "type")]
    pub operator: Operator,
    /// The object expanded.
    pub object: ObjectRef,
    /// The relation expanded.
    pub relation: String,
    /// The parts of the definition. A leaf has none.
    pub children: Vec<Expansion>,
    /// What a leaf names, sorted. A conditional tuple reads `user:maria with condition`.
    pub subjects: Vec<String>,
}

/// What a node of an [`Expansion`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Operator {
    /// Any child.
    Union,
    /// Every child.
    Intersection,
    /// The first child, without the second.
    Exclusion,
    /// A list of subjects.
    Leaf,
}

impl Graph {
    pub(crate) fn expand(&self, object: &ObjectRef, relation: &str) -> Expansion {
        self.expand_part(
            object,
            relation,
            self.model.rewrite(object.kind(), relation).unwrap_or(&Rewrite::Direct),
        )
    }

    fn expand_part(&self, object: &ObjectRef, relation: &str, rewrite: &Rewrite) -> Expansion {
        let parts = |parts: Vec<&Rewrite>| {
            parts.into_iter().map(|part| self.expand_part(object, relation, part)).collect()
        };
        let (operator, children, mut subjects) = match rewrite {
            Rewrite::Union(all) => (Operator::Union, parts(all.iter().collect()), Vec::new()),
            Rewrite::Intersection(all) => (Operator::Intersection, parts(all.iter().collect()), Vec::new()),
            Rewrite::Exclusion(base, subtracted) => {
                (Operator::Exclusion, parts(vec![base, subtracted]), Vec::new())
            }
            Rewrite::Computed(other) => {
                (Operator::Leaf, Vec::new(), vec![format!("{object}#{}", other.text)])
            }
            Rewrite::Direct => (Operator::Leaf, Vec::new(), self.named(object, relation, None)),
            Rewrite::From { relation, parent } => {
                (Operator::Leaf, Vec::new(), self.named(object, &parent.text, Some(&relation.text)))
            }
        };
        subjects.sort_unstable();
        subjects.dedup();
        Expansion { operator, object: object.clone(), relation: relation.into(), children, subjects }
    }

    /// The subjects of the admitted tuples `object#relation`, or the userset `then` of each.
    fn named(&self, object: &ObjectRef, relation: &str, then: Option<&str>) -> Vec<String> {
        let counts = |shape: &Shape| {
            (shape.object_type == object.kind() && shape.relation == relation)
                && self.model.admits(shape).is_ok()
                && then.is_none_or(|then| self.plan.relation(&shape.subject_type, then).is_some())
        };
        let shapes: Vec<ShapeId> =
            self.vocabulary.shapes().filter(|(_, shape)| counts(shape)).map(|(id, _)| id).collect();
        let node = self.kind(object.kind()).and_then(|kind| self.find(kind, object.id()));
        let tuples = node.into_iter().flat_map(|(number, node)| {
            let edges =
                shapes.iter().flat_map(|&shape| node.down.run(shape).map(move |to| Edge::new(shape, to)));
            edges.filter_map(move |edge| self.tuple(number, edge))
        });
        let userset = |subject: SubjectRef| {
            then.map_or_else(|| subject.to_string(), |then| format!("{subject}#{then}"))
        };
        let mut named: Vec<String> = tuples
            .map(|tuple| match tuple.condition {
                Some(condition) => format!("{} with {}", userset(tuple.subject), condition.name),
                None => userset(tuple.subject),
            })
            .collect();
        if then.is_some() && object.kind() == mcp::TOOL && self.plan.inherited_invoke.is_some() {
            let server =
                mcp::server_of(object.id()).and_then(|server| ObjectRef::new(mcp::SERVER, server).ok());
            named.extend(server.map(|server| userset(server.into())));
        }
        named
    }
}
