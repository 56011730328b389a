//! Making a request, and reading where it stands.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::details::Details;
use super::is_request;
use super::ledger::{not_active, requests_key};
use super::risk::{Factors, USUAL_REQUESTS};
use crate::action::asker::no_such;
use crate::action::step::{Step, Transition, Which};
use crate::caller::Scope;
use crate::evaluate::POLICY_DENIED;
use crate::{
    Action, ActionRequest, Caller, Code, Decision, Error, JitPurpose, Kind, Millis, Purpose, Result, Risk,
    Status, limits,
};

/// What an agent asks for within a task.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct JitRequest {
    /// One of the agent's own tasks.
    pub task_id: String,
    /// One RFC 9396 object with a `type`, `actions` and perhaps an `identifier`, or a list of just that.
    /// Policies read it as `input`.
    #[serde(default)]
    pub authorization_details: Value,
    /// For a reviewer to read.
    pub justification: Option<String>,
    /// Seconds that the token should last: 600 by default, and lowered to 900.
    pub requested_ttl: Option<i64>,
}

/// Where a request stands, as its agent may know it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct JitState {
    /// `jit_` and a random UUID.
    pub request_id: String,
    /// Its task's id.
    pub task_id: String,
    /// In one word.
    pub status: JitStatus,
    /// What it scored when it was made.
    pub risk: Risk,
    /// If it is approved, how many seconds its token lasts at most.
    pub granted_ttl: Option<u32>,
    /// While it is pending, when it stops waiting.
    pub waits_until: Option<Millis>,
    /// Its task's user must agree to it.
    pub needs_consent: bool,
    /// If it is denied: `denied_by_policy`, `denied_by_reviewer`, or the reason of its decision.
    pub deny_reason: Option<String>,
    /// Why it is not approved. It may be a policy's `message`.
    pub message: Option<String>,
    /// What a reviewer wrote for the agent.
    pub agent_message: Option<String>,
    /// Reviewers wrote something for one another.
    pub has_notes: bool,
}

/// Where a request stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum JitStatus {
    /// It waits for a person.
    Pending,
    /// Its token can be fetched, or has been and is live.
    Approved,
    /// A policy or a person said no.
    Denied,
    /// Its wait, its approval, its token or its task is over.
    Expired,
}

/// Checks a number of seconds that an agent or a reviewer gave.
pub(super) fn ttl(name: &str, seconds: i64) -> Result<u32> {
    let fitting = u32::try_from(seconds.min(limits::LONGEST_JIT_TTL.into())).ok().filter(|ttl| *ttl > 0);
    fitting.ok_or_else(|| Error::invalid(format!("`{name}` is a number of seconds, from 1")))
}

pub(super) fn check_length(name: &str, text: Option<&str>) -> Result<()> {
    match text.is_some_and(|text| text.len() > limits::TEXT_BYTES) {
        true => Err(Error::invalid(format!("`{name}` is longer than {} bytes", limits::TEXT_BYTES))),
        false => Ok(()),
    }
}

impl Caller {
    /// Asks for a permission within a task. For the task's agent. A denial is a result, and is stored.
    pub async fn request_permission(&self, asked: JitRequest) -> Result<JitState> {
        self.acting_agent()?;
        let JitRequest { task_id, authorization_details, justification, requested_ttl } = asked;
        let Details { resource_type, actions, identifier, whole } = Details::parse(authorization_details)?;
        let ttl = ttl("requested_ttl", requested_ttl.unwrap_or(limits::JIT_TTL.into()))?;
        check_length("justification", justification.as_deref())?;

        let task = self.own_task(&task_id).await?;
        let end = task.action.request.expires_at.unwrap_or(task.now);
        let left = u32::try_from((end - task.now) / 1000).ok().filter(|seconds| *seconds > 0);
        let ttl = ttl.min(left.ok_or_else(|| not_active("the task has expired"))?);
        self.count_call(&task.state).await?;

        let request = ActionRequest::new(&actions.join(","), &resource_type, &identifier);
        let (risk, beyond_scope) = (Risk::default(), !self.has_scope_for(&resource_type, &actions));
        let jit = JitPurpose {
            task_id,
            task: task.task()?.clone(),
            actions,
            justification,
            ttl,
            risk,
            beyond_scope,
        };
        let actor = self.actor_within(task.action.actor, &jit.task)?;
        let request = request.input(whole.into()).expires_at(end);
        let record = Action::for_purpose(Purpose::Jit(jit), actor, request, task.now)?;
        self.step(Which::Requested(&record), &Submit).await
    }

    /// Where one of the calling agent's requests stands.
    pub async fn permission_status(&self, request_id: &str) -> Result<JitState> {
        self.step(Which::Action(request_id), &Poll).await.map_err(no_such("request"))
    }
}

