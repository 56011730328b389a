//! The one token of an approved request.

use std::time::Duration;

use serde_json::{Value, json};

use super::ledger::not_active;
use super::{Issued, is_request};
use crate::action::asker::no_such;
use crate::action::step::{Step, Transition, Which};
use crate::caller::{Scope, forbidden};
use crate::oauth::{AccessToken, Claims};
use crate::{Action, Caller, Code, Error, JitStatus, KeyUse, Kind, Millis, PdpDecision, Result};

const REQUEST_ID: &str = "jit_request_id";

impl Caller {
    /// Asks the rules once more, and gives the token of an approved request. It is given only once.
    ///
    /// The token is for resource servers, and opens none of sayso's own routes.
    pub async fn permission_token(&self, request_id: &str) -> Result<AccessToken> {
        self.acting_agent()?;
        // Making the first key is a change, which a step that is holding changes off would wait for forever.
        self.keys_for(KeyUse::Tokens).await?;
        self.step(Which::Action(request_id), &Issue).await.map_err(no_such("request"))
    }

    /// False for a JIT token whose task has ended, or whose request the rules would no longer let through.
    pub(crate) async fn upholds_permission(&self, claims: &Claims) -> Result<bool> {
        let Some(request_id) = claims.more.get(REQUEST_ID).and_then(Value::as_str) else { return Ok(true) };
        match self.begin(Which::Action(request_id), Scope::Evaluate).await {
            Ok(step) => Ok(step.token().is_some() && step.decision(&step.ruling().await?).is_allow()),
            Err(error) if error.code() == Code::UnknownAction => Ok(false),
            Err(error) => Err(error),
        }
    }
}

struct Issue;

impl Transition for Issue {
    type Output = AccessToken;
    const SCOPE: Scope = Scope::Request;
    const GUARDS: bool = true;
    const KINDS: fn(Kind) -> bool = is_request;

    async fn run(&self, step: &mut Step<'_>) -> Result<AccessToken> {
        step.check_actor()?;
        step.caller.admit(&step.state, Scope::Evaluate)?;
        let (jit, resource_type) = (step.jit()?, &step.action.request.resource.kind);
        let reaches = jit.beyond_scope || step.caller.has_scope_for(resource_type, &jit.actions);
        if !reaches || !step.caller.shares_delegation(&step.action.actor) {
            return Err(forbidden("the request was made with another delegation, or with a wider scope"));
        }
        if step.token().is_some() {
            return Err(Error::new(Code::TokenAlreadyIssued, "the request's one token has been issued"));
        }
        step.check_approved().await?;
        step.check_binding()?;
        // It is handed over only if this step commits, which of racing steps one does.
        let token = step.sign().await?;
        let Claims { jti, sayso, .. } = &token.claims;
        let expires_at = token.claims.expires_at();
        step.jit_progress().token = Some(Issued { expires_at, needs: sayso.needs.clone() });
        step.record("jit.token_issued", json!({"tokenId": jti, "expiresAt": expires_at}));
        Ok(token)
    }
}

impl Step<'_> {
    async fn sign(&self) -> Result<AccessToken> {
        let (jit, Action { action_id, actor, request, .. }) = (self.jit()?, &self.action);
        let mut draft = self.caller.draft("jit")?;
        let ends = self.progress.votes.iter().map(|vote| vote.until).chain([request.expires_at]);
        draft.until = ends.flatten().fold(draft.until, Millis::min);
        draft.lifetime = Duration::from_secs(self.granted_ttl()?.into());
        let slugs = jit.actions.iter().map(|action| format!("{}.{action}", request.resource.kind).parse());
        // To a resource server that reads only `scope`, one resource must not pass for its whole type.
        let slugs = slugs.filter(|_| request.resource.id.is_empty());
        draft.scopes = Some(slugs.collect::<Result<_, _>>()?);
        let claims = [
            ("jit", true.into()),
            (REQUEST_ID, json!(action_id)),
            ("agent_id", json!(actor.agent_id)),
            ("task_id", json!(jit.task_id)),
            ("parent_task_id", json!(jit.task.ancestors.last())),
            ("on_behalf_of", json!(actor.user_id)),
            ("authorization_details", json!([request.input])),
        ];
        let claims = claims.into_iter().filter(|(_, value): &(_, Value)| !value.is_null());
        draft.more = claims.map(|(name, value)| (name.to_owned(), value)).collect();
        let sub = format!("agent:{}:task:{}", actor.agent_id, jit.task_id);
        let locations = self.action.input().get("locations").and_then(Value::as_array).into_iter().flatten();
        self.caller.sign_for_others(draft, sub, locations.filter_map(Value::as_str).collect()).await
    }

    async fn check_approved(&mut self) -> Result<()> {
        self.refresh().await?;
        let state = self.jit_state()?;
        let why = state.message.unwrap_or_default();
        let task_ended = self.progress.decision.as_ref().and_then(|last| last.reason())
            == Some(&*Code::TaskNotActive.to_string());
        let by_policy = state.deny_reason == Some(Code::DeniedByPolicy.to_string());
        match state.status {
            JitStatus::Approved => Ok(()),
            JitStatus::Denied if by_policy && state.risk.pdp_decision != PdpDecision::Deny => {
                Err(Error::new(Code::DeniedByPolicy, format!("a policy now denies the request: {why}")))
            }
            JitStatus::Expired
                if task_ended || self.progress.cancelled || self.check_task_time().is_err() =>
            {
                Err(not_active("the request's task is no longer active"))
            }
            _ => Err(Error::new(Code::RequestNotApproved, format!("the request is not approved: {why}"))),
        }
    }
}
