//! The walk up from a subject, to all that it may hold.

use std::ops::ControlFlow::{self, Break, Continue};

use foldhash::HashSet;

use super::edges::{Edge, Edges};
use super::plan::{SlotId, Slots, Vertex};
use super::{Asker, Graph, NodeId, ShapeId};

/// The vertices of some slots that a subject would hold if every condition were true, nothing were
/// subtracted, and `and` needed only its first operand. It holds no others, and every simple one.
pub(super) struct Ascent {
    in_play: Slots,
    /// Sorted.
    reached: Vec<Vertex>,
}

impl Ascent {
    pub(super) fn in_play(&self) -> Slots {
        self.in_play
    }

    /// Whether it speaks for all of these slots.
    pub(super) fn covers(&self, slots: Slots) -> bool {
        slots & !self.in_play == 0
    }

    pub(super) fn reached(&self, vertex: Vertex) -> bool {
        self.reached.binary_search(&vertex).is_ok()
    }

    /// The nodes on which it reached a slot, in order.
    pub(super) fn on(&self, slot: SlotId) -> impl ExactSizeIterator<Item = NodeId> {
        let start = self.reached.partition_point(|vertex| vertex.slot < slot);
        let end = self.reached.partition_point(|vertex| vertex.slot <= slot);
        self.reached.get(start..end).unwrap_or_default().iter().map(|vertex| vertex.node)
    }

    /// Those of them that edges of one shape lead to, found from the shorter side.
    pub(super) fn among(&self, edges: &Edges, shape: ShapeId, slot: SlotId) -> Vec<NodeId> {
        let reached = self.on(slot);
        match reached.len() < edges.count(shape) {
            true => reached.filter(|&node| edges.contains(Edge::new(shape, node))).collect(),
            false => edges.run(shape).filter(|&node| self.reached(slot.on(node))).collect(),
        }
    }
}

pub(super) enum Way<'a> {
    /// Another slot of the same object.
    Same(Vertex),
    /// This slot of every object that an edge of this shape leads to.
    Along(&'a Edges, ShapeId, SlotId),
}

impl Way<'_> {
    pub(super) fn slot(&self) -> SlotId {
        match self {
            Self::Same(vertex) => vertex.slot,
            Self::Along(_, _, slot) => *slot,
        }
    }
}

impl Graph {
    /// `None` if that takes more than `most` steps.
    pub(super) fn ascend(&self, asker: &Asker, in_play: Slots, mut most: usize) -> Option<Ascent> {
        let mut reached: Vec<Vertex> = asker.userset().into_iter().collect();
        let (mut seen, mut from): (HashSet<Vertex>, _) = (reached.iter().copied().collect(), None);
        for next in 0.. {
            let mut reach = |vertex| {
                reached.extend(seen.insert(vertex).then_some(vertex));
                most.checked_sub(1).map(|left| most = left).map_or(Break(()), Continue)
            };
            let ways = self.upward(from, asker, in_play, |way| match way {
                Way::Same(vertex) => reach(vertex),
                Way::Along(edges, shape, slot) => edges.run(shape).try_for_each(|node| reach(slot.on(node))),
            });
            ways.continue_value()?;
            let Some(&vertex) = reached.get(next) else { break };
            from = Some(vertex);
        }
        reached.sort_unstable();
        Some(Ascent { in_play, reached })
    }

    /// The ways up from a held vertex, or from the subject itself, into the slots `in_play`.
    #[inline]
    pub(super) fn upward<'a>(
        &'a self,
        from: Option<Vertex>,
        asker: &Asker,
        in_play: Slots,
        mut take: impl FnMut(Way<'a>) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        let mut along = |node, shape, slot: SlotId| match in_play & slot.bit() {
            0 => Continue(()),
            _ => self.nodes.get(node).map_or(Continue(()), |node| take(Way::Along(&node.up, shape, slot))),
        };
        let Some(from) = from else {
            let entries = asker.kind().and_then(|kind| self.plan.subject(kind)).map(|plan| &plan.entries);
            return entries.into_iter().flatten().try_for_each(|entry| {
                asker.node(entry.wildcard).map_or(Continue(()), |node| along(node, entry.shape, entry.slot))
            });
        };
        let Some(slot) = self.plan.slot(from.slot) else { return Continue(()) };
        slot.arrivals.iter().try_for_each(|&(shape, to)| along(from.node, shape, to))?;
        let mut feeds = slot.feeds.iter().filter(|to| in_play & to.bit() != 0);
        feeds.try_for_each(|to| take(Way::Same(to.on(from.node))))
    }
}
