//! Which part of the gateway answers each method.

use super::describe::RESPONSES;
use super::lists::List;
use super::{Answer, Request, Session};
use crate::json::{Object, fold, lookalike};
use crate::message::{
    CALL, CAPABILITIES, DISCOVER, INITIALIZE, LISTEN, META, MODERN, Message, RpcError, VERSION, code,
};

/// The methods that have rules of their own, and so must not reach the server in another spelling.
const KNOWN: [&str; 18] = [
    INITIALIZE,
    DISCOVER,
    CALL,
    LISTEN,
    "ping",
    "tools/list",
    "prompts/list",
    "prompts/get",
    "resources/list",
    "resources/templates/list",
    "resources/read",
    "resources/subscribe",
    "completion/complete",
    "tasks/get",
    "tasks/list",
    "tasks/result",
    "tasks/update",
    "tasks/cancel",
];
/// The methods that the modern revision no longer has.
const REMOVED: [&str; 7] = [
    INITIALIZE,
    "ping",
    "logging/setLevel",
    "resources/subscribe",
    "resources/unsubscribe",
    "tasks/list",
    "tasks/result",
];

impl Session {
    pub(super) async fn answer(&self, request: &mut Request) -> Answer {
        let Some(agent) = request.origin.agent.clone() else { return self.bridge(request).await };
        let method = request.message.method.clone();
        if lookalike(&method, KNOWN.into_iter()).is_some()
            || !method.bytes().all(|byte| byte.is_ascii_graphic())
            || request.is_modern && REMOVED.contains(&method.as_str())
        {
            return Err(RpcError::new(code::NO_METHOD, "Method not found"));
        }
        if request.is_modern {
            check_modern(&request.message)?;
            if !self.relays_roots() {
                request.message.params.edit(&[META, CAPABILITIES], |all| all.remove("roots"));
            }
        }
        if gives_roots(&request.message) && !self.relays_roots() {
            return Err(RpcError::params("the gateway is not set to tell this server the client's roots"));
        }
        match (method.as_str(), List::of(&method)) {
            (_, Some(list)) => self.list(list, &agent, request).await,
            (INITIALIZE, _) => self.initialize(&agent, request).await,
            (DISCOVER, _) => self.discover(request).await,
            (LISTEN, _) => self.listen(&agent, request).await,
            ("ping" | "resources/unsubscribe", _) => {
                self.forward(request).await.map_err(|failure| self.failed(&failure))
            }
            ("tasks/get" | "tasks/list" | "tasks/result" | "tasks/update" | "tasks/cancel", _) => {
                self.task_request(&agent, request).await
            }
            _ => self.guarded(&agent, request).await,
        }
    }
}

/// Whether it answers a `roots/list` of an earlier round, which a client can do unasked.
fn gives_roots(message: &Message) -> bool {
    let responses = message.params.get::<Object>(RESPONSES).unwrap_or_default().0;
    let members = responses.iter().filter_map(|(_, response)| Object::of(response));
    members.flat_map(|response| response.0).any(|(key, _)| fold(&key) == "roots")
}

pub(crate) fn check_modern(message: &Message) -> Result<(), RpcError> {
    let version =
        message.meta(VERSION).and_then(|version| serde_json::from_str::<String>(version.get()).ok());
    match (version, message.meta(CAPABILITIES)) {
        (Some(version), Some(_)) if version == MODERN => Ok(()),
        (Some(version), Some(_)) => Err(RpcError::unsupported(&version, &[MODERN])),
        _ => Err(RpcError::params(format!("`params._meta` needs `{VERSION}` and `{CAPABILITIES}`"))),
    }
}
