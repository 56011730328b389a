//! Who issues a grant, how it narrows, and how it ends.

use sayso::{ActionRequest, Bounds, Code, GrantRequest, Money, Status, dangerously_allow_all};
use serde_json::json;

use super::faulty::Fault;
use super::shop::{ANN, ASK_MARIA, SHOP, bounds, buy, child, issue, names, root, view};
use super::world::World;
use crate::support::{DAY, START, code};

fn with_ids(ids: &[&str]) -> Bounds {
    Bounds { resource_ids: Some(names(ids)), ..bounds(1000) }
}

#[tokio::test]
async fn an_agent_acts_for_a_user_only_under_a_grant_of_its_own() {
    let world = World::shop("").await;
    let [top, _, bottom] = world.chain(1000).await;
    let under = world.agent("intern").request(view().under(&bottom)).await.unwrap();
    assert_eq!((under.status, under.action.actor.user_id.as_deref()), (Status::Ready, Some("ann")));
    assert_eq!(under.action.request.expires_at, Some(START + DAY));

    let alone = world.agent("intern").request(view()).await.unwrap();
    assert_eq!((alone.status, alone.action.actor.user_id), (Status::Denied, None));
    assert_eq!(world.starts("intern", view().under(&top)).await, Err(Code::DelegationMismatch));
    assert_eq!(world.starts("intern", view().under("dlg_none")).await, Err(Code::UnknownDelegation));
}

#[tokio::test]
async fn a_root_comes_from_its_user_an_admin_or_an_agent_with_the_capability() {
    let world = World::shop("").await;
    let for_ann = || GrantRequest { user_id: Some("ann".into()), ..root("lead", bounds(1)) };
    for other in [world.user("sam"), world.agent("lead")] {
        assert_eq!(code(other.delegate(for_ann()).await), Code::Forbidden);
    }
    let by_admin = issue(world.admin(), for_ann()).await;
    world.starts("lead", view().under(&by_admin)).await.unwrap();
    assert_eq!(code(world.user("ann").delegate(root("helper", bounds(1))).await), Code::Forbidden);
    assert_eq!(code(world.agent("bot").delegate(root("helper", bounds(1))).await), Code::Forbidden);

    let own = issue(world.agent("lead"), root("helper", bounds(1))).await;
    assert_eq!(world.starts("helper", view().under(&own)).await, Err(Code::Denied));
    world.write(&["permission:order.view#grantee@agent:lead"]).await;
    world.starts("helper", view().under(&own)).await.unwrap();
}

#[tokio::test]
async fn nobody_but_an_admin_names_another_as_the_issuer() {
    let world = World::shop("").await;
    let as_bot = || GrantRequest { issuer_agent_id: Some("bot".into()), ..root("lead", bounds(1)) };
    for other in [world.bearer("user:ann", &[]).await, world.agent("lead")] {
        assert_eq!(code(other.delegate(as_bot()).await), Code::DelegationMismatch);
    }
    assert_eq!(world.admin().delegate(as_bot()).await.unwrap().issuer_agent_id, "bot");
}

#[tokio::test]
async fn a_malformed_grant_is_refused() {
    let world = World::shop("").await;
    for bad in [
        Bounds { scopes: Vec::new(), ..bounds(1) },
        Bounds { effects: names(&[""]), ..bounds(1) },
        Bounds { resource_types: Vec::new(), ..bounds(1) },
        Bounds { spend_limit: Some(Money::new(1, "usd")), ..bounds(1) },
        Bounds { expires_at: START, ..bounds(1) },
        bounds(u64::MAX),
        with_ids(&[""]),
    ] {
        assert_eq!(code(world.user("ann").delegate(root("lead", bad)).await), Code::InvalidRequest);
    }
    let elsewhere = GrantRequest { audience: Some("elsewhere".into()), ..root("lead", bounds(1)) };
    assert_eq!(code(world.user("ann").delegate(elsewhere).await), Code::AudienceMismatch);
    assert_eq!(world.admin().delegations(None).await.unwrap(), []);

    // Read leniently, a misspelt `resourceIds` would mean any id.
    let mut written = json!(root("lead", bounds(1)));
    assert_eq!(serde_json::from_value::<GrantRequest>(written.clone()).unwrap().bounds, bounds(1));
    written["resourceId"] = json!(["o1"]);
    serde_json::from_value::<GrantRequest>(written).unwrap_err();
}

