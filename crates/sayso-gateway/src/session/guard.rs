//! A request that is an action: it reaches the server only under a lease.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use sayso::{ActionRequest, ActionState, Status, mcp};
use serde_json::json;
use tokio::time::Instant;

use super::catalog::Tool;
use super::describe::{ROUNDS, STATE, describe};
use super::outcome::Running;
use super::refusal::Refusal;
use super::spelling::misspelt;
use super::{Answer, Event, Request, Session};
use crate::headers::Mirror;
use crate::message::{CALL, Message, PROGRESS, RpcError};
use crate::{Agent, Fault, limits, lock};

const REPORT_EVERY: Duration = Duration::from_secs(2);

impl Session {
    pub(super) async fn guarded(&self, agent: &Agent, request: &mut Request) -> Answer {
        let (as_result, is_modern) = (request.takes_tool_error(), request.is_modern);
        let outcome = match self.admit(agent, request).await {
            Ok(running) => self.run(running, request).await,
            Err(refusal) => Err(refusal),
        };
        outcome.or_else(|refusal| refusal.answer(as_result, is_modern))
    }

    async fn admit(&self, agent: &Agent, request: &mut Request) -> Result<Running, Refusal> {
        let is_later_round = request.message.params.has(STATE);
        let left_out: &[_] = if is_later_round { &ROUNDS } else { &[] };
        let mut action = describe(&self.gateway.server, &request.message, left_out)?;
        let tool = match request.message.method.as_str() {
            CALL => self.name_definition(agent, request, &mut action).await?,
            _ => None,
        };
        let definition = tool.as_ref().map(|tool| Arc::clone(&tool.definition));
        if is_later_round {
            return self.next_round(agent, request, definition).await;
        }
        if !self.unfinished.has_room() {
            return Err(Refusal::busy(format!("{} earlier calls are unfinished", limits::IN_FLIGHT)));
        }
        action.delegation_id.clone_from(&agent.delegation);
        let was_open = tool.as_ref().filter(|tool| tool.is_open.load(Ordering::Relaxed));
        let mut state = self.lease(agent, request, &action).await?;
        // An admin may have had its definition forgotten since, so that the next one seen is pinned.
        if let Some(tool) = was_open.filter(|_| state.decision.reason() == Some(mcp::WITHHELD))
            && self.review(agent, std::slice::from_ref(tool)).await? == [mcp::Standing::Open]
        {
            state = self.lease(agent, request, &action).await?;
        }
        match (&state.lease, state.decision.reason()) {
            (Some(lease), _) => {
                Ok(Running { agent: agent.clone(), lease: lease.lease_id.clone(), definition })
            }
            (None, Some(mcp::WITHHELD)) if tool.is_none() => Err(RpcError::params("Unknown tool").into()),
            (None, Some(mcp::MAPPING_ERROR))
                if lock(&self.settings).is_some_and(|settings| settings.coaz) =>
            {
                Err(RpcError::params(state.decision.message().unwrap_or_default()).into())
            }
            (None, _) => Err(Refusal::of(&state, &agent.url)),
        }
    }

    /// Binds a call to its tool's definition. Gives the tool, if the server has it.
    async fn name_definition(
        &self,
        agent: &Agent,
        request: &mut Request,
        action: &mut ActionRequest,
    ) -> Result<Option<Arc<Tool>>, Refusal> {
        let name: String = request.message.params.get("name").unwrap_or_default();
        let tool =
            self.tool(&name, request).await.map_err(|failure| Refusal::unsent(&self.failed(&failure)))?;
        let digest = tool.as_ref().map_or("", |tool| tool.definition.digest());
        action.resource.properties =
            Some([(mcp::DEFINITION_DIGEST.into(), digest.into())].into_iter().collect());
        let Some(tool) = tool else { return Ok(None) };
        if !tool.is_open.load(Ordering::Relaxed) {
            self.review(agent, std::slice::from_ref(&tool)).await?;
        }
        if let Some(property) =
            action.input.as_ref().and_then(|input| misspelt(input, tool.definition.schema()))
        {
            let cause = match tool.is_open.load(Ordering::Relaxed) {
                true => format!("an argument differs from `{property}` only in case"),
                false => "an argument's name is in the wrong case".into(),
            };
            return Err(RpcError::params(cause).into());
        }
        if request.is_modern {
            let mirror = Mirror::of_arguments(&request.message, tool.definition.schema());
            // A client that was not shown the tool cannot know its headers, and is owed the denial.
            let given = request.origin.headers.as_ref().filter(|_| tool.is_open.load(Ordering::Relaxed));
            given.map_or(Ok(()), |given| mirror.check(given))?;
            mirror.write(&mut request.headers);
        }
        Ok(Some(tool))
    }

    pub(super) fn executor(&self) -> String {
        format!("mcp-gateway/{}", self.gateway.server)
    }

    async fn ask(
        &self,
        agent: &Agent,
        request: &Request,
        action: &ActionRequest,
        idempotency_key: Option<String>,
    ) -> Result<ActionState, Refusal> {
        if request.unwanted.is_cancelled() || request.cancelled.is_cancelled() {
            return Err(Fault::Unavailable("the client gave up".into()).into());
        }
        let whole = ActionRequest { idempotency_key, ..action.clone() };
        Ok(agent.authority.call(whole, &self.executor()).await?)
    }

    /// Asks for a lease, and holds the request for a while if it needs approval first.
    async fn lease(
        &self,
        agent: &Agent,
        request: &mut Request,
        action: &ActionRequest,
    ) -> Result<ActionState, Refusal> {
        let mut state = self.ask(agent, request, action, None).await?;
        let set = lock(&self.settings).map(|settings| Duration::from_millis(settings.hold_ms));
        let until = Instant::now() + self.gateway.hold.or(set).unwrap_or(sayso::limits::HOLD);
        while state.status == Status::Pending && Instant::now() < until {
            request.emit(Event::Stream).await;
            if request.progress_token.is_some() {
                let link = Refusal::link(&agent.url, state.id());
                let report = json!({
                    "progressToken": request.progress_token,
                    "progress": request.reported,
                    "message": format!("Waiting for approval at {link}"),
                });
                request.send(Message::new(PROGRESS, &report)).await;
                request.reported += 1;
            }
            let waited = agent
                .authority
                .wait(state.id(), REPORT_EVERY.min(until.saturating_duration_since(Instant::now())));
            let Some(now) = request.unwanted.run_until_cancelled(waited).await else { break };
            let now = now?;
            state = match now.status {
                Status::Pending => now,
                // With its key, so that a call which another caller has just run is not asked for anew.
                _ => self.ask(agent, request, action, now.action.request.idempotency_key).await?,
            };
        }
        // A pending action may show a lease that was never consumed.
        state.lease.take_if(|_| state.status == Status::Pending);
        Ok(state)
    }
}
