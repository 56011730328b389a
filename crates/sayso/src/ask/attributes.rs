//! Attribute checks, in which policies alone decide.

use std::sync::Arc;

use sayso_policy::{Decision, Denial, Policy, Request, Slug, json};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::{Asked, Asking, read_id};
use crate::{Caller, Error, Listed, Result, limits};

/// One attribute check, about the caller.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AttributeQuestion {
    /// The resource's type.
    #[serde(alias = "resource_type")]
    pub resource_type: String,
    /// The action's name.
    pub action: String,
    /// A string or an integer. Without it, the question is about the type as a whole.
    #[serde(alias = "resource_id")]
    pub resource_id: Option<Value>,
}

/// The answer to an [`AttributeQuestion`].
#[derive(Clone, Debug, PartialEq)]
pub struct AttributeCheck {
    /// The decision.
    pub asked: Asked,
    /// The resource's id, as text.
    pub resource_id: Option<String>,
    /// The policies that decided, by priority.
    pub matched: Vec<MatchedPolicy>,
}

/// A policy that decided an [`AttributeQuestion`].
#[derive(Clone, Debug, PartialEq)]
pub struct MatchedPolicy {
    /// Its number.
    pub number: u64,
    /// Its name.
    pub name: String,
    /// What it says. For admins and holders of the permission `policies.view`.
    pub whole: Option<Listed<Policy>>,
}

impl Caller {
    /// Answers each question, or says what is wrong with it. A user's token needs the scope `abac.read`.
    pub async fn check_attributes(
        &self,
        questions: &[AttributeQuestion],
        environment: Option<&json::Object>,
    ) -> Result<Vec<Result<AttributeCheck>>> {
        let mut asking = self.asking(environment).await?;
        self.admit_abac_reader(&asking.state)?;
        if questions.len() > limits::CHECKS {
            return Err(Error::invalid(format!("one call makes at most {} checks", limits::CHECKS)));
        }
        Ok(questions.iter().map(|question| asking.by_policies(question)).collect())
    }
}

impl Asking<'_> {
    fn by_policies(&mut self, question: &AttributeQuestion) -> Result<AttributeCheck> {
        let resource_type =
            Slug::requested(&question.resource_type).map_err(|problem| problem.within("resourceType"))?;
        let action = Slug::requested(&question.action).map_err(|problem| problem.within("action"))?;
        let resource_id = question.resource_id.as_ref().map(|id| read_id("resourceId", id)).transpose()?;
        let id = resource_id.as_deref().unwrap_or_default();
        let request =
            self.complete(Request::new(self.subject(), action.as_str(), resource_type.as_str(), id));

        let state = Arc::clone(&self.state);
        let (decision, allows) = state.snapshot.decide_by_policies(&request, &self.chain);
        let matched = match &decision {
            Decision::Deny(Denial::Policy(deny) | Denial::Obligation(deny)) => vec![deny.policy],
            Decision::Ask(_, asks) => asks.iter().map(|ask| ask.policy).collect(),
            _ => allows,
        };
        let mut coverage = sayso_policy::Coverage::from(decision);
        // A role that grants it too is not what decided.
        coverage.grant = coverage.grant.and(matched.first().copied().map(sayso_policy::Grant::Policy));
        let asked = self.read(coverage, self.is_in_scope(&request));
        self.note(&request, &asked, ["abac.check_allowed", "abac.check_denied"], false);
        let views = !matched.is_empty() && self.caller.views_policies_in(&state);
        let matched =
            matched.into_iter().map(|policy| state.listed_policy(policy)).map(|listed| MatchedPolicy {
                number: listed.entry.number,
                name: listed.record.name.clone(),
                whole: views.then_some(listed),
            });
        Ok(AttributeCheck { asked, resource_id, matched: matched.collect() })
    }
}
