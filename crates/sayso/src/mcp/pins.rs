//! Pinning tool definitions when they are first seen, and a person's word on those that change.

use std::collections::BTreeMap;

use sayso_policy::mcp::{self, Definition, Pin};
use sayso_policy::{Fact, Subject};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::value::to_raw_value;
use serde_json::{Value, json};

use super::Offer;
use super::reach::Prospects;
use crate::caller::{Scope, forbidden};
use crate::change::{Plan, Planner};
use crate::state::State;
use crate::store::{Change, FactRow};
use crate::{Caller, Code, Error, Result, digest, limits};

/// The digest that a definition is pinned by. `None` for one that cannot be pinned, and so is never
/// shown: it has no usable name, or is past the limit on size or nesting.
pub fn definition_digest(definition: &Value) -> Option<String> {
    let name = definition.get("name")?.as_str()?;
    let usable = (1..=limits::NAME_BYTES).contains(&name.len()) && !name.contains(char::is_control);
    // Schemas often name the largest integer of 64 bits, which the quicker way refuses.
    let digest = || digest::of(definition).or_else(|_| digest::of_checked(definition)).ok();
    let fits = || {
        is_within(definition, limits::JSON_DEPTH) && definition.to_string().len() <= limits::DEFINITION_BYTES
    };
    (usable && fits()).then(digest)?
}

fn is_within(value: &Value, depth: usize) -> bool {
    match value {
        Value::Array(items) => depth > 0 && items.iter().all(|item| is_within(item, depth - 1)),
        Value::Object(members) => depth > 0 && members.values().all(|member| is_within(member, depth - 1)),
        _ => true,
    }
}

/// A tool whose changed definition a person has a word on.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ToolChoice {
    /// `<server>/<tool>`.
    pub id: String,
    /// Of the offered definition that the person was shown. Any other refuses the call.
    pub digest: String,
}

impl Caller {
    /// Tells sayso of a server's tools. The first to be told of a server are pinned, so send all of
    /// them. After that, one that is new or different is withheld until [`Caller::accept_tools`].
    ///
    /// For admins, and agents that could call one of them.
    pub async fn show_tools(&self, server: &str, definitions: Vec<Value>, grant: Option<&str>) -> Result<()> {
        mcp::check_server_name(server)?;
        if definitions.len() > limits::OFFERS {
            return Err(Error::invalid(format!("a server has at most {} tools", limits::OFFERS)));
        }
        let (seen_at, seen_by) = (self.now(), self.subject().to_string());
        let mut tools = BTreeMap::new();
        for definition in definitions {
            let name = definition.get("name").and_then(Value::as_str).map(str::to_owned);
            if let Some((name, digest)) = name.zip(definition_digest(&definition)) {
                tools.entry(name).or_insert(Definition {
                    digest,
                    definition: to_raw_value(&definition).map_err(digest::not_json)?.into(),
                    seen_at,
                    seen_by: seen_by.clone(),
                });
            }
        }
        self.change(Shown { server: server.into(), tools, grant: grant.map(Into::into) }).await.map(drop)
    }

    /// Every tool that has been seen, of one server or of all. For admins.
    pub fn tools(&self, server: Option<&str>) -> Result<Vec<Pin>> {
        self.survey(|state| Ok(state.snapshot.pins(server).cloned().collect()))
    }

    /// Pins these tools' offered definitions, all or none. For admins.
    pub async fn accept_tools(&self, tools: Vec<ToolChoice>) -> Result<Vec<Pin>> {
        self.change(Chosen { tools, is_accepted: true }).await.map(|(_, pins)| pins)
    }

    /// Forgets these tools' offered definitions. They stay withheld, and are offered again if they
    /// are seen again. For admins.
    pub async fn dismiss_tools(&self, tools: Vec<ToolChoice>) -> Result<Vec<Pin>> {
        self.change(Chosen { tools, is_accepted: false }).await.map(|(_, pins)| pins)
    }

    /// Forgets all of a server's definitions, so that the next ones seen are pinned. For admins.
    pub async fn forget_tools(&self, server: &str) -> Result<Vec<Pin>> {
        self.change(Forgotten(server.into())).await.map(|(_, pins)| pins)
    }
}

fn row(pin: &Pin) -> Result<FactRow> {
    Ok(FactRow::of_fact(&Fact::Pin(Box::new(pin.clone())), false)?)
}

struct Shown {
    server: String,
    tools: BTreeMap<String, Definition>,
    grant: Option<String>,
}

impl Shown {
    fn is_reachable(&self, caller: &Caller, state: &State) -> bool {
        let mut prospects = Prospects::new(caller, state, self.grant.as_deref());
        self.tools.keys().any(|tool| {
            let (action, kind, id) =
                (mcp::INVOKE.into(), mcp::TOOL.into(), format!("{}/{tool}", self.server));
            let offer = Offer { action, kind, id, definition_digest: None };
            prospects.could_take(&offer).unwrap_or(false)
        })
    }
}

impl Planner for Shown {
    type Output = ();
    const SCOPE: Scope = Scope::Request;

