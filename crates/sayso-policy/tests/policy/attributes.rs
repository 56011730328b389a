//! What policies can read, and who may set it. Each case runs as a tree and as CEL.

use sayso_policy::{Connection, Outcome, Request};
use serde_json::{Value, json};

use crate::support::Truth::{False, True, Unknown};
use crate::support::{Probe, load, object, request, try_load};

/// Asserts that `path` has this value, or with `null` that it is missing.
fn assert_reads(asked: &Request<'_>, path: &str, value: Value) {
    let (value, expected) = if value.is_null() { (json!("x"), Unknown) } else { (value, True) };
    assert_eq!(Probe::when(&format!("{path} == {value}")).truth(asked), expected, "{path} in CEL");
    let (root, rest) = path.split_once('.').unwrap();
    let whole = Probe::when(&format!("[{root}][0].{rest} == {value}"));
    assert_eq!(whole.truth(asked), expected, "{path} in CEL, read through the whole root");
    assert_eq!(Probe::leaf(path, "equals", value).truth(asked), expected, "{path} in a tree");
}

fn assert_all(asked: &Request<'_>, values: Value) {
    object(values).into_iter().for_each(|(path, value)| assert_reads(asked, &path, value));
}

#[test]
fn stored_and_built_in_attributes() {
    assert_all(
        &request("agent:bot|Read|DOC:1"),
        json!({
            "agent.id": "bot", "agent.name": "Bot", "agent.status": "active", "agent.team": "support",
            "agent.capabilities": ["tool.search.web", "docs.*"], "agent.canActOnBehalfOfUsers": false,
            "agent.identityType": "api_key", "agent.workloadIdentityProvider": "custom",
            "agent.userAccessMode": "both", "agent.orgId": "acme", "agent.tenantId": 1,
            "subject.type": "agent", "subject.email": null, "action.name": "read",
            "resource.type": "doc", "resource.id": "1", "resource.owner": "ann",
        }),
    );
    assert_all(
        &request("user:ann|read|doc:"),
        json!({
            "user.email": "ann@example.com", "user.roles": ["editor"], "user.permissions": ["wiki.edit"],
            "user.groups": ["ops"], "user.isAdmin": false, "user.isActive": true, "user.blocked": false,
            "subject.team": "finance", "resource.id": null, "resource.owner": null,
        }),
    );
}

#[test]
fn properties_overlay_custom_attributes_only_and_not_when_the_subject_sent_them() {
    let claims = object(json!({
        "id": "x", "type": "x", "name": "x", "status": "x", "email": "x", "capabilities": ["x"], "roles": ["x"],
        "permissions": ["x"], "canActOnBehalfOfUsers": true, "isAdmin": true, "orgId": "x",
        "team": "claimed", "owner": "claimed", "fresh": "claimed",
    }));
    for from_subject in [false, true] {
        let claimed = |stored: Value| if from_subject { stored } else { json!("claimed") };
        let [agent, user] = ["agent:bot|read|doc:1", "user:ann|read|doc:1"].map(|text| {
            let mut asked = request(text);
            (asked.subject_properties, asked.resource_properties) = (Some(&claims), Some(&claims));
            (asked.action_properties, asked.from_subject) = (Some(&claims), from_subject);
            asked
        });
        assert_all(
            &agent,
            json!({
                "agent.id": "bot", "agent.name": "Bot", "subject.status": "active", "agent.orgId": "acme",
                "agent.capabilities": ["tool.search.web", "docs.*"], "agent.canActOnBehalfOfUsers": false,
                "resource.id": "1", "resource.type": "doc", "action.name": "read", "action.fresh": "claimed",
                "agent.team": claimed(json!("support")), "agent.fresh": claimed(Value::Null),
                "resource.owner": claimed(json!("ann")), "resource.fresh": claimed(Value::Null),
            }),
        );
        assert_all(
            &user,
            json!({
                "subject.roles": ["editor"], "user.permissions": ["wiki.edit"], "user.isAdmin": false,
                "user.email": "ann@example.com", "user.team": claimed(json!("finance")),
            }),
        );
    }
}

#[test]
fn a_stored_attribute_cannot_take_a_built_in_name() {
    for document in [
        json!({"agents": [{"id": "a", "attributes": {"status": "active"}}]}),
        json!({"users": [{"id": "a", "attributes": {"roles": []}}]}),
        json!({"resources": [{"type": "doc", "id": "a", "attributes": {"id": "b"}}]}),
    ] {
        assert!(try_load(document).unwrap_err().contains("built-in field"));
    }
}

#[test]
fn the_clock_and_the_connection_beat_what_a_caller_claims() {
    const SUNDAY_23_59: i64 = 4 * 86_400_000 - 1;
    let claims = object(json!({
        "hour": 9, "dayOfWeek": 2, "isWeekend": false, "ip": "10.0.0.1", "userAgent": "x",
        "requestMethod": "x", "requestPath": "x", "region": "eu", "pep": {"ip": "x"},
    }));
    let bare = request("agent:bot|read|doc:1").context(&claims);
    assert_all(&bare, json!({"context.hour": 9, "context.ip": "10.0.0.1"}));

    let mut seen = bare.at(SUNDAY_23_59);
    let ip = "::ffff:192.0.2.7".parse().unwrap();
    seen.connection = Some(Connection { ip, user_agent: None, method: "POST", path: "/check" });
    assert_all(
        &seen,
        json!({
            "context.hour": 23, "environment.dayOfWeek": 7, "context.isWeekend": true, "context.ip": "192.0.2.7",
            "context.userAgent": null, "context.requestMethod": "POST", "context.requestPath": "/check",
            "context.region": "eu", "pep.ip": "10.0.0.1", "environment.pep.ip": "10.0.0.1",
        }),
    );
    assert_all(
        &bare.at(SUNDAY_23_59 + 1),
        json!({"context.hour": 0, "context.dayOfWeek": 1, "context.isWeekend": false}),
    );
    assert_all(&bare.at(-1), json!({"context.hour": 23, "context.dayOfWeek": 3}));

    let mut own = bare;
    own.from_subject = true;
    assert_all(
        &own,
        json!({"context.hour": null, "context.ip": null, "context.region": "eu", "pep.ip": "10.0.0.1"}),
    );
}

