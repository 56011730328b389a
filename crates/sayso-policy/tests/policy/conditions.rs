//! A model's conditions on tuples.

use sayso_policy::{Answer, Decision, Denial, Doubt, Fact, Model, Snapshot, Tuple, TupleCondition};
use serde_json::{Value, json};

use crate::support::{HEADER, Values, object, request, subject, tuple, with};

fn model(parameters: &str, expression: &str) -> Result<Model, String> {
    let relations = "define read: [user with c]\n  define open: [user] but not read";
    let text = format!(
        "{HEADER}type doc\n relations\n  {relations}\ncondition c({parameters}) {{\n {expression}\n}}"
    );
    text.parse::<Model>().map_err(|problems| problems[0].to_string())
}

fn conditional(context: Value) -> Tuple {
    tuple("doc:1#read@user:ann")
        .with_condition(Some(TupleCondition { name: "c".into(), context: object(context) }))
}

fn snapshot(parameters: &str, expression: &str, stored: Value) -> Snapshot {
    let model = Fact::Model(model(parameters, expression).unwrap());
    with(
        &Snapshot::default(),
        [model, Fact::Tuple(conditional(stored)), Fact::Tuple(tuple("doc:1#open@user:ann"))],
    )
}

fn check(snapshot: &Snapshot, relation: &str, context: Value) -> Answer {
    let context = object(context);
    snapshot
        .relations(Some(&context))
        .check(&subject("user:ann"), relation, &"doc:1".parse().unwrap())
        .unwrap()
}

#[test]
fn every_parameter_type_is_converted_or_refused() {
    // The type and an expression, then values of `x` that make it true or false, and mistyped ones.
    let table = json!([
        ["bool", "x", [true], [false], ["true", 1, null]],
        ["string", "x == 'a'", ["a"], ["A"], [1, ["a"]]],
        ["int", "x == -2", [-2, -2.0, "-2"], [2], [2.5, "2.5", "two", true, 1e30]],
        ["uint", "x == 2u", [2, "2"], [0, "18446744073709551615"], [-2, "-2", 2.5]],
        ["double", "x > 1.5", [2, 1.6, "1.6"], [1.5], ["NaN", "inf", "1e999", false]],
        ["duration", "x >= duration('90m')", ["1h30m", "1.5h"], ["89m59s", "0"], [5400, "1d", "1month", "1h30"]],
        ["timestamp", "x < timestamp('2030-01-01T00:00:00Z')", ["2030-01-01T00:30:00+01:00"], ["2030-01-01T00:00:00Z"], ["2029-01-01", 0]],
        ["ipaddress", "x.in_cidr('10.0.0.0/8')", ["10.0.0.1", "::ffff:10.0.0.1", "::ffff:a00:1"], ["11.0.0.1", "::a00:1"], ["10.0.0.1/8", "host", 1]],
        ["ipaddress", "x.in_cidr('::ffff:10.0.0.0/104')", ["10.0.0.1", "::ffff:10.0.0.1"], ["11.0.0.1"], []],
        ["ipaddress", "x.in_cidr('2001:db8::/32')", ["2001:DB8::1"], ["10.0.0.1", "2001:db9::1"], []],
        ["ipaddress", "x == ipaddress('10.0.0.1')", ["::ffff:10.0.0.1"], ["10.0.0.2"], []],
        ["any", "x == 1 || x == {'a': [null]}", [1, 1.0, {"a": [null]}], ["1", null], []],
        ["list<string>", "'a' in x", [["b", "a"]], [[]], ["a", ["a", 1]]],
        ["list<ipaddress>", "ipaddress('10.0.0.1') in x", [["::ffff:10.0.0.1"]], [["::1"]], [["x"]]],
        ["map<list<int>>", "x.a[0] == 1", [{"a": ["1"]}], [{"a": [2]}], [{"a": 1}, [], {"a": [1], "b": null}]],
    ]);
    let rows: Vec<(String, String, Values, Values, Values)> = serde_json::from_value(table).unwrap();
    for (declared, expression, yes, no, mistyped) in rows {
        let parameters = format!("x: {declared}");
        let open = snapshot(&parameters, &expression, json!({}));
        let failed =
            Doubt::Failed { condition: "c".into(), cause: format!("`x` is not of type `{declared}`") };
        for (all, expected) in [(yes, Answer::Yes), (no, Answer::No), (mistyped, Answer::Unknown(failed))] {
            for context in all.into_iter().map(|x| json!({"x": x})) {
                let case = format!("{declared} {context}");
                assert_eq!(check(&open, "read", context.clone()), expected, "{case}");
                assert_eq!(
                    check(&open, "open", context.clone()) == Answer::Yes,
                    expected == Answer::No,
                    "{case}"
                );
                let writable = open.model().check_tuple(&conditional(context.clone())).is_ok();
                assert_eq!(writable, !matches!(expected, Answer::Unknown(_)), "{case}");
                assert_eq!(
                    check(&snapshot(&parameters, &expression, context), "read", json!({})),
                    expected,
                    "{case}"
                );
            }
        }
    }
}

