//! Reading, checking and printing models.

use sayso_policy::Problem;
use sayso_policy::model::language::*;
use sayso_policy::model::syntax::Syntax;
use serde_json::{Value, json};

const HEADER: &str = "model\n  schema 1.1\n";
/// What follows it starts on line 6.
const DOC: &str = "model\n  schema 1.1\ntype user\ntype doc\n  relations\n";
const PREDEFINED: [Predefined; 2] =
    [Predefined { name: "agent", relations: &[] }, Predefined { name: "tool", relations: &["invoke"] }];

/// Exactly as it prints.
const LAB: &str = r#"model
  schema 1.1

type user

type acme.lab/team-2
  relations
    define member: [user, user:* with on_shift, acme.lab/team-2#member]

type model
  relations
    define type: [model]
    define schema: ([user] or schema from type) but not (module and extend)
    define module: [user with on_shift]
    define extend: module or relation or but
    define relation: [acme.lab/team-2#member with on_shift]
    define but: relation

condition on_shift(a: bool, b: string, c: int, d: uint, e: double, f: duration, g: timestamp) {
  {"k": {1: '}'}}[b] != "a #b // \"}" &&
    r'\' != '''it's }
 # kept '''
}

condition wide(h: ipaddress, i: any, j: list<string>, timestamp: map<list<int>>) {
  true
}
"#;

fn source(text: &str) -> Source<'_> {
    Source { file: "m", text }
}

fn places(problems: &[Problem]) -> Vec<String> {
    let place = |problem: &Problem| {
        let span = problem.span.as_ref().unwrap();
        format!("{}:{} {}", span.line, span.column, problem.message)
    };
    problems.iter().map(place).collect()
}

fn faults(parsed: Result<Syntax, Vec<Problem>>) -> Vec<String> {
    places(&parsed.map_or_else(|problems| problems, |syntax| validate(&syntax, &PREDEFINED)))
}

fn assert_faults(prefix: &str, cases: &[(&str, &[&str])]) {
    for (text, expected) in cases {
        assert_eq!(faults(parse(source(&format!("{prefix}{text}")))), *expected, "{text}");
    }
}

fn printed(text: &str) -> String {
    parse(source(text)).unwrap().to_string()
}

#[test]
fn a_printed_model_reads_back() {
    assert_eq!(printed(LAB), LAB);
    assert_faults(LAB, &[("", &[])]);
}

#[test]
fn layout_does_not_change_the_tree() {
    let variants = [
        LAB.replace('\n', "\r\n"),
        format!("\u{feff}\n# opening words\n{LAB}# closing words"),
        LAB.replace("    define ", "\n\t# why\n\tdefine\t"),
        LAB.replace("]\n", "] \t # not#a userset\n").replace("&&\n", "&&  \n"),
        LAB.replace("&&\n", "&& # it's }\n").replace("  true", "  // \"{\n  true // }"),
        LAB.replace(", ", ",\n   ").replace(": [", " :[\n").replace("#member]", "#member\n]"),
        LAB.replace("(a:", "(\n  a:").replace(") {", "\n)\n{"),
        LAB.replace("1.1", "1.2").replace("but: relation", "but: (( relation ))"),
    ];
    for text in variants {
        assert_eq!(printed(&text), LAB, "{text}");
    }
}

#[test]
fn an_expression_knows_where_it_starts() {
    let syntax = parse(source(&format!("{HEADER}condition c(x: int) {{ # é\n\n   x < 1\n}}"))).unwrap();
    let expression = &syntax.conditions[0].expression;
    assert_eq!((expression.text.as_str(), expression.span.line, expression.span.column), ("x < 1", 5, 4));
}

#[test]
fn header_errors() {
    assert_faults(
        "",
        &[
            ("", &["1:1 expected `model`, found the end of the file"]),
            ("type user", &["1:1 expected `model`, found `type`"]),
            ("module core\ntype user", &["1:1 expected `model`, found `module`"]),
            ("model\ntype user", &["2:1 expected `schema`, found `type`"]),
            ("model\n  schema 1.0\ntype user", &["2:10 unsupported schema version `1.0`"]),
        ],
    );
}

#[test]
fn syntax_errors() {
    assert_faults(
        DOC,
        &[
            ("", &["5:3 `relations` has no `define` under it"]),
            ("define a [user]", &["6:10 expected `:`, found `[`"]),
            ("define a: b or # c", &["6:15 expected a relation name, found the end of the file"]),
            ("define a: b or c and d", &["6:18 `and` cannot follow `or` without parentheses"]),
            (
                "define a: b but not c but not d",
                &["6:23 `but not` cannot follow `but not` without parentheses"],
            ),
            ("define a: b or ([user])", &["6:17 a `[...]` list must come first in a definition"]),
            ("define a: []", &["6:12 expected a type name, found `]`"]),
            ("define a: [user,]", &["6:17 expected a type name, found `]`"]),
            ("define a: [user:anne]", &["6:17 expected `*`, found `anne`"]),
            ("define a: [doc# a]", &["6:15 unexpected space beside `#`"]),
            ("define a: (b\n", &["6:13 expected `)`, found the end of the line"]),
            ("define from: [user]", &["6:8 invalid relation name `from`"]),
            ("define a@b: [user]", &["6:8 invalid relation name `a@b`"]),
            ("define a..b: [user]", &["6:8 invalid relation name `a..b`"]),
            ("define a\u{a0}b: [user]", &["6:8 invalid relation name `a\\u{a0}b`"]),
        ],
    );
    assert_faults(
        HEADER,
        &[
            ("extend type a", &["3:1 `extend` is only allowed in a module"]),
            ("type a\n define b: [a]", &["4:2 expected `relations`, `type` or `condition`, found `define`"]),
            ("condition c(x: float) {\n x\n}", &["3:16 unknown parameter type `float`"]),
            ("condition c(x: list) { x }", &["3:20 expected `<`, found `)`"]),
            ("condition c(x: int) { }", &["3:21 the condition has no expression"]),
            ("condition c(x: int) {\n x == 'a\n}", &["4:7 the string is never closed"]),
            ("condition c(x: int) { x#y }", &["3:24 unexpected `#` in the expression"]),
        ],
    );
}

#[test]
fn every_syntax_error_is_reported_once() {
    let text = "define a: [user,\n  9,\n  doc]\ndefine b: [doc #a]\ndefine c: a a\ndefin d: a\ntyp x\nrelations\n\
                define e: [user]\ncondition f(x: int) {\n  x\ncondition g(x) {\n  x\n}\ntype 1";
    let expected = [
        "7:3 invalid type name `9`",
        "9:11 `[` is never closed",
        "10:13 expected `or`, `and`, `but not` or the end of the line, found `a`",
        "11:1 expected `define`, found `defin`",
        "12:1 expected `define`, found `typ`",
        "15:21 `{` is never closed",
        "17:14 expected `:`, found `)`",
        "20:6 invalid type name `1`",
    ];
    assert_faults(DOC, &[(text, &expected)]);
}

#[test]
fn semantic_errors() {
    assert_faults(
        DOC,
        &[
            (
                "define a: [user]\ndefine a: [doc]\ntype user",
                &["7:8 duplicate relation `a`", "8:6 duplicate type `user`"],
            ),
            ("define a: [user, user:*, user]", &["6:26 duplicate list entry `user`"]),
            (
                "define a: [user]\ncondition c(x: int, x: int) { x }\ncondition c(x: int) { x }",
                &["7:21 duplicate parameter `x`", "8:11 duplicate condition `c`"],
            ),
            (
                "define self: [user]\ntype this",
                &["6:8 `self` is a reserved name", "7:6 `this` is a reserved name"],
            ),
            (
                "define a: [usr, doc#b, user with c] or d or a from e",
                &[
                    "6:12 unknown type `usr`",
                    "6:21 unknown relation `b`",
                    "6:34 unknown condition `c`",
                    "6:40 unknown relation `d`",
                    "6:52 unknown relation `e`",
                ],
            ),
            ("define p: [user]\ndefine a: p from p", &["7:11 no type that `p` admits has a relation `p`"]),
            ("define p: [user, doc]\ndefine a: p from p", &[]),
            (
                "define p: [doc:*]\ndefine a: p from p",
                &["7:18 `p` cannot follow `from`, because it admits `doc:*`"],
            ),
            (
                "define p: [doc] or p from p",
                &["6:27 `p` cannot follow `from`, because it is not just a list"],
            ),
            ("define a: [user] or a", &["6:8 `doc#a` is defined in terms of itself"]),
            (
                "define a: b\ndefine b: a\ndefine c: a",
                &["6:8 `doc#a` is defined in terms of itself, through `b`"],
            ),
            ("define a: [doc#a]\ndefine b: a", &["6:8 no tuple can ever satisfy `doc#a`"]),
            ("define p: [doc]\ndefine a: [user] and a from p", &["7:8 no tuple can ever satisfy `doc#a`"]),
            (
                "define p: [doc]\ndefine a: [user] but not a from p",
                &["7:8 what `doc#a` subtracts can only hold through itself"],
            ),
            ("define p: [tool]\ndefine a: [agent, tool#invoke] and invoke from p", &[]),
            ("define a: [tool#invoke]\ntype tool", &["6:17 unknown relation `invoke`"]),
        ],
    );
}

#[test]
fn warnings_do_not_stop_a_model() {
    let text = format!(
        "{DOC}define a: [user] but not b\ndefine b: [user, doc#a]\ndefine c: [user, doc#c] but not a\n\
         condition idle(x: bool) {{ x }}"
    );
    let syntax = parse(source(&text)).unwrap();
    assert_eq!(validate(&syntax, &[]), []);
    let expected = ["6:8 `doc#a` depends on itself through `but not`", "9:11 condition `idle` is never used"];
    assert_eq!(places(&warnings(&syntax)), expected);
}

#[test]
fn modules_merge() {
    let core =
        Source { file: "core", text: "module core\ntype user\ntype org\n relations\n  define admin: [user]" };
    let with_core = |text| parse_modules(&[Source { file: "shop", text }, core]);
    let syntax = with_core("module shop\nextend type org\n relations\n  define buyer: admin").unwrap();
    let flat = "\ntype user\n\ntype org\n  relations\n    define admin: [user]\n    define buyer: admin\n";
    assert_eq!(syntax.to_string(), format!("{HEADER}{flat}"));
    assert_eq!(syntax.types[1].relations[1].name.span.to_string(), "shop:4:10");

    let cases = [
        ("module shop\nextend type orgs", "shop:2:13: unknown type `orgs`; did you mean `org`?"),
        ("module shop\ntype user", "core:2:6: duplicate type `user`; the first is at shop:2:6"),
        (
            "module shop\nextend type org\nrelations\ndefine admin: [user]",
            "shop:4:8: duplicate relation `admin`",
        ),
        (
            "module shop\nextend type org\nextend type org",
            "shop:3:13: type `org` is extended twice in one file",
        ),
        (HEADER, "shop:1:1: expected `module`, found `model`"),
    ];
    for (text, expected) in cases {
        let problems = with_core(text).unwrap_err();
        assert!(problems.len() == 1 && problems[0].to_string().starts_with(expected), "{problems:?}");
    }
}

const JSON: &str = r#"{"schema_version": "1.1", "type_definitions": [
{"type": "user", "relations": {}, "metadata": null},
{"type": "doc", "relations": {
"up": {"this": {}},
"read": {"difference": {"base": {"union": {"child": [
{"tupleToUserset": {"tupleset": {"relation": "up"}, "computedUserset": {"relation": "read"}}},
{"this": {}}]}},
"subtract": {"computedUserset": {"object": "", "relation": "up"}}}}
}, "metadata": {"relations": {
"up": {"directly_related_user_types": [{"type": "doc", "condition": ""}]},
"read": {"directly_related_user_types": [
{"type": "user", "wildcard": {}, "condition": "c"}, {"type": "doc", "relation": "read"}]}}}}],
"conditions": {"c": {"name": "c", "expression": " 'é' in x // }", "parameters": {
"x": {"type_name": "TYPE_NAME_LIST", "generic_types": [{"type_name": "TYPE_NAME_STRING"}]}}}}}"#;

