//! A policy's `when`.

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use sayso_policy::limits;
use serde_json::json;

use crate::support::Truth::{False, True, Unknown};
use crate::support::{Probe, Values, object, on_small_stack, request};
use crate::worlds::{pick, seeds};

#[test]
fn expressions_are_true_false_or_unknown() {
    // The expression, then values of `input.x` for which it is true, false and unknown.
    let table = json!([
        ["input.x > 5000", [5001, 5000.5, 1e300], [5000, 5000.0], ["9000", true, [9000], null]],
        ["input.x", [true], [false], [1, "true", null, {}]],
        ["!input.x", [false], [true], [0, null]],
        ["input.x == true", [true], [false], ["true", 1, null]],
        ["input.x != 'a'", ["b", "A"], ["a"], [1, ["a"], null]],
        ["input.x == 1", [1, 1.0], [1.5], ["1"]],
        ["input.x == null", [null], [0, ""], []],
        ["input.x in ['a', 1]", ["a", 1.0], ["b", 2], [true, ["a"], null]],
        ["'a' in input.x", [["a"], {"a": 1}], [["b"], [], {}], ["a", [1], null]],
        ["input.x % 2 == 0", [2, 2.0], [3], [2.5]],
        ["10 / input.x > 1", [2], [10], [0]],
        ["input.x * input.x > 0", [2], [0], [9_007_199_254_740_991_i64]],
        ["input.x.startsWith('a')", ["ab"], ["b"], [1, ["a"]]],
        ["input.x.matches('^a+$')", ["aa"], ["ab"], [1]],
        ["'aa'.matches(input.x)", ["a+"], ["b"], ["(", "((a{999}){999}){999}", 1]],
        ["input.x.exists(one, one > 5)", [[1, 9], ["?", 9]], [[], [1]], [["9"], [1, null], 9]],
        ["input.x.all(one, one < 5)", [[], [1]], [[9], ["?", 9]], [["1"]]],
        ["input.x[1] == 2", [[1, 2]], [[1, 3]], [[1], {}]],
        ["double(input.x) > 5000", ["9000"], ["1"], ["NaN", "nan", "many"]],
        ["double(input.x) / double(input.x) <= 0.5", [], [1], [0]],
        ["double(input.x) == 1.0", [1], [2], ["NaN"]],
        ["duration(input.x) > duration('1h')", ["1h1s"], ["1.5m", "0", "-2h"], ["1month", "1h30", "1s 9h", "1s-1s", "", 1]],
        ["timestamp(input.x) > timestamp('2030-01-01T00:00:00Z')", ["2030-01-01T00:00:00-01:00"], ["2030-01-01T00:00:00+01:00"], ["2031"]],
        ["timestamp(input.x).getHours() == 9", ["2030-01-01T09:00:00Z", "2030-01-01T11:00:00+02:00"], ["2030-01-01T09:00:00+06:00"], ["2031"]],
        ["timestamp(input.x).getDayOfWeek('+02:00') == 2", ["2029-12-31T23:00:00Z"], ["2030-01-01T00:00:00+09:00"], []],
        ["string(timestamp(input.x)).startsWith('2030')", ["2029-12-31T23:00:00-02:00"], ["2030-01-01T00:00:00+01:00"], []],
        ["duration(input.x).getHours() == 1", ["90m"], ["2h"], []],
        ["ipaddress(input.x).in_cidr('10.0.0.0/8')", ["10.1.2.3", "::ffff:10.1.2.3"], ["11.0.0.1", "::1"], ["10.1", "010.0.0.1"]],
        ["path_within(input.x, '/srv/pub/')", ["/srv/pub", "//srv/./pub/a/../b", "/../srv/pub/é 1%"], ["/srv/pub/../key", "/srv/public", "/"],
            ["pub/a", "", "~/a", " /srv/pub", "/srv/pub/a\"", "/srv/pub/..\\key", "/srv/pub/%2E%2e/key", "/srv/pub/\u{0}", "file:///srv/pub", ["/srv/pub"],
             "/srv/key#/../pub", "/srv/pub/..?", "/srv/key//../pub"]],
        ["mentions_path(input.x, 'rules.yaml')", ["rules.yaml", "/link/RULES.yaml", {"edits": [{"to": " '../a/rules.yaml' "}]}, {"rules.yaml": 1}, "file:///a/rule%73.yaml?x", "a\\rules.yaml.", "rule\u{17f}.yaml"],
            ["rules.yaml.bak", "see rules.yaml", "", 1, {}], []],
        ["mentions_path(input.x, '/srv/caf\u{e9}/data')", ["/srv/cafe\u{301}/x/../data/db", "data", "~/caf\u{e9}/data/db", "../data/db", "/srv/~/../caf\u{e9}/ /../data/..#/../db", "/srv/a\\b/../caf\u{e9}/data", "/proc/self/root/srv/caf\u{e9}/data"],
            ["/srv/caf\u{e9}", "/other/data", "database", "/srv/caf\u{e9}/data/.."], []],
        ["mentions_folder_of(input.x, '/srv/app/rules.yaml')", ["/", "/srv/app/", "app", ".", "/srv/app/x/.."], ["/srv/app/x", "/app", "x", ""], []],
        ["normalize_path(input.x) == '/a/b'", ["/a/b/", "/a/c/../b"], ["/a/b/.."], ["a/b"]],
        ["normalize_path(input.x, '/a') == '/a/b'", ["b", "./b", "../a/b", "/a/b"], ["../b", "/b", ""], ["~/b", "C:/a/b"]],
    ]);
    assert_as_listed(table);
}

