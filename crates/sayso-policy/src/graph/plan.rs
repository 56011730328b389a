//! A model compiled against a graph's vocabulary.
//!
//! Each relation, and each bracketed part of one, becomes a *slot*. A question about one object and
//! one slot is a *vertex*. Tuples whose shape the model does not admit are in no slot, so every kind
//! of question ignores them alike.

use std::sync::Arc;

use compact_str::CompactString;
use foldhash::HashMap;
use petgraph::graph::{DiGraph, NodeIndex};

use super::vocabulary::Vocabulary;
use super::{Kind, NodeId, ShapeId};
use crate::mcp;
use crate::model::syntax::Rewrite;
use crate::model::{Condition, Model, SubjectForm};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct SlotId(u32);

/// Whether the subject holds this slot on this object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Vertex {
    pub(super) slot: SlotId,
    pub(super) node: NodeId,
}

impl Vertex {
    #[inline]
    fn packed(self) -> u64 {
        u64::from(self.slot.0) << 32 | u64::from(self.node.0)
    }

    /// Spreads vertices over the top bits. It is not keyed, so a collision may cost only a little time.
    #[inline]
    pub(super) fn mix(self) -> u64 {
        self.packed().wrapping_mul(0x9e37_79b9_7f4a_7c15)
    }
}

impl std::hash::Hash for Vertex {
    #[inline]
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        state.write_u64(self.packed());
    }
}

impl SlotId {
    pub(super) fn on(self, node: NodeId) -> Vertex {
        Vertex { node, slot: self }
    }

    #[inline]
    pub(super) fn bit(self) -> Slots {
        1 << (self.0 % Slots::BITS)
    }
}

/// A set of slots that may hold too many, since slots share bits. It only ever prunes a search.
pub(super) type Slots = u128;

#[derive(Clone, Debug)]
pub(super) enum Op {
    Any(Vec<Step>),
    All(Vec<SlotId>),
    Except(SlotId, SlotId),
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Step {
    /// A tuple of this shape names the subject, or its type's wildcard.
    Member { shape: ShapeId, kind: Kind, wildcard: bool },
    /// The subject holds `to` on what a tuple of this shape names: a userset, or `to from parent`.
    Hop { shape: ShapeId, to: SlotId },
    /// The subject holds another slot on the same object.
    Same(SlotId),
}

#[derive(Clone, Debug)]
pub(super) struct Slot {
    pub(super) op: Op,
    pub(super) object_type: CompactString,
    /// The relation that this slot is, or is a part of.
    pub(super) relation: CompactString,
    pub(super) is_part: bool,
    /// Only unconditional unions lie below, so the question is plain reachability.
    pub(super) simple: bool,
    /// Slots that depend on one another share a component.
    pub(super) component: usize,
    pub(super) recursive: bool,
    /// How many relations a check of it may have to open on top of one another.
    pub(super) nesting: usize,
    /// This slot and all that it depends on.
    pub(super) below: Slots,
    /// Those of them that a tuple leads to, and all that those depend on.
    pub(super) beyond: Slots,
    /// Slots of the same object that holding this one can lead to.
    pub(super) feeds: Vec<SlotId>,
    /// The hops that arrive here, each with the slot that takes it.
    pub(super) arrivals: Vec<(ShapeId, SlotId)>,
}

/// A [`Step::Member`] seen from the subject.
#[derive(Clone, Copy, Debug)]
pub(super) struct Entry {
    pub(super) shape: ShapeId,
    pub(super) slot: SlotId,
    pub(super) wildcard: bool,
}

#[derive(Clone, Debug, Default)]
pub(super) struct SubjectPlan {
    pub(super) entries: Vec<Entry>,
    pub(super) has_wildcard: bool,
}

#[derive(Clone, Debug)]
pub(super) struct TypePlan {
    pub(super) kind: Kind,
    pub(super) relations: HashMap<CompactString, SlotId>,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Plan {
    slots: Vec<Slot>,
    types: HashMap<CompactString, TypePlan>,
    subjects: Vec<SubjectPlan>,
    conditions: HashMap<ShapeId, Arc<Condition>>,
    /// The built-in `mcp_tool#invoke`, and the `mcp_server#invoke` that it inherits.
    pub(super) inherited_invoke: Option<(SlotId, SlotId)>,
}

impl Plan {
    #[inline]
    pub(super) fn slot(&self, id: SlotId) -> Option<&Slot> {
        self.slots.get(id.0 as usize)
    }

