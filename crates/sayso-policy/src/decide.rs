//! The decision table. Every door of sayso comes through here.

use crate::attributes::Attributes;
use crate::facts::Record;
use crate::graph::{Asker, Kind};
use crate::model::ConditionContext;
use crate::permissions::{GRANTEE, PERMISSION};
use crate::policy::{Applicable, unmet};
use crate::slug::is_definite;
use crate::{
    Answer, Decision, Denial, Effect, Grant, Request, Snapshot, Status, Subject, SubjectRef, User, canonical,
};

/// A subject that may act at all.
#[derive(Clone, Copy)]
pub(crate) struct Known<'a> {
    pub(crate) asker: Asker,
    pub(crate) record: Option<&'a Record>,
}

impl Snapshot {
    /// Decides a request. The first line that applies wins:
    ///
    /// 1. The subject is unknown, suspended or killed: deny.
    /// 2. A deny policy is true or unknown: deny.
    /// 3. No relation, permission or allow policy grants it, or an obligation would go undone: deny.
    /// 4. An approval policy is true or unknown: ask.
    /// 5. Allow.
    ///
    /// A call of a tool with a mapping must pass for the tool, and for all that the mapping requires.
    pub fn decide(&self, request: &Request<'_>) -> Decision<'_> {
        self.decide_with(request, self.relation(request))
    }

    /// How the relation is checked, once the subject is known. The resource is looked up at once, so
    /// that the waits for its memory and for the subject's overlap.
    #[inline]
    pub(crate) fn relation(&self, request: &Request<'_>) -> impl FnOnce(Asker) -> Answer {
        let target = self.graph.target(request.resource_type, request.resource_id, request.action);
        move |asker| {
            // An agent that was passed another's authority needs no grant of its own.
            if request.chain.first().is_some_and(|authority| *authority != request.subject) {
                return Answer::Yes;
            }
            target.map_or(Answer::No, |target| self.graph.check(target, asker, request.condition_context()))
        }
    }

    /// With the relation answered by `relation`: a search knows many answers at once.
    #[inline]
    pub(crate) fn decide_with(
        &self,
        request: &Request<'_>,
        relation: impl FnOnce(Asker) -> Answer,
    ) -> Decision<'_> {
        match self.map_tool(request) {
            None => self.table(request, relation),
            Some(mapped) => self.decide_mapped(request, mapped, relation),
        }
    }

    #[inline]
    pub(crate) fn table(
        &self,
        request: &Request<'_>,
        relation: impl FnOnce(Asker) -> Answer,
    ) -> Decision<'_> {
        let subject = match self.known(request.subject) {
            Ok(subject) => subject,
            Err(denial) => return Decision::Deny(denial),
        };
        let attributes = Attributes::new(self, request, subject.record);
        let rules = self.index.applicable(&attributes.resource_type, &attributes.action);

        // Of several, report one that is certain, and of those the first in rank.
        let denies = rules.applying(Effect::Deny, &attributes);
        if let Some(deny) = denies.into_iter().min_by_key(|deny| deny.unknown.is_some()) {
            return Decision::Deny(Denial::Policy(deny));
        }

        let grant = match relation(subject.asker) {
            Answer::Yes => Grant::Relation,
            answer => match (self.grant_by_name(subject, &rules, &attributes), answer) {
                (Some(grant), _) => grant,
                (None, Answer::Unknown(doubt)) => return Decision::Deny(Denial::NotGranted(Some(doubt))),
                (None, _) => return Decision::Deny(Denial::NotGranted(None)),
            },
        };

        if self.index.has_obligations
            && let Some(unmet) = unmet(&rules, &attributes)
        {
            return Decision::Deny(Denial::Obligation(unmet));
        }

