//! What the API writes beside the policy file, and how the two share an organization.

use sayso::policy::{Effect, Policy, Role, Status};
use sayso::{AgentChanges, Code, UserChanges};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::world::World;
use crate::support::{MINUTE, code, document};

const FILE: &str = "
agents: [{id: bot}, {id: off, status: suspended}]
users: [{id: maria, attributes: {team: finance}}]
roles: {reader: [doc.read]}
resources: [{type: doc, id: '1', attributes: {owner: maria}}]
tuples: ['doc:1#read@agent:bot', 'doc:1#read@user:maria', 'doc:1#read@user:guest']
policies: [{name: no-deletes, effect: deny, action: delete}]
settings: {authz: {audit_allow_decisions: true}}
";

fn of<T: DeserializeOwned>(value: Value) -> T {
    serde_json::from_value(value).unwrap()
}

async fn world() -> World {
    let world = World::empty().await;
    world.apply(FILE).await;
    world
}

#[tokio::test]
async fn the_api_changes_nothing_that_the_file_owns() {
    let world = world().await;
    let (admin, before) = (world.admin(), world.admin().export().await.unwrap());
    let policy = admin.policies(0, 1).unwrap().0[0].entry.number;
    let refusals = [
        admin.update_agent("bot", of(json!({"capabilities": ["**"]}))).await.map(drop),
        admin.update_agent("off", of(json!({"status": "active"}))).await.map(drop),
        admin.delete_agent("bot").await,
        admin.update_user("maria", of(json!({"admin": true}))).await.map(drop),
        admin.set_role(of(json!({"name": "reader", "permissions": ["**"]}))).await,
        admin.delete_role("reader").await,
        admin.set_user_attribute("maria", "team", Some(json!("sales"))).await,
        admin.set_resource_attribute("Doc", "1", "owner", None).await,
        admin.update_policy(policy, None, |old| Ok(Policy { active: false, ..old })).await.map(drop),
        admin.delete_policy(policy).await,
        admin.update_settings(of(json!({"authz": {"audit_allow_decisions": false}}))).await.map(drop),
    ];
    for refusal in refusals {
        let error = refusal.unwrap_err();
        assert_eq!(error.code(), Code::OwnedByFile, "{error}");
        assert!(error.to_string().contains("sayso.yaml"), "{error}");
    }
    assert_eq!(code(admin.create_agent(Some("bot"), AgentChanges::default()).await), Code::AlreadyExists);
    assert_eq!(code(admin.create_user("maria", UserChanges::default()).await), Code::AlreadyExists);
    assert_eq!(
        code(admin.create_policy(Policy::new("no-deletes", Effect::Allow), None).await),
        Code::AlreadyExists
    );
    assert_eq!(admin.export().await.unwrap(), before);
}

#[tokio::test]
async fn a_suspension_works_on_anyone_and_outlasts_an_apply_and_a_restart() {
    let world = world().await;
    let asks = ["agent:bot read doc:1", "user:maria read doc:1", "user:guest read doc:1"];
    let set = async |world: &World, status: &str| {
        world.admin().update_agent("bot", of(json!({"status": status}))).await.unwrap();
        for user in ["maria", "guest"] {
            world.admin().update_user(user, of(json!({"status": status}))).await.unwrap();
        }
    };
    set(&world, "suspended").await;
    world.apply("").await;
    world.apply(FILE).await;
    let world = world.reopen().await;
    for ask in asks {
        assert!(!world.allows(ask).await, "{ask}");
    }
    assert_eq!(world.admin().listed_agent("bot").unwrap().record.status, Status::Suspended);
    set(&world, "active").await;
    for ask in asks {
        assert!(world.allows(ask).await, "{ask}");
    }
    assert_eq!(world.admin().users().unwrap().len(), 2, "a suspension registers nobody");
    assert_eq!(
        code(world.admin().update_user("admin", of(json!({"status": "suspended"}))).await),
        Code::InvalidRequest
    );
}

