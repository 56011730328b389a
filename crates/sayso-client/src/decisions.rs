//! Evaluations and explanations.

use sayso::policy::{Explanation, Obligation, Outcome, Request, json};
use sayso::{APPROVAL_REQUIRED, Check};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{Client, Result};

/// The answer to an evaluation.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct Evaluated {
    /// Allow, ask or deny.
    pub outcome: Outcome,
    /// Why it is not an allow: the policy's `message`, or else the server's own line.
    pub message: Option<String>,
    /// What must be done with it. An allow has some only if `context.supported_obligations` lists them.
    pub obligations: Vec<Obligation>,
}

impl Client {
    /// Asks the server's AuthZEN endpoint. The server uses its own clock and its own view of the connection.
    pub fn evaluate(&self, request: &Request<'_>) -> impl Future<Output = Result<Evaluated>> + use<'_> {
        #[derive(Deserialize)]
        struct Answer {
            decision: bool,
            #[serde(default)]
            context: Context,
        }
        #[derive(Default, Deserialize)]
        struct Context {
            #[serde(default)]
            obligations: Vec<Obligation>,
            #[serde(flatten)]
            rest: Value,
        }
        let mut context = request.context.cloned().unwrap_or_default();
        context.extend(request.input.map(|input| ("input".into(), input.clone())));
        let properties = |all: Option<&json::Object>| all.cloned().unwrap_or_default();
        let body = json!({
            "subject": {"type": request.subject.kind(), "id": request.subject.id(), "properties": properties(request.subject_properties)},
            "action": {"name": request.action, "properties": properties(request.action_properties)},
            "resource": {"type": request.resource_type, "id": request.resource_id, "properties": properties(request.resource_properties)},
            "context": context,
        });
        async move {
            let Answer { decision, context } = self.post(&["authz", "v1", "evaluation"], &body).await?;
            let text = |pointer| context.rest.pointer(pointer).and_then(Value::as_str);
            let outcome = match (decision, text("/reason")) {
                (true, _) => Outcome::Allow,
                (false, Some(APPROVAL_REQUIRED)) => Outcome::Ask,
                (false, _) => Outcome::Deny,
            };
            Ok(Evaluated {
                outcome,
                message: text("/reason_user/en").or(text("/reason_admin/en")).map(Into::into),
                obligations: context.obligations,
            })
        }
    }

    /// A decision with its reasons. For admins.
    pub async fn explain(&self, check: &Check) -> Result<Explanation> {
        self.post(&["explain"], check).await
    }
}
