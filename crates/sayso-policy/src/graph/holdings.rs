//! The objects on which one subject holds a relation.

use std::rc::Rc;

use foldhash::HashSet;
use itertools::Itertools;

use super::ascent::Ascent;
use super::fringe::{Fringe, Toward};
use super::plan::{SlotId, Step};
use super::solve::Solver;
use super::{Asker, Graph, Kind, NodeId};
use crate::model::ConditionContext;
use crate::{Answer, Page};

/// The objects of one type on which one subject may hold one relation, found by a walk up.
pub(crate) struct Holdings<'a> {
    kind: Kind,
    slot: SlotId,
    /// The candidates that the walk went through, as it does for groups in groups.
    passed: Vec<NodeId>,
    /// Those that it would end at.
    fringe: Rc<Fringe<'a, bool>>,
    solver: Solver<'a>,
}

impl<'a> Holdings<'a> {
    /// In order from the start of a page, every id whose answer may be other than no.
    pub(crate) fn candidates(&self, page: Page<'_>) -> impl Iterator<Item = &'a str> + use<'a> {
        let graph = self.solver.graph;
        let passed = page.order(self.passed.iter().filter_map(|&node| graph.id_of(node)).collect());
        passed.merge(Rc::clone(&self.fringe).ids(page))
    }

    pub(crate) fn answer(&mut self, id: &str) -> Answer {
        let node = self.solver.graph.find(self.kind, id).map_or(NodeId::UNNAMED_OBJECT, |(node, _)| node);
        self.solver.answer(self.slot.on(node))
    }
}

impl Graph {
    /// `None` when the type has no such relation.
    pub(crate) fn holdings<'a>(
        &'a self,
        asker: Asker,
        object_type: &str,
        relation: &str,
        context: ConditionContext<'a>,
    ) -> Option<Holdings<'a>> {
        let (kind, slot) = self.plan.relation(object_type, relation)?;
        let root = self.plan.slot(slot)?;
        let ascent = self.ascend(&asker, root.beyond, usize::MAX)?;
        let (mut passed, mut fringe) = (Vec::new(), Fringe::new(self, kind, Toward::Objects));
        match ascent.covers(root.below) {
            true => passed.extend(ascent.on(slot)),
            false => self.last_steps(slot, &asker, &ascent, &mut fringe),
        }
        let mut solver = Solver::new(self, asker, context);
        solver.ascent = Some(ascent);
        Some(Holdings { kind, slot, passed, fringe: Rc::new(fringe), solver })
    }

    /// Adds the runs that lead into `root`, or into a slot of the same object that feeds it.
    fn last_steps(&self, root: SlotId, asker: &Asker, ascent: &Ascent, fringe: &mut Fringe<'_, bool>) {
        let (mut seen, mut pending) = (HashSet::default(), vec![root]);
        while let Some(id) = pending.pop() {
            let Some(slot) = self.plan.slot(id).filter(|_| seen.insert(id)) else { continue };
            for step in slot.op.needed_steps() {
                match step {
                    Step::Same(to) => pending.push(to),
                    Step::Hop { shape, to } => ascent.on(to).for_each(|node| fringe.add(node, shape, true)),
                    Step::Member { shape, kind, wildcard } => {
                        asker
                            .named(kind, wildcard)
                            .into_iter()
                            .for_each(|node| fringe.add(node, shape, true));
                    }
                }
            }
        }
    }
}
