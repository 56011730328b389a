//! The check in full: `and`, `but not`, conditions and cycles, in three truth values.
//!
//! The meaning is the well-founded one. A loop proves nothing by itself. What is *certain* and what
//! is *possible* are each a least fixed point that reads subtracted sides from the other; only the
//! certain is true, and only the impossible is false.

use std::cell::Cell;

use foldhash::{HashMap, HashSet};

use super::edges::Edge;
use super::plan::{Op, SlotId, Step, Vertex};
use super::{Graph, Kind, NodeId};
use crate::model::{Arguments, ConditionContext};
use crate::{Answer, Doubt, ObjectRef, SubjectRef, limits, mcp};

thread_local! {
    /// Kept between checks, so that a check allocates only for conditions and cycles.
    static MEMO: Cell<HashMap<Vertex, Truth>> = Cell::default();
}

/// The subject of a question, in a graph's numbers.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Asker(Who);

#[derive(Clone, Copy, Debug)]
enum Who {
    /// An object, or with no `node` someone whom no tuple names.
    Object {
        kind: Kind,
        node: Option<NodeId>,
        wildcard: Option<NodeId>,
    },
    Userset(Vertex),
    Nobody,
}

impl Asker {
    pub(super) fn of_userset(vertex: Vertex) -> Self {
        Self(Who::Userset(vertex))
    }

    #[inline]
    pub(super) fn userset(&self) -> Option<Vertex> {
        if let Who::Userset(vertex) = self.0 { Some(vertex) } else { None }
    }

    #[inline]
    pub(super) fn kind(&self) -> Option<Kind> {
        if let Who::Object { kind, .. } = self.0 { Some(kind) } else { None }
    }

    /// The subject's own node, or that of its type's wildcard.
    #[inline]
    pub(super) fn node(&self, of_wildcard: bool) -> Option<NodeId> {
        match self.0 {
            Who::Object { wildcard, .. } if of_wildcard => wildcard,
            Who::Object { node, .. } => node,
            Who::Userset(_) | Who::Nobody => None,
        }
    }

    /// The node that a [`Step::Member`] would have to name.
    #[inline]
    pub(super) fn named(&self, kind: Kind, wildcard: bool) -> Option<NodeId> {
        self.node(wildcard).filter(|_| self.kind() == Some(kind))
    }
}

/// A relation on an object, in a graph's numbers.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Target(pub(super) Vertex);

impl Graph {
    #[inline]
    pub(crate) fn asker(&self, kind: Kind, node: Option<NodeId>) -> Asker {
        let has_wildcard = self.plan.subject(kind).is_some_and(|plan| plan.has_wildcard);
        let wildcard = has_wildcard.then(|| self.nodes.find(kind, "")).flatten().map(|(node, _)| node);
        Asker(Who::Object { kind, node, wildcard })
    }

    /// `about` is the object asked about, which a userset that no tuple names may still be on.
    pub(crate) fn asker_of(&self, subject: &SubjectRef, about: Option<(&str, &str)>) -> Asker {
        let Some(kind) = self.kind(subject.kind()) else { return Asker(Who::Nobody) };
        let node = subject.object().and_then(|object| self.find(kind, object.id())).map(|(node, _)| node);
        let SubjectRef::Userset(object, relation) = subject else { return self.asker(kind, node) };
        let same = about == Some((object.kind(), object.id()));
        let node = node.unwrap_or(if same { NodeId::UNNAMED_OBJECT } else { NodeId::UNNAMED_SUBJECT });
        let slot = self.plan.relation(object.kind(), relation);
        Asker(slot.map_or(Who::Nobody, |(_, slot)| Who::Userset(slot.on(node))))
    }

    /// `None` when the type has no such relation.
    #[inline]
    pub(crate) fn target(&self, object_type: &str, id: &str, relation: &str) -> Option<Target> {
        let (kind, slot) = self.plan.relation(object_type, relation)?;
        let vertex = self.find(kind, id).map(|(node, _)| slot.on(node));
        Some(Target(vertex.or_else(|| self.inherited(slot, id)).unwrap_or(slot.on(NodeId::UNNAMED_OBJECT))))
    }

    /// The id of the server that gives a built-in tool this relation.
    pub(crate) fn inherits_from<'a>(&self, object: &'a ObjectRef, relation: &str) -> Option<&'a str> {
        let (_, slot) = self.plan.relation(object.kind(), relation)?;
        self.plan.inherited_invoke.filter(|&(of_tool, _)| of_tool == slot).and(mcp::server_of(object.id()))
    }

    /// For a tool that no tuple names, `invoke` on its server.
    fn inherited(&self, slot: SlotId, id: &str) -> Option<Vertex> {
        let (_, of_server) = self.plan.inherited_invoke.filter(|&(of_tool, _)| of_tool == slot)?;
        Some(of_server.on(self.find(Kind::SERVER, mcp::server_of(id)?)?.0))
    }

    #[inline]
    pub(crate) fn check(&self, Target(root): Target, asker: Asker, context: ConditionContext<'_>) -> Answer {
        match self.plan.slot(root.slot) {
            Some(slot) if slot.simple => self.reaches(root, &asker).into(),
            _ => Solver::new(self, asker, context).answer(root),
        }
    }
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
    /// Every simple vertex that the subject holds, when a listing has already found them.
    pub(super) held: Option<HashSet<Vertex>>,
    pub(super) arguments: Arguments<'a>,
    memo: HashMap<Vertex, Truth>,
    doubts: Vec<Doubt>,
    work: usize,
    nesting: usize,
}

