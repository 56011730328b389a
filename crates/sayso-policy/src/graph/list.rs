//! The candidates of a listing, found by one walk, and a quick way to confirm each.

use std::ops::ControlFlow::Continue;

use foldhash::HashSet;

use super::edges::Edge;
use super::plan::{Op, SlotId, Step, Vertex};
use super::reach::Way;
use super::solve::{Asker, Solver, Target, Truth};
use super::{Graph, Kind, NodeId};
use crate::model::ConditionContext;
use crate::{Answer, Doubt};

/// The objects of one type on which one subject may hold one relation.
pub(crate) struct Holdings<'a> {
    kind: Kind,
    slot: SlotId,
    candidates: Vec<NodeId>,
    solver: Solver<'a>,
}

impl<'a> Holdings<'a> {
    /// Every id whose answer may be other than no.
    pub(crate) fn candidates(&self) -> impl Iterator<Item = &'a str> {
        let graph = self.solver.graph;
        self.candidates.iter().filter_map(move |&node| graph.id_of(node))
    }

    pub(crate) fn answer(&mut self, id: &str) -> Answer {
        let node = self.solver.graph.find(self.kind, id).map_or(NodeId::UNNAMED_OBJECT, |(node, _)| node);
        self.solver.answer(self.slot.on(node))
    }
}

/// The subjects of one type, or the usersets of one type and relation, that may hold a target.
pub(crate) struct Holders<'a> {
    root: Vertex,
    kind: Kind,
    userset: Option<SlotId>,
    /// Sorted.
    candidates: Vec<NodeId>,
    wildcard: bool,
    /// The walk crossed only unconditional unions, so every candidate holds the target.
    exact: bool,
    solver: Solver<'a>,
}

impl<'a> Holders<'a> {
    /// Every id whose answer may differ from [`Holders::everyone`].
    pub(crate) fn candidates(&self) -> impl Iterator<Item = &'a str> {
        let graph = self.solver.graph;
        self.candidates.iter().filter_map(move |&node| graph.id_of(node))
    }

    /// The answer for a subject that no tuple names.
    pub(crate) fn everyone(&mut self) -> Answer {
        if self.wildcard { self.answer_for(None) } else { Answer::No }
    }

    pub(crate) fn answer(&mut self, id: &str) -> Answer {
        let node = self.solver.graph.find(self.kind, id).map(|(node, _)| node);
        match node.filter(|node| self.candidates.binary_search(node).is_ok()) {
            Some(node) => self.answer_for(Some(node)),
            None => self.everyone(),
        }
    }

    /// The doubt on a conditional tuple that leads from the target to another set, if there is one.
    pub(crate) fn doubtful_hop(&mut self) -> Option<Doubt> {
        let graph = self.solver.graph;
        let (mut seen, mut pending) = (HashSet::from_iter([self.root]), vec![self.root]);
        while let Some(at) = pending.pop() {
            if graph.plan.slot(at.slot).is_none_or(|slot| slot.simple) {
                continue;
            }
            for (edge, input) in graph.inputs(at) {
                match edge.map_or(Truth::True, |edge| self.solver.guard(at.node, edge)) {
                    Truth::True => pending.extend(seen.insert(input).then_some(input)),
                    Truth::Unknown(cause) => return Some(self.solver.doubt(cause)),
                    Truth::False => {}
                }
            }
        }
        None
    }

    fn answer_for(&mut self, node: Option<NodeId>) -> Answer {
        if self.exact {
            return Answer::Yes;
        }
        self.solver.ask_for(match self.userset.zip(node) {
            Some((slot, node)) => Asker::of_userset(slot.on(node)),
            None => self.solver.graph.asker(self.kind, node),
        });
        self.solver.answer(self.root)
    }
}

impl Graph {
    fn id_of(&self, node: NodeId) -> Option<&str> {
        self.nodes.get(node).map(|node| node.id.as_str()).filter(|id| !id.is_empty())
    }

