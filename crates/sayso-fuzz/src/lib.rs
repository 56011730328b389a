//! Fuzz targets. Each takes any bytes, and panics if a property of its parser does not hold.
//!
//! `scripts/fuzz` runs them under libFuzzer. An ordinary test replays `seeds/`, where findings go too.

#![expect(
    clippy::unwrap_used,
    clippy::indexing_slicing,
    clippy::panic,
    reason = "a target reports by panicking"
)]

mod framing;
mod handoff;
mod rules;
mod text;

// The gateway keeps its parsers private, so their source is compiled here as well.
#[expect(dead_code, reason = "only the parser is used")]
#[path = "../../sayso-gateway/src/upstream/events.rs"]
mod events;
#[path = "../../sayso-gateway/src/json.rs"]
mod json;
#[path = "../../sayso-gateway/src/lines.rs"]
mod lines;
#[expect(dead_code, reason = "only the parser is used")]
#[path = "../../sayso-gateway/src/message.rs"]
mod message;

pub use sayso::limits::gateway as limits;

/// Checks one input.
pub type Target = fn(&[u8]);

/// Every target, by the name of its folder in `seeds/`.
pub const TARGETS: [(&str, Target); 9] = [
    ("conditions", rules::conditions),
    ("events", framing::events),
    ("handoff", handoff::envelope),
    ("lines", framing::lines),
    ("model", text::model),
    ("path", rules::path),
    ("rpc", framing::rpc),
    ("tuple", text::tuple),
    ("when", rules::when),
];

thread_local! {
    static RUNTIME: tokio::runtime::Runtime =
        tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
}

fn block_on<T>(work: impl Future<Output = T>) -> T {
    RUNTIME.with(|runtime| runtime.block_on(work))
}
