//! `conditions` trees.

use sayso_policy::{Conditions, Effect, Fact, Policy, Snapshot};
use serde_json::{Value, json};

use crate::support::Truth::{self, False, True, Unknown};
use crate::support::{Probe, Values};

#[test]
fn every_operator_is_true_false_or_unknown() {
    // The operator and its value, then attributes for which it is true, false and unknown.
    let table = json!([
        ["equals", "a", ["a"], ["A", ""], [1, true, ["a"], {}]],
        ["equals", 1, [1, 1.0], [2, 1.5], ["1", true]],
        ["equals", false, [false], [true], [0, "false"]],
        ["equals", [1, {"a": 2}], [[1.0, {"a": 2.0}]], [[1], [1, {"a": 2, "b": 2}], []], [1, {}]],
        ["in", ["a", 1], ["a", 1.0], ["b", 2, "1"], [true, ["a"], {}]],
        ["contains", "ab", ["xaby", ["x", "ab"]], ["AB", "", ["xaby"], ["*"], []], [1, {"ab": 1}]],
        ["contains", 1, [[1.0]], [["1"]], ["1", 1]],
        ["gt", 5, [5.5, 6], [5, -9], ["9", true, [9]]],
        ["greater_than", 5, [6], [5], ["9"]],
        ["gte", 5, [5, 5.0, 6], [4.9], ["9"]],
        ["lt", 5, [4.9], [5, 6], ["1"]],
        ["less_than", 5, [4], [5], ["1"]],
        ["lte", 5, [5, -1], [5.1], ["1"]],
        ["matches", "b+c$", ["abbc"], ["bcd", "BC"], [1, ["bc"]]],
    ]);
    let rows: Vec<(String, Value, Values, Values, Values)> = serde_json::from_value(table).unwrap();
    for (operator, value, yes, no, mut unknown) in rows {
        unknown.push(Value::Null);
        let mut forms = vec![(operator.clone(), True, False)];
        if ["equals", "in", "contains"].contains(&&*operator) {
            forms.push((format!("not_{operator}"), False, True));
        }
        for (operator, on_yes, on_no) in forms {
            let probe = Probe::leaf("input.x", &operator, value.clone());
            assert_eq!(probe.on_input(&json!({})), Unknown, "{operator} on nothing");
            for (all, expected) in [(&yes, on_yes), (&no, on_no), (&unknown, Unknown)] {
                for x in all {
                    assert_eq!(probe.on_input(&json!({"x": x})), expected, "{x} {operator} {value}");
                }
            }
        }
    }
}

#[test]
fn existence_is_never_unknown() {
    let (exists, absent) = (
        Probe::leaf("input.x.y", "exists", Value::Null),
        Probe::leaf("input.x.y", "not_exists", json!(true)),
    );
    for (x, present) in
        [(json!({"y": false}), true), (json!({"y": null}), false), (json!({}), false), (json!(1), false)]
    {
        let input = json!({"x": x});
        assert_eq!((exists.on_input(&input), absent.on_input(&input)), (present.into(), (!present).into()));
    }
}

#[test]
fn groups_combine_three_values_in_any_order() {
    let leaf = |key| json!({"subject": format!("input.{key}"), "operator": "equals", "value": true});
    let group =
        |operator| json!({"conditions": {"operator": operator, "conditions": [leaf("a"), leaf("b")]}});
    let probes = [
        (group("AND"), Truth::min as fn(_, _) -> _),
        (group("OR"), Truth::max),
        (json!({"conditions": leaf("a"), "when": "input.b"}), Truth::min),
        (json!({"when": "input.a && input.b"}), Truth::min),
        (json!({"when": "input.a || input.b"}), Truth::max),
    ];
    let values = [(json!(true), True), (json!(false), False), (json!("?"), Unknown)];
    for (policy, combine) in probes {
        let probe = Probe::new(policy.clone()).unwrap();
        for ((a, left), (b, right)) in values.iter().flat_map(|a| values.iter().map(move |b| (a, b))) {
            assert_eq!(probe.on_input(&json!({"a": a, "b": b})), combine(*left, *right), "{policy} {a} {b}");
        }
    }
    assert_eq!(Probe::new(json!({"conditions": {}})).unwrap().on_input(&json!({})), True);
}

#[test]
fn faults_are_found_when_a_tree_is_written() {
    let leaf = |operator, value: Value| json!({"subject": "input.x", "operator": operator, "value": value});
    let nested = |depth| {
        (1..depth)
            .fold(leaf("exists", Value::Null), |tree, _| json!({"operator": "OR", "conditions": [tree]}))
    };
    assert!(Probe::new(json!({"conditions": nested(16)})).is_ok());
    for (tree, fault) in [
        (nested(17), "nested more than 16"),
        (leaf("equal", json!(1)), "did you mean `equals`"),
        (leaf("not_gt", json!(1)), "unknown operator"),
        (leaf("equals", Value::Null), "anything but null"),
        (leaf("in", json!([])), "a list of one or more"),
        (leaf("not_in", json!([[1]])), "a list of one or more"),
        (leaf("in", json!("a")), "a list of one or more"),
        (leaf("contains", json!(["a"])), "a string, number or boolean"),
        (leaf("gt", json!("5")), "a number"),
        (leaf("gt", json!(1_u64 << 53)), "2^53"),
        (leaf("matches", json!(1)), "a regular expression"),
        (leaf("matches", json!("(")), "not a regular expression"),
        (leaf("matches", json!(r"(a)\1")), "not a regular expression"),
        (leaf("matches", json!("((a{999}){999}){999}")), "not a regular expression"),
        (leaf("matches", json!("a".repeat(1025))), "longer than 1024"),
        (leaf("exists", json!(false)), "nothing, or `true`"),
        (json!({"subject": "agnt.id", "operator": "exists"}), "did you mean `agent`"),
        (json!({"subject": "agent", "operator": "exists"}), "not an attribute's path"),
        (json!({"subject": "agent..id", "operator": "exists"}), "not an attribute's path"),
        (json!({"subject": "agent.id"}), "needs an `operator`"),
        (json!({"operator": "AND", "conditions": []}), "is empty"),
        (json!({"operator": "AND", "conditions": [{}]}), "needs an `operator`"),
        (json!({"operator": "and", "conditions": [nested(1)]}), "did you mean `AND`"),
        (json!({"operator": "AND", "subject": "input.x", "conditions": [nested(1)]}), "neither a group nor"),
        (json!({"all": []}), "unknown field"),
        (json!({"attribute": "input.x", "operator": "exists"}), "unknown field"),
    ] {
        let problem = Probe::new(json!({"conditions": tree})).err().unwrap_or_default();
        assert!(problem.contains(fault), "{tree}: {problem}");
    }

    let (subject, operator) = (Some("input.x".into()), Some("equals".into()));
    let conditions = Some(Conditions { subject, operator, value: Some(Value::Null), conditions: None });
    let built_in_code = Policy { conditions, ..Policy::new("p", Effect::Allow) };
    assert!(Snapshot::default().edit().put(Fact::Policy(built_in_code.into())).is_err());
}
