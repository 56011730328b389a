//! The subjects that hold a relation on one object.

use std::rc::Rc;

use itertools::Itertools;

use super::descent::{Descent, Sought};
use super::plan::Vertex;
use super::solve::Solver;
use super::{Asker, Graph, NodeId, Target};
use crate::model::ConditionContext;
use crate::{Answer, Doubt, Page, limits};

/// Once this many subjects have needed a check of their own, each of as many operands gets a walk.
const FEW: usize = 6;

/// The subjects of one type, or the usersets of one type and relation, that may hold a target.
pub(crate) struct Holders<'a> {
    root: Vertex,
    sought: Sought,
    whole: Descent<'a>,
    /// Walks from the nearest operands, which spare a check from going below them.
    parts: Vec<(Vertex, Descent<'a>)>,
    checked: usize,
    solver: Solver<'a>,
}

impl<'a> Holders<'a> {
    /// In order from the start of a page, every id whose answer may differ from [`Holders::everyone`].
    pub(crate) fn candidates(&self, page: Page<'_>) -> impl Iterator<Item = &'a str> + use<'a> {
        let graph = self.solver.graph;
        let usersets = page.order(self.whole.usersets().filter_map(|node| graph.id_of(node)).collect());
        usersets.merge(Rc::clone(&self.whole.members).ids(page))
    }

    /// The answer for a subject that no tuple names.
    pub(crate) fn everyone(&mut self) -> Answer {
        self.answer_for(None)
    }

    pub(crate) fn answer(&mut self, id: &str) -> Answer {
        self.answer_for(self.solver.graph.find(self.sought.kind, id).map(|(node, _)| node))
    }

    /// The doubt on a conditional tuple that leads from the target to another set, if there is one.
    pub(crate) fn doubtful_hop(&self) -> Option<Doubt> {
        self.whole.doubt.clone()
    }

    fn answer_for(&mut self, node: Option<NodeId>) -> Answer {
        let Self { sought, solver, .. } = self;
        // A check that passes the limit denies, so a listing must find that out too.
        if solver.graph.plan.slot(self.root.slot).is_some_and(|slot| slot.nesting <= limits::GRAPH_NESTING) {
            if let Some(holds) = self.whole.settle(node, solver) {
                return holds.into();
            }
            self.checked += 1;
        }
        if self.checked == FEW && self.parts.is_empty() {
            let operands = self.whole.operands.iter().unique().take(FEW);
            self.parts = operands.map(|&operand| (operand, Descent::new(operand, *sought, solver))).collect();
        }
        solver.ask_for(match sought.userset.zip(node) {
            Some((slot, node)) => Asker::of_userset(slot.on(node)),
            None => solver.graph.asker(sought.kind, node),
        });
        for (operand, part) in &self.parts {
            part.settle(node, solver).into_iter().for_each(|holds| solver.assume(*operand, holds));
        }
        solver.answer(self.root)
    }
}

impl Graph {
    /// `None` when no such subject can exist.
    pub(crate) fn holders<'a>(
        &'a self,
        Target(root): Target,
        subject_type: &str,
        subject_relation: Option<&str>,
        context: ConditionContext<'a>,
    ) -> Option<Holders<'a>> {
        let userset = match subject_relation {
            Some(relation) => Some(self.plan.relation(subject_type, relation)?.1),
            None => None,
        };
        let sought = Sought { kind: self.kind(subject_type)?, userset };
        let mut solver = Solver::new(self, self.asker(sought.kind, None), context);
        let whole = Descent::new(root, sought, &mut solver);
        Some(Holders { root, sought, whole, parts: Vec::new(), checked: 0, solver })
    }
}
