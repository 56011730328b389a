//! What depends on what: loops, and relations that can never hold.
//!
//! Nothing here recurses along a chain of relations, which is why components come from Kosaraju's
//! algorithm: petgraph's version of Tarjan's is recursive.

use std::collections::{BTreeSet, HashMap, HashSet};

use petgraph::Direction::Incoming;
use petgraph::algo::kosaraju_scc;
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::EdgeRef;

use super::index::{Index, Relation, Target};
use super::report::Report;
use crate::model::syntax::{Form, Rewrite};
use crate::{Problem, limits};

/// The model as a circuit, with an edge from each gate to each of its inputs. The first gates are the
/// relations, in the order of [`Index::relations`].
pub(super) struct Dependencies<'a> {
    index: &'a Index<'a>,
    graph: DiGraph<Gate, Input>,
    /// A gate that holds from the start. Unknown names lead to it, so that they are reported only once.
    given: NodeIndex,
    /// One gate for all uses of a `from`, by type, relation and parent.
    hops: HashMap<[&'a str; 3], NodeIndex>,
    links: usize,
}

#[derive(Clone, Copy)]
enum Gate {
    Any,
    All,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Input {
    Plain,
    /// The right side of a `but not` in the relation at this place.
    Subtracted(usize),
}

impl<'a> Dependencies<'a> {
    pub(super) fn new(index: &'a Index<'a>) -> Result<Self, Problem> {
        let mut graph = DiGraph::new();
        let gates: Vec<_> = index.relations.iter().map(|_| graph.add_node(Gate::Any)).collect();
        let given = graph.add_node(Gate::All);
        let mut this = Self { index, graph, given, hops: HashMap::new(), links: 0 };
        for ((place, gate), relation) in (0..).zip(gates).zip(&index.relations) {
            let input = this.gate(place, relation, &relation.definition.rewrite);
            this.graph.add_edge(gate, input, Input::Plain);
            if this.links > limits::MODEL_LINKS {
                let message =
                    format!("`from` makes more than {} links between relations", limits::MODEL_LINKS);
                return Err(at(relation, message).help("list fewer types as parents"));
            }
        }
        Ok(this)
    }

    /// Refuses loops of computed relations, then relations that nothing leads into. Each step takes
    /// what the earlier ones refused as mended, and blames only the members of a loop, not their users.
    pub(super) fn check(&self, report: &mut Report) {
        let mut mended = self.check_computed_loops(report);

        let stuck = self.stuck(&mended, |input| input == Input::Plain);
        let looping: BTreeSet<_> = self.loops(|gate| stuck.contains(&gate)).into_keys().collect();
        for relation in looping.iter().filter_map(|gate| self.index.relations.get(gate.index())) {
            let message = format!("no tuple can ever satisfy `{}`", relation.label());
            report.add(
                at(relation, message)
                    .help("it needs itself to hold first; add a way in, such as `[user] or ...`"),
            );
        }
        mended.extend(stuck);

        // OpenFGA asks for a way into the subtracted side as well.
        let stuck = self.stuck(&mended, |_| true);
        for relation in self.subtracting_themselves(|gate| stuck.contains(&gate)) {
            let message = format!("what `{}` subtracts can only hold through itself", relation.label());
            report.add(at(relation, message).help("subtract a relation that has tuples of its own"));
        }
    }

    pub(super) fn warn(&self, report: &mut Report) {
        for relation in self.subtracting_themselves(|_| true) {
            let message = format!("`{}` depends on itself through `but not`", relation.label());
            report.add(
                at(relation, message)
                    .help("where tuples close the loop into a paradox, the answer is a deny"),
            );
        }
    }

    /// Recurses only as deep as one definition nests.
    fn gate(&mut self, place: usize, owner: &'a Relation<'a>, rewrite: &'a Rewrite) -> NodeIndex {
        let index = self.index;
        match rewrite {
            Rewrite::Direct => {
                let inputs = owner.definition.admits.iter().map(|entry| match &entry.form {
                    Form::Concrete | Form::Wildcard => self.given,
                    Form::Userset(relation) => {
                        self.target(index.find(&entry.subject_type.text, &relation.text))
                    }
                });
                self.add(Gate::Any, inputs.collect())
            }
            Rewrite::Computed(relation) => self.target(index.find(owner.type_name, &relation.text)),
            Rewrite::From { relation, parent } => self.hop([owner.type_name, &relation.text, &parent.text]),
            Rewrite::Union(operands) | Rewrite::Intersection(operands) => {
                let inputs = operands.iter().map(|operand| self.gate(place, owner, operand)).collect();
                self.add(if matches!(rewrite, Rewrite::Union(_)) { Gate::Any } else { Gate::All }, inputs)
            }
            Rewrite::Exclusion(base, subtracted) => {
                let (base, subtracted) = (self.gate(place, owner, base), self.gate(place, owner, subtracted));
                let gate = self.add(Gate::All, vec![base]);
                self.graph.add_edge(gate, subtracted, Input::Subtracted(place));
                gate
            }
        }
    }