#[test]
fn types_must_match_at_any_depth_and_classes_are_ascii() {
    assert_as_listed(json!([
        ["22 in input.x", [[22], ["22", 22.0]], [[80]], [["22", 80], {"22": 1}]],
        ["input.x in {'a': 1}", ["a"], ["b"], [["a"], 1]],
        ["input.x == [22, {'a': [true]}]", [[22, {"a": [true]}]], [[22], [23, "?"], [22, {"b": 1}]], [["22", {"a": [true]}], [22, {"a": ["true"]}]]],
        ["input.x != [22]", [[80], []], [[22]], [["22"]]],
        ["input.x in [[22], 'a']", [[22]], [[80], "b"], [["22"]]],
        [r"input.x.matches(r'^\w+\s[\d-]+\D$')", ["a_1 2-3x"], ["\u{430}dmin 1x", "a \u{661}x", "a\u{a0}1x"], []],
        [r"input.x.matches(r'\bkey\b\Bé')", [], ["keyé"], []],
        [r"input.x.matches(r'\bkey\b')", ["a key", "key\u{200d}", "ékey"], ["keys"], []],
        ["input.x.replace('a', 'bb', 1).split('-').join('+').lastIndexOf('+') == 4", ["a-c-a"], ["c-c"], [1]],
        ["'%s'.format([input.x]).indexOf('b', 1) == 2", ["bab"], ["bb"], []],
        ["input.?x.optMap(int, int + 1).value() == 2", [1], [2], ["1"]],
    ]));
}

