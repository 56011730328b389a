//! Yes-or-no questions that leave no action behind: Ask, tool checks, permission checks and attribute
//! checks. Each is put to the decision table, and says no to what needs an approval.

mod attributes;
mod permissions;

use std::sync::Arc;

use sayso_policy::mcp::{self, Tool};
use sayso_policy::{Applied, Coverage, Denial, Outcome, Request, Slug, Subject, json};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

pub use self::attributes::{AttributeCheck, AttributeQuestion, MatchedPolicy};
pub use self::permissions::{HeldPermission, PermissionChecks};
use crate::caller::{Peer, Scope, forbidden};
use crate::evaluate::{NOT_GRANTED, UNDONE, describe};
use crate::state::State;
use crate::store::Lines;
use crate::{ActionRequest, Caller, Error, Millis, Result, limits};

/// The answer to one question.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct Asked {
    /// Only an allow means yes.
    pub outcome: Outcome,
    /// Which part of the rules decided.
    pub decided_by: DecidedBy,
    /// One line for people: the policy's `message`, if it has one. It names no policy.
    pub reason: String,
    /// The deny or approval policy, for the audit log.
    policy: Option<String>,
}

/// Which part of the rules decided a question.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum DecidedBy {
    /// An agent's capabilities, a user's roles, or a token's scope.
    Capability,
    /// Tuples, or allow and approval policies.
    Pdp,
    /// A deny policy, or a suspension.
    DenyOverride,
}

impl Asked {
    /// Whether the answer is yes.
    pub fn is_allowed(&self) -> bool {
        self.outcome == Outcome::Allow
    }

    fn new(outcome: Outcome, decided_by: DecidedBy, reason: &str, applied: Option<&Applied<'_>>) -> Self {
        let reason = applied.and_then(|applied| applied.policy.message.as_deref()).unwrap_or(reason).into();
        Self { outcome, decided_by, reason, policy: applied.map(describe) }
    }
}

/// Questions about one subject, on one snapshot and at one time. Dropped, it queues their audit entries.
struct Asking<'a> {
    caller: &'a Caller,
    state: Arc<State>,
    now: Millis,
    context: Option<&'a json::Object>,
    /// Whose authority it is, and then each agent that it was passed to.
    chain: Vec<Subject<'a>>,
    is_about_caller: bool,
    audit: Lines,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Noted<'a> {
    subject: String,
    action: &'a str,
    #[serde(rename = "decided_by")]
    decided_by: DecidedBy,
    outcome: Outcome,
    #[serde(skip_serializing_if = "Option::is_none")]
    policy: Option<&'a str>,
    /// The user whose authority a delegated token carries.
    #[serde(skip_serializing_if = "Option::is_none")]
    user_id: Option<&'a str>,
}

impl Caller {
    /// May the caller do what this permission names? A capability counts as a grant.
    ///
    /// `context.resource_id`, or else `context.id`, names the resource. Beside the answer comes the id
    /// of its audit entry, which is stored before this returns. It counts against an agent's budget.
    pub async fn ask(&self, action: &str, context: Option<&json::Object>) -> Result<(Asked, i64)> {
        self.refuse_organization_key()?;
        let permission = Slug::requested(action)?;
        let resource_id = resource_id(context)?;
        let state = self.org.state();
        self.admit(&state, Scope::Evaluate)?;
        self.count_call(&state).await?;

        let mut asking = self.asking(context).await?;
        let asked =
            asking.permission(&permission, &resource_id, ["agent.ask_allowed", "agent.ask_denied"], true);
        self.use_ration_for(&asking.audit);
        let id = self.node.audit.record(self.org.number, std::mem::take(&mut asking.audit)).await?;
        Ok((asked, id))
    }

    /// Whether the calling agent may call an MCP tool. As at the gateway, a capability is no grant.
    ///
    /// Without `arguments`, a policy or a mapping that reads them makes the answer no.
    pub async fn ask_tool(&self, tool: &Tool, arguments: Option<&Value>) -> Result<Asked> {
        self.refuse_organization_key()?;
        let mut asking = self.asking(None).await?;
        let Subject::Agent(agent) = self.subject() else {
            return Err(forbidden(format!("this is for agents, and `{}` is not one", self.subject())));
        };
        let mut request = asking.complete(tool.request(agent));
        request.input = arguments;
        let scope = ActionRequest::new(mcp::INVOKE, mcp::TOOL, tool.id()).scope_name();
        let in_scope = self.has_class(Scope::Request) || self.has_scope(&scope);
        let asked =
            asking.read(asking.state.snapshot.decide_delegated(&request, &asking.chain).into(), in_scope);
        asking.note(&request, &asked, ["mcp.tool_allowed", "mcp.tool_denied"], true);
        Ok(asked)
    }

    /// Starts on questions about the caller. It waits while the audit queue is full.
    async fn asking<'a>(&'a self, context: Option<&'a json::Object>) -> Result<Asking<'a>> {
        self.room_to_audit().await?;
        let (state, now, chain) = (self.org.state(), self.now(), self.chain());
        self.admit(&state, Scope::Evaluate)?;
        Ok(Asking {
            caller: self,
            state,
            now,
            context,
            chain,
            is_about_caller: true,
            audit: Lines::default(),
        })
    }
}

