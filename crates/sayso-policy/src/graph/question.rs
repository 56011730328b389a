//! A question in a graph's numbers: who asks, and about what.

use super::plan::{SlotId, Vertex};
use super::solve::Solver;
use super::{Graph, Kind, NodeId};
use crate::model::ConditionContext;
use crate::{Answer, ObjectRef, SubjectRef, mcp};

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

    /// The node that a [`Step::Member`](super::plan::Step::Member) would have to name.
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
