//! The example of embedding the library.

use sayso::file::PolicyFile;

use crate::support::START;

#[path = "../../../../examples/embedded-rust/main.rs"]
mod example;

#[test]
fn its_policy_passes_its_own_tests() {
    let report = PolicyFile::load(example::POLICY).unwrap().test(START).unwrap();
    assert_eq!(report.cases.iter().map(|case| case.failure.is_none()).collect::<Vec<_>>(), [true, true]);
}

#[test]
fn it_pays_once() {
    example::main().unwrap();
}
