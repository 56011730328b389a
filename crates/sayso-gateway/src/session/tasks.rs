//! Tasks. A server behind one credential cannot tell the gateway's callers apart, so a session
//! reaches only the tasks that its own calls began. A task's receipt is written when it is seen to end.

use std::collections::VecDeque;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use sayso::Report;
use serde_json::json;

use super::outcome::{Running, report_of, succeeded};
use super::refusal::Refusal;
use super::{Answer, Request, Session};
use crate::json::Object;
use crate::message::{CAPABILITIES, Message, RpcError, code};
use crate::{Agent, limits, lock};

const ID: &str = "taskId";
const EXTENSION: &str = "io.modelcontextprotocol/tasks";
/// A task that the client has not asked about for this long no longer keeps its session.
const UNATTENDED: Duration = limits::IDLE_SESSION;
/// Finished tasks are forgotten, oldest first, beyond this many of all kinds.
const KEPT: usize = 4 * limits::IN_FLIGHT;

#[derive(Default)]
pub(super) struct Tasks(Mutex<VecDeque<Task>>);

struct Task {
    id: String,
    /// Until it has its receipt.
    running: Option<Running>,
    asked_at: Instant,
}

impl Task {
    fn is_running(&self) -> bool {
        self.running.is_some() && self.asked_at.elapsed() < UNATTENDED
    }
}

impl Tasks {
    pub(super) fn running(&self) -> usize {
        lock(&self.0).iter().filter(|task| task.is_running()).count()
    }

    pub(super) fn drain(&self) -> Vec<Running> {
        lock(&self.0).drain(..).filter_map(|task| task.running).collect()
    }

    fn with<T>(&self, named: &Object, use_it: impl FnOnce(&mut Task) -> T) -> Option<T> {
        let id: String = named.get(ID)?;
        lock(&self.0).iter_mut().rfind(|task| task.id == id).map(use_it)
    }
}

impl Session {
    pub(super) async fn adopt_task(&self, running: Running, task: &Object) {
        let agent = running.agent.clone();
        {
            let mut all = lock(&self.unfinished.tasks.0);
            let oldest = all.iter().position(|task| !task.is_running()).filter(|_| all.len() >= KEPT);
            oldest.map(|oldest| all.remove(oldest));
            all.push_back(Task {
                id: task.get(ID).unwrap_or_default(),
                running: Some(running),
                asked_at: Instant::now(),
            });
        }
        self.observe_task(&agent, task).await;
    }

    /// Takes note of a task's state. Gives whether it is this session's.
    pub(super) async fn observe_task(&self, agent: &Agent, task: &Object) -> bool {
        let report = match task.get::<String>("status").as_deref() {
            Some("completed") => Some(task.raw("result").map_or_else(succeeded, report_of)),
            Some("failed") => Some(Report::failed("the task failed")),
            Some("cancelled") => Some(Report::failed("the task was cancelled")),
            _ => None,
        };
        self.finish_task(agent, task, report).await
    }

    async fn finish_task(&self, agent: &Agent, named: &Object, report: Option<Report>) -> bool {
        let found = self.unfinished.tasks.with(named, |task| task.running.take_if(|_| report.is_some()));
        let is_own = found.is_some();
        if let Some((running, report)) = found.flatten().zip(report) {
            Running { agent: agent.clone(), ..running }.report(report).await;
        }
        is_own
    }

    pub(super) async fn task_request(&self, agent: &Agent, request: &mut Request) -> Answer {
        let (method, named, tasks) =
            (request.message.method.clone(), request.message.params.clone(), &self.unfinished.tasks);
        if request.is_modern {
            check_declared(&request.message)?;
        }
        let unknown = || RpcError::params("Unknown task");
        if method != "tasks/list" {
            let lease = tasks.with(&named, |task| {
                task.asked_at = Instant::now();
                task.running.as_ref().map(|running| running.lease.clone())
            });
            // An update is another round of the call.
            if let Some(lease) = lease.ok_or_else(unknown)?.filter(|_| method == "tasks/update")
                && let Err(fault) = agent.authority.resume(&lease).await
            {
                return Refusal::from(fault).answer(false, request.is_modern);
            }
        }
        let mut response = self.forward(request).await.map_err(|failure| self.failed(&failure))?;
        match (method.as_str(), response.result()) {
            ("tasks/list", Some(mut result)) => {
                let mut listed: Vec<Object> = result.get("tasks").unwrap_or_default();
                listed.retain(|task| tasks.with(task, |_| ()).is_some());
                result.set("tasks", &listed);
                response.rest.set("result", &result);
            }
            ("tasks/list", None) if !response.rest.has("error") => return Err(unknown()),
            ("tasks/result", Some(_)) => {
                self.finish_task(agent, &named, response.rest.raw("result").map(report_of)).await;
            }
            (_, Some(result)) => _ = self.observe_task(agent, &result).await,
            (_, None) => {}
        }
        Ok(response)
    }
}

fn check_declared(message: &Message) -> Result<(), RpcError> {
    let extensions = message.meta(CAPABILITIES).and_then(|all| Object::of(&all)?.get::<Object>("extensions"));
    if extensions.is_some_and(|extensions| extensions.has(EXTENSION)) {
        return Ok(());
    }
    Err(RpcError {
        data: Some(json!({"requiredCapabilities": {"extensions": {EXTENSION: {}}}})),
        ..RpcError::new(code::NO_CAPABILITY, format!("the client has not declared `{EXTENSION}`"))
    })
}
