//! Sending the notices that the outbox holds. Every node tries, and one wins each notice.

mod message;
mod networks;

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures_util::future::join_all;
use hyper::header::CONTENT_TYPE;
use reqwest::Client;
use sayso::{Notice, Sayso};
use tokio::sync::watch;
use tokio::task::JoinHandle;

pub use self::networks::Network;
use self::networks::{Gate, Internal};
use crate::limits;

const LOOK_AGAIN: Duration = Duration::from_millis(500);

pub(crate) struct Courier {
    console_url: String,
    /// For `https` and for `http`. A client is made when it is first needed.
    routes: [(Gate, OnceLock<Client>); 2],
}

impl Courier {
    pub(crate) fn new(console_url: &str, internal: &[Network]) -> Self {
        let route = |is_encrypted| (Gate { internal: internal.into(), is_encrypted }, OnceLock::new());
        Self { console_url: console_url.into(), routes: [route(true), route(false)] }
    }

    /// Each organization has a task of its own, so that one's slow receiver delays no other's notices.
    pub(crate) async fn run(self, sayso: Sayso, mut stopping: watch::Receiver<bool>) {
        let (courier, mut rounds) = (Arc::new(self), HashMap::<i64, JoinHandle<()>>::new());
        while tokio::time::timeout(LOOK_AGAIN, stopping.changed()).await.is_err() {
            rounds.retain(|_, round| !round.is_finished());
            for org in sayso.notifying() {
                let start = || tokio::spawn(Arc::clone(&courier).drain(org.clone(), stopping.clone()));
                rounds.entry(org.organization().number).or_insert_with(start);
            }
        }
        join_all(rounds.into_values()).await;
    }

    async fn drain(self: Arc<Self>, org: Sayso, stopping: watch::Receiver<bool>) {
        while !*stopping.borrow() {
            match org.claim_notices().await {
                Ok(notices) if notices.is_empty() => return,
                Ok(notices) => _ = join_all(notices.iter().map(|notice| self.deliver(&org, notice))).await,
                Err(error) => return tracing::debug!(%error, "notices could not be claimed yet"),
            }
        }
    }

    async fn deliver(&self, org: &Sayso, notice: &Notice) {
        let outcome = self.post(notice).await;
        if let Err(failure) = &outcome {
            tracing::warn!(
                to = notice.to,
                action = notice.action_id,
                failure,
                "a notice will be tried again"
            );
        }
        if let Err(error) = org.notice_sent(notice, outcome.as_ref().copied().map_err(String::as_str)).await {
            tracing::warn!(%error, "a notice's outcome could not be stored, so it may be sent again");
        }
    }

    /// A failure is told in our own words: the client's hold the URL, and the receiver's anything.
    async fn post(&self, notice: &Notice) -> Result<(), String> {
        let (url, [encrypted, plain]) = (notice.channel.url(), &self.routes);
        let (gate, client) = if url.scheme() == "https" { encrypted } else { plain };
        gate.check_literal(url).map_err(|refusal| refusal.to_string())?;
        // A failure is not kept, as it may come from a passing lack of file descriptors.
        let client = client.get().or_else(|| gate.client().map(|made| client.get_or_init(|| made)));
        let client = client.ok_or("the server has no certificate authorities")?;

        let link = format!("{}/actions/{}", self.console_url, notice.action_id);
        let body = if notice.channel.is_slack() {
            message::slack(notice, &link)
        } else {
            message::webhook(notice, &link)
        };
        let (body, now) = (body.to_string(), jiff::Timestamp::now().as_second());
        let mut request = client.post(url.clone()).header(CONTENT_TYPE, "application/json");
        if let Some(signature) = notice.channel.signature(&notice.id, now, &body) {
            request = request
                .header("webhook-id", &notice.id)
                .header("webhook-timestamp", now)
                .header("webhook-signature", signature);
        }
        match request.body(body).send().await {
            Ok(response) if response.status().is_success() => Ok(()),
            Ok(response) => Err(format!("it answered {}", response.status().as_u16())),
            Err(error) if error.is_timeout() => {
                Err(format!("it did not answer in {} s", limits::OUTBOUND.as_secs()))
            }
            Err(error) => {
                let mut causes =
                    std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
                Err(causes
                    .find_map(|cause| cause.downcast_ref::<Internal>())
                    .map_or("it could not be reached".into(), ToString::to_string))
            }
        }
    }
}
