//! The four lists, each cut down to what the agent could ever use.

use std::sync::Arc;
use std::time::Duration;

use sayso::mcp::{self, Offer, Standing};

use super::catalog::identity;
use super::describe::{offer, resource_offer};
use super::{Answer, Request, Session};
use crate::json::{Keys, Object, Raw, check_unambiguous, fold};
use crate::message::{RpcError, code};
use crate::{Agent, Fault};

/// The pages of one listing follow each other within this.
const PAGING: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct List {
    pub(super) method: &'static str,
    /// The member of the result that holds the items, and the member of an item that names it.
    keys: (&'static str, &'static str),
    /// The action and the type that an item is shown for.
    usage: (&'static str, &'static str),
    /// As in `notifications/<family>/list_changed`.
    pub(super) family: &'static str,
}

impl List {
    pub(super) const TOOLS: Self = Self {
        method: "tools/list",
        keys: ("tools", "name"),
        usage: (mcp::INVOKE, mcp::TOOL),
        family: "tools",
    };
    const RESOURCES: Self = Self {
        method: "resources/list",
        keys: ("resources", "uri"),
        usage: ("read", mcp::RESOURCE),
        family: "resources",
    };
    const ALL: [Self; 4] = [
        Self::TOOLS,
        Self::RESOURCES,
        Self {
            method: "resources/templates/list",
            keys: ("resourceTemplates", "uriTemplate"),
            ..Self::RESOURCES
        },
        Self {
            method: "prompts/list",
            keys: ("prompts", "name"),
            usage: ("get", mcp::PROMPT),
            family: "prompts",
        },
    ];

    pub(super) fn of(method: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|list| list.method == method)
    }

    pub(super) fn items(self, result: &Object) -> Option<Vec<Raw>> {
        result.get(self.keys.0)
    }

    fn offer(self, server: &str, item: &Raw) -> Option<Offer> {
        check_unambiguous(item.get(), Keys::Exact).ok()?;
        let name: String = Object::of(item)?.get(self.keys.1)?;
        match self.usage {
            (action, mcp::RESOURCE) => resource_offer(action, server, &name),
            (action, kind) => Some(offer(action, kind, server, &name)),
        }
    }
}

impl Session {
    pub(super) async fn list(&self, list: List, agent: &Agent, request: &mut Request) -> Answer {
        let (server, is_first_page) = (&self.gateway.server, !request.message.params.has("cursor"));
        let (meta, age) =
            (identity(&request.message), self.catalog_age().await.map_err(|failure| self.failed(&failure))?);
        let mut response = self.forward(request).await.map_err(|failure| self.failed(&failure))?;
        if response.rest.has("error") {
            return Ok(response);
        }
        // Passed on unread, it might show what is closed.
        let page = response.result().and_then(|result| Some((list.items(&result)?, result)));
        let (items, mut result) = page.ok_or_else(|| {
            RpcError::new(code::INTERNAL, format!("the list that `{server}` sent is malformed"))
        })?;
        let (items, offers, standings): (Vec<_>, Vec<_>, _) = if list == List::TOOLS {
            let (tools, items): (Vec<_>, Vec<_>) =
                items.into_iter().filter_map(|item| Some((self.read_tool(&item)?, item))).unzip();
            if is_first_page && !result.has("nextCursor") {
                self.catalog.replace(&tools, age);
            } else {
                // All of a server's tools are pinned together, or its second page would count as new.
                self.refresh_catalog(PAGING, || meta).await.map_err(|failure| self.failed(&failure))?;
                self.catalog.update(&tools);
            }
            let offers = tools.iter().map(|tool| Arc::clone(&tool.definition.offer)).collect();
            (items, offers, self.review(agent, &tools).await)
        } else {
            let (offers, items): (Vec<_>, _) = items
                .into_iter()
                .filter_map(|item| Some((Arc::new(list.offer(server, &item)?), item)))
                .unzip();
            let standings = agent.reach(&Vec::from_iter(offers.iter().map(Arc::as_ref))).await;
            (items, offers, standings)
        };
        let standings = standings.map_err(|fault| unanswered(&fault))?;
        let shown = items.iter().zip(&standings).filter(|(_, standing)| **standing == Standing::Open);
        let key = list.keys.0;
        result.0.retain(|(other, _)| other == key || fold(other) != fold(key));
        result.set(key, &shown.map(|(item, _)| item).collect::<Vec<_>>());
        if request.is_modern {
            make_private(&mut result);
        }
        self.watch.remember(list, is_first_page, offers, &standings);
        response.rest.set("result", &result);
        Ok(response)
    }
}

pub(crate) fn unanswered(fault: &Fault) -> RpcError {
    match fault {
        Fault::Refused(_, why) => RpcError::new(code::DENIED, format!("Access denied: {why}")),
        Fault::Unavailable(why) => RpcError::new(code::INTERNAL, format!("sayso could not be asked: {why}")),
    }
}

/// What the rules bear on is for this agent alone, and only until they change.
pub(super) fn make_private(result: &mut Object) {
    result.set("cacheScope", "private");
    result.set("ttlMs", &0);
}
