//! The store's own pool of connections.

use std::future::poll_fn;
use std::pin::Pin;

use deadpool_postgres::{Connect, Manager, ManagerConfig, Pool};
use tokio::task::JoinHandle;
use tokio_postgres::{AsyncMessage, Client, Config, Error};
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::store::StoreError;

const CONNECTIONS: usize = 12;

pub(super) fn pool(config: Config, tls: MakeRustlsConnect) -> Result<Pool, StoreError> {
    let manager = Manager::from_connect(config, Wary(tls), ManagerConfig::default());
    Pool::builder(manager).max_size(CONNECTIONS).build().map_err(StoreError::failed)
}

/// A commit whose wait for the standby is cancelled still succeeds, with only a warning that it may not
/// have been replicated. A connection of this kind ends at that warning, so the commit is not acknowledged.
struct Wary(MakeRustlsConnect);

impl Connect for Wary {
    fn connect(
        &self,
        config: &Config,
    ) -> Pin<Box<dyn Future<Output = Result<(Client, JoinHandle<()>), Error>> + Send + '_>> {
        let config = config.clone();
        Box::pin(async move {
            let (client, mut connection) = config.connect(self.0.clone()).await?;
            let drive = async move {
                while let Some(Ok(message)) = poll_fn(|context| connection.poll_message(context)).await {
                    // The message itself is in the server's language.
                    if matches!(&message, AsyncMessage::Notice(said) if said.routine() == Some("SyncRepWaitForLSN"))
                    {
                        return tracing::error!("a commit may not have reached the database's standby");
                    }
                }
            };
            Ok((client, tokio::spawn(drive)))
        })
    }
}
