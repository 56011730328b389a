//! The decision table, line by line, and what can grant an action.

use sayso_policy::{
    Applied, Decision, Denial, Fact, Grant, Page, Resource, Slug, Snapshot, Subject, canonical,
};
use serde_json::json;

use crate::support::{load, object, request, subject, try_load, tuple};

/// A decision in a few words.
fn summary(decision: &Decision<'_>) -> String {
    let applied =
        |one: &Applied<'_>| format!("{}{}", one.policy.name, if one.unknown.is_some() { "?" } else { "" });
    match decision {
        Decision::Allow(Grant::Relation) => "allow relation".into(),
        Decision::Allow(Grant::Role(role)) => format!("allow role {role}"),
        Decision::Allow(Grant::Permission(id)) => format!("allow permission {id}"),
        Decision::Allow(Grant::Policy(policy)) => format!("allow policy {}", policy.name),
        Decision::Ask(_, asks) => format!("ask {}", asks.iter().map(applied).collect::<Vec<_>>().join(" ")),
        Decision::Deny(Denial::UnknownSubject) => "unknown".into(),
        Decision::Deny(Denial::Suspended) => "suspended".into(),
        Decision::Deny(Denial::Killed) => "killed".into(),
        Decision::Deny(Denial::Policy(deny)) => format!("deny {}", applied(deny)),
        Decision::Deny(Denial::Obligation(unmet)) => format!("obligation {}", applied(unmet)),
        Decision::Deny(Denial::NotGranted(_)) => "not granted".into(),
        Decision::Deny(Denial::Unmappable(_)) => "unmappable".into(),
        Decision::Deny(Denial::AlsoNeeds(action, kind)) => format!("needs {action} {kind}"),
    }
}

/// Each line is `subject|action|resource [input] => summary`, where `?` marks an unknown policy.
fn assert_decides(snapshot: &Snapshot, table: &str) {
    for line in table.trim().lines().map(str::trim) {
        let (question, expected) = line.split_once(" => ").unwrap();
        let (text, input) = question.split_at(question.find(" {").unwrap_or(question.len()));
        let (mut asked, input) = (request(text), serde_json::from_str(input).ok());
        asked.input = input.as_ref();
        let decision = snapshot.decide(&asked);
        assert_eq!(summary(&decision), expected, "{question}");
        assert_eq!(decision.is_allow(), expected.starts_with("allow"));
        assert_eq!(snapshot.explain(&asked).decision, decision.outcome());
    }
}

