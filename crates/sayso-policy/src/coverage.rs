//! Questions by a permission's name, as Ask, permission checks and just-in-time requests put them.
//!
//! Each is answered by the decision table, with two additions: an agent's capability counts as a
//! grant, and deny and approval policies are tried wherever the name can be split.

use itertools::Itertools;

use crate::delegated::each_of;
use crate::model::ConditionContext;
use crate::permissions::{GRANTEE, PERMISSION};
use crate::slug::is_definite;
use crate::{
    Answer, Applied, Capability, Decision, Denial, Effect, Grant, Outcome, Page, Policy, Problem, Request,
    Slug, Snapshot, Subject, canonical,
};

/// What the rules say of one permission.
#[derive(Clone, Debug, Default, PartialEq)]
#[must_use]
pub struct Coverage<'a> {
    /// Why it is denied, whatever grants it and whoever approves.
    pub denial: Option<Denial<'a>>,
    /// The agent's capability that covers it.
    pub capability: Option<&'a Capability>,
    /// What grants it in the decision table. Never set beside a denial.
    pub grant: Option<Grant<'a>>,
    /// The approval policies that apply, whether or not anything grants it.
    pub approvals: Vec<Applied<'a>>,
}

impl Coverage<'_> {
    /// Whether a capability or the decision table grants it.
    pub fn is_granted(&self) -> bool {
        self.capability.is_some() || self.grant.is_some()
    }

    /// Which of the three it comes to. An approval only narrows, so what nothing grants is a deny.
    pub fn outcome(&self) -> Outcome {
        match (self.denial.is_none() && self.is_granted(), self.approvals.is_empty()) {
            (false, _) => Outcome::Deny,
            (true, false) => Outcome::Ask,
            (true, true) => Outcome::Allow,
        }
    }
}

impl<'a> From<Decision<'a>> for Coverage<'a> {
    fn from(decision: Decision<'a>) -> Self {
        match decision {
            Decision::Allow(grant) => Self { grant: Some(grant), ..Self::default() },
            Decision::Ask(grant, approvals) => Self { grant: Some(grant), approvals, ..Self::default() },
            Decision::Deny(Denial::NotGranted(_)) => Self::default(),
            Decision::Deny(denial) => Self { denial: Some(denial), ..Self::default() },
        }
    }
}

impl Slug {
    /// A permission that is asked about, and so has no wildcard.
    pub fn requested(text: &str) -> Result<Self, Problem> {
        let slug: Self = text.parse()?;
        match is_definite(slug.as_str()) {
            true => Ok(slug),
            false => Err(Problem::new(format!("`{text}` is a pattern, and a request names one action"))),
        }
    }
}

impl<'a> Request<'a> {
    /// A request for a permission: its last segment is the action, and the rest the resource's type.
    /// A name of one segment is a type, which only policies for every action match.
    pub fn for_permission(subject: Subject<'a>, permission: &'a Slug, resource_id: &'a str) -> Self {
        let name = permission.as_str();
        let (resource_type, action) = name.rsplit_once('.').unwrap_or((name, ""));
        Self { type_alone: action.is_empty(), ..Self::new(subject, action, resource_type, resource_id) }
    }

    /// The canonical `<type>.<action>`.
    pub fn permission(&self) -> String {
        let resource_type = canonical(self.resource_type);
        if self.type_alone {
            resource_type.into()
        } else {
            format!("{resource_type}.{}", canonical(self.action))
        }
    }
}

