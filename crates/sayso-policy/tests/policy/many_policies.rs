//! Many policies for one type and action give what each gives alone.

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use sayso_policy::{Decision, Request, Snapshot, Subject};
use serde_json::{Value, json};

use crate::support::{object, try_load};
use crate::worlds::{pick, seeds};

const PATHS: [&str; 9] = [
    "agent.team",
    "subject.groups",
    "agent.capabilities",
    "action.name",
    "action.effects",
    "resource.id",
    "input.x",
    "input.x.y",
    "context.pep.x",
];
const TEXTS: [&str; 5] = ["a", "b", "Use", "A-b", "s/é"];
const PATTERNS: [&str; 10] = ["a", "*", "s/*", "s/é", "*/é", "*é*", "s*t", "ss/*", "*t", "s/t*t"];

fn test_in_cel(rng: &mut StdRng) -> String {
    let (path, one, other) = (pick(rng, &PATHS), pick(rng, &TEXTS), pick(rng, &TEXTS));
    match rng.random_range(0..16) {
        0..4 => format!("{path} == '{one}'"),
        4 => format!("'{one}' == {path}"),
        5 => format!("{path} in ['{one}', '{other}']"),
        6 => format!("{path} in ['{one}', 1]"),
        7..10 => format!("'{one}' in {path}"),
        10 => format!("{path} != '{one}'"),
        11 => format!("({path} == '{one}' || {path} == '{other}')"),
        12 => format!("has({path}) == '{one}'"),
        13 => format!("input.x['0'] == '{one}'"),
        14 => format!("!({path} == '{one}')"),
        _ => "size(context) > 0".into(),
    }
}

fn tree(rng: &mut StdRng, depth: usize) -> Value {
    if depth > 0 && rng.random_bool(0.6) {
        let members = [tree(rng, depth - 1), tree(rng, depth - 1)];
        return json!({"operator": pick(rng, &["AND", "AND", "OR"]), "conditions": members});
    }
    let (path, one) = (pick(rng, &PATHS), pick(rng, &TEXTS));
    let (operator, value) =
        match pick(rng, &["equals", "equals", "not_equals", "contains", "not_contains", "in"]) {
            "in" => ("in", json!([one, if rng.random_bool(0.7) { json!("b") } else { json!(1) }])),
            operator => (operator, json!(one)),
        };
    json!({"subject": path, "operator": operator, "value": value})
}

fn policy(rng: &mut StdRng, name: usize) -> Value {
    let mut policy = json!({"name": format!("{name:02}")});
    if rng.random_bool(0.4) {
        policy["resource"] = (0..rng.random_range(1..3)).map(|_| pick(rng, &PATTERNS)).collect();
    }
    match rng.random_range(0..5) {
        0 => {}
        1 | 2 => policy["conditions"] = tree(rng, 2),
        _ => {
            let tests: Vec<_> = (0..rng.random_range(1..3)).map(|_| test_in_cel(rng)).collect();
            policy["when"] = tests.join(" && ").into();
        }
    }
    policy
}

fn load(policies: &[Value], effect: &str) -> Snapshot {
    let mut policies = policies.to_vec();
    policies.iter_mut().for_each(|policy| policy["effect"] = effect.into());
    let document = json!({
        "agents": [{"id": "1", "attributes": {"team": "a"}, "capabilities": ["A-b"]},
            {"id": "2", "attributes": {"team": ["a"]}}, {"id": "3"}],
        "tuples": [if effect == "allow" { "doc:x#other@agent:1" } else { "permission:*.use#grantee@agent:*" }, "group:a#member@agent:1", "group:b#member@agent:2"],
        "policies": policies,
    });
    try_load(document).unwrap()
}

/// The approval policies that apply, each with why it is unknown if it is.
fn asks(snapshot: &Snapshot, request: &Request<'_>) -> Vec<(String, Option<String>)> {
    let Decision::Ask(_, asks) = snapshot.decide(request) else { return Vec::new() };
    asks.into_iter().map(|ask| (ask.policy.name.clone(), ask.unknown)).collect()
}

#[test]
fn policies_together_equal_each_alone() {
    let values = json!(["a", "b", 1, null, [], ["a"], ["b", 1], [1], {"y": "a"}, {"y": ["b"]}, {"a": 1}]);
    let values: Vec<&Value> = values.as_array().unwrap().iter().collect();
    let (mut certain, mut unknown, mut foreseen) = (0, 0, [0; 2]);
    for seed in seeds(25) {
        let mut rng = StdRng::seed_from_u64(seed);
        let policies: Vec<_> = (0..rng.random_range(5..20)).map(|name| policy(&mut rng, name)).collect();
        let [(asking, asking_alone), (denying, denying_alone), (allowing, allowing_alone)] =
            ["require_approval", "deny", "allow"].map(|effect| {
                (load(&policies, effect), policies.chunks(1).map(|one| load(one, effect)).collect::<Vec<_>>())
            });
        for _ in 0..150 {
            let (input, effects) = (json!({"x": pick(&mut rng, &values)}), pick(&mut rng, &values));
            let (context, properties) =
                (object(json!({"x": pick(&mut rng, &values)})), object(json!({"effects": effects})));
            let id = pick(&mut rng, &["", "a", "s/é", "s/t", "s/tt", "ss/t", "é", "sét"]);
            let subject = Subject::Agent(pick(&mut rng, &["1", "2", "3"]));
            let mut request =
                Request::new(subject, "use", pick(&mut rng, &["doc", "mcp_tool"]), id).context(&context);
            (request.input, request.action_properties) =
                (rng.random_bool(0.8).then_some(&input), Some(&properties));
            request.from_subject = rng.random_bool(0.3);

            let alone: Vec<_> = asking_alone.iter().flat_map(|one| asks(one, &request)).collect();
            assert_eq!(asks(&asking, &request), alone, "{request:?} {policies:#?}");
            certain += alone.iter().filter(|(_, cause)| cause.is_none()).count();
            unknown += alone.iter().filter(|(_, cause)| cause.is_some()).count();

            let allows = |snapshot: &Snapshot| snapshot.decide(&request).is_allow();
            assert_eq!(allows(&allowing), allowing_alone.iter().any(allows), "{request:?} {policies:#?}");

            let could = denying_alone.iter().all(|one| one.could_allow(&request, &[subject]));
            assert_eq!(denying.could_allow(&request, &[subject]), could, "{request:?} {policies:#?}");
            foreseen[usize::from(could)] += 1;
        }
    }
    assert!(certain > 500 && unknown > 500 && foreseen.iter().all(|&count| count > 20), "{foreseen:?}");
}

#[test]
fn a_policy_that_runs_out_of_work_applies_however_many_there_are() {
    let when = "input.all(a, input.all(b, a + b >= 0)) && agent.team == 'b'";
    let others = (1..9).map(|name| json!({"name": name.to_string(), "when": "agent.team == 'c'"}));
    let policies: Vec<_> = others.chain([json!({"name": "loops", "when": when})]).collect();
    let input: Value = (0..400).collect();
    let request = Request::new(Subject::Agent("1"), "use", "doc", "1").input(&input);
    let asked = asks(&load(&policies, "require_approval"), &request);
    assert!(matches!(&*asked, [(name, Some(_))] if name == "loops"), "{asked:?}");
}
