//! A small organization on the store under test, with a clock that moves only when told to.

use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use sayso::policy::{Request, Subject};
use sayso::{
    ActionRequest, Applied, AuditEntry, AuditFilter, Builder, Caller, ListOptions, Millis, NewToken, Policy,
    Sayso, Status, TokenRequest,
};
use serde_json::json;

use super::faulty::{Faults, Faulty};
use super::fixture::Fixture;
use crate::support::{START, changes, document};

/// It ends in `policies`, so that a test can append its own.
pub(super) const RULES: &str = "
agents: [{id: bot}, {id: other}, {id: runner}]
users: [{id: maria}, {id: omar}, {id: lena}, {id: sam}, {id: rita, roles: [reviewer]}]
roles: {reviewer: [actions.approve]}
tuples:
  - permission:customer.*#grantee@agent:other
  - permission:actions.execute#grantee@agent:runner
  - group:legal#member@user:lena
policies:
  - name: large-refunds
    effect: require_approval
    action: refund
    when: input.amount > 5000
    approvers: group:finance#member
    message: Finance must agree.
  - {name: no-deletes, effect: deny, action: delete, message: Nothing is deleted.}
";

// The API writes these, so a test can delete them.
pub(super) const GRANT: &str = "permission:customer.*#grantee@agent:bot";
pub(super) const MARIA: &str = "group:finance#member@user:maria";
pub(super) const OMAR: &str = "group:finance#member@user:omar";

pub(super) fn refund(amount: u64) -> ActionRequest {
    ActionRequest::new("refund", "customer", "c1").effect("write").input(json!({"amount": amount}))
}

pub(super) fn small() -> ActionRequest {
    refund(100)
}

pub(super) fn large() -> ActionRequest {
    refund(12_000)
}

pub(super) fn delete() -> ActionRequest {
    ActionRequest::new("delete", "customer", "c1")
}

pub(super) struct World {
    sayso: Sayso,
    time: Arc<AtomicI64>,
    pub(super) faults: Arc<Faults>,
    pub(super) fixture: Fixture,
}

impl Deref for World {
    type Target = Sayso;

    fn deref(&self) -> &Sayso {
        &self.sayso
    }
}

impl World {
    /// With [`RULES`] and the three tuples.
    pub(super) async fn new() -> Self {
        Self::built(|builder| builder).await
    }

    pub(super) async fn deciding(policy: impl Policy) -> Self {
        Self::built(|builder| builder.policy(policy)).await
    }

    pub(super) async fn built(adjust: impl FnOnce(Builder) -> Builder) -> Self {
        let world = Self::open(Fixture::new().await, Arc::new(START.into()), adjust).await;
        world.apply(RULES).await;
        world.write(&[GRANT, MARIA, OMAR]).await;
        world
    }

    /// With no rules at all.
    pub(super) async fn empty() -> Self {
        Self::open(Fixture::new().await, Arc::new(START.into()), |builder| builder).await
    }

    /// Closes it, and opens the same data again.
    pub(super) async fn reopen(self) -> Self {
        self.rebuilt(|builder| builder).await
    }

    pub(super) async fn rebuilt(self, adjust: impl FnOnce(Builder) -> Builder) -> Self {
        self.close().await.unwrap();
        Self::open(self.fixture, self.time, adjust).await
    }

    async fn open(fixture: Fixture, time: Arc<AtomicI64>, adjust: impl FnOnce(Builder) -> Builder) -> Self {
        let (faults, clock) = (Arc::<Faults>::default(), Arc::clone(&time));
        let store = Faulty { store: fixture.store().await, faults: Arc::clone(&faults) };
        let builder = Sayso::builder().store(store).clock(move || clock.load(Ordering::SeqCst));
        Self { sayso: adjust(builder).build().await.unwrap(), time, faults, fixture }
    }

    pub(super) fn advance(&self, span: Millis) {
        self.time.fetch_add(span, Ordering::SeqCst);
    }

    pub(super) fn bot(&self) -> Caller {
        self.agent("bot")
    }

    pub(super) async fn apply(&self, text: &str) -> Applied {
        self.admin().apply(document(text)).await.unwrap()
    }

    /// Applies [`RULES`] with one more policy.
    pub(super) async fn add_policy(&self, policy: &str) {
        self.apply(&format!("{RULES}  - {policy}\n")).await;
    }

    pub(super) async fn write(&self, tuples: &[&str]) {
        self.admin().change_tuples(changes(tuples, &[])).await.unwrap();
    }

    pub(super) async fn revoke(&self, tuple: &str) {
        self.admin().change_tuples(changes(&[], &[tuple])).await.unwrap();
    }

    /// The id of a new action of the bot's.
    pub(super) async fn requested(&self, request: ActionRequest) -> String {
        self.bot().request(request).await.unwrap().id().into()
    }

    /// The id of a large refund that Maria has approved.
    pub(super) async fn approved(&self) -> String {
        let id = self.requested(large()).await;
        self.user("maria").approve(&id).await.unwrap();
        id
    }

    /// The id of a new lease.
    pub(super) async fn leased(&self, action: &str) -> String {
        self.bot().lease(action).await.unwrap().lease_id
    }

    /// The ids of an action that is running, and of its lease.
    pub(super) async fn running(&self, request: ActionRequest) -> (String, String) {
        let lease = self.bot().start(request, "worker").await.unwrap().lease.unwrap();
        (lease.action_id, lease.lease_id)
    }

    pub(super) async fn status(&self, action: &str) -> Status {
        self.admin().inspect(action).await.unwrap().status
    }

    pub(super) async fn stored_actions(&self) -> usize {
        self.admin().actions(&ListOptions::default()).await.unwrap().data.len()
    }

    /// Evaluates a request written as `type:id action type:id`.
    pub(super) async fn allows(&self, request: &str) -> bool {
        allows(&self.admin(), request).await.unwrap()
    }

    pub(super) async fn token(&self, subject: &str, scopes: &[&str]) -> NewToken {
        let scopes = scopes.iter().map(|scope| scope.parse().unwrap()).collect();
        let request = TokenRequest {
            subject: subject.parse().unwrap(),
            expires_at: None,
            scopes,
            kind: Default::default(),
        };
        self.admin().create_token(request).await.unwrap()
    }

    /// The bearer of a new token.
    pub(super) async fn bearer(&self, subject: &str, scopes: &[&str]) -> Caller {
        self.authenticate(&self.token(subject, scopes).await.secret).await.unwrap()
    }

    /// The whole audit log, oldest first.
    pub(super) async fn log(&self) -> Vec<AuditEntry> {
        let mut entries = Vec::new();
        loop {
            let page = self.admin().audit(&AuditFilter::default(), entries.len() as u64, 100).await.unwrap();
            entries.extend(page.entries);
            if entries.len() as u64 == page.total {
                entries.reverse();
                return entries;
            }
        }
    }

    /// What the log says happened to one thing, oldest first.
    pub(super) async fn events(&self, target: &str) -> Vec<String> {
        let about = self.log().await.into_iter().filter(|entry| entry.target_id == target);
        about.map(|entry| entry.event_type).collect()
    }
}

pub(super) async fn allows(caller: &Caller, request: &str) -> sayso::Result<bool> {
    let words: Vec<_> = request.split([' ', ':']).collect();
    let subject = Subject::new(words[0], words[1]).unwrap();
    caller.is_allowed(&Request::new(subject, words[2], words[3], words[4])).await
}