#[test]
fn the_first_line_that_applies_wins() {
    let snapshot = load(
        "
agents: [{id: bot}, {id: idle}, {id: off, status: suspended}]
users: [{id: ann}, {id: gone, status: suspended, roles: [all]}]
roles: {all: ['**']}
tuples: [bill:1#pay@agent:bot, bill:1#pay@agent:off, bill:1#pay@agent:ghost, bill:1#pay@user:named]
policies:
  - {name: huge, effect: deny, action: pay, when: input.amount > 1000}
  - {name: large, effect: require_approval, action: pay, when: input.amount > 100}
  - {name: abroad, effect: require_approval, action: pay, when: input.country != 'nl', priority: 5}
  - {name: petty, effect: allow, action: pay, resource: '2', when: input.petty}
  - {name: open, effect: allow, action: look}
",
    );
    assert_decides(
        &snapshot,
        r#"
        agent:ghost|pay|bill:1 {"amount": 1, "country": "nl"} => unknown
        agent:ghost|look|bill:1 => unknown
        agent:|look|bill:1 => unknown
        user:nobody|look|bill:1 => unknown
        user:*|look|bill:1 => unknown
        agent:off|pay|bill:1 {"amount": 9999} => suspended
        user:gone|look|bill:1 => suspended
        agent:bot|pay|bill:1 {"amount": 1001, "country": "nl"} => deny huge
        agent:bot|pay|bill:1 {"country": "nl"} => deny huge?
        agent:idle|pay|bill:1 {"amount": 1001} => deny huge
        agent:idle|pay|bill:1 {"amount": 500, "country": "nl"} => not granted
        agent:idle|pay|bill:2 {"amount": 1, "country": "nl"} => not granted
        agent:idle|pay|bill:2 {"amount": 1, "country": "nl", "petty": false} => not granted
        user:admin|pay|bill:1 {"amount": 1, "country": "nl"} => not granted
        agent:bot|pay|bill:1 {"amount": 101, "country": "nl"} => ask large
        agent:bot|pay|bill:1 {"amount": 1} => ask abroad?
        agent:bot|pay|bill:1 {"amount": 101, "country": "be"} => ask abroad large
        agent:idle|pay|bill:2 {"amount": 101, "country": "nl", "petty": true} => ask large
        agent:bot|pay|bill:1 {"amount": 100, "country": "nl"} => allow relation
        identity:named|pay|bill:1 {"amount": 100, "country": "nl"} => allow relation
        agent:idle|pay|bill:2 {"amount": 1, "country": "nl", "petty": true} => allow policy petty
        user:ann|look|bill:1 => allow policy open
        "#,
    );
    assert_decides(&Snapshot::default(), "user:admin|read|doc:1 => not granted");
}

#[test]
fn users_and_agents_are_kept_apart() {
    let snapshot = load(
        "
agents: [{id: sam}, {id: admin}]
users: [{id: sam, roles: [reader]}, {id: ann}]
roles: {reader: [doc.read]}
tuples: [doc:1#edit@user:sam, doc:2#edit@agent:sam, 'doc:3#edit@user:*', 'doc:4#edit@agent:*']
policies:
  - {name: people, effect: allow, action: vote, conditions: {subject: user.banned, operator: not_exists}}
  - {name: machines, effect: allow, action: crawl, when: '!has(agent.banned)'}
  - {name: either, effect: allow, action: ping, when: subject.id == 'sam'}
  - {name: cleared, effect: deny, action: ping, resource: secret, when: user.clearance < 3}
",
    );
    assert_decides(
        &snapshot,
        "
        user:sam|edit|doc:1 => allow relation
        agent:sam|edit|doc:1 => not granted
        user:sam|edit|doc:2 => not granted
        agent:sam|edit|doc:3 => not granted
        user:ann|edit|doc:3 => allow relation
        user:ann|edit|doc:4 => not granted
        agent:ann|edit|doc:4 => unknown
        agent:sam|read|doc:1 => not granted
        user:sam|vote|doc:1 => allow policy people
        agent:sam|vote|doc:1 => not granted
        user:sam|crawl|doc:1 => not granted
        agent:sam|crawl|doc:1 => allow policy machines
        user:sam|ping|doc:secret => deny cleared?
        agent:sam|ping|doc:secret => allow policy either
        ",
    );
    let mixed = json!({"name": "p", "effect": "deny", "when": "agent.a", "conditions": {"subject": "user.b", "operator": "exists"}});
    assert!(try_load(json!({"policies": [mixed]})).unwrap_err().contains("reads both"));
}

#[test]
fn roles_and_permission_tuples_grant_by_name() {
    let snapshot = load(
        "
agents: [{id: one}, {id: deep}, {id: any}, {id: able, capabilities: ['Doc:Read', '**']}]
users: [{id: ann, roles: [reader, owner]}, {id: off, status: suspended, roles: [owner]}]
roles: {reader: ['Doc:Read'], owner: [wiki.*, actions.approve]}
tuples:
  - permission:docs.*#grantee@agent:one
  - permission:docs.**#grantee@group:ops#member
  - permission:*.Read#grantee@agent:any
  - group:ops#member@agent:deep
policies: [{name: all, effect: allow, when: agent.id == 'any', resource_type: actions}]
",
    );
    assert_decides(
        &snapshot,
        "
        user:ann|read|doc:1 => allow role reader
        user:ann|READ|Doc: => allow role reader
        user:ann|write|doc:1 => not granted
        user:ann|edit|wiki:1 => allow role owner
        user:ann|edit-all|wiki:1 => not granted
        user:ann|*|wiki:1 => not granted
        agent:one|read|docs:1 => allow permission docs.*
        agent:one|read.all|docs:1 => not granted
        agent:one|read|docs.secret:1 => not granted
        agent:one|read|docsx:1 => not granted
        agent:one|*|docs:1 => not granted
        agent:one||docs:1 => not granted
        agent:deep|read|docs:1 => allow permission docs.**
        agent:deep|read:all|docs:1 => allow permission docs.**
        agent:deep|**|docs:1 => not granted
        agent:deep|read.|docs:1 => not granted
        agent:any|read|bill:1 => allow permission *.Read
        agent:any|read|*:1 => not granted
        agent:able|read|doc:1 => not granted
        ",
    );
    let capabilities = &snapshot.agent("able").unwrap().capabilities;
    assert_eq!(capabilities.iter().map(|held| held.as_str()).collect::<Vec<_>>(), ["doc.read", "**"]);
    for (who, permission, held) in [
        (Subject::User("ann"), "Actions:Approve", true),
        (Subject::User("off"), "actions.approve", false),
        (Subject::Agent("any"), "actions.approve", false),
        (Subject::Agent("able"), "doc.read", false),
        (Subject::Agent("deep"), "docs", false),
        (Subject::Agent("one"), "docs.*", false),
    ] {
        assert_eq!(snapshot.has_permission(who, permission, 0), held, "{who} {permission}");
    }

    let mut editor = snapshot.edit();
    editor.remove(&Fact::Tuple(tuple("permission:docs.*#grantee@agent:one")));
    assert_decides(
        &editor.finish(),
        "agent:one|read|docs:1 => not granted\nagent:deep|read|docs:1 => allow permission docs.**",
    );
}

#[test]
fn permission_names_are_checked() {
    assert_eq!(canonical("Tool:Search-Web_2"), "tool.search.web_2");
    for bad in ["", "a..b", "a.", "a b", "a*", "**.a", "a.***", "a\tb", &"a".repeat(257)] {
        assert!(bad.parse::<Slug>().is_err(), "{bad}");
    }
}

#[test]
fn no_spelling_evades_a_deny() {
    let snapshot = load(
        "
users: [{id: ann, roles: [all]}, {id: bob}]
roles: {all: ['**']}
tuples: [Doc:1#Delete@user:bob]
policies:
  - {name: no, effect: deny, resource_type: [DOC, Mail-Box], action: [delete, 'Purge:All']}
  - {name: bob, effect: allow, when: user.id == 'bob'}
",
    );
    for who in ["user:ann", "user:bob"] {
        for rest in ["Delete|Doc:1", "DELETE|doc:1", "purge-all|mail.box:1", "purge.ALL|mail:box:1"] {
            assert_decides(&snapshot, &format!("{who}|{rest} => deny no"));
        }
        for action in [
            "delete ",
            " delete",
            "delete\t",
            "delete\0",
            "delete.",
            "delete\u{a0}",
            "\u{feff}delete",
            "del*",
        ] {
            assert_decides(&snapshot, &format!("{who}|{action}|doc:1 => not granted"));
        }
        assert_decides(&snapshot, &format!("{who}|delete|doc :1 => not granted"));
    }
}

#[test]
fn resource_patterns_match_the_exact_id() {
    let snapshot = load(
        "
agents: [{id: bot}]
policies:
  - {name: all, effect: allow, action: a}
  - {name: no, effect: deny, action: a, resource: [pay/refund*, '*.key', a*b*a, exact]}
  - {name: some, effect: allow, action: b, resource: '*'}
",
    );
    for (id, denied) in [
        ("pay/refund", true),
        ("pay/refund/all", true),
        ("pay/Refund", false),
        ("x/pay/refund", false),
        (".key", true),
        ("a.keys", false),
        ("aba", true),
        ("abab", false),
        ("ab", false),
        ("exact", true),
        ("exactly", false),
    ] {
        assert_decides(
            &snapshot,
            &format!("agent:bot|a|t:{id} => {}", if denied { "deny no" } else { "allow policy all" }),
        );
    }
    assert_decides(&snapshot, "agent:bot|a|t: => deny no?\nagent:bot|b|t: => not granted");
}

#[test]
fn the_policy_of_highest_priority_is_reported() {
    let snapshot = load(
        "
agents: [{id: bot}]
policies:
  - {name: a, effect: allow, resource_type: doc, action: read}
  - {name: b, effect: allow, priority: 9}
  - {name: c, effect: deny, resource_type: doc, action: wipe}
  - {name: d, effect: deny, action: wipe, priority: 1}
",
    );
    assert_decides(&snapshot, "agent:bot|read|doc:1 => allow policy b\nagent:bot|wipe|doc:1 => deny d");
}

/// Other engines skip a deny rule that errors, so that an allow wins.
#[test]
fn a_deny_that_cannot_be_evaluated_denies_and_says_what_was_wrong() {
    let forms =
        ["when: input.amount > 5000", "conditions: {subject: input.amount, operator: gt, value: 5000}"];
    for form in forms {
        let snapshot = load(&format!(
            "{{agents: [{{id: bot}}], tuples: [mcp_tool:pay/refund#invoke@agent:bot],
              policies: [{{name: cap, effect: deny, {form}}}]}}"
        ));
        let asked = request("agent:bot|invoke|mcp_tool:pay/refund");
        assert!(snapshot.decide(&asked.input(&json!({"amount": 5000}))).is_allow());
        for (input, fault) in [
            (json!({"amount": "9000"}), "a string"),
            (json!({"amount": null}), "null"),
            (json!({}), "missing"),
        ] {
            let printed = snapshot.explain(&asked.input(&input)).to_string();
            assert!(printed.starts_with("deny") && printed.contains("policy `cap`"), "{printed}");
            assert!(printed.contains(&format!("`input.amount` is {fault}")), "{printed}");
        }
    }
}

/// Other stores fold the case of ids, and other gateways the punctuation of tool names.
#[test]
fn ids_and_relation_names_are_exact() {
    let snapshot = load(
        "{agents: [{id: bot}], users: [{id: mira}], tuples: [doc:plan#viewer@user:Mira, mcp_tool:s/get-item#invoke@agent:bot]}",
    );
    assert_decides(
        &snapshot,
        "
        user:Mira|viewer|doc:plan => allow relation
        user:mira|viewer|doc:plan => not granted
        user:Mira|viewer|doc:Plan => not granted
        user:Mira|Viewer|doc:plan => not granted
        user:Mira|viewer|doc:* => not granted
        agent:bot|invoke|mcp_tool:s/get-item => allow relation
        agent:bot|invoke|mcp_tool:s/get_item => not granted
        agent:bot|invoke|mcp_tool:s/get.item => not granted
        ",
    );
}

/// Elsewhere the answer depends on which branch ends first when one of them errors.
#[test]
fn an_outright_deny_beside_an_unknown_one_is_reported_every_time() {
    for _ in 0..10 {
        let snapshot = load(
            "
agents: [{id: bot}]
policies:
  - {name: a-region, effect: deny, when: context.region != 'eu', priority: 9}
  - {name: outright, effect: deny}
",
        );
        (0..100).for_each(|_| assert_decides(&snapshot, "agent:bot|read|doc:1 => deny outright"));
    }
}

/// Elsewhere a tool listed under both allow and approve runs unasked.
#[test]
fn approval_wins_over_an_allow_of_the_same_tool() {
    let snapshot = load(
        "
agents: [{id: bot}]
policies:
  - {name: allowed, effect: allow, resource: pay/refund, priority: 1000}
  - {name: approved, effect: require_approval, resource: pay/refund}
tuples: [mcp_tool:pay/refund#parent@mcp_server:pay]
",
    );
    assert_decides(&snapshot, "agent:bot|invoke|mcp_tool:pay/refund => ask approved");
    let found = snapshot.search_resources(&request("agent:bot|invoke|mcp_tool:"), Page::ALL).unwrap();
    assert!(found.items.is_empty());
}

#[test]
fn approvers_are_users_in_good_standing() {
    let snapshot = load(
        "{users: [{id: off, status: suspended}], agents: [{id: bot}],
          tuples: [group:f#member@user:ann, group:f#member@user:off, group:f#member@agent:bot]}",
    );
    for (set, user, included) in [
        ("group:f#member", "ann", true),
        ("group:f#member", "off", false),
        ("group:f#member", "bot", false),
        ("user:ann", "ann", true),
        ("agent:ann", "ann", false),
        ("user:off", "off", false),
        ("user:*", "ann", true),
        ("user:*", "off", false),
    ] {
        assert_eq!(snapshot.includes_user(&subject(set), user, 0), included, "{user} in {set}");
    }
}

#[test]
fn removing_a_resource_never_lifts_a_suspension() {
    let mut editor = load("{users: [{id: off, status: suspended}], tuples: [doc:1#read@user:off]}").edit();
    editor.remove(&Fact::Resource(Resource {
        kind: "User".into(),
        id: "off".into(),
        attributes: Default::default(),
    }));
    assert_decides(&editor.finish(), "user:off|read|doc:1 => suspended");
}

#[test]
fn a_policy_that_could_never_apply_as_meant_is_refused() {
    for (fields, fault) in [
        (json!({"effect": "aprove"}), "unknown variant"),
        (json!({"wen": "true"}), "unknown field"),
        (json!({"when": null}), "no value"),
        (json!({"when": ""}), "not valid CEL"),
        (json!({"action": []}), "is empty"),
        (json!({"action": "read, write"}), "not one name"),
        (json!({"action": "del*"}), "not one name"),
        (json!({"resource_type": "doc", "resource": "doc:1"}), "starts with the type"),
        (json!({"priority": 1001}), "0 to 1000"),
        (json!({"quorum": 2}), "needs `effect: require_approval`"),
        (json!({"effect": "require_approval", "quorum": 0}), "`quorum` is 1 to"),
        (json!({"effect": "require_approval", "approvers": "agent:bot"}), "approvers are users"),
    ] {
        let mut policy = object(json!({"name": "p", "effect": "deny"}));
        policy.extend(object(fields));
        let problem = try_load(json!({"policies": [policy]})).unwrap_err();
        assert!(problem.contains(fault), "{problem}");
    }
}
