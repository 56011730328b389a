//! What decides an action: the rules, or a policy of the host's.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use sayso::{
    ActionRequest, BoxError, Code, Policy, Question, Requirement, Rules, Ruling, Status, Terms, async_trait,
};
use serde_json::json;

use super::fixture::Fixture;
use super::world::{World, large, small};
use crate::support::{START, code};

#[tokio::test]
async fn nothing_is_allowed_by_default() {
    let fixture = Fixture::new().await;
    let (bare, denying) =
        (fixture.builder().await.build().await.unwrap(), World::deciding(sayso::deny_all).await);
    for agent in [bare.agent("bot"), denying.bot()] {
        let state = agent.start(small(), "worker").await.unwrap();
        assert_eq!((state.status, state.decision.reason()), (Status::Denied, Some("default_deny")));
        assert_eq!(code(agent.lease(state.id()).await), Code::Denied);
    }
}

#[tokio::test]
async fn a_closure_allows_denies_and_asks() {
    let world = World::deciding(|asked: &Question| match &*asked.action.request.action {
        "read" => Ruling::allow().until(asked.now + 5),
        "stale" => Ruling::allow().until(asked.now),
        "send" => Ruling::ask_all([Requirement::new("Two must agree.", ["ann", "bo"]).quorum(2)]),
        "misnamed" => Ruling::ask("Nobody has this id.", [""]),
        "unasked" => Ruling::ask_all([]),
        _ => Ruling::deny("not_today"),
    })
    .await;
    let request = async |action| world.bot().request(ActionRequest::new(action, "t", "1")).await.unwrap();
    assert_eq!(world.bot().lease(request("read").await.id()).await.unwrap().expires_at, START + 5);
    for (action, reason) in [("stale", "decision_expired"), ("unasked", "default_deny"), ("x", "not_today")] {
        let state = request(action).await;
        assert_eq!((state.status, state.decision.reason()), (Status::Denied, Some(reason)));
    }
    assert_eq!(code(world.user("rita").approve(request("misnamed").await.id()).await), Code::Forbidden);
    let send = request("send").await;
    assert_eq!(code(world.user("maria").approve(send.id()).await), Code::Forbidden);
    assert_eq!(world.user("ann").approve(send.id()).await.unwrap().status, Status::Pending);
    assert_eq!(world.user("bo").approve(send.id()).await.unwrap().status, Status::Ready);
}

#[tokio::test]
async fn a_closure_may_read_the_approval_and_still_deny() {
    let world = World::deciding(|asked: &Question| match asked.approval {
        None => Ruling::ask("Maria must agree.", ["maria"]),
        Some(approval) if approval.conditions == Some(json!("ok")) => Ruling::allow(),
        Some(_) => Ruling::deny("wrong_conditions"),
    })
    .await;
    let refused = world.approved().await;
    assert_eq!(code(world.bot().lease(&refused).await), Code::Denied);

    let (id, terms) =
        (world.requested(large()).await, Terms { conditions: Some(json!("ok")), ..Terms::default() });
    let first = world.user("maria").approve_with(&id, terms.clone()).await.unwrap();
    assert_eq!(world.user("maria").approve_with(&id, terms).await.unwrap().approval, first.approval);
    world.leased(&id).await;
}

struct Remote {
    down: Arc<AtomicBool>,
}

#[async_trait]
impl Policy for Remote {
    async fn decide(&self, question: &Question<'_>) -> Result<Ruling, BoxError> {
        if self.down.load(Ordering::SeqCst) { Err("no route".into()) } else { Ok(Rules::rule(question)) }
    }
}

#[tokio::test]
async fn a_failing_policy_refuses_every_step_and_changes_nothing() {
    let down = Arc::<AtomicBool>::default();
    let world = World::deciding(Remote { down: Arc::clone(&down) }).await;
    let (pending, ready) = (world.requested(large()).await, world.requested(small()).await);
    let (bot, lease) = (world.bot(), world.leased(&world.requested(small()).await).await);
    let logged = world.log().await;

    down.store(true, Ordering::SeqCst);
    assert_eq!(code(bot.request(small()).await), Code::Unavailable);
    assert_eq!(code(bot.start(small(), "worker").await), Code::Unavailable);
    assert_eq!(code(bot.simulate(small()).await), Code::Unavailable);
    assert_eq!(code(world.user("maria").approve(&pending).await), Code::Unavailable);
    assert_eq!(code(bot.lease(&ready).await), Code::Unavailable);
    assert_eq!(code(bot.consume(&lease, "worker").await), Code::Unavailable);
    assert_eq!((world.stored_actions().await, world.log().await.len()), (3, logged.len()));

    down.store(false, Ordering::SeqCst);
    bot.consume(&lease, "worker").await.unwrap();
}

