//! The check in full: `and`, `but not`, conditions and cycles, in three truth values.

use std::cell::Cell;

use foldhash::HashMap;
use itertools::Either;

use super::ascent::Ascent;
use super::cycles::{Gate, Link, well_founded};
use super::edges::{Edge, Edges};
use super::plan::{Op, SlotId, Step, Vertex};
use super::{Asker, Graph, NodeId, ShapeId};
use crate::model::{Arguments, ConditionContext};
use crate::{Answer, Doubt, limits};

/// A walk down that has this many tuples to follow is pruned by a walk up from the subject.
const MANY_HOPS: usize = 12;

thread_local! {
    /// Kept between checks, so that a check allocates only for conditions and cycles.
    static MEMO: Cell<HashMap<Vertex, Truth>> = Cell::default();
}

/// Ordered so that `or` is the maximum and `and` the minimum.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Truth {
    False,
    /// With the place of its cause in [`Solver::doubts`]; none for a paradox.
    Unknown(Option<u32>),
    True,
}

impl Truth {
    /// The minimum, but of two unknowns the one with a cause: more context could still settle it.
    fn and(self, other: Self) -> Self {
        if matches!((self, other), (Self::Unknown(_), Self::Unknown(_))) {
            self.max(other)
        } else {
            self.min(other)
        }
    }

    fn not(self) -> Self {
        match self {
            Self::False => Self::True,
            Self::True => Self::False,
            unknown => unknown,
        }
    }
}

impl From<bool> for Truth {
    fn from(value: bool) -> Self {
        if value { Self::True } else { Self::False }
    }
}

/// The work or nesting limit was reached.
pub(super) struct Spent;

/// Answers questions about one subject, and remembers the final ones.
pub(super) struct Solver<'a> {
    pub(super) graph: &'a Graph,
    pub(super) asker: Asker,
    /// What the subject may hold, once that was worth finding out.
    pub(super) ascent: Option<Ascent>,
    /// How many tuples the walk down has had to follow, and at how many an ascent is next tried.
    followed: usize,
    ascend_at: usize,
    pub(super) arguments: Arguments<'a>,
    memo: HashMap<Vertex, Truth>,
    doubts: Vec<Doubt>,
    work: usize,
    nesting: usize,
}

impl<'a> Solver<'a> {
    pub(super) fn new(graph: &'a Graph, asker: Asker, context: ConditionContext<'a>) -> Self {
        let (arguments, memo) = (Arguments::new(context), MEMO.take());
        Self {
            graph,
            asker,
            ascent: None,
            followed: 0,
            ascend_at: MANY_HOPS,
            arguments,
            memo,
            doubts: Vec::new(),
            work: 0,
            nesting: 0,
        }
    }

    /// Starts again for another subject, keeping the converted context.
    pub(super) fn ask_for(&mut self, asker: Asker) {
        (self.asker, self.ascent, self.followed, self.ascend_at) = (asker, None, 0, MANY_HOPS);
        self.doubts.clear();
        self.forget();
    }

    /// Takes a final answer that was found in another way.
    pub(super) fn assume(&mut self, vertex: Vertex, holds: bool) {
        self.memo.insert(vertex, holds.into());
    }

    fn forget(&mut self) {
        const KEPT: usize = 1024;
        self.memo.clear();
        self.memo.shrink_to(KEPT);
    }

    pub(super) fn answer(&mut self, vertex: Vertex) -> Answer {
        (self.work, self.nesting) = (0, 0);
        match self.holds(vertex) {
            Ok(Truth::True) => Answer::Yes,
            Ok(Truth::False) => Answer::No,
            Ok(Truth::Unknown(cause)) => Answer::Unknown(self.doubt(cause)),
            Err(Spent) => Answer::Unknown(Doubt::TooComplex),
        }
    }

    pub(super) fn doubt(&self, cause: Option<u32>) -> Doubt {
        cause.and_then(|at| self.doubts.get(at as usize)).cloned().unwrap_or(Doubt::Paradox)
    }

    fn spend(&mut self, work: usize) -> Result<(), Spent> {
        self.work += work;
        if self.work > limits::GRAPH_WORK { Err(Spent) } else { Ok(()) }
    }

