//! MCP servers and their tools.

use std::time::Duration;

use reqwest::Method;
use sayso::Listing;
use sayso::mcp::{GatewaySettings, Offer, Pin, ServerStatus, Standing, ToolChoice};
use sayso::store::Revision;
use serde::Serialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use crate::{Client, Result};

fn items<T>(listing: Listing<T>) -> Vec<T> {
    listing.data
}

impl Client {
    /// See [`sayso::Caller::gateway_settings`].
    pub async fn gateway_settings(
        &self,
        server: &str,
        known: Option<Revision>,
        patience: Duration,
    ) -> Result<GatewaySettings> {
        let query = (("revision", known), ("wait", patience.as_secs_f64()));
        self.get(&["mcp", "servers", server, "settings"], &query).await
    }

    /// See [`sayso::Caller::standings`].
    pub async fn standings(&self, offers: &[&Offer], grant: Option<&str>) -> Result<Vec<Standing>> {
        #[derive(Serialize)]
        #[serde(rename_all = "camelCase")]
        struct Reach<'a> {
            offers: &'a [&'a Offer],
            delegation_id: Option<&'a str>,
        }
        self.post(&["mcp", "reach"], &Reach { offers, delegation_id: grant }).await.map(items)
    }

    /// See [`sayso::Caller::show_tools`].
    pub async fn show_tools(&self, server: &str, tools: &[Value], grant: Option<&str>) -> Result<()> {
        let body = json!({"tools": tools, "delegationId": grant});
        self.post(&["mcp", "servers", server, "tools"], &body).await.map(|IgnoredAny| ())
    }

    /// See [`sayso::Caller::tools`].
    pub async fn tools(&self, server: Option<&str>) -> Result<Vec<Pin>> {
        self.get(&["mcp", "tools"], &[("server", server)]).await.map(items)
    }

    /// See [`sayso::Caller::accept_tools`].
    pub async fn accept_tools(&self, tools: &[ToolChoice]) -> Result<Vec<Pin>> {
        self.post(&["mcp", "tools", "accept"], &json!({"tools": tools})).await.map(items)
    }

    /// See [`sayso::Caller::dismiss_tools`].
    pub async fn dismiss_tools(&self, tools: &[ToolChoice]) -> Result<Vec<Pin>> {
        self.post(&["mcp", "tools", "dismiss"], &json!({"tools": tools})).await.map(items)
    }

    /// See [`sayso::Caller::forget_tools`].
    pub async fn forget_tools(&self, server: &str) -> Result<Vec<Pin>> {
        self.send(self.own(Method::DELETE, &["mcp", "servers", server, "tools"])).await.map(items)
    }

    /// Every server, with how the last contact with each hosted one went. For admins.
    pub async fn servers(&self) -> Result<Vec<ServerStatus>> {
        self.get(&["mcp", "servers"], &()).await.map(items)
    }

    /// As [`Client::servers`], after each hosted one has been asked for its tools.
    pub async fn check_servers(&self) -> Result<Vec<ServerStatus>> {
        self.post(&["mcp", "check"], &json!({})).await.map(items)
    }
}
