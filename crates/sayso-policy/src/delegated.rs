//! Decisions and limits for an agent that acts on another's authority.

use crate::attributes::Attributes;
use crate::decide::applying;
use crate::{Answer, Decision, Denial, Effect, Limit, Request, Snapshot, Subject, canonical};

impl Snapshot {
    /// Decides a request that is made through a chain of delegation: first the user or agent whose
    /// authority it is, then each agent that it was passed to. The request's own subject is ignored.
    ///
    /// Only the first must be granted the action. The other lines of the table apply to all.
    pub fn decide_delegated(&self, request: &Request<'_>, chain: &[Subject<'_>]) -> Decision<'_> {
        let mut requests = each_of(chain, request);
        let Some(authority) = requests.next() else { return Decision::Deny(Denial::UnknownSubject) };
        requests.fold(self.decide(&authority), |so_far, request| {
            match (so_far, self.decide_with(&request, |_| Answer::Yes)) {
                (deny @ Decision::Deny(_), _) | (_, deny @ Decision::Deny(_)) => deny,
                (so_far, Decision::Allow(_)) => so_far,
                (Decision::Allow(grant), Decision::Ask(_, asks)) => Decision::Ask(grant, asks),
                (Decision::Ask(grant, mut asks), Decision::Ask(_, mut more)) => {
                    more.retain(|ask| asks.iter().all(|known| known.policy.name != ask.policy.name));
                    asks.append(&mut more);
                    Decision::Ask(grant, asks)
                }
            }
        })
    }

    /// Each limit that applies to the request, with the member of the chain that it applies through.
    pub fn limits_on<'c>(&self, request: &Request<'_>, chain: &[Subject<'c>]) -> Vec<(&Limit, Subject<'c>)> {
        let (resource_type, action) = (&*canonical(request.resource_type), &*canonical(request.action));
        let (rules, mut found) = (self.limit_index.applicable(resource_type, action), Vec::new());
        for (request, &member) in each_of(chain, request).zip(chain) {
            let subject = self.known(member).ok().and_then(|known| known.record);
            let attributes = Attributes { snapshot: self, request: &request, subject, resource_type, action };
            let limits = applying(&rules, Effect::Deny, &attributes)
                .filter_map(|(_, rule)| self.limits.get(&rule.policy.name));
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
    chain.iter().map(move |&subject| Request { subject, for_a_user, ..*request })
}