#[test]
fn json_gives_the_same_tree_as_text() {
    let expected = printed(&format!(
        "{DOC}define up: [doc]\ndefine read: ([user:* with c, doc#read] or read from up) but not up\n\
         condition c(x: list<string>) {{ 'é' in x }}"
    ));
    let respelt = JSON
        .replace("computedUserset", "computed_userset")
        .replace("type_definitions", "typeDefinitions")
        .replace("directly_related_user_types", "directlyRelatedUserTypes");
    for text in [JSON, &respelt, &format!("\u{feff}{{\"authorization_model\": {JSON}}}")] {
        assert_eq!(parse_json(source(text)).unwrap().to_string(), expected);
    }
}

#[test]
fn json_errors() {
    let cases = [
        ("null", "nil", "2:48 malformed json: expected ident"),
        ("1.1", "1.0", "1:21 unsupported schema version `1.0`"),
        ("\"subtract\"", "\"minus\"", "8:2 unknown key `minus`"),
        ("\"user\", \"relations\"", "\"a b\", \"relations\"", "2:11 invalid type name `a b`"),
        ("\"relations\": {},", "\"relations\": 7,", "2:31 expected an object, found `7`"),
        ("\"read\": {\"diff", "\"up\": {\"diff", "5:2 duplicate key `up`"),
        ("{\"this\": {}}]", "{\"this\": {}}, {\"this\": {}}]", "7:15 `this` appears twice in one relation"),
        (",\n{\"this\": {}}]", "]", "5:43 expected at least two operands under `child`"),
        (
            "\"computedUserset\": {\"object\": \"\", \"relation\": \"up\"}",
            "\"this\": {}",
            "8:13 `this` cannot be subtracted",
        ),
        (
            "{\"type\": \"doc\", \"condition\": \"\"}",
            "",
            "4:2 relation `up` has `this` but no `directly_related_user_types`",
        ),
        ("\"name\": \"c\"", "\"name\": \"d\"", "13:31 condition `d` is under the key `c`"),
        ("// }", "} type extra", "13:50 unexpected `}` in the expression"),
        ("// }", "# x", "13:50 unexpected `#` in the expression"),
        ("\"parameters\"", "\"params\"", "13:68 unknown key `params`"),
        ("\"relation\": \"read\"}]", "\"relation\": \"red\"}]", "12:82 unknown relation `red`"),
    ];
    for (old, new, expected) in cases {
        assert_eq!(faults(parse_json(source(&JSON.replace(old, new)))), [expected], "{new}");
    }
}