#[tokio::test]
async fn an_agent_cannot_vouch_for_a_resource() {
    let world = World::empty().await;
    let rules = "
agents: [{id: bot}]
resources: [{type: doc, id: own, attributes: {owner: bot}}, {type: doc, id: theirs, attributes: {owner: sam}}]
policies: [{name: owners, effect: allow, when: resource.owner == agent.id}]";
    world.apply(rules).await;
    for (id, status) in [("own", Status::Ready), ("theirs", Status::Denied), ("unlisted", Status::Denied)] {
        let mut request = ActionRequest::new("read", "doc", id);
        request.resource.properties = json!({"owner": "bot"}).as_object().cloned();
        assert_eq!(world.bot().request(request).await.unwrap().status, status, "{id}");
    }
}

#[tokio::test]
async fn an_agent_cannot_show_the_rules_another_input_or_another_hour() {
    let world = World::new().await;
    world.add_policy("{name: mornings, effect: deny, action: call, when: context.hour < 12}").await;
    let context = json!({"input": {"amount": 1}, "hour": 15}).as_object().cloned();
    for input in [None, Some(json!(null)), Some(json!({"amount": 12_000}))] {
        let request = ActionRequest { input: input.map(Into::into), context: context.clone(), ..small() };
        assert_eq!(world.bot().request(request).await.unwrap().status, Status::Pending);
    }
    let call = ActionRequest { context, ..ActionRequest::new("call", "customer", "c1") };
    assert_eq!(world.bot().request(call).await.unwrap().status, Status::Denied);
}

#[tokio::test]
async fn an_agent_cannot_supply_the_parameters_of_a_condition() {
    let world = World::empty().await;
    let rules = "
model: |
  model
    schema 1.1
  type agent
  type doc
    relations
      define read: [agent with cleared, agent with before]
  condition cleared(level: int) { level > 3 }
  condition before(current_time: timestamp, end: timestamp) { current_time < end }
agents: [{id: bot}]
tuples:
  - {user: 'agent:bot', relation: read, object: 'doc:secret', condition: {name: cleared}}
  - {user: 'agent:bot', relation: read, object: 'doc:old', condition: {name: before, context: {end: '2020-01-01T00:00:00Z'}}}
  - {user: 'agent:bot', relation: read, object: 'doc:new', condition: {name: before, context: {end: '2040-01-01T00:00:00Z'}}}
";
    world.apply(rules).await;
    let claims = json!({"level": 9, "current_time": "2019-01-01T00:00:00Z", "end": "2040-01-01T00:00:00Z"});
    for (id, status) in [("secret", Status::Denied), ("old", Status::Denied), ("new", Status::Ready)] {
        let request = ActionRequest::new("read", "doc", id).input(claims.clone());
        let request = ActionRequest { context: claims.as_object().cloned(), ..request };
        assert_eq!(world.bot().request(request).await.unwrap().status, status, "{id}");
    }
}

#[tokio::test]
async fn approval_wins_over_an_allow_of_the_same_tool() {
    let world = World::empty().await;
    let rules = "
agents: [{id: bot}]
policies:
  - {name: may, effect: allow, resource: pay/refund, priority: 1000}
  - {name: must-ask, effect: require_approval, resource: pay/refund}";
    world.apply(rules).await;
    let id = world.requested(ActionRequest::new("invoke", "mcp_tool", "pay/refund")).await;
    assert_eq!(world.status(&id).await, Status::Pending);
    assert!(!world.allows("agent:bot invoke mcp_tool:pay/refund").await);
}

#[tokio::test]
async fn the_policies_in_force_are_found_by_name_and_given_in_parts() {
    let fixture = Fixture::new().await;
    let admin = fixture.builder().await.build().await.unwrap().admin();
    let file = "policies:
  - {name: pay-ask, effect: require_approval}
  - {name: pay-allow, effect: allow}
  - {name: other, effect: deny}
  - {name: Pay-deny, effect: deny}";
    admin.apply(sayso::file::PolicyFile::parse("rules.yaml", file).unwrap().document).await.unwrap();
    let names = |find, places| {
        let found = admin.in_force(find, places).unwrap();
        (Vec::from_iter(found.policies.into_iter().map(|(policy, _)| policy.name)).join(" "), found.matching)
    };
    assert_eq!(names("", 0..usize::MAX), ("Pay-deny other pay-allow pay-ask".into(), 4));
    assert_eq!(names("PAY", 0..2), ("Pay-deny pay-allow".into(), 3));
    assert_eq!(names("PAY", 2..4), ("pay-ask".into(), 3));
    assert_eq!(names("PAY", usize::MAX..usize::MAX), (String::new(), 3));
}