#[tokio::test]
async fn a_child_may_equal_its_parent_and_widen_nothing() {
    let world = World::shop("").await;
    let parent = || with_ids(&["o1", "o2"]);
    let (top, lead) = (issue(world.user("ann"), root("lead", parent())).await, world.agent("lead"));
    for (field, wider) in [
        ("expiresAt", Bounds { expires_at: START + DAY + 1, ..parent() }),
        ("scopes", Bounds { scopes: names(&["buy", "Buy"]), ..parent() }),
        ("scopes", Bounds { scopes: names(&["*"]), ..parent() }),
        ("effects", Bounds { effects: names(&["read", "delete"]), ..parent() }),
        ("resourceTypes", Bounds { resource_types: names(&["order", "customer"]), ..parent() }),
        ("resourceIds", with_ids(&["o1", "o3"])),
        ("resourceIds", Bounds { resource_ids: None, ..parent() }),
        ("spendLimit", Bounds { spend_limit: Some(Money::new(1001, "USD")), ..parent() }),
        ("spendLimit", Bounds { spend_limit: Some(Money::new(1, "EUR")), ..parent() }),
        ("spendLimit", Bounds { spend_limit: None, ..parent() }),
    ] {
        let error = lead.delegate(child(&top, "helper", wider)).await.unwrap_err();
        assert_eq!(error.code(), Code::Escalation);
        assert!(error.to_string().contains(field), "{error}");
    }
    let same = || child(&top, "helper", parent());
    for (issuer, request) in [
        (&lead, GrantRequest { user_id: Some("sam".into()), ..same() }),
        (&lead, GrantRequest { audience: Some("elsewhere".into()), ..same() }),
        (&world.agent("helper"), same()),
        (&world.user("lead"), same()),
    ] {
        assert_eq!(code(issuer.delegate(request).await), Code::DelegationMismatch);
    }
    let equal = lead.delegate(same()).await.unwrap();
    assert_eq!((equal.depth, equal.user_id.as_deref(), equal.bounds), (1, Some("ann"), parent()));
}

#[tokio::test]
async fn a_grant_that_may_not_spend_has_no_child_that_may_and_no_child_is_born_expired() {
    let world = World::shop("").await;
    let free = || Bounds { spend_limit: None, ..bounds(0) };
    let (top, lead) = (issue(world.user("ann"), root("lead", free())).await, world.agent("lead"));
    assert_eq!(code(lead.delegate(child(&top, "helper", bounds(1))).await), Code::Escalation);
    let expired = Bounds { expires_at: START, ..free() };
    assert_eq!(code(lead.delegate(child(&top, "helper", expired)).await), Code::InvalidRequest);

    let below = issue(lead, child(&top, "helper", free())).await;
    assert_eq!(world.starts("helper", buy(1).under(&below)).await, Err(Code::SpendExceeded));
    world.starts("helper", view().under(&below)).await.unwrap();
}

#[tokio::test]
async fn an_action_outside_its_grant_is_refused_whatever_the_policy() {
    let world = World::shop_built("", |builder| builder.policy(dangerously_allow_all)).await;
    let grant = issue(world.user("ann"), root("lead", with_ids(&["o1"]))).await;
    for (request, expected) in [
        (ActionRequest::new("delete", "order", "o1"), Code::OutsideDelegation),
        (ActionRequest::new("view", "customer", "o1"), Code::OutsideDelegation),
        (ActionRequest::new("view", "order", "o2"), Code::OutsideDelegation),
        (view().effect("send"), Code::OutsideDelegation),
        (buy(1001), Code::SpendExceeded),
        (buy(1).spend(1, "EUR"), Code::SpendExceeded),
    ] {
        assert_eq!(code(world.agent("lead").request(request.under(&grant)).await), expected);
    }
    world.starts("lead", buy(1000).under(&grant)).await.unwrap();
    let none = issue(world.user("ann"), root("lead", with_ids(&[]))).await;
    assert_eq!(world.starts("lead", view().under(&none)).await, Err(Code::OutsideDelegation));
}