    /// The steps of a union; none for any other slot.
    pub(super) fn steps(&self, id: SlotId) -> &[Step] {
        self.slot(id).map_or(&[], |slot| slot.op.steps())
    }

    pub(super) fn of_type(&self, name: &str) -> Option<&TypePlan> {
        self.types.get(name)
    }

    #[inline]
    pub(super) fn relation(&self, object_type: &str, relation: &str) -> Option<(Kind, SlotId)> {
        let plan = self.types.get(object_type)?;
        Some((plan.kind, *plan.relations.get(relation)?))
    }

    #[inline]
    pub(super) fn subject(&self, kind: Kind) -> Option<&SubjectPlan> {
        self.subjects.get(kind.0 as usize)
    }

    pub(super) fn condition(&self, shape: ShapeId) -> Option<&Arc<Condition>> {
        self.conditions.get(&shape)
    }

    pub(super) fn new(model: &Model, vocabulary: &Vocabulary) -> Self {
        let mut builder = Builder { plan: Self::default(), vocabulary, admitted: HashMap::default() };
        for (object_type, relation) in model.relations() {
            builder.declare(object_type, relation);
        }
        for (id, shape) in vocabulary.shapes().filter(|(_, shape)| model.admits(shape).is_ok()) {
            let slot = builder.declare(&shape.object_type, &shape.relation);
            builder.admitted.entry(slot).or_default().push(id);
            if let SubjectForm::Userset(relation) = &shape.form {
                builder.declare(&shape.subject_type, relation);
            }
            let condition = shape.condition.as_deref().and_then(|name| model.condition(name));
            builder.plan.conditions.extend(condition.map(|condition| (id, Arc::clone(condition))));
        }
        for (id, slot) in (0..).map(SlotId).zip(builder.plan.slots.clone()) {
            let op =
                builder.op(id, model.rewrite(&slot.object_type, &slot.relation).unwrap_or(&Rewrite::Direct));
            builder.plan.edit(id, |slot| slot.op = op);
        }
        let mut plan = builder.plan;
        if model.is_built_in(mcp::TOOL) {
            plan.inherit_invoke();
        }
        plan.classify();
        plan.gather_simple_steps();
        plan.classify();
        plan.index_upwards();
        plan
    }

    fn edit(&mut self, id: SlotId, edit: impl FnOnce(&mut Slot)) {
        self.slots.get_mut(id.0 as usize).map(edit);
    }

    fn add(&mut self, object_type: &str, relation: &str, is_part: bool, op: Op) -> SlotId {
        self.slots.push(Slot {
            op,
            object_type: object_type.into(),
            relation: relation.into(),
            is_part,
            simple: false,
            component: 0,
            recursive: false,
            below: 0,
            nesting: 0,
            beyond: 0,
            feeds: Vec::new(),
            arrivals: Vec::new(),
        });
        SlotId(self.slots.len() as u32 - 1)
    }

    fn add_part(&mut self, whole: SlotId, op: Op) -> SlotId {
        let names = self.slot(whole).map(|slot| (slot.object_type.clone(), slot.relation.clone()));
        let (object_type, relation) = names.unwrap_or_default();
        self.add(&object_type, &relation, true, op)
    }

    fn inherit_invoke(&mut self) {
        let slots = self.relation(mcp::TOOL, mcp::INVOKE).zip(self.relation(mcp::SERVER, mcp::INVOKE));
        let Some(((_, tool), (_, server))) = slots else { return };
        self.inherited_invoke = Some((tool, server));
        self.edit(tool, |slot| {
            if let Op::Any(steps) = &mut slot.op {
                steps.push(Step::Hop { shape: ShapeId::NAMED_SERVER, to: server });
            }
        });
    }

    fn is_plain(&self, step: &Step) -> bool {
        match step {
            Step::Member { shape, .. } | Step::Hop { shape, .. } => self.condition(*shape).is_none(),
            Step::Same(_) => true,
        }
    }

