//! What an agent asks to do, and the immutable record made of it.

use std::sync::Arc;

use sayso_policy::{Money, Request, Subject, canonical, json, moves_money};
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use super::{Purpose, new_id};
use crate::oauth::DelegatedToken;
use crate::state::rows::encode;
use crate::{Error, Millis, Result, digest, limits};

/// What an agent asks to do.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct ActionRequest {
    /// The action's name.
    pub action: String,
    /// What it is done to.
    pub resource: Resource,
    /// What kind of thing it does: `read`, `write`, `delete`, `send`, `purchase`, `transfer`,
    /// `external-network`, or any other word.
    pub effects: Vec<String>,
    /// The exact input that would run.
    #[serde(default, deserialize_with = "shared", skip_serializing_if = "Option::is_none")]
    pub input: Option<Arc<Value>>,
    /// The money that it would move.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub spend: Option<Money>,
    /// When it is no longer wanted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expires_at: Option<Millis>,
    /// Requests of one agent with the same key are one action. An empty key is none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub idempotency_key: Option<String>,
    /// Read by policies as `context`. The agent writes it, so it proves nothing.
    #[serde(default, deserialize_with = "json::optional_object", skip_serializing_if = "Option::is_none")]
    pub context: Option<json::Object>,
    /// RFC 9396 objects, for a policy to read.
    #[serde(default, deserialize_with = "details", skip_serializing_if = "Option::is_none")]
    pub authorization_details: Option<Vec<Value>>,
    /// The delegation grant to act under. In a stored action it has moved to the actor.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub delegation_id: Option<String>,
}

/// What an action is done to.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "ActionResource")]
pub struct Resource {
    /// Its type.
    #[serde(rename = "type")]
    pub kind: String,
    /// Its id.
    pub id: String,
    /// Bound to the action. The built-in rules read only stored attributes, and ignore these.
    #[serde(default, deserialize_with = "json::optional_object", skip_serializing_if = "Option::is_none")]
    pub properties: Option<json::Object>,
}

/// Who takes an action. It comes from the caller's credential, never from the request.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Actor {
    /// The agent.
    pub agent_id: String,
    /// The user whom it acts for. An agent on its own authority has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub user_id: Option<String>,
    /// The scopes that it claims under a grant.
    pub scopes: Vec<String>,
    /// The grant that it acts under.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub delegation_id: Option<String>,
    /// The delegated access token that it acts under, in place of a grant.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub delegated_token: Option<Arc<DelegatedToken>>,
    /// Part of the binding when it is given. Records are kept apart by organization either way.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub organization_id: Option<String>,
}

/// A request, with its actor and id. It never changes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Action {
    /// `act_` and a random UUID, or with an idempotency key a digest of it and the agent's id.
    pub action_id: String,
    /// Who takes it.
    pub actor: Actor,
    /// When it was first requested.
    pub created_at: Millis,
    /// The digest of the input. No input counts as `null`.
    pub input_digest: String,
    /// The input has passed its retention and is gone. Its digest stays, and the action cannot run.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub input_expired: bool,
    /// Set on a record that is not an action: see [`Action::kind`].
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub purpose: Option<Box<Purpose>>,
    /// What was asked.
    #[serde(flatten)]
    pub request: ActionRequest,
}

impl ActionRequest {
    /// A request with no effects, input or spend yet.
    pub fn new(action: &str, resource_type: &str, resource_id: &str) -> Self {
        Self {
            action: action.into(),
            resource: Resource { kind: resource_type.into(), id: resource_id.into(), properties: None },
            effects: Vec::new(),
            input: None,
            spend: None,
            expires_at: None,
            idempotency_key: None,
            context: None,
            authorization_details: None,
            delegation_id: None,
        }
    }

    /// Adds an effect.
    #[must_use]
    pub fn effect(mut self, effect: &str) -> Self {
        self.effects.push(effect.into());
        self
    }

    /// Sets the input.
    #[must_use]
    pub fn input(self, input: Value) -> Self {
        Self { input: Some(input.into()), ..self }
    }

    /// Sets the spend.
    #[must_use]
    pub fn spend(self, amount_minor: u64, currency: &str) -> Self {
        Self { spend: Some(Money::new(amount_minor, currency)), ..self }
    }

    /// Sets the idempotency key.
    #[must_use]
    pub fn idempotency_key(self, key: &str) -> Self {
        Self { idempotency_key: Some(key.into()), ..self }
    }

    /// Acts under this grant.
    #[must_use]
    pub fn under(self, delegation_id: &str) -> Self {
        Self { delegation_id: Some(delegation_id.into()), ..self }
    }

    /// Sets the expiry.
    #[must_use]
    pub fn expires_at(self, expires_at: Millis) -> Self {
        Self { expires_at: Some(expires_at), ..self }
    }

    /// What a token's scope must cover.
    pub(crate) fn scope_name(&self) -> String {
        format!("{}.{}", canonical(&self.resource.kind), canonical(&self.action))
    }

