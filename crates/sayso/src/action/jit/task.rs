//! Opening, reading and ending tasks.

use sayso_policy::Subject;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::ledger::{TaskLedger, ended_key};
use crate::action::asker::{check_text, no_such};
use crate::action::step::{Step, Transition, Which, unknown_action};
use crate::caller::{Scope, forbidden};
use crate::clock::after;
use crate::{
    Action, ActionRequest, Actor, Caller, Error, Kind, Millis, Purpose, Result, Ruling, TaskPurpose, limits,
};

/// A task to open.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct TaskRequest {
    /// For reviewers to read.
    pub name: Option<String>,
    /// Any word.
    #[serde(rename = "type")]
    pub task_type: Option<String>,
    /// Another task of this agent's. The new one ends with it, and shares its denials and its user.
    pub parent_task_id: Option<String>,
    /// A user's id or email. That user must agree to each request, unless the caller has their token.
    pub on_behalf_of: Option<String>,
}

/// Where a task stands.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Task {
    /// `task_` and a random UUID.
    pub task_id: String,
    /// Whose it is.
    pub agent_id: String,
    /// The user, as the agent named them.
    pub on_behalf_of: Option<String>,
    /// In one word.
    pub status: TaskStatus,
    /// When it ends by itself.
    pub expires_at: Millis,
    /// When it was ended, or expired.
    pub ended_at: Option<Millis>,
    /// Of all the tasks that share its root.
    pub denials: u64,
}

/// Whether a task is active, and if not, why. The tokens of any other are dead.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum TaskStatus {
    /// It takes requests.
    Active,
    /// Its agent said that it is done.
    Completed,
    /// Its agent said that it failed.
    Failed,
    /// Its agent gave it up, or ended a task above it.
    Cancelled,
    /// It met its third denial.
    Suspended,
    /// Its time ran out.
    Expired,
    /// Its agent was killed.
    Revoked,
}

impl Caller {
    /// Opens a task, which lives for an hour at most. For agents.
    pub async fn open_task(&self, asked: TaskRequest) -> Result<Task> {
        let (agent, now) = (self.acting_agent()?, self.now());
        let TaskRequest { name, task_type, parent_task_id, on_behalf_of } = asked;
        for (field, text) in [("name", &name), ("type", &task_type), ("on_behalf_of", &on_behalf_of)] {
            text.iter().try_for_each(|text| check_text(field, text, limits::NAME_BYTES))?;
        }
        let mut task = TaskPurpose { name, task_type, ..TaskPurpose::default() };
        let mut actor = Actor { agent_id: agent.into(), ..Actor::default() };
        let mut end = after(now, limits::TASK);
        if let Some(id) = parent_task_id {
            let parent = self.own_task(&id).await?;
            let above = parent.task()?.clone();
            parent.check_task_time()?;
            parent.task_ledger(&id, &above).await?.check()?;
            if above.ancestors.len() >= limits::TASK_DEPTH {
                return Err(Error::invalid(format!("a task has at most {} above it", limits::TASK_DEPTH)));
            }
            let ancestors = above.ancestors.iter().cloned().chain([id]).collect();
            task = TaskPurpose { name: task.name, task_type: task.task_type, ancestors, ..above };
            actor = parent.action.actor;
            end = parent.action.request.expires_at.map_or(end, |parents| parents.min(end));
        }
        let mut actor = self.actor_within(actor, &task)?;
        match (on_behalf_of, &task.on_behalf_of, &actor.user_id) {
            (None, None, user) => task.on_behalf_of.clone_from(user),
            (None, Some(_), _) => {}
            (Some(named), Some(parents), _) if named == *parents => {}
            (Some(named), None, Some(user)) if self.user_named(&named).as_ref() == Some(user) => {
                task.on_behalf_of = Some(named);
            }
            (Some(named), None, None) => {
                self.check_acts_for_users(agent)?;
                actor.user_id = self.user_named(&named);
                (task.on_behalf_of, task.needs_consent) = (Some(named), true);
            }
            _ => {
                return Err(forbidden(
                    "`on_behalf_of` differs from the parent task's, or from the token's user",
                ));
            }
        }
        let request = ActionRequest::new("open", Kind::Task.target(), "").expires_at(end);
        let mut record = Action::for_purpose(Purpose::Task(task), actor, request, now)?;
        record.request.resource.id.clone_from(&record.action_id);
        self.step(Which::Requested(&record), &Open).await
    }

    /// Where one of the calling agent's tasks stands.
    pub async fn task(&self, task_id: &str) -> Result<Task> {
        self.acting_agent()?;
        self.own_task(task_id).await?.describe_task().await
    }

    /// Ends one of the calling agent's tasks as completed, failed or cancelled, and with it the tasks
    /// below it, their open requests and their tokens. A repeat changes nothing.
    pub async fn end_task(&self, task_id: &str, result: TaskStatus) -> Result<Task> {
        if !matches!(result, TaskStatus::Completed | TaskStatus::Failed | TaskStatus::Cancelled) {
            return Err(Error::invalid("a task's `result` is `completed`, `failed` or `cancelled`"));
        }
        self.acting_agent()?;
        self.step(Which::Action(task_id), &End(result)).await.map_err(no_such("task"))
    }