#[test]
fn input_falls_back_to_the_context_only_when_there_is_none() {
    let (context, input) = (object(json!({"input": {"a": 1, "b": 1}})), json!({"a": {"deep": 2}}));
    let asked = request("agent:bot|read|doc:1").context(&context);
    assert_all(&asked, json!({"input.a": 1}));
    assert_all(&asked.input(&input), json!({"input.a.deep": 2, "input.b": null}));
}

#[test]
fn groups_in_doubt_are_not_taken_for_absent() {
    let denies = [
        "when: \"has(user.groups) && 'banned' in user.groups\"",
        "when: \"'groups' in user && user.groups.exists(g, g == 'banned')\"",
        "when: \"'banned' in user.?groups.orValue([])\"",
        "conditions: {subject: user.groups.0, operator: exists}",
        "conditions: {operator: AND, conditions: [{subject: user.groups, operator: exists},
            {subject: user.groups, operator: contains, value: banned}]}",
    ];
    for deny in denies {
        let snapshot = load(&format!(
            "
model: |
  model
    schema 1.1
  type group
    relations
      define pardoned: [user, group#member]
      define member: [user, user with away] but not pardoned
  condition away(away: bool) {{ away }}
tuples:
  - {{user: 'user:ann', relation: member, object: 'group:banned', condition: {{name: away}}}}
  - group:banned#member@user:liar
  - group:liars#member@user:liar
  - group:liars#pardoned@group:banned#member
  - group:banned#pardoned@group:liars#member
policies:
  - {{name: all, effect: allow}}
  - {{name: no, effect: deny, {deny}}}
"
        ));
        let cases = [
            ("ann", json!({"away": false}), Outcome::Allow),
            ("ann", json!({"away": true}), Outcome::Deny),
            ("ann", json!({}), Outcome::Deny),
            ("liar", json!({}), Outcome::Deny),
        ];
        for (who, context, outcome) in cases {
            let (text, context) = (format!("user:{who}|read|doc:1"), object(context));
            assert_eq!(
                snapshot.decide(&request(&text).context(&context)).outcome(),
                outcome,
                "{deny} {who} {context:?}"
            );
        }
    }
}

#[test]
fn names_compare_in_canonical_form_however_a_policy_spells_them() {
    let trees = [
        ("action.name", "equals", json!("Purge-All")),
        ("action.name", "in", json!(["x", "PURGE:ALL"])),
        ("action.name", "contains", json!("Purge-")),
        ("action.name", "matches", json!("^Purge-")),
        ("action.name", "matches", json!(r"^[A-Z]+[-_]All$")),
        ("action.name", "matches", json!(r"^[^:]+\-(?:all|any)$")),
    ];
    let sources = [
        "action.name == 'Purge-All'",
        "'Purge-All' == action['name']",
        "!(action.name != 'Purge:All')",
        "action.name in ['x', 'Purge-All']",
        "action.name in {'Purge-All': true}",
        "action.name in resource.barred",
        "action.name == resource.barred[0]",
        "resource.barred.exists(one, one == action.name)",
        "action.name.startsWith('Purge-') && resource.type == 'Doc'",
        "'Purge-All,Wipe'.contains(action.name)",
        "action.name.lowerAscii() == 'purge-all'",
        "action.name.matches('^Purge-')",
        "matches(action.name, '^purge:all')",
    ];
    let probes = trees.map(|(path, operator, value)| (value.to_string(), Probe::leaf(path, operator, value)));
    for (name, probe) in probes.into_iter().chain(sources.map(|source| (source.into(), Probe::when(source))))
    {
        for (action, expected) in
            [("Purge-All", True), ("purge.all", True), ("PURGE:all", True), ("read", False)]
        {
            assert_eq!(
                probe.truth(&request(&format!("agent:bot|{action}|doc:1"))),
                expected,
                "{name} on {action}"
            );
        }
    }

    let (input, bot) = (json!({"tool": "Search-Web"}), request("agent:bot|read|doc:1"));
    for (source, expected) in [
        ("'tool:search-web' in agent.capabilities", True),
        ("'tool:' + input.tool in agent.capabilities", True),
        ("agent.capabilities[0] == 'Tool:Search-Web'", True),
        ("agent.capabilities.exists(one, one.startsWith('tool:'))", True),
        ("agent.capabilities.exists(one, ['a'].exists(one, one == 'A'))", False),
        ("'docs.read' in agent.capabilities", False),
        ("input.tool == 'search.web' || agent.name == 'bot'", False),
    ] {
        assert_eq!(Probe::when(source).truth(&bot.input(&input)), expected, "{source}");
    }
    assert_eq!(Probe::leaf("agent.capabilities", "contains", json!("tool:search-web")).truth(&bot), True);
    assert_eq!(Probe::leaf("agent.capabilities", "contains", json!("docs.read")).truth(&bot), False);
}