    fn check(&self, agent: &str) -> Result<()> {
        Request::new(Subject::Agent(agent), &self.action, &self.resource.kind, &self.resource.id).check()?;
        let fits = |effect: &String| (1..=limits::NAME_BYTES).contains(&effect.len());
        if self.effects.len() > limits::LIST_ITEMS || !self.effects.iter().all(fits) {
            let (items, bytes) = (limits::LIST_ITEMS, limits::NAME_BYTES);
            return Err(Error::invalid(format!(
                "`effects` has up to {items} names, each of 1 to {bytes} bytes"
            )));
        }
        match (&self.spend, self.effects.iter().find(|effect| moves_money(effect))) {
            (Some(spend), _) => spend.check("spend")?,
            (None, Some(effect)) => {
                return Err(Error::invalid(format!("the effect `{effect}` needs a `spend`")));
            }
            (None, None) => {}
        }
        if self.idempotency_key.as_ref().is_some_and(|key| key.len() > limits::ID_BYTES) {
            return Err(Error::invalid(format!(
                "`idempotencyKey` is longer than {} bytes",
                limits::ID_BYTES
            )));
        }
        if self.expires_at.is_some_and(|expiry| expiry.unsigned_abs() > json::MAX_INTEGER) {
            return Err(Error::invalid("`expiresAt` is beyond ±(2^53 - 1)"));
        }
        let details = self.authorization_details.iter().flatten();
        if !details.clone().all(|detail| detail.get("type").is_some_and(Value::is_string)) {
            return Err(Error::invalid("each of `authorizationDetails` is an object with a `type`"));
        }
        let objects = self.context.iter().chain(&self.resource.properties);
        objects
            .map(json::check_members)
            .chain(details.map(json::check))
            .try_for_each(|checked| checked.map_err(digest::not_json))
    }
}

/// An input may be large, and every copy of its action shares it.
fn shared<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Arc<Value>>, D::Error> {
    Ok(json::optional(deserializer)?.map(Arc::new))
}

fn details<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Vec<Value>>, D::Error> {
    let details = Option::<Vec<json::Strict>>::deserialize(deserializer)?;
    Ok(details.map(|details| details.into_iter().map(|detail| detail.0).collect()))
}

/// What an approval and a lease are bound to.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Binding<'a> {
    action: &'a str,
    action_id: &'a str,
    actor: &'a Actor,
    #[serde(skip_serializing_if = "Option::is_none")]
    authorization_details: Option<&'a [Value]>,
    #[serde(skip_serializing_if = "Option::is_none")]
    context: Option<&'a json::Object>,
    effects: &'a [String],
    #[serde(skip_serializing_if = "Option::is_none")]
    expires_at: Option<Millis>,
    input_digest: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    purpose: Option<&'a Purpose>,
    resource: &'a Resource,
    #[serde(skip_serializing_if = "Option::is_none")]
    spend: Option<&'a Money>,
}

impl Action {
    /// Checks a request and makes its record.
    pub fn new(mut actor: Actor, mut request: ActionRequest, now: Millis) -> Result<Self> {
        request.check(&actor.agent_id)?;
        request.input.take_if(|input| input.is_null());
        request.idempotency_key.take_if(|key| key.is_empty());
        actor.delegation_id = request.delegation_id.take().or(actor.delegation_id);
        let action_id = match &request.idempotency_key {
            Some(key) => format!(
                "act_{}",
                digest::of(&serde_json::json!({"actorId": actor.agent_id, "idempotencyKey": key}))?
            ),
            None => new_id("act"),
        };
        Ok(Self {
            action_id,
            actor,
            created_at: now,
            input_expired: false,
            purpose: None,
            input_digest: input_digest(request.input.as_deref())?,
            request,
        })
    }

    /// The input, or `null` if there is none.
    pub fn input(&self) -> &Value {
        self.request.input.as_deref().unwrap_or(&Value::Null)
    }

    /// The digest of all that a policy or a person decided on.
    pub fn binding_digest(&self) -> Result<String> {
        let request = &self.request;
        digest::of_checked(&Binding {
            action: &request.action,
            action_id: &self.action_id,
            actor: &self.actor,
            authorization_details: request.authorization_details.as_deref(),
            context: request.context.as_ref(),
            effects: &request.effects,
            expires_at: request.expires_at,
            input_digest: &self.input_digest,
            purpose: self.purpose.as_deref(),
            resource: &request.resource,
            spend: request.spend.as_ref(),
        })
    }

    /// Gives an action with no idempotency key the id of a simulation: `sim_` and the request's digest.
    pub fn simulated(mut self) -> Result<Self> {
        #[derive(Serialize)]
        struct Asked<'a> {
            actor: &'a Actor,
            #[serde(flatten)]
            request: &'a ActionRequest,
        }
        if self.request.idempotency_key.is_none() {
            self.action_id =
                format!("sim_{}", digest::of_checked(&Asked { actor: &self.actor, request: &self.request })?);
        }
        Ok(self)
    }

    /// Fails if it is too large to store.
    pub(super) fn stored_form(&self) -> Result<String> {
        let text = encode(self)?;
        if text.len() > limits::ACTION_BYTES {
            return Err(Error::invalid(format!("the action is larger than {} bytes", limits::ACTION_BYTES)));
        }
        Ok(text)
    }
}

pub(super) fn input_digest(input: Option<&Value>) -> Result<String> {
    digest::of(input.unwrap_or(&Value::Null))
}
