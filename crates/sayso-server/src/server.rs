//! Accepting connections, and stopping gracefully.

use std::convert::Infallible;
use std::io::ErrorKind;
use std::net::{IpAddr, SocketAddr};
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::{GracefulShutdown, Watcher};
use sayso::Sayso;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::sync::watch;
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;

use crate::console::Site;
use crate::crowd::{self, Crowd};
use crate::notices::Courier;
use crate::operations::Latencies;
use crate::routes::{App, Routes};
use crate::{CompanyLogin, Config, ConfigError, HandoffKeys, Hosted, Network, Tls, limits};

/// A server that has its address, and is not yet answering.
pub struct Server {
    listener: TcpListener,
    tls: Option<TlsAcceptor>,
    url: String,
    public_url: String,
    login: Option<CompanyLogin>,
    notice_networks: Vec<Network>,
    handoff_keys: HandoffKeys,
    hosted: Hosted,
}

impl Server {
    /// Checks the settings and takes the address.
    pub async fn bind(config: Config) -> Result<Self, ConfigError> {
        config.check()?;
        let tls = config.tls.as_ref().map(Tls::acceptor).transpose()?;
        let refused = |error| ConfigError::Listen(config.listen, error);
        let listener = listen(config.listen).map_err(refused)?;
        let url = format!(
            "{}://{}",
            if tls.is_some() { "https" } else { "http" },
            listener.local_addr().map_err(refused)?
        );
        let public_url = config.public_url.as_deref().unwrap_or(&url).trim_end_matches('/').into();
        Ok(Self {
            listener,
            tls,
            url,
            public_url,
            handoff_keys: HandoffKeys::default(),
            hosted: Hosted::default(),
            login: None,
            notice_networks: Vec::new(),
        })
    }

    /// Accepts handoffs that these keys signed, besides each organization's own.
    #[must_use]
    pub fn trusting(self, handoff_keys: HandoffKeys) -> Self {
        Self { handoff_keys, ..self }
    }

    /// Serves these MCP servers at `/mcp/NAME`, and stops their programs when it stops.
    #[must_use]
    pub fn hosting(self, hosted: Hosted) -> Self {
        Self { hosted, ..self }
    }

    /// Lets people sign in to the console through an OpenID provider.
    #[must_use]
    pub fn with_login(self, login: Option<CompanyLogin>) -> Self {
        Self { login, ..self }
    }

    /// Lets every organization's notices go to these internal networks, over plain HTTP too.
    #[must_use]
    pub fn with_notice_networks(self, notice_networks: Vec<Network>) -> Self {
        Self { notice_networks, ..self }
    }

    /// The address that opens the console with the secret of a [`sayso::Caller::console_link`].
    pub fn console_link(&self, secret: &str) -> String {
        Site::new(&self.public_url, None).link(secret)
    }

    /// The URL of the address that it has.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// Answers until `stop` completes, then lets the requests in flight finish.
    pub async fn run(self, sayso: Sayso, stop: impl Future<Output = ()>) {
        let (stopping, connections, mut stop) =
            (watch::Sender::new(false), GracefulShutdown::new(), pin!(stop));
        sayso.serve_at(&self.public_url);
        let console = Arc::new(Site::new(&self.public_url, self.login));
        let courier = Courier::new(&console.url, &self.notice_networks);
        let courier = tokio::spawn(courier.run(sayso.clone(), stopping.subscribe()));
        let routes = Arc::new(Routes::new(App {
            console,
            sayso,
            public_url: self.public_url.into(),
            stopping: stopping.subscribe(),
            latencies: Latencies::default(),
            handoff_keys: self.handoff_keys.into(),
            hosted: self.hosted.clone(),
        }));
        let crowd = Crowd::new();
        loop {
            let accepted = tokio::select! {
                accepted = self.listener.accept() => accepted,
                () = &mut stop => break,
            };
            match accepted {
                Ok((stream, address)) => {
                    let connection = greet(
                        (stream, address),
                        self.tls.clone(),
                        Arc::clone(&routes),
                        connections.watcher(),
                    );
                    crowd.admit(address.ip(), connection).await;
                }
                Err(error) if error.kind() == ErrorKind::ConnectionAborted => {}
                // Most likely out of file descriptors, which closing connections will give back.
                Err(error) => {
                    tracing::warn!(%error, "a connection could not be accepted");
                    crowd.make_room().await;
                    tokio::time::sleep(Duration::from_millis(100)).await;
                }
            }
        }
        drop(self.listener);
        stopping.send_replace(true);
        let in_flight = async { tokio::join!(connections.shutdown(), courier) };
        if tokio::join!(timeout(limits::SHUTDOWN, in_flight), self.hosted.close()).0.is_err() {
            tracing::warn!("some requests were still running at shutdown");
        }
    }
}

/// With a queue long enough that a crowd which connects at once is not left to try again a second later.
fn listen(address: SocketAddr) -> std::io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(cfg!(unix))?;
    socket.bind(address)?;
    socket.listen(4096)
}

async fn greet(
    (stream, peer): (TcpStream, SocketAddr),
    tls: Option<TlsAcceptor>,
    routes: Arc<Routes>,
    watcher: Watcher,
) {
    _ = stream.set_nodelay(true);
    match tls {
        None => serve(stream, peer.ip(), &routes, watcher).await,
        Some(tls) => match timeout(limits::SLOW_CLIENT, tls.accept(stream)).await {
            Ok(Ok(stream)) => serve(stream, peer.ip(), &routes, watcher).await,
            _ => tracing::debug!(%peer, "a TLS handshake failed"),
        },
    }
}

async fn serve(
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    peer: IpAddr,
    routes: &Arc<Routes>,
    watcher: Watcher,
) {
    let routes = Arc::clone(routes);
    let service = service_fn(move |request| {
        let routes = Arc::clone(&routes);
        async move { Ok::<_, Infallible>(crowd::attend(pin!(routes.answer(request, peer))).await) }
    });
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(limits::SLOW_CLIENT).writev(false);
    http.max_buf_size(limits::HEAD_BYTES);
    if let Err(error) = watcher.watch(http.serve_connection(TokioIo::new(stream), service)).await {
        tracing::debug!(%peer, %error, "a connection ended badly");
    }
}
