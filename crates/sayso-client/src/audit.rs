//! The audit log: pages, exports, checkpoints and verification.

use reqwest::{Method, RequestBuilder, Response};
use sayso::{AuditFormat, Checkpoint, Verification};
use serde::Serialize;
use serde_json::{Value, json};

use crate::{Client, Result};

/// Which audit entries to read. See [`sayso::AuditFilter`].
#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct AuditQuery {
    /// The event's type.
    pub action: Option<String>,
    /// Who made the call.
    pub actor_id: Option<String>,
    /// What it was about.
    pub target_id: Option<String>,
    /// An agent with any part in it.
    pub agent_id: Option<String>,
    /// A user with any part in it.
    pub user_id: Option<String>,
    /// An action's id or name.
    pub agent_action: Option<String>,
    /// The earliest time: a date, or RFC 3339.
    pub start_date: Option<String>,
    /// The latest.
    pub end_date: Option<String>,
    /// Counted from 1. Not for an export.
    pub page: Option<u32>,
    /// Up to 100. Not for an export.
    pub limit: Option<usize>,
}

/// An export that is arriving.
#[derive(Debug)]
pub struct AuditDownload {
    client: Client,
    response: Response,
}

impl Client {
    /// One page of the audit log, newest first, as the server gives it: `{data, meta}`.
    pub async fn audit(&self, query: &AuditQuery) -> Result<Value> {
        self.send(self.audit_logs(&[]).await?.query(query)).await
    }

    /// See [`sayso::Caller::export_audit`].
    pub async fn export_audit(
        &self,
        query: &AuditQuery,
        after: i64,
        format: AuditFormat,
    ) -> Result<AuditDownload> {
        let request = self.audit_logs(&["export"]).await?.query(query);
        let response = self.begin(request.query(&[("after", after)]).query(&[("format", format)])).await?;
        Ok(AuditDownload { client: self.clone(), response })
    }

    /// See [`sayso::Caller::audit_checkpoint`].
    pub async fn audit_checkpoint(&self) -> Result<Checkpoint> {
        self.post(&["audit", "checkpoint"], &json!({})).await
    }

    /// See [`sayso::Caller::verify_audit`].
    pub async fn verify_audit(&self, checkpoints: &[Checkpoint]) -> Result<Verification> {
        self.post(&["audit", "verify"], &json!({"checkpoints": checkpoints})).await
    }

    async fn audit_logs(&self, rest: &[&str]) -> Result<RequestBuilder> {
        self.in_org(Method::GET, &[&["admin", "audit-logs"], rest].concat()).await
    }
}

impl AuditDownload {
    /// The next bytes, which may end within a line. `None` at the end; an export cut short is an error.
    pub async fn next(&mut self) -> Result<Option<Vec<u8>>> {
        let piece = self.response.chunk().await.map_err(|error| self.client.interrupted(&error))?;
        Ok(piece.map(Vec::from))
    }
}
