//! Submitting a requestable deny.

use std::time::Duration;

use sayso_policy::{Request, Subject, canonical, json};
use serde::Serialize;
use serde_json::{Value, json};

use super::AccessTask;
use super::binding::{self, APPROVAL, Binding, unbound};
use crate::action::step::{Step, Transition, Which};
use crate::caller::{Scope, forbidden};
use crate::clock::after;
use crate::ruling::RulingKind;
use crate::store::Charge;
use crate::{
    AccessPurpose, Action, ActionRequest, Actor, Caller, Code, Error, Kind, Millis, Purpose, Result, digest,
    limits,
};

/// How long a submission holds its name against others that race it. After that they find its record.
const RACE: Duration = Duration::from_secs(60);

/// What is sent with an evaluation to ask for its approval.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Submission {
    /// The deny's.
    pub binding_token: Option<String>,
    /// The deny's.
    pub evaluation_id: Option<String>,
    /// When the access is no longer wanted. No approval outlasts it.
    pub requested_until: Option<Millis>,
    /// Shown to approvers. It changes no rule.
    pub emergency: bool,
    /// Shown to approvers. Its `actor` must be what the caller's credential proves.
    pub client: Option<json::Object>,
    /// One caller's submissions with the same key are one request. With none, equal submissions are.
    pub idempotency_key: Option<String>,
}

impl Caller {
    /// Puts an evaluation that was refused for want of approval in the inbox. A repeat gives the first.
    pub async fn request_access(&self, sent: &Request<'_>, submission: Submission) -> Result<AccessTask> {
        self.require_standing()?;
        sent.check()?;
        self.check_may_submit(&format!("{}.{}", canonical(sent.resource_type), canonical(sent.action)))?;
        self.check_proves(submission.client.as_ref().and_then(|client| client.get("actor")))?;
        let key = submission.idempotency_key.as_ref().filter(|key| !key.is_empty());
        if key.is_some_and(|key| key.len() > limits::ID_BYTES) {
            return Err(Error::invalid(format!(
                "the idempotency key is longer than {} bytes",
                limits::ID_BYTES
            )));
        }
        let fingerprint =
            digest::of(&json!([binding::hash(sent, &[""; 0])?, binding::context(sent)?, submission]))?;
        let name = json!([self.subject().to_string(), key, key.is_none().then_some(&fingerprint)]);
        let name = format!("sent_{}", digest::of(&name)?);
        for _ in 0..3 {
            match self.step(Which::Lease(&name), &Repeat(&fingerprint)).await {
                Err(error) if error.code() == Code::UnknownLease => {}
                known => return known,
            }
            let record = self.access_record(sent, &submission, &fingerprint)?;
            if let Some(task) = self.step(Which::Requested(&record), &Open(&name)).await? {
                return Ok(task);
            }
        }
        Err(Error::new(Code::Unavailable, "the same submission is being made elsewhere; send it again"))
    }

    pub(super) fn check_may_submit(&self, permission: &str) -> Result<()> {
        let may =
            self.has_class(Scope::Request) || self.has_class(Scope::Check) || self.has_scope(permission);
        may.then_some(()).ok_or_else(|| self.lacks("actions.request"))
    }

    /// An actor is the caller, and each `act` below it the one who passed the caller's token on.
    fn check_proves(&self, actor: Option<&Value>) -> Result<()> {
        let is_given = |actor: &&Value| !actor.is_null();
        let mut proved = self.chain().into_iter().rev();
        let mut claimed =
            std::iter::successors(actor.filter(is_given), |actor| actor.get("act").filter(is_given));
        let is_proved = claimed.all(|actor| {
            let id = actor.get("id").or(actor.get("sub")).and_then(Value::as_str);
            id.zip(proved.next()).is_some_and(|(id, member)| {
                [member.id(), &member.to_string(), &format!("{}_{}", member.kind(), member.id())]
                    .contains(&id)
            })
        });
        is_proved.then_some(()).ok_or_else(|| forbidden("`client.actor` is not what the token proves"))
    }

