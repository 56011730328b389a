//! The list of nodes, and the notices that wake them early.

use std::collections::BTreeMap;
use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use async_trait::async_trait;
use tokio::sync::{Mutex, mpsc};
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};
use tokio_postgres::{AsyncMessage, Config};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::rows::split_key;
use super::{Postgres, Schema};
use crate::store::{Cluster, Head, Notice, Peer, Revision, StoreError};

/// How often a node looks for changes while it hears no notices, as behind a transaction pooler.
const POLL: Duration = Duration::from_millis(25);
/// How often the listening connection proves itself, by hearing a notice sent on another.
const PROBE: Duration = Duration::from_secs(5);
/// A beat that takes longer is of no use, and its connection is suspect.
const BEAT_PATIENCE: Duration = Duration::from_secs(2);

pub(super) struct Notices {
    received: Mutex<mpsc::Receiver<Notice>>,
    /// Keeps the channel open when nothing listens.
    sender: mpsc::Sender<Notice>,
    hearing: Arc<AtomicBool>,
    listener: Option<JoinHandle<()>>,
}

impl Default for Notices {
    fn default() -> Self {
        let (sender, received) = mpsc::channel(1024);
        Self { received: received.into(), sender, hearing: Arc::default(), listener: None }
    }
}

impl Notices {
    /// Listens on a connection of its own, and makes another whenever that one is lost.
    pub(super) fn listen(&mut self, database: super::Database, config: Config, tls: MakeRustlsConnect) {
        let (sender, hearing) = (self.sender.clone(), Arc::clone(&self.hearing));
        self.listener = Some(tokio::spawn(async move {
            loop {
                let probe = async {
                    while database.query("SELECT pg_notify('{schema}', '')", &[]).await.is_ok() {
                        sleep(PROBE).await;
                    }
                };
                _ = hear(&config, tls.clone(), &database.schema, probe, &sender, &hearing).await;
                hearing.store(false, Ordering::Relaxed);
                _ = sender.try_send(Notice::Revision);
                sleep(Duration::from_secs(1)).await;
            }
        }));
    }

    pub(super) fn stop(&self) {
        self.listener.iter().for_each(JoinHandle::abort);
    }
}

impl Drop for Notices {
    fn drop(&mut self) {
        self.stop();
    }
}

/// Returns when the connection fails or falls silent.
async fn hear(
    config: &Config,
    tls: MakeRustlsConnect,
    schema: &Schema,
    probe: impl Future<Output = ()>,
    sender: &mpsc::Sender<Notice>,
    hearing: &AtomicBool,
) -> Option<()> {
    let (client, mut connection) = timeout(PROBE, config.connect(tls)).await.ok()?.ok()?;
    // `pg_notify` is given the quoted name, quotes and all.
    let listen = format!("LISTEN \"{}\"", schema.qualify("{schema}").replace('"', "\"\""));
    let mut speak = pin!(async {
        if client.batch_execute(&listen).await.is_ok() {
            probe.await;
        }
    });
    loop {
        let message = tokio::select! {
            message = timeout(2 * PROBE, poll_fn(|context| connection.poll_message(context))) => message.ok()??.ok()?,
            () = &mut speak => return None,
        };
        if let AsyncMessage::Notification(notification) = message {
            hearing.store(true, Ordering::Relaxed);
            let action =
                split_key(notification.payload()).map(|(org, id)| Notice::Action { org, id: id.into() });
            _ = sender.try_send(action.unwrap_or(Notice::Revision));
        }
    }
}

#[async_trait]
impl Cluster for Postgres {
    async fn beat(&self, node: i64, applied: &BTreeMap<i64, Head>) -> Result<(), StoreError> {
        // The transaction's id marks the beat. A count would repeat itself once the row had been removed.
        let sql = "INSERT INTO {schema}.nodes AS n (node, beat, orgs, revisions)
                   SELECT $1, txid_current(), $2, ARRAY(
                       SELECT CASE WHEN h.stamp IN (
                           (SELECT stamp FROM {schema}.organizations WHERE number = h.org AND revision = h.revision),
                           (SELECT stamp FROM {schema}.changes WHERE org = h.org AND revision = h.revision)
                       ) THEN h.revision ELSE -1 END
                       FROM unnest($2::bigint[], $3::bigint[], $4::bigint[])
                       WITH ORDINALITY AS h (org, revision, stamp, place) ORDER BY place
                   ) FROM {schema}.be_durable()
                   ON CONFLICT (node) DO UPDATE SET beat = excluded.beat, orgs = $2, revisions = excluded.revisions";
        let (orgs, revisions, stamps): (Vec<i64>, Vec<Revision>, Vec<i64>) =
            applied.iter().map(|(org, head)| (*org, head.revision, head.stamp)).collect();
        self.urgent
            .within(BEAT_PATIENCE, self.urgent.query(sql, &[&node, &orgs, &revisions, &stamps]))
            .await
            .map(drop)
    }

    async fn peers(&self) -> Result<Vec<Peer>, StoreError> {
        self.urgent
            .rows(
                &self.on_primary("SELECT node, beat, orgs, revisions FROM {schema}.nodes WHERE {primary}"),
                &[],
                |row| {
                    let (orgs, revisions): (Vec<i64>, Vec<Revision>) = (row.try_get(2)?, row.try_get(3)?);
                    Ok(Peer {
                        node: row.try_get(0)?,
                        beat: row.try_get(1)?,
                        applied: orgs.into_iter().zip(revisions).collect(),
                    })
                },
            )
            .await
    }

    async fn forget(&self, node: i64, beat: Option<i64>) -> Result<(), StoreError> {
        let sql = "DELETE FROM {schema}.nodes USING {schema}.be_durable() WHERE node = $1 AND beat = coalesce($2, beat)";
        self.urgent.query(sql, &[&node, &beat]).await.map(drop)
    }

    async fn notice(&self) -> Notice {
        let patience = if self.notices.hearing.load(Ordering::Relaxed) { PROBE } else { POLL };
        timeout(patience, self.notices.received.lock().await.recv())
            .await
            .ok()
            .flatten()
            .unwrap_or(Notice::Revision)
    }
}
