//! The sorted edges at one end of a node.

use super::sorted::Sorted;
use super::{NodeId, ShapeId};

/// A tuple as one of its ends sees it: its shape, and the node at the other end.
///
/// Edges sort by shape first, so a million direct members are never scanned to find one group.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Edge(u64);

impl Edge {
    pub(super) fn new(shape: ShapeId, node: NodeId) -> Self {
        Self(u64::from(shape.0) << 32 | u64::from(node.0))
    }

    pub(super) fn shape(self) -> ShapeId {
        ShapeId((self.0 >> 32) as u32)
    }

    pub(super) fn node(self) -> NodeId {
        NodeId(self.0 as u32)
    }
}

pub(super) type Edges = Sorted<Edge>;

impl Edges {
    #[inline]
    pub(super) fn contains(&self, edge: Edge) -> bool {
        self.seek(|other| other < edge).next() == Some(edge)
    }

    /// The nodes at the other end of the edges of one shape.
    #[inline]
    pub(super) fn run(&self, shape: ShapeId) -> impl Iterator<Item = NodeId> {
        let first = Edge::new(shape, NodeId(0));
        self.seek(move |edge| edge < first)
            .map_while(move |edge| (edge.shape() == shape).then(|| edge.node()))
    }

    /// How long [`Edges::run`] is, found without walking it.
    pub(super) fn count(&self, shape: ShapeId) -> usize {
        let start_of = |number| self.seek(|edge| edge.shape().0 < number).position();
        start_of(shape.0 + 1) - start_of(shape.0)
    }

    /// Makes an edge present or absent, and returns whether that changed anything.
    pub(super) fn set(&mut self, edge: Edge, present: bool) -> bool {
        let mut cursor = self.seek(|other| other < edge);
        let (position, was_present) = (cursor.position(), cursor.next() == Some(edge));
        match (was_present, present) {
            (false, true) => self.insert(position, edge),
            (true, false) => self.remove(position),
            _ => {}
        }
        was_present != present
    }
}