    fn holds(&mut self, vertex: Vertex) -> Result<Truth, Spent> {
        let Some(slot) = self.graph.plan.slot(vertex.slot) else { return Ok(Truth::False) };
        let ascent = self.ascent.as_ref();
        match ascent.filter(|ascent| ascent.covers(slot.below)).map(|ascent| ascent.reached(vertex)) {
            Some(reached) if slot.simple || !reached => return Ok(reached.into()),
            _ => {}
        }
        // At the limit, a simple relation is left to the search from both ends, which needs no stack.
        let is_last_step = self.nesting + 1 < limits::GRAPH_NESTING
            && ascent.is_some_and(|ascent| ascent.covers(slot.beyond));
        if let Some(&known) = self.memo.get(&vertex) {
            return Ok(known);
        }
        if self.nesting >= limits::GRAPH_NESTING {
            return Err(Spent);
        }
        self.nesting += 1;
        let truth = match (slot.simple && !is_last_step, slot.recursive) {
            (true, _) => self.graph.reaches(vertex, &self.asker).into(),
            (false, false) => self.open(vertex, &mut Vec::new())?,
            (false, true) => self.solve_component(vertex)?,
        };
        self.nesting -= 1;
        self.memo.insert(vertex, truth);
        Ok(truth)
    }

    /// Combines the inputs of `vertex` that lie outside its component, and lists the others in
    /// `links`. If those outside settle it, `links` is left empty.
    fn open(&mut self, vertex: Vertex, links: &mut Vec<Link<Vertex>>) -> Result<Truth, Spent> {
        let graph = self.graph;
        let Some(slot) = graph.plan.slot(vertex.slot) else { return Ok(Truth::False) };
        if self.asker.userset() == Some(vertex) {
            return Ok(Truth::True);
        }
        let any = matches!(slot.op, Op::Any(_));
        let (mut value, settled) =
            if any { (Truth::False, Truth::True) } else { (Truth::True, Truth::False) };
        // Takes in one input, and tells whether the value is now settled.
        let mut take = |this: &mut Self, to: Option<Vertex>, guard: Truth, subtracted: bool| {
            this.spend(1)?;
            let inside =
                |to: &Vertex| graph.plan.slot(to.slot).is_some_and(|to| to.component == slot.component);
            let input = match to.filter(|_| guard != Truth::False) {
                None => guard,
                Some(to) if inside(&to) && !this.memo.contains_key(&to) => {
                    links.push(Link { to, guard, subtracted });
                    return Ok(false);
                }
                Some(to) if subtracted => this.holds(to)?.not(),
                Some(to) => this.holds(to)?.and(guard),
            };
            value = if any { value.max(input) } else { value.and(input) };
            Ok(value == settled)
        };
        let same = |slot: SlotId| Some(slot.on(vertex.node));
        let edges = graph.nodes.get(vertex.node).map(|node| &node.down);
        let mut take_all = || -> Result<bool, Spent> {
            match &slot.op {
                Op::Except(base, subtracted) => Ok(take(self, same(*base), Truth::True, false)?
                    || take(self, same(*subtracted), Truth::True, true)?),
                Op::All(operands) => until(operands, |&to| take(self, same(to), Truth::True, false)),
                Op::Any(steps) => until(steps, |step| match *step {
                    Step::Same(to) => take(self, same(to), Truth::True, false),
                    Step::Member { shape, kind, wildcard } => {
                        let edge = self.asker.named(kind, wildcard).map(|node| Edge::new(shape, node));
                        until(edge.filter(|&edge| edges.is_some_and(|edges| edges.contains(edge))), |edge| {
                            let guard = self.guard(vertex.node, edge);
                            take(self, None, guard, false)
                        })
                    }
                    Step::Hop { shape, to } => {
                        until(edges.map(|edges| self.hops(edges, shape, to)).into_iter().flatten(), |node| {
                            let guard = self.guard(vertex.node, Edge::new(shape, node));
                            take(self, Some(to.on(node)), guard, false)
                        })
                    }
                }),
            }
        };
        if take_all()? {
            links.clear();
        }
        Ok(value)
    }

