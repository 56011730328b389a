//! An HTTP server on the loopback interface that answers as a test tells it to.

use std::sync::{Arc, Mutex};

use axum::Router;
use axum::body::Bytes;
use axum::http::HeaderMap;
use axum::response::{IntoResponse, Response};
use tokio::net::TcpListener;

pub(crate) struct Mock {
    pub(crate) url: String,
    received: Arc<Mutex<Vec<(HeaderMap, Bytes)>>>,
}

impl Mock {
    /// `answer` is given each body, and how many requests came before it.
    pub(crate) async fn start<R: IntoResponse>(
        answer: impl Fn(&[u8], usize) -> R + Clone + Send + Sync + 'static,
    ) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let this =
            Self { url: format!("http://{}/", listener.local_addr().unwrap()), received: Arc::default() };
        let received = Arc::clone(&this.received);
        let handler = move |headers: HeaderMap, body: Bytes| {
            let mut received = received.lock().unwrap();
            let response: Response = answer(&body, received.len()).into_response();
            received.push((headers, body));
            std::future::ready(response)
        };
        tokio::spawn(axum::serve(listener, Router::new().fallback(handler)).into_future());
        this
    }

    pub(crate) fn received(&self) -> Vec<(HeaderMap, Bytes)> {
        self.received.lock().unwrap().clone()
    }
}
