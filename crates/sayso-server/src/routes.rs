//! Every route, and what all requests have in common.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Instant;

use axum::Router;
use axum::body::Body;
use axum::response::{IntoResponse, Response};
use hyper::body::Incoming;
use hyper::header::{HeaderName, HeaderValue};
use hyper::{Method, Request, Uri};
use sayso::Sayso;
use tokio::sync::watch;
use tower_service::Service;
use uuid::Uuid;

use crate::console::{self, Site};
use crate::error::Failure;
use crate::handoffs::{self, HandoffKeys};
use crate::operations::{self, Latencies};
use crate::table::Table;
use crate::upload::Upload;
use crate::{actions, admin, agent_api, agents, audit, authzen, delegations, relations};

const REQUEST_ID: HeaderName = HeaderName::from_static("x-request-id");

#[derive(Clone)]
pub(crate) struct App {
    pub(crate) sayso: Sayso,
    pub(crate) public_url: Arc<str>,
    pub(crate) stopping: watch::Receiver<bool>,
    pub(crate) latencies: Latencies,
    pub(crate) console: Arc<Site>,
    pub(crate) handoff_keys: Arc<HandoffKeys>,
    pub(crate) hosted: crate::Hosted,
}

/// The address that a request came from.
#[derive(Clone, Copy)]
pub(crate) struct PeerAddress(pub(crate) IpAddr);

/// The method and the path of every route.
pub fn routes() -> Vec<(Method, String)> {
    table().listed.into_iter().map(|route| (route.method, route.path)).collect()
}

pub(crate) fn table() -> Table {
    let mut table = Table::default();
    actions::routes(&mut table);
    admin::routes(&mut table);
    agent_api::routes(&mut table);
    agents::routes(&mut table);
    audit::routes(&mut table);
    authzen::routes(&mut table);
    console::routes(&mut table);
    delegations::routes(&mut table);
    crate::directory::routes(&mut table);
    handoffs::routes(&mut table);
    crate::mcp::routes(&mut table);
    crate::oauth::routes(&mut table);
    crate::openapi::routes(&mut table);
    operations::routes(&mut table);
    relations::routes(&mut table);
    crate::tools::routes(&mut table);
    table
}

fn refuse(uri: &Uri, failure: Failure) -> Response {
    if agent_api::serves(uri.path()) { failure.into_with_status() } else { failure.into_response() }
}

pub(crate) struct Routes {
    app: App,
    router: Router,
}

impl Routes {
    pub(crate) fn new(app: App) -> Self {
        let router = (table().router)
            .fallback(async |uri: Uri| refuse(&uri, Failure::no_route()))
            .method_not_allowed_fallback(async |uri: Uri| refuse(&uri, Failure::method_not_allowed()));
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
                let page = request.uri().path_and_query().and_then(|asked| console::within(asked.as_str()));
                let page = page.map(|asked| (request.method().clone(), asked.to_owned()));
                let Ok(mut response) = self.router.clone().call(request.map(Body::new)).await;
                if let Some((method, asked)) = page {
                    response = console::finish(&self.app.console, &method, &asked, response);
                }
                (latency, response)
            }
        };
        latency.inspect(|latency| latency.observe(started.elapsed().as_secs_f64()));
        request_id.map(|id| response.headers_mut().insert(REQUEST_ID, id));
        response
    }
}