#[test]
fn the_tuple_beats_the_request_and_every_parameter_is_needed() {
    let snapshot = snapshot("x: int, y: int, z: int", "x == 1 || y == 1", json!({"x": 0}));
    assert_eq!(check(&snapshot, "read", json!({"x": 1, "y": 0, "z": 0})), Answer::No);
    assert_eq!(check(&snapshot, "read", json!({"x": "?", "y": 1, "z": 0})), Answer::Yes);
    let missing = Answer::Unknown(Doubt::Missing { condition: "c".into(), parameters: vec!["z".into()] });
    assert_eq!(check(&snapshot, "read", json!({"y": 1})), missing);
    assert_eq!(check(&snapshot, "open", json!({"y": 0})), missing);
}

#[test]
fn a_condition_that_fails_grants_nothing_and_lifts_no_exclusion() {
    for expression in ["1 / x > 0", "x", "ipaddress('::1').in_cidr(string(x))", "double(x) / 0.0 > 1.0"] {
        let snapshot = snapshot("x: int", expression, json!({"x": 0}));
        for relation in ["read", "open"] {
            let answer = check(&snapshot, relation, json!({}));
            assert!(matches!(answer, Answer::Unknown(Doubt::Failed { .. })), "{expression}: {answer:?}");
        }
    }
}

#[test]
fn a_subject_cannot_supply_its_own_parameters() {
    let claims = object(json!({"current_time": "1970-01-01T00:00:00Z", "x": true}));
    let mut asked = request("user:ann|read|doc:1").context(&claims);
    let timed =
        snapshot("current_time: timestamp", "current_time < timestamp('1970-01-01T00:00:01Z')", json!({}));
    let flagged = snapshot("x: bool", "x", json!({}));
    assert!(timed.decide(&asked).is_allow() && flagged.decide(&asked).is_allow());
    asked.from_subject = true;
    assert!(timed.decide(&asked.at(999)).is_allow());
    assert_eq!(timed.decide(&asked.at(1000)), Decision::Deny(Denial::NotGranted(None)));
    for decision in [timed.decide(&asked), flagged.decide(&asked.at(0))] {
        assert!(matches!(decision, Decision::Deny(Denial::NotGranted(Some(Doubt::Missing { .. })))));
    }
}

#[test]
fn names_are_checked_when_a_model_or_a_tuple_is_written() {
    assert!(model("limit: int", "limt > 1").unwrap_err().contains("did you mean `limit`"));
    assert!(model("x: int", "x.nope()").unwrap_err().contains("unknown function"));
    let model = model("x: int", "x > 1").unwrap();
    assert!(model.check_tuple(&conditional(json!({"y": 1}))).is_err());
    assert!(model.check_tuple(&tuple("doc:1#read@user:ann")).is_err());
    assert!(Model::default().check_tuple(&conditional(json!({}))).is_err());
    let stranded = with(&Snapshot::default(), [Fact::Tuple(conditional(json!({})))]);
    assert_eq!(check(&stranded, "read", json!({})), Answer::No);
}

#[test]
fn a_doubt_that_context_could_settle_is_not_reported_as_a_paradox() {
    let model = format!(
        "{HEADER}type doc\n relations\n  define read: [user with c]\n  define echo: [user, doc#liar]\n\
         \x20 define liar: [user] but not echo\n  define open: [user] but not (liar and read)\ncondition c(x: bool) {{ x }}"
    );
    let tuples = ["doc:1#liar@user:ann", "doc:1#echo@doc:1#liar", "doc:1#open@user:ann"].map(tuple);
    let tuples = tuples.into_iter().chain([conditional(json!({}))]).map(Fact::Tuple);
    let snapshot = with(&Snapshot::default(), tuples.chain([Fact::Model(model.parse().unwrap())]));
    assert_eq!(check(&snapshot, "open", json!({"x": false})), Answer::Yes);
    assert_eq!(check(&snapshot, "open", json!({"x": true})), Answer::Unknown(Doubt::Paradox));
    assert!(matches!(check(&snapshot, "open", json!({})), Answer::Unknown(Doubt::Missing { .. })));
}