/// A vertex's input that lies in the same component, and so may lead back to it.
struct Link<T> {
    to: T,
    /// The condition on the tuple followed.
    guard: Truth,
    subtracted: bool,
}

/// A vertex of a component, with all that lies outside the component already worked out.
struct Gate {
    vertex: Vertex,
    /// Any input makes it true; otherwise all must.
    any: bool,
    outside: Truth,
    links: Vec<Link<usize>>,
    /// A gate that is true if this one is, on a chain of such gates up to the first.
    proves: Option<usize>,
}

impl<'a> Solver<'a> {
    pub(super) fn new(graph: &'a Graph, asker: Asker, context: ConditionContext<'a>) -> Self {
        let (arguments, memo) = (Arguments::new(context), MEMO.take());
        Self { graph, asker, held: None, arguments, memo, doubts: Vec::new(), work: 0, nesting: 0 }
    }

    /// Starts again for another subject, keeping the converted context.
    pub(super) fn ask_for(&mut self, asker: Asker) {
        self.asker = asker;
        self.doubts.clear();
        self.forget();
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
        if let Some(held) = self.held.as_ref().filter(|_| slot.simple) {
            return Ok(held.contains(&vertex).into());
        }
        if let Some(&known) = self.memo.get(&vertex) {
            return Ok(known);
        }
        if self.nesting >= limits::GRAPH_NESTING {
            return Err(Spent);
        }
        self.nesting += 1;
        let truth = match (slot.simple, slot.recursive) {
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
                        until(edges.into_iter().flat_map(|edges| edges.run(shape)), |node| {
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
        let values = self.well_founded(&gates)?;
        self.memo.extend(gates.iter().map(|gate| gate.vertex).zip(values.iter().copied()));
        Ok(values.first().copied().unwrap_or(Truth::False))
    }

    fn well_founded(&mut self, gates: &[Gate]) -> Result<Vec<Truth>, Spent> {
        let mut users = vec![Vec::new(); gates.len()];
        for (at, gate) in gates.iter().enumerate() {
            for link in gate.links.iter().filter(|link| !link.subtracted) {
                users.get_mut(link.to).into_iter().for_each(|users| users.push((at, link.guard)));
            }
        }
        let size = gates.iter().map(|gate| 1 + gate.links.len()).sum();
        let subtracts = gates.iter().flat_map(|gate| &gate.links).any(|link| link.subtracted);
        let mut certain = vec![false; gates.len()];
        let possible = loop {
            self.spend(size)?;
            let possible = least_fixed_point(gates, &users, Truth::Unknown(None), &certain);
            let next = least_fixed_point(gates, &users, Truth::True, &possible);
            if std::mem::replace(&mut certain, next) == certain || !subtracts {
                break possible;
            }
        };
        let value = |(&is, &may): (&bool, &bool)| if is == may { is.into() } else { Truth::Unknown(None) };
        let mut values: Vec<Truth> = certain.iter().zip(&possible).map(value).collect();
        if certain != possible {
            spread_causes(gates, &mut values);
        }
        Ok(values)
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

/// Gives each unknown gate a cause that it depends on, and leaves the others as paradoxes. So a gate
/// gets the same kind of doubt whichever gates were solved with it.
fn spread_causes(gates: &[Gate], values: &mut [Truth]) {
    let (mut readers, mut pending) = (vec![Vec::new(); gates.len()], Vec::new());
    for (at, gate) in gates.iter().enumerate() {
        pending.push((at, gate.outside));
        for link in gate.links.iter().filter(|link| values.get(link.to) != Some(&Truth::False)) {
            pending.push((at, link.guard));
            readers.get_mut(link.to).into_iter().for_each(|readers| readers.push(at));
        }
    }
    while let Some((at, cause)) = pending.pop() {
        if let (Some(value @ Truth::Unknown(None)), Truth::Unknown(Some(_))) = (values.get_mut(at), cause) {
            *value = cause;
            pending.extend(readers.get(at).into_iter().flatten().map(|&reader| (reader, cause)));
        }
    }
}

/// The gates that are at least `bar`, when a subtracted gate counts as held if `subtracted` says so.
fn least_fixed_point(
    gates: &[Gate],
    users: &[Vec<(usize, Truth)>],
    bar: Truth,
    subtracted: &[bool],
) -> Vec<bool> {
    let lacking = gates.iter().map(|gate| {
        let barred = |link: &Link<usize>| link.subtracted && subtracted.get(link.to) == Some(&true);
        match gate.any {
            true => usize::from(gate.outside < bar),
            false if gate.outside < bar || gate.links.iter().any(barred) => usize::MAX,
            false => gate.links.iter().filter(|link| !link.subtracted).count(),
        }
    });
    let mut lacking: Vec<usize> = lacking.collect();
    let mut reached: Vec<usize> =
        (0..).zip(&lacking).filter(|&(_, &lacks)| lacks == 0).map(|(at, _)| at).collect();
    while let Some(at) = reached.pop() {
        for &(user, guard) in users.get(at).into_iter().flatten() {
            if let Some(lacks) = lacking.get_mut(user).filter(|lacks| **lacks > 0 && guard >= bar) {
                *lacks -= 1;
                reached.extend((*lacks == 0).then_some(user));
            }
        }
    }
    lacking.into_iter().map(|lacks| lacks == 0).collect()
}
