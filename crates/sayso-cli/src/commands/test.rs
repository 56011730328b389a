//! `sayso test`

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};
use sayso::file::{Case, Failure, PolicyFile, TestReport};
use sayso::{Clock, SystemClock};
use serde_json::json;

use crate::output::{Output, note, tree};

#[derive(clap::Args)]
#[command(after_help = "Example:\n  sayso test sayso.yaml --junit report.xml")]
pub(crate) struct Args {
    /// Policy files, or OpenFGA store files
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Also write a JUnit report, for CI
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
}

type Ran<'a> = (&'a Path, Result<TestReport>);

pub(crate) fn run(args: &Args, output: Output) -> Result<ExitCode> {
    let test = |path| Ok(PolicyFile::load(path)?.test(SystemClock.now())?);
    let files: Vec<Ran<'_>> = args.files.iter().map(|path| (path.as_path(), test(path))).collect();
    if let Some(path) = &args.junit {
        std::fs::write(path, junit(&files).to_string()?)
            .with_context(|| format!("cannot write `{}`", path.display()))?;
    }
    let reports = || files.iter().filter_map(|(path, report)| Some((path, report.as_ref().ok()?)));
    for (path, report) in reports() {
        report.warnings.iter().for_each(|warning| note(format!("warning: {warning}\n")));
        if report.cases.is_empty() {
            note(format!("warning: `{}` has no tests\n", path.display()));
        }
    }
    let unloadable: Vec<_> =
        files.iter().filter_map(|(_, report)| Some(format!("{:#}", report.as_ref().err()?))).collect();
    if !unloadable.is_empty() {
        bail!(unloadable.join("\n\n"));
    }

    let cases: Vec<&Case> = reports().flat_map(|(_, report)| &report.cases).collect();
    let failures: Vec<String> =
        cases.iter().filter_map(|case| Some(describe(case, case.failure.as_ref()?) + "\n")).collect();
    let (passed, failed) = (cases.len() - failures.len(), failures.len());
    let warnings: Vec<_> =
        reports().flat_map(|(_, report)| &report.warnings).map(|warning| &warning.problem).collect();
    let summary = json!({"passed": passed, "failed": failed, "cases": cases, "warnings": warnings});
    output.show(&summary, |_| format!("{}{passed} passed, {failed} failed", failures.concat()))?;
    Ok(ExitCode::from(u8::from(failed > 0)))
}

fn describe(case: &Case, Failure { expected, actual, explanations }: &Failure) -> String {
    let mut text = format!(
        "FAIL {}: {}: {}\n  expected: {expected}\n  actual:   {actual}\n",
        case.span, case.test, case.question
    );
    for explanation in explanations {
        tree(explanation).lines().for_each(|line| _ = writeln!(text, "  {line}"));
    }
    text
}

fn junit(files: &[Ran<'_>]) -> Report {
    let mut report = Report::new("sayso");
    for (path, ran) in files {
        let mut suite = TestSuite::new(path.display().to_string());
        let failed = |kind, message: String, description: String| {
            let mut status = TestCaseStatus::non_success(kind);
            status.set_message(message).set_description(description);
            status
        };
        if let Err(error) = ran {
            suite.add_test_case(TestCase::new(
                "load",
                failed(NonSuccessKind::Error, "cannot load".into(), format!("{error:#}")),
            ));
        }
        for case in ran.iter().flat_map(|ran| &ran.cases) {
            let status = case.failure.as_ref().map_or_else(TestCaseStatus::success, |failure| {
                let message = format!("expected {}, got {}", failure.expected, failure.actual);
                failed(NonSuccessKind::Failure, message, describe(case, failure))
            });
            let mut test = TestCase::new(case.question.as_str(), status);
            test.set_classname(case.test.as_str());
            suite.add_test_case(test);
        }
        report.add_test_suite(suite);
    }
    report
}
