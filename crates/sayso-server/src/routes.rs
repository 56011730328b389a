//! Every route, and what all requests have in common.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Instant;

use axum::Router;
use axum::body::Body;
use axum::response::Response;
use axum::routing::{delete, get, post};
use hyper::body::Incoming;
use hyper::header::{HeaderName, HeaderValue};
use hyper::{Method, Request};
use sayso::Sayso;
use tokio::sync::watch;
use tower_service::Service;
use uuid::Uuid;

use crate::error::Failure;
use crate::handoffs::{self, HandoffKeys};
use crate::operations::{self, Latencies};
use crate::upload::Upload;
use crate::{actions, admin, agents, audit, authzen, delegations, relations};

const REQUEST_ID: HeaderName = HeaderName::from_static("x-request-id");

#[derive(Clone)]
pub(crate) struct App {
    pub(crate) sayso: Sayso,
    pub(crate) public_url: Arc<str>,
    pub(crate) stopping: watch::Receiver<bool>,
    pub(crate) latencies: Latencies,
    pub(crate) handoff_keys: Arc<HandoffKeys>,
}

/// The address that a request came from.
#[derive(Clone, Copy)]
pub(crate) struct PeerAddress(pub(crate) IpAddr);

pub(crate) struct Routes {
    app: App,
    router: Router,
}

impl Routes {
    pub(crate) fn new(app: App) -> Self {
        let own = Router::new()
            .route("/actions", post(actions::request).get(actions::list))
            .route("/actions/simulate", post(actions::simulate))
            .route("/actions/start", post(actions::start))
            .route("/actions/{id}", get(actions::inspect))
            .route("/actions/{id}/approve", post(actions::approve))
            .route("/actions/{id}/reject", post(actions::reject))
            .route("/actions/{id}/lease", post(actions::lease))
            .route("/leases/{id}/consume", post(actions::consume))
            .route("/leases/{id}/receipt", post(actions::receipt))
            .route("/approvals", get(actions::approvals))
            .route("/handoffs", post(handoffs::sign))
            .route("/handoffs/verify", post(handoffs::verify))
            .route("/handoffs/keys", get(handoffs::keys))
            .route("/delegations", post(delegations::issue).get(delegations::list))
            .route("/delegations/{id}", delete(delegations::revoke))
            .route("/agents", get(agents::list))
            .route("/agents/kill", post(agents::kill_all))
            .route("/agents/restore", post(agents::restore_all))
            .route("/agents/{id}/kill", post(agents::kill))
            .route("/agents/{id}/restore", post(agents::restore))
            .route("/agents/{id}/inventory", get(agents::inventory))
            .route("/audit/checkpoint", post(audit::checkpoint))
            .route("/audit/verify", post(audit::verify))
            .route("/explain", post(relations::explain))
            .route("/relations/check", post(relations::check))
            .route("/relations/objects", post(relations::objects))
            .route("/relations/subjects", post(relations::subjects))
            .route("/relations/expand", post(relations::expand))
            .route("/tuples", post(admin::tuples))
            .route("/policy", get(admin::export).put(admin::apply))
            .route("/tokens", get(admin::tokens).post(admin::create_token))
            .route("/tokens/{id}", delete(admin::revoke_token))
            .route("/orgs", get(admin::organizations).post(admin::create_organization))
            .route("/whoami", get(admin::whoami));
        let router = Router::new()
            .nest("/api/v1", own)
            .route("/orgs/{slug}/api/v1/admin/audit-logs", get(audit::list))
            .route("/orgs/{slug}/api/v1/admin/audit-logs/actions", get(audit::event_types))
            .route("/orgs/{slug}/api/v1/admin/audit-logs/export", get(audit::export))
            .route("/orgs/{slug}/api/v1/admin/audit-logs/{id}", get(audit::one))
            .route("/.well-known/authzen-configuration", get(authzen::discovery))
            .route("/.well-known/authzen-configuration/{*path}", get(authzen::discovery))
            .route("/healthz", get(operations::health))
            .route("/readyz", get(operations::ready))
            .route("/metrics", get(operations::metrics))
            .fallback(async || Failure::no_route())
            .method_not_allowed_fallback(async || Failure::method_not_allowed());
        Self { router: router.with_state(app.clone()), app }
    }

    pub(crate) async fn answer(&self, request: Request<Incoming>, peer: IpAddr) -> Response {
        let mut request = request.map(Upload::new);
        let request_id = request.headers().get(REQUEST_ID).cloned().or_else(|| {
            HeaderValue::from_str(Uuid::new_v4().hyphenated().encode_lower(&mut Uuid::encode_buffer())).ok()
        });
        // Evaluations are most of the traffic and need nothing of the router, so they go round it.
        let (started, latencies) = (Instant::now(), &self.app.latencies);
        let (latency, mut response) = match authzen::Endpoint::at(request.uri().path()) {
            Some(endpoint) => {
                (Some(&latencies.authzen), endpoint.answer(&self.app.sayso, request, peer).await)
            }
            None => {
                let latency = (request.method() != Method::GET).then_some(&latencies.other);
                request.extensions_mut().insert(PeerAddress(peer));
                let Ok(response) = self.router.clone().call(request.map(Body::new)).await;
                (latency, response)
            }
        };
        latency.inspect(|latency| latency.observe(started.elapsed().as_secs_f64()));
        request_id.map(|id| response.headers_mut().insert(REQUEST_ID, id));
        response
    }
}
