//! Where and how the server listens.

use std::net::{Ipv4Addr, SocketAddr, SocketAddrV4};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use hyper::Uri;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::TlsAcceptor;

/// Where a server listens, and where a client looks, unless told otherwise.
pub const DEFAULT_ADDRESS: SocketAddr = SocketAddr::V4(SocketAddrV4::new(Ipv4Addr::LOCALHOST, 7296));

/// A server's settings.
#[derive(Clone, Debug)]
pub struct Config {
    /// The address to listen on.
    pub listen: SocketAddr,
    /// The URL that clients use, for discovery. By default it is made from the address.
    pub public_url: Option<String>,
    /// Serves HTTPS with these.
    pub tls: Option<Tls>,
}

/// PEM files for HTTPS.
#[derive(Clone, Debug)]
pub struct Tls {
    /// The certificate, followed by any intermediates.
    pub certificate: PathBuf,
    /// Its private key.
    pub key: PathBuf,
}

/// Why a server cannot start.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ConfigError {
    /// Tokens would cross a network in the clear.
    #[error("plain HTTP on {0} would send tokens in the clear")]
    Unencrypted(SocketAddr),
    /// The public URL is malformed.
    #[error("the public URL `{0}` must be like `https://sayso.example.com`, with no user, query or fragment")]
    PublicUrl(String),
    /// A certificate or key cannot be used.
    #[error("cannot use `{path}` for TLS: {cause}")]
    Tls {
        /// The file.
        path: PathBuf,
        /// What is wrong with it.
        cause: String,
    },
    /// The address cannot be had.
    #[error("cannot listen on {0}: {1}")]
    Listen(SocketAddr, std::io::Error),
}

impl Default for Config {
    fn default() -> Self {
        Self { listen: DEFAULT_ADDRESS, public_url: None, tls: None }
    }
}

impl Config {
    /// Off loopback it takes TLS, or a declared https URL, which says that a proxy ends TLS.
    pub fn check(&self) -> Result<(), ConfigError> {
        let well_formed = |url: &str| {
            let web = url.parse::<Uri>().is_ok_and(|url| matches!(url.scheme_str(), Some("http" | "https")));
            web && !url.contains(['?', '#', '@'])
        };
        if let Some(url) = self.public_url.as_ref().filter(|url| !well_formed(url)) {
            return Err(ConfigError::PublicUrl(url.clone()));
        }
        let behind_proxy = self.public_url.as_ref().is_some_and(|url| url.starts_with("https://"));
        match self.tls.is_some() || behind_proxy || self.listen.ip().to_canonical().is_loopback() {
            true => Ok(()),
            false => Err(ConfigError::Unencrypted(self.listen)),
        }
    }
}

impl Tls {
    pub(crate) fn acceptor(&self) -> Result<TlsAcceptor, ConfigError> {
        let bad = |path: &Path, cause: &dyn ToString| ConfigError::Tls {
            path: path.into(),
            cause: cause.to_string(),
        };
        let chain =
            CertificateDer::pem_file_iter(&self.certificate).and_then(Iterator::collect::<Result<Vec<_>, _>>);
        let chain = chain.map_err(|cause| bad(&self.certificate, &cause))?;
        if chain.is_empty() {
            return Err(bad(&self.certificate, &"it holds no PEM certificate"));
        }
        let key = PrivateKeyDer::from_pem_file(&self.key).map_err(|cause| bad(&self.key, &cause))?;
        let config = rustls::ServerConfig::builder_with_provider(Arc::new(
            rustls::crypto::aws_lc_rs::default_provider(),
        ))
        .with_safe_default_protocol_versions()
        .and_then(|builder| builder.with_no_client_auth().with_single_cert(chain, key));
        let mut config = config.map_err(|cause| bad(&self.key, &cause))?;
        config.alpn_protocols = vec![b"http/1.1".into()];
        Ok(Arc::new(config).into())
    }
}
