//! The check for relations made of unconditional unions: is there a path from object to subject?
//!
//! A document may be shared with 10,000 groups while the subject is in five, or the other way
//! round. So the search runs from both ends and spends its effort on the end that stays small. It
//! ends when the two meet, or when either has nothing left to try.

use std::cell::Cell;
use std::collections::hash_map::Entry;
use std::ops::ControlFlow::{self, Break, Continue};

use foldhash::HashMap;

use super::ascent::Way;
use super::edges::{Edge, Edges};
use super::plan::{Slot, Slots, Step, Vertex};
use super::{Asker, Graph};

/// Vertices taken from the object's end before the subject's end is considered. The first few
/// rule out most kinds of tuple, which the subject's end then skips.
const HEAD_START: usize = 4;
/// Objects tend to fan out more than subjects do, so the subject's end may grow this much larger.
const UPWARD_BIAS: usize = 4;
/// The slots still in play are worked out again when the object's end has at most this many left.
const FEW_PENDING: usize = 32;

/// Up to this many vertices are looked through, and not looked up.
const SMALL: usize = 64;

thread_local! {
    /// Kept between checks, so that a check allocates nothing.
    static SCRATCH: Cell<Option<Box<Scratch>>> = const { Cell::new(None) };
}

#[derive(Default)]
struct Scratch {
    /// A bit for each vertex seen, which vertices share. Most searches are small, and for those
    /// this proves a vertex new more cheaply than a hash table can.
    glimpsed: [u64; 16],
    /// Filled only once the search has passed [`SMALL`] vertices.
    seen: HashMap<Vertex, End>,
    /// Vertices that would make the answer yes.
    wanted: Vec<Vertex>,
    /// Vertices that the subject holds.
    held: Vec<Vertex>,
}

#[derive(Clone, Copy, PartialEq)]
enum End {
    Object,
    Subject,
}

impl Graph {
    /// Whether `asker` holds `root`, whose slot is simple.
    pub(super) fn reaches(&self, root: Vertex, asker: &Asker) -> bool {
        let mut scratch = SCRATCH.take().unwrap_or_default();
        let met = self.search(&mut scratch, root, asker).is_break();
        scratch.clear();
        SCRATCH.set(Some(scratch));
        met
    }

    /// Breaks when the ends meet.
    fn search(&self, scratch: &mut Scratch, root: Vertex, asker: &Asker) -> ControlFlow<()> {
        scratch.visit(root, End::Object)?;
        if let Some(userset) = asker.userset() {
            scratch.visit(userset, End::Subject)?;
        }
        let (mut down, mut up, mut seeded) = (0, 0, asker.userset().is_some());
        let (mut in_play, mut narrowed_at) = (self.plan.slot(root.slot).map_or(0, |slot| slot.below), 0);
        while let Some(&next) = scratch.wanted.get(down) {
            let Some(slot) = self.plan.slot(next.slot) else { break };
            let edges = self.nodes.get(next.node).map(|node| &node.down);
            let fan_out = edges.filter(|edges| edges.is_long()).map_or(0, |edges| fan_out(slot, edges));
            let allowance = UPWARD_BIAS * (scratch.wanted.len() + fan_out);

            if down >= HEAD_START || slot.recursive || fan_out > 0 {
                let pending = scratch.wanted.get(down..).unwrap_or_default();
                if narrowed_at != down && pending.len() <= FEW_PENDING {
                    let slots = pending.iter().filter_map(|vertex| self.plan.slot(vertex.slot));
                    (in_play, narrowed_at) = (slots.fold(0, |all, slot| all | slot.below), down);
                }
                while scratch.held.len() <= allowance {
                    let from = match scratch.held.get(up) {
                        _ if !seeded => None,
                        Some(&held) => Some(held),
                        None => return Continue(()),
                    };
                    if !self.climb(scratch, from, asker, in_play, allowance)? {
                        break;
                    }
                    up += usize::from(seeded);
                    seeded = true;
                }
            }
            descend(scratch, next, slot, edges, asker)?;
            down += 1;
        }
        Continue(())
    }

