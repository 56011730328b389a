//! Decisions and limits for an agent that acts on another's authority.

use crate::{Decision, Denial, Effect, Limit, Request, Snapshot, Subject};

impl Snapshot {
    /// Decides a request that is made through a chain of delegation: first the user or agent whose
    /// authority it is, then each agent that it was passed to. The request's own subject is ignored.
    ///
    /// Only the first must be granted the action. The other lines of the table apply to all.
    pub fn decide_delegated(&self, request: &Request<'_>, chain: &[Subject<'_>]) -> Decision<'_> {
        let mut requests = each_of(chain, request);
        let Some(authority) = requests.next() else { return Decision::Deny(Denial::UnknownSubject) };
        requests.fold(self.decide(&authority), |so_far, request| so_far.and(self.decide(&request)))
    }

    /// Each limit that applies to the request, with the member of the chain that it applies through.
    ///
    /// A limit on what a tool's mapping requires applies to the call too, so a pair may be repeated.
    pub fn limits_on<'c>(&self, request: &Request<'_>, chain: &[Subject<'c>]) -> Vec<(&Limit, Subject<'c>)> {
        match self.map_tool(&Request { chain, ..*request }) {
            Some(Ok(mapped)) => mapped.with_requests(request, |call, further| {
                [call].into_iter().chain(further).flat_map(|one| self.limits_on_one(one, chain)).collect()
            }),
            _ => self.limits_on_one(request, chain),
        }
    }

    fn limits_on_one<'c>(&self, request: &Request<'_>, chain: &[Subject<'c>]) -> Vec<(&Limit, Subject<'c>)> {
        let mut found = Vec::new();
        for (request, &member) in each_of(chain, request).zip(chain) {
            let attributes = self.attributes(&request);
            let rules = self.limit_index.applicable(&attributes.resource_type, &attributes.action);
            let applying = rules.applying(Effect::Deny, &attributes);
            let limits = applying.iter().filter_map(|rule| self.limits.get(&rule.policy.name));
            found.extend(limits.map(|(limit, _)| (&**limit, member)));
        }
        found
    }
}

pub(crate) fn each_of<'a>(
    chain: &'a [Subject<'a>],
    request: &'a Request<'a>,
) -> impl Iterator<Item = Request<'a>> {
    let for_a_user = matches!(chain.first(), Some(Subject::User(_)));
    chain.iter().map(move |&subject| Request { subject, for_a_user, chain, ..*request })
}
