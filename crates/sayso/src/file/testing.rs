//! Running a policy file's `tests`.

use std::collections::BTreeSet;
use std::sync::Arc;

use sayso_policy::{
    Decision, Denial, Explanation, Fact, Grant, Model, ObjectRef, Page, Problem, Relations, Snapshot, Span,
    SubjectRef, Unanswered,
};
use serde::Serialize;

use super::written::{CheckCase, ObjectsCase, Test, UsersCase};
use super::{Diagnostic, PolicyFile, yaml};
use crate::{Check, Millis};

/// How many wrong items of one list are explained.
const EXPLAINED: usize = 3;

/// The outcome of a file's tests.
#[derive(Debug)]
pub struct TestReport {
    /// One for each assertion, in the order written.
    pub cases: Vec<Case>,
    /// The file's own warnings, and one for each policy that decided no case.
    pub warnings: Vec<Diagnostic>,
}

/// One assertion.
#[derive(Debug, Serialize)]
pub struct Case {
    /// The name of its test.
    pub test: String,
    /// What it asks.
    pub question: String,
    /// Where it is written.
    pub span: Span,
    /// `None` if it passed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failure: Option<Failure>,
}

/// An assertion that does not hold.
#[derive(Debug, Serialize)]
pub struct Failure {
    /// What the file says.
    pub expected: String,
    /// What the rules say.
    pub actual: String,
    /// Why they say so. For a list, why of the first few items that differ.
    pub explanations: Vec<Explanation>,
}

impl PolicyFile {
    /// Runs the file's tests on its own rules, with `now` as the time of any case that names none.
    pub fn test(self, now: Millis) -> crate::Result<TestReport> {
        let policies: Vec<String> =
            self.document.rules().policies.iter().map(|policy| policy.name.clone()).collect();
        let base = self.document.into_snapshot()?;
        let mut run = Run { now, cases: Vec::new(), paths: Vec::new(), reached: BTreeSet::new() };
        for (number, test) in self.tests.iter().enumerate() {
            let mut editor = base.edit();
            test.tuples.iter().try_for_each(|tuple| editor.put(Fact::Tuple(tuple.clone())))?;
            run.test(&editor.finish(), number, test)?;
        }
        let Run { mut cases, paths, reached, .. } = run;
        cases.iter_mut().zip(yaml::locate(&self.text, &paths)).for_each(|(case, span)| case.span = span);

        let unreached =
            policies.iter().enumerate().filter(|(_, name)| !reached.contains(*name)).map(|(at, name)| {
                let problem = Problem::new(format!("no test reaches the policy `{name}`"));
                problem
                    .help("add a `decide` case that it decides")
                    .within("name")
                    .within(at)
                    .within("policies")
            });
        let mut unreached: Vec<_> = unreached.collect();
        yaml::place(&self.text, &mut unreached);
        Ok(TestReport {
            cases,
            warnings: [self.warnings, Diagnostic::all(unreached, &[Arc::clone(&self.text)])].concat(),
        })
    }
}

impl Test {
    /// What keeps the test from being run, or would let it pass having asserted nothing.
    pub(super) fn problems(&self, model: &Model) -> Vec<Problem> {
        let tuples =
            self.tuples.iter().enumerate().map(|(at, tuple)| ("tuples", at, model.check_tuple(tuple)));
        let decide = self.decide.iter().enumerate().map(|(at, case)| {
            let expects = case.expect.map(drop).ok_or_else(|| Problem::new("the key `expect` is missing"));
            ("decide", at, expects.and_then(|()| case.as_request(|_| ())))
        });
        let filled = |keys: &[(&str, usize)]| match keys.iter().find(|(_, count)| *count == 0) {
            Some((key, _)) => Err(Problem::new(format!("the case has no `{key}`"))),
            None => Ok(()),
        };
        let check = self.check.iter().enumerate().map(|(at, case)| {
            let (users, objects) = (case.subjects().count(), case.objects().count());
            (
                "check",
                at,
                filled(&[("user", users), ("object", objects), ("assertions", case.assertions.len())]),
            )
        });
        let objects = (self.list_objects.iter().enumerate())
            .map(|(at, case)| ("list_objects", at, filled(&[("assertions", case.assertions.len())])));
        let users = self.list_users.iter().enumerate().map(|(at, case)| {
            let keys = [("user_filter", case.user_filter.len()), ("assertions", case.assertions.len())];
            ("list_users", at, filled(&keys))
        });
        let all = tuples.chain(decide).chain(check).chain(objects).chain(users);
        all.filter_map(|(key, at, checked)| Some(checked.err()?.within(at).within(key))).collect()
    }
}

