//! Timing of work that runs on one thread, in process.

use std::hint::black_box;
use std::time::{Duration, Instant};

/// Microseconds for each case, to three decimals: the median of three rounds. A round goes through
/// all the cases at least once.
pub(crate) fn micros_each<C, T>(cases: &[C], round: Duration, mut work: impl FnMut(&C) -> T) -> f64 {
    let mut rounds = [(); 3].map(|()| {
        let (started, mut done) = (Instant::now(), 0);
        loop {
            cases.iter().for_each(|case| _ = black_box(work(black_box(case))));
            done += cases.len();
            if started.elapsed() >= round {
                break started.elapsed().as_secs_f64() * 1e9 / done as f64;
            }
        }
    });
    rounds.sort_by(f64::total_cmp);
    rounds[1].round() / 1e3
}
