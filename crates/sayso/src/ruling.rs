//! The seam for what decides actions: the built-in rules, a closure, or anything else.

use async_trait::async_trait;
use sayso_policy::{
    Applied, Connection, Decision, Denial, ObjectRef, Request, Snapshot, Subject, SubjectRef,
};

use crate::check::action_properties;
use crate::evaluate::{DEFAULT_DENY, NOT_GRANTED, OBLIGATION_UNSUPPORTED, POLICY_DENIED, UNDONE, describe};
use crate::mcp::MAPPING_ERROR;
use crate::{Action, Approval, BoxError, Code, Millis};

/// Decides actions. It is asked at the request, at each vote, at the lease and at the consume.
///
/// Any `Fn(&Question) -> Ruling` is one.
#[async_trait]
pub trait Policy: Send + Sync + 'static {
    /// An error refuses the operation, and changes nothing.
    async fn decide(&self, question: &Question<'_>) -> Result<Ruling, BoxError>;

    /// Whether it allows nothing that [`Rules`] would deny. Only then can a gateway hide the tools
    /// that an agent could never call.
    fn stays_within_rules(&self) -> bool {
        false
    }
}

/// What a [`Policy`] is asked about.
#[derive(Debug)]
#[non_exhaustive]
pub struct Question<'a> {
    /// The action, with its input.
    pub action: &'a Action,
    /// Its approval, if it has a live one. A policy may ignore this and go on asking: sayso allows
    /// the action once the people asked for have approved.
    pub approval: Option<&'a Approval>,
    /// The time.
    pub now: Millis,
    /// What a server saw of the request that created the action.
    pub connection: Option<Connection<'a>>,
    /// Whose authority it is, and then each agent that it was passed to. With no grant, just the agent.
    pub chain: &'a [Subject<'a>],
    /// The organization's rules.
    pub snapshot: &'a Snapshot,
}

impl Question<'_> {
    /// Gives `use_request` the action as the built-in rules read it.
    pub(crate) fn as_request<T>(&self, use_request: impl FnOnce(&Request<'_>) -> T) -> T {
        let (agent, asked) = (Subject::Agent(&self.action.actor.agent_id), &self.action.request);
        let properties = action_properties(Some(&asked.effects), asked.spend.as_ref());
        let mut request =
            Request::new(agent, &asked.action, &asked.resource.kind, &asked.resource.id).at(self.now);
        request.action_properties = Some(&properties);
        request.input = asked.input.as_deref();
        request.context = asked.context.as_ref();
        request.connection = self.connection;
        request.from_subject = true;
        use_request(&request)
    }
}

/// A [`Policy`]'s answer.
#[derive(Clone, Debug)]
#[must_use]
pub struct Ruling {
    pub(crate) kind: RulingKind,
    pub(crate) expires_at: Option<Millis>,
    /// Which rules decided. For admins and the audit log.
    pub(crate) rules: Vec<String>,
    /// What a remote server said, if it decided.
    pub(crate) answer: Option<Box<crate::remote::Answer>>,
}

#[derive(Clone, Debug)]
pub(crate) enum RulingKind {
    Allow,
    /// INVARIANT: not empty.
    Ask(Vec<Requirement>),
    Deny {
        reason: String,
        message: Option<String>,
    },
}

/// People who must approve an action.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Requirement {
    /// Told to the agent and to the approvers.
    pub title: String,
    /// Users and usersets. With none, holders of the permission `actions.approve`. An admin always counts.
    pub approvers: Vec<SubjectRef>,
    /// How many different people it takes.
    pub quorum: u32,
    /// The built-in policy that asks.
    pub(crate) policy: Option<String>,
    /// Only the record's own user can meet it: `approvers` is not read, and no admin counts.
    pub(crate) is_consent: bool,
}

impl Requirement {
    /// One approval, from any of the users with these ids.
    pub fn new<'a>(title: &str, users: impl IntoIterator<Item = &'a str>) -> Self {
        // An id that no user could have stands for nobody, and must not leave the list empty.
        let user =
            |id| ObjectRef::new(Subject::USER, id).map_or(SubjectRef::Wildcard("nobody".into()), Into::into);
        Self {
            title: title.into(),
            approvers: users.into_iter().map(user).collect(),
            quorum: 1,
            policy: None,
            is_consent: false,
        }
    }

    /// Takes this many different people.
    #[must_use]
    pub fn quorum(self, quorum: u32) -> Self {
        Self { quorum, ..self }
    }
}

impl Ruling {
    /// The action may run.
    pub fn allow() -> Self {
        Self::new(RulingKind::Allow)
    }

    /// The action may not run, whoever approves. `reason` is a short code such as `too_large`.
    pub fn deny(reason: &str) -> Self {
        Self::new(RulingKind::Deny { reason: reason.into(), message: None })
    }

