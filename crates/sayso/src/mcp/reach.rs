//! Which of a server's tools, prompts and resources an agent could ever use.

use std::time::Duration;

use sayso_policy::{Request, Subject, mcp};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::caller::{Scope, forbidden};
use crate::state::State;
use crate::store::Revision;
use crate::{ActionRequest, Caller, Code, Error, Result, limits};

/// How a gateway is to guard one server.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct GatewaySettings {
    /// Of the organization's rules. What an agent may see changes only with it, or with the time.
    pub revision: Revision,
    /// How long to hold a call that waits for approval.
    pub hold_ms: u64,
    /// Whether the server is told the client's roots.
    pub roots: bool,
    /// Whether the tools' own `x-authzen-mapping`s are required too.
    pub coaz: bool,
}

/// Things that a gateway might show.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Reach {
    /// The grant that the agent acts under.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub delegation_id: Option<String>,
    /// Each is answered in turn.
    pub offers: Vec<Offer>,
}

/// An action on a resource, with no input yet.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Offer {
    /// Such as `invoke`.
    pub action: String,
    /// Such as `mcp_tool`.
    #[serde(rename = "type")]
    pub kind: String,
    /// Such as `payments/refund`.
    pub id: String,
    /// For a tool, its [`definition_digest`](super::definition_digest).
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub definition_digest: Option<String>,
}

/// Whether to show something.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "ToolStanding")]
pub enum Standing {
    /// Some call of it would be allowed, or put to a person.
    Open,
    /// None would.
    Closed,
    /// One would, but for a definition that waits for a person to accept it.
    Withheld,
    /// One would, but for a definition that sayso has not been shown. See [`Caller::show_tools`].
    Unseen,
}

impl Caller {
    /// How to guard a server, once the rules are at another revision than `known` or `patience` has
    /// run out. For agents: a gateway must hold no token that could approve its own calls.
    pub async fn gateway_settings(
        &self,
        server: &str,
        known: Option<Revision>,
        patience: Duration,
    ) -> Result<GatewaySettings> {
        mcp::check_server_name(server)?;
        let mut published = self.node.published.subscribe();
        self.gateway_agent(&self.org.state())?;
        if known.is_some() {
            let moved = published.wait_for(|()| Some(self.org.current.load().head.revision) != known);
            _ = tokio::time::timeout(patience, async { moved.await.map(drop) }).await;
        }
        let state = self.org.state();
        self.gateway_agent(&state)?;
        let entry = state.snapshot.server(server);
        let hold = entry.and_then(|entry| entry.hold.as_ref()?.duration().ok()).unwrap_or(limits::HOLD);
        Ok(GatewaySettings {
            revision: state.head.revision,
            hold_ms: hold.as_millis().try_into().unwrap_or(u64::MAX),
            roots: entry.is_some_and(|entry| entry.roots),
            coaz: entry.is_some_and(|entry| entry.coaz),
        })
    }

    /// The standing of each offer for the calling agent. It stores and records nothing.
    pub fn standings(&self, Reach { delegation_id, offers }: &Reach) -> Result<Vec<Standing>> {
        let state = self.org.state();
        self.gateway_agent(&state)?;
        if offers.len() > limits::OFFERS {
            return Err(Error::invalid(format!("`offers` has at most {} items", limits::OFFERS)));
        }
        let standing = |offer: &Offer| {
            let pin = state.snapshot.pin(&offer.id);
            let is = |known: Option<&mcp::Definition>| {
                known.map(|known| &known.digest) == offer.definition_digest.as_ref()
            };
            Ok(match offer.definition_digest {
                _ if !self.could_take(&state, offer, delegation_id.as_deref())? => Standing::Closed,
                None => Standing::Open,
                Some(_) if is(pin.and_then(|pin| pin.pinned.as_ref())) => Standing::Open,
                Some(_) if is(pin.and_then(|pin| pin.offered.as_ref())) => Standing::Withheld,
                Some(_) => Standing::Unseen,
            })
        };
        offers.iter().map(standing).collect()
    }

    fn gateway_agent(&self, state: &State) -> Result<()> {
        self.admit(state, Scope::Request)?;
        self.admit(state, Scope::Execute)?;
        match self.subject() {
            Subject::Agent(_) => Ok(()),
            user @ Subject::User(_) => Err(forbidden(format!(
                "a gateway takes an agent's token, and this is the token of `{user}`; make one with `sayso token create agent:ID`"
            ))),
        }
    }

    pub(super) fn could_take(&self, state: &State, offer: &Offer, grant: Option<&str>) -> Result<bool> {
        let mut request = ActionRequest::new(&offer.action, &offer.kind, &offer.id);
        request.delegation_id = grant.map(Into::into);
        request.effects = vec![crate::action::effect_of(&offer.kind).into()];
        let mut action = match self.new_action(request) {
            Ok(action) => action,
            // Nothing can be requested under such a name, or not with this token.
            Err(error) if matches!(error.code(), Code::InvalidRequest | Code::Forbidden) => return Ok(false),
            Err(error) => return Err(error),
        };
        // With no input, the mapping could not be applied, but its effects are the same for all.
        let effects = state.snapshot.effects_of(&offer.id);
        if offer.kind == mcp::TOOL && !effects.is_empty() {
            action.request.effects = effects.into();
        }
        let Ok(chain) = state.authority_for(&action, action.created_at) else { return Ok(false) };
        // A host's own policy cannot be asked about a call that has no input yet.
        if !self.node.policy.stays_within_rules() {
            return Ok(true);
        }
        let properties = crate::check::action_properties(Some(&action.request.effects), None);
        let mut request =
            Request::new(self.subject(), &offer.action, &offer.kind, &offer.id).at(action.created_at);
        (request.action_properties, request.from_subject) = (Some(&properties), true);
        Ok(state.snapshot.could_allow(&request, &chain.members_for(&action)))
    }
}
