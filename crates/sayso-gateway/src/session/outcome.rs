//! Running a call under its lease, through further rounds if the server asks, up to its receipt.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use sayso::{ReceiptStatus, Report};
use serde_json::value::RawValue;
use serde_json::{Value, json};
use uuid::Uuid;

use super::definitions::Definition;
use super::describe::{ROUNDS, STATE, describe};
use super::lists::make_private;
use super::refusal::Refusal;
use super::tasks::Tasks;
use super::{Request, Session};
use crate::json::Raw;
use crate::message::{Message, RpcError};
use crate::upstream::Failure;
use crate::{Agent, Fault, limits, lock};

/// The pauses before a receipt is sent again.
const RETRIES: [Duration; 4] =
    [Duration::from_secs(1), Duration::from_secs(5), Duration::from_secs(30), Duration::from_secs(120)];

/// A call whose lease is consumed.
pub(super) struct Running {
    pub(super) agent: Agent,
    pub(super) lease: String,
    /// Of its tool, if it is a call of one.
    pub(super) definition: Option<Arc<Definition>>,
}

/// The calls that have been answered and are not over.
#[derive(Default)]
pub(super) struct Unfinished {
    /// By the state that the client was given in place of the server's. Each is good for one round.
    rounds: Mutex<HashMap<String, Round>>,
    pub(super) tasks: Tasks,
}

struct Round {
    running: Running,
    /// What the next round must repeat. With none, nothing does.
    identity: Option<String>,
    state: Option<Raw>,
    since: Instant,
}

impl Unfinished {
    fn count(&self) -> usize {
        let mut rounds = lock(&self.rounds);
        rounds.retain(|_, round| round.since.elapsed() < limits::ROUND);
        rounds.len() + self.tasks.running()
    }

    pub(super) fn any(&self) -> bool {
        self.count() > 0
    }

    pub(super) fn has_room(&self) -> bool {
        self.count() < limits::IN_FLIGHT
    }
}

impl Running {
    /// The effect has happened, so a receipt that cannot be stored now does not hold back the result.
    pub(super) async fn report(self, report: Report) {
        let is_down = |sent: Result<(), Fault>| matches!(sent, Err(Fault::Unavailable(_)));
        if is_down(self.agent.authority.complete(&self.lease, report.clone()).await) {
            tokio::spawn(async move {
                for pause in RETRIES {
                    tokio::time::sleep(pause).await;
                    if !is_down(self.agent.authority.complete(&self.lease, report.clone()).await) {
                        return;
                    }
                }
                tracing::warn!(
                    lease = self.lease,
                    "a receipt could not be stored, so its action reads as unknown"
                );
            });
        }
    }

    pub(super) async fn abandon(self) {
        _ = self.agent.authority.abandon(&self.lease).await;
    }
}

/// The receipt of a result. It quotes nothing, since a result may hold anything.
pub(super) fn report_of(result: &RawValue) -> Report {
    #[derive(serde::Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Flagged {
        is_error: Option<bool>,
    }
    let parsed = sayso::policy::json::parse(result.get().as_bytes()).ok();
    let is_error = match &parsed {
        Some(parsed) => parsed.get("isError").and_then(Value::as_bool),
        None => serde_json::from_str(result.get()).ok().and_then(|Flagged { is_error }| is_error),
    };
    if is_error == Some(true) {
        return Report::failed("the tool reported an error");
    }
    let result_digest = parsed.and_then(|parsed| sayso::digest::of(&parsed).ok());
    Report { result_digest, ..succeeded() }
}

/// The receipt of a success that has no result.
pub(super) fn succeeded() -> Report {
    Report { status: ReceiptStatus::Succeeded, result_digest: None, error: None, costs: Vec::new() }
}

