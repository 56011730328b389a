//! The relationship graph: tuples indexed from both ends, and the questions asked of them.
//!
//! A clone is cheap and shares all that it does not change, so a snapshot is never locked.

mod ascent;
mod cycles;
mod descent;
mod edges;
mod expand;
mod fringe;
mod holders;
mod holdings;
mod nodes;
mod paged;
mod plan;
mod question;
mod reach;
mod solve;
mod sorted;
mod trace;
mod upward;
mod vocabulary;

use std::sync::Arc;

use self::edges::Edge;
pub use self::expand::{Expansion, Operator};
pub(crate) use self::nodes::Node;
use self::nodes::Nodes;
use self::plan::Plan;
pub(crate) use self::question::Asker;
use self::question::Target;
pub(crate) use self::trace::{Obstacle, Proof};
use self::vocabulary::Vocabulary;
use crate::facts::Record;
use crate::model::{Model, Shape, SubjectForm};
use crate::{ObjectRef, SubjectRef, Tuple, TupleCondition, mcp};

/// An object's number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct NodeId(u32);

impl NodeId {
    /// Stand for objects that no tuple names, which a question may still be about.
    const UNNAMED_OBJECT: Self = Self(u32::MAX);
    const UNNAMED_SUBJECT: Self = Self(u32::MAX - 1);
}

/// A type's number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Kind(u32);

/// The number of a [`Shape`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct ShapeId(u32);

#[derive(Clone, Debug, Default)]
pub(crate) struct Graph {
    nodes: Nodes,
    vocabulary: Arc<Vocabulary>,
    /// The conditions of conditional tuples, by object and downward edge. A stored tuple has one;
    /// a contextual tuple adds its own.
    conditions: imbl::HashMap<(NodeId, Edge), Vec<Arc<TupleCondition>>>,
    model: Model,
    plan: Arc<Plan>,
    /// Whether the vocabulary and the model are still those that the plan was made from.
    planned: bool,
    /// How many tuples have an agent for their subject.
    agent_tuples: usize,
}

impl Graph {
    pub(crate) fn model(&self) -> &Model {
        &self.model
    }

    pub(crate) fn names_agents(&self) -> bool {
        self.agent_tuples > 0
    }

    pub(crate) fn kind(&self, name: &str) -> Option<Kind> {
        self.vocabulary.kind(name)
    }

    /// The node of an object. The empty id finds nothing, though a wildcard is kept under it.
    #[inline]
    pub(crate) fn find(&self, kind: Kind, id: &str) -> Option<(NodeId, &Node)> {
        if id.is_empty() { None } else { self.nodes.find(kind, id) }
    }

    pub(crate) fn node(&self, kind: &str, id: &str) -> Option<&Node> {
        self.find(self.kind(kind)?, id).map(|(_, node)| node)
    }

    /// The objects of a type that a tuple names or a record describes, in the order of their ids.
    pub(crate) fn objects<'a>(&'a self, kind: &str, after: &str) -> impl Iterator<Item = &'a Node> + use<'a> {
        self.kind(kind).map(|kind| self.nodes.after(kind, after)).into_iter().flatten().map(|(_, node)| node)
    }

    /// `None` for a wildcard.
    fn id_of(&self, node: NodeId) -> Option<&str> {
        self.nodes.get(node).map(|node| node.id.as_str()).filter(|id| !id.is_empty())
    }

    /// The relations of a type.
    pub(crate) fn relations(&self, object_type: &str) -> impl Iterator<Item = &str> {
        let of_type = self.plan.of_type(object_type).into_iter();
        of_type.flat_map(|plan| plan.relations.keys()).map(|name| name.as_str())
    }

    pub(crate) fn records(&self) -> impl Iterator<Item = &Record> {
        self.nodes.iter().filter_map(|(_, node)| node.record.as_deref())
    }

    pub(crate) fn tuples(&self) -> impl Iterator<Item = Tuple> {
        let edges =
            self.nodes.iter().flat_map(|(object, node)| node.down.iter().map(move |edge| (object, edge)));
        let edges = edges.filter(|(_, edge)| edge.shape() != ShapeId::NAMED_SERVER);
        edges.filter_map(|(object, edge)| self.tuple(object, edge))
    }

    /// Whether a tuple is stored, under any condition.
    pub(crate) fn has(&self, tuple: &Tuple) -> bool {
        let Some((object, subject)) = self.ends(tuple) else { return false };
        let mut edges =
            self.vocabulary.family(&Shape::of(tuple)).iter().map(|&shape| Edge::new(shape, subject));
        self.nodes.get(object).is_some_and(|object| edges.any(|edge| object.down.contains(edge)))
    }

    /// The nodes of a tuple's object and subject.
    fn ends(&self, tuple: &Tuple) -> Option<(NodeId, NodeId)> {
        let number = |kind, id| Some(self.nodes.find(self.kind(kind)?, id)?.0);
        let object = number(tuple.object.kind(), tuple.object.id())?;
        Some((object, number(tuple.subject.kind(), tuple.subject.object().map_or("", ObjectRef::id))?))
    }

    /// The tuple behind a downward edge.
    fn tuple(&self, object: NodeId, edge: Edge) -> Option<Tuple> {
        let shape = self.vocabulary.shape(edge.shape())?;
        let subject = match &shape.form {
            SubjectForm::Concrete => SubjectRef::Object(self.object(edge.node())?),
            SubjectForm::Wildcard => SubjectRef::Wildcard(shape.subject_type.clone()),
            SubjectForm::Userset(relation) => {
                SubjectRef::Userset(self.object(edge.node())?, relation.clone())
            }
        };
        let condition = self.conditions.get(&(object, edge)).and_then(|all| all.first()).cloned();
        Some(Tuple { object: self.object(object)?, relation: shape.relation.clone(), subject, condition })
    }

    fn object(&self, id: NodeId) -> Option<ObjectRef> {
        let node = self.nodes.get(id)?;
        Some(ObjectRef { kind: self.vocabulary.kind_name(node.kind?).into(), id: node.id.clone() })
    }
}