    async fn plan(&self, caller: &Caller, state: &State) -> Result<Plan<()>> {
        let entitled = match caller.subject() {
            Subject::Agent(_) => self.is_reachable(caller, state),
            Subject::User(_) => caller.is_admin(state),
        };
        if !entitled {
            return Err(forbidden(format!("`{}` could call none of these tools", caller.subject())));
        }
        let is_first = state.snapshot.pins(Some(&self.server)).next().is_none();
        let mut changed = BTreeMap::new();
        for (tool, seen) in &self.tools {
            let new = Pin { server: self.server.clone(), tool: tool.clone(), pinned: None, offered: None };
            let mut pin = state.snapshot.pin(&new.id()).cloned().unwrap_or(new);
            if pin.pinned.iter().chain(&pin.offered).all(|known| known.digest != seen.digest) {
                *(if is_first { &mut pin.pinned } else { &mut pin.offered }) = Some(seen.clone());
                changed.insert(pin.id(), pin);
            }
        }
        let kept = state.snapshot.pins(None).filter(|pin| !changed.contains_key(&pin.id()));
        if !changed.is_empty() {
            check_room(kept.chain(changed.values()), caller.subject())?;
        }
        let digests: BTreeMap<_, _> = changed
            .values()
            .filter_map(|pin| Some((&pin.tool, &self.tools.get(&pin.tool)?.digest)))
            .collect();
        Ok(Plan {
            changes: changed.values().map(|pin| row(pin).map(Change::Put)).collect::<Result<_>>()?,
            output: (),
            event: if is_first { "mcp.tools_pinned" } else { "mcp.tools_withheld" },
            target: (mcp::SERVER, self.server.clone()),
            context: json!({"tools": digests}),
        })
    }
}

/// One agent may fill only half, so that it cannot keep the tools of other servers from being pinned.
fn check_room<'a>(pins: impl Iterator<Item = &'a Pin>, reporter: Subject<'_>) -> Result<()> {
    let (name, mut all, mut own) = (reporter.to_string(), 0, 0);
    for known in pins.flat_map(|pin| pin.pinned.iter().chain(&pin.offered)) {
        // With the rest of its record, so that many small ones are bounded too.
        let bytes = known.definition.get().len() + 1024;
        all += bytes;
        own += if known.seen_by == name && matches!(reporter, Subject::Agent(_)) { bytes } else { 0 };
    }
    if all.max(2 * own) <= limits::ALL_DEFINITION_BYTES {
        return Ok(());
    }
    Err(Error::invalid(format!(
        "the organization's tool definitions would pass {} bytes, or one agent's half of that; drop some with `sayso tools forget`",
        limits::ALL_DEFINITION_BYTES
    )))
}

struct Chosen {
    tools: Vec<ToolChoice>,
    is_accepted: bool,
}

impl Planner for Chosen {
    type Output = Vec<Pin>;

    async fn plan(&self, _: &Caller, state: &State) -> Result<Plan<Vec<Pin>>> {
        let (mut changes, mut pins) = (Vec::new(), Vec::new());
        let chosen: BTreeMap<_, _> = self.tools.iter().map(|tool| (&tool.id, &tool.digest)).collect();
        for (id, shown) in &chosen {
            let unseen = || Error::new(Code::NotFound, format!("no tool `{id}` has been seen"));
            let before = state.snapshot.pin(id).ok_or_else(unseen)?;
            let (mut pin, is_shown) = (before.clone(), |known: &Definition| known.digest == **shown);
            match pin.offered.take_if(|offered| is_shown(offered)) {
                Some(offered) if self.is_accepted => pin.pinned = Some(offered),
                Some(_) => {}
                None if self.is_accepted && pin.pinned.as_ref().is_some_and(is_shown) => {}
                None => {
                    let message =
                        format!("the definition that `{id}` now offers is not the one shown; look again");
                    return Err(Error::new(Code::BindingMismatch, message));
                }
            }
            if pin.pinned.is_none() && pin.offered.is_none() {
                changes.push(Change::Remove(row(before)?));
            } else if pin != *before {
                changes.push(Change::Put(row(&pin)?));
            }
            pins.push(pin);
        }
        Ok(Plan {
            changes,
            event: if self.is_accepted { "mcp.tools_accepted" } else { "mcp.tools_dismissed" },
            target: (mcp::SERVER, pins.first().map(|pin| pin.server.clone()).unwrap_or_default()),
            context: json!({"tools": chosen}),
            output: pins,
        })
    }
}

struct Forgotten(String);

impl Planner for Forgotten {
    type Output = Vec<Pin>;

    async fn plan(&self, _: &Caller, state: &State) -> Result<Plan<Vec<Pin>>> {
        let pins: Vec<_> = state.snapshot.pins(Some(&self.0)).cloned().collect();
        if pins.is_empty() {
            return Err(Error::new(Code::NotFound, format!("no tool of `{}` has been seen", self.0)));
        }
        Ok(Plan {
            changes: pins.iter().map(|pin| row(pin).map(Change::Remove)).collect::<Result<_>>()?,
            event: "mcp.tools_forgotten",
            target: (mcp::SERVER, self.0.clone()),
            context: json!({"count": pins.len()}),
            output: pins,
        })
    }
}
