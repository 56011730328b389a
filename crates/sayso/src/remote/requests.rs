//! The bodies that are sent about an action, and the action made of an MCP tool call.

use sayso_policy::json::Object;
use sayso_policy::mcp::{self, Tool};
use serde_json::{Value, json};

use super::Answer;
use crate::{Action, ActionRequest, Actor, Approval, Error, Millis, Result};

/// The AuthZEN evaluation of an action. It has the input's digest, and never the input.
pub fn evaluation(action: &Action, approval: Option<&Approval>) -> Result<Value> {
    parts(action, approval).map(Value::Object)
}

/// The AARP access request for an action that `denial` refused. Sending it is up to the host.
pub fn access_request(action: &Action, denial: &Answer, requested_access: Option<Value>) -> Result<Value> {
    let Some(evaluation_id) = denial.evaluation_id().filter(|_| !denial.allowed) else {
        return Err(Error::invalid("an access request needs a deny that has an `evaluation_id`"));
    };
    let offered = |key: &str| denial.requestable()?.get(key).cloned();
    let denial = present([
        ("evaluation_id", Some(evaluation_id.into())),
        ("reason", Some(denial.reason().into())),
        ("binding_token", offered("binding_token").or(denial.text("binding_token").map(Into::into))),
        ("expires_at", offered("expires_at")),
    ]);
    let mut body = parts(action, None)?;
    body.extend(present([("denial", Some(denial.into())), ("requested_access", requested_access)]));
    Ok(body.into())
}

/// The request for a call of an MCP tool: `invoke` on `mcp_tool:<server>/<tool>`.
///
/// At least one effect must be stated, since a tool's name does not tell what it does.
pub fn tool_call(
    tool: &Tool,
    arguments: Option<Value>,
    effects: &[&str],
    required_scopes: &[&str],
) -> Result<ActionRequest> {
    if effects.is_empty() {
        return Err(Error::invalid(format!("state the effects of `{tool}`, such as `read` or `delete`")));
    }
    let mut request = ActionRequest::new(mcp::INVOKE, mcp::TOOL, tool.id());
    request.resource.properties = Some(present([("server_id", Some(tool.server().into()))]));
    request.effects = effects.iter().map(ToString::to_string).collect();
    request.input = arguments.map(Into::into);
    request.context =
        Some(present([("source", Some("mcp".into())), ("required_scopes", Some(required_scopes.into()))]));
    Ok(request)
}

fn parts(action: &Action, approval: Option<&Approval>) -> Result<Object> {
    let request = &action.request;
    let ours = [
        ("action_id", Some(json!(action.action_id))),
        ("effects", Some(json!(request.effects))),
        ("input_digest", Some(json!(action.input_digest))),
        ("spend", request.spend.as_ref().map(|spend| json!(spend))),
        ("approval", approval.map(describe).transpose()?),
    ];
    // The agent writes its own context, and must not pass off an approval where there is none.
    let mut context = request.context.clone().unwrap_or_default();
    context.retain(|key, _| ours.iter().all(|(name, _)| name != key));
    context.extend(present(ours));
    Ok(present([
        ("subject", Some(subject(&action.actor))),
        ("action", Some(json!({"name": request.action}))),
        ("resource", Some(json!(request.resource))),
        ("context", Some(context.into())),
    ]))
}

fn subject(actor: &Actor) -> Value {
    let properties = present([
        ("act", actor.user_id.as_ref().map(|_| json!({"type": "agent", "id": actor.agent_id}))),
        ("scopes", Some(json!(actor.scopes))),
        ("delegation_id", actor.delegation_id.as_deref().map(Into::into)),
        ("organization_id", actor.organization_id.as_deref().map(Into::into)),
    ]);
    let (kind, id) = actor.user_id.as_ref().map_or(("agent", &actor.agent_id), |user| ("user", user));
    json!({"type": kind, "id": id, "properties": properties})
}

fn describe(approval: &Approval) -> Result<Value> {
    let members = [
        ("id", Some(json!(approval.approval_id))),
        ("approved_at", Some(iso_8601(approval.approved_at)?)),
        ("approved_until", Some(iso_8601(approval.approved_until)?)),
        ("state", approval.state.clone()),
    ];
    Ok(present(members).into())
}

fn iso_8601(time: Millis) -> Result<Value> {
    let time = jiff::Timestamp::from_millisecond(time).map_err(|error| Error::invalid(error.to_string()))?;
    Ok(format!("{time:.3}").into())
}

fn present<const N: usize>(members: [(&str, Option<Value>); N]) -> Object {
    members.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?))).collect()
}
