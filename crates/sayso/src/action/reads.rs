//! Turns to read stored actions. The store reads them faster than they are answered, so without turns
//! one caller's many requests for large ones would pile up in memory.

use tokio::sync::{Semaphore, SemaphorePermit};

use crate::store::{ActionKey, ActionRow};
use crate::{Caller, Result, limits};

/// Callers are spread over this many queues, so that few share one.
const QUEUES: usize = 256;

/// For single actions, and for pages.
pub(crate) struct Reads(Vec<[Semaphore; 2]>);

impl Default for Reads {
    fn default() -> Self {
        Self((0..QUEUES).map(|_| [limits::ACTIONS_READ, limits::PAGES_READ].map(Semaphore::new)).collect())
    }
}

impl Caller {
    pub(super) async fn read_action(&self, key: ActionKey) -> Result<Option<ActionRow>> {
        let _turn = self.turn(|[single, _]| single).await;
        Ok(self.node.store.action(self.org.number, key).await?)
    }

    /// To be held for as long as a page is being filled.
    pub(super) async fn turn_to_list(&self) -> Option<SemaphorePermit<'_>> {
        self.turn(|[_, pages]| pages).await
    }

    async fn turn(&self, pick: fn(&[Semaphore; 2]) -> &Semaphore) -> Option<SemaphorePermit<'_>> {
        pick(self.node.reads.0.get(self.pace_key() as usize % QUEUES)?).acquire().await.ok()
    }
}
