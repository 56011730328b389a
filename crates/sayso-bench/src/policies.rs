//! Decisions under 1,000 policies or permissions, in each of the ways that they can be told apart.

use std::time::Duration;

use anyhow::Result;
use sayso::policy::{Agent, Document, Fact, Outcome, Request, Snapshot, Subject, Tuple};
use serde_json::{Value, json};

use crate::timing::{Sheet, count_pages};

const RULES: usize = 1000;
const CASES: usize = 20;

/// What sets the policy with this number apart. Each also needs an amount over 100.
type Scope = fn(usize) -> (Value, Option<(String, Value)>);

const SCOPES: [(&str, Scope); 6] = [
    ("by type", |at| (json!({"resource_type": format!("kind{at}")}), None)),
    ("by prefix", |at| (json!({"resource": format!("s{at}/*")}), None)),
    ("by suffix", |at| (json!({"resource": format!("*/t{at}")}), None)),
    ("by attribute", |at| {
        (json!({}), both(format!("agent.team == 't{at}'"), "agent.team", "equals", json!(format!("t{at}"))))
    }),
    ("by group", |at| {
        (
            json!({}),
            both(format!("'g{at}' in agent.groups"), "agent.groups", "contains", json!(format!("g{at}"))),
        )
    }),
    ("by threshold", |at| (json!({}), both(format!("agent.level <= {at}"), "agent.level", "lte", json!(at)))),
];

/// One test, in CEL and as a tree.
fn both(when: String, subject: &str, operator: &str, value: Value) -> Option<(String, Value)> {
    Some((when, json!({"subject": subject, "operator": operator, "value": value})))
}

/// Runs the cases whose names hold `only`.
pub(crate) fn run(scale: usize, only: &str, round: Duration) -> Result<()> {
    let count = RULES * scale;
    for (scope, apart) in SCOPES {
        for language in ["CEL", "trees"] {
            let name = format!("{language}, {scope}");
            if name.contains(only) {
                let policies: Value = (0..count).map(|at| policy(at, apart, language == "CEL")).collect();
                denials(&document(count, policies)?, count, Sheet::new(name, scale, round))?;
            }
        }
    }
    if "permissions".contains(only) {
        permissions(count, Sheet::new("permissions".into(), scale, round))?;
    }
    Ok(())
}

fn policy(at: usize, apart: Scope, in_cel: bool) -> Value {
    let (scope, test) = apart(at);
    let tests = test.into_iter().chain(both("input.amount > 100".into(), "input.amount", "gt", json!(100)));
    let (when, tree): (Vec<_>, Vec<_>) = tests.unzip();
    let test = match in_cel {
        true => json!({"when": when.join(" && ")}),
        false => json!({"conditions": {"operator": "AND", "conditions": tree}}),
    };
    let parts = [json!({"name": format!("p{at}"), "effect": "deny", "action": "use"}), scope, test];
    parts.iter().filter_map(Value::as_object).flatten().map(|(key, value)| (key, value.clone())).collect()
}

/// The numbers that requests are about. Agent `a<n>` is what sets policy `n` apart.
fn numbers(count: usize) -> impl Iterator<Item = usize> {
    (0..count).step_by(count / CASES)
}

/// Every agent has the permission `*.use`.
fn document(count: usize, policies: Value) -> Result<Document> {
    let agent = |at| json!({"id": format!("a{at}"), "attributes": {"team": format!("t{at}"), "level": at}});
    let tuples = numbers(count).map(|at| format!("group:g{at}#member@agent:a{at}"));
    Ok(serde_json::from_value(json!({
        "agents": numbers(count).map(agent).collect::<Value>(),
        "tuples": tuples.chain(["permission:*.use#grantee@agent:*".into()]).collect::<Value>(),
        "policies": policies,
    }))?)
}

fn denials(document: &Document, count: usize, mut sheet: Sheet) -> Result<()> {
    let load = || anyhow::Ok(document.clone().into_snapshot().map_err(sayso::Error::from)?);
    let snapshot = load()?;
    let cases: Vec<_> =
        numbers(count).map(|at| [format!("a{at}"), format!("kind{at}"), format!("s{at}/t{at}")]).collect();
    let (small, large) = (json!({"amount": 5}), json!({"amount": 500}));
    fn request<'a>([agent, kind, id]: &'a [String; 3], input: &'a Value) -> Request<'a> {
        Request::new(Subject::Agent(agent), "use", kind, id).input(input)
    }

    sheet.time("load", count, || Ok(load()?.policies().count()))?;
    sheet.time_each("allow", &cases, |case| Ok(snapshot.decide(&request(case, &small)).is_allow()))?;
    sheet.time_each("deny", &cases, |case| Ok(!snapshot.decide(&request(case, &large)).is_allow()))?;
    sheet.time_each("explain", &cases, |case| {
        Ok(snapshot.explain(&request(case, &large)).decision == Outcome::Deny)
    })?;
    sheet.time_each("action_search", &cases, |case| {
        Ok(count_pages(|page| Ok(snapshot.search_actions(&request(case, &small), page)?))? == 1)
    })?;
    sheet.time_each("edit_one", document.policies.get(..1).unwrap_or_default(), |policy| {
        let mut editor = snapshot.edit();
        editor.put(Fact::Policy(Box::new(policy.clone())))?;
        Ok(editor.finish().policy(&policy.name).is_some())
    })?;
    sheet.print();
    Ok(())
}

/// Each group has an exact permission, one with `*` and one with `**`.
fn permissions(count: usize, mut sheet: Sheet) -> Result<()> {
    let mut editor = Snapshot::default().edit();
    for at in 0..count {
        editor.put(Fact::Agent(Agent::new(&format!("a{at}"))))?;
        let names = [format!("app{at}.file.read"), format!("app{at}.*.list"), format!("app{at}.admin.**")];
        let grants = names.map(|name| format!("permission:{name}#grantee@group:g{at}#member"));
        for text in grants.into_iter().chain([format!("group:g{at}#member@agent:a{at}")]) {
            editor.put(Fact::Tuple(text.parse::<Tuple>()?))?;
        }
    }
    let snapshot = editor.finish();
    let cases: Vec<_> = numbers(count)
        .map(|at| (format!("a{at}"), format!("app{at}.file"), format!("app{at}.admin")))
        .collect();
    let allows = |agent, action, kind| {
        snapshot.decide(&Request::new(Subject::Agent(agent), action, kind, "1")).is_allow()
    };

    sheet.time_each("exact", &cases, |(agent, file, _)| Ok(allows(agent, "read", file)))?;
    sheet.time_each("one_star", &cases, |(agent, file, _)| Ok(allows(agent, "list", file)))?;
    sheet.time_each("two_stars", &cases, |(agent, _, admin)| Ok(allows(agent, "keys.make", admin)))?;
    sheet.time_each("deny", &cases, |(agent, file, _)| Ok(!allows(agent, "write", file)))?;
    sheet.time_each("held", &cases, |(agent, ..)| {
        Ok(snapshot.held_permissions(Subject::Agent(agent), 0).len() == 3)
    })?;
    sheet.time_each("action_search", &cases, |(agent, file, _)| {
        let request = Request::new(Subject::Agent(agent), "", file, "1");
        Ok(count_pages(|page| Ok(snapshot.search_actions(&request, page)?))? > 0)
    })?;
    sheet.print();
    Ok(())
}
