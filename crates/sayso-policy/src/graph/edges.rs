//! The sorted edges at one end of a node.

use std::slice;
use std::sync::Arc;

use super::{NodeId, ShapeId};

/// Up to this many edges are one array, which a write replaces.
const FEW: usize = 64;
/// More are kept in chunks of up to this many, and a write copies one chunk.
const CHUNK: usize = 512;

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

/// INVARIANT: a chunk is never empty, and `last` is its last edge.
#[derive(Clone, Debug)]
pub(super) struct Chunk {
    last: Edge,
    edges: Arc<Vec<Edge>>,
}

#[derive(Clone, Debug)]
pub(super) enum Edges {
    Few(Arc<[Edge]>),
    Many(Arc<Vec<Chunk>>),
}

impl Default for Edges {
    fn default() -> Self {
        Self::Few(Arc::default())
    }
}

impl Edges {
    pub(super) fn is_empty(&self) -> bool {
        matches!(self, Self::Few(edges) if edges.is_empty())
    }

    pub(super) fn is_many(&self) -> bool {
        matches!(self, Self::Many(_))
    }

    #[inline]
    pub(super) fn contains(&self, edge: Edge) -> bool {
        self.from(edge).0.first() == Some(&edge)
    }

    /// The nodes at the other end of the edges of one shape.
    #[inline]
    pub(super) fn run(&self, shape: ShapeId) -> Run<'_> {
        let (edges, chunks) = self.from(Edge::new(shape, NodeId(0)));
        Run { shape, edges: edges.iter(), chunks: chunks.iter() }
    }

    /// About how long [`Edges::run`] is, found without walking it.
    pub(super) fn estimate(&self, shape: ShapeId) -> usize {
        let (edges, chunks) = self.from(Edge::new(shape, NodeId(0)));
        let whole = chunks.partition_point(|chunk| chunk.last.shape() == shape);
        edges.partition_point(|edge| edge.shape() == shape) + whole * CHUNK / 2
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = Edge> {
        let (edges, chunks) = self.from(Edge(0));
        edges.iter().chain(chunks.iter().flat_map(|chunk| chunk.edges.iter())).copied()
    }

    /// Every edge from `first` on: the rest of its array, then the later chunks.
    #[inline]
    fn from(&self, first: Edge) -> (&[Edge], &[Chunk]) {
        let (edges, later): (&[Edge], &[Chunk]) = match self {
            Self::Few(edges) => (edges, &[]),
            Self::Many(chunks) => match chunks.get(chunks.partition_point(|chunk| chunk.last < first)..) {
                Some([chunk, later @ ..]) => (&chunk.edges, later),
                _ => (&[], &[]),
            },
        };
        (edges.get(edges.partition_point(|&edge| edge < first)..).unwrap_or_default(), later)
    }

    /// Returns whether the edge is new.
    pub(super) fn insert(&mut self, edge: Edge) -> bool {
        if self.contains(edge) {
            return false;
        }
        match self {
            Self::Few(edges) => {
                let (before, after) = edges.split_at(edges.partition_point(|&other| other < edge));
                let all = before.iter().copied().chain([edge]).chain(after.iter().copied());
                *self = match edges.len() < FEW {
                    true => Self::Few(all.collect()),
                    false => Self::Many(Arc::new(Chunk::new(all.collect()).into_iter().collect())),
                };
            }
            Self::Many(chunks) => edit_chunk(Arc::make_mut(chunks), edge, |edges, at| edges.insert(at, edge)),
        }
        true
    }

    /// Returns whether the edge was there.
    pub(super) fn remove(&mut self, edge: Edge) -> bool {
        if !self.contains(edge) {
            return false;
        }
        match self {
            Self::Few(edges) => *edges = edges.iter().copied().filter(|&other| other != edge).collect(),
            Self::Many(chunks) => {
                edit_chunk(Arc::make_mut(chunks), edge, |edges, at| _ = edges.remove(at));
                if chunks.is_empty() {
                    *self = Self::default();
                }
            }
        }
        true
    }
}

impl Chunk {
    fn new(edges: Vec<Edge>) -> Option<Self> {
        Some(Self { last: *edges.last()?, edges: Arc::new(edges) })
    }
}

/// Runs `edit` on the chunk and position where `edge` belongs, then restores the invariant.
fn edit_chunk(chunks: &mut Vec<Chunk>, edge: Edge, edit: impl FnOnce(&mut Vec<Edge>, usize)) {
    let at = chunks.partition_point(|chunk| chunk.last < edge).min(chunks.len().saturating_sub(1));
    let Some(chunk) = chunks.get_mut(at) else { return };
    let edges = Arc::make_mut(&mut chunk.edges);
    let position = edges.partition_point(|&other| other < edge);
    edit(edges, position);
    let upper = (edges.len() >= CHUNK).then(|| {
        let upper = edges.split_off(CHUNK / 2);
        edges.shrink_to_fit();
        upper
    });
    match edges.last() {
        Some(&last) => chunk.last = last,
        None => _ = chunks.remove(at),
    }
    if let Some(upper) = upper.and_then(Chunk::new) {
        chunks.insert(at + 1, upper);
    }
}

pub(super) struct Run<'a> {
    shape: ShapeId,
    edges: slice::Iter<'a, Edge>,
    chunks: slice::Iter<'a, Chunk>,
}

impl Iterator for Run<'_> {
    type Item = NodeId;

    #[inline]
    fn next(&mut self) -> Option<NodeId> {
        loop {
            match self.edges.next() {
                Some(edge) => return (edge.shape() == self.shape).then(|| edge.node()),
                None => self.edges = self.chunks.next()?.edges.iter(),
            }
        }
    }
}