    /// Sets each slot's component and what follows from it, dependencies first.
    fn classify(&mut self) {
        let mut dependencies = DiGraph::<(), ()>::default();
        for _ in &self.slots {
            dependencies.add_node(());
        }
        for (from, slot) in (0..).zip(&self.slots) {
            dependencies.extend_with_edges(slot.op.inputs().into_iter().map(|to| (from, to.0)));
        }
        // Kosaraju's algorithm uses no recursion, and gives a component before those that use it.
        for (component, members) in petgraph::algo::kosaraju_scc(&dependencies).into_iter().enumerate() {
            let members: Vec<SlotId> =
                members.into_iter().map(|at: NodeIndex| SlotId(at.index() as u32)).collect();
            for &id in &members {
                self.edit(id, |slot| (slot.component, slot.simple, slot.below) = (component, true, id.bit()));
            }
            let (mut simple, mut recursive, mut below, mut under) = (true, false, 0, 0);
            for slot in members.iter().filter_map(|&id| self.slot(id)) {
                simple &= matches!(&slot.op, Op::Any(steps) if steps.iter().all(|step| self.is_plain(step)));
                below |= slot.below;
                for input in slot.op.inputs().into_iter().filter_map(|id| self.slot(id)) {
                    simple &= input.simple;
                    recursive |= input.component == component;
                    below |= input.below;
                    under = if input.component == component { under } else { under.max(input.nesting) };
                }
            }
            for &id in &members {
                self.edit(id, |slot| (slot.simple, slot.recursive, slot.below) = (simple, recursive, below));
            }
            let slots = members.iter().filter_map(|&id| self.slot(id));
            let beyond = slots.fold(0, |all, slot| all | self.beyond(&slot.op));
            let nesting = if simple { 1 } else { under + 1 };
            members
                .iter()
                .for_each(|&id| self.edit(id, |slot| (slot.beyond, slot.nesting) = (beyond, nesting)));
        }
    }

    fn beyond(&self, op: &Op) -> Slots {
        let hops = op.steps().iter().filter(|step| matches!(step, Step::Hop { .. })).filter_map(Step::input);
        let of_hops = hops.filter_map(|to| self.slot(to)).map(|to| to.below);
        let of_inputs = op.inputs().into_iter().filter_map(|id| self.slot(id)).map(|input| input.beyond);
        of_hops.chain(of_inputs).fold(0, |all, more| all | more)
    }

    /// Moves the simple steps of a mixed union into a part of their own, which is tried first and
    /// searched from both ends.
    fn gather_simple_steps(&mut self) {
        for (id, slot) in (0..).map(SlotId).zip(self.slots.clone()).filter(|(_, slot)| !slot.simple) {
            let Op::Any(steps) = slot.op else { continue };
            let (simple, mut rest): (Vec<Step>, Vec<Step>) = steps.into_iter().partition(|step| {
                self.is_plain(step) && step.input().is_none_or(|to| self.slot(to).is_some_and(|to| to.simple))
            });
            if !simple.is_empty() {
                rest.insert(0, Step::Same(self.add_part(id, Op::Any(simple))));
                self.edit(id, |slot| slot.op = Op::Any(rest));
            }
        }
    }

    /// Indexes the steps from the subject's side.
    fn index_upwards(&mut self) {
        for (id, slot) in (0..).map(SlotId).zip(self.slots.clone()) {
            for step in slot.op.needed_steps() {
                match step {
                    Step::Same(from) => self.edit(from, |from| from.feeds.push(id)),
                    Step::Hop { shape, to } => self.edit(to, |to| to.arrivals.push((shape, id))),
                    Step::Member { shape, kind, wildcard } => {
                        let at = kind.0 as usize;
                        self.subjects.resize_with(self.subjects.len().max(at + 1), SubjectPlan::default);
                        if let Some(subject) = self.subjects.get_mut(at) {
                            subject.entries.push(Entry { shape, slot: id, wildcard });
                            subject.has_wildcard |= wildcard;
                        }
                    }
                }
            }
        }
    }
}

impl Op {
    /// The steps of a union; none for the other operators.
    #[inline]
    pub(super) fn steps(&self) -> &[Step] {
        if let Self::Any(steps) = self { steps } else { &[] }
    }

    /// Those that lead to every candidate: of `and` one operand is enough, and of `but not` the base.
    pub(super) fn needed_steps(&self) -> Vec<Step> {
        match self {
            Self::Any(steps) => steps.clone(),
            Self::All(_) | Self::Except(..) => self.inputs().into_iter().take(1).map(Step::Same).collect(),
        }
    }

