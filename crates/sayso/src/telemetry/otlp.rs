//! Events as OpenTelemetry log records, sent over OTLP/HTTP.
//!
//! The SDK's batch processor drops records when its queue is full or an export fails. Here a full
//! queue holds the sink back, which loses nothing: the entries wait in the audit log.

use std::collections::BTreeSet;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use async_trait::async_trait;
use opentelemetry::InstrumentationScope;
use opentelemetry::logs::{AnyValue, LogRecord, Logger, LoggerProvider, Severity};
use opentelemetry_otlp::{LogExporter, WithExportConfig, WithHttpConfig};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::logs::{LogBatch, LogExporter as _, SdkLogRecord, SdkLogger, SdkLoggerProvider};
use sayso_policy::Organization;
use tokio::sync::{mpsc, oneshot};

use super::{Attribute, Event};
use crate::{AuditEntry, BoxError, Error, EventSink, Result};

const BATCH: usize = 512;
/// How long an event waits for others to share its request.
const LINGER: Duration = Duration::from_millis(200);
/// The standard's default.
const PATIENCE: Duration = Duration::from_secs(10);
const FIRST_RETRY: Duration = Duration::from_millis(500);
const LONGEST_RETRY: Duration = Duration::from_secs(30);

/// An [`EventSink`] that exports each entry's [`Event`] to an OpenTelemetry collector, in order.
///
/// A batch is sent until the collector takes it, in parts if it is too large, unless it is refused as bad.
/// It reads the standard `OTEL_EXPORTER_OTLP_*` variables, and `OTEL_SERVICE_NAME` and
/// `OTEL_RESOURCE_ATTRIBUTES`. Clones share one queue.
#[derive(Clone, Debug)]
pub struct Otlp {
    queue: mpsc::Sender<Message>,
}

enum Message {
    Event(Event),
    Flush(oneshot::Sender<()>),
}

impl Otlp {
    /// Exports to where the environment says, or gives `None` if it names no endpoint or turns
    /// exporting off. It needs a Tokio runtime.
    pub fn from_env() -> Result<Option<Self>> {
        let is = |name, value: &str| variable(name).is_some_and(|set| set.eq_ignore_ascii_case(value));
        if setting("ENDPOINT").is_none()
            || is("OTEL_SDK_DISABLED", "true")
            || is("OTEL_LOGS_EXPORTER", "none")
        {
            return Ok(None);
        }
        Self::start(None).map(Some)
    }

    /// Exports to this URL, such as `http://localhost:4318/v1/logs`. It needs a Tokio runtime.
    pub fn new(url: &str) -> Result<Self> {
        Self::start(Some(url))
    }

    /// Waits until the collector has every event that this sink has taken, or for `patience`.
    /// Gives whether it has them.
    pub async fn flush(&self, patience: Duration) -> bool {
        let (done, flushed) = oneshot::channel();
        let flush = async { self.queue.send(Message::Flush(done)).await.is_ok() && flushed.await.is_ok() };
        tokio::time::timeout(patience, flush).await.unwrap_or(false)
    }

    fn start(url: Option<&str>) -> Result<Self> {
        let build = || -> Result<_, BoxError> {
            let endpoint = url.map(Into::into).or_else(|| setting("ENDPOINT")).unwrap_or_default();
            let patience =
                setting("TIMEOUT").and_then(|millis| millis.parse().ok()).map(Duration::from_millis);
            let http = crate::remote::http::client(&endpoint.parse()?).timeout(patience.unwrap_or(PATIENCE));
            let builder = LogExporter::builder().with_http().with_http_client(http.build()?);
            Ok(url.into_iter().fold(builder, WithExportConfig::with_endpoint).build()?)
        };
        let unusable = |error| Error::invalid(format!("the OTLP settings cannot be used: {error}"));
        let mut exporter = build().map_err(unusable)?;
        exporter.set_resource(&resource());
        let (queue, messages) = mpsc::channel(4 * BATCH);
        tokio::spawn(run(exporter, messages));
        Ok(Self { queue })
    }
}

