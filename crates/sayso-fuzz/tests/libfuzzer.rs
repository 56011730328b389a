//! The target that `SAYSO_FUZZ_TARGET` names, under libFuzzer. `scripts/fuzz` builds and runs it.

#![no_main]
#![expect(clippy::expect_used, reason = "it cannot start without a target")]

use std::sync::LazyLock;

use sayso_fuzz::{TARGETS, Target};

static TARGET: LazyLock<Target> = LazyLock::new(|| {
    let name = std::env::var("SAYSO_FUZZ_TARGET").unwrap_or_default();
    TARGETS.iter().find(|(known, _)| *known == name).expect("no such target").1
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| TARGET(bytes));
