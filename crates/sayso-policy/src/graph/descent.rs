//! The walk down from an object, which is the same for every subject and settles most of them.

use std::collections::VecDeque;
use std::ops::BitOrAssign;
use std::rc::Rc;

use foldhash::HashMap;

use super::edges::Edge;
use super::fringe::{Fringe, Toward};
use super::plan::{Op, SlotId, Step, Vertex};
use super::solve::{Solver, Truth};
use super::{Graph, Kind, NodeId};
use crate::Doubt;

/// The subjects of one type, or the usersets of one type and relation.
#[derive(Clone, Copy)]
pub(super) struct Sought {
    pub(super) kind: Kind,
    pub(super) userset: Option<SlotId>,
}

/// The kinds of path that lead from the root to something.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Paths(u8);

impl Paths {
    const NONE: Self = Self(0);
    /// Through unions, true conditions and the base of `but not`.
    const SURE: Self = Self(1);
    /// Also through an `and`, or a condition in doubt.
    const PARTIAL: Self = Self(2);
    /// Through a subtracted side.
    const SUBTRACTED: Self = Self(4);

    /// What they become by going on through something that is this true.
    fn through(self, truth: Truth) -> Self {
        match truth {
            Truth::False => Self::NONE,
            Truth::Unknown(_) if self.has(Self::SURE) => Self(self.0 & !Self::SURE.0 | Self::PARTIAL.0),
            Truth::Unknown(_) | Truth::True => self,
        }
    }

    fn has(self, kind: Self) -> bool {
        self.0 & kind.0 != 0
    }
}

impl BitOrAssign for Paths {
    fn bitor_assign(&mut self, other: Self) {
        self.0 |= other.0;
    }
}

pub(super) struct Descent<'a> {
    sought: Sought,
    vertices: HashMap<Vertex, Paths>,
    /// The tuples that name sought subjects.
    pub(super) members: Rc<Fringe<'a, Paths>>,
    /// To the tuples that name their wildcard.
    wildcard: Paths,
    /// The operands of each `and` and `but not`, nearest first.
    pub(super) operands: Vec<Vertex>,
    /// The first doubt on a conditional tuple that leads to another set.
    pub(super) doubt: Option<Doubt>,
}

impl<'a> Descent<'a> {
    pub(super) fn new(root: Vertex, sought: Sought, solver: &mut Solver<'a>) -> Self {
        let graph = solver.graph;
        let (mut vertices, mut pending) =
            (HashMap::<_, Paths>::default(), VecDeque::from([(root, Paths::SURE)]));
        let mut members = Fringe::new(graph, sought.kind, Toward::Subjects);
        let (mut wildcard, mut operands, mut doubt) = (Paths::NONE, Vec::new(), None);
        while let Some((at, path)) = pending.pop_front() {
            let known = vertices.entry(at).or_default();
            let Some(slot) = graph.plan.slot(at.slot).filter(|_| !known.has(path)) else { continue };
            *known |= path;
            for (place, (edge, input)) in graph.inputs(at).enumerate() {
                let guard = edge.map_or(Truth::True, |edge| solver.guard(at.node, edge));
                if let (Truth::Unknown(cause), None) = (guard, &doubt) {
                    doubt = Some(solver.doubt(cause));
                }
                let onward = match slot.op {
                    Op::Except(..) if place > 0 => Paths::SUBTRACTED,
                    Op::All(_) => path.through(Truth::Unknown(None)),
                    Op::Any(_) | Op::Except(..) => path.through(guard),
                };
                pending.extend((onward != Paths::NONE).then_some((input, onward)));
                operands.extend((!matches!(slot.op, Op::Any(_))).then_some(input));
            }
            for &step in slot.op.steps().iter().filter(|_| sought.userset.is_none()) {
                match step {
                    Step::Member { shape, kind, wildcard: false } if kind == sought.kind => {
                        members.add(at.node, shape, path);
                    }
                    Step::Member { shape, kind, .. } if kind == sought.kind => {
                        for all in graph.nodes.get(at.node).into_iter().flat_map(|node| node.down.run(shape))
                        {
                            wildcard |= path.through(solver.guard(at.node, Edge::new(shape, all)));
                        }
                    }
                    _ => {}
                }
            }
        }
        Self { sought, vertices, members: Rc::new(members), wildcard, operands, doubt }
    }

    /// The nodes of the sought usersets that it met.
    pub(super) fn usersets(&self) -> impl Iterator<Item = NodeId> {
        let of_slot = |slot| self.vertices.keys().filter(move |at| at.slot == slot).map(|at| at.node);
        self.sought.userset.into_iter().flat_map(of_slot)
    }

    /// Whether a sought subject holds the root, if its paths alone tell. With no `node`, someone
    /// whom no tuple names.
    ///
    /// Only a path that is not subtracted can grant. A sure one does, unless something may be
    /// subtracted from the subject, and nothing is if no subtracted path leads to it.
    pub(super) fn settle(&self, node: Option<NodeId>, solver: &mut Solver<'_>) -> Option<bool> {
        let (graph, mut paths) = (solver.graph, self.wildcard);
        match (self.sought.userset, node) {
            (Some(slot), Some(node)) => {
                paths |= self.vertices.get(&slot.on(node)).copied().unwrap_or_default()
            }
            (None, Some(node)) => {
                for (run, to_run) in
                    graph.nodes.get(node).into_iter().flat_map(|node| self.members.around(node))
                {
                    paths |= to_run.through(solver.guard(run.node(), Edge::new(run.shape(), node)));
                }
            }
            (_, None) => {}
        }
        match (paths.has(Paths::SURE), paths.has(Paths::PARTIAL), paths.has(Paths::SUBTRACTED)) {
            (false, false, _) => Some(false),
            (true, _, false) => Some(true),
            _ => None,
        }
    }
}

impl Graph {
    /// Every vertex that `at` depends on directly, with the edge that leads to it if it is on
    /// another object.
    pub(super) fn inputs(&self, at: Vertex) -> impl Iterator<Item = (Option<Edge>, Vertex)> {
        let operands = match self.plan.slot(at.slot).map(|slot| &slot.op) {
            Some(Op::Any(_)) | None => Vec::new(),
            Some(op) => op.inputs(),
        };
        let edges = self.nodes.get(at.node).map(|node| &node.down);
        let steps = self.plan.steps(at.slot).iter().flat_map(move |step| {
            let (same, hop) = match *step {
                Step::Same(to) => (Some((None, to.on(at.node))), None),
                Step::Hop { shape, to } => (None, edges.map(|edges| (edges.run(shape), shape, to))),
                Step::Member { .. } => (None, None),
            };
            let hops = hop.into_iter().flat_map(|(run, shape, to)| {
                run.map(move |node| (Some(Edge::new(shape, node)), to.on(node)))
            });
            same.into_iter().chain(hops)
        });
        operands.into_iter().map(move |slot| (None, slot.on(at.node))).chain(steps)
    }
}
