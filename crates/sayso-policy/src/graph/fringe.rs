//! The last step of a listing's walk, which is taken only as far as a page needs.

use std::ops::BitOrAssign;
use std::rc::Rc;

use foldhash::HashMap;
use itertools::Either;

use super::edges::{Edge, Edges};
use super::{Graph, Kind, Node, NodeId, ShapeId};
use crate::Page;

/// What a fringe's runs lead to.
#[derive(Clone, Copy)]
pub(super) enum Toward {
    Objects,
    Subjects,
}

/// Runs of edges that lead to nodes of one type, each with a mark. A group of a million is one run.
pub(super) struct Fringe<'a, M> {
    graph: &'a Graph,
    kind: Kind,
    toward: Toward,
    /// By the edge that the nodes of a run all have back to its start.
    runs: HashMap<Edge, M>,
    /// The edges of all the runs.
    size: usize,
}

impl<'a, M: Copy + Default + BitOrAssign> Fringe<'a, M> {
    pub(super) fn new(graph: &'a Graph, kind: Kind, toward: Toward) -> Self {
        Self { graph, kind, toward, runs: HashMap::default(), size: 0 }
    }

    pub(super) fn add(&mut self, start: NodeId, shape: ShapeId, mark: M) {
        let length = self.onward(start).map_or(0, |edges| edges.count(shape));
        if length > 0 {
            *self.runs.entry(Edge::new(shape, start)).or_insert_with(|| {
                self.size += length;
                M::default()
            }) |= mark;
        }
    }

    fn onward(&self, start: NodeId) -> Option<&'a Edges> {
        self.graph.nodes.get(start).map(|node| match self.toward {
            Toward::Objects => &node.up,
            Toward::Subjects => &node.down,
        })
    }

    /// The runs that a node is in, found from the shorter side.
    pub(super) fn around(&self, node: &Node) -> impl Iterator<Item = (Edge, M)> {
        let back = match self.toward {
            Toward::Objects => &node.down,
            Toward::Subjects => &node.up,
        };
        match back.len() <= self.runs.len() {
            true => Either::Left(back.iter().filter_map(|edge| Some((edge, *self.runs.get(&edge)?)))),
            false => Either::Right(
                self.runs.iter().map(|(&edge, &mark)| (edge, mark)).filter(|run| back.contains(run.0)),
            ),
        }
    }

    /// The ids of its nodes from the start of a page on, in order, perhaps repeated.
    ///
    /// A few are gathered and sorted. When they are a good share of their type, it is quicker to go
    /// through the type in order, and then all the pages together read it once.
    pub(super) fn ids(self: Rc<Self>, page: Page<'_>) -> impl Iterator<Item = &'a str> + use<'a, M> {
        /// What sorting a node costs, beside looking at one.
        const SORTING: usize = 4;
        let (graph, wanted) = (self.graph, page.limit.min(self.size));
        let expected = wanted.saturating_mul(graph.nodes.count(self.kind)) / self.size.max(1);
        if self.size <= 1 || expected >= self.size + SORTING * wanted {
            return Either::Right(self.sorted(page));
        }
        let (mut all, mut misses, mut rest) = (graph.nodes.after(self.kind, page.after), 0, None);
        Either::Left(std::iter::from_fn(move || {
            while rest.is_none() {
                let (_, node) = all.next()?;
                if self.around(node).next().is_some() {
                    return Some(&*node.id);
                }
                misses += 1;
                // They are not spread evenly through the type.
                rest = (misses > SORTING * self.size)
                    .then(|| self.sorted(Page { after: &node.id, ..Page::ALL }));
            }
            rest.as_mut()?.next()
        }))
    }

    fn sorted(&self, page: Page<'_>) -> impl Iterator<Item = &'a str> + use<'a, M> {
        let runs = self.runs.keys().filter_map(|run| Some(self.onward(run.node())?.run(run.shape())));
        page.order(runs.flatten().filter_map(|node| self.graph.id_of(node)).collect())
    }
}
