//! Each kind of call, made at one node and entered in the history.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use serde_json::{Value, json};

use super::NODES;
use super::cluster::{ADMIN, Cluster};
use super::history::{Call, Op, Outcome};
use crate::shop::{ACTIONS, EVALUATION, START, TUPLES, entity, question};
use crate::support::{PATIENCE, text, with, within};

/// A name that nothing else has, and that is not the start of another.
pub(super) fn unique(prefix: &str) -> String {
    static MADE: AtomicU64 = AtomicU64::new(0);
    format!("{prefix}{:07}", MADE.fetch_add(1, Ordering::Relaxed))
}

/// Something that lets the agent edit a document, until it is revoked.
#[derive(Clone)]
pub(super) struct Grant {
    name: String,
    /// The id and the secret of a token, which is used on a document that is always open. Without
    /// one the grant is a tuple, on a document of its own.
    token: Option<(String, String)>,
}

impl Grant {
    pub(super) fn new() -> Self {
        Self { name: unique("tuple-"), token: None }
    }

    pub(super) fn tuple(&self) -> String {
        format!("{}#edit@agent:bot", self.resource())
    }

    fn resource(&self) -> String {
        format!("doc:{}", if self.token.is_some() { "open" } else { &self.name })
    }
}

pub(super) struct Action {
    grant: Grant,
    key: String,
    request: Value,
}

impl Action {
    pub(super) fn new(grant: &Grant, needs_approval: bool) -> Self {
        let (key, input) =
            (unique("action-"), if needs_approval { json!({"large": true}) } else { json!({}) });
        let request = json!({
            "action": "edit", "resource": entity(&grant.resource()), "effects": ["write"],
            "input": input, "idempotencyKey": key,
        });
        Self { grant: grant.clone(), key, request }
    }
}

/// A caller of one node.
#[derive(Clone, Copy)]
pub(super) struct At<'a> {
    cluster: &'a Cluster,
    node: usize,
    /// After this it hangs up.
    pub(super) patience: Duration,
}

/// What a call is about: its kind, its grant and its action.
type About<'a> = (Op, &'a str, &'a str);

impl Cluster {
    /// Nodes are counted round, so `node + 1` is always another.
    pub(super) fn at(&self, node: usize) -> At<'_> {
        At { cluster: self, node: node % NODES, patience: PATIENCE }
    }
}

