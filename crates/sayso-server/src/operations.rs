//! Routes for whatever runs the server: health, readiness and metrics. They need no token, and tell
//! nothing about any organization.

use std::time::Duration;

use axum::extract::State;
use axum::response::{IntoResponse, Response};
use hyper::StatusCode;
use hyper::header::CONTENT_TYPE;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::ConstGauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::{Registry, Unit};
use sayso::Outcomes;
use schemars::JsonSchema;
use serde::Serialize;

use crate::error::Failure;
use crate::openapi::{Describe, Operation};
use crate::reply::{Reply, ok};
use crate::routes::App;
use crate::table::Table;

pub(crate) fn routes(table: &mut Table) {
    let mut table = table.area("Operations");
    table.get("/healthz", health, "Check health");
    table.get("/readyz", ready, "Check readiness");
    table.get("/metrics", metrics, "Get metrics");
}

/// A probe that gets no answer in time is told no, and not left to guess.
const PROBE: Duration = Duration::from_secs(2);

/// How long requests take. A wait for a verdict is long by design, so `GET`s are left out.
#[derive(Clone)]
pub(crate) struct Latencies {
    pub(crate) authzen: Histogram,
    pub(crate) other: Histogram,
}

impl Default for Latencies {
    fn default() -> Self {
        let histogram = || Histogram::new(exponential_buckets(0.000_01, 2.5, 16));
        Self { authzen: histogram(), other: histogram() }
    }
}

#[derive(Serialize, JsonSchema)]
struct Probed {
    status: &'static str,
}

/// The process is up. A restart does not mend a lost database, so this does not ask it.
async fn health() -> Reply<Probed> {
    ok(&Probed { status: "ok" })
}

async fn ready(State(app): State<App>) -> Reply<Probed> {
    let unready = |why| Failure::new(StatusCode::SERVICE_UNAVAILABLE, "unavailable", why);
    if *app.stopping.borrow() {
        return Err(unready("the server is shutting down"));
    }
    tokio::time::timeout(PROBE, app.sayso.ready())
        .await
        .map_err(|_| unready("the store does not answer"))??;
    ok(&Probed { status: "ready" })
}

struct OpenMetrics(String);

impl IntoResponse for OpenMetrics {
    fn into_response(self) -> Response {
        ([(CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], self.0)
            .into_response()
    }
}

impl Describe for OpenMetrics {
    fn describe(operation: &mut Operation<'_>) {
        operation.reply::<String>(200, "application/openmetrics-text");
    }
}

async fn metrics(State(app): State<App>) -> Result<OpenMetrics, Failure> {
    let (now, mut registry) = (app.sayso.metrics().await, Registry::with_prefix("sayso"));

    let decisions = Family::<[(&str, &str); 2], Counter>::default();
    for (kind, Outcomes { allow, ask, deny }) in [("evaluation", now.evaluations), ("action", now.actions)] {
        for (result, count) in [("allow", allow), ("ask", ask), ("deny", deny)] {
            decisions.get_or_create(&[("kind", kind), ("result", result)]).inc_by(count);
        }
    }
    registry.register("decisions", "Evaluations and new actions, by result", decisions);
    let Latencies { authzen, other } = app.latencies;
    registry.register_with_unit(
        "authzen_request",
        "Time to answer an AuthZEN request",
        Unit::Seconds,
        authzen,
    );
    registry.register_with_unit(
        "write_request",
        "Time to answer any other request but a GET",
        Unit::Seconds,
        other,
    );

    registry.register(
        "fresh",
        "1 while this node may answer from memory",
        ConstGauge::new(i64::from(now.is_fresh)),
    );
    let lag = ConstGauge::new(now.lag.as_secs_f64());
    registry.register_with_unit("lag", "Age of this node's proof of being current", Unit::Seconds, lag);
    let queued = ConstGauge::new(now.audit_queue_bytes as i64);
    registry.register_with_unit("audit_queue", "Audit entries that wait to be stored", Unit::Bytes, queued);
    let checks = prometheus_client::metrics::counter::ConstCounter::new(now.signature_checks);
    registry.register("token_signature_checks", "Access tokens that this node had not seen before", checks);
    let nearly_full = ConstGauge::new(i64::from(now.is_disk_nearly_full));
    registry.register("disk_nearly_full", "1 while the disk is nearly full", nearly_full);
    let held_back = ConstGauge::new(now.held_back_callers as i64);
    registry.register("held_back_callers", "Callers who have stored all that they may in a day", held_back);
    if let Some(waiting) = now.waiting_approvals {
        registry.register(
            "waiting_approvals",
            "Actions that wait for a person, on all nodes",
            ConstGauge::new(waiting),
        );
    }

    let mut text = String::new();
    prometheus_client::encoding::text::encode(&mut text, &registry)
        .map_err(<serde_json::Error as serde::ser::Error>::custom)?;
    Ok(OpenMetrics(text))
}