    fn access_record(
        &self,
        sent: &Request<'_>,
        submission: &Submission,
        fingerprint: &str,
    ) -> Result<Action> {
        let (state, now) = (self.org.state(), self.now());
        let posed = state.snapshot.pose(sent.at(now), || state.snapshot.guarded_server(self.subject()));
        let Some(token) = &submission.binding_token else {
            return Err(match posed.decide() {
                sayso_policy::Decision::Ask(..) => unbound("send the deny's `binding_token` in `denial`"),
                _ => not_requestable(),
            });
        };
        let binding = Binding::verify(&state, token, sent, now)?;
        if submission.evaluation_id.as_ref().is_some_and(|id| *id != binding.evaluation_id) {
            return Err(unbound("`denial.evaluation_id` is not that of the `binding_token`"));
        }
        if submission.requested_until.is_some_and(|until| until <= now) {
            return Err(Error::invalid("`requested_until` is not in the future"));
        }
        let mut actor = Actor::default();
        for party in posed.parties() {
            match party {
                Subject::Agent(id) => actor.agent_id = id.into(),
                Subject::User(id) => actor.user_id = Some(id.into()),
            }
        }
        let mut request = ActionRequest::new(sent.action, sent.resource_type, sent.resource_id);
        let mut context = binding::context(sent)?.into_owned();
        context.remove(APPROVAL);
        request.input = context.remove("input").filter(|input| !input.is_null()).map(Into::into);
        request.context = Some(context).filter(|context| !context.is_empty());
        request.resource.properties = sent.resource_properties.cloned();
        request.expires_at = submission.requested_until;
        let access = AccessPurpose {
            submitted_by: self.subject().to_string(),
            evaluation_id: binding.evaluation_id,
            subject: binding::subject(sent, sent.subject_properties),
            action_properties: sent.action_properties.cloned(),
            server: posed.server().map(Into::into),
            bound_context: binding.binding_context_members,
            emergency: submission.emergency,
            client: submission.client.clone(),
            fingerprint: fingerprint.into(),
        };
        Action::for_purpose(Purpose::AccessRequest(access), actor, request, now)
    }
}

fn not_requestable() -> Error {
    Error::new(
        Code::NotRequestable,
        "that evaluation, with this context, is not one that an approval would allow",
    )
}

struct Repeat<'a>(&'a str);

impl Transition for Repeat<'_> {
    type Output = AccessTask;
    const SCOPE: Scope = Scope::Evaluate;
    const KINDS: fn(Kind) -> bool = |kind| kind == Kind::AccessRequest;

    async fn run(&self, step: &mut Step<'_>) -> Result<AccessTask> {
        match step.access()?.fingerprint == self.0 {
            true => Ok(step.access_task()),
            false => {
                Err(Error::new(Code::DuplicateRequest, "the idempotency key was used for another request"))
            }
        }
    }
}

/// Stores a request under this second name. Gives `None` if another has taken that meanwhile.
struct Open<'a>(&'a str);

impl Transition for Open<'_> {
    type Output = Option<AccessTask>;
    const SCOPE: Scope = Scope::Evaluate;
    const KINDS: fn(Kind) -> bool = |kind| kind == Kind::AccessRequest;

    async fn run(&self, step: &mut Step<'_>) -> Result<Self::Output> {
        let ruling = step.ruling().await?;
        if !matches!(ruling.kind, RulingKind::Ask(_)) {
            return Err(not_requestable());
        }
        step.charges.push(Charge {
            key: self.0.into(),
            amount: 1,
            frees_at: after(step.now, RACE),
            cap: Some(1),
        });
        step.new_lease = Some(self.0.into());
        step.progress.submitter =
            step.state.credentials.needs([step.caller.subject().to_string()].into_iter());
        let request = &step.action.request;
        let context = json!({
            "evaluationId": step.access()?.evaluation_id,
            "action": request.action,
            "resource": {"type": request.resource.kind, "id": request.resource.id},
            "bindingDigest": step.progress.binding_digest,
        });
        step.record("action.requested", context);
        step.adopt(step.decision(&ruling));
        if step.is_retry {
            let fits = step.check_quotas().await;
            step.discard();
            return fits.map(|()| None);
        }
        Ok(Some(step.access_task()))
    }
}
