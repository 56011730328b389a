//! Whole policy files: the project's examples, and OpenFGA's sample stores.

use std::path::{Path, PathBuf};

use sayso::file::PolicyFile;

use crate::support::{folder_in, passed};

fn project() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

fn files_ending(folder: &Path, ending: &str) -> Vec<PathBuf> {
    let found =
        folder.read_dir().unwrap().map(|entry| entry.unwrap().path()).flat_map(|path| match path.is_dir() {
            true => files_ending(&path, ending),
            false => Vec::from_iter(path.to_str().unwrap().ends_with(ending).then_some(path)),
        });
    found.collect()
}

fn assert_all_pass(files: &[PathBuf]) {
    assert!(!files.is_empty());
    for path in files {
        let file = PolicyFile::load(path).unwrap_or_else(|error| panic!("{error}"));
        assert!(passed(file) > 0, "{} has no tests", path.display());
    }
}

#[test]
fn every_example_passes_its_own_tests() {
    assert_all_pass(&files_ending(&project().join("examples"), "sayso.yaml"));
}

#[test]
#[ignore = "needs SAYSO_CORPORA"]
fn every_sample_store_passes_its_own_tests() {
    assert_all_pass(&files_ending(&folder_in("SAYSO_CORPORA").join("sample-stores"), ".fga.yaml"));
}

#[test]
fn the_published_schema_is_the_generated_one() {
    let published = std::fs::read_to_string(project().join("docs/policy.schema.json")).unwrap();
    let current = serde_json::from_str::<serde_json::Value>(&published).unwrap() == PolicyFile::schema();
    assert!(current, "run `sayso schema > docs/policy.schema.json`");
}
