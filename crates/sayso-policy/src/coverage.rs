//! Questions by a permission's name, as Ask, permission checks and just-in-time requests put them.
//!
//! Each is answered by the decision table, with two additions: an agent's capability counts as a
//! grant, and deny and approval policies are tried wherever the name can be split.

use crate::delegated::each_of;
use crate::slug::is_definite;
use crate::{
    Answer, Applied, Capability, Decision, Denial, Grant, Outcome, Problem, Request, Slug, Snapshot, Subject,
    canonical,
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
    pub fn cover(&self, request: &Request<'_>) -> Coverage<'_> {
        self.cover_delegated(request, &[request.subject])
    }

    /// As [`Snapshot::cover`], through a chain as [`Snapshot::decide_delegated`] takes it: only its
    /// first member's capabilities and grants count.
    pub fn cover_delegated(&self, request: &Request<'_>, chain: &[Subject<'_>]) -> Coverage<'_> {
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

    /// Whether anything but its capabilities can bear on an agent: a tuple that names one, or an
    /// active policy.
    pub fn has_rules_for_agents(&self) -> bool {
        self.graph.names_agents() || self.policies().any(|policy| policy.active)
    }
}