impl CheckCase {
    fn subjects(&self) -> impl Iterator<Item = &SubjectRef> {
        self.user.iter().chain(&self.users)
    }

    fn objects(&self) -> impl Iterator<Item = &ObjectRef> {
        self.object.iter().chain(&self.objects)
    }
}

struct Run {
    now: Millis,
    cases: Vec<Case>,
    /// Of each case, to be turned into its span.
    paths: Vec<Vec<String>>,
    reached: BTreeSet<String>,
}

/// An assertion's relation, its question, and how it failed.
type Asserted<'a> = (&'a str, String, Option<Failure>);

impl Run {
    fn test(&mut self, snapshot: &Snapshot, number: usize, test: &Test) -> Result<(), Problem> {
        let name = if test.name.is_empty() { format!("test {}", number + 1) } else { test.name.clone() };
        let decided: Vec<_> =
            test.decide.iter().map(|case| self.decide(snapshot, case)).collect::<Result<_, _>>()?;
        let kinds: [(&str, Vec<Vec<Asserted<'_>>>); 4] = [
            ("decide", decided.into_iter().map(|one| vec![one]).collect()),
            ("check", test.check.iter().map(|case| check(snapshot, case)).collect()),
            ("list_objects", test.list_objects.iter().map(|case| list_objects(snapshot, case)).collect()),
            ("list_users", test.list_users.iter().map(|case| list_users(snapshot, case)).collect()),
        ];
        for (kind, cases) in kinds {
            for (at, (relation, question, failure)) in
                (0..).zip(cases).flat_map(|(at, all)| all.into_iter().map(move |one| (at, one)))
            {
                self.paths.push(
                    ["tests", &number.to_string(), kind, &format!("{at}"), "assertions", relation]
                        .map(Into::into)
                        .into(),
                );
                self.cases.push(Case {
                    test: name.clone(),
                    question: format!("{kind} {question}"),
                    span: Span::default(),
                    failure,
                });
            }
        }
        Ok(())
    }

    fn decide(&mut self, snapshot: &Snapshot, case: &Check) -> Result<Asserted<'static>, Problem> {
        let decision =
            case.as_request(|request| snapshot.decide(&request.at(request.now.unwrap_or(self.now))))?;
        let (grant, applied) = match &decision {
            Decision::Allow(grant) => (Some(grant), [].as_slice()),
            Decision::Ask(grant, asks) => (Some(grant), asks.as_slice()),
            Decision::Deny(Denial::Policy(deny)) => (None, std::slice::from_ref(deny)),
            Decision::Deny(_) => (None, [].as_slice()),
        };
        let allow =
            grant.and_then(|grant| if let Grant::Policy(policy) = grant { Some(*policy) } else { None });
        self.reached.extend(
            applied.iter().map(|applied| applied.policy).chain(allow).map(|policy| policy.name.clone()),
        );

        let wrong = case.expect.filter(|&expected| expected != decision.outcome());
        let explanations = wrong.map(|_| case.explain(snapshot, self.now)).transpose()?.into_iter().collect();
        let failure = wrong.map(|expected| Failure {
            expected: expected.to_string(),
            actual: decision.outcome().to_string(),
            explanations,
        });
        Ok(("", format!("{} {} {}", case.subject, case.action, case.resource), failure))
    }
}

