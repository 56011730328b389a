//! The OpenID AuthZEN Authorization API 1.0, on the standard's paths and on LumoAuth's.

mod answer;
mod described;
mod evaluate;
mod requests;
mod search;
mod wire;

use std::collections::BTreeMap;
use std::net::IpAddr;

use axum::extract::State;
use axum::response::{IntoResponse, Response};
use hyper::header::{ALLOW, CONTENT_TYPE, HeaderValue};
use hyper::http::request::Parts;
use hyper::{Method, Request, Uri};
use sayso::Sayso;
use sayso::policy::ObligationType;
use schemars::JsonSchema;
use serde::Serialize;

use self::wire::Sought;
use crate::error::Failure;
use crate::reply::{Reply, ok};
use crate::routes::App;
use crate::table::Table;
use crate::upload::Upload;
use crate::{extract, limits};

pub(crate) fn routes(table: &mut Table) {
    let mut table = table.area("AuthZEN");
    table.get("/.well-known/authzen-configuration", discovery, "Discover the AuthZEN endpoints");
    table
        .get(
            "/.well-known/authzen-configuration/{*path}",
            discovery,
            "Discover the AuthZEN endpoints under a path",
        )
        .also(|operation| operation.note("For a server whose public URL has this path."));
    described::list(&mut table);
    requests::routes(&mut table);
}

const STANDARD: &str = "/access/v1/";
const LUMOAUTH: &str = "/api/v1/authz/v1/";

/// Each operation's path, and its key in the discovery document.
const OPERATIONS: [(&str, &str, Operation); 5] = [
    ("evaluation", "access_evaluation_endpoint", Operation::Evaluation),
    ("evaluations", "access_evaluations_endpoint", Operation::Evaluations),
    ("search/subject", "search_subject_endpoint", Operation::Search(Sought::Subject)),
    ("search/resource", "search_resource_endpoint", Operation::Search(Sought::Resource)),
    ("search/action", "search_action_endpoint", Operation::Search(Sought::Action)),
];

#[derive(Clone, Copy)]
enum Operation {
    Evaluation,
    Evaluations,
    Search(Sought),
}

#[derive(Clone, Copy)]
pub(crate) struct Endpoint {
    operation: Operation,
    /// The two families differ only in the body of an error.
    standard: bool,
}

impl Endpoint {
    pub(crate) fn at(path: &str) -> Option<Self> {
        let standard = path.strip_prefix(STANDARD);
        let name = standard.or_else(|| path.strip_prefix(LUMOAUTH))?;
        let &(.., operation) = OPERATIONS.iter().find(|(known, ..)| *known == name)?;
        Some(Self { operation, standard: standard.is_some() })
    }

    pub(crate) async fn answer(self, sayso: &Sayso, request: Request<Upload>, peer: IpAddr) -> Response {
        let refuse = if self.standard { Failure::into_message } else { Failure::into_with_status };
        if request.method() != Method::POST {
            let mut refusal = refuse(Failure::method_not_allowed());
            refusal.headers_mut().insert(ALLOW, HeaderValue::from_static("POST"));
            return refusal;
        }
        self.try_answer(sayso, request, peer).await.unwrap_or_else(refuse)
    }

    async fn try_answer(
        self,
        sayso: &Sayso,
        request: Request<Upload>,
        peer: IpAddr,
    ) -> Result<Response, Failure> {
        let (parts, body) = request.into_parts();
        let caller = extract::authenticate(sayso, &parts).await?;
        let body = extract::read_body(body, limits::BODY_BYTES).await?;
        require_json(&parts)?;
        match self.operation {
            Operation::Evaluation => {
                evaluate::one(caller.evaluator().await?, &body, extract::connection(&parts, peer)).await
            }
            Operation::Evaluations => {
                Box::pin(evaluate::many(caller.evaluator().await?, &body, extract::connection(&parts, peer)))
                    .await
            }
            Operation::Search(sought) => {
                let search = move |inquiry: &_| {
                    Ok(search::answer(inquiry, sought, &body, extract::connection(&parts, peer)))
                };
                Box::pin(caller.inquire(Vec::new(), search)).await?.map(IntoResponse::into_response)
            }
        }
    }
}

fn require_json(parts: &Parts) -> Result<(), Failure> {
    let media_type =
        parts.headers.get(CONTENT_TYPE).and_then(|value| value.as_bytes().split(|&byte| byte == b';').next());
    match media_type.is_some_and(|name| name.trim_ascii().eq_ignore_ascii_case(b"application/json")) {
        true => Ok(()),
        false => Err(Failure::invalid("the `Content-Type` must be `application/json`")),
    }
}

const DISCOVERY: &str = "/.well-known/authzen-configuration";

/// The standard puts the path of a server's URL after the well-known one.
fn is_discovery(path: &str, public_url: &str) -> bool {
    let own = public_url.splitn(4, '/').nth(3).unwrap_or_default();
    path.strip_prefix(DISCOVERY).is_some_and(|rest| rest.is_empty() || rest.strip_prefix('/') == Some(own))
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "AuthzenConfiguration")]
struct Configuration {
    policy_decision_point: String,
    /// Each operation's URL, under the standard's key for it.
    #[serde(flatten)]
    endpoints: BTreeMap<&'static str, String>,
    access_request_endpoint: String,
    capabilities: Vec<&'static str>,
    jwks_uri: String,
    supported_obligations: Vec<ObligationType>,
}

/// The URLs come from the settings, never from a request's `Host`.
async fn discovery(State(App { public_url, sayso, .. }): State<App>, uri: Uri) -> Reply<Configuration> {
    if !is_discovery(uri.path(), &public_url) {
        return Err(Failure::no_route());
    }
    ok(&Configuration {
        policy_decision_point: public_url.to_string(),
        endpoints: OPERATIONS
            .iter()
            .map(|(path, key, _)| (*key, format!("{public_url}{STANDARD}{path}")))
            .collect(),
        access_request_endpoint: format!("{public_url}{}", requests::PATH),
        capabilities: vec![requests::CAPABILITY],
        jwks_uri: format!("{}/.well-known/jwks.json", sayso.issuer()),
        supported_obligations: ObligationType::ALL.into(),
    })
}
