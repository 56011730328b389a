//! A host's own pool, its defaults, and what else it may have in the schema.

use sayso::Sayso;
use sayso::store::postgres::deadpool_postgres::tokio_postgres::{Config, NoTls};
use sayso::store::postgres::deadpool_postgres::{Manager, Pool};
use sayso::store::{Postgres, StoreError};

use super::fixture::{Fixture, url};
use super::nodes::{GRANT, bot_reads, grant_to, read, revoke, set_up, write};
use super::together::race;

pub(super) fn pool(size: usize, options: &str) -> Pool {
    let mut config: Config = url().parse().unwrap();
    config.options(options);
    Pool::builder(Manager::new(config, NoTls)).max_size(size).build().unwrap()
}

pub(super) async fn node_on(fixture: &Fixture, pool: &Pool) -> Sayso {
    let store = Postgres::with_pool(pool.clone(), fixture.schema.parse().unwrap()).await.unwrap();
    Sayso::builder().store(store).build().await.unwrap()
}

#[tokio::test]
async fn a_node_on_the_hosts_pool_follows_and_leaves_the_pool_open() {
    let (fixture, pool) = (Fixture::new().await, pool(2, ""));
    let [own] = fixture.nodes().await;
    let guest = node_on(&fixture, &pool).await;
    revoke(&own, GRANT).await;
    assert_eq!(bot_reads(&guest).await, Some(false));
    write(&guest, GRANT).await;
    assert_eq!(bot_reads(&own).await, Some(true));
    guest.close().await.unwrap();
    pool.get().await.unwrap().batch_execute("SELECT 1").await.unwrap();
}

#[tokio::test]
async fn commits_are_synchronous_where_the_default_is_not() {
    let (fixture, pool) = (Fixture::new().await, pool(1, "-c synchronous_commit=off"));
    drop(fixture.store().await);
    // A deferred trigger sees the setting that the commit will use.
    let mut guard = "CREATE FUNCTION guard() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
                     ASSERT current_setting('synchronous_commit') = 'on'; RETURN NULL; END $$;"
        .to_owned();
    for table in ["organizations", "facts", "actions", "nodes"] {
        guard += &format!(
            "CREATE CONSTRAINT TRIGGER guard AFTER INSERT OR UPDATE ON {table}
             INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION guard();"
        );
    }
    fixture.connection().await.batch_execute(&guard).await.unwrap();
    let node = node_on(&fixture, &pool).await;
    set_up(&node).await;
    node.agent("bot").start(read(), "worker").await.unwrap();
    let setting = pool.get().await.unwrap().query_one("SHOW synchronous_commit", &[]).await.unwrap();
    assert_eq!(setting.get::<_, &str>(0), "off");
}

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn writes_that_meet_succeed_where_the_default_isolation_is_stricter() {
    for level in ["serializable", r"repeatable\ read"] {
        let (fixture, pool) =
            (Fixture::new().await, pool(8, &format!("-c default_transaction_isolation={level}")));
        let start = || node_on(&fixture, &pool);
        let nodes: [_; 3] = tokio::join!(start(), start(), start()).into();
        set_up(&nodes[0]).await;
        race(&nodes, "u", async |node, user, number| {
            node.agent("bot").start(read(), "worker").await.unwrap();
            if number % 4 == 0 {
                write(&node, &grant_to(&format!("{user}{number}"))).await;
            }
        })
        .await;
        assert_eq!(fixture.number("SELECT count(*) FROM actions").await, 64);
    }
}

#[tokio::test]
async fn a_newer_schema_is_refused() {
    let fixture = Fixture::new().await;
    drop(fixture.store().await);
    fixture.sql("INSERT INTO migrations VALUES (1000)").await;
    let refused = Postgres::connect(&url(), fixture.schema.parse().unwrap()).await;
    assert!(matches!(refused, Err(StoreError::Newer { found: 1000, .. })));
}
