//! Pure relationship questions: the model and the tuples, with no roles or policies.

use std::fmt;

use itertools::Itertools;

use crate::model::ConditionContext;
use crate::{
    Answer, Doubt, Expansion, ObjectRef, Page, Paged, Problem, Request, Snapshot, SubjectRef, json, mcp,
};

/// Asks a snapshot about relations. See [`Snapshot::relations`].
#[derive(Clone, Copy, Debug)]
pub struct Relations<'a> {
    pub(crate) snapshot: &'a Snapshot,
    pub(crate) context: ConditionContext<'a>,
}

/// Who holds a relation.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Holders {
    /// Every subject of the type holds it, but for those in `except`.
    pub everyone: bool,
    /// Holders that tuples name.
    pub subjects: Vec<SubjectRef>,
    /// The exceptions to `everyone`. They are paged together with `subjects`.
    pub except: Vec<SubjectRef>,
    /// Where the next page starts. `None` on the last page.
    pub next: Option<String>,
}

/// Why a relationship question has no answer.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Unanswered {
    /// It names a type or relation that the model lacks.
    Invalid(Problem),
    /// A condition or a limit leaves it open. A listing fails rather than leave something out.
    Unknown(Doubt),
}

impl fmt::Display for Unanswered {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Invalid(problem) => problem.fmt(f),
            Self::Unknown(doubt) => doubt.fmt(f),
        }
    }
}

impl std::error::Error for Unanswered {}

impl From<Problem> for Unanswered {
    fn from(problem: Problem) -> Self {
        Self::Invalid(problem)
    }
}

impl Answer {
    /// Yes or no. A paradox is a no, since no context could settle it; any other doubt is an error.
    pub fn settled(self) -> Result<bool, Unanswered> {
        match self {
            Self::Yes => Ok(true),
            Self::No | Self::Unknown(Doubt::Paradox) => Ok(false),
            Self::Unknown(doubt) => Err(Unanswered::Unknown(doubt)),
        }
    }
}

impl Snapshot {
    /// For pure relationship questions. `context` gives conditions the parameters that tuples leave open.
    pub fn relations<'a>(&'a self, context: Option<&'a json::Object>) -> Relations<'a> {
        Relations { snapshot: self, context: ConditionContext::Given(context) }
    }

    /// The ids of the groups that a request's subject is a member of; `None` if any is in doubt.
    pub(crate) fn groups(&self, request: &Request<'_>) -> Option<Vec<String>> {
        let subject = ObjectRef::new(request.subject.kind(), request.subject.id()).ok()?.into();
        let asker = self.graph.asker_of(&subject, None);
        let Some(mut holdings) = self.graph.holdings(asker, "group", "member", request.condition_context())
        else {
            return Some(Vec::new());
        };
        // Unlike a listing, this takes a paradox as a doubt: a deny may depend on the group.
        let groups = Page::ALL.fill(holdings.candidates(Page::ALL), |id| match holdings.answer(id) {
            Answer::Unknown(doubt) => Err(doubt),
            answer => Ok((answer == Answer::Yes).then(|| id.into())),
        });
        Some(groups.ok()?.items)
    }
}

