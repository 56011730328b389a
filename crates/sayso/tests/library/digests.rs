//! The canonical form, against a plain implementation of RFC 8785.

use sayso::digest;
use serde_json::json;

#[test]
fn every_kind_of_key_and_value_is_written_as_the_standard_says() {
    let characters = ('\0'..='\u{a0}').chain(['\u{2028}', '\u{fb33}', '\u{ffff}', '\u{10000}', '\u{1f600}']);
    let texts: Vec<String> = characters.map(|c| format!("a{c}")).collect();
    let numbers = json!([
        0,
        -1,
        9_007_199_254_740_991_i64,
        1.0,
        -0.0,
        0.1,
        1e15,
        1e16,
        1e21,
        1e-6,
        1.5e-7,
        5e-324,
        true,
        null,
        [],
        {}
    ]);
    let keyed = texts.iter().flat_map(|a| texts.iter().map(move |b| json!([{a: b, b: [a]}])));
    for value in keyed.chain(numbers.as_array().unwrap().iter().map(|one| json!({"a": [one]}))) {
        assert_eq!(digest::canonical(&value).unwrap(), serde_json_canonicalizer::to_string(&value).unwrap());
    }
}
