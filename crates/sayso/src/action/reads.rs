//! Turns to read stored actions. The store reads them faster than they are answered, so without turns
//! one caller's many requests for large ones would pile up in memory.

use crate::store::{ActionKey, ActionRow};
use crate::{Caller, Result, Share, Shares, limits};

pub(crate) struct Reads {
    actions: Shares<u64>,
    pages: Shares<u64>,
}

impl Default for Reads {
    fn default() -> Self {
        let [actions, pages] =
            [limits::ACTIONS_READ, limits::PAGES_READ].map(|each| Shares::new(usize::MAX, each));
        Self { actions, pages }
    }
}

impl Caller {
    pub(super) async fn read_action(&self, key: ActionKey) -> Result<Option<ActionRow>> {
        let _turn = self.node.reads.actions.take(self.pace_key(), 1).await;
        Ok(self.node.store.action(self.org.number, key).await?)
    }

    /// To be held for as long as a page is being filled.
    pub(super) async fn turn_to_list(&self) -> Option<Share> {
        self.node.reads.pages.take(self.pace_key(), 1).await
    }
}