impl At<'_> {
    pub(super) fn write(self, grant: &Grant) -> Outcome {
        let (about, body) = ((Op::WriteTuple, &*grant.name, ""), json!({"write": [grant.tuple()]}));
        let outcome = self.call(about, ADMIN, &format!("POST {TUPLES}"), &body, Some);
        self.cluster.grants.lock().unwrap().extend(outcome.yes().map(|_| grant.clone()));
        outcome
    }

    pub(super) fn grant_tuple(self) -> Option<Grant> {
        Some(Grant::new()).filter(|grant| self.write(grant).yes().is_some())
    }

    pub(super) fn grant_token(self) -> Option<Grant> {
        let (name, body) = (unique("token-"), json!({"subject": "agent:bot"}));
        let outcome = self.call((Op::IssueToken, &name, ""), ADMIN, "POST /api/v1/tokens", &body, Some);
        let made = outcome.yes()?;
        let grant = Grant { name, token: Some((text(&made["id"]).into(), text(&made["token"]).into())) };
        self.cluster.grants.lock().unwrap().push(grant.clone());
        Some(grant)
    }

    pub(super) fn revoke(self, grant: &Grant) -> Outcome {
        let (op, route, body) = match &grant.token {
            Some((id, _)) => (Op::RevokeToken, format!("DELETE /api/v1/tokens/{id}"), json!({})),
            None => (Op::DeleteTuple, format!("POST {TUPLES}"), json!({"delete": [grant.tuple()]})),
        };
        self.call((op, &grant.name, ""), ADMIN, &route, &body, Some)
    }

    pub(super) fn evaluate(self, grant: &Grant) -> Outcome {
        let (route, body) = (format!("POST {EVALUATION}"), question("agent:bot", "edit", &grant.resource()));
        let allowed = |answer: Value| (answer["decision"] == true).then_some(Value::Null);
        self.call((Op::Evaluate, &grant.name, ""), self.token(grant), &route, &body, allowed)
    }

    /// Evaluates until the node answers. `None` if it never does.
    pub(super) fn allows(self, grant: &Grant) -> Option<bool> {
        let mut outcome = Outcome::Unknown;
        let answers = || {
            outcome = self.evaluate(grant);
            outcome != Outcome::Unknown
        };
        within(self.patience, answers).then(|| outcome.yes().is_some())
    }

    /// Gives the action's id.
    pub(super) fn request(self, action: &Action) -> Option<String> {
        let stored = |mut state: Value| Some(state["action"].take());
        let outcome = self.step(Op::Request, action, ACTIONS, &action.request, stored);
        outcome.yes().map(|stored| text(&stored["actionId"]).into())
    }

    /// `op` is an approve or a reject.
    pub(super) fn vote(self, op: Op, approver: usize, action: &Action, id: &str) -> Outcome {
        let (verb, body) =
            if op == Op::Approve { ("approve", json!({})) } else { ("reject", json!({"reason": "No"})) };
        let (about, route) = ((op, &*action.grant.name, &*action.key), format!("POST {ACTIONS}/{id}/{verb}"));
        self.call(about, &self.cluster.approvers[approver], &route, &body, Some)
    }

    /// Gives the lease's id.
    pub(super) fn lease(self, action: &Action, id: &str) -> Option<String> {
        let outcome = self.step(Op::Lease, action, &format!("{ACTIONS}/{id}/lease"), &json!({}), Some);
        outcome.yes().map(|lease| text(&lease["leaseId"]).into())
    }

    pub(super) fn consume(self, action: &Action, lease: &str, executor: &str) -> Outcome {
        let (path, body) = (format!("/api/v1/leases/{lease}/consume"), json!({"executor": executor}));
        self.step(Op::Consume, action, &path, &body, |_| Some(executor.into()))
    }

    /// Gives the lease's id if this call may run the effect.
    pub(super) fn start(self, action: &Action) -> Option<String> {
        let (executor, mut lease) = (unique("executor-"), None);
        self.step(Op::Start, action, START, &with(&action.request, json!({"executor": executor})), |state| {
            lease = state["lease"]["leaseId"].as_str().map(String::from);
            lease.is_some().then(|| executor.into())
        });
        lease
    }

    pub(super) fn receipt(self, action: &Action, lease: &str) -> Outcome {
        let report = json!({"status": "succeeded", "result": unique("result-")});
        self.step(Op::Receipt, action, &format!("/api/v1/leases/{lease}/receipt"), &report, Some)
    }

    fn token<'a>(&'a self, grant: &'a Grant) -> &'a str {
        grant.token.as_ref().map_or(&self.cluster.bot, |(_, secret)| secret)
    }

    fn step(
        self,
        op: Op,
        action: &Action,
        path: &str,
        body: &Value,
        yes: impl FnOnce(Value) -> Option<Value>,
    ) -> Outcome {
        let about = (op, &*action.grant.name, &*action.key);
        self.call(about, self.token(&action.grant), &format!("POST {path}"), body, yes)
    }

    /// `yes` picks what to keep of a 200, or finds that it is a no.
    fn call(
        self,
        (op, grant, action): About<'_>,
        token: &str,
        route: &str,
        body: &Value,
        yes: impl FnOnce(Value) -> Option<Value>,
    ) -> Outcome {
        let Self { cluster, node, patience } = self;
        let request = cluster.http(node, token).map(|http| http.request(route).json(body).timeout(patience));
        let began = cluster.now();
        let reply = request.and_then(|request| request.send().ok());
        let reply = reply.and_then(|reply| Some((reply.status().as_u16(), reply.bytes().ok()?)));
        let ended = cluster.now();
        let outcome = match reply {
            Some((200, body)) => {
                yes(serde_json::from_slice(&body).unwrap()).map_or(Outcome::No, Outcome::Yes)
            }
            Some((401 | 403 | 409, _)) if token != ADMIN => Outcome::No,
            Some((503, _)) | None => Outcome::Unknown,
            Some((status, body)) => Outcome::Wrong(format!("{status} {}", String::from_utf8_lossy(&body))),
        };
        let (grant, action) = (grant.into(), action.into());
        cluster.calls.lock().unwrap().push(Call {
            op,
            node,
            grant,
            action,
            began,
            ended,
            outcome: outcome.clone(),
        });
        outcome
    }
}
