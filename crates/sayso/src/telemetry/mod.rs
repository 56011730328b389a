//! Audit entries as events with stable `agent.*` names and flat attributes.
//!
//! Any [`EventSink`](crate::EventSink) can make an [`Event`] of what it is given. With the cargo
//! feature `otlp`, the sink `Otlp` sends them to an OpenTelemetry collector.

mod event;
#[cfg(feature = "otlp")]
mod otlp;

pub use self::event::{Attribute, Event};
#[cfg(feature = "otlp")]
pub use self::otlp::Otlp;
