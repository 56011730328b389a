//! A primary with a synchronous standby, and a standby in its place, on servers that these tests start.
#![cfg(unix)]

use sayso::store::Postgres;
use sayso::store::Store;
use sayso::store::postgres::Schema;
use sayso::store::postgres::deadpool_postgres::tokio_postgres::{self, Config, NoTls};
use sayso::store::postgres::deadpool_postgres::{Manager, Pool};

use super::nodes::eventually;
use super::tls::{SCRIPT, Server};

#[tokio::test]
async fn a_commit_whose_wait_for_the_standby_is_cancelled_is_not_acknowledged() {
    let server = Server::new();
    let url = server.run(SCRIPT, "start . fsync=off");
    let store = Postgres::connect(&url, Schema::default()).await.unwrap();
    server.run(SCRIPT, "stop .");
    server.run(SCRIPT, "start . fsync=off synchronous_standby_names=absent");
    let (operator, connection) = tokio_postgres::connect(&url, NoTls).await.unwrap();
    tokio::spawn(connection);
    eventually("it is back", async || store.organizations().await.is_ok()).await;

    let cancel = "SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE wait_event = 'SyncRep' AND query LIKE 'INSERT%'";
    let cancelled = eventually("it waits", async || operator.execute(cancel, &[]).await.unwrap() > 0);
    assert!(tokio::join!(store.create_organization("acme"), cancelled).0.is_err());
    eventually("it is committed there all the same", async || {
        store.organizations().await.unwrap().len() == 1
    })
    .await;
}

#[tokio::test]
async fn a_node_takes_no_revision_from_a_standby() {
    let server = Server::new();
    let url = server.run(SCRIPT, "start . fsync=off");
    let pool = Pool::builder(Manager::new(url.parse::<Config>().unwrap(), NoTls)).build().unwrap();
    let store = Postgres::with_pool(pool, Schema::default()).await.unwrap();
    store.create_organization("acme").await.unwrap();
    server.run(SCRIPT, "stop .");
    server.run("touch", "data/standby.signal");
    server.run(SCRIPT, "start . fsync=off");

    let is_refused = |error: sayso::store::StoreError| error.to_string().contains("standby");
    eventually("it is back", async || store.organizations().await.is_err_and(is_refused)).await;
    assert!(store.changes(1, 0).await.is_err_and(is_refused));
    assert!(store.scan_facts(1, "", 1).await.is_err_and(is_refused));
    assert!(store.cluster().unwrap().peers().await.is_err_and(is_refused));
    assert!(Postgres::connect(&url, Schema::default()).await.is_err());
    let tool = Postgres::connect_existing(&url, Schema::default()).await.unwrap();
    assert_eq!(tool.organizations().await.unwrap().len(), 1);
}
