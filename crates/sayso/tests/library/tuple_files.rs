//! Tuple files, in every form.

use sayso::file::LoadError;
use serde_json::{Value, json};

use crate::support::{load, places};

const MODEL: &str = "model
  schema 1.1
type user
type group
  relations
    define member: [user]
type doc
  relations
    define read: [user, user:*, group#member, user with under]
condition under(n: int, max: int) { n < max }
";
const HEADER: &str = "user_type,user_id,relation,object_type,object_id";

fn read(name: &str, text: &str) -> Result<Value, LoadError> {
    let policy = format!("model_file: model.fga\ntuple_file: data/{name}");
    let file = load(&[("sayso.yaml", &policy), ("model.fga", MODEL), (&format!("data/{name}"), text)])?;
    Ok(json!(file.document.unpack().unwrap().tuples))
}

#[test]
fn every_form_gives_the_same_tuples_whatever_ends_its_lines() {
    let lines = [
        r#"{"user": "user:ann@example.com", "relation": "read", "object": "doc:007"}"#,
        r#"{"user": "group:ops#member", "relation": "read", "object": "doc:2", "condition": null}"#,
        r#"{"user": "user:*", "relation": "read", "object": "doc:3"}"#,
    ];
    let csv = "user_type,user_id,user_relation,relation,object_type,object_id\n\
               user,ann@example.com,,read,doc,007\n,,,,,\ngroup,ops,member,read,doc,2\n\n user , * ,,read,doc,\"3\"\n";
    let expected = ["doc:007#read@user:ann@example.com", "doc:2#read@group:ops#member", "doc:3#read@user:*"];
    for (name, text) in [
        ("t.txt", format!("# Readers\n{}  # Ann\n\n  {}\n{}", expected[0], expected[1], expected[2])),
        ("t.jsonl", lines.join("\n\n")),
        ("t.json", format!("[\n{}\n]", lines.join(",\n"))),
        ("t.yaml", format!("# Readers\n- {}\n- {}\n- {}\n", lines[0], expected[1], lines[2])),
        ("t.csv", csv.into()),
        ("T.CSV", csv.replace(',', ";").replace("user_type", "User Type")),
        ("t.csv", csv.replace(',', "\t")),
    ] {
        for ending in ["\n", "\r\n", "\r"] {
            let text = format!("\u{feff}{}", text.replace('\n', ending));
            assert_eq!(read(name, &text).unwrap(), json!(expected), "{name} {ending:?}");
        }
    }
}

#[test]
fn a_condition_is_kept_in_every_form_that_has_one() {
    let condition = json!({"name": "under", "context": {"max": 3}});
    let tuple = json!({"user": "user:ann", "relation": "read", "object": "doc:1", "condition": condition});
    let csv = format!(
        "{HEADER},condition_name,condition_context\nuser,ann,read,doc,1,under,\"{{\"\"max\"\": 3}}\""
    );
    for (name, text) in [
        ("t.jsonl", format!("{tuple}")),
        ("t.json", format!("[{tuple}]")),
        ("t.yml", format!("- {tuple}")),
        ("t.csv", csv),
    ] {
        assert_eq!(read(name, &text).unwrap(), json!([tuple]), "{name}");
    }
}

#[test]
fn an_empty_file_has_no_tuples() {
    for (name, text) in [
        ("t.txt", "# none"),
        ("t.csv", ""),
        ("t.csv", HEADER),
        ("t.json", "[]"),
        ("t.jsonl", "\n"),
        ("t.yaml", ""),
    ] {
        assert_eq!(read(name, text).unwrap(), json!([]), "{name}");
    }
}

#[test]
fn a_fault_is_reported_at_its_own_line() {
    let (good, bad) = (r#""doc:1#read@user:a""#, r#""doc:1#raed@user:a""#);
    let conditional =
        "user: user:a\n  relation: read\n  object: doc:2\n  condition: {name: under, context: {max: x}}";
    for (name, text, line, words) in [
        ("t.txt", "doc:1#read@user:a\n\ndoc:1#raed@user:a".into(), 3, "did you mean `read`?"),
        ("t.txt", "doc:1#read@user:a doc:2#read@user:a".into(), 1, ""),
        ("t.txt", "doc:1#read@group:ops #member".into(), 1, ""),
        ("t.jsonl", format!("{good}\n{bad}"), 2, "`raed`"),
        ("t.jsonl", format!("{good}\n{good} {good}"), 2, "trailing"),
        ("t.json", format!("[{good},\n{bad}]"), 2, "`raed`"),
        ("t.yaml", format!("- {good}\n\n- {bad}"), 3, "`raed`"),
        ("t.yaml", format!("- {good}\n- {conditional}"), 2, "`max`"),
        ("t.csv", format!("{HEADER}\nuser,a,read,doc,1\n\n\nuser,a,raed,doc,1"), 5, "`raed`"),
        ("t.csv", format!("{HEADER}\nuser, \"a\",read,doc,1"), 2, "starts with a quote"),
        ("t.csv", format!("{HEADER}\nuser,1001.0,read,doc,1"), 2, "rounded or rewritten"),
        ("t.txt", "doc:1#read@user:a,".into(), 1, "ends in a separator"),
        ("t.txt", "doc:1#read@user:a\u{200b}".into(), 1, "%E2%80%8B"),
        ("t.jsonl", format!("[{good}]"), 1, "`.json`"),
        ("t.csv", format!("{HEADER}\nuser,1.23457E+15,read,doc,1"), 2, "a spreadsheet has rounded"),
        ("t.csv", format!("{HEADER}\nuser,a,read,doc,\"1,2E+11\""), 2, "a spreadsheet has rounded"),
        ("t.csv", format!("{HEADER}\nuser,,read,doc,1"), 2, "`user_id` is empty"),
        ("t.csv", format!("{HEADER}\nuser,a,read,doc,1,under"), 2, "under no column"),
        ("t.csv", format!("{HEADER}\nuser,a,read,doc,\"1\nuser,b,read,doc,2\n"), 2, ""),
        (
            "t.csv",
            format!("{HEADER},condition_context\nuser,a,read,doc,1,{{}}"),
            2,
            "without `condition_name`",
        ),
        ("t.csv", format!("{HEADER},conditon_name"), 1, "did you mean `condition_name`?"),
        ("t.csv", format!("{HEADER},relation"), 1, "`relation` is repeated"),
        ("t.csv", "user_type,user_id,relation,object_type".into(), 1, "`object_id` is missing"),
        ("t.xlsx", String::new(), 1, "`xlsx`"),
    ] {
        for ending in ["\n", "\r\n", "\r"] {
            let error = read(name, &text.replace('\n', ending)).unwrap_err();
            assert_eq!(places(&error), [format!("{name}:{line}")], "{ending:?} {error}");
            assert!(error.to_string().contains(words), "{error}");
        }
    }
}

#[test]
fn inline_tuples_and_every_file_count() {
    let policy = "tuples: ['d:1#r@user:a']\ntuple_file: ./a.txt\ntuple_files: [../b.json, c.yaml]";
    let files = [
        ("rules/sayso.yaml", policy),
        ("rules/a.txt", "d:2#r@user:a"),
        ("b.json", "[\"d:3#r@user:a\"]"),
        ("rules/c.yaml", "- d:4#r@user:a"),
    ];
    let file = load(&files).unwrap();
    assert_eq!(
        file.document.unpack().unwrap().tuples.iter().map(|tuple| tuple.object().id()).collect::<String>(),
        "1234"
    );
    assert_eq!(file.paths.len(), 4);
}

#[test]
fn a_second_condition_is_reported_where_it_is_given() {
    let (plain, conditional) = (
        r#""doc:1#read@user:a""#,
        r#"{"user": "user:a", "relation": "read", "object": "doc:1", "condition": {"name": "under"}}"#,
    );
    for (inline, first, second) in
        [("", plain, conditional), ("", conditional, plain), (plain, "", conditional)]
    {
        let policy = format!("model_file: model.fga\ntuples: [{inline}]\ntuple_file: t.jsonl");
        let lines = format!("{first}\n{first}\n{second}");
        let error = load(&[("sayso.yaml", &policy), ("model.fga", MODEL), ("t.jsonl", &lines)]).unwrap_err();
        assert_eq!(places(&error), ["t.jsonl:3"], "{error}");
        assert!(error.to_string().contains("different conditions"), "{error}");
    }
}

#[test]
fn a_file_that_is_read_and_sorted_in_pieces_gives_each_tuple_once_and_a_fault_its_line() {
    let long = "x".repeat(200);
    let tuples = (0..50_000).map(|n| format!("doc:{}{long}#read@user:a", n * 7919 % 30_011));
    let text = tuples.clone().collect::<Vec<_>>().join("\n");
    assert!(read("t.txt", &text).unwrap() == json!(tuples.collect::<std::collections::BTreeSet<_>>()));
    let error = read("t.txt", &format!("first\n{text}\nlast")).unwrap_err();
    assert_eq!(places(&error), ["t.txt:1", "t.txt:50002"]);
    assert!(["1 | first", "50002 | last"].iter().all(|quote| error.to_string().contains(quote)), "{error}");
}
