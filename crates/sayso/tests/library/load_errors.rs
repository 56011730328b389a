//! A policy file that could be misread fails to load, and says where and why.

use sayso::file::PolicyFile;
use serde_json::json;

use crate::support::{document, load, places};

/// The file must fail at that line, with those words.
#[track_caller]
fn assert_fails(text: &str, line: usize, words: &[&str]) {
    let Err(error) = PolicyFile::parse("sayso.yaml", text) else { panic!("this loaded:\n{text}") };
    let shown = error.to_string();
    assert_eq!(places(&error), [format!("sayso.yaml:{line}")], "{shown}");
    assert!(words.iter().all(|word| shown.contains(word)), "{shown}");
}

#[test]
fn an_error_shows_the_file_the_line_and_a_suggestion() {
    let error = PolicyFile::parse("rules/sayso.yaml", "org: acme\npolices: []\n").unwrap_err();
    assert_eq!(
        error.to_string(),
        "rules/sayso.yaml:2:1: unknown key `polices`\n  2 | polices: []\n    | ^^^^^^^\n  help: did you mean `policies`?"
    );
}

#[test]
fn a_misspelt_key_or_value_fails_at_any_depth() {
    assert_fails("policies:\n  - name: a\n    effect: aprove\n", 3, &["`aprove`", "require_approval"]);
    assert_fails(
        "policies:\n  - name: a\n    effect: allow\n    wehn: 'false'\n",
        4,
        &["did you mean `when`?"],
    );
    assert_fails("agents:\n  - id: a\n    staus: suspended\n", 3, &["did you mean `status`?"]);
    assert_fails("agents:\n  - id: a\n    status: suspnded\n", 3, &["did you mean `suspended`?"]);
    assert_fails("settings:\n  authz:\n    audit_allow_decision: true\n", 3, &["`audit_allow_decisions`"]);
    assert_fails("tests:\n  - name: a\n    checks: []\n", 3, &["did you mean `check`?"]);
    assert_fails(
        "tuples:\n  - user: user:a\n    relation: r\n    object: d:1\n    conditon: {}\n",
        5,
        &["`condition`"],
    );
    assert_fails("roles: {editor: []}\nusers:\n  - id: a\n    roles:\n      - editr\n", 5, &["`editor`"]);
    assert_fails("policies:\n  - name: a\n", 2, &["`effect` is missing"]);
}

#[test]
fn a_repeated_key_or_name_fails() {
    assert_fails("policies: []\norg: a\npolicies: []\n", 3, &["`policies` is repeated"]);
    assert_fails(
        "policies:\n  - name: a\n    effect: deny\n    effect: allow\n",
        4,
        &["`effect` is repeated"],
    );
    assert_fails("roles:\n  a: []\n  'a': [doc.read]\n", 3, &["`a` is repeated"]);
    assert_fails("roles: {7: [], '7': [doc.read]}\n", 1, &["`7` is repeated"]);
    assert_fails("agents:\n  - id: a\n    attributes:\n      k: 1\n      k: 2\n", 5, &["`k`"]);
    assert_fails("{\"org\": \"a\",\n\"org\": \"b\"}", 2, &["`org` is repeated"]);
    assert_fails(
        "policies:\n  - {name: a, effect: deny}\n  - {name: a, effect: allow}\n",
        3,
        &["listed twice"],
    );
    let aliased = "policies:\n  - {name: a, effect: deny, resource_type: x, resourceType: y}\n";
    assert_fails(aliased, 2, &["resource_type"]);
}

#[test]
fn a_second_document_is_not_ignored() {
    assert!(PolicyFile::parse("sayso.yaml", "org: a\n---\npolicies: [{name: a, effect: deny}]\n").is_err());
    assert!(PolicyFile::parse("sayso.yaml", "org: a\n...\npolicies: [{name: a, effect: deny}]\n").is_err());
    assert!(PolicyFile::parse("sayso.yaml", "org: a\n...\n]]\n").is_err());
    assert!(PolicyFile::parse("sayso.json", "{\"org\": \"a\"}\n{\"policies\": []}\n").is_err());
    assert!(PolicyFile::parse("sayso.yaml", "org: a\n\0\npolicies: [{name: a, effect: deny}]\n").is_err());
}