impl Step<'_> {
    pub(super) fn granted_ttl(&self) -> Result<u32> {
        let asked = self.jit()?.ttl;
        Ok(self.progress.jit.as_ref().and_then(|jit| jit.ttl).map_or(asked, |given| given.min(asked)))
    }

    pub(super) fn jit_state(&self) -> Result<JitState> {
        let (jit, progress) = (self.jit()?, &self.progress);
        let reason = progress.decision.as_ref().and_then(Decision::reason).unwrap_or_default();
        // A denial is for good, and outlasts its task.
        let is_denied =
            progress.decision.as_ref().is_some_and(|last| !last.is_allow() && !last.is_requestable())
                && !progress.cancelled
                && reason != Code::TaskNotActive.to_string();
        let (status, deny_reason) = match self.status() {
            Status::Pending => (JitStatus::Pending, None),
            Status::Ready => (JitStatus::Approved, None),
            Status::Rejected => (JitStatus::Denied, Some("denied_by_reviewer".into())),
            _ if !is_denied => (JitStatus::Expired, None),
            _ if reason == POLICY_DENIED => (JitStatus::Denied, Some(Code::DeniedByPolicy.to_string())),
            _ => (JitStatus::Denied, Some(reason.into())),
        };
        let why = progress.decision.as_ref().and_then(Decision::message).map(Into::into);
        Ok(JitState {
            request_id: self.action.action_id.clone(),
            task_id: jit.task_id.clone(),
            status,
            risk: jit.risk,
            granted_ttl: Some(self.granted_ttl()?).filter(|_| status == JitStatus::Approved),
            waits_until: self.waits_until(),
            needs_consent: jit.task.needs_consent,
            deny_reason,
            message: match status {
                JitStatus::Expired => self.lapse().map(|lapse| lapse.to_string()).or(why),
                _ => why,
            },
            agent_message: progress.jit.as_ref().and_then(|jit| jit.agent_message.clone()),
            has_notes: !progress.notes.is_empty(),
        })
    }
}

struct Submit;

impl Transition for Submit {
    type Output = JitState;
    const SCOPE: Scope = Scope::Request;
    const KINDS: fn(Kind) -> bool = is_request;

    async fn run(&self, step: &mut Step<'_>) -> Result<JitState> {
        step.caller.admit(&step.state, Scope::Evaluate)?;
        let mut jit = step.jit()?.clone();
        let ledger = step.task_ledger(&jit.task_id, &jit.task).await?;
        ledger.check()?;
        let (snapshot, resource) = (&step.state.snapshot, &step.action.request.resource);
        let finding = step.consult(&jit);
        jit.risk = Factors {
            resource_type: &resource.kind,
            actions: &jit.actions,
            names_one_resource: !resource.id.is_empty() && !resource.id.contains('*'),
            ttl: jit.ttl,
            earlier_denials: ledger.denials,
            earlier_requests: ledger.requests,
            sensitive_types: &snapshot.settings().jit.sensitive_types,
            pdp_consulted: snapshot.has_rules_for_agents(),
            pdp_decision: finding.pdp_decision(),
        }
        .risk();
        let decision = step.decision(&step.rule_by(&jit, finding));
        let asked =
            json!({"type": resource.kind, "identifier": resource.id, "actions": jit.actions, "ttl": jit.ttl});

        // Past the usual number there is nothing more to count, and requests that race past it are scored again.
        if ledger.requests < USUAL_REQUESTS {
            step.count(requests_key(&jit.task_id), Some(USUAL_REQUESTS));
        }
        // The score is part of what a reviewer is shown, and so of what is bound.
        step.action.purpose = Some(Box::new(Purpose::Jit(jit)));
        step.progress.binding_digest = step.action.binding_digest()?;
        step.record("jit.permission_requested", asked);
        step.adopt(decision);
        let state = step.jit_state()?;
        match state.status {
            JitStatus::Approved => step.record("jit.permission_approved", json!({"automatic": true})),
            JitStatus::Denied => {
                step.record("jit.permission_denied", json!({"deny_reason": state.deny_reason}));
                step.count_denial(ledger)?;
            }
            JitStatus::Pending | JitStatus::Expired => {}
        }
        Ok(state)
    }
}

struct Poll;

impl Transition for Poll {
    type Output = JitState;
    const SCOPE: Scope = Scope::Read;
    const KINDS: fn(Kind) -> bool = is_request;

    async fn run(&self, step: &mut Step<'_>) -> Result<JitState> {
        step.check_actor()?;
        step.refresh().await?;
        step.jit_state()
    }
}