    /// Who acts when this caller does something in a task. A task serves one delegation, and one user.
    pub(super) fn actor_within(&self, of_task: Actor, task: &TaskPurpose) -> Result<Actor> {
        let (own, chain) = (self.delegated_token().cloned(), self.chain());
        let user =
            chain.first().filter(|first| matches!(first, Subject::User(_))).map(|user| user.id().to_owned());
        let is_same_user = user.is_none() || task.on_behalf_of.is_none() || user == of_task.user_id;
        if !is_same_user || of_task.delegated_token.is_some() && !self.shares_delegation(&of_task) {
            return Err(forbidden("the task is for another user or another delegation than this token"));
        }
        Ok(Actor { user_id: user.or(of_task.user_id), delegated_token: own, ..of_task })
    }

    pub(super) fn shares_delegation(&self, actor: &Actor) -> bool {
        self.delegated_token().map(|own| &own.chain) == actor.delegated_token.as_ref().map(|its| &its.chain)
    }

    /// Whether the credential leaves room for each of these actions.
    pub(super) fn has_scope_for(&self, resource_type: &str, actions: &[String]) -> bool {
        self.has_class(Scope::Request)
            || actions.iter().all(|action| self.has_scope(&format!("{resource_type}.{action}")))
    }

    pub(super) async fn own_task(&self, task_id: &str) -> Result<Step<'_>> {
        let step = self.begin(Which::Action(task_id), Scope::Request).await;
        let step = step.and_then(|step| step.check_actor().and(step.task().map(drop)).map(|()| step));
        step.map_err(no_such("task"))
    }
}

impl Step<'_> {
    pub(super) fn task(&self) -> Result<&TaskPurpose> {
        match self.action.purpose.as_deref() {
            Some(Purpose::Task(task)) => Ok(task),
            _ => Err(unknown_action()),
        }
    }

    pub(super) async fn describe_task(&self) -> Result<Task> {
        self.task_with(self.task_ledger(&self.action.action_id, self.task()?).await?)
    }

    fn task_with(&self, ledger: TaskLedger) -> Result<Task> {
        let expires_at = self.action.request.expires_at.unwrap_or(self.now);
        let (status, ended_at) = match self.progress.jit.as_ref().and_then(|jit| jit.ended) {
            Some((status, at)) => (status, Some(at)),
            None if expires_at <= self.now => (TaskStatus::Expired, Some(expires_at)),
            None if ledger.is_suspended() => (TaskStatus::Suspended, None),
            None if ledger.is_ended => (TaskStatus::Cancelled, None),
            None => (TaskStatus::Active, None),
        };
        Ok(Task {
            task_id: self.action.action_id.clone(),
            agent_id: self.action.actor.agent_id.clone(),
            on_behalf_of: self.task()?.on_behalf_of.clone(),
            status,
            expires_at,
            ended_at,
            denials: ledger.denials.unsigned_abs(),
        })
    }
}

struct Open;

impl Transition for Open {
    type Output = Task;
    const SCOPE: Scope = Scope::Request;
    const KINDS: fn(Kind) -> bool = |kind| kind == Kind::Task;

    async fn run(&self, step: &mut Step<'_>) -> Result<Task> {
        // In the state that the commit assumes, so that no task slips in behind a kill.
        step.caller.admit(&step.state, Scope::Evaluate)?;
        let context =
            json!({"task_id": step.action.action_id, "parent_task_id": step.task()?.ancestors.last()});
        step.record("jit.task_created", context);
        (step.progress.decision, step.changed) = (Some(step.decision(&Ruling::allow())), true);
        step.task_with(TaskLedger { is_ended: false, denials: 0, requests: 0 })
    }
}

pub(super) struct End(pub(super) TaskStatus);

impl Transition for End {
    type Output = Task;
    const SCOPE: Scope = Scope::Evaluate;
    const KINDS: fn(Kind) -> bool = |kind| kind == Kind::Task;

    async fn run(&self, step: &mut Step<'_>) -> Result<Task> {
        match self.0 {
            TaskStatus::Revoked => step.caller.admit(&step.state, Scope::Admin)?,
            _ => step.check_actor()?,
        }
        let task = step.describe_task().await?;
        if task.ended_at.is_some() {
            return Ok(task);
        }
        let (status, now) =
            (if task.status == TaskStatus::Suspended { task.status } else { self.0 }, step.now);
        step.jit_progress().ended = Some((status, now));
        step.progress.cancelled = true;
        step.count(ended_key(&task.task_id), None);
        step.record("jit.task_completed", json!({"task_id": task.task_id, "result": status}));
        Ok(Task { status, ended_at: Some(now), ..task })
    }
}
