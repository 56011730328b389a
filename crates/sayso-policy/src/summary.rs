//! A policy's `summary`: one line about a request, for the people who are asked.

use crate::attributes::Attributes;
use crate::{Request, Snapshot, Subject, limits};

impl Snapshot {
    /// What a policy's `summary` makes of a request under this chain of delegation. `None` if it has
    /// none, or if that fails or is not text. A longer one than the limit is cut, and ends in `…`.
    pub fn summary(&self, policy: &str, request: &Request<'_>, chain: &[Subject<'_>]) -> Option<String> {
        let rule = self.rules.get(policy)?;
        let for_a_user = matches!(chain.first(), Some(Subject::User(_)));
        let text = chain.iter().rev().filter(|&&member| rule.concerns(member)).find_map(|&member| {
            let (request, subject) =
                (&Request { subject: member, for_a_user, ..*request }, self.known(member).ok()?.record);
            rule.summary.as_ref()?.text(&Attributes::new(self, request, subject))
        })?;
        let kept: String = text.chars().take(limits::SUMMARY_CHARS).collect();
        Some(if kept.len() < text.len() { kept + "…" } else { kept })
    }
}
