//! Timing of work that runs on one thread, in process.

use std::hint::black_box;
use std::num::NonZeroUsize;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use clap::Args;
use sayso::policy::{Page, Paged, json};
use serde_json::json;

pub(crate) const PAGE: Page<'static> = Page { after: "", limit: 1000 };

/// Which of a benchmark's cases to run, and how large.
#[derive(Args)]
pub(crate) struct Cases {
    /// Only those whose names hold this text
    #[arg(default_value = "")]
    pub(crate) only: String,
    /// Multiplies their size
    #[arg(long, default_value = "1")]
    pub(crate) scale: NonZeroUsize,
}

/// Microseconds for each case, to three decimals: the median of three rounds. A round goes through
/// all the cases at least once.
pub(crate) fn micros_each<'a, C, T>(
    cases: &'a [C],
    round: Duration,
    mut work: impl FnMut(&'a C) -> T,
) -> f64 {
    let mut rounds = [(); 3].map(|()| {
        let (started, mut done) = (Instant::now(), 0);
        loop {
            cases.iter().for_each(|case| _ = black_box(work(black_box(case))));
            done += cases.len();
            if started.elapsed() >= round {
                break micros(started.elapsed(), done);
            }
        }
    });
    rounds.sort_by(f64::total_cmp);
    rounds[1]
}

fn micros(time: Duration, cases: usize) -> f64 {
    (time.as_secs_f64() * 1e9 / cases as f64).round() / 1e3
}

/// The times of several questions about one case, printed as one line.
pub(crate) struct Sheet {
    case: String,
    scale: usize,
    round: Duration,
    micros: json::Object,
}

impl Sheet {
    /// There are many sheets of many questions, so each gets a hundredth of `round`.
    pub(crate) fn new(case: String, scale: usize, round: Duration) -> Self {
        Self { case, scale, round: round / 100, micros: json::Object::new() }
    }

    pub(crate) fn time<T: PartialEq>(
        &mut self,
        name: &str,
        right: T,
        ask: impl Fn() -> Result<T>,
    ) -> Result<()> {
        self.time_each(name, &[right], |right| Ok(ask()? == *right))
    }

    /// `ask` says whether the answer was right. What takes longer than ten rounds is timed only once.
    pub(crate) fn time_each<'a, C>(
        &mut self,
        name: &str,
        cases: &'a [C],
        ask: impl Fn(&'a C) -> Result<bool>,
    ) -> Result<()> {
        let started = Instant::now();
        for (at, case) in cases.iter().enumerate() {
            ensure!(ask(case)?, "wrong answer to `{name}` number {at} of `{}`", self.case);
        }
        let once = started.elapsed();
        let time = if once > self.round * 10 {
            micros(once, cases.len())
        } else {
            micros_each(cases, self.round, ask)
        };
        self.micros.insert(name.into(), time.into());
        Ok(())
    }

    pub(crate) fn print(self) {
        println!("{}", json!({"case": self.case, "scale": self.scale, "us": self.micros}));
    }
}

/// How many items a listing has, read in pages of 1,000.
pub(crate) fn count_pages<T>(list: impl Fn(Page<'_>) -> Result<Paged<T>>) -> Result<usize> {
    let (mut count, mut next) = (0, Some(String::new()));
    while let Some(after) = next {
        let page = list(Page { after: &after, ..PAGE })?;
        (count, next) = (count + page.items.len(), page.next);
    }
    Ok(count)
}