        let asks = rules.applying(Effect::RequireApproval, &attributes);
        if asks.is_empty() { Decision::Allow(grant) } else { Decision::Ask(grant, asks) }
    }

    /// Line 1 alone: whether the subject is known and may act.
    pub fn standing(&self, subject: Subject<'_>) -> Result<(), Denial<'static>> {
        self.known(subject).map(drop)
    }

    /// Whether a subject in good standing holds a permission through a role or a `permission` tuple.
    ///
    /// Policies play no part, so that an allow of every action makes nobody an approver.
    pub fn has_permission(&self, subject: Subject<'_>, permission: &str, now: i64) -> bool {
        let name = canonical(permission);
        let subject = self.known(subject).ok().filter(|_| is_definite(&name));
        subject
            .and_then(|subject| self.permission(subject, name.split('.'), ConditionContext::Clock(Some(now))))
            .is_some()
    }

    /// Whether a user who is not suspended is `set`, or is in it.
    pub fn includes_user(&self, set: &SubjectRef, user: &str, now: i64) -> bool {
        match (set, self.known(Subject::User(user))) {
            (SubjectRef::Object(one), Ok(_) | Err(Denial::UnknownSubject)) => {
                (one.kind(), one.id()) == (Subject::USER, user)
            }
            (SubjectRef::Wildcard(kind), Ok(_)) => kind == Subject::USER,
            (SubjectRef::Userset(object, relation), Ok(known)) => self.holds(
                known.asker,
                object.kind(),
                object.id(),
                relation,
                ConditionContext::Clock(Some(now)),
            ),
            (_, Err(_)) => false,
        }
    }

    #[inline]
    pub(crate) fn known(&self, subject: Subject<'_>) -> Result<Known<'_>, Denial<'static>> {
        let kind = match subject {
            Subject::User(_) => Kind::USER,
            Subject::Agent(id) if self.kill_switch(id).is_some() => return Err(Denial::Killed),
            Subject::Agent(_) => Kind::AGENT,
        };
        let found = self.graph.find(kind, subject.id());
        let record = found.and_then(|(_, node)| node.record.as_deref());
        match (subject, record) {
            (_, Some(record)) if record.status() != Status::Active => Err(Denial::Suspended),
            (Subject::Agent(_), None) => Err(Denial::UnknownSubject),
            (Subject::User(id), None) if found.is_none() && id != User::ADMIN => Err(Denial::UnknownSubject),
            _ => Ok(Known { asker: self.graph.asker(kind, found.map(|(number, _)| number)), record }),
        }
    }

    /// The grants that go by the canonical type and action: a permission, or an allow policy.
    #[inline]
    fn grant_by_name<'a>(
        &'a self,
        subject: Known<'a>,
        rules: &Applicable<'a>,
        attributes: &Attributes<'_>,
    ) -> Option<Grant<'a>> {
        let Attributes { resource_type, action, request, .. } = attributes;
        let segments = resource_type.split('.').chain(action.split('.').filter(|_| !request.type_alone));
        let grant = self.permission(subject, segments, request.condition_context());
        let grant = grant.or_else(|| rules.first_allow(attributes).map(Grant::Policy));
        grant.filter(|_| is_definite(resource_type) && (is_definite(action) || request.type_alone))
    }

    #[inline]
    pub(crate) fn permission<'a, 's>(
        &'a self,
        subject: Known<'a>,
        segments: impl Iterator<Item = &'s str> + Clone,
        context: ConditionContext<'_>,
    ) -> Option<Grant<'a>> {
        if let Some(Record::User(user)) = subject.record {
            let covers = |role: &&String| {
                self.roles
                    .get(*role)
                    .is_some_and(|held| held.iter().any(|slug| slug.covers_segments(segments.clone())))
            };
            if let Some(role) = user.roles.iter().find(covers) {
                return Some(Grant::Role(role));
            }
        }
        if self.permissions.is_empty() {
            return None;
        }
        let mut held = |id| self.holds(subject.asker, PERMISSION, id, GRANTEE, context);
        self.permissions.find(segments, &mut held).map(Grant::Permission)
    }

    pub(crate) fn holds(
        &self,
        asker: Asker,
        object_type: &str,
        id: &str,
        relation: &str,
        context: ConditionContext<'_>,
    ) -> bool {
        let target = self.graph.target(object_type, id, relation);
        target.is_some_and(|target| self.graph.check(target, asker, context) == Answer::Yes)
    }
}
