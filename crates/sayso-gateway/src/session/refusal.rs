//! Telling the model that a call did not run, why, and whether a repeat can help.

use sayso::{ActionState, Code, Status};
use serde_json::{Value, json};

use super::Answer;
use crate::Fault;
use crate::message::{META, Message, RpcError, code};

const NO_USE: &str = "Repeating this call will not help.";
const LATER: &str = "It is safe to try again later.";

pub(super) enum Refusal {
    /// The request itself is at fault.
    Malformed(RpcError),
    Told {
        text: String,
        code: i64,
        detail: Value,
    },
}

impl Refusal {
    pub(super) fn link(url: &str, action_id: &str) -> String {
        format!("{url}/console/actions/{action_id}")
    }

    /// For an action that gave this caller no lease.
    pub(super) fn of(state: &ActionState, url: &str) -> Self {
        let (id, decision, link) = (state.id(), &state.decision, Self::link(url, state.id()));
        let why = sentence(decision.message().unwrap_or_default());
        let text = match state.status {
            Status::Pending => format!(
                "Not run yet: this call is pending a person's approval. {why} Tell the user that it waits at {link}. \
                 Once it is approved, repeat the call with the same arguments, and it will run once."
            ),
            Status::Rejected => {
                let reason = state.rejection.as_ref().map_or("", |rejection| &rejection.reason);
                format!("Not run: a person rejected this call. Their reason: {} {NO_USE}", sentence(reason))
            }
            Status::Expired => format!("Not run: {why} Repeat the call to ask again."),
            Status::Denied | Status::Ready => {
                let advice = advice(decision.reason().unwrap_or_default());
                format!("Not run: denied by sayso. {why} {advice} (decision {})", decision.decision_id)
            }
            Status::Running | Status::Unknown | Status::Succeeded | Status::Failed => format!(
                "Not run again: an identical call has already used this approval, and its status is `{}` \
                 (action {id}). Check its effect before you ask for it a second time.",
                state.status
            ),
        };
        let detail = [
            ("status", Some(json!(state.status))),
            ("actionId", Some(id.into())),
            ("decisionId", Some(json!(decision.decision_id))),
            ("reason", decision.reason().map(Value::from)),
            ("url", (state.status == Status::Pending).then(|| link.into())),
            ("receipt", state.receipt.as_ref().map(|receipt| json!(receipt))),
        ];
        let detail = detail.into_iter().filter_map(|(key, value)| Some((key, value?))).collect();
        Self::Told { text, code: code::DENIED, detail }
    }

    pub(super) fn busy(why: String) -> Self {
        Self::unavailable(format!("Not run: {} {LATER}", sentence(&why)), "unavailable")
    }

    pub(super) fn unsent(failure: &RpcError) -> Self {
        Self::busy(failure.message.clone())
    }

    pub(super) fn lost(failure: &RpcError) -> Self {
        let text = format!(
            "The outcome is unknown: {} The call may or may not have taken effect. Check before you repeat it.",
            sentence(&failure.message)
        );
        Self::unavailable(text, "unknown")
    }

    fn unavailable(text: String, status: &str) -> Self {
        Self::Told { text, code: code::INTERNAL, detail: json!({"status": status}) }
    }

    /// Clients show the model a tool's error, and need not show it a protocol's.
    ///
    /// The detail is never `structuredContent`, which a client would check against the tool's schema.
    pub(super) fn answer(self, as_result: bool, is_modern: bool) -> Answer {
        match self {
            Self::Malformed(error) => Err(error),
            Self::Told { text, detail, .. } if as_result => {
                let result = json!({"content": [{"type": "text", "text": text}], "isError": true, META: {"sayso/refusal": detail}});
                let mut response = Message::with_result(&result);
                response
                    .rest
                    .edit(&["result"], |result| is_modern.then(|| result.set("resultType", "complete")));
                Ok(response)
            }
            Self::Told { text, code, detail } => {
                let message = if code == code::DENIED { format!("Access denied. {text}") } else { text };
                Err(RpcError { code, message, data: Some(detail) })
            }
        }
    }
}

impl From<RpcError> for Refusal {
    fn from(error: RpcError) -> Self {
        Self::Malformed(error)
    }
}

impl From<Fault> for Refusal {
    fn from(fault: Fault) -> Self {
        match fault {
            Fault::Unavailable(why) => {
                Self::busy(format!("sayso, which must allow each call, could not be asked: {why}"))
            }
            Fault::Refused(reason, why) => Self::Told {
                text: format!(
                    "Not run: denied by sayso. {} {}",
                    sentence(&why),
                    advice(&reason.as_ref().map(Code::to_string).unwrap_or_default())
                ),
                code: code::DENIED,
                detail: json!({"status": Status::Denied, "reason": reason}),
            },
        }
    }
}

fn advice(reason: &str) -> &'static str {
    match reason {
        "limit_exceeded" => "Repeating it will not help until the limit frees up.",
        sayso::mcp::WITHHELD => "Tell the user, who can review it with `sayso tools`.",
        sayso::mcp::MAPPING_ERROR => "Check the arguments against the tool's schema.",
        "policy_denied" => "Repeating this call with the same arguments will not help.",
        _ => NO_USE,
    }
}

fn sentence(text: &str) -> String {
    let text = text.trim();
    format!("{text}{}", if text.ends_with(['.', '!', '?']) { "" } else { "." })
}
