//! Evaluations in the form of COAZ's default mappings, put in sayso's own.
//!
//! There the person is the subject, the agent is context, and the server goes unnamed. Here the agent
//! must be granted the call, and the person is held to the other lines of the table.

use std::iter;

use serde_json::Value;

use super::{INVOKE, METHOD, PROMPT, RESOURCE, SERVER, TOOL, check_server_name};
use crate::{Decision, Effect, Page, Request, Snapshot, Subject};

/// The attribute of an agent or a user that names the MCP server which it guards.
const REGISTRATION: &str = "mcp_server";
/// Methods that are for any agent with some grant on the server. Their results are for the sender to filter.
const ENTRIES: [&str; 7] = [
    "initialize",
    "server/discover",
    "tools/list",
    "resources/list",
    "resources/templates/list",
    "prompts/list",
    "subscriptions/listen",
];
/// All that can be granted on a server.
const GRANTABLE: [(&str, &str); 7] = [
    (TOOL, INVOKE),
    (RESOURCE, "read"),
    (RESOURCE, "subscribe"),
    (RESOURCE, "complete"),
    (PROMPT, "get"),
    (PROMPT, "complete"),
    (METHOD, "call"),
];

#[derive(Debug)]
pub(crate) struct Coaz {
    agent: String,
    /// `None` for an agent that acts by itself.
    user: Option<String>,
    action: &'static str,
    resource_type: &'static str,
    resource_id: String,
}

impl Snapshot {
    /// The MCP server that this agent or user is registered as the enforcement point of.
    pub fn guarded_server(&self, sender: Subject<'_>) -> Option<&str> {
        self.known(sender).ok()?.record?.attributes().get(REGISTRATION)?.as_str()
    }

    /// Whether the agent could use anything of the server's. It errs towards yes.
    fn has_any_grant(&self, request: &Request<'_>) -> bool {
        let Ok(agent) = self.known(request.subject) else { return false };
        let prefix = format!("{}/", request.resource_id);
        GRANTABLE.into_iter().any(|(resource_type, action)| {
            let could = |resource_id: &str| {
                self.could_allow(
                    &Request { action, resource_type, resource_id, ..*request },
                    &[request.subject],
                )
            };
            // A pattern matches itself, so it stands for whatever it grants. So does `*`, for the whole server.
            let rules = self.index.applicable(resource_type, action);
            let patterns =
                rules.all(Effect::Allow).flat_map(|rule| rule.policy.resource.as_deref()).flatten();
            let names =
                patterns.map(|pattern| pattern.split_once('/').map_or(pattern.as_str(), |(_, name)| name));
            iter::once("*").chain(names).any(|name| could(&format!("{prefix}{name}"))) || {
                let held =
                    self.graph.holdings(agent.asker, resource_type, action, request.condition_context());
                let ids = held
                    .iter()
                    .flat_map(|held| held.candidates(Page { after: request.resource_id, limit: 1 }));
                ids.skip_while(|&id| id < &*prefix).take_while(|id| id.starts_with(&prefix)).any(could)
            }
        })
    }
}

impl Coaz {
    /// The member of the context that names the agent.
    pub(crate) const AGENT: &str = "agent";

    /// `None` if the request is not in the form of a default mapping.
    pub(crate) fn translate<'n>(
        snapshot: &Snapshot,
        sent: &Request<'_>,
        server: impl FnOnce() -> Option<&'n str>,
    ) -> Option<Result<Box<Self>, &'static str>> {
        let (method, id) = (sent.action, Some(sent.resource_id));
        let (action, resource_type, name) = match (sent.resource_type, method) {
            ("tool", "tools/call") => (INVOKE, TOOL, id),
            ("prompt", "prompts/get") => ("get", PROMPT, id),
            ("prompt", "completion/complete") => ("complete", PROMPT, id),
            ("resource", "resources/read") => ("read", RESOURCE, id),
            ("resource", "resources/subscribe" | "resources/unsubscribe") => ("subscribe", RESOURCE, id),
            ("resource", "completion/complete") => ("complete", RESOURCE, id),
            ("task", _) if method.starts_with("tasks/") => ("call", METHOD, Some(method)),
            (SERVER, _) => match ENTRIES.into_iter().find(|entry| *entry == method) {
                Some(entry) => (entry, SERVER, None),
                None => method.contains('/').then_some(("call", METHOD, Some(method)))?,
            },
            _ => return None,
        };
        let Some(server) = server().filter(|name| check_server_name(name).is_ok()) else {
            return Some(Err("a COAZ request's sender must name its server in its attribute `mcp_server`"));
        };
        let Some(agent) = sent.context.and_then(|context| context.get(Self::AGENT)).and_then(Value::as_str)
        else {
            return Some(Err("a COAZ request must name its agent in `context.agent`"));
        };
        // A token that an agent got for itself has one of these as its `sub`.
        let subject = sent.subject.id();
        let user = match snapshot.find_user(subject) {
            None if subject == agent || subject.strip_prefix("agent_") == Some(agent) => None,
            user => Some(user.unwrap_or(subject).to_owned()),
        };
        let resource_id = name.map_or_else(|| server.into(), |name| format!("{server}/{name}"));
        Some(Ok(Box::new(Self { agent: agent.into(), user, action, resource_type, resource_id })))
    }

    pub(crate) fn server(&self) -> &str {
        self.resource_id.split('/').next().unwrap_or_default()
    }

    pub(crate) fn parties(&self) -> Vec<Subject<'_>> {
        iter::once(Subject::Agent(&self.agent)).chain(self.user.as_deref().map(Subject::User)).collect()
    }

    /// The subject's properties were the person's, and are not laid over the agent's.
    pub(crate) fn request<'a>(&'a self, sent: &Request<'a>) -> Request<'a> {
        Request {
            subject: Subject::Agent(&self.agent),
            subject_properties: None,
            action: self.action,
            resource_type: self.resource_type,
            resource_id: &self.resource_id,
            ..*sent
        }
    }

    pub(crate) fn decide<'s>(&self, snapshot: &'s Snapshot, request: &Request<'_>) -> Decision<'s> {
        let parties = self.parties();
        if self.resource_type != SERVER {
            return snapshot.decide_delegated(request, &parties);
        }
        let of_agent = snapshot.decide_with(request, |_| snapshot.has_any_grant(request).into());
        let users = parties.into_iter().skip(1);
        users.fold(of_agent, |so_far, subject| {
            so_far.and(snapshot.decide_with(&Request { subject, ..*request }, |_| true.into()))
        })
    }
}
