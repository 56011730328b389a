//! The three searches equal the set of single decisions.

use std::collections::BTreeSet;

use rand::RngExt;
use sayso_policy::{Document, Page, Request, Snapshot, Subject};
use serde_json::json;

use crate::reference::{object_of, type_of};
use crate::support::{load, pages, request, with};
use crate::worlds::{OBJECTS, PEOPLE, World, pick, seeds};

/// A random world with records, roles, permissions and policies on top.
fn organization(seed: u64) -> (World, Snapshot) {
    let (world, mut rng) = World::new(seed);
    let mut some = |all: serde_json::Value, chance| -> Vec<_> {
        all.as_array().unwrap().iter().filter(|_| rng.random_bool(chance)).cloned().collect()
    };
    let document = json!({
        "agents": some(json!([{"id": "1", "attributes": {"level": 2}}, {"id": "2"}, {"id": "9", "status": "suspended"}]), 0.8),
        "users": some(json!([{"id": "1", "roles": ["reader"]}, {"id": "2", "status": "suspended"},
            {"id": "9", "roles": ["owner"], "attributes": {"level": 1}}]), 0.4),
        "roles": {"reader": ["doc.a", "Doc:Print"], "owner": ["group.*"]},
        "resources": some(json!([{"type": "doc", "id": "1", "attributes": {"level": 1}},
            {"type": "Doc", "id": "9", "attributes": {"level": 3}}]), 0.6),
        "tuples": some(json!(["permission:doc.b#grantee@agent:2", "permission:*.print#grantee@user:*",
            "permission:group.**#grantee@group:1#a"]), 0.25),
        "policies": some(json!([
            {"name": "levels", "effect": "allow", "action": ["c", "share"], "when": "subject.level >= resource.level"},
            {"name": "agents", "effect": "allow", "resource_type": "group", "when": "agent.id == resource.id"},
            {"name": "two", "effect": "deny", "resource": "2", "action": "A"},
            {"name": "secret", "effect": "deny", "resource_type": "doc", "action": "b", "when": "resource.level > 2"},
            {"name": "ask", "effect": "require_approval", "action": "c", "when": "user.id == '1'"},
        ]), 0.4),
    });
    let facts = serde_json::from_value::<Document>(document).unwrap().into_facts().unwrap();
    let snapshot = with(&world.snapshot(), facts);
    (world, snapshot)
}

#[test]
fn searches_equal_single_decisions() {
    const ACTIONS: [&str; 6] = ["a", "b", "c", "parent", "print", "share"];
    let mut found = [0; 3];
    for seed in seeds(60) {
        let ((world, snapshot), (_, mut rng)) = (organization(seed), World::new(seed + 1));
        let document = snapshot.to_document();
        let in_tuples =
            document.tuples.iter().flat_map(|one| [one.object().to_string(), one.subject().to_string()]);
        let stored = document.resources.iter().map(|one| format!("doc:{}", one.id));
        let known: BTreeSet<String> = in_tuples.map(|one| object_of(&one).into()).chain(stored).collect();
        for _ in 0..20 {
            let (who, what) = (pick(&mut rng, &PEOPLE), pick(&mut rng, &OBJECTS));
            let text = format!("{who}|{}|{what}", pick(&mut rng, &ACTIONS));
            let (mut asked, limit) = (request(&text).context(&world.context), rng.random_range(1..4));
            asked.from_subject = rng.random_bool(0.2);
            let allowed = |ids: &[&'static str], vary: fn(&mut Request<'_>, &'static str)| -> Vec<&str> {
                let passes = |id: &&'static str| {
                    let mut one = asked;
                    vary(&mut one, id);
                    snapshot.decide(&one).is_allow()
                };
                ids.iter().copied().filter(passes).collect()
            };

            let subjects = pages(limit, |page| snapshot.search_subjects(&asked, page)).unwrap();
            let expected = allowed(&["1", "2", "9", "admin"], |one, id| {
                one.subject = Subject::new(one.subject.kind(), id).unwrap();
            });
            assert_eq!(subjects, expected, "subjects of {text}, seed {seed}");

            let resources = pages(limit, |page| snapshot.search_resources(&asked, page)).unwrap();
            let mut expected = allowed(&["1", "2", "3", "9"], |one, id| one.resource_id = id);
            expected.retain(|id| known.contains(&format!("{}:{id}", type_of(what))));
            assert_eq!(resources, expected, "resources of {text}, seed {seed}");

            let actions = pages(limit, |page| snapshot.search_actions(&asked, page)).unwrap();
            let mut expected = allowed(&ACTIONS, |one, action| one.action = action);
            expected.retain(|&action| match action {
                "print" => type_of(what) == "doc" || known.contains("permission:*.print"),
                "share" => document.policies.iter().any(|policy| policy.name == "levels"),
                _ => true,
            });
            assert_eq!(actions, expected, "actions of {text}, seed {seed}");

            for (count, listed) in found.iter_mut().zip([subjects, resources, actions]) {
                *count += usize::from(listed.len() > limit);
            }
        }
    }
    assert!(found.iter().all(|&count| count > 10), "too few listings ran past one page: {found:?}");
}

/// Other engines list too little when one relation is used twice in a union.
#[test]
fn a_search_finds_what_only_the_second_use_of_a_relation_grants() {
    let snapshot = load(
        "
model: |
  model
    schema 1.1
  type team
    relations
      define member: [agent]
      define lead: [agent]
  type tool
    relations
      define crew: [team]
      define use: member from crew or lead from crew
  type bench
    relations
      define crew: [team, agent]
      define use: crew or lead from crew
agents: [{id: bot}]
tuples:
  - team:red#lead@agent:bot
  - tool:saw#crew@team:red
  - tool:axe#crew@team:blue
  - bench:saw#crew@team:red
  - bench:axe#crew@team:blue
",
    );
    for kind in ["tool", "bench"] {
        let text = format!("agent:bot|use|{kind}:saw");
        let asked = request(&text);
        assert!(snapshot.decide(&asked).is_allow());
        assert_eq!(snapshot.search_resources(&asked, Page::ALL).unwrap().items, ["saw"]);
        assert_eq!(snapshot.search_subjects(&asked, Page::ALL).unwrap().items, ["bot"]);
        assert_eq!(snapshot.search_actions(&asked, Page::ALL).unwrap().items, ["use"]);
    }
}

#[test]
fn an_action_that_is_named_beside_a_wildcard_is_found() {
    let snapshot = load("{agents: [{id: bot}], policies: [{name: all, effect: allow, action: [read, '*']}]}");
    let asked = Request::new(Subject::Agent("bot"), "", "doc", "1");
    assert_eq!(snapshot.search_actions(&asked, Page::ALL).unwrap().items, ["read"]);
}
