//! A world in which Ann may order things, and passes that on to agents who may not.

use sayso::{ActionRequest, Bounds, Builder, Caller, Code, GrantRequest, Money, Report, Status};

use super::world::World;
use crate::support::{DAY, START};

/// A test can append `policies` and `limits`.
pub(super) const SHOP: &str = "
agents:
  - {id: lead, capabilities: [delegate.on_behalf, delegate.agents]}
  - {id: helper}
  - {id: intern}
  - {id: runner}
  - {id: bot}
users: [{id: ann}, {id: sam}, {id: maria}]
tuples:
  - permission:actions.execute#grantee@agent:runner
  - permission:order.*#grantee@agent:bot
  - permission:order.*#grantee@agent:runner
";
pub(super) const ANN: &str = "permission:order.*#grantee@user:ann";
pub(super) const ASK_MARIA: &str =
    "policies: [{name: ask, effect: require_approval, action: view, approvers: 'user:maria'}]";

pub(super) fn names(all: &[&str]) -> Vec<String> {
    all.iter().map(|&name| name.into()).collect()
}

/// To buy and view any order for a day, within this many cents.
pub(super) fn bounds(ceiling: u64) -> Bounds {
    Bounds {
        scopes: names(&["buy", "view"]),
        effects: names(&["purchase", "read"]),
        resource_types: names(&["order"]),
        resource_ids: None,
        spend_limit: Some(Money::new(ceiling, "USD")),
        expires_at: START + DAY,
    }
}

pub(super) fn root(agent: &str, bounds: Bounds) -> GrantRequest {
    GrantRequest { subject_agent_id: agent.into(), bounds, ..GrantRequest::default() }
}

pub(super) fn child(parent: &str, agent: &str, bounds: Bounds) -> GrantRequest {
    GrantRequest { parent_delegation_id: Some(parent.into()), ..root(agent, bounds) }
}

pub(super) fn buy(cents: u64) -> ActionRequest {
    ActionRequest::new("buy", "order", "o1").effect("purchase").spend(cents, "USD")
}

pub(super) fn view() -> ActionRequest {
    ActionRequest::new("view", "order", "o1").effect("read")
}

pub(super) fn cost(cents: u64) -> Report {
    Report::succeeded(&"done").cost(cents, "USD")
}

pub(super) async fn issue(issuer: Caller, request: GrantRequest) -> String {
    issuer.delegate(request).await.unwrap().delegation_id
}

impl World {
    pub(super) async fn shop(more: &str) -> Self {
        Self::shop_built(more, |builder| builder).await
    }

    pub(super) async fn shop_built(more: &str, adjust: impl FnOnce(Builder) -> Builder) -> Self {
        let world = Self::built(adjust).await;
        world.apply(&format!("{SHOP}{more}")).await;
        world.write(&[ANN]).await;
        world
    }

    /// The grants from Ann to the lead, on to the helper and on to the intern, each with this ceiling.
    pub(super) async fn chain(&self, ceiling: u64) -> [String; 3] {
        let top = issue(self.user("ann"), root("lead", bounds(ceiling))).await;
        let middle = issue(self.agent("lead"), child(&top, "helper", bounds(ceiling))).await;
        let bottom = issue(self.agent("helper"), child(&middle, "intern", bounds(ceiling))).await;
        [top, middle, bottom]
    }

    /// The id of the lease that it consumed. A deny is given as [`Code::Denied`].
    pub(super) async fn starts(&self, agent: &str, request: ActionRequest) -> Result<String, Code> {
        let state = self.agent(agent).start(request, "worker").await.map_err(|error| error.code())?;
        state.lease.map(|lease| lease.lease_id).ok_or(Code::Denied)
    }

    /// The id of a new action, which must have this status.
    pub(super) async fn asks(&self, agent: &str, request: ActionRequest, status: Status) -> String {
        let state = self.agent(agent).request(request).await.unwrap();
        assert_eq!(state.status, status);
        state.id().into()
    }

    /// The ids of a new action and of its lease, which is not consumed.
    pub(super) async fn reserves(&self, agent: &str, request: ActionRequest) -> (String, String) {
        let id = self.asks(agent, request, Status::Ready).await;
        let lease = self.agent(agent).lease(&id).await.unwrap();
        (id, lease.lease_id)
    }

    pub(super) async fn spent(&self, grant: &str) -> u64 {
        let all = self.admin().delegations(None).await.unwrap();
        all.into_iter().find(|one| one.grant.delegation_id == grant).unwrap().spent.unwrap().amount_minor
    }
}