    /// The nodes that edges of one shape lead to, less any on which the subject cannot hold `to`.
    ///
    /// An ascent may take as long as the walk down has, so one that is given up costs a fixed share.
    fn hops(
        &mut self,
        edges: &'a Edges,
        shape: ShapeId,
        to: SlotId,
    ) -> impl Iterator<Item = NodeId> + use<'a> {
        let below = self.graph.plan.slot(to).map_or(0, |to| to.below);
        let covers = |ascent: &&Ascent| ascent.covers(below);
        if self.ascent.as_ref().filter(covers).is_none() {
            self.followed += edges.count(shape);
            if self.followed >= self.ascend_at {
                let in_play = below | self.ascent.as_ref().map_or(0, Ascent::in_play);
                self.ascent =
                    self.graph.ascend(&self.asker, in_play, 4 * self.followed).or(self.ascent.take());
                self.ascend_at = 4 * self.followed;
            }
        }
        match self.ascent.as_ref().filter(covers) {
            Some(ascent) => {
                self.work += ascent.on(to).len().min(edges.count(shape));
                Either::Left(ascent.among(edges, shape, to).into_iter())
            }
            None => Either::Right(edges.run(shape)),
        }
    }

    /// Whether a tuple's condition holds.
    pub(super) fn guard(&mut self, object: NodeId, edge: Edge) -> Truth {
        let Some(condition) = self.graph.plan.condition(edge.shape()) else { return Truth::True };
        let written = self.graph.conditions.get(&(object, edge)).into_iter().flatten();
        let each = written.map(|written| match condition.evaluate(&written.context, &mut self.arguments) {
            Ok(holds) => holds.into(),
            Err(doubt) => {
                if self.doubts.last() != Some(&doubt) {
                    self.doubts.push(doubt);
                }
                Truth::Unknown(Some(self.doubts.len() as u32 - 1))
            }
        });
        each.max().unwrap_or(Truth::False)
    }

    /// Collects the vertices of `root`'s component that it depends on, and solves them together.
    fn solve_component(&mut self, root: Vertex) -> Result<Truth, Spent> {
        let unopened =
            |vertex, proves| Gate { vertex, any: true, outside: Truth::False, links: Vec::new(), proves };
        let mut gates = vec![unopened(root, Some(0))];
        let mut places = HashMap::from_iter([(root, 0)]);
        let (mut at, mut found) = (0, Vec::new());
        while let Some(&Gate { vertex, proves, .. }) = gates.get(at) {
            let outside = self.open(vertex, &mut found)?;
            if outside == Truth::True && found.is_empty() && proves.is_some() {
                while let Some(gate) = gates.get(at).filter(|_| at != 0) {
                    self.memo.insert(gate.vertex, Truth::True);
                    at = gate.proves.unwrap_or(0);
                }
                return Ok(Truth::True);
            }
            let any = self.graph.plan.slot(vertex.slot).is_some_and(|slot| matches!(slot.op, Op::Any(_)));
            let links = found.drain(..).map(|Link { to, guard, subtracted }| {
                let to = *places.entry(to).or_insert_with(|| {
                    gates.push(unopened(to, proves.and(Some(at)).filter(|_| any && guard == Truth::True)));
                    gates.len() - 1
                });
                Link { to, guard, subtracted }
            });
            let gate = Gate { vertex, any, outside, links: links.collect(), proves };
            gates.get_mut(at).into_iter().zip([gate]).for_each(|(place, gate)| *place = gate);
            at += 1;
        }
        let values = well_founded(&gates, |work| self.spend(work))?;
        self.memo.extend(gates.iter().map(|gate| gate.vertex).zip(values.iter().copied()));
        Ok(values.first().copied().unwrap_or(Truth::False))
    }
}

impl Drop for Solver<'_> {
    fn drop(&mut self) {
        self.forget();
        MEMO.set(std::mem::take(&mut self.memo));
    }
}

/// Whether `test` is true for any item, trying none after the first such.
fn until<T>(
    items: impl IntoIterator<Item = T>,
    mut test: impl FnMut(T) -> Result<bool, Spent>,
) -> Result<bool, Spent> {
    items
        .into_iter()
        .find_map(|item| test(item).map(|done| done.then_some(true)).transpose())
        .unwrap_or(Ok(false))
}
