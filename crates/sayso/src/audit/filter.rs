//! Which entries a reader wants.

use memchr::memmem::Finder;
use serde_json::Value;

use super::{AuditEntry, Block};
use crate::{Millis, Result};

/// Which audit entries to read. Every field that is set must match.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct AuditFilter {
    /// The entry's `event_type`.
    pub event_type: Option<String>,
    /// The entry's `actor_id`.
    pub actor_id: Option<String>,
    /// The entry's `target_id`.
    pub target_id: Option<String>,
    /// An agent that made the call, or that the action, evaluation, grant or change was about.
    pub agent_id: Option<String>,
    /// A user who made the call, or that it was for or about.
    pub user_id: Option<String>,
    /// An action's id, for its whole history. Or a name such as `refund`, for its requests and evaluations.
    pub action: Option<String>,
    /// The earliest time.
    pub since: Option<Millis>,
    /// The latest time.
    pub until: Option<Millis>,
}

impl AuditFilter {
    /// The block's entries that match, oldest first.
    pub(super) fn select(&self, block: &Block) -> Result<Vec<AuditEntry>> {
        if block.parts().zip(self.since).is_some_and(|((newest, ..), since)| newest < since) {
            return Ok(Vec::new());
        }
        // Far quicker than parsing: a line that matches holds each wanted text, as JSON writes it.
        let wanted =
            [&self.event_type, &self.actor_id, &self.target_id, &self.agent_id, &self.user_id, &self.action];
        let quoted: Vec<_> =
            wanted.into_iter().flatten().map(|text| Value::from(&**text).to_string()).collect();
        let finders: Vec<_> = quoted.iter().map(|text| Finder::new(text.trim_matches('"'))).collect();
        let mut entries =
            block.entries_where(|line| finders.iter().all(|finder| finder.find(line).is_some()))?;
        entries.retain(|entry| self.matches(entry));
        Ok(entries)
    }

    fn matches(&self, entry: &AuditEntry) -> bool {
        let is = |wanted: &Option<String>, found: &str| wanted.as_ref().is_none_or(|wanted| wanted == found);
        let is_action = |action: &str| {
            entry.target_type == "action" && entry.target_id == action
                || entry.detail("action") == Some(action)
        };
        is(&self.event_type, &entry.event_type)
            && is(&self.actor_id, &entry.actor_id)
            && is(&self.target_id, &entry.target_id)
            && self
                .agent_id
                .as_ref()
                .is_none_or(|id| entry.names("agent", id, &["agentId", "subjectAgentId"]))
            && self.user_id.as_ref().is_none_or(|id| entry.names("user", id, &["userId"]))
            && self.action.as_deref().is_none_or(is_action)
            && self.since.is_none_or(|since| entry.created_at >= since)
            && self.until.is_none_or(|until| entry.created_at <= until)
    }
}

impl AuditEntry {
    /// A member of the context that is text.
    pub(super) fn detail(&self, name: &str) -> Option<&str> {
        self.context.get(name).and_then(Value::as_str)
    }

    fn names(&self, kind: &str, id: &str, details: &[&str]) -> bool {
        let subject = self.context.get("subject").and_then(|subject| match subject {
            Value::String(both) => both.split_once(':'),
            _ => subject.get("type")?.as_str().zip(subject.get("id")?.as_str()),
        });
        let (actor, target) = ((&*self.actor_type, &*self.actor_id), (&*self.target_type, &*self.target_id));
        [Some(actor), Some(target), subject].contains(&Some((kind, id)))
            || details.iter().any(|name| self.detail(name) == Some(id))
    }
}