#[test]
fn a_server_that_would_not_work_as_written_fails() {
    let tool = |mapping: &str| format!("{{tools: {{refund: {mapping}}}}}");
    for (entry, says) in [
        ("{command: x, url: 'http://h'}".into(), "not both"),
        ("{args: [a]}".into(), "needs a `command`"),
        ("{type: sse, url: 'http://h'}".into(), "sse"),
        ("{hold: soon}".into(), "`hold` is a time"),
        ("{tools: {'re*': {effects: [read]}}}".into(), "not a pattern"),
        (tool("{effect: [read]}"), "effects"),
        (tool("{effects: [transfer]}"), "needs a `spend`"),
        (tool("{spend: {amountMinor: input.amount, currency: USD}}"), "quoted twice"),
        (tool("{requires: [{action: refund, resource: 'customer:c1'}]}"), "quoted twice"),
    ] {
        assert_fails(&format!("servers:\n  pay: {entry}\n"), 2, &[says]);
    }
    assert_fails("servers:\n  a/b: {}\n", 2, &["holds `/`"]);
}

#[test]
fn an_empty_value_never_widens_a_rule() {
    for key in ["resource_type", "action", "resource", "when", "conditions", "approvers", "quorum"] {
        for empty in ["", "~", "null", "''", "[]", "['']", "[~]", "# later"] {
            let text = format!("policies:\n  - name: a\n    effect: require_approval\n    {key}: {empty}\n");
            assert!(PolicyFile::parse("sayso.yaml", &text).is_err(), "{text}");
        }
    }
    for text in
        ["policies:\n  -\n", "agents:\n  - id: a\n    status:\n", "agents:\n  - id:\n", "roles: {a: [~]}"]
    {
        assert!(PolicyFile::parse("sayso.yaml", text).is_err(), "{text}");
    }
}

#[test]
fn an_empty_model_or_organization_is_not_taken_for_none() {
    for key in ["model", "model_file", "org", "tuple_file"] {
        for empty in ["", "''", "~"] {
            assert_fails(&format!("tuples: []\n{key}: {empty}\n"), 2, &[key]);
        }
    }
}

#[test]
fn an_empty_file_or_list_declares_nothing() {
    for text in [
        "",
        "\n",
        "# soon\n",
        "---\n",
        "{}",
        "roles:\ntuples:\nagents:\npolicies:\n  # - a\nsettings:\ntests:\n",
    ] {
        assert_eq!(sayso::policy::Document { origin: None, ..document(text) }, Default::default(), "{text}");
    }
}

#[test]
fn text_keeps_its_spelling() {
    let read = document("agents: [{id: 007, attributes: {land: no, zip: 01234}}, {id: 1.10}, {id: 0x10}]");
    assert_eq!(read.agents.iter().map(|agent| &*agent.id).collect::<Vec<_>>(), ["007", "0x10", "1.10"]);
    assert_eq!(json!(read.agents[0].attributes), json!({"land": "no", "zip": "01234"}));
    assert_fails("policies:\n  - name: a\n    effect: deny\n    when: !has(input.a)\n", 4, &["put quotes"]);
    assert_fails("policies:\n  - name: a\n    effect: deny\n    resource: 1.10\n", 4, &["put quotes"]);
}

#[test]
fn an_integer_that_would_be_rounded_fails() {
    for number in ["9007199254740993".into(), "7".repeat(30), format!("-{}", "7".repeat(30))] {
        assert_fails(&format!("users:\n  - id: a\n    attributes: {{account: {number}}}\n"), 3, &["integer"]);
    }
}

#[test]
fn json_reads_as_json() {
    let text = "\u{feff}{\r\n\t\"agents\":[{\"id\":\"a\\/b\",\"attributes\":{\"face\":\"\\ud83d\\ude00\",\"n\":1E2}}]\r\n}";
    let agent = &document(text).agents[0];
    assert_eq!((&*agent.id, json!(agent.attributes)), ("a/b", json!({"face": "\u{1f600}", "n": 100.0})));
}

#[test]
fn every_problem_is_reported_at_once() {
    let policy = "tuple_files:\n  - a.txt\n  - lost.txt\nagents: [{id: a}, {id: a}]\npolicies:\n  - name: p\n    effect: deny\n    when: inptu.a\n";
    let error = load(&[("sayso.yaml", policy), ("a.txt", "d:1#r@user:a\nnonsense\n")]).unwrap_err();
    assert_eq!(places(&error), ["sayso.yaml:4", "sayso.yaml:8", "a.txt:2", "sayso.yaml:3"], "{error}");
    assert_eq!(error.paths.len(), 3, "a watcher needs the file that is missing too");
}

