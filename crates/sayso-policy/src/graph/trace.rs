//! Why a check came out as it did: a second, slower walk that keeps its way back.

use std::collections::VecDeque;

use foldhash::HashMap;

use super::edges::Edge;
use super::plan::{Op, Step, Vertex};
use super::solve::{Solver, Truth};
use super::{Asker, Graph, NodeId, ShapeId, Target};
use crate::model::ConditionContext;
use crate::{Answer, ObjectRef, SubjectRef, Tuple};

/// How deep `and` and `but not` are unfolded in a proof.
const UNFOLDED: usize = 16;
/// How many of them are unfolded in all.
const GATES: usize = 256;
/// How many vertices near the object are looked at for a deny.
const NEARBY: usize = 200;

/// One link in the chain from an object to a subject.
#[derive(Clone, Debug)]
pub(crate) enum Proof {
    Tuple(Tuple),
    /// A tool inherits from the server that its id names.
    NamedServer(ObjectRef),
    /// One relation includes another of the same object.
    Includes {
        whole: String,
        part: String,
    },
    /// Each named operand of an `and` holds by its chain. None is given when they lie too deep.
    All {
        relation: String,
        chains: Vec<(String, Vec<Proof>)>,
    },
    /// The base of a `but not` holds, and the subtracted side does not.
    Unless {
        relation: String,
        chain: Vec<Proof>,
        subtracted: String,
    },
}

/// Something near the object that stands between it and the subject.
#[derive(Clone, Debug)]
pub(crate) enum Obstacle {
    /// The base of a `but not` holds, and so does the subtracted side, by this chain.
    Excluded { relation: String, subtracted: String, chain: Vec<Proof> },
    /// Some operands of an `and` hold, and these do not.
    Lacks { relation: String, operands: Vec<String> },
    /// This tuple would lead to the subject, but its condition is false.
    ConditionFalse(Tuple),
}

impl Graph {
    /// The object where a target's walk starts, if a tuple names it.
    pub(crate) fn object_of(&self, Target(root): Target) -> Option<ObjectRef> {
        self.object(root.node)
    }

    /// The shortest chain by which `asker` holds the target.
    pub(crate) fn proof(
        &self,
        Target(root): Target,
        asker: Asker,
        context: ConditionContext<'_>,
    ) -> Vec<Proof> {
        Tracer::new(self, root, asker, context).prove(root).unwrap_or_default()
    }

    /// For a target that `asker` lacks: the relations at and below it, nearest first, and what is
    /// in the way. `object` is the target's own, which the graph may not know.
    pub(crate) fn surroundings(
        &self,
        Target(root): Target,
        object: &ObjectRef,
        asker: Asker,
        context: ConditionContext<'_>,
    ) -> (Vec<(ObjectRef, &str)>, Vec<Obstacle>) {
        let mut tracer = Tracer::new(self, root, asker, context);
        let (mut near, mut obstacles, mut order) = (Vec::new(), Vec::new(), vec![root]);
        for at in 0..NEARBY {
            let Some((&vertex, slot)) = order.get(at).and_then(|at| Some((at, self.plan.slot(at.slot)?)))
            else {
                break;
            };
            if !slot.is_part {
                near.push((
                    self.object(vertex.node).unwrap_or_else(|| object.clone()),
                    slot.relation.as_str(),
                ));
            }
            obstacles.extend(tracer.obstacles(vertex));
            let followed = if matches!(slot.op, Op::Except(..)) { 1 } else { NEARBY };
            for (_, input) in self.inputs(vertex).take(followed) {
                if order.len() < NEARBY && !order.contains(&input) {
                    order.push(input);
                }
            }
        }
        (near, obstacles)
    }
}

struct Tracer<'a> {
    graph: &'a Graph,
    solver: Solver<'a>,
    /// The gates being proved, which cannot be part of their own proof.
    open: Vec<Vertex>,
    gates: usize,
    root: Vertex,
}

impl<'a> Tracer<'a> {
    fn new(graph: &'a Graph, root: Vertex, asker: Asker, context: ConditionContext<'a>) -> Self {
        Self { graph, solver: Solver::new(graph, asker, context), open: Vec::new(), gates: 0, root }
    }

    fn holds(&mut self, vertex: Vertex) -> bool {
        self.solver.answer(vertex) == Answer::Yes
    }

    fn name(&self, vertex: Vertex) -> String {
        let Some(slot) = self.graph.plan.slot(vertex.slot) else { return String::new() };
        let part = if slot.is_part { "part of " } else { "" };
        match self.graph.object(vertex.node) {
            Some(object) => format!("{part}{}", SubjectRef::Userset(object, slot.relation.clone())),
            None => format!("{part}{}", slot.relation),
        }
    }

    /// The edges at `vertex` that name the subject, whatever their condition.
    fn memberships(&self, vertex: Vertex) -> Vec<Edge> {
        let edges = self.graph.plan.steps(vertex.slot).iter().filter_map(|step| match *step {
            Step::Member { shape, kind, wildcard } => {
                Some(Edge::new(shape, self.solver.asker.named(kind, wildcard)?))
            }
            Step::Hop { .. } | Step::Same(_) => None,
        });
        let node = self.graph.nodes.get(vertex.node);
        edges.filter(|&edge| node.is_some_and(|node| node.down.contains(edge))).collect()
    }

