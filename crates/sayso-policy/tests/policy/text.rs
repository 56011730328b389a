//! The text forms: tuples, MCP tools and strict JSON.

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use sayso_policy::mcp::{self, Tool};
use sayso_policy::{Model, ObjectRef, SubjectRef, Tuple, TupleCondition, json};
use serde_json::json;

use crate::support::{load, object, subject, tuple};
use crate::worlds::{pick, seeds};

#[test]
fn any_id_survives_the_text_form() {
    const PIECES: [&str; 20] = [
        "a", ":", "#", "@", "*", "%", "/", " ", "\n", "\0", "é", "\u{a0}", "\u{2028}", "\u{feff}", "%2F",
        "%3a", "%25", "%C2", "2A", "+",
    ];
    let mut rng = StdRng::seed_from_u64(0);
    for turn in seeds(3000) {
        let [one, other] = [(); 2].map(|()| {
            let id: String = (0..rng.random_range(1..4)).map(|_| pick(&mut rng, &PIECES)).collect();
            ObjectRef::new("t", &id).unwrap()
        });
        assert_eq!(ObjectRef::requested(&one.to_string()).as_ref(), Ok(&one));
        let named = if turn % 2 == 0 { SubjectRef::Userset(other, "m".into()) } else { other.into() };
        let written = Tuple::new(one, "r", named).unwrap();
        assert_eq!(tuple(&written.to_string()), written);
        let condition = TupleCondition { name: "c".into(), context: object(json!({"x": 1})) };
        for written in [written.clone(), written.with_condition(Some(condition))] {
            assert_eq!(serde_json::from_value::<Tuple>(json!(written)).unwrap(), written);
        }
    }
}

#[test]
fn tuple_text_reads_one_way() {
    assert_eq!(subject("user:*"), SubjectRef::Wildcard("user".into()));
    for (text, id) in [
        ("user:%2A", "*"),
        ("user:a@b", "a@b"),
        ("user:a%40b", "a%40b"),
        ("user:a%3Ab", "a:b"),
        ("user:9%", "9%"),
    ] {
        assert_eq!(subject(text).object().unwrap().id(), id);
    }
    let long = format!("doc:{}#r@user:a", "x".repeat(2049));
    for bad in [
        "",
        "doc:1#r",
        "doc#r@user:a",
        "doc:#r@user:a",
        ":1#r@user:a",
        "doc:1#@user:a",
        "doc:1#r@user",
        "doc:*#r@user:a",
        "doc:1#r@user:*#m",
        "doc:1#r@user:a#",
        "doc:1#r@user:a#m#n",
        "doc:1#r@user:a:b",
        "doc:1#r@user:a ",
        "doc:1#r@*:*",
        &long,
    ] {
        assert!(bad.parse::<Tuple>().is_err(), "{bad}");
    }
}

#[test]
fn tools_round_trip_and_refuse_ambiguous_names() {
    let tool = Tool::new("pay", "refund all").unwrap();
    assert_eq!((tool.server(), tool.name(), tool.id().parse().as_ref()), ("pay", "refund all", Ok(&tool)));
    let (who, evaluation) = (subject("agent:bot"), tool.evaluation("bot"));
    let grant = tuple(&tool.grant(who.clone()).to_string());
    assert_eq!(Tool::from_grant(&grant), Ok((tool.clone(), &who)));
    assert_eq!(Tool::from_evaluation(&evaluation), Ok((tool, "bot")));
    assert!(Tool::from_grant(&tuple("mcp_tool:a/b#parent@mcp_server:a")).is_err());
    assert!(Tool::from_evaluation(&json!({"subject": {"type": "user", "id": "bot"}})).is_err());
    for bad in ["", "a:b", "a#b", "*", "a/b"] {
        assert!(Tool::new(bad, "t").is_err() && Tool::new("s", bad).is_err(), "{bad}");
        assert!(mcp::grant_server(bad, who.clone()).is_err(), "{bad}");
    }
    for bad in [
        "mcp_tool:s/*#invoke@agent:a",
        "mcp_server:a/b#invoke@agent:a",
        "mcp_tool:s/t#parent@group:g",
        "permission:a..b#grantee@agent:a",
        "group:g#member@group:g#member",
    ] {
        assert!(Model::default().check_tuple(&tuple(bad)).is_err(), "{bad}");
    }
}

#[test]
fn a_tool_inherits_from_its_server_unless_a_model_says_otherwise() {
    let own_tools = "model: \"model\\n schema 1.1\\ntype mcp_tool\\n relations\\n  define invoke: [agent]\"";
    for (model, inherits) in
        [("", true), ("model: \"model\\n schema 1.1\\ntype doc\"", true), (own_tools, false)]
    {
        let snapshot = load(&format!(
            "{model}\nagents: [{{id: bot}}]\ntuples: [mcp_server:pay#invoke@agent:bot, mcp_tool:pay/named#invoke@agent:x]"
        ));
        for (id, of_pay) in
            [("pay/refund", true), ("pay/named", true), ("payx/refund", false), ("x/pay", false)]
        {
            let tool: Tool = id.parse().unwrap();
            assert_eq!(snapshot.decide(&tool.request("bot")).is_allow(), inherits && of_pay, "{model} {id}");
        }
    }
}

#[test]
fn json_that_reads_two_ways_is_refused() {
    let nested = |depth| format!("{}{}", "[".repeat(depth), "]".repeat(depth));
    let long = "123456789012345678901234567890";
    for good in [
        "9007199254740991",
        "-9007199254740991",
        "1e30",
        "1.5E+300",
        r#""\ud83d\udca5""#,
        r#"[{"a":1},{"a":1}]"#,
        &nested(64),
        &format!("0.{long}"),
        &format!("{long}.5"),
        &format!("{long}e-20"),
        &format!(r#"["\"{long}", "\\", "{long}"]"#),
    ] {
        let value = json::parse(good.as_bytes()).unwrap_or_else(|error| panic!("{good}: {error}"));
        assert!(json::check(&value).is_ok());
    }
    for bad in [
        r#"{"a":1,"a":1}"#,
        r#"[{"b":{"a":1,"\u0061":2}}]"#,
        r#""\ud800""#,
        r#""\udc00x""#,
        r#"{"\ud800":1}"#,
        "1e999",
        "NaN",
        "1 2",
        "",
        "[1,]",
        &nested(65),
        &nested(100_000),
    ] {
        assert!(json::parse(bad.as_bytes()).is_err(), "{bad:.80}");
    }
    assert!(json::parse(b"\"\xff\"").is_err());
    for integer in
        ["9007199254740992", "9223372036854775809", "18446744073709551615", "18446744073709551616", long]
    {
        for (sign, padding) in
            ["", "-"].into_iter().flat_map(|sign| (0..20).map(move |n| (sign, " ".repeat(n))))
        {
            for around in ["$", "[true,$]", "[1.5,$,1e3]", r#"{"\\":$}"#, r#"["\"",false,$ ]"#] {
                let text = around.replace('$', &format!("{padding}{sign}{integer}"));
                assert!(json::parse(text.as_bytes()).unwrap_err().to_string().contains("2^53"), "{text}");
            }
        }
    }
    assert!(
        json::check(&json!([1_u64 << 53])).is_err()
            && json::check_members(&object(json!({"a": i64::MIN}))).is_err()
    );
}
