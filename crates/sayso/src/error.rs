//! Why an operation was refused. A deny is a decision, and is not one of these.

use std::borrow::Cow;
use std::fmt;
use std::time::Duration;

use sayso_policy::{Doubt, Problem, Unanswered};
use serde::{Deserialize, Serialize};

use crate::store::StoreError;
use crate::{ActionState, Headroom};

/// The result of an operation.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A refusal: a stable code for programs, and one line for people.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    code: Code,
    message: Cow<'static, str>,
    state: Option<Box<ActionState>>,
    headroom: Option<Box<Headroom>>,
    retry_after: Option<Duration>,
    missing_scope: Option<Box<MissingScope>>,
    #[source]
    source: Option<Box<dyn std::error::Error + Send + Sync>>,
}

/// The scope that a token lacks, and those that it has.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MissingScope {
    /// In canonical form.
    pub required: String,
    /// Empty for a token that is not narrowed.
    pub granted: Vec<sayso_policy::Slug>,
}

/// What kind of refusal it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Code {
    /// The input is malformed, or past a limit.
    InvalidRequest,
    /// The token is unknown, revoked or expired, or its subject is gone.
    InvalidToken,
    /// The client's secret or assertion is wrong, or its agent may not act.
    InvalidClient,
    /// A token that was presented for an exchange cannot be exchanged.
    InvalidGrant,
    /// None of the scope that was asked for may be had.
    InvalidScope,
    /// The token cannot be bound to that resource.
    InvalidTarget,
    /// The actor may not act for the subject.
    DelegationNotAllowed,
    /// The caller may not do this.
    #[serde(alias = "permission_denied")]
    Forbidden,
    /// It would grant a capability that the caller does not hold.
    CapabilityDenied,
    /// The calling agent is suspended.
    AgentDisabled,
    /// An agent tried to decide on its own action.
    SelfApproval,
    /// No such organization, subject or token.
    #[serde(alias = "resource_not_found")]
    NotFound,
    /// The name is taken.
    #[serde(alias = "duplicate_resource")]
    AlreadyExists,
    /// Something else still names it.
    InUse,
    /// The policy file declares it, so only the file can change it.
    OwnedByFile,
    /// The new model would not admit tuples that are stored.
    StrandedTuples,
    /// No such action, or none that the caller may read.
    UnknownAction,
    /// No such lease.
    UnknownLease,
    /// No such delegation grant.
    UnknownDelegation,
    /// The grant, or one above it, is revoked or expired.
    DelegationInactive,
    /// The grant is another agent's, or the child's issuer, user or audience is not its parent's.
    DelegationMismatch,
    /// The action's name, effects or resource are outside the grant.
    OutsideDelegation,
    /// A child grant or a handoff would allow more than what it comes from.
    Escalation,
    /// The grant has been passed on as often as it may be.
    DepthExceeded,
    /// It is meant for another server.
    AudienceMismatch,
    /// The spend does not fit what is left of a grant's ceiling.
    SpendExceeded,
    /// The action does not fit what is left of a limit.
    LimitExceeded,
    /// The agent has made all the calls that its budget allows for now.
    BudgetExceeded,
    /// The handoff's algorithm is unknown, or is not its key's.
    UnsupportedAlgorithm,
    /// The handoff is of another version.
    UnsupportedVersion,
    /// The handoff's time ran out.
    HandoffExpired,
    /// The handoff was issued in the future.
    HandoffNotYetValid,
    /// The handoff has been accepted before.
    HandoffReplayed,
    /// The signature is not that of a trusted key.
    BadSignature,
    /// The key is too short.
    WeakKey,
    /// The idempotency key was used for a different request.
    IdempotencyConflict,
    /// The policy, asked again, does not allow the action.
    Denied,
    /// A person rejected the action.
    Rejected,
    /// The action already has its verdict.
    AlreadyDecided,
    /// The action is denied outright or needs no approval.
    NotRequestable,
    /// The action's own time, or its wait for a verdict, ran out.
    ActionExpired,
    /// The approval's time ran out.
    ApprovalExpired,
    /// The lease's time ran out.
    LeaseExpired,
    /// The action has a live lease.
    LeaseOutstanding,
    /// This lease was already consumed.
    LeaseConsumed,
    /// This lease was never consumed, so nothing can have run.
    LeaseNotConsumed,
    /// The action has run, or is running.
    AlreadyExecuted,
    /// The action has a different receipt.
    AlreadyCompleted,
    /// What would run is not what was requested and approved.
    BindingMismatch,
    /// The RFC 9396 details are malformed, or name no definite type and actions.
    InvalidAuthorizationDetails,
    /// The task has ended, has expired or is suspended.
    TaskNotActive,
    /// The request no longer waits for a verdict.
    RequestNotPending,
    /// The request is pending, denied or expired.
    RequestNotApproved,
    /// The request's one token has been issued.
    TokenAlreadyIssued,
    /// A policy denies a request that had been approved.
    DeniedByPolicy,
    /// The binding token is not sayso's, or is of another evaluation.
    InvalidDenialBinding,
    /// The deny's time to be submitted ran out.
    ExpiredDenial,
    /// The idempotency key was used for a different access request.
    DuplicateRequest,
    /// No such access request, or none that the caller may read.
    UnknownTask,
    /// The access request is no longer pending.
    InvalidTaskState,
    /// The access request has passed its retention.
    TaskExpired,
    /// The clock is far behind the store's latest record.
    ClockBehind,
    /// The store or the policy failed. The caller may try again.
    Unavailable,
}

