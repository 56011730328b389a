//! Delivery of audit entries to the host, after they are committed.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use sayso_policy::Organization;
use tokio::task::JoinHandle;

use super::line::{Line, Unpacked};
use super::walk::{self, NEWEST, Walk};
use super::{AuditEntry, Queue};
use crate::store::{AuditQuery, Store};
use crate::{BoxError, Result};

const RETRY: Duration = Duration::from_secs(1);
/// Nothing announces a commit of another process, or one whose caller hung up or lost the answer.
const LOOK_AGAIN: Duration = Duration::from_secs(1);

/// Receives audit entries as events.
///
/// A sink follows the committed log, so one that is slow or failing changes no action. It gets each
/// organization's entries in order, starting with those written after it was attached. Those that it
/// has not taken when sayso closes stay in the log, and are not offered again.
#[async_trait]
pub trait EventSink: Send + Sync + 'static {
    /// Takes one entry. After an error, the same entry is offered again.
    async fn deliver(&self, organization: &Organization, entry: &AuditEntry) -> Result<(), BoxError>;
}

pub(crate) async fn follow(
    store: Arc<dyn Store>,
    queue: &Queue,
    sink: Box<dyn EventSink>,
) -> Result<JoinHandle<()>> {
    let (mut delivered, mut grown) = (BTreeMap::new(), queue.grown.subscribe());
    for (organization, _) in store.organizations().await? {
        let newest = walk::one(&*store, organization.number, NEWEST).await?;
        delivered.extend(newest.map(|block| (organization.number, block.last)));
    }
    Ok(tokio::spawn(async move {
        while !matches!(tokio::time::timeout(LOOK_AGAIN, grown.changed()).await, Ok(Err(_))) {
            while let Err(error) = deliver_new(&*store, &*sink, &mut delivered).await {
                tracing::warn!(
                    error = &*error as &dyn std::error::Error,
                    "an event could not be delivered yet"
                );
                tokio::time::sleep(RETRY).await;
            }
        }
    }))
}

async fn deliver_new(
    store: &dyn Store,
    sink: &dyn EventSink,
    delivered: &mut BTreeMap<i64, i64>,
) -> Result<(), BoxError> {
    for (organization, _) in store.organizations().await? {
        let last = delivered.entry(organization.number).or_default();
        let mut blocks = Walk::new(store, organization.number, AuditQuery::After(*last));
        while let Some(block) = blocks.next().await? {
            let (done, unpacked) = (*last, Unpacked::of(&block)?);
            for (id, line) in unpacked.lines().into_iter().filter(|(id, _)| *id > done) {
                sink.deliver(&organization, &Line::parse(id, line)?.into_entry()?).await?;
                *last = id;
            }
        }
    }
    Ok(())
}
