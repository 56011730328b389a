//! What a notice says.

use jiff::Timestamp;
use sayso::{Kind, Notice, in_units, visible};
use serde_json::{Value, json};

/// Slack takes 3,000 characters in a block, and an escape makes five of one.
const BLOCK_CHARS: usize = 590;

/// An event in the shape that Standard Webhooks recommends.
pub(super) fn webhook(notice: &Notice, link: &str) -> Value {
    json!({
        "type": "approval.requested",
        "timestamp": Timestamp::from_millisecond(notice.requested_at).unwrap_or_default(),
        "data": {
            "id": notice.action_id, "kind": notice.kind, "url": link, "org": notice.organization.slug,
            "agentId": notice.agent_id, "agentName": notice.agent_name, "userId": notice.user_id,
            "submittedBy": notice.submitted_by,
            "action": notice.action, "resourceType": notice.resource_type, "spend": notice.spend,
            "reasons": notice.reasons, "summaries": notice.summaries, "waitsUntil": notice.waits_until,
        },
    })
}

/// What an agent can influence goes only in `plain_text`, where Slack finds no link and no mention.
pub(super) fn slack(notice: &Notice, link: &str) -> Value {
    let named = [notice.agent_name.as_deref(), Some(&notice.agent_id), notice.user_id.as_deref()];
    let who = named.into_iter().flatten().find(|name| !name.is_empty()).unwrap_or_default();
    let what = match notice.kind {
        Kind::Push => "consent".into(),
        _ => format!("{} on {}", notice.action, notice.resource_type),
    };
    let spend = notice.spend.as_ref().map(|spend| format!(", {}", in_units(spend))).unwrap_or_default();
    let user = notice
        .user_id
        .as_ref()
        .filter(|_| !notice.agent_id.is_empty())
        .map(|user| format!(", for {user}"))
        .unwrap_or_default();
    let plain = |text: &String| json!({"type": "section", "text": {"type": "plain_text", "text": inert(text), "emoji": false}});
    let by = notice.submitted_by.as_ref().map(|by| format!("Submitted by {by}. ")).unwrap_or_default();
    let lines = [format!("{by}{who} asks: {what}{spend}{user}")];
    let lines = lines.iter().chain(notice.summaries.iter().take(10)).chain(notice.reasons.iter().take(10));
    let review = json!({"type": "section", "text": {"type": "mrkdwn", "verbatim": true, "text": format!("<{link}|Review in sayso>")}});
    json!({
        "text": format!("A request waits for approval: {link}"),
        "blocks": lines.filter(|line| !line.trim().is_empty()).map(plain).chain([review]).collect::<Value>(),
        "unfurl_links": false,
    })
}

/// Programs that take Slack's format read a bare `@channel` anywhere, so no `@` is left either.
fn inert(text: &str) -> String {
    let text = visible(text.trim());
    let kept: String = text.chars().take(BLOCK_CHARS).collect();
    let end = if kept.len() < text.len() { "…" } else { "" };
    kept.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('@', "＠") + end
}