    fn hop(&mut self, key @ [type_name, relation, parent]: [&'a str; 3]) -> NodeIndex {
        if let Some(&gate) = self.hops.get(&key) {
            return gate;
        }
        let Some(parent) =
            self.index.declared(type_name, parent).filter(|_| self.links <= limits::MODEL_LINKS)
        else {
            return self.given;
        };
        let mut inputs: Vec<_> =
            self.index.through(relation, parent).map(|to| self.target(Some(to))).collect();
        self.links += inputs.len();
        if inputs.is_empty() || parent.admits_unknown_type {
            inputs.push(self.given);
        }
        let gate = self.add(Gate::Any, inputs);
        self.hops.insert(key, gate);
        gate
    }

    fn target(&self, target: Option<Target>) -> NodeIndex {
        match target {
            Some(Target::Declared(place)) => NodeIndex::new(place),
            Some(Target::Predefined) | None => self.given,
        }
    }

    fn add(&mut self, gate: Gate, inputs: Vec<NodeIndex>) -> NodeIndex {
        let gate = self.graph.add_node(gate);
        for input in inputs {
            self.graph.add_edge(gate, input, Input::Plain);
        }
        gate
    }

    /// Gives the relations that are in such a loop.
    fn check_computed_loops(&self, report: &mut Report) -> HashSet<NodeIndex> {
        const NAMED: usize = 8;
        let mut graph = DiGraph::<(), ()>::new();
        let gates: Vec<_> = self.index.relations.iter().map(|_| graph.add_node(())).collect();
        for (gate, relation) in gates.into_iter().zip(&self.index.relations) {
            for leaf in relation.leaves() {
                if let Rewrite::Computed(name) = leaf
                    && let Some(Target::Declared(place)) = self.index.find(relation.type_name, &name.text)
                {
                    graph.add_edge(gate, NodeIndex::new(place), ());
                }
            }
        }

        let mut looping = HashSet::new();
        for mut component in kosaraju_scc(&graph) {
            if matches!(component.as_slice(), &[alone] if !graph.contains_edge(alone, alone)) {
                continue;
            }
            component.sort_unstable();
            let mut members = component.iter().filter_map(|gate| self.index.relations.get(gate.index()));
            let Some(first) = members.next() else { continue };
            let others: Vec<_> =
                members.by_ref().take(NAMED).map(|other| &*other.definition.name.text).collect();
            let mut message = format!("`{}` is defined in terms of itself", first.label());
            if !others.is_empty() {
                let more = if members.next().is_some() { " and others" } else { "" };
                message = format!("{message}, through `{}`{more}", others.join("`, `"));
            }
            report.add(
                at(first, message)
                    .help("a loop must pass through a tuple: `from`, or `type#relation` in a list"),
            );
            looping.extend(component);
        }
        looping
    }

    /// The gates left out of the least fixed point, when only the inputs that `count` are read.
    fn stuck(&self, mended: &HashSet<NodeIndex>, count: impl Fn(Input) -> bool) -> HashSet<NodeIndex> {
        let needs = |gate| match self.graph.node_weight(gate) {
            _ if mended.contains(&gate) => 0,
            Some(Gate::All) => self.graph.edges(gate).filter(|edge| count(*edge.weight())).count(),
            Some(Gate::Any) | None => 1,
        };
        let mut missing: Vec<usize> = self.graph.node_indices().map(needs).collect();
        let gates = || self.graph.node_indices();
        let mut holding: Vec<_> = gates().filter(|gate| missing.get(gate.index()) == Some(&0)).collect();
        while let Some(gate) = holding.pop() {
            for edge in self.graph.edges_directed(gate, Incoming).filter(|edge| count(*edge.weight())) {
                if let Some(missing @ 1..) = missing.get_mut(edge.source().index()) {
                    *missing -= 1;
                    if *missing == 0 {
                        holding.push(edge.source());
                    }
                }
            }
        }
        gates().filter(|gate| missing.get(gate.index()) != Some(&0)).collect()
    }

    /// Numbers the loops that run `among` some gates, and gives each of their members its number.
    fn loops(&self, among: impl Fn(NodeIndex) -> bool) -> HashMap<NodeIndex, usize> {
        let part = self.graph.filter_map(|gate, _| among(gate).then_some(gate), |_, _| Some(()));
        // No gate is its own input, so a component of one is never a loop.
        let loops = kosaraju_scc(&part).into_iter().filter(|component| component.len() > 1).enumerate();
        let members =
            loops.flat_map(|(number, component)| component.into_iter().map(move |gate| (gate, number)));
        members.filter_map(|(gate, number)| Some((*part.node_weight(gate)?, number))).collect()
    }

    fn subtracting_themselves(&self, among: impl Fn(NodeIndex) -> bool) -> Vec<&'a Relation<'a>> {
        let loops = self.loops(among);
        let places = self.graph.edge_references().filter_map(|edge| match *edge.weight() {
            Input::Subtracted(place) if loops.get(&edge.source())? == loops.get(&edge.target())? => {
                Some(place)
            }
            _ => None,
        });
        let places: BTreeSet<usize> = places.collect();
        places.into_iter().filter_map(|place| self.index.relations.get(place)).collect()
    }
}

fn at(relation: &Relation, message: String) -> Problem {
    Problem::new(message).at(relation.definition.name.span.clone())
}