fn check<'a>(snapshot: &Snapshot, case: &'a CheckCase) -> Vec<Asserted<'a>> {
    let (relations, mut asserted) = (snapshot.relations(case.context.as_ref()), Vec::new());
    for (subject, object) in
        case.subjects().flat_map(|subject| case.objects().map(move |object| (subject, object)))
    {
        for (relation, expected) in &case.assertions {
            let actual = relations
                .check(subject, relation, object)
                .map_err(Unanswered::from)
                .and_then(|answer| answer.settled());
            let failure = (actual != Ok(*expected)).then(|| Failure {
                expected: expected.to_string(),
                actual: actual.map_or_else(|error| format!("an error: {error}"), |actual| actual.to_string()),
                explanations: relations.explain(subject, relation, object).into_iter().collect(),
            });
            asserted.push((relation.as_str(), format!("{subject} {relation} {object}"), failure));
        }
    }
    asserted
}

fn list_objects<'a>(snapshot: &Snapshot, case: &'a ObjectsCase) -> Vec<Asserted<'a>> {
    let relations = snapshot.relations(case.context.as_ref());
    let assert = |(relation, expected): (&'a String, &Option<Vec<ObjectRef>>)| {
        let expected = expected.as_deref().unwrap_or_default();
        let actual =
            relations.objects(&case.user, relation, &case.object_type, Page::ALL).map(|page| page.items);
        let failure = compare("", expected, actual, |object| relations.explain(&case.user, relation, object));
        (relation.as_str(), format!("{} {relation} {}", case.user, case.object_type), failure)
    };
    case.assertions.iter().map(assert).collect()
}

fn list_users<'a>(snapshot: &Snapshot, case: &'a UsersCase) -> Vec<Asserted<'a>> {
    let relations = snapshot.relations(case.context.as_ref());
    let assertions = case.assertions.iter().map(|(relation, expected)| {
        let explain = |subject: &SubjectRef| relations.explain(subject, relation, &case.object);
        let (users, excluded) = match holders(relations, case, relation) {
            Ok((users, excluded)) => (Ok(users), excluded),
            Err(error) => (Err(error), Vec::new()),
        };
        let failure = compare("", &expected.users, users, explain).or_else(|| {
            compare("everyone except ", expected.excluded_users.as_ref()?, Ok(excluded), explain)
        });
        (relation.as_str(), format!("{relation} {}", case.object), failure)
    });
    assertions.collect()
}

/// The holders as OpenFGA lists them, with `type:*` for everyone, and the exceptions to that.
fn holders(
    relations: Relations<'_>,
    case: &UsersCase,
    relation: &str,
) -> Result<(Vec<SubjectRef>, Vec<SubjectRef>), Unanswered> {
    let (mut users, mut excluded) = (Vec::new(), Vec::new());
    for filter in &case.user_filter {
        let userset = filter.relation.as_deref().filter(|name| !name.is_empty());
        let holders = relations.subjects(&case.object, relation, &filter.subject_type, userset, Page::ALL)?;
        users.extend(holders.everyone.then(|| SubjectRef::Wildcard(filter.subject_type.as_str().into())));
        users.extend(holders.subjects);
        excluded.extend(holders.except);
    }
    Ok((users, excluded))
}

fn compare<T: Ord + ToString>(
    label: &str,
    expected: &[T],
    actual: Result<Vec<T>, Unanswered>,
    explain: impl Fn(&T) -> Result<Explanation, Problem>,
) -> Option<Failure> {
    let show = |items: &BTreeSet<&T>| {
        format!("{label}[{}]", items.iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", "))
    };
    let expected: BTreeSet<&T> = expected.iter().collect();
    let (actual, explanations) = match actual.as_ref().map(|actual| actual.iter().collect::<BTreeSet<&T>>()) {
        Ok(actual) if actual == expected => return None,
        Ok(actual) => {
            let wrong = actual.symmetric_difference(&expected).take(EXPLAINED);
            (show(&actual), wrong.filter_map(|item| explain(item).ok()).collect())
        }
        Err(error) => (format!("an error: {error}"), Vec::new()),
    };
    Some(Failure { expected: show(&expected), actual, explanations })
}
