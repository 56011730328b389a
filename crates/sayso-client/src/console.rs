//! Links to the console.

use reqwest::Method;
use sayso::Millis;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{Client, Result};

/// A one-time link that signs someone in to the console.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ConsoleLink {
    /// As secret as a token, until it is used.
    pub url: String,
    /// Whom it signs in.
    pub user: String,
    /// When it stops working.
    pub expires_at: Millis,
}

impl Client {
    /// See [`sayso::Caller::console_link`].
    pub async fn console_link(&self, user: Option<&str>) -> Result<ConsoleLink> {
        self.post(&["console", "links"], &json!({"user": user})).await
    }

    /// The address of a request's page in the console.
    pub fn page_of(&self, id: &str) -> Option<String> {
        self.at(Method::GET, &["console", "actions", id]).build().ok().map(|page| page.url().to_string())
    }
}