impl<'a> Asking<'a> {
    fn subject(&self) -> Subject<'a> {
        self.chain.last().copied().unwrap_or(self.caller.subject())
    }

    fn complete<'r>(&self, request: Request<'r>) -> Request<'r>
    where
        'a: 'r,
    {
        let mut request = request.at(self.now);
        request.context = self.context;
        request.connection = self.caller.peer.as_deref().map(Peer::connection);
        request.from_subject = self.is_about_caller;
        request
    }

    /// A user's key is narrowed to routes. Any other credential is narrowed to the things that it names.
    fn is_in_scope(&self, request: &Request<'_>) -> bool {
        let is_users_key = self.caller.subject().kind() == Subject::USER && self.caller.access().is_none();
        !self.is_about_caller || is_users_key || self.caller.has_scope(&request.permission())
    }

    fn permission(&mut self, permission: &Slug, resource_id: &str, events: [&str; 2], always: bool) -> Asked {
        let request = self.complete(Request::for_permission(self.subject(), permission, resource_id));
        let asked = self.read(self.state.snapshot.cover(&request, &self.chain), self.is_in_scope(&request));
        self.note(&request, &asked, events, always);
        asked
    }

    fn read(&self, coverage: Coverage<'_>, in_scope: bool) -> Asked {
        use DecidedBy::{Capability, DenyOverride, Pdp};
        use Outcome::{Allow, Ask, Deny};
        let is_a_role = matches!(coverage.grant, Some(sayso_policy::Grant::Role(_)));
        match (&coverage.denial, coverage.outcome()) {
            (Some(Denial::Policy(deny)), _) => {
                Asked::new(Deny, DenyOverride, "a policy denies this action", Some(deny))
            }
            (Some(Denial::Obligation(unmet)), _) => Asked::new(Deny, DenyOverride, UNDONE, Some(unmet)),
            (Some(Denial::Suspended | Denial::Killed), _) => {
                Asked::new(Deny, DenyOverride, "the subject may not act", None)
            }
            (Some(Denial::Unmappable(cause)), _) => Asked::new(Deny, Pdp, cause, None),
            (_, Deny) if self.state.snapshot.has_rules_for_agents() => {
                Asked::new(Deny, Pdp, NOT_GRANTED, None)
            }
            (_, Deny) => Asked::new(Deny, Capability, NOT_GRANTED, None),
            _ if !in_scope => Asked::new(Deny, Capability, "this action is outside the token's scope", None),
            (_, Ask) => Asked::new(Ask, Pdp, "a person must approve this action", coverage.approvals.first()),
            _ if coverage.capability.is_some() => {
                Asked::new(Allow, Capability, "a capability grants this action", None)
            }
            _ if is_a_role => Asked::new(Allow, Capability, "a role grants this action", None),
            _ => Asked::new(Allow, Pdp, "the rules grant this action", None),
        }
    }

    /// A no is always recorded, and a yes if `always` or the settings say so.
    fn note(&mut self, request: &Request<'_>, asked: &Asked, [allowed, denied]: [&str; 2], always: bool) {
        self.caller.node.counters.evaluations.count(asked.outcome);
        self.caller.org.uncounted.evaluations.count(asked.outcome);
        if asked.is_allowed() && !always && !self.state.snapshot.settings().authz.audit_allow_decisions {
            return;
        }
        let for_user =
            self.chain.first().filter(|first| first.kind() == Subject::USER && self.chain.len() > 1);
        let noted = Noted {
            subject: self.subject().to_string(),
            action: &request.permission(),
            decided_by: asked.decided_by,
            outcome: asked.outcome,
            policy: asked.policy.as_deref(),
            user_id: for_user.map(|user| user.id()),
        };
        let (event, target) =
            (if asked.is_allowed() { allowed } else { denied }, (request.resource_type, request.resource_id));
        self.audit.push(self.now, event, self.caller.subject(), target, noted);
    }
}

impl Drop for Asking<'_> {
    fn drop(&mut self) {
        if !self.audit.is_empty() {
            self.caller.use_ration_for(&self.audit);
            self.caller.node.audit.push(self.caller.org.number, std::mem::take(&mut self.audit));
        }
    }
}

/// Empty when the context names no resource.
fn resource_id(context: Option<&json::Object>) -> Result<String> {
    let given = |name| Some((name, context?.get(name).filter(|id| !id.is_null())?));
    given("resource_id").or_else(|| given("id")).map_or(Ok(String::new()), |(name, id)| read_id(name, id))
}

/// An id of another type is refused: left out, it would change what is decided.
fn read_id(name: &str, id: &Value) -> Result<String> {
    match id {
        Value::String(id) if id.len() <= limits::ID_BYTES => Ok(id.clone()),
        Value::Number(id) if id.is_i64() => Ok(id.to_string()),
        _ => Err(Error::invalid(format!(
            "`{name}` is an integer, or a string of up to {} bytes",
            limits::ID_BYTES
        ))),
    }
}
