//! Models and tuples: what is printed reads back as the same thing.

use sayso::policy::model::language::{self, Source};
use sayso::policy::model::syntax::Syntax;
use sayso::policy::{Model, ObjectRef, Tuple};

/// A model as text or JSON, or modules with a form feed between them.
pub(crate) fn model(bytes: &[u8]) {
    let Ok(text) = str::from_utf8(bytes) else { return };
    let source = |text| Source { file: "m", text };
    let modules: Vec<_> = text.split('\u{c}').map(source).collect();
    let readings = [
        language::parse(source(text)),
        language::parse_json(source(text)),
        language::parse_modules(&modules),
    ];
    for reading in readings {
        match reading {
            Ok(syntax) => reads_back(&syntax),
            Err(problems) => assert!(!problems.first().unwrap().to_string().is_empty()),
        }
    }
}

fn reads_back(syntax: &Syntax) {
    let text = syntax.to_string();
    let again = language::parse(Source { file: "m", text: &text });
    let again = again.unwrap_or_else(|problems| panic!("{problems:?} in\n{text}"));
    assert_eq!(without_places(&again), without_places(syntax));
    assert_eq!(Model::new(&again).is_ok(), Model::new(syntax).is_ok());
}

fn without_places(syntax: &Syntax) -> String {
    let tree = format!("{syntax:?}");
    let mut parts = tree.split("span: Span {");
    let first = parts.next().into_iter();
    first.chain(parts.map(|part| part.split_once('}').map_or(part, |(_, rest)| rest))).collect()
}

/// A tuple's text, which is also tried as an id.
pub(crate) fn tuple(bytes: &[u8]) {
    let Ok(text) = str::from_utf8(bytes) else { return };
    let as_id = ObjectRef::new("t", text).and_then(|object| Tuple::new(object.clone(), "r", object));
    for tuple in [text.parse().ok(), serde_json::from_str(text).ok(), as_id.ok()].into_iter().flatten() {
        let printed = tuple.to_string();
        assert!(!printed.contains(|c: char| c.is_whitespace() || c.is_control()), "{printed:?}");
        assert_eq!(printed.parse(), Ok(tuple.clone().with_condition(None)));
        assert_eq!(ObjectRef::requested(&tuple.object().to_string()).as_ref(), Ok(tuple.object()));
        assert_eq!(serde_json::from_str::<Tuple>(&serde_json::to_string(&tuple).unwrap()).unwrap(), tuple);
    }
}
