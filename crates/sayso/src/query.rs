//! Questions that go beyond one decision: searches, explanations and pure relationships.
//!
//! They tell who has access and why, so asking about anyone but oneself takes the check privilege:
//! being an admin, or holding the permission `authz.check`.

use std::sync::Arc;

use sayso_policy::{
    Expansion, Explanation, Holders, ObjectRef, Obligation, Page, Paged, Relations, Request, Snapshot,
    SubjectRef, Tuple, json,
};

use crate::caller::Scope;
use crate::state::{State, blocking};
use crate::{Caller, Check, Millis, Result};

/// A snapshot that one caller may ask about. It holds no lock, and its questions may take long, so
/// ask them through [`Caller::inquire`].
pub struct Inquiry {
    caller: Caller,
    state: Arc<State>,
    /// With the caller's contextual tuples.
    snapshot: Snapshot,
    now: Millis,
}

impl Caller {
    /// Runs `ask` on the present snapshot, on a thread where it holds up no other request.
    ///
    /// `contextual` tuples count as stored ones for this call alone, and take the check privilege.
    pub async fn inquire<T: Send + 'static>(
        &self,
        contextual: Vec<Tuple>,
        ask: impl FnOnce(&Inquiry) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (caller, state, now) = (self.clone(), self.org.state(), self.now());
        self.admit(&state, if contextual.is_empty() { Scope::Evaluate } else { Scope::Check })?;
        blocking(move || {
            let snapshot = state
                .snapshot
                .with_tuples(&contextual)
                .map_err(|problem| problem.within("contextual_tuples"))?;
            ask(&Inquiry { caller, state, snapshot, now })
        })
        .await
    }
}

impl Inquiry {
    /// A decision with its reasons. For admins, since it names policies.
    pub fn explain(&self, check: &Check) -> Result<Explanation> {
        self.caller.admit(&self.state, Scope::Admin)?;
        Ok(check.explain(&self.snapshot, self.now)?)
    }

    /// See [`Snapshot::search_subjects`].
    pub fn search_subjects(&self, request: &Request<'_>, page: Page<'_>) -> Result<Paged<String>> {
        self.admit_about(None)?;
        Ok(self.snapshot.search_subjects(&request.at(self.now), page)?)
    }

    /// See [`Snapshot::search_resources`].
    pub fn search_resources(&self, request: &Request<'_>, page: Page<'_>) -> Result<Paged<String>> {
        self.admit_search(request)?;
        Ok(self.snapshot.search_resources(&request.at(self.now), page)?)
    }

    /// See [`Snapshot::search_actions`].
    pub fn search_actions(&self, request: &Request<'_>, page: Page<'_>) -> Result<Paged<String>> {
        self.admit_search(request)?;
        Ok(self.snapshot.search_actions(&request.at(self.now), page)?)
    }

    /// What must be done along with an allow that a search has found.
    pub fn obligations(&self, request: &Request<'_>) -> Vec<&Obligation> {
        self.snapshot.pose(request.at(self.now), || None).obligations(true)
    }

    /// See [`Relations::check`]. A condition that cannot be evaluated is an error.
    pub fn check(
        &self,
        subject: &SubjectRef,
        relation: &str,
        object: &ObjectRef,
        context: Option<&json::Object>,
    ) -> Result<bool> {
        Ok(self.relations(Some(subject), context)?.check(subject, relation, object)?.settled()?)
    }

    /// See [`Relations::explain`].
    pub fn explain_check(
        &self,
        subject: &SubjectRef,
        relation: &str,
        object: &ObjectRef,
        context: Option<&json::Object>,
    ) -> Result<Explanation> {
        Ok(self.relations(None, context)?.explain(subject, relation, object)?)
    }

    /// See [`Relations::objects`].
    pub fn objects(
        &self,
        subject: &SubjectRef,
        relation: &str,
        object_type: &str,
        context: Option<&json::Object>,
        page: Page<'_>,
    ) -> Result<Paged<ObjectRef>> {
        Ok(self.relations(Some(subject), context)?.objects(subject, relation, object_type, page)?)
    }

    /// See [`Relations::subjects`]. `wanted` is a type, or `type#relation` for usersets.
    pub fn subjects(
        &self,
        object: &ObjectRef,
        relation: &str,
        wanted: &str,
        context: Option<&json::Object>,
        page: Page<'_>,
    ) -> Result<Holders> {
        let (kind, userset) =
            wanted.split_once('#').map_or((wanted, None), |(kind, userset)| (kind, Some(userset)));
        Ok(self.relations(None, context)?.subjects(object, relation, kind, userset, page)?)
    }

    /// See [`Relations::expand`].
    pub fn expand(
        &self,
        object: &ObjectRef,
        relation: &str,
        page: Page<'_>,
    ) -> Result<(Expansion, Option<String>)> {
        Ok(self.relations(None, None)?.expand(object, relation, page)?)
    }

    fn relations<'a>(
        &'a self,
        about: Option<&SubjectRef>,
        context: Option<&'a json::Object>,
    ) -> Result<Relations<'a>> {
        self.admit_about(match about {
            Some(SubjectRef::Object(one)) => Some((one.kind(), one.id())),
            _ => None,
        })?;
        Ok(self.snapshot.relations(context))
    }

    /// With properties of its own making, a caller would be asking about someone whom it is not.
    fn admit_search(&self, request: &Request<'_>) -> Result<()> {
        let claims = [request.subject_properties, request.resource_properties]
            .iter()
            .flatten()
            .any(|all| !all.is_empty());
        self.admit_about((!claims).then_some((request.subject.kind(), request.subject.id())))
    }

    fn admit_about(&self, subject: Option<(&str, &str)>) -> Result<()> {
        let own = self.caller.subject();
        self.caller.admit(
            &self.state,
            if subject == Some((own.kind(), own.id())) { Scope::Evaluate } else { Scope::Check },
        )
    }
}
