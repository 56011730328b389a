//! The model that a policy file holds or names.

use sayso::file::PolicyFile;
use serde_json::json;

use crate::support::{load, passed, places};

const MODEL: &str = "model
  schema 1.1
type user
type doc
  relations
    define owner: [user]
    define read: owner
";
const USE: &str = "
tuples: ['doc:1#owner@user:ann']
tests: [{check: [{user: 'user:ann', object: 'doc:1', assertions: {read: true}}]}]
";
const MANIFEST: &str = "schema: '1.2'\ncontents:\n  - core.fga\n  - more/read.fga\n";
const CORE: &str = "module core\ntype user\ntype doc\n  relations\n    define owner: [user]\n";
const MORE: &str = "module more\nextend type doc\n  relations\n    define read: owner\n";

fn inline(model: &str) -> String {
    format!("org: acme\nmodel: |\n{}", model.lines().map(|line| format!("    {line}\n")).collect::<String>())
}

fn with_modules(manifest: &str, more: &str) -> Result<PolicyFile, sayso::file::LoadError> {
    let policy = format!("model_file: m/fga.mod{USE}");
    load(&[("sayso.yaml", &policy), ("m/fga.mod", manifest), ("m/core.fga", CORE), ("m/more/read.fga", more)])
}

#[test]
fn a_model_may_be_inline_in_a_file_in_json_or_in_modules() {
    let json = json!({"schema_version": "1.1", "type_definitions": [{"type": "user"}, {
        "type": "doc",
        "relations": {"owner": {"this": {}}, "read": {"computedUserset": {"relation": "owner"}}},
        "metadata": {"relations": {"owner": {"directly_related_user_types": [{"type": "user"}]}}},
    }]});
    for file in [
        load(&[("sayso.yaml", &format!("{}{USE}", inline(MODEL)))]),
        load(&[("sayso.yaml", &format!("{}model_file:{USE}", inline(MODEL)))]),
        load(&[("sayso.yaml", &format!("model:\nmodel_file: m.fga{USE}")), ("m.fga", MODEL)]),
        load(&[("sayso.yaml", &format!("model_file: m.json{USE}")), ("m.json", &json.to_string())]),
        with_modules(MANIFEST, MORE),
    ] {
        let file = file.unwrap();
        assert!(file.warnings.is_empty());
        assert_eq!(passed(file), 1);
    }
}

#[test]
fn a_fault_in_an_inline_model_points_into_the_policy_file() {
    for ending in ["\n", "\r\n"] {
        let text =
            format!("{}{USE}", inline(&MODEL.replace("read: owner", "read: ownr"))).replace('\n', ending);
        let error = PolicyFile::parse("sayso.yaml", &text).unwrap_err();
        let [diagnostic] = &*error.diagnostics else { panic!("{error}") };
        let span = diagnostic.problem.span.as_ref().unwrap();
        assert_eq!((span.line, span.column, span.length), (9, 22, 4), "{error}");
        assert!(error.to_string().contains("did you mean `owner`?"), "{error}");
    }
    let quoted = format!("org: acme\nmodel: {:?}\n", MODEL.replace("read: owner", "read: ownr"));
    assert_eq!(places(&PolicyFile::parse("sayso.yaml", &quoted).unwrap_err()), ["sayso.yaml:2"]);
}

#[test]
fn a_fault_in_a_module_points_into_its_own_file() {
    for (manifest, more, place) in [
        (MANIFEST.into(), MORE.replace("read: owner", "read: ownr"), "read.fga:4"),
        (MANIFEST.replace("more/read", "lost"), MORE.into(), "fga.mod:4"),
        (MANIFEST.replace("1.2", "1.1"), MORE.into(), "fga.mod:1"),
    ] {
        assert_eq!(places(&with_modules(&manifest, &more).unwrap_err()), [place]);
    }
}

#[test]
fn tuples_and_approvers_must_fit_the_model() {
    let rest = "tuples:\n  - doc:1#read@user:ann\npolicies:\n  - name: a\n    effect: require_approval\n    approvers: doc:1#ownr\n";
    let error = PolicyFile::parse("sayso.yaml", &format!("{}{rest}", inline(MODEL))).unwrap_err();
    assert_eq!(places(&error), ["sayso.yaml:11", "sayso.yaml:15"], "{error}");
}

#[test]
fn a_model_file_beside_an_inline_model_is_warned_of() {
    let file = load(&[("sayso.yaml", &format!("{}model_file: lost.fga\n", inline(MODEL)))]).unwrap();
    assert!(file.warnings[0].to_string().contains("sayso.yaml:10:13: `model_file` is ignored"));
}
