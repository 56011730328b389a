//! From a URL to connections, with TLS as libpq would do it for that URL, but for the default mode.

use std::sync::Arc;
use std::time::Duration;

use percent_encoding::percent_decode_str;
use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{
    CryptoProvider, aws_lc_rs, verify_tls12_signature, verify_tls13_signature_with_raw_key,
};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, SubjectPublicKeyInfoDer, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};
use sayso_policy::is_loopback;
use tokio_postgres::Config;
use tokio_postgres::config::{Host, SslMode};
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::store::StoreError;

/// The parameters that the driver does not read itself.
const TLS_KEYS: [&str; 4] = ["sslmode", "sslrootcert", "sslcert", "sslkey"];

/// Nothing here quotes the URL, which may hold a password.
pub(super) fn settings(url: &str) -> Result<(Config, MakeRustlsConnect), StoreError> {
    if !url.starts_with("postgres://") && !url.starts_with("postgresql://") {
        return Err(StoreError::failed("the database URL must start with `postgres://`"));
    }
    // A password may hold a `?`, as the driver reads it.
    let after_user =
        url.find('@').filter(|&at| url.get(..at).is_some_and(|user| user.matches('/').count() == 2));
    let (user, rest) = url.split_at(after_user.unwrap_or(0));
    let (place, query) = rest.split_once('?').unwrap_or((rest, ""));
    let pairs = query.split('&').filter(|pair| !pair.is_empty());
    let (tls, others): (Vec<_>, Vec<_>) =
        pairs.partition(|pair| TLS_KEYS.contains(&pair.split('=').next().unwrap_or_default()));
    let [mode, roots, certificate, key] = TLS_KEYS.map(|key| {
        let given = tls.iter().rev().find_map(|pair| pair.strip_prefix(key)?.strip_prefix('='));
        let from_environment = || std::env::var(format!("PG{}", key.to_uppercase())).ok();
        given
            .map(|value| percent_decode_str(value).decode_utf8_lossy().into_owned())
            .or_else(from_environment)
            .filter(|value| !value.is_empty())
    });

    if certificate.is_some() != key.is_some() {
        return Err(StoreError::failed("give both `sslcert` and `sslkey`, or neither"));
    }

    let mut config: Config = format!("{user}{place}?{}", others.join("&")).parse()?;
    // Whoever can pose as the database writes the rules, and libpq's default lets anyone on the way do so.
    let may_be_unverified = is_local(&config) && roots.as_deref() != Some("system");
    let mode = mode.as_deref().unwrap_or(if may_be_unverified { "prefer" } else { "verify-full" });
    config.ssl_mode(match mode {
        "disable" => SslMode::Disable,
        "allow" | "prefer" => SslMode::Prefer,
        "require" | "verify-ca" | "verify-full" => SslMode::Require,
        _ => {
            return Err(StoreError::failed(
                "`sslmode` is one of disable, prefer, require, verify-ca and verify-full",
            ));
        }
    });
    if let Some(password) = std::env::var("PGPASSWORD").ok().filter(|_| config.get_password().is_none()) {
        config.password(password);
    }
    if config.get_application_name().is_none() {
        config.application_name("sayso");
    }
    if config.get_connect_timeout().is_none() {
        // It is for each address in turn. A lost packet is sent again after 1 s, and a beat has 2 s in all.
        config.connect_timeout(Duration::from_millis(1500));
    }
    Ok((config, MakeRustlsConnect::new(tls_config(mode, roots.as_deref(), certificate.zip(key))?)))
}

fn is_local(config: &Config) -> bool {
    let is_remote = |host: &Host| matches!(host, Host::Tcp(name) if !is_loopback(name));
    let mut addresses = config.get_hostaddrs().iter();
    !config.get_hosts().iter().any(is_remote) && addresses.all(|address| is_loopback(&address.to_string()))
}