#[async_trait]
impl EventSink for Otlp {
    async fn deliver(&self, organization: &Organization, entry: &AuditEntry) -> Result<(), BoxError> {
        let sent = self.queue.send(Message::Event(Event::new(organization, entry))).await;
        sent.map_err(|_| "the OTLP exporter has stopped".into())
    }
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

fn setting(name: &str) -> Option<String> {
    variable(&format!("OTEL_EXPORTER_OTLP_LOGS_{name}")).or(variable(&format!("OTEL_EXPORTER_OTLP_{name}")))
}

fn resource() -> Resource {
    let detected = Resource::builder().build();
    let name = detected.get(&"service.name".into());
    match name.is_some_and(|name| !name.as_str().starts_with("unknown_service")) {
        true => detected,
        false => Resource::builder().with_service_name("sayso").build(),
    }
}

async fn run(exporter: LogExporter, mut queue: mpsc::Receiver<Message>) {
    let scope = InstrumentationScope::builder("sayso").with_version(env!("CARGO_PKG_VERSION")).build();
    // Only a logger can make a record. This one has no processor, and emits nothing itself.
    let logger = SdkLoggerProvider::builder().build().logger("sayso");
    let mut messages = Vec::new();
    while queue.recv_many(&mut messages, BATCH).await > 0 {
        let is_full = messages.len() == BATCH;
        let (mut records, mut flushes) = (Vec::new(), Vec::new());
        for message in messages.drain(..) {
            match message {
                Message::Event(event) => records.push(record(&logger, event)),
                Message::Flush(done) => flushes.push(done),
            }
        }
        let batch: Vec<_> = records.iter().map(|record| (record, &scope)).collect();
        let (mut parts, mut pause) = (vec![batch.as_slice()], FIRST_RETRY);
        while let Some(part) = parts.pop().filter(|part| !part.is_empty()) {
            let Err(error) = exporter.export(LogBatch::new(part)).await else { continue };
            // The exporter tells the status only in words. OTLP forbids sending the same again after these two.
            let is = |status: &str| error.to_string().ends_with(&format!("code: {status}"));
            match part.split_at(part.len() / 2) {
                _ if queue.is_closed() => return,
                (first @ [_, ..], second) if is("413") => parts.extend([second, first]),
                _ if is("400") || is("413") => {
                    tracing::warn!(%error, count = part.len(), "events were refused, and are only in the audit log");
                }
                _ => {
                    tracing::warn!(%error, "events could not be exported yet");
                    tokio::time::sleep(pause).await;
                    pause = LONGEST_RETRY.min(pause * 2);
                    parts.push(part);
                }
            }
        }
        flushes.into_iter().for_each(|done| _ = done.send(()));
        if !is_full {
            tokio::time::sleep(LINGER).await;
        }
    }
}

fn record(logger: &SdkLogger, event: Event) -> SdkLogRecord {
    let mut record = logger.create_log_record();
    record.set_event_name(interned(&event.name));
    record.set_timestamp(UNIX_EPOCH + Duration::from_millis(event.timestamp.try_into().unwrap_or(0)));
    record.set_observed_timestamp(SystemTime::now());
    record.set_severity_number(Severity::Info);
    // For backends that show only a record's body.
    record.set_body(event.name.into());
    record.add_attributes(event.attributes.into_iter().map(|(name, value)| match value {
        Attribute::Text(text) => (name, AnyValue::from(text)),
        Attribute::Integer(number) => (name, number.into()),
        Attribute::Boolean(yes) => (name, yes.into()),
    }));
    record
}

/// The SDK takes only a static name. The names are the few that sayso's own code writes to the log.
fn interned(name: &str) -> &'static str {
    static NAMES: Mutex<BTreeSet<&str>> = Mutex::new(BTreeSet::new());
    let mut names = NAMES.lock().unwrap_or_else(PoisonError::into_inner);
    let name = names.get(name).copied().unwrap_or_else(|| name.to_owned().leak());
    names.insert(name);
    name
}