#[test]
fn limits() {
    let nested = |depth| format!("define a: {}[user]{}", "(".repeat(depth), ")".repeat(depth));
    let chain = |length| (1..length).map(|n| format!("define r{n}: r{}\n", n - 1)).collect::<String>();
    assert_faults(
        DOC,
        &[
            (&nested(32), &[]),
            (&nested(100_000), &["6:43 nested more than 32 levels deep"]),
            (&format!("define r0: [user]\n{}", chain(10_000)), &[]),
            (
                &format!("define r0: [user]\n{}", chain(10_001)),
                &["10006:8 the model has more than 10000 relations"],
            ),
            (&" ".repeat(1 << 20), &["1:1 the model is larger than 1 MiB"]),
        ],
    );
    let deep_type = format!("condition c(x: {}int) {{ x }}", "map<".repeat(100_000));
    assert_faults(HEADER, &[(&deep_type, &["3:148 nested more than 32 levels deep"])]);
    let compact = "type t\n".repeat(140_000);
    assert_faults(HEADER, &[(&compact, &["1:1 the model is larger than 1 MiB once printed"])]);

    let problems = faults(parse(source(&format!("{DOC}{}", "?\n".repeat(250)))));
    assert_eq!(problems[200..], ["206:1 too many problems: 50 more not listed"]);
}

