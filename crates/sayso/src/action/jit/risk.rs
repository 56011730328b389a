//! The risk score of a request.

use sayso_policy::{Slug, canonical};

use crate::{Level, PdpDecision, Risk};

const READS: [&str; 7] = ["read", "get", "head", "list", "view", "search", "select"];
const WRITES: [&str; 8] = ["write", "create", "update", "insert", "edit", "post", "put", "patch"];
const CRITICAL_TYPES: [&str; 4] = ["payment", "user_data", "credentials", "admin_action"];
/// What an allow by the rules takes off.
const REDUCTION: u8 = 20;
/// A request that scores this much waits for a person.
const REVIEWED: u8 = 50;
/// Requests that a task makes before each further one scores more.
pub(super) const USUAL_REQUESTS: i64 = 20;

/// All that a score is made of.
pub(super) struct Factors<'a> {
    pub(super) resource_type: &'a str,
    /// In canonical form.
    pub(super) actions: &'a [String],
    pub(super) names_one_resource: bool,
    pub(super) ttl: u32,
    pub(super) earlier_denials: i64,
    pub(super) earlier_requests: i64,
    pub(super) sensitive_types: &'a [Slug],
    pub(super) pdp_consulted: bool,
    pub(super) pdp_decision: PdpDecision,
}

impl Factors<'_> {
    pub(super) fn risk(&self) -> Risk {
        let score = match self.pdp_decision {
            PdpDecision::Deny => 100,
            PdpDecision::Allow if !is_critical(self.resource_type) => self.score().saturating_sub(REDUCTION),
            PdpDecision::Allow | PdpDecision::None => self.score(),
        };
        let level = match score {
            ..25 => Level::Low,
            25..REVIEWED => Level::Medium,
            REVIEWED..75 => Level::High,
            75.. => Level::Critical,
        };
        Risk { score, level, pdp_consulted: self.pdp_consulted, pdp_decision: self.pdp_decision }
    }

    fn score(&self) -> u8 {
        let base = |action: &String| match action.as_str() {
            verb if READS.contains(&verb) => 10,
            verb if WRITES.contains(&verb) => 35,
            _ => 55,
        };
        let when = |applies: bool, points: i64| if applies { points } else { 0 };
        let sum = self.actions.iter().map(base).max().unwrap_or(100)
            + when(!self.names_one_resource, 15)
            + when(self.ttl > 600, 5)
            + self.earlier_denials.min(10) * 10
            + when(self.earlier_requests >= USUAL_REQUESTS, 10);
        let is_this = |sensitive: &Slug| {
            sensitive.covers(self.resource_type)
                || as_one_word(sensitive.as_str()) == as_one_word(self.resource_type)
        };
        let floors = [
            when(self.sensitive_types.iter().any(is_this), 55),
            when(self.earlier_denials >= 2, 75),
            when(is_critical(self.resource_type), 80),
        ];
        u8::try_from(floors.into_iter().fold(sum, i64::max).min(100)).unwrap_or(100)
    }
}

impl Risk {
    /// The reduction counts only for as long as the rules allow the request.
    pub(super) fn needs_review(self, rules_allow: bool) -> bool {
        let lost = if self.pdp_decision == PdpDecision::Allow && !rules_allow { REDUCTION } else { 0 };
        self.score.saturating_add(lost) >= REVIEWED
    }
}

fn as_one_word(name: &str) -> String {
    canonical(name).replace('.', "_")
}

fn is_critical(resource_type: &str) -> bool {
    let name = as_one_word(resource_type);
    let rests = CRITICAL_TYPES.iter().filter_map(|critical| name.strip_prefix(critical));
    rests.into_iter().any(|rest| rest.is_empty() || rest.starts_with('_'))
}
