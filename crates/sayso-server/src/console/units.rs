//! Times, counts and states, as pages show them.

use jiff::Timestamp;
use maud::{Markup, html};
use sayso::policy::Outcome;
use sayso::{Kind, Millis, Money, Status, grouped, in_units};

/// In UTC. The script puts it in the reader's own zone.
pub(super) fn time(at: Millis) -> Markup {
    let at = Timestamp::from_millisecond(at).unwrap_or_default();
    html! { time datetime=(at.to_string()) data-local { (at.strftime("%b %-d, %H:%M:%S UTC").to_string()) } }
}

/// In its largest unit, and the next if that is not zero.
pub(super) fn span(millis: Millis) -> String {
    let seconds = millis.max(0) / 1000;
    let (large, small) = match seconds {
        ..60 => return format!("{seconds} s"),
        60..3600 => ((seconds / 60, "min"), (seconds % 60, "s")),
        3600..172_800 => ((seconds / 3600, "h"), (seconds / 60 % 60, "min")),
        _ => ((seconds / 86_400, "days"), (seconds / 3600 % 24, "h")),
    };
    if small.0 == 0 {
        format!("{} {}", large.0, large.1)
    } else {
        format!("{} {} {} {}", large.0, large.1, small.0, small.1)
    }
}

pub(super) fn number(count: i64) -> String {
    grouped(count.unsigned_abs())
}

/// Money in this currency, or with none a number of calls.
pub(super) fn amount(count: u64, currency: Option<&str>) -> String {
    match currency {
        Some(currency) => in_units(&Money::new(count, currency)),
        None if count == 1 => "1 call".into(),
        None => format!("{} calls", grouped(count)),
    }
}

/// `tone` is `good`, `wait`, `bad` or `plain`.
pub(super) fn pill(tone: &str, word: &str) -> Markup {
    html! { span class={ "pill " (tone) } { (word) } }
}

pub(super) fn status(status: Status, kind: Kind) -> Markup {
    match status {
        Status::Pending => pill("wait", "Waiting"),
        Status::Denied => pill("bad", "Denied"),
        Status::Rejected => pill("bad", "Rejected"),
        Status::Failed => pill("bad", "Failed"),
        Status::Expired => pill("plain", "Expired"),
        Status::Unknown => pill("wait", "Outcome unknown"),
        Status::Ready if kind == Kind::Action => pill("good", "Ready"),
        Status::Running if kind == Kind::Action => pill("good", "Running"),
        Status::Succeeded if kind == Kind::Action => pill("good", "Succeeded"),
        Status::Ready | Status::Running | Status::Succeeded => pill("good", "Granted"),
    }
}

pub(super) fn outcome(outcome: Outcome) -> Markup {
    match outcome {
        Outcome::Allow => pill("good", "Allow"),
        Outcome::Ask => pill("wait", "Ask a person"),
        Outcome::Deny => pill("bad", "Deny"),
    }
}

pub(super) fn kind(kind: Kind) -> &'static str {
    match kind {
        Kind::Jit => "Just-in-time token",
        Kind::Push => "Consent",
        Kind::AccessRequest => "Access request",
        _ => "Action",
    }
}

/// A bar of what is used and what would be added, out of `cap`.
pub(super) fn gauge(used: u64, adds: u64, cap: u64) -> Markup {
    let share = |part: u64| (part as f64 * 100.0 / cap.max(1) as f64).min(100.0);
    html! {
        svg.gauge viewBox="0 0 100 1" preserveAspectRatio="none" aria-hidden="true" {
            rect.used width=(format!("{:.1}", share(used))) height="1" {}
            rect.asked x=(format!("{:.1}", share(used))) width=(format!("{:.1}", share(adds))) height="1" {}
        }
    }
}