impl Relations<'_> {
    /// Whether `subject` holds `relation` on `object`.
    ///
    /// A wildcard asks about someone whom no tuple names. A userset holds wherever the walk reaches
    /// that same userset; its members are not looked at.
    pub fn check(&self, subject: &SubjectRef, relation: &str, object: &ObjectRef) -> Result<Answer, Problem> {
        self.check_names(subject, relation, object.kind())?;
        let graph = &self.snapshot.graph;
        Ok(match graph.target(object.kind(), object.id(), relation) {
            _ if self.is_implied(subject, relation, object) => Answer::Yes,
            Some(target) => {
                graph.check(target, graph.asker_of(subject, Some((object.kind(), object.id()))), self.context)
            }
            None => Answer::No,
        })
    }

    /// The objects of a type on which `subject` holds `relation`, in the order of their ids.
    pub fn objects(
        &self,
        subject: &SubjectRef,
        relation: &str,
        object_type: &str,
        page: Page<'_>,
    ) -> Result<Paged<ObjectRef>, Unanswered> {
        self.check_names(subject, relation, object_type)?;
        let graph = &self.snapshot.graph;
        let mut holdings = graph.holdings(graph.asker_of(subject, None), object_type, relation, self.context);
        // A userset's own object may be named by no tuple, and so be no candidate.
        let own = subject
            .object()
            .filter(|own| own.kind() == object_type && matches!(subject, SubjectRef::Userset(..)));
        let candidates = holdings.as_ref().map(|all| all.candidates(page)).into_iter().flatten();
        page.fill(candidates.merge(page.order(own.iter().map(|own| own.id()).collect())), |id| {
            let answer = match own.filter(|own| own.id() == id) {
                Some(own) => self.check(subject, relation, own)?,
                None => holdings.as_mut().map_or(Answer::No, |all| all.answer(id)),
            };
            Ok(answer.settled()?.then(|| ObjectRef { kind: object_type.into(), id: id.into() }))
        })
    }

    /// The subjects of a type that hold `relation` on `object`, in the order of their ids. With a
    /// `subject_relation`, the usersets of that type and relation.
    ///
    /// As in OpenFGA, it fails if a userset or parent on the way hangs on a condition that cannot be
    /// evaluated, even when its members hold the relation by another way.
    pub fn subjects(
        &self,
        object: &ObjectRef,
        relation: &str,
        subject_type: &str,
        subject_relation: Option<&str>,
        page: Page<'_>,
    ) -> Result<Holders, Unanswered> {
        let (graph, model) = (&self.snapshot.graph, self.snapshot.model());
        model.check_names(object.kind(), Some(relation))?;
        model.check_names(subject_type, subject_relation)?;
        let target = graph.target(object.kind(), object.id(), relation);
        let mut holders =
            target.and_then(|target| graph.holders(target, subject_type, subject_relation, self.context));
        if let Some(doubt) = holders.as_ref().and_then(|all| all.doubtful_hop()) {
            return Err(Unanswered::Unknown(doubt));
        }
        let everyone = holders.as_mut().map_or(Answer::No, |all| all.everyone()).settled()?;
        // The usersets that hold without any tuple may be on objects that the graph does not know.
        let own = match subject_relation {
            Some(_) if subject_type == object.kind() => Some(object.id()),
            Some(_) if subject_type == mcp::SERVER => graph.inherits_from(object, relation),
            _ => None,
        };
        let candidates = holders.as_ref().map(|all| all.candidates(page)).into_iter().flatten();
        let page = page.fill(candidates.merge(page.order(own.into_iter().collect())), |id| {
            let named = ObjectRef { kind: subject_type.into(), id: id.into() };
            let subject = match subject_relation {
                Some(relation) => SubjectRef::Userset(named, relation.into()),
                None => named.into(),
            };
            let answer = match holders.as_mut().filter(|_| own != Some(id)) {
                Some(holders) => holders.answer(id),
                None => self.check(&subject, relation, object)?,
            };
            let holds = answer.settled()?;
            Ok::<_, Unanswered>((holds || everyone).then_some((subject, holds)))
        })?;
        let mut holders = Holders { everyone, next: page.next, ..Holders::default() };
        for (subject, holds) in page.items {
            if holds { &mut holders.subjects } else { &mut holders.except }.push(subject);
        }
        Ok(holders)
    }

    /// One level of a relation's definition on `object`. The tree is whole on every page, and its
    /// leaves' subjects are paged; the second value is where the next page starts.
    pub fn expand(
        &self,
        object: &ObjectRef,
        relation: &str,
        page: Page<'_>,
    ) -> Result<(Expansion, Option<String>), Problem> {
        self.snapshot.model().check_names(object.kind(), Some(relation))?;
        let mut tree = self.snapshot.graph.expand(object, relation);
        let (mut leaves, mut pending) = (Vec::new(), vec![&mut tree]);
        while let Some(node) = pending.pop() {
            leaves.push(&mut node.subjects);
            pending.extend(node.children.iter_mut().rev());
        }
        let start = page
            .after
            .split_once(' ')
            .and_then(|(leaf, subject)| Some((leaf.parse::<usize>().ok()?, subject)));
        let (mut room, mut last, mut more) = (page.limit, page.after.to_owned(), false);
        for (leaf, subjects) in leaves.into_iter().enumerate() {
            subjects.retain(|subject| Some((leaf, subject.as_str())) > start);
            more |= subjects.len() > room;
            subjects.truncate(room);
            room -= subjects.len();
            last = subjects.last().map_or(last, |subject| format!("{leaf} {subject}"));
        }
        Ok((tree, more.then_some(last)))
    }

    /// Whether `subject` is the userset asked about, or the server's `invoke` that a tool inherits.
    fn is_implied(&self, subject: &SubjectRef, relation: &str, object: &ObjectRef) -> bool {
        let SubjectRef::Userset(of, named) = subject else { return false };
        let is_server = || {
            of.kind() == mcp::SERVER && self.snapshot.graph.inherits_from(object, relation) == Some(of.id())
        };
        named == relation && (of == object || is_server())
    }

    pub(crate) fn check_names(
        &self,
        subject: &SubjectRef,
        relation: &str,
        object_type: &str,
    ) -> Result<(), Problem> {
        let model = self.snapshot.model();
        model.check_names(object_type, Some(relation))?;
        match subject {
            SubjectRef::Userset(_, relation) => model.check_names(subject.kind(), Some(relation)),
            SubjectRef::Object(_) | SubjectRef::Wildcard(_) => model.check_names(subject.kind(), None),
        }
    }
}