impl Session {
    pub(super) async fn run(&self, running: Running, request: &mut Request) -> Result<Message, Refusal> {
        let (is_read, asks_for_task) =
            (request.message.method == "resources/read", request.message.params.has("task"));
        // Only a modern request can have another round.
        let sent = request.is_modern.then(|| request.message.clone());
        let mut response = match self.forward(request).await {
            Ok(response) => response,
            Err(failure @ Failure::Lost(_)) => {
                running.abandon().await;
                return Err(Refusal::lost(&self.failed(&failure)));
            }
            Err(failure) => {
                running.report(Report::failed(format!("it was not sent to the server: {failure}"))).await;
                return Err(Refusal::unsent(&self.failed(&failure)));
            }
        };
        let Some(result) = response.rest.raw("result") else {
            let code = response.error_code().unwrap_or_default();
            running.report(Report::failed(format!("the server answered with error {code}"))).await;
            return Ok(response);
        };
        let mut members =
            (request.is_modern || asks_for_task).then(|| response.result()).flatten().unwrap_or_default();
        let kind = members.get::<String>("resultType");
        let task = if kind.as_deref() == Some("task") {
            Some(members.clone())
        } else {
            members.get("task").filter(|_| asks_for_task)
        };
        if let Some(task) = task.filter(|task| task.has("taskId")) {
            self.adopt_task(running, &task).await;
        } else if kind.as_deref() == Some("input_required") {
            let own = Uuid::new_v4().to_string();
            let identity = sent.and_then(|sent| self.identify(&sent, running.definition.as_deref()));
            let round = Round { running, identity, state: members.remove(STATE), since: Instant::now() };
            members.set(STATE, &own);
            lock(&self.unfinished.rounds).insert(own, round);
            response.rest.set("result", &members);
        } else {
            running.report(report_of(result)).await;
            if is_read && request.is_modern {
                make_private(&mut members);
                response.rest.set("result", &members);
            }
        }
        Ok(response)
    }

    /// Lets a call go on under the lease of its first round, if the rules still allow it.
    pub(super) async fn next_round(
        &self,
        agent: &Agent,
        request: &mut Request,
        definition: Option<Arc<Definition>>,
    ) -> Result<Running, Refusal> {
        let identity = self.identify(&request.message, definition.as_deref()).filter(|_| request.is_modern);
        let round = request.message.params.get::<String>(STATE).and_then(|given| {
            let mut rounds = lock(&self.unfinished.rounds);
            let fits = rounds.get(&given).is_some_and(|round| {
                identity.is_some() && round.identity == identity && round.since.elapsed() < limits::ROUND
            });
            fits.then(|| rounds.remove(&given))?
        });
        let Round { running, state, .. } = round.ok_or_else(|| {
            RpcError::params(
                "`requestState` is not this call's, or is used or expired; repeat the call without it",
            )
        })?;
        let running = Running { agent: agent.clone(), ..running };
        if let Err(fault) = agent.authority.resume(&running.lease).await {
            running.report(Report::failed("it was stopped between two rounds")).await;
            return Err(fault.into());
        }
        request.message.params.remove(STATE);
        state.into_iter().for_each(|state| request.message.params.put(STATE, state));
        Ok(running)
    }

    /// The digest of all that the rounds of one call have in common.
    fn identify(&self, message: &Message, tool: Option<&Definition>) -> Option<String> {
        let action = describe(&self.gateway.server, message, &ROUNDS).ok()?;
        let (resource, tool) = (action.resource, tool.map(Definition::digest));
        sayso::digest::of(&json!([
            action.action,
            resource.kind,
            resource.id,
            action.input,
            action.context,
            tool
        ]))
        .ok()
    }

    pub(super) async fn abandon_unfinished(&self) {
        let rounds: Vec<_> = lock(&self.unfinished.rounds).drain().map(|(_, round)| round.running).collect();
        futures_util::future::join_all(
            rounds.into_iter().chain(self.unfinished.tasks.drain()).map(Running::abandon),
        )
        .await;
    }
}
