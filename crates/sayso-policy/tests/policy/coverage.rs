//! Questions by a permission's name.

use sayso_policy::{Coverage, Denial, Fact, Grant, Outcome, Request, Slug, Snapshot, Subject};

use crate::support::{load, tuple, with};

const RULES: &str = "
agents:
  - {id: bot, capabilities: ['Tool:Search-Web', 'billing.**', ping]}
  - {id: bare}
users: [{id: ann, roles: [reader]}]
roles: {reader: [doc.read, ping]}
tuples: ['doc:1#read@agent:bare', 'permission:status#grantee@agent:bare']
policies:
  - {name: no-voids, effect: deny, resource_type: billing, action: invoice.void}
  - {name: watched, effect: require_approval, resource_type: [billing, vault], action: card.charge}
  - {name: health, effect: allow, resource_type: health}
  - {name: not-bare, effect: deny, resource_type: doc, resource: '9', when: agent.id == 'bare'}
  - {name: off, effect: deny, active: false}
";

fn cover<'a>(snapshot: &'a Snapshot, chain: &[Subject<'_>], name: &str, id: &str) -> Coverage<'a> {
    let slug = Slug::requested(name).unwrap();
    snapshot.cover(&Request::for_permission(chain[0], &slug, id), chain)
}

#[test]
fn a_capability_or_the_table_grants_and_policies_fire_at_every_split() {
    let snapshot = load(RULES);
    let cases = [
        ("bot", "tool.search.web", "", Outcome::Allow),
        ("bot", "TOOL:search_web", "", Outcome::Deny),
        ("bot", "billing.invoice.read", "", Outcome::Allow),
        ("bot", "billing", "", Outcome::Deny),
        ("bot", "Billing:Invoice-Void", "", Outcome::Deny),
        ("bot", "billing.card.charge", "", Outcome::Ask),
        ("bot", "vault.card.charge", "", Outcome::Deny),
        ("bot", "ping", "", Outcome::Allow),
        ("bare", "ping", "", Outcome::Deny),
        ("bare", "status", "", Outcome::Allow),
        ("bare", "health", "", Outcome::Allow),
        ("bare", "doc.read", "1", Outcome::Allow),
        ("bare", "doc.read", "2", Outcome::Deny),
        ("nobody", "health", "", Outcome::Deny),
    ];
    for (agent, name, id, expected) in cases {
        assert_eq!(
            cover(&snapshot, &[Subject::Agent(agent)], name, id).outcome(),
            expected,
            "{agent} {name}"
        );
    }
    let ungranted = cover(&snapshot, &[Subject::Agent("bot")], "vault.card.charge", "");
    assert_eq!((ungranted.denial, ungranted.approvals.len()), (None, 1));
    assert_eq!(cover(&snapshot, &[Subject::User("ann")], "ping", "").grant, Some(Grant::Role("reader")));
}

#[test]
fn in_a_chain_the_first_grants_and_any_denies() {
    let (snapshot, ann) = (load(RULES), Subject::User("ann"));
    assert_eq!(cover(&snapshot, &[ann, Subject::Agent("bot")], "doc.read", "9").outcome(), Outcome::Allow);
    assert!(!cover(&snapshot, &[ann, Subject::Agent("bot")], "billing.invoice.read", "").is_granted());
    let denied = cover(&snapshot, &[ann, Subject::Agent("bare")], "doc.read", "9");
    assert!(matches!(denied.denial, Some(Denial::Policy(_))), "{denied:?}");
}

#[test]
fn a_request_names_no_pattern() {
    for name in ["billing.*", "**", "a..b", "a b", ""] {
        assert!(Slug::requested(name).is_err(), "{name}");
    }
}

#[test]
fn a_pattern_includes_only_what_it_grants_in_full() {
    let includes = |held: &str, other: &str| held.parse::<Slug>().unwrap().includes(&other.parse().unwrap());
    for (held, other) in [("a.b", "A:B"), ("a.*", "a.b"), ("a.*", "a.*"), ("a.**", "a.*.c"), ("**", "a.**")] {
        assert!(includes(held, other), "{held} {other}");
    }
    for (held, other) in [("a.b", "a.*"), ("a.*", "a.**"), ("a.*", "a.b.c"), ("a.**", "a"), ("a.**", "*.b")] {
        assert!(!includes(held, other), "{held} {other}");
    }
}

#[test]
fn rules_are_for_agents_while_a_tuple_names_one() {
    let none = load("{tuples: ['doc:1#read@user:ann'], policies: [{name: p, effect: deny, active: false}]}");
    let fact = Fact::Tuple(tuple("doc:1#read@agent:bot"));
    let one = with(&none, [fact.clone(), fact.clone()]);
    let mut editor = one.edit();
    editor.remove(&fact);
    assert_eq!([none, one, editor.finish()].map(|each| each.has_rules_for_agents()), [false, true, false]);
}
