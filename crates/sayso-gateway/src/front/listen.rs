//! An endpoint on loopback with a fixed identity, for a client that can neither run a program nor send a token.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::TcpListener;

use super::{Endpoint, Hosts};
use crate::{Agent, Gateway, limits};

/// Serves every path as the gateway until `stop` completes. Whoever can connect acts as `agent`.
pub async fn listen(gateway: Gateway, agent: Agent, listener: TcpListener, stop: impl Future<Output = ()>) {
    let endpoint = Arc::new(Endpoint::new(gateway));
    let accept = async {
        loop {
            let Ok((stream, _)) = listener.accept().await else {
                tokio::time::sleep(Duration::from_millis(100)).await;
                continue;
            };
            _ = stream.set_nodelay(true);
            let (endpoint, agent) = (Arc::clone(&endpoint), agent.clone());
            let service = service_fn(move |request: hyper::Request<_>| {
                let (endpoint, agent) = (Arc::clone(&endpoint), agent.clone());
                async move {
                    Ok::<_, Infallible>(match Hosts::default().check(request.headers()) {
                        Ok(()) => endpoint.answer(agent, Vec::new(), request).await,
                        Err(refused) => *refused,
                    })
                }
            });
            let mut http = http1::Builder::new();
            http.timer(TokioTimer::new()).header_read_timeout(limits::SLOW_CLIENT);
            tokio::spawn(http.serve_connection(TokioIo::new(stream), service));
        }
    };
    tokio::select! {
        () = accept => {}
        () = stop => endpoint.close().await,
    }
}
