//! Running a policy file's own tests.

use sayso::file::PolicyFile;

use crate::support::{START, load, parse, passed, places};

const RULES: &str = "agents: [{id: bot}]
tuples: ['doc:1#read@user:ann', 'doc:1#read@agent:bot']
policies:
  - {name: nights, effect: deny, when: context.hour < 6}
  - {name: large, effect: require_approval, action: pay, when: input.amount > 5}
  - {name: payers, effect: allow, action: pay}
tests:
";

#[test]
fn a_failure_shows_where_what_was_expected_what_came_and_why() {
    let tests = "  - name: wrong
    decide:
      - {subject: 'agent:bot', action: read, resource: 'doc:1', expect: allow}
      - {subject: 'agent:bot', action: pay, resource: 'doc:1', input: {amount: 6}, expect: allow}
    check:
      - user: user:ann
        object: doc:1
        assertions:
          read: false
    list_objects:
      - {user: 'user:ann', type: doc, assertions: {read: ['doc:2']}}
    list_users:
      - {object: 'doc:1', user_filter: [{type: user}], assertions: {read: {users: []}}}
";
    let report = parse(&format!("{RULES}{tests}")).test(START).unwrap();
    assert!(report.cases[0].failure.is_none());
    let shown = report.cases[1..].iter().map(|case| {
        let failure = case.failure.as_ref().unwrap();
        assert!(case.test == "wrong" && !failure.explanations.is_empty());
        format!("{}: {}: {}, not {}", case.span.line, case.question, failure.actual, failure.expected)
    });
    assert_eq!(
        shown.collect::<Vec<_>>(),
        [
            "11: decide agent:bot pay doc:1: ask, not allow",
            "16: check user:ann read doc:1: true, not false",
            "18: list_objects user:ann read doc: [doc:1], not [doc:2]",
            "20: list_users read doc:1: [user:ann], not []",
        ]
    );
    let why = report.cases[1].failure.as_ref().unwrap().explanations[0].to_string();
    assert!(why.contains("large") && why.contains("sayso.yaml:5"), "{why}");
}

#[test]
fn a_policy_that_decides_no_case_is_warned_of() {
    let pay = "  - decide: [{subject: 'agent:bot', action: pay, resource: 'doc:1', input: {amount: 6}, expect: ask}]\n";
    let warnings = parse(&format!("{RULES}{pay}")).test(START).unwrap().warnings;
    let [warning] = &*warnings else { panic!("{warnings:?}") };
    assert!(
        warning.to_string().starts_with("sayso.yaml:4:12: no test reaches the policy `nights`"),
        "{warning}"
    );

    let night = "  - decide: [{subject: 'agent:bot', action: read, resource: 'doc:1', at: '2027-03-01T03:00:00Z', expect: deny}]";
    let report = parse(&format!("{RULES}{pay}{night}")).test(START).unwrap();
    assert!(report.warnings.is_empty() && report.cases.iter().all(|case| case.failure.is_none()));
}

#[test]
fn a_tests_tuples_count_in_that_test_alone() {
    let check = |holds| {
        format!("check: [{{users: ['user:bo', 'user:cy'], object: 'doc:1', assertions: {{read: {holds}}}}}]")
    };
    let policy = format!(
        "{RULES}  - {{tuples: ['doc:1#read@user:bo'], tuple_file: t.txt, {}}}\n  - {{{}}}",
        check(true),
        check(false)
    );
    let file = load(&[("sayso.yaml", &policy), ("t.txt", "doc:1#read@user:cy")]).unwrap();
    assert_eq!(file.document.clone().unpack().unwrap().tuples.len(), 2);
    assert_eq!(passed(file), 4);
}

#[test]
fn a_case_that_would_assert_nothing_fails_to_load() {
    for case in [
        "decide: [{subject: 'agent:bot', action: read, resource: 'doc:1'}]",
        "decide: [{subject: 'robot:bot', action: read, resource: 'doc:1', expect: deny}]",
        "check: [{user: 'user:ann', object: 'doc:1'}]",
        "check: [{users: [], object: 'doc:1', assertions: {read: true}}]",
        "list_objects: [{user: 'user:ann', type: doc, assertions: {}}]",
        "list_users: [{object: 'doc:1', user_filter: [{type: user}], assertions: {}}]",
        "list_users: [{object: 'doc:1', user_filter: [], assertions: {read: {users: []}}}]",
    ] {
        let error = PolicyFile::parse("sayso.yaml", &format!("{RULES}  - {case}")).expect_err(case);
        assert_eq!(places(&error), ["sayso.yaml:8"]);
    }
}

#[test]
fn a_question_that_cannot_be_answered_is_a_failure_and_not_a_no() {
    let text = "model: |
  model
    schema 1.1
  type user
  type doc
    relations
      define read: [user with under]
  condition under(n: int) { n < 3 }
tuples: [{user: 'user:ann', relation: read, object: 'doc:1', condition: {name: under}}]
tests: [{check: [{user: 'user:ann', object: 'doc:1', assertions: {read: false, raed: false}}]}]";
    let cases = parse(text).test(START).unwrap().cases;
    assert_eq!(cases.len(), 2);
    assert!(cases.iter().all(|case| case.failure.as_ref().unwrap().actual.starts_with("an error")));
}
