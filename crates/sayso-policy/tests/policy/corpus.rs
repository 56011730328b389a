//! OpenFGA's own suites, put to the engine and to the reference.
//!
//! `SAYSO_CORPORA` names a folder whose `openfga/` holds the YAML files of OpenFGA's `assets/tests`.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;
use std::path::PathBuf;

use sayso_policy::model::language::{Source, parse};
use sayso_policy::model::syntax::{ParameterType, Syntax};
use sayso_policy::{Fact, Model, Page, Snapshot, SubjectRef, Unanswered, json};
use serde::Deserialize;
use serde_json::Value;

use crate::reference::{Reference, Row, RowCondition, admits, filter_of, has_name, object_of, type_of};
use crate::support::{Truth, with};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Suite {
    tests: Vec<Case>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Case {
    name: String,
    stages: Vec<Stage>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Stage {
    model: String,
    tuples: Option<Vec<Row>>,
    check_assertions: Option<Vec<Assertion>>,
    list_objects_assertions: Option<Vec<Assertion>>,
    list_users_assertions: Option<Vec<Assertion>>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Assertion {
    #[serde(alias = "tuple")]
    request: Question,
    #[serde(default)]
    contextual_tuples: Vec<Row>,
    context: Option<json::Object>,
    expectation: Option<Expectation>,
    error_code: Option<u32>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct Question {
    user: String,
    relation: String,
    object: String,
    #[serde(rename = "type")]
    kind: String,
    filters: Vec<String>,
}

#[derive(Clone, Debug, Deserialize, PartialEq)]
#[serde(untagged)]
enum Expectation {
    Holds(bool),
    Listed(BTreeSet<String>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Query {
    Check,
    Objects,
    Users,
}

#[derive(Debug, PartialEq)]
enum Refusal {
    Question,
    ContextualTuple,
    Condition,
    Depth,
}

type Reply = Result<Expectation, Refusal>;

/// The state after a stage's writes. Tuples of earlier stages stay.
struct Store {
    syntax: Syntax,
    rows: Vec<Row>,
    snapshot: Snapshot,
}

fn expected(assertion: &Assertion, has_conditions: bool) -> Reply {
    match assertion.error_code {
        None => Ok(assertion.expectation.clone().unwrap_or(Expectation::Listed(BTreeSet::new()))),
        Some(2000) if has_conditions => Err(Refusal::Condition),
        Some(2000 | 2021 | 2022) => Err(Refusal::Question),
        Some(2027) => Err(Refusal::ContextualTuple),
        Some(2002) => Err(Refusal::Depth),
        Some(code) => panic!("error code {code}"),
    }
}

fn by_engine(store: &Store, query: Query, assertion: &Assertion) -> Reply {
    let Question { user, relation, object, kind, filters } = &assertion.request;
    let extra: Vec<_> = assertion.contextual_tuples.iter().map(Row::tuple).collect();
    let snapshot = store.snapshot.with_tuples(&extra).map_err(|_| Refusal::ContextualTuple)?;
    let relations = snapshot.relations(assertion.context.as_ref());
    let ask = || -> Result<Expectation, Unanswered> {
        Ok(match query {
            Query::Check => {
                Expectation::Holds(relations.check(&user.parse()?, relation, &object.parse()?)?.settled()?)
            }
            Query::Objects => {
                let objects = relations.objects(&user.parse()?, relation, kind, Page::ALL)?.items;
                Expectation::Listed(objects.iter().map(ToString::to_string).collect())
            }
            Query::Users => {
                let [filter] = &filters[..] else { panic!("{filters:?}") };
                let (kind, of) =
                    filter.split_once('#').map_or((&**filter, None), |(kind, of)| (kind, Some(of)));
                let holders = relations.subjects(&object.parse()?, relation, kind, of, Page::ALL)?;
                let everyone = holders.everyone.then(|| SubjectRef::Wildcard(kind.into()));
                Expectation::Listed(
                    holders.subjects.iter().chain(&everyone).map(ToString::to_string).collect(),
                )
            }
        })
    };
    ask().map_err(|error| match error {
        Unanswered::Invalid(_) => Refusal::Question,
        _ => Refusal::Condition,
    })
}

fn by_reference(store: &Store, query: Query, assertion: &Assertion) -> Reply {
    let (Question { user, relation, object, kind, filters }, syntax) = (&assertion.request, &store.syntax);
    if !assertion.contextual_tuples.iter().all(|row| admits(syntax, row)) {
        return Err(Refusal::ContextualTuple);
    }
    let kind = if query == Query::Objects { kind } else { type_of(object) };
    let filter = filters.first().cloned().unwrap_or_else(|| filter_of(user));
    if user.matches(':').count() > 1
        || !has_name(syntax, &filter)
        || !has_name(syntax, &format!("{kind}#{relation}"))
    {
        return Err(Refusal::Question);
    }
    let rows = [&store.rows[..], &assertion.contextual_tuples].concat();
    let asked = [object, object_of(user)].into_iter().filter(|name| !name.is_empty());
    let reference = Reference::new(syntax, &rows, asked, |written| evaluate(syntax, written, assertion));
    let holds = |user: &str, object: &str| match reference.held(user).truth(object, relation) {
        Truth::Unknown if !syntax.conditions.is_empty() => Err(Refusal::Condition),
        truth => Ok(truth == Truth::True),
    };
    let candidates = match query {
        Query::Check => return holds(user, object).map(Expectation::Holds),
        Query::Objects => {
            reference.objects.iter().filter(|one| type_of(one) == kind).map(|&one| one.into()).collect()
        }
        Query::Users => reference.subjects_below(object, relation, &filter).ok_or(Refusal::Condition)?,
    };
    let mut listed = BTreeSet::new();
    for one in candidates {
        if if query == Query::Objects { holds(user, &one) } else { holds(&one, object) }? {
            listed.insert(one);
        }
    }
    Ok(Expectation::Listed(listed))
}

/// A condition in plain CEL, with none of the engine's conversions.
fn evaluate(syntax: &Syntax, written: &RowCondition, assertion: &Assertion) -> Truth {
    let defined = syntax.conditions.iter().find(|one| one.name.text == written.name).unwrap();
    let given = |name: &str| written.context.get(name).or_else(|| assertion.context.as_ref()?.get(name));
    let text = |name: &str| given(name).and_then(Value::as_str);
    let value = || -> Option<bool> {
        if let Some((address, block)) = defined.expression.text.split_once(".in_cidr(") {
            let block: ipnet::IpNet = text(block.trim_end_matches(')'))?.parse().ok()?;
            return Some(block.contains(&text(address)?.parse::<IpAddr>().ok()?));
        }
        let mut context = cel::Context::default();
        for (name, declared) in &defined.parameters {
            let name = name.text.as_str();
            let value: cel::Value = match declared {
                ParameterType::Int => given(name)?.as_i64()?.into(),
                ParameterType::Double => given(name)?.as_f64()?.into(),
                ParameterType::String => text(name)?.into(),
                ParameterType::Timestamp => {
                    cel::Value::Timestamp(chrono::DateTime::parse_from_rfc3339(text(name)?).ok()?)
                }
                other => panic!("{other}"),
            };
            context.add_variable_from_value(name, value);
        }
        Some(
            cel::Program::compile(&defined.expression.text).unwrap().execute(&context).unwrap()
                == true.into(),
        )
    };
    value().map_or(Truth::Unknown, Truth::from)
}

/// Runs both suites. The only difference allowed is that OpenFGA gives up at a depth of 25.
fn run(answer: fn(&Store, Query, &Assertion) -> Reply) {
    let folder = PathBuf::from(std::env::var_os("SAYSO_CORPORA").expect("SAYSO_CORPORA is not set"));
    let (mut passed, mut too_deep, mut failed) = (BTreeMap::<_, usize>::new(), 0, Vec::new());
    for file in ["abac_tests.yaml", "consolidated_1_1_tests.yaml"] {
        let text = std::fs::read_to_string(folder.join("openfga").join(file)).unwrap();
        // No JSON number can hold these. OpenFGA's reader passes them on as strings.
        let text: Vec<_> = text.lines().map(quote_overflow).collect();
        for case in serde_saphyr::from_str::<Suite>(&text.join("\n")).unwrap().tests {
            let mut store =
                Store { syntax: Syntax::default(), rows: Vec::new(), snapshot: Snapshot::default() };
            for stage in case.stages {
                store.syntax = parse(Source { file: &case.name, text: &stage.model }).unwrap();
                let (model, new) = (Model::new(&store.syntax).unwrap(), stage.tuples.unwrap_or_default());
                new.iter().for_each(|row| model.check_tuple(&row.tuple()).unwrap());
                let tuples = new.iter().map(|row| Fact::Tuple(row.tuple()));
                store.snapshot = with(&store.snapshot, tuples.chain([Fact::Model(model)]));
                store.rows.retain(|old| new.iter().all(|row| row.key() != old.key()));
                store.rows.extend(new);
                let all = [
                    (Query::Check, stage.check_assertions),
                    (Query::Objects, stage.list_objects_assertions),
                    (Query::Users, stage.list_users_assertions),
                ];
                for (query, assertions) in all {
                    for assertion in assertions.unwrap_or_default() {
                        let wanted = expected(&assertion, !store.syntax.conditions.is_empty());
                        match answer(&store, query, &assertion) {
                            got if got == wanted => *passed.entry((file, query)).or_default() += 1,
                            Ok(Expectation::Holds(true)) if wanted == Err(Refusal::Depth) => too_deep += 1,
                            Ok(Expectation::Listed(all))
                                if wanted == Err(Refusal::Depth) && all.len() == 1 =>
                            {
                                too_deep += 1
                            }
                            got => failed.push(format!("{}: {got:?} for {assertion:?}", case.name)),
                        }
                    }
                }
            }
        }
    }
    println!("passed: {passed:?}");
    assert!(failed.is_empty(), "{}", failed.join("\n"));
    assert_eq!((passed.values().sum::<usize>(), too_deep), (1214, 2));
}

fn quote_overflow(line: &str) -> String {
    match line.rsplit_once(": ") {
        Some((key, number)) if number.ends_with("e+309") => format!("{key}: \"{number}\""),
        _ => line.into(),
    }
}

#[test]
#[ignore = "needs SAYSO_CORPORA"]
fn the_engine_passes_the_openfga_suites() {
    run(by_engine);
}

#[test]
#[ignore = "needs SAYSO_CORPORA"]
fn the_reference_passes_the_openfga_suites() {
    run(by_reference);
}
