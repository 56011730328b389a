//! The rules that most tests share, and short names for the requests that they make.

use serde_json::{Value, json};

use crate::support::{Http, Reply, text};

pub(crate) const POLICY: &str = r#"agents: [{id: bot, capabilities: [delegate.on_behalf]}, {id: other}]
users: [{id: maria}, {id: noor}, {id: omar}]
tuples:
  - permission:customer.*#grantee@agent:bot
  - group:finance#member@user:maria
  - group:finance#member@user:noor
policies:
  - name: large-refunds
    effect: require_approval
    action: refund
    when: input.amount > 5000
    approvers: group:finance#member
    message: Finance looks at large refunds.
  - {name: two-to-close, effect: require_approval, action: close, approvers: "group:finance#member", quorum: 2}
  - {name: no-deletes, effect: deny, action: delete, message: Nothing is deleted.}
"#;

pub(crate) const ACTIONS: &str = "/api/v1/actions";
pub(crate) const START: &str = "/api/v1/actions/start";
pub(crate) const TUPLES: &str = "/api/v1/tuples";
pub(crate) const EVALUATION: &str = "/access/v1/evaluation";

/// An amount that runs at once.
pub(crate) const SMALL: u64 = 2000;
/// An amount that waits for finance.
pub(crate) const LARGE: u64 = 12000;

pub(crate) fn action(name: &str) -> Value {
    json!({"action": name, "resource": {"type": "customer", "id": "c1"}, "effects": ["write"]})
}

pub(crate) fn refund(amount: u64) -> Value {
    crate::support::with(&action("refund"), json!({"input": {"amount": amount}}))
}

/// An AuthZEN entity from `type:id`, or from a type alone.
pub(crate) fn entity(name: &str) -> Value {
    name.split_once(':').map_or_else(|| json!({"type": name}), |(kind, id)| json!({"type": kind, "id": id}))
}

pub(crate) fn question(subject: &str, action: &str, resource: &str) -> Value {
    json!({"subject": entity(subject), "action": {"name": action}, "resource": entity(resource)})
}

impl Http {
    /// Requests an action, and gives its id.
    pub(crate) fn ask(&self, request: &Value) -> String {
        text(&self.post(ACTIONS, request).ok()["action"]["actionId"]).into()
    }

    pub(crate) fn state(&self, action: &str) -> Value {
        self.get(&format!("{ACTIONS}/{action}")).ok()
    }

    /// An `approve` or a `lease`, with no body and no content type.
    pub(crate) fn step(&self, action: &str, step: &str) -> Reply {
        Reply::to(self.request(&format!("POST {ACTIONS}/{action}/{step}")))
    }

    pub(crate) fn reject(&self, action: &str) -> Reply {
        self.post(&format!("{ACTIONS}/{action}/reject"), &json!({"reason": " Wrong customer "}))
    }

    /// Leases an action, and gives the lease's id.
    pub(crate) fn lease(&self, action: &str) -> String {
        text(&self.step(action, "lease").ok()["leaseId"]).into()
    }

    pub(crate) fn consume(&self, lease: &str) -> Reply {
        self.post(&format!("/api/v1/leases/{lease}/consume"), &json!({"executor": "billing"}))
    }

    pub(crate) fn report(&self, lease: &str, report: &Value) -> Reply {
        self.post(&format!("/api/v1/leases/{lease}/receipt"), report)
    }

    pub(crate) fn allows(&self, subject: &str, action: &str, resource: &str) -> bool {
        self.post(EVALUATION, &question(subject, action, resource)).ok()["decision"].as_bool().unwrap()
    }
}
