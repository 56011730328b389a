//! What holds of every action on an MCP tool, by whatever route it came.

use sayso_policy::{Request, Snapshot, Subject, canonical, mcp};

use super::ActionRequest;
use super::step::Step;
use crate::Ruling;
use crate::mcp::{DEFINITION_DIGEST, MAPPING_ERROR, WITHHELD};

/// The effect of using something of this type, unless a mapping says otherwise.
pub(crate) fn effect_of(resource_type: &str) -> &'static str {
    if matches!(resource_type, mcp::RESOURCE | mcp::PROMPT) { "read" } else { mcp::UNKNOWN_EFFECT }
}

impl ActionRequest {
    /// Puts the effects and spend of the tool's mapping in place of what the agent claimed.
    pub(super) fn map(&mut self, snapshot: &Snapshot, agent: &str) {
        if let Some(Ok(mapped)) = self.mapped(snapshot, agent) {
            self.spend = mapped.spend.or(self.spend.take());
            if !mapped.effects.is_empty() {
                self.effects = mapped.effects;
            }
        }
        let kind = canonical(&self.resource.kind);
        // With none, it would lie within every grant's effects.
        if self.effects.is_empty() && [mcp::TOOL, mcp::RESOURCE, mcp::PROMPT, mcp::METHOD].contains(&&*kind) {
            self.effects.push(effect_of(&kind).into());
        }
    }

    fn mapped(&self, snapshot: &Snapshot, agent: &str) -> Option<Result<mcp::Mapped, String>> {
        let mut request =
            Request::new(Subject::Agent(agent), &self.action, &self.resource.kind, &self.resource.id);
        request.input = self.input.as_deref();
        snapshot.map_tool(&request)
    }
}

impl Step<'_> {
    /// Why a call that the policy would let through cannot run, if there is a reason.
    pub(super) fn tool_refusal(&self) -> Option<Ruling> {
        let (request, snapshot) = (&self.action.request, &self.state.snapshot);
        if let Some(seen) = request.resource.properties.as_ref().and_then(|all| all.get(DEFINITION_DIGEST)) {
            let pinned = snapshot.pin(&request.resource.id).and_then(|pin| pin.pinned.as_ref());
            if pinned.is_none_or(|pinned| *seen != *pinned.digest) {
                let message =
                    "the tool is new or its definition has changed, and no admin has accepted that yet";
                return Some(Ruling::refusal(WITHHELD, Some(message)));
            }
        }
        let cause = match request.mapped(snapshot, &self.action.actor.agent_id)? {
            Err(cause) => cause,
            Ok(now)
                if (now.spend.is_none() || now.spend == request.spend)
                    && (now.effects.is_empty() || now.effects == request.effects) =>
            {
                return None;
            }
            Ok(_) => "the tool's mapping has changed since this was requested; request it again".into(),
        };
        Some(Ruling::refusal(MAPPING_ERROR, Some(&cause)))
    }
}