#[tokio::test]
async fn an_export_has_what_the_api_wrote_and_applies_to_the_same_rules() {
    let world = world().await;
    let admin = world.admin();
    let agent = json!({"capabilities": ["Tool:Search-Web"], "status": "suspended", "budgetPolicy": {"max_cost_per_month_usd": 1.5}});
    admin.create_agent(None, of(agent)).await.unwrap();
    admin.set_role(Role { name: "writer".into(), permissions: of(json!(["doc.write"])) }).await.unwrap();
    admin
        .create_user("omar", of(json!({"email": "omar@example.com", "roles": ["reader", "writer"]})))
        .await
        .unwrap();
    admin.set_user_attribute("maria", "level", Some(json!(3))).await.unwrap();
    admin.set_resource_attribute("Pay-Slip", "a/b", "tags", Some(json!(["x"]))).await.unwrap();
    admin.create_policy(Policy { active: false, ..Policy::new("later", Effect::Deny) }, None).await.unwrap();
    // Omar keeps the name of a role that the file has dropped.
    world.apply(&FILE.replace("roles: {reader: [doc.read]}", "")).await;

    let exported = admin.export().await.unwrap();
    assert_eq!(
        (exported.agents.len(), exported.users.len(), exported.resources.len(), exported.policies.len()),
        (3, 2, 2, 2)
    );
    let (text, other) = (sayso::file::to_yaml(&exported).unwrap(), World::empty().await);
    assert!(text.contains("Tool:Search-Web"), "{text}");
    for target in [&other, &world] {
        target.apply(&text).await;
        assert_eq!(target.admin().export().await.unwrap(), exported);
        let again = target.apply(&text).await;
        assert_eq!(again.added.count + again.changed.count + again.removed.count, 0);
    }
}

#[tokio::test]
async fn an_added_attribute_stays_until_the_file_takes_it_or_its_user_goes() {
    let world = world().await;
    let admin = world.admin();
    for name in ["level", "desk"] {
        admin.set_user_attribute("maria", name, Some(json!(3))).await.unwrap();
    }
    admin.set_resource_attribute("doc", "1", "secret", Some(json!(true))).await.unwrap();
    let maria = || Value::from(admin.user("maria").unwrap().user.attributes);

    world.apply(&FILE.replace("team: finance", "level: 9")).await;
    assert_eq!(maria(), json!({"level": 9, "desk": 3}));
    world.apply(FILE).await;
    assert_eq!(maria(), json!({"team": "finance", "desk": 3}));
    world.apply("").await;
    assert_eq!(code(admin.user("maria")), Code::NotFound);
    assert_eq!(Value::from(admin.resource_attributes("doc", "1").unwrap()), json!({"secret": true}));
    world.apply(FILE).await;
    assert_eq!(maria(), json!({"team": "finance"}));
}

#[tokio::test]
async fn a_policy_keeps_its_number_and_no_number_is_given_twice() {
    let world = world().await;
    let admin = world.admin();
    let first = admin.create_policy(Policy::new("a", Effect::Deny), None).await.unwrap().entry;
    world.advance(MINUTE);
    let rename = |name: &'static str| move |old| Ok(Policy { name: name.into(), ..old });
    assert_eq!(
        code(admin.update_policy(first.number, None, rename("no-deletes")).await),
        Code::AlreadyExists
    );
    let renamed = admin.update_policy(first.number, None, rename("b")).await.unwrap().entry;
    assert_eq!(
        (renamed.number, renamed.created_at, renamed.updated_at),
        (first.number, first.created_at, first.created_at + MINUTE)
    );
    assert_eq!(admin.policies(0, 0).unwrap().1, 2);
    assert!(!world.allows("agent:bot read doc:1").await);

    admin.delete_policy(first.number).await.unwrap();
    assert!(world.allows("agent:bot read doc:1").await);
    let world = world.reopen().await;
    let second = world.admin().create_policy(Policy::new("b", Effect::Deny), None).await.unwrap().entry;
    assert!(second.number > first.number);
}

