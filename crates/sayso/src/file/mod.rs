//! Reading a policy file, with the model and tuple files that it names.

mod gather;
mod json;
mod model;
mod packed;
mod report;
mod slips;
mod testing;
mod text;
mod tuples;
mod written;
mod yaml;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use sayso_policy::{Document, Origin, Problem, Tuple};

use self::gather::Named;
pub use self::packed::PackedDocument;
pub use self::report::{Diagnostic, LoadError};
pub use self::testing::{Case, Failure, TestReport};
use self::text::{Reader, Text};
use self::written::{Test, Written};
use crate::Error;

/// A policy file that has been read and checked.
#[derive(Debug)]
pub struct PolicyFile {
    /// What it declares, for [`Caller::apply`](crate::Caller::apply).
    pub document: PackedDocument,
    /// What loads, but is probably not meant.
    pub warnings: Vec<Diagnostic>,
    /// Every file that was read.
    pub paths: Vec<PathBuf>,
    tests: Vec<Test>,
    text: Arc<Text>,
}

impl PolicyFile {
    /// Reads a YAML or JSON policy file. The files that it names are found relative to it.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, LoadError> {
        let mut loader = Loader::default();
        let text = loader.read_whole(path.as_ref()).map_err(|problem| loader.problems.push(problem)).ok();
        loader.finish(text)
    }

    /// Reads a policy file from memory, as if it stood at `path`.
    pub fn parse(path: impl AsRef<Path>, text: &str) -> Result<Self, LoadError> {
        let mut loader = Loader::default();
        let text = loader.keep(Text::new(path.as_ref(), text.into(), 0));
        loader.finish(Some(text))
    }

    /// Whether it holds nothing but comments and blank lines, as a failed save or export leaves it.
    /// A file that is meant to declare nothing holds `{}`.
    pub fn is_blank(&self) -> bool {
        self.text.text.lines().map(str::trim).all(|line| matches!(line, "" | "---") || line.starts_with('#'))
    }

    /// The JSON Schema of the format, for editors.
    pub fn schema() -> serde_json::Value {
        let settings = schemars::generate::SchemaSettings::draft07();
        settings.into_generator().into_root_schema_for::<Written>().to_value()
    }
}

/// A document as the text of a policy file.
pub fn to_yaml(document: &Document) -> Result<String, Error> {
    serde_saphyr::to_string(document)
        .map_err(|error| Error::unavailable("the policy could not be written as YAML", error.to_string()))
}

fn no_value(key: &str) -> Problem {
    Problem::new(format!("`{key}` has no value")).help("give it one, or remove it").within(key)
}

/// Gathers the problems of all the files, so that one run reports them all.
#[derive(Default)]
struct Loader {
    files: Vec<Arc<Text>>,
    paths: Vec<PathBuf>,
    problems: Vec<Problem>,
    warnings: Vec<Problem>,
}

impl Loader {
    fn finish(mut self, policy: Option<Arc<Text>>) -> Result<PolicyFile, LoadError> {
        let loaded = policy.and_then(|policy| {
            let loaded = self.policy(&policy);
            yaml::place(&policy, &mut self.problems);
            yaml::place(&policy, &mut self.warnings);
            Some((loaded?, policy))
        });
        let Self { files, paths, problems, warnings } = self;
        match loaded.filter(|_| problems.is_empty()) {
            Some(((document, tests), text)) => {
                Ok(PolicyFile { document, warnings: Diagnostic::all(warnings, &files), paths, tests, text })
            }
            None => Err(LoadError { diagnostics: Diagnostic::all(problems, &files), paths }),
        }
    }

    fn policy(&mut self, policy: &Text) -> Option<(PackedDocument, Vec<Test>)> {
        let written = json::policy(policy).map_or_else(|| yaml::parse(policy), |written| Ok(Some(written)));
        let mut written = written.map_err(|problem| self.problems.push(problem)).ok()?.unwrap_or_default();
        self.problems.extend(written.org.take_if(|org| org.is_empty()).map(|_| no_value("org")));
        let model = self.model(policy, written.model.as_deref(), written.model_file.as_deref());
        // Against no model, or the wrong one, every tuple might be reported in vain.
        let model_is_sound = model.is_some() || written.model.is_none() && written.model_file.is_none();
        let files = Named::all(&[], &written.tuple_file, &written.tuple_files);

        let Written {
            org,
            tuples,
            agents,
            users,
            roles,
            resources,
            policies,
            limits,
            notices,
            servers,
            issuers,
            settings,
            mut tests,
            ..
        } = written;
        let paths: Vec<_> = (0..policies.len()).map(|at| vec!["policies".into(), at.to_string()]).collect();
        let lines = policies
            .iter()
            .zip(yaml::locate(policy, &paths))
            .map(|(policy, at)| (policy.name.clone(), at.line));
        let origin = Some(Origin { file: policy.name.to_string(), lines: lines.collect() });
        let model = model.unwrap_or_default();
        let document = Document {
            org,
            model: model.text().map(Into::into),
            tuples,
            agents,
            users,
            roles,
            resources,
            policies,
            limits,
            notices,
            servers,
            issuers,
            settings,
            origin,
        };

        let mut problems = document.check().err().unwrap_or_default();
        problems.retain(|problem| model_is_sound || problem.path.first().is_none_or(|key| key != "tuples"));
        self.problems.extend(problems);
        let fits = |tuple: &Tuple| if model_is_sound { model.check_tuple(tuple) } else { Ok(()) };
        // A faulty document may not pack, and its tuple files are still to be checked.
        let document = if self.problems.is_empty() { document } else { Document::default() };
        let document = self.pack(policy, document, &files, fits).map_err(|error| self.problems.push(error));
        for (at, test) in tests.iter_mut().enumerate().filter(|_| model_is_sound) {
            let problems = test.problems(&model).into_iter();
            self.problems.extend(problems.map(|problem| problem.within(at).within("tests")));
            let files = Named::all(&["tests", &at.to_string()], &test.tuple_file, &test.tuple_files);
            self.each_tuple(policy, &files, |tuple| fits(&tuple).map(|()| test.tuples.push(tuple)));
        }
        Some((document.ok()?, tests))
    }

    /// Reads a file that `from` names at `path`.
    fn read(&mut self, from: &Text, name: &str, path: &[&str]) -> Option<Arc<Text>> {
        self.read_whole(&beside(from, name)).map_err(|problem| self.report_at(from, path, problem)).ok()
    }

    fn report_at(&mut self, file: &Text, path: &[impl ToString], problem: Problem) {
        let span = yaml::locate(file, &[path.iter().map(ToString::to_string).collect()]).pop();
        self.problems.push(problem.at(span.unwrap_or_default()));
    }

    fn read_whole(&mut self, path: &Path) -> Result<Arc<Text>, Problem> {
        let text = self.open(path)?.next(u64::MAX)?;
        Ok(self.keep(text))
    }

    fn open(&mut self, path: &Path) -> Result<Reader, Problem> {
        self.paths.push(path.into());
        Reader::open(path)
    }

    /// Keeps it, to quote its lines.
    fn keep(&mut self, text: Text) -> Arc<Text> {
        let text = Arc::new(text);
        self.files.push(Arc::clone(&text));
        text
    }
}

/// The path of a file that another names.
fn beside(from: &Text, name: &str) -> PathBuf {
    let file: PathBuf = from.path.parent().unwrap_or(Path::new("")).join(name).components().collect();
    file.strip_prefix(".").unwrap_or(&file).into()
}
