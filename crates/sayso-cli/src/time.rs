//! Times and durations, as people type and read them.

use jiff::{SignedDuration, Span, SpanRelativeTo, Timestamp};
use sayso::{Clock, Millis, SystemClock};

/// For clap: a positive duration such as `15m`, `24h` or `30d`.
pub(crate) fn duration(text: &str) -> Result<SignedDuration, String> {
    let duration =
        text.parse::<Span>().and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()));
    duration
        .ok()
        .filter(SignedDuration::is_positive)
        .ok_or_else(|| "expected a duration such as 90s, 15m, 24h or 30d".into())
}

pub(crate) fn from_now(duration: SignedDuration) -> Millis {
    SystemClock.now().saturating_add(duration.as_millis().try_into().unwrap_or(Millis::MAX))
}

pub(crate) fn show(time: Millis) -> String {
    Timestamp::from_millisecond(time).map_or_else(|_| time.to_string(), |time| format!("{time:.0}"))
}
