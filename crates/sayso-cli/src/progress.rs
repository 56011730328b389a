//! Progress of long work. It is drawn on standard error, only in a terminal, and wiped when dropped.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

const REDRAW: Duration = Duration::from_millis(100);

/// For work that cannot be counted from here, as when the server does it.
pub(crate) fn spinner(doing: &'static str) -> ProgressBar {
    start(ProgressBar::no_length(), doing, "{spinner} {msg} {elapsed}")
}

/// For bytes that go by, of which there may be any number.
pub(crate) fn bytes(doing: &'static str) -> ProgressBar {
    start(ProgressBar::no_length(), doing, "{spinner} {msg} {bytes}, {bytes_per_sec}")
}

pub(crate) fn bytes_out_of(doing: &'static str, total: u64) -> ProgressBar {
    start(ProgressBar::new(total), doing, "{msg} {wide_bar} {bytes} of {total_bytes}, {eta} left")
}

/// Shows a spinner until the work ends.
pub(crate) async fn during<T>(doing: &'static str, work: impl Future<Output = T>) -> T {
    let _shown = spinner(doing);
    work.await
}

fn start(bar: ProgressBar, doing: &'static str, template: &str) -> ProgressBar {
    let style = ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_spinner());
    let bar = bar.with_style(style).with_message(doing).with_finish(ProgressFinish::AndClear);
    bar.tick();
    if !bar.is_hidden() {
        bar.enable_steady_tick(REDRAW);
    }
    bar
}