#[tokio::test]
async fn a_chain_holds_nine_grants_unless_the_builder_says_otherwise() {
    let shallow = World::shop_built("", |builder| builder.delegation_depth(1)).await;
    for (world, depth) in [(World::shop("").await, 8), (shallow, 1)] {
        let mut last = issue(world.user("ann"), root("lead", bounds(1))).await;
        for _ in 0..depth {
            last = issue(world.agent("lead"), child(&last, "lead", bounds(1))).await;
        }
        let deeper = world.agent("lead").delegate(child(&last, "helper", bounds(1))).await;
        assert_eq!(code(deeper), Code::DepthExceeded);
        world.starts("lead", buy(1).under(&last)).await.unwrap();
    }
}

#[tokio::test]
async fn a_revocation_cascades_down_reports_what_runs_and_outlasts_a_restart() {
    let world = World::shop("").await;
    let [top, middle, bottom] = world.chain(1000).await;
    let sibling = issue(world.agent("lead"), child(&top, "intern", bounds(1))).await;
    let running = world.agent("intern").start(view().under(&bottom), "worker").await.unwrap();
    world.starts("intern", view().under(&sibling)).await.unwrap();
    for outsider in [world.user("sam"), world.agent("intern"), world.agent("bot")] {
        assert_eq!(code(outsider.revoke_delegation(&middle).await), Code::Forbidden);
    }

    let revoked = world.agent("lead").revoke_delegation(&middle).await.unwrap();
    assert_eq!(revoked.delegation_ids, [middle.as_str(), bottom.as_str()]);
    assert_eq!(revoked.running, [running.id()]);
    assert_eq!(world.user("ann").revoke_delegation(&middle).await.unwrap().revoked, 0);
    assert_eq!(world.events(&middle).await, ["delegation.issued", "delegation.revoked"]);

    let world = world.reopen().await;
    assert_eq!(world.starts("intern", view().under(&bottom)).await, Err(Code::DelegationInactive));
    let onward = world.agent("intern").delegate(child(&bottom, "bot", bounds(1))).await;
    assert_eq!(code(onward), Code::DelegationInactive);
    world.starts("intern", view().under(&sibling)).await.unwrap();
}

#[tokio::test]
async fn the_whole_chain_is_checked_at_the_request_the_lease_and_the_consume() {
    let deny = "policies: [{name: no, effect: deny, when: \"agent.id == 'helper'\"}]";
    for (event, expected) in [
        ("revoke", Code::DelegationInactive),
        ("expire", Code::DelegationInactive),
        ("capability", Code::DelegationInactive),
        ("kill", Code::AgentDisabled),
        ("user", Code::Denied),
        ("suspend", Code::Denied),
        ("remove", Code::DelegationInactive),
        ("deny", Code::Denied),
    ] {
        let world = World::shop("").await;
        let [top, _, bottom] = world.chain(1000).await;
        let ready = world.asks("intern", view().under(&bottom), Status::Ready).await;
        let (_, lease) = world.reserves("intern", view().under(&bottom)).await;
        match event {
            "revoke" => drop(world.user("ann").revoke_delegation(&top).await.unwrap()),
            "expire" => world.advance(DAY),
            "capability" => drop(world.apply(&SHOP.replace("delegate.on_behalf, ", "")).await),
            "kill" => drop(world.admin().kill("helper", "test").await.unwrap()),
            "user" => world.revoke(ANN).await,
            "suspend" => {
                drop(world.apply(&SHOP.replace("id: helper", "id: helper, status: suspended")).await)
            }
            "remove" => drop(world.apply(&SHOP.replace("  - {id: helper}\n", "")).await),
            _ => drop(world.apply(&format!("{SHOP}{deny}")).await),
        }
        assert_eq!(world.starts("intern", view().under(&bottom)).await, Err(expected), "{event}");
        assert_eq!(code(world.agent("intern").lease(&ready).await), expected, "{event}");
        assert_eq!(code(world.agent("intern").consume(&lease, "worker").await), expected, "{event}");
        assert!(!world.agent("intern").simulate(view().under(&bottom)).await.unwrap().would_execute);
    }
}