    /// The action may run once one of the users with these ids approves it.
    pub fn ask<'a>(title: &str, users: impl IntoIterator<Item = &'a str>) -> Self {
        Self::ask_all([Requirement::new(title, users)])
    }

    /// The action may run once every requirement is met. With none, it is denied.
    pub fn ask_all(requirements: impl IntoIterator<Item = Requirement>) -> Self {
        let all: Vec<_> = requirements.into_iter().collect();
        if all.is_empty() { Self::deny(DEFAULT_DENY) } else { Self::new(RulingKind::Ask(all)) }
    }

    /// No lease issued on this ruling outlasts this time.
    pub fn until(self, expires_at: Millis) -> Self {
        Self { expires_at: Some(expires_at), ..self }
    }

    fn new(kind: RulingKind) -> Self {
        Self { kind, expires_at: None, rules: Vec::new(), answer: None }
    }

    pub(crate) fn refusal(reason: impl ToString, message: Option<&str>) -> Self {
        Self::new(RulingKind::Deny { reason: reason.to_string(), message: message.map(Into::into) })
    }

    pub(crate) fn suspended() -> Self {
        Self::refusal(
            Code::AgentDisabled,
            Some("the agent, or someone whose authority it uses, is suspended"),
        )
    }
}

#[async_trait]
impl<F: Fn(&Question<'_>) -> Ruling + Send + Sync + 'static> Policy for F {
    async fn decide(&self, question: &Question<'_>) -> Result<Ruling, BoxError> {
        Ok(self(question))
    }
}

/// Denies every action.
pub fn deny_all(_: &Question<'_>) -> Ruling {
    Ruling::deny(DEFAULT_DENY)
}

/// Allows every action, with no check at all. Actions still run at most once and leave receipts.
pub fn dangerously_allow_all(_: &Question<'_>) -> Ruling {
    Ruling::allow()
}

/// The organization's own rules: its policy file and its tuples.
#[derive(Clone, Copy, Debug)]
pub struct Rules;

impl Rules {
    /// The rules' answer, for a policy that builds on it.
    pub fn rule(question: &Question<'_>) -> Ruling {
        Ruling::of(question.as_request(|request| question.snapshot.decide_delegated(request, question.chain)))
    }
}

impl Ruling {
    pub(crate) fn of(decision: Decision<'_>) -> Self {
        match decision {
            Decision::Allow(_) => Self::allow(),
            Decision::Ask(_, asks) => Self::of_approvals(&asks, None),
            Decision::Deny(denial) => Self::of_denial(denial),
        }
    }

    /// Asks those whom each policy names, and for `more` beside.
    pub(crate) fn of_approvals(asks: &[Applied<'_>], more: impl IntoIterator<Item = Requirement>) -> Self {
        Self {
            rules: asks.iter().map(describe).collect(),
            ..Self::ask_all(asks.iter().map(requirement).chain(more))
        }
    }

    pub(crate) fn of_denial(denial: Denial<'_>) -> Self {
        match denial {
            Denial::Policy(deny) => Self {
                rules: vec![describe(&deny)],
                ..Self::refusal(POLICY_DENIED, deny.policy.message.as_deref())
            },
            Denial::Obligation(unmet) => {
                Self { rules: vec![describe(&unmet)], ..Self::refusal(OBLIGATION_UNSUPPORTED, Some(UNDONE)) }
            }
            Denial::Suspended | Denial::Killed => Self::suspended(),
            Denial::UnknownSubject => Self::refusal(
                DEFAULT_DENY,
                Some("the agent, or someone whose authority it uses, is not registered"),
            ),
            Denial::Unmappable(cause) => Self::refusal(MAPPING_ERROR, Some(&cause)),
            Denial::AlsoNeeds(action, kind) => Self::refusal(
                DEFAULT_DENY,
                Some(&format!(
                    "the call also needs `{action}` on the `{kind}` that it names, and nothing grants that"
                )),
            ),
            Denial::NotGranted(doubt) => Self {
                rules: doubt.iter().map(ToString::to_string).collect(),
                ..Self::refusal(DEFAULT_DENY, Some(NOT_GRANTED))
            },
        }
    }
}

fn requirement(Applied { policy, .. }: &Applied<'_>) -> Requirement {
    Requirement {
        title: policy.message.clone().unwrap_or_else(|| "A person must approve this action.".into()),
        approvers: policy.approvers.as_deref().unwrap_or_default().into(),
        quorum: policy.quorum.unwrap_or(1),
        policy: Some(policy.name.clone()),
        is_consent: false,
    }
}

#[async_trait]
impl Policy for Rules {
    async fn decide(&self, question: &Question<'_>) -> Result<Ruling, BoxError> {
        Ok(Self::rule(question))
    }

    fn stays_within_rules(&self) -> bool {
        true
    }
}
