//! `subscriptions/listen`: the server's notifications, joined by the gateway's own about its lists.

use std::sync::Arc;

use serde_json::json;
use tokio::sync::mpsc;

use super::catalog::identity;
use super::describe::describe;
use super::lists::{List, unanswered};
use super::outcome::{Running, succeeded};
use super::watch::list_changed;
use super::{Answer, Request, Session};
use crate::json::Object;
use crate::message::{META, Message, RpcError, SUBSCRIPTION, code};
use crate::upstream::Sending;
use crate::{Agent, Fault, limits};

const WANTED: &str = "notifications";
const RESOURCES: &str = "resourceSubscriptions";
const ACKNOWLEDGED: &str = "notifications/subscriptions/acknowledged";

impl Session {
    pub(super) async fn listen(&self, agent: &Agent, request: &mut Request) -> Answer {
        let mut wanted: Object = request.message.params.get(WANTED).unwrap_or_default();
        if !request.is_modern || wanted.lookalike(&[RESOURCES]).is_some() {
            return Err(RpcError::new(code::NO_METHOD, "Method not found"));
        }
        if wanted.has(RESOURCES) {
            let (uris, mut allowed) = (wanted.get::<Vec<String>>(RESOURCES).unwrap_or_default(), Vec::new());
            if uris.len() > limits::SUBSCRIPTIONS {
                let most = limits::SUBSCRIPTIONS;
                return Err(RpcError::params(format!("`{RESOURCES}` has at most {most} items")));
            }
            for uri in uris.iter().take_while(|_| !request.unwanted.is_cancelled()) {
                allowed.extend(self.subscribe(agent, uri).await?.then_some(uri));
            }
            wanted.set(RESOURCES, &allowed);
            request.message.params.set(WANTED, &wanted);
        }
        let is_wanted = |family: &str| wanted.get(&format!("{family}ListChanged")) == Some(true);
        let mut changes = self.watch.changed.subscribe();
        if is_wanted(List::TOOLS.family) && !self.watch.has_listed(List::TOOLS) {
            self.take_baseline(agent, request).await;
        }

        let (related, mut said) = mpsc::channel(16);
        let (unwanted, cancelled) = (request.unwanted.clone(), request.cancelled.child_token());
        let sending =
            Sending { related: Some(related), unwanted, cancelled: cancelled.clone(), ..Sending::default() };
        let mut exchange =
            std::pin::pin!(self.upstream.request(std::mem::take(&mut request.message), sending));
        let mut lapsed = std::pin::pin!(agent.lapsed(&self.gateway.server));
        let (mut is_acknowledged, mut is_alone) = (false, false);
        let own = |mut message: Message| {
            message.params.set(META, &json!({SUBSCRIPTION: 0}));
            request.as_its_own(message)
        };
        let acknowledge = |mut message: Message| {
            let mut agreed: Object = message.params.get(WANTED).unwrap_or_default();
            for family in ["tools", "prompts", "resources"].into_iter().filter(|family| is_wanted(family)) {
                agreed.set(&format!("{family}ListChanged"), &true);
            }
            message.params.set(WANTED, &agreed);
            message
        };
        loop {
            tokio::select! {
                biased;
                Some(message) = said.recv() => {
                    let is_first = message.method == ACKNOWLEDGED;
                    is_acknowledged |= is_first;
                    self.pass_on(if is_first { acknowledge(message) } else { message }, request).await;
                }
                response = &mut exchange, if !is_alone => {
                    let mut response = response.map_err(|failure| self.failed(&failure))?;
                    if is_acknowledged || response.error_code() != Some(code::NO_METHOD) {
                        request.end_subscription(&mut response);
                        return Ok(response);
                    }
                    // The server has nothing to tell, and the gateway still may.
                    (is_acknowledged, is_alone) = (true, true);
                    request.send(own(acknowledge(Message::new(ACKNOWLEDGED, &json!({}))))).await;
                }
                Ok(family) = changes.recv(), if is_acknowledged => {
                    if is_wanted(family) {
                        request.send(own(list_changed(family))).await;
                    }
                }
                () = cancelled.cancelled(), if is_alone => break,
                () = &mut lapsed => break,
            }
        }
        if !is_alone {
            drop(said);
            cancelled.cancel();
            _ = exchange.await;
        }
        Ok(Message::with_result(&json!({"resultType": "complete", META: {SUBSCRIPTION: request.id}})))
    }

    /// Takes the action that `resources/subscribe` is in the earlier revisions. Gives whether it could.
    async fn subscribe(&self, agent: &Agent, uri: &str) -> Result<bool, RpcError> {
        let message = Message::new("resources/subscribe", &json!({"uri": uri}));
        let Ok(mut action) = describe(&self.gateway.server, &message, &[]) else { return Ok(false) };
        action.delegation_id.clone_from(&agent.delegation);
        let lease = match agent.authority.call(action, &self.executor()).await {
            Ok(state) => state.lease,
            Err(Fault::Refused(..)) => None,
            Err(fault) => return Err(unanswered(&fault)),
        };
        let Some(lease) = lease else { return Ok(false) };
        let running = Running { agent: agent.clone(), lease: lease.lease_id, definition: None };
        running.report(succeeded()).await;
        Ok(true)
    }

    /// A modern client may have its list from another connection, so there is none yet to compare with.
    async fn take_baseline(&self, agent: &Agent, request: &Request) {
        if self.refresh_catalog(limits::CATALOG_AGE, || identity(&request.message)).await.is_ok() {
            let tools = self.catalog.all();
            if let Ok(standings) = self.review(agent, &tools).await {
                let offers = tools.iter().map(|tool| Arc::clone(&tool.definition.offer)).collect();
                self.watch.remember(List::TOOLS, true, offers, &standings);
            }
        }
    }
}