    /// Adds what follows from holding `from`, or from being the subject. Gives `false`, to be
    /// tried again later, when that is more than the subject's end is allowed so far.
    #[inline]
    fn climb(
        &self,
        scratch: &mut Scratch,
        from: Option<Vertex>,
        asker: &Asker,
        in_play: Slots,
        allowance: usize,
    ) -> ControlFlow<(), bool> {
        let mut whole = true;
        self.upward(
            from,
            asker,
            in_play,
            #[inline(always)]
            |way| {
                let slot = way.slot();
                if !self.plan.slot(slot).is_some_and(|slot| slot.simple) {
                    return Continue(());
                }
                match way {
                    Way::Same(vertex) => scratch.visit(vertex, End::Subject),
                    Way::Along(edges, shape, _) if edges.is_long() && edges.count(shape) > allowance => {
                        whole = false;
                        Continue(())
                    }
                    Way::Along(edges, shape, _) => {
                        edges.run(shape).try_for_each(|node| scratch.visit(slot.on(node), End::Subject))
                    }
                }
            },
        )?;
        Continue(whole)
    }
}

fn fan_out(slot: &Slot, edges: &Edges) -> usize {
    let hops = slot.op.steps().iter().map(|step| match step {
        Step::Hop { shape, .. } => edges.count(*shape),
        Step::Member { .. } | Step::Same(_) => 0,
    });
    hops.sum()
}

#[inline]
fn descend(
    scratch: &mut Scratch,
    at: Vertex,
    slot: &Slot,
    edges: Option<&Edges>,
    asker: &Asker,
) -> ControlFlow<()> {
    for step in slot.op.steps() {
        match (*step, edges) {
            (Step::Same(to), _) => scratch.visit(to.on(at.node), End::Object)?,
            (Step::Hop { shape, to }, Some(edges)) => {
                edges.run(shape).try_for_each(|node| scratch.visit(to.on(node), End::Object))?;
            }
            (Step::Member { shape, kind, wildcard }, Some(edges)) => {
                if asker.named(kind, wildcard).is_some_and(|node| edges.contains(Edge::new(shape, node))) {
                    return Break(());
                }
            }
            (_, None) => {}
        }
    }
    Continue(())
}

impl Scratch {
    #[inline]
    fn visit(&mut self, vertex: Vertex, end: End) -> ControlFlow<()> {
        let bit = vertex.mix() >> 54;
        let is_new = self.wanted.len() + self.held.len() < SMALL
            && self
                .glimpsed
                .get_mut((bit / 64) as usize)
                .is_some_and(|word| std::mem::replace(word, *word | 1 << (bit % 64)) != *word);
        match if is_new { None } else { self.look_up(vertex, end) } {
            None => if end == End::Object { &mut self.wanted } else { &mut self.held }.push(vertex),
            Some(first) if first == end => {}
            Some(_) => return Break(()),
        }
        Continue(())
    }

    /// The end from which a vertex was reached before, if it was.
    #[inline(never)]
    fn look_up(&mut self, vertex: Vertex, end: End) -> Option<End> {
        let ends = [(&self.wanted, End::Object), (&self.held, End::Subject)];
        if self.wanted.len() + self.held.len() < SMALL {
            return ends.into_iter().find(|(all, _)| all.contains(&vertex)).map(|(_, end)| end);
        }
        if self.seen.is_empty() {
            self.seen
                .extend(ends.into_iter().flat_map(|(all, end)| all.iter().map(move |&vertex| (vertex, end))));
        }
        match self.seen.entry(vertex) {
            Entry::Occupied(seen) => Some(*seen.get()),
            Entry::Vacant(unseen) => {
                unseen.insert(end);
                None
            }
        }
    }

    fn clear(&mut self) {
        // Clearing costs a table's capacity, which one large search must not make all later ones pay.
        if !self.seen.is_empty() && self.seen.capacity() > 1024.max(self.seen.len() * 64) {
            self.wanted.iter().chain(&self.held).for_each(|vertex| _ = self.seen.remove(vertex));
        } else {
            self.seen.clear();
        }
        self.glimpsed.fill(0);
        self.wanted.clear();
        self.held.clear();
    }
}
