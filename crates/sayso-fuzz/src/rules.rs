//! What policies are written in. A rule has one of three values, however it is put.

use std::path::{Component, Path, PathBuf};
use std::sync::LazyLock;

use sayso::policy::{Conditions, Decision, Denial, Document, Request, Snapshot, Subject, json};
use serde_json::{Value, json};
use url::Url;

/// One rule, loaded as an allow and as a deny.
struct Rule {
    allow: Snapshot,
    deny: Snapshot,
}

impl Rule {
    fn new(key: &str, rule: &Value) -> Option<Self> {
        let load = |policies: Value| {
            let document = json!({"agents": [{"id": "bot", "capabilities": ["a.b"]}], "policies": policies});
            serde_json::from_value::<Document>(document).ok()?.into_snapshot().ok()
        };
        let with = |effect| json!({"name": "rule", "effect": effect, key: rule});
        let allow = load(json!([with("allow")]))?;
        Some(Self { allow, deny: load(json!([with("deny"), {"name": "all", "effect": "allow"}])).unwrap() })
    }

    /// `None` when it is unknown. An allow counts only on true, and a deny unless false.
    fn on(&self, input: &Value) -> Option<bool> {
        let request = Request::new(Subject::Agent("bot"), "read", "doc", "1").input(input);
        let value = match self.deny.decide(&request) {
            Decision::Deny(Denial::Policy(applied)) => applied.unknown.is_none().then_some(true),
            Decision::Allow(_) => Some(false),
            other => panic!("{other:?}"),
        };
        assert_eq!(self.allow.decide(&request).is_allow(), value == Some(true));
        serde_json::to_string(&self.deny.explain(&request)).unwrap();
        value
    }
}

/// The input is the first line, and the rule is the rest.
fn input_and_rule(bytes: &[u8]) -> Option<(Value, &str)> {
    let (input, rule) = str::from_utf8(bytes).ok()?.split_once('\n')?;
    Some((json::parse(input.as_bytes()).ok()?, rule))
}

/// A tree means the same once it has been stored, and in the opposite order.
pub(crate) fn conditions(bytes: &[u8]) {
    let Some((input, text)) = input_and_rule(bytes) else { return };
    let Ok(mut tree) = serde_json::from_str::<Conditions>(text) else { return };
    assert_eq!(serde_json::from_str::<Conditions>(&json!(tree).to_string()).unwrap(), tree);
    let value = |tree: &Conditions| Rule::new("conditions", &json!(tree)).map(|rule| rule.on(&input));
    let as_written = value(&tree);
    reverse(&mut tree);
    assert_eq!(value(&tree), as_written);
}

fn reverse(tree: &mut Conditions) {
    if let Some(members) = &mut tree.conditions {
        members.reverse();
        members.iter_mut().for_each(reverse);
    }
}

/// An expression and its negation have opposite values, or are both unknown.
pub(crate) fn when(bytes: &[u8]) {
    let Some((input, source)) = input_and_rule(bytes) else { return };
    let Some(rule) = Rule::new("when", &json!(source)) else { return };
    let value = rule.on(&input);
    if let Some(negated) = Rule::new("when", &json!(format!("!({source}\n)"))) {
        assert_eq!(negated.on(&input), value.map(|value| !value));
    }
}

const FOLDER: &str = "/srv/notes";

/// What `path_within` admits is in the folder to a file system and to a reader of URLs, and a deny on
/// `mentions_path` misses none of what those would open there.
pub(crate) fn path(bytes: &[u8]) {
    static RULES: LazyLock<[Rule; 3]> = LazyLock::new(|| {
        [
            format!("path_within(input, '{FOLDER}')"),
            format!("mentions_path(input, '{FOLDER}')"),
            format!("path_within(normalize_path(input), '{FOLDER}')"),
        ]
        .map(|source| Rule::new("when", &json!(source)).unwrap())
    });
    let Ok(text) = str::from_utf8(bytes) else { return };
    let [within, mentioned, within_once_normal] = RULES.each_ref().map(|rule| rule.on(&json!(text)));
    let url = Url::parse(&format!("file://{text}")).ok().filter(|_| text.starts_with('/'));
    let opened = [Some(PathBuf::from(text)), url.and_then(|url| url.to_file_path().ok())];
    for inside in opened.iter().flatten().map(|path| resolved(path).starts_with(FOLDER)) {
        assert!(inside || within != Some(true), "{text:?} leaves the folder");
        assert!(!inside || mentioned == Some(true), "{text:?} reaches the folder unseen");
    }
    assert!(within_once_normal != Some(true) || within == Some(true), "{text:?}");
}

fn resolved(path: &Path) -> PathBuf {
    path.components().fold(PathBuf::new(), |mut so_far, step| {
        match step {
            Component::ParentDir => _ = so_far.pop(),
            other => so_far.push(other),
        }
        so_far
    })
}
