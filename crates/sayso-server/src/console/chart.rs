//! Allowed, asked and denied over time, from the hourly counts.

use jiff::Timestamp;
use maud::{Markup, html};
use sayso::{Counted, Counts, HOUR, Millis};

use super::trouble::Trouble;
use super::units::number;
use super::visit::Visit;

/// The name of each range, how many bars it has, the span of one, and how many a label is for.
const RANGES: [(&str, i64, Millis, usize); 3] =
    [("24h", 24, HOUR, 6), ("7d", 28, 6 * HOUR, 4), ("30d", 30, DAY, 6)];
const DAY: Millis = 24 * HOUR;

/// The least of 2, 4, 6, 8, 10, 20 and so on that is no less, so that its half is a round number too.
fn ceiling(most: i64) -> i64 {
    let steps = (0..18).flat_map(|power| [2, 4, 6, 8, 10].map(|step| step * 10i64.pow(power)));
    steps.into_iter().find(|&step| step >= most).unwrap_or(most)
}

fn parts(counts: &Counts) -> [(&'static str, &'static str, i64); 3] {
    [
        ("allowed", "Allowed", counts.allowed),
        ("asked", "Asked", counts.asked),
        ("denied", "Denied", counts.denied),
    ]
}

pub(super) async fn chart(
    visit: &Visit,
    title: &str,
    what: Counted<'_>,
    range: &str,
) -> Result<Markup, Trouble> {
    let (range, count, width, labelled) =
        RANGES.into_iter().find(|(name, ..)| *name == range).unwrap_or(RANGES[0]);
    let unit = if width == HOUR { HOUR } else { DAY };
    let start = visit.now - visit.now.rem_euclid(unit) + unit - count * width;
    let hours = visit.caller.counts(&[what], start).await?.pop().unwrap_or_default();
    let bar = |from| (from, hours.range(from..from + width).map(|(_, counts)| *counts).sum::<Counts>());
    let bars: Vec<_> = (0..count).map(|at| bar(start + at * width)).collect();
    let total: Counts = bars.iter().map(|(_, counts)| *counts).sum();
    let top = ceiling(bars.iter().map(|(_, counts)| counts.decisions()).max().unwrap_or_default());
    let when = |at, format| Timestamp::from_millisecond(at).unwrap_or_default().strftime(format).to_string();
    let told = |counts: &Counts| {
        parts(counts).map(|(word, _, count)| format!("{} {word}", number(count))).join(", ")
    };
    let (path, query) = visit.here.split_once('?').unwrap_or((&visit.here, ""));
    let kept: String = query
        .split('&')
        .filter(|pair| !pair.is_empty() && !pair.starts_with("range="))
        .map(|pair| format!("&{pair}"))
        .collect();
    Ok(html! {
        section.panel.chart {
            header {
                div {
                    h2 { (title) }
                    nav.ranges aria-label="Period of the chart" {
                        @for (name, ..) in RANGES { a href={ (path) "?range=" (name) (kept) } aria-current=[(name == range).then_some("true")] { (name) } }
                        span { "UTC" }
                    }
                }
                dl.totals { @for (class, label, count) in parts(&total) { div class=(class) { dt { (label) } dd { (number(count)) } } } }
            }
            div.plot hidden[total.decisions() == 0] {
                div.scale aria-hidden="true" { span { (number(top)) } span { (number(top / 2)) } span { "0" } }
                svg viewBox={ "0 0 " (count * 10) " 100" } preserveAspectRatio="none" role="img" aria-label=(told(&total)) {
                    @for (at, (from, counts)) in bars.iter().enumerate() {
                        g { title { (when(*from, "%b %-d, %H:%M UTC")) ": " (told(counts)) } (stack(at, counts, top)) }
                    }
                }
                div.axis aria-hidden="true" {
                    @for (from, _) in bars.iter().step_by(labelled) {
                        span { (when(*from, if width == HOUR { "%H:%M" } else { "%b %-d" })) }
                    }
                }
            }
        }
    })
}

fn stack(at: usize, counts: &Counts, top: i64) -> Markup {
    let mut y = 100.0;
    // A single deny among thousands must still show.
    let placed = parts(counts).into_iter().filter(|(.., count)| *count > 0).map(|(class, _, count)| {
        let height = (count as f64 * 100.0 / top as f64).max(1.0);
        y -= height;
        (class, y, height)
    });
    html! { @for (class, y, height) in placed { rect class=(class) x=(at * 10 + 1) width="8" y=(format!("{y:.2}")) height=(format!("{height:.2}")) {} } }
}