    fn prove(&mut self, start: Vertex) -> Option<Vec<Proof>> {
        let graph = self.graph;
        let mut came_by: HashMap<Vertex, (Vertex, Option<Edge>)> = HashMap::default();
        let mut pending = VecDeque::from([start]);
        while let Some(mut at) = pending.pop_front() {
            if let Some(mut chain) = self.ending(at) {
                while let Some(&(before, edge)) = came_by.get(&at) {
                    chain.extend(self.link(before, edge, at));
                    at = before;
                }
                chain.reverse();
                return Some(chain);
            }
            for (edge, input) in graph.inputs(at).filter(|_| !graph.plan.steps(at.slot).is_empty()) {
                let counts = edge.is_none_or(|edge| self.solver.guard(at.node, edge) == Truth::True);
                if counts && input != start && !came_by.contains_key(&input) {
                    came_by.insert(input, (at, edge));
                    pending.push_back(input);
                }
            }
        }
        None
    }

    fn link(&self, from: Vertex, edge: Option<Edge>, to: Vertex) -> Option<Proof> {
        match edge {
            Some(edge) if edge.shape() == ShapeId::NAMED_SERVER => {
                self.graph.object(to.node).map(Proof::NamedServer)
            }
            Some(edge) => self.graph.tuple(from.node, edge).map(Proof::Tuple),
            None => {
                let (whole, part) = (self.graph.plan.slot(from.slot)?, self.graph.plan.slot(to.slot)?);
                (!part.is_part)
                    .then(|| Proof::Includes { whole: whole.relation.to_string(), part: self.name(to) })
            }
        }
    }

    /// The last link of a chain, if one can end at `at`.
    fn ending(&mut self, at: Vertex) -> Option<Vec<Proof>> {
        if self.solver.asker.userset() == Some(at) {
            return Some(Vec::new());
        }
        let op = &self.graph.plan.slot(at.slot)?.op;
        if let Op::Any(_) = op {
            let edge = self
                .memberships(at)
                .into_iter()
                .find(|&edge| self.solver.guard(at.node, edge) == Truth::True)?;
            return Some(vec![Proof::Tuple(self.graph.tuple(at.node, edge)?)]);
        }
        if self.open.contains(&at) || !self.holds(at) {
            return None;
        }
        let relation = self.name(at);
        self.gates += 1;
        if self.open.len() >= UNFOLDED || self.gates > GATES {
            return Some(vec![Proof::All { relation, chains: Vec::new() }]);
        }
        self.open.push(at);
        let proof = match op {
            Op::Except(base, subtracted) => self.prove(base.on(at.node)).map(|chain| Proof::Unless {
                relation,
                chain,
                subtracted: self.name(subtracted.on(at.node)),
            }),
            _ => {
                let operands = op.inputs().into_iter().map(|operand| operand.on(at.node));
                let chains: Option<_> =
                    operands.map(|operand| Some((self.name(operand), self.prove(operand)?))).collect();
                chains.map(|chains| Proof::All { relation, chains })
            }
        };
        self.open.pop();
        proof.map(|proof| vec![proof])
    }

    fn obstacles(&mut self, at: Vertex) -> Vec<Obstacle> {
        let graph = self.graph;
        let relation = self.name(at);
        match graph.plan.slot(at.slot).map(|slot| &slot.op) {
            Some(&Op::Except(base, subtracted)) => {
                let subtracted = subtracted.on(at.node);
                let excluded = self.holds(base.on(at.node)) && self.holds(subtracted);
                let chain = excluded.then(|| self.prove(subtracted)).flatten();
                let subtracted = self.name(subtracted);
                chain.map(|chain| Obstacle::Excluded { relation, subtracted, chain }).into_iter().collect()
            }
            Some(Op::All(all)) => {
                let lacking: Vec<Vertex> =
                    all.iter().map(|slot| slot.on(at.node)).filter(|&v| !self.holds(v)).collect();
                let telling = !lacking.is_empty() && (at == self.root || lacking.len() < all.len());
                let operands = lacking.into_iter().map(|operand| self.name(operand)).collect();
                telling.then_some(Obstacle::Lacks { relation, operands }).into_iter().collect()
            }
            _ => {
                let conditional = |edge: &Edge| graph.plan.condition(edge.shape()).is_some();
                let hops =
                    graph.inputs(at).filter_map(|(edge, input)| Some((edge.filter(conditional)?, input)));
                let mut edges = self.memberships(at);
                edges.extend(hops.take(NEARBY).filter(|&(_, input)| self.holds(input)).map(|(edge, _)| edge));
                edges.into_iter().filter_map(|edge| self.failed_condition(at.node, edge)).collect()
            }
        }
    }

    fn failed_condition(&mut self, object: NodeId, edge: Edge) -> Option<Obstacle> {
        let failed = self.solver.guard(object, edge) == Truth::False;
        self.graph.tuple(object, edge).filter(|_| failed).map(Obstacle::ConditionFalse)
    }
}