    pub(super) fn inputs(&self) -> Vec<SlotId> {
        match self {
            Self::Any(steps) => steps.iter().filter_map(Step::input).collect(),
            Self::All(operands) => operands.clone(),
            Self::Except(base, subtracted) => vec![*base, *subtracted],
        }
    }
}

impl Step {
    fn input(&self) -> Option<SlotId> {
        match *self {
            Self::Member { .. } => None,
            Self::Hop { to, .. } | Self::Same(to) => Some(to),
        }
    }
}

struct Builder<'a> {
    plan: Plan,
    vocabulary: &'a Vocabulary,
    /// The shapes that each relation's own tuples may have.
    admitted: HashMap<SlotId, Vec<ShapeId>>,
}

impl Builder<'_> {
    fn declare(&mut self, object_type: &str, relation: &str) -> SlotId {
        if let Some((_, slot)) = self.plan.relation(object_type, relation) {
            return slot;
        }
        let slot = self.plan.add(object_type, relation, false, Op::Any(Vec::new()));
        if let Some(kind) = self.vocabulary.kind(object_type) {
            let of_type = self.plan.types.entry(object_type.into());
            let of_type = of_type.or_insert_with(|| TypePlan { kind, relations: HashMap::default() });
            of_type.relations.insert(relation.into(), slot);
        }
        slot
    }

    fn op(&mut self, whole: SlotId, rewrite: &Rewrite) -> Op {
        match rewrite {
            Rewrite::Intersection(parts) => {
                Op::All(parts.iter().map(|part| self.part(whole, part)).collect())
            }
            Rewrite::Exclusion(base, subtracted) => {
                Op::Except(self.part(whole, base), self.part(whole, subtracted))
            }
            _ => {
                let mut steps = self.steps(whole, rewrite);
                steps.sort_by_key(|step| !matches!(step, Step::Member { .. }));
                Op::Any(steps)
            }
        }
    }

    fn part(&mut self, whole: SlotId, rewrite: &Rewrite) -> SlotId {
        match self.op(whole, rewrite) {
            Op::Any(steps) if let [Step::Same(slot)] = *steps.as_slice() => slot,
            op => self.plan.add_part(whole, op),
        }
    }

    fn steps(&mut self, whole: SlotId, rewrite: &Rewrite) -> Vec<Step> {
        match rewrite {
            Rewrite::Direct => self.shapes(Some(whole)).filter_map(|shape| self.direct(shape)).collect(),
            Rewrite::Computed(name) => self.sibling(whole, &name.text).map(Step::Same).into_iter().collect(),
            Rewrite::From { relation, parent } => {
                let parents = self.shapes(self.sibling(whole, &parent.text));
                parents.filter_map(|shape| self.hop(shape, &relation.text)).collect()
            }
            Rewrite::Union(parts) => parts.iter().flat_map(|part| self.steps(whole, part)).collect(),
            Rewrite::Intersection(_) | Rewrite::Exclusion(..) => vec![Step::Same(self.part(whole, rewrite))],
        }
    }

    fn shapes(&self, relation: Option<SlotId>) -> impl Iterator<Item = ShapeId> {
        relation.and_then(|slot| self.admitted.get(&slot)).into_iter().flatten().copied()
    }

    fn sibling(&self, of: SlotId, relation: &str) -> Option<SlotId> {
        Some(self.plan.relation(&self.plan.slot(of)?.object_type, relation)?.1)
    }

    fn direct(&self, id: ShapeId) -> Option<Step> {
        let shape = self.vocabulary.shape(id)?;
        let kind = self.vocabulary.kind(&shape.subject_type)?;
        match &shape.form {
            SubjectForm::Userset(relation) => self.hop(id, relation),
            form => Some(Step::Member { shape: id, kind, wildcard: *form == SubjectForm::Wildcard }),
        }
    }

    /// `None` when the type at the other end lacks the relation.
    fn hop(&self, shape: ShapeId, relation: &str) -> Option<Step> {
        let (_, to) = self.plan.relation(&self.vocabulary.shape(shape)?.subject_type, relation)?;
        Some(Step::Hop { shape, to })
    }
}