impl Snapshot {
    /// What the rules say of the permission `<type>.<action>` for the request's subject.
    /// The chain is as [`Snapshot::decide_delegated`] takes it: only its first member's capabilities and
    /// grants count.
    pub fn cover(&self, request: &Request<'_>, chain: &[Subject<'_>]) -> Coverage<'_> {
        let denied = |denial| Coverage { denial: Some(denial), ..Coverage::default() };
        let Some(authority) = each_of(chain, request).next() else { return denied(Denial::UnknownSubject) };
        let (mut coverage, name) = (Coverage::default(), request.permission());
        match self.decide(&authority) {
            Decision::Allow(grant) | Decision::Ask(grant, _) => coverage.grant = Some(grant),
            Decision::Deny(Denial::NotGranted(_)) => {}
            Decision::Deny(denial) => return denied(denial),
        }
        let elsewhere = name.match_indices('.').filter_map(|(at, _)| {
            let (resource_type, action) = (name.get(..at)?, name.get(at + 1..)?);
            let split = Request { resource_type, action, ..*request };
            (resource_type != canonical(request.resource_type)).then_some(split)
        });
        for split in [*request].into_iter().chain(elsewhere) {
            for member in each_of(chain, &split) {
                match self.decide_with(&member, |_| Answer::Yes) {
                    Decision::Allow(_) => {}
                    Decision::Deny(denial) => return denied(denial),
                    Decision::Ask(_, mut asks) => {
                        let known = &mut coverage.approvals;
                        asks.retain(|ask| known.iter().all(|known| known.policy.name != ask.policy.name));
                        known.append(&mut asks);
                    }
                }
            }
        }
        if let Subject::Agent(id) = authority.subject {
            coverage.capability = self.agent(id).and_then(|agent| agent.capability(&name));
        }
        coverage
    }

    /// As [`Snapshot::decide_delegated`], with allow policies for the only grants. Beside the
    /// decision come all the allow policies that are true, by priority.
    pub fn decide_by_policies(
        &self,
        request: &Request<'_>,
        chain: &[Subject<'_>],
    ) -> (Decision<'_>, Vec<&Policy>) {
        let decision = self.decide_delegated(request, chain);
        let Some(request) = each_of(chain, request).next().filter(|_| decision.outcome() != Outcome::Deny)
        else {
            return (decision, Vec::new());
        };
        let attributes = self.attributes(&request);
        let (resource_type, action) = (&*attributes.resource_type, &*attributes.action);
        let allows = self.index.applicable(resource_type, action).applying(Effect::Allow, &attributes);
        let allows = allows.into_iter().filter(|_| is_definite(resource_type) && is_definite(action));
        let allows: Vec<_> = allows.map(|allow| allow.policy).collect();
        (if allows.is_empty() { Decision::Deny(Denial::NotGranted(None)) } else { decision }, allows)
    }

    /// The permissions, wildcards included, that a subject in good standing holds by name, each with
    /// the role that gives it or the `permission` object. An agent's capabilities are not among them.
    pub fn held_permissions(&self, subject: Subject<'_>, now: i64) -> Vec<(Slug, Grant<'_>)> {
        let Ok(known) = self.known(subject) else { return Vec::new() };
        let user = self.user(subject.id()).filter(|_| subject.kind() == Subject::USER);
        let by_role = user.into_iter().flat_map(|user| &user.roles).flat_map(|role| {
            self.role(role).unwrap_or_default().iter().map(|slug| (slug.clone(), Grant::Role(role)))
        });
        let context = ConditionContext::Clock(Some(now));
        let mut by_tuple = Vec::new();
        if let Some(mut held) = self.graph.holdings(known.asker, PERMISSION, GRANTEE, context) {
            let ids = held.candidates(Page::ALL).dedup().filter(|id| held.answer(id) == Answer::Yes);
            by_tuple.extend(ids.filter_map(|id| Some((id.parse::<Slug>().ok()?, Grant::Permission(id)))));
        }
        by_tuple.sort_by(|(one, _), (other, _)| one.cmp(other));
        by_role.chain(by_tuple).collect()
    }

    /// Whether anything but its capabilities can bear on an agent: a tuple that names one, or an
    /// active policy.
    pub fn has_rules_for_agents(&self) -> bool {
        self.graph.names_agents() || self.policies().any(|policy| policy.active)
    }
}
