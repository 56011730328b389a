//! What the organization's rules make of a request. They are asked when it is made, at each vote, when
//! its token is issued, and whenever that token is introspected.

use sayso_policy::{Applied, AutoApprove, Denial, Request, Subject, canonical};

use super::Issued;
use crate::action::step::Step;
use crate::clock::after;
use crate::evaluate::APPROVAL_REQUIRED;
use crate::oauth::member;
use crate::{Actor, JitPurpose, Millis, PdpDecision, Requirement, Result, Ruling, limits};

/// What the rules say of all of a request's actions.
pub(super) struct Finding<'a> {
    denial: Option<Denial<'a>>,
    approvals: Vec<Applied<'a>>,
    /// The decision table allows every action. A capability is not enough for this.
    allowed: bool,
    /// Some action has no approval policy.
    unclaimed: bool,
    /// Such an action matches a limit, is beyond the token's scope, or needs a grant that it lacks.
    held_back: bool,
    /// It is for one of the first two of those reasons, which a user's consent does not answer.
    beyond_consent: bool,
    /// Such an action is granted neither to the agent nor to the user who is asked to consent.
    is_nobodys: bool,
}

impl Finding<'_> {
    pub(super) fn pdp_decision(&self) -> PdpDecision {
        match self.denial {
            Some(_) => PdpDecision::Deny,
            None if self.allowed => PdpDecision::Allow,
            None => PdpDecision::None,
        }
    }
}

impl Step<'_> {
    /// Whose grants count, and then all others whom deny and approval policies apply to.
    fn parties(&self) -> Vec<Subject<'_>> {
        let Actor { agent_id, user_id, delegated_token, .. } = &self.action.actor;
        let mut parties = match delegated_token {
            Some(token) => token.chain.iter().map(member).collect(),
            None => vec![Subject::Agent(agent_id)],
        };
        parties.extend(user_id.as_deref().map(Subject::User).filter(|user| !parties.contains(user)));
        parties
    }

    pub(super) fn consult(&self, jit: &JitPurpose) -> Finding<'_> {
        let (snapshot, asked, parties) = (&self.state.snapshot, &self.action.request, self.parties());
        // A pattern names no one resource, so no tuple grants it and every `resource:` match is unknown.
        let id = if asked.resource.id.contains('*') { "" } else { &asked.resource.id };
        let needs_grant = snapshot.settings().jit.auto_approve == AutoApprove::Granted;
        let mut finding = Finding {
            denial: None,
            approvals: Vec::new(),
            allowed: true,
            unclaimed: false,
            held_back: false,
            beyond_consent: false,
            is_nobodys: false,
        };
        for action in &jit.actions {
            let agent = Subject::Agent(&self.action.actor.agent_id);
            let mut request = Request::new(agent, action, &asked.resource.kind, id).at(self.now);
            request.input = asked.input.as_deref();
            request.connection = self.progress.peer.as_ref().map(|peer| peer.connection());
            request.from_subject = true;
            let coverage = snapshot.cover(&request, &parties);
            let token = self.action.actor.delegated_token.as_ref();
            let in_scope = !jit.beyond_scope
                && token.is_none_or(|token| self.state.actors_hold(&token.chain, &request.permission()));
            if coverage.approvals.is_empty() {
                finding.unclaimed = true;
                let lacks_grant = !coverage.is_granted();
                finding.beyond_consent |= !in_scope || self.is_limited(&request, &parties);
                finding.held_back |= finding.beyond_consent || needs_grant && lacks_grant;
                let user = self.action.actor.user_id.as_deref().map(Subject::User);
                let user_lacks_it = |user| {
                    let mut theirs = request;
                    theirs.subject = user;
                    !snapshot.cover(&theirs, &[user]).is_granted()
                };
                finding.is_nobodys |= jit.task.needs_consent && lacks_grant && user.is_none_or(user_lacks_it);
            }
            finding.allowed &= in_scope && coverage.grant.is_some() && coverage.approvals.is_empty();
            finding.denial = finding.denial.or(coverage.denial);
            for ask in coverage.approvals {
                if finding.approvals.iter().all(|known| known.policy.name != ask.policy.name) {
                    finding.approvals.push(ask);
                }
            }
        }
        finding
    }

    /// A token can be used any number of times, so nothing could count it against a limit.
    fn is_limited(&self, request: &Request<'_>, parties: &[Subject<'_>]) -> bool {
        let snapshot = &self.state.snapshot;
        let name = format!("{}.{}", canonical(request.resource_type), request.action);
        let mut splits = name.match_indices('.').filter_map(|(at, _)| name.get(..at).zip(name.get(at + 1..)));
        snapshot.has_limits()
            && splits.any(|(resource_type, action)| {
                let mut split = *request;
                (split.resource_type, split.action) = (resource_type, action);
                !snapshot.limits_on(&split, parties).is_empty()
            })
    }

    /// For a request whose task is active.
    pub(super) fn rule_by(&self, jit: &JitPurpose, finding: Finding<'_>) -> Ruling {
        if let Some(denial) = finding.denial {
            return Ruling::of_denial(denial);
        }
        // A policy's approvers answer for what that policy matches, and not for what else was asked with it.
        let by_risk = finding.held_back || finding.unclaimed && jit.risk.needs_review(finding.allowed);
        let has_waited = self.progress.waits_until.is_some();
        let needs_reviewer = match jit.task.needs_consent {
            // The agent chooses the user, who must not be able to give away much that is not theirs.
            true => finding.beyond_consent || finding.is_nobodys && jit.risk.needs_review(false),
            false => by_risk || has_waited && finding.approvals.is_empty(),
        };
        let reviewer = needs_reviewer.then(|| Requirement::new("A person must approve this request.", []));
        let people: Vec<_> =
            jit.task.needs_consent.then(|| self.consent()).into_iter().chain(reviewer).collect();
        match finding.approvals.as_slice() {
            [] if people.is_empty() => Ruling::allow(),
            _ if self.stored.is_some() && !has_waited => {
                Ruling::refusal(APPROVAL_REQUIRED, Some("the rules now ask for a person; request it again"))
            }
            approvals => Ruling::of_approvals(approvals, people),
        }
    }

    pub(in crate::action) async fn jit_ruling(&self, jit: &JitPurpose) -> Result<Ruling> {
        let active = self.check_task_time().and(self.task_ledger(&jit.task_id, &jit.task).await?.check());
        let mut token = self.action.actor.delegated_token.iter();
        Ok(
            match active
                .and_then(|()| token.try_for_each(|token| self.state.live_chain(token, self.now).map(drop)))
            {
                Ok(()) => self.rule_by(jit, self.consult(jit)),
                Err(over) => Ruling::refusal(over.code(), Some(&over.to_string())),
            },
        )
    }

    /// When an approved request stops counting: with its token, or when it is too late to fetch that.
    pub(in crate::action) fn jit_deadline(&self) -> Option<Millis> {
        self.jit().ok()?;
        let unreviewed = || after(self.action.created_at, limits::SHORT_WAIT);
        let to_fetch = match &self.progress.approval {
            Some(approval) => Some(approval.approved_until),
            None => self.progress.waits_until.is_none().then(unreviewed),
        };
        let ends = |token: &Issued| {
            if self.state.credentials.upholds(&token.needs) { token.expires_at } else { Millis::MIN }
        };
        self.token().map(ends).or(to_fetch)
    }
}