impl Code {
    /// Whether a kill, a grant or a budget stands in an action's way.
    pub(crate) fn refuses_authority(self) -> bool {
        matches!(
            self,
            Self::AgentDisabled
                | Self::DelegationInactive
                | Self::OutsideDelegation
                | Self::SpendExceeded
                | Self::LimitExceeded
        )
    }
}

impl fmt::Display for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl Error {
    /// A refusal with this code.
    pub fn new(code: Code, message: impl Into<Cow<'static, str>>) -> Self {
        Self {
            code,
            message: message.into(),
            state: None,
            headroom: None,
            retry_after: None,
            missing_scope: None,
            source: None,
        }
    }

    pub(crate) fn invalid(message: impl Into<Cow<'static, str>>) -> Self {
        Self::new(Code::InvalidRequest, message)
    }

    pub(crate) fn not_found(kind: &str) -> Self {
        Self::new(Code::NotFound, format!("no {kind} has that id"))
    }

    /// The cause is for the operator's log, and stays out of the message.
    pub(crate) fn unavailable(
        what: &'static str,
        cause: impl Into<Box<dyn std::error::Error + Send + Sync>>,
    ) -> Self {
        Self { source: Some(cause.into()), ..Self::new(Code::Unavailable, what) }
    }

    pub(crate) fn with_state(self, state: ActionState) -> Self {
        Self { state: Some(Box::new(state)), ..self }
    }

    pub(crate) fn with_headroom(self, headroom: Headroom) -> Self {
        Self { headroom: Some(Box::new(headroom)), ..self }
    }

    pub(crate) fn with_retry_after(self, wait: Duration) -> Self {
        Self { retry_after: Some(wait), ..self }
    }

    pub(crate) fn with_missing_scope(self, missing: MissingScope) -> Self {
        Self { missing_scope: Some(Box::new(missing)), ..self }
    }

    /// Set when a token's scope is what refused the operation.
    pub fn missing_scope(&self) -> Option<&MissingScope> {
        self.missing_scope.as_deref()
    }

    /// How long until a budget that refused the operation starts afresh.
    pub fn retry_after(&self) -> Option<Duration> {
        self.retry_after
    }

    /// What is left, when a limit or a ceiling refused the operation.
    pub fn headroom(&self) -> Option<&Headroom> {
        self.headroom.as_deref()
    }

    /// What kind of refusal it is.
    pub fn code(&self) -> Code {
        self.code
    }

    /// Where the action stands, when that is what refused the operation.
    pub fn state(&self) -> Option<&ActionState> {
        self.state.as_deref()
    }
}

impl From<Problem> for Error {
    fn from(problem: Problem) -> Self {
        Self::invalid(problem.to_string())
    }
}

impl From<Vec<Problem>> for Error {
    fn from(problems: Vec<Problem>) -> Self {
        Self::invalid(first_few(&problems, "\n"))
    }
}

impl From<Doubt> for Error {
    fn from(doubt: Doubt) -> Self {
        Self::invalid(doubt.to_string())
    }
}

impl From<Unanswered> for Error {
    fn from(unanswered: Unanswered) -> Self {
        Self::invalid(unanswered.to_string())
    }
}

impl From<StoreError> for Error {
    fn from(error: StoreError) -> Self {
        Self::unavailable("the store failed", error)
    }
}

impl From<tokio::task::JoinError> for Error {
    fn from(error: tokio::task::JoinError) -> Self {
        Self::unavailable("the operation was interrupted", error)
    }
}

/// The first items of a list that may be long, and a count of the rest.
pub(crate) fn first_few(items: &[impl fmt::Display], separator: &str) -> String {
    const SHOWN: usize = 20;
    let rest = items.len().checked_sub(SHOWN + 1).map(|rest| format!("and {} more", rest + 1));
    items.iter().take(SHOWN).map(ToString::to_string).chain(rest).collect::<Vec<_>>().join(separator)
}
