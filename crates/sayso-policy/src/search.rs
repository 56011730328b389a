//! Who may, what may be acted on, and which actions: the requests that would be allowed.
//!
//! Each search gathers candidates and puts every one to the decision table. So it finds what roles
//! and allow policies grant, and drops what is denied or needs approval.

use std::collections::BTreeSet;

use itertools::{Either, Itertools};

use crate::slug::is_definite;
use crate::{
    Answer, Decision, Denial, Doubt, Effect, Page, Paged, Request, Snapshot, Subject, User, canonical,
};

impl Snapshot {
    /// The ids of the subjects, of the request's kind, for whom it is allowed. Its subject id is ignored.
    pub fn search_subjects(&self, request: &Request<'_>, page: Page<'_>) -> Result<Paged<String>, Doubt> {
        let (graph, kind, context) = (&self.graph, request.subject.kind(), request.condition_context());
        let target = graph.target(request.resource_type, request.resource_id, request.action);
        let mut holders = target.and_then(|target| graph.holders(target, kind, None, context));
        let anyone = holders.as_mut().is_some_and(|holders| holders.everyone() != Answer::No)
            || self.may_grant_by_name(request);
        let candidates = match anyone {
            true => Either::Left(self.ids(kind, page).merge(page.order(vec![User::ADMIN]))),
            false => Either::Right(holders.as_ref().map(|all| all.candidates(page)).into_iter().flatten()),
        };
        page.fill(candidates, |id| {
            let subject = if kind == Subject::USER { Subject::User(id) } else { Subject::Agent(id) };
            let relation = |_| holders.as_mut().map_or(Answer::No, |holders| holders.answer(id));
            keep(id, self.decide_with(&Request { subject, ..*request }, relation))
        })
    }

    /// The ids of the resources, of the request's type, on which it is allowed. Its resource id is ignored.
    ///
    /// Only resources that a tuple names or that have stored attributes can be found.
    pub fn search_resources(&self, request: &Request<'_>, page: Page<'_>) -> Result<Paged<String>, Doubt> {
        let Ok(subject) = self.known(request.subject) else { return Ok(Paged::default()) };
        let (graph, kind, context) = (&self.graph, request.resource_type, request.condition_context());
        let mut holdings = graph.holdings(subject.asker, kind, request.action, context);
        let (resource_type, action) = (canonical(kind), canonical(request.action));
        let any = self.has_allow_policy(request)
            || self.permission(subject, resource_type.split('.').chain(action.split('.')), context).is_some();
        let candidates = match any {
            true => Either::Left(self.ids(kind, page).merge(self.ids(&resource_type, page))),
            false => Either::Right(holdings.as_ref().map(|all| all.candidates(page)).into_iter().flatten()),
        };
        page.fill(candidates, |resource_id| {
            let relation = |_| holdings.as_mut().map_or(Answer::No, |holdings| holdings.answer(resource_id));
            keep(resource_id, self.decide_with(&Request { resource_id, ..*request }, relation))
        })
    }

    /// The names of the actions for which the request is allowed. Its action is ignored.
    ///
    /// Only actions that a relation, an active policy or a permission names for the type can be found.
    pub fn search_actions(&self, request: &Request<'_>, page: Page<'_>) -> Result<Paged<String>, Doubt> {
        let resource_type = canonical(request.resource_type);
        let slugs = self.roles.values().flat_map(|slugs| slugs.iter().map(|slug| slug.as_str()));
        let ids = [&*resource_type, "*"].into_iter().flat_map(|start| self.permissions.under(start));
        let permissions: Vec<_> = slugs.chain(ids).map(canonical).collect();
        let in_permissions = permissions.iter().filter_map(|slug| {
            slug.strip_prefix(&*resource_type).or_else(|| slug.strip_prefix('*'))?.strip_prefix('.')
        });

        // Relations are exact, so each spelling counts. Other names count once in any spelling.
        let mut names: Vec<&str> = self.graph.relations(request.resource_type).collect();
        let mut seen: BTreeSet<_> = names.iter().map(|name| canonical(name)).collect();
        let others = self.index.actions(&resource_type).chain(in_permissions);
        names.extend(others.filter(|name| is_definite(&canonical(name)) && seen.insert(canonical(name))));
        page.fill(page.order(names), |action| keep(action, self.decide(&Request { action, ..*request })))
    }

    /// Of every object of a type, from the start of a page on.
    fn ids<'a>(&'a self, kind: &str, page: Page<'_>) -> impl Iterator<Item = &'a str> + use<'a> {
        self.graph.objects(kind, page.after).map(|node| node.id.as_str())
    }

    fn has_allow_policy(&self, request: &Request<'_>) -> bool {
        let rules = self.index.applicable(&canonical(request.resource_type), &canonical(request.action));
        rules.all(Effect::Allow).any(|rule| rule.concerns(request.subject))
    }

    /// Whether some subject of the request's kind could be granted it without the relation.
    fn may_grant_by_name(&self, request: &Request<'_>) -> bool {
        let name = format!("{}.{}", canonical(request.resource_type), canonical(request.action));
        let by_role = || self.roles.values().flat_map(|slugs| slugs.iter()).any(|slug| slug.covers(&name));
        self.has_allow_policy(request)
            || self.permissions.find(name.split('.'), &mut |_| true).is_some()
            || request.subject.kind() == Subject::USER && by_role()
    }
}

/// A candidate that was too costly to settle fails the search, which is never silently cut short.
fn keep(name: &str, decision: Decision<'_>) -> Result<Option<String>, Doubt> {
    match decision {
        Decision::Deny(Denial::NotGranted(Some(Doubt::TooComplex))) => Err(Doubt::TooComplex),
        decision => Ok(decision.is_allow().then(|| name.into())),
    }
}
