//! The console's benchmark, on a short history.
#![cfg(test)]

use std::process::Command;

#[test]
fn the_benchmark_times_every_page_of_the_console() {
    let run = Command::new(env!("CARGO_BIN_EXE_sayso-bench"))
        .args(["console", "--actions", "100"])
        .output()
        .unwrap();
    assert!(run.status.success(), "{}", String::from_utf8_lossy(&run.stderr));
    let lines = String::from_utf8(run.stdout).unwrap();
    let timed = |line: &&str| line.parse::<serde_json::Value>().unwrap()["ms"].is_number();
    assert_eq!(lines.lines().filter(timed).count(), 21);
}
