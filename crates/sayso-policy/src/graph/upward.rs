//! The tuples that name a subject, and those that name what it is in.

use std::collections::VecDeque;

use foldhash::HashSet;

use super::{Edge, Graph, ShapeId};
use crate::model::SubjectForm;
use crate::{Snapshot, Subject, Tuple};

impl Snapshot {
    /// Up to `limit` tuples that name a subject, its type's wildcard, or a userset of an object that
    /// those lead to, nearest first. They show where access may come from; only a decision says that it does.
    pub fn tuples_above(&self, subject: Subject<'_>, limit: usize) -> Vec<Tuple> {
        self.graph.above(subject, limit)
    }
}

impl Graph {
    fn above(&self, subject: Subject<'_>, limit: usize) -> Vec<Tuple> {
        let starts =
            [subject.id(), ""].into_iter().filter_map(|id| self.nodes.find(self.kind(subject.kind())?, id));
        let mut queue: VecDeque<_> = starts.map(|(number, _)| (number, true)).collect();
        let (mut seen, mut found) = (HashSet::default(), Vec::new());
        while let Some((number, is_start)) = queue.pop_front() {
            let counts = |edge: &Edge| {
                let form = self.vocabulary.shape(edge.shape()).map(|shape| &shape.form);
                edge.shape() != ShapeId::NAMED_SERVER
                    && (is_start || matches!(form, Some(SubjectForm::Userset(_))))
            };
            let edges = self.nodes.get(number).into_iter().flat_map(|node| node.up.iter());
            for edge in edges.filter(counts).take(limit.saturating_sub(found.len())) {
                found.extend(self.tuple(edge.node(), Edge::new(edge.shape(), number)));
                queue.extend(seen.insert(edge.node()).then_some((edge.node(), false)));
            }
        }
        found
    }
}
