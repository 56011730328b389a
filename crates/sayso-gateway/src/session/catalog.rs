//! The server's tools as the gateway last saw them. A call names the definition that it is a call of.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use sayso::mcp::Standing;
use serde_json::value::RawValue;

use super::definitions::Definition;
use super::lists::List;
use super::{Request, Session};
use crate::json::{Object, Raw};
use crate::message::{CAPABILITIES, CLIENT_INFO, META, Message, VERSION};
use crate::upstream::{Failure, Sending, Upstream};
use crate::{Agent, Fault, limits, lock};

/// How often a call of a tool that is not in the list has the list read again.
const UNKNOWN_AGE: Duration = Duration::from_secs(1);

pub(super) struct Tool {
    pub(super) definition: Arc<Definition>,
    /// Whether it was last found open. If so it is pinned, and a call need not see to that.
    pub(super) is_open: AtomicBool,
}

#[derive(Default)]
pub(super) struct Catalog {
    seen: Mutex<Option<Seen>>,
    /// Counts the server's notices that its tools have changed.
    changes: AtomicU64,
    reading: tokio::sync::Mutex<()>,
}

/// How many notices of change, and how many links, there had been when a list was asked for.
type Age = (u64, u64);

struct Seen {
    at: Instant,
    age: Age,
    tools: BTreeMap<Arc<str>, Arc<Tool>>,
}

/// Of two tools with one name, the first counts.
fn by_name(tools: &[Arc<Tool>]) -> impl Iterator<Item = (Arc<str>, Arc<Tool>)> {
    tools.iter().rev().map(|tool| (Arc::clone(&tool.definition.name), Arc::clone(tool)))
}

impl Catalog {
    pub(super) fn outdate(&self) {
        self.changes.fetch_add(1, Ordering::Relaxed);
    }

    pub(super) fn replace(&self, tools: &[Arc<Tool>], age: Age) {
        *lock(&self.seen) = Some(Seen { at: Instant::now(), age, tools: by_name(tools).collect() });
    }

    /// Takes in one page.
    pub(super) fn update(&self, tools: &[Arc<Tool>]) {
        if let Some(seen) = lock(&self.seen).as_mut() {
            seen.tools.extend(by_name(tools));
        }
    }

    pub(super) fn all(&self) -> Vec<Arc<Tool>> {
        lock(&self.seen).iter().flat_map(|seen| seen.tools.values().cloned()).collect()
    }

    fn get(&self, name: &str) -> Option<Arc<Tool>> {
        lock(&self.seen).as_ref()?.tools.get(name).cloned()
    }

    fn is_current(&self, age: Age, within: Duration) -> bool {
        lock(&self.seen).as_ref().is_some_and(|seen| seen.age == age && seen.at.elapsed() < within)
    }
}

impl Session {
    /// `None` for one that is never shown.
    pub(super) fn read_tool(&self, listed: &RawValue) -> Option<Arc<Tool>> {
        let definition = self.common.definitions.read(&self.gateway.server, listed)?;
        Some(Arc::new(Tool { definition, is_open: false.into() }))
    }

    /// To be read before the list is asked for, and given to [`Catalog::replace`].
    pub(super) async fn catalog_age(&self) -> Result<Age, Failure> {
        let links = self.upstream.start().await?;
        Ok((self.catalog.changes.load(Ordering::Relaxed), links))
    }

    /// Reads the server's whole list, unless that was done within this time and nothing has changed.
    pub(super) async fn refresh_catalog(
        &self,
        within: Duration,
        meta: impl FnOnce() -> Option<Object>,
    ) -> Result<(), Failure> {
        let _one_at_a_time = self.catalog.reading.lock().await;
        let age = self.catalog_age().await?;
        if !self.catalog.is_current(age, within) {
            let listed = all_tools(&self.upstream, meta()).await?;
            self.catalog.replace(&Vec::from_iter(listed.iter().filter_map(|one| self.read_tool(one))), age);
        }
        Ok(())
    }

    pub(super) async fn tool(&self, name: &str, request: &Request) -> Result<Option<Arc<Tool>>, Failure> {
        let within = if self.catalog.get(name).is_some() { limits::CATALOG_AGE } else { UNKNOWN_AGE };
        self.refresh_catalog(within, || identity(&request.message)).await?;
        Ok(self.catalog.get(name))
    }

    /// The standing of these tools, once sayso has been shown any that it has not seen.
    pub(super) async fn review(&self, agent: &Agent, tools: &[Arc<Tool>]) -> Result<Vec<Standing>, Fault> {
        let offers: Vec<_> = tools.iter().map(|tool| &*tool.definition.offer).collect();
        let mut standings = agent.reach(&offers).await?;
        if standings.contains(&Standing::Unseen) {
            let all = self.catalog.all().iter().map(|tool| tool.definition.value()).collect();
            agent.authority.show_tools(&self.gateway.server, all, agent.delegation.as_deref()).await?;
            standings = agent.reach(&offers).await?;
        }
        for (tool, standing) in tools.iter().zip(&standings) {
            tool.is_open.store(*standing == Standing::Open, Ordering::Relaxed);
        }
        Ok(standings)
    }
}

/// What a request of the gateway's own must say to be taken as this modern client's.
pub(super) fn identity(message: &Message) -> Option<Object> {
    let mut meta = message.params.get::<Object>(META).filter(|meta| meta.has(VERSION))?;
    meta.0.retain(|(key, _)| [VERSION, CAPABILITIES, CLIENT_INFO].contains(&key.as_str()));
    Some(meta)
}

/// Every page of a server's tools.
pub(crate) async fn all_tools(upstream: &Upstream, meta: Option<Object>) -> Result<Vec<Raw>, Failure> {
    let (mut tools, mut bytes) = (Vec::new(), 0);
    let mut list = Message { method: List::TOOLS.method.into(), ..Message::default() };
    meta.iter().for_each(|meta| list.params.set(META, meta));
    for _ in 0..sayso::limits::OFFERS {
        let response = upstream.ask(list.clone(), Sending::default()).await;
        let response = response.map_err(|failure| Failure::NotSent(failure.to_string()))?;
        if response.error_code() == Some(crate::message::code::NO_METHOD) {
            return Ok(tools);
        }
        let page = response.result().and_then(|result| Some((List::TOOLS.items(&result)?, result)));
        let (items, mut result) = page.ok_or_else(|| Failure::NotSent("it did not list its tools".into()))?;
        bytes += items.iter().map(|item| item.get().len()).sum::<usize>();
        tools.extend(items);
        match result.has("nextCursor").then(|| result.remove("nextCursor")).flatten() {
            _ if tools.len() > sayso::limits::OFFERS || bytes > limits::SERVER_MESSAGE_BYTES => break,
            Some(cursor) => list.params.put("cursor", cursor),
            None => return Ok(tools),
        }
    }
    Err(Failure::NotSent("its list of tools is too long".into()))
}