#[tokio::test]
async fn a_consume_that_was_already_decided_loses_to_a_revocation_or_a_kill() {
    for expected in [Code::DelegationInactive, Code::AgentDisabled] {
        let world = World::shop("").await;
        let [top, _, bottom] = world.chain(1000).await;
        let ((_, lease), intern) =
            (world.reserves("intern", buy(1).under(&bottom)).await, world.agent("intern"));
        world.faults.set(Fault::Stall);
        let consume = tokio::spawn(async move { intern.consume(&lease, "worker").await });
        world.faults.struck().await;
        world.faults.set(Fault::Overtake);
        let running = match expected {
            Code::AgentDisabled => world.admin().kill("lead", "test").await.unwrap().running,
            _ => world.admin().revoke_delegation(&top).await.unwrap().running,
        };
        world.faults.set(Fault::None);
        assert_eq!((code(consume.await.unwrap()), running), (expected, Vec::new()));
    }
}

#[tokio::test]
async fn no_agent_in_the_chain_approves_its_action() {
    let world = World::shop(ASK_MARIA).await;
    let [.., bottom] = world.chain(1000).await;
    let id = world.asks("intern", view().under(&bottom), Status::Pending).await;
    for agent in ["lead", "helper", "intern"] {
        assert_eq!(code(world.agent(agent).approve(&id).await), Code::SelfApproval);
    }
    assert_eq!(world.user("maria").approve(&id).await.unwrap().status, Status::Ready);
}

#[tokio::test]
async fn a_listing_holds_what_the_caller_has_a_part_in_parents_first() {
    let world = World::shop("").await;
    let chain = world.chain(1000).await;
    for (caller, agent, expected) in [
        (world.admin(), None, &chain[..]),
        (world.admin(), Some("intern"), &chain[2..]),
        (world.user("ann"), None, &chain[..]),
        (world.agent("helper"), None, &chain[1..]),
        (world.user("sam"), None, &[]),
        (world.agent("bot"), Some("lead"), &[]),
    ] {
        let listed = caller.delegations(agent).await.unwrap().into_iter();
        assert_eq!(listed.map(|one| one.grant.delegation_id).collect::<Vec<_>>(), expected);
    }
}

#[tokio::test]
async fn no_grant_limit_or_switch_crosses_organizations() {
    let limit = "limits: [{name: once, per: org, window: 1h, calls: 1}]";
    let world = World::shop(limit).await;
    let [top, ..] = world.chain(1000).await;
    world.admin().create_organization("globex").await.unwrap();
    let globex = world.within("globex").unwrap();
    globex.admin().apply(crate::support::document(&format!("{SHOP}{limit}"))).await.unwrap();
    assert_eq!(code(globex.agent("lead").request(view().under(&top)).await), Code::UnknownDelegation);
    assert_eq!(code(globex.admin().revoke_delegation(&top).await), Code::UnknownDelegation);

    world.starts("bot", view()).await.unwrap();
    world.admin().kill_all("test").await.unwrap();
    assert!(globex.agent("bot").start(view(), "worker").await.unwrap().lease.is_some());
}

#[test]
fn a_null_or_a_misspelt_bound_never_widens_a_grant() {
    let read = |member: &str, value| {
        let mut request = json!({"subjectAgentId": "lead", "scopes": [], "effects": [], "resourceTypes": [], "expiresAt": 1});
        request[member] = value;
        serde_json::from_value::<GrantRequest>(request)
    };
    assert_eq!(read("resourceIds", json!([])).unwrap().bounds.resource_ids, Some(Vec::new()));
    assert!(read("resourceId", json!(["c1"])).is_err());
    for member in ["resourceIds", "parentDelegationId", "userId"] {
        assert!(read(member, json!(null)).is_err(), "{member}");
    }
}

#[tokio::test]
async fn a_repeated_revocation_still_tells_what_runs() {
    let world = World::shop("").await;
    let [top, _, bottom] = world.chain(100).await;
    let running = world.agent("intern").start(buy(1).under(&bottom), "worker").await.unwrap();
    for revoked in [3, 0] {
        let told = world.user("ann").revoke_delegation(&top).await.unwrap();
        assert_eq!((told.revoked, told.running), (revoked, vec![running.id().to_owned()]));
    }
}