fn assert_as_listed(table: serde_json::Value) {
    let rows: Vec<(String, Values, Values, Values)> = serde_json::from_value(table).unwrap();
    let mut wrong = Vec::new();
    for (source, yes, no, unknown) in rows {
        let probe = Probe::when(&source);
        assert_eq!(probe.on_input(&json!({})), Unknown, "{source} on nothing");
        for (all, expected) in [(yes, True), (no, False), (unknown, Unknown)] {
            let differs = all.into_iter().filter(|x| probe.on_input(&json!({"x": x})) != expected);
            wrong.extend(differs.map(|x| format!("{source} on {x} is not {expected:?}")));
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn a_policy_can_spare_requests_that_lack_an_attribute() {
    for source in ["has(input.x) && input.x > 5", "input.?x.orValue(0) > 5", "'x' in input && input['x'] > 5"]
    {
        let probe = Probe::when(source);
        assert_eq!(probe.truth(&request("agent:bot|read|doc:1")), False, "{source}");
        assert_eq!(
            [json!({}), json!({"x": 6}), json!({"x": "6"})].map(|one| probe.on_input(&one)),
            [False, True, Unknown]
        );
    }
}

#[test]
fn a_result_that_is_no_boolean_is_unknown() {
    for source in ["1", "'true'", "null", "[true]", "input", "input.?x", "ipaddress('::1')", "type(1)"] {
        let probe = Probe::when(source);
        assert_eq!(probe.on_input(&json!({"x": true})), Unknown, "{source}");
    }
}

#[test]
fn loops_have_a_budget() {
    let (probe, asked) =
        (Probe::when("input.exists(a, input.exists(b, a + b < 0))"), request("agent:bot|read|doc:1"));
    assert_eq!(probe.test(&asked.input(&json!(vec![1; 100]))), Ok(false));
    let cause = probe.test(&asked.input(&json!(vec![1; 1000]))).unwrap_err();
    assert!(cause.contains("loops passed 100000 turns"), "{cause}");
}

#[test]
fn faults_are_found_at_load() {
    for (source, fault) in [
        ("inpt.amount > 1", "did you mean `input`"),
        ("amount > 1", "unknown attribute prefix `amount`"),
        ("[1].all(x, x > 0) && x > 0", "unknown attribute prefix `x`"),
        ("input.a.startswith('x')", "did you mean `startsWith`"),
        ("frobnicate(input.a)", "unknown function"),
        ("input.a.matches('(')", "not a regular expression"),
        ("action.name.matches('A-(')", "`A-(` is not a regular expression"),
        ("input.a >", "not valid CEL"),
        ("input.a = 1", "not valid CEL"),
        ("Thing{a: 1} == 1", "cannot build a message"),
        (&format!("'{}' == ''", "a".repeat(limits::CEL_BYTES)), "longer than"),
    ] {
        let problem = Probe::new(json!({"when": source})).err().unwrap_or_default();
        assert!(problem.contains(fault), "{source}: {problem}");
    }
}

#[test]
fn no_value_appears_in_a_cause_or_an_explanation() {
    let values =
        json!({"s": "s3cr3t(", "n": 7_731_337_000_000_i64, "l": ["s3cr3t"], "m": {"s3cr3t": "s3cr3t"}});
    let claims = object(values.clone());
    let mut asked = request("agent:bot|read|doc:1").input(&values).context(&claims);
    (asked.subject_properties, asked.resource_properties) = (Some(&claims), Some(&claims));
    let sources = [
        "$.s > 1",
        "$.n + $.s == 1",
        "$.n * $.n > 1",
        "$.n / 0 > 1",
        "$.l[$.n] == 1",
        "$.m[$.s] == 1",
        "$.m[$.l] == 1",
        "int($.s) > 1",
        "double($.s) > 1",
        "timestamp($.s) > 1",
        "duration($.s) > 1",
        "'a'.matches($.s)",
        "ipaddress($.s) == 1",
        "ipaddress('::1').in_cidr($.s)",
        "$.s.substring($.n) == ''",
        "$.s.x",
        "$.s",
        "$.m.all(k, k > 1)",
        "$.s == 1",
        "$.n in $.l",
        "{$.s: 1, $.s: 2} == 1",
        "{$.l: 1} == 1",
        "-$.s",
        "$.s ? 1 : 2",
    ];
    for root in ["input", "context", "agent", "resource"] {
        let trees =
            ["s", "n", "l", "m"].map(|key| Probe::leaf(&format!("{root}.{key}"), "equals", json!(true)));
        for probe in sources.iter().map(|source| Probe::when(&source.replace('$', root))).chain(trees) {
            let said = probe.test(&asked).unwrap_err() + &probe.explained(&asked);
            assert!(!said.contains("s3cr3t") && !said.contains("7731337"), "{said}");
        }
    }
}

#[test]
fn deep_or_long_expressions_load_or_are_refused_on_a_small_stack() {
    // What comes before the middle, the middle, and what comes after it; the ends are repeated.
    const SHAPES: [(&str, &str, &str); 20] = [
        ("(", "true", ")"),
        ("[", "true", "]"),
        ("{1:", "true", "}"),
        ("!", "true", ""),
        ("-", "1", ""),
        ("!(", "true", ")"),
        ("size(", "input", ")"),
        ("", "1", "+1"),
        ("", "1", "==1"),
        ("", "input.a", "||input.a"),
        ("", "input.a", "&&true"),
        ("", "input", ".a"),
        ("", "input", ".?a"),
        ("", "input", "[0]"),
        ("", "'a'", ".trim()"),
        ("", "[1]", ".map(x,x)"),
        ("true?1:", "1", ""),
        ("[1].all(x,", "true", ")"),
        ("(", "", ""),
        ("(1+1+1+1+", "1", "+1+1+1+1<1)"),
    ];
    on_small_stack(|| {
        let deep = (1..limits::JSON_DEPTH).fold(json!(1), |inner, _| json!({"a": inner}));
        for (before, middle, after) in SHAPES {
            let most = (limits::CEL_BYTES - middle.len()) / (before.len() + after.len());
            for count in [3, 15, 30, 31, 32, 33, 200, most] {
                let source = format!("{}{middle}{}", before.repeat(count), after.repeat(count));
                if let Ok(probe) = Probe::new(json!({"when": source})) {
                    probe.on_input(&deep);
                }
            }
        }
        // Each pair of brackets holds a chain that is itself just short of the limit.
        for (chain, link) in
            [30, 15, 8].into_iter().flat_map(|chain| ["+1", ".a", "[0]", "||true"].map(|link| (chain, link)))
        {
            let source =
                (0..30).fold("input".to_owned(), |inner, _| format!("({inner}{})", link.repeat(chain)));
            if let Ok(probe) = Probe::new(json!({"when": source})) {
                probe.on_input(&deep);
            }
        }
    });
}

#[test]
fn odd_inputs_never_panic() {
    const TERMS: [&str; 40] = [
        "$ + $",
        "$ - $",
        "$ * $",
        "$ / $",
        "$ % $",
        "-$",
        "$[$]",
        "$ in $",
        "$ < $",
        "int($)",
        "uint($)",
        "double($)",
        "string($)",
        "bytes($)",
        "size($)",
        "timestamp($)",
        "duration($)",
        "timestamp($) + duration($)",
        "timestamp($) - timestamp($)",
        "timestamp($) - duration($)",
        "duration($) - duration($)",
        "-duration($)",
        "timestamp($).getHours($)",
        "timestamp($).getDayOfYear($)",
        "duration($).getMilliseconds()",
        "$.charAt($)",
        "$.substring($)",
        "$.substring($, $)",
        "$.indexOf($, $)",
        "$.lastIndexOf($, $)",
        "$.split($, $)",
        "$.replace($, $, $)",
        "$.join($)",
        "$.format([$])",
        "$.reverse()",
        "$.matches($)",
        "{$: $}",
        "ipaddress($).in_cidr($)",
        "string(duration($))",
        "string(timestamp($))",
    ];
    let values = json!([
        0, 1, -1, 2, i64::MAX, i64::MIN, u64::MAX, 1e308, -0.0, 0.5, "", "é", "aé💥b", "\u{0}", "%", "%.99999999999f", "%.70000e",
        "%s%s", "%x", "+24:00", "-99:99", "+é", "+1:é", "UTC", "::/129", "::1", "9999-12-31T23:59:59.999999999Z",
        "0001-01-01T00:00:00+23:59", "2016-12-31T23:59:60Z", "2562047h", "-2562047h47m16.854775808s", "1e99h", "infs",
        "99999999999999999999999999999999999999999h", null, true, [], [[]], ["a", 1], {}, {"": null},
    ]);
    let values = values.as_array().unwrap();
    let probes = TERMS.map(|term| {
        let named = ["a", "b", "c", "d"]
            .iter()
            .fold(term.to_owned(), |term, key| term.replacen('$', &format!("input.{key}"), 1));
        Probe::when(&format!("[{named}].size() == 1"))
    });
    let mut rng = StdRng::seed_from_u64(0);
    for (a, b) in values.iter().flat_map(|a| values.iter().map(move |b| (a, b))) {
        for _ in seeds(1) {
            let [c, d] = [(); 2].map(|()| if rng.random_bool(0.6) { &values[..6] } else { &values[..] });
            let [c, d] = [c, d].map(|all| pick(&mut rng, &all.iter().collect::<Vec<_>>()));
            let input = json!({"a": a, "b": b, "c": c, "d": d});
            for (term, probe) in TERMS.iter().zip(&probes) {
                let outcome =
                    std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| probe.on_input(&input)));
                assert!(outcome.is_ok(), "{term} on {input}");
            }
        }
    }
}

#[test]
fn loops_over_a_large_input_do_bounded_work() {
    let numbers = |count: i64| json!((0..count).collect::<Vec<_>>());
    let keys: serde_json::Map<_, _> = (0..50_000).map(|key| (format!("k{key}"), json!(key))).collect();
    let input = json!({
        "few": numbers(1000),
        "many": numbers(50_000),
        "names": keys.keys().collect::<Vec<_>>(),
        "map": keys,
        "text": "a".repeat(2 << 20),
        "pattern": "b",
    });
    for (source, expected) in [
        ("input.many.all(x, x >= 0 && x < size(input.many))", True),
        ("input.many.all(x, input.many[x] == x)", True),
        ("input.names.all(k, k in input.map && has(input.map.k1) && input.map[k] >= 0)", True),
        ("input.few.all(x, x in input.few)", True),
        ("size(input.many.filter(x, x % 2 == 0).map(x, x + 1)) == 25000", True),
        ("input.few.exists(x, input.few[?x].orValue(0) == 5)", True),
        ("input.many.exists(x, -1 - x in input.many)", Unknown),
        ("input.many.exists(x, input.text.contains('b')) || false", Unknown),
        ("input.many.exists(x, size(input.text) == 0)", Unknown),
        ("size(input.many.map(x, input.text)) == 0", Unknown),
        ("size(input.many.map(x, {'all': [input]})) == 0", Unknown),
        ("[input.text].exists(text, input.many.exists(x, text.endsWith(text + 'b')))", Unknown),
        ("input.few.exists(x, 'a'.matches(input.pattern))", Unknown),
    ] {
        assert_eq!(Probe::when(source).on_input(&input), expected, "{source}");
    }
}

#[test]
fn no_expression_makes_much_of_little() {
    let input = json!({
        "zeros": vec![0; 20_000],
        "padded": [{"ok": true, "pad": vec![0; 50_000]}],
        "text": "a".repeat(1 << 20),
        "near": "a".repeat(1 << 19) + "b",
        "slow": "a[ab]{900}[cd]",
        "large": "a[ab]{20000}[cd]",
    });
    let doubled = |start: &str, step: &str| format!("[{start}{}].size() == 1", step.repeat(12));
    for source in [
        "input.zeros.all(z, input.padded.exists(one, one.ok))".into(),
        doubled("input.?slow", ".optMap(x, x+x+x+x+x+x+x+x)"),
        doubled("[b'aaaaaaaa']", ".map(x, x+x+x+x+x+x+x+x)"),
        doubled("['aaaaaaaa']", ".map(int, int+int+int+int+int+int+int+int)"),
        doubled("'aaaaaaaa'", ".replace('a', 'aaaaaaaa')"),
        format!("size(input.zeros.map(z, input.zeros.map(z, '{}'))) > 0", "a".repeat(15_000)),
        format!("input.zeros.all(z, {} true)", "false||".repeat(2000)),
        format!("size([{}]) > 0", "input.text,".repeat(1000)),
        "input.text.replace('a', input.text) == ''".into(),
        "input.text.replace('', input.near, 1000000) == ''".into(),
        "input.zeros.map(z, '').join(input.text) == ''".into(),
        "input.text.indexOf(input.near) == 0".into(),
        "input.text.lastIndexOf(input.near) == 0".into(),
        "input.text.matches(input.slow)".into(),
        "'a'.matches(input.large)".into(),
    ] {
        assert_eq!(Probe::when(&source).on_input(&input), Unknown, "{source:.80}");
    }
    let usual = "input.text.replace('a', 'b').split('c').join('d').indexOf('secret') < 0 && input.text.matches('^a' + '+$')";
    assert_eq!(Probe::when(usual).on_input(&input), True);
}
