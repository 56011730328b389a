//! What an admin looks over: the rules in force, where an agent's access comes from, and who reaches what.

use std::ops::Range;

use sayso_policy::{
    Effect, Fact, KillSwitch, Limit, Outcome, Page, Paged, Policy, Request, Snapshot, Subject, Tuple,
};

use crate::caller::Scope;
use crate::state::blocking;
use crate::store::Revision;
use crate::{AgentState, Caller, Check, Code, Error, Result, limits};

/// The rules in force, but for tuples and records, of which there may be millions.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct InForce {
    /// The revision.
    pub revision: Revision,
    /// The digest of the policy file's rules.
    pub version: Option<String>,
    /// The policy file's name.
    pub file: Option<String>,
    /// The policies that were asked for. Each has its line in the file, unless the API wrote it.
    pub policies: Vec<(Policy, Option<usize>)>,
    /// How many policies have a name that matches.
    pub matching: usize,
    /// By name.
    pub limits: Vec<Limit>,
    /// The name of each destination of notices, whether it is Slack, and the policies that it is narrowed to.
    pub notices: Vec<(String, bool, Vec<String>)>,
    /// In OpenFGA's language.
    pub model: Option<String>,
}

/// An agent, and where its access may come from.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Profile {
    /// Its record and its switch.
    pub state: AgentState,
    /// See [`Snapshot::tuples_above`].
    pub tuples: Paged<Tuple>,
}

/// A subject or a resource for which a request is granted, and what the policies then make of it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reached {
    /// Its id.
    pub id: String,
    /// The whole decision.
    pub outcome: Outcome,
}

impl Caller {
    /// The rules in force, with these places among the policies whose name holds `find` in any case.
    /// They are in the order of the decision table, and then by name. For admins.
    pub fn in_force(&self, find: &str, places: Range<usize>) -> Result<InForce> {
        let state = self.org.state();
        self.admit(&state, Scope::Admin)?;
        let snapshot = &state.snapshot;
        let notices = snapshot.destinations().map(|to| {
            (to.name.clone(), to.slack.is_some(), to.policies.as_deref().unwrap_or_default().to_vec())
        });
        let find = find.to_lowercase();
        let mut matching: Vec<_> =
            snapshot.policies().filter(|policy| policy.name.to_lowercase().contains(&find)).collect();
        matching.sort_by_key(|policy| (policy.effect != Effect::Deny, policy.effect != Effect::Allow));
        let line = |policy: &Policy| snapshot.origin()?.lines.get(&policy.name).copied();
        let asked = matching.iter().take(places.end).skip(places.start);
        Ok(InForce {
            revision: state.head.revision,
            version: state.versions.last().cloned(),
            file: snapshot.origin().map(|origin| origin.file.clone()),
            policies: asked.map(|&policy| (policy.clone(), line(policy))).collect(),
            matching: matching.len(),
            limits: snapshot.limits().cloned().collect(),
            notices: notices.collect(),
            model: snapshot.model().text().map(Into::into),
        })
    }

    /// The switch that stops every agent, if it is set. For admins.
    pub fn organization_switch(&self) -> Result<Option<KillSwitch>> {
        self.require_admin()?;
        Ok(self.org.state().snapshot.kill_switch("").cloned())
    }

    /// One registered agent. For admins.
    pub fn profile(&self, agent_id: &str) -> Result<Profile> {
        let state = self.org.state();
        self.admit(&state, Scope::Admin)?;
        let (snapshot, most) = (&state.snapshot, limits::RECORDS_PER_PAGE);
        let agent =
            snapshot.agent(agent_id).ok_or_else(|| Error::new(Code::NotFound, "no agent has that id"))?;
        let mut items = snapshot.tuples_above(Subject::Agent(agent_id), most + 1);
        let next = items.drain(items.len().min(most)..).next().map(|tuple| tuple.to_string());
        let state = AgentState { agent: agent.clone(), kill_switch: snapshot.kill_switch(agent_id).cloned() };
        Ok(Profile { state, tuples: Paged { items, next } })
    }

    /// The subjects of the check's kind that are granted it, past the id `after`. For admins.
    ///
    /// Unlike a search, it keeps those whom a policy then denies or sends to a person, since with
    /// another input they might be allowed.
    pub async fn who_reaches(&self, check: Check, after: String) -> Result<Paged<Reached>> {
        self.granted(check, move |grants, whole, request| {
            let found = grants.search_subjects(request, page(&after))?;
            let is_user = matches!(request.subject, Subject::User(_));
            Ok(decided(found, |id| {
                let subject = if is_user { Subject::User(id) } else { Subject::Agent(id) };
                let mut request = *request;
                request.subject = subject;
                whole.decide(&request).outcome()
            }))
        })
        .await
    }

    /// As [`Caller::who_reaches`], for the resources of the check's type.
    pub async fn reach(&self, check: Check, after: String) -> Result<Paged<Reached>> {
        self.granted(check, move |grants, whole, request| {
            let found = grants.search_resources(request, page(&after))?;
            Ok(decided(found, |id| {
                let mut request = *request;
                request.resource_id = id;
                whole.decide(&request).outcome()
            }))
        })
        .await
    }

    /// Gives `search` the snapshot without its deny and approval policies, and the whole one.
    async fn granted(
        &self,
        check: Check,
        search: impl FnOnce(&Snapshot, &Snapshot, &Request<'_>) -> Result<Paged<Reached>> + Send + 'static,
    ) -> Result<Paged<Reached>> {
        let (state, now) = (self.org.state(), self.now());
        self.admit(&state, Scope::Admin)?;
        blocking(move || {
            let (whole, mut editor) = (&state.snapshot, state.snapshot.edit());
            for policy in whole.policies().filter(|policy| policy.effect != Effect::Allow) {
                editor.remove(&Fact::Policy(Box::new(policy.clone())));
            }
            check.as_request(|request| search(&editor.finish(), whole, &request.at(now)))?
        })
        .await
    }
}

fn page(after: &str) -> Page<'_> {
    Page { after, limit: limits::RECORDS_PER_PAGE }
}

fn decided(Paged { items, next }: Paged<String>, decide: impl Fn(&str) -> Outcome) -> Paged<Reached> {
    Paged { items: items.into_iter().map(|id| Reached { outcome: decide(&id), id }).collect(), next }
}