#[test]
fn json_nests_as_deep_as_text() {
    let model = |operators| {
        let leaf = json!({"computedUserset": {"relation": "b"}});
        let wrap = |inner: Value, _| json!({"union": {"child": [inner, leaf]}});
        let relations = json!({"a": (0..operators).fold(leaf.clone(), wrap)});
        json!({"schema_version": "1.1", "type_definitions": [{"type": "t", "relations": relations}]})
            .to_string()
    };
    let text = parse_json(source(&model(33))).unwrap().to_string();
    assert_eq!(printed(&text), text);
    assert_eq!(parse_json(source(&model(34))).unwrap_err()[0].message, "nested more than 32 levels deep");
    assert!(parse_json(source(&"[".repeat(500_000))).is_err());
}

#[test]
fn mutated_models_are_refused_or_read_back() {
    const PIECES: [&str; 20] = [
        "(", ")", "[", "]", "{", "}", "\n", "\r", " #", "//", "'", "\"", "'''", "\\", "é", " or ", " type ",
        ",", "\\n", "",
    ];
    let mut state = 0x5EED_u64;
    let mut below = |bound: usize| {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (state >> 33) as usize % bound
    };
    let mut accepted = 0;
    for round in 0..4_000 {
        let mut text: Vec<char> = [LAB, JSON][round % 2].chars().collect();
        for _ in 0..=below(3) {
            let start = below(text.len());
            text.splice(start..text.len().min(start + below(4)), PIECES[below(PIECES.len())].chars());
        }
        let text = String::from_iter(text);
        let problems = match [parse, parse_json][round % 2](source(&text)) {
            Err(problems) => problems,
            Ok(syntax) => {
                accepted += 1;
                assert_eq!(printed(&syntax.to_string()), syntax.to_string(), "{text}");
                [validate(&syntax, &[]), warnings(&syntax)].concat()
            }
        };
        assert!(problems.iter().all(|problem| problem.span.is_some() && !problem.message.contains('\n')));
    }
    assert!(accepted > 100, "only {accepted} mutations reached validation");
}
