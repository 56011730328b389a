//! One question as a person writes it: on the command line, in a policy file's tests, or to explain.

use sayso_policy::{Explanation, ObjectRef, Outcome, Problem, Request, Snapshot, Subject, json};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{Millis, Money};

/// May this subject take this action on this resource? It is decided as an evaluation is.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Check {
    /// `agent:ID` or `user:ID`.
    pub subject: String,
    /// The action's name.
    pub action: String,
    /// `TYPE:ID`.
    pub resource: String,
    /// Read by policies as `input`.
    #[serde(default, deserialize_with = "json::optional", skip_serializing_if = "Option::is_none")]
    pub input: Option<Value>,
    /// Read by policies as `context`, and by the model's conditions.
    #[serde(default, deserialize_with = "json::optional_object", skip_serializing_if = "Option::is_none")]
    pub context: Option<json::Object>,
    /// Read by policies as `action.effects`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub effects: Option<Vec<String>>,
    /// Read by policies as `action.spend`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub spend: Option<Money>,
    /// What an evaluation would send as `properties`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub properties: Option<Properties>,
    /// The time to decide at, such as `2027-03-01T09:00:00Z`. By default it is now.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub at: Option<jiff::Timestamp>,
    /// In a test, what the decision must be.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expect: Option<Outcome>,
}

/// The `properties` of an evaluation's three parts.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Properties {
    /// Overlays the subject's custom attributes.
    #[serde(deserialize_with = "json::object")]
    pub subject: json::Object,
    /// Read as `action.<name>`.
    #[serde(deserialize_with = "json::object")]
    pub action: json::Object,
    /// Overlays the resource's attributes.
    #[serde(deserialize_with = "json::object")]
    pub resource: json::Object,
}

impl Check {
    /// Decides it on a snapshot, with the reasons. `now` is used unless it has its own time.
    pub fn explain(&self, snapshot: &Snapshot, now: Millis) -> Result<Explanation, Problem> {
        self.as_request(|request| snapshot.explain(&request.at(request.now.unwrap_or(now))))
    }

    /// Gives `use_request` the request that this stands for.
    pub fn as_request<T>(&self, use_request: impl FnOnce(&Request<'_>) -> T) -> Result<T, Problem> {
        let subject = ObjectRef::requested(&self.subject).map_err(|problem| problem.within("subject"))?;
        let resource = ObjectRef::requested(&self.resource).map_err(|problem| problem.within("resource"))?;
        let subject =
            Subject::new(subject.kind(), subject.id()).map_err(|problem| problem.within("subject"))?;
        let properties = self.properties.as_ref();
        let mut of_action = properties.map(|all| all.action.clone()).unwrap_or_default();
        of_action.extend(action_properties(self.effects.as_deref(), self.spend.as_ref()));

        let mut request = Request::new(subject, &self.action, resource.kind(), resource.id());
        request.subject_properties = properties.map(|all| &all.subject);
        request.action_properties = Some(&of_action);
        request.resource_properties = properties.map(|all| &all.resource);
        request.input = self.input.as_ref();
        request.context = self.context.as_ref();
        request.now = self.at.map(|at| at.as_millisecond());
        request.takes_obligations = true;
        request.check()?;
        Ok(use_request(&request))
    }
}

/// What policies read of an action beside its name.
pub(crate) fn action_properties(effects: Option<&[String]>, spend: Option<&Money>) -> json::Object {
    let effects = effects.map(|effects| ("effects".into(), json!(effects)));
    effects.into_iter().chain(spend.map(|spend| ("spend".into(), json!(spend)))).collect()
}
