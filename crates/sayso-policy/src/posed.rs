//! An enforcement point's evaluation: its decision, its obligations, and what an approval of it must bind.

use std::collections::BTreeSet;

use crate::attributes::Attributes;
use crate::delegated::each_of;
use crate::mcp::Coaz;
use crate::policy::{Applicable, Rule, obliging};
use crate::{Decision, Denial, Effect, Obligation, Request, Snapshot, Subject};

/// Among the names of a context's members, this stands for them all.
pub const WHOLE_CONTEXT: &str = "*";

/// An evaluation as the rules take it, which for a COAZ request is not how it was sent.
#[derive(Debug)]
pub struct Posed<'s, 'r> {
    snapshot: &'s Snapshot,
    sent: Request<'r>,
    /// The error says why it cannot be translated.
    coaz: Option<Result<Box<Coaz>, &'static str>>,
}

impl Snapshot {
    /// `server` gives the MCP server that the sender guards, and is called only for a COAZ request.
    #[inline]
    pub fn pose<'r, 'n>(&self, sent: Request<'r>, server: impl FnOnce() -> Option<&'n str>) -> Posed<'_, 'r> {
        let coaz = if sent.as_identity { Coaz::translate(self, &sent, server) } else { None };
        Posed { snapshot: self, sent, coaz }
    }
}

impl<'s> Posed<'s, '_> {
    fn coaz(&self) -> Option<&Coaz> {
        self.coaz.as_ref()?.as_deref().ok()
    }

    /// The request that is decided.
    #[inline]
    pub fn request(&self) -> Request<'_> {
        self.coaz().map_or(self.sent, |coaz| coaz.request(&self.sent))
    }

    /// The subject, and then any user whom it acts for.
    pub fn parties(&self) -> Vec<Subject<'_>> {
        self.coaz().map_or_else(|| vec![self.sent.subject], Coaz::parties)
    }

    /// For a COAZ request, the server that it was taken to be about.
    pub fn server(&self) -> Option<&str> {
        self.coaz().map(Coaz::server)
    }

    /// For a COAZ request that is denied because it cannot be translated, the cause.
    pub fn fault(&self) -> Option<&'static str> {
        self.coaz.as_ref()?.as_ref().err().copied()
    }

    /// See [`Snapshot::decide`].
    #[inline]
    pub fn decide(&self) -> Decision<'s> {
        match &self.coaz {
            None => self.snapshot.decide(&self.sent),
            Some(Ok(coaz)) => coaz.decide(self.snapshot, &self.request()),
            Some(Err(_)) => Decision::Deny(Denial::UnknownSubject),
        }
    }

    /// The obligations of every allow and approval policy that applies, or else of every deny policy.
    #[inline]
    pub fn obligations(&self, allowed: bool) -> Vec<&'s Obligation> {
        let mut found = Vec::new();
        if self.snapshot.index.has_obligations {
            self.each_lookup(&mut |rules, attributes| {
                for obligation in obliging(rules, attributes, allowed).flat_map(|one| &one.policy.obligations)
                {
                    found.extend((!found.contains(&obligation)).then_some(obligation));
                }
            });
        }
        found
    }

    /// The members of the context that an approval is of: the input, and all that an approval policy
    /// for this type and action reads. Otherwise an approval of one amount would cover any.
    pub fn approved_context(&self) -> BTreeSet<&'s str> {
        let mut members: BTreeSet<_> =
            ["input"].into_iter().chain(self.coaz().map(|_| Coaz::AGENT)).collect();
        self.each_lookup(&mut |rules, _| {
            members.extend(rules.all(Effect::RequireApproval).flat_map(Rule::context_read));
        });
        members
    }

    /// Visits the policies for each party, and for all that a tool's mapping requires.
    fn each_lookup(&self, visit: &mut dyn FnMut(&Applicable<'s>, &Attributes<'_>)) {
        let (snapshot, request, parties) = (self.snapshot, self.request(), self.parties());
        let mut look_up = |request: &Request<'_>| {
            let attributes = snapshot.attributes(request);
            visit(&snapshot.index.applicable(&attributes.resource_type, &attributes.action), &attributes);
        };
        for request in each_of(&parties, &request) {
            match snapshot.map_tool(&request) {
                Some(Ok(mapped)) => mapped.with_requests(&request, |call, further| {
                    [call].into_iter().chain(further).for_each(&mut look_up);
                }),
                _ => look_up(&request),
            }
        }
    }
}
