//! Asking the policy about an action, and weighing its votes.

use sayso_policy::{Denial, Subject};
use serde::Serialize;

use super::step::Step;
use super::{Decision, DecisionKind, DecisionMetadata, Kind, Prerequisite, Purpose, Status, Vote};
use crate::clock::after;
use crate::delegation::Chain;
use crate::evaluate::{APPROVAL_REQUIRED, DEFAULT_DENY, EvaluationId};
use crate::ruling::RulingKind;
use crate::{Code, Error, Millis, Question, Requirement, Result, Ruling};

/// The permission of those who approve when a policy names no approvers.
const APPROVE: &str = "actions.approve";
/// Its holders may then approve JIT requests too.
const REVIEW: &str = "jit.approve";

/// The `reason` of a deny because those who approved no longer count.
pub(super) const APPROVAL_INSUFFICIENT: &str = "approval_insufficient";

impl Step<'_> {
    /// The policy's present ruling. It is not asked about an action that can no longer run.
    pub(super) async fn ruling(&self) -> Result<Ruling> {
        if let Some(rejection) = &self.progress.rejection {
            return Ok(Ruling::refusal(Code::Rejected, Some(&rejection.reason)));
        }
        match self.lapse() {
            Some(lapse) => Ok(Ruling::refusal(lapse.code(), Some(&lapse.to_string()))),
            None => self.ask_policy().await,
        }
    }

    /// The ruling on a record that is not an action. A deny of one is final.
    async fn rule_on(&self, purpose: &Purpose) -> Result<Ruling> {
        let last = self.progress.decision.as_ref().map(|last| &last.kind);
        if let Some(DecisionKind::Deny { requestable: false, reason, message, .. }) = last {
            return Ok(Ruling::refusal(reason, message.as_deref()));
        }
        Ok(match purpose {
            Purpose::Push(_) => self.push_ruling(),
            Purpose::Jit(jit) => self.jit_ruling(jit).await?,
            Purpose::AccessRequest(access) => self.access_ruling(access)?,
            Purpose::Task(_) => Ruling::deny(DEFAULT_DENY),
        })
    }

    pub(super) fn consent(&self) -> Requirement {
        Requirement {
            is_consent: true,
            ..Requirement::new("The user whom the agent acts for must agree.", [])
        }
    }

    pub(super) async fn ask_policy(&self) -> Result<Ruling> {
        if let Some(purpose) = &self.action.purpose {
            return Box::pin(self.rule_on(purpose)).await;
        }
        // Grants, kills, suspensions and limits hold whatever the policy is.
        let chain = match self.authority().and_then(|chain| self.budgets(&chain).map(|_| chain)) {
            Ok(chain) => chain,
            Err(refusal) => return Ok(Ruling::refusal(refusal.code(), Some(&refusal.to_string()))),
        };
        let members = chain.members_for(&self.action);
        if members.iter().any(|&member| self.state.snapshot.standing(member) == Err(Denial::Suspended)) {
            return Ok(Ruling::suspended());
        }
        let ruling = self.caller.node.policy.decide(&self.question(&members)).await;
        let ruling = ruling.map_err(|cause| Error::unavailable("the policy could not be asked", cause))?;
        Ok(match ruling.kind {
            RulingKind::Deny { .. } => ruling,
            RulingKind::Allow | RulingKind::Ask(_) => self.tool_refusal().unwrap_or(ruling),
        })
    }

    pub(super) fn question<'q>(&'q self, chain: &'q [Subject<'q>]) -> Question<'q> {
        let connection = self.progress.peer.as_ref().map(|peer| peer.connection());
        let approval = self.progress.approval.as_ref().filter(|approval| approval.approved_until > self.now);
        Question {
            action: &self.action,
            approval,
            now: self.now,
            connection,
            chain,
            snapshot: &self.state.snapshot,
        }
    }

    /// The chain that the action is under, if that allows it now and nobody in it is killed.
    pub(super) fn authority(&self) -> Result<Chain> {
        self.state.authority_for(&self.action, self.now)
    }

    /// The chain that the action is under, live or not.
    pub(super) fn lineage(&self) -> Result<Chain> {
        self.state.lineage_of(&self.action.actor)
    }

    /// Whether the caller is the action's agent, or another agent in its chain.
    pub(super) fn is_party(&self) -> bool {
        let own = self.caller.subject();
        self.is_actor()
            || matches!(own, Subject::Agent(_))
                && self.lineage().is_ok_and(|chain| chain.members().contains(&own))
    }

    /// Whether this user's vote counts towards a requirement, as things are now.
    pub(super) fn is_eligible(&self, user: &str, requirement: &Requirement) -> bool {
        let snapshot = &self.state.snapshot;
        if self.is_for_oneself(user) {
            return false;
        }
        if requirement.is_consent {
            return self.action.actor.user_id.as_deref() == Some(user)
                && snapshot.standing(Subject::User(user)).is_ok();
        }
        let holds = |permission| snapshot.has_permission(Subject::User(user), permission, self.now);
        let named = match requirement.approvers.as_slice() {
            [] => holds(APPROVE) || self.action.kind() == Kind::Jit && holds(REVIEW),
            sets => sets.iter().any(|set| snapshot.includes_user(set, user, self.now)),
        };
        named || snapshot.is_admin(user) && snapshot.standing(Subject::User(user)).is_ok()
    }

    /// The votes that have not run out.
    pub(super) fn live_votes(&self) -> impl Iterator<Item = &Vote> {
        self.progress.votes.iter().filter(|vote| vote.until.is_none_or(|until| until > self.now))
    }

    /// Whether the ruling asks for approval, and every one of its requirements has its quorum.
    pub(super) fn has_quorum(&self, ruling: &Ruling) -> bool {
        matches!(&ruling.kind, RulingKind::Ask(all) if all.iter().all(|one| self.is_met(one)))
    }

    fn is_met(&self, requirement: &Requirement) -> bool {
        let counted = self.live_votes().filter(|vote| self.is_eligible(&vote.by, requirement));
        counted.count() >= requirement.quorum.max(1) as usize
    }

    /// A policy that allows because it sees the approval no longer says whom it had asked.
    fn voters_still_count(&self) -> bool {
        self.progress.met.iter().all(|(approvers, quorum)| {
            self.is_met(&Requirement {
                approvers: approvers.clone(),
                quorum: *quorum,
                ..Requirement::new("", [])
            })
        })
    }

    /// What a ruling means for this action, given its verdict.
    pub(super) fn decision(&self, ruling: &Ruling) -> Decision {
        let deny = |reason: &str, message: Option<&str>| DecisionKind::Deny {
            reason: reason.into(),
            message: message.map(Into::into),
            requestable: false,
            prerequisites: Vec::new(),
        };
        let insufficient =
            || deny(APPROVAL_INSUFFICIENT, Some("those who approved no longer satisfy the policy"));
        let kind = match &ruling.kind {
            RulingKind::Deny { reason, message } => deny(reason, message.as_deref()),
            _ if ruling.expires_at.is_some_and(|expiry| expiry <= self.now) => deny("decision_expired", None),
            RulingKind::Allow if self.voters_still_count() => DecisionKind::Allow,
            RulingKind::Ask(_) if self.progress.approval.is_some() && self.has_quorum(ruling) => {
                DecisionKind::Allow
            }
            RulingKind::Allow => insufficient(),
            RulingKind::Ask(_) if self.progress.approval.is_some() => insufficient(),
            RulingKind::Ask(all) => DecisionKind::Deny {
                reason: APPROVAL_REQUIRED.into(),
                message: all.first().map(|first| first.title.clone()),
                requestable: true,
                prerequisites: (1..).zip(all).map(prerequisite).collect(),
            },
        };
        let metadata = (!ruling.rules.is_empty())
            .then(|| DecisionMetadata { rules: ruling.rules.clone(), context: None });
        let decision_id = EvaluationId::new().to_string();
        let mut decision =
            Decision { kind, decision_id, evaluated_at: self.now, expires_at: ruling.expires_at, metadata };
        ruling.answer.iter().for_each(|answer| answer.annotate(&mut decision));
        decision
    }

    pub(super) fn differs(&self, decision: &Decision) -> bool {
        self.progress.decision.as_ref().is_none_or(|last| last.kind != decision.kind)
    }

    /// Makes a decision the action's latest, and audits it. One that says the same as the last
    /// needs no write to the action, so repeats do not race one another.
    pub(super) fn adopt(&mut self, decision: Decision) {
        // Messages and titles are left out: a policy or a person may well quote the input in them.
        #[derive(Serialize)]
        #[serde(rename_all = "camelCase")]
        struct Decided<'a> {
            decision_id: &'a str,
            kind: &'a str,
            #[serde(skip_serializing_if = "Option::is_none")]
            reason: Option<&'a str>,
            requestable: bool,
            #[serde(skip_serializing_if = "Option::is_none")]
            expires_at: Option<Millis>,
            #[serde(skip_serializing_if = "Option::is_none")]
            metadata: Option<&'a DecisionMetadata>,
        }
        let decided = Decided {
            decision_id: &decision.decision_id,
            kind: if decision.is_allow() { "allow" } else { "deny" },
            reason: decision.reason(),
            requestable: decision.is_requestable(),
            expires_at: decision.expires_at,
            metadata: decision.metadata.as_ref().filter(|metadata| metadata.context.is_none()),
        };
        self.record("action.decided", decided);
        self.changed |= self.differs(&decision);
        if decision.is_requestable() {
            self.progress.waits_until.get_or_insert(after(self.now, self.action.kind().wait()));
        }
        self.progress.decision = Some(decision);
    }

    /// Asks the policy again about a record that is pending or ready, so that its status is the present one.
    pub(super) async fn refresh(&mut self) -> Result<()> {
        if matches!(self.status(), Status::Pending | Status::Ready) {
            let decision = self.decision(&self.ruling().await?);
            if self.differs(&decision) {
                self.adopt(decision);
            }
        }
        Ok(())
    }

    /// Asks the policy, and adopts the decision. Gives whether it is an allow.
    pub(super) async fn decide(&mut self) -> Result<bool> {
        let decision = self.decision(&self.ruling().await?);
        let allowed = decision.is_allow();
        self.adopt(decision);
        Ok(allowed)
    }
}

fn prerequisite((number, requirement): (u32, &Requirement)) -> Prerequisite {
    Prerequisite {
        kind: if requirement.is_consent { "consent" } else { "approval" }.into(),
        prerequisite_id: format!("approval-{number}"),
        title: requirement.title.clone(),
        quorum: requirement.quorum,
        description: None,
        metadata: None,
    }
}
