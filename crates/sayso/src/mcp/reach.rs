//! Which of a server's tools, prompts and resources an agent could ever use.

use std::time::Duration;

use sayso_policy::{Request, Subject, json, mcp};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::caller::{Scope, forbidden};
use crate::state::State;
use crate::store::Revision;
use crate::{Action, ActionRequest, Caller, Code, Error, Result, limits};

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
        self.gateway_agent(&self.org.state())?;
        if let Some(known) = known {
            _ = tokio::time::timeout(patience, self.rules_moved_from(known)).await;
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

    /// The standing of each offer for the calling agent, under a grant or on its own authority.
    /// It stores and records nothing.
    pub fn standings(&self, offers: &[&Offer], grant: Option<&str>) -> Result<Vec<Standing>> {
        let state = self.org.state();
        self.gateway_agent(&state)?;
        if offers.len() > limits::OFFERS {
            return Err(Error::invalid(format!("`offers` has at most {} items", limits::OFFERS)));
        }
        let mut prospects = Prospects::new(self, &state, grant);
        let standing = |offer: &&Offer| {
            let pin = state.snapshot.pin(&offer.id);
            let is = |known: Option<&mcp::Definition>| {
                known.map(|known| &known.digest) == offer.definition_digest.as_ref()
            };
            Ok(match offer.definition_digest {
                _ if !prospects.could_take(offer)? => Standing::Closed,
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
}

/// Finds which offers an agent could take, by drafting the action that each would be.
pub(super) struct Prospects<'a> {
    caller: &'a Caller,
    state: &'a State,
    grant: Option<&'a str>,
    /// Of the last offer that has no mapping. That of another like it differs only in the resource's id.
    reusable: Option<Draft>,
}

struct Draft {
    action: Action,
    /// What policies read as `action.`.
    properties: json::Object,
}

impl<'a> Prospects<'a> {
    pub(super) fn new(caller: &'a Caller, state: &'a State, grant: Option<&'a str>) -> Self {
        Self { caller, state, grant, reusable: None }
    }

    pub(super) fn could_take(&mut self, offer: &Offer) -> Result<bool> {
        let request = Request::new(self.caller.subject(), &offer.action, &offer.kind, &offer.id);
        if request.check().is_err() {
            return Ok(false);
        }
        if self.state.snapshot.map_tool(&request).is_some() {
            return Ok(self.draft(offer)?.is_some_and(|draft| self.could_allow(&draft, request)));
        }
        match self.reusable.as_mut().map(|draft| &mut draft.action.request) {
            Some(last) if last.action == offer.action && last.resource.kind == offer.kind => {
                last.resource.id.clone_from(&offer.id);
            }
            _ => self.reusable = self.draft(offer)?,
        }
        Ok(self.reusable.as_ref().is_some_and(|draft| self.could_allow(draft, request)))
    }

    /// `None` if it cannot be requested at all, or not with this token.
    fn draft(&self, offer: &Offer) -> Result<Option<Draft>> {
        let mut request = ActionRequest::new(&offer.action, &offer.kind, &offer.id);
        request.delegation_id = self.grant.map(Into::into);
        request.effects = vec![crate::action::effect_of(&offer.kind).into()];
        let mut action = match self.caller.new_action(request) {
            Ok(action) => action,
            Err(error) if matches!(error.code(), Code::InvalidRequest | Code::Forbidden) => return Ok(None),
            Err(error) => return Err(error),
        };
        // With no input, the mapping could not be applied, but its effects are the same for all.
        let effects = self.state.snapshot.effects_of(&offer.id);
        if offer.kind == mcp::TOOL && !effects.is_empty() {
            action.request.effects = effects.into();
        }
        let properties = crate::check::action_properties(Some(&action.request.effects), None);
        Ok(Some(Draft { action, properties }))
    }

    fn could_allow(&self, Draft { action, properties }: &Draft, request: Request<'_>) -> bool {
        let Ok(chain) = self.state.authority_for(action, action.created_at) else { return false };
        let mut request = request.at(action.created_at);
        (request.action_properties, request.from_subject) = (Some(properties), true);
        // A host's own policy cannot be asked about a call that has no input yet.
        !self.caller.node.policy.stays_within_rules()
            || self.state.snapshot.could_allow(&request, &chain.members_for(action))
    }
}
