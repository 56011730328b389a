//! An export is a policy file with the same rules.

use sayso::file::to_yaml;
use sayso::policy::{Agent, Document, Effect, ObjectRef, Policy, Resource, Tuple, User};
use serde_json::json;

use super::world::World;
use crate::support::document;

/// Text that YAML, or the text form of a tuple, would read as something else.
#[rustfmt::skip]
const AWKWARD: &[&str] = &[
    "no", "Yes", "on", "true", "False", "null", "Null", "~", "007", "7", "-7", "+7", "1.10", "1e3", "0x10", "0o7",
    "0b1", "1_000", ".5", ".inf", "-.INF", ".nan", "inf", "NaN", "2027-01-02", "12:30", "<<", "=", "-", "---", "...",
    "- a", "? a", "a: b", "a:", "a #b", "a#b", "#a", "a@b", "@a", "*", "*a", "&a", "!a", "|", ">", "%3A", "100%", "a%2Fb",
    "a/b", "[a]", "{a}", "a,b", "'a'", "\"a\"", "a\\b", "`a`", "a b", "é", "\u{1f600}", "a\u{a0}b", "a\u{2028}b",
    "a\u{feff}b", "a\u{fffe}b", "99999999999999999999999",
];

/// Only values and the ids in tuples can be like these.
#[rustfmt::skip]
const UNRULY: &[&str] = &[
    " a", "a ", " ", "a\nb", "a\n", "a\n\n", "\na", "\n", " a\nb", "a\n b", "a \nb", "a\n \n", "a\r\nb", "a\rb", "a\tb",
    "\ta\nb", "a\0b", "a\u{1b}b", "a\u{7f}b", "a\u{85}b", "a\n---\nb", "a\n# b",
];

/// Applies a document, and then its export to another store.
async fn round_trip(original: Document) -> Document {
    let world = World::empty().await;
    world.admin().apply(original).await.unwrap();
    let exported = world.admin().export().await.unwrap();
    assert_eq!(world.reopen().await.admin().export().await.unwrap(), exported);

    let copy = World::empty().await;
    copy.apply(&to_yaml(&exported).unwrap()).await;
    assert_eq!(copy.admin().export().await.unwrap(), exported);
    exported
}

#[tokio::test]
async fn an_export_holds_the_files_rules_and_the_apis_tuples() {
    let world = World::new().await;
    world.token("agent:bot", &[]).await;
    let exported = world.admin().export().await.unwrap();
    assert_eq!((exported.tuples.len(), exported.policies.len(), exported.users.len()), (6, 2, 5));
    let applied = world.apply(&to_yaml(&exported).unwrap()).await;
    assert_eq!((applied.added.count, applied.changed.count, applied.removed.count), (0, 3, 0));
    assert_eq!(round_trip(exported.clone()).await, exported);
}

#[tokio::test]
async fn every_key_survives_an_export() {
    let text = "
org: default
model: |
  model
    schema 1.1
  type user
  type doc
    relations
      define read: [user, user:*, user with under]
  condition under(n: int, max: int) { n < max }
tuples:
  - doc:1#read@user:*
  - {user: 'user:ann', relation: read, object: 'doc:2', condition: {name: under, context: {max: 3}}}
agents:
  - {id: bot, name: Bot, status: suspended, capabilities: [a.b], identityType: workload, userAccessMode: none}
users: [{id: ann, email: a@example.com, admin: true, roles: [editor], attributes: {level: 3}}]
roles: {editor: ['doc.*', '**'], idle: []}
resources: [{type: doc, id: '1', attributes: {tags: [a, b]}}]
policies:
  - {name: a, effect: deny, resource_type: [doc, file], action: '*', resource: ['*x', '1'], priority: 7}
  - {name: b, effect: require_approval, approvers: ['user:ann', 'doc:1#read'], quorum: 2, when: '!has(input.a)'}
  - {name: c, effect: allow, conditions: {operator: OR, conditions: [{subject: user.level, operator: gte, value: 3}]}}
settings: {authz: {audit_allow_decisions: true}}
";
    let original = document(text);
    assert_eq!(round_trip(original.clone()).await, Document { origin: None, ..original });
}

#[tokio::test]
async fn awkward_names_survive_an_export() {
    let mut original = Document::default();
    for &text in AWKWARD {
        original.agents.push(Agent { name: Some(text.into()), ..Agent::new(text) });
        original.users.push(User { roles: vec![text.into()], ..User::new(text) });
        original.roles.insert(text.into(), Vec::new());
        original.policies.push(Policy { resource: Some(text.into()), ..Policy::new(text, Effect::Deny) });
    }
    for text in AWKWARD.iter().chain(UNRULY) {
        let object = |kind| ObjectRef::new(kind, text).unwrap();
        original.tuples.push(Tuple::new(object("doc"), "read", object("user")).unwrap());
        original.resources.push(Resource {
            kind: "doc".into(),
            id: (*text).into(),
            attributes: Default::default(),
        });
    }
    let exported = round_trip(original.clone()).await;
    assert_eq!(
        (exported.tuples.len(), exported.resources.len()),
        (original.tuples.len(), original.resources.len())
    );
    assert!(original.tuples.iter().all(|tuple| exported.tuples.contains(tuple)));
}

#[test]
fn awkward_values_survive_yaml() {
    let long = ["word ".repeat(60), format!("{}  x\n", "word ".repeat(60)), "x".repeat(2000), String::new()];
    let texts = AWKWARD.iter().chain(UNRULY).copied().chain(long.iter().map(String::as_str));
    let others =
        json!([1.0, -0.5, 1e20, 1e-7, 5e-324, 9_007_199_254_740_991_u64, null, true, [], {}, [[], [{}]]]);
    let values =
        texts.map(|text| json!({text: text, "list": [text, {text: [text]}]})).chain([json!({"a": others})]);
    let changed = values.filter(|value| {
        let attributes = value.as_object().unwrap().clone();
        let original =
            Document { agents: vec![Agent { attributes, ..Agent::new("bot") }], ..Document::default() };
        let read = sayso::file::PolicyFile::parse("sayso.yaml", &to_yaml(&original).unwrap());
        !read.is_ok_and(|file| file.document.unpack().unwrap().agents == original.agents)
    });
    assert_eq!(changed.map(|value| value.to_string()).collect::<Vec<_>>(), [""; 0]);
}
