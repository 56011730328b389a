//! `sayso approvals watch`: a notice in the terminal for each request that comes to wait.

use std::collections::HashSet;
use std::io::{self, IsTerminal, Write};
use std::time::Duration;

use anyhow::Result;
use sayso::{Waiting, in_units};
use sayso_client::{Client, Error};
use serde_json::json;

use super::approvals::all_waiting;
use crate::output::{Output, note, visible};
use crate::time;

const LOOK_AGAIN: Duration = Duration::from_secs(1);

/// Outlasts a server's restart, but not a refusal of the token.
pub(super) async fn watch(client: &Client, output: Output) -> Result<()> {
    let (mut waiting, mut told, mut is_lost) = (all_waiting(client).await?.data, HashSet::new(), false);
    note("Watching for requests that need your vote. Ctrl-C stops.");
    loop {
        for new in waiting.iter().filter(|one| !told.contains(&one.id)) {
            let bell = if !output.json && io::stdout().is_terminal() { "\u{7}" } else { "" };
            match writeln!(io::stdout(), "{bell}{}", notice(client, new, output)) {
                // The reader has what it wanted, as with `| head -1`.
                Err(error) if error.kind() == io::ErrorKind::BrokenPipe => return Ok(()),
                written => written?,
            }
        }
        told = waiting.iter().map(|one| one.id.clone()).collect();
        tokio::time::sleep(LOOK_AGAIN).await;
        match all_waiting(client).await {
            Ok(all) => (waiting, is_lost) = (all.data, false),
            Err(error @ (Error::Unanswered { .. } | Error::Refused { status: 500.., .. })) => {
                if !std::mem::replace(&mut is_lost, true) {
                    note(format!("{error}; trying again"));
                }
            }
            Err(error) => return Err(error.into()),
        }
    }
}

fn notice(client: &Client, Waiting { id, kind, summaries, state, .. }: &Waiting, output: Output) -> String {
    let (actor, request, url) = (&state.action.actor, &state.action.request, client.page_of(id));
    if output.json {
        let line = json!({
            "id": id, "kind": kind, "url": url, "agentId": actor.agent_id, "userId": actor.user_id,
            "action": request.action, "resourceType": request.resource.kind, "spend": request.spend,
            "summaries": summaries, "waitsUntil": state.waits_until,
        });
        return visible(&line.to_string());
    }
    let spend = request.spend.as_ref().map(|spend| format!(", {}", in_units(spend))).unwrap_or_default();
    let who = actor.user_id.as_ref().filter(|_| actor.agent_id.is_empty()).unwrap_or(&actor.agent_id);
    let at = time::show(state.action.created_at);
    let first = format!("{at}  {who} asks: {} on {}{spend}", request.action, request.resource.kind);
    let rest = summaries.iter().map(String::as_str).chain(state.decision.message()).chain(url.as_deref());
    [&*first].into_iter().chain(rest).map(visible).collect::<Vec<_>>().join("\n  ")
}
