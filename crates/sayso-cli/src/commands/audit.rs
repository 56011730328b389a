//! `sayso audit`

use anyhow::Result;
use sayso_client::AuditQuery;
use serde_json::Value;

use crate::output::{Output, table};
use crate::remote;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  sayso audit --event authzen.evaluation_denied")]
pub(crate) struct Args {
    /// Only this type of event, such as action.approved
    #[arg(long, value_name = "TYPE")]
    event: Option<String>,
    /// Only calls made by this agent or user
    #[arg(long, value_name = "ID")]
    actor: Option<String>,
    /// Only entries about this action, resource or token
    #[arg(long, value_name = "ID")]
    target: Option<String>,
    /// Entries to a page, up to 100
    #[arg(long, default_value_t = 25)]
    limit: usize,
    /// Which page, newest first
    #[arg(long, default_value_t = 1)]
    page: u32,
}

pub(crate) async fn run(Args { event, actor, target, limit, page }: Args, output: Output) -> Result<()> {
    // The table shows `TYPE:ID`, and the log is searched by the id alone.
    let bare =
        |text: &str| text.strip_prefix("agent:").or(text.strip_prefix("user:")).unwrap_or(text).to_owned();
    let mut query = AuditQuery {
        action: event,
        actor_id: actor.as_deref().map(bare),
        target_id: target,
        page: Some(page),
        limit: Some(limit),
    };
    let client = remote::client()?;
    let mut found = client.audit(&query).await?;
    // A target's id may hold a colon of its own, so the whole text is tried first.
    if found.pointer("/meta/total") == Some(&Value::from(0))
        && let Some((_, id)) = query.target_id.as_ref().and_then(|text| text.split_once(':'))
    {
        query.target_id = Some(id.into());
        found = client.audit(&query).await?;
    }
    output.show(&found, |found| {
        let rows = found.get("data").and_then(Value::as_array).into_iter().flatten().map(|entry| {
            let text = |key: &str| {
                entry
                    .get(key)
                    .map_or(String::new(), |value| value.as_str().map_or(value.to_string(), Into::into))
            };
            let (actor, target) =
                (text("actorType") + ":" + &text("actorId"), text("targetType") + ":" + &text("targetId"));
            [text("id"), text("createdAt"), text("eventType"), actor, target]
        });
        let more = found.pointer("/meta/hasNextPage") == Some(&Value::Bool(true));
        let more = if more {
            format!("\nThere are more: add --page {}.", page.saturating_add(1))
        } else {
            String::new()
        };
        table(["ID", "TIME", "EVENT", "BY", "ABOUT"], rows, "No entry matches.") + &more
    })
}
