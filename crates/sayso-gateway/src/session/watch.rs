//! Following sayso's rules, to tell the client when one of its lists would now be different.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use sayso::mcp::{Offer, Standing};
use serde_json::json;
use tokio::sync::{Notify, broadcast};

use super::Session;
use super::lists::List;
use crate::message::Message;
use crate::{Agent, Fault, lock};

/// Changes of rules that come this close together are looked at as one.
const SETTLE: Duration = Duration::from_millis(50);
const RETRY: Duration = Duration::from_secs(1);

/// What the server offered in a list, and whether the client was shown it.
type Listed = Arc<Vec<(Arc<Offer>, bool)>>;

pub(super) struct Watch {
    /// With the latest credential that the client has shown.
    agent: Mutex<Option<Agent>>,
    listed: Mutex<HashMap<List, Listed>>,
    relisted: Notify,
    /// The family of each list that changes, for the streams of modern clients.
    pub(super) changed: broadcast::Sender<&'static str>,
}

impl Watch {
    pub(super) fn new(agent: Option<Agent>) -> Self {
        let (listed, relisted) = Default::default();
        Self { agent: Mutex::new(agent), listed, relisted, changed: broadcast::Sender::new(8) }
    }

    pub(super) fn agent(&self) -> Option<Agent> {
        lock(&self.agent).clone()
    }

    pub(super) fn note(&self, agent: Option<&Agent>) {
        *lock(&self.agent) = agent.cloned();
    }

    pub(super) fn has_listed(&self, list: List) -> bool {
        lock(&self.listed).contains_key(&list)
    }

    pub(super) fn remember(
        &self,
        list: List,
        is_first_page: bool,
        offers: Vec<Arc<Offer>>,
        standings: &[Standing],
    ) {
        let mut listed = lock(&self.listed);
        let known = Arc::make_mut(listed.entry(list).or_default());
        let page = offers.into_iter().zip(standings.iter().map(|standing| *standing == Standing::Open));
        let before = if is_first_page { std::mem::take(known) } else { Vec::new() };
        known.extend(page);
        // An agent's modern clients share a session, and only one of them has just been shown this.
        if before.iter().zip(&*known).any(|(old, new)| old.0 == new.0 && old.1 != new.1) {
            _ = self.changed.send(list.family);
        }
        known.truncate(sayso::limits::OFFERS);
        // The rules may have changed since it was asked.
        self.relisted.notify_one();
    }

    /// The families whose lists differ from what the client was last shown or told of.
    async fn compare(&self, agent: &Agent) -> Result<BTreeSet<&'static str>, Fault> {
        let (mut changed, listed) = (BTreeSet::new(), lock(&self.listed).clone());
        for (list, before) in listed {
            let offers: Vec<_> = before.iter().map(|(offer, _)| &**offer).collect();
            let standings = match agent.reach(&offers).await {
                Err(Fault::Refused(..)) => vec![Standing::Closed; offers.len()],
                standings => standings?,
            };
            let now = before.iter().zip(&standings).map(|(was, now)| (was, *now == Standing::Open));
            if now.clone().any(|((_, was_open), is_open)| *was_open != is_open)
                && let Some(known) =
                    lock(&self.listed).get_mut(&list).filter(|known| Arc::ptr_eq(known, &before))
            {
                *known = Arc::new(now.map(|((offer, _), is_open)| (Arc::clone(offer), is_open)).collect());
                changed.insert(list.family);
            }
        }
        Ok(changed)
    }
}

pub(super) fn list_changed(family: &str) -> Message {
    Message::new(&format!("notifications/{family}/list_changed"), &json!({}))
}

impl Session {
    pub(super) async fn follow_rules(&self) {
        while let Some(agent) = self.watch.agent() {
            let known = lock(&self.settings).map(|settings| settings.revision);
            let mut pause = SETTLE;
            tokio::select! {
                settings = agent.authority.gateway_settings(&self.gateway.server, known) => match settings {
                    Ok(settings) => *lock(&self.settings) = Some(settings),
                    Err(_) => pause = RETRY,
                },
                () = self.watch.relisted.notified() => {}
            }
            // The client may have shown a newer credential during the wait.
            let agent = self.watch.agent().unwrap_or(agent);
            for family in self.watch.compare(&agent).await.unwrap_or_default() {
                _ = self.watch.changed.send(family);
                if self.version.get().is_some() {
                    _ = self.outbox.try_send(list_changed(family));
                }
            }
            tokio::time::sleep(pause).await;
        }
    }
}