/// Changes. [`Graph::prepare`] must follow them before the graph is asked anything.
impl Graph {
    pub(crate) fn set_model(&mut self, model: Model) {
        // With every admitted shape known, no later tuple forces a new plan.
        for shape in model.shapes() {
            self.add_shape(&shape);
        }
        self.model = model;
        self.planned = false;
    }

    pub(crate) fn prepare(&mut self) {
        if !self.planned {
            for name in self.model.type_names() {
                Arc::make_mut(&mut self.vocabulary).add_kind(name);
            }
            self.plan = Arc::new(Plan::new(&self.model, &self.vocabulary));
            self.planned = true;
        }
    }

    /// Stores a tuple, in place of one that differs only in its condition.
    pub(crate) fn put(&mut self, tuple: &Tuple) {
        let shape = Shape::of(tuple);
        if tuple.condition.is_some() || self.vocabulary.family(&shape).len() > 1 {
            self.remove(tuple);
        }
        self.add_as(&shape, tuple);
    }

    /// Adds a tuple beside any that differs only in its condition.
    pub(crate) fn add(&mut self, tuple: &Tuple) {
        self.add_as(&Shape::of(tuple), tuple);
    }

    fn add_as(&mut self, shape: &Shape, tuple: &Tuple) {
        if tuple.condition.is_some() {
            // Gives the family a second member, so that `put` looks for this tuple.
            self.add_shape(&Shape { condition: None, ..shape.clone() });
        }
        let shape = self.add_shape(shape);
        let object = self.intern(&tuple.object.kind, &tuple.object.id);
        let subject = self.intern(tuple.subject.kind(), tuple.subject.object().map_or("", ObjectRef::id));
        self.link(object, shape, subject);
        if let Some(condition) = &tuple.condition {
            self.conditions.entry((object, Edge::new(shape, subject))).or_default().push(condition.clone());
        }
    }

    /// Removes a tuple, whatever its condition.
    pub(crate) fn remove(&mut self, tuple: &Tuple) {
        let Some((object, subject)) = self.ends(tuple) else { return };
        for &shape in Arc::clone(&self.vocabulary).family(&Shape::of(tuple)) {
            self.unlink(object, shape, subject);
        }
        self.release(object);
        self.release(subject);
    }

    pub(crate) fn set_record(&mut self, kind: &str, id: &str, record: Option<Record>) {
        let node = self.intern(kind, id);
        self.nodes.get_mut(node).record = record.map(Arc::new);
        self.release(node);
    }

    fn add_shape(&mut self, shape: &Shape) -> ShapeId {
        self.vocabulary.shape_id(shape).unwrap_or_else(|| {
            self.planned = false;
            Arc::make_mut(&mut self.vocabulary).add_shape(shape)
        })
    }

    fn intern(&mut self, kind: &str, id: &str) -> NodeId {
        let kind = self.kind(kind).unwrap_or_else(|| Arc::make_mut(&mut self.vocabulary).add_kind(kind));
        if let Some((number, _)) = self.nodes.find(kind, id) {
            return number;
        }
        let number = self.nodes.add(kind, id);
        if let Some(server) = mcp::server_of(id).filter(|_| kind == Kind::TOOL) {
            let server = self.intern(mcp::SERVER, server);
            self.link(number, ShapeId::NAMED_SERVER, server);
        }
        number
    }

    fn link(&mut self, object: NodeId, shape: ShapeId, subject: NodeId) {
        if self.nodes.get_mut(object).down.set(Edge::new(shape, subject), true) {
            let subject = self.nodes.get_mut(subject);
            subject.up.set(Edge::new(shape, object), true);
            self.agent_tuples += usize::from(subject.kind == Some(Kind::AGENT));
        }
    }

    fn unlink(&mut self, object: NodeId, shape: ShapeId, subject: NodeId) {
        if self.nodes.get_mut(object).down.set(Edge::new(shape, subject), false) {
            let node = self.nodes.get_mut(subject);
            node.up.set(Edge::new(shape, object), false);
            self.agent_tuples -= usize::from(node.kind == Some(Kind::AGENT));
            self.conditions.remove(&(object, Edge::new(shape, subject)));
        }
    }

    /// Forgets a node if no tuple names it and no record describes it.
    fn release(&mut self, number: NodeId) {
        let Some(node) = self.nodes.get(number) else { return };
        let names_only_its_server = node.down.iter().all(|edge| edge.shape() == ShapeId::NAMED_SERVER);
        if node.record.is_some() || !node.up.is_empty() || !names_only_its_server {
            return;
        }
        let server = node.down.run(ShapeId::NAMED_SERVER).next();
        if let Some(server) = server {
            self.unlink(number, ShapeId::NAMED_SERVER, server);
            self.release(server);
        }
        self.nodes.remove(number);
    }
}