    /// The relations of a type.
    pub(crate) fn relations(&self, object_type: &str) -> impl Iterator<Item = &str> {
        self.plan
            .of_type(object_type)
            .into_iter()
            .flat_map(|plan| plan.relations.keys())
            .map(|name| name.as_str())
    }

    /// Walks up from the subject. `None` when the type has no such relation.
    pub(crate) fn holdings<'a>(
        &'a self,
        asker: Asker,
        object_type: &str,
        relation: &str,
        context: ConditionContext<'a>,
    ) -> Option<Holdings<'a>> {
        let (kind, slot) = self.plan.relation(object_type, relation)?;
        let in_play = self.plan.slot(slot)?.below;
        let mut held: HashSet<Vertex> = asker.userset().into_iter().collect();
        let mut pending = vec![asker.userset()];
        while let Some(from) = pending.pop() {
            _ = self.upward(from, &asker, in_play, |way| {
                let mut hold = |vertex| pending.extend(held.insert(vertex).then_some(Some(vertex)));
                match way {
                    Way::Same(vertex) => hold(vertex),
                    Way::Along(edges, shape, slot) => edges.run(shape).for_each(|node| hold(slot.on(node))),
                }
                Continue(())
            });
        }
        let candidates = held.iter().filter(|vertex| vertex.slot == slot).map(|vertex| vertex.node).collect();
        let mut solver = Solver::new(self, asker, context);
        solver.held = Some(held);
        Some(Holdings { kind, slot, candidates, solver })
    }

    /// Walks down from the target, subtracted sides included. `None` when no such subject can exist.
    pub(crate) fn holders<'a>(
        &'a self,
        Target(root): Target,
        subject_type: &str,
        subject_relation: Option<&str>,
        context: ConditionContext<'a>,
    ) -> Option<Holders<'a>> {
        let kind = self.kind(subject_type)?;
        let userset = match subject_relation {
            Some(relation) => Some(self.plan.relation(subject_type, relation)?.1),
            None => None,
        };
        let (mut candidates, mut any_wildcard) = (Vec::new(), false);
        let (mut seen, mut pending) = (HashSet::from_iter([root]), vec![root]);
        while let Some(at) = pending.pop() {
            pending.extend(self.inputs(at).map(|(_, input)| input).filter(|&input| seen.insert(input)));
            candidates.extend((userset == Some(at.slot)).then_some(at.node));
            let edges = self.nodes.get(at.node).map(|node| &node.down).filter(|_| userset.is_none());
            for (step, edges) in self.steps(at.slot).iter().filter_map(|step| Some((step, edges?))) {
                match *step {
                    Step::Member { shape, kind: named, wildcard: true } if named == kind => {
                        any_wildcard |= edges.run(shape).next().is_some();
                    }
                    Step::Member { shape, kind: named, .. } if named == kind => {
                        candidates.extend(edges.run(shape))
                    }
                    _ => {}
                }
            }
        }
        candidates.sort_unstable();
        candidates.dedup();
        let (exact, solver) =
            (self.plan.slot(root.slot)?.simple, Solver::new(self, self.asker(kind, None), context));
        Some(Holders { root, kind, userset, candidates, wildcard: any_wildcard, exact, solver })
    }

    /// The steps of a union; none for any other slot.
    pub(super) fn steps(&self, slot: SlotId) -> &[Step] {
        self.plan.slot(slot).map_or(&[], |slot| slot.op.steps())
    }

    /// Every vertex that `at` depends on directly, with the edge that leads to it if it is on
    /// another object.
    pub(super) fn inputs(&self, at: Vertex) -> impl Iterator<Item = (Option<Edge>, Vertex)> {
        let operands = match self.plan.slot(at.slot).map(|slot| &slot.op) {
            Some(Op::Any(_)) | None => Vec::new(),
            Some(op) => op.inputs(),
        };
        let edges = self.nodes.get(at.node).map(|node| &node.down);
        let steps = self.steps(at.slot).iter().flat_map(move |step| {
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
