//! Asking a server for its tools as a client would, with no guard: for its health, and for a first policy.

use std::time::Duration;

use serde_json::{Value, json};
use tokio::sync::mpsc;

use crate::Target;
use crate::json::{Object, raw};
use crate::message::{
    CAPABILITIES, CLIENT_INFO, INITIALIZE, INITIALIZED, LAST_LEGACY, MODERN, Message, VERSION,
};
use crate::session::{all_tools, read_definition};
use crate::upstream::{Failure, Sending, Upstream};

/// The definitions of a server's tools. The error says what went wrong, and holds no credential.
pub async fn list_tools(target: Target, patience: Duration) -> Result<Vec<Value>, String> {
    let upstream = Upstream::new(target, Default::default(), mpsc::channel(1).0);
    let listed = tokio::time::timeout(patience, open_and_list(&upstream)).await;
    upstream.close().await;
    let listed = listed.map_err(|_| format!("it did not answer in {} seconds", patience.as_secs()))?;
    listed.map_err(|failure| failure.to_string())
}

async fn open_and_list(upstream: &Upstream) -> Result<Vec<Value>, Failure> {
    let client = json!({"name": "sayso", "version": env!("CARGO_PKG_VERSION")});
    let greeting = json!({"protocolVersion": LAST_LEGACY, "capabilities": {}, "clientInfo": client});
    let opened = upstream.request(Message::new(INITIALIZE, &greeting), Sending::default()).await?;
    let meta = match opened.result() {
        Some(_) => {
            upstream.send(&Message::new(INITIALIZED, &json!({}))).await;
            None
        }
        None => Object::of(&raw(&json!({VERSION: MODERN, CAPABILITIES: {}, CLIENT_INFO: client}))),
    };
    Ok(all_tools(upstream, meta).await?.iter().filter_map(|tool| Some(read_definition(tool)?.0)).collect())
}
