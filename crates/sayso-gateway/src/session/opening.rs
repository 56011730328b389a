//! `initialize` and `server/discover`: announcing no revision or capability that would not work.

use sayso::mcp;

use super::describe::offer;
use super::lists::make_private;
use super::{Answer, Request, Session};
use crate::Agent;
use crate::json::Object;
use crate::message::{LAST_LEGACY, LEGACY, MODERN, RpcError, code};

const VERSION: &str = "protocolVersion";

impl Session {
    pub(super) async fn initialize(&self, agent: &Agent, request: &mut Request) -> Answer {
        if self.version.get().is_some() {
            return Err(RpcError::invalid("the session is already initialized"));
        }
        let params = &mut request.message.params;
        if params.get::<String>(VERSION).is_some_and(|asked| !LEGACY.contains(&&*asked)) {
            params.set(VERSION, LAST_LEGACY);
        }
        if !self.relays_roots() {
            params.edit(&["capabilities"], |all| all.remove("roots"));
        }
        let mut response = self.forward(request).await.map_err(|failure| self.failed(&failure))?;
        let Some(mut result) = response.result() else { return Ok(response) };
        let Some(version) = result.get::<String>(VERSION).filter(|agreed| LEGACY.contains(&&**agreed)) else {
            return Err(RpcError::new(
                code::INTERNAL,
                "the server chose a revision of MCP that the gateway lacks",
            ));
        };
        _ = self.version.set(version);
        announce_changes(&mut result);
        // Clients set a level as soon as they see this, and some give up if that is refused.
        let has_logging = result.get::<Object>("capabilities").is_some_and(|all| all.has("logging"));
        if has_logging
            && !agent.can_reach(offer("call", mcp::METHOD, &self.gateway.server, "logging/setLevel")).await
        {
            result.edit(&["capabilities"], |all| all.remove("logging"));
        }
        response.rest.set("result", &result);
        Ok(response)
    }

    pub(super) async fn discover(&self, request: &mut Request) -> Answer {
        let mut response = self.forward(request).await.map_err(|failure| self.failed(&failure))?;
        response.rest.edit(&["result"], |result| {
            if let Some(mut versions) = result.get::<Vec<String>>("supportedVersions") {
                versions.retain(|version| version == MODERN || LEGACY.contains(&&**version));
                result.set("supportedVersions", &versions);
            }
            announce_changes(result);
            make_private(result);
        });
        Ok(response)
    }
}

/// The gateway's lists change with the rules, even if the server's own never do.
fn announce_changes(result: &mut Object) {
    for list in ["tools", "prompts", "resources"] {
        result.edit(&["capabilities", list], |capability| capability.set("listChanged", &true));
    }
}