fn tls_config(
    mode: &str,
    roots: Option<&str>,
    identity: Option<(String, String)>,
) -> Result<ClientConfig, StoreError> {
    let provider = Arc::new(aws_lc_rs::default_provider());
    let verifier: Arc<dyn ServerCertVerifier> = match (mode, roots) {
        ("verify-full", _) => {
            let roots = Arc::new(authorities(roots)?);
            WebPkiServerVerifier::builder_with_provider(roots, Arc::clone(&provider))
                .build()
                .map_err(StoreError::failed)?
        }
        // Any name that a public authority has ever signed would pass.
        ("verify-ca", None | Some("system")) => {
            return Err(StoreError::failed("`sslmode=verify-ca` needs a file as `sslrootcert`"));
        }
        (_, Some("system")) => {
            return Err(StoreError::failed("`sslrootcert=system` needs `sslmode=verify-full`"));
        }
        _ => {
            let roots = roots.filter(|_| mode != "disable").map(|_| authorities(roots)).transpose()?;
            Arc::new(AnyName { roots, provider: Arc::clone(&provider) })
        }
    };
    let builder = ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .map_err(StoreError::failed)?;
    let builder = builder.dangerous().with_custom_certificate_verifier(verifier);
    let Some((certificate, key)) = identity else { return Ok(builder.with_no_client_auth()) };
    let key = PrivateKeyDer::from_pem_file(&key).map_err(|error| unreadable(&key, &error))?;
    builder.with_client_auth_cert(certificates(&certificate)?, key).map_err(StoreError::failed)
}

fn authorities(file: Option<&str>) -> Result<RootCertStore, StoreError> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(match file {
        None | Some("system") => rustls_native_certs::load_native_certs().certs,
        Some(file) => certificates(file)?,
    });
    if roots.is_empty() {
        Err(StoreError::failed("`sslrootcert` gives no certificate to trust"))
    } else {
        Ok(roots)
    }
}

fn certificates(file: &str) -> Result<Vec<CertificateDer<'static>>, StoreError> {
    CertificateDer::pem_file_iter(file).and_then(Iterator::collect).map_err(|error| unreadable(file, &error))
}

fn unreadable(file: &str, error: &dyn std::fmt::Display) -> StoreError {
    StoreError::Failed(format!("cannot use `{file}` for the database's TLS: {error}"))
}

/// rustls reads only certificates of version 3, and the commands in PostgreSQL's manual can make one
/// of version 1. A mode that checks no issuer needs nothing of it but the key.
fn public_key(certificate: &[u8]) -> Option<SubjectPublicKeyInfoDer<'_>> {
    const VERSION_TAG: u8 = 0xa0;
    let (mut fields, _) = element(element(certificate)?.0)?;
    // The serial number, algorithm, issuer, validity and subject come first.
    for _ in 0..5 + usize::from(fields.first() == Some(&VERSION_TAG)) {
        (_, fields) = element(fields)?;
    }
    fields.strip_suffix(element(fields)?.1).map(Into::into)
}

/// The content of the first DER element, and what follows it.
fn element(der: &[u8]) -> Option<(&[u8], &[u8])> {
    match *der {
        [_, length @ ..=0x7f, ref rest @ ..] | [_, 0x81, length, ref rest @ ..] => {
            rest.split_at_checked(length.into())
        }
        [_, 0x82, high, low, ref rest @ ..] => rest.split_at_checked(u16::from_be_bytes([high, low]).into()),
        _ => None,
    }
}

/// For the modes below `verify-full`: checks the issuer if there are authorities, and never the name.
#[derive(Debug)]
struct AnyName {
    roots: Option<RootCertStore>,
    provider: Arc<CryptoProvider>,
}

impl ServerCertVerifier for AnyName {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        if let Some(roots) = &self.roots {
            let (parsed, algorithms) = (
                ParsedCertificate::try_from(certificate)?,
                self.provider.signature_verification_algorithms.all,
            );
            rustls::client::verify_server_cert_signed_by_trust_anchor(
                &parsed,
                roots,
                intermediates,
                now,
                algorithms,
            )?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls12_signature(message, certificate, signed, &self.provider.signature_verification_algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        let key = public_key(certificate).ok_or(CertificateError::BadEncoding)?;
        verify_tls13_signature_with_raw_key(
            message,
            &key,
            signed,
            &self.provider.signature_verification_algorithms,
        )
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.provider.signature_verification_algorithms.supported_schemes()
    }
}