#[tokio::test]
async fn pages_of_agents_and_policies_hold_just_what_an_export_has() {
    let world = world().await;
    let admin = world.admin();
    for name in ["z", "a b", "a", "gone", "m"] {
        admin.create_agent(Some(name), AgentChanges::default()).await.unwrap();
        admin.create_policy(Policy::new(name, Effect::Deny), None).await.unwrap();
    }
    admin.delete_agent("gone").await.unwrap();
    admin.update_agent("z", of(json!({"name": "Z"}))).await.unwrap();
    let number = admin.policies(1, 1).unwrap().0[0].entry.number;
    admin.update_policy(number, None, |old| Ok(Policy { name: "b".into(), ..old })).await.unwrap();
    world.apply(&FILE.replace(", {id: off, status: suspended}", "").replace("no-deletes", "last")).await;

    let check = async |world: &World| {
        let (admin, exported) = (world.admin(), world.admin().export().await.unwrap());
        let mut plain: Vec<_> = exported.agents.iter().map(|agent| &*agent.id).collect();
        plain.sort_unstable();
        for after in ["", "a", "b", "z"] {
            let (page, total) = admin.agents_after(after, 2, |agent| &*agent.id != "bot").unwrap();
            let expected = plain.iter().copied().filter(|&id| id > after && id != "bot").take(2);
            assert!(page.iter().map(|one| &*one.agent.id).eq(expected) && total == plain.len(), "{after}");
        }
        let (agents, total) = admin.listed_agents(1, 3).unwrap();
        assert!(agents.iter().map(|one| &*one.record.id).eq(["z", "a b", "a"]) && total == plain.len());
        let (policies, total) = admin.policies(0, 100).unwrap();
        assert!(policies.iter().map(|one| &*one.record.name).eq(["b", "a b", "a", "gone", "m", "last"]));
        assert_eq!((total, &*admin.policy(number).unwrap().record.name), (exported.policies.len(), "b"));
    };
    check(&world).await;
    check(&world.reopen().await).await;
}

#[tokio::test]
async fn whoever_is_deleted_leaves_only_an_agents_tuples_to_the_next_holder_of_the_id() {
    let world = world().await;
    let admin = world.admin();
    admin.create_agent(Some("temp"), AgentChanges::default()).await.unwrap();
    admin.create_user("temp", UserChanges::default()).await.unwrap();
    admin.set_user_attribute("temp", "level", Some(json!(9))).await.unwrap();
    let keys = [world.token("agent:temp", &[]).await, world.token("user:temp", &[]).await];

    world.write(&["doc:2#read@user:temp"]).await;
    assert_eq!(code(admin.delete_user("temp").await), Code::InUse);
    world.revoke("doc:2#read@user:temp").await;
    admin.delete_user("temp").await.unwrap();
    world.write(&["doc:2#read@agent:temp"]).await;
    admin.delete_agent("temp").await.unwrap();
    assert!(!world.allows("agent:temp read doc:2").await);

    admin.create_agent(Some("temp"), AgentChanges::default()).await.unwrap();
    assert!(world.allows("agent:temp read doc:2").await);
    assert!(admin.create_user("temp", UserChanges::default()).await.unwrap().user.attributes.is_empty());
    for key in keys {
        assert_eq!(code(world.authenticate(&key.secret).await), Code::InvalidToken);
    }
}

#[tokio::test]
async fn a_user_has_known_roles_and_an_email_of_their_own() {
    let world = world().await;
    let admin = world.admin();
    admin.set_role(of(json!({"name": "writer", "permissions": []}))).await.unwrap();
    admin.create_user("omar", of(json!({"email": "Omar@example.com", "roles": ["writer"]}))).await.unwrap();
    assert_eq!(
        code(admin.create_user("x", of(json!({"email": "omar@EXAMPLE.com"}))).await),
        Code::AlreadyExists
    );
    assert_eq!(
        code(admin.create_user("omar@example.com", UserChanges::default()).await),
        Code::AlreadyExists
    );
    assert_eq!(code(admin.create_user("x", of(json!({"roles": ["writter"]}))).await), Code::InvalidRequest);
    assert_eq!(code(admin.delete_role("writer").await), Code::InUse);
    assert_eq!(
        code(world.user("omar").update_user("omar", of(json!({"admin": true}))).await),
        Code::Forbidden
    );
}

#[tokio::test]
async fn a_model_must_have_the_approvers_of_a_policy_that_the_api_wrote() {
    let world = World::empty().await;
    let (admin, model) = (world.admin(), || document("model: \"model\\n  schema 1.1\\ntype user\""));
    let policy = json!({"name": "watched", "effect": "require_approval", "approvers": "team:ops#member"});
    let number = admin.create_policy(of(policy.clone()), None).await.unwrap().entry.number;
    assert_eq!(code(admin.apply(model()).await), Code::StrandedTuples);
    admin.delete_policy(number).await.unwrap();
    admin.apply(model()).await.unwrap();
    assert_eq!(code(admin.create_policy(of(policy), None).await), Code::InvalidRequest);
}
