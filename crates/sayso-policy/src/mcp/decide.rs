//! Deciding a call of a mapped tool: the table for the tool, and again for all that it requires.

use serde_json::{Value, json};

use super::mapping::{Mapped, Need};
use super::{Pin, Server, TOOL};
use crate::graph::Asker;
use crate::{Answer, Decision, Denial, Request, Snapshot, Subject, canonical};

impl Snapshot {
    /// An entry of `servers`.
    pub fn server(&self, name: &str) -> Option<&Server> {
        self.servers.get(name).map(|server| &server.written)
    }

    /// Every entry of `servers`, by name.
    pub fn servers(&self) -> impl Iterator<Item = (&str, &Server)> {
        self.servers.iter().map(|(name, server)| (name.as_str(), &server.written))
    }

    /// What is known of the definition of the tool `<server>/<tool>`.
    pub fn pin(&self, id: &str) -> Option<&Pin> {
        self.pins.get(id).map(|kept| &kept.pin)
    }

    /// The tools that have been seen, of one server or of all, by id.
    pub fn pins(&self, server: Option<&str>) -> impl Iterator<Item = &Pin> {
        let prefix = server.map(|server| format!("{server}/")).unwrap_or_default();
        let from = self.pins.range(prefix.clone()..);
        from.take_while(move |(id, _)| id.starts_with(&prefix)).map(|(_, kept)| &kept.pin)
    }

    /// Whether some input, at some time, would get the request allowed or put to a person.
    ///
    /// It errs towards yes, and so is for choosing what to show, never for letting anything run.
    pub fn could_allow(&self, request: &Request<'_>, chain: &[Subject<'_>]) -> bool {
        !matches!(self.decide_delegated(&Request { foreseen: true, ..*request }, chain), Decision::Deny(_))
    }

    /// The effects that a tool's mapping states. Empty if they are unknown.
    pub fn effects_of(&self, tool: &str) -> &[String] {
        let mapping = tool.split_once('/').and_then(|(server, tool)| self.server(server)?.tools.get(tool));
        mapping.map_or(&[], |mapping| &mapping.effects)
    }

    /// What the mappings make of a request. `None` unless it is about a tool that has one.
    ///
    /// The error says why they cannot be applied to its input, and quotes none of that.
    #[inline]
    pub fn map_tool(&self, request: &Request<'_>) -> Option<Result<Mapped, String>> {
        if self.servers.is_empty() { None } else { self.look_up_mapping(request) }
    }

    fn look_up_mapping(&self, request: &Request<'_>) -> Option<Result<Mapped, String>> {
        let (server, tool) = request.resource_id.split_once('/')?;
        let server = self.servers.get(server).filter(|_| canonical(request.resource_type) == TOOL)?;
        let mapping = server.tools.get(tool);
        if request.foreseen {
            return Some(Ok(mapping?.foresee()));
        }
        let kept = server.written.coaz.then(|| self.pins.get(request.resource_id)).flatten();
        let (declared, input) = (kept.and_then(|kept| kept.declared()), request.given_input());
        let Some(declared) = declared else { return Some(mapping?.apply(input)) };
        let needs =
            declared.as_ref().map_err(Clone::clone).and_then(|declared| declared.needs(tool, input, request));
        let needs = needs.map_err(|cause| format!("the tool's `x-authzen-mapping` failed: {cause}"));
        Some(needs.and_then(|needs| {
            let mut mapped = mapping.map_or_else(|| Ok(Mapped::default()), |mapping| mapping.apply(input))?;
            mapped.needs.extend(needs);
            Ok(mapped)
        }))
    }

    pub(crate) fn decide_mapped(
        &self,
        request: &Request<'_>,
        mapped: Result<Mapped, String>,
        relation: impl FnOnce(Asker) -> Answer,
    ) -> Decision<'_> {
        let mapped = match mapped {
            Ok(mapped) => mapped,
            // One who may not call the tool at all is told that, and nothing of its mapping.
            Err(cause) => {
                let foreseen = self.table(&Request { foreseen: true, ..*request }, relation);
                return foreseen.and(Decision::Deny(Denial::Unmappable(cause)));
            }
        };
        mapped.with_requests(request, |call, further| {
            further.iter().fold(self.table(call, relation), |so_far, need| {
                so_far.and(match self.table(need, self.relation(need)) {
                    Decision::Deny(Denial::NotGranted(_)) => {
                        Decision::Deny(Denial::AlsoNeeds(need.action.into(), need.resource_type.into()))
                    }
                    decision => decision,
                })
            })
        })
    }
}

impl Mapped {
    /// Gives `use_them` the call with its effects and spend, and the further requests that it requires.
    pub(crate) fn with_requests<T>(
        &self,
        request: &Request<'_>,
        use_them: impl FnOnce(&Request<'_>, &[Request<'_>]) -> T,
    ) -> T {
        let effects = (!self.effects.is_empty()).then(|| ("effects".to_owned(), json!(self.effects)));
        let spend = self.spend.as_ref().map(|spend| ("spend".to_owned(), json!(spend)));
        let ours: Vec<(String, Value)> = effects.into_iter().chain(spend).collect();
        let mut properties = request.action_properties.cloned().unwrap_or_default();
        properties.extend(ours.clone());
        let call = Request {
            action_properties: Some(&properties),
            input: request.given_input(),
            effects_are_mapped: !self.effects.is_empty(),
            ..*request
        };
        let declared = |need: &Need| {
            need.action_properties.clone().map(|own| own.into_iter().chain(ours.clone()).collect())
        };
        let declared: Vec<_> = self.needs.iter().map(declared).collect();
        let further = self.needs.iter().zip(&declared).map(|(need, declared)| Request {
            action: &need.action,
            resource_type: &need.resource_type,
            resource_id: &need.resource_id,
            resource_properties: None,
            action_properties: declared.as_ref().or(call.action_properties),
            context: need.context.as_ref().or(call.context),
            ..call
        });
        use_them(&call, &further.collect::<Vec<_>>())
    }
}
