//! One node's network path to the database, which a test can break.

use std::io;
use std::sync::{Arc, Mutex};

use reqwest::Url;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::{Builder, Runtime};
use tokio::sync::watch;

/// How PostgreSQL ends an answer once the statement's transaction is over.
const READY: &[u8] = b"Z\0\0\0\x05I";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Link {
    Up,
    /// Bytes vanish. A connection that has lost any stays silent for good, as behind a firewall
    /// that has forgotten it.
    BlackHole,
    /// Every connection is reset, and so is each new one.
    Reset,
}

pub(crate) struct Proxy {
    /// The database's URL by way of this proxy.
    pub(crate) url: String,
    link: watch::Sender<Link>,
    marker: Marker,
    _runtime: Runtime,
}

/// Text in the request whose reply is to be lost.
type Marker = Arc<Mutex<Option<String>>>;

impl Proxy {
    pub(crate) fn to(database: &str) -> Self {
        let mut url = Url::parse(database).unwrap();
        let target = format!("{}:{}", url.host_str().unwrap(), url.port().unwrap_or(5432));
        let runtime = Builder::new_multi_thread().worker_threads(1).enable_io().build().unwrap();
        let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        url.set_host(Some("127.0.0.1")).unwrap();
        url.set_port(Some(listener.local_addr().unwrap().port())).unwrap();

        let ((link, watched), marker) = (watch::channel(Link::Up), Marker::default());
        let shared = Arc::clone(&marker);
        runtime.spawn(async move {
            loop {
                let Ok((mut node, _)) = listener.accept().await else { continue };
                let (target, mut link, marker) = (target.clone(), watched.clone(), Arc::clone(&shared));
                tokio::spawn(async move {
                    let relayed = relay(&mut node, &target, link.clone(), &marker);
                    let is_reset = tokio::select! {
                        biased;
                        _ = link.wait_for(|link| *link == Link::Reset) => true,
                        _ = relayed => false,
                    };
                    if is_reset {
                        _ = node.set_zero_linger();
                    }
                });
            }
        });
        Self { url: url.into(), link, marker, _runtime: runtime }
    }

    pub(crate) fn set(&self, link: Link) {
        self.link.send_replace(link);
    }

    /// During `call`, the first request that holds `marker` is forwarded, and its connection is
    /// closed in place of the answer. Gives `None` if there was no such request.
    pub(crate) fn losing_reply<T>(&self, marker: &str, call: impl FnOnce() -> T) -> Option<T> {
        *self.marker.lock().unwrap() = Some(marker.into());
        let result = call();
        self.marker.lock().unwrap().take().is_none().then_some(result)
    }
}

async fn relay(
    node: &mut TcpStream,
    target: &str,
    link: watch::Receiver<Link>,
    marker: &Marker,
) -> io::Result<()> {
    let mut database = TcpStream::connect(target).await?;
    node.set_nodelay(true).and(database.set_nodelay(true))?;
    let (mut request, mut reply) = (Vec::with_capacity(1 << 16), Vec::with_capacity(1 << 16));
    let (mut is_silent, mut loses_reply) = (false, false);
    loop {
        let read = tokio::select! {
            read = node.read_buf(&mut request) => read?,
            read = database.read_buf(&mut reply), if !is_silent => read?,
        };
        if read == 0 || loses_reply && holds(&reply, READY) {
            return Ok(());
        }
        is_silent |= *link.borrow() == Link::BlackHole;
        if !is_silent {
            loses_reply |= marker.lock().unwrap().take_if(|text| holds(&request, text.as_bytes())).is_some();
            database.write_all(&request).await?;
        }
        request.clear();
        if !is_silent && !loses_reply {
            node.write_all(&reply).await?;
            reply.clear();
        }
    }
}

fn holds(bytes: &[u8], part: &[u8]) -> bool {
    bytes.windows(part.len()).any(|window| window == part)
}
