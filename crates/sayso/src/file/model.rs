//! The model that a policy file holds or names.

use sayso_policy::model::language::{self, Source};
use sayso_policy::model::syntax::Syntax;
use sayso_policy::{Model, Problem};
use serde::Deserialize;

use super::text::extension;
use super::{Loader, Text, no_value, yaml};

/// An `fga.mod`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Manifest {
    schema: String,
    contents: Vec<String>,
}

impl Loader {
    /// `None` if there is no model, or if it has problems.
    pub(super) fn model(&mut self, policy: &Text, inline: Option<&str>, file: Option<&str>) -> Option<Model> {
        let (first_problem, first_warning) = (self.problems.len(), self.warnings.len());
        let key = inline.map(|_| "model").or(file.map(|_| "model_file"))?;
        let [inline, file] = [inline, file].map(|text| text.filter(|text| !text.trim().is_empty()));
        let syntax = match (inline, file) {
            (Some(text), _) => parse(Source { file: &policy.name, text }),
            (None, Some(file)) => {
                let file = self.read(policy, file, &["model_file"])?;
                if extension(&file.path) == "mod" { self.modules(&file)? } else { parse(file.source()) }
            }
            // Taken for no model, it would drop every `but not`.
            (None, None) => Err(vec![no_value(key)]),
        };
        let model = syntax.and_then(|syntax| {
            let model = Model::new(&syntax)?;
            self.warnings.extend(language::warnings(&syntax));
            Ok(model)
        });
        let model = model.map_err(|problems| self.problems.extend(problems)).ok();
        if let Some(text) = inline {
            let new = self
                .problems
                .iter_mut()
                .skip(first_problem)
                .chain(self.warnings.iter_mut().skip(first_warning));
            move_into(policy, text, new);
            let ignored =
                || Problem::new("`model_file` is ignored, because `model` is given").within("model_file");
            self.warnings.extend(file.map(|_| ignored()));
        }
        model
    }

    fn modules(&mut self, manifest: &Text) -> Option<Result<Syntax, Vec<Problem>>> {
        let Manifest { schema, contents } =
            yaml::parse(manifest).map_err(|problem| self.problems.push(problem)).ok()?;
        if schema != "1.2" {
            let mut problem =
                [Problem::new(format!("an `fga.mod` has `schema: '1.2'`, not `{schema}`")).within("schema")];
            yaml::place(manifest, &mut problem);
            return Some(Err(problem.into()));
        }
        let read = |(at, name): (usize, &String)| self.read(manifest, name, &["contents", &at.to_string()]);
        let files: Vec<_> = contents.iter().enumerate().map(read).collect();
        let files: Vec<_> = files.into_iter().collect::<Option<_>>()?;
        Some(language::parse_modules(&files.iter().map(|file| file.source()).collect::<Vec<_>>()))
    }
}

fn parse(source: Source<'_>) -> Result<Syntax, Vec<Problem>> {
    if source.text.trim_start().starts_with('{') {
        language::parse_json(source)
    } else {
        language::parse(source)
    }
}

impl Text {
    fn source(&self) -> Source<'_> {
        Source { file: &self.name, text: &self.text }
    }
}

/// Turns places in an inline model into places in the file around it. That works line by line for
/// a `|` block; for any other style of scalar, the key has to do.
fn move_into<'a>(policy: &Text, model: &str, problems: impl Iterator<Item = &'a mut Problem>) {
    let mut spans = problems.filter_map(|problem| problem.span.as_mut()).peekable();
    let Some(key) = spans.peek().and_then(|_| yaml::locate(policy, &[vec!["model".into()]]).pop()) else {
        return;
    };
    for span in spans {
        let inner = model.lines().nth(span.line.saturating_sub(1)).unwrap_or_default();
        let outer = policy.text.lines().nth(key.line + span.line - 1).unwrap_or_default();
        match outer.strip_suffix(inner) {
            Some(indent) => (span.line, span.column) = (key.line + span.line, indent.len() + span.column),
            None => *span = key.clone(),
        }
    }
}