#[test]
fn aliases_cannot_multiply_a_small_file() {
    let levels =
        (1..12).map(|n| format!("      k{n}: &k{n} [{}]\n", vec![format!("*k{}", n - 1); 9].join(", ")));
    let text =
        format!("agents:\n  - id: a\n    attributes:\n      k0: &k0 x\n{}", levels.collect::<String>());
    assert!(PolicyFile::parse("sayso.yaml", &text).is_err());
}

#[test]
fn an_agent_that_no_url_could_name_is_refused() {
    for id in [".", ".."] {
        assert_fails(&format!("agents:\n  - id: \"{id}\"\n"), 2, &["an agent's id cannot be"]);
    }
}

#[test]
fn a_json_file_reads_as_it_would_as_yaml() {
    let rest = r#""policies": [{"name": "é", "effect": "deny"}]"#;
    for lists in [
        r#""agents": [{"id": "é", "attributes": {"a": [1.5, null, "007"]}},
            {"id": "b"}], "users": null, "tuples": ["doc:1#read@agent:b"]"#,
        r#""resources": [{"type": "doc", "id": 7}], "users": [{"id": "ann"}]"#,
        r#""agents": [["a"]]"#,
        r#""agents": [{"id": "a", "budgetPolicy": [1]}]"#,
        r#""agents": [{"id": "a", "id": "b"}]"#,
        r#""agents": [{"id": "a", "attributes": {"n": 1, "n": 2}}]"#,
        r#""agents": [{"id": "a", "attributes": {"n": 123456789012345678901}}]"#,
        r#""agents": [{"id": "a"}], "agents": []"#,
        r#""agents": [{"id": "é"}, {"id": "é"}]"#,
        r#""agents": [{"id": "é"}], "limits": [{"name": "none"}]"#,
        r#""agents": {}"#,
    ] {
        // With a comment it is not JSON.
        let [json, yaml] = ["", "\n# YAML"].map(|end| {
            let read = sayso::file::PolicyFile::parse("sayso.json", &format!("{{{lists}, {rest}}}{end}"));
            read.map(|file| file.document.unpack().unwrap()).map_err(|error| error.to_string())
        });
        assert_eq!(json, yaml, "{lists}");
    }
}

#[test]
fn a_fault_that_could_not_be_stored_is_told_once() {
    assert_fails("resources:\n  - {type: doc, id: ''}\n", 2, &["id"]);
}

#[test]
fn valid_yaml_that_would_be_misread_fails() {
    let rule = |rest: &str| format!("policies:\n  - name: a\n    effect: deny\n    {rest}\n");
    assert_fails(&rule("when: ! input.safe"), 4, &["drops the `!`", "quotes"]);
    assert_fails("<<: {policies: []}\n<<: {policies: [{name: a, effect: deny}]}\n", 2, &["`<<` is repeated"]);
    let among = |list: &str| rule(&format!("conditions: {{subject: input.id, operator: in, value: {list}}}"));
    for list in ["[foo, 101]", "[1e3, foo]", "[0x1F, no]"] {
        assert_fails(&among(list), 4, &["mixes words with numbers"]);
    }
    for (list, read) in [("[foo, 2024_01]", json!(["foo", "2024_01"])), ("['a', 1]", json!(["a", 1]))] {
        assert_eq!(json!(document(&among(list)).policies)[0]["conditions"]["value"], read);
    }
    let merged =
        "policies:\n  - &a {name: a, effect: deny, when: '! input.safe'}\n  - {<<: *a, name: !!str 2}\n";
    assert_eq!(document(merged).policies.len(), 2);
}

#[test]
fn a_file_that_a_crash_or_a_full_disk_cut_short_fails() {
    let (policy, tuple) = ("agents: [{id: bot}]\ntuple_file: t.txt\n", "doc:1#read@user:ann\n");
    let cut = |text: &str, size: usize| format!("{text}#{}", "x".repeat(size - text.len() - 1));
    for (policy, tuples, fault) in [
        (cut(policy, 8192), tuple.into(), Some("cut short")),
        (policy.into(), cut(tuple, 4096), Some("cut short")),
        (policy.into(), format!("{tuple}# Bans\0\0\0"), Some("line 2 has a NUL")),
        (cut(policy, 4095) + "\n", cut(tuple, 4097), None),
    ] {
        let said = load(&[("sayso.yaml", &policy), ("t.txt", &tuples)]).err().map(|error| error.to_string());
        assert_eq!(
            said.as_ref().map(|said| fault.is_some_and(|fault| said.contains(fault))),
            fault.map(|_| true),
            "{said:?}"
        );
    }
}
