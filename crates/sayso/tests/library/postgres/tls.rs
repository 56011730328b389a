//! TLS to the database, on servers that these tests start.
#![cfg(unix)]

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use sayso::store::Postgres;
use sayso::store::postgres::Schema;
use sayso::store::postgres::deadpool_postgres::tokio_postgres::{self, NoTls};
use tempfile::TempDir;

use super::fixture::{Fixture, url};

pub(super) const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../scripts/postgres");

pub(super) struct Server {
    folder: TempDir,
    url: String,
}

impl Server {
    pub(super) fn new() -> Self {
        Self { folder: tempfile::tempdir().unwrap(), url: String::new() }
    }

    fn path(&self, name: &str) -> String {
        self.folder.path().join(name).display().to_string()
    }

    pub(super) fn run(&self, program: &str, arguments: &str) -> String {
        let output = Command::new(program)
            .args(arguments.split_whitespace())
            .current_dir(&self.folder)
            .output()
            .unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap().trim().into()
    }

    fn authority(&self, file: &str) -> CertifiedIssuer<'static, KeyPair> {
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        let authority = CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap();
        fs::write(self.path(file), authority.pem()).unwrap();
        authority
    }

    fn issue(&self, authority: &CertifiedIssuer<'_, KeyPair>, file: &str, name: &str) {
        let (mut params, key) =
            (CertificateParams::new([name.into()]).unwrap(), KeyPair::generate().unwrap());
        params.distinguished_name.push(DnType::CommonName, name);
        fs::write(self.path(&format!("{file}.crt")), params.signed_by(&key, authority).unwrap().pem())
            .unwrap();
        fs::write(self.path(&format!("{file}.key")), key.serialize_pem()).unwrap();
    }

    /// Paths in settings are from the server's data folder.
    fn start(&mut self, name: &str, settings: &str) {
        fs::set_permissions(self.path(&format!("{name}.key")), Permissions::from_mode(0o600)).unwrap();
        let files = format!("ssl_cert_file=../{name}.crt ssl_key_file=../{name}.key");
        self.url = self.run(SCRIPT, &format!("start . ssl=on fsync=off {files} {settings}"));
    }

    /// Whether the store's connections are encrypted, or `None` if it cannot connect.
    async fn encrypts(&self, url: &str, query: &str) -> Option<bool> {
        let (name, query) =
            (uuid::Uuid::new_v4().to_string(), query.replace("=./", &format!("={}", self.path(""))));
        let url = format!("{url}?application_name={name}&{query}");
        let _store = Postgres::connect(&url, Schema::default())
            .await
            .inspect_err(|error| println!("{query}: {error}"))
            .ok()?;
        let (client, connection) = tokio_postgres::connect(&self.url, NoTls).await.unwrap();
        tokio::spawn(connection);
        let sql = "SELECT bool_and(ssl) FROM pg_stat_ssl JOIN pg_stat_activity USING (pid) WHERE application_name = $1";
        Some(client.query_one(sql, &[&name]).await.unwrap().get(0))
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        _ = Command::new(SCRIPT).arg("stop").arg(self.folder.path()).output();
    }
}

#[tokio::test]
async fn each_mode_checks_what_it_promises() {
    let mut server = Server::new();
    let (authority, _) = (server.authority("root.crt"), server.authority("stranger.crt"));
    server.issue(&authority, "server", "127.0.0.1");
    server.issue(&authority, "client", "sayso");
    let access = "hostssl template1 all 127.0.0.1/32 cert\nhost postgres all 127.0.0.1/32 scram-sha-256\n";
    fs::write(server.path("hba"), access).unwrap();
    server.start("server", &format!("ssl_ca_file=../root.crt hba_file={}", server.path("hba")));

    let (usual, misnamed) = (&server.url, &server.url.replace("127.0.0.1", "localhost"));
    // With `hostaddr`, this name is never looked up.
    let elsewhere = &usual.replace("127.0.0.1", "db.invalid");
    let by_certificate = &format!("{}/template1", usual.strip_suffix("/postgres").unwrap());
    for (url, query, expected) in [
        (usual, "", Some(true)),
        (elsewhere, "hostaddr=127.0.0.1", None),
        (elsewhere, "hostaddr=127.0.0.1&sslrootcert=./root.crt", None),
        (elsewhere, "hostaddr=127.0.0.1&sslmode=prefer", Some(true)),
        (usual, "sslmode=disable", Some(false)),
        (usual, "sslmode=allow", Some(true)),
        (usual, "sslmode=prefer", Some(true)),
        (usual, "sslmode=require&channel_binding=require", Some(true)),
        (usual, "sslmode=require&sslrootcert=", Some(true)),
        (usual, "sslmode=require&sslrootcert=./stranger.crt", None),
        (usual, "sslmode=verify-ca", None),
        (usual, "sslmode=verify-ca&sslrootcert=./stranger.crt", None),
        (misnamed, "hostaddr=127.0.0.1&sslmode=verify-ca&sslrootcert=./root.crt", Some(true)),
        (usual, "sslmode=verify-full", None),
        (usual, "sslmode=verify-full&sslrootcert=./root.crt", Some(true)),
        (usual, "sslmode=verify-full&sslrootcert=./stranger.crt", None),
        (misnamed, "hostaddr=127.0.0.1&sslmode=verify-full&sslrootcert=./root.crt", None),
        (usual, "sslmode=verify_full", None),
        (usual, "sslcert=./client.crt", None),
        (by_certificate, "sslmode=require", None),
        (by_certificate, "sslmode=require&sslcert=./client.crt&sslkey=./client.key", Some(true)),
    ] {
        assert_eq!(server.encrypts(url, query).await, expected, "{query}");
    }
}

#[tokio::test]
async fn a_server_without_tls_is_refused_where_it_is_required() {
    let schema = Fixture::new().await.schema.parse().unwrap();
    let refused = Postgres::connect(&format!("{}?sslmode=require", url()), schema).await;
    assert!(refused.err().unwrap().to_string().contains("does not support TLS"));
}

/// The first is its own authority, and before OpenSSL 3.2 the second is of version 1.
#[tokio::test]
async fn certificates_made_as_in_the_manual_serve_by_default() {
    let mut server = Server::new();
    for command in [
        "req -new -x509 -days 365 -nodes -text -out own.crt -keyout own.key -subj /CN=db.example.com",
        "req -new -nodes -text -out signed.csr -keyout signed.key -subj /CN=localhost",
        "x509 -req -in signed.csr -text -days 365 -CA own.crt -CAkey own.key -CAcreateserial -out signed.crt",
    ] {
        server.run("openssl", command);
    }
    for name in ["own", "signed"] {
        server.start(name, "");
        for query in ["", "sslmode=require&channel_binding=require"] {
            assert_eq!(server.encrypts(&server.url, query).await, Some(true), "{name} {query}");
        }
        server.run(SCRIPT, "stop .");
    }
}
