//! Helpers that need no store.

use std::fmt::Debug;
use std::path::PathBuf;

use sayso::file::{LoadError, PolicyFile};
use sayso::policy::Document;
use sayso::{Code, Millis, TupleChanges};

/// A Friday, at 08:00 UTC.
pub(crate) const START: Millis = 1_800_000_000_000;
pub(crate) const MINUTE: Millis = 60_000;
pub(crate) const DAY: Millis = 24 * 60 * MINUTE;

/// The code of an operation that must have been refused.
#[track_caller]
pub(crate) fn code<T: Debug>(result: sayso::Result<T>) -> Code {
    result.unwrap_err().code()
}

#[track_caller]
pub(crate) fn parse(text: &str) -> PolicyFile {
    PolicyFile::parse("sayso.yaml", text).unwrap_or_else(|error| panic!("{error}\n\nin:\n{text}"))
}

#[track_caller]
pub(crate) fn document(text: &str) -> Document {
    parse(text).document.unpack().unwrap()
}

pub(crate) fn changes(write: &[&str], delete: &[&str]) -> TupleChanges {
    let tuples = |all: &[&str]| all.iter().map(|text| text.parse().unwrap()).collect();
    TupleChanges { write: tuples(write), delete: tuples(delete) }
}

/// Writes the files to a folder of their own, and loads the first as a policy file.
pub(crate) fn load(files: &[(&str, &str)]) -> Result<PolicyFile, LoadError> {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in files {
        let path = folder.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }
    PolicyFile::load(folder.path().join(files[0].0))
}

/// Each problem's place, as `name:line`.
pub(crate) fn places(error: &LoadError) -> Vec<String> {
    let spans = error.diagnostics.iter().map(|diagnostic| diagnostic.problem.span.as_ref().unwrap());
    spans.map(|span| format!("{}:{}", span.file.rsplit(['/', '\\']).next().unwrap(), span.line)).collect()
}

/// Runs a file's tests, which must all pass, and gives how many there were.
#[track_caller]
pub(crate) fn passed(file: PolicyFile) -> usize {
    let report = file.test(START).unwrap();
    let failed: Vec<_> = report.cases.iter().filter(|case| case.failure.is_some()).collect();
    assert!(failed.is_empty(), "{failed:#?}");
    report.cases.len()
}

/// One section of what `@absolutejs/agency` gave, from the folder `SAYSO_VECTORS`.
pub(crate) fn agency_vectors(section: &str) -> serde_json::Value {
    let text = std::fs::read_to_string(folder_in("SAYSO_VECTORS").join("agency.json")).unwrap();
    serde_json::from_str::<serde_json::Value>(&text).unwrap()[section].take()
}

/// The folder that an environment variable names.
pub(crate) fn folder_in(variable: &str) -> PathBuf {
    std::env::var_os(variable).unwrap_or_else(|| panic!("set {variable}")).into()
}
