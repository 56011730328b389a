//! Reading a policy file, with the model and tuple files that it names.

mod model;
mod report;
mod testing;
mod tuples;
mod written;
mod yaml;

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use sayso_policy::{Document, Origin, Problem, Span, Tuple};

pub use self::report::{Diagnostic, LoadError};
pub use self::testing::{Case, Failure, TestReport};
use self::written::{Test, Written};
use crate::{Error, limits};

/// A policy file that has been read and checked.
#[derive(Debug)]
pub struct PolicyFile {
    /// What it declares, for [`Caller::apply`](crate::Caller::apply).
    pub document: Document,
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
        let text = loader.open(path.as_ref()).map_err(|problem| loader.problems.push(problem)).ok();
        loader.finish(text)
    }

    /// Reads a policy file from memory, as if it stood at `path`.
    pub fn parse(path: impl AsRef<Path>, text: &str) -> Result<Self, LoadError> {
        let mut loader = Loader::default();
        let text = loader.keep(path.as_ref(), text.into());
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

/// A file's name and content.
#[derive(Debug)]
struct Text {
    name: Arc<str>,
    path: PathBuf,
    text: String,
}

impl Text {
    fn extension(&self) -> String {
        self.path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
    }

    /// The whole of one line.
    fn line(&self, line: usize) -> Span {
        Span { file: self.name.clone(), line, column: 1, length: usize::MAX }
    }
}

/// Gathers the problems of all the files, so that one run reports them all.
#[derive(Default)]
struct Loader {
    files: Vec<Arc<Text>>,
    paths: Vec<PathBuf>,
    problems: Vec<Problem>,
    warnings: Vec<Problem>,
}

/// Where a tuple from a tuple file stands: its line, or else its place in the file's list.
struct Place {
    file: Arc<Text>,
    line: Option<usize>,
    index: usize,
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

    fn policy(&mut self, policy: &Text) -> Option<(Document, Vec<Test>)> {
        let written = yaml::parse::<Option<Written>>(policy).map_err(|problem| self.problems.push(problem));
        let mut written = written.ok()?.unwrap_or_default();
        self.problems.extend(written.org.take_if(|org| org.is_empty()).map(|_| no_value("org")));
        let model = self.model(policy, written.model.as_deref(), written.model_file.as_deref());
        // Against no model, or the wrong one, every tuple might be reported in vain.
        let model_is_sound = model.is_some() || written.model.is_none() && written.model_file.is_none();
        let places =
            self.tuple_files(policy, &[], &mut written.tuples, &written.tuple_file, &written.tuple_files);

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
        let text = model.as_ref().and_then(|model| model.text()).map(Into::into);
        let document = Document {
            org,
            model: text,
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
        self.report(problems, document.tuples.len(), &places);
        for (at, test) in tests.iter_mut().enumerate().filter(|_| model_is_sound) {
            let path = ["tests", &at.to_string()];
            let places =
                self.tuple_files(policy, &path, &mut test.tuples, &test.tuple_file, &test.tuple_files);
            let first = self.problems.len();
            self.report(test.problems(&model.clone().unwrap_or_default()), test.tuples.len(), &places);
            self.problems
                .iter_mut()
                .skip(first)
                .for_each(|problem| _ = problem.path.splice(..0, path.map(Into::into)));
        }
        Some((document, tests))
    }

    /// Adds the tuples of the files named at `path` to `tuples`, and gives the place of each.
    fn tuple_files(
        &mut self,
        policy: &Text,
        path: &[&str],
        tuples: &mut Vec<Tuple>,
        one: &Option<String>,
        many: &[String],
    ) -> Vec<Place> {
        let mut places = Vec::new();
        let many = many.iter().enumerate().map(|(at, name)| (name, "tuple_files", at.to_string()));
        for (name, key, at) in one.iter().map(|name| (name, "tuple_file", String::new())).chain(many) {
            if name.is_empty() {
                self.problems.push(path.iter().rfold(no_value(key), |problem, step| problem.within(*step)));
                continue;
            }
            let Some(file) = self.read(policy, name, &[path, &[key, &at]].concat()) else { continue };
            for (index, (tuple, line)) in tuples::read(&file, &mut self.problems).into_iter().enumerate() {
                tuples.push(tuple);
                places.push(Place { file: Arc::clone(&file), line, index });
            }
        }
        places
    }

    /// Takes in problems, and sends those about the last tuples of a list to the files they came from.
    fn report(&mut self, problems: Vec<Problem>, tuples: usize, places: &[Place]) {
        let (inline, mut in_lists) = (tuples - places.len(), Vec::new());
        for mut problem in problems {
            let at = match problem.path.as_slice() {
                [key, at] if key == "tuples" => {
                    at.parse::<usize>().ok().and_then(|at| at.checked_sub(inline))
                }
                _ => None,
            };
            match at.and_then(|at| places.get(at)) {
                None => self.problems.push(problem),
                Some(Place { file, line: Some(line), .. }) => {
                    self.problems.push(problem.at(file.line(*line)))
                }
                Some(Place { file, index, .. }) => {
                    problem.path = vec![index.to_string()];
                    in_lists.push((file, problem));
                }
            }
        }
        for same_file in in_lists.chunk_by(|a, b| Arc::ptr_eq(a.0, b.0)) {
            let mut problems: Vec<_> = same_file.iter().map(|(_, problem)| problem.clone()).collect();
            same_file.iter().take(1).for_each(|(file, _)| yaml::place(file, &mut problems));
            self.problems.extend(problems);
        }
    }

    /// Reads a file that `from` names at `path`.
    fn read(&mut self, from: &Text, name: &str, path: &[&str]) -> Option<Arc<Text>> {
        let file: PathBuf = from.path.parent().unwrap_or(Path::new("")).join(name).components().collect();
        let opened = self.open(file.strip_prefix(".").unwrap_or(&file));
        let failed = |problem: Problem| {
            let span = yaml::locate(from, &[path.iter().map(ToString::to_string).collect()]).pop();
            self.problems.push(problem.at(span.unwrap_or_default()));
        };
        opened.map_err(failed).ok()
    }

    fn open(&mut self, path: &Path) -> Result<Arc<Text>, Problem> {
        self.paths.push(path.into());
        let (mut text, name) = (String::new(), path.display());
        match File::open(path).and_then(|file| file.take(limits::FILE_BYTES + 1).read_to_string(&mut text)) {
            Ok(length) if length as u64 > limits::FILE_BYTES => {
                Err(Problem::new(format!("`{name}` is larger than {} bytes", limits::FILE_BYTES)))
            }
            Ok(_) => Ok(self.keep(path, text)),
            Err(error) if error.kind() == std::io::ErrorKind::InvalidData => {
                Err(Problem::new(format!("`{name}` is not UTF-8 text")).help("save it again as UTF-8"))
            }
            Err(error) => Err(Problem::new(format!("cannot read `{name}`: {error}"))),
        }
    }

    fn keep(&mut self, path: &Path, mut text: String) -> Arc<Text> {
        text.drain(..text.len() - sayso_policy::without_byte_order_mark(&text).len());
        // With a bare CR ending its lines, a file that starts with a comment would be all comment.
        if text.contains('\r') {
            text = text.replace("\r\n", "\n").replace('\r', "\n");
        }
        let file = Arc::new(Text { name: path.display().to_string().into(), path: path.into(), text });
        self.files.push(Arc::clone(&file));
        file
    }
}
